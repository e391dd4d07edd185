//! One round of the analysis: a walk through the kernel that keeps the range of every value.

use super::{Fits, range::Range};
use crate::{
    Facts,
    ir::{
        Access, Binary, Block, Builtin, Compare, Convert, Inst, Intrinsic, Kernel, Op, Type, Unary,
        Value, Var, intrinsic::Address, walk,
    },
};

/// How many of the latest comparisons a subtraction looks through for the order of its operands.
const RECENT: usize = 8;

/// The zero bits that the greatest alignment has.
pub const MAX_ZEROS: u32 = Access::MAX_ALIGN.ilog2();

/// What a round is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Variables grow as they are set.
    Widen,
    /// Variables stay as they are, while what they are set to is collected.
    Narrow,
    /// The ranges are final, and the code is changed.
    Apply,
}

pub struct Analysis<'a> {
    /// The kernel's tables. Its body is passed to each round.
    pub(super) kernel: &'a mut Kernel,
    pub(super) facts: &'a Facts,
    phase: Phase,

    /// The operation behind each value, where a fact about the result may say something about the
    /// operands.
    definitions: Vec<Option<Op>>,
    /// The range of each value at the current point of the walk.
    values: Vec<Range>,
    /// The ranges to restore as the blocks that narrowed them end, the latest last.
    undo: Vec<Narrowed>,
    /// The comparisons that are known to hold at the current point, the latest last.
    orderings: Vec<AtMost>,

    /// The range of each variable, or `None` while nothing has set it.
    vars: Vec<Option<Range>>,
    /// What this round has set each variable to.
    stored: Vec<Option<Range>>,
    has_grown: bool,

    /// For each value, whether its operation can be done in 32 bits. The last round fills it in.
    pub(super) fitting_values: Vec<bool>,
}

struct Narrowed {
    value: Value,
    before: Range,
}

/// `lesser <= greater`, which two intervals that overlap cannot express.
#[derive(PartialEq)]
struct AtMost {
    lesser: Value,
    greater: Value,
}

/// Rounds.
impl<'a> Analysis<'a> {
    pub fn new(kernel: &'a mut Kernel, body: &Block, facts: &'a Facts) -> Self {
        let mut definitions = vec![None; kernel.values.len()];
        walk(body, &mut |inst| {
            if let Some(result) = inst.result
                && let Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Convert(..) = inst.op
            {
                definitions[result.index()] = Some(inst.op.clone());
            }
        });
        let values = kernel.values.iter().map(|value| match value.constant {
            Some(bits) => Range::exactly(bits),
            None => Range::any(value.ty),
        });
        Self {
            facts,
            phase: Phase::Widen,
            definitions,
            values: values.collect(),
            undo: Vec::new(),
            orderings: Vec::new(),
            vars: vec![None; kernel.vars.len()],
            stored: vec![None; kernel.vars.len()],
            has_grown: false,
            fitting_values: vec![false; kernel.values.len()],
            kernel,
        }
    }

    /// Walks the body once, and returns whether a variable grew.
    pub fn round(&mut self, body: &mut Block, phase: Phase) -> bool {
        self.phase = phase;
        self.has_grown = false;
        self.stored.fill(None);
        self.scoped(|this| this.block(body));
        self.has_grown
    }

    /// Shrinks each variable to what the last round stored in it. That is sound only if the round
    /// began with ranges that covered every value of the variables.
    pub fn narrow_variables(&mut self) {
        for (range, stored) in self.vars.iter_mut().zip(&self.stored) {
            *range = stored.or(*range);
        }
    }

    pub fn give_up_on_variables(&mut self) {
        for (range, var) in self.vars.iter_mut().zip(&self.kernel.vars) {
            *range = Some(Range::any(var.ty));
        }
    }

    pub fn into_fits(self) -> Fits {
        let vars = self.kernel.vars.iter().zip(&self.vars).map(|(var, range)| {
            var.ty == Type::I64 && var.is_plain() && range.is_some_and(Range::fits_32)
        });
        Fits {
            vars: vars.collect(),
            values: self.fitting_values,
        }
    }
}

