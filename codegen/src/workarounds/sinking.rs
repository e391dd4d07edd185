//! Moves arithmetic down to where its result is needed.
//!
//! - **Driver:** Mesa's for Intel's GPUs, seen in 26.2.
//! - **Fault:** none, but the best order that its scheduler finds for a loop of matrices is that of
//!   the source. Where all the sums are scaled and then multiplied, both the old and the scaled
//!   sums are in registers at once.
//! - **Tests:** those below. On the driver, `tests/gpus/resources.rs`.
//!
//! ```text
//! %x: i32 = load p0[0] align 4
//! %first: i32 = mul %x, 3
//! %second: i32 = mul %x, 5
//! store p2[0] align 4, %first
//! store p2[4] align 4, %second
//! ```
//!
//! ```text
//! %x: i32 = load p0[0] align 4
//! %first: i32 = mul %x, 3
//! store p2[0] align 4, %first
//! %second: i32 = mul %x, 5
//! store p2[4] align 4, %second
//! ```
//!
//! Nothing leaves its block. Work on a matrix passes no exit either, since every lane must do it.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    Block, Inst, Intrinsic, Kernel, Op, Value, any_inst, intrinsic::Cooperative, walk,
};

pub fn run(kernel: &mut Kernel) {
    let body = std::mem::take(&mut kernel.body);
    kernel.body = sunk(kernel, body);
}

fn sunk(kernel: &Kernel, block: Block) -> Block {
    let is_matrix = |value| kernel.ty(value).matrix().is_some();
    let mut order = Order::default();
    for mut inst in without_overwritten_sets(block) {
        for nested in inst.op.blocks_mut() {
            *nested = sunk(kernel, std::mem::take(nested));
        }
        if let Some(result) = inst.result
            && inst.op.is_pure()
            && (!is_matrix(result) || builds_a_matrix(&inst))
        {
            if is_matrix(result) || inst.op.any_operand(is_matrix) {
                order.collectives.push(result);
            }
            order.defer(result, inst);
            continue;
        }
        let alone = std::slice::from_ref(&inst);
        if any_inst(alone, |it| matches!(it.op, Op::Break(_) | Op::Return)) {
            order.place_collectives();
        }
        walk(alone, &mut |it| order.place_operands(&it.op));
        order.placed.push(inst);
    }
    order.placed
}

fn builds_a_matrix(inst: &Inst) -> bool {
    matches!(&inst.op, Op::Intrinsic(call) if call.intrinsic == Intrinsic::Matrix(Cooperative::Build))
}

/// A write to a variable would hold its value up, even if the block writes again before any read.
fn without_overwritten_sets(mut block: Block) -> Block {
    let mut overwritten = FxHashSet::default();
    block.reverse();
    block.retain(|inst| {
        if let Op::Set { var, index, .. } = inst.op {
            return overwritten.insert((var, index));
        }
        walk(std::slice::from_ref(inst), &mut |inst| match inst.op {
            Op::Get { var, .. } => overwritten.retain(|&(other, _)| other != var),
            Op::Break(_) => overwritten.clear(),
            _ => {}
        });
        true
    });
    block.reverse();
    block
}

/// A block that is being put in order.
#[derive(Default)]
struct Order {
    placed: Block,
    waiting: FxHashMap<Value, Waiting>,
    /// The results of the work on matrices that may be waiting, in their old order.
    collectives: Vec<Value>,
}

struct Waiting {
    inst: Inst,
    /// The length of the longest chain of waiting instructions that ends in it.
    height: u32,
}

impl Order {
    fn height(&self, value: Value) -> u32 {
        self.waiting.get(&value).map_or(0, |it| it.height)
    }

    fn defer(&mut self, result: Value, inst: Inst) {
        let mut height = 1;
        inst.op
            .operands(|operand| height = height.max(self.height(operand) + 1));
        self.waiting.insert(result, Waiting { inst, height });
    }

    /// Places the instruction that gives a value, if it is waiting.
    fn place(&mut self, value: Value) {
        if let Some(Waiting { inst, .. }) = self.waiting.remove(&value) {
            self.place_operands(&inst.op);
            self.placed.push(inst);
        }
    }

    /// The operand that takes the most work goes first, while no other's result is being held.
    fn place_operands(&mut self, op: &Op) {
        let mut operands = Vec::new();
        op.operands(|operand| operands.push(operand));
        operands.sort_by_key(|&operand| Reverse(self.height(operand)));
        for operand in operands {
            self.place(operand);
        }
    }

    fn place_collectives(&mut self) {
        for value in std::mem::take(&mut self.collectives) {
            self.place(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::run;
    use crate::ir::text::{assert_example, assert_unchanged};

    #[test]
    fn each_result_is_made_just_before_its_use() {
        assert_example(include_str!("sinking.rs"), run);
    }

    #[test]
    fn nothing_sinks_into_a_branch() {
        assert_unchanged(
            run,
            "%x: i32 = load p0[0] align 4
             %is_small: bool = ult %x, 9
             %product: i32 = mul %x, 3
             if %is_small {
               store p2[0] align 4, %product
             }",
        );
    }
}
