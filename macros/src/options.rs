//! The arguments of `#[kernel(..)]` and `#[device(..)]`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, Path, Token,
    parse::{Parse, Parser},
};

use crate::kernel::Listed;

/// Whose arguments are being parsed.
#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    Kernel,
    /// `#[device]`, which takes only `crate` and `foreign`.
    Device,
    /// The `#[spirl]` beside a derive.
    Derive,
}

/// The arguments as they were written. The docs of `#[kernel]` say what each means.
#[derive(Default)]
pub struct Options {
    krate: Option<Path>,
    /// The struct of a `foreign!`.
    pub foreign: Option<Path>,
    pub workgroup: Option<Expr>,
    pub subgroups: Option<Expr>,
    pub subgroup_size: Option<Expr>,
    pub choose: Vec<Listed>,
    pub fast_math: bool,
    pub native: bool,
    pub custom_param: bool,
    pub atomics: bool,
    /// What errors and modules call a kernel that the macros have written for the user's.
    pub name: Option<Ident>,
    /// Whether that kernel calls the user's for one element at a time.
    pub is_alone: bool,
}

impl Options {
    /// No options but the path of the `spirl` crate.
    pub fn with_root(root: &TokenStream) -> Self {
        Self {
            krate: Some(syn::parse_quote!(#root)),
            ..Self::default()
        }
    }

    /// The path of the `spirl` crate.
    pub fn root(&self) -> TokenStream {
        self.krate
            .as_ref()
            .map_or_else(by_manifest, |path| quote!(#path))
    }

    /// The call that demands of a slot a type that this function can hold.
    pub fn vetting(&self, span: Span) -> TokenStream {
        match &self.foreign {
            Some(tag) => quote_spanned!(span=> held::<#tag, _>()),
            None => quote_spanned!(span=> vetted()),
        }
    }

    /// The path of the module that expansions use.
    pub fn private(&self) -> TokenStream {
        let root = self.root();
        quote!(#root::__private)
    }
}

pub fn parse(arguments: TokenStream, attribute: Attribute) -> syn::Result<Options> {
    let is_kernel = attribute == Attribute::Kernel;
    let mut options = Options::default();
    let mut seen = Vec::new();
    let parser = syn::meta::parser(|meta| {
        let name = meta
            .path
            .get_ident()
            .map(ToString::to_string)
            .unwrap_or_default();
        if seen.contains(&name) {
            return Err(meta.error(format!("`{name}` is given twice; keep one")));
        }
        seen.push(name.clone());
        match name.as_str() {
            "crate" => options.krate = Some(meta.value()?.parse()?),
            "foreign" => options.foreign = Some(meta.value()?.parse()?),
            "workgroup" if is_kernel => options.workgroup = Some(meta.value()?.parse()?),
            "subgroups" if is_kernel => options.subgroups = Some(meta.value()?.parse()?),
            "subgroup_size" if is_kernel => options.subgroup_size = Some(meta.value()?.parse()?),
            "choose" if is_kernel => {
                let lists;
                syn::parenthesized!(lists in meta.input);
                options
                    .choose
                    .extend(lists.parse_terminated(Listed::parse, Token![,])?);
            }
            "fast_math" if is_kernel => options.fast_math = true,
            "native" if is_kernel => options.native = true,
            "custom_param" if attribute == Attribute::Derive => options.custom_param = true,
            "atomics" if attribute == Attribute::Derive => options.atomics = true,
            _ if attribute == Attribute::Derive => {
                return Err(meta.error(
                    "expected `crate = path`, `foreign = path`, `custom_param` or `atomics`",
                ));
            }
            _ if is_kernel => {
                return Err(meta.error(
                    "expected `workgroup`, `subgroups`, `subgroup_size`, `choose`, `fast_math`, \
                     `native`, `foreign` or `crate`",
                ));
            }
            _ => return Err(meta.error("expected `crate = path` or `foreign = path`")),
        }
        Ok(())
    });
    parser.parse2(arguments)?;
    Ok(options)
}

/// spirl under the name that the user's `Cargo.toml` gives it.
fn by_manifest() -> TokenStream {
    let name = match proc_macro_crate::crate_name("spirl") {
        Ok(proc_macro_crate::FoundCrate::Name(name)) => name,
        _ => "spirl".into(),
    };
    let name = quote::format_ident!("{name}");
    quote!(::#name)
}
