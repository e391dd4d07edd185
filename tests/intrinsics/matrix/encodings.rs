//! The native instructions: what they are, and that the tools of those who define them accept them.

use spirl::{Capability, Module, prelude::*};

use super::{edges, elements};
use spirl_test_support::*;

#[kernel(subgroups = 1)]
fn tensor_float(a: &[tf32], c: &mut [f32]) {
    let left = Matrix::<tf32, MatA, 8, 8>::load(a, RowMajor(32));
    let right = Matrix::<tf32, MatB, 8, 16>::load(a, RowMajor(32));
    left.mul_add(right, Matrix::<f32, MatAcc, 8, 16>::zero())
        .store(c, RowMajor(32));
}

fn modules(target: &Target) -> Vec<Module> {
    [
        elements::shares::compile::<f32, MatAcc, 16, 16, Subgroup>(target),
        elements::arithmetic::compile::<16, 16, Subgroup>(target),
        elements::chain::compile::<f16, 16, 16, Workgroup>(target),
        edges::clipped::compile::<Subgroup>(target),
        edges::dequantise::compile::<Workgroup>(target),
        edges::interleave::compile::<f16, 16>(target),
        tensor_float::compile(target),
    ]
    .map(Result::unwrap)
    .into()
}

fn joint() -> Target {
    let mut target = Target::pvc();
    target.name = "joint".into();
    target.capabilities.insert(Capability::JointMatrixINTEL);
    target
}

#[test]
fn snapshot_of_the_encodings() {
    let describe = |target: Target| {
        let modules = modules(&target);
        for module in &modules {
            validate(module);
        }
        let all: String = modules
            .iter()
            .map(|module| encodings(module, &["Matrix", "Tensor", "Dynamic"]))
            .collect();
        let lines: std::collections::BTreeSet<_> = all.lines().collect();
        format!("# {}\n{}\n", target.name, Vec::from_iter(lines).join("\n"))
    };
    insta::assert_snapshot!(
        [Target::h100(), cooperative(Target::bmg()), joint()]
            .map(describe)
            .join("\n")
    );
}

#[test]
fn intels_compiler_takes_them() {
    for (target, device) in [
        (Target::dg2(), "dg2"),
        (Target::bmg(), "bmg"),
        (cooperative(Target::bmg()), "bmg"),
        (joint(), "pvc"),
    ] {
        // It has no matrices of a workgroup, which are ordinary code there.
        for module in modules(&target)
            .iter()
            .filter(|module| module.workgroup_size()[0] == target.subgroup_size)
        {
            let Some(code) = ocloc(module, device) else {
                return;
            };
            if module.entry_point() == "spirl_tensor_float" {
                assert_eq!(code.contains("dpas"), device == "bmg");
            }
        }
    }
}

#[kernel(subgroups = 1, native)]
fn demanding<const N: usize>(a: &[f16], c: &mut [f32]) {
    let left = Matrix::<f16, MatA, 16, 16>::load(a, RowMajor(16));
    let right = Matrix::<f16, MatB, 16, N>::load(a, RowMajor(N));
    left.mul_add(right, Matrix::<f32, MatAcc, 16, N>::zero())
        .reduce_rows(combine::Max)
        .store(c, RowMajor(N));
}

#[test]
fn a_kernel_can_demand_them() {
    assert!(
        demanding::compile::<16>(&Target::h100())
            .unwrap()
            .emulated()
            .is_empty()
    );
    let refusal = |module: spirl::Result<Module>| module.unwrap_err().to_string();
    assert!(
        refusal(demanding::compile::<5>(&Target::h100()))
            .contains("is not native on target `h100` for these types")
    );
    assert!(
        refusal(demanding::compile::<16>(&Target::bmg()))
            .contains("reduce_rows, reduce_columns}` is not native")
    );
    let emulated = elements::chain::compile::<f16, 16, 16, Subgroup>(&Target::vulkan())
        .unwrap()
        .emulated();
    assert_eq!(
        emulated,
        ["Matrix::convert", "Matrix::mul_add", "Matrix::transpose"]
    );
}
