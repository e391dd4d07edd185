//! Arguments that are *pipelines*: iterators with a closure in them, such as `x.iter().map(f)`.
//!
//! No placeholder can be made of one. The lowering follows an iterator by its value and not by its
//! type, so the probe passes an empty iterator of the same items in its place, and the callee's
//! instance for that serves. Syntax only suggests a pipeline, and rustc has the last word.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use spirl_stdlib::{Row, StdFn};
use syn::Expr;

use super::{
    Body,
    method::may_be,
    slots::Typed,
    syntax::{bare, last_name},
};
use crate::twin::declared;

fn is_iterators(row: &Row) -> bool {
    matches!(row.function, StdFn::Iterator(_))
}

/// Whether the function is declared to return an iterator, and to promise nothing more of it.
fn returns_iterator(function: &Ident) -> bool {
    let signature = declared(function).unwrap_or_default();
    let Some((_, bounds)) = signature.split_once("-> impl Iterator") else {
        return false;
    };
    let mut others = bounds.split('+').skip(1).map(str::trim_start);
    others.all(|bound| bound.starts_with('\'') || bound.starts_with("use<"))
}

impl Body {
    /// Whether an expression, which has not been walked, looks like a pipeline.
    pub fn is_pipeline(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::MethodCall(call) => {
                let mut operands = call.args.iter().chain([&*call.receiver]);
                may_be(&call.method, |row| is_iterators(row) && row.holds_closure)
                    || (may_be(&call.method, is_iterators)
                        && operands.any(|operand| self.is_pipeline(operand)))
            }
            Expr::Call(call) if let Expr::Path(function) = bare(&call.func) => {
                let name = last_name(&function.path);
                may_be(name, |row| row.holds_closure) || returns_iterator(name)
            }
            _ => self
                .local(expr)
                .is_some_and(|local| self.pipelines.contains(&local.binding)),
        }
    }

    /// What a probe passes for an argument that looks like a pipeline.
    pub fn pipeline_placeholder(&self, argument: &Typed) -> TokenStream {
        let private = &self.private;
        let witness = argument.witness();
        quote!({
            use #private::lookup::leads::ladders::*;
            *(&&&#witness).stand_in()
        })
    }
}
