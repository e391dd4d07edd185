//! A kernel with `Part` parameters, whose grid follows from how its outputs are cut.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{FnArg, Signature};

use super::{param::Param, spelling};
use crate::options::Options;

/// The subgroups that suit the first part, if there is one and the options give no size.
pub fn default_subgroups(options: &Options, signature: &Signature) -> Option<TokenStream> {
    if options.workgroup.is_some() || options.subgroups.is_some() {
        return None;
    }
    let private = options.private();
    signature.inputs.iter().find_map(|input| match input {
        FnArg::Typed(input) if spelling::is_part(&input.ty) => {
            let ty = &input.ty;
            Some(quote!(<#ty as #private::part::IsPart>::SUBGROUPS))
        }
        _ => None,
    })
}

/// The expression in `launch` that gives the grid, if there are parts.
pub fn grid(kernel: &Ident, params: &[Param], private: &TokenStream) -> Option<TokenStream> {
    let parts = params.iter().filter(|param| param.is_part());
    let mut cuts = parts.map(|Param { name, ty, .. }| {
        quote!(#private::part::Cut::new::<#ty>(::core::stringify!(#name), #name.shape()))
    });
    let first = cuts.next()?;
    Some(quote!(#private::part::grid(::core::stringify!(#kernel), #first, &[#(#cuts),*])?))
}
