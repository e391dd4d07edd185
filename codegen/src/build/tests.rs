//! What the builder simplifies as it goes, and what it must leave.

use half::{bf16, f16};
use spirl_targets::Features;

use super::Builder;
use super::testing::{input, kernel, output};
use crate::ir::Type::{F32, I16, I32};
use crate::ir::text::assert_ir;
use crate::ir::{Component, Kernel};

#[test]
fn a_small_term_moves_outwards_so_that_equal_values_meet() {
    let kernel = kernel(|b| {
        let i = input(b, I32);
        let j = input(b, I32);
        output((i + 1) * 4 + j);
        output(i * 4 + j + 4);
    });
    assert_ir(
        &kernel,
        "
        %0: i32 = load p0[0] align 16
        %1: i32 = load p0[0] align 16
        %2: i32 = add %0, 1
        %3: i32 = mul %0, 4
        %4: i32 = add %3, 4
        %5: i32 = add %3, %1
        %6: i32 = add %5, 4
        store p2[0] align 16, %6
        store p2[0] align 16, %6
        ",
    );
}

#[test]
fn a_value_is_not_reused_outside_its_block() {
    let kernel = kernel(|b| {
        let x = input(b, I32);
        b.when(x.eq(0), || output(x * 3));
        output(x * 3);
    });
    assert_ir(
        &kernel,
        "
        %0: i32 = load p0[0] align 16
        %1: bool = eq %0, 0
        if %1 {
          %2: i32 = mul %0, 3
          store p2[0] align 16, %2
        }
        %3: i32 = mul %0, 3
        store p2[0] align 16, %3
        ",
    );
}

#[test]
fn a_variable_is_read_again_only_where_it_may_have_changed() {
    let kernel = kernel(|b| {
        let local = b.local(b.u32(7));
        output(local.get());
        b.count(b.u32(0), b.u32(4), 1, |i| {
            output(local.get());
            local.set(i);
        });
        output(local.get());
    });
    assert_ir(
        &kernel,
        "
        var v0: i32
        var v1: i32
        v0 = 7
        store p2[0] align 16, 7
        v1 = 0
        loop '0 {
          %0: i32 = v1
          %1: bool = ult %0, 4
          %2: bool = not %1
          if %1 {
          } else {
            break '0
          }
          %3: i32 = v0
          store p2[0] align 16, %3
          v0 = %0
          %4: i32 = add %0, 1
          v1 = %4
        }
        %5: i32 = v0
        store p2[0] align 16, %5
        ",
    );
}

#[test]
fn an_early_exit_becomes_an_else() {
    let kernel = kernel(|b| {
        let x = input(b, I32);
        let end = b.label();
        b.open();
        b.break_if(x.eq(0), end);
        output(x);
        b.close_block(end);
    });
    assert_ir(
        &kernel,
        "
        %0: i32 = load p0[0] align 16
        block '0 {
          %1: bool = eq %0, 0
          if %1 {
          } else {
            store p2[0] align 16, %0
          }
        }
        ",
    );
}

/// The builder folds each conversion whole, on a constant.
#[test]
fn conversions_of_16_bit_floats_agree_with_the_half_crate() {
    let b = Builder::new(Kernel::default());
    let features = Features::default();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let half = f16::from_bits(random.u16(..));
        let widened = b
            .constant(I16, half.to_bits().into())
            .widen_float(Component::F16, &features);
        let widened = f32::from_bits(widened.constant().unwrap() as u32);
        assert!(widened == half.to_f32() || widened.is_nan() && half.is_nan());

        // Flipping the low bits makes ties, and numbers on both sides of them.
        let float = f32::from_bits(widened.to_bits() ^ (random.u32(..8) << 11));
        let narrow = |to| {
            b.constant(F32, float.to_bits().into())
                .narrow_float(to, &features)
                .constant()
                .unwrap() as u16
        };
        assert_eq!(narrow(Component::F16), f16::from_f32(float).to_bits());
        assert_eq!(narrow(Component::BF16), bf16::from_f32(float).to_bits());
    }
}
