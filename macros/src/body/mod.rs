//! Rewrites the body of a device function. One walk over it makes three things:
//!
//! 1. the same body, with the type of each binding, literal and operand tied to a zero-sized slot
//!    (`slots`);
//! 2. its syntax tree, as a `static`;
//! 3. the probes: a closure with the body's scopes and names, which repeats each call on
//!    placeholders (`call`, `method`).
//!
//! ```text
//! let slots = Default::default();
//! if !tracing() { /* 1 */ } else { answer(&/* 2 */, identity, |tracer| { /* 3 */ }) }
//! ```

mod call;
mod captures;
mod control;
mod expr;
mod macros;
mod method;
mod pattern;
mod print;
mod slots;
mod variants;

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Block, Error, Expr, FnArg, Item, Pat, Signature, Stmt, parse_quote,
    visit_mut::VisitMut,
};

pub use self::method::key;
use crate::{
    generics,
    identity::{self, Home},
    intrinsic::Marker,
};

/// A name that is in scope.
struct Local {
    name: Ident,
    binding: u32,
    /// The slot of its type. A closure has none.
    slot: Option<u32>,
}

/// A loop or a labelled block that encloses the code being walked.
struct Target {
    name: Option<String>,
    label: u32,
    is_loop: bool,
}

/// The state of the walk.
#[derive(Default)]
struct Body {
    private: TokenStream,
    /// Where each slot's type is reported if it is not a device type. `None` for one that holds a
    /// function.
    slots: Vec<Option<Span>>,
    /// The groups of slots that the current statement needs opened.
    touched: BTreeSet<usize>,
    /// Bindings whose types the next statement must tie to their slots.
    untied: Vec<(Ident, usize)>,
    /// Set while walking an expression whose temporaries live as long as a `let`.
    extends_temporaries: bool,
    in_closure: bool,
    /// Statements that give slots the types written for them.
    annotations: TokenStream,
    locals: Vec<Local>,
    targets: Vec<Target>,
    captures: captures::Captures,
    /// Whether the code being walked may call unsafe functions, and whether any probe has had to.
    in_unsafe: bool,
    has_unsafe: bool,
    probes: TokenStream,
    /// Among the probes, a place with the type of the latest index expression.
    latest_element: TokenStream,
    /// The source files that the tokens come from.
    files: Vec<String>,
    sites: u32,
    uses: u32,
    bindings: u32,
    /// The name of each binding.
    names: Vec<String>,
    labels: u32,
    errors: Option<Error>,
}

fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}

/// The tokens of an `Option` in the tree.
fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

