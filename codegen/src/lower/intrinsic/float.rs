//! Conversions between number types, and the device's own approximations.

use spirl_trace::Instance;

use crate::lower::{Flow, Lowerer, value::Value};

impl<'b> Lowerer<'b> {
    pub fn float(&mut self, name: &str, _: &'static Instance, arguments: &[Value<'b>]) -> Flow<Option<Value<'b>>> {
        Ok(match (name, arguments) {
            ("identity", [x]) => Some(x.clone()),
            _ => None,
        })
    }
}
