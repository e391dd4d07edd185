//! The device's side of `#[each]`: which elements an invocation has, and how they move.
//!
//! The macro writes a kernel round the user's function, which calls what is here. The operands have
//! been broadcast to one shape on the host (`plan`), so one set of coordinates serves them all.
//! Axes are listed from the innermost. An invocation takes a *run* of neighbours along that one,
//! or, if any operand is a [`Row`](super::Row), a workgroup takes all of it.

use std::array::from_fn;

use spirl_runtime::MAX_RANK;

use super::row::{self, Deal};
use crate::{DeviceType, barrier, device, global_id, local_id, workgroup_id};

/// The elements in the longest run, which are 16 bytes.
pub(super) const LONGEST_RUN: usize = 16;

/// How the elements of an operand lie along the innermost axis.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub(super) enum Spacing {
    Dense,
    /// They are all one element.
    Repeated,
    Strided,
}

/// What a kernel of `N` operands is compiled for.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Form<const N: usize> {
    /// The size of a workgroup.
    pub invocations: usize,
    pub(super) rank: usize,
    /// The elements in an invocation's run, or the runs that it holds of a row.
    pub(super) share: usize,
    /// Whether a row fills those runs.
    pub(super) is_full: bool,
    pub(super) spacings: [Spacing; N],
}

/// The common shape of `N` operands, and the strides of each. A launch passes only the words
/// that its form reads.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Walk<const N: usize> {
    pub(super) sizes: [usize; MAX_RANK],
    pub(super) strides: [[usize; MAX_RANK]; N],
}

/// Where a run or a row lies in one operand's slice.
#[derive(DeviceType, Clone, Copy)]
pub struct Operand {
    start: usize,
    stride: usize,
    pub(super) spacing: Spacing,
}

/// Where a run or a row starts in the shape.
#[derive(DeviceType, Clone, Copy)]
pub struct Origin {
    /// The elements or the rows before it.
    number: usize,
    /// From the innermost axis that is not a row's.
    coordinates: [usize; MAX_RANK],
}

/// One invocation's elements.
#[derive(DeviceType, Clone, Copy)]
pub struct Run<const N: usize> {
    /// The elements in a whole run, known at compile time.
    pub whole: usize,
    /// The elements in this one. It is fewer at the end of a line, and 0 past the last line.
    pub len: usize,
    /// Its place in each operand.
    pub operands: [Operand; N],
    /// Its place in the shape.
    pub origin: Origin,
}

/// One workgroup's row.
#[derive(DeviceType, Clone, Copy)]
pub struct Line<const N: usize> {
    /// How the invocations share it.
    pub deal: Deal,
    /// Its place in each operand.
    pub operands: [Operand; N],
    /// Its place in the shape.
    pub origin: Origin,
}

#[device]
impl<const N: usize> Walk<N> {
    /// This invocation's run.
    pub fn run(self, form: Form<N>) -> Run<N> {
        let id = global_id().x;
        let columns = self.sizes[0];
        let mut line = 0;
        let mut column = id * form.share;
        if form.rank > 1 {
            let runs = columns.div_ceil(form.share);
            line = id / runs;
            column = id % runs * form.share;
        }
        let coordinates = self.coordinates(form, line, column);
        let outermost = form.rank - 1;
        let is_inside = coordinates[outermost] < self.sizes[outermost];
        let left = if is_inside { columns - column } else { 0 };
        Run {
            whole: form.share,
            len: left.min(form.share),
            operands: self.operands(form, coordinates),
            origin: Origin {
                number: line * columns + column,
                coordinates,
            },
        }
    }

    /// This workgroup's row.
    pub fn line(self, form: Form<N>) -> Line<N> {
        let number = workgroup_id().x;
        let coordinates = self.coordinates(form, number, 0);
        let len = if form.is_full {
            form.invocations * form.share * row::RUN
        } else {
            self.sizes[0]
        };
        Line {
            deal: Deal {
                len,
                runs: form.share,
                is_full: form.is_full,
            },
            operands: self.operands(form, coordinates),
            origin: Origin {
                number,
                coordinates: from_fn(|axis| coordinates[(axis + 1) % MAX_RANK]),
            },
        }
    }

