//! Patterns, and the bindings that they make.
//!
//! The probes bind each name again, to its number and its witness: `let x = Local(3, witness_7);`.
//! A later `tracer.local(.., &x)` then finds the binding that rustc's own scopes and hygiene give.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Expr, Lit, Pat, PatIdent, PatOr, RangeLimits, UnOp, spanned::Spanned, visit_mut::VisitMut,
};

use super::{
    Body, Local, Untied, hidden, optional, optional_child, slots,
    syntax::{bare, is_all_caps, is_upper, last_name, literal, untyped},
};

/// A local's name among the probes, where `self` cannot be bound.
pub fn probe_name(name: &Ident) -> Ident {
    if name == "self" {
        hidden("this")
    } else {
        name.clone()
    }
}

/// A name that a pattern binds to a value.
#[derive(Clone)]
struct Name {
    name: Ident,
    binding: u32,
    slot: u32,
}

impl Name {
    /// Its tree. `inner` is the tree of what follows `@`.
    fn tree(&self, mode: TokenStream, inner: Option<TokenStream>) -> TokenStream {
        let Self { binding, slot, .. } = self;
        let inner = optional_child(inner);
        quote! {
            Pattern::Bind { binding: #binding, ty: Some(#slot), mode: Mode::#mode, inner: #inner }
        }
    }
}

/// The state of the walk over one whole pattern.
#[derive(Default)]
struct Seen {
    /// The names so far.
    names: Vec<Name>,
    /// Whether this part must match, so that a lone name is a binding whatever its case.
    cannot_fail: bool,
    /// In a later alternative of an or-pattern, the names of the first, which it repeats.
    repeats: Option<Vec<Name>>,
}

/// Whether the pattern borrows what it meets mutably.
pub fn has_ref_mut(pattern: &Pat) -> bool {
    struct Search(bool);

    impl VisitMut for Search {
        fn visit_pat_ident_mut(&mut self, name: &mut PatIdent) {
            self.0 |= name.by_ref.is_some() && name.mutability.is_some();
            syn::visit_mut::visit_pat_ident_mut(self, name);
        }
    }

    let mut search = Search(false);
    search.visit_pat_mut(&mut pattern.clone());
    search.0
}

/// The variant of `Mode`.
fn mode(pattern: &PatIdent) -> TokenStream {
    match (pattern.by_ref, pattern.mutability) {
        (None, None) => quote!(Value),
        (None, Some(_)) => quote!(Mutable),
        (Some(_), None) => quote!(Ref),
        (Some(_), Some(_)) => quote!(RefMut),
    }
}

/// A number in a pattern, as a variant of the tree's `Bound`. Its type is not known here.
fn number(expr: &Expr) -> Option<TokenStream> {
    let (sign, magnitude) = match bare(expr) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", &*unary.expr),
        other => ("", other),
    };
    match literal(magnitude)? {
        Lit::Int(int) if !int.suffix().starts_with('f') => {
            let digits = format!("{sign}{}", int.base10_digits());
            let negative = || digits.parse().map(i128::cast_unsigned);
            let value = digits.parse::<u128>().or_else(|_| negative()).ok()?;
            Some(quote!(Int(#value)))
        }
        Lit::Float(float) => {
            let digits = format!("{sign}{}", float.base10_digits());
            let single = digits.parse::<f32>().ok()?.to_bits();
            let double = digits.parse::<f64>().ok()?.to_bits();
            Some(quote!(Float { single: #single, double: #double }))
        }
        _ => None,
    }
}

impl Body {
    /// Brings a name into scope, and returns its binding. Among the probes it holds `stand_in`.
    fn declare(&mut self, name: &Ident, stand_in: TokenStream, slot: Option<u32>) -> u32 {
        let private = &self.private;
        let binding = self.next_binding();
        let shadow = probe_name(name);
        // If the name is really a constant's, this is a type error, so no pattern is misread as a
        // binding.
        self.probes
            .extend(quote!(let #shadow = #private::witness::Local(#binding, #stand_in);));
        self.bindings.push(name.to_string());
        self.locals.push(Local {
            name: name.clone(),
            binding,
            slot,
        });
        binding
    }

    fn declare_value(&mut self, name: &Ident) -> Name {
        let slot = self.new_slot(Some(name.span()));
        self.untied.push(Untied {
            name: name.clone(),
            slot,
        });
        let witness = slots::witness(slot).into_token_stream();
        Name {
            name: name.clone(),
            binding: self.declare(name, witness, Some(slot)),
            slot,
        }
    }

    /// A pattern that is a lone name.
    pub fn bind(&mut self, name: &Ident, mode: TokenStream) -> TokenStream {
        self.declare_value(name).tree(mode, None)
    }

    /// The pattern of a `let` or a parameter that holds a closure. The probes get a maker of stubs
    /// for it.
    pub fn closure_pattern(&mut self, pattern: &Pat, stub: TokenStream) -> TokenStream {
        match untyped(pattern) {
            Pat::Wild(_) => quote!(Pattern::Wild),
            Pat::Ident(pattern) if pattern.by_ref.is_none() && pattern.subpat.is_none() => {
                let binding = self.declare(&pattern.ident, quote!(move || #stub), None);
                let mode = mode(pattern);
                quote! {
                    Pattern::Bind { binding: #binding, ty: None, mode: Mode::#mode, inner: None }
                }
            }
            _ => self.error(pattern, "a closure must be bound to a plain name"),
        }
    }

    /// A pattern that cannot fail, so that a lone name is a binding whatever its case.
    pub fn irrefutable(&mut self, pattern: &Pat) -> TokenStream {
        match untyped(pattern) {
            Pat::Ident(name) if name.subpat.is_none() => self.bind(&name.ident, mode(name)),
            _ => {
                let mut seen = Seen {
                    cannot_fail: true,
                    ..Seen::default()
                };
                self.subpattern(pattern, &mut seen)
            }
        }
    }

    /// A pattern that may fail.
    pub fn pattern(&mut self, pattern: &Pat) -> TokenStream {
        self.subpattern(pattern, &mut Seen::default())
    }

    fn subpatterns<'a>(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pat>,
        seen: &mut Seen,
    ) -> TokenStream {
        let trees: Vec<_> = patterns
            .into_iter()
            .map(|pattern| self.subpattern(pattern, seen))
            .collect();
        quote!(&[#(#trees),*])
    }

    fn subpattern(&mut self, pattern: &Pat, seen: &mut Seen) -> TokenStream {
        let kind = match pattern {
            Pat::Type(inner) => return self.subpattern(&inner.pat, seen),
            Pat::Paren(inner) => return self.subpattern(&inner.pat, seen),
            Pat::Wild(_) => quote!(Wild),
            Pat::Rest(_) => quote!(Rest),
            Pat::Reference(inner) => {
                let inner = self.subpattern(&inner.pat, seen);
                quote!(Deref(&#inner))
            }
            Pat::Ident(name)
                if is_upper(&name.ident) && name.subpat.is_none() && !seen.cannot_fail =>
            {
                self.named_value(&name.ident, name)
            }
            Pat::Ident(name) => return self.binding_pattern(name, seen),
            Pat::Path(path) => self.named_value(last_name(&path.path), path),
            Pat::Lit(literal) => {
                let bound = self.bound(&Expr::Lit(literal.clone()));
                quote!(Value(#bound))
            }
            Pat::Range(range) => {
                let start = optional(range.start.as_ref().map(|start| self.bound(start)));
                let end = optional(range.end.as_ref().map(|end| self.bound(end)));
                let is_inclusive = matches!(range.limits, RangeLimits::Closed(_));
                quote!(Range { start: #start, end: #end, is_inclusive: #is_inclusive })
            }
            Pat::Or(or) => {
                if seen.cannot_fail {
                    self.check_alternatives(pattern);
                }
                self.or_pattern(or, seen)
            }
            Pat::Slice(slice) => {
                let elements = self.subpatterns(&slice.elems, seen);
                quote!(Slice(#elements))
            }
            Pat::Tuple(tuple) => {
                let elements = self.subpatterns(&tuple.elems, seen);
                quote!(Tuple { name: "", elements: #elements })
            }
            Pat::TupleStruct(tuple) => {
                let name = last_name(&tuple.path).to_string();
                let elements = self.subpatterns(&tuple.elems, seen);
                quote!(Tuple { name: #name, elements: #elements })
            }
            Pat::Struct(record) => {
                let mut fields = Vec::new();
                for field in &record.fields {
                    let name = field.member.to_token_stream().to_string();
                    let pattern = self.subpattern(&field.pat, seen);
                    fields.push(quote!((#name, #pattern)));
                }
                let name = last_name(&record.path).to_string();
                quote!(Struct { name: #name, fields: &[#(#fields),*] })
            }
            _ => return self.error(pattern, "this pattern is not supported in device code"),
        };
        quote!(Pattern::#kind)
    }

    /// `name` or `name @ inner`. Every alternative of an or-pattern shares the first one's binding.
    fn binding_pattern(&mut self, pattern: &PatIdent, seen: &mut Seen) -> TokenStream {
        let repeats = seen.repeats.iter().flatten();
        let earlier: Vec<_> = repeats.filter(|it| it.name == pattern.ident).collect();
        let bound = match earlier[..] {
            [bound] => bound.clone(),
            [] => {
                let bound = self.declare_value(&pattern.ident);
                seen.names.push(bound.clone());
                bound
            }
            // Alternatives are paired by spelling, which cannot see the hygiene of `macro_rules!`.
            _ => {
                let advice = "this or-pattern binds two variables of one spelling; rename one";
                return self.error(pattern, advice);
            }
        };
        let inner = pattern.subpat.as_ref();
        let inner = inner.map(|(_, inner)| self.subpattern(inner, seen));
        bound.tree(mode(pattern), inner)
    }

    fn or_pattern(&mut self, pattern: &PatOr, seen: &mut Seen) -> TokenStream {
        let first_name = seen.names.len();
        let outer_repeats = seen.repeats.clone();
        let cannot_fail = std::mem::take(&mut seen.cannot_fail);
        let mut cases = Vec::new();
        for case in &pattern.cases {
            cases.push(self.subpattern(case, seen));
            if seen.repeats.is_none() {
                seen.repeats = Some(seen.names[first_name..].to_vec());
            }
        }
        seen.repeats = outer_repeats;
        seen.cannot_fail = cannot_fail;
        quote!(Or(&[#(#cases),*]))
    }

    /// A constant, or a variant with no fields. The latter goes by name, since its generic
    /// arguments are unknown.
    fn named_value(&mut self, name: &Ident, path: impl ToTokens) -> TokenStream {
        if is_all_caps(name) || !is_upper(name) {
            let site = self.constant(name.span(), path);
            return quote!(Value(Bound::Constant(#site)));
        }
        let name = name.to_string();
        quote!(Tuple { name: #name, elements: &[] })
    }

    /// A value in a pattern, or an end of a range.
    fn bound(&mut self, expr: &Expr) -> TokenStream {
        if let Some(number) = number(expr) {
            return quote!(Bound::#number);
        }
        let site = self.constant(expr.span(), expr);
        quote!(Bound::Constant(#site))
    }

    fn assignees<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> TokenStream {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.assignee(expr)).collect();
        quote!(&[#(#trees),*])
    }

    /// The left side of `=`, which may take its value apart.
    pub fn assignee(&mut self, expr: &mut Expr) -> TokenStream {
        let kind = match expr {
            Expr::Paren(inner) => return self.assignee(&mut inner.expr),
            Expr::Infer(_) => quote!(Wild),
            Expr::Range(range) if range.start.is_none() && range.end.is_none() => quote!(Rest),
            Expr::Tuple(tuple) => {
                let elements = self.assignees(&mut tuple.elems);
                quote!(Tuple { name: "", elements: #elements })
            }
            Expr::Call(call) => {
                let elements = self.assignees(&mut call.args);
                quote!(Tuple { name: "", elements: #elements })
            }
            Expr::Array(array) => {
                let elements = self.assignees(&mut array.elems);
                quote!(Slice(#elements))
            }
            Expr::Struct(record) => {
                let mut fields = Vec::new();
                for field in &mut record.fields {
                    let name = field.member.to_token_stream().to_string();
                    let pattern = self.assignee(&mut field.expr);
                    fields.push(quote!((#name, #pattern)));
                }
                quote!(Struct { name: "", fields: &[#(#fields),*] })
            }
            _ => {
                let place = self.place(expr, true);
                quote!(Place(&#place))
            }
        };
        quote!(Pattern::#kind)
    }
}
