//! A kernel made ready for one launch: its bytecode, and what the observers need to know before it
//! runs.

use std::ops::Range;

use spirl_codegen::ir::intrinsic::{Atomic, Reach};
use spirl_codegen::ir::{Kernel, Layout, Location, MatrixType, Param, Root};

use crate::bytecode::{Array, Join, Register, Step};
use crate::{ALIGNMENT, Argument, JUNK, Settings, lanes};

/// The race check numbers the subgroups of a workgroup in one byte.
const MOST_SUBGROUPS: u32 = 256;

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
    /// The number of registers.
    pub registers: u32,
    /// The number of entries in the matrix file.
    pub matrices: u32,
    pub constants: Vec<Constant>,
    /// The private arrays, which every workgroup finds full of junk.
    pub arrays: Vec<Array>,
    /// One for each parameter, and then one for each allocation of workgroup memory.
    pub regions: Vec<Region>,
    pub sites: Vec<Site>,
    /// As long as the largest allocation of workgroup memory.
    pub junk: Vec<u8>,
}

/// A register that holds the same bits in every lane throughout.
pub struct Constant {
    pub register: Register,
    pub bits: u64,
}

/// A loop of the source.
pub struct Loop {
    pub steps: Range<usize>,
    pub join: Join,
    pub at: Location,
}

/// What is known of a [`Root`]: a buffer, or an allocation of workgroup memory.
pub struct Region {
    pub root: Root,
    /// In bytes.
    pub len: usize,
    /// Its address, modulo [`ALIGNMENT`].
    pub skew: usize,
    pub is_writable: bool,
    /// A power of two that divides the address and the size of every access to it.
    pub granule: u32,
    /// The least reach among the atomics on it, if there are any.
    pub atomics: Option<Reach>,
}

impl Region {
    /// The region of a parameter. That of a scalar is empty.
    fn of_argument(index: u32, param: &Param, argument: Argument) -> Self {
        let mut region = Self {
            root: Root::Buffer(index),
            len: 0,
            skew: 0,
            is_writable: matches!(param, Param::Buffer { writable: true, .. }),
            granule: ALIGNMENT as u32,
            atomics: None,
        };
        if let Argument::Slice { start, bytes, .. } = argument {
            region.len = bytes;
            region.skew = start % ALIGNMENT;
        }
        region
    }

    fn of_workgroup_memory(index: u32, len: usize) -> Self {
        Self {
            root: Root::Shared(index),
            len,
            skew: 0,
            is_writable: true,
            granule: ALIGNMENT as u32,
            atomics: None,
        }
    }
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
    Matrix(MatrixType, Layout),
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
        let invocations = x * y * z;
        let workgroups = groups.iter().try_fold(1u32, |all, &n| all.checked_mul(n));
        if invocations.div_ceil(width) > MOST_SUBGROUPS || workgroups.is_none() {
            return Err(format!(
                "{groups:?} workgroups of {:?} invocations are too many",
                kernel.workgroup
            ));
        }
        let mut regions = Vec::new();
        for (index, (param, &argument)) in (0..).zip(kernel.params.iter().zip(arguments)) {
            regions.push(Region::of_argument(index, param, argument));
        }
        let mut largest_shared = 0;
        for (index, shared) in (0..).zip(&kernel.shared) {
            let len = shared.bytes as usize;
            regions.push(Region::of_workgroup_memory(index, len));
            largest_shared = largest_shared.max(len);
        }
        let junk = JUNK.to_le_bytes();
        Ok(Self {
            kernel,
            settings,
            arguments,
            groups,
            width: width as usize,
            invocations: (0..invocations)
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
            regions,
            sites: Vec::new(),
            junk: junk.repeat(largest_shared.div_ceil(junk.len())),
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

    /// The regions of workgroup memory, with their positions among all the regions.
    pub fn shared_regions(&self) -> impl Iterator<Item = (usize, &Region)> {
        self.regions.iter().enumerate().skip(self.arguments.len())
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

    /// The line to blame for a step.
    ///
    /// The compiler's votes have no line of their own. They are there for the user's next barrier
    /// in the same loop, so that is blamed, or else the last one before.
    pub fn blame(&self, step: usize) -> Location {
        if self.locations[step] != Location::NONE {
            return self.locations[step];
        }
        let is_users_barrier = |&step: &usize| {
            self.steps[step].joins_workgroup() && self.locations[step] != Location::NONE
        };
        let innermost = self.loops_around(step).next();
        let end = innermost.map_or(self.steps.len(), |repeat| repeat.steps.end);
        let next = (step..end).find(is_users_barrier);
        let barrier = next.or_else(|| (0..step).rfind(is_users_barrier));
        barrier.map_or(Location::NONE, |step| self.locations[step])
    }
}
