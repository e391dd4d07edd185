//! How rows are dealt to invocations, by their length and their number.
//!
//! A *team* reduces one row, and then rescales it. It is a few lanes of a subgroup if rows are
//! short, and otherwise a workgroup. A row of up to 8192 elements is read once and stays in
//! registers. The rest of a longer one is read in each pass. A few very long rows are cut into
//! *pieces*, and each piece has a team.

use spirl::{
    combine::{Combine, Max, Sum},
    prelude::*,
};

use crate::{machine::Machine, runs};

pub const RUN: usize = 4;

/// A row is shared among workgroups until each core has this many.
const CORE_WORKGROUPS: usize = 4;

/// The most runs that an invocation holds.
const MOST: usize = 8;

/// The most invocations in a workgroup, and so the most pieces of a row.
const THREADS: usize = 256;

/// The runs that an invocation should hold in a workgroup's team, and in a narrower one. That needs
/// more lanes, so that they read whole lines of the cache.
const USUAL_RUNS: usize = 4;
const NARROW_RUNS: usize = 2;

/// A row is cut only if it has this many segments. Otherwise the second launch takes as long.
const FEWEST_SEGMENTS: usize = 4;

/// How a row is dealt out. A *segment* is what its team holds at once.
#[derive(DeviceType, Clone, Copy)]
pub struct Deal {
    /// The invocations in a team, and the teams in a workgroup.
    threads: usize,
    teams: usize,
    held: usize,
    /// Whether a row is a whole number of segments.
    pub is_whole: bool,
    is_long: bool,
}

pub type Segment = [[f32; RUN]; MOST];

/// How each row is cut.
#[derive(DeviceType, Clone, Copy)]
pub struct Pieces {
    pub count: u32,
    /// The segments in each but the last.
    segments: u32,
}

/// The workgroups that take some rows.
pub struct Plan {
    pub grid: Grid,
    pub deal: Deal,
    pub pieces: Option<Pieces>,
}

impl Plan {
    pub fn new(device: &Device, rows: usize, columns: usize) -> Self {
        let cores = Machine::of(device).cores;
        let cut = Deal::new(THREADS, 1, USUAL_RUNS, columns);
        let segments = columns.div_ceil(cut.segment_len());
        if (1..cores).contains(&rows) && segments >= FEWEST_SEGMENTS {
            let wanted = (cores * CORE_WORKGROUPS / rows).min(THREADS);
            let each = segments.div_ceil(wanted);
            let count = segments.div_ceil(each);
            return Self {
                grid: Grid::groups([rows, count]),
                deal: cut,
                pieces: Some(Pieces {
                    count: count as u32,
                    segments: each as u32,
                }),
            };
        }

        let target = device.target();
        let lanes = target.subgroup_size as usize;
        let runs = columns.div_ceil(RUN).max(1);
        let mut threads = runs
            .div_ceil(USUAL_RUNS)
            .next_power_of_two()
            .clamp(lanes, THREADS);
        let mut teams = 1;
        if threads == lanes && target.features.subgroup_operations {
            threads = runs.div_ceil(NARROW_RUNS).next_power_of_two().min(lanes);
            teams = THREADS / threads;
        }
        Self {
            grid: Grid::groups(rows.div_ceil(teams)),
            deal: Deal::new(threads, teams, runs.div_ceil(threads).min(MOST), columns),
            pieces: None,
        }
    }
}

impl Deal {
    fn new(threads: usize, teams: usize, held: usize, columns: usize) -> Self {
        let len = threads * held * RUN;
        Self {
            threads,
            teams,
            held,
            is_whole: columns.is_multiple_of(len),
            is_long: columns > len,
        }
    }
}

/// Where a team's row or piece lies.
#[derive(DeviceType, Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub len: usize,
}

#[device]
impl Span {
    pub fn of<T>(self, all: &[T]) -> &[T] {
        &all[self.start..][..self.len]
    }

    pub fn of_mut<T>(self, all: &mut [T]) -> &mut [T] {
        &mut all[self.start..][..self.len]
    }
}

#[device]
impl Deal {
    pub fn workgroup(self) -> usize {
        self.teams * self.threads
    }

    fn segment_len(self) -> usize {
        self.threads * self.held * RUN
    }

    fn at(self, start: usize, i: usize) -> usize {
        let member = if self.teams > 1 {
            workgroup::index() % self.threads
        } else {
            local_id().x
        };
        start + (i * self.threads + member) * RUN
    }

