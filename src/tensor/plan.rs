//! The host's side of `#[each]`: broadcasts the operands to one shape, simplifies it, and chooses
//! the grid and the [`Form`] that the kernel is compiled for.
//!
//! Axes are ordered by the first output's strides and merged where every operand allows. So
//! operands that are contiguous, in any one order of their axes, have one axis and need no
//! division.

use std::array::from_fn;

use spirl_runtime::MAX_RANK;
use spirl_trace::Entry;

use super::each::{Form, LONGEST_RUN, Spacing, Walk};
use super::row;
use crate::param::Arguments;
use crate::{AsGrid, BufferElement, Error, Grid, Queue, Result, Target, TensorView};

/// The largest workgroup that is chosen.
const INVOCATIONS: usize = 256;

/// The widest access that a device has.
const ACCESS_BYTES: usize = 16;

/// The most that an invocation takes of one operand, where others have narrower elements.
const MOST_RUN_BYTES: usize = 64;

/// The runs of a row that an invocation takes before the workgroup grows.
const USUAL_RUNS: usize = 4;

/// The length of the rows that `compile` assumes.
const USUAL_ROW: usize = 4096;

/// What one call of a kernel's function is given of an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// One element.
    Element,
    /// All of the last axis.
    Row,
}

/// What a kernel declares of an `#[each]` parameter.
#[derive(Clone, Copy)]
pub struct Declared {
    /// The parameter's name.
    pub name: &'static str,
    /// What each call gets.
    pub unit: Unit,
    /// Whether it is `&mut`.
    pub is_output: bool,
    /// The size of an element.
    pub bytes: usize,
}

/// The shape and the strides of an argument.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    shape: &'a [usize],
    strides: &'a [usize],
}

impl<'a> Given<'a> {
    /// Those of a view.
    pub fn of<T: BufferElement>(view: &'a TensorView<'_, T>) -> Self {
        Self {
            shape: view.shape(),
            strides: view.strides(),
        }
    }
}

/// What a kernel asks of its place in the shape, which limits how the axes may be simplified.
#[derive(Clone, Copy, PartialEq)]
pub enum Indexing {
    /// Nothing.
    None,
    /// Its number, or this many coordinates.
    Rank(Option<usize>),
}

/// A kernel with `N` operands.
pub struct Signature<const N: usize> {
    /// The kernel's name.
    pub kernel: &'static str,
    /// Its `#[each]` parameters.
    pub operands: [Declared; N],
    /// Its `#[index]` parameter.
    pub indexing: Indexing,
}

/// All that a launch needs.
pub struct Plan<const N: usize> {
    /// What to compile.
    pub form: Form<N>,
    /// What to launch.
    pub grid: ShapedGrid,
    axes: Axes<N>,
}

/// A grid, and the shape that it covers, which the timeline shows.
#[derive(Clone, Copy)]
pub struct ShapedGrid {
    grid: Grid,
    /// From the outermost axis, and right-aligned.
    sizes: [usize; MAX_RANK],
    rank: usize,
}

impl AsGrid for ShapedGrid {
    fn start(self, queue: &impl Queue, entry: &Entry, arguments: &mut Arguments<'_>) -> Result<()> {
        arguments.common_shape(&self.sizes[MAX_RANK - self.rank..]);
        self.grid.start(queue, entry, arguments)
    }
}

#[derive(Clone, Copy)]
struct Axis<const N: usize> {
    size: usize,
    strides: [usize; N],
}

/// From the innermost. Those past `rank` have a size of 1.
struct Axes<const N: usize> {
    all: [Axis<N>; MAX_RANK],
    rank: usize,
}

impl<const N: usize> Axis<N> {
    const SINGLE: Self = Self {
        size: 1,
        strides: [1; N],
    };

    fn is_continued_by(&self, outer: &Self) -> bool {
        let mut strides = self.strides.iter().zip(outer.strides);
        strides.all(|(inner, outer)| inner.checked_mul(self.size) == Some(outer))
    }
}

