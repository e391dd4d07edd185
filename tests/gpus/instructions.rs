//! The machine code has the instructions that make it fast.

use spirl::{
    MatrixPath, Recorder, Result,
    num::{E4M3, E5M2},
    prelude::*,
};
use spirl_test_support::*;

use super::{SIDE, record_attention, record_example_attention, record_example_matmul, record_gemm};

/// The GPUs with matrix units, and their instruction for a product of `f16` that sums in `f32`.
const MULTIPLIES: [(&str, &str); 5] = [
    ("rdna3", "v_wmma_f32_16x16x16_f16"),
    ("rdna4", "v_wmma_f32_16x16x16_f16"),
    ("arc-a", "dpas.8x8"),
    ("arc-b", "dpas.8x8"),
    ("nvk", "hmma."),
];

/// The smallest head that the example takes, and so the quickest to compile.
const HEAD: usize = 32;

#[track_caller]
fn assert_multiplies_on_matrix_units(record: impl Fn(&Recorder) -> Result<()>) {
    for (gpu, multiply) in MULTIPLIES {
        let code = machine_code(gpu, |rig| {
            record(&Recorder::new(&rig.device)).unwrap();
            for module in rig.device.modules() {
                assert_ne!(module.matrix_path(), Some(MatrixPath::Emulated));
            }
        });
        if let Some(code) = code {
            assert!(code.contains(multiply), "there is no {multiply} on {gpu}");
        }
    }
}

#[test]
fn the_example_matmul_uses_matrix_units() {
    assert_multiplies_on_matrix_units(record_example_matmul);
}

#[test]
fn the_example_attention_uses_matrix_units() {
    assert_multiplies_on_matrix_units(record_example_attention::<HEAD>);
}

#[test]
fn the_library_attention_uses_matrix_units() {
    assert_multiplies_on_matrix_units(|queue| record_attention(queue, SIDE, 64));
}

#[test]
fn the_library_gemm_uses_matrix_units() {
    assert_multiplies_on_matrix_units(|queue| record_gemm::<f16, f16, f16>(queue, [SIDE; 3]));
}

#[kernel(workgroup = 64)]
fn convert(halves: &mut [f16], singles: &mut [f32]) {
    let i = global_id().x;
    (halves[i], singles[i]) = (f16::from_f32(singles[i]), halves[i].to_f32());
}

/// Here only `f16` wants a float mode, so the widths that are tied to it must be added.
#[kernel(workgroup = 64, fast_math)]
fn convert_loosely(halves: &mut [f16], singles: &[f32]) {
    let i = global_id().x;
    halves[i] = f16::from_f32(singles[i]);
}

#[test]
fn f16_conversions_are_native_on_amd_and_intel() {
    for gpu in ["rdna3", "rdna4", "arc-a", "arc-b"] {
        let code = machine_code(gpu, |rig| {
            rig.compile(convert::compile);
            rig.compile(convert_loosely::compile);
        });
        let Some(code) = code else { continue };
        let has = |instruction| code.contains(instruction);
        let (narrows, widens) = if gpu.starts_with("rdna") {
            // A multiply-add of mixed widths also converts.
            let narrows = has("v_cvt_f16_f32") || has("v_fma_mixlo_f16");
            (narrows, has("v_cvt_f32_f16") || has("v_fma_mix_f32"))
        } else {
            (has_move(&code, ["hf", "f"]), has_move(&code, ["f", "hf"]))
        };
        assert!(narrows && widens, "on {gpu}:\n{code}");
    }
}

#[test]
fn eight_bit_floats_are_widened_natively_on_rdna4() {
    #[kernel(workgroup = 64)]
    fn widen(codes: &[u8], wide: &mut [[f32; 2]]) {
        let code = codes[global_id().x];
        wide[global_id().x] = [
            E4M3::from_bits(code).to_f32(),
            E5M2::from_bits(code).to_f32(),
        ];
    }

    if let Some(code) = machine_code("rdna4", |rig| _ = rig.compile(widen::compile)) {
        let is_native = code.contains("f32_fp8") && code.contains("f32_bf8");
        assert!(is_native, "{code}");
    }
}

/// Whether Intel's machine code has a move whose destination and source have these types.
fn has_move(code: &str, types: [&str; 2]) -> bool {
    let mut moves = code.lines().filter(|line| line.contains(" mov ("));
    moves.any(|line| {
        let operands = line.split_whitespace();
        let found = operands.filter_map(|operand| Some(operand.split_once(':')?.1));
        found.eq(types)
    })
}
