//! Lets a buffer hold a struct that has atomic fields, which cannot be `Pod`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, parse_quote};

use crate::{names::mentions, options::Options};

/// The `BufferElement` of a struct that has a field spelt with `Atomic`, or that asks for it.
///
/// It would clash with the impl for `Pod` types, so a struct that `is_clone` gets none: what it
/// calls `Atomic` is something else.
pub fn atomic_element(
    input: &DeriveInput,
    options: &Options,
    is_clone: bool,
) -> Option<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return None;
    };
    let mut types = data.fields.iter().map(|field| field.ty.to_token_stream());
    let is_spelt = types.any(|ty| mentions(ty, "Atomic")) && !is_clone;
    if !(is_spelt || options.atomics) || input.generics.lifetimes().next().is_some() {
        return None;
    }
    let root = options.root();
    let private = options.private();
    let name = &input.ident;
    let mut generics = input.generics.clone();
    let clause = generics.make_where_clause();
    clause.predicates.push(parse_quote!(Self: 'static));
    let (parameters, arguments, clause) = generics.split_for_impl();
    Some(quote! {
        #private::with_runtime! {
            #[automatically_derived]
            impl #parameters #root::BufferElement for #name #arguments #clause {
                fn holds_atomics() -> bool {
                    #private::by_fields::holds_atomics::<Self>()
                }

                fn to_device_bytes(
                    elements: &[Self],
                ) -> #private::Result<::std::borrow::Cow<'_, [u8]>> {
                    #private::by_fields::to_device_bytes(elements)
                }

                fn from_device_bytes(
                    len: usize,
                    fill: &mut dyn ::core::ops::FnMut(&mut [u8]) -> #private::Result<()>,
                ) -> #private::Result<::std::vec::Vec<Self>> {
                    #private::by_fields::from_device_bytes(len, fill)
                }
            }
        }
    })
}
