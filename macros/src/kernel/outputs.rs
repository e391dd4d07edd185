//! A kernel whose outputs are cut for it promises not to race, so it can have no other output.
//!
//! The macro refuses a `&mut` that is spelt out. One inside a struct or behind an alias is known
//! only to rustc, which checks `DeviceType::HAS_OUTPUT`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Data, Error, Generics, Type, spanned::Spanned, visit_mut::VisitMut};

use super::{param::Param, spelling};
use crate::{
    identity::{Immortal, parameter_names},
    names::mentions,
};

const ADVICE: &str = "every invocation could write this, so it cannot go beside `#[each]` or a \
                      `Part`; cut it in the same way, or make its elements `Atomic`";

fn is_spelt_as_output(ty: &Type) -> bool {
    matches!(ty, Type::Reference(reference) if reference.mutability.is_some())
        || spelling::arguments_of(ty, "TensorMut").is_some()
}

/// Whether it holds references that its spelling does not show.
fn may_hide_output(ty: &Type) -> bool {
    !matches!(ty, Type::Reference(_)) && spelling::holds_slices(ty)
}

/// Statements for `launch` that compile only if none of these has an output that is not cut.
pub fn refuse_shared<'a>(
    params: impl Iterator<Item = &'a Param>,
    generics: &Generics,
    private: &TokenStream,
) -> syn::Result<TokenStream> {
    let mut checks = TokenStream::new();
    for ty in params.flat_map(|param| spelling::leaves(&param.ty)) {
        if is_spelt_as_output(ty) {
            return Err(Error::new_spanned(ty, ADVICE));
        }
        if !may_hide_output(ty) || spelling::is_part(ty) {
            continue;
        }
        let mut closed = ty.clone();
        Immortal.visit_type_mut(&mut closed);
        let panic = quote_spanned!(ty.span()=> ::core::panic!(#ADVICE));
        let check = quote!(if <#closed as #private::DeviceType>::HAS_OUTPUT { #panic });
        let mut names = parameter_names(generics);
        // `cargo check` evaluates only an item, which can have no generics.
        checks.extend(
            if names.any(|name| mentions(ty.to_token_stream(), &name.to_string())) {
                quote!(const { #check };)
            } else {
                quote!(const _: () = #check;)
            },
        );
    }
    Ok(checks)
}

/// The `HAS_OUTPUT` of a type that derives `DeviceType`, unless it is plainly false.
pub fn has_output(data: &Data, private: &TokenStream) -> Option<TokenStream> {
    let fields: Vec<_> = match data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|it| &it.fields).collect(),
        Data::Union(_) => Vec::new(),
    };
    let term = |ty: &Type| match ty {
        _ if is_spelt_as_output(ty) => Some(quote!(true)),
        _ if may_hide_output(ty) => {
            Some(quote_spanned!(ty.span()=> <#ty as #private::DeviceType>::HAS_OUTPUT))
        }
        _ => None,
    };
    let leaves = fields.iter().flat_map(|field| spelling::leaves(&field.ty));
    let terms: Vec<_> = leaves.filter_map(term).collect();
    (!terms.is_empty()).then(|| quote!(const HAS_OUTPUT: bool = #(#terms)||*;))
}
