//! A free device function's *twin*: a macro of the same name and visibility.
//!
//! Macros have a namespace of their own, and `use` imports a name in all namespaces at once. So
//! wherever `f` can be called, `f!` exists if `f` is a device function. A caller invokes it, which
//! makes a call of a host function an error from rustc.
//!
//! The twin is an alias of one of a few macros in `spirl-trace`. Which one it is tells the caller
//! on which argument rustc will report an unmet bound.

mod declared;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, Ident, Item, Signature};

pub use self::declared::declared;
use crate::{generics, names::mentions, options::Options};

/// Names of std's macros and attributes. A twin called by one would hide it, so those functions
/// have none.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "allow", "assert", "bench", "cfg", "cold", "column", "concat", "dbg", "deny", "deprecated",
    "derive", "device", "doc", "env", "eprint", "eprintln", "expect", "feature", "file", "forbid",
    "format", "ignore", "include", "inline", "kernel", "line", "link", "matches", "panic", "path",
    "print", "println", "repr", "stringify", "test", "todo", "unimplemented", "unreachable", "used",
    "vec", "warn", "write", "writeln",
];

/// A twin can name one of this many leading parameters.
pub const BLAMED_PARAMETERS: usize = 6;

pub fn has_twin(name: &Ident) -> bool {
    !RESERVED.iter().any(|reserved| name == reserved)
}

/// The declaration of the twin, if the item is a free function that has one.
pub fn twin(options: &Options, item: &Item) -> Option<TokenStream> {
    let Item::Fn(function) = item else {
        return None;
    };
    let name = &function.sig.ident;
    if !has_twin(name) {
        return None;
    }
    let private = options.private();
    let visibility = &function.vis;
    let original = match blamed_parameter(&function.sig) {
        Some(position) => format_ident!("device_function_{position}"),
        None => format_ident!("device_function"),
    };
    Some(quote! {
        #[doc(hidden)]
        #[allow(unused_imports)]
        #visibility use #private::#original as #name;
    })
}

/// The first parameter that alone decides a bounded type, which is where rustc reports an unmet
/// bound of that type.
pub fn blamed_parameter(signature: &Signature) -> Option<usize> {
    // Each `impl Trait` is a bounded type that only its own parameter mentions.
    let mut candidates = parameters_mentioning(signature, "impl");
    let has_where_clause = signature.generics.where_clause.is_some();
    for ty in signature.generics.type_params() {
        let is_bounded = has_where_clause || !ty.bounds.is_empty();
        if is_bounded && let [only] = parameters_mentioning(signature, &ty.ident.to_string())[..] {
            candidates.push(only);
        }
    }
    candidates
        .into_iter()
        .filter(|&position| position < BLAMED_PARAMETERS && is_data(signature, position))
        .min()
}

/// The positions of the parameters that have the token `name` in them.
fn parameters_mentioning(signature: &Signature, name: &str) -> Vec<usize> {
    (0..signature.inputs.len())
        .filter(|&position| mentions(signature.inputs[position].to_token_stream(), name))
        .collect()
}

/// Whether a parameter is neither `self` nor a closure.
fn is_data(signature: &Signature, position: usize) -> bool {
    match &signature.inputs[position] {
        FnArg::Typed(input) => {
            generics::stub(&input.ty, &signature.generics, &TokenStream::new()).is_none()
        }
        FnArg::Receiver(_) => false,
    }
}
