//! Patterns, and the bindings that they make.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Lit, Pat, PatIdent, RangeLimits, UnOp, spanned::Spanned, visit_mut::VisitMut};

use super::{
    Body, Local, bare, hidden, is_all_caps, is_upper, last_name, next, optional, optional_child,
    slots, untyped,
};

/// A local's name among the probes, where `self` cannot be bound.
pub fn probe_name(name: &Ident) -> Ident {
    if name == "self" {
        hidden("this")
    } else {
        name.clone()
    }
}

/// The names in the pattern being walked, each with its binding and its slot.
#[derive(Default)]
struct Seen {
    names: Vec<(Ident, u32, u32)>,
    /// Whether this part must match, so that a lone name is a binding whatever its case.
    cannot_fail: bool,
    /// In a later alternative of an or-pattern, those of the first, which it repeats.
    repeats: Option<Vec<(Ident, u32, u32)>>,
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

fn mode(pattern: &PatIdent) -> TokenStream {
    match (pattern.by_ref, pattern.mutability) {
        (None, None) => quote!(Value),
        (None, Some(_)) => quote!(Mutable),
        (Some(_), None) => quote!(Ref),
        (Some(_), Some(_)) => quote!(RefMut),
    }
}

impl Body {
    fn declare(&mut self, name: &Ident, stand_in: TokenStream, slot: Option<u32>) -> u32 {
        let private = &self.private;
        let binding = next(&mut self.bindings);
        let shadow = probe_name(name);
        // If the name is really a constant's, this is a type error, so no pattern is misread as a
        // binding.
        self.probes
            .extend(quote!(let #shadow = #private::witness::Local(#binding, #stand_in);));
        self.names.push(name.to_string());
        self.locals.push(Local {
            name: name.clone(),
            binding,
            slot,
        });
        binding
    }

    fn declare_value(&mut self, name: &Ident) -> (u32, u32) {
        let slot = self.new_slot(Some(name.span()));
        self.untied.push((name.clone(), slot));
        (
            self.declare(
                name,
                slots::witness(slot).into_token_stream(),
                Some(slot as u32),
            ),
            slot as u32,
        )
    }

    pub fn bind(&mut self, name: &Ident, mode: TokenStream) -> TokenStream {
        let (binding, slot) = self.declare_value(name);
        quote!(Pattern::Bind(#binding, Some(#slot), Mode::#mode, None))
    }

    /// The pattern of a `let` or a parameter that holds a closure. The probes get a maker of stubs
    /// for it.
    pub fn closure_pattern(&mut self, pattern: &Pat, stub: TokenStream) -> TokenStream {
        match untyped(pattern) {
            Pat::Wild(_) => quote!(Pattern::Wild),
            Pat::Ident(pattern) if pattern.by_ref.is_none() && pattern.subpat.is_none() => {
                let binding = self.declare(&pattern.ident, quote!(move || #stub), None);
                let mode = mode(pattern);
                quote!(Pattern::Bind(#binding, None, Mode::#mode, None))
            }
            _ => self.error(pattern, "a closure must be bound to a plain name"),
        }
    }

    /// A pattern that cannot fail, so that a lone name is a binding whatever its case.
    pub fn irrefutable(&mut self, pattern: &Pat) -> TokenStream {
        match untyped(pattern) {
            Pat::Ident(name) if name.subpat.is_none() => self.bind(&name.ident, mode(name)),
            _ => self.subpattern(
                pattern,
                &mut Seen {
                    cannot_fail: true,
                    ..Seen::default()
                },
            ),
        }
    }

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
            Pat::Ident(name) => {
                let known: Vec<_> = seen
                    .repeats
                    .iter()
                    .flatten()
                    .filter(|(seen, ..)| *seen == name.ident)
                    .collect();
                let (binding, slot) = match known[..] {
                    [&(_, binding, slot)] => (binding, slot),
                    [] => {
                        let (binding, slot) = self.declare_value(&name.ident);
                        seen.names.push((name.ident.clone(), binding, slot));
                        (binding, slot)
                    }
                    // Alternatives are paired by spelling, which cannot see the hygiene of
                    // `macro_rules!`.
                    _ => {
                        return self.error(
                            name,
                            "this or-pattern binds two variables of one spelling; rename one",
                        );
                    }
                };
                let inner = optional_child(
                    name.subpat
                        .as_ref()
                        .map(|(_, inner)| self.subpattern(inner, seen)),
                );
                let mode = mode(name);
                quote!(Bind(#binding, Some(#slot), Mode::#mode, #inner))
            }
            Pat::Path(path) => self.named_value(last_name(&path.path), path),
            Pat::Lit(literal) => {
                let bound = self.bound(&Expr::Lit(literal.clone()));
                quote!(Value(#bound))
            }
            Pat::Range(range) => {
                let [start, end] = [&range.start, &range.end]
                    .map(|end| optional(end.as_ref().map(|end| self.bound(end))));
                let is_inclusive = matches!(range.limits, RangeLimits::Closed(_));
                quote!(Range(#start, #end, #is_inclusive))
            }
            Pat::Or(or) => {
                if seen.cannot_fail {
                    self.check_alternatives(pattern);
                }
                let start = seen.names.len();
                let outer = seen.repeats.clone();
                let mut cases = Vec::new();
                let cannot_fail = std::mem::take(&mut seen.cannot_fail);
                for case in &or.cases {
                    cases.push(self.subpattern(case, seen));
                    seen.repeats
                        .get_or_insert_with(|| seen.names[start..].to_vec());
                }
                (seen.repeats, seen.cannot_fail) = (outer, cannot_fail);
                quote!(Or(&[#(#cases),*]))
            }
            Pat::Slice(slice) => {
                let elements = self.subpatterns(&slice.elems, seen);
                quote!(Slice(#elements))
            }
            Pat::Tuple(tuple) => {
                let elements = self.subpatterns(&tuple.elems, seen);
                quote!(Tuple("", #elements))
            }
            Pat::TupleStruct(tuple) => {
                let name = last_name(&tuple.path).to_string();
                let elements = self.subpatterns(&tuple.elems, seen);
                quote!(Tuple(#name, #elements))
            }
            Pat::Struct(record) => {
                let names = record
                    .fields
                    .iter()
                    .map(|field| field.member.to_token_stream().to_string());
                let fields: Vec<_> = record
                    .fields
                    .iter()
                    .map(|field| self.subpattern(&field.pat, seen))
                    .collect();
                let name = last_name(&record.path).to_string();
                quote!(Struct(#name, &[#((#names, #fields)),*]))
            }
            _ => return self.error(pattern, "this pattern is not supported in device code"),
        };
        quote!(Pattern::#kind)
    }

    /// A constant, or a variant with no fields. The latter goes by name, since its generic
    /// arguments are unknown.
    fn named_value(&mut self, name: &Ident, path: impl ToTokens) -> TokenStream {
        if is_all_caps(name) || !is_upper(name) {
            let site = self.constant(name.span(), path);
            return quote!(Value(Bound::Constant(#site)));
        }
        let name = name.to_string();
        quote!(Tuple(#name, &[]))
    }

    fn bound(&mut self, expr: &Expr) -> TokenStream {
        let (sign, literal) = match bare(expr) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", bare(&unary.expr)),
            other => ("", other),
        };
        let parsed = match literal {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(int) if !int.suffix().starts_with('f') => {
                    format!("{sign}{}", int.base10_digits())
                        .parse::<i128>()
                        .ok()
                        .map(|value| quote!(Int(#value)))
                }
                Lit::Float(float) => {
                    let digits = format!("{sign}{}", float.base10_digits());
                    let single = digits.parse::<f32>().ok();
                    let double = digits.parse::<f64>().ok();
                    let bits = single.map(f32::to_bits).zip(double.map(f64::to_bits));
                    bits.map(|(single, double)| quote!(Float(#single, #double)))
                }
                _ => None,
            },
            _ => None,
        };
        let kind = parsed.unwrap_or_else(|| {
            let site = self.constant(expr.span(), expr);
            quote!(Constant(#site))
        });
        quote!(Bound::#kind)
    }

    /// The left side of `=`, which may take its value apart.
    pub fn assignee(&mut self, expr: &mut Expr) -> TokenStream {
        let mut list = |exprs: &mut syn::punctuated::Punctuated<Expr, syn::Token![,]>| {
            let trees: Vec<_> = exprs.iter_mut().map(|expr| self.assignee(expr)).collect();
            quote!(&[#(#trees),*])
        };
        let kind = match expr {
            Expr::Paren(inner) => return self.assignee(&mut inner.expr),
            Expr::Infer(_) => quote!(Wild),
            Expr::Range(range) if range.start.is_none() && range.end.is_none() => quote!(Rest),
            Expr::Tuple(tuple) => {
                let elements = list(&mut tuple.elems);
                quote!(Tuple("", #elements))
            }
            Expr::Call(call) => {
                let elements = list(&mut call.args);
                quote!(Tuple("", #elements))
            }
            Expr::Array(array) => {
                let elements = list(&mut array.elems);
                quote!(Slice(#elements))
            }
            Expr::Struct(record) => {
                let names: Vec<_> = record
                    .fields
                    .iter()
                    .map(|field| field.member.to_token_stream().to_string())
                    .collect();
                let fields: Vec<_> = record
                    .fields
                    .iter_mut()
                    .map(|field| self.assignee(&mut field.expr))
                    .collect();
                quote!(Struct("", &[#((#names, #fields)),*]))
            }
            _ => {
                let place = self.place(expr, true);
                quote!(Place(&#place))
            }
        };
        quote!(Pattern::#kind)
    }
}
