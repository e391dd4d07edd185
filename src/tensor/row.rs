//! A whole row of a tensor, in the registers of a workgroup.

use std::array::from_fn;

use super::each::{Operand, Spacing};
use crate::combine::{Combine, Max, Min, Sum};
use crate::{DeviceType, Number, Vector, device, local_id, workgroup, workgroup_size};

/// The neighbours that an invocation holds together, and moves in one access.
pub(super) const RUN: usize = 4;

/// The most runs that an invocation holds.
pub(super) const MOST_RUNS: usize = 32;

/// One row of a tensor, which the invocations of a workgroup hold between them.
///
/// A kernel with an `#[each]` parameter of this type runs once for each row. All the workgroup's
/// invocations must reach each reduction. The operators work element by element, with another row
/// or with one number on the right.
///
/// ```
/// use spirl::prelude::*;
///
/// #[kernel]
/// fn centre(#[each] row: &mut Row<f32>) {
///     *row = *row - row.sum() / row.len() as f32;
/// }
///
/// let device = Device::best()?;
/// let mut x = device.upload(&[1.0, 3.0, 10.0, 20.0])?;
/// centre::launch(&device, x.tensor_mut([2, 2])?)?;
/// assert_eq!(x.read()?, [-1.0, 1.0, -5.0, 5.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(DeviceType, Clone, Copy)]
pub struct Row<T> {
    /// Only the first `deal.runs` mean anything, and the compiler drops the rest.
    runs: [[T; RUN]; MOST_RUNS],
    deal: Deal,
}

/// How a row is dealt out. All the rows of a launch have the same.
#[derive(DeviceType, Clone, Copy)]
pub struct Deal {
    pub(super) len: usize,
    /// The runs that each invocation holds. Like the next field, it is known at compile time.
    pub(super) runs: usize,
    /// Whether all those runs are inside the row.
    pub(super) is_full: bool,
}

#[device]
impl Deal {
    /// Where one of this invocation's runs starts in the row.
    fn start(self, run: usize) -> usize {
        (run * workgroup_size().x + local_id().x) * RUN
    }

    /// Whether the row reaches an element of one of this invocation's runs.
    fn holds(self, run: usize, lane: usize) -> bool {
        self.is_full || self.start(run) + lane < self.len
    }

    /// A row whose runs are what `make` gives.
    fn row<T: Number>(self, mut make: impl FnMut(usize) -> [T; RUN]) -> Row<T> {
        let runs = from_fn(|run| {
            if run < self.runs {
                make(run)
            } else {
                [T::default(); RUN]
            }
        });
        Row { runs, deal: self }
    }

    /// One run, of what `make` gives for each lane that the row reaches.
    fn run<T: Number>(self, run: usize, mut make: impl FnMut(usize) -> T) -> [T; RUN] {
        from_fn(|lane| {
            if self.holds(run, lane) {
                make(lane)
            } else {
                T::default()
            }
        })
    }

    /// Calls `visit` on the number of each run that is held.
    fn for_runs(self, mut visit: impl FnMut(usize)) {
        // The bound is not `self.runs`, which a row that a loop carries has only at run time.
        #[unroll]
        for run in 0..MOST_RUNS {
            if run < self.runs {
                visit(run);
            }
        }
    }

    /// Reads this workgroup's row of an operand.
    pub fn load<T: Number>(self, data: &[T], operand: Operand) -> Row<T> {
        self.row(|run| {
            let start = self.start(run);
            if operand.spacing == Spacing::Dense && self.holds(run, RUN - 1) {
                // With the row's length as a constant, one bounds check serves all its runs.
                let line = &data[operand.at(0)..][..self.len];
                Vector::load(&line[start..]).to_array()
            } else {
                self.run(run, |lane| data[operand.at(start + lane)])
            }
        })
    }

    /// Writes this workgroup's row of an operand.
    pub fn store<T: Number>(self, data: &mut [T], operand: Operand, row: Row<T>) {
        self.for_runs(|run| {
            let start = self.start(run);
            if operand.spacing == Spacing::Dense && self.holds(run, RUN - 1) {
                let line = &mut data[operand.at(0)..][..self.len];
                return Vector::from_array(row.runs[run]).store(&mut line[start..]);
            }
            #[unroll]
            for lane in 0..RUN {
                if self.holds(run, lane) {
                    data[operand.at(start + lane)] = row.runs[run][lane];
                }
            }
        });
    }
}

#[device]
impl<T: Number> Row<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.deal.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.deal.len == 0
    }

    /// Applies `f` to each element, in the invocation that holds it.
    #[must_use]
    pub fn map<U: Number>(self, mut f: impl FnMut(T) -> U) -> Row<U> {
        self.map_indexed(|_, element| f(element))
    }

    /// Applies `f` to each element, after its column.
    #[must_use]
    pub fn map_indexed<U: Number>(self, mut f: impl FnMut(usize, T) -> U) -> Row<U> {
        let deal = self.deal;
        deal.row(|run| deal.run(run, |lane| f(deal.start(run) + lane, self.runs[run][lane])))
    }

    /// Applies `f` to each element and its like in `other`.
    #[must_use]
    pub fn zip_with<U: Number, R: Number>(
        self,
        other: Row<U>,
        mut f: impl FnMut(T, U) -> R,
    ) -> Row<R> {
        let deal = self.deal;
        deal.row(|run| deal.run(run, |lane| f(self.runs[run][lane], other.runs[run][lane])))
    }

    /// Converts each element, as [`Vector::cast`] does.
    pub fn cast<U: Number>(self) -> Row<U> {
        self.deal
            .row(|run| Vector::from_array(self.runs[run]).cast().to_array())
    }

    /// Combines what `f` gives for each column and element, in an unspecified order. Every
    /// invocation gets the result.
    pub fn map_reduce<U: Copy, O: Combine<U>>(self, op: O, mut f: impl FnMut(usize, T) -> U) -> U {
        let deal = self.deal;
        let mut own = op.identity();
        deal.for_runs(|run| {
            #[unroll]
            for lane in 0..RUN {
                if deal.holds(run, lane) {
                    own = op.combine(own, f(deal.start(run) + lane, self.runs[run][lane]));
                }
            }
        });
        workgroup::reduce(own, op)
    }

    /// Combines the elements, in an unspecified order. Every invocation gets the result.
    pub fn reduce<O: Combine<T>>(self, op: O) -> T {
        self.map_reduce(op, |_, element| element)
    }

    /// [`Row::reduce`] with [`Sum`].
    pub fn sum(self) -> T {
        self.reduce(Sum)
    }

    /// [`Row::reduce`] with [`Max`].
    pub fn max(self) -> T {
        self.reduce(Max)
    }

    /// [`Row::reduce`] with [`Min`].
    pub fn min(self) -> T {
        self.reduce(Min)
    }
}

spirl_intrinsics::elementwise_operators!(impl[T: Number] Row<T>);
