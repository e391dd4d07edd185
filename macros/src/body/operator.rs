//! Operators, comparisons and indexing.
//!
//! Each may run an impl of the user's, so each is a site. Its probe applies the same operator to
//! placeholders, if the tracer finds a type of the user's among the operands:
//!
//! ```text
//! if let Some(operands) = tracer.binary(site, a, b) { result.eat(operands.0 + operands.1); }
//! ```
//!
//! That also gives the result's slot its type, where anything needs it. An operator on what are
//! known to be numbers has no probe (`known`).

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use spirl_stdlib::{BinaryOp, Comparison, Operator, UnaryOp};
use syn::{BinOp, Expr, ExprBinary, ExprIndex, ExprUnary, UnOp};

use super::{
    Body, Tree,
    expr::is_literal,
    hidden, number,
    slots::{self, Typed},
    syntax::{bare, bare_mut, first_span},
    tracer,
};

/// The overloadable operator that a token stands for.
fn operator(token: BinOp) -> Option<Operator> {
    use Operator::{Binary, Compare, Compound};

    Some(match token {
        BinOp::Add(_) => Binary(BinaryOp::Add),
        BinOp::Sub(_) => Binary(BinaryOp::Sub),
        BinOp::Mul(_) => Binary(BinaryOp::Mul),
        BinOp::Div(_) => Binary(BinaryOp::Div),
        BinOp::Rem(_) => Binary(BinaryOp::Rem),
        BinOp::BitAnd(_) => Binary(BinaryOp::BitAnd),
        BinOp::BitOr(_) => Binary(BinaryOp::BitOr),
        BinOp::BitXor(_) => Binary(BinaryOp::BitXor),
        BinOp::Shl(_) => Binary(BinaryOp::Shl),
        BinOp::Shr(_) => Binary(BinaryOp::Shr),
        BinOp::AddAssign(_) => Compound(BinaryOp::Add),
        BinOp::SubAssign(_) => Compound(BinaryOp::Sub),
        BinOp::MulAssign(_) => Compound(BinaryOp::Mul),
        BinOp::DivAssign(_) => Compound(BinaryOp::Div),
        BinOp::RemAssign(_) => Compound(BinaryOp::Rem),
        BinOp::BitAndAssign(_) => Compound(BinaryOp::BitAnd),
        BinOp::BitOrAssign(_) => Compound(BinaryOp::BitOr),
        BinOp::BitXorAssign(_) => Compound(BinaryOp::BitXor),
        BinOp::ShlAssign(_) => Compound(BinaryOp::Shl),
        BinOp::ShrAssign(_) => Compound(BinaryOp::Shr),
        BinOp::Eq(_) => Compare(Comparison::Eq),
        BinOp::Ne(_) => Compare(Comparison::Ne),
        BinOp::Lt(_) => Compare(Comparison::Lt),
        BinOp::Le(_) => Compare(Comparison::Le),
        BinOp::Gt(_) => Compare(Comparison::Gt),
        BinOp::Ge(_) => Compare(Comparison::Ge),
        _ => return None,
    })
}

/// The operator that `-` or `!` stands for.
fn unary_op(token: UnOp) -> UnaryOp {
    match token {
        UnOp::Neg(_) => UnaryOp::Neg,
        _ => UnaryOp::Not,
    }
}

/// Whether this is an index, or an operator whose result's type follows from those of its operands.
pub fn is_operation(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Index(_) => true,
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && !is_literal(expr),
        Expr::Binary(binary) => matches!(operator(binary.op), Some(Operator::Binary(_))),
        _ => false,
    }
}

/// An operation whose operands have been walked.
struct Operation {
    kind: Tree,
    /// The condition that announces its site, and holds if the probe is to go on.
    announcement: TokenStream,
    /// The same operation on placeholders.
    copy: TokenStream,
}

