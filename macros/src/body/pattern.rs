//! Patterns, and the bindings that they make.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Expr, Lit, Pat, PatIdent, PatOr, RangeLimits, UnOp, spanned::Spanned, visit_mut::VisitMut,
};

use super::{
    Body, Tree, Untied, slots,
    syntax::{bare, is_all_caps, is_upper, last_name, literal, lone_name, untyped},
    tree::NONE,
};

/// A name that a pattern binds to a value.
#[derive(Clone)]
struct Name {
    name: Ident,
    binding: u32,
    slot: u32,
}

impl Name {
    /// Its tree. `inner` is the tree of what follows `@`.
    fn tree(&self, mode: Tree, inner: Option<Tree>) -> Tree {
        tree!(Bind {
            binding: self.binding,
            ty: Some(self.slot),
            mode,
            inner
        })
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
fn mode(pattern: &PatIdent) -> Tree {
    match (pattern.by_ref, pattern.mutability) {
        (None, None) => tree!(Value),
        (None, Some(_)) => tree!(Mutable),
        (Some(_), None) => tree!(Ref),
        (Some(_), Some(_)) => tree!(RefMut),
    }
}

/// A number that is written out, as a variant of the tree's `Bound`. Its type is not known here.
pub fn number(expr: &Expr) -> Option<Tree> {
    let (sign, magnitude) = match bare(expr) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", &*unary.expr),
        other => ("", other),
    };
    match literal(magnitude)? {
        Lit::Int(int) if !int.suffix().starts_with('f') => {
            let digits = format!("{sign}{}", int.base10_digits());
            let negative = || digits.parse().map(i128::cast_unsigned);
            let value = digits.parse::<u128>().or_else(|_| negative()).ok()?;
            Some(tree!(Int(value)))
        }
        Lit::Float(float) => {
            let digits = format!("{sign}{}", float.base10_digits());
            let single = digits.parse::<f32>().ok()?.to_bits();
            let double = digits.parse::<f64>().ok()?.to_bits();
            Some(tree!(Float { single, double }))
        }
        _ => None,
    }
}

impl Body {
    /// Brings a name into scope, with the type of a slot.
    fn declare_in(&mut self, name: &Ident, slot: u32) -> Name {
        let witness = slots::witness(slot).into_token_stream();
        Name {
            name: name.clone(),
            binding: self.declare(name, witness, Some(slot)),
            slot,
        }
    }

    /// Brings a name into scope, with a new slot.
    fn declare_value(&mut self, name: &Ident) -> Name {
        let slot = self.new_slot(name.span());
        self.untied.push(Untied {
            name: name.clone(),
            slot,
        });
        self.declare_in(name, slot)
    }

    /// A pattern that is a lone name, and takes over the slot of its value.
    pub fn named(&mut self, pattern: &Pat, slot: u32) -> Tree {
        let Pat::Ident(name) = pattern else {
            unreachable!("the caller has matched a name")
        };
        self.slots[slot as usize].span = Some(name.ident.span());
        self.declare_in(&name.ident, slot).tree(mode(name), None)
    }

    /// A pattern that is a lone name.
    pub fn bind(&mut self, name: &Ident, mode: Tree) -> Tree {
        self.declare_value(name).tree(mode, None)
    }

