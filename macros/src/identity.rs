//! Writes what a device function says about itself while it is traced. `trace/src/identity.rs`
//! reads it.
//!
//! Every function has a type of its own. A traced function names that type, as in
//! `<Self as Trait>::name::<T>`, so that its caller can check that this is the function that rustc
//! chose, and not one that a host function has called in turn.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Block, FnArg, GenericParam, ImplItem, ItemImpl, Lifetime, Pat, Path, Signature, Type,
    Visibility, parse_quote, visit_mut::VisitMut,
};

use crate::{
    generics,
    names::{key, mentions},
    namesakes::{self, Namesakes},
};

/// Where a function stands.
pub enum Home<'a> {
    Free,
    /// In an inherent `impl`, with this visibility.
    Inherent(&'a Visibility),
    /// In the trait with this name and these arguments.
    Default(TokenStream),
    /// In a trait's `impl`.
    Impl(&'a ImplHeader),
}

/// What the functions of a trait's `impl` need to know of it.
pub struct ImplHeader {
    path: Path,
    /// The type behind any references, if it is a path with no generic parameter but lifetimes.
    owner: Option<Type>,
    /// Whether it holds a macro call, which may expand to functions that `#[device]` cannot see.
    has_macros: bool,
    /// The names of its functions.
    functions: Vec<String>,
    /// The names of those that stay host code.
    pub host_functions: Vec<String>,
    /// For `Iterator`, what could hide its methods.
    pub namesakes: Option<Namesakes>,
}

impl ImplHeader {
    /// `None` for an inherent `impl`.
    pub fn of(item: &ItemImpl, private: &TokenStream) -> Option<Self> {
        let (_, path, _) = item.trait_.clone()?;
        let has_macros = item
            .items
            .iter()
            .any(|member| matches!(member, ImplItem::Macro(_)));
        let owner = closed_type(&item.self_ty, item);
        let signatures = item.items.iter().filter_map(|member| match member {
            ImplItem::Fn(function) => Some(&function.sig),
            _ => None,
        });
        let name = |signature: &Signature| signature.ident.to_string();
        // An override such as `fold<B, F>` must take any `B`, where device code needs a bound.
        let last = &path.segments.last()?.ident;
        let is_iterator = last == "Iterator" || last == "DoubleEndedIterator";
        let is_host = |it: &&Signature| is_iterator && generics::has_data_parameter(&it.generics);
        Some(Self {
            path,
            owner,
            has_macros,
            functions: signatures.clone().map(name).collect(),
            host_functions: signatures.filter(is_host).map(name).collect(),
            namesakes: namesakes::of_iterator(item, private),
        })
    }
}

/// The names of the type and const parameters.
pub fn parameter_names(generics: &syn::Generics) -> impl Iterator<Item = &Ident> {
    generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    })
}

/// Makes every lifetime `'static`.
pub struct Immortal;

