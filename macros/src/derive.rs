//! `#[derive(DeviceType)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Fields, parse_quote, spanned::Spanned};

use crate::{
    generics, options,
    siblings::{self, Sibling},
};

/// Has rustc refuse a derive that only has the name of std's, and an inherent `clone` that hides
/// the derived one.
fn check_siblings(input: &DeriveInput, siblings: &[Sibling], private: &TokenStream) -> TokenStream {
    let name = &input.ident;
    let mut generics = input.generics.clone();
    let imports = siblings.iter().filter(|sibling| sibling.is_bare).map(
        |Sibling {
             name: derive,
             condition,
             ..
         }| {
            let derive = format_ident!("{derive}", span = name.span());
            quote!(#condition use #derive as _;)
        },
    );
    let clone = siblings.iter().find(|sibling| sibling.name == "Clone").map(|Sibling { condition, .. }| {
        let (_, arguments, _) = input.generics.split_for_impl();
        generics.make_where_clause().predicates.push(parse_quote!(#name #arguments: ::core::clone::Clone));
        let (parameters, _, clause) = generics.split_for_impl();
        let found = quote_spanned!(name.span()=> #name::clone);
        // The parameter brings the bounds that the type implies, such as `T: 'a`.
        quote! {
            #condition
            fn check #parameters (_: &#name #arguments) #clause {
                #private::names::derived_clone(<#name #arguments as ::core::clone::Clone>::clone, #found)
            }
        }
    });
    quote! {
        #[allow(unused, deprecated, clippy::all)]
        const _: () = {
            #clone
            { use #private::names::std_derives::*; #(#imports)* }
        };
    }
}

pub fn device_type(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let arguments = input
        .attrs
        .iter()
        .find(|attribute| attribute.path().is_ident("spirl"));
    let arguments = arguments
        .map(|attribute| attribute.parse_args())
        .transpose()?
        .unwrap_or_default();
    let private = options::parse(arguments, false)?.private();
    generics::bound(&mut input.generics, &private);
    let siblings = siblings::of(&input);
    let mut derives: Vec<_> = siblings.iter().collect();

    let variants: Vec<(String, TokenStream, &Fields)> = match &input.data {
        Data::Struct(data) => vec![(String::new(), quote!(Self), &data.fields)],
        Data::Enum(data) if !data.variants.is_empty() => (data.variants.iter())
            .map(|variant| (&variant.ident, &variant.fields))
            .map(|(name, fields)| (name.to_string(), quote!(Self::#name), fields))
            .collect(),
        _ => {
            return Err(Error::new(
                input.ident.span(),
                "device code cannot hold a union or an empty enum",
            ));
        }
    };
    let is_enum = matches!(input.data, Data::Enum(_));
    let castable = is_enum
        && variants
            .iter()
            .all(|(.., fields)| matches!(fields, Fields::Unit));
    if let Data::Enum(data) = &input.data
        && !castable
        && data
            .variants
            .iter()
            .any(|variant| variant.discriminant.is_some())
    {
        derives.retain(|sibling| sibling.name != "PartialOrd");
    }
    let derives = derives.iter().map(
        |Sibling {
             name, condition, ..
         }| quote!(#condition #name),
    );

    let describe =
        |ty: &syn::Type| quote_spanned!(ty.span()=> <#ty as #private::DeviceType>::describe());
    let descriptions = variants.iter().enumerate().map(|(index, (name, path, fields))| {
        let discriminant = if castable { quote!(#path as i128) } else { quote!(#index as i128) };
        let fields = fields.members().zip(*fields).map(|(member, field)| {
            let name = member.to_token_stream().to_string();
            let ty = describe(&field.ty);
            let offset = if is_enum { quote!(0) } else { quote!(::core::mem::offset_of!(Self, #member)) };
            quote!(#private::Field { name: #name, ty: #ty, offset: #offset })
        });
        quote!(#private::Variant { name: #name, discriminant: #discriminant, fields: ::std::vec![#(#fields),*] })
    });

    let words = format_ident!("words", span = Span::mixed_site());
    let is_packed = input.attrs.iter().any(|attribute| {
        attribute.path().is_ident("repr")
            && attribute
                .meta
                .to_token_stream()
                .to_string()
                .contains("packed")
    });
    let encodings = variants.iter().enumerate().map(|(held, (_, path, fields))| {
        let names: Vec<_> = (0..fields.len()).map(|i| format_ident!("field_{i}", span = Span::mixed_site())).collect();
        // A packed struct's fields cannot be borrowed, so they are copied out.
        let by_ref = (!is_packed).then(|| quote!(ref));
        let bindings = fields.members().zip(&names).map(|(member, name)| quote!(#member: #by_ref #name));
        let tag = is_enum.then(|| quote!(#words.push(#held as u64);));
        let parts = variants.iter().enumerate().flat_map(|(index, (.., fields))| {
            let names = &names;
            let private = &private;
            let words = &words;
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
        let index = format_ident!("index", span = Span::mixed_site());
        let indices = 0..variants.len();
        let values = variants.iter().map(placeholder);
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
            let names = &names;
            let private = &private;
            let words = &words;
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
        let held = held as u64;
        let members = fields.members();
        quote!(#held => { #(#parts)* #path { #(#members: #names),* } })
    });
    let tag = if is_enum {
        quote!(#private::print::word(#words)?)
    } else {
        quote!(0)
    };
    let name = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    // A generic type is checked when it is instantiated.
    let destructor_check = input.generics.params.is_empty().then(|| {
        let message = format!("`{name}` has a destructor, which a device would never run: remove its `impl Drop`");
        let found = quote!(<#private::witness::Slot<#name>>::HAS_DROP);
        let panic = quote_spanned!(name.span()=> panic!(#message));
        quote!(const _: () = { #[allow(unused_imports)] use #private::witness::Lacks as _; if #found { #panic } };)
    });
    let sibling_checks = check_siblings(&input, &siblings, &private);
    Ok(quote! {
        #destructor_check
        #sibling_checks

        #[doc(hidden)]
        #[automatically_derived]
        impl #impl_generics #private::lookup::Derived for #name #type_generics #where_clause {}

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
