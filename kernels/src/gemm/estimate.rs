//! Estimates the time of a plan, in microseconds.
//!
//! A launch is held up by three things: the latency of its workgroups, the work of the busiest core,
//! and the memory. They overlap in part, so its time is the root of the sum of their squares.
//!
//! Rates are what one core does in a microsecond. They were fitted on an H200 so that the least
//! estimate is the fastest plan, and say little about the time itself.

use super::{
    RUN,
    choose::{Kernel, Plan, Product, Side, Units},
    direct,
    format::Grain,
    large,
    operand::{SIDE, part_len},
    pack::BLOCK,
    scalar, staged, vector,
};
use crate::machine::step_len;

/// Multiply-adds: on matrix units in 16 bits, in `gemm_scalar`, and in `gemm_vector`.
const MATRIX_RATE: f64 = 3e6;
const SCALAR_RATE: f64 = 0.12e6;
const VECTOR_RATE: f64 = 0.4e6;

/// Bytes: in the core's own memory, and from the device's last cache.
const LOCAL_RATE: f64 = 269e3;
const CACHE_RATE: f64 = 129e3;

/// Weights: those that are read one by one, and those that are decoded.
const ELEMENT_RATE: f64 = 16.8e3;
const DECODING_RATE: f64 = 46e3;

/// Sums: those that are written in runs, or one by one, and those that are added over a subgroup.
const RUN_OUTPUT_RATE: f64 = 10.3e3;
const ELEMENT_OUTPUT_RATE: f64 = 4.8e3;
const SHUFFLE_RATE: f64 = 9.3e3;

/// Bytes that a launch moves, if they are too many for the last cache, and if they are not.
const MEMORY_RATE: f64 = 47.6e3;
const CACHED_MEMORY_RATE: f64 = 74.4e3;
pub const CACHED_BYTES: usize = 24 << 20;

/// How long a trip waits for its loads.
const STAGED_LATENCY: f64 = 0.36;
const PACKED_LATENCY: f64 = 0.076;
const VECTOR_LATENCY: f64 = 1.1;

/// What a workgroup takes to start.
const START: f64 = 0.08;

/// How much of a trip's work, and of the work at the end, a workgroup waits for.
const TRIP_EXPOSURE: f64 = 0.51;
const END_EXPOSURE: f64 = 1.32;

/// What one more launch costs, and each part that it merges.
const LAUNCH: f64 = 4.25;
const PART: f64 = 0.09;

/// NVIDIA's driver takes packed bytes apart, and puts them together again, before it multiplies
/// them. That takes as long as this many multiplies of 16 bits would.
const PACKED_BYTE_COST: f64 = 1.5;

/// A core's subgroups that it takes to keep its arithmetic busy, and its registers for one lane of
/// each subgroup.
const SCHEDULERS: f64 = 4.0;
const CORE_REGISTERS: f64 = 2048.0;

/// An invocation's registers: those that any kernel takes, those for each word of data, and the
/// most.
const BASE_REGISTERS: f64 = 40.0;
const WORD_REGISTERS: f64 = 1.5;
const MOST_REGISTERS: f64 = 256.0;

/// What a workgroup does on each trip.
#[derive(Debug, Default)]
struct Trip {
    matrix_multiplies: f64,
    scalar_multiplies: usize,
    vector_multiplies: usize,
    local_bytes: usize,
    cache_bytes: usize,
    elements: usize,
    decoded: usize,
}

/// The launch that multiplies.
#[derive(Debug, Default)]
struct Load {
    /// Those of one part of one product of the batch.
    workgroups: usize,
    subgroups: usize,
    /// The words of data that a workgroup has in registers.
    words: usize,
    /// The terms of a trip.
    depth: usize,
    latency: f64,
    trip: Trip,
    /// The sums that a workgroup writes through its patches, and those that it shuffles.
    outputs: usize,
    shuffled: usize,
}

impl Side {
    /// The weights of all its different matrices.
    fn weights(self, batches: usize) -> usize {
        self.place.matrices(self.form, batches) * self.lines() * self.place.len as usize
    }

    /// How many of some weights are read one by one.
    fn elements(self, weights: usize) -> usize {
        if self.grain == Grain::Element {
            weights
        } else {
            0
        }
    }

    /// How many are decoded.
    fn decoded(self, weights: usize) -> usize {
        if self.format.is_quantised { weights } else { 0 }
    }
}

