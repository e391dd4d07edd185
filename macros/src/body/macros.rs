//! The macros that device code may call. An attribute cannot expand a macro, so it must know each
//! one.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use spirl_stdlib::Comparison;
use syn::{
    BinOp, Error, Expr, ExprLit, ExprMatch, ExprParen, Lit, Macro, Pat, Path, Token,
    parse::{ParseStream, Parser},
    parse_quote, parse_quote_spanned,
    punctuated::Punctuated,
    spanned::Spanned,
    visit_mut::VisitMut,
};

use super::{Body, Tree, syntax::last_name, tree::NONE};

/// One of std's macros that device code may call.
#[derive(Clone, Copy)]
enum StdMacro {
    Cfg,
    Matches,
    /// `panic!`, `unreachable!`, `todo!` or `unimplemented!`.
    Panic,
    Assert(Assertion),
    DebugAssert(Assertion),
    Print,
    Println,
}

/// What an assertion demands of its leading arguments.
#[derive(Clone, Copy)]
enum Assertion {
    True,
    Equal,
    Unequal,
}

impl StdMacro {
    /// The macro that a path names, or the advice to give about it.
    fn named(path: &Path) -> Result<Self, &'static str> {
        const UNKNOWN: &str = "device code can call only the `assert` family, `panic!`, \
                               `unreachable!`, `todo!`, `unimplemented!`, `matches!`, `cfg!`, \
                               `print!` and `println!`; use a device function, or let the macro \
                               write the whole function";

        let root = &path.segments[0].ident;
        if path.segments.len() > 1 && root != "core" && root != "std" {
            return Err(UNKNOWN);
        }
        Ok(match last_name(path).to_string().as_str() {
            "cfg" => Self::Cfg,
            "matches" => Self::Matches,
            "panic" | "unreachable" | "todo" | "unimplemented" => Self::Panic,
            "assert" => Self::Assert(Assertion::True),
            "assert_eq" => Self::Assert(Assertion::Equal),
            "assert_ne" => Self::Assert(Assertion::Unequal),
            "debug_assert" => Self::DebugAssert(Assertion::True),
            "debug_assert_eq" => Self::DebugAssert(Assertion::Equal),
            "debug_assert_ne" => Self::DebugAssert(Assertion::Unequal),
            "print" => Self::Print,
            "println" => Self::Println,
            "vec" | "format" => return Err("a device has no heap; use an array, or a buffer"),
            _ => return Err(UNKNOWN),
        })
    }

    /// The least that it can be called with.
    fn sample_arguments(self) -> TokenStream {
        match self {
            Self::Cfg => quote!(any()),
            Self::Matches => quote!((), _),
            Self::Panic => quote!(),
            Self::Assert(Assertion::True) | Self::DebugAssert(Assertion::True) => quote!(true),
            Self::Assert(_) | Self::DebugAssert(_) => quote!((), ()),
            Self::Print | Self::Println => quote!(""),
        }
    }
}

/// The arguments of a macro that takes a list of expressions.
pub fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    let list = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    Ok(list.into_iter().collect())
}

/// A format string, as it stands. A device does not format, and so never evaluates the arguments.
fn message(arguments: &[Expr]) -> Option<String> {
    match arguments.first()? {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text.value()),
        other => Some(other.to_token_stream().to_string()),
    }
}

fn panic(call: &Macro) -> syn::Result<Tree> {
    let name = last_name(&call.path);
    let text = match message(&arguments(call)?) {
        Some(text) => format!("`{name}!` was reached: {text}"),
        None => format!("`{name}!` was reached"),
    };
    Ok(tree!(Panic(text)))
}

