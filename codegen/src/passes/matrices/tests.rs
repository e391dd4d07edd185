//! Tests of the whole pass. A workgroup has 64 invocations, in subgroups of 32 unless a test says
//! otherwise. The simulator's tests of matrices check what the rewritten code computes.

use spirl_targets::{Capability, Target};

use super::run;
use crate::{
    Facts, MatrixPath,
    ir::{
        Kernel,
        text::{assert_example, assert_pass, assert_unchanged, listing, parse},
    },
    passes::{dead, ranges, simplify},
};

/// A `bmg` whose matrices are not in columns.
fn cooperative_bmg() -> Target {
    let mut target = Target::bmg();
    let in_columns = Capability::SubgroupMatrixMultiplyAccumulateINTEL;
    target.capabilities.remove(&in_columns);
    target
}

/// Runs the pass for a target, at that target's usual subgroup width. Then it tidies, as the
/// pipeline does.
fn on(target: Target) -> impl Fn(&mut Kernel) {
    move |kernel| {
        kernel.subgroup_size = Some(target.subgroup_size);
        run(kernel, &target);
        ranges::run(kernel, &Facts::default());
        simplify::run(kernel);
        dead::run(kernel);
    }
}

/// A kernel that loads three matrices, and stores their product.
fn product(left: &str, right: &str, sums: &str) -> String {
    format!(
        "%left: {left} = matrix.load p0[0] align 16 rowmajor(256)
         %right: {right} = matrix.load p0[0] align 16 rowmajor(256)
         %sums: {sums} = matrix.load p0[0] align 16 rowmajor(256)
         %product: {sums} = matrix.mul_add %left, %right, %sums
         matrix.store p2[0] align 16 rowmajor(256), %product"
    )
}

/// The names of what the pass had to emulate.
fn emulated(target: Target, text: &str) -> Vec<&'static str> {
    let mut kernel = parse(text);
    on(target)(&mut kernel);
    kernel.emulated.iter().map(|&(name, _)| name).collect()
}

mod choice {
    use super::*;

    fn path(target: &Target, text: &str) -> Option<MatrixPath> {
        run(&mut parse(text), target)
    }

    #[test]
    fn a_kernel_without_matrices_has_no_path() {
        assert_eq!(path(&Target::h100(), "barrier.workgroup"), None);
    }

    #[test]
    fn a_listed_product_is_left_alone() {
        let listed = product("a<f16, 16x16>", "b<f16, 16x8>", "accumulator<f32, 16x8>");
        assert_unchanged(on(Target::h100()), &listed);
        assert_eq!(path(&Target::h100(), &listed), Some(MatrixPath::Native));
    }

    #[test]
    fn a_product_is_tiled_only_if_a_listed_size_divides_it() {
        let with_rows = |rows: u32| {
            let left = format!("a<f16, {rows}x16>");
            let sums = format!("accumulator<f32, {rows}x16>");
            path(&Target::h100(), &product(&left, "b<f16, 16x16>", &sums))
        };
        assert_eq!(with_rows(48), Some(MatrixPath::Tiled));
        assert_eq!(with_rows(24), Some(MatrixPath::Emulated));
    }

    #[test]
    fn listed_types_that_no_one_multiply_takes_are_emulated() {
        let mixed = product(
            "a<bf16, 16x16>",
            "b<bf16, 16x16>",
            "accumulator<f16, 16x16>",
        );
        assert_eq!(emulated(Target::h100(), &mixed), ["Matrix::mul_add"]);
    }

    #[test]
    fn a_shape_counts_only_at_its_own_subgroup_width() {
        let text = product("a<f16, 8x16>", "b<f16, 16x8>", "accumulator<f32, 8x8>");
        assert_unchanged(on(Target::dg2()), &text);
        assert_eq!(path(&Target::dg2(), &text), Some(MatrixPath::Emulated));
    }

    #[test]
    fn the_older_intel_encoding_has_no_integers() {
        let bytes = product("a<i8, 8x32>", "b<i8, 32x16>", "accumulator<i32, 8x16>");
        let mut target = Target::bmg();
        assert_eq!(path(&target, &bytes), Some(MatrixPath::Native));
        target.capabilities.insert(Capability::JointMatrixINTEL);
        assert_eq!(path(&target, &bytes), Some(MatrixPath::Emulated));
    }

