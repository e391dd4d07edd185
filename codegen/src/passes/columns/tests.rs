//! Tests of the whole pass. `dg2` has 8 lanes and no blocks, and `bmg` has 16 and blocks. `p0` is
//! read-only, and `p2` is not. The simulator's tests check what the rewritten code computes.

use spirl_targets::Target;

use super::run;
use crate::{
    ir::{Intrinsic, Op, text::parse, walk},
    passes::{dead, simplify},
};

/// The instructions that an access has become.
#[derive(Debug, Default, PartialEq)]
struct Counts {
    blocks: u32,
    /// The size of each of a lane's own loads.
    loads: Vec<u32>,
    branches: u32,
}

fn after_loading(target: Target, ty: &str, source: &str) -> Counts {
    let mut kernel = parse(&format!(
        "shared s0: 1024 bytes
         %stride: i32 = p4
         %m: {ty} = matrix.load {source}
         matrix.store s0[0] align 16 columnmajor(64), %m"
    ));
    kernel.subgroup_size = Some(target.subgroup_size);
    run(&mut kernel, &target);
    simplify::run(&mut kernel);
    dead::run(&mut kernel);
    let mut counts = Counts::default();
    walk(&kernel.body, &mut |inst| match (&inst.op, inst.result) {
        (Op::Intrinsic(call), _) if matches!(call.intrinsic, Intrinsic::Surface(_)) => {
            counts.blocks += 1;
        }
        (Op::Load(_), Some(result)) => counts.loads.push(kernel.ty(result).bytes()),
        (Op::If { .. }, _) => counts.branches += 1,
        _ => {}
    });
    counts
}

fn by_lanes(count: usize, bytes: u32) -> Counts {
    Counts {
        loads: vec![bytes; count],
        ..Counts::default()
    }
}

#[test]
fn a_lane_loads_its_neighbours_together() {
    let load = |ty, layout| after_loading(Target::dg2(), ty, &format!("p0[0] align 16 {layout}"));
    assert_eq!(load("b<f16, 16x8>", "columnmajor(64)"), by_lanes(2, 16));
    assert_eq!(load("b<f16, 16x8>", "packed(64)"), by_lanes(8, 4));
    assert_eq!(load("b<f16, 16x8>", "rowmajor(64)"), by_lanes(16, 2));
    assert_eq!(load("a<i8, 8x32>", "rowmajor(64)"), by_lanes(8, 4));
}

#[test]
fn a_block_needs_an_aligned_buffer_and_room_in_its_stride() {
    let load = |source| after_loading(Target::bmg(), "a<f16, 8x16>", source);
    let block = Counts {
        blocks: 1,
        ..Counts::default()
    };
    let either = Counts {
        blocks: 1,
        branches: 1,
        ..by_lanes(8, 2)
    };
    assert_eq!(load("p0[0] align 16 rowmajor(80)"), block);
    assert_eq!(load("p0[0] align 16 rowmajor(64)"), either);
    assert_eq!(load("p0[0] align 16 rowmajor(%stride)"), either);
    assert_eq!(load("p0[0] align 16 rowmajor(48)"), by_lanes(8, 2));
    assert_eq!(load("p0[0] align 16 rowmajor(16777232)"), by_lanes(8, 2));
    assert_eq!(load("p0[0] align 8 rowmajor(128)"), by_lanes(8, 2));
    assert_eq!(load("s0[0] align 16 rowmajor(128)"), by_lanes(8, 2));
}

#[test]
fn what_no_block_can_store_is_not_loaded_by_one_from_a_writable_buffer() {
    let load = |source| after_loading(Target::bmg(), "b<f16, 16x16>", source).blocks;
    assert_eq!(load("p0[0] align 16 rowmajor(128)"), 1);
    assert_eq!(load("p2[0] align 16 rowmajor(128)"), 0);
}
