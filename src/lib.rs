#![doc = include_str!("../README.md")]

pub mod pipe;

extern crate self as spirl;

pub mod dispatch;

pub use bytemuck::{Pod, Zeroable};
pub use half::{bf16, f16};
pub use spirl_codegen::{CompileError, CompileErrorKind, Fault, FaultKind, MatrixPath, Module};
pub use spirl_intrinsics::atomic::{self, Atomic};
pub use spirl_intrinsics::{
    Accumulates, Axes, ColMajor, Decode, Float, MatA, MatAcc, MatB, Matrix, MatrixElement,
    MatrixLayout, MatrixRole, MatrixScope, Number, Packed, RowMajor, Subgroup, Vector, Workgroup,
    barrier, cast_slice, cast_slice_mut, global_id, local_id, shared, subgroup, workgroup_count,
    workgroup_id, workgroup_size,
};
pub use spirl_intrinsics::{Task, TaskSequence, hardware, native, pointer, ptx, raw, tf32};
pub use spirl_intrinsics::{combine, workgroup};
pub use spirl_macros::{DeviceType, device, kernel};
pub use spirl_runtime::simulator;
pub use spirl_runtime::{
    Argument, AsSlice, AsSliceMut, Buffer, Device, DeviceInfo, DeviceKind, ErasedKernel, Error,
    Grid, Launcher, Queue, Recorder, Recording, Result, Scratch, Slice, SliceMut, Statistics,
};
pub use spirl_targets::{Capability, Component, Dialect, Features, Limits, MatrixShape, Target};
pub use spirl_trace::{DeviceType, Parameter, ParameterKind};

pub mod image;

/// For an application that has a Vulkan device of its own. See [`Device::from_vulkan`].
#[cfg(feature = "vulkan")]
pub mod vulkan {
    #[doc(no_inline)]
    pub use spirl_runtime::ash;
    pub use spirl_runtime::{BufferAccess, DeviceFeatures};
}

/// Floats, fixed point and integers of any width, and the formats of machine learning.
/// `spec/numbers.md` defines them.
pub mod num {
    pub use spirl_num::public::*;
}

/// What nearly every program that has a kernel needs.
pub mod prelude {
    pub use crate::atomic::{self, Atomic, Ordering};
    pub use crate::{
        AsSlice, AsSliceMut, Buffer, ColMajor, Device, DeviceType, Float, Grid, MatA, MatAcc, MatB,
        Matrix, Pod, Queue, RowMajor, Subgroup, Target, Vector, Workgroup, barrier, bf16,
        cast_slice, cast_slice_mut, device, f16, global_id, kernel, local_id, shared, subgroup,
        tf32, workgroup_count, workgroup_id, workgroup_size,
    };
    pub use crate::{combine, workgroup};
}

/// Two parts of a buffer can be two arguments of one launch.
///
/// ```
/// # use spirl::prelude::*;
/// # #[kernel(workgroup = 1)]
/// # fn copy(from: &[u32], to: &mut [u32]) { to[0] = from[0] }
/// # let device = Device::open("sim").unwrap();
/// # let mut buffer = device.zeros(2).unwrap();
/// let (from, mut to) = buffer.split_at_mut(1).unwrap();
/// copy::launch(&device, Grid::threads(1), &from, &mut to).unwrap();
/// ```
///
/// One range cannot be both `&` and `&mut`.
///
/// ```compile_fail,E0502
/// # use spirl::prelude::*;
/// # #[kernel(workgroup = 1)]
/// # fn copy(from: &[u32], to: &mut [u32]) { to[0] = from[0] }
/// # let device = Device::open("sim").unwrap();
/// # let mut buffer = device.zeros(2).unwrap();
/// copy::launch(&device, Grid::threads(1), &buffer, &mut buffer).unwrap();
/// ```
#[cfg(doctest)]
pub struct Aliasing;

/// The manual's examples.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($folder:ident: $($page:ident)*;)*) => {$($(
            #[doc = include_str!(concat!("../", stringify!($folder), "/", stringify!($page), ".md"))]
            mod $page {}
        )*)*};
    }
    pages! {
        docs: debugging embedding kernels runtime tuning tutorial;
        spec: atomics launching numbers ptx subgroups workgroups;
    }
}

/// What the macros' expansions use. It may change in any version.
#[doc(hidden)]
pub mod __private {
    pub use bytemuck::Pod;
    pub use spirl_codegen::catalog;
    use spirl_codegen::{Facts, Program};
    pub use spirl_intrinsics::__private::*;
    pub use spirl_runtime::{Arguments, launch};
    pub use spirl_targets::Target;

    pub fn compile(entry: &Entry, target: &Target) -> crate::Result<crate::Module> {
        Ok(Program::new(entry, target)?.compile(&Facts::default())?)
    }
}
