//! Finds the loop tests that first hold once a counter has wrapped.
//!
//! ```text
//! let mut counter = u32::MAX - 1;
//! loop {
//!     counter = counter.wrapping_add(1);
//!     if counter <= 3 { break }          // False at u32::MAX, and true one trip later
//! }
//! ```
//!
//! The search pairs each constant that a variable is set to with each constant that is added to it,
//! wherever those are. So it may find a test that never wraps, which costs only some speed.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Compare, Inst, Kernel, Op, Type, Value, Var, eval, walk};

/// More trips than a driver unrolls.
const TRIPS: usize = 256;

/// The starts and the steps that are noted for one variable. One that has more is no counter.
const MOST_NOTED: usize = 4;

/// The comparisons of a counter with a constant whose answer a wrap changes. The emitter marks a
/// loop that holds one `DontUnroll`, in every Vulkan module.
///
/// - **Driver:** Mesa, seen in 26.2.
/// - **Fault:** it counts a loop's trips by dividing the distance from the counter's start to the
///   limit by its step. If the counter wraps on the way, the test holds sooner than that, and the
///   unrolled loop runs too long.
/// - **Tests:** those below. On the driver, `a_counter_wraps_into_its_exit` and the two after it in
///   `tests/regressions.rs`.
pub fn comparisons(kernel: &Kernel) -> FxHashSet<Value> {
    let mut counters = Counters {
        kernel,
        readings: FxHashMap::default(),
        starts: vec![Vec::new(); kernel.vars.len()],
        steps: vec![Vec::new(); kernel.vars.len()],
    };
    walk(&kernel.body, &mut |inst| counters.note(inst));

    let mut found = FxHashSet::default();
    walk(&kernel.body, &mut |inst| {
        if let Op::Compare(op, x, y) = inst.op
            && counters.wrap_changes(op, x, y)
        {
            found.extend(inst.result);
        }
    });
    found
}

/// A value that is what a variable held, plus a constant.
#[derive(Clone, Copy)]
struct Reading {
    var: Var,
    offset: u64,
}

struct Counters<'a> {
    kernel: &'a Kernel,
    readings: FxHashMap<Value, Reading>,
    /// For each variable, the constants that it is set to.
    starts: Vec<Vec<u64>>,
    /// For each variable, the constants that are added to it.
    steps: Vec<Vec<u64>>,
}

impl Counters<'_> {
    fn note(&mut self, inst: &Inst) {
        if let Op::Set { var, value, .. } = inst.op {
            if let Some(start) = self.kernel.constant(value) {
                add_if_new(&mut self.starts[var.index()], start);
            }
            if let Some(reading) = self.readings.get(&value)
                && reading.var == var
            {
                add_if_new(&mut self.steps[var.index()], reading.offset);
            }
        } else if let Some(result) = inst.result
            && let Some(reading) = self.reading(&inst.op, result)
        {
            self.readings.insert(result, reading);
        }
    }

    fn reading(&self, op: &Op, result: Value) -> Option<Reading> {
        let (x, term) = match *op {
            Op::Get { var, .. } if self.kernel.ty(result).is_int() => {
                return Some(Reading { var, offset: 0 });
            }
            Op::Binary(Binary::Add, x, y) => (x, self.kernel.constant(y)?),
            Op::Binary(Binary::Sub, x, y) => (x, self.kernel.constant(y)?.wrapping_neg()),
            _ => return None,
        };
        let Reading { var, offset } = *self.readings.get(&x)?;
        Some(Reading {
            var,
            offset: offset.wrapping_add(term),
        })
    }

    /// Whether a comparison is of a counter with a constant, and keeps its first answer just until
    /// the counter wraps.
    fn wrap_changes(&self, op: Compare, x: Value, y: Value) -> bool {
        let less = match op {
            Compare::ULt | Compare::ULe => Compare::ULt,
            Compare::SLt | Compare::SLe => Compare::SLt,
            _ => return false,
        };
        let ty = self.kernel.ty(x);
        let (counter, limit) = match (self.kernel.constant(x), self.kernel.constant(y)) {
            (None, Some(limit)) => (x, limit),
            (Some(limit), None) => (y, limit),
            _ => return false,
        };
        let Some(&Reading { var, offset }) = self.readings.get(&counter) else {
            return false;
        };
        let holds_at = |count| {
            if counter == x {
                eval::compare(op, ty, count, limit)
            } else {
                eval::compare(op, ty, limit, count)
            }
        };
        for start in &self.starts[var.index()] {
            let start = start.wrapping_add(offset) & ty.mask();
            for step in &self.steps[var.index()] {
                if let Some(wrap) = first_wrap(ty, less, start, step & ty.mask())
                    && holds_at(start) == holds_at(wrap.before)
                    && holds_at(wrap.before) != holds_at(wrap.after)
                {
                    return true;
                }
            }
        }
        false
    }
}

fn add_if_new(noted: &mut Vec<u64>, constant: u64) {
    if noted.len() < MOST_NOTED && !noted.contains(&constant) {
        noted.push(constant);
    }
}

/// A counter's values on each side of a wrap.
struct Wrap {
    before: u64,
    after: u64,
}

/// Where a counter first wraps in the order that `less` gives, if it does within [`TRIPS`].
fn first_wrap(ty: Type, less: Compare, start: u64, step: u64) -> Option<Wrap> {
    let counts_down = step >> (ty.bits() - 1) == 1;
    // Mesa does not try to count the trips of an unsigned counter that goes down.
    if counts_down && less == Compare::ULt {
        return None;
    }
    let mut before = start;
    for _ in 0..TRIPS {
        let after = before.wrapping_add(step) & ty.mask();
        let went_down = eval::compare(less, ty, after, before);
        if went_down != counts_down {
            return Some(Wrap { before, after });
        }
        before = after;
    }
    None
}

#[cfg(test)]
mod tests {
    use spirl_targets::Target;

    use crate::build::Val;
    use crate::build::testing::{kernel, spirv_text};

    /// Whether the loop that steps a counter until it passes a test may be unrolled on Vulkan.
    fn may_unroll(start: i32, step: i32, is_done: fn(Val<'_>) -> Val<'_>) -> bool {
        let kernel = kernel(|b| {
            let counter = b.local(b.u32(start as u32));
            let end = b.label();
            b.open_loop(None);
            b.break_if(is_done(counter.get()), end);
            counter.set(counter.get() + b.u32(step as u32));
            b.close_loop(end);
        });
        !spirv_text(&kernel, &Target::vulkan()).contains("DontUnroll")
    }

    #[test]
    fn a_loop_that_ends_by_wrapping_stays_rolled() {
        assert!(!may_unroll(-2, 1, |counter| counter.ult(4)));
        assert!(!may_unroll(0, 1, |counter| (counter - 3).ule(4)));
        assert!(!may_unroll(i32::MIN + 2, -1, |counter| !counter.slt(9)));
    }

    #[test]
    fn other_loops_may_be_unrolled() {
        assert!(may_unroll(0, 1, |counter| !counter.ult(8)));
        // The wrap comes after more trips than are unrolled.
        assert!(may_unroll(-1000, 1, |counter| counter.ult(4)));
        // A signed counter passes zero without wrapping.
        assert!(may_unroll(-2, 1, |counter| !counter.slt(0)));
    }
}
