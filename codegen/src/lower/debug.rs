//! What the lowering does for the simulator alone: naming memory, and checking for overflow.

use spirl_targets::TargetInternals;
use spirl_trace::tree::Binding;

use super::{
    Flow, Lowerer,
    place::Referent,
    stdlib::{Arithmetic, OnOverflow},
    value::{Num, Value},
};
use crate::{FaultKind, ir::Root};

impl<'b> Lowerer<'b> {
    /// Names a buffer or an allocation after the first variable that refers to it.
    pub fn name_memory(&mut self, binding: Binding, value: &Value<'b>) {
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
    pub fn check_overflow(&mut self, x: Num<'b>, operation: Arithmetic<'b>) -> Flow<()> {
        if !self.target.settings().checks_overflow || self.frame().user.is_some() {
            return Ok(());
        }
        let verb = match operation {
            Arithmetic::Add(_) | Arithmetic::AddSigned(_) | Arithmetic::AddUnsigned(_) => "add",
            Arithmetic::Sub(_) | Arithmetic::SubSigned(_) | Arithmetic::SubUnsigned(_) => {
                "subtract"
            }
            Arithmetic::Mul(_) => "multiply",
            Arithmetic::Neg | Arithmetic::Abs => "negate",
            Arithmetic::Shl(_) => "shift left",
            Arithmetic::Shr(_) => "shift right",
            Arithmetic::Pow(_) => "raise to a power",
            Arithmetic::NextPowerOfTwo => "round up to a power of two",
            // A division is checked in every build.
            Arithmetic::Div(_)
            | Arithmetic::Rem(_)
            | Arithmetic::DivEuclid(_)
            | Arithmetic::RemEuclid(_) => return Ok(()),
        };
        let outcome = self.overflowing(OnOverflow::Plain, x, operation)?;
        let message = format!("attempt to {verb} with overflow");
        self.check(!outcome.overflows, FaultKind::Overflow, &message)
    }
}
