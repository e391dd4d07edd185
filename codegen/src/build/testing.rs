//! Small kernels for unit tests, and their SPIR-V as text. [`ir::text`](crate::ir::text) compares
//! their IR.

use spirl_targets::{Driver, Quirks, Target, TargetInternals};

use super::{Builder, Val};
use crate::ir::{Access, Kernel, Op, Param, Root, Type, verify};
use crate::spirv;

/// The read-only buffer of a [`kernel`], which prints as `p0`.
pub const INPUT: Root = Root::Buffer(0);
/// Its writable buffer, which prints as `p2`.
pub const OUTPUT: Root = Root::Buffer(2);

/// A kernel that takes two slices, with the body that `fill` builds.
pub fn kernel(fill: impl FnOnce(&Builder)) -> Kernel {
    let buffer = |writable| Param::Buffer {
        writable,
        element_bytes: 4,
    };
    let length = Param::Scalar(Type::I64);
    let builder = Builder::new(Kernel {
        name: "test",
        workgroup: [32, 1, 1],
        params: vec![buffer(false), length, buffer(true), length],
        ..Kernel::default()
    });
    fill(&builder);
    builder.finish()
}

/// An unguarded access to the start of a root.
pub fn start(b: &Builder, root: Root) -> Access {
    Access {
        root,
        offset: b.u32(0).id,
        align: 16,
        guard: None,
    }
}

/// Loads a value that nothing is known of.
pub fn input(b: &Builder, ty: Type) -> Val<'_> {
    b.op(ty, Op::Load(start(b, INPUT)))
}

/// Uses a value, by storing it. A `Bool` has no size, so it guards a store instead.
pub fn output(value: Val<'_>) {
    let b = value.builder;
    let access = start(b, OUTPUT);
    if value.ty() == Type::Bool {
        let guard = Some(value.id);
        b.effect(Op::Store(Access { guard, ..access }, b.u32(1).id));
    } else {
        b.effect(Op::Store(access, value.id));
    }
}

/// The module of a kernel, as text. No pass runs on it first.
#[track_caller]
pub fn spirv_text(kernel: &Kernel, target: &Target) -> String {
    assert_eq!(verify(kernel), Ok(()), "{kernel}");
    spirv::disassemble(kernel, target).unwrap()
}

/// A target with another driver's quirks.
pub fn with_driver(mut target: Target, driver: Driver) -> Target {
    *target.quirks_mut() = Quirks::of(driver);
    target
}
