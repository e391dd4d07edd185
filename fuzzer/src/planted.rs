//! Faulty passes, which show that the fuzzer finds faults and that the reducer shrinks them.

use spirl_codegen::ir::{Binary, Compare, Convert, Kernel, Op, Type, walk, walk_mut};

/// A pass with a fault. It runs before the compiler's own, and the oracle does not see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Planted {
    /// Takes `x <= c` for `x < c` on signed 16-bit integers.
    Comparison,
    /// Extends a 32-bit integer with zeros where it should extend the sign.
    Extension,
    /// Drops the barriers.
    Barriers,
    /// Drops the checks.
    Checks,
    /// Ends the process at a signed 8-bit division, as a driver's compiler may.
    Crash,
    /// Never returns from one.
    Hang,
}

impl Planted {
    pub(crate) fn run(self, kernel: &mut Kernel) {
        let mut body = std::mem::take(&mut kernel.body);
        let mut divides_bytes = false;
        walk(&body, &mut |inst| {
            divides_bytes |=
                matches!(inst.op, Op::Binary(Binary::SDiv, x, _) if kernel.ty(x) == Type::I8);
        });
        match self {
            Self::Crash if divides_bytes => std::process::abort(),
            Self::Hang if divides_bytes => loop {
                std::thread::park();
            },
            _ => {}
        }
        walk_mut(&mut body, &mut |inst| {
            if let Some(op) = self.rewrite(kernel, &inst.op) {
                inst.op = op;
            }
        });
        kernel.body = body;
    }

    fn rewrite(self, kernel: &mut Kernel, op: &Op) -> Option<Op> {
        match (self, op) {
            (Self::Comparison, &Op::Compare(Compare::SLe, x, y))
                if kernel.ty(x) == Type::I16 && kernel.constant(y).is_some() =>
            {
                Some(Op::Compare(Compare::SLt, x, y))
            }
            (Self::Extension, &Op::Convert(Convert::Signed, x)) if kernel.ty(x) == Type::I32 => {
                Some(Op::Convert(Convert::Unsigned, x))
            }
            (Self::Barriers, Op::Barrier(_)) | (Self::Checks, Op::Check(..)) => {
                Some(Op::Block(kernel.add_label(), Vec::new()))
            }
            _ => None,
        }
    }
}
