//! The hand-written shaders of `benches/baseline`: what each needs from a device, and how it is
//! compiled and launched.

// Nothing checks the accesses of a foreign shader.
#![allow(unsafe_code)]

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use spirl::{Buffer, Component, Device, MatrixShape, f16};
use spirl_runtime::{ForeignShader, ForeignSlice};

use crate::contest::{Bench, Purpose};
use crate::tiled::TILE;

/// The subgroup size that the shaders with matrices are written for.
const LANES: u32 = 32;

/// The invocations in a workgroup of `copy.comp`, which has the largest.
const COPY_THREADS: usize = 256;
/// The bytes that each of them copies.
const COPY_WORD: usize = 16;

/// The sizes of `peak.comp`. Each subgroup multiplies every matrix of `a` by every matrix of `b`,
/// again and again, and stores the sums.
pub mod peak {
    /// Eight workgroups for each multiprocessor of an H100.
    pub const GROUPS: usize = 1056;
    /// The subgroups in a workgroup.
    pub const SUBGROUPS: usize = 4;
    /// The subgroups that a workgroup's part of the output has room for.
    pub(super) const ROOM: usize = 8;
    /// How often the multiplies are repeated.
    pub const STEPS: usize = 2048;
    /// The side of a matrix.
    pub const SIDE: usize = 16;
    /// The matrices in each input.
    pub const MATRICES: usize = 4;
    /// The elements in each input.
    pub const INPUTS: usize = MATRICES * SIDE * SIDE;
    /// The elements that one subgroup stores.
    pub const SUMS: usize = MATRICES * INPUTS;
}

/// A shader's file.
pub struct Source {
    pub name: &'static str,
    text: &'static str,
}

/// The bytes that a shader reads from each input, and those that its output spans.
pub struct Extents {
    input: usize,
    pub output: usize,
}

/// One of the shaders, on a problem of some size.
#[derive(Clone, Copy)]
pub enum Baseline {
    GemmSubgroup { size: usize },
    GemmWorkgroup { size: usize },
    Copy { bytes: usize },
    Peak,
}

/// A shader that is ready to run.
pub struct Loaded {
    baseline: Baseline,
    shader: ForeignShader,
}

impl Baseline {
    pub fn file(self) -> Source {
        macro_rules! embed {
            ($name:literal) => {
                Source {
                    name: $name,
                    text: include_str!(concat!("../../baseline/", $name)),
                }
            };
        }
        match self {
            Self::GemmSubgroup { .. } => embed!("gemm_subgroup.comp"),
            Self::GemmWorkgroup { .. } => embed!("gemm_workgroup.comp"),
            Self::Copy { .. } => embed!("copy.comp"),
            Self::Peak => embed!("peak.comp"),
        }
    }

    pub fn extents(self) -> Extents {
        match self {
            Self::GemmSubgroup { size } | Self::GemmWorkgroup { size } => {
                let bytes = size * size * size_of::<f16>();
                Extents {
                    input: bytes,
                    output: bytes,
                }
            }
            Self::Copy { bytes } => Extents {
                input: bytes,
                output: bytes,
            },
            Self::Peak => Extents {
                input: peak::INPUTS * size_of::<f16>(),
                output: peak::GROUPS * peak::ROOM * peak::SUMS * size_of::<f32>(),
            },
        }
    }

    fn workgroups(self) -> usize {
        match self {
            Self::GemmSubgroup { size } | Self::GemmWorkgroup { size } => (size / TILE).pow(2),
            Self::Copy { bytes } => bytes.div_ceil(COPY_WORD * COPY_THREADS),
            Self::Peak => peak::GROUPS,
        }
    }

    /// Its arguments `m`, `n` and `k`, which follow the three addresses in the push constants.
    fn sizes(self) -> [usize; 3] {
        match self {
            Self::GemmSubgroup { size } | Self::GemmWorkgroup { size } => [size; 3],
            Self::Copy { bytes } => [bytes / COPY_WORD, 0, 0],
            Self::Peak => [0, 0, peak::STEPS],
        }
    }

    fn has_matrices(self) -> bool {
        !matches!(self, Self::Copy { .. })
    }

