//! Finds the checks that fail for a whole scope or for none of it, and has the scope return there.
//!
//! Nobody is left waiting then, so these checks need no poison. A check qualifies if its condition
//! is uniform, the whole scope runs it, and no member can have returned before it. Before:
//!
//! ```text
//! %0: i32 = workgroup_id.0
//! %1: bool = ult %0, 10
//! check %1 else fault 0 (OutOfBounds)
//! %2: i32 = local_id.0
//! %3: bool = ult %2, 10
//! check %3 else fault 1 (OutOfBounds)
//! ```
//!
//! After, where only the first was the same throughout the workgroup:
//!
//! ```text
//! %0: i32 = workgroup_id.0
//! %1: bool = ult %0, 10
//! if %1 {
//! } else {
//!   report 0
//!   return
//! }
//! %2: i32 = local_id.0
//! %3: bool = ult %2, 10
//! check %3 else fault 1 (OutOfBounds)
//! ```
//!
//! A branch in a loop keeps a driver from issuing the loads after it early, where a guard does not.
//! So checks in loops are left to the poison, unless the kernel has a workgroup's matrices, each of
//! whose accesses would then take a vote.

use crate::ir::{
    Builtin, Inst, Intrinsic, Kernel, Op, Scope, Type, any_inst, intrinsic::Cooperative, walk_mut,
};

/// `scope` is that of the kernel's widest collective.
pub fn run(kernel: &mut Kernel, scope: Scope) {
    let mut verdicts = Divergence::judge_checks(kernel, scope).into_iter();
    let mut body = std::mem::take(&mut kernel.body);
    walk_mut(&mut body, &mut |inst| {
        if let Op::Check(condition, fault) = inst.op
            && verdicts.next() == Some(Verdict::ReturnTogether)
        {
            let fault = kernel.add_value(Type::I32, Some(fault.into()));
            inst.op = Op::If {
                condition,
                then: Vec::new(),
                otherwise: vec![
                    Inst::effect(Op::Report(fault), inst.at),
                    Inst::effect(Op::Return, inst.at),
                ],
            };
        }
    });
    kernel.body = body;
}

/// What becomes of a check.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    ReturnTogether,
    Keep,
}

/// Where a block is.
#[derive(Clone, Copy, Default)]
struct Context {
    /// Whether only some of the scope may run it.
    is_divergent: bool,
    is_in_loop: bool,
}

impl Context {
    fn diverging_if(self, diverges: bool) -> Self {
        Self {
            is_divergent: self.is_divergent || diverges,
            ..self
        }
    }
}

/// Finds what *varies*, which is to say may differ among the members of the scope. The walk repeats
/// until it marks no more variables or labels.
struct Divergence {
    scope: Scope,
    returns_in_loops: bool,
    values: Vec<bool>,
    vars: Vec<bool>,
    /// For each label, whether only some may break to it.
    exits: Vec<bool>,
    /// Whether some may have returned by this point of the walk.
    have_some_returned: bool,
    /// Whether this walk has marked a variable or a label, which earlier instructions may use.
    has_changed: bool,
    /// One for each check that this walk has met.
    verdicts: Vec<Verdict>,
}

impl Divergence {
    /// The verdict on each check, in program order.
    fn judge_checks(kernel: &Kernel, scope: Scope) -> Vec<Verdict> {
        let has_workgroup_matrices = any_inst(&kernel.body, |inst| {
            let matrix = inst.result.and_then(|result| kernel.ty(result).matrix());
            matrix.is_some_and(|matrix| matrix.scope == Scope::Workgroup)
        });
        let mut analysis = Self {
            scope,
            returns_in_loops: has_workgroup_matrices || kernel.deals_tiles,
            values: vec![false; kernel.values.len()],
            vars: vec![false; kernel.vars.len()],
            exits: vec![false; kernel.labels as usize],
            have_some_returned: false,
            has_changed: true,
            verdicts: Vec::new(),
        };
        while analysis.has_changed {
            analysis.has_changed = false;
            analysis.have_some_returned = false;
            analysis.verdicts.clear();
            analysis.block(&kernel.body, Context::default());
        }
        analysis.verdicts
    }

    fn block(&mut self, block: &[Inst], context: Context) {
        for inst in block {
            self.inst(inst, context);
        }
    }

