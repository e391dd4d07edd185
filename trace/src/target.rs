//! What a device offers, as plain data.

use std::fmt;

/// Everything that the compiler needs to know about a device.
///
/// Read one from a device, or start from a preset and change its fields. Either way, compiling needs no device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The name that error messages use.
    pub name: String,
    /// The optional parts of SPIR-V that the device has.
    pub features: Features,
    /// The sizes that a kernel must stay within.
    pub limits: Limits,
    /// The subgroup width of a kernel that demands none.
    pub subgroup_size: u32,
    /// Every width that a kernel may demand.
    pub subgroup_sizes: Vec<u32>,
    /// The multiplies that the device does in one instruction.
    pub matrices: Vec<MatrixShape>,
    #[doc(hidden)]
    pub quirks: Quirks,
}

/// Where a driver departs from the specification, and the compiler works round it. Internal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Quirks {
    /// The lanes of a subgroup never run apart, and a barrier among them must do no more than order memory.
    pub lockstep_subgroups: bool,
    /// Some integer idioms must be hidden from the driver's optimiser.
    pub miscompiles_idioms: bool,
}

/// The optional parts of SPIR-V. Every target has 64-bit integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Features {
    /// 8-bit integers, in arithmetic and in buffers.
    pub int8: bool,
    /// 16-bit integers, in arithmetic and in buffers. `f16` and `bf16` are held in them.
    pub int16: bool,
    /// Conversions between `f16` and `f32` that round to nearest-even and keep subnormals, infinities and NaN.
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
    /// Votes and shuffles among the lanes of a subgroup.
    pub subgroup_operations: bool,
}

/// The sizes that a kernel must stay within.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// Invocations in one workgroup.
    pub workgroup_invocations: u32,
    /// A workgroup's extent on each axis.
    pub workgroup_size: [u32; 3],
    /// Subgroups in a workgroup whose subgroup width is pinned.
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
    F32,
    I8,
    U8,
    I32,
    U32,
}

impl Component {
    /// The size of one element in bytes.
    pub fn bytes(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
        }
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One multiply that a subgroup does natively: an `m`×`k` matrix times a `k`×`n` one, plus an `m`×`n` accumulator.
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
}

impl MatrixShape {
    /// The shape `[m, n, k]` on the given element types.
    pub fn new([m, n, k]: [u32; 3], a: Component, b: Component, accumulator: Component) -> Self {
        Self { m, n, k, a, b, accumulator }
    }
}

impl fmt::Display for MatrixShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { m, n, k, a, b, accumulator } = self;
        write!(f, "{m}x{n}x{k} {a} * {b} + {accumulator}")
    }
}

impl Target {
    /// A typical desktop Vulkan 1.3 device: every scalar type, 32 lanes, and no matrix instructions.
    pub fn vulkan() -> Self {
        Self {
            name: "vulkan".into(),
            features: Features {
                int8: true,
                int16: true,
                float16: true,
                float64: true,
                special_values32: true,
                special_values64: true,
                subnormals32: false,
                subnormals64: false,
                subgroup_operations: true,
            },
            limits: Limits {
                workgroup_invocations: 1024,
                workgroup_size: [1024, 1024, 64],
                workgroup_subgroups: 32,
                workgroup_count: [65535; 3],
                shared_bytes: 32 << 10,
                argument_bytes: 128,
            },
            subgroup_size: 32,
            subgroup_sizes: vec![32],
            matrices: Vec::new(),
            quirks: Quirks::default(),
        }
    }

    /// An NVIDIA H100 on Vulkan, as driver 580 reports it.
    pub fn h100() -> Self {
        use Component::*;
        let mut target = Self { name: "h100".into(), ..Self::vulkan() };
        target.quirks.miscompiles_idioms = true;
        target.limits.workgroup_count[0] = i32::MAX as u32;
        target.limits.shared_bytes = 48 << 10;
        target.limits.argument_bytes = 256;
        for size in [[16, 16, 16], [16, 8, 16], [16, 8, 8]] {
            target.list(size, &[(F16, F16), (F16, F32)]);
        }
        for size in [[16, 16, 32], [16, 8, 32]] {
            target.list(size, &[(U8, U32), (I8, I32)]);
        }
        target.list([16, 16, 16], &[(BF16, F32)]);
        target
    }

    /// Mesa's CPU driver, version 26, on a processor with 256-bit vectors.
    pub fn lavapipe() -> Self {
        use Component::*;
        let mut target = Self { name: "lavapipe".into(), subgroup_size: 8, subgroup_sizes: vec![8], ..Self::vulkan() };
        target.features.float16 = false;
        target.quirks.lockstep_subgroups = true;
        target.limits.workgroup_size = [1024; 3];
        target.limits.argument_bytes = 256;
        target.list([8, 8, 8], &[(F16, F16), (F16, F32), (U8, U32), (I8, I32)]);
        target
    }

    /// The built-in simulator: an H100's matrices and limits, with subnormals and every subgroup width.
    pub fn simulator() -> Self {
        let mut target = Self { name: "simulator".into(), subgroup_sizes: vec![4, 8, 16, 32, 64, 128], ..Self::h100() };
        target.quirks = Quirks::default();
        target.features.subnormals32 = true;
        target.features.subnormals64 = true;
        target.limits.workgroup_subgroups = 256;
        target
    }

    fn list(&mut self, size: [u32; 3], types: &[(Component, Component)]) {
        self.matrices.extend(types.iter().map(|&(input, sum)| MatrixShape::new(size, input, input, sum)));
    }
}
