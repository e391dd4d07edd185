//! A kernel's parameters: how a launch supplies each, and the code that follows from that.
//!
//! | In the kernel | In `launch` |
//! |---|---|
//! | `x: T`, `#[comptime] x: T` | `x: T` |
//! | `x: &[T]` | `x: &impl AsSlice<T>` |
//! | `x: &mut [T]`, `x: &[Atomic<T>]` | `x: &mut impl AsSliceMut<T>` |
//! | `x: &Image<D, F>`, or `&mut` | `x: &ImageBuffer<D, F>`, or `&mut` |
//! | `x: &[Image<D, F>]`, or `&mut` | `x: &ImageSet<D, F>`, or `&mut` |
//!
//! A macro sees no types, so `Image` and `Atomic` are known by how they are spelt.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    AngleBracketedGenericArguments, Error, FnArg, GenericArgument, Pat, PathArguments, Type,
    TypeReference, WherePredicate, parse_quote_spanned, spanned::Spanned,
};

use crate::markers;

/// One parameter of a kernel.
pub struct Param {
    /// Made up if the source has a pattern.
    pub name: Ident,
    pub ty: Type,
    passing: Passing,
}

/// How a launch supplies one parameter.
enum Passing {
    Comptime,
    Value,
    Slice { element: Box<Type>, access: Access },
    Image { image: Image, access: Access },
}

/// What a kernel may do to a buffer or an image.
#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

/// An `Image<D, F>`, or a slice of them.
struct Image {
    /// The `<D, F>`.
    generics: AngleBracketedGenericArguments,
    is_set: bool,
}

/// A type without the invisible delimiters that a `macro_rules!` puts round it.
fn ungrouped(mut ty: &Type) -> &Type {
    while let Type::Group(group) = ty {
        ty = &group.elem;
    }
    ty
}

/// The `<..>` of a type whose path ends in `name<..>`.
fn arguments_of<'a>(ty: &'a Type, name: &str) -> Option<&'a AngleBracketedGenericArguments> {
    let Type::Path(path) = ungrouped(ty) else {
        return None;
    };
    let last = path.path.segments.last()?;
    match &last.arguments {
        PathArguments::AngleBracketed(arguments) if last.ident == name => Some(arguments),
        _ => None,
    }
}

/// The `T` of a type that is spelt `Atomic<T>`.
fn atomic_element(ty: &Type) -> Option<&Type> {
    match arguments_of(ty, "Atomic")?.args.first()? {
        GenericArgument::Type(element) => Some(element),
        _ => None,
    }
}

impl Image {
    fn parse(referent: &Type) -> Option<Self> {
        let (image, is_set) = match ungrouped(referent) {
            Type::Slice(slice) => (&*slice.elem, true),
            single => (single, false),
        };
        let generics = arguments_of(image, "Image")?.clone();
        (generics.args.len() == 2).then_some(Self { generics, is_set })
    }

