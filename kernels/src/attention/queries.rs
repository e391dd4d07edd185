//! Attention one query at a time, for decoding and for devices without matrix units.
//!
//! A *team* of lanes shares each key, and keeps a running softmax over the keys that fall to it.
//! The teams of a workgroup then merge theirs. With few queries the keys are [split](super::splits)
//! between workgroups too, whose records are then [merged](Merge).

use spirl::{Result, SliceMut, combine::Max, native::exp2, prelude::*};

use super::{
    HIDDEN, NO_SCORE,
    mask::Mask,
    problem::{Form, Head, Inputs, Shape, Span},
    splits::{MOST_SPLITS, Partial, Splits, Splitter, finish, merge_splits, own_query, record_len},
};
use crate::{Real, machine::Machine};

const RUN: usize = 8;

/// The invocations of a workgroup, and of one that has a core to itself.
const THREADS: usize = 128;
const BRIEF_THREADS: usize = 512;

/// The most runs of a head that one lane holds.
const MOST_RUNS: usize = 8;

/// The most keys that a team has in flight at once.
const KEYS: usize = 4;

/// A lane has a run of keys in flight for each this many of its registers.
const RUN_REGISTERS: usize = 32;

/// The keys are split until a core has as many workgroups as it runs at once. A few more would leave
/// the device nearly idle while they ran.
const CORE_WORKGROUPS: usize = 6;
const BRIEF_CORE_WORKGROUPS: usize = 2;

/// There are no more splits than would have this many keys each, if all the keys were there.
const FEWEST_KEYS: usize = 256;

/// A brief workgroup takes this many trips in about the time of a merge, so it does not split them.
const UNSPLIT_TRIPS: usize = 3;

/// With room for no more trips than this, splitting would not repay the clearing of tickets.
const NEVER_SPLIT_TRIPS: usize = 6;

/// The most pairs of a query and a key, for each core, of an attention that [is brief](is_brief). A
/// cache may have room for more, since it is seldom full.
const BRIEF_PAIRS: usize = 512;
const BRIEF_CACHE_PAIRS: usize = 2048;

/// Who merges the splits of a query.
#[derive(DeviceType, Clone, Copy, PartialEq)]
enum Merge {
    /// There is only one.
    Never,
    /// A second kernel.
    Later,
    /// Each workgroup takes a ticket when it is done, and the last merges all their records, in an
    /// order that does not depend on which that is. This is no faster than a second kernel, but
    /// costs less if the keys turn out too few to split.
    Last,
}

/// What the kernel knows at compile time, besides the [`Form`].
#[derive(DeviceType, Clone, Copy)]
struct Plan {
    threads: usize,
    /// The lanes of a team, and the runs of a head that each holds.
    lanes: usize,
    runs: usize,
    /// The keys that a team takes on each trip.
    keys: usize,
    merge: Merge,
}

type Runs = [[f32; RUN]; MOST_RUNS];

/// A team's running softmax, of whose sums each lane has its own runs.
#[derive(DeviceType, Clone, Copy)]
struct Softmax {
    greatest: f32,
    total: f32,
    sums: Runs,
}

#[device]
impl Plan {
    /// The keys that a workgroup takes on each trip.
    fn trip(self) -> usize {
        self.threads / self.lanes * self.keys
    }

    /// Where this lane's run `i` starts in a head. It may lie past the end.
    fn place(self, i: usize) -> usize {
        (i % self.runs * self.lanes + workgroup::index() % self.lanes) * RUN
    }
}