/// The tokens of an `Option` of a reference in the tree.
fn optional_child(value: Option<TokenStream>) -> TokenStream {
    optional(value.map(|value| quote!(&#value)))
}

fn is_upper(name: &Ident) -> bool {
    name.to_string()
        .trim_start_matches('_')
        .starts_with(char::is_uppercase)
}

/// Whether the name is written as constants are.
fn is_all_caps(name: &Ident) -> bool {
    is_upper(name) && !name.to_string().contains(char::is_lowercase)
}

fn last_name(path: &syn::Path) -> &Ident {
    &path.segments[path.segments.len() - 1].ident
}

/// The expression inside any parentheses.
fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

/// rust-analyzer gets the body as written: the copies in the probes would clutter its hovers and
/// its references.
fn in_editor() -> bool {
    let program = std::env::current_exe().ok();
    program.is_some_and(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().contains("rust-analyzer"))
    })
}

impl VisitMut for Body {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr") {
            self.error(
                attribute,
                "`#[cfg]` cannot be used inside a device function; use `if cfg!(..)`, or two \
                 functions",
            );
        } else if attribute.path().is_ident("comptime") {
            let advice = "`#[comptime]` goes on a kernel's parameters; constants pass through \
                          device functions as they are";
            self.error(attribute, advice);
        } else if attribute.path().is_ident("unroll") {
            self.error(
                attribute,
                "`#[unroll]` goes on a `for` loop, and takes no arguments: it unrolls every trip",
            );
        }
    }

    fn visit_expr_for_loop_mut(&mut self, node: &mut syn::ExprForLoop) {
        let is_marker = |attribute: &mut Attribute| matches!(&attribute.meta, syn::Meta::Path(path) if path.is_ident("unroll"));
        let markers: Vec<_> = node.attrs.extract_if(.., is_marker).collect();
        syn::visit_mut::visit_expr_for_loop_mut(self, node);
        node.attrs.extend(markers);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    /// rustc ignores the invisible brackets round a `macro_rules!` argument once they have passed
    /// through here.
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        syn::visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && matches!(
                *group.expr,
                Expr::Binary(_)
                    | Expr::Unary(_)
                    | Expr::Reference(_)
                    | Expr::Cast(_)
                    | Expr::Range(_)
                    | Expr::Assign(_)
            )
        {
            let inner = &group.expr;
            *expr = parse_quote!((#inner));
        }
    }
}

impl Body {
    fn error(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> TokenStream {
        self.report(Error::new_spanned(tokens, message));
        TokenStream::new()
    }

    fn report(&mut self, error: Error) {
        match &mut self.errors {
            Some(errors) => errors.combine(error),
            None => self.errors = Some(error),
        }
    }

    /// A position, for the tree and for the probes.
    fn at(&mut self, span: Span) -> TokenStream {
        let span = span.unwrap();
        let file = span.file();
        let line = span.line() as u32;
        let column = span.column() as u32;
        let index = self
            .files
            .iter()
            .position(|known| *known == file)
            .unwrap_or_else(|| {
                self.files.push(file);
                self.files.len() - 1
            }) as u8;
        let tree = hidden("__tree");
        quote!(#tree::At(#index, #line, #column))
    }

    fn node(&mut self, span: Span, kind: TokenStream) -> TokenStream {
        let at = self.at(span);
        quote!(Expr(#at, Kind::#kind))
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

    /// Returns the parameter's pattern, and the slot of its type.
    fn param(&mut self, input: &mut FnArg, generics: &syn::Generics) -> (TokenStream, u32) {
        let pattern = match input {
            FnArg::Receiver(receiver) => {
                let is_mutable = receiver.reference.is_none() && receiver.mutability.is_some();
                self.bind(
                    &receiver.self_token.into(),
                    if is_mutable {
                        quote!(Mutable)
                    } else {
                        quote!(Value)
                    },
                )
            }
            FnArg::Typed(input) => match generics::stub(&input.ty, generics, &self.private) {
                Some(stub) => {
                    self.annotated_slot(quote!(()), None);
                    self.closure_pattern(&input.pat, stub)
                }
                None if matches!(&*input.pat, Pat::Ident(name) if name.subpat.is_none() && name.by_ref.is_none()) => {
                    self.irrefutable(&input.pat)
                }
                None => {
                    let pattern = self.irrefutable(&input.pat);
                    // Where a type cannot be written, the bindings' own types are enough.
                    let is_nameable = !input.ty.to_token_stream().to_string().contains("impl ");
                    let ty = if is_nameable {
                        input.ty.to_token_stream()
                    } else {
                        quote!(())
                    };
                    self.annotated_slot(ty, Some(slots::ends(&input.ty).0));
                    pattern
                }
            },
        };
        (pattern, self.slots.len() as u32 - 1)
    }
}

pub fn rewrite(
    private: &TokenStream,
    signature: &mut Signature,
    mut block: Block,
    marker: Option<Marker>,
    home: &Home,
) -> syn::Result<Block> {
    if in_editor() {
        let mut item: Item = parse_quote!(fn f() #block);
        crate::item::strip_markers(&mut item);
        let Item::Fn(function) = item else {
            unreachable!("it was parsed from a function")
        };
        return Ok(*function.block);
    }
    let braces = block.brace_token.span.join();
    let mut body = Body {
        private: private.clone(),
        files: vec![braces.unwrap().file()],
        ..Body::default()
    };
    body.in_unsafe = signature.unsafety.is_some();
    body.visit_signature_mut(signature);
    body.visit_block_mut(&mut block);

    // Items move out of the body, to where the probes see them too.
    let (items, statements) = block
        .stmts
        .into_iter()
        .partition::<Vec<_>, _>(|statement| matches!(statement, Stmt::Item(_)));
    block.stmts = statements;

    let generics = signature.generics.clone();
    let operands = body.operands(signature);
    let (params, param_slots): (Vec<_>, Vec<_>) = signature
        .inputs
        .iter_mut()
        .map(|input| body.param(input, &generics))
        .unzip();
    let open = body.open();
    // Those items hide parameters, which the probes' own names for the parameters do not let them
    // do.
    let closures = body
        .locals
        .iter()
        .filter(|local| local.slot.is_none() && !items.is_empty());
    let (before_items, after_items): (TokenStream, TokenStream) = closures
        .map(|Local { name, binding, .. }| {
            let slot = hidden(&format!("parameter_{binding}"));
            let tie = slots::dead_statement(quote!(#slot.tie(&#name);));
            let check = quote_spanned!(name.span()=> #private::names::unhidden(#slot, &#name););
            (
                quote!(let #slot = #private::witness::Slot::NEW; #tie),
                slots::dead_statement(check),
            )
        })
        .unzip();
    let tree = match marker {
        Some(marker) => {
            let portable = if marker.has_portable_body {
                Some(body.block(&mut block, None))
            } else {
                block.stmts.insert(0, body.ties());
                None
            };
            let intrinsic = marker.intrinsic(private);
            let portable = optional_child(portable);
            let kind = quote!(Intrinsic { intrinsic: #intrinsic, portable: #portable });
            body.node(braces, kind)
        }
        None => body.block(&mut block, None),
    };
    body.check_captures();
    if let Some(errors) = body.errors {
        return Err(errors);
    }

    let first_line = braces.unwrap().line() as u32;
    let indent = braces.unwrap().column().saturating_sub(1);
    let text = braces
        .source_text()
        .map(|text| " ".repeat(indent) + &text)
        .unwrap_or_default();
    let texts = std::iter::once(text).chain(std::iter::repeat(String::new()));
    let sources =
        body.files.iter().zip(texts).map(
            |(file, text)| quote!(Source { file: #file, first_line: #first_line, text: #text }),
        );
    let identity::Identity {
        prologue,
        value: identity,
    } = identity::of(private, signature, home);
    let name = signature.ident.to_string();
    let bindings = &body.names;
    let probes = &body.probes;
    let statements = &block.stmts;
    let (groups, witnesses) = body.declarations();
    let tracer = hidden("tracer");
    let tree_module = hidden("__tree");
    // A result that is no device type is reported where this is.
    let output = if let syn::ReturnType::Type(_, ty) = &signature.output {
        slots::ends(ty).0
    } else {
        braces
    };
    let answer = Ident::new("__answer", output);
    let arguments = quote!(&__TREE, #identity, |#tracer| { #witnesses #tracer.params(&[#(#param_slots),*]); #probes });
    let answered = quote_spanned!(output=> #answer(#arguments));
    let real_body = quote_spanned!(Span::call_site().located_at(braces)=> { #(#statements)* });
    // Under `forbid(unsafe_code)`, even the `allow` would be an error.
    let allow_unsafe = body.has_unsafe.then(|| quote!(#[allow(unsafe_code)]));
    let expansion = quote! {
        #(#items)*
        #after_items
        #groups
        #open
        if !#private::tracing() #real_body else {
        #allow_unsafe
        // Its level changes the wording of an error, which must be the body's for rustc to drop the
        // repeat.
        #[deny(unsafe_op_in_unsafe_fn)]
        #[allow(warnings, overflowing_literals, clippy::all, clippy::pedantic, clippy::restriction)]
        {
            use #private::{answer as #answer, identity::item as __item_of, probe_traits::*, tree as #tree_module};
            static __TREE: #tree_module::Function = {
                use #private::tree::*;
                Function {
                    name: #name, module: ::core::module_path!(), sources: &[#(#sources),*],
                    bindings: &[#(#bindings),*], params: &[#(#params),*], body: #tree,
                }
            };
            #operands
            #answered
        }
        }
    };
    let expansion = if items.is_empty() {
        quote!(#prologue #expansion)
    } else {
        quote!(#prologue #before_items { #expansion })
    };
    Ok(Block {
        brace_token: block.brace_token,
        stmts: vec![verbatim(expansion)],
    })
}

fn verbatim(tokens: TokenStream) -> Stmt {
    Stmt::Item(Item::Verbatim(tokens))
}

/// The pattern under any type annotation.
fn untyped(pattern: &Pat) -> &Pat {
    if let Pat::Type(typed) = pattern {
        &typed.pat
    } else {
        pattern
    }
}
