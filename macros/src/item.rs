//! `#[device]` on a function, an `impl` or a `trait`.
//!
//! It gives each type parameter a `DeviceType` bound, and has `body` rewrite each function.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Attribute, Block, Error, ImplItem, Item, ItemImpl, ItemTrait, Signature, TraitItem, parse_quote,
};

use crate::{
    body, gather, generics,
    identity::{self, Home, ImplHeader},
    intrinsic::{self, Marker},
    options::Options,
};

/// Expands the attribute.
pub fn device(options: &Options, mut item: Item) -> syn::Result<TokenStream> {
    let private = options.private();
    let mut after_item = intrinsic::declarations(&item)?;
    match &mut item {
        Item::Fn(item) => {
            function(
                options,
                &mut item.attrs,
                &mut item.sig,
                &mut item.block,
                &Home::Free,
            )?;
        }
        Item::Impl(item) => {
            generics::bound(&mut item.generics, &private);
            after_item.extend(identity::markers(&private, item));
            let header = ImplHeader::of(item, &private);
            impl_members(options, item, header.as_ref())?;
            after_item.extend(header.and_then(|it| it.namesakes).map(|it| it.guards));
        }
        Item::Trait(item) => {
            generics::bound(&mut item.generics, &private);
            item.colon_token.get_or_insert_default();
            item.supertraits.push(parse_quote!(#private::DeviceType));
            trait_members(options, item)?;
        }
        _ => {
            let advice = "`#[device]` goes on a `fn`, an `impl` or a `trait`; a type takes \
                          `#[derive(DeviceType)]`";
            return Err(Error::new(Span::call_site(), advice));
        }
    }
    Ok(quote!(#item #after_item))
}

fn impl_members(
    options: &Options,
    item: &mut ItemImpl,
    trait_header: Option<&ImplHeader>,
) -> syn::Result<()> {
    let is_order =
        |member: &ImplItem| matches!(member, ImplItem::Fn(it) if it.sig.ident == "partial_cmp");
    if item.items.iter().any(is_order) {
        // Clippy looks for the bare `Some(self.cmp(other))`, which the rewrite hides from it.
        let allow = parse_quote!(#[allow(clippy::non_canonical_partial_ord_impl)]);
        item.attrs.push(allow);
    }
    for member in &mut item.items {
        let ImplItem::Fn(method) = member else {
            continue;
        };
        let home = match trait_header {
            Some(header)
                if header
                    .host_functions
                    .contains(&method.sig.ident.to_string()) =>
            {
                continue;
            }
            Some(header) => Home::Impl(header),
            None => Home::Inherent(&method.vis),
        };
        let implemented = item.trait_.as_ref().map(|(_, path, _)| path);
        let wrapped =
            implemented.and_then(|path| gather::wrap(path, &mut method.sig, &options.private()));
        function(
            options,
            &mut method.attrs,
            &mut method.sig,
            &mut method.block,
            &home,
        )?;
        if let Some(wrapped) = wrapped {
            wrapped.finish(method);
        }
    }
    Ok(())
}

/// Rewrites the default methods. What has no body only gets the bounds that its impls will need.
fn trait_members(options: &Options, item: &mut ItemTrait) -> syn::Result<()> {
    let private = &options.private();
    let name = &item.ident;
    let (_, arguments, _) = item.generics.split_for_impl();
    let home = Home::Default(quote!(#name #arguments));
    for member in &mut item.items {
        match member {
            TraitItem::Fn(method) => match &mut method.default {
                Some(block) => function(options, &mut method.attrs, &mut method.sig, block, &home)?,
                None => generics::bound_signature(&mut method.attrs, &mut method.sig, private),
            },
            TraitItem::Type(associated) => {
                associated.colon_token.get_or_insert_default();
                associated.bounds.push(parse_quote!(#private::DeviceType));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Rewrites one function.
pub fn function(
    options: &Options,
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
    let private = &options.private();
    *block = body::rewrite(
        private,
        options.foreign.as_ref(),
        signature,
        block,
        marker,
        home,
    )?;
    generics::bound_signature(attributes, signature, private);
    // The tracer checks that a callee was called from the line of its probe.
    let is_tracking = |attribute: &Attribute| attribute.path().is_ident("track_caller");
    if !attributes.iter().any(is_tracking) {
        attributes.push(parse_quote!(#[track_caller]));
    }
    Ok(())
}
