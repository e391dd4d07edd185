//! Brings a factor to workgroup memory a *slab* at a time: some of its lines, for some of their
//! terms. What lies beyond the factor's edges is zero.
//!
//! A slab that may cross an edge has a test for each load. One whose terms are all there needs none:
//! a line past the edge is read as the last one, since its sums are never written.
//!
//! A *row* lies along the factor's contiguous axis, whichever that is.

use std::{iter::StepBy, slice::Windows};

use spirl::prelude::*;

use super::{
    GemmInput, GemmWeights, RUN,
    format::{Format, Grain, PIECE_WORDS},
    operand::{At, Stored, remaining},
    sealed::Input,
};

/// The most pieces of a slab that one invocation moves. Those that go unused cost nothing.
pub const MOST_PIECES: usize = 8;

/// A run of numbers, or the words of some bytes or of a block's part. Decoding those would wait for
/// them, so it is put off until they are stashed.
#[derive(DeviceType, Clone, Copy)]
pub struct Piece<U: GemmInput> {
    pub run: Vector<U, RUN>,
    pub words: [u32; PIECE_WORDS],
    /// The first weight of a quantised piece, in its group.
    pub at: usize,
}

#[device]
impl<U: GemmInput> Piece<U> {
    pub fn zero() -> Self {
        Self {
            run: Vector::fill(U::default()),
            words: [0; PIECE_WORDS],
            at: 0,
        }
    }
}

/// An invocation's share of a slab, in the field that its [`Grain`] calls for.
#[derive(DeviceType, Clone, Copy)]
pub struct Share<T: GemmInput, U: GemmInput> {
    pieces: [Piece<U>; MOST_PIECES],
    elements: [[T; RUN]; MOST_PIECES],
}

#[device]
impl<T: GemmInput, U: GemmInput> Share<T, U> {
    fn zero() -> Self {
        Self {
            pieces: [Piece::zero(); MOST_PIECES],
            elements: [[T::default(); RUN]; MOST_PIECES],
        }
    }
}

/// The `len` elements from `first` on, if they are there and `is_wanted`, and otherwise none.
#[device]
fn within<W>(data: &[W], first: usize, len: usize, is_wanted: bool) -> &[W] {
    match data.get(first..first + len) {
        Some(part) if is_wanted => part,
        _ => &data[..0],
    }
}

/// Reads the slabs of one factor.
#[derive(DeviceType, Clone, Copy)]
pub struct Reader<'a, W: 'a> {
    factor: Stored<'a, W>,
    grain: Grain,
    /// The rows of a slab, and the weights in each.
    size: At,
    format: Format,
    /// The weights in a piece.
    piece: usize,
}

#[device]
impl<'a, W: Copy> Reader<'a, W> {
    /// `size` is the lines and the terms of a slab.
    pub fn new<T: GemmInput>(factor: Stored<'a, W>, grain: Grain, size: At) -> Self
    where
        W: GemmWeights<T>,
    {
        Self {
            factor,
            grain,
            size: factor.view.orient(size),
            format: W::FORMAT,
            piece: W::FORMAT.piece(grain),
        }
    }

    /// The terms of a slab.
    fn depth(self) -> usize {
        self.factor.view.orient(self.size).1
    }

    /// The invocations that share a row.
    fn across(self) -> usize {
        self.size.1 / self.piece
    }

    /// The pieces that each invocation moves.
    fn pieces(self) -> usize {
        (self.size.0 * self.across()).div_ceil(workgroup_size().x)
    }

    /// The row of this invocation's piece `i`, and its place among those that share the row.
    fn own(self, i: usize) -> At {
        let id = local_id().x;
        let rows = workgroup_size().x / self.across();
        At(i * rows + id / self.across(), id % self.across())
    }

    fn stored(self, weight: usize) -> usize {
        self.format.stored(self.grain, weight)
    }

    /// The weights that a piece is read out of.
    fn group(self) -> usize {
        self.format.group(self.grain).max(self.piece)
    }

    /// Whether some slabs start inside a group.
    pub fn splits_groups(self) -> bool {
        !self.size.1.is_multiple_of(self.group())
    }

    /// How far into its group the slab at a position starts.
    fn skew(self, position: usize) -> usize {
        if self.splits_groups() {
            (position as u32 % self.group() as u32) as usize
        } else {
            0
        }
    }

    /// The column of an invocation's element `j`, where it has this place in the row.
    fn column(self, place: usize, j: usize) -> usize {
        j * self.across() + place
    }

    /// Where the slab at a line and a position starts in the buffer.
    fn start(self, corner: At) -> usize {
        let view = self.factor.view;
        let At(row, column) = view.orient(corner);
        self.stored(view.start) + row * self.stored(view.stride) + self.stored(column)
    }

    /// The rows and the columns of the part of a slab that has this many lines and terms left.
    fn part(self, left: At) -> At {
        let At(rows, columns) = self.factor.view.orient(left);
        At(rows.min(self.size.0), columns.min(self.size.1))
    }

    /// The stored elements from the first of a part to its last.
    fn span(self, At(rows, columns): At) -> usize {
        let rounding = if self.splits_groups() {
            self.group() - 1
        } else {
            0
        };
        (rows.max(1) - 1) * self.stored(self.factor.view.stride) + self.stored(columns + rounding)
    }

    /// Starts to read the slab at a line and a position, which may cross any edge.
    pub fn fetch<T: GemmInput>(self, corner: At) -> Share<T, W::Exact>
    where
        W: GemmWeights<T>,
    {
        let Stored { data, view } = self.factor;
        let part = self.part(At(
            remaining(view.lines, corner.0),
            remaining(view.len, corner.1),
        ));
        let skew = self.skew(corner.1);
        let span = self.span(At(part.0, skew + part.1));
        let slab = within(data, self.start(corner), span, true);
        let mut share = Share::zero();
        #[unroll]
        for i in 0..self.pieces() {
            let At(row, place) = self.own(i);
            let first = row * self.stored(view.stride);
            let column = skew + place * self.piece;
            if self.grain == Grain::Element {
                // From the invocation's first element on, the others are at constant offsets.
                let line = within(slab, first + place, remaining(part.1, place), row < part.0);
                #[unroll]
                for j in 0..RUN {
                    if self.column(0, j) < line.len() {
                        share.elements[i][j] = W::element(line, self.column(0, j));
                    }
                }
            } else if let Some(rest) = slab.get(first + self.stored(column)..)
                && let Some(group) = rest.get(..self.stored(self.group()))
                && (row < part.0) & (place * self.piece < part.1)
            {
                share.pieces[i] = W::piece(group, self.grain, column % self.group());
            }
            share.pieces[i].at = column % self.group();
        }
        share
    }

    /// The part of a slab with all its terms, whose lines start at `first`.
    fn whole_part(self, first: usize) -> At {
        let lines = remaining(self.factor.view.lines, first).max(1);
        self.part(At(lines, self.depth()))
    }

    /// Where piece `i` is read in such a part, or element `j` of that piece.
    fn offset(self, part: At, i: usize, j: usize) -> usize {
        let At(row, place) = self.own(i);
        let column = if self.grain == Grain::Element {
            self.column(place, j).min(part.1 - 1)
        } else {
            (place * self.piece).min(part.1 - 1) / self.group() * self.stored(self.group())
        };
        row.min(part.0 - 1) * self.stored(self.factor.view.stride) + column
    }

    /// The stored elements of a whole slab of the lines from `first` on.
    ///
    /// This makes the bounds checks of [`Reader::fetch_whole`] too, which are the same for every
    /// slab. One that was left in a loop would put a guard on each load there.
    pub fn whole_span(self, first: usize) -> usize {
        let part = self.whole_part(first);
        let span = self.span(part);
        #[unroll]
        for i in 0..self.pieces() {
            if self.grain == Grain::Element {
                #[unroll]
                for j in 0..RUN {
                    assert!(self.offset(part, i, j) < span);
                }
            } else {
                assert!(self.offset(part, i, 0) <= span);
                assert!(self.stored(self.group()) <= span - self.offset(part, i, 0));
            }
        }
        span
    }

    /// The first `count` slabs of the lines from `first` on, all of whose terms are there. They must
    /// not [split groups](Reader::splits_groups).
    pub fn whole_slabs(self, first: usize, count: usize) -> StepBy<Windows<'a, W>> {
        let span = self.whole_span(first);
        let start = self.start(At(first, 0));
        let At(rows, columns) = self.factor.view.orient(At(0, self.depth()));
        let step = rows * self.stored(self.factor.view.stride) + self.stored(columns);
        let len = if count > 0 {
            (count - 1) * step + span
        } else {
            0
        };
        self.factor.data[start..][..len].windows(span).step_by(step)
    }

