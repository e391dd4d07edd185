//! `#[device]` on a function, an `impl` or a `trait`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, Block, Error, FnArg, ImplItem, Item, Signature, TraitItem, parse_quote,
    visit_mut::VisitMut,
};

use crate::{
    body, generics,
    identity::{self, Home},
    intrinsic::{self, Marker},
    options::Options,
};

/// Names of std's macros and attributes. A twin called by one would hide it, so those functions
/// have none.
const RESERVED: &str = "allow assert bench cfg cold column concat dbg deny deprecated derive \
                        device doc env eprint eprintln expect feature file forbid format ignore \
                        include inline kernel line link matches panic path print println repr \
                        stringify test todo unimplemented unreachable used vec warn write writeln";

/// There is a twin for each of this many parameters.
pub const BLAMED_PARAMETERS: usize = 6;

pub fn has_twin(name: &syn::Ident) -> bool {
    !RESERVED.split(' ').any(|reserved| name == reserved)
}

/// Removes the attribute `name`, and returns it.
pub fn take_marker(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let position = attributes
        .iter()
        .position(|attribute| attribute.path().is_ident(name))?;
    Some(attributes.remove(position))
}

/// Removes the attributes that only these macros understand.
pub fn strip_markers(item: &mut Item) {
    struct Strip;

    impl VisitMut for Strip {
        fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
            attributes.retain(|attribute| {
                !["unroll", "comptime"]
                    .iter()
                    .any(|name| attribute.path().is_ident(name))
            });
        }
    }

    Strip.visit_item_mut(item);
}

/// Rewrites one function.
pub fn function(
    private: &TokenStream,
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    block: &mut Block,
    home: &Home,
) -> syn::Result<()> {
    if let Some(token) = signature.constness {
        let advice = "a device function cannot be `const`; call a plain `const fn` from a `const \
                      { .. }` block instead";
        return Err(Error::new(token.span, advice));
    }
    if let Some(token) = signature.asyncness {
        return Err(Error::new(
            token.span,
            "a device function cannot be `async`",
        ));
    }
    let marker = Marker::take(attributes)?;
    identity::name_parameters(signature, block);
    *block = body::rewrite(private, signature, block.clone(), marker, home)?;
    generics::bound_signature(attributes, signature, private);
    if !attributes
        .iter()
        .any(|attribute| attribute.path().is_ident("track_caller"))
    {
        attributes.push(parse_quote!(#[track_caller]));
    }
    Ok(())
}

pub fn device(options: &Options, mut item: Item) -> syn::Result<TokenStream> {
    let private = options.private();
    let declarations = intrinsic::declarations(&item)?;
    let mut markers = TokenStream::new();
    match &mut item {
        Item::Fn(item) => function(
            &private,
            &mut item.attrs,
            &mut item.sig,
            &mut item.block,
            &Home::Free,
        )?,
        Item::Impl(item) => {
            generics::bound(&mut item.generics, &private);
            markers = identity::markers(&private, item);
            let header = identity::ImplHeader::of(item);
            for member in &mut item.items {
                if let ImplItem::Fn(member) = member {
                    let home = header
                        .as_ref()
                        .map_or(Home::Inherent(&member.vis), Home::Impl);
                    function(
                        &private,
                        &mut member.attrs,
                        &mut member.sig,
                        &mut member.block,
                        &home,
                    )?;
                }
            }
        }
        Item::Trait(item) => {
            generics::bound(&mut item.generics, &private);
            item.colon_token.get_or_insert_default();
            item.supertraits.push(parse_quote!(#private::DeviceType));
            let name = &item.ident;
            let arguments = item.generics.split_for_impl().1;
            let home = Home::Default(quote!(#name #arguments));
            for member in &mut item.items {
                match member {
                    TraitItem::Fn(member) => match &mut member.default {
                        Some(block) => {
                            function(&private, &mut member.attrs, &mut member.sig, block, &home)?
                        }
                        None => {
                            generics::bound_signature(&mut member.attrs, &mut member.sig, &private)
                        }
                    },
                    TraitItem::Type(member) => {
                        member.colon_token.get_or_insert_default();
                        member.bounds.push(parse_quote!(#private::DeviceType));
                    }
                    _ => {}
                }
            }
        }
        _ => {
            let advice = "`#[device]` goes on a `fn`, an `impl` or a `trait`; a type takes \
                          `#[derive(DeviceType)]`";
            return Err(Error::new(Span::call_site(), advice));
        }
    }
    Ok(quote!(#item #markers #declarations))
}

/// Whether `name` is among the tokens, at any depth.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        other => other.to_string() == name,
    })
}

/// The first parameter that alone decides a bounded type, which is where rustc reports an unmet
/// bound of that type.
fn blamed_parameter(signature: &Signature) -> Option<usize> {
    let has_clause = signature.generics.where_clause.is_some();
    let bounded = signature
        .generics
        .type_params()
        .filter(|param| has_clause || !param.bounds.is_empty());
    let users = |name: &str| -> Vec<usize> {
        let inputs = signature.inputs.iter().enumerate();
        inputs
            .filter(|(_, input)| mentions(input.to_token_stream(), name))
            .map(|(position, _)| position)
            .collect()
    };
    let named = bounded
        .map(|param| users(&param.ident.to_string()))
        .filter(|users| users.len() == 1)
        .flatten();
    let is_value = |&position: &usize| match &signature.inputs[position] {
        FnArg::Typed(input) => {
            generics::stub(&input.ty, &signature.generics, &TokenStream::new()).is_none()
        }
        FnArg::Receiver(_) => false,
    };
    named
        .chain(users("impl"))
        .filter(is_value)
        .min()
        .filter(|&position| position < BLAMED_PARAMETERS)
}

/// The macro by which callers know a free function to be `#[device]`.
pub fn twin(options: &Options, item: &Item) -> Option<TokenStream> {
    let Item::Fn(item) = item else { return None };
    let private = options.private();
    let visibility = &item.vis;
    let name = &item.sig.ident;
    let twin = blamed_parameter(&item.sig).map_or_else(
        || format_ident!("device_function"),
        |position| format_ident!("device_function_{position}"),
    );
    has_twin(name).then(|| quote!(#[doc(hidden)] #[allow(unused_imports)] #visibility use #private::#twin as #name;))
}
