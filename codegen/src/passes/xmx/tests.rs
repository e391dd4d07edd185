//! Tests of the whole pass. `dg2` has 8 lanes, and `bmg` has 16 and so uses block messages.

use spirl_targets::Target;

use super::run;
use crate::{
    ir::{
        Kernel, Op, any_inst,
        text::{assert_example, assert_pass, assert_unchanged, parse},
    },
    passes::{dead, simplify},
};

fn on(target: Target) -> impl Fn(&mut Kernel) {
    move |kernel| {
        kernel.subgroup_size = Some(target.subgroup_size);
        run(kernel, &target);
        simplify::run(kernel);
        dead::run(kernel);
    }
}

/// Whether the pass sends the store of a matrix of type `ty` through workgroup memory.
fn stages_store(target: Target, ty: &str, destination: &str) -> bool {
    let mut kernel = parse(&format!(
        "shared s0: 1024 bytes
         var m: {ty}
         %m: {ty} = m
         matrix.store {destination}, %m"
    ));
    on(target)(&mut kernel);
    any_inst(&kernel.body, |inst| matches!(inst.op, Op::Barrier(_)))
}

#[test]
fn a_load_without_a_routine_is_staged_in_a_layout_that_has_one() {
    assert_example(include_str!("mod.rs"), on(Target::dg2()));
}

#[test]
fn vulkan_is_left_alone() {
    assert_unchanged(
        on(Target::h100()),
        "%m: accumulator<f32, 16x16> = matrix.load p0[0] align 16 columnmajor(64)
         %short: accumulator<f16, 16x16> = convert.float %m
         matrix.store p2[0] align 16 rowmajor(32), %short",
    );
}

#[test]
fn a_layout_is_staged_only_where_it_has_no_routine() {
    let by_columns = "s0[0] align 16 columnmajor(64)";
    let by_rows = "s0[0] align 16 rowmajor(32)";
    assert!(stages_store(Target::dg2(), "a<f16, 8x16>", by_columns));
    assert!(!stages_store(Target::bmg(), "a<f16, 8x16>", by_columns));
    assert!(stages_store(Target::bmg(), "a<f16, 4x16>", by_columns));
    assert!(stages_store(Target::bmg(), "b<tf32, 8x16>", by_columns));
    assert!(stages_store(Target::dg2(), "b<i8, 32x8>", by_rows));
    assert!(!stages_store(Target::bmg(), "b<i8, 32x16>", by_rows));
    assert!(!stages_store(
        Target::bmg(),
        "accumulator<f32, 8x16>",
        by_columns
    ));
    assert!(stages_store(
        Target::bmg(),
        "accumulator<f32, 16x16>",
        by_columns
    ));
}

#[test]
fn a_block_message_needs_more_alignment_than_other_routines() {
    let stages = |target, align: u32| {
        let destination = format!("p2[0] align {align} rowmajor(128)");
        stages_store(target, "a<f16, 8x16>", &destination)
    };
    assert!(stages(Target::dg2(), 2));
    assert!(!stages(Target::dg2(), 4));
    assert!(stages(Target::bmg(), 8));
    assert!(!stages(Target::bmg(), 16));
}

#[test]
fn a_block_message_needs_a_stride_that_is_48_bytes_past_a_line_and_not_huge() {
    let stages = |stride: u32| {
        let destination = format!("p2[0] align 16 rowmajor({stride})");
        stages_store(Target::bmg(), "a<f16, 8x16>", &destination)
    };
    assert!(stages(32 + 32));
    assert!(!stages(32 + 48));
    assert!(!stages(1 << 24));
    assert!(stages((1 << 24) + 16));
}

