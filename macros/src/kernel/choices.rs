//! `choose(..)` on a kernel: const parameters whose values `launch` takes at run time.
//!
//! A tile's shape must be a const generic, and a tuner varies values. So the kernel lists them,
//! rustc compiles an instance for each, and `launch` picks one. In outline,
//! `choose(N in [16, 32])` on `fn k<T, const N: usize>(x: &[T])` gives:
//!
//! ```text
//! const CHOICES: &[usize] = &[16, 32];
//!
//! fn launch<T>(queue: &impl Queue, grid: impl AsGrid, choice: usize, x: &impl AsSlice<T>) -> .. {
//!     match choose(CHOICES, choice)? {
//!         0 => Self::launch_chosen::<T, 16>(queue, grid, x),
//!         _ => Self::launch_chosen::<T, 32>(queue, grid, x),
//!     }
//! }
//! ```

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Error, Expr, FnArg, GenericParam, Generics, ImplItemFn, Pat, Signature, Token, Type,
    Visibility,
    parse::{Parse, ParseStream},
    parse_quote,
    punctuated::Punctuated,
    token::Paren,
};

use super::local;
use crate::{identity, names::mentions};

/// Each combination is a copy of the kernel for rustc to compile.
const MOST_CHOICES: usize = 256;

/// `N in [16, 32]`, or `(M, N) in [(16, 16), (32, 16)]`.
pub struct Listed {
    names: Vec<Ident>,
    /// Each has a value for each name.
    rows: Vec<Vec<Expr>>,
}

/// The items of a list that `input` is the whole of.
fn items<T: Parse>(input: ParseStream<'_>) -> syn::Result<Vec<T>> {
    let items = Punctuated::<T, Token![,]>::parse_terminated(input)?;
    Ok(items.into_iter().collect())
}

impl Parse for Listed {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let names = if input.peek(Paren) {
            let inside;
            syn::parenthesized!(inside in input);
            items(&inside)?
        } else {
            vec![input.parse()?]
        };
        input.parse::<Token![in]>()?;
        let inside;
        let brackets = syn::bracketed!(inside in input);
        let row = |value| match value {
            Expr::Tuple(tuple) if tuple.elems.len() == names.len() => {
                Ok(tuple.elems.into_iter().collect())
            }
            single if names.len() == 1 => Ok(vec![single]),
            other => Err(Error::new_spanned(
                other,
                format!("expected a tuple of {} values", names.len()),
            )),
        };
        let rows: Vec<_> = items(&inside)?
            .into_iter()
            .map(row)
            .collect::<syn::Result<_>>()?;
        if rows.is_empty() {
            return Err(Error::new(brackets.span.join(), "list at least one value"));
        }
        Ok(Self { names, rows })
    }
}

/// Every combination of the values that a kernel lists.
pub struct Choices {
    names: Vec<Ident>,
    /// That of each name.
    types: Vec<Type>,
    rows: Vec<Vec<Expr>>,
}

