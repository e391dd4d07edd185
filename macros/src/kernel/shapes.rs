//! `#[shape(m, k)]` on a kernel's tensors, which `launch` checks before anything runs.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Error, Expr, FnArg, Signature, Token, punctuated::Punctuated};

use super::{param::Param, spelling};
use crate::markers;

/// The declared shapes of a kernel's parameters.
#[derive(Default)]
pub struct Shapes(Vec<Declared>);

struct Declared {
    parameter: Ident,
    sizes: Punctuated<Expr, Token![,]>,
}

impl Shapes {
    /// Reads the attributes, and takes them off.
    pub fn take(signature: &mut Signature) -> syn::Result<Self> {
        let mut all = Vec::new();
        for (position, input) in signature.inputs.iter_mut().enumerate() {
            if let FnArg::Typed(input) = input
                && let Some(marker) = markers::take_marker(&mut input.attrs, "shape")
            {
                let is_each = input.attrs.iter().any(|it| it.path().is_ident("each"));
                if !is_each && !spelling::is_view(&input.ty) {
                    let advice = "`#[shape]` goes on a `Tensor`, a `TensorMut`, a `Part` or an \
                                  `#[each]` parameter";
                    return Err(Error::new_spanned(marker, advice));
                }
                all.push(Declared {
                    parameter: Param::name_of(position, &input.pat),
                    sizes: marker.parse_args_with(Punctuated::parse_terminated)?,
                });
            }
        }
        Ok(Self(all))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The statement in `launch` that checks them.
    pub fn check(&self, kernel: &Ident, root: &TokenStream, private: &TokenStream) -> TokenStream {
        if self.is_empty() {
            return TokenStream::new();
        }
        let kernel = kernel.to_string();
        let each = self.0.iter().map(|Declared { parameter, sizes }| {
            let name = parameter.to_string();
            let sizes = sizes.iter().map(size);
            quote! {
                #private::shapes::Declared {
                    parameter: #name,
                    sizes: &[#(#private::shapes::Size::#sizes),*],
                    given: #root::AsTensor::as_tensor(&#parameter).shape(),
                }
            }
        });
        quote!(#private::shapes::check(#kernel, &[#(#each),*])?;)
    }
}

/// The variant of `Size` for one entry. A name in lower case stands for a size, as it would bind
/// one in a pattern, and any other expression gives one.
fn size(entry: &Expr) -> TokenStream {
    let name = match entry {
        Expr::Infer(_) => return quote!(Any),
        Expr::Path(path) => path.path.get_ident().map(Ident::to_string),
        _ => None,
    };
    match name.filter(|name| name.starts_with(char::is_lowercase)) {
        Some(name) => quote!(Named(#name)),
        None => quote!(Exactly(#entry)),
    }
}