    /// The pattern of a `let` or a parameter that holds a closure. The probes get a maker of stubs
    /// for it.
    pub fn closure_pattern(&mut self, pattern: &Pat, stub: TokenStream) -> Tree {
        match untyped(pattern) {
            Pat::Wild(_) => tree!(Wild),
            Pat::Ident(pattern) if pattern.by_ref.is_none() && pattern.subpat.is_none() => {
                let binding = self.declare(&pattern.ident, quote!(move || #stub), None);
                let mode = mode(pattern);
                tree!(Bind {
                    binding,
                    ty: NONE,
                    mode,
                    inner: NONE
                })
            }
            _ => self.error(pattern, "a closure must be bound to a plain name"),
        }
    }

    /// A pattern that cannot fail, so that a lone name is a binding whatever its case.
    pub fn irrefutable(&mut self, pattern: &Pat) -> Tree {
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
    pub fn pattern(&mut self, pattern: &Pat) -> Tree {
        self.subpattern(pattern, &mut Seen::default())
    }

    fn subpatterns<'a>(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pat>,
        seen: &mut Seen,
    ) -> Vec<Tree> {
        let patterns = patterns.into_iter();
        patterns
            .map(|pattern| self.subpattern(pattern, seen))
            .collect()
    }

    fn subpattern(&mut self, pattern: &Pat, seen: &mut Seen) -> Tree {
        match pattern {
            Pat::Type(inner) => self.subpattern(&inner.pat, seen),
            Pat::Paren(inner) => self.subpattern(&inner.pat, seen),
            Pat::Wild(_) => tree!(Wild),
            Pat::Rest(_) => tree!(Rest),
            Pat::Reference(inner) => {
                let inner = self.subpattern(&inner.pat, seen);
                tree!(Deref(inner))
            }
            Pat::Ident(name)
                if is_upper(&name.ident) && name.subpat.is_none() && !seen.cannot_fail =>
            {
                self.named_value(&name.ident, name)
            }
            Pat::Ident(name) => self.binding_pattern(name, seen),
            Pat::Path(path) => self.named_value(last_name(&path.path), path),
            Pat::Lit(literal) => {
                let bound = self.bound(&Expr::Lit(literal.clone()));
                tree!(Value(bound))
            }
            Pat::Range(range) => {
                let start = range.start.as_ref().map(|start| self.bound(start));
                let end = range.end.as_ref().map(|end| self.bound(end));
                let is_inclusive = matches!(range.limits, RangeLimits::Closed(_));
                tree!(Range {
                    start,
                    end,
                    is_inclusive
                })
            }
            Pat::Or(or) => {
                if seen.cannot_fail {
                    self.check_alternatives(pattern);
                }
                self.or_pattern(or, seen)
            }
            Pat::Slice(slice) => {
                let elements = self.subpatterns(&slice.elems, seen);
                tree!(Slice(elements))
            }
            Pat::Tuple(tuple) => {
                let elements = self.subpatterns(&tuple.elems, seen);
                tree!(Tuple { name: "", elements })
            }
            Pat::TupleStruct(tuple) => {
                let name = last_name(&tuple.path).to_string();
                let elements = self.subpatterns(&tuple.elems, seen);
                tree!(Tuple { name, elements })
            }
            Pat::Struct(record) => {
                let mut fields = Vec::new();
                for field in &record.fields {
                    let name = field.member.to_token_stream().to_string();
                    let pattern = self.subpattern(&field.pat, seen);
                    fields.push((name, pattern));
                }
                let name = last_name(&record.path).to_string();
                tree!(Struct { name, fields })
            }
            _ => self.error(pattern, "this pattern is not supported in device code"),
        }
    }

    /// `name` or `name @ inner`. Every alternative of an or-pattern shares the first one's binding.
    fn binding_pattern(&mut self, pattern: &PatIdent, seen: &mut Seen) -> Tree {
        let repeats = seen.repeats.iter().flatten();
        let earlier: Vec<_> = repeats.filter(|it| it.name == pattern.ident).collect();
        let bound = match earlier[..] {
            [bound] => bound.clone(),
            [] => {
                let bound = self.declare_value(&pattern.ident);
                if !seen.cannot_fail {
                    self.check_binds(&bound.name, bound.binding, bound.slot);
                }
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

    fn or_pattern(&mut self, pattern: &PatOr, seen: &mut Seen) -> Tree {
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
        tree!(Or(cases))
    }

    /// A constant, or a variant with no fields. The latter goes by name, since its generic
    /// arguments are unknown.
    fn named_value(&mut self, name: &Ident, path: impl ToTokens) -> Tree {
        if is_all_caps(name) || !is_upper(name) {
            let site = self.constant(name.span(), path, None);
            return tree!(Value(tree!(Constant(site))));
        }
        let name = name.to_string();
        tree!(Tuple {
            name,
            elements: Vec::<Tree>::new()
        })
    }

    /// A value in a pattern, or an end of a range.
    fn bound(&mut self, expr: &Expr) -> Tree {
        if let Some(number) = number(expr) {
            return number;
        }
        let site = self.constant(expr.span(), expr, lone_name(expr));
        tree!(Constant(site))
    }

    fn assignees<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Vec<Tree> {
        exprs.into_iter().map(|expr| self.assignee(expr)).collect()
    }

    /// The left side of `=`, which may take its value apart.
    pub fn assignee(&mut self, expr: &mut Expr) -> Tree {
        match expr {
            Expr::Paren(inner) => self.assignee(&mut inner.expr),
            Expr::Infer(_) => tree!(Wild),
            Expr::Range(range) if range.start.is_none() && range.end.is_none() => tree!(Rest),
            Expr::Tuple(tuple) => {
                let elements = self.assignees(&mut tuple.elems);
                tree!(Tuple { name: "", elements })
            }
            Expr::Call(call) => {
                let elements = self.assignees(&mut call.args);
                tree!(Tuple { name: "", elements })
            }
            Expr::Array(array) => {
                let elements = self.assignees(&mut array.elems);
                tree!(Slice(elements))
            }
            Expr::Struct(record) => {
                let mut fields = Vec::new();
                for field in &mut record.fields {
                    let name = field.member.to_token_stream().to_string();
                    let pattern = self.assignee(&mut field.expr);
                    fields.push((name, pattern));
                }
                tree!(Struct { name: "", fields })
            }
            _ => {
                let place = self.place(expr, true);
                tree!(Place(place))
            }
        }
    }
}
