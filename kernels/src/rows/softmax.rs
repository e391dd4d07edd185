//! The softmax of whole rows, and of rows in pieces.

use spirl::{Result, combine::Max, prelude::*};

use super::deal::{Deal, Pieces, Plan, Segment};
use crate::runs;

/// What turns an element `x` into its share: `exp(x - greatest) / total`.
#[derive(DeviceType, Clone, Copy)]
struct Shares {
    greatest: f32,
    total: f32,
}

#[device]
impl Shares {
    fn of<T: Float>(deal: Deal, row: &[T], first: &Segment, least: f32) -> Self {
        let greatest = deal.greatest(row, first, least, |x| x);
        let total = deal.sum(row, first, |sum, x| sum + (x - greatest).exp());
        Self { greatest, total }
    }

    fn write<T: Float>(self, deal: Deal, x: &[T], first: &Segment, y: &mut [T]) {
        let scale = self.total.recip();
        deal.visit(x, first, |at, run| {
            let shares = run.map(|x| T::from_f32((x - self.greatest).exp() * scale));
            runs::store(y, at, shares, deal.is_whole);
        });
    }
}

#[kernel(workgroup = deal.workgroup())]
fn softmax_rows<T: Float>(#[comptime] deal: Deal, x: &[T], y: &mut [T], columns: u32) {
    let (row, is_own) = deal.row(columns, x.len());
    let x = row.of(x);
    let y = row.of_mut(y);
    let first = deal.load(x, 0);
    let shares = Shares::of(deal, x, &first, f32::NEG_INFINITY);
    if is_own {
        shares.write(deal, x, &first, y);
    }
}

#[kernel(workgroup = deal.workgroup())]
fn sum_pieces<T: Float>(
    #[comptime] deal: Deal,
    x: &[T],
    summaries: &mut [[f32; 2]],
    pieces: Pieces,
    columns: u32,
) {
    let (row, _) = deal.row(columns, x.len());
    let x = deal.piece(pieces, workgroup_id().y, row.len).of(row.of(x));
    // From a finite least, a piece of negative infinities has a total of zero, and not NaN.
    let shares = Shares::of(deal, x, &deal.load(x, 0), f32::MIN);
    pieces.put(summaries, [shares.greatest, shares.total]);
}

#[kernel(workgroup = deal.workgroup())]
fn softmax_pieces<T: Float>(
    #[comptime] deal: Deal,
    x: &[T],
    summaries: &[[f32; 2]],
    y: &mut [T],
    pieces: Pieces,
    columns: u32,
) {
    let (row, _) = deal.row(columns, x.len());
    let piece = deal.piece(pieces, workgroup_id().y, row.len);
    let x = piece.of(row.of(x));
    let first = deal.load(x, 0);
    let [most, sum] = pieces.get(summaries).unwrap_or([f32::MIN, 0.0]);
    let greatest = workgroup::reduce(most, Max);
    let total = workgroup::sum(sum * (most - greatest).exp());
    Shares { greatest, total }.write(deal, x, &first, piece.of_mut(row.of_mut(y)));
}

pub fn launch<T: Float>(
    queue: &impl Queue,
    Plan { grid, deal, pieces }: Plan,
    columns: usize,
    x: &impl AsSlice<T>,
    y: &mut impl AsSliceMut<T>,
) -> Result<()> {
    let Some(pieces) = pieces else {
        return softmax_rows::launch(queue, grid, deal, x, y, columns as u32);
    };
    let mut summaries = queue.scratch(x.len() / columns * pieces.count as usize)?;
    sum_pieces::launch(queue, grid, deal, x, &mut summaries, pieces, columns as u32)?;
    softmax_pieces::launch(queue, grid, deal, x, &summaries, y, pieces, columns as u32)
}
