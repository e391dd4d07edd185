//! How every product reads its factors and writes its result.
//!
//! A factor is a set of *lines*, each as long as the sums: the rows of `A`, or the columns of `B`.

use spirl::{MatrixElement, MatrixRole, prelude::*};

use super::{
    GemmInput, GemmOutput, RUN,
    epilogue::Ending,
    sealed::{Sum, Weights},
};

/// The lines in a fragment: the matrix that one multiply takes.
pub const SIDE: usize = 16;

/// The most runs that one invocation moves of a block. Those that go unused cost nothing.
const MAX_RUNS: usize = 32;

/// What is known of a factor or a result at compile time.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub struct Form {
    /// Whether the elements of a line are adjacent. Otherwise lines are.
    pub is_along: bool,
    /// Which entry of the batch's list says where it starts, and a number that divides all of
    /// those.
    pub listed: Option<(usize, usize)>,
    /// Whether its contiguous axis is a whole number of runs.
    pub has_whole_runs: bool,
}

/// Where a factor or a result lies in its buffer.
#[derive(DeviceType, Clone, Copy, Debug, Default, PartialEq)]
pub struct Strided {
    pub lines: u32,
    pub len: u32,
    /// The step along the axis that is not contiguous.
    pub stride: u32,
    pub batch_stride: usize,
}

/// One matrix of a batch.
#[derive(DeviceType, Clone, Copy)]
pub struct View {
    pub form: Form,
    pub lines: usize,
    pub len: usize,
    pub stride: usize,
    pub start: usize,
}

/// A factor where its caller left it.
#[derive(DeviceType, Clone, Copy)]
pub struct Stored<'a, W: 'a> {
    pub data: &'a [W],
    pub view: View,
}

/// A line and a position along it, or a number of each.
#[derive(DeviceType, Clone, Copy)]
pub struct At(pub usize, pub usize);

impl Strided {
    /// Whether each stored row of each matrix starts and ends at a multiple of `weights`.
    pub fn is_aligned(self, form: Form, weights: usize) -> bool {
        let starts = form
            .listed
            .map_or(self.batch_stride, |(_, divisor)| divisor);
        let row = if form.is_along { self.len } else { self.lines };
        let steps = [starts, row as usize, self.stride as usize];
        steps.iter().all(|step| step.is_multiple_of(weights))
    }

    /// How many different matrices it has in a batch of this size.
    pub fn matrices(self, form: Form, batches: usize) -> usize {
        if form.listed.is_none() && self.batch_stride == 0 {
            1
        } else {
            batches
        }
    }
}

#[device]
impl Strided {
    pub fn view(self, form: Form, list: &[[usize; 3]], batch: usize) -> View {
        let start = match form.listed {
            Some((entry, divisor)) => list[batch][entry] / divisor * divisor,
            None => batch * self.batch_stride,
        };
        View {
            form,
            lines: self.lines as usize,
            len: self.len as usize,
            stride: self.stride as usize,
            start,
        }
    }
}

#[device]
impl View {
    /// Puts the contiguous axis last.
    pub fn orient(self, at: At) -> At {
        if self.form.is_along {
            at
        } else {
            At(at.1, at.0)
        }
    }

    /// The elements from `position` to the end of the contiguous axis, or enough if a run cannot
    /// cross that end.
    pub fn available(self, position: usize) -> usize {
        if self.form.has_whole_runs {
            RUN
        } else {
            self.orient(At(self.lines, self.len)).1 - position
        }
    }

    /// Where this invocation's run `i` of a block starts, with the contiguous axis last, if it has
    /// that many.
    pub fn share(self, size: At, i: usize) -> Option<At> {
        let (size, run) = (self.orient(size), i * workgroup_size().x + local_id().x);
        let across = size.1 / RUN;
        if run < size.0 * across {
            Some(At(run / across, run % across * RUN))
        } else {
            None
        }
    }

    /// Reads this invocation's share of the block at `corner`. Beyond the factor's edges
    /// are zeros.
    pub fn fetch<T: GemmInput>(
        self,
        data: &[T],
        corner: At,
        size: At,
    ) -> [Vector<T, RUN>; MAX_RUNS] {
        self.fetch_with(corner, size, |at, available| {
            <T as Weights<T>>::run(data, at, available)
        })
    }

