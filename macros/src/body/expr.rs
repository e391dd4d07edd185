//! The walk over an expression, and the kinds that need no file of their own: locals, constants,
//! fields and literals of data.

use proc_macro2::{Ident, Span};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprAssign, ExprField, ExprRange, Lit, RangeLimits, UnOp, spanned::Spanned};

use super::{
    Body, Tree,
    captures::Mention,
    number,
    operator::is_operation,
    pattern, slots,
    syntax::{bare, dereferenced, is_all_caps, is_upper, last_name, lone_name, owners},
    tracer,
    tree::NONE,
};

/// Whether this is a literal, perhaps negated. A cast gives one its type, so the two are evaluated
/// together.
pub fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(_) => true,
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

fn is_text(literal: &Lit) -> bool {
    matches!(literal, Lit::Str(_) | Lit::CStr(_) | Lit::Char(_))
}

/// Whether this is made of literals alone. A reference to it is `'static`, but only while it stays
/// in one piece.
fn is_promoted(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Array(array) => array.elems.iter().all(is_promoted),
        Expr::Tuple(tuple) => tuple.elems.iter().all(is_promoted),
        Expr::Repeat(repeat) => is_promoted(&repeat.expr),
        Expr::Lit(literal) => !is_text(&literal.lit),
        other => is_literal(other),
    }
}

impl Body {
    /// Whether `expr` is a local, or a field of one at any depth.
    pub fn is_field_path(&self, expr: &Expr) -> bool {
        if let Expr::Field(field) = bare(expr) {
            self.is_field_path(&field.base)
        } else if let Some(operand) = dereferenced(expr) {
            self.is_field_path(operand)
        } else {
            self.local(expr).is_some()
        }
    }

    /// Whether `expr` names a constant whose type needs no inference. That of an associated
    /// constant may.
    pub fn is_plain_constant(&self, expr: &Expr) -> bool {
        let Expr::Path(path) = bare(expr) else {
            return false;
        };
        let is_associated = path.qself.is_some() || owners(&path.path).any(is_upper);
        is_all_caps(last_name(&path.path)) && !is_associated && self.local(expr).is_none()
    }

    /// Walks an expression that is read, and returns its tree.
    pub fn expr(&mut self, expr: &mut Expr) -> Tree {
        self.place(expr, false)
    }

