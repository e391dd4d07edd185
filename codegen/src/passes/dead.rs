//! Drops what cannot affect memory or raise a fault: values, variables, workgroup memory and empty
//! constructs.

use crate::ir::{Block, Effect, Inst, Kernel, Op, Root, Value, walk, walk_mut};

pub fn run(kernel: &mut Kernel) {
    // An `if` goes only once its arms are empty, which may free its condition in turn.
    for _ in 0..3 {
        let (values, vars) = mark(kernel);
        if !sweep(&mut kernel.body, &values, &vars) {
            break;
        }
    }
    drop_unused_memory(kernel);
}

fn is_removable(op: &Op) -> bool {
    if let Op::Intrinsic(call) = op {
        return call.effect() != Effect::Writes;
    }
    op.is_pure()
        || matches!(
            op,
            Op::Get { .. } | Op::Load(_) | Op::MatrixLoad(_) | Op::Any(_) | Op::Shuffle { .. }
        )
}

/// Which values and which variables are needed.
fn mark(kernel: &Kernel) -> (Vec<bool>, Vec<bool>) {
    let mut definitions: Vec<Option<&Op>> = vec![None; kernel.values.len()];
    let mut sets: Vec<Vec<&Op>> = vec![Vec::new(); kernel.vars.len()];
    let mut pending: Vec<Value> = Vec::new();
    walk(&kernel.body, &mut |inst| match (&inst.op, inst.result) {
        (Op::Set { var, .. }, _) => sets[var.index()].push(&inst.op),
        (op, Some(result)) if is_removable(op) => definitions[result.index()] = Some(op),
        (op, _) => op.operands(|operand| pending.push(operand)),
    });
    let mut values = vec![false; kernel.values.len()];
    let mut vars = vec![false; kernel.vars.len()];
    while let Some(value) = pending.pop() {
        values[value.index()] = true;
        let Some(op) = definitions[value.index()].take() else {
            continue;
        };
        op.operands(|operand| pending.push(operand));
        if let Op::Get { var, .. } = op {
            vars[var.index()] = true;
            sets[var.index()]
                .drain(..)
                .for_each(|set| set.operands(|operand| pending.push(operand)));
        }
    }
    (values, vars)
}

/// Returns whether an `if` went.
fn sweep(block: &mut Block, values: &[bool], vars: &[bool]) -> bool {
    let mut freed = false;
    block.retain_mut(|Inst { op, result, .. }| {
        op.blocks_mut()
            .for_each(|nested| freed |= sweep(nested, values, vars));
        match op {
            Op::Set { var, .. } => vars[var.index()],
            Op::If { .. } | Op::Block(..) if op.blocks().all(Vec::is_empty) => {
                freed = true;
                false
            }
            _ => !is_removable(op) || result.is_some_and(|result| values[result.index()]),
        }
    });
    freed
}

fn drop_unused_memory(kernel: &mut Kernel) {
    let all = std::mem::take(&mut kernel.shared);
    let mut kept = vec![None; all.len()];
    walk_mut(&mut kernel.body, &mut |inst| {
        if let Some(Root::Shared(index)) = inst.op.access_mut().map(|access| &mut access.root) {
            *index = *kept[*index as usize].get_or_insert_with(|| {
                kernel.shared.push(all[*index as usize].clone());
                kernel.shared.len() as u32 - 1
            });
        }
    });
}