/// Control flow. Each function returns whether control can get past what it walks.
impl Analysis<'_> {
    /// Runs `walk`, and then forgets what it has learnt from conditions.
    fn scoped(&mut self, walk: impl FnOnce(&mut Self) -> bool) -> bool {
        let undo_len = self.undo.len();
        let orderings_len = self.orderings.len();
        let falls_through = walk(self);
        self.orderings.truncate(orderings_len);
        for Narrowed { value, before } in self.undo.drain(undo_len..).rev() {
            self.values[value.index()] = before;
        }
        falls_through
    }

    fn block(&mut self, block: &mut Block) -> bool {
        for inst in block {
            if !self.inst(inst) {
                return false;
            }
        }
        true
    }

    fn inst(&mut self, inst: &mut Inst) -> bool {
        if let Some(result) = inst.result {
            self.values[result.index()] = self.result(&inst.op, self.kernel.ty(result));
        }
        if self.phase == Phase::Apply {
            self.apply(inst);
        }
        match &mut inst.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => return self.branch(*condition, then, otherwise),
            Op::Break(_) | Op::Return => return false,
            Op::Block(_, body) | Op::Loop(_, body) => {
                // A `break` may get past the construct even if its body never ends.
                self.scoped(|this| this.block(body));
            }
            Op::Set { var, value, .. } => self.set(*var, self.range(*value)),
            Op::Check(condition, _) => self.learn(*condition, Range::truth(true)),
            _ => {}
        }
        true
    }

    fn branch(&mut self, condition: Value, then: &mut Block, otherwise: &mut Block) -> bool {
        let then_falls_through = self.arm(condition, true, then);
        let otherwise_falls_through = self.arm(condition, false, otherwise);
        // If only one arm gets to the end, its condition holds for the rest of the block.
        if then_falls_through != otherwise_falls_through {
            self.learn(condition, Range::truth(then_falls_through));
        }
        then_falls_through || otherwise_falls_through
    }

    fn arm(&mut self, condition: Value, holds: bool, arm: &mut Block) -> bool {
        let never_runs = self.range(condition).value() == Some(u64::from(!holds));
        if never_runs {
            return false;
        }
        self.scoped(|this| {
            this.learn(condition, Range::truth(holds));
            this.block(arm)
        })
    }
}

/// Forwards, from operands to results.
impl Analysis<'_> {
    /// The range of a value at the current point.
    pub(super) fn range(&self, value: Value) -> Range {
        match self.values.get(value.index()) {
            Some(&range) => range,
            None => {
                let bits = self.kernel.constant(value);
                Range::exactly(bits.expect("the pass adds only constants"))
            }
        }
    }

    fn set(&mut self, var: Var, range: Range) {
        let stored = &mut self.stored[var.index()];
        *stored = Some(stored.map_or(range, |stored| stored.union(range)));
        if self.phase == Phase::Widen {
            let ty = self.kernel.vars[var.index()].ty;
            let before = self.vars[var.index()];
            let after = Some(before.map_or(range, |before| before.widen(range, ty)));
            self.vars[var.index()] = after;
            self.has_grown |= before != after;
        }
    }

    fn result(&self, op: &Op, ty: Type) -> Range {
        if !ty.is_int() && ty != Type::Bool {
            return Range::any(ty);
        }
        match *op {
            Op::Unary(op, x) => Range::unary(op, ty, self.range(x)),
            Op::Binary(Binary::Sub, x, y) if self.is_at_most(y, x) => {
                Range::difference(self.range(x), self.range(y))
            }
            Op::Binary(op, x, y) => Range::binary(op, ty, self.range(x), self.range(y)),
            Op::Compare(op, x, y) => {
                Range::compare(op, self.kernel.ty(x), self.range(x), self.range(y))
            }
            Op::Convert(op, x) => Range::convert(op, self.kernel.ty(x), ty, self.range(x)),
            Op::Select([condition, then, otherwise]) => match self.range(condition).value() {
                Some(1) => self.range(then),
                Some(_) => self.range(otherwise),
                None => self.range(then).union(self.range(otherwise)),
            },
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Param(index) => {
                let high = self.facts.max_value(index).min(ty.mask());
                Range::new(0, high).aligned(self.facts.zeros(index))
            }
            Op::Intrinsic(ref call) if let Intrinsic::Address(Address(buffer)) = call.intrinsic => {
                Range::any(ty).aligned(self.facts.zeros(buffer))
            }
            Op::Get { var, .. } => self.element(var),
            _ => Range::any(ty),
        }
    }

    /// Whether `lesser <= greater` is known in one of the two ways that Rust's subtractions need.
    fn is_at_most(&self, lesser: Value, greater: Value) -> bool {
        // The length of `slice[start..]` is `len - start`, and its check comes just before it.
        let wanted = AtMost { lesser, greater };
        let mut recent = self.orderings.iter().rev().take(RECENT);
        let was_compared = recent.any(|known| *known == wanted);
        // A saturating subtraction is `x - min(x, y)`.
        let is_minimum = matches!(
            self.definitions.get(lesser.index()),
            Some(&Some(Op::Binary(Binary::UMin, first, _))) if first == greater
        );
        was_compared || is_minimum
    }

    fn builtin(&self, builtin: Builtin) -> Range {
        let size = |axis: u8| self.kernel.workgroup[usize::from(axis)];
        let max_groups = |axis: u8| self.facts.max_groups(size(axis));
        // A kernel that reads a subgroup's ids has its width pinned.
        let lanes = self.kernel.subgroup_size.unwrap_or(1);
        match builtin {
            Builtin::LocalId(axis) => Range::below(size(axis)),
            Builtin::WorkgroupId(axis) => Range::below(max_groups(axis)),
            Builtin::WorkgroupCount(axis) => Range::new(1, max_groups(axis).into()),
            Builtin::SubgroupId if self.kernel.has_full_subgroups() => {
                Range::below(self.kernel.invocations() / lanes)
            }
            // Unless they are full, a driver may make as many subgroups as it likes.
            Builtin::SubgroupId => Range::below(self.kernel.invocations()),
            Builtin::Lane => Range::below(lanes),
        }
    }

    /// The range of any element of a variable.
    fn element(&self, var: Var) -> Range {
        let info = &self.kernel.vars[var.index()];
        if let Some(table) = &info.table {
            let entries = table.iter().map(|&bits| Range::exactly(bits));
            return entries.reduce(Range::union).unwrap_or(Range::any(info.ty));
        }
        match self.vars[var.index()] {
            // A poisoned invocation may read an element that was never set.
            Some(range) if info.len > 1 => Range::any(info.ty).aligned(range.zeros.min(MAX_ZEROS)),
            Some(range) => range,
            // Nothing has set the variable so far. If anything does, there will be another round.
            None => Range::exactly(0),
        }
    }
}

