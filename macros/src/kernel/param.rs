//! A kernel's parameters: how a launch supplies each, and the code that follows from that.
//!
//! | In the kernel | In `launch` |
//! |---|---|
//! | `x: T`, `#[comptime] x: T` | `x: T` |
//! | `x: &[T]`, `x: &T` | `x: &impl AsSlice<T>` |
//! | `x: &mut [T]`, `x: &[Atomic<T>]`, or one such element | `x: &mut impl AsSliceMut<T>` |
//! | `x: &Image<D, F>`, or `&mut` | `x: &ImageBuffer<D, F>`, or `&mut` |
//! | `x: &[Image<D, F>]`, or `&mut` | `x: &ImageSet<D, F>`, or `&mut` |
//! | `x: P`, which holds references | `x: Host<P>` |
//! | `f: impl Fn(A) -> R` | `f: impl DeviceFn<(A,), R>` |

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Error, FnArg, Generics, Pat, Type, WherePredicate, parse_quote_spanned, spanned::Spanned,
};

use super::function::Function;
use super::spelling::{self, Access, Reference, Referent, ungrouped};
use crate::{identity, markers, options::Options};

/// One parameter of a kernel.
pub struct Param {
    /// Made up if the source has a pattern.
    pub name: Ident,
    pub ty: Type,
    passing: Passing,
    /// See [`Options::vetting`].
    vetting: TokenStream,
}

/// How a launch supplies one parameter.
enum Passing {
    Comptime,
    Value,
    Reference(Reference),
    /// Through its `KernelParam`.
    Compound,
    Function(Function),
}