    #[test]
    fn a_cast_to_an_unlisted_type_has_the_product_emulated_except_on_intel() {
        let cast_after = |rows: u32| {
            let sums = format!("accumulator<f32, {rows}x16>");
            let text = product(&format!("a<f16, {rows}x16>"), "b<f16, 16x16>", &sums);
            format!("{text}\n %cast: accumulator<bf16, {rows}x16> = convert.float %product")
        };
        assert_eq!(
            path(&Target::h100(), &cast_after(16)),
            Some(MatrixPath::Emulated)
        );
        assert_eq!(
            path(&Target::bmg(), &cast_after(8)),
            Some(MatrixPath::Native)
        );
    }

    #[test]
    fn an_emulated_type_does_not_affect_one_that_it_never_meets() {
        let listed = product("a<f16, 16x16>", "b<f16, 16x16>", "accumulator<f32, 16x16>");
        let both = format!("{listed}\n %odd: a<f16, 3x3> = matrix.splat 0_i16");
        assert_pass(on(Target::h100()), &both, &listed);
    }

    #[test]
    fn a_workgroup_matrix_that_is_a_multiple_of_a_listed_size_stays_whole() {
        assert_unchanged(
            on(Target::h100()),
            &product(
                "a<f16, 64x32, workgroup>",
                "b<f16, 32x48, workgroup>",
                "accumulator<f32, 64x48, workgroup>",
            ),
        );
    }
}

mod tiled {
    use super::*;

    #[test]
    fn each_part_is_loaded_and_stored_by_itself() {
        assert_example(include_str!("mod.rs"), on(Target::h100()));
    }

    #[test]
    fn a_product_sums_along_the_grid() {
        assert_pass(
            on(Target::h100()),
            &product("a<f16, 16x32>", "b<f16, 32x32>", "accumulator<f32, 16x32>"),
            "%a0: a<f16, 16x16> = matrix.load p0[0] align 16 rowmajor(256)
             %a1: a<f16, 16x16> = matrix.load p0[32] align 16 rowmajor(256)
             %b00: b<f16, 16x16> = matrix.load p0[0] align 16 rowmajor(256)
             %b01: b<f16, 16x16> = matrix.load p0[32] align 16 rowmajor(256)
             %b10: b<f16, 16x16> = matrix.load p0[4096] align 16 rowmajor(256)
             %b11: b<f16, 16x16> = matrix.load p0[4128] align 16 rowmajor(256)
             %c0: accumulator<f32, 16x16> = matrix.load p0[0] align 16 rowmajor(256)
             %c1: accumulator<f32, 16x16> = matrix.load p0[64] align 16 rowmajor(256)
             %half0: accumulator<f32, 16x16> = matrix.mul_add %a0, %b00, %c0
             %d0: accumulator<f32, 16x16> = matrix.mul_add %a1, %b10, %half0
             %half1: accumulator<f32, 16x16> = matrix.mul_add %a0, %b01, %c1
             %d1: accumulator<f32, 16x16> = matrix.mul_add %a1, %b11, %half1
             matrix.store p2[0] align 16 rowmajor(256), %d0
             matrix.store p2[64] align 16 rowmajor(256), %d1",
        );
    }

    #[test]
    fn an_array_of_matrices_becomes_an_array_of_parts() {
        assert_pass(
            on(Target::h100()),
            "var array: [accumulator<f32, 32x16>; 3]
             %ones: accumulator<f32, 32x16> = matrix.splat 1.0_f32
             array[2] = %ones
             %i: i32 = p4
             %chosen: accumulator<f32, 32x16> = array[%i]
             %short: accumulator<f16, 32x16> = convert.float %chosen
             matrix.store p2[0] align 16 columnmajor(64), %short",
            "var parts: [accumulator<f32, 16x16>; 6]
             %ones: accumulator<f32, 16x16> = matrix.splat 1.0_f32
             parts[4] = %ones
             parts[5] = %ones
             %i: i32 = p4
             %first: i32 = mul %i, 2
             %top: accumulator<f32, 16x16> = parts[%first]
             %second: i32 = add %first, 1
             %bottom: accumulator<f32, 16x16> = parts[%second]
             %short_top: accumulator<f16, 16x16> = convert.float %top
             %short_bottom: accumulator<f16, 16x16> = convert.float %bottom
             matrix.store p2[0] align 16 columnmajor(64), %short_top
             matrix.store p2[32] align 16 columnmajor(64), %short_bottom",
        );
    }

