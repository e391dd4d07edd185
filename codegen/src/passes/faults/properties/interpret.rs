//! Runs one small workgroup in lockstep, and stops if only part of a scope reaches a collective.
//!
//! Buffer `p0` holds random bits. Buffer `p2` reads as one where a check is to fail, and as zero
//! elsewhere. Stores are recorded, and change neither. A `check` that fails is noted and has no
//! other effect, so a kernel from before the pass shows what its branches do on real values.

use fastrand::Rng;

use crate::ir::{Access, Builtin, Inst, Intrinsic, Kernel, Op, Root, Scope, Value, eval};

const SUBGROUP_SIZE: usize = 3;
const INVOCATIONS: usize = 2 * SUBGROUP_SIZE;

/// More trips than any loop of a generated kernel makes.
const MAX_TRIPS: usize = 1000;

/// A word that is in no buffer, though garbage may equal it.
pub const NEVER_LOADED: u64 = 2;

/// A set of invocations, with a bit for each.
type Mask = u32;

const WORKGROUP: Mask = (1 << INVOCATIONS) - 1;
const FIRST_SUBGROUP: Mask = (1 << SUBGROUP_SIZE) - 1;

#[derive(Clone, Copy)]
pub struct Inputs {
    /// Decides the arguments, the buffers and the garbage.
    pub seed: u64,
    pub may_fail: bool,
}

#[derive(Default)]
pub struct Outcome {
    /// Whether a check failed, or a fault was reported.
    pub has_fault: bool,
    /// The values that each invocation stored, in order.
    pub stores: [Vec<u64>; INVOCATIONS],
}

pub fn interpret(kernel: &Kernel, inputs: Inputs) -> Result<Outcome, &'static str> {
    let values = kernel.values.iter();
    let mut machine = Machine {
        kernel,
        inputs,
        garbage: Rng::with_seed(inputs.seed),
        values: values
            .map(|info| [info.constant.unwrap_or(0); INVOCATIONS])
            .collect(),
        vars: vec![[0; INVOCATIONS]; kernel.vars.len()],
        broken_to: vec![0; kernel.labels as usize],
        ballot: 0,
        outcome: Outcome::default(),
    };
    machine.block(&kernel.body, WORKGROUP)?;
    Ok(machine.outcome)
}

fn members(mask: Mask) -> impl Iterator<Item = usize> {
    (0..INVOCATIONS).filter(move |id| mask >> id & 1 == 1)
}

fn subgroup_of(id: usize) -> Mask {
    FIRST_SUBGROUP << (id - id % SUBGROUP_SIZE)
}

struct Machine<'k> {
    kernel: &'k Kernel,
    inputs: Inputs,
    garbage: Rng,
    values: Vec<[u64; INVOCATIONS]>,
    vars: Vec<[u64; INVOCATIONS]>,
    /// For each label, the invocations that wait at its end.
    broken_to: Vec<Mask>,
    /// The one word of workgroup memory.
    ballot: u64,
    outcome: Outcome,
}