impl Param {
    /// Reads a parameter, and takes `#[comptime]` off it.
    pub fn parse(
        position: usize,
        input: &mut FnArg,
        generics: &Generics,
        options: &Options,
    ) -> syn::Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel cannot take `self`"));
        };
        let name = Self::name_of(position, &input.pat);
        if let Some(marker) = markers::take_marker(&mut input.attrs, "index") {
            let advice = "`#[index]` needs an `#[each]` parameter beside it; in any other kernel, \
                          use `global_id()` or a part's `corner()`";
            return Err(Error::new_spanned(marker, advice));
        }
        let is_comptime = markers::take_marker(&mut input.attrs, "comptime").is_some();
        let ty = ungrouped(&input.ty);
        let passing = match ty {
            _ if let Some(function) = Function::parse(ty, generics)? => {
                if is_comptime {
                    let advice =
                        "a kernel is always compiled for its function; remove `#[comptime]`";
                    return Err(Error::new_spanned(ty, advice));
                }
                Passing::Function(function)
            }
            Type::ImplTrait(_) => {
                let advice = "a kernel cannot take `impl Trait`; name the type parameter";
                return Err(Error::new_spanned(ty, advice));
            }
            _ if is_comptime => Passing::Comptime,
            Type::Reference(reference) => Passing::Reference(Reference::parse(reference)),
            _ if spelling::holds_slices(ty) => Passing::Compound,
            _ => Passing::Value,
        };
        Ok(Self {
            vetting: options.vetting(name.span()),
            name,
            ty: ty.clone(),
            passing,
        })
    }

    /// The name of the parameter that has this pattern.
    pub fn name_of(position: usize, pattern: &Pat) -> Ident {
        match pattern {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("argument_{position}", span = Span::mixed_site()),
        }
    }

    pub fn is_part(&self) -> bool {
        !self.is_comptime() && spelling::is_part(&self.ty)
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.passing {
            Passing::Function(function) => Some(function),
            _ => None,
        }
    }

    /// Whether the kernel is compiled for it, so that `compile` and `erased` take it too.
    pub fn is_compiled_in(&self) -> bool {
        self.is_comptime() || self.function().is_some()
    }

    pub fn is_comptime(&self) -> bool {
        matches!(self.passing, Passing::Comptime)
    }

    /// For a buffer, the [`element_bound`] of its element.
    pub fn element_bound(&self, root: &TokenStream) -> Option<WherePredicate> {
        let Passing::Reference(Reference {
            referent: Referent::Element(element),
            ..
        }) = &self.passing
        else {
            return None;
        };
        Some(element_bound(element, root))
    }

    /// An expression that holds the type's `placeholder` and `encode` functions.
    ///
    /// It has the span of the name, as the same expression has in the body. So rustc reports a
    /// parameter that is no device type once.
    pub fn vetted(&self, private: &TokenStream) -> TokenStream {
        let Self {
            name, ty, vetting, ..
        } = self;
        quote_spanned!(name.span()=> { #private::witness::Slot::<#ty>::NEW }.#vetting)
    }

    /// Its declaration among the parameters of `launch`.
    pub fn declaration(&self, root: &TokenStream) -> TokenStream {
        let Self {
            name, ty, passing, ..
        } = self;
        match passing {
            Passing::Comptime => quote!(#name: #ty),
            // A lifetime that is not written would make a type with slices pass for a plain one.
            // This lint says where to write it.
            Passing::Value => quote!(#[deny(elided_lifetimes_in_paths)] #name: #ty),
            Passing::Reference(reference) => {
                let host = reference.host_type(root);
                let mutability = reference.mutability();
                match (&reference.referent, reference.access) {
                    (Referent::Image(_), _) => quote!(#name: &#mutability #host),
                    (_, Access::Read) => quote!(#name: &impl #root::AsSlice<#host>),
                    (_, Access::Write) => quote!(#name: &mut impl #root::AsSliceMut<#host>),
                }
            }
            Passing::Compound => {
                let param = spelling::kernel_param(ty, root);
                quote!(mut #name: #root::param::Host<#param>)
            }
            Passing::Function(function) => {
                let host = function.host_type(root);
                quote!(#name: #host)
            }
        }
    }

    /// The statement in the `launch` of `kernel` that adds it to `arguments`. One that is compiled
    /// in has none.
    pub fn push(
        &self,
        root: &TokenStream,
        kernel: &Ident,
        arguments: &Ident,
    ) -> Option<TokenStream> {
        let name = &self.name;
        Some(match &self.passing {
            Passing::Comptime | Passing::Function(_) => return None,
            Passing::Value => {
                let vetted = self.vetted(&quote!(#root::__private));
                quote!(#arguments.encoded(&#name, #vetted.encode);)
            }
            Passing::Reference(reference) => {
                let method = match (&reference.referent, reference.access) {
                    (Referent::Element(_), Access::Read) => quote!(slice),
                    (Referent::Element(_), Access::Write) => quote!(slice_mut),
                    (Referent::Image(_), Access::Read) if reference.is_slice => quote!(image_set),
                    (Referent::Image(_), _) if reference.is_slice => quote!(image_set_mut),
                    (Referent::Image(_), Access::Read) => quote!(image),
                    (Referent::Image(_), Access::Write) => quote!(image_mut),
                };
                quote!(#arguments.#method(#name);)
            }
            Passing::Compound => {
                let param = spelling::kernel_param(&self.ty, root);
                let names = quote!(::core::stringify!(#kernel), ::core::stringify!(#name));
                quote!(#arguments.parameter::<#param>(#names, &mut #name)?;)
            }
        })
    }

    /// The `Parameter` that describes it at run time. One that is compiled in has none.
    pub fn reflection(&self, root: &TokenStream, private: &TokenStream) -> Option<TokenStream> {
        let Self {
            name, ty, passing, ..
        } = self;
        let written = matches!(passing, Passing::Compound).then(|| quote!(.written_as::<#ty>()));
        let (ty, kind) = match passing {
            Passing::Comptime | Passing::Function(_) => return None,
            Passing::Value => (quote!(#ty), quote!(Value)),
            Passing::Reference(reference) => {
                let kind = match (&reference.referent, reference.access) {
                    (Referent::Image(_), Access::Read) => quote!(Image),
                    (Referent::Image(_), Access::Write) => quote!(ImageMut),
                    (_, Access::Read) if reference.is_slice => quote!(Slice),
                    (_, Access::Write) if reference.is_slice => quote!(SliceMut),
                    (_, Access::Read) => quote!(Reference),
                    (_, Access::Write) => quote!(ReferenceMut),
                };
                (reference.host_type(root), kind)
            }
            Passing::Compound => (spelling::kernel_param(ty, root), quote!(Compound)),
        };
        let kind = quote!(#private::ParameterKind::#kind);
        Some(quote!(#private::parameter::<#ty>(::core::stringify!(#name), #kind) #written))
    }
}

/// The bound `T: BufferElement`. It has the span of `T`, so that an error is reported there.
pub fn element_bound(element: &Type, root: &TokenStream) -> WherePredicate {
    let span = element.span();
    let root = root.clone().into_iter().map(|mut token| {
        token.set_span(span);
        token
    });
    parse_quote_spanned!(span=> #element: #(#root)*::BufferElement)
}

/// The generic arguments of a call of the kernel's own function. rustc infers those that are
/// functions, since a stub stands for each.
pub fn generic_arguments<'a>(
    generics: &Generics,
    params: impl Iterator<Item = &'a Param>,
) -> TokenStream {
    let functions: Vec<_> = params
        .filter_map(|param| param.function()?.parameter.as_ref())
        .collect();
    let argument = |name| {
        if functions.contains(&name) {
            quote!(_)
        } else {
            quote!(#name)
        }
    };
    let arguments = identity::parameter_names(generics).map(argument);
    quote!(::<#(#arguments),*>)
}
