//! `closure!`: a closure that the host can pass to a kernel.
//!
//! Its body becomes that of a device function, which takes what the closure captures as one more
//! argument. In outline, `closure!(|x: f32| k * x)` becomes:
//!
//! ```text
//! Closure::new((k,), |captures, x: f32| { let (k,) = captures; k * x /* as under #[device] */ })
//! ```
//!
//! That function is a Rust closure and not an item, so rustc infers the types of the captures.

mod captures;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Block, Error, ExprClosure, Pat, Path, Signature, Token,
    parse::{Parse, ParseStream},
    parse_quote,
};

use crate::{identity::Home, item, options::Options};

/// `|x| ..`, or `crate = path, |x| ..`.
pub struct Input {
    root: TokenStream,
    closure: ExprClosure,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let root = if input.parse::<Option<Token![crate]>>()?.is_some() {
            input.parse::<Token![=]>()?;
            let path: Path = input.parse()?;
            input.parse::<Token![,]>()?;
            quote!(#path)
        } else {
            Options::default().root()
        };
        let closure = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        Ok(Self { root, closure })
    }
}

/// Expands the macro.
pub fn closure(Input { root, mut closure }: Input) -> syn::Result<TokenStream> {
    if let Some(token) = closure.asyncness {
        return Err(Error::new(token.span, "a device closure cannot be `async`"));
    }
    let options = Options::with_root(&root);
    let captured = captures::of(&mut closure)?;
    let captures = Ident::new("captures", Span::mixed_site());
    let name = Ident::new("closure", Span::mixed_site());

    // A type that is not written stands as `()` here. The rewriting learns it from its bindings.
    let inputs = closure.inputs.iter().map(|input| match input {
        Pat::Type(typed) => quote!(#typed),
        untyped => quote!(#untyped: ()),
    });
    let output = &closure.output;
    let mut signature: Signature = parse_quote!(fn #name(#captures: (), #(#inputs),*) #output);
    let body = &closure.body;
    let mut block: Block = parse_quote!({
        let (#(#captured,)*) = #captures;
        #body
    });
    item::function(
        &options,
        &mut Vec::new(),
        &mut signature,
        &mut block,
        &Home::Free,
    )?;

    let inputs = closure.inputs.iter();
    let types: Vec<_> = (0..inputs.len()).map(|it| format_ident!("A{it}")).collect();
    // The function of the closure's name is only there to be its identity. The bound of `__new`
    // gives rustc the type of the captures before it reads the body.
    Ok(quote!({
        fn #name() {}
        fn __new<C, #(#types,)* R, F: Fn(C, #(#types),*) -> R>(
            captures: C, body: F
        ) -> #root::param::Closure<C, F> {
            #root::param::Closure::new(captures, body)
        }
        #[allow(unused_braces, clippy::let_unit_value)]
        let #name = __new((#(#captured,)*), |#captures, #(#inputs),*| #output #block);
        #name
    }))
}