    /// The whole slab at a line and a position, which has this [span](Reader::whole_span). It may
    /// lie inside one group.
    pub fn whole_slab(self, corner: At, span: usize) -> Option<&'a [W]> {
        self.factor.data.get(self.start(corner)..)?.get(..span)
    }

    /// Starts to read the whole slab at a line and a position.
    pub fn fetch_whole<T: GemmInput>(self, corner: At, slab: &[W]) -> Share<T, W::Exact>
    where
        W: GemmWeights<T>,
    {
        let part = self.whole_part(corner.0);
        let mut share = Share::zero();
        #[unroll]
        for i in 0..self.pieces() {
            if self.grain == Grain::Element {
                share.elements[i] =
                    std::array::from_fn(|j| W::element(slab, self.offset(part, i, j)));
            } else {
                let group = &slab[self.offset(part, i, 0)..][..self.stored(self.group())];
                let column = self.skew(corner.1) + self.own(i).1 * self.piece;
                share.pieces[i] = W::piece(group, self.grain, column % self.group());
            }
        }
        share
    }

    /// Writes what was read to workgroup memory, in the orientation that it had. With `for_units`,
    /// each weight is rounded as matrix units take it.
    pub fn stash<T: GemmInput>(self, share: &Share<T, W::Exact>, for_units: bool, slab: &mut [T])
    where
        W: GemmWeights<T>,
    {
        let view = self.factor.view;
        let pitch = view.pitch::<T>(view.orient(self.size));
        // Any other type is taken as it is, and its runs stay whole.
        let rounds = for_units && size_of::<T>() == 4;
        #[unroll]
        for i in 0..self.pieces() {
            let At(row, place) = self.own(i);
            if row < self.size.0 && self.grain == Grain::Element {
                #[unroll]
                for (j, element) in share.elements[i].into_iter().enumerate() {
                    let element = if rounds { element.for_units() } else { element };
                    slab[row * pitch + self.column(place, j)] = element;
                }
            } else if row < self.size.0 && size_of::<T>() == 1 {
                let words =
                    Vector::<u32, 4>::from_array(std::array::from_fn(|j| share.pieces[i].words[j]));
                let slot = &mut slab[row * pitch + place * self.piece..][..self.piece];
                words.store(spirl::cast_slice_mut(slot));
            } else if row < self.size.0 {
                #[unroll]
                for first in (0..self.piece).step_by(RUN) {
                    let run = W::decoded(&share.pieces[i], self.grain, first);
                    let run = if rounds {
                        run.map(Input::for_units)
                    } else {
                        run
                    };
                    run.store(&mut slab[row * pitch + place * self.piece + first..]);
                }
            }
        }
    }
}
