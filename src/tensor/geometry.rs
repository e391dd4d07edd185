//! A tensor's shape and strides as a kernel has them, and what a launch makes known about them.

use std::array::from_fn;

use crate::param::Arguments;
use crate::{ColMajor, DeviceType, MatrixCorner, MatrixElement, RowMajor, Tile, device};

/// The elements that a stride must be a multiple of for drivers to move tiles at full speed.
const STRIDE_FACTOR: usize = 8;

/// The widest access that a device has.
const ACCESS_BYTES: usize = 16;

/// Which of the last two axes form *lines*: runs of neighbours that do not overlap, in a matrix
/// that is small enough for [`Matrix::load_clipped`](crate::Matrix::load_clipped).
#[derive(DeviceType, Clone, Copy, PartialEq)]
pub(super) enum Lines {
    Rows,
    Columns,
    Neither,
}

/// Where a tensor's elements are in its slice.
#[derive(DeviceType, Clone, Copy)]
pub(super) struct Geometry<const RANK: usize> {
    pub shape: [usize; RANK],
    pub strides: [usize; RANK],
    pub lines: Lines,
}

#[device]
impl<const RANK: usize> Geometry<RANK> {
    /// The position of an element, if it is inside.
    pub fn position(self, index: [usize; RANK]) -> Option<usize> {
        let mut is_inside = true;
        let mut position = 0usize;
        #[unroll]
        for axis in 0..RANK {
            is_inside &= index[axis] < self.shape[axis];
            position = position.wrapping_add(index[axis].wrapping_mul(self.strides[axis]));
        }
        if is_inside { Some(position) } else { None }
    }

    /// The position of an element. It is a fault if it is outside.
    pub fn expect(self, index: [usize; RANK]) -> usize {
        let Some(position) = self.position(index) else {
            panic!("index out of bounds: it is outside the tensor's shape")
        };
        position
    }

    /// Fixes the leading axes. Gives where the rest starts, and its geometry.
    pub fn fix<const FIXED: usize, const REST: usize>(
        self,
        leading: [usize; FIXED],
    ) -> (usize, Geometry<REST>) {
        const {
            assert!(
                FIXED + REST == RANK,
                "the indices must number the tensor's rank, less that of the result"
            );
        };
        let outer = Geometry::<FIXED> {
            shape: from_fn(|axis| self.shape[axis]),
            strides: from_fn(|axis| self.strides[axis]),
            lines: Lines::Neither,
        };
        let has_lines = REST >= 2 || self.lines == Lines::Rows;
        let rest = Geometry {
            shape: from_fn(|axis| self.shape[FIXED + axis]),
            strides: from_fn(|axis| self.strides[FIXED + axis]),
            lines: if has_lines {
                self.lines
            } else {
                Lines::Neither
            },
        };
        (outer.expect(leading), rest)
    }
}

#[device]
impl Geometry<2> {
    pub fn transpose(self) -> Self {
        Self {
            shape: [self.shape[1], self.shape[0]],
            strides: [self.strides[1], self.strides[0]],
            lines: match self.lines {
                Lines::Rows => Lines::Columns,
                Lines::Columns => Lines::Rows,
                Lines::Neither => Lines::Neither,
            },
        }
    }

    pub fn load<T: MatrixElement, const R: usize, const C: usize>(
        self,
        data: &[T],
        corner: impl MatrixCorner,
    ) -> Tile<T, R, C> {
        match self.lines {
            Lines::Rows => Tile::load_clipped(data, RowMajor(self.strides[0]), self.shape, corner),
            Lines::Columns => {
                Tile::load_clipped(data, ColMajor(self.strides[1]), self.shape, corner)
            }
            Lines::Neither => {
                let corner = corner.wrapped();
                Tile::from_fn(|row, column| match self.within(corner, row, column) {
                    Some(position) => data[position],
                    None => T::default(),
                })
            }
        }
    }

