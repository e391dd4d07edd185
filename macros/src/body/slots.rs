//! Ties the types in a body to slots, without changing what the body means or what rustc says about
//! it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Index, Stmt, UnOp};

use super::{Body, bare, hidden, verbatim};

/// Slots come in tuples of this many, as `witness::Group` does.
const GROUP: usize = 12;

/// An expression that has been walked, and whose type has a slot.
pub struct Typed {
    pub tree: TokenStream,
    /// Its `Witness`, among the probes.
    pub witness: TokenStream,
    /// A placeholder for it. This covers the same source text, so that rustc drops a probe's repeat
    /// of an error.
    pub placeholder: TokenStream,
}

fn group(index: usize) -> Ident {
    hidden(&format!("slots_{index}"))
}

pub fn slot(index: usize) -> TokenStream {
    let group = group(index / GROUP);
    let field = Index::from(index % GROUP);
    quote!(#group.#field)
}

pub fn witness(slot: usize) -> Ident {
    hidden(&format!("witness_{slot}"))
}

/// The spans of the first and the last token.
pub fn ends(tokens: &impl ToTokens) -> (Span, Span) {
    let mut spans = tokens
        .to_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

pub fn is_place(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Field(_) | Expr::Index(_) => true,
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
        _ => false,
    }
}

/// Whether a reference is taken at a place that the expected type of `expr` would reach, where it
/// may be coerced.
fn may_coerce_inside(expr: &Expr) -> bool {
    let inner = |expr: &Expr| matches!(bare(expr), Expr::Reference(_)) || may_coerce_inside(expr);
    let tail = |block: &syn::Block| matches!(block.stmts.last(), Some(Stmt::Expr(expr, None)) if inner(expr));
    match bare(expr) {
        Expr::Tuple(tuple) => tuple.elems.iter().any(inner),
        Expr::Array(array) => array.elems.iter().any(inner),
        Expr::Reference(reference) => may_coerce_inside(&reference.expr),
        Expr::Call(call) => {
            matches!(&*call.func, Expr::Path(path) if super::is_upper(super::last_name(&path.path)))
                && call.args.iter().any(inner)
        }
        Expr::Block(block) => tail(&block.block),
        Expr::If(branch) => tail(&branch.then_branch),
        Expr::Match(branch) => branch.arms.iter().any(|arm| inner(&arm.body)),
        _ => false,
    }
}

/// What must be known of an expression before the walk changes it, in order to wrap it afterwards.
#[derive(Clone, Copy)]
pub struct Outline {
    pub ends: (Span, Span),
    passes_expectation: bool,
}

impl Body {
    pub fn outline(&self, expr: &Expr) -> Outline {
        let borrows_temporary = |argument: &Expr| match bare(argument) {
            Expr::Reference(reference) => {
                !is_place(&reference.expr) && !matches!(bare(&reference.expr), Expr::Path(_))
            }
            _ => false,
        };
        let needs_extension = self.extends_temporaries
            && matches!(bare(expr), Expr::Call(call) if call.args.iter().any(borrows_temporary));
        Outline {
            ends: ends(expr),
            passes_expectation: may_coerce_inside(expr) && !needs_extension,
        }
    }

    pub fn new_slot(&mut self, span: Option<Span>) -> usize {
        self.touched.insert(self.slots.len() / GROUP);
        self.slots.push(span);
        self.slots.len() - 1
    }

    /// A new slot of a type that is written out.
    pub fn annotated_slot(&mut self, ty: TokenStream, span: Option<Span>) {
        let slot = slot(self.new_slot(span));
        let private = &self.private;
        self.annotations
            .extend(quote!(let _: #private::witness::Slot<#ty> = #slot;));
    }

    /// Ties the value of `expr` to a new slot. `dead` is type-checked just before it, and never
    /// runs.
    ///
    /// A slot that took part in live code would give every value that it meets one lifetime, and so
    /// extend borrows. Code after `loop {}` is checked for types, and gone before it is checked for
    /// borrows.
    pub fn wrap(&mut self, expr: &mut Expr, outline: Outline, dead: TokenStream) -> usize {
        let (first, last) = outline.ends;
        let index = self.new_slot(Some(first));
        let private = &self.private;
        let slot = slot(index);
        let inner = bare(expr);
        let link = if dead.is_empty() && matches!(inner, Expr::Lit(_) | Expr::Cast(_)) {
            slot
        } else {
            quote!({ #[allow(unreachable_code)] if true { #private::witness::Slot::NEW } else { loop {} #dead #slot } })
        };
        *expr = Expr::Verbatim(if outline.passes_expectation {
            quote!(#private::witness::pass(#link, #inner))
        } else {
            let head = self.wrap_path(first);
            quote_spanned!(last=> #head(#link, #inner).1)
        });
        index
    }

    fn wrap_path(&self, span: Span) -> TokenStream {
        let private = self.private.clone().into_iter().map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        let mut tokens: Vec<_> = private.collect();
        // An expression that starts in an expansion is located at the attribute, and so is the call
        // of its operator.
        tokens
            .iter_mut()
            .take_while(|token| token.to_string() == ":")
            .for_each(|colon| colon.set_span(span));
        quote_spanned!(span=> #(#tokens)*::witness::Wrap)
    }

    /// A placeholder that spans `ends`.
    pub fn spanning(&self, value: TokenStream, (first, last): (Span, Span)) -> TokenStream {
        let private = &self.private;
        let head = self.wrap_path(first);
        quote_spanned!(last=> #head(#private::witness::Slot::NEW, #value).1)
    }

    fn finish(&self, tree: TokenStream, witness: TokenStream, outline: Outline) -> Typed {
        Typed {
            tree,
            placeholder: self.spanning(quote!(#witness.value()), outline.ends),
            witness,
        }
    }

    /// Walks an expression that is used by value, and finds its type. It carries the `dead` code of
    /// its neighbours.
    pub fn typed(&mut self, expr: &mut Expr, dead: TokenStream) -> Typed {
        let outline = self.outline(expr);
        let local = self.local_name(expr);
        let tree = self.expr(expr);
        let witness = match local {
            Some(name) if dead.is_empty() => quote!(#name.1),
            // The walk makes an expression verbatim only by wrapping it, which takes the latest
            // slot.
            _ if dead.is_empty() && matches!(bare(expr), Expr::Verbatim(_)) => {
                witness(self.slots.len() - 1).into_token_stream()
            }
            _ => witness(self.wrap(expr, outline, dead)).into_token_stream(),
        };
        self.finish(tree, witness, outline)
    }

    /// Whether `expr` is a place that is not part of a temporary.
    fn has_address(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Field(field) => self.has_address(&field.base),
            Expr::Index(index) => self.has_address(&index.expr),
            other => is_place(other) || self.local_name(other).is_some(),
        }
    }

    /// Like [`Body::typed`], but a place stays a place: a copy of it in `dead` ties its type.
    pub fn typed_place(
        &mut self,
        expr: &mut Expr,
        dead: &mut TokenStream,
        is_written: bool,
    ) -> Typed {
        if !is_place(expr) && !self.is_plain_constant(expr) {
            return self.typed(expr, quote!());
        }
        let outline = self.outline(expr);
        let index = self.new_slot(Some(outline.ends.0));
        let slot = slot(index);
        let place = bare(expr);
        dead.extend(match place {
            // The field may be one of a packed struct, which cannot be borrowed.
            Expr::Field(_) if self.has_address(place) => quote!(#slot.tie_raw(&raw const #place);),
            _ => quote!(#slot.tie(&#place);),
        });
        let tree = self.place(expr, is_written);
        self.finish(tree, witness(index).into_token_stream(), outline)
    }

    /// Like [`Body::typed`], for an operand that is borrowed. It may be unsized, or not `Copy`.
    pub fn borrowed(&mut self, expr: &mut Expr) -> Typed {
        if !is_place(expr) {
            return self.typed(expr, quote!());
        }
        let (first, last) = ends(expr);
        let tree = self.expr(expr);
        let index = self.new_slot(Some(first));
        let private = &self.private;
        let slot = slot(index);
        let witness = witness(index);
        let place = bare(expr);
        let link = quote!({ #[allow(unreachable_code)] if true { #private::witness::Slot::NEW } else { loop {} #slot } });
        let star = quote_spanned!(first=> *);
        *expr = Expr::Verbatim(
            quote_spanned!(last=> #star #private::witness::Borrowed(#link, &#place).1),
        );
        let boxed = self.spanning(quote!(#witness.boxed()), (first, last));
        Typed {
            tree,
            placeholder: quote!(#star #boxed),
            witness: witness.into_token_stream(),
        }
    }

    /// Opens the groups of slots that have been touched since the last call.
    pub fn open(&mut self) -> TokenStream {
        if self.in_closure {
            // It would capture the whole group, in which one slot may hold the closure's own type.
            return TokenStream::new();
        }
        let private = &self.private;
        let groups = std::mem::take(&mut self.touched).into_iter().map(group);
        dead_statement(quote!(#(#private::witness::open(#groups);)*))
    }

    /// A statement that ties the bindings made since the last call.
    pub fn ties(&mut self) -> Stmt {
        let ties: TokenStream = (self.untied.drain(..))
            .map(|(name, index)| (name, slot(index)))
            .map(|(name, slot)| quote!(#slot.tie(&#name);))
            .collect();
        verbatim(dead_statement(ties))
    }

    /// The declarations of the slots, for the body, and of their witnesses, for the probes.
    pub fn declarations(&self) -> (TokenStream, TokenStream) {
        let private = &self.private;
        let tracer = hidden("tracer");
        let count = self.slots.len();
        let groups = (0..count.div_ceil(GROUP)).map(group);
        let spare = (count..count.next_multiple_of(GROUP)).map(slot);
        let witnesses = self.slots.iter().enumerate().map(|(index, span)| {
            let witness = witness(index);
            let slot = slot(index);
            match *span {
                Some(span) => {
                    quote_spanned!(span=> let #witness = #tracer.slot({ #slot }.vetted());)
                }
                None => quote!(let #witness = #tracer.skip(#slot);),
            }
        });
        let annotations = &self.annotations;
        (
            quote!(#(let #groups = <_ as #private::witness::Group>::NEW;)*),
            quote!(#annotations #(#spare.tie(&());)* #(#witnesses)*),
        )
    }
}

pub fn dead_statement(code: TokenStream) -> TokenStream {
    if code.is_empty() {
        code
    } else {
        quote!(#[allow(unreachable_code)] let () = if false { loop {} #code };)
    }
}
