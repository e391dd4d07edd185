//! A kernel made ready for one launch: its bytecode, and what the observers need to know before it
//! runs.

use std::ops::Range;

use spirl_codegen::ir::intrinsic::{Atomic, Reach};
use spirl_codegen::ir::{Kernel, Layout, Location, MatrixType, Param, Root};

use crate::bytecode::{Array, Join, Register, Step};
use crate::{Argument, JUNK, Settings, lanes};

/// A kernel that is ready to run.
pub struct Program<'k> {
    pub kernel: &'k Kernel,
    pub settings: &'k Settings,
    pub arguments: &'k [Argument],
    pub groups: [u32; 3],
    /// Lanes in a subgroup.
    pub width: usize,
    /// The local id of each invocation.
    pub invocations: Vec<[u32; 3]>,
    pub steps: Vec<Step<'k>>,
    /// Where each step comes from.
    pub locations: Vec<Location>,
    /// The position of each join's step.
    pub joins: Vec<usize>,
    /// Inner loops come before those around them.
    pub loops: Vec<Loop>,
    pub registers: u32,
    pub matrices: u32,
    /// The registers that hold a constant throughout.
    pub constants: Vec<(Register, u64)>,
    /// The private arrays, which every workgroup finds full of junk.
    pub arrays: Vec<Array>,
    /// One for each parameter, and then one for each allocation of workgroup memory.
    pub regions: Vec<Region>,
    pub sites: Vec<Site>,
    /// As long as the largest allocation of workgroup memory.
    pub junk: Vec<u8>,
}

/// A loop of the source.
pub struct Loop {
    pub steps: Range<usize>,
    pub join: Join,
    pub at: Location,
}

/// What is known of a [`Root`].
pub struct Region {
    pub root: Root,
    pub len: usize,
    /// Its address, modulo 16.
    pub skew: usize,
    pub is_writable: bool,
    /// A power of two that divides the address and the size of every access to it.
    pub granule: u32,
    /// The least reach among the atomics on it, if there are any.
    pub atomics: Option<Reach>,
}

/// A place in the source that accesses memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub at: Location,
    pub manner: Manner,
}

/// How memory is accessed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Manner {
    Plain,
    Atomic(Atomic),
    /// By unspecified lanes of the subgroup.
    Tile(MatrixType, Layout),
}

impl<'k> Program<'k> {
    /// A program with no steps yet, for arguments that have been checked.
    pub fn new(
        kernel: &'k Kernel,
        settings: &'k Settings,
        arguments: &'k [Argument],
        groups: [u32; 3],
    ) -> Result<Self, String> {
        let width = kernel.subgroup_size.unwrap_or(settings.subgroup_size);
        let [x, y, z] = kernel.workgroup;
        if !(1..=lanes::Mask::BITS).contains(&width) {
            return Err(format!(
                "a subgroup has 1 to {} lanes, not {width}",
                lanes::Mask::BITS
            ));
        }
        if (x * y * z).div_ceil(width) > 256
            || groups
                .iter()
                .try_fold(1u32, |all, &n| all.checked_mul(n))
                .is_none()
        {
            return Err(format!(
                "{groups:?} workgroups of {:?} invocations are too many",
                kernel.workgroup
            ));
        }
        let region = |root, len, skew, is_writable| Region {
            root,
            len,
            skew,
            is_writable,
            granule: 16,
            atomics: None,
        };
        let buffers =
            kernel
                .params
                .iter()
                .zip(arguments)
                .zip(0..)
                .map(|((param, argument), index)| {
                    let (len, start) = if let Argument::Slice { bytes, start, .. } = *argument {
                        (bytes, start)
                    } else {
                        (0, 0)
                    };
                    region(
                        Root::Buffer(index),
                        len,
                        start % 16,
                        matches!(param, Param::Buffer { writable: true, .. }),
                    )
                });
        let sizes = kernel.shared.iter().map(|shared| shared.bytes as usize);
        let shared = sizes
            .clone()
            .zip(0..)
            .map(|(len, index)| region(Root::Shared(index), len, 0, true));
        Ok(Self {
            kernel,
            settings,
            arguments,
            groups,
            width: width as usize,
            invocations: (0..x * y * z)
                .map(|i| [i % x, i / x % y, i / (x * y)])
                .collect(),
            steps: Vec::new(),
            locations: Vec::new(),
            joins: vec![0; kernel.labels as usize],
            loops: Vec::new(),
            registers: 0,
            matrices: 0,
            constants: Vec::new(),
            arrays: Vec::new(),
            regions: buffers.chain(shared).collect(),
            sites: Vec::new(),
            junk: JUNK
                .to_le_bytes()
                .repeat(sizes.max().unwrap_or(0).div_ceil(8)),
        })
    }

    /// The number of workgroups.
    pub fn workgroups(&self) -> u32 {
        self.groups.iter().product()
    }

    /// The id of the workgroup with this number.
    pub fn workgroup_id(&self, number: u32) -> [u32; 3] {
        let [x, y, _] = self.groups;
        [number % x, number / x % y, number / (x * y)]
    }

    /// The number of subgroups in a workgroup. The last may be partial.
    pub fn subgroups(&self) -> usize {
        self.invocations.len().div_ceil(self.width)
    }

    /// The numbers of a subgroup's invocations.
    pub fn members(&self, subgroup: usize) -> Range<usize> {
        subgroup * self.width..self.invocations.len().min((subgroup + 1) * self.width)
    }

    /// Numbers the copies of regions. A buffer has one, and workgroup memory one for each slot that
    /// a workgroup can be in.
    #[inline]
    pub fn instance(&self, region: usize, slot: usize) -> usize {
        if region < self.arguments.len() {
            region
        } else {
            region + slot * self.kernel.shared.len()
        }
    }

    /// The loops that hold a step, from the innermost.
    pub fn loops_around(&self, step: usize) -> impl Iterator<Item = &Loop> {
        self.loops
            .iter()
            .filter(move |repeat| repeat.steps.contains(&step))
    }

    /// Whether workgroups can lawfully see each other's work, so that their order matters.
    pub fn workgroups_interact(&self) -> bool {
        self.regions[..self.arguments.len()]
            .iter()
            .any(|region| region.atomics.is_some())
    }

    /// The line to blame for a step. The compiler's votes are there for the user's next barrier.
    pub fn blame(&self, step: usize) -> Location {
        let is_named = |&step: &usize| {
            self.steps[step].joins_workgroup() && self.locations[step] != Location::NONE
        };
        if self.locations[step] != Location::NONE {
            return self.locations[step];
        }
        let end = self
            .loops_around(step)
            .next()
            .map_or(self.steps.len(), |repeat| repeat.steps.end);
        (step..end)
            .find(is_named)
            .or((0..step).rfind(is_named))
            .map_or(Location::NONE, |step| self.locations[step])
    }
}
