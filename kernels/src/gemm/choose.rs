//! Picks the kernel and the tile that suit a checked product and its device, and launches it.

use spirl::{DeviceKind, MatrixElement, MatrixShape, Result, Slice, SliceMut, prelude::*};

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights,
    large::{self, Tile},
    operand::{Finish, Form, Forms, SIDE, Strided},
    pack::{Panels, packed},
    scalar, skinny, vector,
};

/// About as many workgroups as keep a large GPU busy. Vulkan has no portable way to ask.
const ENOUGH_WORKGROUPS: usize = 120;

/// Room enough for the arguments of a kernel that takes its factors both packed and as they are
/// stored.
const MENDING_ARGUMENT_BYTES: u32 = 256;

/// From the fastest, where there is work enough, to the finest.
const TILES: [Tile; 4] = [
    Tile {
        subgroups: [4, 2],
        fragments: [4, 4],
        ahead: 2,
    },
    Tile {
        subgroups: [2, 2],
        fragments: [4, 4],
        ahead: 2,
    },
    Tile {
        subgroups: [4, 2],
        fragments: [2, 2],
        ahead: 4,
    },
    Tile {
        subgroups: [2, 2],
        fragments: [2, 2],
        ahead: 4,
    },
];

/// One factor: its buffer, and where it lies there.
pub type Factor<'a, W> = (Slice<'a, W>, Form, Strided);

/// Everything about a product but its factors.
pub struct Job<'a, Q, S, O, X, E> {
    pub queue: &'a Q,
    pub c: SliceMut<'a, O>,
    pub result: (Form, Strided),
    pub reads_c: bool,
    pub batches: usize,
    pub list: Slice<'a, [usize; 3]>,
    pub extra: Slice<'a, X>,
    pub finish: Finish<S, E>,
}

/// Whether a target's matrix units multiply fragments of `T`.
pub fn has_matrices<T: GemmInput>(target: &Target) -> bool {
    let (input, sum) = (T::COMPONENT, <T::Sum as MatrixElement>::COMPONENT);
    let depth = (32 / size_of::<T>()).max(16) as u32;
    let fits = |shape: &MatrixShape| {
        (shape.a, shape.b, shape.accumulator) == (input, input, sum)
            && shape
                .subgroup_size
                .is_none_or(|lanes| lanes == target.subgroup_size)
            && [(16, shape.m), (16, shape.n), (depth, shape.k)]
                .iter()
                .all(|&(side, part)| side.is_multiple_of(part))
    };
    size_of::<T>() < 4 && target.matrices.iter().any(fits)
}

/// Whether a weight may lie beyond the range of the `T` that matrix units take it as.
fn may_overflow<T: GemmInput, W: GemmWeights<T>>() -> bool {
    W::BLOCK > 1 && T::COMPONENT == f16::COMPONENT
}