/// Parses `value, pattern if guard` as the `match` that `matches!` stands for.
fn parse_matches(input: ParseStream<'_>) -> syn::Result<ExprMatch> {
    let value: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let mut guard = TokenStream::new();
    if input.parse::<Option<Token![if]>>()?.is_some() {
        let condition: Expr = input.parse()?;
        guard = quote!(if #condition);
    }
    input.parse::<Option<Token![,]>>()?;
    // The braces of a struct literal would be taken for those of the `match`.
    let value = if matches!(value, Expr::Struct(_)) {
        quote!((#value))
    } else {
        quote!(#value)
    };
    Ok(parse_quote! {
        match #value {
            #pattern #guard => true,
            #[allow(unreachable_patterns)]
            _ => false
        }
    })
}

impl Body {
    pub fn macro_call(&mut self, expr: &mut Expr) -> Tree {
        let Expr::Macro(node) = expr else {
            unreachable!("the caller has matched a macro")
        };
        let call = &mut node.mac;
        let span = call.path.span();
        let which = match StdMacro::named(&call.path) {
            Ok(which) => which,
            Err(advice) => return self.error(&call.path, advice),
        };
        if let Some(name) = call.path.get_ident() {
            self.check_macro(name, which);
        }

        // The host must run std's macro too, whatever else has that name here.
        let name = last_name(&call.path).clone();
        call.path = match which {
            StdMacro::Print | StdMacro::Println => parse_quote_spanned!(span=> ::std::#name),
            _ => parse_quote_spanned!(span=> ::core::#name),
        };
        let kind = match which {
            StdMacro::Cfg => Ok(self.inferred_constant(expr)),
            StdMacro::Matches => {
                let parsed = parse_matches.parse2(call.tokens.clone());
                parsed.map(|node| self.matches(node, expr))
            }
            StdMacro::Panic => panic(call),
            StdMacro::Assert(assertion) => self.assertion(assertion, call, span),
            StdMacro::DebugAssert(assertion) => self.debug_assertion(assertion, call, span),
            StdMacro::Print => self.print(call, span, ""),
            StdMacro::Println => self.print(call, span, "\n"),
        };
        match kind {
            Ok(kind) => self.node(span, kind),
            Err(error) => self.report(error),
        }
    }

    /// Has rustc refuse a macro of the user's that has the name of one of std's. Beside the glob
    /// import of std's, such a name is ambiguous.
    fn check_macro(&mut self, name: &Ident, which: StdMacro) {
        let private = &self.private;
        let arguments = which.sample_arguments();
        self.probe(quote! {
            const _: () = {
                use #private::names::std_macros::*;
                fn check() { #name!(#arguments); }
            };
        });
    }

    /// Walks the `match` that a `matches!` stands for, and puts it in place of `call`.
    fn matches(&mut self, mut node: ExprMatch, call: &mut Expr) -> Tree {
        self.visit_expr_match_mut(&mut node);
        let kind = self.match_expr(&mut node);
        // Parsing the walked code again would misread `break 'label ::path`.
        *call = Expr::Paren(ExprParen {
            attrs: Vec::new(),
            paren_token: Default::default(),
            expr: Box::new(node.into()),
        });
        kind
    }

    fn assertion(
        &mut self,
        assertion: Assertion,
        call: &mut Macro,
        span: Span,
    ) -> syn::Result<Tree> {
        let mut arguments = arguments(call)?;
        for argument in &mut arguments {
            self.visit_expr_mut(argument);
        }
        let comparison = match assertion {
            Assertion::True => None,
            Assertion::Equal => Some((Comparison::Eq, BinOp::Eq(Token![==](span)))),
            Assertion::Unequal => Some((Comparison::Ne, BinOp::Ne(Token![!=](span)))),
        };
        // The text is taken before the walk rewrites the condition.
        let text;
        let condition = match (comparison, arguments.as_mut_slice()) {
            (Some((comparison, token)), [left, right, rest @ ..]) => {
                text = message(rest).unwrap_or_else(|| quote!(#left #token #right).to_string());
                let kind = self.comparison(comparison, token, left, right, span);
                self.node(span, kind)
            }
            (None, [condition, rest @ ..]) => {
                text = message(rest).unwrap_or_else(|| quote!(#condition).to_string());
                self.expr(condition)
            }
            _ => return Err(Error::new_spanned(call, "this assertion lacks an argument")),
        };
        let text = format!("assertion failed: {text}");
        call.tokens = quote!(#(#arguments),*);
        if comparison.is_none() && arguments.len() == 1 {
            // Left alone, the host's message would quote the rewritten condition.
            call.tokens.extend(quote_spanned!(span=> , "{}", #text));
        }
        Ok(tree!(Assert {
            condition,
            message: text
        }))
    }

    /// `if cfg!(debug_assertions) { assert!(..) }`
    fn debug_assertion(
        &mut self,
        assertion: Assertion,
        call: &mut Macro,
        span: Span,
    ) -> syn::Result<Tree> {
        let check = self.assertion(assertion, call, span)?;
        let enabled = self.constant_node(span, quote!(::core::cfg!(debug_assertions)));
        let check = self.node(span, check);
        Ok(tree!(If {
            condition: enabled,
            then: check,
            otherwise: NONE
        }))
    }
}
