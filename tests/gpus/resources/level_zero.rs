//! The library and the examples on Level Zero, as Intel's own compiler has them. The library stays
//! in its registers, and the loops of both hold the instructions that make them fast.
//!
//! Run with `--nocapture` to see every kernel's figures.

use std::collections::HashMap;

use spirl::{MatrixPath, Module, Recorder, prelude::*};
use spirl_test_support::*;

use super::{ATTENTION, Case, EXAMPLES, OTHERS, PRODUCTS};

/// The kernels of the library that read their factors straight from buffers.
const DIRECT: [&str; 2] = ["spirl_gemm_large", "spirl_attend"];

/// The examples stage the factors that are no surface, in the same loop.
const EXAMPLES_OF_PRODUCTS: [&str; 2] = ["spirl_matmul", "spirl_attention"];

/// Checks every kernel that some cases launch on `dg2` and `bmg`. `pvc` gets the same modules as
/// `bmg`, so it is usually asked only about those that multiply.
fn check(cases: &[Case]) {
    for target in [Target::dg2(), Target::bmg()] {
        // A simulator compiles a recorded launch for whatever target it is given.
        let device = Device::simulator(target.clone()).retarget_unchecked(|_| target.clone());
        let mut known = 0;
        for case in cases {
            (case.record)(&Recorder::new(&device)).unwrap();
            for module in device.modules().split_off(known) {
                known += 1;
                validate(&module);
                let multiplies = check_module(case, &module, &target.name);
                if target.name == "bmg" && (multiplies || large()) {
                    check_module(case, &module, "pvc");
                }
            }
        }
    }
}

/// Returns whether its machine code multiplies matrices.
fn check_module(case: &Case, module: &Module, gpu: &str) -> bool {
    let Some(code) = intel_code(module, gpu) else {
        return false;
    };
    let name = module.entry_point();
    let what = format!("{}: {name} on {gpu}", case.name);
    let spilled = code.figure("spill_size");
    let registers = code.figure("grf_count");
    println!("{what}: {registers} registers, {spilled} bytes spilled");
    let is_direct = DIRECT.contains(&name);
    let is_example = EXAMPLES_OF_PRODUCTS.contains(&name);
    // An example's tiles are the same on every GPU, and may be too large for this one.
    assert!(is_example || spilled == 0, "{what} spills");

    let loops = loops_that_multiply(&code.listing);
    if is_direct || is_example {
        assert_eq!(module.matrix_path(), Some(MatrixPath::Tiled), "{what}");
        assert!(!loops.is_empty(), "{what} has no loop with `dpas`");
        let has_blocks = loops.iter().any(|body| body.contains("load_block2d"));
        assert_eq!(has_blocks, gpu != "dg2", "{what}");
    }
    for line in loops.iter().flat_map(|body| body.lines()) {
        let stages = line.contains(" store.slm");
        let is_wide = line.contains(".d32x");
        assert!(!stages || is_wide && !is_direct, "{what} copies: {line}");
    }
    !loops.is_empty()
}

/// The innermost loop around each `dpas`, from its label to the jump back to that.
fn loops_that_multiply(listing: &str) -> Vec<String> {
    let lines: Vec<_> = listing.lines().collect();
    let mut labels = HashMap::new();
    let mut loops = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, number);
        }
        let earlier = line.split_whitespace().filter_map(|word| labels.get(word));
        loops.extend(earlier.map(|&start| start..number));
    }
    let multiplies = (0..lines.len()).filter(|&number| lines[number].contains("dpas"));
    let around = |number| loops.iter().filter(move |it| it.contains(&number));
    let mut innermost: Vec<_> = multiplies
        .filter_map(|number| around(number).min_by_key(|it| it.len()))
        .collect();
    innermost.dedup();
    let text = innermost.into_iter().map(|it| lines[it.clone()].join("\n"));
    text.collect()
}

#[test]
fn products_compile_and_fit() {
    check(PRODUCTS);
}

#[test]
fn attention_compiles_and_fits() {
    check(ATTENTION);
}

#[test]
fn the_rest_of_the_library_compiles_and_fits() {
    check(OTHERS);
}

#[test]
fn the_examples_compile_and_fit() {
    check(EXAMPLES);
}

#[test]
fn the_kernels_for_other_shapes_compile_and_fit() {
    if large() {
        check(crate::gpus::shapes::CASES);
    }
}
