//! Kernels on Level Zero, as Intel's own compiler has them. Besides staying in their registers,
//! their loops must hold the instructions that make them fast.

use std::collections::HashMap;

use spirl::{MatrixPath, Module, Recorder, prelude::*};
use spirl_test_support::*;

use super::{Case, Fit, LARGE, ROW, SHORT, SIDE, check_on, record_gemm};

/// The kernels of the library that read their factors straight from buffers.
const DIRECT: [&str; 2] = ["spirl_gemm_large", "spirl_attend"];

/// These multiply tiles, and stage the factors that are no surface in the same loop.
const ON_TILES: [&str; 3] = ["spirl_gemm_direct", "spirl_matmul", "spirl_attention"];

/// Checks every kernel that some cases launch on `dg2` and `bmg`. `pvc` gets the same modules as
/// `bmg`, so it is usually asked only about those that multiply.
pub fn check(cases: &[Case]) {
    for target in [Target::dg2(), Target::bmg()] {
        // A simulator compiles a recorded launch for whatever target it is given.
        let device = Device::simulator(target.clone()).retarget_unchecked(|_| target.clone());
        check_on(&device, cases, |first| {
            let mut fits = Vec::new();
            for module in &device.modules()[first..] {
                validate(module);
                fits.extend(judge(module, &target.name));
                if target.name == "bmg" && (module.matrix_path().is_some() || large()) {
                    fits.extend(judge(module, "pvc"));
                }
            }
            fits
        });
    }
}

/// Otherwise [`check_loops`] would not ask for 2D block loads.
#[test]
fn products_of_halves_are_read_straight_from_buffers() {
    for target in [Target::pvc(), Target::bmg()] {
        let device = Device::simulator(target.clone()).retarget_unchecked(|_| target.clone());
        for shape in [[LARGE; 3], [16, SIDE, SHORT], [128, 128, 4 * ROW]] {
            record_gemm::<f16, f16, f16>(&Recorder::new(&device), shape).unwrap();
        }
        let modules = device.modules();
        let mut names: Vec<_> = modules.iter().map(|it| it.entry_point()).collect();
        names.retain(|name| !["spirl_pack", "spirl_gemm_merge"].contains(name));
        names.sort_unstable();
        names.dedup();
        let expected = ["spirl_gemm_direct", "spirl_gemm_large"];
        assert_eq!(names, expected, "on {}", target.name);
    }
}

/// `None` if the compiler is not installed.
fn judge(module: &Module, gpu: &str) -> Option<Fit> {
    let code = intel_code(module, gpu)?;
    check_loops(module, gpu, &code.listing);
    let name = module.entry_point();
    let spilled = code.figure("spill_size");
    let registers = code.figure("grf_count");
    Some(Fit {
        figures: format!("{name} on {gpu}: {registers} registers, {spilled} bytes spilled"),
        has_spilled: spilled > 0,
    })
}

fn check_loops(module: &Module, gpu: &str, listing: &str) {
    let name = module.entry_point();
    let what = format!("{name} on {gpu}");
    let is_direct = DIRECT.contains(&name);
    let is_on_tiles = ON_TILES.contains(&name);
    let loops = loops_that_multiply(listing);
    if is_direct || is_on_tiles {
        let path = module.matrix_path();
        let is_on_units = matches!(path, Some(MatrixPath::Native | MatrixPath::Tiled));
        assert!(is_on_units, "{what}: {path:?}");
        assert!(!loops.is_empty(), "{what} has no loop with `dpas`");
        let has_blocks = loops.iter().any(|body| body.contains("load_block2d"));
        assert_eq!(has_blocks, gpu != "dg2", "{what}");
    }
    // The subgroups then share rows, and hand each other their weights a line at a time.
    if name == "spirl_attention" && gpu == "dg2" && module.workgroup_size()[0] > 128 {
        return;
    }
    for line in loops.iter().flat_map(|body| body.lines()) {
        let stages = line.contains(" store.slm");
        let is_wide = line.contains(".d32x");
        assert!(!stages || is_wide && !is_direct, "{what} copies: {line}");
    }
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
