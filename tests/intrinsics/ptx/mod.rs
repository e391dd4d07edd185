//! PTX's instructions, against the formulas of its manual.

mod bytes;
mod exchanges;
mod multiply;

use spirl::prelude::*;
use spirl_test_support::*;

const WARP: usize = 32;

/// The invocations in the workgroup of most kernels here.
const TWO_WARPS: usize = 2 * WARP;

/// Runs `test` wherever subgroups can be a warp wide, and says which devices are left out.
fn on_warps(test: impl Fn(&Device)) {
    let has_warps = |device: &Device| device.target().subgroup_sizes.contains(&(WARP as u32));
    let (wide, narrow): (Vec<_>, Vec<_>) = devices().into_iter().partition(has_warps);
    for device in narrow {
        let name = &device.info().name;
        println!("skipped {name}, whose subgroups are not {WARP} wide");
    }
    on(wide, test);
}

/// This invocation's position in its workgroup, in the order of subgroups and lanes.
#[device]
fn invocation() -> usize {
    subgroup::id() * subgroup::size() + subgroup::lane()
}

#[test]
fn snapshot_of_the_encodings() {
    let text = [Target::vulkan(), Target::bmg()].map(|target| {
        let module = bytes::on_bytes::compile(&target).unwrap();
        validate(&module);
        format!("# {}\n{}", target.name, encodings(&module, &["Dot", "dot"]))
    });
    insta::assert_snapshot!(text.concat());
}

#[test]
fn intels_compiler_takes_them() {
    for target in [Target::dg2(), Target::pvc(), Target::bmg()] {
        let code = ocloc(&bytes::on_bytes::compile(&target).unwrap(), &target.name);
        assert!(code.is_none_or(|code| code.contains("dp4a")));
    }
    ocloc_on_each(multiply::tile::compile::<32>);
}
