//! A hand-written `Ord` is never taken to agree with `PartialOrd`.

#![allow(clippy::derive_ord_xor_partial_ord)]

use std::cmp::{self, Ordering};

use spirl::prelude::*;

/// Its `Ord` is host code, and tells the zeros apart.
#[derive(DeviceType, Clone, Copy, PartialEq, PartialOrd)]
struct Total(f32);

impl Eq for Total {}

impl Ord for Total {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }

    fn max(self, _: Self) -> Self {
        self
    }
}

/// Its `Ord` is the reverse of its `PartialOrd`.
#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd)]
struct Cost(u32);

#[device]
impl Ord for Cost {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }

    fn min(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Move(Cost),
    Stay,
}

#[device]
fn costs(x: &[f32]) -> [Cost; 3] {
    [Cost(x[1] as u32), Cost(x[0] as u32), Cost(1)]
}

#[device]
fn number(order: Ordering) -> f32 {
    order as i32 as f32
}

cases! {
    a_host_cmp: |x| number(Total(x[2] * 0.0).cmp(&Total(0.0))) => "`cmp` of";
    a_host_cmp_by_path: |x| number(Ord::cmp(&Total(x[0]), &Total(0.0))) => "`Ord` on `Total`";
    a_host_cmp_in_an_iterator: |x| {
        x.iter().map(|&y| Total(y)).max().unwrap().0
    } => "`Ord` on `Total`";
    a_host_override: |x| Total(x[0]).max(Total(x[1])).0 => "`Ord` on `Total`";
    a_host_override_in_std: |x| cmp::max(Total(x[0]), Total(x[1])).0 => "`Ord` on `Total`";
    its_derived_comparisons: |x| f32::from(Total(x[0]) < Total(x[1]));

    in_a_tuple: |x| number((costs(x)[0], 1).cmp(&(Cost(1), 1)));
    in_a_derive: |x| {
        let (step, other) = (Step::Move(costs(x)[0]), Step::Move(Cost(1)));
        number(step.cmp(&other)) + 2.0 * number(Ord::cmp(&Step::Stay, &step))
            + 4.0 * f32::from(step > other)
    };
    in_an_iterator: |x| {
        let least = costs(x).into_iter().min_by_key(|&cost| cost).unwrap();
        (costs(x).into_iter().max().unwrap().0 + 10 * least.0) as f32
    };
    in_a_search: |x| costs(x).binary_search(&Cost(1)).unwrap_or(7) as f32;
    an_override_in_std: |x| cmp::min(costs(x)[0], Cost(1)).0 as f32;
    what_std_does_by_partial_order: |x| {
        let mut sorted = costs(x);
        sorted.sort();
        let [low, middle, high] = sorted;
        (low.0 + 10 * low.max(high).0 + 100 * high.clamp(low, middle).0) as f32
    };
}
