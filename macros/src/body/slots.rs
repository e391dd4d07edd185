//! Ties the types in a body to slots, without changing what the body means or what rustc says about
//! it.
//!
//! A *slot* is a zero-sized value whose type parameter rustc infers (`trace/src/witness.rs`). It
//! is tied to a type in one of four ways:
//!
//! | What has the type | How it is tied | By |
//! |---|---|---|
//! | A value | `Wrap(slot, value).1`, in its place | [`Body::wrap`] |
//! | A binding | `slot.tie(&name)`, in dead code after its statement | [`Body::ties`] |
//! | A place, which must not be moved from | `slot.tie(&place)`, in dead code before the operation that uses it | [`Body::typed_place`] |
//! | The result of an operator or an index, which follows from the operands | By its probe, so that the body needs nothing | [`Body::operation`] |
//!
//! A local shares its binding's slot, and `let name = value` that of its value.
//!
//! *Dead code* is code after `loop {}`. rustc checks its types, and drops it before it checks
//! borrows. Among the probes each slot has a *witness*, which makes placeholders of its type.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Block, Expr, Stmt};

use super::{
    Body, Tree, Untied, hidden,
    known::Known,
    number,
    syntax::{Ends, bare, is_place, is_upper, last_name, verbatim},
    tracer,
};

/// Slots come in tuples of this many, as `witness::Group` does.
const GROUP: u32 = 12;

/// What the walk knows of a slot.
pub struct Slot {
    /// Where its type is reported if that is not a device type. `None` if it holds a function.
    pub span: Option<Span>,
    /// No probe that was added after this many mentions its witness.
    pub needed_until: usize,
    home: Home,
}

/// Where the value of a slot comes from.
enum Home {
    /// The groups that the body and the probes share, at this position among all their slots.
    Shared(u32),
    /// The probes make it, and tie it.
    Probes,
    /// The probes make it, with this type.
    Written(TokenStream),
}

/// The tuples that hold the shared slots.
///
/// Type checking is quadratic in the inference variables that are open at one time. So a group's
/// type stays a single variable until a pattern *opens* it, just before the statement that needs
/// it.
#[derive(Default)]
pub struct Groups {
    /// The number of slots in them all.
    count: u32,
    /// Those that the current statement must open.
    touched: Vec<u32>,
    /// The latest that is sure to be open where the walk is.
    open: Option<u32>,
}

/// The state of [`Groups`] outside a block.
pub struct OuterGroups {
    touched: Vec<u32>,
    open: Option<u32>,
}

impl Groups {
    /// Returns the position of a new slot.
    fn add(&mut self) -> u32 {
        let group = self.count / GROUP;
        if self.open.replace(group) != Some(group) {
            self.touched.push(group);
        }
        self.count += 1;
        self.count - 1
    }

    pub fn enter_block(&mut self) -> OuterGroups {
        OuterGroups {
            touched: std::mem::take(&mut self.touched),
            open: self.open,
        }
    }

    /// rustc may check the rest of the statement before the block, so what the block has opened no
    /// longer counts.
    pub fn leave_block(&mut self, outer: OuterGroups) {
        self.touched.extend(outer.touched);
        self.open = outer.open;
    }
}

/// An expression that has been walked, and whose type has a slot.
pub struct Typed {
    pub tree: Tree,
    pub slot: u32,
    /// The source text that it covers.
    ends: Ends,
    pub is_borrowed: bool,
}

impl Typed {
    /// Its `Witness`, among the probes.
    pub fn witness(&self) -> Ident {
        witness(self.slot)
    }

