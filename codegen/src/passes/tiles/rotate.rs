//! Rotates a loop of several products, so that a trip starts at its last.
//!
//! A multiply takes its sums in groups of adjacent registers. NVIDIA's compiler breaks those groups
//! up at the start of each trip, and lends their registers to whatever multiplies first. The sums
//! of a later product are then copied away and back on every trip, or spilled. If the trip starts
//! just before they are added to, nothing comes between.
//!
//! ```text
//! loop {                  head
//!   head                  loop {
//!   tail                    tail
//! }                         head
//!                         }
//! ```
//!
//! Values that the tail takes from the head now pass through variables.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Inst, Kernel, Label, Op, Type, Value, walk, walk_mut};

/// Each of `marks` is the result of an instruction that only shows where a tail starts.
pub fn run(kernel: &mut Kernel, marks: &[Value]) {
    let mut body = std::mem::take(&mut kernel.body);
    rotate_in(kernel, &mut body, marks);
    kernel.body = body;
}

fn rotate_in(kernel: &mut Kernel, block: &mut Block, marks: &[Value]) {
    let is_mark = |inst: &Inst| inst.result.is_some_and(|it| marks.contains(&it));
    for inst in block {
        for nested in inst.op.blocks_mut() {
            rotate_in(kernel, nested, marks);
        }
        let Op::Loop(label, head) = &mut inst.op else {
            continue;
        };
        let Some(mark) = head.iter().position(is_mark) else {
            continue;
        };
        if head.last().is_some_and(|last| last.op.is_terminator()) {
            continue;
        }
        let tail = head.split_off(mark + 1);
        head.pop();
        let mut trip = through_variables(kernel, head, tail);
        let outer = kernel.add_label();
        let mut whole = renumbered(kernel, head, FxHashMap::from_iter([(*label, outer)]));
        trip.append(head);
        whole.push(Inst::effect(Op::Loop(*label, trip), inst.at));
        inst.op = Op::Block(outer, whole);
    }
}

/// Has `head` end by setting a variable to each of its values that `tail` uses. Gives the tail that
/// reads those instead.
fn through_variables(kernel: &mut Kernel, head: &mut Block, mut tail: Block) -> Block {
    let defined: FxHashSet<_> = head.iter().filter_map(|inst| inst.result).collect();
    let mut crossing = BTreeMap::new();
    walk(&tail, &mut |inst| {
        inst.op.operands(|operand| {
            if defined.contains(&operand) {
                crossing.entry(operand).or_insert(inst.at);
            }
        });
    });
    let index = kernel.add_value(Type::I32, Some(0));
    let mut reads = Vec::new();
    let mut copies = FxHashMap::default();
    for (value, at) in crossing {
        let ty = kernel.ty(value);
        let var = kernel.add_var(ty, 1);
        let copy = kernel.add_value(ty, None);
        head.push(Inst::effect(Op::Set { var, index, value }, at));
        reads.push(Inst::defining(copy, Op::Get { var, index }, at));
        copies.insert(value, copy);
    }
    walk_mut(&mut tail, &mut |inst| replace_operands(inst, &copies));
    reads.append(&mut tail);
    reads
}

fn replace_operands(inst: &mut Inst, copies: &FxHashMap<Value, Value>) {
    let copy_of = |old: &mut Value| *old = copies.get(old).copied().unwrap_or(*old);
    inst.op.operands_mut(copy_of);
}

/// A copy of some code, with results and labels of its own. `labels` redirects its other `break`s.
pub fn renumbered(
    kernel: &mut Kernel,
    code: &[Inst],
    mut labels: FxHashMap<Label, Label>,
) -> Block {
    let mut copies = FxHashMap::default();
    let mut code = code.to_vec();
    walk_mut(&mut code, &mut |inst| {
        replace_operands(inst, &copies);
        if let Some(result) = &mut inst.result {
            let copy = kernel.add_value(kernel.ty(*result), None);
            copies.insert(*result, copy);
            *result = copy;
        }
        match &mut inst.op {
            Op::Block(label, _) | Op::Loop(label, _) => {
                let copy = kernel.add_label();
                labels.insert(*label, copy);
                *label = copy;
            }
            Op::Break(label) => *label = labels.get(label).copied().unwrap_or(*label),
            _ => {}
        }
    });
    code
}