    /// Compiles it for the benchmark's device, or says why the work `name` goes without it.
    pub fn load_or_skip(self, bench: &mut Bench<'_>, name: &str) -> Result<Option<Loaded>> {
        if bench.purpose == Purpose::Checking {
            return Ok(None);
        }
        match self.load(bench.device) {
            Ok(shader) => Ok(Some(shader)),
            Err(reason) => {
                bench.heading(name, &format!("skipped {}: {reason:#}", self.file().name))?;
                Ok(None)
            }
        }
    }

    fn load(self, device: &Device) -> Result<Loaded> {
        self.check_needs(device)?;
        let words = self.compile()?;
        let subgroup_size = self.has_matrices().then_some(LANES);
        // SAFETY: the device has what the shader uses, no shader has descriptors, and those with
        // matrices have 128 invocations along x.
        let shader = unsafe { ForeignShader::load(device, &words, subgroup_size) }?;
        Ok(Loaded {
            baseline: self,
            shader,
        })
    }

    fn check_needs(self, device: &Device) -> Result<()> {
        ensure!(
            device.info().id.starts_with("vulkan"),
            "only Vulkan runs GLSL"
        );
        let target = device.target();
        ensure!(
            target.limits.workgroup_invocations as usize >= COPY_THREADS,
            "it needs workgroups of {COPY_THREADS} invocations"
        );
        if self.has_matrices() {
            for sum in [Component::F32, Component::F16] {
                let shape = MatrixShape::new([16; 3], Component::F16, Component::F16, sum);
                ensure!(
                    target.matrices.contains(&shape),
                    "the device has no {shape} matrices"
                );
            }
        }
        if let Self::GemmSubgroup { size } | Self::GemmWorkgroup { size } = self {
            ensure!(
                size.is_multiple_of(1024) && size < 1 << 16,
                "it needs a size that is a multiple of 1024"
            );
            ensure!(
                target.limits.shared_bytes >= 36 << 10,
                "it needs 36 KiB of workgroup memory"
            );
        }
        if let Self::GemmWorkgroup { .. } = self {
            ensure!(
                ForeignShader::has_workgroup_matrices(device),
                "the device has no workgroup-scope matrices"
            );
        }
        Ok(())
    }

    fn compile(self) -> Result<Vec<u32>> {
        let Source { name, text } = self.file();
        let folder = tempfile::tempdir()?;
        let source = folder.path().join(name);
        let binary = folder.path().join("shader.spv");
        fs::write(&source, text)?;
        let mut glslang = Command::new("glslang");
        glslang
            .args(["--target-env", "vulkan1.3", "-o"])
            .args([&binary, &source]);
        let output = glslang.output().context("cannot run glslang from PATH")?;
        let log = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let complaint = log
            .lines()
            .find(|line| line.contains("ERROR"))
            .or(log.lines().next())
            .unwrap_or_default();
        ensure!(
            output.status.success(),
            "glslang refuses it, and may be too old: {complaint}"
        );
        Ok(bytemuck::pod_collect_to_vec(&fs::read(binary)?))
    }
}

impl Loaded {
    /// Starts the shader.
    pub fn launch<I: Pod, O: Pod>(
        &self,
        a: &Buffer<I>,
        b: &Buffer<I>,
        c: &mut Buffer<O>,
    ) -> Result<()> {
        let Extents { input, output } = self.baseline.extents();
        let fits =
            a.len().min(b.len()) * size_of::<I>() >= input && c.len() * size_of::<O>() >= output;
        ensure!(
            fits,
            "a buffer is too small for {}",
            self.baseline.file().name
        );

        let slices = [
            ForeignSlice::read(a),
            ForeignSlice::read(b),
            ForeignSlice::write(c),
        ];
        let addresses = slices.map(|slice| slice.address());
        let sizes = self.baseline.sizes().map(|size| size as u32);
        let constants = [bytemuck::bytes_of(&addresses), bytemuck::bytes_of(&sizes)].concat();
        let groups = self.baseline.workgroups();
        // SAFETY: every shader takes these constants, and with them stays within its extents and
        // writes only `c`.
        Ok(unsafe { self.shader.dispatch([groups, 1, 1], &constants, &slices) }?)
    }
}
