//! Picks the kernel for a checked product, and the number of parts into which its sums are split.
//! Of the plans that the device and the factors allow, the one with the least [cost] wins.

use spirl::{DeviceKind, MatrixElement, MatrixShape, prelude::*};

use super::{
    GemmInput, GemmWeights, RUN, direct,
    large::Tile,
    operand::{Form, SIDE, Strided, part_len},
    pack::BLOCK,
    scalar, skinny, vector,
};
use crate::cost::{self, Cores, Load};

/// The workgroup memory that the products on matrix units need, with room for what a compiler adds.
const MATRIX_SHARED_BYTES: u32 = 32 << 10;

/// No sum is split into shorter parts, and `gemm_direct` takes no shorter sum. The model would not
/// hold for loops of so few trips.
const SHORTEST_PART: usize = 256;

/// `gemm_vector` may take more rows than one workgroup holds, up to this many, if lines are long
/// enough for all its lanes.
const MOST_VECTORS: usize = 32;
const LONG_LINE: usize = 1024;

/// Cached factors that both have more lines are always packed. The model flatters `gemm_direct`
/// there: at 1024³ on an H200 it takes 1.6 times as long, in a near tie of the estimates.
const MOST_DIRECT_LINES: usize = 256;

/// A factor is small if the other has this many times its lines.
const LOPSIDED: usize = 8;

/// Whether a target's matrix units multiply fragments of `T`.
pub fn has_matrices<T: GemmInput>(target: &Target) -> bool {
    multiplies_rows::<T>(target, SIDE as u32)
}

/// The same, where the left factor has only this many rows.
pub fn multiplies_rows<T: GemmInput>(target: &Target, rows: u32) -> bool {
    let (input, sum) = (T::COMPONENT, <T::Sum as MatrixElement>::COMPONENT);
    let depth = (32 / size_of::<T>()).max(16) as u32;
    let fits = |shape: &MatrixShape| {
        (shape.a, shape.b, shape.accumulator) == (input, input, sum)
            && shape
                .subgroup_size
                .is_none_or(|lanes| lanes == target.subgroup_size)
            && [(rows, shape.m), (16, shape.n), (depth, shape.k)]
                .iter()
                .all(|&(side, part)| side.is_multiple_of(part))
    };
    size_of::<T>() < 4
        && target.limits.shared_bytes >= MATRIX_SHARED_BYTES
        && target.matrices.iter().any(fits)
}

/// The 32-bit registers that the lanes of a subgroup have between them, in a workgroup of eight.
pub fn subgroup_registers(target: &Target) -> usize {
    let lanes = target.subgroup_size;
    (target.registers.each(lanes, 8) * lanes) as usize
}

/// Whether each of 128 invocations can have 256 registers, as on NVIDIA's and AMD's GPUs.
pub fn has_ample_registers(target: &Target) -> bool {
    let lanes = target.subgroup_size;
    target.registers.each(lanes, 128u32.div_ceil(lanes)) >= 256
}

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    Vector(vector::Team),
    Skinny,
    Direct(direct::Size),
    Large(Tile),
    Scalar { squares: usize },
}

#[derive(Clone, Copy, Debug)]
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
#[derive(Clone, Copy)]
pub struct Side {
    form: Form,
    place: Strided,
    /// The weights in one stored element, and its bytes.
    block: usize,
    size: usize,
    dot: usize,
}

impl Side {
    pub fn new<T: GemmInput, W: GemmWeights<T>>(form: Form, place: Strided) -> Self {
        Self {
            form,
            place,
            block: W::BLOCK,
            size: size_of::<W>(),
            dot: W::DOT,
        }
    }

    fn lines(self) -> usize {
        self.place.lines as usize
    }

    fn bytes(self, weights: usize) -> usize {
        weights / self.block * self.size
    }

    /// Whether a workgroup's tile can load it where it lies, in whole aligned runs.
    fn suits_tiles(self) -> bool {
        let Strided {
            lines,
            len,
            stride,
            batch_stride,
        } = self.place;
        let (rows, columns) = if self.form.is_along {
            (lines, len)
        } else {
            (len, lines)
        };
        let starts = self
            .form
            .listed
            .map_or(batch_stride, |(_, divisor)| divisor);
        let is_aligned = (columns as usize | stride as usize | starts).is_multiple_of(RUN);
        let span = u64::from(rows) * u64::from(stride);
        self.block == 1 && is_aligned && stride >= columns && span < 1 << 30
    }
}

