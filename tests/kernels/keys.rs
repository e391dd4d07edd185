//! Seeded keys for sorting and selection, and their order according to std.

use std::cmp::Ordering;

use spirl::prelude::*;
use spirl_kernels::SortKey;

pub trait Key: SortKey {
    /// The values at which an order is easiest to get wrong.
    fn edges() -> Vec<Self>;

    fn compare(&self, other: &Self) -> Ordering;
}

macro_rules! keys {
    (integers: $($int:ident)*; floats: $($float:ident)*;) => {
        $(impl Key for $int {
            fn edges() -> Vec<Self> {
                vec![$int::MIN, $int::MAX, 0, 1, !0]
            }

            fn compare(&self, other: &Self) -> Ordering {
                self.cmp(other)
            }
        })*

        $(impl Key for $float {
            fn edges() -> Vec<Self> {
                let greatest_nan = $float::from_bits(!0 >> 1);
                let positive = [greatest_nan, $float::NAN, $float::INFINITY, $float::from_bits(0)];
                positive.into_iter().flat_map(|edge| [edge, -edge]).collect()
            }

            fn compare(&self, other: &Self) -> Ordering {
                self.total_cmp(other)
            }
        })*
    };
}

keys! {
    integers: u16 i16 u32 i32 u64 i64;
    floats: f16 bf16 f32 f64;
}

#[derive(Clone, Copy, Debug)]
pub enum Spread {
    /// Any bits at all, with a few of the edges.
    Wide,
    /// Keys that differ only in their lowest byte.
    Narrow,
    /// Nothing but the edges, so nearly every key is tied.
    Edges,
}

impl Spread {
    pub const ALL: [Self; 3] = [Self::Wide, Self::Narrow, Self::Edges];

    pub fn draw<K: Key>(self, len: usize) -> Vec<K> {
        let mut random = fastrand::Rng::with_seed(len as u64);
        let edges = K::edges();
        let from_bits =
            |bits: u64| bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<K>()]);
        let key = |_| match self {
            Self::Wide if random.u8(..) > 4 => from_bits(random.u64(..)),
            Self::Narrow => from_bits(0x4142_4344_4546_4700 | random.u64(..256)),
            Self::Wide | Self::Edges => edges[random.usize(..edges.len())],
        };
        (0..len).map(key).collect()
    }
}

/// The positions of the keys, as std's stable sort orders them.
pub fn sorted_positions<K: Key>(keys: &[K], is_descending: bool) -> Vec<u32> {
    let mut positions: Vec<_> = (0..keys.len() as u32).collect();
    positions.sort_by(|&a, &b| {
        let order = keys[a as usize].compare(&keys[b as usize]);
        if is_descending {
            order.reverse()
        } else {
            order
        }
    });
    positions
}

/// Whether `found` has the very bits of the elements at these positions.
pub fn are_at<T: Pod>(found: &[T], elements: &[T], positions: &[u32]) -> bool {
    let expected: Vec<_> = positions.iter().map(|&at| elements[at as usize]).collect();
    bytemuck::cast_slice::<T, u8>(found) == bytemuck::cast_slice::<T, u8>(&expected)
}