    /// Like [`View::fetch`], where `run` reads each run, given its place and the elements that are
    /// available there.
    pub fn fetch_with<U: GemmInput>(
        self,
        corner: At,
        size: At,
        run: impl Fn(usize, usize) -> Vector<U, RUN>,
    ) -> [Vector<U, RUN>; MAX_RUNS] {
        let (corner, shape) = (self.orient(corner), self.orient(At(self.lines, self.len)));
        let mut runs = [Vector::fill(U::default()); MAX_RUNS];
        #[unroll]
        for i in 0..runs_each(size) {
            if let Some(At(down, across)) = self.share(size, i)
                && corner.0 + down < shape.0
                && corner.1 + across < shape.1
            {
                let at = self.start + (corner.0 + down) * self.stride + corner.1 + across;
                runs[i] = run(at, self.available(corner.1 + across));
            }
        }
        runs
    }

    /// The step between the rows of a block in workgroup memory. The padding spreads them over the
    /// banks.
    pub fn pitch<T>(self, size: At) -> usize {
        self.orient(size).1 + 16 / size_of::<T>()
    }

    /// The elements that a block takes there.
    pub fn block_len<T>(self, size: At) -> usize {
        self.orient(size).0 * self.pitch::<T>(size)
    }

    /// Writes what [`View::fetch`] read to workgroup memory, in the orientation that it had.
    pub fn stash<T: GemmInput>(self, runs: &[Vector<T, RUN>; MAX_RUNS], size: At, block: &mut [T]) {
        #[unroll]
        for i in 0..runs_each(size) {
            if let Some(At(down, across)) = self.share(size, i) {
                runs[i].store(&mut block[down * self.pitch::<T>(size) + across..]);
            }
        }
    }

    /// The fragment at `at` in a stashed block. Its rows are lines if it is the left factor.
    pub fn fragment<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize>(
        self,
        block: &[T],
        size: At,
        at: At,
        is_left: bool,
    ) -> Matrix<T, Role, R, C> {
        let (at, pitch) = (self.orient(at), self.pitch::<T>(size));
        let tile = &block[at.0 * pitch + at.1..];
        if self.form.is_along == is_left {
            Matrix::load(tile, RowMajor(pitch))
        } else {
            Matrix::load(tile, ColMajor(pitch))
        }
    }
}

/// How much of a side of a matrix is left from `first` on. The compiler sees that this is small.
#[device]
pub fn remaining(side: usize, first: usize) -> usize {
    (side as u32).saturating_sub(first as u32) as usize
}

/// The runs of a block that each invocation moves.
#[device]
pub fn runs_each(size: At) -> usize {
    (size.0 * size.1 / RUN).div_ceil(workgroup_size().x)
}

/// What turns sums into elements of `C`.
#[derive(DeviceType, Clone, Copy)]
pub struct Finish<S, E> {
    pub alpha: S,
    pub beta: S,
    pub epilogue: E,
}

/// What a kernel knows of a product at compile time.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Forms {
    pub left: Form,
    pub right: Form,
    pub result: Form,
    /// Whether the old result is read.
    pub reads_c: bool,
    /// The parts into which each sum is split. The grid's last axis counts the parts of each product
    /// of the batch, and so does the result's batch.
    pub parts: usize,
    /// That of [`part_len`].
    pub part_step: usize,
}

/// The terms in each part of a sum but the last, which has from one to as many. They are a multiple
/// of `step`, which must be whole squares of a packed factor, and whole groups of a quantised one.
#[device]
pub fn part_len(len: usize, parts: usize, step: usize) -> usize {
    len.div_ceil(parts * step) * step
}

#[device]
impl Forms {
    /// This workgroup's product of the batch.
    pub fn batch(self) -> usize {
        workgroup_id().z / self.parts
    }