impl Body {
    /// Walks what [`is_operation`] accepts, and returns the kind of its node. If the type of its
    /// result `is_needed`, the latest slot then has that.
    pub fn operation(&mut self, expr: &mut Expr, is_written: bool, is_needed: bool) -> Tree {
        let span = first_span(expr);
        let is_place = matches!(expr, Expr::Index(_));
        let Operation {
            kind,
            announcement,
            copy,
        } = match expr {
            Expr::Index(index) => self.index(index, span, is_written),
            Expr::Unary(unary) => self.unary(unary, span),
            Expr::Binary(binary) => self.arithmetic(binary, span),
            _ => unreachable!("the caller has matched an operation"),
        };
        let result = is_needed.then(|| slots::witness(self.probe_slot(span)));
        let run = match result {
            Some(result) if is_place => quote!(#result.tie(#copy);),
            Some(result) => quote!(#result.eat(#copy);),
            None => quote_spanned!(span=> let _ = #copy;),
        };
        self.probe(quote_spanned!(span=> if #announcement { #run }));
        kind
    }

    /// Walks an operation that needs no probe, and returns the kind of its node.
    pub fn settled_operation(&mut self, expr: &mut Expr, span: Span, is_written: bool) -> Tree {
        match expr {
            Expr::Index(node) => {
                let base = self.place(&mut node.expr, is_written);
                let index = self.expr(&mut node.index);
                let site = self.settled_site(span, tree!(Builtin));
                tree!(Index { base, index, site })
            }
            Expr::Unary(node) => {
                let operand = self.expr(&mut node.expr);
                let site = self.settled_site(span, tree!(Builtin));
                tree!(Unary {
                    op: unary_op(node.op),
                    operand,
                    site
                })
            }
            Expr::Binary(node) if let Some(Operator::Binary(op)) = operator(node.op) => {
                let left = self.expr(&mut node.left);
                let right = self.expr(&mut node.right);
                let site = self.settled_site(span, tree!(Builtin));
                tree!(Binary {
                    op,
                    left,
                    right,
                    site
                })
            }
            _ => unreachable!("the caller has matched an operation"),
        }
    }

    /// Walks an operation, and returns its tree and the slot of its result.
    pub fn typed_operation(&mut self, expr: &mut Expr, is_written: bool) -> (Tree, u32) {
        let expr = bare_mut(expr);
        let span = first_span(expr);
        let kind = self.operation(expr, is_written, true);
        (self.node(span, kind), self.latest_slot())
    }

    /// Gives a site to an operator with two operands, and returns that with the condition that
    /// announces it and with its copy.
    fn between(
        &mut self,
        span: Span,
        operator: Operator,
        token: BinOp,
        [left, right]: [&Typed; 2],
    ) -> (u32, TokenStream, TokenStream) {
        let operands = vec![left.slot, right.slot];
        let site = self.new_site(span, tree!(Operator { operator, operands }));
        let tracer = tracer();
        let number = number(site);
        if left.is_borrowed || right.is_borrowed {
            let announcement = quote_spanned!(span=> #tracer.operator(#number));
            let left = left.placeholder();
            let right = right.placeholder();
            return (site, announcement, quote!(#left #token #right));
        }

        let tuple = hidden("operands");
        let a = left.witness();
        let b = right.witness();
        let announcement = if matches!(operator, Operator::Compound(_)) {
            quote_spanned!(span=> let __Some(mut #tuple) = (#a, #b).compound(#tracer, #number))
        } else {
            quote_spanned!(span=> let __Some(#tuple) = #tracer.binary(#number, #a, #b))
        };
        let left = left.placeholder_in(&tuple, 0);
        let right = right.placeholder_in(&tuple, 1);
        (site, announcement, quote!(#left #token #right))
    }

    /// `-operand` or `!operand`.
    fn unary(&mut self, unary: &mut ExprUnary, span: Span) -> Operation {
        let token = unary.op;
        let op = unary_op(token);
        let operand = self.typed(&mut unary.expr, quote!());
        let operator = Operator::Unary(op);
        let site = self.new_site(
            span,
            tree!(Operator {
                operator,
                operands: vec![operand.slot]
            }),
        );
        let tracer = tracer();
        let number = number(site);
        let placeholder = operand.placeholder();
        Operation {
            kind: tree!(Unary {
                op,
                operand: operand.tree,
                site
            }),
            announcement: quote_spanned!(span=> #tracer.operator(#number)),
            copy: quote!(#token #placeholder),
        }
    }

    fn arithmetic(&mut self, binary: &mut ExprBinary, span: Span) -> Operation {
        let Some(operator @ Operator::Binary(op)) = operator(binary.op) else {
            unreachable!("the caller has matched an operation")
        };
        let left = self.typed(&mut binary.left, quote!());
        let right = self.typed(&mut binary.right, quote!());
        let (site, announcement, copy) = self.between(span, operator, binary.op, [&left, &right]);
        Operation {
            copy,
            kind: tree!(Binary {
                op,
                left: left.tree,
                right: right.tree,
                site
            }),
            announcement,
        }
    }

    /// Walks a binary operator that is not an [operation](is_operation).
    pub fn binary(&mut self, binary: &mut ExprBinary, span: Span) -> Tree {
        let token = binary.op;
        let ExprBinary { left, right, .. } = binary;
        match (token, operator(token)) {
            (BinOp::And(_), _) => tree!(And {
                left: self.expr(left),
                right: self.expr(right)
            }),
            (BinOp::Or(_), _) => tree!(Or {
                left: self.expr(left),
                right: self.expr(right)
            }),
            (_, Some(Operator::Compound(op))) => self.compound(op, binary, span),
            (_, Some(Operator::Compare(comparison))) => {
                self.comparison(comparison, token, left, right, span)
            }
            _ => self.error(token, "this operator is not supported in device code"),
        }
    }

    fn compound(&mut self, op: BinaryOp, binary: &mut ExprBinary, span: Span) -> Tree {
        let start = self.captures.position();
        if self.are_numbers(&binary.left, &binary.right) {
            let left = self.place(&mut binary.left, true);
            let writes = self.captures.take_writes(start);
            let right = self.expr(&mut binary.right);
            self.captures.mentions.extend(writes);
            let site = self.settled_site(span, tree!(Primitive));
            return tree!(Compound {
                op,
                left,
                right,
                site
            });
        }

        let mut dead = TokenStream::new();
        let left = self.typed_place(&mut binary.left, &mut dead, true);
        let writes = self.captures.take_writes(start);
        let right = self.typed(&mut binary.right, dead);
        self.captures.mentions.extend(writes);

        let operator = Operator::Compound(op);
        let (site, announcement, copy) = self.between(span, operator, binary.op, [&left, &right]);
        self.probe(quote_spanned!(span=> if #announcement { #copy; }));
        tree!(Compound {
            op,
            left: left.tree,
            right: right.tree,
            site
        })
    }

    /// A comparison borrows its operands, so they stay places.
    pub fn comparison(
        &mut self,
        comparison: Comparison,
        token: BinOp,
        left: &mut Expr,
        right: &mut Expr,
        span: Span,
    ) -> Tree {
        if self.are_numbers(left, right) {
            let left = self.expr(left);
            let right = self.expr(right);
            let site = self.settled_site(span, tree!(Builtin));
            return tree!(Compare {
                comparison,
                left,
                right,
                site
            });
        }

        let left = self.borrowed(left);
        let right = self.borrowed(right);
        let operator = Operator::Compare(comparison);
        let (site, announcement, copy) = self.between(span, operator, token, [&left, &right]);
        self.probe(quote_spanned!(span=> if #announcement { let _ = #copy; }));
        tree!(Compare {
            comparison,
            left: left.tree,
            right: right.tree,
            site
        })
    }

    /// `base[index]`.
    fn index(&mut self, node: &mut ExprIndex, span: Span, is_written: bool) -> Operation {
        let mut dead = TokenStream::new();
        let base = self.typed_place(&mut node.expr, &mut dead, is_written);
        let index = self.typed(&mut node.index, dead);
        let base_witness = base.witness();
        let index_witness = index.witness();
        let tuple = hidden("operands");
        let placeholder = index.placeholder_in(&tuple, 0);
        self.latest_element = Some([base.slot, index.slot]);

        // The borrow is what makes rustc choose between `index` and `index_mut`.
        let mutability = is_written.then(|| quote!(mut));
        let make = Ident::new(if is_written { "writable" } else { "boxed" }, span);
        let borrow = quote_spanned!(span=> &#mutability (*(#base_witness).#make()));
        let copy = quote_spanned!(node.bracket_token.span.join()=> #borrow[#placeholder]);

        let syntax = tree!(Index {
            is_written,
            base: base.slot,
            index: index.slot
        });
        let site = self.new_site(span, syntax);
        let tracer = tracer();
        let number = number(site);
        let announcement = quote_spanned! {span=>
            let __Some(#tuple) = (&mut (#base_witness, #index_witness)).indexed(#tracer, #number)
        };
        Operation {
            kind: tree!(Index {
                base: base.tree,
                index: index.tree,
                site
            }),
            announcement,
            copy,
        }
    }
}
