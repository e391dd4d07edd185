//! Rewrites the operations on native matrices that Intel's compiler refuses, or would get wrong.
//! XMX is Intel's name for its matrix engines.
//!
//! That compiler has loads and stores for only some layouts, its accesses to buffers are right for
//! only some strides, and it converts no matrices ([`routines`]). What it lacks is *staged*: the
//! matrix passes through workgroup memory, and the lanes move its elements themselves. Before, on
//! `dg2`, which cannot load a left factor by columns:
//!
//! ```text
//! %0: a<f16, 8x16> = matrix.load p0[0] align 16 columnmajor(16)
//! matrix.store p2[0] align 16 rowmajor(32), %0
//! ```
//!
//! After, once `simplify` and `dead` have run:
//!
//! ```text
//! shared s0: 2048 bytes
//! var v0: i32
//! barrier.subgroup
//! %0: i32 = subgroup_id
//! %1: i32 = mul %0, 256                 // this subgroup's room
//! v0 = 0
//! loop '0 {
//!   %2: i32 = v0
//!   %3: bool = ult %2, 128
//!   if %3 {
//!   } else {
//!     break '0
//!   }
//!   %4: i32 = lane
//!   %5: i32 = add %2, %4                // the number of an element
//!   %6: bool = ult %5, 128
//!   if %6 {
//!     %7: i32 = ushr %5, 4              // its row
//!     %8: i32 = and %5, 15              // its column
//!     %9: i32 = mul %8, 16
//!     %10: i32 = mul %7, 2
//!     %11: i32 = add %9, %10
//!     %12: i16 = load p0[%11] align 2   // read by columns
//!     %13: i32 = mul %7, 32
//!     %14: i32 = add %1, %13
//!     %15: i32 = mul %8, 2
//!     %16: i32 = add %14, %15
//!     store s0[%16] align 2, %12        // written by rows
//!   }
//!   %17: i32 = add %2, 8
//!   v0 = %17
//! }
//! barrier.subgroup
//! %18: a<f16, 8x16> = matrix.load s0[%1] align 16 rowmajor(32)
//! matrix.store p2[0] align 16 rowmajor(32), %18
//! ```
//!
//! It needs every matrix to be native, so it follows `matrices`. It adds barriers, so it comes
//! before `faults`. It leaves no conversion of a matrix, and gives each matrix the type that it is
//! [`held`] in. It does nothing outside the Kernel dialect. It is for the cooperative encodings, and
//! [`columns`](super::columns) takes its place wherever that applies.

mod routines;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

pub use routines::{
    BLOCK_LANES, MAX_EXTENT, MIN_WIDTH, STRIDE_ALIGN, SURFACE_ALIGN, clips, fills, is_surface,
    prefetches,
};
use routines::{Direction, block_covers, has_layout};
use rustc_hash::FxHashMap;
use spirl_targets::{Component, Dialect, Target};

use super::matrices::{
    Coordinates, held,
    memory::{copy_matrix_access, dense, element},
};
use crate::{
    build::{Builder, Rebuild, Val, rebuild},
    ir::{
        Access, Builtin, Inst, Kernel, Layout, MatrixAccess, MatrixType, Op, Root, Scope, Shared,
        Type,
    },
};

/// The alignment that a routine needs where it uses no block message.
const WORD_ALIGN: u32 = 4;

pub fn run(kernel: &mut Kernel, target: &Target) {
    if target.dialect != Dialect::Kernel {
        return;
    }
    let Some(lanes) = kernel.subgroup_size else {
        return;
    };
    rebuild(kernel, |copy| {
        let pass = Stager {
            copy,
            b: copy.builder,
            target,
            lanes,
            scratch: RefCell::default(),
        };
        for var in &mut copy.builder.kernel_mut().vars {
            if let Type::Matrix(matrix) = &mut var.ty {
                *matrix = pass.held(*matrix);
            }
        }
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
    });
}

