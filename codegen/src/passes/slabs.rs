//! Lets a kernel run a grid that is past the device's limit, as several dispatches of one *slab*
//! each.
//!
//! The device numbers the workgroups of each dispatch from zero. So for each axis that is cut, the
//! kernel takes two more parameters: the slab's first workgroup, and the number of workgroups in
//! the whole grid. Before:
//!
//! ```text
//! %0: i32 = workgroup_id.0
//! %1: i32 = workgroup_count.0
//! %2: i32 = workgroup_id.1
//! ```
//!
//! After, with only the first axis cut:
//!
//! ```text
//! param p5: i32
//! param p6: i32
//! %0: i32 = workgroup_id.0
//! %1: i32 = p5
//! %2: i32 = add %0, %1
//! %3: i32 = p6
//! %4: i32 = workgroup_id.1
//! ```
//!
//! It runs after `ranges` and `faults`, which take the built-ins for those of the whole grid. It
//! leaves the new parameters last, in the order of the axes, which is where the runtime puts them.

use crate::{
    build::{Rebuild, rebuild},
    ir::{Builtin, Inst, Kernel, Op, Param, Type},
};

/// The indices of the parameters for an axis that is cut.
#[derive(Clone, Copy)]
struct CutAxis {
    first_workgroup: u32,
    workgroup_count: u32,
}

/// `is_cut` has an entry for each axis.
pub fn run(kernel: &mut Kernel, is_cut: [bool; 3]) {
    let mut cuts = [None; 3];
    for (cut, is_cut) in cuts.iter_mut().zip(is_cut) {
        if is_cut {
            *cut = Some(CutAxis {
                first_workgroup: add_param(kernel),
                workgroup_count: add_param(kernel),
            });
        }
    }
    rebuild(kernel, |copy| {
        copy.block(&copy.old.body, &|inst| rewrite(copy, &cuts, inst))
    });
}

fn add_param(kernel: &mut Kernel) -> u32 {
    kernel.params.push(Param::Scalar(Type::I32));
    kernel.params.len() as u32 - 1
}

fn rewrite(copy: &Rebuild<'_>, cuts: &[Option<CutAxis>; 3], inst: &Inst) {
    let b = copy.builder;
    match inst.op {
        Op::Builtin(id @ Builtin::WorkgroupId(axis)) if let Some(cut) = cuts[usize::from(axis)] => {
            let in_slab = b.op(Type::I32, Op::Builtin(id));
            let first = b.op(Type::I32, Op::Param(cut.first_workgroup));
            copy.define(inst, in_slab + first);
        }
        Op::Builtin(Builtin::WorkgroupCount(axis)) if let Some(cut) = cuts[usize::from(axis)] => {
            copy.define(inst, b.op(Type::I32, Op::Param(cut.workgroup_count)));
        }
        _ => copy.copy_exactly(inst, &|inst| rewrite(copy, cuts, inst)),
    }
}

#[cfg(test)]
mod tests {
    use super::run;
    use crate::ir::text::{assert_example, assert_pass};

    #[test]
    fn only_the_axis_that_is_cut_takes_parameters() {
        assert_example(include_str!("slabs.rs"), |kernel| {
            run(kernel, [true, false, false])
        });
    }

    #[test]
    fn parameters_follow_the_axes_whether_or_not_they_are_used() {
        assert_pass(
            |kernel| run(kernel, [false, true, true]),
            "loop 'forever {
               %z: i32 = workgroup_id.2
               %local: i32 = local_id.2
               store p2[%local] align 4, %z
             }",
            "param p5: i32
             param p6: i32
             param p7: i32
             param p8: i32
             loop 'forever {
               %in_slab: i32 = workgroup_id.2
               %first: i32 = p7
               %z: i32 = add %in_slab, %first
               %local: i32 = local_id.2
               store p2[%local] align 4, %z
             }",
        );
    }
}
