//! Ties the types in a body to slots, without changing what the body means or what rustc says about
//! it.
//!
//! A *slot* is a zero-sized value whose type parameter rustc infers (`trace/src/witness.rs`). The
//! body ties it to a type in one of three ways:
//!
//! | What has the type | How it is tied | By |
//! |---|---|---|
//! | A value | `Wrap(slot, value).1`, in its place | [`Body::wrap`] |
//! | A binding | `slot.tie(&name)`, in dead code after its statement | [`Body::ties`] |
//! | A place, which must not be moved from | `slot.tie(&place)`, in dead code before the operation that uses it | [`Body::typed_place`] |
//!
//! *Dead code* is code after `loop {}`. rustc checks its types, and drops it before it checks
//! borrows. Among the probes each slot has a *witness*, which makes placeholders of its type.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Expr, Index, Stmt};

use super::{
    Body, Untied, hidden,
    syntax::{Ends, bare, is_place, is_upper, last_name, verbatim},
    tracer,
};

/// Slots come in tuples of this many, as `witness::Group` does.
const GROUP: u32 = 12;

/// An expression that has been walked, and whose type has a slot.
pub struct Typed {
    pub tree: TokenStream,
    /// Its `Witness`, among the probes.
    pub witness: TokenStream,
    /// A placeholder for it. This covers the same source text, so that rustc drops a probe's repeat
    /// of an error.
    pub placeholder: TokenStream,
}

fn group(index: u32) -> Ident {
    hidden(&format!("slots_{index}"))
}

/// The slot with this number, as an expression.
pub fn slot(index: u32) -> TokenStream {
    let group = group(index / GROUP);
    let field = Index::from((index % GROUP) as usize);
    quote!(#group.#field)
}

/// The name of a slot's witness.
pub fn witness(slot: u32) -> Ident {
    hidden(&format!("witness_{slot}"))
}

/// A statement that has rustc check the types of `code`, and never runs it.
pub fn dead_statement(code: TokenStream) -> TokenStream {
    if code.is_empty() {
        return code;
    }
    quote!(#[allow(unreachable_code)] let () = if false { loop {} #code };)
}

/// Whether a reference is taken at a place that the expected type of `expr` would reach, where it
/// may be coerced, as in `let x: Option<&[f32]> = Some(&array)`.
fn may_coerce_inside(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Tuple(tuple) => tuple.elems.iter().any(may_coerce),
        Expr::Array(array) => array.elems.iter().any(may_coerce),
        Expr::Reference(reference) => may_coerce_inside(&reference.expr),
        Expr::Call(call) => {
            let is_constructor =
                matches!(&*call.func, Expr::Path(path) if is_upper(last_name(&path.path)));
            is_constructor && call.args.iter().any(may_coerce)
        }
        Expr::Block(block) => tail_may_coerce(&block.block),
        Expr::If(branch) => tail_may_coerce(&branch.then_branch),
        Expr::Match(branch) => branch.arms.iter().any(|arm| may_coerce(&arm.body)),
        _ => false,
    }
}

fn may_coerce(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Reference(_)) || may_coerce_inside(expr)
}

fn tail_may_coerce(block: &Block) -> bool {
    matches!(block.stmts.last(), Some(Stmt::Expr(tail, None)) if may_coerce(tail))
}

fn borrows_temporary(expr: &Expr) -> bool {
    let Expr::Reference(reference) = bare(expr) else {
        return false;
    };
    !is_place(&reference.expr) && !matches!(bare(&reference.expr), Expr::Path(_))
}

/// What must be known of an expression before the walk changes it, in order to wrap it afterwards.
#[derive(Clone, Copy)]
pub struct Outline {
    pub ends: Ends,
    /// Whether the type that is expected of it must reach inside it, which `Wrap` would prevent.
    passes_expectation: bool,
}

impl Body {
    pub fn outline(&self, expr: &Expr) -> Outline {
        // `let x = Some(&temporary)` keeps the temporary alive, but not inside a call of `pass`.
        let needs_extension = self.extends_temporaries
            && matches!(bare(expr), Expr::Call(call) if call.args.iter().any(borrows_temporary));
        Outline {
            ends: Ends::of(expr),
            passes_expectation: may_coerce_inside(expr) && !needs_extension,
        }
    }

    /// `span` is where its type is reported if that is not a device type.
    pub fn new_slot(&mut self, span: Option<Span>) -> u32 {
        self.slots.push(span);
        let index = self.latest_slot();
        self.touched.insert(index / GROUP);
        index
    }

    /// The slot that was made last. The walk makes an expression verbatim only by wrapping it, so
    /// this is the slot of a verbatim expression that has just been walked.
    pub fn latest_slot(&self) -> u32 {
        self.slots.len() as u32 - 1
    }

