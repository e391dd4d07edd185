//! Keeps the depth of control flow from growing with its length, and refuses what is still too
//! deep.
//!
//! What counts is not the nesting of the source. Mesa first moves all that follows an early exit
//! into the `else` of that exit, so 80 checks in a row are 80 deep, as are the 80 arms of a
//! `match`. [`depth`] counts in the same way.
//!
//! A block that is too deep is cut into a row of shallow pieces ([`flatten`]), and the values that
//! pass between pieces are put in variables ([`carry`]). That works on anything but a loop, so only
//! loops inside loops add up.
//!
//! ```text
//! if a { return }              block 'p {
//! ...                            if a { next = OUT; break 'p }
//! if h { return }                ...
//! if i { return }      =>        if h { next = OUT; break 'p }
//! ...                            next = 1
//!                              }
//!                              if next == 1 { block 'q { if i { next = OUT; break 'q } ... } }
//!                              if next == OUT { return }
//! ```
//!
//! - **Needs** no checks to be left, and must come last: the builder would nest some of the exits
//!   again.
//! - **Leaves** a kernel within the target's [`Room`], and one that was shallow just as it was.

mod carry;
mod depth;
mod flatten;
#[cfg(test)]
mod tests;

use spirl_targets::{Target, TargetInternals};

use crate::{
    CompileError,
    error::Result,
    ir::{Block, Kernel, Op},
};

/// How deep a kernel may be, by the count of [`depth`].
struct Room {
    /// Anything deeper is flattened.
    comfortable: usize,
    /// Anything that stays deeper is refused.
    most: usize,
}

/// The emitter and the driver add a few levels of their own, and unrolling a loop adds one for each
/// trip.
const SHALLOW_STACKS: Room = Room {
    comfortable: 24,
    most: 64,
};

/// SPIR-V allows 1,023 levels.
const SPIRV_LIMIT: Room = Room {
    comfortable: 256,
    most: 1000,
};

/// Flattens what is too deep for the target. Every target has a limit, if only SPIR-V's.
///
/// - **Driver:** lavapipe, seen in 26.2.
/// - **Fault:** it keeps a stack of 80 conditions and one of 80 loops, and silently ignores any
///   past those.
/// - **Tests:** `depth_does_not_grow_with_length`, and the others beside it. On the driver,
///   `tests/language/length.rs`.
pub fn run(kernel: &mut Kernel, target: &Target) -> Result<()> {
    let room = if target.quirks().faults.has_shallow_stacks {
        SHALLOW_STACKS
    } else {
        SPIRV_LIMIT
    };
    if depth::is_within(&kernel.body, room.comfortable) {
        return Ok(());
    }
    let mut body = std::mem::take(&mut kernel.body);
    flatten_loops(kernel, &mut body, &room);
    flatten_if_deep(kernel, &mut body, &room);
    kernel.body = body;
    carry::run(kernel);

    let shape = depth::of(&kernel.body);
    kernel.stays_rolled |= shape.depth > room.comfortable;
    if shape.depth > room.most {
        let message = format!(
            "loops are nested too deeply here: the control flow has {} levels, and target `{}` \
             allows {}; merge some loops into one",
            shape.depth, target.name, room.most
        );
        return Err(CompileError::limit(message).at(kernel.name, shape.deepest));
    }
    Ok(())
}

/// Flattens the deep bodies of loops, from the inside out.
fn flatten_loops(kernel: &mut Kernel, block: &mut Block, room: &Room) {
    for inst in block {
        for nested in inst.op.blocks_mut() {
            flatten_loops(kernel, nested, room);
        }
        if let Op::Loop(_, body) = &mut inst.op {
            flatten_if_deep(kernel, body, room);
        }
    }
}

fn flatten_if_deep(kernel: &mut Kernel, block: &mut Block, room: &Room) {
    if depth::is_within(block, room.comfortable) {
        return;
    }
    let flat = flatten::run(kernel, block.clone());
    // Where all the depth is in an inner loop, a piece around that would only add to it.
    if !depth::is_within(block, depth::of(&flat).depth) {
        *block = flat;
    }
}
