//! The macros that device code may call. An attribute cannot expand a macro, so it must know each
//! one.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    BinOp, Expr, ExprMatch, ExprParen, Lit, Macro, Pat, Token,
    parse::{ParseStream, Parser},
    parse_quote, parse_quote_spanned,
    punctuated::Punctuated,
    spanned::Spanned,
    visit_mut::VisitMut,
};

use super::{Body, last_name};

/// A format string, as it stands. A device does not format, and so never evaluates the arguments.
fn message(arguments: &[Expr]) -> Option<String> {
    match arguments.first()? {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text.value()),
        other => Some(other.to_token_stream().to_string()),
    }
}

/// `matches!(value, pattern if guard)` as the `match` that it stands for.
fn matches(input: ParseStream<'_>) -> syn::Result<ExprMatch> {
    let value: Expr = input.parse()?;
    let _: Token![,] = input.parse()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input
        .parse::<Option<Token![if]>>()?
        .map(|_| input.parse::<Expr>())
        .transpose()?
        .into_iter();
    input.parse::<Option<Token![,]>>()?;
    let value = if matches!(value, Expr::Struct(_)) {
        quote!((#value))
    } else {
        quote!(#value)
    };
    Ok(
        parse_quote!(match #value { #pattern #(if #guard)* => true, #[allow(unreachable_patterns)] _ => false }),
    )
}

impl Body {
    pub fn macro_call(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Macro(call) = expr else {
            unreachable!("the caller has matched a macro")
        };
        let name = last_name(&call.mac.path).clone();
        let span = call.mac.path.span();
        // The host must run std's macro too, whatever else has that name here.
        let path = std::mem::replace(
            &mut call.mac.path,
            parse_quote_spanned!(span=> ::core::#name),
        );
        let is_std = path.segments.len() == 1
            || ["core", "std"]
                .iter()
                .any(|root| path.segments[0].ident == root);
        let name = if is_std {
            name.to_string()
        } else {
            String::new()
        };
        if let Some(name) = path.get_ident() {
            self.check_macro(name);
        }
        let kind = match name.as_str() {
            "cfg" => Ok(self.inferred_constant(expr)),
            "matches" => matches.parse2(call.mac.tokens.clone()).map(|mut node| {
                self.visit_expr_match_mut(&mut node);
                let kind = self.match_expr(&mut node);
                // Parsing the walked code again would misread `break 'label ::path`.
                *expr = ExprParen {
                    attrs: Vec::new(),
                    paren_token: Default::default(),
                    expr: Box::new(node.into()),
                }
                .into();
                kind
            }),
            name @ ("panic" | "unreachable" | "todo" | "unimplemented") => arguments(&call.mac)
                .map(|arguments| {
                    let text =
                        message(&arguments).map_or_else(String::new, |text| format!(": {text}"));
                    let text = format!("`{name}!` was reached{text}");
                    quote!(Panic(#text))
                }),
            "assert" | "assert_eq" | "assert_ne" => self.assertion(&mut call.mac, span),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                self.assertion(&mut call.mac, span).map(|kind| {
                    let site = self.constant(span, quote!(::core::cfg!(debug_assertions)));
                    let enabled = self.node(span, quote!(Constant(#site)));
                    let check = self.node(span, kind);
                    quote!(If(&#enabled, &#check, None))
                })
            }
            name @ ("print" | "println") => {
                call.mac.path.segments[0].ident = Ident::new("std", span);
                self.print(&mut call.mac, span, name == "println")
            }
            "vec" | "format" => Err(syn::Error::new_spanned(
                path,
                "a device has no heap; use an array, or a buffer",
            )),
            _ => {
                let advice = "device code can call only the `assert` family, `panic!`, \
                              `unreachable!`, `todo!`, `unimplemented!`, `matches!`, `cfg!`, \
                              `print!` and `println!`; use a device function, or let the macro \
                              write the whole function";
                Err(syn::Error::new_spanned(path, advice))
            }
        };
        match kind {
            Ok(kind) => self.node(span, kind),
            Err(error) => {
                self.report(error);
                TokenStream::new()
            }
        }
    }

    /// Has rustc refuse a macro of the user's that has the name of one of std's.
    fn check_macro(&mut self, name: &Ident) {
        let arguments = match name.to_string().trim_start_matches("debug_") {
            "panic" | "unreachable" | "todo" | "unimplemented" => quote!(),
            "print" | "println" => quote!(""),
            "assert" => quote!(true),
            "assert_eq" | "assert_ne" => quote!((), ()),
            "matches" => quote!((), _),
            "cfg" => quote!(any()),
            _ => return,
        };
        let private = &self.private;
        self.probes
            .extend(quote!(const _: () = { use #private::names::std_macros::*; fn check() { #name!(#arguments); } };));
    }

    fn assertion(&mut self, call: &mut Macro, span: Span) -> syn::Result<TokenStream> {
        let mut arguments = arguments(call)?;
        let name = last_name(&call.path).to_string();
        arguments
            .iter_mut()
            .for_each(|argument| self.visit_expr_mut(argument));
        let comparison = match name.rsplit('_').next() {
            Some("eq") => Some(("eq", BinOp::Eq(Token![==](span)))),
            Some("ne") => Some(("ne", BinOp::Ne(Token![!=](span)))),
            _ => None,
        };
        let (condition, text) = match (comparison, arguments.as_mut_slice()) {
            (Some((name, op)), [left, right, rest @ ..]) => {
                let text = message(rest).unwrap_or_else(|| quote!(#left #op #right).to_string());
                let kind = self.comparison(name, op, left, right, span);
                (self.node(span, kind), text)
            }
            (None, [condition, rest @ ..]) => {
                let text = message(rest).unwrap_or_else(|| quote!(#condition).to_string());
                (self.expr(condition), text)
            }
            _ => {
                return Err(syn::Error::new_spanned(
                    call,
                    "this assertion lacks an argument",
                ));
            }
        };
        let text = format!("assertion failed: {text}");
        // Left alone, the host's message would quote the rewritten condition.
        let host_message = (comparison.is_none() && arguments.len() == 1)
            .then(|| quote_spanned!(span=> , "{}", #text));
        call.tokens = quote!(#(#arguments),* #host_message);
        Ok(quote!(Assert(&#condition, #text)))
    }
}

pub fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    Ok(call
        .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?
        .into_iter()
        .collect())
}
