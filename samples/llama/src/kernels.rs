//! The kernels that are a Llama's own. Products, attention and norms come from the library.
//!
//! A pass has a row for each of the last tokens that are known. Their number is `count`, which is on
//! the device.

use spirl::{Decode, prelude::*};
use spirl_kernels::{Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0};

use crate::config::Pairing;

/// A type that a table of embeddings may be held in.
#[device]
pub trait Table: Pod + DeviceType {
    /// The entries in one `Self`.
    const ENTRIES: usize;

    fn entry(table: &[Self], index: usize) -> f32;
}

macro_rules! tables {
    (floats: $($float:ident)*; blocks: $($block:ident)*;) => {
        $(
            #[device]
            impl Table for $float {
                const ENTRIES: usize = 1;

                fn entry(table: &[Self], index: usize) -> f32 {
                    f32::from(table[index])
                }
            }
        )*
        $(
            #[device]
            impl Table for $block {
                const ENTRIES: usize = <$block as Decode<f32>>::LEN;

                fn entry(table: &[Self], index: usize) -> f32 {
                    table[index / Self::ENTRIES].element(index % Self::ENTRIES)
                }
            }
        )*
    };
}

tables! {
    floats: f32 f16 bf16;
    blocks: Q4_0 Q5_0 Q8_0 Q4_K Q5_K Q6_K;
}

/// Sets each row of `x`, which has this shape, to its token's embedding.
#[kernel]
pub fn embed<W: Table>(
    table: &[W],
    tokens: &[u32],
    count: &u32,
    shape: [usize; 2],
    #[index] [row, column]: [usize; 2],
    #[each] x: &mut f32,
) {
    let [rows, width] = shape;
    let token = tokens[*count as usize - rows + row];
    *x = W::entry(table, token as usize * width + column);
}

/// Applies RoPE to each row's queries and keys, and adds its keys and values to the cache.
///
/// A row of `projected` has queries, keys and values, and one of `cache` has keys and values. An
/// invocation takes one pair of elements. The cache is written where `count` says, which the host
/// cannot cut into parts, so this kernel has a grid.
#[kernel(workgroup = 128)]
pub fn rotate_and_cache<T: Float>(
    #[comptime] pairing: Pairing,
    #[comptime] head_size: usize,
    frequencies: &[f32],
    count: &u32,
    #[shape(rows, _)] projected: Tensor<f32, 2>,
    #[shape(rows, _)] mut queries: TensorMut<T, 2>,
    mut cache: TensorMut<T, 2>,
) {
    let [rows, width] = projected.shape();
    let query_width = queries.shape()[1];
    let values_start = query_width + cache.shape()[1] / 2;
    let row = global_id().y;
    let position = *count as usize - rows + row;
    let pairs = head_size / 2;
    let head = global_id().x / pairs * head_size;
    let pair = global_id().x % pairs;
    if head >= width {
        return;
    }

    let [first, second] = match pairing {
        Pairing::Halves => [head + pair, head + pair + pairs],
        Pairing::Neighbours => [head + 2 * pair, head + 2 * pair + 1],
    };
    let x = projected[[row, first]];
    let y = projected[[row, second]];
    let (sin, cos) = if head < values_start {
        (position as f32 * frequencies[pair]).sin_cos()
    } else {
        (0.0, 1.0)
    };
    let turned_x = T::from_f32(x * cos - y * sin);
    let turned_y = T::from_f32(y * cos + x * sin);
    if head < query_width {
        queries[[row, first]] = turned_x;
        queries[[row, second]] = turned_y;
    } else {
        cache[[position, first - query_width]] = turned_x;
        cache[[position, second - query_width]] = turned_y;
    }
}

/// The activation of a layer whose two matrices differ in format, and so cannot share a product.
#[kernel]
pub fn swiglu<T: Float>(#[each] gate: f32, #[each] up: f32, #[each] y: &mut T) {
    *y = T::from_f32(gate / (1.0 + (-gate).exp()) * up);
}
