//! Finds the counters of loops, and keeps the driver from counting the trips of a loop that may
//! wrap, or that has several tests.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A loop that ends when its counter equals a bound, and wraps on the way or takes huge steps | It makes the wrong number of trips, or never ends | `nvidia_loop_never_ends.txt`, `nvidia_loop_past_the_least_long.txt`, `nvidia_long_stride.txt` |
//! | A variable that each trip complements | It keeps its first value | `nvidia_complement_in_a_loop.txt` |
//! | A loop that also ends when its counter is below its start, or when adding the counter to something overflows | It ends after one trip | `nvidia_exit_below_the_start.txt`, `nvidia_exit_on_overflow.txt` |

use rustc_hash::{FxHashMap, FxHashSet};

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Block, Compare, Kernel, Op, Type, Unary, Value, Var, eval, walk};
use crate::workarounds::unknown;

/// How many sums [`terms`] looks through.
const TERMS_SEARCHED: u32 = 3;

/// A *counter* is a scalar variable that a loop sets to arithmetic on its own value.
pub struct Counters {
    pub all: FxHashSet<Var>,
    /// The values that follow from counters and constants. Unrolling can make constants of them.
    pub arithmetic: FxHashSet<Value>,
    /// The sums and the multiples that have a counter in them.
    moving: FxHashSet<Value>,
    /// The counters that may wrap before they meet the bound that ends their loop.
    may_wrap: FxHashSet<Var>,
    /// Each start that is no constant, of a counter that is compared more than once.
    tested_starts: FxHashSet<(Var, Value)>,
    /// What [`flip`] hides.
    flips: FxHashSet<Value>,
}

/// The new value of a counter that may wrap, with its step hidden.
pub fn step<'b>(pass: &Idioms<'_, 'b>, var: Var, old: Value) -> Option<Val<'b>> {
    if !pass.counters.may_wrap.contains(&var) {
        return None;
    }
    let value = pass.val(old);
    let Op::Binary(op @ (Binary::Add | Binary::Sub), counter, step) = value.op()? else {
        return None;
    };
    let b = value.builder;
    let step = b.val(step);
    step.constant()?;
    Some(b.val(counter).binary(op, pass.hide(step)))
}

/// The hidden start of a counter, if the driver might relate that to one of its limits.
pub fn start<'b>(pass: &Idioms<'_, 'b>, var: Var, old: Value) -> Option<Val<'b>> {
    let is_tested = pass.counters.tested_starts.contains(&(var, old));
    is_tested.then(|| pass.hide(pass.val(old)))
}

/// The hidden new value of a variable that is the complement, the negation or the magnitude of its
/// last. To the driver, those are only ways to read a register.
pub fn flip<'b>(pass: &Idioms<'_, 'b>, old: Value) -> Option<Val<'b>> {
    let is_flip = pass.counters.flips.contains(&old);
    is_flip.then(|| unknown::hide(pass.val(old), pass.zero))
}

/// The driver makes a counter of `base + counter`, and so a comparison of that with `base` is one
/// with its start.
pub fn own_start<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Compare(op @ (Compare::ULt | Compare::SLt), x, y) = *op else {
        return None;
    };
    let starts_at = |moving: Value, fixed: Value| {
        let mut shared = terms(pass.val(fixed), TERMS_SEARCHED);
        let own = terms(pass.val(moving), TERMS_SEARCHED);
        shared.retain(|term| own.contains(term));
        pass.counters.moving.contains(&moving) && !shared.is_empty()
    };
    if starts_at(x, y) {
        Some(pass.val(x).compare(op, pass.hide(pass.val(y))))
    } else if starts_at(y, x) {
        Some(pass.hide(pass.val(x)).compare(op, pass.val(y)))
    } else {
        None
    }
}

/// What a value is the sum or the difference of, constants aside.
fn terms(value: Val<'_>, depth: u32) -> Vec<Value> {
    match value.op() {
        Some(Op::Binary(Binary::Add | Binary::Sub, x, y)) if depth > 0 => [x, y]
            .into_iter()
            .flat_map(|term| terms(value.builder.val(term), depth - 1))
            .collect(),
        _ if value.constant().is_some() => Vec::new(),
        _ => vec![value.id],
    }
}

impl Counters {
    pub fn of(kernel: &Kernel) -> Self {
        let mut search = Search {
            kernel,
            ops: FxHashMap::default(),
            sources: FxHashMap::default(),
            counters: FxHashSet::default(),
            starts: FxHashMap::default(),
            steps: FxHashMap::default(),
            comparisons: FxHashMap::default(),
            flips: FxHashSet::default(),
            endings: Vec::new(),
        };
        search.block(&kernel.body, false);
        let may_wrap = (search.endings.iter())
            .filter(|ending| !search.goes_straight_to(ending))
            .map(|ending| ending.var)
            .filter(|var| search.counters.contains(var))
            .collect();
        let tested_starts = (search.counters.iter())
            .filter(|var| search.comparisons.get(var).is_some_and(|&count| count > 1))
            .filter_map(|&var| Some((var, search.starts.get(&var)?)))
            .flat_map(|(var, starts)| starts.iter().map(move |&start| (var, start)))
            .filter(|&(_, start)| kernel.constant(start).is_none())
            .collect();
        Self {
            tested_starts,
            flips: search.flips,
            moving: moving(kernel, &search.counters),
            arithmetic: arithmetic(kernel, &search.counters),
            all: search.counters,
            may_wrap,
        }
    }
}

/// An exit that is taken when a variable equals a bound, or when it does not.
struct Ending {
    var: Var,
    bound: Value,
}