    /// A new slot of a type that is written out.
    pub fn annotated_slot(&mut self, ty: TokenStream, span: Option<Span>) {
        let slot = slot(self.new_slot(span));
        let private = &self.private;
        self.annotations
            .extend(quote!(let _: #private::witness::Slot<#ty> = #slot;));
    }

    /// An expression with the type of a slot, which mentions that slot only in dead code, after
    /// `dead`. A slot that took part in live code would give every value that it meets one
    /// lifetime, and so extend borrows.
    fn link(&self, index: u32, dead: TokenStream) -> TokenStream {
        let private = &self.private;
        let slot = slot(index);
        quote!({
            #[allow(unreachable_code)]
            if true { #private::witness::Slot::NEW } else { loop {} #dead #slot }
        })
    }

    /// Ties the value of `expr` to a new slot, and returns that. `dead` is type-checked just before
    /// it, and never runs.
    pub fn wrap(&mut self, expr: &mut Expr, outline: Outline, dead: TokenStream) -> u32 {
        let Ends { first, last } = outline.ends;
        let index = self.new_slot(Some(first));
        let inner = bare(expr);
        let has_no_lifetime = matches!(inner, Expr::Lit(_) | Expr::Cast(_));
        let link = if dead.is_empty() && has_no_lifetime {
            slot(index)
        } else {
            self.link(index, dead)
        };
        *expr = Expr::Verbatim(if outline.passes_expectation {
            let private = &self.private;
            quote!(#private::witness::pass(#link, #inner))
        } else {
            let head = self.wrap_path(first);
            quote_spanned!(last=> #head(#link, #inner).1)
        });
        index
    }

    /// The path of `Wrap`, located at `span`.
    fn wrap_path(&self, span: Span) -> TokenStream {
        let mut private = Vec::new();
        let mut is_leading_colon = true;
        for mut token in self.private.clone() {
            // An expression that starts in an expansion is located at the attribute, and so is the
            // call of its operator. So the first tokens must be the user's in every respect.
            is_leading_colon &= token.to_string() == ":";
            if is_leading_colon {
                token.set_span(span);
            } else {
                token.set_span(token.span().located_at(span));
            }
            private.push(token);
        }
        quote_spanned!(span=> #(#private)*::witness::Wrap)
    }

    /// `value`, made to cover the source text between `ends`.
    pub fn spanning(&self, value: TokenStream, ends: Ends) -> TokenStream {
        let private = &self.private;
        let head = self.wrap_path(ends.first);
        quote_spanned!(ends.last=> #head(#private::witness::Slot::NEW, #value).1)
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
            _ if dead.is_empty() && matches!(bare(expr), Expr::Verbatim(_)) => {
                witness(self.latest_slot()).into_token_stream()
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
        let index = self.new_slot(Some(outline.ends.first));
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
        let ends = Ends::of(expr);
        let tree = self.expr(expr);
        let index = self.new_slot(Some(ends.first));
        let private = &self.private;
        let link = self.link(index, quote!());
        let place = bare(expr);
        let star = quote_spanned!(ends.first=> *);
        let tied = quote_spanned!(ends.last=> #star #private::witness::Borrowed(#link, &#place).1);
        *expr = Expr::Verbatim(tied);

        let witness = witness(index);
        let boxed = self.spanning(quote!(#witness.boxed()), ends);
        Typed {
            tree,
            placeholder: quote!(#star #boxed),
            witness: witness.into_token_stream(),
        }
    }

    /// A statement that opens the groups of slots which have been touched since the last call.
    /// `witness::open` says why.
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
        let mut ties = TokenStream::new();
        for untied in self.untied.drain(..) {
            let Untied { name, slot: index } = untied;
            let slot = slot(index);
            ties.extend(quote!(#slot.tie(&#name);));
        }
        verbatim(dead_statement(ties))
    }

    /// The statements that declare the slots, for the body and the probes alike.
    pub fn declare_slots(&self) -> TokenStream {
        let private = &self.private;
        let count = self.slots.len() as u32;
        let groups = (0..count.div_ceil(GROUP)).map(group);
        quote!(#(let #groups = <_ as #private::witness::Group>::NEW;)*)
    }

    /// The first probes, which report each slot's type and declare its witness.
    pub fn declare_witnesses(&self) -> TokenStream {
        let mut probes = self.annotations.clone();
        // The rest of the last group must have some type too.
        let count = self.slots.len() as u32;
        for spare in (count..count.next_multiple_of(GROUP)).map(slot) {
            probes.extend(quote!(#spare.tie(&());));
        }
        let tracer = tracer();
        for (index, span) in (0..count).zip(&self.slots) {
            let witness = witness(index);
            let slot = slot(index);
            probes.extend(match *span {
                Some(span) => {
                    quote_spanned!(span=> let #witness = #tracer.slot(#index, { #slot }.vetted());)
                }
                None => quote!(let #witness = #tracer.skip(#index, #slot);),
            });
        }
        probes
    }
}
