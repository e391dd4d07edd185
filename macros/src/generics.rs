//! Generic parameters: which of them are closures, and the `DeviceType` bound on the rest.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Generics, ParenthesizedGenericArguments, PathArguments, Signature, TraitBound, Type,
    TypeParamBound, WherePredicate, parse_quote,
    visit_mut::{self, VisitMut},
};

use crate::names::mentions;

/// The `(A, B) -> R` of the first `Fn`, `FnMut` or `FnOnce` among the bounds.
fn call_signature<'a>(
    bounds: impl IntoIterator<Item = &'a TypeParamBound>,
) -> Option<&'a ParenthesizedGenericArguments> {
    bounds.into_iter().find_map(|bound| match bound {
        TypeParamBound::Trait(bound) => match &bound.path.segments.last()?.arguments {
            PathArguments::Parenthesized(signature) => Some(signature),
            _ => None,
        },
        _ => None,
    })
}

/// The name that a type is, if it is a single one such as `T`.
fn bare_name(ty: &Type) -> Option<&Ident> {
    match ty {
        Type::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

/// The `(A, B) -> R` of a type that is `impl Fn..`, or is a parameter with such a bound.
pub fn closure_signature<'a>(
    ty: &'a Type,
    generics: &'a Generics,
) -> Option<&'a ParenthesizedGenericArguments> {
    match ty {
        Type::ImplTrait(ty) => call_signature(&ty.bounds),
        Type::Paren(ty) => closure_signature(&ty.elem, generics),
        Type::Group(ty) => closure_signature(&ty.elem, generics),
        _ => call_signature(bounds_of(bare_name(ty)?, generics)),
    }
}

/// The bounds on a type parameter: those beside its name, and then those in the `where` clause.
fn bounds_of<'a>(name: &Ident, generics: &'a Generics) -> Vec<&'a TypeParamBound> {
    let mut bounds = Vec::new();
    for param in generics.type_params() {
        if param.ident == *name {
            bounds.extend(&param.bounds);
        }
    }
    let clause = generics.where_clause.iter();
    for predicate in clause.flat_map(|clause| &clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && bare_name(&predicate.bounded_ty) == Some(name)
        {
            bounds.extend(&predicate.bounds);
        }
    }
    bounds
}

/// If a parameter of type `ty` is a closure, or a reference to one, its *stub*: a closure of the
/// same signature that stands in for it during tracing, and is never called.
pub fn stub(ty: &Type, generics: &Generics, private: &TokenStream) -> Option<TokenStream> {
    if let Type::Reference(reference) = ty {
        let mutability = reference.mutability;
        let stub = stub(&reference.elem, generics, private)?;
        // Any reference to a closure is a closure, but a callee may ask for the reference itself.
        return Some(quote!(&#mutability *::std::boxed::Box::leak(::std::boxed::Box::new(#stub))));
    }
    let signature = closure_signature(ty, generics)?;
    let inputs = signature.inputs.iter();
    let output = &signature.output;
    Some(quote!(|#(_: #inputs),*| #output { #private::witness::never() }))
}

/// Whether `ty` is the only type parameter, and has just the bound that is named `bound`.
pub fn has_sole_bound(ty: &Type, generics: &Generics, bound: &str) -> bool {
    let Some(name) = bare_name(ty).filter(|_| generics.type_params().count() == 1) else {
        return false;
    };
    matches!(bounds_of(name, generics)[..], [TypeParamBound::Trait(only)]
        if only.path.segments.last().is_some_and(|last| last.ident == bound))
}

/// Whether there is a type parameter that is not a closure.
pub fn has_data_parameter(generics: &Generics) -> bool {
    let mut params = generics.type_params();
    params.any(|param| call_signature(bounds_of(&param.ident, generics)).is_none())
}

/// Adds `IntoIter: DeviceType` to each `IntoIterator` bound. Nobody writes that type's name, but a
/// body holds one as soon as it calls `into_iter`.
struct Sources<'a> {
    private: &'a TokenStream,
}

impl VisitMut for Sources<'_> {
    fn visit_trait_bound_mut(&mut self, bound: &mut TraitBound) {
        visit_mut::visit_trait_bound_mut(self, bound);
        let Some(last) = bound.path.segments.last_mut() else {
            return;
        };
        if last.ident != "IntoIterator" || mentions(last.to_token_stream(), "IntoIter") {
            return;
        }
        let private = self.private;
        let constraint = parse_quote!(IntoIter: #private::DeviceType);
        match &mut last.arguments {
            PathArguments::AngleBracketed(written) => written.args.push(constraint),
            none => *none = PathArguments::AngleBracketed(parse_quote!(<#constraint>)),
        }
    }
}

/// Bounds every type parameter that is not a closure by `DeviceType`.
pub fn bound(generics: &mut Generics, private: &TokenStream) {
    Sources { private }.visit_generics_mut(generics);
    let written = generics.clone();
    for param in generics.type_params_mut() {
        let name = &param.ident;
        if call_signature(bounds_of(name, &written)).is_none() {
            // rustc suggests a missing bound after the colon.
            param.colon_token.get_or_insert(syn::Token![:](name.span()));
            param.bounds.push(parse_quote!(#private::DeviceType));
        }
    }
    if let Some(clause) = &mut generics.where_clause {
        // Clippy objects to a parameter with bounds in two places, so those that have a clause get
        // theirs there.
        for predicate in &mut clause.predicates {
            let WherePredicate::Type(predicate) = predicate else {
                continue;
            };
            let Type::Path(ty) = &predicate.bounded_ty else {
                continue;
            };
            let mut params = generics.params.iter_mut().filter_map(|param| match param {
                syn::GenericParam::Type(param) if ty.path.is_ident(&param.ident) => Some(param),
                _ => None,
            });
            if let Some(param) = params.next().filter(|param| param.bounds.len() == 1) {
                predicate.bounds.extend(std::mem::take(&mut param.bounds));
            }
        }
    }
}

/// Like [`bound`], for a function's type parameters and its `impl Trait` types.
pub fn bound_signature(
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    private: &TokenStream,
) {
    struct ImplTraits<'a> {
        private: &'a TokenStream,
        found: bool,
    }

    impl VisitMut for ImplTraits<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            let private = self.private;
            if let Type::ImplTrait(bounds) = ty
                && call_signature(&bounds.bounds).is_none()
            {
                *ty = parse_quote!((#bounds + #private::DeviceType));
                self.found = true;
            }
        }
    }

    bound(&mut signature.generics, private);
    let mut impl_traits = ImplTraits {
        private,
        found: false,
    };
    impl_traits.visit_signature_mut(signature);
    Sources { private }.visit_signature_mut(signature);
    if impl_traits.found {
        // A device trait implies the bound, but only rustc knows which traits those are.
        attributes.push(parse_quote!(#[allow(clippy::implied_bounds_in_impls)]));
    }
}
