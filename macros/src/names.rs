//! Finds names among tokens, and turns them into keys.

use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use syn::ext::IdentExt;

/// Whether `name` is among the tokens, at any depth.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        other => other.to_string() == name,
    })
}

/// A name as a const generic argument.
pub fn key(name: &Ident) -> Literal {
    Literal::u64_suffixed(spirl_stdlib::key(&name.unraw().to_string()))
}