/// This team's softmax over its share of some keys.
#[device]
fn attend_in_teams<T: Real, M: Mask<X>, X: Copy>(
    plan: Plan,
    head: Head<'_, T, M, X>,
    query: u32,
    span: Span,
) -> Softmax {
    let inputs = head.inputs;
    let size = head.form.head_size;
    // A run past the end of the head is read as the last one, and its part of the query is zero.
    let load = |tensor: &[T], start: usize| -> Runs {
        let elements = &tensor[start..][..size];
        std::array::from_fn(|i| {
            let run = Vector::load(&elements[plan.place(i).min(size - RUN)..]);
            run.to_array().map(Float::to_f32)
        })
    };
    let mut own = load(inputs.q, head.query_start(query));
    #[unroll]
    for i in 0..plan.runs {
        if plan.place(i) >= size {
            own[i] = [0.0; RUN];
        }
    }

    // A brief workgroup's subgroups each take neighbouring keys, so that those with none left can
    // skip the last trip. Any other workgroup makes many trips, and keeps one loop for all.
    let (sharers, own_share) = if plan.threads > THREADS {
        (subgroup::size(), subgroup::id())
    } else {
        (plan.threads, 0)
    };
    let teams = sharers / plan.lanes;
    let team = workgroup::index() % sharers / plan.lanes;
    let earlier = (own_share * teams * plan.keys) as u32;
    let mut greatest = NO_SCORE;
    let mut total = 0.0f32;
    let mut sums = [[0.0f32; RUN]; MOST_RUNS];
    let mut are_finite = true;
    for first in (span.first + earlier..span.end).step_by(plan.trip()) {
        let key = |j: usize| first + (j % plan.keys * teams + team) as u32;
        let starts: [_; KEYS] = std::array::from_fn(|j| head.key_start(key(j).min(span.end - 1)));
        let keys = starts.map(|start| load(inputs.k, start));
        let values = starts.map(|start| load(inputs.v, start));
        let mut scores = [HIDDEN; KEYS];
        #[unroll]
        for j in 0..plan.keys {
            let mut dot = 0.0f32;
            #[unroll]
            for i in 0..plan.runs * RUN {
                dot = own[i / RUN][i % RUN].mul_add(keys[j][i / RUN][i % RUN], dot);
            }
            #[unroll]
            for round in 0..plan.lanes.ilog2() {
                dot += subgroup::shuffle_xor(dot, 1 << round);
            }
            let score = if head.is_masked() {
                head.score(dot, query, key(j))
            } else {
                dot
            };
            let score = score * head.exponent_scale();
            // A dot product that has overflowed downwards would pass for a key of no weight.
            are_finite &= score.is_finite() & (!head.is_masked() || dot.is_finite());
            scores[j] = if key(j) < span.end { score } else { HIDDEN };
        }
        let most = scores.into_iter().fold(greatest, f32::max);
        let shrink = exp2(greatest - most);
        let weights = scores.map(|score| exp2(score - most));
        greatest = most;
        total *= shrink;
        #[unroll]
        for j in 0..plan.keys {
            total += weights[j];
        }
        #[unroll]
        for i in 0..plan.runs * RUN {
            let mut sum = sums[i / RUN][i % RUN] * shrink;
            #[unroll]
            for j in 0..plan.keys {
                sum = weights[j].mul_add(values[j][i / RUN][i % RUN], sum);
            }
            sums[i / RUN][i % RUN] = sum;
        }
    }
    Softmax {
        greatest,
        total: if are_finite { total } else { f32::NAN },
        sums,
    }
}

/// Adds up the softmaxes of each subgroup's teams, into a row of `rows` that has their sums and then
/// their total. Returns the workgroup's greatest score, to which all the rows are scaled.
#[device]
fn pool(plan: Plan, size: usize, own: Softmax, rows: &mut [f32]) -> f32 {
    let greatest = workgroup::reduce(own.greatest, Max);
    let shrink = exp2(own.greatest - greatest);
    let pooled = |value: f32| {
        let mut sum = value * shrink;
        #[unroll]
        for round in plan.lanes.ilog2()..subgroup::size().ilog2() {
            sum += subgroup::shuffle_xor(sum, 1 << round);
        }
        sum
    };
    let row = &mut rows[subgroup::id() * record_len(size)..][..record_len(size)];
    #[unroll]
    for i in 0..plan.runs {
        let sums = Vector::from_array(own.sums[i].map(pooled));
        if subgroup::lane() < plan.lanes && plan.place(i) < size {
            sums.store(&mut row[plan.place(i)..]);
        }
    }
    let total = pooled(own.total);
    if subgroup::lane() == 0 {
        row[size] = total;
    }
    barrier();
    greatest
}

/// Whether the other `count - 1` workgroups that take this ticket have been here. What they wrote
/// before can then be read.
#[device]
fn is_last(ticket: &Atomic<u32>, count: usize) -> bool {
    let earlier = shared::<u32>();
    barrier();
    if workgroup::index() == 0 {
        *earlier = ticket.fetch_add(1, Ordering::AcqRel);
    }
    barrier();
    *earlier as usize == count - 1
}

#[kernel(workgroup = plan.threads)]
fn attend_once<T: Real, M: Mask<X>, X: Pod>(
    #[comptime] form: Form,
    #[comptime] plan: Plan,
    output: &mut [T],
    records: &mut [f32],
    tickets: &[Atomic<u32>],
    inputs: Inputs<'_, T, M, X>,
) {
    let id = workgroup_id();
    let head = Head::checked(form, inputs, id.y);
    let keys = head.needed(id.x as u32);
    let is_split = match plan.merge {
        Merge::Never => false,
        Merge::Later => true,
        Merge::Last => keys.len() as usize > UNSPLIT_TRIPS * plan.trip(),
    };
    let splits = if is_split {
        Splits::new(keys, workgroup_count().z, plan.trip())
    } else {
        Splits::whole(keys)
    };
    if plan.merge != Merge::Never && id.z >= splits.count {
        return;
    }
    let softmax = attend_in_teams(plan, head, id.x as u32, splits.get(id.z));

    let size = form.head_size;
    let len = record_len(size);
    let subgroups = plan.threads / subgroup::size();
    let rows = shared_slice::<f32>(subgroups * len);
    let greatest = pool(plan, size, softmax, rows);
    let column = |at: usize| {
        let mut sum = 0.0;
        #[unroll]
        for row in 0..subgroups {
            sum += rows[row * len + at];
        }
        sum
    };

    let first = own_query() * workgroup_count().z * len;
    if is_split {
        let record = &mut records[first + id.z * len..][..len];
        for element in (workgroup::index()..size).step_by(plan.threads) {
            record[element] = column(element);
        }
        if workgroup::index() == plan.threads - 1 {
            record[size] = greatest;
            record[size + 1] = column(size);
        }
        if plan.merge == Merge::Later || !is_last(&tickets[own_query()], splits.count) {
            return;
        }
    }
    let merged = |element: usize| {
        if is_split {
            return Partial::merge(&records[first..], splits.count, size, element);
        }
        Partial {
            greatest,
            total: column(size),
            sum: column(element),
        }
    };
    finish(head, head.is_masked(), merged, output);
}