    #[test]
    fn an_unaligned_matrix_is_staged() {
        assert_pass(
            on(Target::h100()),
            "%m: a<f16, 16x16, workgroup> = matrix.load p0[0] align 2 rowmajor(34)
             matrix.store p2[0] align 16 rowmajor(32), %m",
            "shared s0: 512 bytes
             var first: i32
             barrier.workgroup
             first = 0
             loop 'batches {
               %first: i32 = first
               %has_more: bool = ult %first, 256
               if %has_more {
               } else {
                 break 'batches
               }
               %subgroup: i32 = subgroup_id
               %lanes_before: i32 = mul %subgroup, 32
               %lane: i32 = lane
               %holder: i32 = add %lanes_before, %lane
               %number: i32 = add %holder, %first
               %row: i32 = ushr %number, 4
               %column: i32 = and %number, 15
               %source_row: i32 = mul %row, 34
               %in_row: i32 = mul %column, 2
               %source: i32 = add %source_row, %in_row
               %staged_row: i32 = mul %row, 32
               %staged: i32 = add %staged_row, %in_row
               %element: i16 = load p0[%source] align 2
               store s0[%staged] align 2, %element
               %next: i32 = add %first, 64
               first = %next
             }
             barrier.workgroup
             %m: a<f16, 16x16, workgroup> = matrix.load s0[0] align 16 rowmajor(32)
             matrix.store p2[0] align 16 rowmajor(32), %m",
        );
    }

    #[test]
    fn a_packed_layout_is_staged_only_where_the_target_lacks_it() {
        let text = "%m: b<f16, 16x16> = matrix.load p0[0] align 16 packed(64)
                    matrix.store p2[0] align 16 rowmajor(32), %m";
        assert_eq!(emulated(Target::h100(), text), ["Packed"]);
        assert_unchanged(on(Target::bmg()), text);
    }
}

mod emulation {
    use super::*;

    #[test]
    fn each_lane_moves_its_own_elements() {
        assert_pass(
            on(Target::vulkan()),
            "%m: accumulator<f32, 2x32> = matrix.load p0[0] align 4 rowmajor(1000)
             matrix.store p2[0] align 4 columnmajor(8), %m",
            "%column: i32 = lane
             %top_source: i32 = mul %column, 4
             %top: f32 = load p0[%top_source] align 4
             %bottom_source: i32 = add %top_source, 1000
             %bottom: f32 = load p0[%bottom_source] align 4
             %top_destination: i32 = mul %column, 8
             store p2[%top_destination] align 4, %top
             %bottom_destination: i32 = add %top_destination, 4
             store p2[%bottom_destination] align 4, %bottom",
        );
    }

    #[test]
    fn a_lane_that_holds_padding_touches_no_memory() {
        assert_pass(
            on(Target::vulkan()),
            "%m: accumulator<i32, 1x30> = matrix.load p0[0] align 4 rowmajor(120)
             matrix.store p2[0] align 4 rowmajor(120), %m",
            "var register: i32
             %lane: i32 = lane
             %is_element: bool = ult %lane, 30
             %column: i32 = umin %lane, 29
             %offset: i32 = mul %column, 4
             register = 0
             if %is_element {
               %loaded: i32 = load p0[%offset] align 4
               register = %loaded
             }
             %register: i32 = register
             if %is_element {
               store p2[%offset] align 4, %register
             }",
        );
    }