    /// The type that holds it on the host.
    fn host_type(&self, root: &TokenStream) -> TokenStream {
        let generics = &self.generics;
        if self.is_set {
            quote!(#root::image::ImageSet #generics)
        } else {
            quote!(#root::image::ImageBuffer #generics)
        }
    }
}

impl Passing {
    fn of_reference(reference: &TypeReference) -> syn::Result<Self> {
        let access = match reference.mutability {
            Some(_) => Access::Write,
            None => Access::Read,
        };
        if let Some(image) = Image::parse(&reference.elem) {
            return Ok(Self::Image { image, access });
        }
        let Type::Slice(slice) = &*reference.elem else {
            let advice = "a kernel takes buffers as slices, and anything else by value";
            return Err(Error::new_spanned(reference, advice));
        };
        Ok(match atomic_element(&slice.elem) {
            Some(element) => Self::Slice {
                element: element.clone().into(),
                access: Access::Write,
            },
            None => Self::Slice {
                element: slice.elem.clone(),
                access,
            },
        })
    }
}

impl Param {
    /// Reads a parameter, and takes `#[comptime]` off it.
    pub fn parse(position: usize, input: &mut FnArg) -> syn::Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel cannot take `self`"));
        };
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("argument_{position}", span = Span::mixed_site()),
        };
        let is_comptime = markers::take_marker(&mut input.attrs, "comptime").is_some();
        let ty = ungrouped(&input.ty);
        let passing = match ty {
            Type::ImplTrait(_) => {
                let advice = "a kernel cannot take `impl Trait`; name the type parameter";
                return Err(Error::new_spanned(ty, advice));
            }
            _ if is_comptime => Passing::Comptime,
            Type::Reference(reference) => Passing::of_reference(reference)?,
            _ => Passing::Value,
        };
        Ok(Self {
            name,
            ty: ty.clone(),
            passing,
        })
    }

    pub fn is_comptime(&self) -> bool {
        matches!(self.passing, Passing::Comptime)
    }

    /// For a slice, the bound `T: Pod`. It has the span of `T`, so an element that fails it is
    /// reported there.
    pub fn pod_bound(&self, private: &TokenStream) -> Option<WherePredicate> {
        let Passing::Slice { element, .. } = &self.passing else {
            return None;
        };
        let span = element.span();
        let private = private.clone().into_iter().map(|mut token| {
            token.set_span(span);
            token
        });
        Some(parse_quote_spanned!(span=> #element: #(#private)*::Pod))
    }

    /// An expression that holds the type's `placeholder` and `encode` functions.
    ///
    /// It has the span of the name, as the same expression has in the body. So rustc reports a
    /// parameter that is no device type once.
    pub fn vetted(&self, private: &TokenStream) -> TokenStream {
        let Self { name, ty, .. } = self;
        quote_spanned!(name.span()=> { #private::witness::Slot::<#ty>::NEW }.vetted())
    }

    /// Its declaration among the parameters of `launch`.
    pub fn declaration(&self, root: &TokenStream) -> TokenStream {
        let Self { name, ty, passing } = self;
        match passing {
            Passing::Comptime | Passing::Value => quote!(#name: #ty),
            Passing::Slice { element, access } => match access {
                Access::Read => quote!(#name: &impl #root::AsSlice<#element>),
                Access::Write => quote!(#name: &mut impl #root::AsSliceMut<#element>),
            },
            Passing::Image { image, access } => {
                let host = image.host_type(root);
                match access {
                    Access::Read => quote!(#name: &#host),
                    Access::Write => quote!(#name: &mut #host),
                }
            }
        }
    }

    /// The statement in `launch` that adds it to `arguments`. A `#[comptime]` value has none.
    pub fn push(&self, private: &TokenStream, arguments: &Ident) -> Option<TokenStream> {
        let name = &self.name;
        let method = match &self.passing {
            Passing::Comptime => return None,
            Passing::Value => {
                let vetted = self.vetted(private);
                return Some(quote!(#arguments.encoded(&#name, #vetted.encode);));
            }
            Passing::Slice { access, .. } => match access {
                Access::Read => quote!(slice),
                Access::Write => quote!(slice_mut),
            },
            Passing::Image { image, access } => match access {
                Access::Read if image.is_set => quote!(image_set),
                Access::Write if image.is_set => quote!(image_set_mut),
                Access::Read => quote!(image),
                Access::Write => quote!(image_mut),
            },
        };
        Some(quote!(#arguments.#method(#name);))
    }

    /// The `Parameter` that describes it at run time. A `#[comptime]` value has none.
    pub fn reflection(&self, root: &TokenStream, private: &TokenStream) -> Option<TokenStream> {
        let Self { name, ty, passing } = self;
        let (ty, kind) = match passing {
            Passing::Comptime => return None,
            Passing::Value => (quote!(#ty), quote!(Value)),
            Passing::Slice { element, access } => match access {
                Access::Read => (quote!(#element), quote!(Slice)),
                Access::Write => (quote!(#element), quote!(SliceMut)),
            },
            Passing::Image { image, access } => match access {
                Access::Read => (image.host_type(root), quote!(Image)),
                Access::Write => (image.host_type(root), quote!(ImageMut)),
            },
        };
        let kind = quote!(#private::ParameterKind::#kind);
        Some(quote!(#private::parameter::<#ty>(::core::stringify!(#name), #kind)))
    }
}
