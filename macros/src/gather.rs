//! The methods of `Sum`, `Product`, `FromIterator` and `Extend`, which take any iterator.
//!
//! An impl may not bound that by `DeviceType`, since the trait does not. So the body gets it in a
//! wrapper that is a device type (`trace/src/gather.rs`):
//!
//! ```text
//! fn sum<I: Iterator<Item = Self>>(parameter: I) -> Self {
//!     let iter = Items::new(parameter);
//!     /* the body, rewritten as if its parameter were an `Items<I>` */
//! }
//! ```

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{FnArg, ImplItemFn, Path, Signature, Stmt, parse_quote};

use crate::generics;

/// Each method's trait and name, the one bound on its last parameter, and that parameter's wrapper.
const METHODS: [[&str; 4]; 4] = [
    ["Sum", "sum", "Iterator", "Items"],
    ["Product", "product", "Iterator", "Items"],
    ["FromIterator", "from_iter", "IntoIterator", "Source"],
    ["Extend", "extend", "IntoIterator", "Source"],
];

/// What is left to do once the body has been rewritten.
pub struct Wrapped {
    /// The signature that the trait demands.
    signature: Signature,
    prologue: Stmt,
}

/// If this is such a method, gives it the signature that its body is to see.
pub fn wrap(
    implemented: &Path,
    signature: &mut Signature,
    private: &TokenStream,
) -> Option<Wrapped> {
    let trait_name = &implemented.segments.last()?.ident;
    let is_it = |[owner, name, ..]: &[&str; 4]| trait_name == owner && signature.ident == name;
    let [.., bound, wrapper] = METHODS.into_iter().find(is_it)?;
    let mut outer = signature.clone();
    let (FnArg::Typed(inside), FnArg::Typed(outside)) =
        (signature.inputs.last_mut()?, outer.inputs.last_mut()?)
    else {
        return None;
    };
    if !generics::has_sole_bound(&inside.ty, &signature.generics, bound) {
        return None;
    }

    let wrapper = Ident::new(wrapper, Span::call_site());
    let wrapper = quote!(#private::gather::#wrapper);
    let parameter = Ident::new("parameter", Span::mixed_site());
    let pattern = std::mem::replace(&mut outside.pat, parse_quote!(#parameter));
    let ty = &outside.ty;
    // In brackets it has no name for a trial to read. The wrapper would not show what was passed.
    *inside.pat = parse_quote!((#pattern));
    *inside.ty = parse_quote!(#wrapper<#ty>);
    Some(Wrapped {
        prologue: parse_quote!(let #pattern = #wrapper::new(#parameter);),
        signature: outer,
    })
}

impl Wrapped {
    pub fn finish(self, method: &mut ImplItemFn) {
        method.sig = self.signature;
        method.block.stmts.insert(0, self.prologue);
    }
}
