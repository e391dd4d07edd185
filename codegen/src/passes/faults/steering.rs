//! Finds where a poisoned invocation's junk could steer it away from a collective that the others
//! reach.
//!
//! Control flow that follows from arguments and ids alone is the same in a poisoned invocation, and
//! needs no vote. That covers a counted loop, so a GEMM pays next to nothing for its checks.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Effect, Inst, Intrinsic, Kernel, Label, Op, Scope, Type, Value, walk};

/// The scope that must reach this instruction together.
pub fn collective(kernel: &Kernel, inst: &Inst) -> Option<Scope> {
    let of = |value: Value| {
        if let Type::Matrix(matrix) = kernel.ty(value) {
            Some(matrix.scope)
        } else {
            None
        }
    };
    match inst.op {
        Op::Barrier(scope) => Some(scope),
        Op::Intrinsic(ref call) => call
            .intrinsic
            .family()
            .collective()
            .or(inst.result.and_then(of)),
        Op::Any(_) | Op::Shuffle { .. } => Some(Scope::Subgroup),
        Op::Set { value, .. } | Op::MatrixStore(_, value) => of(value),
        _ => inst.result.and_then(of),
    }
}

/// The widest collective in a block.
fn widest(kernel: &Kernel, block: &[Inst]) -> Option<Scope> {
    let mut scope = None;
    walk(block, &mut |inst| {
        scope = scope.max(collective(kernel, inst))
    });
    scope
}

pub struct Steering {
    junk_values: Vec<bool>,
    junk_vars: Vec<bool>,
    /// Labels that junk may decide whether to break to.
    junk_exits: Vec<bool>,
    loops: FxHashMap<Label, Option<Scope>>,
    /// By the address of each instruction that needs a vote before it.
    votes: FxHashMap<*const Inst, Scope>,
}

/// For each enclosing label, and first for `return`: the widest collective that leaving for it from
/// here would skip.
type Skipped = Vec<(Option<Label>, Option<Scope>)>;

impl Steering {
    pub fn new(kernel: &Kernel) -> Self {
        let mut steering = Self {
            junk_values: vec![false; kernel.values.len()],
            junk_vars: vec![false; kernel.vars.len()],
            junk_exits: vec![false; kernel.labels as usize],
            loops: FxHashMap::default(),
            votes: FxHashMap::default(),
        };
        walk(&kernel.body, &mut |inst| {
            if let Op::Loop(label, body) = &inst.op {
                steering.loops.insert(*label, widest(kernel, body));
            }
        });
        while steering.spread(&kernel.body, false) {}
        steering.place(
            kernel,
            &kernel.body,
            &mut vec![(None, None)],
            Some(Scope::Workgroup),
        );
        steering
    }

    pub fn may_be_junk(&self, value: Value) -> bool {
        self.junk_values[value.index()]
    }

    pub fn loop_scope(&self, label: Label) -> Option<Scope> {
        self.loops[&label]
    }

    pub fn vote_before(&self, inst: &Inst) -> Option<Scope> {
        self.votes.get(&std::ptr::from_ref(inst)).copied()
    }

    /// Marks what may be junk. `is_steered` says that junk may decide whether the block runs.
    /// Returns whether it marked anything that an earlier instruction depends on.
    fn spread(&mut self, block: &Block, is_steered: bool) -> bool {
        let mut again = false;
        for inst in block {
            let mut is_junk = false;
            inst.op
                .operands(|operand| is_junk |= self.may_be_junk(operand));
            let mut mark =
                |flag: &mut bool, is_junk: bool| again |= is_junk && !std::mem::replace(flag, true);
            match &inst.op {
                Op::Set { var, .. } => {
                    mark(&mut self.junk_vars[var.index()], is_junk || is_steered)
                }
                Op::Break(label) => mark(&mut self.junk_exits[label.index()], is_steered),
                Op::If {
                    then, otherwise, ..
                } => {
                    // An arm that panics falls out of the `if` with its result unset.
                    let panics = |arm: &Block| {
                        arm.last()
                            .is_some_and(|inst| matches!(inst.op, Op::Check(..)))
                    };
                    let is_steered = is_steered || is_junk || panics(then) || panics(otherwise);
                    again |= self.spread(then, is_steered) | self.spread(otherwise, is_steered);
                }
                Op::Block(label, body) => {
                    again |= self.spread(body, is_steered || self.junk_exits[label.index()])
                }
                Op::Loop(label, body) => {
                    let ends_early = self.loop_scope(*label) != Some(Scope::Workgroup);
                    again |= self.spread(
                        body,
                        is_steered || ends_early || self.junk_exits[label.index()],
                    );
                }
                Op::Get { var, .. } => is_junk |= self.junk_vars[var.index()],
                // A poisoned lane still joins these, so the set of active lanes is never junk.
                Op::Intrinsic(call) if matches!(call.intrinsic, Intrinsic::Group(_)) => {}
                Op::Intrinsic(call) => is_junk |= call.effect() != Effect::Pure,
                op => is_junk |= op.access().is_some(),
            }
            inst.result
                .into_iter()
                .for_each(|result| self.junk_values[result.index()] = is_junk);
        }
        again
    }

    /// Places votes, walking backwards. `together` is the widest scope that is known to reach this
    /// block as one: a vote of a wider scope could itself diverge. Returns the widest collective
    /// that junk in the block may decide about and that still needs its vote, and the widest that
    /// the block may skip by leaving.
    fn place(
        &mut self,
        kernel: &Kernel,
        block: &Block,
        skipped: &mut Skipped,
        together: Option<Scope>,
    ) -> [Option<Scope>; 2] {
        let mut unplaced = None;
        let mut leaves = None;
        for inst in block.iter().rev() {
            let holds = widest(kernel, std::slice::from_ref(inst));
            let inside = together.min(holds);
            let [steers, skips] = match &inst.op {
                Op::Return => [None, skipped[0].1],
                Op::Break(label) => [
                    None,
                    skipped
                        .iter()
                        .rfind(|entry| entry.0 == Some(*label))
                        .and_then(|entry| entry.1),
                ],
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    let [a, b] = [then, otherwise]
                        .map(|arm| self.place(kernel, arm, &mut skipped.clone(), inside));
                    let skips = a[1].max(b[1]);
                    [
                        a[0].max(b[0])
                            .max(holds.max(skips).filter(|_| self.may_be_junk(*condition))),
                        skips,
                    ]
                }
                Op::Block(label, body) | Op::Loop(label, body) => {
                    let mut nested = skipped.clone();
                    nested.push((Some(*label), None));
                    if matches!(inst.op, Op::Loop(..)) {
                        nested
                            .iter_mut()
                            .for_each(|entry| entry.1 = entry.1.max(holds));
                    }
                    self.place(kernel, body, &mut nested, inside)
                }
                _ => [None, None],
            };
            match steers {
                Some(scope) if steers <= together => {
                    self.votes.insert(std::ptr::from_ref(inst), scope);
                }
                _ => unplaced = unplaced.max(steers),
            }
            leaves = leaves.max(skips);
            skipped
                .iter_mut()
                .for_each(|entry| entry.1 = entry.1.max(holds));
        }
        [unplaced, leaves]
    }
}
