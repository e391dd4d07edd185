//! Drops what cannot affect memory or raise a fault: values, variables, empty constructs and
//! workgroup memory.
//!
//! It marks and sweeps. The operands of every instruction with an effect are live, and so is
//! whatever a live value is made from. Setting a variable is no effect in itself: the `set`s of a
//! variable come alive only when a live value reads it. So a variable that only feeds itself goes
//! too. Before:
//!
//! ```text
//! var v0: i32
//! %0: i32 = load p0[0] align 4
//! %1: bool = eq %0, 0
//! if %1 {
//!   %2: i32 = v0
//!   %3: i32 = add %2, 1
//!   v0 = %3
//! }
//! store p2[0] align 4, 7
//! ```
//!
//! After:
//!
//! ```text
//! store p2[0] align 4, 7
//! ```
//!
//! It takes any valid IR. It keeps every loop, since it cannot tell that one ends. The tables of
//! values and variables keep their entries, but allocations of workgroup memory are numbered anew.

use crate::ir::{Block, Effect, Inst, Kernel, Op, Root, Value, walk, walk_mut};

/// An `if` goes only once its arms are empty, and its condition only in the round after that. Such
/// chains are short, and what is left of a longer one is harmless.
const MAX_ROUNDS: usize = 3;

pub fn run(kernel: &mut Kernel) {
    for _ in 0..MAX_ROUNDS {
        let live = Live::mark(kernel);
        let dropped_a_construct = live.sweep(&mut kernel.body);
        if !dropped_a_construct {
            break;
        }
    }
    drop_unused_memory(kernel);
}

/// Which values and which variables are needed.
struct Live {
    values: Vec<bool>,
    vars: Vec<bool>,
}

impl Live {
    fn mark(kernel: &Kernel) -> Self {
        // The instructions that are not live by themselves. Each is taken out when it is marked.
        let mut definitions: Vec<Option<&Op>> = vec![None; kernel.values.len()];
        let mut sets: Vec<Vec<&Op>> = vec![Vec::new(); kernel.vars.len()];
        let mut pending: Vec<Value> = Vec::new();
        walk(&kernel.body, &mut |inst| match (&inst.op, inst.result) {
            (Op::Set { var, .. }, _) => sets[var.index()].push(&inst.op),
            (op, Some(result)) if op.effect() != Effect::Writes => {
                definitions[result.index()] = Some(op);
            }
            (op, _) => op.operands(|operand| pending.push(operand)),
        });

        let mut live = Self {
            values: vec![false; kernel.values.len()],
            vars: vec![false; kernel.vars.len()],
        };
        while let Some(value) = pending.pop() {
            live.values[value.index()] = true;
            let Some(op) = definitions[value.index()].take() else {
                continue;
            };
            op.operands(|operand| pending.push(operand));
            if let Op::Get { var, .. } = op {
                live.vars[var.index()] = true;
                for set in sets[var.index()].drain(..) {
                    set.operands(|operand| pending.push(operand));
                }
            }
        }
        live
    }

    /// Drops what is not live, and returns whether that included a construct.
    fn sweep(&self, block: &mut Block) -> bool {
        let mut dropped_a_construct = false;
        block.retain_mut(|inst| {
            for nested in inst.op.blocks_mut() {
                dropped_a_construct |= self.sweep(nested);
            }
            if is_empty_construct(&inst.op) {
                dropped_a_construct = true;
                return false;
            }
            self.needs(inst)
        });
        dropped_a_construct
    }

    fn needs(&self, inst: &Inst) -> bool {
        if let Op::Set { var, .. } = inst.op {
            return self.vars[var.index()];
        }
        let is_used = inst.result.is_some_and(|value| self.values[value.index()]);
        is_used || inst.op.effect() == Effect::Writes
    }
}

fn is_empty_construct(op: &Op) -> bool {
    matches!(op, Op::If { .. } | Op::Block(..)) && op.blocks().all(Vec::is_empty)
}

/// Keeps the allocations that some instruction touches, in the order of their first use.
fn drop_unused_memory(kernel: &mut Kernel) {
    let all = std::mem::take(&mut kernel.shared);
    let mut new_indices = vec![None; all.len()];
    walk_mut(&mut kernel.body, &mut |inst| {
        if let Some(access) = inst.op.access_mut()
            && let Root::Shared(old) = access.root
        {
            let new = new_indices[old as usize].get_or_insert_with(|| {
                kernel.shared.push(all[old as usize].clone());
                kernel.shared.len() as u32 - 1
            });
            access.root = Root::Shared(*new);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::run;
    use crate::ir::text::{assert_example, assert_pass, assert_unchanged};

    #[test]
    fn a_variable_that_only_feeds_itself_goes_with_its_branch() {
        assert_example(include_str!("dead.rs"), run);
    }

    #[test]
    fn unused_reads_go() {
        assert_pass(
            run,
            "%word: i32 = load p0[0] align 4
             %other: i32 = shuffle %word, 0
             %vote: bool = any true
             %lanes: i32x4 = ballot true
             %m: a<f16, 16x16> = matrix.load p0[0] align 16 rowmajor(32)",
            "",
        );
    }

    #[test]
    fn effects_stay_with_what_they_use() {
        assert_unchanged(
            run,
            "%n: i32 = p4
             %unused: i32 = atomic { op: add, ordering: relaxed, reach: device } p2[0] align 4, %n
             %id: i32 = local_id.0
             %is_first: bool = eq %id, 0
             check %is_first else fault 0
             barrier.workgroup",
        );
    }

    #[test]
    fn a_variable_that_is_read_keeps_all_its_sets() {
        assert_unchanged(
            run,
            "var x: i32
             x = 1
             %read: i32 = x
             store p2[0] align 4, %read
             %n: i32 = p4
             x = %n",
        );
    }

    #[test]
    fn an_empty_block_goes_and_an_empty_loop_stays() {
        assert_pass(
            run,
            "block 'once {
             }
             loop 'forever {
             }",
            "loop 'forever {
             }",
        );
    }

    #[test]
    fn untouched_workgroup_memory_goes() {
        assert_pass(
            run,
            "shared s0: 64 bytes
             shared s1: 32 bytes
             %unused: i32 = load s0[0] align 4
             store s1[0] align 4, 1",
            "shared s0: 32 bytes
             store s0[0] align 4, 1",
        );
    }
}