    #[test]
    fn a_subgroup_multiplies_through_shuffles() {
        assert_pass(
            on(Target::vulkan()),
            "%left: a<f32, 4x8> = matrix.splat 2.0_f32
             %right: b<f32, 8x8> = matrix.splat 3.0_f32
             %sums: accumulator<f32, 4x8> = matrix.splat 0.0_f32
             %product: accumulator<f32, 4x8> = matrix.mul_add %left, %right, %sums
             %share: accumulator<f32, 4x8> = open %product
             %own: f32 = element(0) %share
             store p2[0] align 4, %own",
            "var right: [f32; 2]
             var sum: f32
             var k: i32
             right[0] = 3.0_f32
             right[1] = 3.0_f32
             sum = 0.0_f32
             %lane: i32 = lane
             k = 0
             loop 'steps {
               %k: i32 = k
               %has_more: bool = ult %k, 8
               if %has_more {
               } else {
                 break 'steps
               }
               %left_column: i32 = mul %k, 4
               %row: i32 = ushr %lane, 3
               %left_lane: i32 = add %left_column, %row
               %x: f32 = shuffle 2.0_f32, %left_lane
               %right_row: i32 = mul %k, 8
               %column: i32 = and %lane, 7
               %right_register: i32 = ushr %right_row, 5
               %offered: f32 = right[%right_register]
               %right_element: i32 = add %right_row, %column
               %right_lane: i32 = and %right_element, 31
               %y: f32 = shuffle %offered, %right_lane
               %before: f32 = sum
               %after: f32 = mul_add %x, %y, %before
               sum = %after
               %next: i32 = add %k, 1
               k = %next
             }
             %own: f32 = sum
             store p2[0] align 4, %own",
        );
    }

    #[test]
    fn a_workgroup_multiplies_through_an_allocation_for_each_factor() {
        let mut kernel = parse(&product(
            "a<f32, 8x8, workgroup>",
            "b<f32, 8x8, workgroup>",
            "accumulator<f32, 8x8, workgroup>",
        ));
        on(Target::vulkan())(&mut kernel);
        let sizes: Vec<_> = kernel.shared.iter().map(|shared| shared.bytes).collect();
        assert_eq!(sizes, [256, 256]);
        assert!(!listing(&kernel).contains("shuffle"));
    }
}

mod shares {
    use super::*;

    const READ_ONE: &str = "%m: accumulator<f32, 16x16> = matrix.splat 1.0_f32
                            %share: accumulator<f32, 16x16> = open %m
                            %x: f32 = element(1) %share
                            store p2[0] align 4, %x";

    #[test]
    fn a_share_is_read_directly_after_a_test_of_its_length() {
        assert_pass(
            on(Target::h100()),
            READ_ONE,
            "%any: accumulator<f32, 16x16> = matrix.splat 0.0_f32
             %len: i32 = length %any
             %is_even: bool = eq %len, 8
             if %is_even {
             } else {
               report 0
               return
             }
             %m: accumulator<f32, 16x16> = matrix.splat 1.0_f32
             %x: f32 = element(1) %m
             store p2[0] align 4, %x",
        );
    }

    #[test]
    fn any_vulkan_driver_gives_a_share_of_32_bit_sums() {
        let mut target = Target::vulkan();
        target.matrices = Target::h100().matrices;
        let mut kernel = parse(READ_ONE);
        on(target)(&mut kernel);
        assert!(kernel.shared.is_empty() && kernel.emulated.is_empty());
    }

    #[test]
    fn a_share_goes_through_memory_where_the_driver_cannot_give_it() {
        let mut target = cooperative_bmg();
        let elements = Capability::CooperativeMatrixInvocationInstructionsINTEL;
        target.capabilities.remove(&elements);
        assert_eq!(emulated(target.clone(), READ_ONE), ["Matrix::get"]);
        assert_pass(
            on(target),
            READ_ONE,
            "shared s0: 4096 bytes
             %m: accumulator<f32, 16x16> = matrix.splat 1.0_f32
             %subgroup: i32 = subgroup_id
             barrier.subgroup
             %portion: i32 = mul %subgroup, 1024
             matrix.store s0[%portion] align 16 rowmajor(64), %m
             barrier.subgroup
             %lane: i32 = lane
             %in_portion: i32 = mul %lane, 4
             %first: i32 = add %portion, %in_portion
             %second: i32 = add %first, 64 // 16 elements further on
             %x: f32 = load s0[%second] align 4
             store p2[0] align 4, %x",
        );
    }

    #[test]
    fn the_registers_of_a_left_factor_run_down_its_columns() {
        assert_pass(
            on(Target::vulkan()),
            "%places: a<f32, 4x8> = locate
             %row: i32 = coordinate(0, false) %places
             %column: i32 = coordinate(0, true) %places
             store p2[0] align 4, %row
             store p2[4] align 4, %column",
            "%lane: i32 = lane
             %column: i32 = ushr %lane, 2
             %row: i32 = and %lane, 3
             store p2[0] align 4, %row
             store p2[4] align 4, %column",
        );
    }

