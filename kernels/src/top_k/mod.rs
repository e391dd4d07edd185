//! The greatest elements of each row.
//!
//! A *round* cuts each row into pieces, and keeps the best `k` of each piece, in order. What it
//! keeps is a shorter row for the next round, until a row is one piece. Equal keys never change
//! places, so a tie can always go to the earlier position. A large `k` would shorten the rows too
//! little, so then they are sorted.

mod repeated;
mod round;
mod select;

use spirl::{Result, Scratch, Slice, SliceMut, prelude::*};

use self::round::{Lists, Round};
use crate::{
    SortKey, check,
    keys::{Bits, Direction, Order},
    sort,
};

/// Up to this product of `k` and a row's length, `k` searches of the row cost less than a selection.
const MOST_SEARCHED: usize = 4096;

/// Finds the `k` greatest elements of each row of `input`, whose rows have `row_len` elements.
///
/// Each row of `values` gets them in descending order, and each row of `indices` their positions in
/// their row. Of equal elements, the earlier comes first, so the result is the same on every run
/// and device. Floats are in their [total order](SortKey), where `f32::NAN` is the greatest.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let scores = device.upload(&[0.5, 3.0, -1.0, 3.0, 2.0f32])?;
/// let mut values = device.zeros(3)?;
/// let mut indices = device.zeros(3)?;
/// spirl_kernels::top_k(&device, 5, 3, &scores, &mut values, &mut indices)?;
/// assert_eq!(values.read()?, [3.0, 3.0, 2.0]);
/// assert_eq!(indices.read()?, [1, 3, 4]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[doc(alias = "argmax", alias = "topk")]
pub fn top_k<K: SortKey>(
    queue: &impl Queue,
    row_len: usize,
    k: usize,
    input: &impl AsSlice<K>,
    values: &mut impl AsSliceMut<K>,
    indices: &mut impl AsSliceMut<u32>,
) -> Result<()> {
    check::small("the length of the input", input.len())?;
    let rows = check::whole_rows("the input", input.len(), row_len)?;
    if k > row_len {
        return check::invalid(format!("k is {k}, but a row has only {row_len} elements"));
    }
    check::rows("the output of values", values.len(), rows, k)?;
    check::rows("the output of indices", indices.len(), rows, k)?;
    if values.is_empty() {
        return Ok(());
    }
    let job = Job {
        order: Order::of::<K>(Direction::Descending),
        rows,
        row_len,
        k,
        input: input.as_slice().cast::<K::Bits>()?,
        values: values.as_slice_mut().cast()?,
        indices: indices.as_slice_mut(),
    };
    if k <= select::MOST_KEPT {
        job.by_rounds(queue)
    } else {
        job.by_sorting(queue)
    }
}

struct Job<'a, K> {
    order: Order,
    rows: usize,
    row_len: usize,
    k: usize,
    input: Slice<'a, K>,
    values: SliceMut<'a, K>,
    indices: SliceMut<'a, u32>,
}

/// What a round has kept, for the next.
struct Kept<K: Bits> {
    keys: Scratch<K>,
    indices: Scratch<u32>,
}

impl<K: Bits> Job<'_, K> {
    fn by_rounds(mut self, queue: &impl Queue) -> Result<()> {
        let is_searched = self.k == 1 || self.k * self.row_len <= MOST_SEARCHED;
        let mut row_len = self.row_len;
        let mut earlier: Option<Kept<K>> = None;
        loop {
            let piece_len = if !is_searched {
                select::PIECE_LEN
            } else if self.k == 1 && earlier.is_none() {
                repeated::piece_len(row_len)
            } else {
                row_len
            };
            let round = Round::new(self.rows, row_len, piece_len, self.k);
            row_len = round.kept_len();
            let mut kept = None;
            if !round.is_last() {
                kept = Some(Kept {
                    keys: queue.scratch(self.rows * row_len)?,
                    indices: queue.scratch(self.rows * row_len)?,
                });
            }
            let (kept_keys, kept_indices): (&mut dyn AsSliceMut<K>, &mut dyn AsSliceMut<u32>) =
                match &mut kept {
                    Some(kept) => (&mut kept.keys, &mut kept.indices),
                    None => (&mut self.values, &mut self.indices),
                };
            let lists = Host::<Lists<K>> {
                keys: earlier.as_ref().map_or(&self.input, |kept| &kept.keys),
                indices: earlier.as_ref().map(|kept| &kept.indices as _),
                kept_keys,
                kept_indices,
            };
            if is_searched {
                repeated::launch(queue, self.order, round, lists)?;
            } else {
                select::launch(queue, self.order, round, lists)?;
            }
            if round.is_last() {
                return Ok(());
            }
            earlier = kept;
        }
    }

    fn by_sorting(mut self, queue: &impl Queue) -> Result<()> {
        let len = self.input.len();
        let mut keys = queue.scratch::<K>(len)?;
        let mut sources = queue.scratch::<u32>(len)?;
        queue.copy(&self.input, &mut keys)?;
        sort::number::launch(queue, Grid::threads(len), &mut sources)?;
        sort::passes::run(
            queue,
            self.order,
            self.row_len,
            keys.as_slice_mut(),
            Some(sources.as_slice_mut()),
        )?;
        keep_first::launch::<K>(
            queue,
            Grid::threads(self.values.len()),
            self.row_len,
            self.k,
            &keys,
            &sources,
            &mut self.values,
            &mut self.indices,
        )
    }
}

/// Takes the first `k` of each sorted row. `sources` are their positions in the whole input.
#[kernel(workgroup = 256)]
fn keep_first<K: Bits>(
    row_len: usize,
    k: usize,
    keys: &[K],
    sources: &[u32],
    values: &mut [K],
    indices: &mut [u32],
) {
    let at = global_id().x;
    if at < values.len() {
        let row_start = at / k * row_len;
        let sorted = row_start + at % k;
        values[at] = keys[sorted];
        indices[at] = sources[sorted] - row_start as u32;
    }
}