/// A matrix in memory, and its type there.
#[derive(Clone, Copy)]
struct Stored {
    memory: MatrixAccess,
    matrix: MatrixType,
}

/// A request for scratch memory that an instruction can load or store.
#[derive(Clone, Copy)]
struct Request {
    matrix: MatrixType,
    /// The layout to use if there is a routine for it.
    preferred: Layout,
    direction: Direction,
}

struct Stager<'a, 'b> {
    copy: &'a Rebuild<'b>,
    b: &'b Builder,
    target: &'a Target,
    /// The width of a subgroup.
    lanes: u32,
    /// Allocations of workgroup memory, by the bytes that each subgroup has of them.
    scratch: RefCell<FxHashMap<u32, Root>>,
}

/// Instructions.
impl<'b> Stager<'_, 'b> {
    fn held(&self, matrix: MatrixType) -> MatrixType {
        held(matrix, self.copy.old, self.target)
    }

    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        let b = self.b;
        let matrix_of = |value| copy.old.ty(value).matrix();
        match (&inst.op, inst.result.and_then(matrix_of)) {
            (&Op::MatrixLoad(old), Some(matrix)) => {
                let memory = copy_matrix_access(copy, old);
                copy.define(inst, self.load(Stored { memory, matrix }));
            }
            (&Op::MatrixStore(old, value), _) if let Some(matrix) = matrix_of(value) => {
                let memory = copy_matrix_access(copy, old);
                self.store(Stored { memory, matrix }, copy.val(value));
            }
            (&Op::Convert(_, value), Some(to)) if let Some(from) = matrix_of(value) => {
                copy.define(inst, self.convert(copy.val(value), from, to));
            }
            // The result takes the variable's new type.
            (&Op::Get { var, index }, Some(_)) => copy.define(inst, b.get(var, copy.val(index))),
            (&Op::MatrixSplat(value), Some(matrix)) if self.held(matrix) != matrix => {
                let features = &self.target.features;
                let wide = copy.val(value).widen_float(matrix.component, features);
                let ty = Type::Matrix(self.held(matrix));
                copy.define(inst, b.op(ty, Op::MatrixSplat(wide.id)));
            }
            _ => copy.copy(inst, &|inst| self.inst(inst)),
        }
    }

    /// Whether one instruction moves a matrix rightly. It may take a test at run time to know.
    fn is_direct(&self, Stored { memory, matrix }: Stored, direction: Direction) -> Val<'b> {
        let b = self.b;
        let has_routine =
            self.held(matrix) == matrix && has_layout(matrix, memory.layout, direction, self.lanes);
        let uses_block = self.lanes >= BLOCK_LANES && matches!(memory.access.root, Root::Buffer(_));
        if !uses_block {
            return b.bool(has_routine && memory.access.align >= WORD_ALIGN);
        }
        if !has_routine || memory.access.align < STRIDE_ALIGN {
            return b.bool(false);
        }
        block_covers(matrix, memory.layout, b.val(memory.stride))
    }

    fn load(&self, source: Stored) -> Val<'b> {
        let b = self.b;
        let held = self.held(source.matrix);
        let is_direct = self.is_direct(source, Direction::Load);
        let result = b.var(Type::Matrix(held), 1);
        let load = |memory| {
            let loaded = b.op(Type::Matrix(held), Op::MatrixLoad(memory));
            b.set(result, b.u32(0), loaded);
        };
        let load_staged = || {
            let [staged] = self.stage([Request {
                matrix: held,
                preferred: source.memory.layout,
                direction: Direction::Load,
            }]);
            self.move_elements(source, source.matrix.component, staged);
            b.effect(Op::Barrier(Scope::Subgroup));
            load(staged.memory);
        };
        b.either(is_direct, || load(source.memory), load_staged);
        b.get(result, b.u32(0))
    }

    fn store(&self, destination: Stored, value: Val<'b>) {
        let b = self.b;
        let is_direct = self.is_direct(destination, Direction::Store);
        let store = |memory| b.effect(Op::MatrixStore(memory, value.id));
        let store_staged = || {
            let [staged] = self.stage([Request {
                matrix: self.held(destination.matrix),
                preferred: destination.memory.layout,
                direction: Direction::Store,
            }]);
            store(staged.memory);
            b.effect(Op::Barrier(Scope::Subgroup));
            self.move_elements(staged, destination.matrix.component, destination);
        };
        b.either(is_direct, || store(destination.memory), store_staged);
    }

    fn convert(&self, value: Val<'b>, from: MatrixType, to: MatrixType) -> Val<'b> {
        let b = self.b;
        // A short accumulator that is held in `f32` is already its own widening.
        if self.held(from).component == to.component {
            return value;
        }
        let request = |matrix, direction| Request {
            matrix: self.held(matrix),
            preferred: Layout::RowMajor,
            direction,
        };
        let [source, result] = self.stage([
            request(from, Direction::Store),
            request(to, Direction::Load),
        ]);
        b.effect(Op::MatrixStore(source.memory, value.id));
        b.effect(Op::Barrier(Scope::Subgroup));
        self.move_elements(source, to.component, result);
        b.effect(Op::Barrier(Scope::Subgroup));
        b.op(Type::Matrix(result.matrix), Op::MatrixLoad(result.memory))
    }
}

