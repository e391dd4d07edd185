//! The library's sorts, and its search for the greatest of a row.

use std::cell::RefCell;

use anyhow::Result;
use spirl::prelude::*;
use spirl_kernels::{sort, sort_pairs, top_k};
use spirl_measure::noise::Element;
use spirl_measure::order;
use spirl_measure::timing::{Amount, Unit};

use crate::contest::{Bench, Rival};

/// What moves with each key.
#[derive(Clone, Copy)]
enum Indices {
    None,
    Narrow,
    /// As `torch.sort` gives them.
    Wide,
}

const SORTS: [(&str, Indices); 3] = [
    ("sort-keys", Indices::None),
    ("sort-pairs-32", Indices::Narrow),
    ("sort-pairs-64", Indices::Wide),
];

/// The size of Llama 3's vocabulary.
const WORDS: usize = 128_256;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let len = bench.side(8192).next_multiple_of(2).pow(2);
    let mut input = None;
    for (name, indices) in SORTS {
        if bench.wants(name) {
            // `Noise` would repeat its keys, which makes the later passes easier.
            let input = input.get_or_insert_with(|| f32::draw(6, len));
            time_sort(bench, name, input, indices)?;
        }
    }
    for k in [1, 50] {
        let name = format!("top-{k}");
        if bench.wants(&name) {
            time_top_k(bench, &name, k)?;
        }
    }
    Ok(())
}

/// Copies the keys, and numbers them with indices of `words` words. An invocation takes four keys.
#[kernel(workgroup = 256)]
fn reset(#[comptime] words: usize, unsorted: &[f32], keys: &mut [f32], indices: &mut [u32]) {
    let at = 4 * global_id().x;
    if at < keys.len() {
        Vector::<f32, 4>::load(&unsorted[at..]).store(&mut keys[at..]);
        #[unroll]
        for part in 0..words {
            let start = part * keys.len() + at;
            let run: [u32; 4] = std::array::from_fn(|i| {
                let is_lowest = i.is_multiple_of(words);
                if is_lowest {
                    ((start + i) / words) as u32
                } else {
                    0
                }
            });
            Vector::from_array(run).store(&mut indices[start..]);
        }
    }
}

/// A sort works in place, so its time includes copying the keys and making the indices.
fn time_sort(bench: &mut Bench<'_>, name: &str, input: &[f32], indices: Indices) -> Result<()> {
    let device = bench.device;
    let (words, suffix) = match indices {
        Indices::None => (0, ""),
        Indices::Narrow => (1, ", with indices of 32 bits"),
        Indices::Wide => (2, ", with indices of 64 bits"),
    };
    let unsorted = device.upload(input)?;
    let values = RefCell::new(device.zeros::<u32>(input.len() * words)?);
    let launch = |keys: &mut Buffer<f32>| {
        let values = &mut *values.borrow_mut();
        let grid = Grid::threads(input.len() / 4);
        reset::launch(device, grid, words, &unsorted, keys, values)?;
        match indices {
            Indices::None => sort(device, keys)?,
            Indices::Narrow => sort_pairs(device, keys, values)?,
            Indices::Wide => sort_pairs(device, keys, &mut values.as_slice_mut().cast::<u64>()?)?,
        }
        Ok(())
    };
    let check = |keys: &Buffer<f32>| {
        order::check_sorted(input, &keys.read()?, &values.borrow().read()?, words)
    };
    let amount = Amount::new(input.len() as f64, Unit::Items);
    let ours = Rival::new("spirl", amount, device.zeros(input.len())?, launch, check);
    bench.contest(name, &format!("{} of f32{suffix}", input.len()), &[ours])
}

fn time_top_k(bench: &mut Bench<'_>, name: &str, k: usize) -> Result<()> {
    let device = bench.device;
    let row = f32::draw(8, bench.side(WORDS));
    let scores = device.upload(&row)?;
    let values = RefCell::new(device.zeros(k)?);
    let ours = Rival::replayed(
        device,
        "spirl",
        Amount::new(row.len() as f64, Unit::Items),
        device.zeros(k)?,
        |queue, indices| {
            top_k(
                queue,
                row.len(),
                k,
                &scores,
                &mut *values.borrow_mut(),
                indices,
            )
        },
        |indices| order::check_greatest(&row, &indices.read()?),
    )?;
    bench.contest(name, &format!("one row of {} of f32", row.len()), &[ours])
}
