//! The syntax of `foreign!`, which its documentation describes.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use spirl_stdlib::Takes;
use syn::{
    Attribute, DeriveInput, Error, Expr, ExprPath, Generics, Path, Token, Type, Visibility, braced,
    parenthesized,
    parse::{Parse, ParseStream},
    token,
};

use crate::options::{self, Options};

/// The most parameters that `Runnable` is implemented for.
const MOST_PARAMETERS: usize = 8;

/// A whole call of the macro.
pub struct Input {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    /// For spirl's own bindings, the tag that they all share.
    pub part_of: Option<Path>,
    pub options: Options,
    pub entries: Vec<(Vec<Each>, Entry)>,
}

/// `#[each(T = f32, f64)]`
pub struct Each {
    pub name: Ident,
    pub types: Vec<Type>,
}

pub enum Entry {
    Function(Function),
    Impl(Impl),
    /// A struct or an enum, whose definition has the last name of its path.
    Type {
        path: Path,
        definition: DeriveInput,
    },
}

/// `impl<generics> bound for owner { functions }`
pub struct Impl {
    pub generics: Generics,
    pub bound: Option<Path>,
    pub owner: Type,
    pub is_every_form: bool,
    pub functions: Vec<Function>,
}

/// `fn path(parameters) = body;` or `const fn path();`
pub struct Function {
    pub path: Path,
    /// How it takes `self`, if it is a method.
    pub takes: Option<Takes>,
    /// Its parameters, counting `self`.
    pub arity: usize,
    pub body: Option<Expr>,
}

impl Function {
    pub fn name(&self) -> &Ident {
        &self
            .path
            .segments
            .last()
            .expect("a path has a segment")
            .ident
    }
}

/// Removes the attributes of this name.
fn take(attributes: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    let is_named = |attribute: &mut Attribute| attribute.path().is_ident(name);
    attributes.extract_if(.., is_named).collect()
}

/// Refuses an attribute that would be ignored.
fn only_comments(attributes: &[Attribute]) -> syn::Result<()> {
    match attributes.iter().find(|it| !it.path().is_ident("doc")) {
        Some(other) => Err(Error::new_spanned(
            other,
            "`foreign!` takes no such attribute here",
        )),
        None => Ok(()),
    }
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut attributes = input.call(Attribute::parse_outer)?;
        let part_of = take(&mut attributes, "part_of").pop();
        let arguments = match take(&mut attributes, "spirl").pop() {
            Some(attribute) => attribute.parse_args()?,
            None => TokenStream::new(),
        };
        let visibility = input.parse()?;
        if !(input.peek(Token![struct]) && input.peek3(Token![;])) {
            return Err(input.error("start with a name for the bindings, as in `struct Geometry;`"));
        }
        input.parse::<Token![struct]>()?;
        let name = input.parse()?;
        input.parse::<Token![;]>()?;
        let mut entries = Vec::new();
        while !input.is_empty() {
            let mut attributes = input.call(Attribute::parse_outer)?;
            let each = take(&mut attributes, "each");
            let each: syn::Result<_> = each.iter().map(Attribute::parse_args).collect();
            entries.push((each?, Entry::parse(input, attributes)?));
        }
        Ok(Self {
            attributes,
            visibility,
            name,
            part_of: part_of.map(|it| it.parse_args()).transpose()?,
            options: options::parse(arguments, options::Attribute::Device)?,
            entries,
        })
    }
}

impl Parse for Each {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let name = input.parse()?;
        input.parse::<Token![=]>()?;
        let types = input.parse_terminated(Type::parse, Token![,])?;
        Ok(Self {
            name,
            types: types.into_iter().collect(),
        })
    }
}

impl Entry {
    fn parse(input: ParseStream<'_>, mut attributes: Vec<Attribute>) -> syn::Result<Self> {
        let next = input.lookahead1();
        if next.peek(Token![impl]) {
            let is_every_form = !take(&mut attributes, "every_form").is_empty();
            only_comments(&attributes)?;
            Impl::parse(input, is_every_form).map(Self::Impl)
        } else if next.peek(Token![fn]) || next.peek(Token![const]) {
            only_comments(&attributes)?;
            input.parse().map(Self::Function)
        } else if next.peek(Token![struct]) || next.peek(Token![enum]) {
            let derives = take(&mut attributes, "derive");
            only_comments(&attributes)?;
            let keyword: proc_macro2::TokenTree = input.parse()?;
            let path: Path = input.parse()?;
            let fields: proc_macro2::TokenTree = input.parse()?;
            let end: Option<Token![;]> = input.parse()?;
            let name = &path.segments.last().expect("a path has a segment").ident;
            let definition = syn::parse2(quote!(#(#derives)* #keyword #name #fields #end))?;
            Ok(Self::Type { path, definition })
        } else {
            Err(next.error())
        }
    }
}

impl Impl {
    fn parse(input: ParseStream<'_>, is_every_form: bool) -> syn::Result<Self> {
        input.parse::<Token![impl]>()?;
        let generics = input.parse()?;
        let mut owner = input.parse()?;
        let mut bound = None;
        if input.parse::<Option<Token![for]>>()?.is_some() {
            bound = Some(syn::parse2(quote!(#owner))?);
            owner = input.parse()?;
        }
        let members;
        braced!(members in input);
        let mut functions = Vec::new();
        while !members.is_empty() {
            only_comments(&members.call(Attribute::parse_outer)?)?;
            functions.push(members.parse()?);
        }
        Ok(Self {
            generics,
            bound,
            owner,
            is_every_form,
            functions,
        })
    }
}

/// Parses `self`, `&self`, `&mut self` or a name, which gives `None`.
fn parameter(input: ParseStream<'_>) -> syn::Result<Option<Takes>> {
    if input.peek(Token![&]) || input.peek(Token![self]) {
        let receiver: syn::Receiver = input.parse()?;
        return Ok(Some(match (receiver.reference, receiver.mutability) {
            (None, _) => Takes::Value,
            (Some(_), None) => Takes::Shared,
            (Some(_), Some(_)) => Takes::Unique,
        }));
    }
    syn::Pat::parse_single(input)?;
    if input.peek(Token![:]) {
        return Err(input.error("leave the type out: it is that of the foreign function"));
    }
    Ok(None)
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let is_constant = input.parse::<Option<Token![const]>>()?.is_some();
        input.parse::<Token![fn]>()?;
        let path = input.parse::<ExprPath>()?.path;
        let parameters;
        parenthesized!(parameters in input);
        let parameters = parameters.parse_terminated(parameter, Token![,])?;
        if parameters.len() > MOST_PARAMETERS {
            let message = format!("a bound function can have up to {MOST_PARAMETERS} parameters");
            return Err(Error::new_spanned(path, message));
        }
        if is_constant && !parameters.is_empty() {
            let message = "a `const fn` runs once on the host, so it can have no parameters";
            return Err(Error::new_spanned(path, message));
        }
        if input.peek(token::Brace) || input.peek(Token![->]) {
            return Err(
                input.error("write the body as a `#[device]` function, and name it: `= body;`")
            );
        }
        let mut body = None;
        if !is_constant {
            input.parse::<Token![=]>()?;
            body = Some(input.parse()?);
        }
        input.parse::<Token![;]>()?;
        Ok(Self {
            path,
            takes: parameters.first().copied().flatten(),
            arity: parameters.len(),
            body,
        })
    }
}