/// A packed factor as it is stored, for a kernel that `mends`. Any other gets an empty one in the
/// form `blank`, and so is compiled once for every form and alignment.
fn unpacked<W: Pod>(factor: Factor<'_, W>, mends: bool, blank: Form) -> Result<Factor<'_, W>> {
    Ok(if mends {
        factor
    } else {
        (factor.0.slice(..0)?, blank, Strided::default())
    })
}

impl<Q: Queue, S: super::sealed::Sum, O: GemmOutput<S>, X: Pod + DeviceType, E: Epilogue<S, X>>
    Job<'_, Q, S, O, X, E>
{
    pub fn launch<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let (m, n) = (a.2.lines as usize, b.2.lines as usize);
        let few = m.min(n);
        let target = self.queue.device().target();
        let has_room =
            !may_overflow::<T, W>() || target.limits.argument_bytes >= MENDING_ARGUMENT_BYTES;
        let has_matrices = has_matrices::<T>(target) && has_room;
        let is_vector = a.1.is_along && b.1.is_along && few <= if has_matrices { 1 } else { 4 };
        let is_skinny = has_matrices && few <= skinny::MOST * SIDE && m.max(n) >= 8 * few;
        if !is_vector && !is_skinny {
            return if has_matrices {
                self.large::<T, W, DEPTH>(a, b)
            } else {
                self.scalar(a, b)
            };
        }
        if m <= n {
            return if is_vector {
                self.vector::<T, T, W>(a, b)
            } else {
                self.skinny::<T, T, W, DEPTH>(a, b)
            };
        }
        let (form, result) = self.result;
        self.result = (
            Form {
                is_along: false,
                ..form
            },
            Strided {
                lines: result.len,
                len: result.lines,
                ..result
            },
        );
        if is_vector {
            self.vector::<T, W, T>(b, a)
        } else {
            self.skinny::<T, W, T, DEPTH>(b, a)
        }
    }

    fn forms<V, W>(&self, a: &Factor<'_, V>, b: &Factor<'_, W>) -> Forms {
        Forms([a.1, b.1, self.result.0], self.reads_c)
    }

    /// A packed factor, and the step between its matrices. One that the whole batch shares is
    /// packed once.
    fn pack<T: GemmInput, W: GemmWeights<T>, const DEPTH: usize>(
        &self,
        (data, form, factor): Factor<'_, W>,
        panels: Panels,
        slack: usize,
    ) -> Result<(spirl::Scratch<T>, usize)> {
        let batches = if form.listed.is_none() && factor.batch_stride == 0 {
            1
        } else {
            self.batches
        };
        let packed = packed::<T, W, DEPTH>(
            self.queue,
            (&data, form, factor),
            (&self.list, batches, None),
            panels,
            slack,
        )?;
        Ok((
            packed,
            if batches == 1 {
                0
            } else {
                panels.all(factor.lines as usize, factor.len as usize)
            },
        ))
    }

    fn large<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let count =
            |tile: &Tile| tile.count(0, a.2.lines as usize) * tile.count(1, b.2.lines as usize);
        // A narrow subgroup has too few registers for a large tile.
        let suits = |tile: &&Tile| {
            count(tile) * self.batches >= ENOUGH_WORKGROUPS
                && (tile.fragments[0] <= 2 || self.queue.device().target().subgroup_size >= 32)
        };
        let tile = *TILES.iter().find(suits).unwrap_or(&TILES[TILES.len() - 1]);
        let slack = |side: usize| tile.ahead * large::STEPS * tile.fragments[side] * SIDE * DEPTH;
        let left = self.pack::<T, T, DEPTH>(a, tile.panels(0), slack(0))?;
        let right = self.pack::<T, W, DEPTH>(b, tile.panels(1), slack(1))?;
        let mends = may_overflow::<T, W>();
        let grid = Grid::groups([count(&tile), 1, self.batches]);
        let k = a.2.len;
        let a = unpacked(a, mends, self.result.0)?;
        let b = unpacked(b, mends, self.result.0)?;
        large::gemm_large::launch::<T, W, O, X, E, DEPTH>(
            self.queue,
            grid,
            tile,
            self.forms(&a, &b),
            mends,
            &left.0,
            &right.0,
            &a.0,
            &b.0,
            &mut self.c,
            &self.list,
            &self.extra,
            k,
            [left.1, right.1],
            [a.2, b.2],
            self.result.1,
            self.finish,
        )
    }

    fn skinny<T: GemmInput<Sum = S>, V: GemmWeights<T>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        small: Factor<'_, V>,
        large: Factor<'_, W>,
    ) -> Result<()> {
        let panels = Panels {
            is_left: true,
            fragments: (small.2.lines as usize).div_ceil(SIDE).next_power_of_two(),
        };
        let (left, batch_stride) = self.pack::<T, V, DEPTH>(small, panels, 0)?;
        let mends = may_overflow::<T, V>() || may_overflow::<T, W>();
        let small = unpacked(small, mends, large.1)?;
        skinny::gemm_skinny::launch::<T, V, W, O, X, E, DEPTH>(
            self.queue,
            Grid::groups([(large.2.lines as usize).div_ceil(SIDE), 1, self.batches]),
            panels,
            self.forms(&small, &large),
            mends,
            &left,
            &small.0,
            &large.0,
            &mut self.c,
            &self.list,
            &self.extra,
            batch_stride,
            [small.2, large.2],
            self.result.1,
            self.finish,
        )
    }

    fn vector<T: GemmInput<Sum = S>, V: GemmWeights<T>, W: GemmWeights<T>>(
        mut self,
        small: Factor<'_, V>,
        large: Factor<'_, W>,
    ) -> Result<()> {
        let each = W::DOT * self.queue.device().target().subgroup_size as usize;
        vector::gemm_vector::launch::<T, V, W, O, X, E>(
            self.queue,
            Grid::groups([
                (large.2.lines as usize).div_ceil(vector::LINES),
                small.2.lines as usize,
                self.batches,
            ]),
            (large.2.len as usize)
                .div_ceil(each)
                .next_power_of_two()
                .min(4),
            vector::BlockForm::new(W::BLOCK, large.1, large.2),
            self.forms(&small, &large),
            &small.0,
            &large.0,
            &mut self.c,
            &self.list,
            &self.extra,
            [small.2, large.2],
            self.result.1,
            self.finish,
            1.0,
        )
    }

    fn scalar<T: GemmInput<Sum = S>, W: GemmWeights<T>>(
        mut self,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let grid = |squares: usize| {
            [b.2, a.2].map(|factor| (factor.lines as usize).div_ceil(squares * scalar::SQUARE))
        };
        let is_large = grid(2).iter().product::<usize>() * self.batches >= ENOUGH_WORKGROUPS;
        let squares = if is_large && self.queue.device().info().kind != DeviceKind::Cpu {
            2
        } else {
            1
        };
        let [across, down] = grid(squares);
        scalar::gemm_scalar::launch::<T, W, O, X, E>(
            self.queue,
            Grid::groups([across, down, self.batches]),
            squares,
            self.forms(&a, &b),
            &a.0,
            &b.0,
            &mut self.c,
            &self.list,
            &self.extra,
            [a.2, b.2],
            self.result.1,
            self.finish,
        )
    }
}
