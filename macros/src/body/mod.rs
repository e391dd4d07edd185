//! Rewrites the body of a device function, so that it can describe itself while it is traced.
//! `trace/src/lib.rs` defines the words *slot*, *site*, *probe* and *answer*.
//!
//! One walk over the body makes three things:
//!
//! 1. The same body, with the type of each binding, literal and operand tied to a slot (`slots`).
//! 2. Its syntax tree, as text (`tree`). Each step of the walk returns its part of that.
//! 3. The probes: a closure that repeats each call on placeholders (`call`, `method`, `operator`).
//!    Each step adds to those with [`Body::probe`].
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
//!
//! rustc's time goes by the number of expressions in the expansion. So whatever the macro knows
//! goes into the tree (`known`, `locals`), and the probes hold only what rustc must work out.
//! `benches/build` measures that.

#[macro_use]
mod tree;

mod call;
mod captures;
mod closure;
mod control;
mod expr;
mod format;
mod function;
mod known;
mod locals;
mod macros;
mod method;
mod operator;
mod pattern;
mod pipeline;
mod prepare;
mod print;
mod probes;
mod slots;
mod syntax;
mod variants;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Error;

pub use self::function::{in_editor, rewrite};
use self::tree::Tree;

/// A binding whose type has yet to be tied to its slot.
struct Untied {
    name: Ident,
    slot: u32,
}

/// The state of the walk.
#[derive(Default)]
struct Body {
    /// The path of `spirl::__private`.
    private: TokenStream,
    /// The struct of the `foreign!` that the function names.
    foreign: Option<syn::Path>,
    errors: Option<Error>,

    /// The probes so far.
    probes: Vec<probes::Statement>,
    /// The number that have been added, with those that are now inside blocks.
    probe_count: usize,
    /// Whether any probe has had to call an unsafe function.
    has_unsafe: bool,
    /// The slots of the base and of the index in the latest index expression.
    latest_element: Option<[u32; 2]>,
    captures: captures::Captures,

    slots: Vec<slots::Slot>,
    /// How many of those belong to the parameters.
    param_slots: u32,
    /// The slots that have been made or looked up in the statements that are being walked.
    mentioned: Vec<u32>,
    groups: slots::Groups,
    /// Bindings that the next statement must tie.
    untied: Vec<Untied>,

    locals: locals::Locals,
    /// The number of scopes around the code being walked.
    depth: usize,
    /// The loops and labelled blocks around the code being walked, innermost last.
    breakables: Vec<control::Breakable>,
    /// Set while walking an expression whose temporaries live as long as a `let`.
    extends_temporaries: bool,
    /// Set while walking an expression in which no site may be settled.
    probes_everything: bool,
    in_closure: bool,
    /// Whether the function's return type has an `impl Trait`, which may hold a closure.
    returns_opaque: bool,
    /// The bindings that look like pipelines.
    pipelines: Vec<u32>,
    /// Whether the code being walked may call unsafe functions.
    in_unsafe: bool,

    /// The source files that the tokens come from.
    files: Vec<String>,
    /// The name of each binding.
    bindings: Vec<String>,
    /// The binding that each use is spelled as.
    uses: Vec<u32>,
    /// A `Written` for each site.
    sites: Vec<Tree>,
    /// An `Assumption` for each type that is known by its spelling.
    assumptions: Vec<Tree>,
    /// An `At` for each mark.
    marks: Vec<Tree>,
    label_count: u32,
}

/// A name that the user's code can neither see nor hide.
fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// A number as a token, which takes the type that is expected of it.
fn number(value: u32) -> Literal {
    Literal::u32_unsuffixed(value)
}

/// The probes' name for their `Tracer`.
fn tracer() -> Ident {
    hidden("tracer")
}

/// Takes the next number from a counter.
fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}

/// The tokens of an `Option`.
fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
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
    fn error(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> Tree {
        self.report(Error::new_spanned(tokens, message))
    }

    /// Like [`Body::error`].
    fn report(&mut self, error: Error) -> Tree {
        match &mut self.errors {
            Some(errors) => errors.combine(error),
            None => self.errors = Some(error),
        }
        Tree::default()
    }

    /// The number that the next binding will have.
    fn next_binding(&self) -> u32 {
        self.bindings.len() as u32
    }

    /// An `At` of the tree.
    fn at(&mut self, span: Span) -> Tree {
        let Position { file, line, column } = Position::of(span);
        let known = self.files.iter().position(|known| *known == file);
        let source = known.unwrap_or(self.files.len());
        if known.is_none() {
            self.files.push(file);
        }
        tree!(At {
            source,
            line,
            column
        })
    }

    /// Gives a number to a position, for a probe that has no site.
    fn new_mark(&mut self, span: Span) -> u32 {
        let at = self.at(span);
        self.marks.push(at);
        self.marks.len() as u32 - 1
    }

    /// Gives a number to a site, whose probe must be the next one that fills any. `syntax` is a
    /// `SiteSyntax`.
    fn new_site(&mut self, span: Span, syntax: Tree) -> u32 {
        let at = self.at(span);
        self.sites.push(tree!(Written { at, syntax }));
        self.sites.len() as u32 - 1
    }

    /// Gives a number to a site that needs no probe. `meaning` is a `Settled`.
    fn settled_site(&mut self, span: Span, meaning: Tree) -> u32 {
        self.new_site(span, tree!(Settled(meaning)))
    }

    /// An `Expr` of the tree.
    fn node(&mut self, span: Span, kind: Tree) -> Tree {
        let at = self.at(span);
        tree!(Expr { at, kind })
    }

    /// Runs `walk` in a new lexical scope, of the body and of the probes alike.
    fn scope<R>(&mut self, walk: impl FnOnce(&mut Self) -> R) -> R {
        let locals = self.locals.list.len();
        let probes = self.probes.len();
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        // No name is mentioned after the outermost scope.
        if self.depth > 0 {
            self.close_probes(probes);
        }
        self.locals.truncate(locals);
        result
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
