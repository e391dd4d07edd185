//! `#[derive(DeviceType)]`: a description of a struct or an enum, a placeholder value of it, and
//! its encoding as words.
//!
//! A struct is treated as an enum of one variant with no tag. An enum's encoding has room for the
//! fields of every variant, so all its values are as long:
//!
//! ```text
//! enum Shape { Circle(f32), Box(f32, f32) }
//!
//! Circle(r)   [0, r, 0, 0]
//! Box(w, h)   [1, 0, w, h]
//! ```

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Fields, Type, parse_quote, spanned::Spanned};

use crate::{
    generics,
    identity::restriction,
    kernel, namesakes,
    options::{self, Options},
    siblings::{self, Sibling},
};

/// Has rustc refuse a derive that only has the name of std's, and an inherent `clone` that hides
/// the derived one.
fn check_siblings(input: &DeriveInput, siblings: &[Sibling], private: &TokenStream) -> TokenStream {
    // A bare name that is not std's derive clashes with the glob import below.
    let imports = siblings
        .iter()
        .filter(|sibling| sibling.is_bare)
        .map(|sibling| {
            let condition = &sibling.condition;
            let derive = Ident::new(sibling.name, input.ident.span());
            quote!(#condition use #derive as _;)
        });
    let clone = siblings.iter().find(|sibling| sibling.name == "Clone");
    let clone_check = clone.map(|sibling| check_clone(input, sibling, private));
    quote! {
        #[allow(unused, deprecated, clippy::all)]
        const _: () = {
            #clone_check
            { use #private::names::std_derives::*; #(#imports)* }
        };
    }
}

/// A function that compiles only if `Name::clone` is the function of `Clone`.
fn check_clone(input: &DeriveInput, clone: &Sibling, private: &TokenStream) -> TokenStream {
    let name = &input.ident;
    let condition = &clone.condition;
    let (_, arguments, _) = input.generics.split_for_impl();
    let mut generics = input.generics.clone();
    let bound = parse_quote!(#name #arguments: ::core::clone::Clone);
    generics.make_where_clause().predicates.push(bound);
    let (parameters, _, clause) = generics.split_for_impl();
    let derived = quote!(<#name #arguments as ::core::clone::Clone>::clone);
    let found = quote_spanned!(name.span()=> #name::clone);
    // The parameter brings the bounds that the type implies, such as `T: 'a`.
    quote! {
        #condition
        fn check #parameters (_: &#name #arguments) #clause {
            #private::names::derived_clone(#derived, #found)
        }
    }
}

/// Has rustc refuse a type that implements `Drop`. A generic type is checked when it is
/// instantiated instead.
fn check_destructor(input: &DeriveInput, private: &TokenStream) -> Option<TokenStream> {
    if !input.generics.params.is_empty() {
        return None;
    }
    let name = &input.ident;
    let message = format!(
        "`{name}` has a destructor, which a device would never run: remove its `impl Drop`"
    );
    let panic = quote_spanned!(name.span()=> panic!(#message));
    Some(quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #private::witness::Lacks as _;
            if <#private::witness::Slot<#name>>::HAS_DROP { #panic }
        };
    })
}

pub fn device_type(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let options = options_of(&input)?;
    let private = options.private();
    generics::bound(&mut input.generics, &private);
    let siblings = siblings::of(&input);
    let adt = Adt::new(
        &input,
        &private,
        options.foreign.as_ref().map(|tag| quote!(#tag)),
    )?;

    let name = &input.ident;
    let (parameters, arguments, clause) = input.generics.split_for_impl();
    let destructor_check = check_destructor(&input, &private);
    let sibling_checks = check_siblings(&input, &siblings, &private);
    let derives_order = siblings.iter().any(|sibling| sibling.name == "PartialOrd");
    let namesakes = namesakes::of_type(&input, derives_order, &private);
    let guards = namesakes.guards;
    let describe = adt.describe(&siblings, &namesakes.host_methods);
    let has_output = kernel::has_output(&input.data, &private);
    let placeholders = adt.placeholders();
    let encode = adt.encode();
    let decode = adt.decode();
    let host_form = kernel::host_form(&input, &options.root()).filter(|_| !options.custom_param);
    let is_clone = siblings.iter().any(|sibling| sibling.name == "Clone");
    let element = crate::atomic_element::atomic_element(&input, &options, is_clone);
    Ok(quote! {
        #host_form
        #element
        #destructor_check
        #sibling_checks
        #guards

        #[doc(hidden)]
        #[automatically_derived]
        impl #parameters #private::lookup::Derived for #name #arguments #clause {}

        #[automatically_derived]
        #[allow(unused_variables, clippy::needless_borrow, clippy::init_numbered_fields)]
        impl #parameters #private::DeviceType for #name #arguments #clause {
            #has_output
            #describe
            #placeholders
            #encode
            #decode
        }
    })
}

/// For `foreign!`, the impl of `Held` for the type at `path`, whose definition is repeated.
pub fn held(
    definition: &DeriveInput,
    path: &syn::Path,
    tag: &TokenStream,
    private: &TokenStream,
) -> syn::Result<TokenStream> {
    let adt = Adt::new(definition, private, Some(tag.clone()))?;
    let siblings = siblings::among(&definition.attrs);
    let outline = adt.outline(&siblings);
    let placeholders = adt.placeholders();
    let encode = adt.encode();
    let decode = adt.decode();
    let held = quote!(#private::foreign::held);
    let deref_check = quote_spanned!(path.span()=> #held::has_no_deref::<#path, _>(););
    let clone_check = siblings.iter().any(|it| it.name == "Clone").then(|| {
        let found = quote_spanned!(path.span()=> <#path>::clone);
        let derived = quote!(<#path as ::core::clone::Clone>::clone);
        quote!(const _: fn() = || #private::names::derived_clone(#derived, #found);)
    });
    Ok(quote! {
        #deref_check
        #clone_check

        impl #held::Held<#tag, #held::Declared> for #path {
            fn describe() -> #private::Type {
                #outline
                adt.into()
            }

            #placeholders
            #encode
            #decode
        }
    })
}

/// The arguments of the `#[spirl(..)]` beside the derive.
fn options_of(input: &DeriveInput) -> syn::Result<Options> {
    let mut attributes = input.attrs.iter();
    let arguments = match attributes.find(|attribute| attribute.path().is_ident("spirl")) {
        Some(attribute) => attribute.parse_args()?,
        None => TokenStream::new(),
    };
    options::parse(arguments, options::Attribute::Derive)
}

/// The struct or the enum that the impl is for. Each of its methods writes one part of the impl.
struct Adt<'a> {
    input: &'a DeriveInput,
    private: &'a TokenStream,
    /// The trait that its fields have: `DeviceType`, or a `Held` with the same methods.
    field_trait: TokenStream,
    is_enum: bool,
    /// There is at least one.
    variants: Vec<Variant<'a>>,
    /// The parameter of `encode` and `decode`.
    words: Ident,
}

struct Variant<'a> {
    /// Empty in a struct.
    name: String,
    /// `Self` or `Self::Name`.
    path: TokenStream,
    fields: &'a Fields,
    has_discriminant: bool,
}

/// The local variable that holds the field at a position.
fn field_variable(position: usize) -> Ident {
    format_ident!("field_{position}", span = Span::mixed_site())
}

impl<'a> Adt<'a> {
    /// `tag` names the bindings that declare its fields' types.
    fn new(
        input: &'a DeriveInput,
        private: &'a TokenStream,
        tag: Option<TokenStream>,
    ) -> syn::Result<Self> {
        let of_enum = |variant: &'a syn::Variant| {
            let name = &variant.ident;
            Variant {
                name: name.to_string(),
                path: quote!(Self::#name),
                fields: &variant.fields,
                has_discriminant: variant.discriminant.is_some(),
            }
        };
        let variants = match &input.data {
            Data::Struct(data) => vec![Variant {
                name: String::new(),
                path: quote!(Self),
                fields: &data.fields,
                has_discriminant: false,
            }],
            Data::Enum(data) if !data.variants.is_empty() => {
                data.variants.iter().map(of_enum).collect()
            }
            _ => {
                let message = "device code cannot hold a union or an empty enum";
                return Err(Error::new(input.ident.span(), message));
            }
        };
        Ok(Self {
            input,
            private,
            field_trait: match tag {
                Some(tag) => quote!(#private::foreign::held::Held<#tag, _>),
                None => quote!(#private::DeviceType),
            },
            is_enum: matches!(input.data, Data::Enum(_)),
            variants,
            words: Ident::new("words", Span::mixed_site()),
        })
    }

    /// Whether `as` gives its discriminants.
    fn is_castable(&self) -> bool {
        let is_unit = |variant: &Variant<'_>| matches!(variant.fields, Fields::Unit);
        self.is_enum && self.variants.iter().all(is_unit)
    }

    fn is_packed(&self) -> bool {
        self.input.attrs.iter().any(|attribute| {
            let text = || attribute.meta.to_token_stream().to_string();
            attribute.path().is_ident("repr") && text().contains("packed")
        })
    }

    /// The description of a field's type. One that is no device type is reported at the field.
    fn describe_type(&self, ty: &Type) -> TokenStream {
        let field_trait = &self.field_trait;
        quote_spanned!(ty.span()=> <#ty as #field_trait>::describe())
    }

    /// Statements that bind `adt` to its `Adt`.
    fn outline(&self, siblings: &[Sibling]) -> TokenStream {
        let Self {
            private, is_enum, ..
        } = self;
        let name = &self.input.ident;
        // A derived order compares discriminants, and those that `as` cannot give are
        // unknown here.
        let hides_order =
            !self.is_castable() && self.variants.iter().any(|variant| variant.has_discriminant);
        let mut derives = Vec::new();
        for Sibling {
            name, condition, ..
        } in siblings
        {
            if !(hides_order && name.ends_with("Ord")) {
                derives.push(quote!(#condition #name));
            }
        }
        let variants = (0..self.variants.len()).map(|index| self.describe_variant(index));
        quote! {
            let variants = ::std::vec![#(#variants),*];
            let adt = #private::Adt::of::<Self>(
                ::core::stringify!(#name), #is_enum, &[#(#derives),*], variants
            );
        }
    }

    fn describe(&self, siblings: &[Sibling], host_methods: &BTreeSet<String>) -> TokenStream {
        let private = self.private;
        let outline = self.outline(siblings);
        let visibilities = match &self.input.data {
            Data::Struct(data) => data.fields.iter().map(|it| restriction(&it.vis)).collect(),
            _ => Vec::new(),
        };
        let slot = quote!(#private::witness::Slot);
        quote! {
            const IS_DERIVED: bool = true;

            fn describe() -> #private::Type {
                #outline
                let adt = #private::Adt { host_methods: &[#(#host_methods),*], ..adt };
                use #private::lookup::leads::ladders::*;
                adt.derived(::core::module_path!(), &[#(#visibilities),*], &[
                    (&&&&&<#slot<Self>>::NEW).iteration(),
                    (&&&&&<#slot<&Self>>::NEW).iteration(),
                    (&&&&&<#slot<&mut Self>>::NEW).iteration(),
                    (&&&<#slot<Self>>::NEW).dereference(),
                    (&&&&<#slot<Self>>::NEW).comparison(),
                ])
            }
        }
    }

    fn describe_variant(&self, index: usize) -> TokenStream {
        let private = self.private;
        let Variant {
            name, path, fields, ..
        } = &self.variants[index];
        let discriminant = if self.is_castable() {
            quote!(#path as i128)
        } else {
            quote!(#index as i128)
        };
        let fields = fields.members().zip(*fields).map(|(member, field)| {
            let name = member.to_token_stream().to_string();
            let ty = self.describe_type(&field.ty);
            let offset = if self.is_enum {
                quote!(0)
            } else {
                quote!(::core::mem::offset_of!(Self, #member))
            };
            quote!(#private::Field { name: #name, ty: #ty, offset: #offset })
        });
        quote! {
            #private::Variant {
                name: #name,
                discriminant: #discriminant,
                fields: ::std::vec![#(#fields),*],
            }
        }
    }

    /// `placeholder`, and for an enum `placeholder_variant`.
    fn placeholders(&self) -> TokenStream {
        let first = self.placeholder(&self.variants[0]);
        let mut functions = quote! {
            fn placeholder() -> ::std::boxed::Box<Self> {
                #first
            }
        };
        if self.is_enum {
            let index = Ident::new("index", Span::mixed_site());
            let indices = 0..self.variants.len();
            let values = self
                .variants
                .iter()
                .map(|variant| self.placeholder(variant));
            functions.extend(quote! {
                fn placeholder_variant(
                    #index: usize
                ) -> ::core::option::Option<::std::boxed::Box<Self>> {
                    match #index {
                        #(#indices => ::core::option::Option::Some(#values),)*
                        _ => ::core::option::Option::None,
                    }
                }
            });
        }
        functions
    }

    fn placeholder(&self, variant: &Variant<'_>) -> TokenStream {
        let field_trait = &self.field_trait;
        let Variant { path, fields, .. } = variant;
        let fields = fields.members().zip(*fields).map(|(member, field)| {
            let ty = &field.ty;
            quote_spanned!(ty.span()=> #member: *<#ty as #field_trait>::placeholder())
        });
        quote!(::std::boxed::Box::new(#path { #(#fields),* }))
    }

    fn encode(&self) -> TokenStream {
        let words = &self.words;
        let arms = (0..self.variants.len()).map(|held| self.encode_variant(held));
        quote! {
            fn encode(&self, #words: &mut ::std::vec::Vec<u64>) {
                match *self { #(#arms)* }
            }
        }
    }

    /// The arm of `encode` for a value that holds the variant with this index.
    fn encode_variant(&self, held: usize) -> TokenStream {
        let Self {
            private,
            words,
            field_trait,
            ..
        } = self;
        let mut body = TokenStream::new();
        if self.is_enum {
            body.extend(quote!(#words.push(#held as u64);));
        }
        for (index, variant) in self.variants.iter().enumerate() {
            for (position, syn::Field { ty, .. }) in variant.fields.iter().enumerate() {
                if index == held {
                    let field = field_variable(position);
                    body.extend(quote_spanned! {ty.span()=>
                        <#ty as #field_trait>::encode(&#field, #words);
                    });
                } else {
                    let ty = self.describe_type(ty);
                    body.extend(quote!(#private::pad(&#ty, #words);));
                }
            }
        }
        let Variant { path, fields, .. } = &self.variants[held];
        let members = fields.members();
        let variables = (0..fields.len()).map(field_variable);
        // A packed struct's fields cannot be borrowed, so they are copied out.
        let by_ref = (!self.is_packed()).then(|| quote!(ref));
        quote!(#path { #(#members: #by_ref #variables),* } => { #body })
    }

    fn decode(&self) -> TokenStream {
        let Self { private, words, .. } = self;
        let tag = if self.is_enum {
            quote!(#private::print::word(#words)?)
        } else {
            quote!(0)
        };
        let arms = (0..self.variants.len()).map(|held| self.decode_variant(held));
        quote! {
            fn decode(#words: &mut &[u64]) -> ::core::option::Option<::std::boxed::Box<Self>> {
                let value = match #tag { #(#arms)* _ => return ::core::option::Option::None };
                ::core::option::Option::Some(::std::boxed::Box::new(value))
            }
        }
    }

    /// The arm of `decode` for words whose tag is this index.
    fn decode_variant(&self, held: usize) -> TokenStream {
        let Self {
            private,
            words,
            field_trait,
            ..
        } = self;
        let mut body = TokenStream::new();
        for (index, variant) in self.variants.iter().enumerate() {
            for (position, syn::Field { ty, .. }) in variant.fields.iter().enumerate() {
                if index == held {
                    let field = field_variable(position);
                    body.extend(quote_spanned! {ty.span()=>
                        let #field = *<#ty as #field_trait>::decode(#words)?;
                    });
                } else {
                    let ty = self.describe_type(ty);
                    body.extend(quote!(#private::print::skip(&#ty, #words)?;));
                }
            }
        }
        let Variant { path, fields, .. } = &self.variants[held];
        let members = fields.members();
        let variables = (0..fields.len()).map(field_variable);
        let tag = held as u64;
        quote!(#tag => { #body #path { #(#members: #variables),* } })
    }
}
