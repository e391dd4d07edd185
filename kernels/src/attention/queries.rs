//! Attention one query at a time, for decoding and for devices without matrix units.
//!
//! A *team* of lanes shares each key, and keeps a running softmax over the keys that fall to it.
//! The teams of a workgroup then merge theirs. With few queries the keys are [split](super::splits)
//! between workgroups too. Each then takes a ticket when it is done, and the last merges all their
//! records, in an order that does not depend on which that is.

use spirl::{Result, SliceMut, atomic::Scope, combine::Max, native::exp2, prelude::*};

use super::{
    HIDDEN, NO_SCORE,
    mask::Mask,
    problem::{Form, Head, Inputs, Shape, Span},
    splits::{MOST_SPLITS, Partial, Splits, finish, own_query, record_len},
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

/// Up to this many keys take less time in one workgroup than a merge would save.
const FEWEST_KEYS: usize = 256;

/// The most pairs of a query and a key, for each core, of an attention that [is brief](is_brief).
const BRIEF_PAIRS: usize = 2048;

/// What the kernel knows at compile time, besides the [`Form`].
#[derive(DeviceType, Clone, Copy)]
struct Plan {
    threads: usize,
    /// The lanes of a team, and the runs of a head that each holds.
    lanes: usize,
    runs: usize,
    /// The keys that a team takes on each trip.
    keys: usize,
    is_split: bool,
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

    let teams = plan.threads / plan.lanes;
    let team = workgroup::index() / plan.lanes;
    let mut greatest = NO_SCORE;
    let mut total = 0.0f32;
    let mut sums = [[0.0f32; RUN]; MOST_RUNS];
    let mut are_finite = true;
    for first in (span.first..span.end).step_by(plan.trip()) {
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
    workgroup::barrier_within(Scope::Device);
    if workgroup::index() == 0 {
        *earlier = ticket.fetch_add(1, Ordering::AcqRel);
    }
    workgroup::barrier_within(Scope::Device);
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
    let splits = if plan.is_split && keys.len() as usize > FEWEST_KEYS {
        Splits::new(keys, workgroup_count().z, plan.trip())
    } else {
        Splits::whole(keys)
    };
    if plan.is_split && id.z >= splits.count {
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
    if splits.count > 1 {
        let record = &mut records[first + id.z * len..][..len];
        for element in (workgroup::index()..size).step_by(plan.threads) {
            record[element] = column(element);
        }
        if workgroup::index() == plan.threads - 1 {
            record[size] = greatest;
            record[size + 1] = column(size);
        }
        if !is_last(&tickets[own_query()], splits.count) {
            return;
        }
    }
    let merged = |element: usize| {
        if splits.count > 1 {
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

/// It needs nothing of earlier launches, so it runs beside them.
#[kernel(workgroup = THREADS)]
fn clear_tickets(tickets: &mut [u32]) {
    if let Some(ticket) = tickets.get_mut(global_id().x) {
        *ticket = 0;
    }
}

/// Whether a GPU decodes so little from a cache that it mostly waits, for launches and for memory.
/// One launch of large workgroups, which take few trips, is then the quickest way.
pub fn is_brief(device: &Device, shape: Shape) -> bool {
    let machine = Machine::of(device);
    let is_large_gpu = !machine.is_cpu && machine.has_ample_registers() && machine.lanes >= 32;
    let is_decoding = shape.is_counted && shape.tokens() == 1;
    let is_little = shape.heads() * shape.reach(1) <= BRIEF_PAIRS * machine.cores;
    is_large_gpu && is_decoding && is_little && shape.heads() <= machine.cores
}

pub fn launch<T: Real, M: Mask<X>, X: Pod + DeviceType>(
    queue: &impl Queue,
    shape: Shape,
    inputs: Host<Inputs<'_, T, M, X>>,
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let machine = Machine::of(queue.device());
    let size = shape.form.head_size;
    let queries = shape.tokens() * shape.heads();
    let (threads, core_workgroups) = if is_brief(queue.device(), shape) {
        (BRIEF_THREADS.min(machine.most_threads), 1)
    } else {
        (THREADS, CORE_WORKGROUPS)
    };
    let splits = (machine.cores * core_workgroups / queries)
        .min(shape.reach(1) / FEWEST_KEYS)
        .clamp(1, MOST_SPLITS);
    // Each subgroup takes a row of workgroup memory.
    let most_subgroups = machine.shared_bytes * 3 / 4 / (record_len(size) * size_of::<f32>());
    let lanes = machine.lanes.min((size / RUN).next_power_of_two());
    let runs = (size / RUN).div_ceil(lanes);
    let runs_in_flight = machine.subgroup_registers() / machine.lanes / RUN_REGISTERS;
    let plan = Plan {
        threads: 1 << threads.min(most_subgroups * machine.lanes).ilog2(),
        lanes,
        runs,
        keys: (runs_in_flight / runs).clamp(1, KEYS),
        is_split: splits > 1,
    };

    let split_queries = if plan.is_split { queries } else { 0 };
    let mut records = queue.scratch(split_queries * splits * record_len(size))?;
    let mut tickets = queue.scratch(split_queries)?;
    if plan.is_split {
        clear_tickets::launch(queue, Grid::threads(queries), &mut tickets)?;
    }
    attend_once::launch::<T, M, X>(
        queue,
        Grid::groups([shape.tokens(), shape.heads(), splits]),
        shape.form,
        plan,
        &mut output,
        &mut records,
        &mut tickets,
        inputs,
    )
}
