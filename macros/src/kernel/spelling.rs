//! What the spelling of a type says about how the host passes it.
//!
//! A macro sees no types. So `Image` and `Atomic` are known by their names, and a type is taken to
//! hold slices if it is written with a reference or a lifetime.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{AngleBracketedGenericArguments, GenericArgument, PathArguments, Type, TypeReference};

/// spirl's own types that hold slices, and may be written without their lifetimes.
pub const VIEWS: [&str; 3] = ["Tensor", "TensorMut", "Part"];

/// The types that are their own `KernelParam`.
const SCALARS: [&str; 13] = [
    "bool", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f32", "f64",
];

/// What a kernel may do to a buffer or an image.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

/// A reference in a parameter.
pub struct Reference {
    pub referent: Referent,
    pub access: Access,
    /// Whether it is to a slice, and not to one value or image.
    pub is_slice: bool,
}

/// What a [`Reference`] is to, or to a slice of.
pub enum Referent {
    /// An element of a buffer, as the host has it: the `T` of an `Atomic<T>`.
    Element(Box<Type>),
    /// An image, with its `<D, F>`.
    Image(AngleBracketedGenericArguments),
}

/// A type without parentheses, or the invisible ones that a `macro_rules!` puts round it.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}

/// The `<..>` of a type whose path ends in `name<..>`.
pub fn arguments_of<'a>(ty: &'a Type, name: &str) -> Option<&'a AngleBracketedGenericArguments> {
    let Type::Path(path) = ungrouped(ty) else {
        return None;
    };
    let last = path.path.segments.last()?;
    match &last.arguments {
        PathArguments::AngleBracketed(arguments) if last.ident == name => Some(arguments),
        _ => None,
    }
}

/// The `T` of a type that is spelt `name<T>`.
pub fn argument_of<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    match arguments_of(ty, name)?.args.first()? {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    }
}

impl Reference {
    pub fn parse(reference: &TypeReference) -> Self {
        let mut access = match reference.mutability {
            Some(_) => Access::Write,
            None => Access::Read,
        };
        let (element, is_slice) = match ungrouped(&reference.elem) {
            Type::Slice(slice) => (&*slice.elem, true),
            single => (single, false),
        };
        let image = arguments_of(element, "Image").filter(|generics| generics.args.len() == 2);
        let referent = if let Some(generics) = image {
            Referent::Image(generics.clone())
        } else if let Some(number) = argument_of(element, "Atomic") {
            access = Access::Write;
            Referent::Element(number.clone().into())
        } else {
            Referent::Element(element.clone().into())
        };
        Self {
            referent,
            access,
            is_slice,
        }
    }

    /// The element of its buffer, or the type that holds its images on the host.
    pub fn host_type(&self, root: &TokenStream) -> TokenStream {
        match &self.referent {
            Referent::Element(element) => quote!(#element),
            Referent::Image(generics) if self.is_slice => quote!(#root::image::ImageSet #generics),
            Referent::Image(generics) => quote!(#root::image::ImageBuffer #generics),
        }
    }

    /// `mut`, if the host must lend its buffer mutably.
    pub fn mutability(&self) -> Option<TokenStream> {
        matches!(self.access, Access::Write).then(|| quote!(mut))
    }
}

/// Whether a type is written as one that holds slices.
pub fn holds_slices(ty: &Type) -> bool {
    let is_borrowed = |argument: &GenericArgument| match argument {
        GenericArgument::Lifetime(_) => true,
        GenericArgument::Type(ty) => holds_slices(ty),
        _ => false,
    };
    match ungrouped(ty) {
        Type::Reference(_) => true,
        Type::Array(array) => holds_slices(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(holds_slices),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            let PathArguments::AngleBracketed(generics) = &last.arguments else {
                return false;
            };
            // A view has an element and a shape, which tells it from most namesakes.
            let is_view = VIEWS.iter().any(|name| last.ident == name) && generics.args.len() > 1;
            is_view || last.ident != "PhantomData" && generics.args.iter().any(is_borrowed)
        }),
        _ => false,
    }
}

/// Whether a type is written as one of [`VIEWS`].
pub fn is_view(ty: &Type) -> bool {
    VIEWS.iter().any(|name| arguments_of(ty, name).is_some())
}

/// Whether a type is written as a `Part<T, ROWS, COLUMNS>`.
pub fn is_part(ty: &Type) -> bool {
    arguments_of(ty, "Part").is_some_and(|generics| generics.args.len() > 2)
}

/// The types that a type is written as arrays, tuples and `Option`s of.
pub fn leaves(ty: &Type) -> Vec<&Type> {
    match ungrouped(ty) {
        Type::Array(array) => leaves(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().flat_map(leaves).collect(),
        _ => argument_of(ty, "Option").map_or_else(|| vec![ungrouped(ty)], leaves),
    }
}

/// The `KernelParam` that feeds a type. `runtime/src/launch/param.rs` lists how they differ.
pub fn kernel_param(ty: &Type, root: &TokenStream) -> TokenStream {
    let private = quote!(#root::__private);
    match ungrouped(ty) {
        Type::Path(path) if SCALARS.iter().any(|name| path.path.is_ident(name)) => quote!(#ty),
        _ if !holds_slices(ty) => quote!(#private::ByValue<#ty>),
        Type::Reference(written) => {
            let reference = Reference::parse(written);
            let host = reference.host_type(root);
            let lifetime = &written.lifetime;
            let mutability = reference.mutability();
            let borrow = quote!(& #lifetime #mutability);
            match reference.referent {
                Referent::Image(_) => quote!(#private::ImageRef<#borrow #host>),
                Referent::Element(_) if reference.is_slice => quote!(#borrow [#host]),
                Referent::Element(_) => quote!(#borrow #host),
            }
        }
        Type::Array(array) => {
            let element = kernel_param(&array.elem, root);
            let len = &array.len;
            quote!([#element; #len])
        }
        Type::Tuple(tuple) => {
            let elements = tuple.elems.iter().map(|ty| kernel_param(ty, root));
            quote!((#(#elements,)*))
        }
        _ => match argument_of(ty, "Option") {
            Some(payload) => {
                let payload = kernel_param(payload, root);
                quote!(::core::option::Option<#payload>)
            }
            None => quote!(#ty),
        },
    }
}