struct Search<'k> {
    kernel: &'k Kernel,
    ops: FxHashMap<Value, &'k Op>,
    /// For a value that is arithmetic on what a scalar variable held, that variable.
    sources: FxHashMap<Value, Var>,
    counters: FxHashSet<Var>,
    /// What each variable is set to, other than by a step.
    starts: FxHashMap<Var, Vec<Value>>,
    /// What each counter is set to by a step.
    steps: FxHashMap<Var, Vec<Value>>,
    /// How often each variable is compared inside a loop.
    comparisons: FxHashMap<Var, u32>,
    flips: FxHashSet<Value>,
    endings: Vec<Ending>,
}

impl<'k> Search<'k> {
    fn block(&mut self, block: &'k Block, is_in_loop: bool) {
        for inst in block {
            if let Some(result) = inst.result {
                self.ops.insert(result, &inst.op);
                if let Some(var) = self.source(&inst.op) {
                    self.sources.insert(result, var);
                }
            }
            match inst.op {
                Op::Set { var, value, .. } if is_in_loop && self.is_flip(var, value) => {
                    self.flips.insert(value);
                }
                Op::Set { var, value, .. } if is_in_loop && self.is_step(var, value) => {
                    self.counters.insert(var);
                    self.steps.entry(var).or_default().push(value);
                }
                Op::Set { var, value, .. } => self.starts.entry(var).or_default().push(value),
                Op::Compare(_, x, y) if is_in_loop => {
                    for &var in [x, y].iter().filter_map(|it| self.sources.get(it)) {
                        *self.comparisons.entry(var).or_default() += 1;
                    }
                }
                Op::If { condition, .. } if is_in_loop && inst.op.blocks().any(ends_in_exit) => {
                    self.note_ending(condition);
                }
                _ => {}
            }
            for inner in inst.op.blocks() {
                self.block(inner, is_in_loop || matches!(inst.op, Op::Loop(..)));
            }
        }
    }

    fn source(&self, op: &Op) -> Option<Var> {
        match *op {
            Op::Get { var, .. } if self.kernel.vars[var.index()].len == 1 => Some(var),
            Op::Binary(_, x, y) => self.sources.get(&x).or(self.sources.get(&y)).copied(),
            Op::Convert(_, x) => self.sources.get(&x).copied(),
            _ => None,
        }
    }

    fn is_flip(&self, var: Var, value: Value) -> bool {
        let last = match self.ops.get(&value) {
            Some(Op::Unary(Unary::Not | Unary::FNeg | Unary::FAbs, x)) => x,
            Some(Op::Binary(Binary::Sub, x, y)) if self.kernel.constant(*x).is_some() => y,
            _ => return false,
        };
        let is_own = matches!(self.ops.get(last), Some(Op::Get { var: read, .. }) if *read == var);
        is_own && self.kernel.ty(value) != Type::Bool
    }

    fn is_step(&self, var: Var, value: Value) -> bool {
        let Some(&&Op::Binary(_, x, y)) = self.ops.get(&value) else {
            return false;
        };
        let is_own = |operand| self.sources.get(&operand) == Some(&var);
        self.kernel.ty(value).is_int() && (is_own(x) || is_own(y))
    }

    /// Whether a counter goes straight from one small constant to another. Such a loop is counted
    /// exactly, and is worth unrolling.
    fn goes_straight_to(&self, ending: &Ending) -> bool {
        let number = |value| {
            let bits = self.kernel.constant(value)?;
            let number = eval::signed(self.kernel.ty(value), bits);
            i16::try_from(number).ok().map(i32::from)
        };
        let only = |values: &FxHashMap<Var, Vec<Value>>| match values.get(&ending.var)?[..] {
            [value] => Some(value),
            _ => None,
        };
        let trips = || {
            let start = number(only(&self.starts)?).filter(|&start| start >= 0)?;
            let bound = number(ending.bound).filter(|&bound| bound >= 0)?;
            let step = match **self.ops.get(&only(&self.steps)?)? {
                Op::Binary(Binary::Add, _, step) => number(step)?,
                Op::Binary(Binary::Sub, _, step) => -number(step)?,
                _ => return None,
            };
            let distance = bound - start;
            (distance.checked_rem(step)? == 0).then(|| distance / step)
        };
        trips().is_some_and(|trips| trips >= 0)
    }

    fn note_ending(&mut self, condition: Value) {
        match self.ops.get(&condition) {
            Some(&&Op::Unary(Unary::Not, opposite)) => self.note_ending(opposite),
            Some(&&Op::Compare(Compare::Eq, x, y)) => {
                for [counter, bound] in [[x, y], [y, x]] {
                    if let Some(&var) = self.sources.get(&counter) {
                        self.endings.push(Ending { var, bound });
                    }
                }
            }
            _ => {}
        }
    }
}

fn ends_in_exit(block: &Block) -> bool {
    block.last().is_some_and(|inst| inst.op.is_terminator())
}

fn arithmetic(kernel: &Kernel, counters: &FxHashSet<Var>) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    walk(&kernel.body, &mut |inst| {
        let is_known = |x| found.contains(&x) || kernel.constant(x).is_some();
        let follows = match inst.op {
            Op::Get { var, .. } => counters.contains(&var),
            Op::Binary(_, x, y) => is_known(x) && is_known(y),
            Op::Convert(_, x) => is_known(x),
            _ => false,
        };
        if follows {
            found.extend(inst.result);
        }
    });
    found
}

fn moving(kernel: &Kernel, counters: &FxHashSet<Var>) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    walk(&kernel.body, &mut |inst| {
        let moves = match inst.op {
            Op::Get { var, .. } => counters.contains(&var),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, x, y) => {
                found.contains(&x) || found.contains(&y)
            }
            Op::Convert(_, x) => found.contains(&x),
            _ => false,
        };
        if moves {
            found.extend(inst.result);
        }
    });
    found
}