    /// Walks several, and returns their trees.
    pub fn list<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Vec<Tree> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Walks an expression. `is_written` says that it is assigned to or borrowed mutably.
    pub fn place(&mut self, expr: &mut Expr, is_written: bool) -> Tree {
        if let Some(callable) = self.callable(expr) {
            return callable.tree;
        }
        let outline = self.outline(expr);
        let span = outline.ends.first;
        let kind = match expr {
            Expr::Paren(inner) => return self.place(&mut inner.expr, is_written),
            Expr::Group(inner) => return self.place(&mut inner.expr, is_written),
            Expr::Path(_) if self.local(expr).is_some() => self.local_use(expr, is_written),

            Expr::Lit(literal) if is_text(&literal.lit) => {
                let advice = "device code has no text; use a byte (`b'a'`) or a number";
                return self.error(literal, advice);
            }
            Expr::Path(_) if self.is_plain_constant(expr) => {
                let site = self.constant(span, &*expr, lone_name(expr));
                tree!(Constant(site))
            }
            Expr::Lit(_) | Expr::Path(_) | Expr::Const(_) => self.inferred_constant(expr),
            Expr::Unary(_) if is_literal(expr) => self.inferred_constant(expr),
            Expr::Cast(cast) if is_literal(&cast.expr) => self.inferred_constant(expr),
            Expr::Reference(reference)
                if reference.mutability.is_none() && is_promoted(&reference.expr) =>
            {
                self.inferred_constant(expr)
            }

            Expr::Cast(cast) => {
                let operand = self.expr(&mut cast.expr);
                let slot = self.wrap(expr, outline, quote!());
                self.assume(span, slot, outline.known);
                tree!(Cast { operand, ty: slot })
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let operand = self.place(&mut unary.expr, is_written);
                tree!(Deref(operand))
            }
            _ if self.is_probed_operation(expr) => self.operation(expr, is_written, false),
            _ if is_operation(expr) => self.settled_operation(expr, span, is_written),
            Expr::Binary(binary) => self.binary(binary, span),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Reference(reference) => {
                let is_mutable = reference.mutability.is_some();
                let operand = self.place(&mut reference.expr, is_mutable);
                tree!(Borrow {
                    operand,
                    is_mutable
                })
            }
            Expr::Field(field) => {
                let kind = self.field(field, is_written);
                // Only a field of `global_id()` or its like is known.
                if outline.known.number().is_some() {
                    self.add_assumption(span, self.latest_slot(), tree!(Axes));
                }
                kind
            }

            Expr::Range(range) => {
                let fields = self.range_fields(range, span);
                let slot = self.wrap(expr, outline, quote!());
                tree!(Construct {
                    name: "",
                    ty: slot,
                    fields,
                    rest: NONE
                })
            }
            Expr::Tuple(tuple) => {
                let elements = self.list(&mut tuple.elems);
                tree!(Tuple(elements))
            }
            Expr::Array(array) => {
                let elements = self.list(&mut array.elems);
                tree!(Array(elements))
            }
            Expr::Repeat(repeat) => {
                let element = self.repeated(&mut repeat.expr);
                let slot = self.wrap(expr, outline, quote!());
                let witness = slots::witness(slot);
                let check = quote_spanned!(span=> ({ #witness }).fits_a_stack(););
                self.probe(check);
                tree!(Repeat { element, ty: slot })
            }
            Expr::Struct(literal) => {
                let path = literal.path.clone();
                let fields = literal.fields.iter_mut();
                let fields: Vec<_> = fields.map(|field| self.field_value(field)).collect();
                let rest = literal.rest.as_mut().map(|rest| self.expr(rest));
                let slot = self.wrap(expr, outline, quote!());
                self.check_constructor(&path, quote!({ .. }), slot);
                self.probe_deref(&path, slot);
                let name = last_name(&path).to_string();
                tree!(Construct {
                    name,
                    ty: slot,
                    fields,
                    rest
                })
            }

            Expr::Call(_) => self.call(expr),
            Expr::MethodCall(call) => {
                let span = call.method.span();
                let kind = self.method_call(expr);
                return self.node(span, kind);
            }
            Expr::Macro(_) => return self.macro_call(expr),
            _ => return self.control(expr, span),
        };
        self.node(span, kind)
    }

    fn assign(&mut self, assign: &mut ExprAssign) -> Tree {
        let start = self.captures.position();
        let pattern = self.assignee(&mut assign.left);
        let writes = self.captures.take_writes(start);
        let value = self.expr(&mut assign.right);
        self.captures.mentions.extend(writes);
        tree!(Assign { pattern, value })
    }

    fn field(&mut self, field: &mut ExprField, is_written: bool) -> Tree {
        let is_field_path = self.is_field_path(&field.base);
        let base = self.place(&mut field.base, is_written);
        let name = field.member.to_token_stream().to_string();
        if is_field_path && let Some(mention) = self.captures.mentions.last_mut() {
            mention.fields.push(name.clone());
        }
        tree!(Field { base, name })
    }

    /// The fields of the struct that a range stands for, each as its name and its tree.
    fn range_fields(&mut self, range: &mut ExprRange, span: Span) -> Vec<(&'static str, Tree)> {
        let mut fields = Vec::new();
        if let Some(start) = &mut range.start {
            let start = self.expr(start);
            fields.push(("start", start));
        }
        if let Some(end) = &mut range.end {
            let end = self.expr(end);
            fields.push(("end", end));
        }
        if matches!(range.limits, RangeLimits::Closed(_)) && range.start.is_some() {
            let exhausted = self.constant_node(span, quote!(false));
            fields.push(("exhausted", exhausted));
        }
        fields
    }

    /// One field of a struct literal, as its name and its tree.
    fn field_value(&mut self, field: &mut syn::FieldValue) -> (String, Tree) {
        let name = field.member.to_token_stream().to_string();
        let value = self.expr(&mut field.expr);
        if matches!(field.expr, Expr::Verbatim(_)) {
            // Once its value is wrapped, the shorthand `Point { x }` must be written out.
            field.colon_token.get_or_insert_default();
        }
        (name, value)
    }

    /// `[x; N]` takes a constant that is not `Copy` only while it stays a path or a `const` block.
    fn repeated(&mut self, element: &mut Expr) -> Tree {
        if matches!(element, Expr::Const(_)) {
            self.constant_node(element.span(), &*element)
        } else {
            self.expr(element)
        }
    }

    /// A mention of a local.
    pub fn local_use(&mut self, expr: &Expr, is_written: bool) -> Tree {
        let (Some(name), Some(local)) = (lone_name(bare(expr)), self.local(expr)) else {
            unreachable!("the caller has found a local")
        };
        let binding = local.binding;
        let mention = Mention {
            name: name.clone(),
            binding,
            slot: local.slot,
            fields: Vec::new(),
            is_written,
            method: None,
        };
        self.captures.mentions.push(mention);
        tree!(Local(self.new_use(name, binding)))
    }

    /// Evaluates `value` while tracing, and returns its site. `name` is the name that it is written
    /// as, if it is a lone one.
    pub fn constant(&mut self, span: Span, value: impl ToTokens, name: Option<&Ident>) -> u32 {
        let tracer = tracer();
        let site = self.new_site(span, tree!(Other));
        let number = number(site);
        let method = match &self.foreign {
            Some(tag) => quote_spanned!(span=> held_constant::<#tag, _, _>),
            None => quote_spanned!(span=> constant),
        };
        let probe = quote_spanned! {span=>
            if #tracer.announce(#number) { #tracer.#method(&#value); }
        };
        self.probe(match name {
            Some(name) => self.among_lookalikes(name, probe),
            None => probe,
        });
        site
    }

    /// Like [`Body::constant`], and returns its tree.
    pub fn constant_node(&mut self, span: Span, value: impl ToTokens) -> Tree {
        let site = self.constant(span, value, None);
        self.node(span, tree!(Constant(site)))
    }

    /// A constant whose type may depend on how it is used. The probe's copy shares its slot.
    pub fn inferred_constant(&mut self, expr: &mut Expr) -> Tree {
        let outline = self.outline(expr);
        let span = outline.ends.first;
        let written = expr.clone();
        let slot = self.wrap(expr, outline, quote!());
        if let Some(value) = pattern::number(&written) {
            let site = self.settled_site(span, tree!(Literal { value, ty: slot }));
            return tree!(Constant(site));
        }
        self.assume(span, slot, outline.known);
        let private = &self.private;
        let value = if matches!(written, Expr::Call(_)) {
            quote!(#private::on_host(|| #written))
        } else {
            quote!(#written)
        };
        let slot = self.slot(slot);
        let field = number(1);
        let copy = quote!(__Wrap(#slot, #value).#field);
        tree!(Constant(self.constant(span, copy, lone_name(&written))))
    }
}
