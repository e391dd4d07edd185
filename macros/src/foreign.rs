//! `foreign!`: binds device bodies to the functions of other crates, and declares their types.
//!
//! It makes a struct, the *tag*, and hangs three things on it (`trace/src/foreign.rs`):
//!
//! - A table with a `Binding` for each function, which the tracer searches.
//! - An impl of `Owns` or `Bounds` for each method, by which a call can ask rustc about it.
//! - An impl of `Held` for each type.

pub mod names;
mod parse;

use std::collections::HashSet;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use spirl_stdlib::Takes;
use syn::{Error, PathArguments, Type, spanned::Spanned};

pub use self::parse::Input;
use self::parse::{Each, Entry, Function, Impl};
use crate::{derive, names::key};

/// The traits of std whose methods are called by an operator, or by `into`.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "Neg", "Not", "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr",
    "Index", "IndexMut",
];

/// `Ask` has a rung for this many traits with one name of method.
const RANKS: usize = 3;

/// The expansion so far.
struct Expansion {
    private: TokenStream,
    /// The tag that the evidence is for.
    tag: TokenStream,
    /// Whether these are among the bindings that every function has.
    is_built_in: bool,
    bindings: Vec<TokenStream>,
    types: Vec<TokenStream>,
    impls: TokenStream,
    /// Each method of a trait that has its `Bounds`, as its name and the trait's path.
    bounded: Vec<(Ident, String)>,
    /// The types of evidence that have been defined.
    evidence: HashSet<Ident>,
}

