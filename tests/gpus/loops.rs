//! The loops of products move their factors as fragments or in whole runs, and a kernel with parts
//! gets the subgroups that its tiles need. Neither takes a driver to see.

use std::sync::Arc;

use spirl::{Module, Recorder, Result, prelude::*};
use spirl_codegen::ir::{Inst, Kernel, Op, any_inst, walk};
use spirl_test_support::*;

use super::{SIDE, record_attention, record_example_attention, record_example_matmul, record_gemm};

fn modules(target: &Target, record: impl Fn(&Recorder) -> Result<()>) -> Vec<Arc<Module>> {
    let device = Device::simulator(target.clone());
    record(&Recorder::new(&device)).unwrap();
    device.modules()
}

/// The loops that multiply matrices, at any depth.
fn loops_of_products(kernel: &Kernel) -> Vec<&[Inst]> {
    let mut loops = Vec::new();
    walk(&kernel.body, &mut |inst| {
        if let Op::Loop(_, body) = &inst.op
            && any_inst(body, |it| matches!(it.op, Op::MatrixMulAdd(_)))
        {
            loops.push(&body[..]);
        }
    });
    loops
}

/// Whether an instruction loads or stores less than a word, such as one `f16`.
fn moves_one_element(kernel: &Kernel, inst: &Inst) -> bool {
    match (&inst.op, inst.result) {
        (Op::Load(_), Some(value)) | (&Op::Store(_, value), _) => kernel.ty(value).bytes() < 4,
        _ => false,
    }
}

#[test]
fn no_loop_of_products_copies_element_by_element() {
    let with_matrices = absent_gpus()
        .into_iter()
        .filter(|it| !it.matrices.is_empty());
    for target in with_matrices {
        let modules = modules(&target, |queue| {
            record_gemm::<f16, f16, f16>(queue, [SIDE; 3])?;
            record_attention(queue, SIDE, 64)?;
            record_example_matmul(queue)?;
            record_example_attention::<32>(queue)
        });
        let mut multiplying = Vec::new();
        for kernel in modules.iter().map(|module| module.ir()) {
            for body in loops_of_products(kernel) {
                let copies = any_inst(body, |inst| moves_one_element(kernel, inst));
                assert!(!copies, "`{}` on {}", kernel.name, target.name);
                // Which of its kernels the product takes depends on the GPU.
                multiplying.extend(kernel.name.split('_').next());
            }
        }
        multiplying.dedup();
        let expected = ["gemm", "attend", "matmul", "attention"];
        assert_eq!(multiplying, expected, "on {}", target.name);
    }
}

#[kernel]
fn square<const N: usize>(a: Tensor<f16, 2>, c: Part<f32, N, N>) {
    let factor = a.load::<N, 16>([0, 0]);
    c.store(factor.mul_add(a.load::<16, N>([0, 0]), Tile::<f32, N, N>::zero()));
}

#[test]
fn a_part_gets_more_subgroups_only_for_want_of_registers() {
    let subgroups = |module: Result<Module>| {
        let module = module.unwrap();
        module.ir().invocations() / module.ir().subgroup_size.unwrap()
    };
    // Each invocation may have 32 sums on Intel's GPUs, and 64 on Apple's.
    let cases = [
        (Target::h100(), 4),
        (Target::rdna3(), 4),
        (Target::m1(), 8),
        (Target::arc_b(), 32),
        (Target::arc_a(), 64),
    ];
    for (target, expected) in cases {
        assert_eq!(subgroups(square::compile::<128>(&target)), expected);
        assert_eq!(subgroups(square::compile::<16>(&target)), 4);
    }
    // The 144 fragments of this part cannot be dealt among 32 subgroups.
    assert_eq!(subgroups(square::compile::<96>(&Target::arc_a())), 16);
}
