//! Questions about syntax alone.
//!
//! A macro cannot resolve names, so it goes by Rust's conventions: `name` is a local or a function,
//! `Name` a type or a variant, and `NAME` a constant. Wherever a wrong guess would change the
//! meaning, a probe checks it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Expr, Item, Lit, Member, Pat, Path, Stmt, UnOp, spanned::Spanned};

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

    /// Like [`Ends::of`], without printing the whole of a large expression.
    pub fn of_expr(expr: &Expr) -> Self {
        Self {
            first: first_span(expr),
            last: last_span(expr),
        }
    }
}

/// The span of an expression's first token, attributes aside.
pub fn first_span(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(node) => first_span(&node.left),
        Expr::Binary(node) => first_span(&node.left),
        Expr::Call(node) => first_span(&node.func),
        Expr::Cast(node) => first_span(&node.expr),
        Expr::Field(node) => first_span(&node.base),
        Expr::Index(node) => first_span(&node.expr),
        Expr::MethodCall(node) => first_span(&node.receiver),
        Expr::Block(node) if node.label.is_none() => node.block.brace_token.span.join(),
        Expr::ForLoop(node) if node.label.is_none() => node.for_token.span,
        Expr::While(node) if node.label.is_none() => node.while_token.span,
        Expr::If(node) => node.if_token.span,
        Expr::Match(node) => node.match_token.span,
        Expr::Lit(node) => node.lit.span(),
        Expr::Paren(node) => node.paren_token.span.join(),
        Expr::Reference(node) => node.and_token.span,
        Expr::Unary(node) => node.op.span(),
        _ => lone_name(expr).map_or_else(|| Ends::of(expr).first, Ident::span),
    }
}

/// The span of an expression's last token.
fn last_span(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(node) => last_span(&node.right),
        Expr::Binary(node) => last_span(&node.right),
        Expr::Reference(node) => last_span(&node.expr),
        Expr::Unary(node) => last_span(&node.expr),
        Expr::Call(node) => node.paren_token.span.join(),
        Expr::Cast(node) => Ends::of(&node.ty).last,
        Expr::Field(node) => match &node.member {
            Member::Named(name) => name.span(),
            Member::Unnamed(index) => index.span,
        },
        Expr::Index(node) => node.bracket_token.span.join(),
        Expr::MethodCall(node) => node.paren_token.span.join(),
        Expr::Block(node) => node.block.brace_token.span.join(),
        Expr::ForLoop(node) => node.body.brace_token.span.join(),
        Expr::While(node) => node.body.brace_token.span.join(),
        Expr::If(node) => match &node.else_branch {
            Some((_, otherwise)) => last_span(otherwise),
            None => node.then_branch.brace_token.span.join(),
        },
        Expr::Match(node) => node.brace_token.span.join(),
        Expr::Lit(node) => node.lit.span(),
        Expr::Paren(node) => node.paren_token.span.join(),
        _ => lone_name(expr).map_or_else(|| Ends::of(expr).last, Ident::span),
    }
}

/// The name that an expression is, if it is a path of one segment.
pub fn lone_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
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

/// Like [`bare`].
pub fn bare_mut(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => bare_mut(&mut inner.expr),
        Expr::Group(inner) => bare_mut(&mut inner.expr),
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

/// The name that a pattern is, if that binds the whole value as it is.
pub fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(&name.ident),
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
