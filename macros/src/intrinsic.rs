//! The markers `#[intrinsic(Family::Variant)]` and `#[portable(Family::Variant)]`, by which spirl's
//! own crates declare a function that the compiler implements. See `trace/src/intrinsic`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Attribute, ImplItem, Item, Token, parse::ParseStream};

/// The crates that declare intrinsics. In any other the markers are left alone, so rustc reports
/// them as attributes that it does not know.
const DECLARING_CRATES: [&str; 2] = ["spirl_intrinsics", "spirl_num"];

/// One of the two markers.
pub struct Marker {
    family: Ident,
    variant: Ident,
    /// Whether the function's body is device code too.
    pub has_portable_body: bool,
}

fn is_marker(attribute: &Attribute) -> bool {
    let path = attribute.path();
    (path.is_ident("intrinsic") || path.is_ident("portable")) && is_in_declaring_crate()
}

fn is_in_declaring_crate() -> bool {
    std::env::var("CARGO_CRATE_NAME").is_ok_and(|name| DECLARING_CRATES.contains(&name.as_str()))
}

impl Marker {
    /// Removes a function's marker, if it has one.
    pub fn take(attributes: &mut Vec<Attribute>) -> syn::Result<Option<Self>> {
        let Some(position) = attributes.iter().position(is_marker) else {
            return Ok(None);
        };
        Self::parse(&attributes.remove(position)).map(Some)
    }

    fn parse(attribute: &Attribute) -> syn::Result<Self> {
        attribute.parse_args_with(|input: ParseStream| {
            let family = input.parse()?;
            input.parse::<Token![::]>()?;
            Ok(Self {
                family,
                variant: input.parse()?,
                has_portable_body: attribute.path().is_ident("portable"),
            })
        })
    }

    /// The `Intrinsic` that it names.
    pub fn intrinsic(&self, private: &TokenStream) -> TokenStream {
        let family = &self.family;
        let variant = &self.variant;
        quote!(#private::intrinsic::Intrinsic::#family(#private::intrinsic::#family::#variant))
    }

    /// The constant that `spirl_trace::declarations!` looks for.
    fn declaration(&self) -> TokenStream {
        let Self {
            family,
            variant,
            has_portable_body,
        } = self;
        quote! {
            #[allow(non_upper_case_globals)]
            impl crate::declared::#family {
                pub(crate) const #variant: bool = #has_portable_body;
            }
        }
    }
}

/// Records which intrinsics a function or an `impl` declares.
pub fn declarations(item: &Item) -> syn::Result<TokenStream> {
    let mut attributes = Vec::new();
    match item {
        Item::Fn(function) => attributes.extend(&function.attrs),
        Item::Impl(block) => {
            for member in &block.items {
                if let ImplItem::Fn(function) = member {
                    attributes.extend(&function.attrs);
                }
            }
        }
        _ => {}
    }
    attributes
        .into_iter()
        .filter(|attribute| is_marker(attribute))
        .map(|attribute| Ok(Marker::parse(attribute)?.declaration()))
        .collect()
}