    /// Combines a value from each of the team. Teams that share a subgroup must call this together.
    fn reduce(self, mut value: f32, op: impl Combine<f32>) -> f32 {
        if self.teams == 1 {
            return workgroup::reduce(value, op);
        }
        #[unroll]
        for round in 0..self.threads.ilog2() {
            value = op.combine(value, subgroup::shuffle_xor(value, 1 << round));
        }
        value
    }

    /// Whether a condition holds for this team, or for one that must reduce along with it.
    pub fn any(self, condition: bool) -> bool {
        if self.teams > 1 {
            subgroup::any(condition)
        } else {
            condition
        }
    }

    pub fn load<T: Float>(self, row: &[T], start: usize) -> Segment {
        let mut segment = [[0.0; RUN]; MOST];
        #[unroll]
        for i in 0..self.held {
            // In a row of one segment, only the last run can cross the end. A test of the others
            // would make each load wait for the one before.
            let is_inside = self.is_whole || !self.is_long && i + 1 < self.held;
            segment[i] = runs::load(row, self.at(start, i), T::ZERO, is_inside).map(T::to_f32);
        }
        segment
    }

    /// Visits this invocation's runs, with their positions.
    pub fn visit<T: Float>(
        self,
        row: &[T],
        first: &Segment,
        mut each: impl FnMut(usize, [f32; RUN]),
    ) {
        let len = self.segment_len();
        let mut visit = |start: usize, segment: &Segment| {
            #[unroll]
            for i in 0..self.held {
                each(self.at(start, i), segment[i]);
            }
        };
        visit(0, first);
        if self.is_long {
            for start in (len..row.len()).step_by(len) {
                visit(start, &self.load(row, start));
            }
        }
    }

    fn fold<T: Float>(
        self,
        row: &[T],
        first: &Segment,
        mut total: f32,
        step: impl Fn(f32, f32) -> f32,
    ) -> f32 {
        self.visit(row, first, |at, run| {
            #[unroll]
            for i in 0..RUN {
                if self.is_whole || at + i < row.len() {
                    total = step(total, run[i]);
                }
            }
        });
        total
    }

    /// The greatest of `least` and of what `measure` gives for each element of the row. A NaN
    /// loses.
    pub fn greatest<T: Float>(
        self,
        row: &[T],
        first: &Segment,
        least: f32,
        measure: impl Fn(f32) -> f32,
    ) -> f32 {
        self.reduce(
            self.fold(row, first, least, |most, x| most.max(measure(x))),
            Max,
        )
    }

    /// The sum of the terms that `add` adds, one for each element of the row.
    pub fn sum<T: Float>(self, row: &[T], first: &Segment, add: impl Fn(f32, f32) -> f32) -> f32 {
        self.reduce(self.fold(row, first, 0.0, add), Sum)
    }

    /// The mean of the same.
    pub fn mean<T: Float>(self, row: &[T], first: &Segment, add: impl Fn(f32, f32) -> f32) -> f32 {
        self.sum(row, first, add) / row.len() as f32
    }

    /// This team's row of a matrix of `all` elements, whose length is a constant where that is
    /// possible, and whether the team is to write it. One that is spare reads the first row, to keep
    /// the others company.
    pub fn row(self, columns: u32, all: usize) -> (Span, bool) {
        let len = if self.is_whole && !self.is_long {
            self.segment_len()
        } else {
            columns as usize
        };
        if self.teams == 1 {
            return (
                Span {
                    start: workgroup_id().x * len,
                    len,
                },
                true,
            );
        }
        let row = workgroup_id().x * self.teams + workgroup::index() / self.threads;
        let is_inside = row * len < all;
        let start = if is_inside { row } else { 0 } * len;
        (Span { start, len }, is_inside)
    }

    /// One piece of a row, measured from the row's start.
    pub fn piece(self, pieces: Pieces, index: usize, columns: usize) -> Span {
        let each = pieces.segments as usize * self.segment_len();
        let start = index * each;
        Span {
            start,
            len: each.min(columns - start),
        }
    }
}

#[device]
impl Pieces {
    /// Keeps what this workgroup has found of its piece.
    pub fn put(self, summaries: &mut [[f32; 2]], summary: [f32; 2]) {
        if local_id().x == 0 {
            summaries[workgroup_id().x * self.count as usize + workgroup_id().y] = summary;
        }
    }

    /// Gives each invocation the summary of one piece of this workgroup's row, while they last.
    pub fn get(self, summaries: &[[f32; 2]]) -> Option<[f32; 2]> {
        let count = self.count as usize;
        if local_id().x < count {
            Some(summaries[workgroup_id().x * count + local_id().x])
        } else {
            None
        }
    }
}