    const LOAD_FRAGMENTS: &str = "%m: a<f16, 16x16> = loadfragments p0[0] align 16
                                  matrix.store p2[0] align 16 rowmajor(32), %m";

    #[test]
    fn a_lane_loads_its_fragment_in_one_access() {
        assert_pass(
            on(Target::h100()),
            LOAD_FRAGMENTS,
            "%any: a<f16, 16x16> = matrix.splat 0_i16
             %len: i32 = length %any
             %is_even: bool = eq %len, 8
             if %is_even {
             } else {
               report 0
               return
             }
             %lane: i32 = lane
             %offset: i32 = mul %lane, 16
             %chunk: i32x4 = load p0[%offset] align 16
             %w0: i32 = %chunk.0
             %w1: i32 = %chunk.1
             %w2: i32 = %chunk.2
             %w3: i32 = %chunk.3
             %m: a<f16, 16x16> = build %w0, %w2, %w1, %w3 // the middle two change places
             matrix.store p2[0] align 16 rowmajor(32), %m",
        );
    }

    #[test]
    fn fragments_are_row_major_where_registers_are_out_of_reach() {
        assert_pass(
            on(cooperative_bmg()),
            LOAD_FRAGMENTS,
            "%m: a<f16, 16x16> = matrix.load p0[0] align 16 rowmajor(32)
             matrix.store p2[0] align 16 rowmajor(32), %m",
        );
    }
}

mod extended {
    use super::*;

    #[test]
    fn a_transpose_mirrors_the_grid_too() {
        assert_pass(
            on(Target::h100()),
            "%m: accumulator<f16, 32x32> = matrix.load p0[0] align 16 rowmajor(64)
             %t: b<f16, 32x32> = transpose %m
             matrix.store p2[0] align 16 rowmajor(64), %t",
            "%m00: accumulator<f16, 16x16> = matrix.load p0[0] align 16 rowmajor(64)
             %m01: accumulator<f16, 16x16> = matrix.load p0[32] align 16 rowmajor(64)
             %m10: accumulator<f16, 16x16> = matrix.load p0[1024] align 16 rowmajor(64)
             %m11: accumulator<f16, 16x16> = matrix.load p0[1056] align 16 rowmajor(64)
             %t00: b<f16, 16x16> = transpose %m00
             %t01: b<f16, 16x16> = transpose %m10
             %t10: b<f16, 16x16> = transpose %m01
             %t11: b<f16, 16x16> = transpose %m11
             matrix.store p2[0] align 16 rowmajor(64), %t00
             matrix.store p2[32] align 16 rowmajor(64), %t01
             matrix.store p2[1024] align 16 rowmajor(64), %t10
             matrix.store p2[1056] align 16 rowmajor(64), %t11",
        );
    }

    #[test]
    fn a_reduction_combines_only_the_parts_that_share_a_line() {
        let count = |is_of_columns: bool, mnemonic: &str| {
            let mut kernel = parse(&format!(
                "%m: accumulator<f32, 16x32> = matrix.load p0[0] align 16 rowmajor(128)
                 %sums: accumulator<f32, 16x32> = reduce(fadd, {is_of_columns}) %m
                 matrix.store p2[0] align 16 rowmajor(128), %sums"
            ));
            on(Target::h100())(&mut kernel);
            listing(&kernel).matches(mnemonic).count()
        };
        // The two parts lie side by side, and each lane holds 8 elements of each.
        assert_eq!(count(false, "= fadd"), 8);
        assert_eq!(count(false, "= reduce"), 1);
        assert_eq!(count(true, "= fadd"), 0);
        assert_eq!(count(true, "= reduce"), 2);
    }

    #[test]
    fn a_clipped_access_moves_its_window_to_each_part() {
        let read = "clipped(subgroup, rowmajor, elements) p0[0] align 16, 100, 50, 90";
        let write = "clipped(subgroup, rowmajor, operand) p2[0] align 16, 100, 50, 90";
        assert_pass(
            on(Target::h100()),
            &format!(
                "%m: a<f16, 16x32> = {read}, 40, 70
                 {write}, 0, 0, %m"
            ),
            &format!(
                "%left: a<f16, 16x16> = {read}, 40, 70
                 %right: a<f16, 16x16> = {read}, 40, 86
                 {write}, 0, 0, %left
                 {write}, 0, 16, %right"
            ),
        );
    }
}
