//! What a device offers, as plain data.
//!
//! A [`Target`] holds all that the compiler knows of a device, so a module for any device can be
//! built and simulated without it. The runtime reads targets from drivers, and the presets, such as
//! [`Target::h100`], describe well-known devices. [`Quirks`] holds what a driver does not report,
//! its faults among them.

mod capability;
mod float_modes;
pub mod image;
mod intel;
mod internals;
mod mesa;
mod presets;
mod quirks;
mod registers;
mod within;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

pub use capability::Capability;
pub use float_modes::{FLOAT_WIDTHS, FloatMode, Ties};
pub use internals::{Settings, TargetInternals};
pub use quirks::{Driver, DriverFaults, Quirks};
pub use registers::{Architecture, Registers};
pub use within::within;

/// Everything that the compiler needs to know about a device.
///
/// Read one from a device, or start from a preset and change its fields. Either way, compiling
/// needs no device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The name that error messages use.
    pub name: String,
    /// The kind of module that its driver takes.
    pub dialect: Dialect,
    /// On Vulkan, whether buffers are bound through descriptors, and not passed by address. spirl's
    /// own Vulkan devices cannot run such a module.
    pub uses_descriptors: bool,
    /// The number types that the device has, and what its floats can be told to do.
    pub features: Features,
    /// What makes intrinsics native. Take one away, and those that need it get their portable
    /// bodies.
    pub capabilities: BTreeSet<Capability>,
    /// The sizes that a kernel must stay within.
    pub limits: Limits,
    /// How much a kernel can hold before it spills.
    pub registers: Registers,
    /// The subgroup width of a kernel that demands none.
    pub subgroup_size: u32,
    /// Every width that a kernel may demand.
    pub subgroup_sizes: Vec<u32>,
    /// The multiplies that the device does in one instruction.
    pub matrices: Vec<MatrixShape>,
    /// For each number of invocations, the multiplies that a workgroup does in one instruction, as
    /// it does their multiples.
    pub workgroup_matrices: BTreeMap<u32, Vec<MatrixShape>>,
    quirks: Quirks,
    settings: Settings,
}

impl Target {
    /// Whether a workgroup that has started is known to keep running while another spins for its
    /// result. No driver promises that, so a kernel needs a way on where this is false.
    pub fn has_forward_progress(&self) -> bool {
        self.quirks.keeps_workgroups_running
    }
}

/// One binary cannot serve both kinds of driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// A compute shader, for Vulkan.
    Vulkan,
    /// An OpenCL-style kernel, for Level Zero.
    Kernel,
}

/// The optional parts of SPIR-V. Every target has 64-bit integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Features {
    /// 8-bit integers, in arithmetic and in buffers.
    pub int8: bool,
    /// 16-bit integers, in arithmetic and in buffers. `f16` and `bf16` are held in them.
    pub int16: bool,
    /// Conversions between `f16` and `f32` that round to nearest-even and keep subnormals,
    /// infinities and NaN.
    pub float16: bool,
    /// `f64`.
    pub float64: bool,
    /// `f32` arithmetic can be told to keep NaN, infinity and the sign of zero.
    pub special_values32: bool,
    /// `f64` arithmetic can be told to keep NaN, infinity and the sign of zero.
    pub special_values64: bool,
    /// `f32` arithmetic can be told to keep subnormals.
    pub subnormals32: bool,
    /// `f64` arithmetic can be told to keep subnormals.
    pub subnormals64: bool,
    /// Floats of every width that the device has can be told to round to nearest. Level Zero's always do.
    pub nearest_rounding: bool,
    /// Every float instruction can be told to be exact, by `SPV_KHR_float_controls2`. Level Zero's
    /// always are.
    pub exact_floats: bool,
    /// On Vulkan, a release also publishes the writes that a barrier has shown to its invocation.
    pub memory_chains: bool,
    /// Votes and shuffles among the lanes of a subgroup.
    pub subgroup_operations: bool,
    /// Lanes that part at a branch can be told to meet again at its end, and no sooner.
    pub maximal_reconvergence: bool,
    /// The 64-bit integer atomics that buffers have work in workgroup memory too.
    pub shared_atomics64: bool,
    /// The float atomics that buffers have work in workgroup memory too. On Vulkan that leaves out
    /// `f16`.
    pub shared_float_atomics: bool,
}

/// The sizes that a kernel must stay within.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// Invocations in one workgroup.
    pub workgroup_invocations: u32,
    /// A workgroup's extent on each axis.
    pub workgroup_size: [u32; 3],
    /// Subgroups in a workgroup whose subgroup width is pinned, if there are several widths.
    pub workgroup_subgroups: u32,
    /// Workgroups in a grid, on each axis.
    pub workgroup_count: [u32; 3],
    /// Bytes of workgroup memory.
    pub shared_bytes: u32,
    /// Bytes of launch arguments.
    pub argument_bytes: u32,
}

/// The element type of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Component {
    F16,
    BF16,
    TF32,
    F32,
    I8,
    U8,
    I32,
    U32,
    F64,
}

impl Component {
    /// The size of one element in bytes.
    pub fn bytes(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 => 2,
            Self::TF32 | Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 => 8,
        }
    }

    /// Whether it is a float.
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F16 | Self::BF16 | Self::TF32 | Self::F32 | Self::F64
        )
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One multiply that a subgroup does natively: an `m`×`k` matrix times a `k`×`n` one, plus an
/// `m`×`n` accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixShape {
    /// Rows of the result.
    pub m: u32,
    /// Columns of the result.
    pub n: u32,
    /// The length of each dot product.
    pub k: u32,
    /// The element type of the left factor.
    pub a: Component,
    /// The element type of the right factor.
    pub b: Component,
    /// The element type of the accumulator and of the result.
    pub accumulator: Component,
    /// The one subgroup width at which the device has it, unless it does at all of them.
    pub subgroup_size: Option<u32>,
}

impl MatrixShape {
    /// The shape `[m, n, k]` on the given element types.
    pub fn new([m, n, k]: [u32; 3], a: Component, b: Component, accumulator: Component) -> Self {
        Self {
            m,
            n,
            k,
            a,
            b,
            accumulator,
            subgroup_size: None,
        }
    }

    /// A shape whose two factors have one element type.
    fn uniform(size: [u32; 3], factors: Component, accumulator: Component) -> Self {
        Self::new(size, factors, factors, accumulator)
    }

    /// This shape, at just one subgroup width.
    fn on_lanes(self, lanes: u32) -> Self {
        Self {
            subgroup_size: Some(lanes),
            ..self
        }
    }
}

impl fmt::Display for MatrixShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            m,
            n,
            k,
            a,
            b,
            accumulator,
            subgroup_size,
        } = self;
        write!(f, "{m}x{n}x{k} {a} * {b} + {accumulator}")?;
        if let Some(lanes) = subgroup_size {
            write!(f, " on {lanes} lanes")?;
        }
        Ok(())
    }
}