/// Backwards, from a condition to the values behind it.
impl Analysis<'_> {
    /// Learns that `value` lies in `range`, until the current block ends.
    fn learn(&mut self, value: Value, range: Range) {
        let before = self.range(value);
        let after = before.intersect(range);
        if before == after || self.kernel.constant(value).is_some() {
            return;
        }
        self.undo.push(Narrowed { value, before });
        self.values[value.index()] = after;
        if let Some(op) = self.definitions[value.index()].clone() {
            self.learn_operands(&op, self.kernel.ty(value), after);
        }
    }

    /// Learns what follows for the operands of `op` from its result, of type `ty`, being in
    /// `result`.
    fn learn_operands(&mut self, op: &Op, ty: Type, result: Range) {
        let is_bool = ty == Type::Bool;
        match (op, result.value()) {
            (&Op::Unary(Unary::Not, x), Some(bit)) if is_bool => {
                self.learn(x, Range::truth(bit == 0));
            }
            (&Op::Binary(Binary::And, x, y), Some(1)) if is_bool => {
                self.learn(x, result);
                self.learn(y, result);
            }
            (&Op::Binary(Binary::Or, x, y), Some(0)) => {
                self.learn(x, result);
                self.learn(y, result);
            }
            // This is a test of alignment, such as `x & 15 == 0`.
            (&Op::Binary(Binary::And, x, mask), Some(0)) if !is_bool => {
                let zeros = self.kernel.constant(mask).map_or(0, u64::trailing_ones);
                self.learn(x, Range::any(ty).aligned(zeros));
            }
            (&Op::Compare(op, x, y), Some(bit)) => self.learn_comparison(op, x, y, bit == 1),
            // A conversion that loses no bits has the value of its operand.
            (&Op::Convert(Convert::Unsigned, x), _) if self.range(x).high <= ty.mask() => {
                self.learn(x, result);
            }
            _ => {}
        }
    }

    fn learn_comparison(&mut self, op: Compare, x: Value, y: Value, holds: bool) {
        let ty = self.kernel.ty(x);
        let bounds = Range::assume(op, holds, ty, self.range(x), self.range(y));
        if op == Compare::ULt {
            let (lesser, greater) = if holds { (x, y) } else { (y, x) };
            self.orderings.push(AtMost { lesser, greater });
        }
        self.learn(x, bounds.left);
        self.learn(y, bounds.right);
    }
}
