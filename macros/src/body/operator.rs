//! Operators, comparisons and indexing.
//!
//! Each may run an impl of the user's, so each is a site. Its probe applies the same operator to
//! placeholders, if the tracer finds a type of the user's among the operands:
//!
//! ```text
//! if tracer.operator(site, Binary(Add), &[a.index, b.index]) { let _ = a.value() + b.value(); }
//! ```

use std::fmt::Debug;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use spirl_stdlib::{BinaryOp, Comparison, Operator, UnaryOp};
use syn::{BinOp, Expr, ExprBinary, ExprIndex, ExprUnary, UnOp};

use super::{Body, NewSite, slots::Typed, tracer, tree_module};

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

/// The path of a variant of one of the operators' enums, for the tree and for the probes.
fn path_of(enumeration: &str, variant: impl Debug) -> TokenStream {
    let tree = tree_module();
    let enumeration = format_ident!("{enumeration}");
    let variant = format_ident!("{}", format!("{variant:?}"));
    quote!(#tree::#enumeration::#variant)
}

impl Body {
    /// Adds the probe of an operator, and returns its site. `operator` is a variant of `Operator`,
    /// and `copy` applies it to placeholders.
    fn operator_probe(
        &mut self,
        span: Span,
        operator: TokenStream,
        operands: &[&Typed],
        copy: TokenStream,
    ) -> u32 {
        let tracer = tracer();
        let tree = tree_module();
        let operator = quote!(#tree::Operator::#operator);
        let witnesses = operands.iter().map(|operand| &operand.witness);
        let NewSite {
            index,
            announcement,
        } = self.new_site(span);
        self.probes.extend(quote_spanned! {span=>
            if #tracer.operator(#announcement, #operator, &[#(#witnesses.index),*]) {
                let _ = #copy;
            }
        });
        index
    }

    /// `-operand` or `!operand`.
    pub fn unary(&mut self, unary: &mut ExprUnary, span: Span) -> TokenStream {
        let token = unary.op;
        let op = match token {
            UnOp::Neg(_) => UnaryOp::Neg,
            UnOp::Not(_) => UnaryOp::Not,
            _ => return self.error(token, "this operator is not supported in device code"),
        };
        let op = path_of("UnaryOp", op);
        let operand = self.typed(&mut unary.expr, quote!());
        let placeholder = &operand.placeholder;
        let copy = quote!(#token #placeholder);
        let site = self.operator_probe(span, quote!(Unary(#op)), &[&operand], copy);
        let operand = operand.tree;
        quote!(Unary { op: #op, operand: &#operand, site: #site })
    }

    pub fn binary(&mut self, binary: &mut ExprBinary, span: Span) -> TokenStream {
        let token = binary.op;
        match (token, operator(token)) {
            (BinOp::And(_), _) => self.lazy(quote!(And), binary),
            (BinOp::Or(_), _) => self.lazy(quote!(Or), binary),
            (_, Some(Operator::Binary(op))) => self.arithmetic(op, binary, span),
            (_, Some(Operator::Compound(op))) => self.compound(op, binary, span),
            (_, Some(Operator::Compare(comparison))) => {
                self.comparison(comparison, token, &mut binary.left, &mut binary.right, span)
            }
            (_, Some(Operator::Unary(_)) | None) => {
                self.error(token, "this operator is not supported in device code")
            }
        }
    }

    /// `&&` or `||`, which cannot be overloaded.
    fn lazy(&mut self, kind: TokenStream, binary: &mut ExprBinary) -> TokenStream {
        let left = self.expr(&mut binary.left);
        let right = self.expr(&mut binary.right);
        quote!(#kind { left: &#left, right: &#right })
    }

    fn arithmetic(&mut self, op: BinaryOp, binary: &mut ExprBinary, span: Span) -> TokenStream {
        let op = path_of("BinaryOp", op);
        let left = self.typed(&mut binary.left, quote!());
        let right = self.typed(&mut binary.right, quote!());
        let copy = between(&left, binary.op, &right);
        let site = self.operator_probe(span, quote!(Binary(#op)), &[&left, &right], copy);
        let left = left.tree;
        let right = right.tree;
        quote!(Binary { op: #op, left: &#left, right: &#right, site: #site })
    }

    fn compound(&mut self, op: BinaryOp, binary: &mut ExprBinary, span: Span) -> TokenStream {
        let start = self.captures.position();
        let mut dead = TokenStream::new();
        let left = self.typed_place(&mut binary.left, &mut dead, true);
        let writes = self.captures.take_writes(start);
        let right = self.typed(&mut binary.right, dead);
        self.captures.mentions.extend(writes);

        let tracer = tracer();
        let op = path_of("BinaryOp", op);
        let copy = between(&left, binary.op, &right);
        let witnesses = [&left.witness, &right.witness];
        let NewSite {
            index: site,
            announcement,
        } = self.new_site(span);
        self.probes.extend(quote_spanned! {span=>
            if #tracer.compound(
                #announcement,
                #op,
                [#(#witnesses.index),*],
                [#((&&&#witnesses).knowledge()),*],
            ) {
                #copy;
            }
        });
        let left = left.tree;
        let right = right.tree;
        quote!(Compound { op: #op, left: &#left, right: &#right, site: #site })
    }

    /// A comparison borrows its operands, so they stay places.
    pub fn comparison(
        &mut self,
        comparison: Comparison,
        token: BinOp,
        left: &mut Expr,
        right: &mut Expr,
        span: Span,
    ) -> TokenStream {
        let comparison = path_of("Comparison", comparison);
        let left = self.borrowed(left);
        let right = self.borrowed(right);
        let copy = between(&left, token, &right);
        let site = self.operator_probe(span, quote!(Compare(#comparison)), &[&left, &right], copy);
        let left = left.tree;
        let right = right.tree;
        quote!(Compare { comparison: #comparison, left: &#left, right: &#right, site: #site })
    }

    /// `base[index]`.
    pub fn index(&mut self, node: &mut ExprIndex, span: Span, is_written: bool) -> TokenStream {
        let mut dead = TokenStream::new();
        let base = self.typed_place(&mut node.expr, &mut dead, is_written);
        let index = self.typed(&mut node.index, dead);
        let base_witness = &base.witness;
        let index_witness = &index.witness;
        let placeholder = &index.placeholder;
        self.latest_element = quote!((*#base_witness.boxed())[#placeholder]);

        // The borrow is what makes rustc choose between `index` and `index_mut`.
        let mutability = is_written.then(|| quote!(mut));
        let make = Ident::new(if is_written { "writable" } else { "boxed" }, span);
        let borrow = quote_spanned!(span=> &#mutability (*#base_witness.#make()));
        let copy = quote_spanned!(node.bracket_token.span.join()=> #borrow[#placeholder]);

        let private = &self.private;
        let types = quote!(#private::lookup::Indexing(#base_witness.slot(), #index_witness.slot()));
        let question = quote!({ loop {} (&&&&&#types).index_depth() });
        let depth = quote!((if true { #private::lookup::Depth::NEW } else #question).0);

        let tracer = tracer();
        let NewSite {
            index: site,
            announcement,
        } = self.new_site(span);
        self.probes.extend(quote_spanned! {span=>
            if #tracer.index(
                #announcement,
                #is_written,
                #base_witness.index,
                #index_witness.index,
                #depth,
            ) {
                let _ = #copy;
            }
        });
        let base = base.tree;
        let index = index.tree;
        quote!(Index { base: &#base, index: &#index, site: #site })
    }
}

/// An operator between two placeholders.
fn between(left: &Typed, token: BinOp, right: &Typed) -> TokenStream {
    let left = &left.placeholder;
    let right = &right.placeholder;
    quote!(#left #token #right)
}