    /// A placeholder for it. This covers the same source text, so that rustc drops a probe's repeat
    /// of an error.
    pub fn placeholder(&self) -> TokenStream {
        let witness = self.witness();
        if self.is_borrowed {
            let boxed = spanning(quote!(#witness.boxed()), self.ends);
            quote_spanned!(self.ends.first=> *#boxed)
        } else {
            spanning(quote!(#witness.value()), self.ends)
        }
    }

    /// Like [`Typed::placeholder`], for one that the tracer has put in a tuple.
    pub fn placeholder_in(&self, tuple: &Ident, position: u32) -> TokenStream {
        let field = field(position, self.ends.last);
        quote_spanned!(self.ends.first=> (#tuple).#field)
    }
}

/// `value`, as the field of a tuple that covers the source text between `ends`. rustc words its
/// errors about that as it does about a `Wrap`.
pub fn spanning(value: TokenStream, ends: Ends) -> TokenStream {
    let field = field(0, ends.last);
    quote_spanned!(ends.first=> (#value,).#field)
}

/// The name of a tuple's field.
fn field(position: u32, span: Span) -> proc_macro2::Literal {
    let mut name = number(position);
    name.set_span(span);
    name
}

fn group(index: u32) -> Ident {
    hidden(&format!("slots_{index}"))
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
    pub known: Known,
    /// Whether the type that is expected of it must reach inside it, which `Wrap` would prevent.
    passes_expectation: bool,
    /// Whether its type is sure to hold no lifetime, so that it needs no [`Body::link`].
    has_no_lifetime: bool,
}

impl Body {
    pub fn outline(&self, expr: &Expr) -> Outline {
        // `let x = Some(&temporary)` keeps the temporary alive, but not inside a call of `pass`.
        let needs_extension = self.extends_temporaries
            && matches!(bare(expr), Expr::Call(call) if call.args.iter().any(borrows_temporary));
        let known = self.known(expr);
        let has_no_lifetime = match bare(expr) {
            Expr::Lit(_) | Expr::Cast(_) => true,
            Expr::Range(range) => {
                let mut bounds = range.start.iter().chain(&range.end);
                bounds.any(|bound| self.known(bound).number().is_some())
            }
            _ => known.number().is_some(),
        };
        Outline {
            ends: Ends::of_expr(expr),
            known,
            has_no_lifetime,
            passes_expectation: may_coerce_inside(expr) && !needs_extension,
        }
    }

    fn add_slot(&mut self, span: Option<Span>, home: Home) -> u32 {
        self.slots.push(Slot {
            span,
            needed_until: 0,
            home,
        });
        let index = self.latest_slot();
        self.mentioned.push(index);
        index
    }

    /// A new slot for the body to tie. `span` is where its type is reported if that is not a device
    /// type.
    pub fn new_slot(&mut self, span: Span) -> u32 {
        let position = self.groups.add();
        self.add_slot(Some(span), Home::Shared(position))
    }

    /// Like [`Body::new_slot`], for a probe to tie through its witness.
    pub fn probe_slot(&mut self, span: Span) -> u32 {
        self.add_slot(Some(span), Home::Probes)
    }

    /// The slot with this number, as an expression.
    pub fn slot(&self, index: u32) -> TokenStream {
        match &self.slots[index as usize].home {
            Home::Shared(position) => {
                let group = group(position / GROUP);
                let field = number(position % GROUP);
                quote!(#group.#field)
            }
            Home::Probes => quote!(__Slot::NEW),
            Home::Written(ty) => quote!(__Slot::<#ty>::NEW),
        }
    }

    /// The slot that was made last. The walk makes an expression verbatim only by wrapping it, so
    /// this is the slot of a verbatim expression that has just been walked.
    pub fn latest_slot(&self) -> u32 {
        self.slots.len() as u32 - 1
    }

    /// A new slot of a type that is written out.
    pub fn annotated_slot(&mut self, ty: TokenStream, span: Option<Span>) {
        self.add_slot(span, Home::Written(ty));
    }

    /// An expression with the type of a slot, which mentions that slot only in dead code, after
    /// `dead`. A slot that took part in live code would give every value that it meets one
    /// lifetime, and so extend borrows.
    fn link(&self, index: u32, dead: TokenStream) -> TokenStream {
        let slot = self.slot(index);
        quote!({
            #[allow(unreachable_code)]
            if true { __Slot::NEW } else { loop {} #dead #slot }
        })
    }

    /// Ties the value of `expr` to a new slot, and returns that. `dead` is type-checked just before
    /// it, and never runs.
    pub fn wrap(&mut self, expr: &mut Expr, outline: Outline, dead: TokenStream) -> u32 {
        let Ends { first, last } = outline.ends;
        let index = self.new_slot(first);
        let inner = bare(expr);
        let link = if dead.is_empty() && outline.has_no_lifetime {
            self.slot(index)
        } else {
            self.link(index, dead)
        };
        *expr = Expr::Verbatim(if outline.passes_expectation {
            let private = &self.private;
            quote!(#private::witness::pass(#link, #inner))
        } else {
            // An expression that starts in an expansion is located at the attribute, and so is the
            // call of its operator. So the first token must be the user's in every respect.
            let head = Ident::new("__Wrap", first);
            let field = field(1, last);
            quote_spanned!(last=> #head(#link, #inner).#field)
        });
        index
    }

    /// Walks an expression that is used by value, and finds its type. It carries the `dead` code of
    /// its neighbours.
    pub fn typed(&mut self, expr: &mut Expr, dead: TokenStream) -> Typed {
        let outline = self.outline(expr);
        let (tree, slot) = if !dead.is_empty() {
            (self.expr(expr), self.wrap(expr, outline, dead))
        } else if self.is_probed_operation(expr) {
            let (tree, slot) = self.typed_operation(expr, false);
            if !is_place(expr) {
                // rustc's advice depends on an expression's form, which must be its placeholder's.
                let inner = bare(expr);
                *expr = Expr::Verbatim(spanning(quote!(#inner), outline.ends));
            }
            (tree, slot)
        } else {
            let tree = self.expr(expr);
            let slot = match self.local_slot(expr) {
                Some(slot) => slot,
                None if matches!(bare(expr), Expr::Verbatim(_)) => self.latest_slot(),
                None => self.wrap(expr, outline, dead),
            };
            (tree, slot)
        };
        Typed {
            tree,
            slot,
            ends: outline.ends,
            is_borrowed: false,
        }
    }

    /// Whether `expr` is a place that is not part of a temporary.
    fn has_address(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Field(field) => self.has_address(&field.base),
            Expr::Index(index) => self.has_address(&index.expr),
            other => is_place(other) || self.local(other).is_some(),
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
        let ends = Ends::of_expr(expr);
        let (tree, slot) = if self.is_probed_operation(expr) {
            self.typed_operation(expr, is_written)
        } else {
            let index = self.new_slot(ends.first);
            let slot = self.slot(index);
            let place = bare(expr);
            dead.extend(match place {
                // The field may be one of a packed struct, which cannot be borrowed.
                Expr::Field(_) if self.has_address(place) => {
                    quote!(#slot.tie_raw(&raw const #place);)
                }
                _ => quote!(#slot.tie(&#place);),
            });
            (self.place(expr, is_written), index)
        };
        Typed {
            tree,
            slot,
            ends,
            is_borrowed: false,
        }
    }

    /// Like [`Body::typed`], for an operand that is borrowed. It may be unsized, or not `Copy`.
    pub fn borrowed(&mut self, expr: &mut Expr) -> Typed {
        if !is_place(expr) {
            return self.typed(expr, quote!());
        }
        let ends = Ends::of_expr(expr);
        let tree = self.expr(expr);
        let slot = self.new_slot(ends.first);
        let link = self.link(slot, quote!());
        let place = bare(expr);
        let star = quote_spanned!(ends.first=> *);
        let field = field(1, ends.last);
        *expr = Expr::Verbatim(quote_spanned!(ends.last=> #star __Borrowed(#link, &#place).#field));
        Typed {
            tree,
            slot,
            ends,
            is_borrowed: true,
        }
    }

    /// Statements that open the groups which have been touched since the last call.
    pub fn open(&mut self) -> TokenStream {
        if self.in_closure || self.groups.touched.is_empty() {
            // A closure might capture the whole group, in which one slot may hold its own type.
            return TokenStream::new();
        }
        let groups = self.groups.touched.drain(..).map(group);
        quote!(#(let (_, _, _, _, _, _, _, _, _, _, _, _) = #groups;)*)
    }

    /// A statement that ties the bindings made since the last call.
    pub fn ties(&mut self) -> Stmt {
        let mut ties = TokenStream::new();
        for untied in std::mem::take(&mut self.untied) {
            let Untied { name, slot: index } = untied;
            let slot = self.slot(index);
            ties.extend(quote!(#slot.tie(&#name);));
        }
        verbatim(dead_statement(ties))
    }

    /// The statements that declare the shared slots.
    pub fn declare_groups(&self) -> TokenStream {
        let count = self.groups.count;
        let full = (0..count / GROUP).map(group);
        let mut groups = quote!(#(let #full = <_ as __Group>::NEW;)*);
        if !count.is_multiple_of(GROUP) {
            // The rest of the last group must have some type too.
            let last = group(count / GROUP);
            let used = (0..count % GROUP).map(|_| quote!(_));
            let spare = (count % GROUP..GROUP).map(|_| quote!(__Spare));
            groups.extend(quote!(let #last: (#(#used,)* #(#spare,)*) = <_ as __Group>::NEW;));
        }
        groups
    }

    /// A probe that reports a slot's type, and declares its witness. `held_group` is the latest
    /// group that the closure around it has captured.
    pub fn declare_witness(&self, index: u32, held_group: &mut Option<u32>) -> TokenStream {
        let Slot { span, home, .. } = &self.slots[index as usize];
        let mut capture = None;
        if let Home::Shared(position) = home
            && held_group.replace(position / GROUP) != Some(position / GROUP)
        {
            // Otherwise the closure would capture each slot by itself.
            let group = group(position / GROUP);
            capture = Some(quote!(let #group = #group;));
        }
        let tracer = tracer();
        let witness = witness(index);
        let slot = self.slot(index);
        match *span {
            Some(span) if let Some(tag) = &self.foreign => {
                let vetted = quote_spanned!(span=> { #slot }.held::<#tag, _>());
                quote_spanned!(span=> #capture let #witness = #tracer.slot(#vetted);)
            }
            // A kernel's `launch` vets its parameters in these words, so rustc drops that repeat.
            Some(span) if index < self.param_slots => {
                quote_spanned!(span=> #capture let #witness = #tracer.slot({ #slot }.vetted());)
            }
            Some(span) => {
                quote_spanned!(span=> #capture let #witness = { #slot }.witness(#tracer);)
            }
            None => quote!(#capture let #witness = #tracer.skip(#slot);),
        }
    }
}
