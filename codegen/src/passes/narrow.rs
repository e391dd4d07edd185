//! Does in 32 bits the 64-bit arithmetic that `ranges` has shown to fit. `usize` is 64 bits wide,
//! and a GPU is not.

use super::ranges::Fits;
use crate::{
    build::{Rebuild, rebuild},
    ir::{Access, Binary, Compare, Inst, Kernel, Op, Param, Root, Type, Value, Var, walk},
};

/// The values that are another plus a constant.
type Sums = rustc_hash::FxHashMap<Value, (Value, u64)>;

pub fn run(kernel: &mut Kernel, fits: &Fits) {
    rebuild(kernel, |copy| {
        let narrow_var = |&fits: &bool| fits.then(|| copy.builder.var(Type::I32, 1));
        let vars: Vec<_> = fits.vars.iter().map(narrow_var).collect();
        let mut sums = Sums::default();
        walk(&copy.old.body, &mut |inst| {
            if let (Op::Binary(Binary::Add, rest, term), Some(sum)) = (&inst.op, inst.result) {
                sums.extend(copy.old.constant(*term).map(|term| (sum, (*rest, term))));
            }
        });
        copy.block(&copy.old.body, &|inst| {
            narrow(copy, fits, &vars, &sums, inst)
        });
    });
}

fn narrow(copy: &Rebuild<'_>, fits: &Fits, vars: &[Option<Var>], sums: &Sums, inst: &Inst) {
    let b = copy.builder;
    let low = |value| copy.val(value).resize(Type::I32);
    let is_narrow = inst
        .result
        .is_some_and(|result| fits.values.get(result.index()) == Some(&true));
    let result = match inst.op {
        Op::Get { var, .. } if let Some(var) = vars[var.index()] => b.get(var, b.u32(0)),
        Op::Set { var, value, .. } if let Some(var) = vars[var.index()] => {
            return b.set(var, b.u32(0), low(value));
        }
        Op::Compare(op, x, y) if is_narrow => {
            let op = if op == Compare::SLt { Compare::ULt } else { op };
            return copy.define(inst, low(x).compare(op, low(y)));
        }
        Op::Binary(op, x, y) if is_narrow => low(x).binary(op, low(y)),
        Op::Select([condition, x, y]) if is_narrow => copy.val(condition).select(low(x), low(y)),
        Op::Param(index) if is_narrow => {
            // Arguments are scarce: some devices allow 128 bytes.
            b.kernel_mut().params[index as usize] = Param::Scalar(Type::I32);
            b.op(Type::I32, Op::Param(index))
        }
        // A constant that is added in 64 bits can become the instruction's immediate offset.
        Op::Load(Access {
            root: Root::Buffer(_),
            offset,
            ..
        })
        | Op::Store(
            Access {
                root: Root::Buffer(_),
                offset,
                ..
            },
            _,
        ) if let Some(&(rest, term)) = sums.get(&offset) => {
            let mut op = copy.op(&inst.op);
            op.access_mut()
                .into_iter()
                .for_each(|access| access.offset = (copy.val(rest) + term).id);
            return copy.replace(inst, op);
        }
        _ => return copy.copy(inst, &|inst| narrow(copy, fits, vars, sums, inst)),
    };
    copy.define(inst, result.resize(Type::I64));
}
