//! Turns early exits into `if`/`else`, which drivers optimise far better than the flags that a
//! `break` may need.
//!
//! ```text
//! block 'l {                    block 'l {
//!   if a { one; break 'l }  =>    if a { one } else { two }
//!   two                         }
//! }
//! ```

use crate::ir::{Block, Inst, Label, Op};

/// Each exit that goes nests the rest of its block one level deeper, and SPIR-V limits nesting.
const MAX_NESTING: usize = 8;

/// Removes the `break`s to `label` that can go from `body`, which ends where the label does.
/// Returns their number.
pub fn remove_breaks(body: &mut Block, label: Label) -> u32 {
    let mut removed = 0;
    if ends_in_break(body, label) {
        body.pop();
        removed += 1;
    }
    nest_after_first_exit(body, label);
    // The arms of the last construct end where the label does too.
    if let Some(last) = body.last_mut()
        && matches!(last.op, Op::If { .. } | Op::Block(..))
    {
        for arm in last.op.blocks_mut() {
            removed += remove_breaks(arm, label);
        }
    }
    removed
}

/// Moves all that follows the first `if` that may break to `label` into that `if`'s other arm.
fn nest_after_first_exit(body: &mut Block, label: Label) {
    let is_early_exit = |inst: &Inst| {
        matches!(inst.op, Op::If { .. }) && inst.op.blocks().any(|arm| ends_in_break(arm, label))
    };
    let Some(first) = body.iter().position(is_early_exit) else {
        return;
    };
    if body.iter().filter(|inst| is_early_exit(inst)).count() > MAX_NESTING {
        return;
    }
    let rest = body.split_off(first + 1);
    // If neither arm falls through, nothing can reach the rest.
    if let Some(arm) = body[first].op.blocks_mut().find(|arm| !is_terminated(arm)) {
        arm.extend(rest);
    }
}

fn ends_in_break(block: &Block, label: Label) -> bool {
    block.last().is_some_and(|inst| inst.op == Op::Break(label))
}

/// Whether control never runs off the end of a block.
pub fn is_terminated(block: &Block) -> bool {
    block.last().is_some_and(|inst| inst.op.is_terminator())
}
