//! The walk over an expression, and the kinds that need no file of their own: locals, constants,
//! fields and literals of data.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprAssign, ExprField, ExprRange, Lit, RangeLimits, UnOp, spanned::Spanned};

use super::{
    Body, NewSite,
    captures::Mention,
    next, optional_child,
    pattern::probe_name,
    slots,
    syntax::{bare, dereferenced, is_all_caps, is_upper, last_name, owners},
    tracer,
};

/// Whether this is a literal, perhaps negated. A cast gives one its type, so the two are evaluated
/// together.
fn is_literal(expr: &Expr) -> bool {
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
    /// If `expr` may name a local, that name as the probes spell it.
    pub fn local_name(&self, expr: &Expr) -> Option<Ident> {
        let Expr::Path(path) = bare(expr) else {
            return None;
        };
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        self.local(name).map(|_| probe_name(name))
    }

    /// Whether `expr` is a local, or a field of one at any depth.
    pub fn is_field_path(&self, expr: &Expr) -> bool {
        if let Expr::Field(field) = bare(expr) {
            self.is_field_path(&field.base)
        } else if let Some(operand) = dereferenced(expr) {
            self.is_field_path(operand)
        } else {
            self.local_name(expr).is_some()
        }
    }

    /// Whether `expr` names a constant whose type needs no inference. That of an associated
    /// constant may.
    pub fn is_plain_constant(&self, expr: &Expr) -> bool {
        let Expr::Path(path) = bare(expr) else {
            return false;
        };
        let is_associated = path.qself.is_some() || owners(&path.path).any(is_upper);
        is_all_caps(last_name(&path.path)) && !is_associated && self.local_name(expr).is_none()
    }

    /// Walks an expression that is read, and returns its tree.
    pub fn expr(&mut self, expr: &mut Expr) -> TokenStream {
        self.place(expr, false)
    }

    /// Walks several, and returns a slice of their trees.
    pub fn list<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> TokenStream {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#trees),*])
    }

    /// Walks an expression. `is_written` says that it is assigned to or borrowed mutably.
    pub fn place(&mut self, expr: &mut Expr, is_written: bool) -> TokenStream {
        if let Some(callable) = self.callable(expr) {
            return callable.tree;
        }
        let outline = self.outline(expr);
        let span = outline.ends.first;
        let kind = match expr {
            Expr::Paren(inner) => return self.place(&mut inner.expr, is_written),
            Expr::Group(inner) => return self.place(&mut inner.expr, is_written),
            Expr::Path(_) if self.local_name(expr).is_some() => self.local_use(expr, is_written),

            Expr::Lit(literal) if is_text(&literal.lit) => {
                let advice = "device code has no text; use a byte (`b'a'`) or a number";
                return self.error(literal, advice);
            }
            Expr::Path(_) if self.is_plain_constant(expr) => {
                return self.constant_node(span, &*expr);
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
                quote!(Cast { operand: &#operand, ty: #slot })
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let operand = self.place(&mut unary.expr, is_written);
                quote!(Deref(&#operand))
            }
            Expr::Unary(unary) => self.unary(unary, span),
            Expr::Binary(binary) => self.binary(binary, span),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Reference(reference) => {
                let is_mutable = reference.mutability.is_some();
                let operand = self.place(&mut reference.expr, is_mutable);
                quote!(Borrow { operand: &#operand, is_mutable: #is_mutable })
            }
            Expr::Field(field) => self.field(field, is_written),
            Expr::Index(index) => self.index(index, span, is_written),

            Expr::Range(range) => {
                let fields = self.range_fields(range, span);
                let slot = self.wrap(expr, outline, quote!());
                quote!(Construct { name: "", ty: #slot, fields: &[#(#fields),*], rest: None })
            }
            Expr::Tuple(tuple) => {
                let elements = self.list(&mut tuple.elems);
                quote!(Tuple(#elements))
            }
            Expr::Array(array) => {
                let elements = self.list(&mut array.elems);
                quote!(Array(#elements))
            }
            Expr::Repeat(repeat) => {
                let element = self.repeated(&mut repeat.expr);
                let slot = self.wrap(expr, outline, quote!());
                let witness = slots::witness(slot);
                let check = quote_spanned!(span=> ({ #witness }).fits_a_stack(););
                self.probes.extend(check);
                quote!(Repeat { element: &#element, ty: #slot })
            }
            Expr::Struct(literal) => {
                let path = literal.path.clone();
                let fields = literal.fields.iter_mut();
                let fields: Vec<_> = fields.map(|field| self.field_value(field)).collect();
                let rest = optional_child(literal.rest.as_mut().map(|rest| self.expr(rest)));
                let slot = self.wrap(expr, outline, quote!());
                self.check_constructor(&path, quote!({ .. }), slot);
                self.probe_deref(&path, slot);
                let name = last_name(&path).to_string();
                quote!(Construct { name: #name, ty: #slot, fields: &[#(#fields),*], rest: #rest })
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

    fn assign(&mut self, assign: &mut ExprAssign) -> TokenStream {
        let start = self.captures.position();
        let pattern = self.assignee(&mut assign.left);
        let writes = self.captures.take_writes(start);
        let value = self.expr(&mut assign.right);
        self.captures.mentions.extend(writes);
        quote!(Assign { pattern: #pattern, value: &#value })
    }

    fn field(&mut self, field: &mut ExprField, is_written: bool) -> TokenStream {
        let is_field_path = self.is_field_path(&field.base);
        let base = self.place(&mut field.base, is_written);
        let name = field.member.to_token_stream().to_string();
        if is_field_path && let Some(mention) = self.captures.mentions.last_mut() {
            mention.fields.push(name.clone());
        }
        quote!(Field { base: &#base, name: #name })
    }

    /// The fields of the struct that a range stands for, each as its name and its tree.
    fn range_fields(&mut self, range: &mut ExprRange, span: Span) -> Vec<TokenStream> {
        let mut fields = Vec::new();
        if let Some(start) = &mut range.start {
            let start = self.expr(start);
            fields.push(quote!(("start", #start)));
        }
        if let Some(end) = &mut range.end {
            let end = self.expr(end);
            fields.push(quote!(("end", #end)));
        }
        if matches!(range.limits, RangeLimits::Closed(_)) && range.start.is_some() {
            let exhausted = self.constant_node(span, quote!(false));
            fields.push(quote!(("exhausted", #exhausted)));
        }
        fields
    }

    /// One field of a struct literal, as its name and its tree.
    fn field_value(&mut self, field: &mut syn::FieldValue) -> TokenStream {
        let name = field.member.to_token_stream().to_string();
        let value = self.expr(&mut field.expr);
        if matches!(field.expr, Expr::Verbatim(_)) {
            // Once its value is wrapped, the shorthand `Point { x }` must be written out.
            field.colon_token.get_or_insert_default();
        }
        quote!((#name, #value))
    }

    /// `[x; N]` takes a constant that is not `Copy` only while it stays a path or a `const` block.
    fn repeated(&mut self, element: &mut Expr) -> TokenStream {
        if matches!(element, Expr::Const(_)) {
            self.constant_node(element.span(), &*element)
        } else {
            self.expr(element)
        }
    }

    /// A mention of a local. The probes mention it too, so that it is rustc which resolves the
    /// name.
    pub fn local_use(&mut self, expr: &Expr, is_written: bool) -> TokenStream {
        if let Expr::Path(path) = bare(expr)
            && let name = last_name(&path.path)
            && let Some(local) = self.local(name)
        {
            let mention = Mention {
                name: name.clone(),
                binding: local.binding,
                slot: local.slot,
                fields: Vec::new(),
                is_written,
                method: None,
            };
            self.captures.mentions.push(mention);
        }
        let tracer = tracer();
        let name = self.local_name(expr);
        let index = next(&mut self.use_count);
        self.probes.extend(quote!(#tracer.local(#index, &#name);));
        quote!(Local(#index))
    }

    /// Evaluates `value` while tracing, and returns its site.
    pub fn constant(&mut self, span: Span, value: impl ToTokens) -> u32 {
        let tracer = tracer();
        let NewSite {
            index,
            announcement,
        } = self.new_site(span);
        self.probes.extend(quote_spanned! {span=>
            if #tracer.announce(#announcement) { #tracer.constant(&#value); }
        });
        index
    }

    /// Like [`Body::constant`], and returns its tree.
    pub fn constant_node(&mut self, span: Span, value: impl ToTokens) -> TokenStream {
        let site = self.constant(span, value);
        self.node(span, quote!(Constant(#site)))
    }

    /// A constant whose type may depend on how it is used. The probe's copy shares its slot.
    pub fn inferred_constant(&mut self, expr: &mut Expr) -> TokenStream {
        let outline = self.outline(expr);
        let written = expr.clone();
        let slot = slots::slot(self.wrap(expr, outline, quote!()));
        let private = &self.private;
        let value = if matches!(written, Expr::Call(_)) {
            quote!(#private::on_host(|| #written))
        } else {
            quote!(#written)
        };
        let copy = quote!(#private::witness::Wrap(#slot, #value).1);
        let site = self.constant(outline.ends.first, copy);
        quote!(Constant(#site))
    }
}
