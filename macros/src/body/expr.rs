//! Expressions other than calls and control flow.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    BinOp, Expr, ExprBinary, ExprIndex, ExprStruct, Lit, RangeLimits, UnOp, spanned::Spanned,
};

use super::{
    Body, Local, bare, captures::Mention, hidden, is_all_caps, is_upper, last_name, next,
    optional_child, slots,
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

/// Whether this is made of literals alone. A reference to it is `'static`, but only while it stays
/// in one piece.
fn is_promoted(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Array(array) => array.elems.iter().all(is_promoted),
        Expr::Tuple(tuple) => tuple.elems.iter().all(is_promoted),
        Expr::Repeat(repeat) => is_promoted(&repeat.expr),
        Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_) | Lit::CStr(_) | Lit::Char(_)),
        other => is_literal(other),
    }
}

/// The name of an operator's method, and whether the operator assigns.
fn operator_name(op: BinOp) -> Option<(&'static str, bool)> {
    const NAMES: [(&str, &str); 10] = [
        ("+", "add"),
        ("-", "sub"),
        ("*", "mul"),
        ("/", "div"),
        ("%", "rem"),
        ("&", "bitand"),
        ("|", "bitor"),
        ("^", "bitxor"),
        ("<<", "shl"),
        (">>", "shr"),
    ];
    let text = op.to_token_stream().to_string();
    let plain = text.strip_suffix('=');
    NAMES
        .iter()
        .find(|(symbol, _)| *symbol == plain.unwrap_or(&text))
        .map(|&(_, name)| (name, plain.is_some()))
}

impl Body {
    /// If `expr` may name a local, that name as the probes spell it.
    pub fn local_name(&self, expr: &Expr) -> Option<Ident> {
        let Expr::Path(path) = bare(expr) else {
            return None;
        };
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        self.locals
            .iter()
            .any(|local| local.name == *name)
            .then(|| super::pattern::probe_name(name))
    }

