//! A kernel's parameter that is a function: `f: F` with `F: Fn(A) -> R`, or `f: impl Fn(A) -> R`.
//!
//! On the host that bound becomes `DeviceFn<(A,), R>`, which a `closure!` meets too. The kernel
//! itself is traced with a stub in the parameter's place, so it is never instantiated for the type
//! that the host passes.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Error, GenericParam, Generics, Lifetime, ParenthesizedGenericArguments, ReturnType, Type,
    TypeReference, WherePredicate, parse_quote,
    visit_mut::{self, VisitMut},
};

use super::spelling::ungrouped;
use crate::generics;

/// What is known of such a parameter.
pub struct Function {
    /// The type parameter, unless the type is an `impl Fn`.
    pub parameter: Option<Ident>,
    signature: ParenthesizedGenericArguments,
}

/// Names the lifetimes that a signature leaves out. A bound of `DeviceFn` cannot be for all
/// lifetimes as one of `Fn` is, and a function that is called only on placeholders needs just one.
#[derive(Default)]
struct Unelide {
    has_named: bool,
}

fn call_lifetime() -> Lifetime {
    parse_quote!('__call)
}

impl VisitMut for Unelide {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(|| parse_quote!('_));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = call_lifetime();
            self.has_named = true;
        }
    }
}

impl Function {
    /// `None` unless `ty` is a function.
    pub fn parse(ty: &Type, generics: &Generics) -> syn::Result<Option<Self>> {
        let ty = ungrouped(ty);
        let is_borrowed =
            |it: &TypeReference| generics::closure_signature(&it.elem, generics).is_some();
        if matches!(ty, Type::BareFn(_)) || matches!(ty, Type::Reference(it) if is_borrowed(it)) {
            let advice = "a kernel takes a function by value, as `impl Fn(..)` or as a type \
                          parameter with that bound";
            return Err(Error::new_spanned(ty, advice));
        }
        let parameter = match ty {
            Type::Path(path) => path.path.get_ident().cloned(),
            _ => None,
        };
        Ok(
            generics::closure_signature(ty, generics).map(|signature| Self {
                parameter,
                signature: signature.clone(),
            }),
        )
    }

    /// The bound on the host, and whether it names [`call_lifetime`].
    fn bound(&self, root: &TokenStream) -> (TokenStream, bool) {
        let mut signature = self.signature.clone();
        let mut unelide = Unelide::default();
        unelide.visit_parenthesized_generic_arguments_mut(&mut signature);
        let inputs = signature.inputs.iter();
        let output = match &signature.output {
            ReturnType::Type(_, ty) => ty.to_token_stream(),
            ReturnType::Default => quote!(()),
        };
        let bound = quote!(#root::param::DeviceFn<(#(#inputs,)*), #output>);
        (bound, unelide.has_named)
    }

    /// Its type on the host.
    pub fn host_type(&self, root: &TokenStream) -> TokenStream {
        let (bound, _) = self.bound(root);
        match &self.parameter {
            Some(parameter) => quote!(#parameter),
            None => quote!(impl #bound),
        }
    }

    /// Makes the kernel's generics those of the host's functions.
    pub fn rebind(&self, generics: &mut Generics, root: &TokenStream) {
        let (bound, has_lifetime) = self.bound(root);
        if let Some(name) = &self.parameter {
            for param in generics.type_params_mut().filter(|it| it.ident == *name) {
                param.bounds = parse_quote!(#bound);
            }
            let clause = generics.make_where_clause();
            let is_its = |predicate: &WherePredicate| match predicate {
                WherePredicate::Type(it) => *name == it.bounded_ty.to_token_stream().to_string(),
                _ => false,
            };
            let predicates = std::mem::take(&mut clause.predicates).into_iter();
            clause.predicates = predicates.filter(|it| !is_its(it)).collect();
        }
        let lifetime = call_lifetime();
        if has_lifetime && generics.lifetimes().all(|it| it.lifetime != lifetime) {
            let names: Vec<_> = generics.type_params().map(|it| it.ident.clone()).collect();
            let outlives = names
                .iter()
                .map(|name| -> WherePredicate { parse_quote!(#name: #lifetime) });
            generics.make_where_clause().predicates.extend(outlives);
            let param: GenericParam = parse_quote!(#lifetime);
            generics.params.insert(0, param);
        }
    }
}
