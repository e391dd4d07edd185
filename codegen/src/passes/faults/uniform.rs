//! Finds the checks that fail for a whole scope or for none of it. Those need no poison: the scope
//! returns together.
//!
//! In a loop that takes a branch, which keeps a driver from issuing loads early. So there it is
//! done only for a workgroup's matrices, each of whose accesses would otherwise take a vote.

use rustc_hash::FxHashSet;

use crate::ir::{Block, Builtin, Inst, Intrinsic, Kernel, Op, Scope, Type, walk, walk_mut};

/// `scope` is that of the widest collective.
pub fn run(kernel: &mut Kernel, scope: Scope) {
    let is_wide = |ty| matches!(ty, Type::Matrix(matrix) if matrix.scope == Scope::Workgroup);
    let mut in_loops = false;
    walk(&kernel.body, &mut |inst| {
        in_loops |= inst.result.is_some_and(|result| is_wide(kernel.ty(result)))
    });
    let values = vec![false; kernel.values.len()];
    let vars = vec![false; kernel.vars.len()];
    let exits = vec![false; kernel.labels as usize];
    let mut varying = Varying {
        scope,
        values,
        vars,
        exits,
        has_left: false,
        again: true,
        found: Default::default(),
    };
    while std::mem::take(&mut varying.again) {
        varying.found.clear();
        varying.has_left = false;
        varying.block(&kernel.body, false, [true, in_loops]);
    }

    let found = varying.found;
    let mut body = std::mem::take(&mut kernel.body);
    walk_mut(&mut body, &mut |inst| {
        if let (Op::Check(condition, fault), true) =
            (&inst.op, found.contains(&std::ptr::from_ref(inst)))
        {
            let leave = [
                Op::Report(kernel.add_value(Type::I32, Some((*fault).into()))),
                Op::Return,
            ];
            let otherwise = leave
                .map(|op| Inst {
                    result: None,
                    op,
                    at: inst.at,
                })
                .into();
            inst.op = Op::If {
                condition: *condition,
                then: Vec::new(),
                otherwise,
            };
        }
    });
    kernel.body = body;
}

/// What may differ among the invocations of the scope.
struct Varying {
    scope: Scope,
    values: Vec<bool>,
    vars: Vec<bool>,
    /// The labels that only some may break to.
    exits: Vec<bool>,
    /// Whether some may have returned by now.
    has_left: bool,
    again: bool,
    found: FxHashSet<*const Inst>,
}

impl Varying {
    /// `is_split` says that only some may run the block. `wanted` says whether to take checks here,
    /// and in loops.
    fn block(&mut self, block: &Block, is_split: bool, wanted: [bool; 2]) {
        for inst in block {
            let mut varies = false;
            inst.op
                .operands(|operand| varies |= self.values[operand.index()]);
            let mut mark = |flag: &mut bool, varies: bool| {
                self.again |= varies && !std::mem::replace(flag, true)
            };
            match &inst.op {
                Op::Check(..) if wanted[0] && !(varies || is_split || self.has_left) => {
                    self.found.insert(inst);
                }
                Op::Set { var, .. } => mark(&mut self.vars[var.index()], varies || is_split),
                Op::Break(label) => mark(&mut self.exits[label.index()], is_split),
                Op::Return => self.has_left |= is_split,
                Op::If {
                    then, otherwise, ..
                } => {
                    [then, otherwise]
                        .into_iter()
                        .for_each(|arm| self.block(arm, is_split || varies, wanted));
                }
                Op::Block(label, body) => {
                    self.block(body, is_split || self.exits[label.index()], wanted)
                }
                Op::Loop(label, body) => {
                    self.block(body, is_split || self.exits[label.index()], [wanted[1]; 2])
                }
                Op::Get { var, .. } => varies |= self.vars[var.index()],
                Op::Builtin(Builtin::SubgroupId) => varies = self.scope == Scope::Workgroup,
                Op::Builtin(builtin) => {
                    varies = matches!(builtin, Builtin::LocalId(_) | Builtin::Lane)
                }
                Op::Intrinsic(call) => varies |= !matches!(call.intrinsic, Intrinsic::Address(_)),
                // Any load may differ, since a poisoned invocation reads junk.
                op => varies |= !op.is_pure(),
            }
            inst.result
                .into_iter()
                .for_each(|result| self.values[result.index()] = varies);
        }
    }
}
