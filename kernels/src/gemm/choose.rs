//! Picks the kernel and the tile that suit a checked product and its device, and launches it.

use spirl::{DeviceKind, MatrixElement, MatrixShape, Result, Slice, SliceMut, prelude::*};

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights,
    large::{self, Tile},
    operand::{Finish, Form, Forms, SIDE, Strided},
    pack::{BLOCK, packed},
    scalar, skinny, vector,
};
use crate::packing::Panels;

/// About as many workgroups as keep a large GPU busy. Vulkan has no portable way to ask.
const ENOUGH_WORKGROUPS: usize = 120;

/// The workgroup memory that the products on matrix units need, with room for what a compiler adds.
const MATRIX_SHARED_BYTES: u32 = 32 << 10;

/// From the fastest, where there is work enough, to the finest. Then come those for few registers.
const TILES: [Tile; 6] = [
    Tile {
        subgroups: [4, 2],
        fragments: [4, 4],
        steps: 2,
        ahead: 2,
    },
    Tile {
        subgroups: [2, 2],
        fragments: [4, 4],
        steps: 2,
        ahead: 2,
    },
    Tile {
        subgroups: [4, 2],
        fragments: [2, 2],
        steps: 2,
        ahead: 4,
    },
    Tile {
        subgroups: [2, 2],
        fragments: [2, 2],
        steps: 2,
        ahead: 4,
    },
    Tile {
        subgroups: [4, 2],
        fragments: [1, 2],
        steps: 2,
        ahead: 4,
    },
    Tile {
        subgroups: [2, 4],
        fragments: [1, 1],
        steps: 2,
        ahead: 4,
    },
];

/// The tile for a small product, unless the device lacks the registers for it.
const FINEST_TILE: usize = 3;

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
    multiplies_rows::<T>(target, SIDE as u32)
}

/// The same, where the left factor has only this many rows.
pub fn multiplies_rows<T: GemmInput>(target: &Target, rows: u32) -> bool {
    let (input, sum) = (T::COMPONENT, <T::Sum as MatrixElement>::COMPONENT);
    let depth = (32 / size_of::<T>()).max(16) as u32;
    let fits = |shape: &MatrixShape| {
        (shape.a, shape.b, shape.accumulator) == (input, input, sum)
            && shape
                .subgroup_size
                .is_none_or(|lanes| lanes == target.subgroup_size)
            && [(rows, shape.m), (16, shape.n), (depth, shape.k)]
                .iter()
                .all(|&(side, part)| side.is_multiple_of(part))
    };
    size_of::<T>() < 4
        && target.limits.shared_bytes >= MATRIX_SHARED_BYTES
        && target.matrices.iter().any(fits)
}

/// The 32-bit registers that the lanes of a subgroup have between them, in a workgroup of eight.
pub fn subgroup_registers(target: &Target) -> usize {
    let lanes = target.subgroup_size;
    (target.registers.each(lanes, 8) * lanes) as usize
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
        let has_matrices = has_matrices::<T>(target);
        let is_vector = a.1.is_along && b.1.is_along && few <= if has_matrices { 1 } else { 4 };
        let most_lines = skinny::most_lines(subgroup_registers(target));
        let is_skinny = has_matrices && few <= most_lines && m.max(n) >= 8 * few;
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
        let target = self.queue.device().target();
        // A quarter of the registers is left for addresses, and for the driver.
        let room = subgroup_registers(target) / 4 * 3;
        let suits = |&(index, tile): &(usize, &Tile)| {
            let is_fine = index >= FINEST_TILE || count(tile) * self.batches >= ENOUGH_WORKGROUPS;
            is_fine && tile.words() <= room
        };
        let found = TILES.iter().enumerate().find(suits);
        let mut tile = found.map_or(TILES[TILES.len() - 1], |(_, &tile)| tile);
        // A panel of one fragment has wide rows only if a trip takes four.
        if Panels::wants_wide_rows(target) && tile.fragments.contains(&1) {
            tile.steps = BLOCK / DEPTH;
        }
        let slack = |side: usize| tile.ahead * tile.steps * tile.fragments[side] * SIDE * DEPTH;
        let panels = [0, 1]
            .map(|side| Panels::in_trips(target, side == 0, tile.fragments[side], tile.steps));
        let left = self.pack::<T, T, DEPTH>(a, panels[0], slack(0))?;
        let right = self.pack::<T, W, DEPTH>(b, panels[1], slack(1))?;
        let mends = may_overflow::<T, W>();
        let grid = Grid::groups([count(&tile), 1, self.batches]);
        let k = a.2.len;
        let a = unpacked(a, mends, self.result.0)?;
        let b = unpacked(b, mends, self.result.0)?;
        large::gemm_large::launch::<T, W, O, X, E, DEPTH>(
            self.queue,
            grid,
            tile,
            panels,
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
            // Its subgroups start at odd steps too.
            is_abreast: false,
        };
        let (left, batch_stride) = self.pack::<T, V, DEPTH>(small, panels, 0)?;
        let mends = may_overflow::<T, V>() || may_overflow::<T, W>();
        let small = unpacked(small, mends, large.1)?;
        let registers = subgroup_registers(self.queue.device().target());
        skinny::gemm_skinny::launch::<T, V, W, O, X, E, DEPTH>(
            self.queue,
            Grid::groups([(large.2.lines as usize).div_ceil(SIDE), 1, self.batches]),
            panels,
            skinny::slab(registers, large.1),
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
        let device = self.queue.device();
        let has_room = device.target().limits.shared_bytes as usize >= scalar::MOST_SHARED_BYTES;
        let most = if has_room { 2 } else { 1 };
        let is_gpu = device.info().kind != DeviceKind::Cpu;
        let has_registers = subgroup_registers(device.target()) >= scalar::MOST_REGISTERS;
        let squares = if is_large && is_gpu && has_registers {
            most
        } else {
            1
        };
        let [across, down] = grid(squares);
        scalar::gemm_scalar::launch::<T, W, O, X, E>(
            self.queue,
            Grid::groups([across, down, self.batches]),
            squares,
            scalar::pitch_for(most),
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