    fn inst(&mut self, inst: &Inst, context: Context) {
        let operand_varies = inst.op.any_operand(|operand| self.values[operand.index()]);
        if let Some(result) = inst.result {
            self.values[result.index()] = operand_varies || self.varies_by_itself(&inst.op);
        }
        match &inst.op {
            Op::Check(..) => {
                let is_uniform =
                    !operand_varies && !context.is_divergent && !self.have_some_returned;
                let is_worth_a_branch = !context.is_in_loop || self.returns_in_loops;
                self.verdicts.push(if is_uniform && is_worth_a_branch {
                    Verdict::ReturnTogether
                } else {
                    Verdict::Keep
                });
            }
            Op::Set { var, .. } if operand_varies || context.is_divergent => {
                self.has_changed |= !self.vars[var.index()];
                self.vars[var.index()] = true;
            }
            Op::Break(label) if context.is_divergent => {
                self.has_changed |= !self.exits[label.index()];
                self.exits[label.index()] = true;
            }
            Op::Return if context.is_divergent => self.have_some_returned = true,
            Op::If {
                then, otherwise, ..
            } => {
                let inner = context.diverging_if(operand_varies);
                self.block(then, inner);
                self.block(otherwise, inner);
            }
            Op::Block(label, body) => {
                self.block(body, context.diverging_if(self.exits[label.index()]));
            }
            Op::Loop(label, body) => {
                let inner = Context {
                    is_in_loop: true,
                    ..context.diverging_if(self.exits[label.index()])
                };
                self.block(body, inner);
            }
            _ => {}
        }
    }

    /// Whether the result of an operation may vary even though its operands do not.
    fn varies_by_itself(&self, op: &Op) -> bool {
        match op {
            Op::Get { var, .. } => self.vars[var.index()],
            Op::Builtin(Builtin::LocalId(_) | Builtin::Lane) => true,
            Op::Builtin(Builtin::SubgroupId) => self.scope == Scope::Workgroup,
            Op::Builtin(Builtin::WorkgroupId(_) | Builtin::WorkgroupCount(_)) => false,
            // A kernel with tiles starts by testing this, and must not lose its returns to that.
            Op::Intrinsic(call) if call.intrinsic == Intrinsic::Matrix(Cooperative::Length) => {
                !self.returns_in_loops
            }
            Op::Intrinsic(call) => !matches!(call.intrinsic, Intrinsic::Address(_)),
            // Even a load from one address varies, since a poisoned invocation reads garbage.
            op => !op.is_pure(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::{assert_example, parse};

    /// Whether the scope returns together at the kernel's one check. `%uniform` and `%varying` are
    /// conditions.
    fn returns_together(scope: Scope, text: &str) -> bool {
        let mut kernel = parse(&format!(
            "%n: i32 = p4
             %uniform: bool = eq %n, 0
             %id: i32 = local_id.0
             %varying: bool = eq %id, 0
             {text}"
        ));
        run(&mut kernel, scope);
        !crate::passes::faults::has_checks(&kernel.body)
    }

    #[test]
    fn only_a_uniform_check_becomes_a_return() {
        assert_example(include_str!("uniform.rs"), |kernel| {
            run(kernel, Scope::Workgroup)
        });
    }

    #[test]
    fn the_subgroup_id_is_uniform_only_in_a_subgroup() {
        let text = "%subgroup: i32 = subgroup_id
                    %is_first: bool = eq %subgroup, 0
                    check %is_first else fault 0";
        assert!(returns_together(Scope::Subgroup, text));
        assert!(!returns_together(Scope::Workgroup, text));
    }

    #[test]
    fn a_load_from_one_address_is_not_uniform() {
        let text = "%x: i32 = load p0[0] align 4
                    %is_zero: bool = eq %x, 0
                    check %is_zero else fault 0";
        assert!(!returns_together(Scope::Workgroup, text));
    }

    #[test]
    fn a_check_that_only_some_reach_stays() {
        let in_a_branch = "if CONDITION {
                             check %uniform else fault 0
                           }";
        let after_a_return = "if CONDITION {
                                return
                              }
                              check %uniform else fault 0";
        let after_a_break = "block 'early {
                               if CONDITION {
                                 break 'early
                               }
                               check %uniform else fault 0
                             }";
        for text in [in_a_branch, after_a_return, after_a_break] {
            let on = |condition| text.replace("CONDITION", condition);
            assert!(returns_together(Scope::Workgroup, &on("%uniform")));
            assert!(!returns_together(Scope::Workgroup, &on("%varying")));
        }
    }

    #[test]
    fn a_variable_that_only_some_set_is_not_uniform() {
        let text = "var flag: bool
                    flag = true
                    if %varying {
                      flag = false
                    }
                    %flag: bool = flag
                    check %flag else fault 0";
        assert!(!returns_together(Scope::Workgroup, text));
    }

    #[test]
    fn a_check_in_a_loop_returns_only_beside_a_workgroup_matrix() {
        let in_a_loop = "loop 'trips {
                           check %uniform else fault 0
                         }";
        assert!(!returns_together(Scope::Workgroup, in_a_loop));
        let with_matrix = format!(
            "%zeros: accumulator<f32, 32x32, workgroup> = matrix.splat 0.0_f32
             {in_a_loop}"
        );
        assert!(returns_together(Scope::Workgroup, &with_matrix));
    }
}
