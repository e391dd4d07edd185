//! A first visit to the body, before the walk. It refuses misplaced attributes, and puts back the
//! brackets that a `macro_rules!` left invisible.

use syn::{
    Attribute, Expr, ExprForLoop, Item, Meta, ReturnType, Signature, Type, parse_quote, visit_mut,
    visit_mut::VisitMut,
};

use super::Body;
use crate::generics;

fn is_unroll(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::Path(path) if path.is_ident("unroll"))
}

/// Whether the expression could be regrouped by an operator beside it.
fn needs_brackets(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Binary(_)
            | Expr::Unary(_)
            | Expr::Reference(_)
            | Expr::Cast(_)
            | Expr::Range(_)
            | Expr::Assign(_)
    )
}

impl VisitMut for Body {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        let path = attribute.path();
        let advice = if path.is_ident("cfg") || path.is_ident("cfg_attr") {
            "`#[cfg]` cannot be used inside a device function; use `if cfg!(..)`, or two functions"
        } else if path.is_ident("comptime") {
            "`#[comptime]` goes on a kernel's parameters; constants pass through device functions \
             as they are"
        } else if path.is_ident("unroll") {
            "`#[unroll]` goes on a `for` loop, and takes no arguments: it unrolls every trip"
        } else {
            return;
        };
        self.error(attribute, advice);
    }

    /// Hides `#[unroll]` from the check above, in the one place where it belongs.
    fn visit_expr_for_loop_mut(&mut self, node: &mut ExprForLoop) {
        let markers: Vec<_> = node.attrs.extract_if(.., |it| is_unroll(it)).collect();
        visit_mut::visit_expr_for_loop_mut(self, node);
        node.attrs.extend(markers);
    }

    fn visit_signature_mut(&mut self, signature: &mut Signature) {
        visit_mut::visit_signature_mut(self, signature);
        if let ReturnType::Type(_, output) = &signature.output
            && matches!(**output, Type::ImplTrait(_))
            && generics::closure_signature(output, &signature.generics).is_some()
        {
            let advice = "a device function cannot return a closure; write the closure in the \
                          caller, or return a struct with a method";
            self.error(output, advice);
        }
    }

    /// An item in the body is host code.
    fn visit_item_mut(&mut self, _: &mut Item) {}

    /// rustc ignores the invisible brackets round a `macro_rules!` argument once they have passed
    /// through an attribute, so `$x * 2` would become `a + b * 2`.
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && needs_brackets(&group.expr)
        {
            let inner = &group.expr;
            *expr = parse_quote!((#inner));
        }
    }
}
