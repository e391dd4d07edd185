//! Loops over the parts of a matrix, for a driver that is slow to compile.
//!
//! A CPU's driver turns each instruction on a native matrix into hundreds of its own, and then
//! takes far more than linear time over them. So there an operation is one instruction in a loop,
//! on an array of parts. The parts are read out of the array afterwards, as the rest of the pass
//! expects. If only other loops use them, those take the array itself, and `dead` drops the reads.

use spirl_targets::TargetInternals;

use super::{Legalise, Parts, emulated::array_of, tiled::Grid};
use crate::{
    build::Val,
    ir::{Op, Type, Var},
};

/// The most instructions for one operation that such a driver gets unrolled.
const MOST_UNROLLED: u32 = 2;

/// The most registers of an emulated matrix that it gets unrolled.
const MOST_UNROLLED_REGISTERS: u32 = 32;

impl<'b> Legalise<'_, 'b> {
    /// Whether so many instructions are better written as a loop.
    pub fn rolls(&self, count: u32) -> bool {
        self.target.quirks().compiles_slowly && count > MOST_UNROLLED
    }

    /// The same for the registers of an emulated matrix, each of which takes far less code.
    pub fn rolls_registers(&self, count: u32) -> bool {
        self.target.quirks().compiles_slowly && count > MOST_UNROLLED_REGISTERS
    }

    /// Runs `body` on each `I32` below `count`, in a loop that the driver must not unroll again.
    pub fn in_loop(&self, count: u32, body: impl FnOnce(Val<'b>)) {
        let b = self.b;
        b.kernel_mut().stays_rolled = true;
        b.count(b.u32(0), b.u32(count), 1, body);
    }

    /// An array that holds these parts, and must not be set.
    pub fn as_array(&self, parts: &[Val<'b>]) -> Var {
        let ids: Vec<_> = parts.iter().map(|part| part.id).collect();
        let known = self.arrays.borrow().get(&ids).copied();
        known.unwrap_or_else(|| array_of(self.b, parts[0].ty(), parts))
    }

    /// The parts, of type `ty`, that `part` gives for each index below `count`.
    pub fn make_in_loop(
        &self,
        ty: Type,
        count: u32,
        part: impl FnOnce(Val<'b>) -> Val<'b>,
    ) -> Parts<'b> {
        let b = self.b;
        let array = b.var(ty, count);
        self.in_loop(count, |index| b.set(array, index, part(index)));
        let parts: Vec<_> = (0..count).map(|i| b.get(array, b.u32(i))).collect();
        let ids = parts.iter().map(|part| part.id).collect();
        self.arrays.borrow_mut().insert(ids, array);
        parts
    }

    /// Like [`Legalise::multiply_tiled`].
    pub fn multiply_in_loops(
        &self,
        left: &[Val<'b>],
        right: &[Val<'b>],
        sums: &[Val<'b>],
        grid: Grid,
    ) -> Parts<'b> {
        let b = self.b;
        let across = u64::from(grid.across);
        let depth = left.len() as u32 / grid.down;
        let [left, right] = [left, right].map(|parts| self.as_array(parts));
        let is_splat = sums.iter().all(|part| part.id == sums[0].id);
        let addends = (!is_splat).then(|| self.as_array(sums));
        self.make_in_loop(Type::Matrix(grid.native), grid.len(), |part| {
            let sum = b.local(addends.map_or(sums[0], |addends| b.get(addends, part)));
            self.in_loop(depth, |k| {
                let x = b.get(left, part / across * u64::from(depth) + k);
                let y = b.get(right, k * across + part % across);
                let product = Op::MatrixMulAdd([x.id, y.id, sum.get().id]);
                sum.set(b.op(Type::Matrix(grid.native), product));
            });
            sum.get()
        })
    }
}
