//! Checks the names of variants.
//!
//! The tree holds a variant by its spelling. Through its enum, as in `Sign::Plus`, that is sure.
//! Any other path may be an import or a constant under a sibling's name, so a probe matches it
//! against the variant that is so spelled.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Pat, Path, UnOp};

use super::{Body, bare, hidden, is_all_caps, is_upper, last_name, slots};

/// A path in a pattern that needs a check.
struct Suspect {
    name: Ident,
    /// A pattern that holds only the path.
    test: TokenStream,
    /// The whole pattern, cut down to the parts that lead to it, which binds what the path meets.
    route: TokenStream,
}

/// Whether the path may name a variant, and does so without the enum.
fn is_suspect(path: &Path) -> bool {
    let owner = path.segments.iter().rev().nth(1);
    !owner.is_some_and(|owner| is_upper(&owner.ident)) && last_name(path) != "Self"
}

fn is_prelude(name: &Ident) -> bool {
    name == "Some" || name == "None"
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(name) => name
            .subpat
            .as_ref()
            .is_some_and(|(_, inner)| is_rest(inner)),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

/// The suspects among a list of patterns. `enclose` puts the list's brackets back.
fn among<'a>(
    list: impl IntoIterator<Item = &'a Pat> + Copy,
    enclose: impl Fn(TokenStream) -> TokenStream,
) -> Vec<Suspect> {
    let mut found = Vec::new();
    for (position, pattern) in list.into_iter().enumerate() {
        for suspect in suspects(pattern) {
            let parts = list
                .into_iter()
                .enumerate()
                .map(|(index, other)| match is_rest(other) {
                    _ if index == position => suspect.route.clone(),
                    true => quote!(..),
                    false => quote!(_),
                });
            found.push(Suspect {
                route: enclose(quote!(#(#parts,)*)),
                ..suspect
            });
        }
    }
    found
}

fn suspects(pattern: &Pat) -> Vec<Suspect> {
    let own = |path: &Path, fields: TokenStream| {
        let value = hidden("variant");
        let name = last_name(path).clone();
        let is_constant = fields.is_empty() && (is_all_caps(&name) || !is_upper(&name));
        let test = quote!(#path #fields);
        Vec::from_iter((is_suspect(path) && !is_constant).then(|| Suspect {
            name,
            route: quote!(#value @ #test),
            test,
        }))
    };
    let inside = |inner: &Pat, enclose: &dyn Fn(TokenStream) -> TokenStream| -> Vec<Suspect> {
        suspects(inner)
            .into_iter()
            .map(|suspect| Suspect {
                route: enclose(suspect.route),
                ..suspect
            })
            .collect()
    };
    match pattern {
        Pat::Type(inner) => suspects(&inner.pat),
        Pat::Paren(inner) => suspects(&inner.pat),
        Pat::Ident(name) => match &name.subpat {
            Some((_, inner)) => suspects(inner),
            None => own(&name.ident.clone().into(), quote!()),
        },
        Pat::Path(path) if path.qself.is_none() => own(&path.path, quote!()),
        Pat::Reference(syn::PatReference {
            mutability, pat, ..
        }) => inside(pat, &|route| quote!(&#mutability (#route))),
        Pat::Or(or) => or.cases.iter().flat_map(suspects).collect(),
        Pat::Tuple(tuple) => among(&tuple.elems, |list| quote!((#list))),
        Pat::Slice(slice) => among(&slice.elems, |list| quote!([#list])),
        Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => own(path, quote!((..)))
            .into_iter()
            .chain(among(elems, |list| quote!(#path(#list))))
            .collect(),
        Pat::Struct(syn::PatStruct { path, fields, .. }) => {
            let nested = fields.iter().flat_map(|syn::FieldPat { member, pat, .. }| {
                inside(pat, &|route| quote!(#path { #member: #route, .. }))
            });
            own(path, quote!({ .. }))
                .into_iter()
                .chain(nested)
                .collect()
        }
        _ => Vec::new(),
    }
}

impl Body {
    /// Walks an expression that is matched with `patterns`.
    pub fn scrutinee<'a>(
        &mut self,
        expr: &mut Expr,
        patterns: impl IntoIterator<Item = &'a Pat>,
    ) -> TokenStream {
        let patterns: Vec<_> = patterns.into_iter().collect();
        let suspects = self.unsettled(patterns.iter().copied().flat_map(suspects).collect());
        let start = self.captures.mentions.len();
        let (tree, value) = if suspects.is_empty() || slots::is_place(expr) {
            (self.expr(expr), self.stand_in(expr))
        } else {
            let slots::Typed { tree, witness, .. } = self.typed(expr, quote!());
            (tree, Some(quote!((*#witness.boxed()))))
        };
        if self.is_field_path(expr)
            && patterns
                .iter()
                .any(|pattern| super::pattern::has_ref_mut(pattern))
        {
            self.captures.mentions[start..]
                .iter_mut()
                .for_each(|mention| mention.is_written = true);
        }
        for Suspect { name, test, route } in suspects {
            let Some(value) = &value else {
                self.demand_enum(&name);
                continue;
            };
            let index = self.new_slot(Some(name.span()));
            let slot = slots::slot(index);
            let variant = hidden("variant");
            self.probes.extend(slots::dead_statement(
                quote!(if let #route = #value { #slot.tie(&#variant) }),
            ));
            self.probe_variant(&name, test, index);
        }
        tree
    }

    /// A pattern that cannot fail can confuse variants only among its alternatives, and may have no
    /// value to check.
    pub fn check_alternatives(&mut self, pattern: &Pat) {
        if let Pat::Or(_) = pattern {
            self.unsettled(suspects(pattern))
                .iter()
                .for_each(|suspect| self.demand_enum(&suspect.name));
        }
    }

    /// Checks the path of a constructor, whose value has the type in `slot`. `fields` completes it
    /// as a pattern.
    pub fn check_constructor(&mut self, path: &Path, fields: TokenStream, slot: usize) {
        if is_suspect(path) {
            self.probe_variant(last_name(path), quote!(#path #fields), slot);
        }
    }

    /// `Some` and `None` are too common to probe, and rustc can be asked whether they are the
    /// prelude's.
    fn unsettled(&mut self, mut suspects: Vec<Suspect>) -> Vec<Suspect> {
        let is_bare = |suspect: &Suspect| !suspect.test.to_string().contains(':');
        for Suspect { name, .. } in
            suspects.extract_if(.., |suspect| is_prelude(&suspect.name) && is_bare(suspect))
        {
            self.probes.extend(
                quote_spanned!(name.span()=> { use ::core::option::Option::*; use #name as _; }),
            );
        }
        suspects
    }

    fn demand_enum(&mut self, name: &Ident) {
        self.error(
            name,
            format!("device code cannot tell what `{name}` is here; write it as `Enum::{name}`"),
        );
    }

    fn probe_variant(&mut self, name: &Ident, test: TokenStream, slot: usize) {
        let tracer = hidden("tracer");
        let value = hidden("variant");
        let at = self.at(name.span());
        let name = name.to_string();
        let witness = slots::witness(slot);
        self.probes.extend(quote!(#tracer.variant(#at, #name, #witness, |#value| ::core::matches!(*#value, #test));));
    }

    /// A place among the probes with the type of `expr`, which has just been walked.
    fn stand_in(&self, expr: &Expr) -> Option<TokenStream> {
        let witness = match bare(expr) {
            Expr::Field(syn::ExprField { base, member, .. }) => {
                return self.stand_in(base).map(|base| quote!(#base.#member));
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                return self
                    .stand_in(&unary.expr)
                    .map(|operand| quote!((*#operand)));
            }
            Expr::Index(_) => return Some(self.latest_element.clone()),
            Expr::Path(path) if self.is_plain_constant(expr) => {
                return Some(path.to_token_stream());
            }
            Expr::Verbatim(_) => {
                slots::witness(self.slots.len().checked_sub(1)?).into_token_stream()
            }
            _ => self.local_name(expr).map(|name| quote!(#name.1))?,
        };
        Some(quote!((*#witness.boxed())))
    }
}
