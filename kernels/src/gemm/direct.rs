//! The product of two factors where they lie, by the compiler's [`Tile`]s. On Intel's GPUs those load
//! two-dimensional blocks straight into registers, so there it stands in for
//! [`staged`](super::staged). It leaves its sums to [`merge`](super::merge).

use spirl::{Result, Slice, SliceMut, prelude::*};

use super::{
    GemmInput, RUN,
    job::Factor,
    operand::{Form, Strided, View, part_len},
    pack::BLOCK,
};

pub const THREADS: usize = 128;

const LONG: usize = 128;
const SHORT: usize = 32;

/// The shape of a workgroup's tile of `C`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Wide,
    Tall,
}

impl Size {
    pub const ALL: [Self; 2] = [Self::Wide, Self::Tall];

    pub fn lines(self) -> [usize; 2] {
        match self {
            Self::Wide => [SHORT, LONG],
            Self::Tall => [LONG, SHORT],
        }
    }
}

/// The tile at `corner` of a factor whose rows are lines if it `is_left`.
#[device]
fn load<T: GemmInput, const R: usize, const C: usize>(
    data: &[T],
    view: View,
    is_left: bool,
    corner: [usize; 2],
) -> Tile<T, R, C> {
    let size = if is_left {
        [view.lines, view.len]
    } else {
        [view.len, view.lines]
    };
    if view.form.is_along == is_left {
        Tile::load_clipped(&data[view.start..], RowMajor(view.stride), size, corner)
    } else {
        Tile::load_clipped(&data[view.start..], ColMajor(view.stride), size, corner)
    }
}

#[kernel(workgroup = THREADS)]
fn gemm_direct<T: GemmInput, const ROWS: usize, const COLUMNS: usize>(
    #[comptime] forms: [Form; 2],
    a: &[T],
    b: &[T],
    partials: &mut [T::Sum],
    list: &[[usize; 3]],
    factors: [Strided; 2],
    parts: u32,
) {
    let id = workgroup_id();
    let batch = (id.z as u32 / parts) as usize;
    let part = (id.z as u32 % parts) as usize;
    let left = factors[0].view(forms[0], list, batch);
    let right = factors[1].view(forms[1], list, batch);
    let row = id.x * ROWS;
    let column = id.y * COLUMNS;

    let trips = part_len(left.len, parts as usize, BLOCK) / BLOCK;
    let start = part * trips * BLOCK;
    let mut sums = Tile::<T::Sum, ROWS, COLUMNS>::zero();
    for position in (start..left.len.min(start + trips * BLOCK)).step_by(BLOCK) {
        let xs = load::<T, ROWS, BLOCK>(a, left, true, [row, position]);
        let ys = load::<T, BLOCK, COLUMNS>(b, right, false, [position, column]);
        sums = xs.mul_add(ys, sums);
    }

    let pitch = right.lines.div_ceil(RUN) * RUN;
    let own = &mut partials[(id.z * left.lines + row) * pitch..];
    let size = [(left.lines - row).min(ROWS), pitch];
    sums.store_clipped(own, RowMajor(pitch), size, [0, column]);
}

/// Fills `partials` with `parts` matrices for each of the batch.
pub fn launch<T: GemmInput>(
    queue: &impl Queue,
    size: Size,
    [a, b]: [Factor<'_, T>; 2],
    mut partials: SliceMut<'_, T::Sum>,
    (list, batches): (Slice<'_, [usize; 3]>, usize),
    parts: usize,
) -> Result<()> {
    let launch = match size {
        Size::Wide => gemm_direct::launch::<T, SHORT, LONG>,
        Size::Tall => gemm_direct::launch::<T, LONG, SHORT>,
    };
    let [rows, columns] = size.lines();
    let down = (a.place.lines as usize).div_ceil(rows);
    let across = (b.place.lines as usize).div_ceil(columns);
    launch(
        queue,
        Grid::groups([down, across, batches * parts]),
        [a.form, b.form],
        &a.data,
        &b.data,
        &mut partials,
        &list,
        [a.place, b.place],
        parts as u32,
    )
}
