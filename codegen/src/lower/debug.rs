//! What the lowering does for the simulator alone: naming memory, and checking for overflow.

use super::{
    Flow, Lowerer,
    place::Referent,
    value::{Num, Value},
};
use crate::{FaultKind, build::Val, ir::Root};
use spirl_targets::TargetInternals;

impl<'b> Lowerer<'b> {
    /// Names a buffer or an allocation after the first variable that refers to it.
    pub fn name_memory(&mut self, binding: u32, value: &Value<'b>) {
        let Value::Ref(place) = value else { return };
        let [Referent::Memory(root, ..)] = place.referents[..] else {
            return;
        };
        let name = self.frame().instance.function.bindings[binding as usize];
        let mut kernel = self.b.kernel_mut();
        match root {
            Root::Buffer(index) => kernel.buffer_names.entry(index).or_insert(name),
            Root::Shared(index) => kernel.shared[index as usize].name.get_or_insert(name),
        };
    }

    /// Where the target asks for it, makes a fault of what would panic in a debug build. spirl's
    /// own code is exempt.
    pub fn check_overflow(&mut self, name: &str, x: Num<'b>, y: Option<Val<'b>>) -> Flow<()> {
        if !self.target.settings().checks_overflow || !x.ty.is_int() || self.frame().user.is_some()
        {
            return Ok(());
        }
        let verb = match name {
            "add" => "add",
            "sub" => "subtract",
            "mul" => "multiply",
            "neg" | "abs" => "negate",
            "shl" => "shift left",
            "shr" => "shift right",
            "pow" => "raise to a power",
            "next_power_of_two" => "round up to a power of two",
            _ => return Ok(()),
        };
        let Some((_, overflows)) = self.overflowing(name, x, y, false)? else {
            return Ok(());
        };
        self.check(
            !overflows,
            FaultKind::Overflow,
            &format!("attempt to {verb} with overflow"),
        )
    }
}