impl Product {
    pub fn time(&self, plan: Plan) -> f64 {
        let sums = self.batches * plan.parts * self.left.lines() * self.right.lines();
        let written = sums
            * if plan.is_merged() {
                self.sum_bytes()
            } else {
                self.element_bytes()
            };
        let merging = if plan.is_merged() {
            LAUNCH + self.moving(written) + plan.parts as f64 * PART
        } else {
            0.0
        };

        let sides = [self.left, self.right];
        let stored = sides.map(|side| side.bytes(side.weights(self.batches)));
        let Kernel::Large(_) = plan.kernel else {
            return self.multiplying(plan, stored[0] + stored[1] + written) + merging;
        };
        let packed = sides.map(|side| {
            let lines = side.weights(self.batches) / self.len().max(1);
            lines * self.len().next_multiple_of(BLOCK) * self.element_bytes()
        });
        let fresh = if self.units == Units::Packed {
            0..1
        } else {
            0..2
        };
        let moved = fresh.clone().map(|side| stored[side] + packed[side]).sum();
        let elements: usize = fresh
            .map(|side| sides[side].elements(sides[side].weights(self.batches)))
            .sum();
        let reading = elements as f64 / (ELEMENT_RATE * self.machine.cores as f64);
        let packing = LAUNCH + self.moving(moved) + reading;
        packing + self.multiplying(plan, packed[0] + packed[1] + written) + merging
    }

    /// The time that the memory takes over this many bytes.
    fn moving(&self, bytes: usize) -> f64 {
        let rate = if bytes <= CACHED_BYTES {
            CACHED_MEMORY_RATE
        } else {
            MEMORY_RATE
        };
        bytes as f64 / (rate * self.machine.cores as f64)
    }

    /// The time of the launch that multiplies, which reads and writes this many different bytes.
    fn multiplying(&self, plan: Plan, bytes: usize) -> f64 {
        let load = self.load(plan);
        let trip = &load.trip;
        let others = trip.scalar_multiplies as f64 / SCALAR_RATE
            + trip.vector_multiplies as f64 / VECTOR_RATE
            + trip.local_bytes as f64 / LOCAL_RATE
            + trip.cache_bytes as f64 / CACHE_RATE
            + trip.elements as f64 / ELEMENT_RATE
            + trip.decoded as f64 / DECODING_RATE;
        let work = others.hypot(trip.matrix_multiplies / MATRIX_RATE);
        let has_runs = plan.is_merged() || self.right.lines().is_multiple_of(RUN);
        let output_rate = if has_runs {
            RUN_OUTPUT_RATE
        } else {
            ELEMENT_OUTPUT_RATE
        };
        let ending = load.outputs as f64 / output_rate + load.shuffled as f64 / SHUFFLE_RATE;

        let trips = self.part_len(plan).div_ceil(load.depth).max(1) as f64;
        let subgroups = load.subgroups as f64;
        let idling = (SCHEDULERS / subgroups).max(1.0);
        let exposed = trips * work * TRIP_EXPOSURE + ending * END_EXPOSURE;
        let alone = START + trips * load.latency + exposed * idling;

        let words = load.words as f64 / (subgroups * self.machine.lanes as f64);
        let registers = (BASE_REGISTERS + WORD_REGISTERS * words).min(MOST_REGISTERS);
        let resident = (CORE_REGISTERS / (registers * subgroups)).floor().max(1.0);
        let workgroups = load.workgroups * self.batches * plan.parts;
        let each = workgroups.div_ceil(self.machine.cores) as f64;
        let waiting = (each / resident).ceil() * alone;
        let working = each * (trips * work + ending);
        waiting.hypot(working).hypot(self.moving(bytes))
    }

    fn part_len(&self, plan: Plan) -> usize {
        part_len(self.len(), plan.parts, self.right.part_step()).min(self.len())
    }

    fn load(&self, plan: Plan) -> Load {
        match plan.kernel {
            Kernel::Vector(team) => self.vector(team, self.part_len(plan)),
            Kernel::Staged(tile) => self.staged(tile),
            Kernel::Direct(size) => self.direct(size),
            Kernel::Large(tile) => self.large(tile),
            Kernel::Scalar { squares } => self.scalar(squares),
        }
    }

