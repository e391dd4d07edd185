//! Checks the names of variants.
//!
//! The tree holds a variant by its spelling. Through its enum, as in `Sign::Plus`, that is sure.
//! Any other path may be an import or a constant under a sibling's name, so a probe matches it
//! against the variant that is so spelled. Without that, after `use Sign::Minus as Plus`, the
//! pattern `Plus` would be compiled as `Sign::Plus`. A path that needs the check is a *suspect*.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, FieldPat, Pat, Path};

use super::{
    Body, Tree, hidden,
    pattern::has_ref_mut,
    slots,
    syntax::{bare, dereferenced, is_all_caps, is_place, is_upper, last_name, owners},
    tracer,
};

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
    !owners(path).next().is_some_and(is_upper) && last_name(path) != "Self"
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

/// The path itself, if it is a suspect. `fields` completes it as a pattern.
fn own(path: &Path, fields: TokenStream) -> Vec<Suspect> {
    let name = last_name(path).clone();
    let is_constant = fields.is_empty() && (is_all_caps(&name) || !is_upper(&name));
    if is_constant || !is_suspect(path) {
        return Vec::new();
    }
    let value = hidden("variant");
    let test = quote!(#path #fields);
    let route = quote!(#value @ #test);
    vec![Suspect { name, test, route }]
}

/// The suspects in a part of a pattern. `enclose` puts what surrounds that part round a route.
fn inside(part: &Pat, enclose: impl Fn(&TokenStream) -> TokenStream) -> Vec<Suspect> {
    let mut found = suspects(part);
    for suspect in &mut found {
        suspect.route = enclose(&suspect.route);
    }
    found
}

/// The suspects among a list of patterns. `enclose` puts the list's brackets back.
fn among<'a>(
    list: impl IntoIterator<Item = &'a Pat> + Copy,
    enclose: impl Fn(TokenStream) -> TokenStream,
) -> Vec<Suspect> {
    let blank = |part| if is_rest(part) { quote!(..) } else { quote!(_) };
    let mut found = Vec::new();
    for (position, part) in list.into_iter().enumerate() {
        found.extend(inside(part, |route| {
            let mut parts: Vec<_> = list.into_iter().map(blank).collect();
            parts[position] = route.clone();
            enclose(quote!(#(#parts,)*))
        }));
    }
    found
}

fn suspects(pattern: &Pat) -> Vec<Suspect> {
    match pattern {
        Pat::Type(inner) => suspects(&inner.pat),
        Pat::Paren(inner) => suspects(&inner.pat),
        Pat::Ident(name) => match &name.subpat {
            Some((_, inner)) => suspects(inner),
            None => own(&name.ident.clone().into(), quote!()),
        },
        Pat::Path(path) if path.qself.is_none() => own(&path.path, quote!()),
        Pat::Reference(reference) => {
            let mutability = reference.mutability;
            inside(&reference.pat, |route| quote!(&#mutability (#route)))
        }
        Pat::Or(or) => or.cases.iter().flat_map(suspects).collect(),
        Pat::Tuple(tuple) => among(&tuple.elems, |list| quote!((#list))),
        Pat::Slice(slice) => among(&slice.elems, |list| quote!([#list])),
        Pat::TupleStruct(tuple) => {
            let path = &tuple.path;
            let mut found = own(path, quote!((..)));
            found.extend(among(&tuple.elems, |list| quote!(#path(#list))));
            found
        }
        Pat::Struct(record) => {
            let path = &record.path;
            let mut found = own(path, quote!({ .. }));
            for FieldPat { member, pat, .. } in &record.fields {
                found.extend(inside(pat, |route| quote!(#path { #member: #route, .. })));
            }
            found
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
    ) -> Tree {
        let patterns: Vec<_> = patterns.into_iter().collect();
        let suspects = self.unsettled(patterns.iter().copied().flat_map(suspects).collect());
        let start = self.captures.position();
        // `value` is a place among the probes that has the scrutinee's type.
        let value;
        let tree = if suspects.is_empty() || is_place(expr) {
            // A stand-in for an element needs the slots of its index.
            let probed_everything = self.probes_everything;
            self.probes_everything |= !suspects.is_empty();
            let tree = self.expr(expr);
            self.probes_everything = probed_everything;
            value = if suspects.is_empty() {
                None
            } else {
                self.stand_in(expr)
            };
            tree
        } else {
            let typed = self.typed(expr, quote!());
            let witness = typed.witness();
            value = Some(quote!((*#witness.boxed())));
            typed.tree
        };
        if self.is_field_path(expr) && patterns.iter().copied().any(has_ref_mut) {
            for mention in &mut self.captures.mentions[start..] {
                mention.is_written = true;
            }
        }

        for Suspect { name, test, route } in suspects {
            let Some(value) = &value else {
                self.demand_enum(&name);
                continue;
            };
            let index = self.probe_slot(name.span());
            let witness = slots::witness(index);
            let variant = hidden("variant");
            let tie = quote!(if let #route = #value { #witness.tie(&#variant) });
            self.probe(slots::dead_statement(tie));
            self.probe_variant(&name, test, index);
        }
        tree
    }

    /// A pattern that cannot fail can confuse variants only among its alternatives, and may have no
    /// value to check.
    pub fn check_alternatives(&mut self, pattern: &Pat) {
        for suspect in self.unsettled(suspects(pattern)) {
            self.demand_enum(&suspect.name);
        }
    }

    /// Checks the path of a constructor, whose value has the type in `slot`. `fields` completes it
    /// as a pattern.
    pub fn check_constructor(&mut self, path: &Path, fields: TokenStream, slot: u32) {
        if is_suspect(path) {
            self.probe_variant(last_name(path), quote!(#path #fields), slot);
        }
    }

    /// The suspects that need a probe. `Some` and `None` are too common for that, and rustc can be
    /// asked whether they are the prelude's: beside a glob import, any others are ambiguous.
    fn unsettled(&mut self, mut suspects: Vec<Suspect>) -> Vec<Suspect> {
        let is_settled = |suspect: &mut Suspect| {
            let is_lone_name = !suspect.test.to_string().contains(':');
            is_prelude(&suspect.name) && is_lone_name
        };
        for Suspect { name, .. } in suspects.extract_if(.., is_settled) {
            self.probe(quote_spanned! {name.span()=>
                { use ::core::option::Option::*; use #name as _; }
            });
        }
        suspects
    }

    fn demand_enum(&mut self, name: &Ident) {
        self.error(
            name,
            format!("device code cannot tell what `{name}` is here; write it as `Enum::{name}`"),
        );
    }

    fn probe_variant(&mut self, name: &Ident, test: TokenStream, slot: u32) {
        let tracer = tracer();
        let value = hidden("variant");
        let mark = self.new_mark(name.span());
        let name = name.to_string();
        let witness = slots::witness(slot);
        let matches = quote!(|#value| ::core::matches!(*#value, #test));
        self.probe(quote!(#tracer.variant(#mark, #name, #slot, #witness, #matches);));
    }

    /// A place among the probes with the type of `expr`, which has just been walked.
    fn stand_in(&mut self, expr: &Expr) -> Option<TokenStream> {
        if let Some(operand) = dereferenced(expr) {
            let operand = self.stand_in(operand)?;
            return Some(quote!((*#operand)));
        }
        let witness = match bare(expr) {
            Expr::Field(field) => {
                let base = self.stand_in(&field.base)?;
                let member = &field.member;
                return Some(quote!(#base.#member));
            }
            Expr::Index(_) => {
                let [base, index] = self.latest_element?.map(slots::witness);
                return Some(quote!((*#base.boxed())[#index.value()]));
            }
            Expr::Path(path) if self.is_plain_constant(expr) => {
                return Some(path.to_token_stream());
            }
            Expr::Verbatim(_) if !self.slots.is_empty() => slots::witness(self.latest_slot()),
            _ => slots::witness(self.local_slot(expr)?),
        };
        Some(quote!((*#witness.boxed())))
    }
}
