//! Picks the kernel and the tile that suit a checked product and its device, and launches it.

use spirl::{DeviceKind, MatrixShape, Result, Slice, SliceMut, prelude::*};

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights,
    large::{self, Tile},
    operand::{Finish, Form, Forms, SIDE, Strided},
    pack::{Panels, packed},
    scalar, skinny, vector,
};

/// About as many workgroups as keep a large GPU busy. Vulkan has no portable way to ask.
const ENOUGH_WORKGROUPS: usize = 120;

/// From the fastest, where there is work enough, to the finest.
const TILES: [Tile; 4] = [
    Tile { subgroups: [4, 2], fragments: [4, 4], ahead: 2 },
    Tile { subgroups: [2, 2], fragments: [4, 4], ahead: 2 },
    Tile { subgroups: [4, 2], fragments: [2, 2], ahead: 4 },
    Tile { subgroups: [2, 2], fragments: [2, 2], ahead: 4 },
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
    let (input, sum) = (T::COMPONENT, <T::Sum as spirl::MatrixElement>::COMPONENT);
    let depth = (32 / size_of::<T>()).max(16) as u32;
    let fits = |shape: &MatrixShape| {
        (shape.a, shape.b, shape.accumulator) == (input, input, sum)
            && shape.subgroup_size.is_none_or(|lanes| lanes == target.subgroup_size)
            && [(16, shape.m), (16, shape.n), (depth, shape.k)].iter().all(|&(side, part)| side.is_multiple_of(part))
    };
    size_of::<T>() < 4 && target.matrices.iter().any(fits)
}

impl<Q: Queue, S: super::sealed::Sum, O: GemmOutput<S>, X: Pod + DeviceType, E: Epilogue<S, X>> Job<'_, Q, S, O, X, E> {
    pub fn launch<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let (m, n) = (a.2.lines as usize, b.2.lines as usize);
        let (few, has_matrices) = (m.min(n), has_matrices::<T>(self.queue.device().target()));
        let is_vector = a.1.is_along && b.1.is_along && few <= if has_matrices { 1 } else { 4 };
        let is_skinny = has_matrices && few <= skinny::MOST * SIDE && m.max(n) >= 8 * few;
        if !is_vector && !is_skinny {
            return if has_matrices { self.large::<T, W, DEPTH>(a, b) } else { self.scalar(a, b) };
        }
        if m <= n {
            return if is_vector { self.vector::<T, T, W>(a, b) } else { self.skinny::<T, T, W, DEPTH>(a, b) };
        }
        let (form, result) = self.result;
        self.result = (Form { is_along: false, ..form }, Strided { lines: result.len, len: result.lines, ..result });
        if is_vector { self.vector::<T, W, T>(b, a) } else { self.skinny::<T, W, T, DEPTH>(b, a) }
    }

    fn forms<V, W>(&self, a: &Factor<'_, V>, b: &Factor<'_, W>) -> Forms {
        Forms([a.1, b.1, self.result.0], self.reads_c)
    }

    /// A packed factor, and the step between its matrices. One that the whole batch shares is packed once.
    fn pack<T: GemmInput, W: GemmWeights<T>, const DEPTH: usize>(
        &self,
        (data, form, factor): Factor<'_, W>,
        panels: Panels,
        slack: usize,
    ) -> Result<(spirl::Scratch<T>, usize)> {
        let batches = if form.listed.is_none() && factor.batch_stride == 0 { 1 } else { self.batches };
        let packed =
            packed::<T, W, DEPTH>(self.queue, (&data, form, factor), (&self.list, batches, None), panels, slack)?;
        Ok((packed, if batches == 1 { 0 } else { panels.all(factor.lines as usize, factor.len as usize) }))
    }

    fn large<T: GemmInput<Sum = S>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        a: Factor<'_, T>,
        b: Factor<'_, W>,
    ) -> Result<()> {
        let count = |tile: &Tile| tile.count(0, a.2.lines as usize) * tile.count(1, b.2.lines as usize);
        // A narrow subgroup has too few registers for a large tile.
        let suits = |tile: &&Tile| {
            count(tile) * self.batches >= ENOUGH_WORKGROUPS
                && (tile.fragments[0] <= 2 || self.queue.device().target().subgroup_size >= 32)
        };
        let tile = *TILES.iter().find(suits).unwrap_or(&TILES[TILES.len() - 1]);
        let slack = |side: usize| tile.ahead * large::STEPS * tile.fragments[side] * SIDE * DEPTH;
        let left = self.pack::<T, T, DEPTH>(a, tile.panels(0), slack(0))?;
        let right = self.pack::<T, W, DEPTH>(b, tile.panels(1), slack(1))?;
        // The packed factors have one form, whatever they came from.
        let forms = Forms([self.result.0; 3], self.reads_c);
        large::gemm_large::launch::<T, O, X, E, DEPTH>(
            self.queue,
            Grid::groups([count(&tile), 1, self.batches]),
            tile,
            forms,
            &left.0,
            &right.0,
            &mut self.c,
            &self.list,
            &self.extra,
            a.2.len,
            [left.1, right.1],
            self.result.1,
            self.finish,
        )
    }

    fn skinny<T: GemmInput<Sum = S>, V: GemmWeights<T>, W: GemmWeights<T>, const DEPTH: usize>(
        mut self,
        small: Factor<'_, V>,
        large: Factor<'_, W>,
    ) -> Result<()> {
        let panels = Panels { is_left: true, fragments: (small.2.lines as usize).div_ceil(SIDE).next_power_of_two() };
        let (left, batch_stride) = self.pack::<T, V, DEPTH>(small, panels, 0)?;
        skinny::gemm_skinny::launch::<T, W, O, X, E, DEPTH>(
            self.queue,
            Grid::groups([(large.2.lines as usize).div_ceil(SIDE), 1, self.batches]),
            panels,
            self.forms(&large, &large),
            &left,
            &large.0,
            &mut self.c,
            &self.list,
            &self.extra,
            batch_stride,
            large.2,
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
            Grid::groups([(large.2.lines as usize).div_ceil(vector::LINES), small.2.lines as usize, self.batches]),
            (large.2.len as usize).div_ceil(each).next_power_of_two().min(4),
            W::BLOCK > 1 && large.0.len().is_multiple_of(2),
            self.forms(&small, &large),
            &small.0,
            &large.0,
            &mut self.c,
            &self.list,
            &self.extra,
            [small.2, large.2],
            self.result.1,
            self.finish,
        )
    }

    fn scalar<T: GemmInput<Sum = S>, W: GemmWeights<T>>(mut self, a: Factor<'_, T>, b: Factor<'_, W>) -> Result<()> {
        let grid = |squares: usize| [b.2, a.2].map(|factor| (factor.lines as usize).div_ceil(squares * scalar::SQUARE));
        let is_large = grid(2).iter().product::<usize>() * self.batches >= ENOUGH_WORKGROUPS;
        let squares = if is_large && self.queue.device().info().kind != DeviceKind::Cpu { 2 } else { 1 };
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
