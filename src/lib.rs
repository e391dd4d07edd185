//! GPU kernels written as ordinary Rust, on stable. spirl compiles them to SPIR-V, and runs them on
//! Vulkan, on Level Zero, or on a built-in simulator that finds their bugs.
//!
//! ```
//! use spirl::prelude::*;
//!
//! #[device]
//! fn square(x: f32) -> f32 {
//!     x * x
//! }
//!
//! #[kernel]
//! fn scaled_squares(scale: f32, #[each] x: f32, #[each] y: &mut f32) {
//!     *y = scale * square(x);
//! }
//!
//! fn main() -> spirl::Result<()> {
//!     let device = Device::best()?;
//!     let x = device.upload(&[1.0f32, 2.0, 3.0])?;
//!     let mut y = device.zeros::<f32>(3)?;
//!     scaled_squares::launch(&device, 2.0, &x, &mut y)?;
//!     assert_eq!(y.read()?, [2.0, 8.0, 18.0]);
//!     Ok(())
//! }
//! ```
//!
//! Device code means what it means on the host, or is refused with a [`CompileError`]. Where Rust
//! would panic, as on an index out of bounds, the next read or [`Device::sync`] returns a [`Fault`]
//! with the file and the line.
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | Write device code | [`macro@kernel`], [`macro@device`], [`derive@DeviceType`], [`prelude`] |
//! | Work on elements, rows and tiles, with no races | [`TensorView`], [`Tensor`], [`Row`], [`Part`], [`Tile`] |
//! | Run it | [`Device`], [`Buffer`], [`Grid`], and [`Recorder`] to replay launches |
//! | Overlap it with transfers | [`Device::pinned`], [`Stream`], [`Buffer::read_async`] |
//! | Compile it with no device | [`Target`], [`Module`] |
//! | Find races and slow lines | [`simulator`] |
//! | Tell invocations apart | [`global_id()`], [`local_id()`], [`workgroup_id()`], [`dispatch`] |
//! | Have them cooperate | [`shared()`], [`barrier()`], [`workgroup`], [`subgroup`], [`atomic`] |
//! | Multiply on tensor cores | [`Matrix`] |
//! | Use other numbers | [`Vector`], [`f16`](struct@f16), [`struct@bf16`], [`num`] |
//! | Use images and queues | [`image`], [`pipe`] |
//! | Get closer to the hardware | [`native`], [`hardware`], [`mod@pointer`], [`ptx`], [`raw`] |
//!
//! The crate `spirl-kernels` has tuned products, attention, scans and norms, and an autotuner.
//!
//! # Features
//!
//! `vulkan` and `level-zero` are the back ends, and are on by default. Each loads its driver at run
//! time, so neither needs an SDK. Without them, kernels still compile to SPIR-V and run on the
//! simulator.
//!
//! `glam`, `num-complex`, `num-traits` and `libm` let kernels call those crates, and are off by
//! default. [`foreign!`] does the same for any other crate. `spec/crates.md` has the details.
//!
//! `ndarray` adds `DeviceArray` and `read_array`, which move that crate's arrays to a device and
//! back.
//!
//! # The manual
//!
//! The manual is in this crate's source, as Markdown. `docs/tutorial.md` is the place to start,
//! `spec/language.md` says what device code may contain, and `README.md` lists every page.

// The macros' expansions name `spirl`, and this crate has device code of its own.
extern crate self as spirl;

pub mod dispatch;
#[cfg(doctest)]
mod doctests;
pub mod image;
mod indirect;
pub mod pipe;
mod tensor;

pub use bytemuck::{Pod, Zeroable};
pub use half::{bf16, f16};
pub use spirl_codegen::{CompileError, CompileErrorKind, Fault, FaultKind, MatrixPath, Module};
pub use spirl_intrinsics::atomic::{self, Atomic};
pub use spirl_intrinsics::{
    Accumulates, Axes, ColMajor, Decode, Float, MatA, MatAcc, MatB, Matrix, MatrixCorner,
    MatrixElement, MatrixLayout, MatrixRole, MatrixScope, Multiplies, Number, Packed, RowMajor,
    Subgroup, Tile, Vector, Workgroup, barrier, cast_slice, cast_slice_mut, global_id, local_id,
    shared, shared_slice, subgroup, workgroup_count, workgroup_id, workgroup_size,
};
pub use spirl_intrinsics::{
    Task, TaskSequence, combine, hardware, intel, native, pointer, ptx, raw, tf32, workgroup,
};