/// It needs nothing of earlier launches, so it runs beside them. A fill takes 5 µs longer on an
/// H200.
#[kernel(workgroup = THREADS)]
fn clear_tickets(tickets: &mut [u32]) {
    if let Some(ticket) = tickets.get_mut(global_id().x) {
        *ticket = 0;
    }
}

/// Whether a GPU decodes so little that it mostly waits, for launches and for memory.
/// One launch of large workgroups, which take few trips, is then the quickest way.
pub fn is_brief(device: &Device, shape: Shape) -> bool {
    let machine = Machine::of(device);
    let is_large_gpu = !machine.is_cpu && machine.has_ample_registers() && machine.lanes >= 32;
    let most_pairs = if shape.is_counted {
        BRIEF_CACHE_PAIRS
    } else {
        BRIEF_PAIRS
    };
    let is_little = shape.heads() * shape.reach(1) <= most_pairs * machine.cores;
    is_large_gpu && shape.tokens() == 1 && is_little && shape.heads() <= machine.cores
}

/// The plan for a problem, and the most splits of a query.
fn plan(device: &Device, shape: Shape) -> (Plan, usize) {
    let machine = Machine::of(device);
    let size = shape.form.head_size;
    let is_brief = is_brief(device, shape);
    let (threads, core_workgroups) = if is_brief {
        (
            BRIEF_THREADS.min(machine.most_threads),
            BRIEF_CORE_WORKGROUPS,
        )
    } else {
        (THREADS, CORE_WORKGROUPS)
    };
    // Each subgroup takes a row of workgroup memory.
    let most_subgroups = machine.shared_bytes * 3 / 4 / (record_len(size) * size_of::<f32>());
    let lanes = machine.lanes.min((size / RUN).next_power_of_two());
    let runs = (size / RUN).div_ceil(lanes);
    let runs_in_flight = machine.subgroup_registers() / machine.lanes / RUN_REGISTERS;
    let whole = Plan {
        threads: 1 << threads.min(most_subgroups * machine.lanes).ilog2(),
        lanes,
        runs,
        keys: (runs_in_flight / runs).clamp(1, KEYS),
        merge: Merge::Never,
    };

    let keys = shape.reach(1);
    let splits = (machine.cores * core_workgroups / (shape.tokens() * shape.heads()))
        .min(keys / FEWEST_KEYS)
        .min(MOST_SPLITS);
    if splits <= 1 || is_brief && keys <= NEVER_SPLIT_TRIPS * whole.trip() {
        return (whole, 1);
    }
    let may_be_few = is_brief && shape.is_counted;
    let merge = if may_be_few {
        Merge::Last
    } else {
        Merge::Later
    };
    (Plan { merge, ..whole }, splits)
}

pub fn launch<T: Real, M: Mask<X>, X: Pod + DeviceType>(
    queue: &impl Queue,
    shape: Shape,
    inputs: Host<Inputs<'_, T, M, X>>,
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let form = shape.form;
    let (plan, splits) = plan(queue.device(), shape);
    let queries = shape.tokens() * shape.heads();
    let split_queries = if splits > 1 { queries } else { 0 };
    let mut records = queue.scratch(split_queries * splits * record_len(form.head_size))?;
    let has_tickets = plan.merge == Merge::Last;
    let mut tickets = queue.scratch(if has_tickets { queries } else { 0 })?;
    if has_tickets {
        clear_tickets::launch(queue, Grid::threads(queries), &mut tickets)?;
    }
    attend_once::launch::<T, M, X>(
        queue,
        Grid::groups([shape.tokens(), shape.heads(), splits]),
        form,
        plan,
        &mut output,
        &mut records,
        &mut tickets,
        inputs,
    )?;
    if plan.merge != Merge::Later {
        return Ok(());
    }
    let grid = Grid::groups([shape.tokens(), shape.heads()]);
    let by = Splitter::Once { trip: plan.trip() };
    let most = splits as u32;
    merge_splits::launch::<T, M, X>(queue, grid, form, by, &records, &mut output, most, inputs)
}
