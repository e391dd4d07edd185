//! Finds the range and the alignment of every integer, and uses them.
//!
//! Values that turn out constant are replaced, which removes the checks that cannot fail. Each
//! access learns its alignment, and one to workgroup memory that provably stays inside loses its
//! guard.
//!
//! A value's range narrows after a check or a branch on it. A variable has one range, the union of
//! all that it is set to, found by widening and then narrowing (Cousot and Cousot, "Abstract
//! interpretation", POPL 1977).

mod range;

use range::Range;

use crate::{
    Facts,
    ir::{
        Access, Binary, Block, Builtin, Compare, Convert, Inst, Intrinsic, Kernel, Op, Param, Root,
        Type, Unary, Value, Var, walk,
    },
};

/// The rounds after which variables that still grow are taken to hold anything.
const MAX_ROUNDS: usize = 16;

/// How many of the latest comparisons a subtraction looks through for the order of its operands.
const RECENT: usize = 8;

/// What can be done in 32 bits, though it is written in 64.
#[derive(Default)]
pub struct Fits {
    /// By the result of each operation.
    pub values: Vec<bool>,
    pub vars: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Variables grow as they are set.
    Widen,
    /// Variables stay as they are, while what they are set to is collected.
    Narrow,
    /// The ranges are final, and the code is changed.
    Apply,
}

struct Analysis<'a> {
    kernel: &'a mut Kernel,
    facts: &'a Facts,
    phase: Phase,
    /// The operations that a fact about their result says something through.
    conditions: Vec<Option<Op>>,
    values: Vec<Range>,
    /// Ranges to restore when the branch that narrowed them ends.
    undo: Vec<(Value, Range)>,
    /// Pairs of values of which the first is known to be at most the second, the latest last.
    ordered: Vec<(Value, Value)>,
    vars: Vec<Option<Range>>,
    /// What this round has set each variable to.
    stored: Vec<Option<Range>>,
    has_grown: bool,
    fits: Fits,
}

pub fn run(kernel: &mut Kernel, facts: &Facts) -> Fits {
    let mut body = std::mem::take(&mut kernel.body);
    let mut conditions = vec![None; kernel.values.len()];
    walk(&body, &mut |inst| {
        if let (Some(result), Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Convert(..)) =
            (inst.result, &inst.op)
        {
            conditions[result.index()] = Some(inst.op.clone());
        }
    });
    let values = kernel
        .values
        .iter()
        .map(|value| value.constant.map_or(Range::any(value.ty), Range::exactly))
        .collect();
    let fits = Fits {
        values: vec![false; kernel.values.len()],
        vars: Vec::new(),
    };
    let vars = vec![None; kernel.vars.len()];
    let stored = Vec::new();
    let undo = Vec::new();
    let mut analysis = Analysis {
        kernel,
        facts,
        phase: Phase::Widen,
        conditions,
        values,
        undo,
        ordered: Vec::new(),
        vars,
        stored,
        has_grown: false,
        fits,
    };
    if !(0..MAX_ROUNDS).any(|_| !analysis.round(&mut body, Phase::Widen)) {
        analysis.vars = analysis
            .kernel
            .vars
            .iter()
            .map(|var| Some(Range::any(var.ty)))
            .collect();
    }
    for _ in 0..2 {
        analysis.vars = std::mem::take(&mut analysis.stored)
            .into_iter()
            .zip(&analysis.vars)
            .map(|(new, old)| {
                // After the last widening round, nothing that was stored lay outside the variables'
                // ranges.
                if analysis.has_grown {
                    *old
                } else {
                    new.or(*old)
                }
            })
            .collect();
        analysis.round(&mut body, Phase::Narrow);
    }
    analysis.round(&mut body, Phase::Apply);
    let is_narrow = |(var, range): (&crate::ir::VarInfo, &Option<Range>)| {
        var.ty == Type::I64
            && var.len == 1
            && var.table.is_none()
            && range.is_some_and(Range::fits_32)
    };
    analysis.fits.vars = analysis
        .kernel
        .vars
        .iter()
        .zip(&analysis.vars)
        .map(is_narrow)
        .collect();
    let fits = analysis.fits;
    kernel.body = body;
    fits
}