/// A checked product that is not empty.
pub struct Product<'a> {
    pub device: &'a Device,
    pub left: Side,
    pub right: Side,
    pub batches: usize,
    /// Whether the right factor is [packed already](super::PackedWeights).
    pub is_packed: bool,
}

impl Product<'_> {
    pub fn plan<T: GemmInput>(&self) -> Plan {
        let k = self.left.place.len as usize;
        let is_sound = |&parts: &usize| {
            parts == 1 || k / parts >= SHORTEST_PART && (parts - 1) * part_len(k, parts) < k
        };
        let splits = (0..=cost::MOST_PARTS.ilog2())
            .map(|power| 1 << power)
            .filter(is_sound);
        let plans = splits.flat_map(|parts| {
            let kernels = self.kernels::<T>(parts).into_iter();
            kernels.map(move |kernel| Plan { kernel, parts })
        });
        let timed = plans.map(|plan| (self.time::<T>(plan), plan));
        let best = timed.min_by(|one, other| one.0.total_cmp(&other.0));
        best.expect("some kernel takes any product whole").1
    }

    /// The factor with fewer lines, and then the other.
    fn by_size(&self) -> [Side; 2] {
        if self.left.lines() <= self.right.lines() {
            [self.left, self.right]
        } else {
            [self.right, self.left]
        }
    }

    /// The kernels that could take the product in this many parts.
    fn kernels<T: GemmInput>(&self, parts: usize) -> Vec<Kernel> {
        let target = self.device.target();
        let cores = Cores::of(self.device);
        let lines = [self.left.lines(), self.right.lines()];
        let k = self.left.place.len as usize;
        let copies = self.batches * parts;
        if self.is_packed {
            return vec![Kernel::Large(Tile::for_packed::<T>(
                target, cores, lines, copies,
            ))];
        }

        let [small, large] = self.by_size();
        let few = small.lines();
        let is_lopsided = large.lines() >= LOPSIDED * few;
        let has_matrices = has_matrices::<T>(target);
        let mut kernels = Vec::new();
        let is_few = few <= vector::ROWS || few <= MOST_VECTORS && is_lopsided && k >= LONG_LINE;
        if small.form.is_along && large.form.is_along && is_few {
            let len = part_len(k, parts);
            let team = vector::Team::new::<T>(target, few, len.div_ceil(large.dot));
            let workgroups = team.grid(few, large.lines()).iter().product::<usize>() * self.batches;
            if parts == 1 || !cores.are_filled_by(workgroups) {
                kernels.push(Kernel::Vector(team));
            }
            // Matrix units would gain nothing here, and would round quantised weights.
            let is_one_pass = few == 1 || few == team.rows && large.block > 1;
            if is_one_pass || few <= vector::ROWS && !has_matrices {
                return kernels;
            }
        }
        if !has_matrices {
            kernels.push(Kernel::Scalar {
                squares: self.squares::<T>(copies),
            });
            return kernels;
        }

        let is_skinny = is_lopsided && few <= skinny::most_lines(subgroup_registers(target));
        if is_skinny && parts == 1 {
            kernels.push(Kernel::Skinny);
        }
        kernels.push(Kernel::Large(Tile::choose::<T>(
            target, cores, lines, copies,
        )));
        let suits_tiles = small.suits_tiles() && large.suits_tiles() && has_ample_registers(target);
        // A CPU pays in full for the rows of a tile that go unused.
        let is_wasteful = is_skinny && self.device.info().kind == DeviceKind::Cpu;
        let may_gain = k >= SHORTEST_PART && !is_wasteful && !self.packs_cheaply::<T>();
        if size_of::<T>() == 2 && suits_tiles && may_gain {
            kernels.extend(direct::Size::ALL.map(Kernel::Direct));
        }
        kernels
    }

    /// The squares on a side of `gemm_scalar`'s tile.
    fn squares<T: GemmInput>(&self, copies: usize) -> usize {
        let target = self.device.target();
        let most = scalar::most_squares::<T::Sum>(target);
        let count = |side: Side| side.lines().div_ceil(most * scalar::SQUARE);
        let workgroups = count(self.left) * count(self.right) * copies;
        let is_gpu = self.device.info().kind != DeviceKind::Cpu;
        let has_registers = subgroup_registers(target) >= scalar::MOST_REGISTERS;
        if Cores::of(self.device).are_filled_by(workgroups) && is_gpu && has_registers {
            most
        } else {
            1
        }
    }

    /// The bytes of a factor through the whole batch, as it is stored and as `T`s.
    fn footprint<T>(&self, side: Side) -> [usize; 2] {
        let copies = side.place.matrices(side.form, self.batches);
        let weights = copies * side.lines() * side.place.len as usize;
        [side.bytes(weights), weights * size_of::<T>()]
    }

    /// Whether both factors have many lines and, once packed, fit in the device's last cache.
    fn packs_cheaply<T>(&self) -> bool {
        let [_, left] = self.footprint::<T>(self.left);
        let [_, right] = self.footprint::<T>(self.right);
        let [small, _] = self.by_size();
        small.lines() > MOST_DIRECT_LINES && left + right <= cost::CACHED_BYTES
    }

    /// The estimated time of all a plan's launches.
    fn time<T: GemmInput>(&self, plan: Plan) -> f64 {
        let cores = Cores::of(self.device);
        let pack = |side: Side| cores.pass(self.footprint::<T>(side).iter().sum());
        let packing = match plan.kernel {
            Kernel::Skinny => pack(self.by_size()[0]),
            Kernel::Large(_) => pack(self.left) + pack(self.right),
            Kernel::Vector(_) | Kernel::Direct(_) | Kernel::Scalar { .. } => 0.0,
        };
        let sums = self.batches * plan.parts * self.left.lines() * self.right.lines();
        let merging = if plan.is_merged() {
            // Each sum is written, and then read.
            cores.pass(2 * sums * size_of::<T::Sum>())
        } else {
            0.0
        };
        packing + cores.time(&self.load::<T>(plan)) + merging
    }

    /// The launch that multiplies.
    fn load<T: GemmInput>(&self, Plan { kernel, parts }: Plan) -> Load {
        let target = self.device.target();
        let lanes = target.subgroup_size as usize;
        let [small, large] = self.by_size();
        let len = part_len(small.place.len as usize, parts);
        let copies = self.batches * parts;
        let [left, right] = [self.left, self.right].map(|side| self.footprint::<T>(side));
        // A workgroup that sums a tile of `C`, `depth` terms on each trip.
        let tiled = |pace, [rows, columns]: [usize; 2], subgroups, depth: usize| Load {
            pace,
            workgroups: self.left.lines().div_ceil(rows)
                * self.right.lines().div_ceil(columns)
                * copies,
            subgroups,
            trips: len.div_ceil(depth),
            multiplies: rows * columns * len,
            bytes: (rows + columns) * len * size_of::<T>(),
            stored: left[1] + right[1],
        };
        match kernel {
            Kernel::Large(tile) => {
                let subgroups = tile.subgroups[0] * tile.subgroups[1];
                let pace = if self.packs_cheaply::<T>() {
                    cost::CACHED
                } else {
                    cost::PACKED
                };
                tiled(pace, tile.size(), subgroups, tile.steps * SIDE)
            }
            Kernel::Direct(size) => tiled(
                cost::STAGED,
                size.lines(),
                direct::THREADS.div_ceil(lanes),
                BLOCK,
            ),
            Kernel::Scalar { squares } => {
                let subgroups = scalar::THREADS.pow(2) / lanes;
                tiled(
                    cost::PLAIN,
                    [squares * scalar::SQUARE; 2],
                    subgroups,
                    scalar::depth::<T::Sum>(),
                )
            }
            Kernel::Skinny => Load {
                pace: cost::PLAIN,
                workgroups: large.lines().div_ceil(SIDE) * copies,
                subgroups: skinny::SUBGROUPS,
                trips: len.div_ceil(skinny::slab(subgroup_registers(target), large.form)),
                multiplies: SIDE * len * cost::SKINNY_WEIGHT,
                bytes: large.bytes(SIDE * len) + small.lines() * len * size_of::<T>(),
                stored: left[0] + right[0],
            },
            Kernel::Vector(team) => {
                let threads = team.subgroups * lanes;
                let trips = len.div_ceil(threads * large.dot);
                let reading = if large.block > 1 {
                    cost::DECODING
                } else {
                    cost::WIDENING
                };
                let each_line =
                    trips * large.dot * (team.rows + reading) + team.rows * cost::SHUFFLING;
                Load {
                    pace: cost::PLAIN,
                    workgroups: team
                        .grid(small.lines(), large.lines())
                        .iter()
                        .product::<usize>()
                        * copies,
                    subgroups: team.subgroups,
                    trips,
                    multiplies: threads * vector::LINES * each_line,
                    // The workgroups of one core share the small factor in its own cache.
                    bytes: large.bytes(vector::LINES * len),
                    stored: left[0] + right[0],
                }
            }
        }
    }
}
