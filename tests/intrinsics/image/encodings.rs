//! The native instructions in each dialect, and Intel's compiler on them.

use spirl::{Module, image::*, prelude::*};

use super::sampling::probe;
use spirl_test_support::{ModuleInternals, ocloc, validate};

#[kernel(workgroup = 16)]
fn plain(from: &Image<Dim2, Rgba8Unorm>, to: &mut Image<Dim2Array, R32Sint>, out: &mut [f32]) {
    let i = global_id().x;
    let sampler = Linear(Address::Repeat);
    let facts = from.size()[1] as i32 + from.channel_type() as i32 + from.channel_order() as i32;
    to.write([i, 0, 1], to.read([i, 1, 0]) + facts);
    let point = [from.read([i, 0])[0], 0.5];
    out[i] = from.sample(sampler, point)[1];
}

#[kernel(workgroup = 16)]
fn levels(flat: &Image<Dim2, R16Float>, cube: &Image<Cube, R16Float>, out: &mut [f32]) {
    let i = global_id().x;
    let sampler = Nearest(Address::ClampToBorder);
    let x = out[i];
    out[i] = flat.sample_level(sampler, [x, x], x)
        + flat.sample_grad(sampler, [x, x], [x, 0.0], [0.0, x])
        + cube.sample(sampler, [x, 1.0, 0.0]);
}

#[kernel(workgroup = 16)]
fn bindless(from: &[Image<Dim2, R32Float>], to: &mut [Image<Dim3, R32Float>], handles: &[u32]) {
    let i = global_id().x;
    let image = &from[handles[i] as usize];
    let to = &mut to[i];
    let value = image.read([i, 0])
        + image.sample(Linear(Address::ClampToEdge), [0.25, 0.5])
        + to.read([0, 0, 0]);
    to.write([image.size()[0], 0, 0], value);
}

/// The lines that are about images, without their ids.
fn summary(module: &Module) -> String {
    validate(module);
    let text = module.disassemble();
    let lines = text.lines().filter(|line| {
        ["Image", "Sample", "NonUniform", "Binding"]
            .iter()
            .any(|it| line.contains(it))
    });
    let words = |line: &str| {
        line.split_whitespace()
            .filter(|word| !word.starts_with(['%', '=']))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut lines: Vec<_> = lines.map(words).collect();
    lines.dedup();
    format!(
        "{}, emulating {:?}\n  {}\n",
        module.ir().name,
        module.emulated(),
        lines.join("\n  ")
    )
}

#[test]
fn snapshot_of_each_dialect() {
    for target in [Target::vulkan(), Target::bmg()] {
        let modules = [
            plain::compile(&target),
            levels::compile(&target),
            bindless::compile(&target),
        ];
        let text = modules.map(|module| summary(&module.unwrap())).concat();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(target.name.clone(), text);
        });
    }
}

#[test]
fn intels_compiler_takes_them() {
    for target in [Target::dg2(), Target::bmg()] {
        for module in [plain::compile(&target), bindless::compile(&target)] {
            let Some(code) = ocloc(&module.unwrap(), &target.name) else {
                return;
            };
            assert!(
                code.contains("send.smpl"),
                "no message to the sampler:\n{code}"
            );
        }
    }
    let bmg = Target::bmg();
    for module in [
        probe::compile::<Dim1>(&bmg),
        probe::compile::<Dim1Array>(&bmg),
        probe::compile::<Dim3>(&bmg),
    ] {
        ocloc(&module.unwrap(), "bmg");
    }
    let code = ocloc(&plain::compile(&Target::pvc()).unwrap(), "pvc");
    assert!(code.is_none_or(|code| !code.contains("send.smpl")));
}