    /// Whether `expr` is a local, or a field of one at any depth.
    pub fn is_field_path(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Field(field) => self.is_field_path(&field.base),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                self.is_field_path(&unary.expr)
            }
            _ => self.local_name(expr).is_some(),
        }
    }

    /// Whether `expr` names a constant whose type needs no inference.
    pub fn is_plain_constant(&self, expr: &Expr) -> bool {
        let Expr::Path(path) = bare(expr) else {
            return false;
        };
        let owned = path.qself.is_some()
            || path
                .path
                .segments
                .iter()
                .rev()
                .skip(1)
                .any(|segment| is_upper(&segment.ident));
        is_all_caps(last_name(&path.path)) && !owned && self.local_name(expr).is_none()
    }

    /// Walks an expression that is read, and returns its tree.
    pub fn expr(&mut self, expr: &mut Expr) -> TokenStream {
        self.place(expr, false)
    }

    pub fn list<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> TokenStream {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#trees),*])
    }

    /// Walks an expression. `is_written` says that it is assigned to or borrowed mutably.
    pub fn place(&mut self, expr: &mut Expr, is_written: bool) -> TokenStream {
        if let Some((tree, _)) = self.callable(expr) {
            return tree;
        }
        let outline = self.outline(expr);
        let span = outline.ends.0;
        let kind = match expr {
            Expr::Paren(inner) => return self.place(&mut inner.expr, is_written),
            Expr::Group(inner) => return self.place(&mut inner.expr, is_written),
            Expr::Path(_) if self.local_name(expr).is_some() => self.local_use(expr, is_written),
            Expr::Lit(literal)
                if matches!(literal.lit, Lit::Str(_) | Lit::CStr(_) | Lit::Char(_)) =>
            {
                return self.error(
                    literal,
                    "device code has no text; use a byte (`b'a'`) or a number",
                );
            }
            Expr::Path(_) if self.is_plain_constant(expr) => {
                let site = self.constant(span, &*expr);
                quote!(Constant(#site))
            }
            Expr::Lit(_) | Expr::Path(_) | Expr::Const(_) => self.inferred_constant(expr),
            Expr::Unary(_) if is_literal(expr) => self.inferred_constant(expr),
            Expr::Cast(cast) if is_literal(&cast.expr) => self.inferred_constant(expr),
            Expr::Cast(cast) => {
                let operand = self.expr(&mut cast.expr);
                let slot = self.wrap(expr, outline, quote!()) as u32;
                quote!(Cast(&#operand, #slot))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let operand = self.place(&mut unary.expr, is_written);
                quote!(Deref(&#operand))
            }
            Expr::Unary(unary) => {
                let op = unary.op;
                let name = if matches!(unary.op, UnOp::Neg(_)) {
                    "neg"
                } else {
                    "not"
                };
                let slots::Typed {
                    tree,
                    witness,
                    placeholder,
                } = self.typed(&mut unary.expr, quote!());
                let site = self.operator_probe(span, name, &[witness], quote!(#op #placeholder));
                quote!(Operator(#name, &[#tree], #site))
            }
            Expr::Binary(binary) => self.binary(binary, span),
            Expr::Assign(assign) => {
                let start = self.captures.mentions.len();
                let target = self.assignee(&mut assign.left);
                let writes = self.captures.take_writes(start);
                let value = self.expr(&mut assign.right);
                self.captures.mentions.extend(writes);
                quote!(Assign(#target, &#value))
            }
            Expr::Reference(reference)
                if reference.mutability.is_none() && is_promoted(&reference.expr) =>
            {
                self.inferred_constant(expr)
            }
            Expr::Reference(reference) => {
                let is_mutable = reference.mutability.is_some();
                let operand = self.place(&mut reference.expr, is_mutable);
                quote!(Borrow(&#operand, #is_mutable))
            }
            Expr::Field(field) => {
                let is_field_path = self.is_field_path(&field.base);
                let base = self.place(&mut field.base, is_written);
                let name = field.member.to_token_stream().to_string();
                if is_field_path && let Some(mention) = self.captures.mentions.last_mut() {
                    mention.fields.push(name.clone());
                }
                quote!(Field(&#base, #name))
            }
            Expr::Index(index) => self.index(index, span, is_written),
            Expr::Range(range) => {
                let bounds = [("start", &mut range.start), ("end", &mut range.end)];
                let bounds = bounds
                    .into_iter()
                    .filter_map(|(name, bound)| Some((name, self.expr(bound.as_mut()?))));
                let mut fields: Vec<_> =
                    bounds.map(|(name, tree)| quote!((#name, #tree))).collect();
                if matches!(range.limits, RangeLimits::Closed(_)) && range.start.is_some() {
                    let site = self.constant(span, quote!(false));
                    let exhausted = self.node(span, quote!(Constant(#site)));
                    fields.push(quote!(("exhausted", #exhausted)));
                }
                let slot = self.wrap(expr, outline, quote!()) as u32;
                quote!(Construct("", #slot, &[#(#fields),*], None))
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
                let slot = slot as u32;
                self.probes
                    .extend(quote_spanned!(span=> ({ #witness }).fits_a_stack();));
                quote!(Repeat(&#element, #slot))
            }
            Expr::Struct(literal) => {
                let path = literal.path.clone();
                let (name, fields, rest) = self.struct_literal(literal);
                let slot = self.wrap(expr, outline, quote!());
                self.check_constructor(&path, quote!({ .. }), slot);
                let slot = slot as u32;
                quote!(Construct(#name, #slot, #fields, #rest))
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

    /// `[x; N]` takes a constant that is not `Copy` only while it stays a path or a `const` block.
    fn repeated(&mut self, element: &mut Expr) -> TokenStream {
        if !matches!(element, Expr::Const(_)) {
            return self.expr(element);
        }
        let site = self.constant(element.span(), &*element);
        self.node(element.span(), quote!(Constant(#site)))
    }

    pub fn local_use(&mut self, expr: &Expr, is_written: bool) -> TokenStream {
        if let Expr::Path(path) = bare(expr)
            && let name = last_name(&path.path).clone()
            && let Some(&Local { binding, slot, .. }) =
                self.locals.iter().rfind(|local| local.name == name)
        {
            self.captures.mentions.push(Mention {
                name,
                binding,
                slot,
                fields: Vec::new(),
                is_written,
                method: None,
            });
        }
        let tracer = hidden("tracer");
        let name = self.local_name(expr);
        let index = next(&mut self.uses);
        self.probes.extend(quote!(#tracer.local(&#name);));
        quote!(Local(#index))
    }

    /// Evaluates `value` while tracing, and returns its site.
    pub fn constant(&mut self, span: Span, value: impl ToTokens) -> u32 {
        let tracer = hidden("tracer");
        let at = self.at(span);
        self.probes
            .extend(quote_spanned!(span=> if #tracer.evaluate(#at) { #tracer.constant(&#value); }));
        next(&mut self.sites)
    }

    /// A constant whose type may depend on how it is used.
    pub fn inferred_constant(&mut self, expr: &mut Expr) -> TokenStream {
        let outline = self.outline(expr);
        let written = expr.clone();
        let private = self.private.clone();
        let slot = slots::slot(self.wrap(expr, outline, quote!()));
        let value = if matches!(written, Expr::Call(_)) {
            quote!(#private::on_host(|| #written))
        } else {
            quote!(#written)
        };
        let site = self.constant(
            outline.ends.0,
            quote!(#private::witness::Wrap(#slot, #value).1),
        );
        quote!(Constant(#site))
    }

    fn struct_literal(&mut self, literal: &mut ExprStruct) -> (String, TokenStream, TokenStream) {
        let fields: Vec<_> = (literal.fields.iter_mut())
            .map(|field| {
                let name = field.member.to_token_stream().to_string();
                let value = self.expr(&mut field.expr);
                if matches!(field.expr, Expr::Verbatim(_)) {
                    field.colon_token.get_or_insert_default();
                }
                quote!((#name, #value))
            })
            .collect();
        let rest = literal.rest.as_mut().map(|rest| self.expr(rest));
        (
            last_name(&literal.path).to_string(),
            quote!(&[#(#fields),*]),
            optional_child(rest),
        )
    }

    fn operator_probe(
        &mut self,
        span: Span,
        name: &str,
        operands: &[TokenStream],
        probe: TokenStream,
    ) -> u32 {
        let tracer = hidden("tracer");
        let at = self.at(span);
        self.probes.extend(
            quote_spanned!(span=> if #tracer.operator(#at, #name, &[#(#operands.index),*]) { let _ = #probe; }),
        );
        next(&mut self.sites)
    }

    fn index(&mut self, index: &mut ExprIndex, span: Span, is_written: bool) -> TokenStream {
        let mut dead = TokenStream::new();
        let base = self.typed_place(&mut index.expr, &mut dead, is_written);
        let slots::Typed {
            tree,
            placeholder,
            witness: position,
        } = self.typed(&mut index.index, dead);
        let (name, mutability) = if is_written {
            ("index_mut", quote!(mut))
        } else {
            ("index", quote!())
        };
        let base_tree = base.tree;
        let witness = base.witness;
        self.latest_element = quote!((*#witness.boxed())[#placeholder]);
        let make = Ident::new(if is_written { "writable" } else { "boxed" }, span);
        let probe = quote_spanned!(span=> &#mutability (*#witness.#make()));
        let probe = quote_spanned!(index.bracket_token.span.join()=> #probe[#placeholder]);
        let tracer = hidden("tracer");
        let at = self.at(span);
        let private = &self.private;
        let indexing = quote!(#private::lookup::Indexing(#witness.slot(), #position.slot()));
        let depth = quote!((if true { #private::lookup::Depth::NEW } else { loop {} (&&&&&#indexing).index_depth() }).0);
        self.probes.extend(quote_spanned! {span=>
            if #tracer.index(#at, #name, [#witness.index, #position.index], #depth) { let _ = #probe; }
        });
        let site = next(&mut self.sites);
        quote!(Index(&#base_tree, &#tree, #site))
    }

    fn binary(&mut self, binary: &mut ExprBinary, span: Span) -> TokenStream {
        let op = binary.op;
        let comparison = match op {
            BinOp::And(_) | BinOp::Or(_) => {
                let left = self.expr(&mut binary.left);
                let right = self.expr(&mut binary.right);
                return if matches!(op, BinOp::And(_)) {
                    quote!(And(&#left, &#right))
                } else {
                    quote!(Or(&#left, &#right))
                };
            }
            BinOp::Eq(_) => "eq",
            BinOp::Ne(_) => "ne",
            BinOp::Lt(_) => "lt",
            BinOp::Le(_) => "le",
            BinOp::Gt(_) => "gt",
            BinOp::Ge(_) => "ge",
            _ => "",
        };
        match operator_name(op) {
            _ if !comparison.is_empty() => {
                self.comparison(comparison, op, &mut binary.left, &mut binary.right, span)
            }
            Some((name, false)) => {
                let left = self.typed(&mut binary.left, quote!());
                let right = self.typed(&mut binary.right, quote!());
                let a = left.placeholder;
                let b = right.placeholder;
                let trees = [left.tree, right.tree];
                let site = self.operator_probe(
                    span,
                    name,
                    &[left.witness, right.witness],
                    quote!(#a #op #b),
                );
                quote!(Operator(#name, &[#(#trees),*], #site))
            }
            Some((name, true)) => {
                let mut dead = TokenStream::new();
                let start = self.captures.mentions.len();
                let left = self.typed_place(&mut binary.left, &mut dead, true);
                let writes = self.captures.take_writes(start);
                let right = self.typed(&mut binary.right, dead);
                self.captures.mentions.extend(writes);
                let tracer = hidden("tracer");
                let at = self.at(span);
                let method = format!("{name}_assign");
                let [a, b] = [left.witness, right.witness];
                let [x, y] = [left.placeholder, right.placeholder];
                self.probes.extend(quote_spanned! {span=>
                    if #tracer.compound(#at, #method, [#a.index, #b.index], [(&&&#a).knowledge(), (&&&#b).knowledge()]) {
                        #x #op #y;
                    }
                });
                let site = next(&mut self.sites);
                let left = left.tree;
                let right = right.tree;
                quote!(Compound(#name, &#left, &#right, #site))
            }
            None => self.error(op, "this operator is not supported in device code"),
        }
    }

    /// A comparison borrows its operands, so they stay places.
    pub fn comparison(
        &mut self,
        name: &str,
        op: BinOp,
        left: &mut Expr,
        right: &mut Expr,
        span: Span,
    ) -> TokenStream {
        let [left, right] = [left, right].map(|operand| self.borrowed(operand));
        let a = left.placeholder;
        let b = right.placeholder;
        let trees = [left.tree, right.tree];
        let site = self.operator_probe(
            span,
            name,
            &[left.witness, right.witness],
            quote!(#a #op #b),
        );
        quote!(Compare(#name, #(&#trees,)* #site))
    }
}