impl<const N: usize> Axes<N> {
    /// Drops the axes of size 1 and merges the others where it can, from `first` outwards.
    fn merge(&mut self, first: usize) {
        let mut kept = first;
        for index in first..self.rank {
            let axis = std::mem::replace(&mut self.all[index], Axis::SINGLE);
            if kept > first && self.all[kept - 1].is_continued_by(&axis) {
                self.all[kept - 1].size *= axis.size;
            } else if axis.size != 1 {
                self.all[kept] = axis;
                kept += 1;
            }
        }
        self.rank = kept;
    }
}

impl<const N: usize> Signature<N> {
    /// Checks the arguments' shapes, and plans a launch.
    pub fn plan(&self, target: &Target, given: [Given<'_>; N]) -> Result<Plan<N>> {
        let mut axes = self.broadcast(&given)?;
        let sizes = from_fn(|axis| axes.all[MAX_RANK - 1 - axis].size);
        let rank = axes.rank;
        let shaped = |grid| ShapedGrid { grid, sizes, rank };
        let first = usize::from(self.has_rows());
        match self.indexing {
            Indexing::None => {
                if let Some(output) = self.operands.iter().position(|operand| operand.is_output) {
                    axes.all[first..axes.rank].sort_by_key(|axis| axis.strides[output]);
                }
                axes.merge(first);
            }
            Indexing::Rank(None) => axes.merge(first),
            Indexing::Rank(Some(rank)) if rank + first == axes.rank => {}
            Indexing::Rank(Some(rank)) => {
                let found = axes.rank - first;
                let problem = format!("its `#[index]` has {rank} coordinates, and needs {found}");
                return Err(self.misfit(&given, &problem));
            }
        }
        axes.rank = axes.rank.max(1);

        let inner = axes.all[0];
        let spacings = inner.strides.map(|stride| match stride {
            0 => Spacing::Repeated,
            1 => Spacing::Dense,
            _ => Spacing::Strided,
        });
        let form = self.form(target, axes.rank, inner.size, spacings);
        let lines: usize = axes.all[1..].iter().map(|axis| axis.size).product();
        if !self.has_rows() {
            let grid = shaped(Grid::threads(lines * inner.size.div_ceil(form.share)));
            return Ok(Plan { form, grid, axes });
        }
        if form.share > row::MOST_RUNS {
            return Err(Error::Limit(format!(
                "`{}` was given rows of {} elements, and a `Row` holds at most {}; reshape them \
                 into shorter ones, or loop over a `Tensor`",
                self.kernel,
                inner.size,
                form.invocations * row::MOST_RUNS * row::RUN
            )));
        }
        let grid = shaped(Grid::groups(lines));
        Ok(Plan { form, grid, axes })
    }

    /// The form for contiguous operands.
    pub fn usual_form(&self, target: &Target) -> Form<N> {
        let first = usize::from(self.has_rows());
        let rank = match self.indexing {
            Indexing::Rank(Some(rank)) => (rank + first).clamp(1, MAX_RANK),
            _ => 1 + first,
        };
        let form = self.form(target, rank, USUAL_ROW, [Spacing::Dense; N]);
        Form {
            is_full: false,
            ..form
        }
    }

    fn has_rows(&self) -> bool {
        let mut operands = self.operands.iter();
        operands.any(|operand| operand.unit == Unit::Row)
    }

    /// The axes of the shape that every operand broadcasts to, which must be that of each output.
    fn broadcast(&self, given: &[Given<'_>; N]) -> Result<Axes<N>> {
        // Beside rows, an operand of single elements lacks the innermost axis.
        let has_rows = self.has_rows();
        let first_axis = |operand: &Declared| usize::from(has_rows && operand.unit != Unit::Row);
        let mut axes = Axes {
            all: [Axis::SINGLE; MAX_RANK],
            rank: usize::from(has_rows),
        };
        for (operand, own) in self.operands.iter().zip(given) {
            let first = first_axis(operand);
            axes.rank = axes.rank.max(first + own.shape.len());
            if axes.rank > MAX_RANK {
                let problem = format!("with the row, `{}` has too many axes", operand.name);
                return Err(self.misfit(given, &problem));
            }
            for (axis, &size) in axes.all[first..].iter_mut().zip(own.shape.iter().rev()) {
                if axis.size == 1 {
                    axis.size = size;
                } else if size != 1 && size != axis.size {
                    let problem = "counted from the last axis, their sizes must match or be 1";
                    return Err(self.misfit(given, problem));
                }
            }
        }
        let mut sizes = axes.all.iter().map(|axis| axis.size.max(1));
        if sizes.try_fold(1, usize::checked_mul).is_none() {
            return Err(self.misfit(given, "together they have too many elements to count"));
        }

        for (index, (operand, own)) in self.operands.iter().zip(given).enumerate() {
            let shared = &mut axes.all[first_axis(operand)..axes.rank];
            let sizes = shared.iter().rev().map(|axis| axis.size);
            if operand.is_output && !sizes.clone().eq(own.shape.iter().copied()) {
                let wanted: Vec<_> = sizes.collect();
                let name = operand.name;
                let problem = format!("the output `{name}` must have the shape {wanted:?}");
                return Err(self.misfit(given, &problem));
            }
            let mut own_axes = own.shape.iter().zip(own.strides).rev();
            for axis in shared {
                axis.strides[index] = match own_axes.next() {
                    Some((&size, &stride)) if size > 1 => stride,
                    _ => 0,
                };
            }
        }
        Ok(axes)
    }

    fn misfit(&self, given: &[Given<'_>; N], problem: &str) -> Error {
        let shapes: [String; N] =
            from_fn(|index| format!("`{}` {:?}", self.operands[index].name, given[index].shape));
        Error::InvalidArgument(format!(
            "cannot launch `{}` on {}: {problem}",
            self.kernel,
            shapes.join(", ")
        ))
    }

    /// `columns` is the size of the innermost axis.
    fn form(
        &self,
        target: &Target,
        rank: usize,
        columns: usize,
        spacings: [Spacing; N],
    ) -> Form<N> {
        let limits = &target.limits;
        let widest = limits.workgroup_invocations.min(limits.workgroup_size[0]);
        let mut invocations = INVOCATIONS.min(1 << widest.max(1).ilog2());
        let share = if self.has_rows() {
            let lanes = target.subgroup_size as usize;
            let runs = columns.div_ceil(row::RUN);
            let enough = runs.div_ceil(USUAL_RUNS).next_power_of_two();
            let most = lanes * limits.workgroup_subgroups as usize;
            invocations = invocations.min(enough).min(most).max(lanes);
            runs.div_ceil(invocations)
        } else {
            self.run_len(columns, spacings)
        };
        Form {
            invocations,
            rank,
            share,
            is_full: self.has_rows() && columns == invocations * share * row::RUN,
            spacings,
        }
    }

    /// Enough elements for the narrowest dense operand to move in the widest access.
    fn run_len(&self, columns: usize, spacings: [Spacing; N]) -> usize {
        let mut wanted = 1;
        let mut most = LONGEST_RUN.min(columns);
        for (operand, spacing) in self.operands.iter().zip(spacings) {
            if spacing == Spacing::Dense {
                wanted = wanted.max(ACCESS_BYTES / operand.bytes.max(1));
                most = most.min(MOST_RUN_BYTES / operand.bytes.max(1));
            } else if operand.is_output {
                most = 1;
            }
        }
        1 << wanted.min(most).max(1).ilog2()
    }
}

impl<const N: usize> Plan<N> {
    /// The sizes and the strides.
    pub fn walk(&self) -> Walk<N> {
        let axes = &self.axes.all;
        Walk {
            sizes: from_fn(|axis| axes[axis].size),
            strides: from_fn(|operand| from_fn(|axis| axes[axis].strides[operand])),
        }
    }
}
