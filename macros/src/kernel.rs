//! `#[kernel]`: a device function, and a type of the same name that holds `launch` and `compile`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Error, Expr, FnArg, GenericParam, Item, Pat, ReturnType, Type, parse_quote_spanned,
    spanned::Spanned,
};

use crate::{identity::Home, item, options::Options};

/// How a launch supplies one parameter.
enum Passing {
    Comptime,
    Value,
    /// The element type, and whether the slice is `&mut`.
    Slice(Box<Type>, bool),
    /// The dimension and the format, whether it is a slice of images, and whether it is `&mut`.
    Image(TokenStream, bool, bool),
}

struct Param {
    name: Ident,
    ty: Type,
    passing: Passing,
}

/// How a referent is passed if it is spelt `Image<D, F>`, or is a slice of those.
fn image(ty: &Type, is_set: bool, is_mutable: bool) -> Option<Passing> {
    let last = match ty {
        Type::Group(group) => return image(&group.elem, is_set, is_mutable),
        Type::Slice(slice) if !is_set => return image(&slice.elem, true, is_mutable),
        Type::Path(path) => path
            .path
            .segments
            .last()
            .filter(|last| last.ident == "Image")?,
        _ => return None,
    };
    let syn::PathArguments::AngleBracketed(generics) = &last.arguments else {
        return None;
    };
    (generics.args.len() == 2).then(|| Passing::Image(quote!(#generics), is_set, is_mutable))
}

/// The `T` of a type that is spelt `Atomic<T>`.
fn atomic_element(ty: &Type) -> Option<&Type> {
    let last = match ty {
        Type::Group(group) => return atomic_element(&group.elem),
        Type::Path(path) => path
            .path
            .segments
            .last()
            .filter(|last| last.ident == "Atomic")?,
        _ => return None,
    };
    let syn::PathArguments::AngleBracketed(generics) = &last.arguments else {
        return None;
    };
    if let syn::GenericArgument::Type(element) = generics.args.first()? {
        Some(element)
    } else {
        None
    }
}

fn param(position: usize, input: &mut FnArg) -> syn::Result<Param> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(input, "a kernel cannot take `self`"));
    };
    let name = match &*input.pat {
        Pat::Ident(pattern) => pattern.ident.clone(),
        _ => format_ident!("argument_{position}", span = Span::mixed_site()),
    };
    let mut ty = &*input.ty;
    while let Type::Group(group) = ty {
        ty = &group.elem;
    }
    let passing = match ty {
        Type::ImplTrait(_) => {
            return Err(Error::new_spanned(
                ty,
                "a kernel cannot take `impl Trait`; name the type parameter",
            ));
        }
        _ if item::take_marker(&mut input.attrs, "comptime").is_some() => Passing::Comptime,
        Type::Reference(to)
            if let Some(image) = image(&to.elem, false, to.mutability.is_some()) =>
        {
            image
        }
        Type::Reference(reference) => match &*reference.elem {
            Type::Slice(slice) => match atomic_element(&slice.elem) {
                Some(element) => Passing::Slice(element.clone().into(), true),
                None => Passing::Slice(slice.elem.clone(), reference.mutability.is_some()),
            },
            _ => {
                return Err(Error::new_spanned(
                    ty,
                    "a kernel takes buffers as slices, and anything else by value",
                ));
            }
        },
        _ => Passing::Value,
    };
    Ok(Param {
        name,
        ty: ty.clone(),
        passing,
    })
}

