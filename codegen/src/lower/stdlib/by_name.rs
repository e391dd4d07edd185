//! The operations that a subgroup's `combine` asks for by the names of their methods.

use spirl_trace::{
    StdCallee, Type,
    stdlib::{BinaryOp, Family},
};

use crate::lower::{Flow, Lowerer, place::Place, value::Value};

impl<'b> Lowerer<'b> {
    pub fn std_method(
        &mut self,
        name: &str,
        receiver: Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let callee = match (BinaryOp::named(name), Family::Order.find(name)) {
            (Some(op), _) => StdCallee::Binary(op),
            (None, Some(row)) => StdCallee::Listed(row.function),
            (None, None) => return self.broken("an operator, `min` or `max`"),
        };
        let operands = [&[self.read(&receiver)?], arguments].concat();
        self.call_std_by_path(callee, &operands, output)
    }
}
