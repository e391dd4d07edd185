//! Picks the kernel for a checked product, and the number of parts into which its sums are split.
//! Of the plans that the device and the factors allow, the one with the least
//! [estimate](super::estimate) wins.

use std::{cell::RefCell, collections::VecDeque};

use spirl::prelude::*;

use super::{
    GemmInput, GemmWeights, RUN, direct,
    estimate::CACHED_BYTES,
    format::{Format, Grain, common_multiple},
    large,
    operand::{Form, SIDE, Strided, part_len},
    pack::BLOCK,
    scalar, staged, vector,
};
use crate::machine::{Machine, has_matrices, multiplies_rows};

/// A sum is split into at most this many parts, none of them shorter than this.
const MOST_PARTS: usize = 128;
const SHORTEST_PART: usize = 128;

/// `gemm_vector` may take more rows than one workgroup holds, up to this many, if lines are long
/// enough for all its lanes.
const MOST_VECTORS: usize = 32;
const LONG_LINE: usize = 1024;

/// A factor is small if the other has this many times its lines.
const LOPSIDED: usize = 8;

/// The plans that each thread remembers. Estimating them all takes longer than a launch.
const REMEMBERED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    Vector(vector::Team),
    Staged(staged::Tile),
    Direct(direct::Size),
    Large(large::Tile),
    Scalar { squares: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub kernel: Kernel,
    /// A power of two.
    pub parts: usize,
}

impl Plan {
    /// Whether the kernel leaves its sums in scratch memory, for `gemm_merge` to finish.
    pub fn is_merged(self) -> bool {
        self.parts > 1 || matches!(self.kernel, Kernel::Direct(_))
    }
}

/// What the choice knows of a factor.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    pub form: Form,
    pub place: Strided,
    pub format: Format,
    /// What an invocation reads at once, and the weights and the registers of that.
    pub grain: Grain,
    pub piece: usize,
    pub piece_words: usize,
}

impl Side {
    pub fn new<T: GemmInput, W: GemmWeights<T>>(form: Form, place: Strided) -> Self {
        let grain = W::FORMAT.grain(form, place);
        Self {
            form,
            place,
            format: W::FORMAT,
            grain,
            piece: W::FORMAT.piece(grain),
            piece_words: W::piece_words(grain),
        }
    }

    pub fn lines(self) -> usize {
        self.place.lines as usize
    }

    pub fn bytes(self, weights: usize) -> usize {
        weights * self.format.size / self.format.len
    }

    /// The step of [`part_len`].
    pub fn part_step(self) -> usize {
        common_multiple(BLOCK, self.format.group(self.grain))
    }

    /// Whether a workgroup's tile can load it where it lies, in whole aligned runs.
    fn suits_tiles(self) -> bool {
        let Strided {
            lines, len, stride, ..
        } = self.place;
        let (rows, columns) = if self.form.is_along {
            (lines, len)
        } else {
            (len, lines)
        };
        let span = u64::from(rows) * u64::from(stride);
        !self.format.is_quantised
            && self.place.is_aligned(self.form, RUN)
            && stride >= columns
            && span < 1 << 30
    }
}

/// What a device's matrix units can do for a product.
#[derive(Clone, Copy, PartialEq)]
pub enum Units {
    Absent,
    /// They take `tf32`s, and the caller allows that.
    Rounding,
    Present,
    /// The same, and the right factor is [packed](super::PackedWeights) for them already.
    Packed,
}

impl Units {
    pub fn of<T: GemmInput>(target: &Target, allows_tf32: bool) -> Self {
        if has_matrices::<T>(target) {
            Self::Present
        } else if allows_tf32 && multiplies_rows::<T>(target, SIDE as u32) {
            Self::Rounding
        } else {
            Self::Absent
        }
    }
}

/// A checked product that is not empty. The left factor holds plain numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Product {
    pub left: Side,
    pub right: Side,
    pub batches: usize,
    /// Whether pairs of columns make one element of `C`.
    pub is_gated: bool,
    pub units: Units,
    pub machine: Machine,
}

impl Product {
    /// The plan that a tuner chose, if that can take the product, and otherwise the best.
    pub fn plan(&self, tuned: Option<Plan>) -> Plan {
        if let Some(plan) = tuned
            && self.can_split(plan.parts)
            && self.kernels(plan.parts).contains(&plan.kernel)
        {
            return plan;
        }
        thread_local! {
            static RECENT: RefCell<VecDeque<(Product, Plan)>> = const { RefCell::new(VecDeque::new()) };
        }
        RECENT.with_borrow_mut(|recent| {
            if let Some(&(_, plan)) = recent.iter().find(|(product, _)| product == self) {
                return plan;
            }
            let plan = self.plans()[0];
            recent.truncate(REMEMBERED - 1);
            recent.push_front((*self, plan));
            plan
        })
    }