impl Machine<'_> {
    /// Runs a block, and gives the invocations that reach its end.
    fn block(&mut self, block: &[Inst], mut active: Mask) -> Result<Mask, &'static str> {
        for inst in block {
            if active == 0 {
                break;
            }
            active = self.inst(inst, active)?;
        }
        Ok(active)
    }

    fn inst(&mut self, inst: &Inst, active: Mask) -> Result<Mask, &'static str> {
        match &inst.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let taken = active & self.holders_of(*condition);
                Ok(self.block(then, taken)? | self.block(otherwise, active & !taken)?)
            }
            Op::Block(label, body) => {
                let at_end = self.block(body, active)?;
                Ok(at_end | std::mem::take(&mut self.broken_to[label.index()]))
            }
            Op::Loop(label, body) => {
                let mut looping = active;
                for _ in 0..MAX_TRIPS {
                    looping = self.block(body, looping)?;
                    if looping == 0 {
                        return Ok(std::mem::take(&mut self.broken_to[label.index()]));
                    }
                }
                Err("a loop does not end")
            }
            Op::Break(label) => {
                self.broken_to[label.index()] |= active;
                Ok(0)
            }
            Op::Return => Ok(0),
            Op::Barrier(Scope::Workgroup) if active != WORKGROUP => Err("the workgroup is split"),
            Op::Barrier(Scope::Subgroup) | Op::Any(_) | Op::Shuffle { .. }
                if members(active).any(|id| subgroup_of(id) & !active != 0) =>
            {
                Err("a subgroup is split")
            }
            op => {
                for id in members(active) {
                    match inst.result {
                        Some(result) => {
                            self.values[result.index()][id] = self.compute(op, id);
                        }
                        None => self.perform(op, id),
                    }
                }
                Ok(active)
            }
        }
    }

    fn compute(&mut self, op: &Op, id: usize) -> u64 {
        let value = |operand: Value| self.values[operand.index()][id];
        let ty = |operand| self.kernel.ty(operand);
        match *op {
            Op::Unary(kind, x) => eval::unary(kind, ty(x), value(x)).unwrap(),
            Op::Binary(kind, x, y) => eval::binary(kind, ty(x), value(x), value(y)).unwrap(),
            Op::Compare(kind, x, y) => eval::compare(kind, ty(x), value(x), value(y)).into(),
            Op::Select([condition, x, y]) => value(if value(condition) == 1 { x } else { y }),
            Op::Builtin(Builtin::LocalId(0)) => id as u64,
            Op::Builtin(Builtin::LocalId(_)) => 0,
            Op::Builtin(Builtin::SubgroupId) => (id / SUBGROUP_SIZE) as u64,
            Op::Builtin(Builtin::WorkgroupId(_)) if self.inputs.may_fail => self.input(1).u64(..32),
            Op::Builtin(Builtin::WorkgroupId(_)) => 0,
            Op::Param(_) => self.input(0).u32(..).into(),
            Op::Get { var, .. } => self.vars[var.index()][id],
            Op::Any(condition) => (self.holders_of(condition) & subgroup_of(id) != 0).into(),
            Op::Shuffle { value: x, lane } => {
                self.values[x.index()][id - id % SUBGROUP_SIZE + value(lane) as usize]
            }
            Op::Load(access) if !self.is_on(access, id) => self.garbage.u64(..=NEVER_LOADED),
            Op::Load(access) => {
                let mut word = self.input(2 + value(access.offset));
                match access.root {
                    Root::Buffer(0) => word.u64(..NEVER_LOADED),
                    _ => (self.inputs.may_fail && word.u32(..8) == 0).into(),
                }
            }
            Op::Intrinsic(ref call) if matches!(call.intrinsic, Intrinsic::Atomic(_)) => {
                self.ballot
            }
            _ => panic!("no generated kernel has {op:?}"),
        }
    }

    fn perform(&mut self, op: &Op, id: usize) {
        let value = |operand: Value| self.values[operand.index()][id];
        match *op {
            Op::Set { var, value: x, .. } => self.vars[var.index()][id] = value(x),
            Op::Store(access, x) if self.is_on(access, id) => {
                self.outcome.stores[id].push(value(x));
            }
            Op::Store(..) | Op::Barrier(_) => {}
            Op::Check(condition, _) => self.outcome.has_fault |= value(condition) == 0,
            Op::Report(_) => self.outcome.has_fault = true,
            Op::Intrinsic(ref call) if matches!(call.intrinsic, Intrinsic::Atomic(_)) => {
                self.ballot = value(call.operands[0]);
            }
            _ => panic!("no generated kernel has {op:?}"),
        }
    }

    /// The source of one of the launch's inputs, which is the same each time that it is read.
    fn input(&self, number: u64) -> Rng {
        Rng::with_seed(self.inputs.seed << 32 | number)
    }

    fn is_on(&self, access: Access, id: usize) -> bool {
        let guard = access.guard;
        guard.is_none_or(|guard| self.values[guard.index()][id] == 1)
    }

    /// The invocations in which a condition holds.
    fn holders_of(&self, condition: Value) -> Mask {
        let values = &self.values[condition.index()];
        (0..INVOCATIONS).map(|id| (values[id] as Mask) << id).sum()
    }
}