    /// What all kernels with tiles of this size have in common.
    fn tiled(&self, [rows, columns]: [usize; 2], subgroups: usize, depth: usize) -> Load {
        Load {
            workgroups: self.left.lines().div_ceil(rows) * self.right.lines().div_ceil(columns),
            subgroups,
            words: rows * columns,
            depth,
            latency: STAGED_LATENCY,
            trip: Trip {
                matrix_multiplies: (rows * columns * depth * self.element_bytes()) as f64 / 2.0,
                cache_bytes: (rows + columns) * depth * self.element_bytes(),
                ..Trip::default()
            },
            outputs: rows * columns,
            shuffled: 0,
        }
    }

    /// The bytes of fragments that a tile's subgroups load for this many terms.
    fn fragment_bytes(&self, subgroups: [usize; 2], fragments: [usize; 2], depth: usize) -> usize {
        let each = (fragments[0] + fragments[1]) * SIDE * depth * self.element_bytes();
        subgroups[0] * subgroups[1] * each
    }

    fn large(&self, tile: large::Tile) -> Load {
        let subgroups = tile.subgroups[0] * tile.subgroups[1];
        let depth = tile.steps * step_len(self.element_bytes());
        let mut load = self.tiled(tile.size(), subgroups, depth);
        load.words = subgroups * tile.words();
        load.latency = PACKED_LATENCY;
        load.trip.local_bytes = self.fragment_bytes(tile.subgroups, tile.fragments, depth);
        if self.element_bytes() == 1 {
            load.trip.matrix_multiplies *= 2.0 * PACKED_BYTE_COST;
        }
        load
    }

    fn staged(&self, tile: staged::Tile) -> Load {
        let sides = [self.left, self.right];
        let depth = tile.depth(self.element_bytes());
        let mut load = self.tiled([0, 1].map(|side| tile.lines(side)), tile.team(), depth);
        load.words = tile.words(sides, self.element_bytes());
        load.outputs *= tile.layers;
        let trip = &mut load.trip;
        trip.local_bytes =
            trip.cache_bytes + self.fragment_bytes(tile.subgroups, tile.fragments, depth);
        trip.cache_bytes = 0;
        for (index, side) in sides.into_iter().enumerate() {
            let lines = tile.lines(index);
            trip.cache_bytes += side.bytes(lines.min(side.lines()) * depth);
            trip.elements += side.elements(lines * depth);
            trip.decoded += side.decoded(lines * depth);
        }
        load
    }

    fn direct(&self, size: direct::Size) -> Load {
        let subgroups = direct::THREADS.div_ceil(self.machine.lanes);
        self.tiled(size.lines(), subgroups, BLOCK)
    }

    fn scalar(&self, squares: usize) -> Load {
        let side = squares * scalar::SQUARE;
        let subgroups = scalar::THREADS.pow(2).div_ceil(self.machine.lanes);
        let depth = scalar::depth(self.sum_bytes());
        let mut load = self.tiled([side; 2], subgroups, depth);
        load.trip.matrix_multiplies = 0.0;
        load.trip.scalar_multiplies = side * side * depth;
        load
    }

    /// `len` is that of a part.
    fn vector(&self, team: vector::Team, len: usize) -> Load {
        let [small, large] = self.by_size();
        let threads = team.subgroups * self.machine.lanes;
        let depth = threads
            * if large.grain == Grain::Element {
                vector::ELEMENTS_AT_ONCE
            } else {
                large.piece
            };
        // Lanes that have no terms left read nothing.
        let read = len / len.div_ceil(depth).max(1);
        let [across, down] = team.grid(small.lines(), large.lines());
        Load {
            workgroups: across * down,
            subgroups: team.subgroups,
            words: threads
                * (2 * team.rows * vector::LINES
                    + large.decoded(large.piece_words * team.lines_at_once)),
            depth,
            latency: VECTOR_LATENCY,
            trip: Trip {
                vector_multiplies: vector::LINES * depth * (team.rows + 1),
                // The workgroups of one core share the small factor in its own cache.
                local_bytes: small.bytes(team.rows * read),
                cache_bytes: large.bytes(vector::LINES * read),
                elements: large.elements((vector::LINES + team.rows) * read),
                decoded: large.decoded(vector::LINES * depth),
                ..Trip::default()
            },
            outputs: 0,
            shuffled: threads * vector::LINES * team.rows,
        }
    }
}