    /// Whether each of this many parts of a sum is long enough, and has a term.
    fn can_split(&self, parts: usize) -> bool {
        let k = self.len();
        let each = part_len(k, parts, self.right.part_step());
        parts == 1 || k / parts >= SHORTEST_PART && (parts - 1) * each < k
    }

    /// Every plan that can take the product, from the best to the worst. There is always one.
    pub fn plans(&self) -> Vec<Plan> {
        let splits = (0..=MOST_PARTS.ilog2()).map(|power| 1 << power);
        let mut timed = Vec::new();
        for parts in splits.filter(|&parts| self.can_split(parts)) {
            for kernel in self.kernels(parts) {
                let plan = Plan { kernel, parts };
                timed.push((self.time(plan), plan));
            }
        }
        timed.sort_by(|one, other| one.0.total_cmp(&other.0));
        timed.into_iter().map(|(_, plan)| plan).collect()
    }

    /// The terms of each sum.
    pub fn len(&self) -> usize {
        self.left.place.len as usize
    }

    /// The bytes of an element of `A`, and of a sum.
    pub fn element_bytes(&self) -> usize {
        self.left.format.size
    }

    pub fn sum_bytes(&self) -> usize {
        self.element_bytes().max(4)
    }

    /// The factor with fewer lines, and then the other.
    pub fn by_size(&self) -> [Side; 2] {
        if self.left.lines() <= self.right.lines() {
            [self.left, self.right]
        } else {
            [self.right, self.left]
        }
    }

    /// The kernels that could take the product in this many parts.
    fn kernels(&self, parts: usize) -> Vec<Kernel> {
        let machine = self.machine;
        let bytes = self.element_bytes();
        if self.units == Units::Packed {
            return self.tiles_for_packed().map(Kernel::Large).collect();
        }

        let mut kernels: Vec<_> = self.teams().map(Kernel::Vector).collect();
        if !kernels.is_empty() && self.is_for_vectors() {
            return kernels;
        }
        if self.units == Units::Present {
            kernels.extend(large::Tile::all(machine, bytes).map(Kernel::Large));
        }
        let sides = [self.left, self.right];
        if self.units == Units::Present
            && machine.loads_blocks
            && bytes == 2
            && sides.iter().all(|side| side.suits_tiles())
        {
            kernels.extend(direct::Size::ALL.map(Kernel::Direct));
        } else if self.units != Units::Absent {
            kernels.extend(staged::Tile::all(machine, sides, bytes).map(Kernel::Staged));
        }
        if matches!(self.units, Units::Absent | Units::Rounding) {
            let squares = self.squares(parts);
            kernels.push(Kernel::Scalar { squares });
        }
        kernels
    }

    /// A flat tile that takes several passes over weights too large for the cache is much slower
    /// than its estimate, so those are left out.
    fn tiles_for_packed(&self) -> impl Iterator<Item = large::Tile> {
        let bytes = self.element_bytes();
        let widest = large::Tile::widest(self.machine, bytes);
        let is_cached = self.right.lines() * self.len() * bytes <= CACHED_BYTES;
        let rows = self.left.lines();
        let tiles = large::Tile::for_packed(self.machine, bytes);
        tiles.filter(move |&tile| tile == widest || is_cached || tile.count(0, rows) == 1)
    }

    /// The workgroups with which `gemm_vector` could take the product.
    fn teams(&self) -> impl Iterator<Item = vector::Team> {
        let [small, large] = self.by_size();
        let few = small.lines();
        let is_lopsided = large.lines() >= LOPSIDED * few;
        let is_few =
            few <= vector::ROWS || few <= MOST_VECTORS && is_lopsided && self.len() >= LONG_LINE;
        // The lines of a workgroup are the large factor's, and must hold both sums of a pair.
        let splits_pairs = self.is_gated && self.left.lines() > self.right.lines();
        let is_possible = small.form.is_along && large.form.is_along && is_few && !splits_pairs;
        let teams = vector::Team::all(self.machine, few, large, self.sum_bytes());
        teams.filter(move |_| is_possible)
    }

    /// Whether `gemm_vector` is the only kernel worth having, if it can take the product.
    fn is_for_vectors(&self) -> bool {
        let few = self.by_size()[0].lines();
        if self.units == Units::Absent || self.machine.is_cpu {
            return few <= vector::ROWS;
        }
        // Matrix units would gain nothing in one pass over the weights, and would round them.
        let is_one_pass = self.teams().all(|team| team.rows == few);
        is_one_pass && self.right.format.is_quantised
    }

    /// The squares on a side of `gemm_scalar`'s tile.
    fn squares(&self, parts: usize) -> usize {
        let machine = self.machine;
        let most = scalar::most_squares(machine, self.sum_bytes());
        let count = |side: Side| side.lines().div_ceil(most * scalar::SQUARE);
        let workgroups = count(self.left) * count(self.right) * self.batches * parts;
        let has_registers = machine.subgroup_registers() >= scalar::MOST_REGISTERS;
        if machine.is_filled_by(workgroups) && !machine.is_cpu && has_registers {
            most
        } else {
            1
        }
    }
}