fn workgroup(options: &Options) -> syn::Result<TokenStream> {
    match (&options.workgroup, &options.subgroups) {
        (Some(Expr::Array(sizes)), None) if (1..=3).contains(&sizes.elems.len()) => {
            let padding = (sizes.elems.len()..3).map(|_| quote!(1));
            let sizes = sizes.elems.iter();
            Ok(quote!(Size([#(#sizes,)* #(#padding),*])))
        }
        (Some(Expr::Array(sizes)), None) => Err(Error::new_spanned(
            sizes,
            "a workgroup has one, two or three axes",
        )),
        (Some(size), None) => Ok(quote!(Size([#size, 1, 1]))),
        (None, Some(count)) => Ok(quote!(Subgroups(#count))),
        _ => Err(Error::new(
            Span::call_site(),
            "a kernel needs either `workgroup = size` or `subgroups = count`",
        )),
    }
}

pub fn kernel(options: Options, item: Item) -> syn::Result<TokenStream> {
    let Item::Fn(mut function) = item else {
        return Err(Error::new(Span::call_site(), "`#[kernel]` goes on a `fn`"));
    };
    let root = options.root();
    let private = options.private();
    let workgroup = workgroup(&options)?;
    if let ReturnType::Type(_, ty) = &function.sig.output {
        return Err(Error::new_spanned(
            ty,
            "a kernel returns nothing; write its results to a `&mut` slice",
        ));
    }
    let params = function
        .sig
        .inputs
        .iter_mut()
        .enumerate()
        .map(|(position, input)| param(position, input));
    let params = params.collect::<syn::Result<Vec<_>>>()?;
    // A parameter that only sizes the workgroup is not unused.
    let width = &options.subgroup_size;
    for (input, param) in function.sig.inputs.iter_mut().zip(&params) {
        if let FnArg::Typed(input) = input
            && item::mentions(quote!(#workgroup #width), &param.name.to_string())
        {
            input
                .attrs
                .push(syn::parse_quote!(#[allow(unused_variables)]));
        }
    }
    let conditions: Vec<_> = function
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"))
        .cloned()
        .collect();
    item::function(
        &private,
        &mut function.attrs,
        &mut function.sig,
        &mut function.block,
        &Home::Free,
    )?;

    let visibility = &function.vis;
    let name = &function.sig.ident;
    let unsafety = function.sig.unsafety;
    let mut generics = function.sig.generics.clone();
    let turbofish: Vec<_> = (generics.params.iter())
        .filter_map(|param| match param {
            GenericParam::Type(param) => Some(param.ident.clone()),
            GenericParam::Const(param) => Some(param.ident.clone()),
            GenericParam::Lifetime(_) => None,
        })
        .collect();
    for param in &params {
        if let Passing::Slice(element, _) = &param.passing {
            // An element that is not `Pod` is reported at the bound.
            let span = element.span();
            let private = private.clone().into_iter().map(|mut token| {
                token.set_span(span);
                token
            });
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote_spanned!(span=> #element: #(#private)*::Pod));
        }
    }
    let where_clause = &generics.where_clause;

    let [queue, grid, target, arguments, words] = ["queue", "grid", "target", "arguments", "words"]
        .map(|name| Ident::new(name, Span::mixed_site()));
    let comptime = || {
        params
            .iter()
            .filter(|param| matches!(param.passing, Passing::Comptime))
    };
    let comptime_names: Vec<_> = comptime().map(|param| &param.name).collect();
    let comptime_types: Vec<_> = comptime().map(|param| &param.ty).collect();
    let is_comptime = params
        .iter()
        .map(|param| matches!(param.passing, Passing::Comptime));
    // At the name, as in the body, so that a parameter that is no device type is reported once.
    let vetted = |Param { name, ty, .. }: &Param| quote_spanned!(name.span()=> { #private::witness::Slot::<#ty>::NEW }.vetted());
    let placeholders = params
        .iter()
        .map(vetted)
        .map(|vetted| quote!(*(#vetted.placeholder)()));
    let comptime_vetted = comptime().map(vetted);
    let host_image = |generics: &TokenStream, is_set| match is_set {
        true => quote!(#root::image::ImageSet #generics),
        false => quote!(#root::image::ImageBuffer #generics),
    };
    let reflection = params.iter().filter_map(|Param { name, ty, passing }| {
        let (ty, kind) = match passing {
            Passing::Comptime => return None,
            Passing::Value => (quote!(#ty), quote!(Value)),
            Passing::Slice(element, false) => (quote!(#element), quote!(Slice)),
            Passing::Slice(element, true) => (quote!(#element), quote!(SliceMut)),
            Passing::Image(generics, is_set, false) => (host_image(generics, *is_set), quote!(Image)),
            Passing::Image(generics, is_set, true) => (host_image(generics, *is_set), quote!(ImageMut)),
        };
        Some(quote!(#private::Parameter::of::<#ty>(::core::stringify!(#name), #private::ParameterKind::#kind)))
    });
    let launch_params = params
        .iter()
        .map(|Param { name, ty, passing }| match passing {
            Passing::Slice(element, false) => quote!(#name: &impl #root::AsSlice<#element>),
            Passing::Slice(element, true) => quote!(#name: &mut impl #root::AsSliceMut<#element>),
            Passing::Image(generics, is_set, is_mutable) => {
                let host = host_image(generics, *is_set);
                let mutable = is_mutable.then(|| quote!(mut));
                quote!(#name: &#mutable #host)
            }
            Passing::Comptime | Passing::Value => quote!(#name: #ty),
        });
    let pushes = params
        .iter()
        .map(|param @ Param { name, passing, .. }| match passing {
            Passing::Slice(_, false) => quote!(#arguments.slice(#name);),
            Passing::Slice(_, true) => quote!(#arguments.slice_mut(#name);),
            Passing::Image(_, false, is_mutable) => quote!(#arguments.image(#name, #is_mutable);),
            Passing::Image(_, true, is_mutable) => {
                quote!(#arguments.image_set(#name, #is_mutable);)
            }
            Passing::Value => {
                let vetted = vetted(param);
                quote!(#arguments.encoded(&#name, #vetted.encode);)
            }
            Passing::Comptime => quote!(),
        });
    let subgroup_size = match &options.subgroup_size {
        Some(size) => quote!(::core::option::Option::Some(#size)),
        None => quote!(::core::option::Option::None),
    };
    let fast_math = options.fast_math;
    let native = options.native;
    let kernel_doc = format!("Launches and compiles the kernel [`{name}()`].");
    let safety_doc = unsafety.map(
        |_| quote!(#[doc = "\n# Safety\n\nThe arguments must meet the kernel's own conditions."]),
    );

    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        #(#conditions)*
        #[doc = #kernel_doc]
        #[allow(non_camel_case_types, dead_code)]
        #visibility enum #name {}

        #(#conditions)*
        #[allow(dead_code, unused_mut, unused_unsafe, clippy::too_many_arguments, clippy::multiple_bound_locations)]
        impl #name {
            /// Starts the kernel, and returns without waiting for it.
            #safety_doc
            #visibility #unsafety fn launch #generics (
                #queue: &impl #root::Queue, #grid: #root::Grid, #(#launch_params),*
            ) -> #root::Result<()> #where_clause {
                let mut #arguments = #private::Arguments::new();
                #(#pushes)*
                #private::launch(#queue, &Self::entry::<#(#turbofish),*>(#(#comptime_names),*), #grid, #arguments)
            }

            /// Compiles the kernel for a target, assuming nothing about its arguments. Needs no
            /// device.
            #visibility fn compile #generics (
                #target: &#root::Target, #(#comptime_names: #comptime_types),*
            ) -> #root::Result<#root::Module> #where_clause {
                #private::compile(&Self::entry::<#(#turbofish),*>(#(#comptime_names),*), #target)
            }

            /// The kernel as a value, which takes its run-time arguments as a list and checks their
            /// types then.
            #safety_doc
            #visibility #unsafety fn erased #generics (#(#comptime_names: #comptime_types),*) -> #root::ErasedKernel #where_clause {
                #root::ErasedKernel::new(Self::entry::<#(#turbofish),*>(#(#comptime_names),*))
            }

            fn entry #generics (#(#comptime_names: #comptime_types),*) -> #private::Entry #where_clause {
                let mut #words = ::std::vec::Vec::new();
                #((#comptime_vetted.encode)(&#comptime_names, &mut #words);)*
                #private::Entry {
                    name: ::core::stringify!(#name),
                    id: #private::type_id_of(&|| ()),
                    call: || #unsafety { #name::<#(#turbofish),*>(#(#placeholders),*) },
                    library: #private::portable,
                    workgroup: #private::Workgroup::#workgroup,
                    subgroup_size: #subgroup_size,
                    fast_math: #fast_math,
                    native: #native,
                    parameters: || ::std::vec![#(#reflection),*],
                    is_comptime: &[#(#is_comptime),*],
                    comptime: #words,
                }
            }
        }
    })
}
