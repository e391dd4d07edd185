//! `print!` and `println!`. The device writes the arguments to a log, and a function made here
//! formats them later.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Expr, ExprLit, Lit, LitStr, Macro, parse_quote, visit_mut::VisitMut};

use super::{Body, bare, hidden, next, slots};

/// How a format string names an argument.
#[derive(Debug, PartialEq)]
enum Reference {
    Position(usize),
    Name(String),
}

/// What it wants of the argument: one of `fmt`'s traits, or with `None` a width or a precision.
type Demand = (Reference, Option<&'static str>);

fn reference(text: &str) -> Reference {
    text.parse()
        .map_or_else(|_| Reference::Name(text.into()), Reference::Position)
}

/// Every use of an argument, by the grammar in `std::fmt`. What does not fit it is left for rustc
/// to report.
fn demands(mut text: &str) -> Vec<Demand> {
    let mut demands = Vec::new();
    let mut implicit = 0..;
    while let Some((_, rest)) = text.split_once('{') {
        if let Some(rest) = rest.strip_prefix('{') {
            text = rest;
            continue;
        }
        let (name, rest) = rest.split_at(rest.find([':', '}']).unwrap_or(rest.len()));
        // Any character can be the fill, a brace too.
        let filled = rest.strip_prefix(':').map(|spec| {
            let after_fill = &spec[spec.chars().next().map_or(0, char::len_utf8)..];
            [after_fill, spec]
                .into_iter()
                .find_map(|spec| spec.strip_prefix(['<', '^', '>']))
                .unwrap_or(spec)
        });
        let Some((spec, rest)) = filled.unwrap_or(rest).split_once('}') else {
            break;
        };
        let mut spec = spec.trim_end().trim_start_matches(['+', '-', '#']);
        spec = spec
            .strip_prefix('0')
            .filter(|rest| !rest.starts_with('$'))
            .unwrap_or(spec);
        for lead in ["", "."] {
            let Some(count) = spec.strip_prefix(lead) else {
                continue;
            };
            spec = match count
                .split_once('$')
                .filter(|(name, _)| !name.contains('.'))
            {
                Some((name, rest)) => {
                    demands.push((reference(name), None));
                    rest
                }
                None if count.starts_with('*') => {
                    demands.extend(
                        implicit
                            .next()
                            .map(|position| (Reference::Position(position), None)),
                    );
                    &count[1..]
                }
                None => count.trim_start_matches(|c: char| c.is_ascii_digit()),
            };
        }
        let wanted = match spec {
            "?" | "x?" | "X?" => "Debug",
            "x" => "LowerHex",
            "X" => "UpperHex",
            "o" => "Octal",
            "b" => "Binary",
            "e" => "LowerExp",
            "E" => "UpperExp",
            "p" => "Pointer",
            _ => "Display",
        };
        let argument = match name.trim() {
            "" => Reference::Position(implicit.next().unwrap_or_default()),
            name => reference(name),
        };
        demands.push((argument, Some(wanted)));
        text = rest;
    }
    demands
}

struct Argument {
    name: Option<Ident>,
    value: Expr,
    /// `None` stands for a count, as in [`Demand`].
    traits: Vec<Option<&'static str>>,
}

/// The arguments that are written, and then those that the format string captures.
fn arguments(format: &LitStr, written: impl Iterator<Item = Expr>) -> syn::Result<Vec<Argument>> {
    let argument = |value| match value {
        Expr::Assign(ref named) if let Expr::Path(name) = bare(&named.left) => Argument {
            name: name.path.get_ident().cloned(),
            value: (*named.right).clone(),
            traits: Vec::new(),
        },
        value => Argument {
            name: None,
            value,
            traits: Vec::new(),
        },
    };
    let mut arguments: Vec<_> = written.map(argument).collect();
    let count = arguments.len();
    for (reference, wanted) in demands(&format.value()) {
        if wanted == Some("Pointer") {
            return Err(Error::new(
                format.span(),
                "device code cannot print an address with `{:p}`",
            ));
        }
        let position = match reference {
            Reference::Position(position) => Some(position).filter(|&position| position < count),
            Reference::Name(text) => {
                let known = arguments
                    .iter()
                    .position(|known| known.name.as_ref().is_some_and(|name| *name == text));
                known.or_else(|| {
                    // The string's span has the hygiene that rustc gives a captured name.
                    let mut name = syn::parse_str::<syn::Path>(&text)
                        .ok()?
                        .get_ident()?
                        .clone();
                    name.set_span(format.span());
                    arguments.push(Argument {
                        value: parse_quote!(#name),
                        name: Some(name),
                        traits: Vec::new(),
                    });
                    Some(arguments.len() - 1)
                })
            }
        };
        position
            .into_iter()
            .for_each(|position| arguments[position].traits.push(wanted));
    }
    Ok(arguments)
}

impl Body {
    pub fn print(
        &mut self,
        call: &mut Macro,
        span: Span,
        ends_line: bool,
    ) -> syn::Result<TokenStream> {
        let mut written = super::macros::arguments(call)?.into_iter();
        let format = match written.next() {
            None => LitStr::new("", span),
            Some(first) => match bare(&first) {
                Expr::Lit(ExprLit {
                    lit: Lit::Str(format),
                    ..
                }) => format.clone(),
                _ => {
                    return Err(Error::new_spanned(
                        first,
                        "in device code, the format must be a string literal",
                    ));
                }
            },
        };
        let private = self.private.clone();
        let words = hidden("words");
        let [mut on_host, mut in_log, mut trees, mut indices, mut given] =
            [const { Vec::new() }; 5];
        let [mut bounds, mut generics, mut decoders] = [const { Vec::new() }; 3];
        for (
            position,
            Argument {
                name,
                mut value,
                traits,
            },
        ) in arguments(&format, written)?.into_iter().enumerate()
        {
            let name = name.map(|name| quote!(#name =));
            if matches!(
                bare(&value),
                Expr::Lit(ExprLit {
                    lit: Lit::Str(_) | Lit::Char(_),
                    ..
                })
            ) {
                on_host.push(quote!(#name #value));
                in_log.push(quote!(#name #value));
                continue;
            }
            self.visit_expr_mut(&mut value);
            let ends = slots::ends(&value);
            let slots::Typed { tree, witness, .. } = self.borrowed(&mut value);
            let decoded = hidden(&format!("value_{position}"));
            let generic = format_ident!("__T{position}");
            let ty = if traits.contains(&None) {
                quote!(usize)
            } else {
                let traits: Vec<_> = traits
                    .iter()
                    .flatten()
                    .map(|name| format_ident!("{name}"))
                    .collect();
                bounds.push(quote!(#generic: ?::core::marker::Sized + #private::DeviceType #(+ ::core::fmt::#traits)*));
                generics.push(quote!(#generic));
                given.push(self.spanning(
                    quote!(#witness.slot().referent().referent().referent()#(.#traits())*),
                    ends,
                ));
                quote!(#generic)
            };
            decoders.push(quote!(let #decoded = <#ty as #private::DeviceType>::decode(#words)?;));
            on_host.push(quote!(#name #value));
            let value = self.spanning(
                if traits.contains(&None) {
                    quote!(*#decoded)
                } else {
                    quote!(&*#decoded)
                },
                ends,
            );
            in_log.push(quote!(#name #value));
            trees.push(tree);
            indices.push(quote!(#witness.index));
        }
        call.tokens = quote!(#format, #(#on_host),*);

        // A closure would capture the witnesses. A generic function has their types, and needs no
        // state.
        let tracer = hidden("tracer");
        let at = self.at(span);
        let ending = if ends_line { "\n" } else { "" };
        let record = quote_spanned!(span=> __record(#tracer, &[#(#indices),*], #(#given),*););
        self.probes.extend(quote!({
            use ::core::option::Option::{self, Some};
            fn __record<#(#bounds),*>(#tracer: &mut #private::Tracer, slots: &[u32], #(_: #private::witness::Slot<#generics>),*) {
                let format: #private::print::Format = |#words| {
                    #(#decoders)*
                    Some(::std::format!(#format, #(#in_log),*) + #ending)
                };
                #tracer.print(#at, format, |#words| { #(#decoders)* Some(()) }, slots);
            }
            #record
        }));
        let site = next(&mut self.sites);
        Ok(quote!(Print(#site, &[#(#trees),*])))
    }
}