    pub fn store<T: MatrixElement, const R: usize, const C: usize>(
        self,
        data: &mut [T],
        corner: impl MatrixCorner,
        tile: Tile<T, R, C>,
    ) {
        match self.lines {
            Lines::Rows => tile.store_clipped(data, RowMajor(self.strides[0]), self.shape, corner),
            Lines::Columns => {
                tile.store_clipped(data, ColMajor(self.strides[1]), self.shape, corner)
            }
            Lines::Neither => {
                let corner = corner.wrapped();
                let _ = tile.map_indexed(|row, column, element| {
                    if let Some(position) = self.within(corner, row, column) {
                        data[position] = element;
                    }
                    element
                });
            }
        }
    }

    /// The position of an element of the tile at `corner`, if it is inside. A place before the
    /// matrix wraps round to one far past it.
    fn within(self, corner: [usize; 2], row: usize, column: usize) -> Option<usize> {
        self.position([corner[0].wrapping_add(row), corner[1].wrapping_add(column)])
    }
}

/// Adds the fields of a [`Geometry`] of elements of `bytes` each.
pub(super) fn flatten(
    shape: &[usize],
    strides: &[usize],
    bytes: usize,
    arguments: &mut Arguments<'_>,
) {
    let (lines, matrix_strides) = lines(shape, strides, bytes);
    let rank = shape.len();
    let stride = |axis: usize| match (rank - axis, lines) {
        (from_end @ (1 | 2), Lines::Rows | Lines::Columns) => matrix_strides[2 - from_end],
        _ => meaningful_stride(shape, strides, axis),
    };
    for (axis, &size) in shape.iter().enumerate() {
        // Lines of whole vectors can be clipped a vector at a time.
        let factor = if stride(axis) == 1 { STRIDE_FACTOR } else { 0 };
        arguments.maybe_multiple(size, factor);
    }
    for axis in 0..rank {
        flatten_stride(stride(axis), bytes, arguments);
    }
    arguments.constant(&lines);
}

/// The stride of an axis, or 0 if no step is ever taken along it. That suits every alignment.
pub(super) fn meaningful_stride(shape: &[usize], strides: &[usize], axis: usize) -> usize {
    if shape[axis] > 1 && !shape.contains(&0) {
        strides[axis]
    } else {
        0
    }
}

/// Adds a stride, and tells the compiler if it is 1 or aligned.
pub(super) fn flatten_stride(stride: usize, bytes: usize, arguments: &mut Arguments<'_>) {
    let widest = STRIDE_FACTOR.max(ACCESS_BYTES / bytes.max(1));
    match stride {
        1 => arguments.constant(&stride),
        _ if stride.is_multiple_of(widest) => arguments.maybe_multiple(stride, widest),
        _ => arguments.maybe_multiple(stride, STRIDE_FACTOR),
    }
}

/// The lines of the last two axes, and strides for those axes that show them. An axis of size 1 may
/// have any stride, and a single axis counts as one row.
fn lines(shape: &[usize], strides: &[usize], bytes: usize) -> (Lines, [usize; 2]) {
    let from_end = |back: usize| match shape.len().checked_sub(back) {
        Some(axis) => (shape[axis], strides[axis]),
        None => (1, 0),
    };
    // The stride between lines, if the second axis runs along them.
    let pitch = |(count, pitch): (usize, usize), (len, step): (usize, usize)| {
        let pitch = match count {
            1 => len.next_multiple_of(ACCESS_BYTES),
            _ => pitch,
        };
        let extent = count.checked_mul(pitch)?;
        let is_small = extent < 1 << 31 && extent <= u32::MAX as usize / bytes.max(1);
        ((step == 1 || len == 1) && len <= pitch && is_small).then_some(pitch)
    };
    if shape.contains(&0) {
        (Lines::Neither, [0, 0])
    } else if let Some(pitch) = pitch(from_end(2), from_end(1)) {
        (Lines::Rows, [pitch, 1])
    } else if let Some(pitch) = pitch(from_end(1), from_end(2)).filter(|_| shape.len() >= 2) {
        (Lines::Columns, [1, pitch])
    } else {
        (Lines::Neither, [0, 0])
    }
}
