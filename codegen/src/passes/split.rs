//! Splits each array that only constants index into plain variables.
//!
//! A driver may keep an array in memory, where it keeps a plain variable in a register. And the
//! other passes treat an array as a whole, so this lets them drop, bound and narrow each element by
//! itself. Before:
//!
//! ```text
//! var v0: [i32; 4]
//! v0[1] = 7
//! v0[3] = 8
//! %0: i32 = v0[1]
//! ```
//!
//! After:
//!
//! ```text
//! var v0: i32
//! var v1: i32
//! v0 = 7
//! v1 = 8
//! %0: i32 = v0
//! ```
//!
//! It needs indices to be folded already, so it follows `simplify`. It leaves alone constant
//! tables, and arrays with even one index that is not a constant.

use rustc_hash::FxHashMap;

use crate::ir::{Kernel, Op, Type, Var, walk, walk_mut};

pub fn run(kernel: &mut Kernel) {
    let can_split = splittable(kernel);
    let zero = kernel.add_value(Type::I32, Some(0));
    // The new variable for each array and position.
    let mut elements: FxHashMap<(Var, u64), Var> = FxHashMap::default();
    let mut body = std::mem::take(&mut kernel.body);
    walk_mut(&mut body, &mut |inst| {
        if let Op::Get { var, index } | Op::Set { var, index, .. } = &mut inst.op
            && can_split[var.index()]
            && let Some(position) = kernel.constant(*index)
        {
            let ty = kernel.vars[var.index()].ty;
            let element = elements.entry((*var, position));
            *var = *element.or_insert_with(|| kernel.add_var(ty, 1));
            *index = zero;
        }
    });
    kernel.body = body;
}

/// For each variable, whether it is an array that only constants index.
fn splittable(kernel: &Kernel) -> Vec<bool> {
    let vars = kernel.vars.iter();
    let mut can_split: Vec<_> = vars.map(|var| var.len > 1 && var.table.is_none()).collect();
    walk(&kernel.body, &mut |inst| {
        if let Op::Get { var, index } | Op::Set { var, index, .. } = inst.op {
            can_split[var.index()] &= kernel.constant(index).is_some();
        }
    });
    can_split
}

#[cfg(test)]
mod tests {
    use super::run;
    use crate::ir::text::{assert_example, assert_pass, assert_unchanged};

    #[test]
    fn each_element_that_is_used_becomes_a_variable() {
        assert_example(include_str!("split.rs"), run);
    }

    #[test]
    fn one_index_that_varies_keeps_its_own_array_whole() {
        assert_pass(
            run,
            "var whole: [i32; 4]
             var fixed: [i32; 4]
             whole[1] = 7
             fixed[1] = 8
             %i: i32 = p4
             %x: i32 = whole[%i]",
            "var whole: [i32; 4]
             var element: i32
             whole[1] = 7
             element = 8
             %i: i32 = p4
             %x: i32 = whole[%i]",
        );
    }

    #[test]
    fn a_table_stays_whole() {
        assert_unchanged(
            run,
            "table primes: [i32; 3] = [2, 3, 5]
             %x: i32 = primes[1]",
        );
    }
}
