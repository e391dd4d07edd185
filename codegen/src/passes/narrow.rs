//! Does in 32 bits the 64-bit arithmetic that `ranges` has shown to fit. `usize` is 64 bits wide, and a GPU is not.

use super::ranges::Fits;
use crate::{
    build::{Rebuild, rebuild},
    ir::{Compare, Inst, Kernel, Op, Type, Var},
};

pub fn run(kernel: &mut Kernel, fits: &Fits) {
    rebuild(kernel, |copy| {
        let narrow_var = |&fits: &bool| fits.then(|| copy.builder.var(Type::I32, 1));
        let vars: Vec<_> = fits.vars.iter().map(narrow_var).collect();
        copy.block(&copy.old.body, &|inst| narrow(copy, fits, &vars, inst));
    });
}

fn narrow(copy: &Rebuild<'_>, fits: &Fits, vars: &[Option<Var>], inst: &Inst) {
    let (b, low) = (copy.builder, |value| copy.val(value).resize(Type::I32));
    let is_narrow = inst.result.is_some_and(|result| fits.values.get(result.index()) == Some(&true));
    let result = match inst.op {
        Op::Get { var, .. } if let Some(var) = vars[var.index()] => b.get(var, b.u32(0)),
        Op::Set { var, value, .. } if let Some(var) = vars[var.index()] => return b.set(var, b.u32(0), low(value)),
        Op::Compare(op, x, y) if is_narrow => {
            let op = if op == Compare::SLt { Compare::ULt } else { op };
            return copy.define(inst, low(x).compare(op, low(y)));
        }
        Op::Binary(op, x, y) if is_narrow => low(x).binary(op, low(y)),
        Op::Select([condition, x, y]) if is_narrow => copy.val(condition).select(low(x), low(y)),
        Op::Param(index) if is_narrow => b.op(Type::I64, Op::Param(index)).resize(Type::I32),
        _ => return copy.copy(inst, &|inst| narrow(copy, fits, vars, inst)),
    };
    copy.define(inst, result.resize(Type::I64));
}