impl Analysis<'_> {
    /// Returns whether a variable grew.
    fn round(&mut self, body: &mut Block, phase: Phase) -> bool {
        (self.phase, self.has_grown, self.stored) = (phase, false, vec![None; self.vars.len()]);
        self.scope(|this| this.block(body));
        self.has_grown
    }

    fn range(&self, value: Value) -> Range {
        // Only constants are added while the analysis runs.
        self.values
            .get(value.index())
            .copied()
            .unwrap_or_else(|| Range::exactly(self.kernel.constant(value).unwrap_or(0)))
    }

    fn scope<R>(&mut self, run: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.undo.len();
        let ordered = self.ordered.len();
        let result = run(self);
        self.ordered.truncate(ordered);
        self.undo
            .drain(mark..)
            .rev()
            .for_each(|(value, range)| self.values[value.index()] = range);
        result
    }

    /// Learns that `value` lies in `range`, and what follows for the values behind it.
    fn learn(&mut self, value: Value, range: Range) {
        let before = self.range(value);
        let after = self.range(value).intersect(range);
        if before == after || self.kernel.constant(value).is_some() {
            return;
        }
        self.undo.push((value, before));
        self.values[value.index()] = after;
        let is_bool = self.kernel.ty(value) == Type::Bool;
        match (self.conditions[value.index()].clone(), after.value()) {
            (Some(Op::Unary(Unary::Not, x)), Some(holds)) if is_bool => {
                self.learn(x, Range::exactly(holds ^ 1))
            }
            (Some(Op::Binary(Binary::And, x, y)), Some(1)) if is_bool => {
                [x, y].into_iter().for_each(|x| self.learn(x, after))
            }
            (Some(Op::Binary(Binary::Or, x, y)), Some(0)) => {
                [x, y].into_iter().for_each(|x| self.learn(x, after))
            }
            (Some(Op::Binary(Binary::And, x, mask)), Some(0)) if !is_bool => {
                let zeros = self.kernel.constant(mask).map_or(0, u64::trailing_ones);
                self.learn(x, Range::any(self.kernel.ty(x)).aligned(zeros));
            }
            (Some(Op::Compare(op, x, y)), Some(holds)) => {
                let [left, right] = Range::assume(
                    op,
                    holds == 1,
                    self.kernel.ty(x),
                    self.range(x),
                    self.range(y),
                );
                if op == Compare::ULt {
                    self.ordered.push(if holds == 1 { (x, y) } else { (y, x) });
                }
                self.learn(x, left);
                self.learn(y, right);
            }
            (Some(Op::Convert(Convert::Unsigned, x)), _)
                if self.range(x).high <= self.kernel.ty(value).mask() =>
            {
                self.learn(x, after)
            }
            _ => {}
        }
    }

    /// Returns whether control can reach the end of the block.
    fn block(&mut self, block: &mut Block) -> bool {
        block.iter_mut().all(|inst| self.inst(inst))
    }

    fn inst(&mut self, inst: &mut Inst) -> bool {
        if let Some(result) = inst.result {
            let ty = self.kernel.ty(result);
            self.values[result.index()] = if ty.is_int() || ty == Type::Bool {
                self.result(&inst.op, ty)
            } else {
                Range::any(ty)
            };
        }
        if self.phase == Phase::Apply {
            self.apply(inst);
        }
        match &mut inst.op {
            Op::Set { var, value, .. } => self.set(*var, self.range(*value)),
            Op::Check(condition, _) => self.learn(*condition, Range::exactly(1)),
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let known = self.range(*condition).value();
                let [then, otherwise] = [(1, then), (0, otherwise)].map(|(holds, arm)| {
                    known.is_none_or(|known| known == holds)
                        && self.scope(|this| {
                            this.learn(*condition, Range::exactly(holds));
                            this.block(arm)
                        })
                });
                if then != otherwise {
                    self.learn(*condition, Range::exactly(then.into()));
                }
                return then || otherwise;
            }
            Op::Block(_, body) | Op::Loop(_, body) => drop(self.scope(|this| this.block(body))),
            op => return !op.is_terminator(),
        }
        true
    }

    fn set(&mut self, var: Var, range: Range) {
        let ty = self.kernel.vars[var.index()].ty;
        let stored = &mut self.stored[var.index()];
        *stored = Some(stored.map_or(range, |stored| stored.union(range)));
        if self.phase == Phase::Widen {
            let before = self.vars[var.index()];
            self.vars[var.index()] = Some(before.map_or(range, |before| before.widen(range, ty)));
            self.has_grown |= before != self.vars[var.index()];
        }
    }

    fn result(&self, op: &Op, ty: Type) -> Range {
        let below = |count: u32| Range::new(0, count.max(1) as u64 - 1);
        let size = self.kernel.workgroup;
        let lanes = self.kernel.subgroup_size.unwrap_or(1);
        let groups = |axis: u8| self.facts.max_groups(size[usize::from(axis)]);
        match *op {
            Op::Unary(op, x) => Range::unary(op, ty, self.range(x)),
            // The length of `slice[start..]`, whose check comes just before it.
            Op::Binary(Binary::Sub, x, y)
                if self
                    .ordered
                    .iter()
                    .rev()
                    .take(RECENT)
                    .any(|&pair| pair == (y, x)) =>
            {
                Range::difference(self.range(x), self.range(y))
            }
            // A saturating subtraction.
            Op::Binary(Binary::Sub, x, y) if matches!(self.conditions.get(y.index()), Some(&Some(Op::Binary(Binary::UMin, first, _))) if first == x) => {
                Range::difference(self.range(x), self.range(y))
            }
            Op::Binary(op, x, y) => Range::binary(op, ty, self.range(x), self.range(y)),
            Op::Compare(op, x, y) => {
                Range::compare(op, self.kernel.ty(x), self.range(x), self.range(y))
            }
            Op::Convert(op, x) => Range::convert(op, self.kernel.ty(x), ty, self.range(x)),
            Op::Select([condition, x, y]) => match self.range(condition).value() {
                Some(holds) => self.range(if holds == 1 { x } else { y }),
                None => self.range(x).union(self.range(y)),
            },
            Op::Builtin(Builtin::LocalId(axis)) => below(size[usize::from(axis)]),
            Op::Builtin(Builtin::WorkgroupId(axis)) => below(groups(axis)),
            Op::Builtin(Builtin::WorkgroupCount(axis)) => Range::new(1, groups(axis).into()),
            Op::Builtin(Builtin::SubgroupId) => below(size.iter().product::<u32>() / lanes),
            Op::Builtin(Builtin::Lane) => below(lanes),
            Op::Param(index) => Range::new(0, self.facts.most(index).min(ty.mask()))
                .aligned(self.facts.zeros(index)),
            Op::Intrinsic(ref call) if let Intrinsic::Address(of) = call.intrinsic => {
                Range::any(ty).aligned(self.facts.zeros(of.0))
            }
            Op::Get { var, .. } => match (&self.kernel.vars[var.index()], self.vars[var.index()]) {
                (
                    crate::ir::VarInfo {
                        table: Some(table), ..
                    },
                    _,
                ) => table
                    .iter()
                    .map(|&bits| Range::exactly(bits))
                    .reduce(Range::union)
                    .unwrap_or(Range::any(ty)),
                // A poisoned invocation may read an element that was never set.
                (info, Some(range)) if info.len > 1 => Range::any(ty).aligned(range.zeros.min(4)),
                (_, range) => range.unwrap_or(Range::exactly(0)),
            },
            _ => Range::any(ty),
        }
    }

    fn apply(&mut self, inst: &mut Inst) {
        let mut operands_fit = true;
        inst.op.operands_mut(|operand| {
            let ty = self.kernel.ty(*operand);
            let range = self.range(*operand);
            operands_fit &= range.fits_32();
            if let Some(bits) = range
                .value()
                .filter(|_| self.kernel.constant(*operand).is_none())
            {
                *operand = self.kernel.add_value(ty, Some(bits));
            }
        });
        if let Op::Get { var, index } | Op::Set { var, index, .. } = &mut inst.op
            && self
                .kernel
                .constant(*index)
                .is_some_and(|index| index >= self.kernel.vars[var.index()].len.into())
        {
            // This follows a check that fails, so any element will do.
            *index = self.kernel.add_value(Type::I32, Some(0));
        }
        if let Op::Binary(op, x, y) = inst.op {
            let left = self.range(x);
            let right = self.range(y);
            let is_mask = right
                .value()
                .is_some_and(|mask| mask & mask.wrapping_add(1) == 0);
            if (op == Binary::UMin || op == Binary::And && is_mask) && left.high <= right.low {
                inst.op = Op::Binary(Binary::Or, x, x);
            }
        }
        if let Some(result) = inst.result {
            let fits = self.kernel.ty(result) == Type::I64 && self.range(result).fits_32();
            self.fits.values[result.index()] = match inst.op {
                Op::Binary(
                    Binary::Add
                    | Binary::Sub
                    | Binary::Mul
                    | Binary::And
                    | Binary::Or
                    | Binary::Xor,
                    ..,
                ) => fits,
                Op::Binary(Binary::UDiv | Binary::URem | Binary::UMin | Binary::UMax, ..) => {
                    fits && operands_fit
                }
                Op::Binary(Binary::Shl, _, amount) => fits && self.range(amount).high < 32,
                Op::Binary(Binary::UShr, _, amount) => {
                    fits && operands_fit && self.range(amount).high < 32
                }
                Op::Compare(Compare::Eq | Compare::ULt | Compare::SLt, x, _) => {
                    self.kernel.ty(x) == Type::I64 && operands_fit
                }
                Op::Select(_) | Op::Param(_) => fits,
                _ => false,
            };
        }
        self.align(inst);
    }

    fn align(&mut self, inst: &mut Inst) {
        let moved = match inst.op {
            Op::Store(_, value) | Op::MatrixStore(_, value) => Some(value),
            Op::Intrinsic(ref call)
                if matches!(
                    call.intrinsic,
                    Intrinsic::Atomic(_) | Intrinsic::Transfer(_)
                ) =>
            {
                inst.result.or(call.operands.first().copied())
            }
            _ => inst.result,
        };
        let (Some(&Access { root, offset, .. }), Some(ty)) =
            (inst.op.access(), moved.map(|value| self.kernel.ty(value)))
        else {
            return;
        };
        let mut zeros = self.range(offset).zeros.min(4);
        let mut extent = u64::from(ty.bytes());
        if let (Op::MatrixLoad(tile) | Op::MatrixStore(tile, _), Type::Matrix(matrix)) =
            (&inst.op, ty)
        {
            let (lines, len) = matrix.lines(tile.layout);
            let stride = self.range(tile.stride);
            zeros = zeros.min(stride.zeros);
            extent = u64::from(lines - 1) * stride.high + u64::from(len * matrix.component.bytes());
        }
        let is_inside = match root {
            Root::Shared(index) => {
                self.range(offset).high + extent <= self.kernel.shared[index as usize].bytes.into()
            }
            Root::Buffer(index) => {
                // Allocations start on 16 bytes, and a view starts on an element.
                if let Param::Buffer { element_bytes, .. } = self.kernel.params[index as usize] {
                    zeros = zeros.min(self.facts.zeros(index).max(element_bytes.trailing_zeros()));
                }
                false
            }
        };
        if let Some(access) = inst.op.access_mut() {
            access.guard = access
                .guard
                .filter(|_| !is_inside || 1 << zeros < access.align);
            access.align = access.align.max(1 << zeros);
        }
    }
}