    /// The first of this workgroup's terms of a sum of `len`, and their number.
    pub fn terms(self, len: usize) -> (usize, usize) {
        if self.parts == 1 {
            return (0, len);
        }
        let each = part_len(len, self.parts, self.part_step);
        let first = workgroup_id().z % self.parts * each;
        (first, each.min(len - first))
    }

    /// This workgroup's part of the left factor, and of the right one.
    pub fn factors(self, factors: [Strided; 2], list: &[[usize; 3]]) -> (View, View) {
        let part = |factor: Strided, form: Form| {
            let mut view = factor.view(form, list, self.batch());
            let (first, len) = self.terms(view.len);
            view.start += if form.is_along {
                first
            } else {
                first * view.stride
            };
            view.len = len;
            view
        };
        (part(factors[0], self.left), part(factors[1], self.right))
    }

    /// The way to the matrix that this workgroup writes.
    pub fn outlet<'a, S, X, E>(
        self,
        result: Strided,
        list: &[[usize; 3]],
        finish: Finish<S, E>,
        extra: &'a [X],
    ) -> Outlet<'a, S, X, E> {
        Outlet {
            view: result.view(self.result, list, workgroup_id().z),
            reads_c: self.reads_c,
            finish,
            extra,
        }
    }
}

/// Where sums go, and what is done to them on the way.
///
/// A `view` that is not `is_along` is the transpose of `C`: the factors have changed places. Its
/// length counts sums, and its stride counts elements of `C`.
#[derive(DeviceType, Clone, Copy)]
pub struct Outlet<'a, S, X: 'a, E> {
    pub view: View,
    /// Whether the old result is read.
    pub reads_c: bool,
    pub finish: Finish<S, E>,
    pub extra: &'a [X],
}

#[device]
impl<S: Sum, X: Copy, E: Ending<S, X>> Outlet<'_, S, X, E> {
    /// Finishes the sums of one row from `at` on, into the start of `run`.
    pub fn fill<O: GemmOutput<S>, const N: usize>(self, run: &mut [O], at: At, sums: [S; N]) {
        let Finish {
            alpha,
            beta,
            epilogue,
        } = self.finish;
        let kept = if self.reads_c {
            let old = Vector::<O, N>::load(run).to_array();
            old.map(|old| beta.times_plus(old.to_sum(), S::default()))
        } else {
            [S::default(); N]
        };
        let element = |i: usize| {
            let first = i * E::SUMS;
            let At(row, column) = self.view.orient(At(at.0, at.1 / E::SUMS + i));
            let value = |i: usize| alpha.times_plus(sums[i], kept[i]);
            let last = value(first + E::SUMS - 1);
            O::from_sum(epilogue.finish(value(first), last, row, column, self.extra))
        };
        if const { E::SUMS == 1 } {
            Vector::<O, N>::from_array(std::array::from_fn(element)).store(run);
        } else if const { N == 8 } {
            Vector::<O, 4>::from_array(std::array::from_fn(element)).store(run);
        } else if const { N == 4 } {
            Vector::<O, 2>::from_array(std::array::from_fn(element)).store(run);
        } else {
            run[0] = element(0);
        }
    }

    /// Finishes the sums of one row from `at` on, and writes those that lie inside `C`.
    pub fn write<O: GemmOutput<S>, const N: usize>(self, c: &mut [O], at: At, sums: [S; N]) {
        let view = self.view;
        if at.0 >= view.lines || at.1 >= view.len {
            return;
        }
        if view.form.is_along && (view.form.has_whole_runs || at.1 + N <= view.len) {
            let start = view.start + at.0 * view.stride + at.1 / E::SUMS;
            return self.fill(&mut c[start..], at, sums);
        }
        #[unroll]
        for i in (0..N).step_by(E::SUMS) {
            let at = At(at.0, at.1 + i);
            if at.1 < view.len {
                let At(row, column) = view.orient(at);
                let rest = &mut c[view.start + row * view.stride + column / E::SUMS..];
                if const { E::SUMS == 1 } {
                    self.fill(rest, at, [sums[i]]);
                } else {
                    self.fill(rest, at, [sums[i], sums[i + 1]]);
                }
            }
        }
    }
}
