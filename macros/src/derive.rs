//! `#[derive(DeviceType)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Fields, parse_quote, spanned::Spanned};

use crate::{generics, options};

/// Which of the traits that the compiler can run field by field are derived beside this one.
///
/// rustc shows a derive only the `#[derive]` attributes after its own, and no trait tells a derived impl from a
/// written one, so the rest are read from the source. Where that fails, using them is an error, never a guess.
///
/// Each comes with whether it is written as a bare name, which may be another crate's derive.
fn sibling_derives(input: &DeriveInput) -> Vec<(&'static str, bool)> {
    let site = Span::call_site().unwrap();
    let source = site.local_file().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let line_start: usize = source.split_inclusive('\n').take(site.line().saturating_sub(1)).map(str::len).sum();
    let column: usize = source[line_start..].chars().take(site.column().saturating_sub(1)).map(char::len_utf8).sum();
    let (before, after) = source.split_at(line_start + column);
    let derives = input.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let mut lists: Vec<_> =
        derives.filter_map(|attribute| Some(attribute.meta.require_list().ok()?.tokens.to_string())).collect();
    if let (Some((earlier, head)), Some((tail, _))) = (before.rsplit_once("derive("), after.split_once(')'))
        && !head.contains(')')
    {
        let own = format!("{head}{tail}");
        lists.push(own.lines().map(|line| line.split("//").next().unwrap_or(line)).collect());
        // The lines above are this item's only if `derive` starts its own.
        let mut lines = earlier.split('\n').rev().map(str::trim);
        if lines.next() == Some("#[") {
            let is_attribute = |line: &&str| line.starts_with("#[") && line.find(']') == Some(line.len() - 1);
            let above = lines.filter(|line| !line.starts_with("//")).take_while(is_attribute);
            lists.extend(above.filter_map(|line| line.strip_prefix("#[derive(")?.strip_suffix(")]").map(Into::into)));
        }
    }
    let entries = lists.iter().filter(|list| !list.contains("/*")).flat_map(|list| list.split(','));
    let names: Vec<_> = entries.map(|entry| entry.replace(char::is_whitespace, "")).collect();
    let is_listed = |(name, module): &(&str, &str)| {
        let paths = [name.to_string(), format!("std::{module}::{name}"), format!("core::{module}::{name}")];
        names.iter().any(|listed| paths.iter().any(|path| path == listed.trim_start_matches("::")))
    };
    let traits = [("Clone", "clone"), ("PartialEq", "cmp"), ("PartialOrd", "cmp")];
    traits.into_iter().filter(is_listed).map(|(name, _)| (name, names.iter().any(|listed| listed == name))).collect()
}