/// Staging.
impl<'b> Stager<'_, 'b> {
    /// Room for dense matrices, side by side, which is this subgroup's own.
    fn stage<const N: usize>(&self, requests: [Request; N]) -> [Stored; N] {
        let b = self.b;
        let bytes: u32 = requests.iter().map(|request| request.matrix.bytes()).sum();
        let root = *self.scratch.borrow_mut().entry(bytes).or_insert_with(|| {
            let subgroups = self.copy.old.invocations() / self.lanes;
            let allocation = Shared::new(bytes * subgroups, b.at.get());
            b.kernel_mut().add_shared(allocation)
        });

        // Whatever last used the room must be done with it.
        b.effect(Op::Barrier(Scope::Subgroup));
        let mut next = b.op(Type::I32, Op::Builtin(Builtin::SubgroupId)) * u64::from(bytes);
        requests.map(|request| {
            let matrix = request.matrix;
            let start = Access {
                root,
                offset: next.id,
                align: Access::MAX_ALIGN,
                guard: None,
            };
            next = next + u64::from(matrix.bytes());
            let memory = dense(b, start, matrix, self.usable_layout(request));
            Stored { memory, matrix }
        })
    }

    fn usable_layout(&self, request: Request) -> Layout {
        [request.preferred, Layout::RowMajor]
            .into_iter()
            .find(|&layout| has_layout(request.matrix, layout, request.direction, self.lanes))
            .unwrap_or(Layout::ColumnMajor)
    }

    /// Has the lanes copy a matrix, and round its elements to `rounding` on the way. They do it in
    /// a loop, to keep the code short.
    fn move_elements(&self, from: Stored, rounding: Component, to: Stored) {
        let b = self.b;
        let columns = u64::from(from.matrix.columns);
        let count = from.matrix.elements();
        b.count(b.u32(0), b.u32(count), self.lanes.into(), |first| {
            let number = first + b.op(Type::I32, Op::Builtin(Builtin::Lane));
            b.when(number.ult(u64::from(count)), || {
                let at = Coordinates {
                    row: number / columns,
                    column: number % columns,
                };
                let load = Op::Load(element(from.memory, from.matrix, at));
                let loaded = b.op(Type::of(from.matrix.component), load);
                let rounded = self.convert_element(loaded, from.matrix.component, rounding);
                let stored = self.convert_element(rounded, rounding, to.matrix.component);
                b.effect(Op::Store(element(to.memory, to.matrix, at), stored.id));
            });
        });
    }

    fn convert_element(&self, value: Val<'b>, from: Component, to: Component) -> Val<'b> {
        if from == to {
            return value;
        }
        let features = &self.target.features;
        value.widen_float(from, features).narrow_float(to, features)
    }
}
