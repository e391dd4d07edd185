//! Launches the kernels of a [plan](super::choose).

use spirl::{Result, Scratch, Slice, SliceMut, prelude::*};

use super::{
    GemmInput, GemmOutput, GemmWeights, RUN,
    choose::{Kernel, Plan, Product, Side, Units},
    direct,
    drain::banded,
    epilogue::{Ending, Identity},
    format::Grain,
    large::{self, Tile},
    merge,
    operand::{Finish, Form, Forms, SIDE, Strided},
    pack::packed,
    scalar, sealed, staged, vector,
};
use crate::{machine::Machine, packing::Panels};

/// One factor: its buffer, and where it lies there.
#[derive(Clone, Copy)]
pub struct Factor<'a, W: Pod> {
    pub data: Slice<'a, W>,
    pub form: Form,
    pub place: Strided,
}

impl<W: Pod> Factor<'_, W> {
    fn lines(&self) -> usize {
        self.place.lines as usize
    }

    /// A packed factor as it is stored, for a kernel that `mends`. Any other gets an empty one in
    /// the form `blank`, and so is compiled once for every form and alignment.
    fn unpacked(self, mends: bool, blank: Form) -> Result<Self> {
        if mends {
            return Ok(self);
        }
        Ok(Self {
            data: self.data.slice(..0)?,
            form: blank,
            place: Strided::default(),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Factors<'a, T: Pod, W: Pod> {
    pub a: Factor<'a, T>,
    pub b: Factor<'a, W>,
    /// If this is `Packed`, the data of `b` is `T`s in the panels of [`Tile::widest`].
    pub units: Units,
}

/// Everything about a product but its factors.
pub struct Job<'a, Q, S, O, X, E> {
    pub queue: &'a Q,
    pub c: SliceMut<'a, O>,
    pub form: Form,
    pub place: Strided,
    pub reads_c: bool,
    pub batches: usize,
    /// The parts of each sum. Each goes to a matrix of its own in `c`.
    pub parts: usize,
    pub part_step: usize,
    pub list: Slice<'a, [usize; 3]>,
    pub extra: Slice<'a, X>,
    pub finish: Finish<S, E>,
}

impl<
    Q: Queue,
    S: sealed::Sum + GemmOutput<S>,
    O: GemmOutput<S>,
    X: Pod + DeviceType,
    E: Ending<S, X>,
> Job<'_, Q, S, O, X, E>
{
    pub fn launch<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        factors: Factors<'_, T, W>,
        tuned: Option<Plan>,
    ) -> Result<()> {
        let Factors { a, b, units } = factors;
        let product = Product {
            left: Side::new::<T, T>(a.form, a.place),
            right: Side::new::<T, W>(b.form, b.place),
            batches: self.batches,
            is_gated: E::SUMS > 1,
            units,
            machine: Machine::of(self.queue.device()),
        };
        let plan = product.plan(tuned);
        // This takes the factor with fewer lines on the left, and so may find the transpose of `C`.
        if matches!(plan.kernel, Kernel::Vector(_)) && a.lines() > b.lines() {
            self.form.is_along = false;
            std::mem::swap(&mut self.place.lines, &mut self.place.len);
        }
        if plan.is_merged() {
            self.in_parts::<T, W, DEPTH>(plan, factors)
        } else {
            self.multiply::<T, W, DEPTH>(plan.kernel, factors)
        }
    }

    /// Leaves the parts of the sums in scratch memory, and then adds them up and finishes them.
    fn in_parts<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        Plan { kernel, parts }: Plan,
        factors: Factors<'_, T, W>,
    ) -> Result<()> {
        // Every kernel has sums for the padding, so all can write whole runs.
        let len = self.place.len.next_multiple_of(RUN as u32);
        let each = self.place.lines as usize * len as usize;
        let mut partials = self.queue.scratch::<S>(self.batches * parts * each)?;
        if let Kernel::Direct(size) = kernel
            && const { size_of::<T>() == 2 && !W::FORMAT.is_quantised }
        {
            let b = Factor {
                data: factors.b.data.cast()?,
                form: factors.b.form,
                place: factors.b.place,
            };
            let batch = (self.list, self.batches);
            direct::launch::<T>(
                self.queue,
                size,
                [factors.a, b],
                partials.as_slice_mut(),
                batch,
                parts,
            )?;
        } else {
            let unfinished = Job {
                queue: self.queue,
                c: partials.as_slice_mut(),
                form: Form {
                    is_along: true,
                    listed: None,
                    has_whole_runs: true,
                },
                place: Strided {
                    lines: self.place.lines,
                    len,
                    stride: len,
                    batch_stride: each,
                },
                reads_c: false,
                batches: self.batches,
                parts,
                part_step: Side::new::<T, W>(factors.b.form, factors.b.place).part_step(),
                list: self.list,
                extra: factors.a.data.slice(..0)?,
                finish: Finish {
                    alpha: S::from_f64(1.0),
                    beta: S::default(),
                    epilogue: Identity,
                },
            };
            unfinished.multiply::<T, W, DEPTH>(kernel, factors)?;
        }
        merge::gemm_merge::launch::<S, O, X, E>(
            self.queue,
            Grid::groups([each.div_ceil(merge::SUMS), 1, self.batches]),
            parts.min(merge::MOST_LOADS),
            self.form,
            self.reads_c,
            &partials,
            &mut self.c,
            &self.list,
            &self.extra,
            parts as u32,
            self.place,
            self.finish,
        )
    }

    fn multiply<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        self,
        kernel: Kernel,
        factors: Factors<'_, T, W>,
    ) -> Result<()> {
        let Factors { a, b, .. } = factors;
        let is_wide = a.lines() <= b.lines();
        match kernel {
            Kernel::Vector(team) if is_wide => self.vector::<T, T, W>(team, a, b),
            Kernel::Vector(team) => self.vector::<T, W, T>(team, b, a),
            Kernel::Scalar { squares } => self.scalar(squares, a, b),
            // No matrix unit takes wider types, and the constants spare rustc their kernels.
            _ if const { size_of::<T>() > 4 } => unreachable!("the choice needs matrix units"),
            Kernel::Staged(tile) => self.staged::<T, W, DEPTH>(tile, a, b),
            _ if const { size_of::<T>() == 4 } => unreachable!("only one kernel takes `tf32`"),
            Kernel::Large(tile) => self.large::<T, W, DEPTH>(tile, factors),
            Kernel::Direct(_) => unreachable!("it cannot finish its own sums"),
        }
    }

    fn forms<V: Pod, W: Pod>(&self, left: &Factor<'_, V>, right: &Factor<'_, W>) -> Forms {
        Forms {
            left: left.form,
            right: right.form,
            result: self.form,
            reads_c: self.reads_c,
            parts: self.parts,
            part_step: self.part_step,
        }
    }

    fn grid(&self, [x, y]: [usize; 2]) -> Grid {
        Grid::groups([x, y, self.batches * self.parts])
    }

    /// A packed factor, and the step between its matrices. One that the whole batch shares is
    /// packed once.
    fn pack<T: GemmInput, W: GemmWeights<T>, const DEPTH: usize>(
        &self,
        Factor { data, form, place }: Factor<'_, W>,
        panels: Panels,
        slack: usize,
    ) -> Result<(Scratch<T>, usize)> {
        let matrices = place.matrices(form, self.batches);
        let packed = packed::<T, W, DEPTH>(
            self.queue,
            (&data, form, place),
            (&self.list, matrices, None),
            panels,
            slack,
        )?;
        let each = panels.all(place.lines as usize, place.len as usize);
        Ok((packed, if matrices == 1 { 0 } else { each }))
    }

    fn large<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        tile: Tile,
        Factors { a, b, units }: Factors<'_, T, W>,
    ) -> Result<()> {
        let slack = |side: usize| tile.ahead * tile.steps * tile.fragments[side] * SIDE * DEPTH;
        let panels = tile.panels(self.queue.device().target());
        let (left, left_stride) = self.pack::<T, T, DEPTH>(a, panels[0], slack(0))?;
        let fresh;
        let (right, right_stride) = if units == Units::Packed {
            (b.data.cast()?, 0)
        } else {
            fresh = self.pack::<T, W, DEPTH>(b, panels[1], slack(1))?;
            (fresh.0.as_slice(), fresh.1)
        };
        let mends = W::FORMAT.is_quantised;
        let grid = self.grid(banded([tile.count(0, a.lines()), tile.count(1, b.lines())]));
        let k = a.place.len;
        let a = a.unpacked(mends, self.form)?;
        let b = b.unpacked(mends, self.form)?;
        large::gemm_large::launch::<T, W, O, X, E, DEPTH>(
            self.queue,
            grid,
            tile,
            panels,
            self.forms(&a, &b),
            mends,
            &left,
            &right,
            &a.data,
            &b.data,
            &mut self.c,
            &self.list,
            &self.extra,
            k,
            [left_stride, right_stride],
            [a.place, b.place],
            self.place,
            self.finish,
        )
    }

    fn staged<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        tile: staged::Tile,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let tiles = [
            a.lines().div_ceil(tile.lines(0)),
            b.lines().div_ceil(tile.lines(1)),
        ];
        staged::gemm_staged::launch::<T, W, O, X, E, DEPTH>(
            self.queue,
            self.grid(banded(tiles)),
            tile,
            self.forms(&a, &b),
            [
                T::FORMAT.grain(a.form, a.place),
                W::FORMAT.grain(b.form, b.place),
            ],
            W::FORMAT.is_quantised,
            &a.data,
            &b.data,
            &mut self.c,
            &self.list,
            &self.extra,
            [a.place, b.place],
            self.place,
            self.finish,
        )
    }

    fn vector<T: GemmInput<Sum = S>, V: GemmWeights<T>, W: GemmWeights<T>>(
        mut self,
        team: vector::Team,
        small: Factor<'_, V>,
        large: Factor<'_, W>,
    ) -> Result<()> {
        vector::gemm_vector::launch::<T, V, W, O, X, E>(
            self.queue,
            self.grid(team.grid(small.lines(), large.lines())),
            team,
            vector::LineForm {
                // Elements would round the weights of a quantised vector.
                grain: match team.grain(Side::new::<T, W>(large.form, large.place)) {
                    Grain::Element if V::FORMAT.is_quantised => Grain::Piece,
                    grain => grain,
                },
                fills_workgroups: W::FORMAT.is_quantised
                    && large.lines().is_multiple_of(vector::LINES),
            },
            self.forms(&small, &large),
            &small.data,
            &large.data,
            &mut self.c,
            &self.list,
            &self.extra,
            [small.place, large.place],
            self.place,
            self.finish,
            1.0,
        )
    }

    fn scalar<T: GemmInput<Sum = S>, W: GemmWeights<T>>(
        mut self,
        squares: usize,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let count = |lines: usize| lines.div_ceil(squares * scalar::SQUARE);
        let most = scalar::most_squares(Machine::of(self.queue.device()), size_of::<S>());
        scalar::gemm_scalar::launch::<T, W, O, X, E>(
            self.queue,
            self.grid([count(b.lines()), count(a.lines())]),
            squares,
            scalar::pitch_for(most),
            self.forms(&a, &b),
            &a.data,
            &b.data,
            &mut self.c,
            &self.list,
            &self.extra,
            [a.place, b.place],
            self.place,
            self.finish,
        )
    }
}