pub use spirl_macros::{DeviceType, closure, device, foreign, kernel};
#[cfg(feature = "ndarray")]
pub use spirl_runtime::DeviceArray;
pub use spirl_runtime::simulator;
pub use spirl_runtime::{
    Argument, AsGrid, AsSlice, AsSliceMut, AsTensor, AsTensorMut, Buffer, BufferElement, Device,
    DeviceInfo, DeviceKind, ErasedKernel, Error, Grid, Labelled, Launcher, Mapping, Queue,
    Recorder, Recording, Result, Scratch, Slice, SliceMut, Statistics, Stream, TensorView,
    TensorViewMut,
};
pub use spirl_targets::{
    Capability, Component, Dialect, Features, Limits, MatrixShape, Registers, Target,
};
pub use spirl_trace::{DeviceType, Parameter, ParameterKind};

pub use self::indirect::IndirectGrid;
pub use self::tensor::{Part, Row, Tensor, TensorMut};

/// For an application that has a Vulkan device of its own. See [`Device::from_vulkan`].
#[cfg(feature = "vulkan")]
pub mod vulkan {
    #[doc(no_inline)]
    pub use spirl_runtime::ash;
    pub use spirl_runtime::{BufferAccess, DeviceFeatures};
}

/// Parameters that hold slices or are functions, and how a type of your own can be one.
/// `spec/parameters.md` has the rules.
pub mod param {
    pub use spirl_runtime::{Arguments, ByValue, Host, KernelParam};
    pub use spirl_trace::{Closure, DeviceFn};
}

/// Floats, fixed point and integers of any width, and the formats of machine learning.
/// `spec/numbers.md` defines them.
pub mod num {
    pub use spirl_num::public::*;
}

/// What nearly every program that has a kernel needs.
pub mod prelude {
    pub use crate::atomic::{self, Atomic, Ordering};
    pub use crate::param::Host;
    pub use crate::{
        AsSlice, AsSliceMut, Buffer, ColMajor, Device, DeviceType, Float, Grid, MatA, MatAcc, MatB,
        Matrix, Part, Pod, Queue, Row, RowMajor, Subgroup, Target, Tensor, TensorMut, TensorView,
        TensorViewMut, Tile, Vector, Workgroup, barrier, bf16, cast_slice, cast_slice_mut, combine,
        device, f16, global_id, kernel, local_id, shared, shared_slice, subgroup, tf32, workgroup,
        workgroup_count, workgroup_id, workgroup_size,
    };
}

/// Expands to its input. See `with_runtime` in `spirl-trace`.
#[doc(hidden)]
#[macro_export]
macro_rules! __keep_items {
    ($($item:tt)*) => { $($item)* };
}

/// What the macros' expansions use. It may change in any version.
#[doc(hidden)]
pub mod __private {
    pub use spirl_codegen::catalog;
    use spirl_codegen::{Facts, Program};
    pub use spirl_intrinsics::__private::*;
    pub use spirl_runtime::{Arguments, ByValue, FieldParam, ImageRef, KernelParam, launch};
    pub use spirl_runtime::{by_fields, tensor_span_mut};
    pub use spirl_targets::Target;

    pub use crate::tensor::{each, part, plan, shapes};
    pub use crate::{__keep_items as with_runtime, Result};

    /// The position of a choice among those that a kernel lists for the parameters `label`.
    pub fn choose<C: PartialEq + std::fmt::Debug>(
        kernel: &str,
        label: &str,
        choices: &[C],
        choice: C,
    ) -> Result<usize> {
        choices.iter().position(|it| *it == choice).ok_or_else(|| {
            crate::Error::InvalidArgument(format!(
                "`{kernel}` does not list {choice:?} for `{label}`; add it to the kernel's \
                 `choose`, or pass one of {choices:?}"
            ))
        })
    }

    pub fn compile(entry: &Entry, target: &Target) -> crate::Result<crate::Module> {
        Ok(Program::new(entry, target)?.compile(&Facts::default())?)
    }
}