/// Expands the macro.
pub fn foreign(input: Input) -> syn::Result<TokenStream> {
    let Input {
        attributes,
        visibility,
        name,
        part_of,
        options,
        entries,
    } = input;
    let private = options.private();
    let mut expansion = Expansion {
        private: private.clone(),
        is_built_in: part_of.is_some(),
        tag: part_of.map_or_else(|| quote!(#name), |whole| quote!(#whole)),
        bindings: Vec::new(),
        types: Vec::new(),
        impls: TokenStream::new(),
        bounded: Vec::new(),
        evidence: HashSet::new(),
    };
    for (each, entry) in &entries {
        expansion.entry(&aliases(each), entry)?;
    }
    let Expansion {
        bindings,
        types,
        impls,
        ..
    } = expansion;
    Ok(quote! {
        #(#attributes)*
        #visibility struct #name;

        #[allow(deprecated, unused, missing_docs, clippy::all, clippy::pedantic)]
        const _: () = {
            use #private::foreign as __foreign;

            // A static, so that the bodies are compiled here and not in each crate that uses them.
            static TABLE: __foreign::Table = __foreign::Table {
                functions: &[#(#bindings),*],
                types: &[#(#types),*],
            };

            impl __foreign::Foreign for #name {
                const TABLES: &'static [&'static __foreign::Table] = &[&TABLE];
            }

            #impls
        };
    })
}

/// For each choice among the `#[each]` attributes, the type aliases that make it.
fn aliases(each: &[Each]) -> Vec<TokenStream> {
    let mut choices = vec![TokenStream::new()];
    for Each { name, types } in each {
        let extend = |earlier: TokenStream| {
            let types = types.iter();
            types.map(move |ty| quote!(#earlier type #name = #ty;))
        };
        choices = choices.into_iter().flat_map(extend).collect();
    }
    choices
}

/// Whether a trait is spelt as one of std's operators, or as `From`.
fn is_operator(name: &Ident) -> bool {
    let name = name.to_string();
    name == "From" || OPERATORS.contains(&name.strip_suffix("Assign").unwrap_or(&name))
}

impl Expansion {
    fn entry(&mut self, choices: &[TokenStream], entry: &Entry) -> syn::Result<()> {
        match entry {
            Entry::Function(function) => {
                self.check_listed(function, names::is_free_function)?;
                let path = &function.path;
                self.bind(choices, function, &quote!(#path), &quote!(Path), false);
            }
            Entry::Impl(block) => {
                for function in &block.functions {
                    self.member(choices, block, function)?;
                }
            }
            Entry::Type { path, definition } => {
                let held = derive::held(definition, path, &self.tag, &self.private)?;
                for aliases in choices {
                    self.impls.extend(quote!(const _: () = { #aliases #held };));
                    self.types
                        .push(quote!({ #aliases ::core::any::TypeId::of::<#path>() }));
                }
            }
        }
        Ok(())
    }

    /// Binds one function of an `impl`.
    fn member(
        &mut self,
        choices: &[TokenStream],
        block: &Impl,
        function: &Function,
    ) -> syn::Result<()> {
        let Impl {
            owner,
            is_every_form,
            ..
        } = block;
        let path = &function.path;
        let Some(bound) = &block.bound else {
            let syntax = if function.takes.is_some() {
                self.check_listed(function, names::is_method)?;
                self.owns(choices, block, function.name());
                quote!(Inherent)
            } else {
                quote!(Path)
            };
            self.bind(choices, function, &quote!(<#owner>::#path), &syntax, false);
            return Ok(());
        };
        let last = bound.segments.last().expect("a path has a segment");
        let mut is_tried = false;
        let mut bound_path = quote!(#bound);
        let syntax = if is_operator(&last.ident) {
            // The tracer takes it for std's trait, so the path is written to be that.
            let module = if last.ident == "From" {
                quote!(convert)
            } else {
                quote!(ops)
            };
            bound_path = quote!(::core::#module::#last);
            quote!(Operator { is_every_form: #is_every_form })
        } else if function.takes.is_some() && matches!(last.arguments, PathArguments::None) {
            self.check_listed(function, names::is_method)?;
            is_tried = true;
            let key = self.bounds(&choices[0], owner, bound, function)?;
            quote!(Trait(#key))
        } else {
            quote!(Path)
        };
        let original = quote!(<#owner as #bound_path>::#path);
        self.bind(choices, function, &original, &syntax, is_tried);
        Ok(())
    }

    /// A call asks about a built-in binding only if its name is listed.
    fn check_listed(&self, function: &Function, is_listed: fn(&str) -> bool) -> syn::Result<()> {
        let name = function.name();
        if self.is_built_in && !is_listed(&name.to_string()) {
            return Err(Error::new(
                name.span(),
                "add this to macros/src/foreign/names.rs",
            ));
        }
        Ok(())
    }

    /// Says that an inherent method applies wherever its `impl` does.
    fn owns(&mut self, choices: &[TokenStream], block: &Impl, name: &Ident) {
        let Impl {
            generics, owner, ..
        } = block;
        let tag = &self.tag;
        let key = key(name);
        let owns = quote!(impl #generics __foreign::question::Owns<#owner, #key> for #tag {});
        if generics.params.is_empty() {
            self.impls
                .extend(quote!(#(const _: () = { #choices #owns };)*));
        } else {
            self.impls.extend(owns);
        }
    }

    /// Says that a trait's method applies to whatever has that trait. Gives the trait's key.
    /// `owner` has the trait, under these `aliases`.
    fn bounds(
        &mut self,
        aliases: &TokenStream,
        owner: &Type,
        bound: &syn::Path,
        function: &Function,
    ) -> syn::Result<Literal> {
        let name = function.name();
        let written = bound.to_token_stream().to_string();
        let trait_key = Literal::u64_suffixed(spirl_stdlib::key(&written));
        let method = (name.clone(), written);
        if self.bounded.contains(&method) {
            return Ok(trait_key);
        }
        let rank = self
            .bounded
            .iter()
            .filter(|(other, _)| other == name)
            .count();
        if rank == RANKS {
            let message = format!("at most {RANKS} traits can have a bound method of one name");
            return Err(Error::new(name.span(), message));
        }
        self.bounded.push(method);
        let key = key(name);
        let evidence = self.evidence(aliases, owner, bound, function);
        let tag = &self.tag;
        self.impls.extend(quote! {
            impl<__T: #bound> __foreign::question::Bounds<__T, #key, #rank> for #tag {
                type Evidence = #evidence;
            }
        });
        Ok(trait_key)
    }

    /// The type that shows that a trait's method applies, and that has the trait's disguise.
    fn evidence(
        &mut self,
        aliases: &TokenStream,
        owner: &Type,
        bound: &syn::Path,
        function: &Function,
    ) -> Ident {
        let question = quote!(__foreign::question);
        let trait_key = spirl_stdlib::key(&bound.to_token_stream().to_string());
        let mut segments = function.path.segments.iter();
        let (kind, disguise, hidden) = if segments.any(|it| !it.arguments.is_none()) {
            // A repeat could not infer the method's generic arguments.
            let unbound = quote!(#question::Unbound);
            ("Generic", unbound.clone(), unbound)
        } else if function.takes == Some(Takes::Unique) {
            let disguise = quote!(&'static mut (impl #bound + use<>));
            ("Unique", disguise, quote!(&'static mut #owner))
        } else {
            // `One::is_one` demands this, and every type that the features bind has it.
            let equality = self.is_built_in.then(|| quote!(+ ::core::cmp::PartialEq));
            let mirrored = quote!(#question::Mirrored<__Evidence>);
            let disguise = quote!(impl #bound #equality + #mirrored + use<>);
            ("Plain", disguise, quote!(#owner))
        };
        let name = format_ident!("__{kind}{trait_key}");
        if self.evidence.insert(name.clone()) {
            let private = &self.private;
            self.impls.extend(quote! {
                pub struct #name;

                impl #question::Evidence for #name {
                    const SYNTAX: ::core::option::Option<__foreign::Syntax> =
                        ::core::option::Option::Some(__foreign::Syntax::Trait(#trait_key));
                }

                const _: () = {
                    #aliases
                    type __Evidence = #name;

                    impl #question::Mirrored<#name> for #owner {}

                    impl #name {
                        pub fn disguise(&self) -> #private::witness::Slot<#disguise> {
                            #private::witness::Slot::<#hidden>::NEW
                        }
                    }
                };
            });
        }
        name
    }

    /// Adds a function's `Binding` for each choice. `is_tried` says that the tracer may run the
    /// function on samples.
    fn bind(
        &mut self,
        choices: &[TokenStream],
        function: &Function,
        original: &TokenStream,
        syntax: &TokenStream,
        is_tried: bool,
    ) {
        let tag = &self.tag;
        let name = function.name().to_string();
        let parameters = (0..function.arity).map(|_| quote!(_));
        let span = function.name().span();
        let pointer = quote_spanned!(span=> (#original as fn(#(#parameters),*) -> _));
        let runnable =
            |pointer| quote_spanned!(span=> &__foreign::Pointer::<_, #tag, _>::new(#pointer));
        let option = quote!(::core::option::Option);
        let kept = if is_tried || function.body.is_none() {
            let runnable = runnable(pointer.clone());
            // A borrow lives for good only inside braces, and not inside a call.
            quote!(#option::Some { 0: #runnable })
        } else {
            quote!(#option::None)
        };
        let (named, body) = match &function.body {
            Some(path) => {
                let body = quote_spanned!(path.span()=> __body);
                let runnable = runnable(quote!(__foreign::like(#pointer, #body)));
                let fields = quote!(function: __foreign::Named::of(&#body), pointer: #runnable);
                (
                    quote!(let #body = #path;),
                    quote!(__foreign::StandIn::Body { #fields }),
                )
            }
            None => (TokenStream::new(), quote!(__foreign::StandIn::Constant)),
        };
        // Each is a constant of its own, since inference is quadratic in the size of one.
        self.bindings.extend(choices.iter().map(|aliases| {
            quote!({
                #aliases
                const BINDING: __foreign::Binding = {
                    #named
                    __foreign::Binding {
                        name: #name,
                        function: __foreign::id(&#original),
                        syntax: __foreign::Syntax::#syntax,
                        original: #kept,
                        stand_in: #body,
                    }
                };
                BINDING
            })
        }));
    }
}
