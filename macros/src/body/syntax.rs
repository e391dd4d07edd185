//! Questions about syntax alone.
//!
//! A macro cannot resolve names, so it goes by Rust's conventions: `name` is a local or a function,
//! `Name` a type or a variant, and `NAME` a constant. Wherever a wrong guess would change the
//! meaning, a probe checks it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Expr, Item, Lit, Pat, Path, Stmt, UnOp};

/// The spans of the first and the last token of some source text. Stable Rust cannot join two
/// spans, but rustc gives an expression the span from its first token to its last.
#[derive(Clone, Copy)]
pub struct Ends {
    pub first: Span,
    pub last: Span,
}

impl Ends {
    pub fn of(tokens: &impl ToTokens) -> Self {
        let mut tokens = tokens.to_token_stream().into_iter();
        let first = tokens.next().map_or_else(Span::call_site, |it| it.span());
        let last = tokens.last().map_or(first, |it| it.span());
        Self { first, last }
    }
}

/// Whether the name starts with a capital letter.
pub fn is_upper(name: &Ident) -> bool {
    name.to_string()
        .trim_start_matches('_')
        .starts_with(char::is_uppercase)
}

/// Whether the name is written as constants are.
pub fn is_all_caps(name: &Ident) -> bool {
    is_upper(name) && !name.to_string().contains(char::is_lowercase)
}

pub fn last_name(path: &Path) -> &Ident {
    &path.segments[path.segments.len() - 1].ident
}

/// The segments before the last, nearest first.
pub fn owners(path: &Path) -> impl Iterator<Item = &Ident> {
    let segments = path.segments.iter().rev().skip(1);
    segments.map(|segment| &segment.ident)
}

/// The expression inside any parentheses.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

/// The operand of `*operand`.
pub fn dereferenced(expr: &Expr) -> Option<&Expr> {
    match bare(expr) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => Some(&unary.expr),
        _ => None,
    }
}

/// Whether this is a field, an element or a dereference.
pub fn is_place(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Field(_) | Expr::Index(_)) || dereferenced(expr).is_some()
}

/// The literal that an expression is.
pub fn literal(expr: &Expr) -> Option<&Lit> {
    match bare(expr) {
        Expr::Lit(literal) => Some(&literal.lit),
        _ => None,
    }
}

/// The pattern under any type annotation.
pub fn untyped(pattern: &Pat) -> &Pat {
    match pattern {
        Pat::Type(typed) => &typed.pat,
        _ => pattern,
    }
}

/// Tokens as a statement, without parsing them.
pub fn verbatim(tokens: TokenStream) -> Stmt {
    Stmt::Item(Item::Verbatim(tokens))
}