    /// The outermost coordinate is past its axis if `line` is past the last.
    fn coordinates(self, form: Form<N>, line: usize, column: usize) -> [usize; MAX_RANK] {
        let mut coordinates = [0; MAX_RANK];
        coordinates[0] = column;
        let mut rest = line;
        #[unroll]
        for axis in 1..form.rank {
            coordinates[axis] = rest;
            if axis + 1 < form.rank {
                coordinates[axis] %= self.sizes[axis];
                rest /= self.sizes[axis];
            }
        }
        coordinates
    }

    fn operands(self, form: Form<N>, coordinates: [usize; MAX_RANK]) -> [Operand; N] {
        from_fn(|operand| {
            let spacing = form.spacings[operand];
            let stride = match spacing {
                Spacing::Dense => 1,
                Spacing::Repeated => 0,
                Spacing::Strided => self.strides[operand][0],
            };
            let mut start = coordinates[0] * stride;
            #[unroll]
            for axis in 1..form.rank {
                start += coordinates[axis] * self.strides[operand][axis];
            }
            Operand {
                start,
                stride,
                spacing,
            }
        })
    }
}

#[device]
impl Operand {
    /// The position in the slice of an element of the run or the row.
    pub fn at(self, index: usize) -> usize {
        self.start + index * self.stride
    }

    /// Reads a run of `len` elements, where `len` is a power of two. The array repeats them.
    pub fn load<T: Copy>(self, data: &[T], len: usize) -> [T; LONGEST_RUN] {
        let rest = &data[self.start..];
        match (self.spacing, len) {
            (Spacing::Dense, 2) => read::<T, 2>(rest),
            (Spacing::Dense, 4) => read::<T, 4>(rest),
            (Spacing::Dense, 8) => read::<T, 8>(rest),
            (Spacing::Dense, 16) => read::<T, 16>(rest),
            _ => from_fn(|index| rest[index % len * self.stride]),
        }
    }

    /// Writes the first `len` elements of `run`. Unless the operand is dense, `len` is 1.
    pub fn store<T: Copy>(self, data: &mut [T], len: usize, run: [T; LONGEST_RUN]) {
        let rest = &mut data[self.start..];
        match len {
            2 => write::<T, 2>(rest, run),
            4 => write::<T, 4>(rest, run),
            8 => write::<T, 8>(rest, run),
            16 => write::<T, 16>(rest, run),
            _ => rest[0] = run[0],
        }
    }

    /// Writes the one element that belongs to a row. Every invocation has read the old one.
    pub fn store_for_row<T: Copy>(self, data: &mut [T], value: T) {
        barrier();
        if local_id().x == 0 {
            data[self.start] = value;
        }
    }
}

/// An array of numbers moves in as few accesses as its alignment allows.
#[device]
fn read<T: Copy, const LEN: usize>(data: &[T]) -> [T; LONGEST_RUN] {
    let run = *data.first_chunk::<LEN>().unwrap();
    from_fn(|index| run[index % LEN])
}

#[device]
fn write<T: Copy, const LEN: usize>(data: &mut [T], run: [T; LONGEST_RUN]) {
    *data.first_chunk_mut::<LEN>().unwrap() = from_fn(|index| run[index]);
}

/// The type of an `#[index]` parameter: `usize`, or `[usize; RANK]`.
#[diagnostic::on_unimplemented(
    message = "an `#[index]` parameter is a `usize` or a `[usize; RANK]`, and not a `{Self}`"
)]
#[device]
pub trait EachIndex {
    /// The coordinates that it has, if it is not one number.
    const RANK: Option<usize>;

    /// The index of an element of a run.
    fn of_element(origin: Origin, element: usize) -> Self;
}

#[device]
impl EachIndex for usize {
    const RANK: Option<usize> = None;

    fn of_element(origin: Origin, element: usize) -> Self {
        origin.number + element
    }
}

#[device]
impl<const RANK: usize> EachIndex for [usize; RANK] {
    const RANK: Option<usize> = Some(RANK);

    fn of_element(origin: Origin, element: usize) -> Self {
        let mut coordinates = origin.coordinates;
        coordinates[0] += element;
        from_fn(|axis| coordinates[RANK - 1 - axis])
    }
}