impl VisitMut for Immortal {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = parse_quote!('static);
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = Some(parse_quote!('static));
        self.visit_type_mut(&mut reference.elem);
    }
}

/// The path behind any references of `ty`, written so that an item inside `item` can name it.
fn closed_type(ty: &Type, item: &ItemImpl) -> Option<Type> {
    match ty {
        Type::Reference(reference) => closed_type(&reference.elem, item),
        Type::Group(group) => closed_type(&group.elem, item),
        Type::Paren(paren) => closed_type(&paren.elem, item),
        Type::Path(_) => {
            let mut names = parameter_names(&item.generics)
                .map(Ident::to_string)
                .chain(["Self".into()]);
            let is_open = names.any(|name| mentions(ty.to_token_stream(), &name));
            let mut closed = ty.clone();
            Immortal.visit_type_mut(&mut closed);
            (!is_open).then_some(closed)
        }
        _ => None,
    }
}

/// For an inherent `impl`, the impls by which a caller can ask rustc whether its functions apply.
pub fn markers(private: &TokenStream, item: &ItemImpl) -> TokenStream {
    let (parameters, _, clause) = item.generics.split_for_impl();
    let owner = &item.self_ty;
    let marker = |member: &ImplItem| match member {
        ImplItem::Fn(function) if item.trait_.is_none() => {
            let conditions = function
                .attrs
                .iter()
                .filter(|attribute| attribute.path().is_ident("cfg"));
            let name = key(&function.sig.ident);
            Some(quote! {
                #(#conditions)*
                #[doc(hidden)]
                #[automatically_derived]
                #[allow(deprecated, clippy::all)]
                impl #parameters #private::lookup::DeviceInherent<#name> for #owner #clause {}
            })
        }
        _ => None,
    };
    item.items.iter().filter_map(marker).collect()
}

fn has_impl_trait(input: &FnArg) -> bool {
    matches!(input, FnArg::Typed(input) if mentions(input.ty.to_token_stream(), "impl"))
}

/// The name that holds the whole of a parameter.
pub fn name_of(input: &FnArg) -> Option<Ident> {
    match input {
        FnArg::Receiver(receiver) => Some(receiver.self_token.into()),
        FnArg::Typed(input) => match &*input.pat {
            Pat::Ident(name) if name.subpat.is_none() && name.by_ref.is_none() => {
                Some(name.ident.clone())
            }
            _ => None,
        },
    }
}

/// Gives a name to each parameter whose type holds an `impl Trait`, since only its value can say
/// what that is.
pub fn name_parameters(signature: &mut Signature, block: &mut Block) {
    for (position, input) in signature.inputs.iter_mut().enumerate() {
        let needs_name = has_impl_trait(input) && name_of(input).is_none();
        if needs_name && let FnArg::Typed(input) = input {
            let name = format_ident!("_argument_{position}", span = Span::mixed_site());
            let pattern = std::mem::replace(&mut *input.pat, parse_quote!(#name));
            if !matches!(pattern, Pat::Wild(_)) {
                block.stmts.insert(0, parse_quote!(let #pattern = #name;));
            }
        }
    }
}

/// The code by which a function says which it is.
pub struct Identity {
    /// Statements that must stand outside the body's items, which could hide the names in them.
    pub prologue: TokenStream,
    /// The `Identity`.
    pub value: TokenStream,
}

/// Writes that code for a function.
pub fn of(private: &TokenStream, signature: &Signature, home: &Home) -> Identity {
    let module = quote!(#private::identity);
    let has_type_parameters = signature.generics.type_params().next().is_some()
        || signature.inputs.iter().any(has_impl_trait);
    // Such a method may lack the bounds to name its own type, so it gives names in text.
    if matches!(home, Home::Impl(_)) && has_type_parameters {
        let owner = quote!(::core::any::type_name::<Self>());
        let closure = quote!(::core::any::type_name_of_val(&|| ()));
        let value = quote!(#module::Identity::GenericImpl { owner: #owner, closure: #closure });
        return Identity {
            prologue: TokenStream::new(),
            value,
        };
    }

    // With this hygiene, a parameter of the same name does not hide the function.
    let mut name = signature.ident.clone();
    name.set_span(name.span().resolved_at(Span::mixed_site()));
    let path = match home {
        Home::Free => quote!(#name),
        Home::Inherent(_) => quote!(Self::#name),
        Home::Default(path) => quote!(<Self as #path>::#name),
        Home::Impl(ImplHeader { path, .. }) => quote!(<Self as #path>::#name),
    };
    let this = Ident::new("this_function", Span::mixed_site());
    let item = quote!(#module::item(&#this));
    let value = match home {
        Home::Free => quote!(Free(#item)),
        Home::Inherent(visibility) => {
            let visibility = restriction(visibility);
            quote!(Inherent { item: #item, visibility: #visibility })
        }
        Home::Default(_) => quote!(Default(#item)),
        Home::Impl(header) => {
            let none = || quote!(::core::option::Option::None);
            let types = signature_type(&module, signature);
            let operator = types
                .as_ref()
                .map_or_else(none, |it| quote!(#it::operator()));
            let index_mut = types.filter(|_| signature.ident == "index");
            let index_mut = index_mut.map_or_else(none, |it| quote!(#it::index_mut()));
            let is_hidden = match &header.owner {
                Some(owner) if signature.receiver().is_some() => {
                    has_host_function(&module, owner, &signature.ident)
                }
                _ => quote!(false),
            };
            let has_macros = header.has_macros;
            let required = ["next", "next_back", "eq", "partial_cmp", "cmp"];
            let is_required = required.iter().any(|name| signature.ident == name);
            let [siblings, host_siblings] = [&header.functions, &header.host_functions]
                .map(|names| if is_required { &names[..] } else { &[] });
            let namesakes = header.namesakes.as_ref();
            let host_methods = namesakes.map_or_else(none, |Namesakes { host_methods, .. }| {
                quote!(::core::option::Option::Some(&[#(#host_methods),*]))
            });
            quote! {
                Impl {
                    item: #item,
                    operator: #operator,
                    is_hidden: #is_hidden,
                    has_macros: #has_macros,
                    siblings: &[#(#siblings),*],
                    host_siblings: &[#(#host_siblings),*],
                    host_methods: #host_methods,
                    index_mut: #index_mut,
                }
            }
        }
    };
    let arguments = parameter_names(&signature.generics);
    let inference = infer_impl_traits(private, &this, signature);
    let prologue = quote!(#[allow(deprecated)] let #this = #path::<#(#arguments),*>; #inference);
    Identity {
        prologue,
        value: quote!(#module::Identity::#value),
    }
}

/// Dead code that passes the function's `impl Trait` parameters to `this`.
fn infer_impl_traits(
    private: &TokenStream,
    this: &Ident,
    signature: &Signature,
) -> Option<TokenStream> {
    if !signature.inputs.iter().any(has_impl_trait) {
        return None;
    }
    let arguments = signature.inputs.iter().map(|input| match name_of(input) {
        Some(name) if has_impl_trait(input) => quote!(#name),
        _ => quote!(#private::witness::never()),
    });
    let unsafety = signature.unsafety;
    let call = quote!(#this(#(#arguments),*));
    let allow_unsafe = unsafety.map(|_| quote!(#[allow(unsafe_code)]));
    Some(quote! {
        #allow_unsafe
        #[allow(warnings, unreachable_code, clippy::all, clippy::pedantic, clippy::restriction)]
        let () = if false { loop {} #unsafety { #call }; };
    })
}

/// The module that an item is private to, or nothing if it is public.
pub fn restriction(visibility: &Visibility) -> String {
    match visibility {
        Visibility::Public(_) => String::new(),
        Visibility::Restricted(scope) => scope.path.to_token_stream().to_string().replace(' ', ""),
        Visibility::Inherited => "self".into(),
    }
}

/// The type by which rustc is asked whether this is one of std's operators, if it may be.
fn signature_type(module: &TokenStream, signature: &Signature) -> Option<TokenStream> {
    let name = key(&signature.ident);
    let types = signature.inputs.iter().map(|input| match input {
        FnArg::Receiver(receiver) => &receiver.ty,
        FnArg::Typed(input) => &input.ty,
    });
    match types.collect::<Vec<_>>()[..] {
        [only] => Some(quote!(<#module::Signature<Self, #only, (), #name>>)),
        [first, second] => Some(quote!(<#module::Signature<Self, #first, #second, #name>>)),
        _ => None,
    }
}

/// Whether `owner` is a user's type with an inherent function `name` that is not device code, as a
/// `bool`.
///
/// In a module that sees no other trait, the path finds either that function, which has no size, or
/// the fallback.
fn has_host_function(module: &TokenStream, owner: &Type, name: &Ident) -> TokenStream {
    let key = key(name);
    let owner = quote!(#module::Owner<#owner, #key>);
    let is_searched = quote!(<#owner>::IS_DERIVED && !<#owner>::IS_DEVICE);
    quote!({
        #[no_implicit_prelude]
        mod __search {
            pub(super) struct Key;

            pub(super) trait Subject {
                type Type: ?::core::marker::Sized;
            }

            trait Fallback {
                const #name: u8 = 0;
            }

            impl<T: ?::core::marker::Sized> Fallback for T {}

            // Outside an `impl` of its own, rustc would still have the enclosing one's trait in
            // scope.
            impl Key {
                pub(super) fn finds_function() -> bool {
                    ::core::mem::size_of_val(&<<Key as Subject>::Type>::#name) == 0
                }
            }
        }

        impl __search::Subject for __search::Key {
            type Type = <#owner as #module::Searched<{ #is_searched }>>::Type;
        }

        __search::Key::finds_function()
    })
}
