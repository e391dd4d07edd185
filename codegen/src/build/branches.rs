//! Turns early exits into `if`/`else`, which drivers optimise far better than the flags that a
//! `break` may need.

use crate::ir::{Block, Label, Op};

/// Each exit that goes nests the rest of its block one level deeper, and SPIR-V limits nesting.
const MAX_NESTING: usize = 8;

/// Removes the `break`s to `label` that can go from `body`, which ends where the label does.
/// Returns their number.
pub fn remove_breaks(body: &mut Block, label: Label) -> u32 {
    let exit = Op::Break(label);
    let exits = |block: &Block| block.last().is_some_and(|inst| inst.op == exit);
    let mut removed = u32::from(body.pop_if(|inst| inst.op == exit).is_some());
    let is_early_exit = |op: &Op| matches!(op, Op::If { .. }) && op.blocks().any(exits);
    let early: Vec<usize> = (0..body.len())
        .filter(|&position| is_early_exit(&body[position].op))
        .collect();
    if let Some(&first) = early.first().filter(|_| early.len() <= MAX_NESTING) {
        let rest = body.split_off(first + 1);
        let falls_through =
            |block: &&mut Block| !block.last().is_some_and(|inst| inst.op.is_terminator());
        if let Some(arm) = body[first].op.blocks_mut().find(falls_through) {
            arm.extend(rest);
        }
    }
    if let Some(last) = body
        .last_mut()
        .filter(|inst| matches!(inst.op, Op::If { .. } | Op::Block(..)))
    {
        removed += last
            .op
            .blocks_mut()
            .map(|arm| remove_breaks(arm, label))
            .sum::<u32>();
    }
    removed
}
