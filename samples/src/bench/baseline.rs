//! The hand-written shaders of `baseline/`: what each needs from a device, and how it is compiled
//! and launched.

// Nothing checks the accesses of a foreign shader.
#![allow(unsafe_code)]

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use spirl::{Buffer, Component, Device, MatrixShape};
use spirl_runtime::{ForeignShader, ForeignSlice};

use super::contest::Bench;

/// The workgroups of `peak.comp`: eight for each multiprocessor of an H100.
pub const PEAK_GROUPS: usize = 1056;

/// How often `peak.comp` repeats its multiplies.
pub const PEAK_STEPS: usize = 2048;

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
    /// The name and the text of its file.
    pub fn file(self) -> (&'static str, &'static str) {
        macro_rules! embed {
            ($name:literal) => {
                ($name, include_str!(concat!("../../baseline/", $name)))
            };
        }
        match self {
            Self::GemmSubgroup { .. } => embed!("gemm_subgroup.comp"),
            Self::GemmWorkgroup { .. } => embed!("gemm_workgroup.comp"),
            Self::Copy { .. } => embed!("copy.comp"),
            Self::Peak => embed!("peak.comp"),
        }
    }

    /// The bytes that it reads from each input, and those that its output spans.
    pub fn extents(self) -> (usize, usize) {
        match self {
            Self::GemmSubgroup { size } | Self::GemmWorkgroup { size } => {
                (2 * size * size, 2 * size * size)
            }
            Self::Copy { bytes } => (bytes, bytes),
            Self::Peak => (4 * 256 * 2, PEAK_GROUPS * 8 * 16 * 256 * 4),
        }
    }

    /// Its workgroups, and its arguments `m`, `n` and `k`.
    fn sizes(self) -> (usize, [usize; 3]) {
        match self {
            Self::GemmSubgroup { size } | Self::GemmWorkgroup { size } => {
                ((size / 128).pow(2), [size; 3])
            }
            Self::Copy { bytes } => (bytes.div_ceil(16 * 256), [bytes / 16, 0, 0]),
            Self::Peak => (PEAK_GROUPS, [0, 0, PEAK_STEPS]),
        }
    }

    /// Compiles it for the benchmark's device, or says why the work `name` goes without it.
    pub fn load_or_skip(self, bench: &mut Bench<'_>, name: &str) -> Result<Option<Loaded>> {
        match self.load(bench.device) {
            Ok(shader) => Ok(Some(shader)),
            Err(reason) => bench
                .heading(name, &format!("skipped {}: {reason:#}", self.file().0))
                .map(|()| None),
        }
    }

    fn load(self, device: &Device) -> Result<Loaded> {
        ensure!(
            device.info().id.starts_with("vulkan"),
            "only Vulkan runs GLSL"
        );
        let target = device.target();
        let has_matrices = !matches!(self, Self::Copy { .. });
        ensure!(
            target.limits.workgroup_invocations >= 256,
            "it needs workgroups of 256 invocations"
        );
        if has_matrices {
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
                device.has_workgroup_matrices(),
                "the device has no workgroup-scope matrices"
            );
        }
        let words = self.compile()?;
        // SAFETY: the device has what the shader uses, no shader has descriptors, and those with
        // matrices have 128 invocations along x.
        let shader = unsafe { ForeignShader::load(device, &words, has_matrices.then_some(32)) }?;
        Ok(Loaded {
            baseline: self,
            shader,
        })
    }

    fn compile(self) -> Result<Vec<u32>> {
        let (name, text) = self.file();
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
        let (input, output) = self.baseline.extents();
        let (groups, sizes) = self.baseline.sizes();
        let fits =
            a.len().min(b.len()) * size_of::<I>() >= input && c.len() * size_of::<O>() >= output;
        ensure!(fits, "a buffer is too small for {}", self.baseline.file().0);

        let slices = [
            ForeignSlice::read(a),
            ForeignSlice::read(b),
            ForeignSlice::write(c),
        ];
        let addresses = slices.map(|slice| slice.address());
        let sizes = sizes.map(|size| size as u32);
        let constants = [bytemuck::bytes_of(&addresses), bytemuck::bytes_of(&sizes)].concat();
        // SAFETY: every shader takes these constants, and with them stays within its extents and
        // writes only `c`.
        Ok(unsafe { self.shader.dispatch([groups, 1, 1], &constants, &slices) }?)
    }
}
