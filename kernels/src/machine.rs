//! What the library's choices of kernel know of a device. A choice depends on this and on sizes
//! alone, so it is the same on every run.

use spirl::{Capability, DeviceKind, MatrixElement, MatrixShape, Registers, prelude::*};

use crate::{GemmInput, gemm::operand::SIDE, packing::Panels};

/// The cores of a device that does not say. Too high a guess costs less than one too low.
const USUAL_GPU_CORES: usize = 132;
const USUAL_CPU_CORES: usize = 16;

/// A larger workgroup would leave its invocations too few registers.
const MOST_THREADS: u32 = 512;

/// The workgroup memory that the products on matrix units need, with room for what a compiler adds.
const MATRIX_SHARED_BYTES: u32 = 32 << 10;

#[derive(Clone, Copy, PartialEq)]
pub struct Machine {
    pub cores: usize,
    pub lanes: usize,
    /// The invocations in a workgroup, and the bytes of its memory.
    pub most_threads: usize,
    pub shared_bytes: usize,
    pub is_cpu: bool,
    /// Whether it has Intel's loads of two-dimensional blocks.
    pub loads_blocks: bool,
    /// That of [`Panels::wants_wide_rows`].
    pub wants_wide_rows: bool,
    registers: Registers,
}

impl Machine {
    pub fn of(device: &Device) -> Self {
        let info = device.info();
        let target = device.target();
        let is_cpu = info.kind == DeviceKind::Cpu;
        let usual_cores = if is_cpu {
            USUAL_CPU_CORES
        } else {
            USUAL_GPU_CORES
        };
        Self {
            cores: info.cores.map_or(usual_cores, |cores| cores as usize),
            lanes: target.subgroup_size as usize,
            most_threads: target.limits.workgroup_invocations.min(MOST_THREADS) as usize,
            shared_bytes: target.limits.shared_bytes as usize,
            is_cpu,
            loads_blocks: target
                .capabilities
                .contains(&Capability::Subgroup2DBlockIOINTEL),
            wants_wide_rows: Panels::wants_wide_rows(target),
            registers: target.registers,
        }
    }

    /// The 32-bit registers that the lanes of a subgroup have between them, in a workgroup of eight.
    pub fn subgroup_registers(self) -> usize {
        self.registers.each(self.lanes as u32, 8) as usize * self.lanes
    }

    /// Whether each of 128 invocations can have 256 registers, as on NVIDIA's and AMD's GPUs.
    pub fn has_ample_registers(self) -> bool {
        let lanes = self.lanes as u32;
        self.registers.each(lanes, 128u32.div_ceil(lanes)) >= 256
    }

    /// Whether this many workgroups leave at most a tenth of the cores idle.
    pub fn is_filled_by(self, workgroups: usize) -> bool {
        workgroups >= self.cores - self.cores / 10
    }
}

/// Whether a target's matrix units multiply fragments of `T`, as it is.
pub fn has_matrices<T: GemmInput>(target: &Target) -> bool {
    size_of::<T>() < 4 && multiplies_rows::<T>(target, SIDE as u32)
}

/// Whether they multiply what stands for a `T` there, where the left factor has this many rows.
pub fn multiplies_rows<T: GemmInput>(target: &Target, rows: u32) -> bool {
    let input = <T::Unit as MatrixElement>::COMPONENT;
    let sum = <T::Sum as MatrixElement>::COMPONENT;
    let depth = step_len(size_of::<T>()) as u32;
    let fits = |shape: &MatrixShape| {
        (shape.a, shape.b, shape.accumulator) == (input, input, sum)
            && shape
                .subgroup_size
                .is_none_or(|lanes| lanes == target.subgroup_size)
            && [(rows, shape.m), (SIDE as u32, shape.n), (depth, shape.k)]
                .iter()
                .all(|&(side, part)| side.is_multiple_of(part))
    };
    size_of::<T>() <= 4
        && target.limits.shared_bytes >= MATRIX_SHARED_BYTES
        && target.matrices.iter().any(fits)
}

/// The terms of a fragment whose elements have this many bytes.
pub fn step_len(bytes: usize) -> usize {
    (32 / bytes).max(SIDE)
}