/// Has rustc refuse a derive that only has the name of std's, and an inherent `clone` that hides the derived one.
fn check_siblings(input: &DeriveInput, siblings: &[(&str, bool)], private: &TokenStream) -> TokenStream {
    let (name, mut generics) = (&input.ident, input.generics.clone());
    let bare = siblings
        .iter()
        .filter(|(_, is_bare)| *is_bare)
        .map(|(derive, _)| format_ident!("{derive}", span = name.span()));
    let clone = siblings.iter().any(|&(derive, _)| derive == "Clone").then(|| {
        let (_, arguments, _) = input.generics.split_for_impl();
        generics.make_where_clause().predicates.push(parse_quote!(#name #arguments: ::core::clone::Clone));
        let (parameters, _, clause) = generics.split_for_impl();
        let found = quote_spanned!(name.span()=> #name::clone);
        quote!(fn check #parameters () #clause { #private::names::derived_clone(<#name #arguments as ::core::clone::Clone>::clone, #found) })
    });
    quote! {
        #[allow(unused, deprecated, clippy::all)]
        const _: () = {
            #clone
            { use #private::names::std_derives::*; #(use #bare as _;)* }
        };
    }
}

pub fn device_type(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let arguments = input.attrs.iter().find(|attribute| attribute.path().is_ident("spirl"));
    let arguments = arguments.map(|attribute| attribute.parse_args()).transpose()?.unwrap_or_default();
    let private = options::parse(arguments, false)?.private();
    generics::bound(&mut input.generics, &private);
    let siblings = sibling_derives(&input);
    let mut derives: Vec<_> = siblings.iter().map(|&(name, _)| name).collect();

    let variants: Vec<(String, TokenStream, &Fields)> = match &input.data {
        Data::Struct(data) => vec![(String::new(), quote!(Self), &data.fields)],
        Data::Enum(data) if !data.variants.is_empty() => (data.variants.iter())
            .map(|variant| (&variant.ident, &variant.fields))
            .map(|(name, fields)| (name.to_string(), quote!(Self::#name), fields))
            .collect(),
        _ => return Err(Error::new(input.ident.span(), "device code cannot hold a union or an empty enum")),
    };
    let is_enum = matches!(input.data, Data::Enum(_));
    let castable = is_enum && variants.iter().all(|(.., fields)| matches!(fields, Fields::Unit));
    if let Data::Enum(data) = &input.data
        && !castable
        && data.variants.iter().any(|variant| variant.discriminant.is_some())
    {
        derives.retain(|&name| name != "PartialOrd");
    }

    let describe = |ty: &syn::Type| quote_spanned!(ty.span()=> <#ty as #private::DeviceType>::describe());
    let descriptions = variants.iter().enumerate().map(|(index, (name, path, fields))| {
        let discriminant = if castable { quote!(#path as i128) } else { quote!(#index as i128) };
        let fields = fields.members().zip(*fields).map(|(member, field)| {
            let (name, ty) = (member.to_token_stream().to_string(), describe(&field.ty));
            let offset = if is_enum { quote!(0) } else { quote!(::core::mem::offset_of!(Self, #member)) };
            quote!(#private::Field { name: #name, ty: #ty, offset: #offset })
        });
        quote!(#private::Variant { name: #name, discriminant: #discriminant, fields: ::std::vec![#(#fields),*] })
    });

    let words = format_ident!("words", span = Span::mixed_site());
    let is_packed = input.attrs.iter().any(|attribute| {
        attribute.path().is_ident("repr") && attribute.meta.to_token_stream().to_string().contains("packed")
    });
    let encodings = variants.iter().enumerate().map(|(held, (_, path, fields))| {
        let names: Vec<_> = (0..fields.len()).map(|i| format_ident!("field_{i}", span = Span::mixed_site())).collect();
        // A packed struct's fields cannot be borrowed, so they are copied out.
        let by_ref = (!is_packed).then(|| quote!(ref));
        let bindings = fields.members().zip(&names).map(|(member, name)| quote!(#member: #by_ref #name));
        let tag = is_enum.then(|| quote!(#words.push(#held as u64);));
        let parts = variants.iter().enumerate().flat_map(|(index, (.., fields))| {
            let (names, private, words) = (&names, &private, &words);
            fields.iter().enumerate().map(move |(position, field)| match (index == held, &field.ty) {
                (true, ty) => {
                    let name = &names[position];
                    quote_spanned!(ty.span()=> <#ty as #private::DeviceType>::encode(&#name, #words);)
                }
                (false, ty) => {
                    let ty = describe(ty);
                    quote!(#private::pad(&#ty, #words);)
                }
            })
        });
        quote!(#path { #(#bindings),* } => { #tag #(#parts)* })
    });

    let placeholder = |(_, path, fields): &(String, TokenStream, &Fields)| {
        let fields = fields.members().zip(*fields).map(|(member, field)| {
            let ty = &field.ty;
            quote_spanned!(ty.span()=> #member: *<#ty as #private::DeviceType>::placeholder())
        });
        quote!(::std::boxed::Box::new(#path { #(#fields),* }))
    };
    let first = placeholder(&variants[0]);
    let placeholder_variant = is_enum.then(|| {
        let (index, indices, values) =
            (format_ident!("index", span = Span::mixed_site()), 0..variants.len(), variants.iter().map(placeholder));
        quote! {
            fn placeholder_variant(#index: usize) -> ::core::option::Option<::std::boxed::Box<Self>> {
                match #index {
                    #(#indices => ::core::option::Option::Some(#values),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    });
    let decodings = variants.iter().enumerate().map(|(held, (_, path, fields))| {
        let names: Vec<_> = (0..fields.len()).map(|i| format_ident!("field_{i}", span = Span::mixed_site())).collect();
        let parts = variants.iter().enumerate().flat_map(|(index, (.., fields))| {
            let (names, private, words) = (&names, &private, &words);
            fields.iter().enumerate().map(move |(position, syn::Field { ty, .. })| match names.get(position) {
                Some(name) if index == held => {
                    quote_spanned!(ty.span()=> let #name = *<#ty as #private::DeviceType>::decode(#words)?;)
                }
                _ => {
                    let ty = describe(ty);
                    quote!(#private::print::skip(&#ty, #words)?;)
                }
            })
        });
        let (held, members) = (held as u64, fields.members());
        quote!(#held => { #(#parts)* #path { #(#members: #names),* } })
    });
    let tag = if is_enum { quote!(#private::print::word(#words)?) } else { quote!(0) };
    let name = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    // A generic type is checked when it is instantiated.
    let destructor_check = input.generics.params.is_empty().then(|| {
        let message = format!("`{name}` has a destructor, which a device would never run: remove its `impl Drop`");
        let (found, panic) =
            (quote!(<#private::witness::Slot<#name>>::HAS_DROP), quote_spanned!(name.span()=> panic!(#message)));
        quote!(const _: () = { #[allow(unused_imports)] use #private::witness::Lacks as _; if #found { #panic } };)
    });
    let sibling_checks = check_siblings(&input, &siblings, &private);
    Ok(quote! {
        #destructor_check
        #sibling_checks

        #[automatically_derived]
        #[allow(unused_variables, clippy::needless_borrow, clippy::init_numbered_fields)]
        impl #impl_generics #private::DeviceType for #name #type_generics #where_clause {
            fn describe() -> #private::Type {
                let variants = ::std::vec![#(#descriptions),*];
                #[allow(unused_imports)]
                use #private::witness::Lacks as _;
                let adt = #private::Adt::of::<Self>(::core::stringify!(#name), #is_enum, &[#(#derives),*], variants);
                #private::Adt { deref: <#private::witness::Slot<Self>>::DEREF, ..adt }.into()
            }

            fn placeholder() -> ::std::boxed::Box<Self> {
                #first
            }

            #placeholder_variant

            fn encode(&self, #words: &mut ::std::vec::Vec<u64>) {
                match *self { #(#encodings)* }
            }

            fn decode(#words: &mut &[u64]) -> ::core::option::Option<::std::boxed::Box<Self>> {
                let value = match #tag { #(#decodings)* _ => return ::core::option::Option::None };
                ::core::option::Option::Some(::std::boxed::Box::new(value))
            }
        }
    })
}
