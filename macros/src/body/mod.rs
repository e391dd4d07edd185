//! Rewrites the body of a device function, so that it can describe itself while it is traced.
//! `trace/src/lib.rs` defines the words *slot*, *site*, *probe* and *answer*.
//!
//! One walk over the body makes three things:
//!
//! 1. The same body, with the type of each binding, literal and operand tied to a slot (`slots`).
//! 2. Its syntax tree, as the tokens of a `static`. Each step of the walk returns its part of that.
//! 3. The probes: a closure with the body's scopes and names, which repeats each call on
//!    placeholders (`call`, `method`, `operator`). Each step appends to [`Body::probes`].
//!
//! `function` puts them together:
//!
//! ```text
//! let slots_0 = Group::NEW;
//! if !tracing() { /* 1 */ } else { answer(&/* 2 */, identity, |tracer| { /* 3 */ }) }
//! ```
//!
//! Much care goes into spans. A mistake in the user's code is also in each copy that a probe makes,
//! and rustc prints an error only once if its text and its span are the same. So every copy covers
//! the same source text as its original. `tests/ui` holds the macros to one error for each mistake.

mod call;
mod captures;
mod closure;
mod control;
mod expr;
mod format;
mod function;
mod macros;
mod method;
mod operator;
mod pattern;
mod prepare;
mod print;
mod slots;
mod syntax;
mod variants;

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Error;

pub use self::function::rewrite;

/// A name that is in scope.
struct Local {
    name: Ident,
    binding: u32,
    /// The slot of its type. A closure has none.
    slot: Option<u32>,
}

/// A binding whose type has yet to be tied to its slot.
struct Untied {
    name: Ident,
    slot: u32,
}

/// A site that has just been given its number. Its probe must be the next one that is added.
struct NewSite {
    /// For the tree.
    index: u32,
    /// For the probe: a `SiteAt`, by which the tracer checks that the two agree.
    announcement: TokenStream,
}

/// The state of the walk.
#[derive(Default)]
struct Body {
    /// The path of `spirl::__private`.
    private: TokenStream,
    errors: Option<Error>,

    /// The probes of the current scope, so far.
    probes: TokenStream,
    /// Whether any probe has had to call an unsafe function.
    has_unsafe: bool,
    /// Among the probes, a place with the type of the latest index expression.
    latest_element: TokenStream,
    captures: captures::Captures,

    /// For each slot, where its type is reported if it is not a device type. `None` for one that
    /// holds a function.
    slots: Vec<Option<Span>>,
    /// The groups of slots that the current statement needs opened.
    touched: BTreeSet<u32>,
    /// Bindings that the next statement must tie.
    untied: Vec<Untied>,
    /// Statements that give slots the types written for them.
    annotations: TokenStream,

    /// The names in scope, innermost last.
    locals: Vec<Local>,
    /// The loops and labelled blocks around the code being walked, innermost last.
    breakables: Vec<control::Breakable>,
    /// Set while walking an expression whose temporaries live as long as a `let`.
    extends_temporaries: bool,
    in_closure: bool,
    /// Whether the code being walked may call unsafe functions.
    in_unsafe: bool,

    /// The source files that the tokens come from.
    files: Vec<String>,
    /// The name of each binding.
    bindings: Vec<String>,
    site_count: u32,
    use_count: u32,
    label_count: u32,
}

/// A name that the user's code can neither see nor hide.
fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The probes' name for their `Tracer`.
fn tracer() -> Ident {
    hidden("tracer")
}

/// The probes' name for the module `spirl_trace::tree`.
fn tree_module() -> Ident {
    hidden("__tree")
}

/// Takes the next number from a counter.
fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}

/// The tokens of an `Option` in the tree.
fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(Some(#value)),
        None => quote!(None),
    }
}

/// The tokens of an `Option` of a reference in the tree.
fn optional_child(value: Option<TokenStream>) -> TokenStream {
    optional(value.map(|value| quote!(&#value)))
}

/// Where a span starts.
#[derive(Default)]
struct Position {
    file: String,
    line: u32,
    column: u32,
}

impl Position {
    /// Only rustc knows positions, so outside it, as in a unit test, they are all alike.
    fn of(span: Span) -> Self {
        if !proc_macro::is_available() {
            return Self::default();
        }
        let span = span.unwrap();
        Self {
            file: span.file(),
            line: span.line() as u32,
            column: span.column() as u32,
        }
    }
}

impl Body {
    /// Reports an error, and returns a tree for the walk to go on with.
    fn error(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> TokenStream {
        self.report(Error::new_spanned(tokens, message))
    }

    /// Like [`Body::error`].
    fn report(&mut self, error: Error) -> TokenStream {
        match &mut self.errors {
            Some(errors) => errors.combine(error),
            None => self.errors = Some(error),
        }
        TokenStream::new()
    }

    /// The number that the next binding will have.
    fn next_binding(&self) -> u32 {
        self.bindings.len() as u32
    }

    /// An `At`, for the tree and for the probes.
    fn at(&mut self, span: Span) -> TokenStream {
        let Position { file, line, column } = Position::of(span);
        let known = self.files.iter().position(|known| *known == file);
        let source = known.unwrap_or(self.files.len()) as u8;
        if known.is_none() {
            self.files.push(file);
        }
        let tree = tree_module();
        quote!(#tree::At { source: #source, line: #line, column: #column })
    }

    fn new_site(&mut self, span: Span) -> NewSite {
        let index = next(&mut self.site_count);
        let at = self.at(span);
        let tree = tree_module();
        NewSite {
            index,
            announcement: quote!(#tree::SiteAt { site: #index, at: #at }),
        }
    }

    /// An `Expr` of the tree. `kind` is a variant of `Kind`, without its path.
    fn node(&mut self, span: Span, kind: TokenStream) -> TokenStream {
        let at = self.at(span);
        quote!(Expr { at: #at, kind: Kind::#kind })
    }

    /// Runs `walk` in a new lexical scope, of the body and of the probes alike.
    fn scope<R>(&mut self, walk: impl FnOnce(&mut Self) -> R) -> R {
        let locals = self.locals.len();
        let outer = std::mem::take(&mut self.probes);
        let result = walk(self);
        let inner = std::mem::replace(&mut self.probes, outer);
        self.probes.extend(quote!({ #inner }));
        self.locals.truncate(locals);
        result
    }

    /// The innermost local that is spelled `name`.
    fn local(&self, name: &Ident) -> Option<&Local> {
        self.locals.iter().rfind(|local| local.name == *name)
    }

    /// Puts a probe's call in an `unsafe` block if the original is in one.
    fn as_unsafe_as_the_source(&mut self, call: TokenStream) -> TokenStream {
        if !self.in_unsafe {
            return call;
        }
        self.has_unsafe = true;
        quote!(unsafe { #call })
    }
}
