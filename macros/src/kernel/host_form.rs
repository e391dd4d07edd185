//! What `#[derive(DeviceType)]` adds for a type with a lifetime: its form on the host, and the
//! `KernelParam` that flattens that. In outline:
//!
//! ```text
//! struct View<'a> { data: &'a [f32], stride: usize }
//!
//! const _: () = {
//!     struct HostView<'a> { data: &'a dyn AsSlice<f32>, stride: usize }
//!     impl<'a> KernelParam for View<'a> { type Host = HostView<'a>; .. }
//! };
//! ```
//!
//! The host's form has no name outside its block, so users write `Host::<View>`. Many types with a
//! lifetime are never parameters, and hold what cannot be one, such as an iterator. So each field
//! is a bound of the impl, and nothing is reported until a kernel takes the type.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, Fields, Generics, Type, parse_quote};

use super::{local, spelling};

/// The items, or nothing for a type that has no lifetime. `input` has its `DeviceType` bounds.
pub fn host_form(input: &DeriveInput, root: &TokenStream) -> Option<TokenStream> {
    // A plain type of the user's that has the name of a view is taken for one, so it needs an impl.
    let is_named_as_view = spelling::VIEWS.iter().any(|name| input.ident == name);
    if input.generics.lifetimes().next().is_none() && !is_named_as_view {
        return None;
    }
    let private = quote!(#root::__private);
    let mut form = Form::new(input, root);
    let items = if form.fields().any(|field| spelling::holds_slices(&field.ty)) {
        form.items()
    } else {
        same_on_host(input, &private)
    };
    Some(quote! {
        #private::with_runtime! {
            #[allow(warnings, clippy::all, clippy::pedantic, clippy::restriction)]
            const _: () = { #items };
        }
    })
}

/// The impl for a type that holds no slice, such as one whose lifetime is only in a `PhantomData`.
fn same_on_host(input: &DeriveInput, private: &TokenStream) -> TokenStream {
    let name = &input.ident;
    let (parameters, arguments, clause) = input.generics.split_for_impl();
    quote! {
        impl #parameters #private::KernelParam for #name #arguments #clause {
            type Host = Self;

            fn flatten(
                host: &mut Self, arguments: &mut #private::Arguments<'_>
            ) -> #private::Result<()> {
                arguments.value(host);
                ::core::result::Result::Ok(())
            }
        }
    }
}

/// Spells out each `Self`, which in the host's form would be another type.
fn without_self(tokens: TokenStream, original: &TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let mut output = TokenStream::new();
    while let Some(token) = tokens.next() {
        let has_member = matches!(tokens.peek(), Some(TokenTree::Punct(it)) if it.as_char() == ':');
        output.extend(match token {
            TokenTree::Ident(name) if name == "Self" && has_member => quote!(<#original>),
            TokenTree::Ident(name) if name == "Self" => original.clone(),
            TokenTree::Group(group) => {
                let inner = without_self(group.stream(), original);
                Group::new(group.delimiter(), inner).into_token_stream()
            }
            other => other.into(),
        });
    }
    output
}

/// The host's form of one type.
struct Form<'a> {
    original: &'a DeriveInput,
    root: &'a TokenStream,
    /// A copy of the original, which `items` rewrites.
    host: DeriveInput,
}