#[test]
fn a_stride_that_is_not_constant_is_tested_at_run_time() {
    assert_pass(
        on(Target::bmg()),
        "%stride: i32 = p4
         %m: a<f16, 8x16> = matrix.splat 0_i16
         matrix.store p2[0] align 16 rowmajor(%stride), %m",
        "shared s0: 1024 bytes
         var first: i32
         %stride: i32 = p4
         %m: a<f16, 8x16> = matrix.splat 0_i16
         %is_too_short: bool = ult %stride, 80
         %is_long_enough: bool = not %is_too_short
         %is_too_long: bool = ult 16777216, %stride
         %is_short_enough: bool = not %is_too_long
         %is_direct: bool = and %is_long_enough, %is_short_enough
         if %is_direct {
           matrix.store p2[0] align 16 rowmajor(%stride), %m
         } else {
           barrier.subgroup
           %subgroup: i32 = subgroup_id
           %room: i32 = mul %subgroup, 256
           matrix.store s0[%room] align 16 rowmajor(32), %m
           barrier.subgroup
           first = 0
           loop 'batches {
             %first: i32 = first
             %has_more: bool = ult %first, 128
             if %has_more {
             } else {
               break 'batches
             }
             %lane: i32 = lane
             %number: i32 = add %first, %lane
             %is_element: bool = ult %number, 128
             if %is_element {
               %row: i32 = ushr %number, 4
               %column: i32 = and %number, 15
               %rows_before: i32 = mul %row, 32
               %staged_row: i32 = add %room, %rows_before
               %in_row: i32 = mul %column, 2
               %staged: i32 = add %staged_row, %in_row
               %element: i16 = load s0[%staged] align 2
               %destination_row: i32 = mul %row, %stride
               %destination: i32 = add %destination_row, %in_row
               store p2[%destination] align 2, %element
             }
             %next: i32 = add %first, 16
             first = %next
           }
         }",
    );
}

#[test]
fn a_cast_to_an_accumulator_that_is_not_listed_rounds_and_stays_wide() {
    assert_pass(
        on(Target::dg2()),
        "%m: accumulator<f32, 8x8> = matrix.splat 0.1_f32
         %short: accumulator<f16, 8x8> = convert.float %m
         %wide: accumulator<f32, 8x8> = convert.float %short
         matrix.store p2[0] align 16 rowmajor(32), %wide",
        "shared s0: 4096 bytes
         var first: i32
         %m: accumulator<f32, 8x8> = matrix.splat 0.1_f32
         barrier.subgroup
         %subgroup: i32 = subgroup_id
         %source_room: i32 = mul %subgroup, 512
         %result_room: i32 = add %source_room, 256
         matrix.store s0[%source_room] align 16 rowmajor(32), %m
         barrier.subgroup
         first = 0
         loop 'batches {
           %first: i32 = first
           %has_more: bool = ult %first, 64
           if %has_more {
           } else {
             break 'batches
           }
           %lane: i32 = lane
           %number: i32 = add %first, %lane
           %is_element: bool = ult %number, 64
           if %is_element {
             %row: i32 = ushr %number, 3
             %column: i32 = and %number, 7
             %rows_before: i32 = mul %row, 32
             %source_row: i32 = add %source_room, %rows_before
             %in_row: i32 = mul %column, 4
             %source: i32 = add %source_row, %in_row
             %element: f32 = load s0[%source] align 4
             %half: i16 = convert.tohalf %element
             %rounded: f32 = convert.fromhalf %half
             %destination: i32 = add %source, 256
             store s0[%destination] align 4, %rounded
           }
           %next: i32 = add %first, 8
           first = %next
         }
         barrier.subgroup
         %wide: accumulator<f32, 8x8> = matrix.load s0[%result_room] align 16 rowmajor(32)
         matrix.store p2[0] align 16 rowmajor(32), %wide // the second cast is free",
    );
}

#[test]
fn such_an_accumulator_is_wide_in_splats_and_variables_too() {
    assert_pass(
        on(Target::dg2()),
        "var array: [accumulator<f16, 8x8>; 2]
         %ones: accumulator<f16, 8x8> = matrix.splat 15360_i16
         array[0] = %ones
         %i: i32 = p4
         %short: accumulator<f16, 8x8> = array[%i]
         %wide: accumulator<f32, 8x8> = convert.float %short
         matrix.store p2[0] align 16 rowmajor(32), %wide",
        "var array: [accumulator<f32, 8x8>; 2]
         %ones: accumulator<f32, 8x8> = matrix.splat 1.0_f32
         array[0] = %ones
         %i: i32 = p4
         %wide: accumulator<f32, 8x8> = array[%i]
         matrix.store p2[0] align 16 rowmajor(32), %wide",
    );
}
