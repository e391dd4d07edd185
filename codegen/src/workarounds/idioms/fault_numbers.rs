//! Finds the values that only carry the number of a fault to where it is reported.
//!
//! A kernel with barriers chooses among such numbers at each check. Hiding them all would take a
//! register for each.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Kernel, Op, Value, Var, walk};

#[derive(Default)]
pub struct FaultNumbers {
    pub values: FxHashSet<Value>,
    pub vars: FxHashSet<Var>,
}

impl FaultNumbers {
    pub fn of(kernel: &Kernel) -> Self {
        let mut pending = Vec::new();
        let mut arms = FxHashMap::default();
        let mut reads = FxHashMap::default();
        let mut writes: FxHashMap<Var, Vec<Value>> = FxHashMap::default();
        walk(&kernel.body, &mut |inst| match (&inst.op, inst.result) {
            (&Op::Report(number), _) => pending.push(number),
            (&Op::Select([_, then, otherwise]), Some(result)) => {
                arms.insert(result, [then, otherwise]);
            }
            (&Op::Get { var, .. }, Some(result)) => {
                reads.insert(result, var);
            }
            (&Op::Set { var, value, .. }, _) => writes.entry(var).or_default().push(value),
            _ => {}
        });

        let mut found = Self::default();
        while let Some(value) = pending.pop() {
            found.values.insert(value);
            pending.extend(arms.remove(&value).into_iter().flatten());
            if let Some(var) = reads.remove(&value) {
                found.vars.insert(var);
                pending.extend(writes.remove(&var).into_iter().flatten());
            }
        }
        found
    }
}