impl<'a> Form<'a> {
    fn new(original: &'a DeriveInput, root: &'a TokenStream) -> Self {
        let mut host = original.clone();
        host.ident = format_ident!("Host{}", original.ident, span = Span::call_site());
        host.vis = parse_quote!(pub);
        // The other attributes may belong to derives that this copy does not have.
        host.attrs = vec![parse_quote!(#[doc(hidden)])];
        if let Data::Enum(data) = &mut host.data {
            for variant in &mut data.variants {
                variant.attrs.clear();
                variant.discriminant = None;
            }
        }
        Self {
            original,
            root,
            host,
        }
    }

    /// The fields of every variant.
    fn fields(&mut self) -> impl Iterator<Item = &mut syn::Field> {
        let variants: Vec<&mut Fields> = match &mut self.host.data {
            Data::Struct(data) => vec![&mut data.fields],
            Data::Enum(data) => data.variants.iter_mut().map(|it| &mut it.fields).collect(),
            Data::Union(_) => Vec::new(),
        };
        variants.into_iter().flatten()
    }

    /// Gives each field its type on the host, and returns the `KernelParam` of each.
    fn rewrite_fields(&mut self) -> Vec<TokenStream> {
        let root = self.root;
        let private = quote!(#root::__private);
        let name = &self.original.ident;
        let (_, arguments, _) = self.original.generics.split_for_impl();
        let original = quote!(#name #arguments);
        let mut params = Vec::new();
        let mut bounds = Vec::new();
        for (position, field) in self.fields().enumerate() {
            field.attrs.clear();
            let ty = without_self(field.ty.to_token_stream(), &original);
            field.ty = parse_quote!(#ty);
            let mut param = spelling::kernel_param(&field.ty, root);
            if spelling::holds_slices(&field.ty) {
                param = quote!(#private::FieldParam<#position, #param>);
                // The `for` keeps rustc from checking a bound that has no generics in it.
                bounds.push(parse_quote!(for<'__any> #param: #private::KernelParam));
                field.ty = Type::Verbatim(quote!(<#param as #private::KernelParam>::Host));
            }
            params.push(param);
        }
        let clause = self.host.generics.make_where_clause();
        clause.predicates.extend::<Vec<syn::WherePredicate>>(bounds);
        params
    }

    fn items(&mut self) -> TokenStream {
        let root = self.root;
        let private = quote!(#root::__private);
        let params = self.rewrite_fields();
        let copies = self.copy_impls();
        let arms = self.flatten_arms(params);
        let definition = &self.host;
        let name = &self.original.ident;
        let host_name = &definition.ident;
        let (parameters, generic_arguments, clause) = definition.generics.split_for_impl();
        let host = local("host");
        let arguments = local("arguments");
        quote! {
            #definition
            #copies

            impl #parameters #private::KernelParam for #name #generic_arguments #clause {
                type Host = #host_name #generic_arguments;

                fn flatten<'__launch>(
                    #host: &'__launch mut Self::Host,
                    #arguments: &mut #private::Arguments<'__launch>,
                ) -> #private::Result<()> {
                    match #host { #(#arms)* }
                    ::core::result::Result::Ok(())
                }
            }
        }
    }

    /// An arm for each variant, which adds its tag and its fields to the arguments.
    fn flatten_arms(&self, params: Vec<TokenStream>) -> Vec<TokenStream> {
        let root = self.root;
        let name = &self.host.ident;
        let arguments = local("arguments");
        let mut params = params.into_iter();
        let mut arm = |path: TokenStream, tag: Option<usize>, fields: &Fields| {
            let tag = tag.map(|index| quote!(#arguments.variant(#index);));
            let members = fields.members();
            let variables: Vec<_> = (0..fields.len())
                .map(|position| local(&format!("field_{position}")))
                .collect();
            let params = params.by_ref().take(fields.len());
            quote!(#path { #(#members: #variables),* } => {
                #tag
                #(<#params as #root::__private::KernelParam>::flatten(#variables, #arguments)?;)*
            })
        };
        match &self.host.data {
            Data::Struct(data) => vec![arm(quote!(#name), None, &data.fields)],
            Data::Enum(data) => {
                let of_variant = |(index, variant): (usize, &syn::Variant)| {
                    let variant_name = &variant.ident;
                    arm(quote!(#name::#variant_name), Some(index), &variant.fields)
                };
                data.variants.iter().enumerate().map(of_variant).collect()
            }
            Data::Union(_) => Vec::new(),
        }
    }

    /// Makes the host's form `Copy` if its fields are, so that one value can feed many launches.
    fn copy_impls(&mut self) -> TokenStream {
        let types: Vec<_> = self.fields().map(|field| field.ty.clone()).collect();
        let mut generics: Generics = self.host.generics.clone();
        for ty in types {
            let bound = parse_quote!(for<'__any> #ty: ::core::marker::Copy);
            generics.make_where_clause().predicates.push(bound);
        }
        let name = &self.host.ident;
        let (parameters, arguments, clause) = generics.split_for_impl();
        quote! {
            impl #parameters ::core::marker::Copy for #name #arguments #clause {}

            impl #parameters ::core::clone::Clone for #name #arguments #clause {
                fn clone(&self) -> Self {
                    *self
                }
            }
        }
    }
}