/// A tuple, unless there is one part.
fn bundle(parts: &[impl ToTokens]) -> TokenStream {
    match parts {
        [single] => quote!(#single),
        _ => quote!((#(#parts),*)),
    }
}

impl Choices {
    /// `None` if nothing is listed.
    pub fn new(lists: Vec<Listed>, generics: &Generics) -> syn::Result<Option<Self>> {
        let mut all = Self {
            names: Vec::new(),
            types: Vec::new(),
            rows: vec![Vec::new()],
        };
        for Listed { names, rows } in lists {
            for name in names {
                let Some(param) = generics.const_params().find(|param| param.ident == name) else {
                    let advice = "`choose` lists the values of the kernel's const parameters, and \
                                  this is not one; a `#[comptime]` parameter needs no list";
                    return Err(Error::new(name.span(), advice));
                };
                if all.names.contains(&name) {
                    return Err(Error::new(name.span(), "this is listed twice; keep one"));
                }
                all.types.push(param.ty.clone());
                all.names.push(name);
            }
            if all.rows.len() * rows.len() > MOST_CHOICES {
                let advice = format!(
                    "`choose` allows {MOST_CHOICES} combinations; list those that you want, as in \
                     `(M, N) in [(64, 64), (128, 64)]`"
                );
                return Err(Error::new(Span::call_site(), advice));
            }
            let extend = |head: &Vec<Expr>| {
                let rows = rows.iter().map(|tail| [&head[..], tail].concat());
                rows.collect::<Vec<_>>()
            };
            all.rows = all.rows.iter().flat_map(extend).collect();
        }
        Ok((!all.names.is_empty()).then_some(all))
    }

    /// The constant that lists them.
    pub fn constant(&self, visibility: &Visibility) -> TokenStream {
        let ty = bundle(&self.types);
        let rows = self.rows.iter().map(|row| bundle(row));
        let doc = format!("The values of `{}` that a launch may choose.", self.label());
        quote! {
            #[doc = #doc]
            #visibility const CHOICES: &'static [#ty] = &[#(#rows),*];
        }
    }

    fn label(&self) -> String {
        let names: Vec<_> = self.names.iter().map(Ident::to_string).collect();
        match &names[..] {
            [single] => single.clone(),
            _ => format!("({})", names.join(", ")),
        }
    }

    /// Puts one row's values in place of the names.
    fn substitute(&self, tokens: impl ToTokens, row: &[Expr]) -> TokenStream {
        let replace = |token| match token {
            TokenTree::Ident(name)
                if let Some(at) = self.names.iter().position(|it| *it == name) =>
            {
                let value = &row[at];
                quote!({ #value })
            }
            TokenTree::Group(group) => {
                let mut copy = Group::new(group.delimiter(), self.substitute(group.stream(), row));
                copy.set_span(group.span());
                copy.into_token_stream()
            }
            other => other.into(),
        };
        tokens
            .into_token_stream()
            .into_iter()
            .map(replace)
            .collect()
    }

    /// A signature without the chosen parameters. Its bounds hold for every choice. The host's
    /// types, such as that for a `Part`, must be the same for all, so they are those of the first.
    fn signature(&self, chosen: &Signature) -> Signature {
        let mut signature = chosen.clone();
        let params = std::mem::take(&mut signature.generics.params);
        let mut predicates = Vec::new();
        for mut param in params {
            match &mut param {
                GenericParam::Const(it) if self.names.contains(&it.ident) => continue,
                GenericParam::Type(it) if !it.bounds.is_empty() => {
                    let name = &it.ident;
                    let bounds = std::mem::take(&mut it.bounds);
                    predicates.push(quote!(#name: #bounds));
                }
                _ => {}
            }
            signature.generics.params.push(param);
        }
        let clause = signature.generics.make_where_clause();
        let written = std::mem::take(&mut clause.predicates);
        predicates.extend(written.iter().map(ToTokens::to_token_stream));
        for predicate in predicates {
            let is_open = |name: &Ident| mentions(predicate.clone(), &name.to_string());
            let count = if self.names.iter().any(is_open) {
                self.rows.len()
            } else {
                1
            };
            for row in &self.rows[..count] {
                let predicate = self.substitute(&predicate, row);
                clause.predicates.push(parse_quote!(#predicate));
            }
        }
        for input in &mut signature.inputs {
            if let FnArg::Typed(input) = input {
                *input.ty = Type::Verbatim(self.substitute(&input.ty, &self.rows[0]));
            }
        }
        signature
    }

    /// Makes one of the kernel's functions private, and adds one of its name that takes a choice
    /// before its last `later` parameters.
    pub fn dispatch(
        &self,
        function: TokenStream,
        later: usize,
        kernel: &Ident,
        root: &TokenStream,
    ) -> TokenStream {
        let mut chosen: ImplItemFn = parse_quote!(#function);
        let mut signature = self.signature(&chosen.sig);
        let docs = std::mem::take(&mut chosen.attrs);
        let visibility = std::mem::replace(&mut chosen.vis, Visibility::Inherited);
        chosen.sig.ident = format_ident!("{}_chosen", chosen.sig.ident);

        let choice = local("choice");
        let ty = bundle(&self.types);
        let position = signature.inputs.len() - later;
        signature
            .inputs
            .insert(position, parse_quote!(#choice: #ty));
        let label = self.label();
        let find = quote! {
            #root::__private::choose(::core::stringify!(#kernel), #label, Self::CHOICES, #choice)?
        };
        let calls = self.rows.iter().map(|row| self.call(&chosen.sig, row));
        let indices = 0..self.rows.len();
        let mut body = quote! {
            match #find {
                #(#indices => #calls,)*
                _ => ::core::unreachable!(),
            }
        };
        // Only `erased` could not fail before.
        if signature.ident == "erased" {
            signature.output = parse_quote!(-> #root::Result<#root::ErasedKernel>);
            body = quote!(::core::result::Result::Ok(#body));
        }
        let note = format!(" `choice` is the value of `{label}`, from [`Self::CHOICES`].");
        quote! {
            #chosen

            #(#docs)*
            ///
            #[doc = #note]
            #[allow(unused_braces)]
            #visibility #signature { #body }
        }
    }

    /// A call of the function with this signature, for one choice.
    fn call(&self, chosen: &Signature, row: &[Expr]) -> TokenStream {
        let name = &chosen.ident;
        let unsafety = chosen.unsafety;
        let generics = identity::parameter_names(&chosen.generics);
        let generics = self.substitute(quote!(#(#generics),*), row);
        let arguments = chosen.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(input) if let Pat::Ident(name) = &*input.pat => Some(&name.ident),
            _ => None,
        });
        quote!(#unsafety { Self::#name::<#generics>(#(#arguments),*) })
    }
}
