//! Rewrites the operations on native matrices that Intel's compiler refuses, or would get wrong.
//!
//! It has loads and stores for only some layouts, its loads from buffers hold for only some
//! strides, and it converts no matrices. What it lacks goes through workgroup memory, where the
//! lanes move the elements themselves.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use spirl_targets::{Capability, Component, Dialect, Target};

use crate::{
    build::{Rebuild, Val, rebuild},
    ir::{
        Access, Builtin, Inst, Kernel, Layout, MatrixType, Op, Role, Root, Scope, Shared, Tile,
        Type, Value,
    },
};

/// From this width on, a tile of a buffer moves in one two-dimensional block message.
const BLOCK_LANES: u32 = 16;

/// The greatest pitch of such a message.
const LONGEST_STRIDE: u64 = 1 << 24;

/// The type that holds a matrix. A 16-bit accumulator that the engines lack is an `f32` one,
/// already rounded, so that a cast of a product's result does not have the whole product emulated.
pub fn held(matrix: MatrixType, kernel: &Kernel, target: &Target) -> MatrixType {
    let is_lacking = target.dialect == Dialect::Kernel
        && (matrix.role, matrix.component.bytes()) == (Role::Accumulator, 2)
        && !super::matrices::accumulates(kernel, target, matrix.component);
    if is_lacking {
        MatrixType {
            component: Component::F32,
            ..matrix
        }
    } else {
        matrix
    }
}

/// Whether the compiler has a routine to load or to store a layout.
fn has_layout(matrix: MatrixType, layout: Layout, stores: bool, lanes: u32) -> bool {
    let bytes = matrix.component.bytes();
    match (matrix.role, layout) {
        (Role::A, Layout::ColumnMajor) => lanes >= BLOCK_LANES && matrix.rows == 8 && bytes < 4,
        (Role::B, Layout::ColumnMajor) => bytes < 4,
        (Role::B, Layout::RowMajor) => !(stores && bytes == 1 && lanes < BLOCK_LANES),
        (Role::Accumulator, Layout::ColumnMajor) => bytes == 4 && matrix.rows <= 8,
        _ => true,
    }
}

/// Whether it has a checked fill for a native type.
pub fn fills(part: MatrixType, target: &Target, lanes: u32) -> bool {
    let is_half_sum = (part.role, part.component.bytes()) == (Role::Accumulator, 2);
    lanes == BLOCK_LANES
        && part.rows.is_multiple_of(8)
        && !is_half_sum
        && !target.capabilities.contains(&Capability::JointMatrixINTEL)
}

/// Whether it has a checked load or store.
pub fn clips(part: MatrixType, layout: Layout, stores: bool, target: &Target, lanes: u32) -> bool {
    fills(part, target, lanes)
        && layout == Layout::RowMajor
        && (!stores || part.role == Role::Accumulator)
}

/// Whether a matrix is a surface that block messages can address. All but `lines` are `I64` numbers
/// of bytes.
pub fn is_surface<'b>(
    address: Val<'b>,
    stride: Val<'b>,
    lines: Val<'b>,
    [len, position]: [Val<'b>; 2],
) -> Val<'b> {
    let is_aligned = (address & 63 | stride & 15 | (len | position) & 3).eq(0);
    is_aligned
        & !len.ult(64)
        & len.ule(stride)
        & stride.ule(LONGEST_STRIDE)
        & (lines - 1).ult(LONGEST_STRIDE)
}

/// Whether it can prefetch a tile of so many lines of so many bytes.
pub fn prefetches(lines: u32, bytes: u32, lanes: u32) -> bool {
    lanes == BLOCK_LANES && lines.is_power_of_two() && lines <= 32 && [32, 64].contains(&bytes)
}

pub fn run(kernel: &mut Kernel, target: &Target) {
    let Some(lanes) = kernel
        .subgroup_size
        .filter(|_| target.dialect == Dialect::Kernel)
    else {
        return;
    };
    rebuild(kernel, |copy| {
        for var in &mut copy.builder.kernel_mut().vars {
            if let Type::Matrix(matrix) = &mut var.ty {
                *matrix = held(*matrix, copy.old, target);
            }
        }
        let pass = Stager {
            copy,
            target,
            lanes,
            scratch: RefCell::default(),
        };
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
    });
}

struct Stager<'a, 'b> {
    copy: &'a Rebuild<'b>,
    target: &'a Target,
    lanes: u32,
    /// Workgroup memory, by the bytes that each subgroup has of it.
    scratch: RefCell<FxHashMap<u32, u32>>,
}

impl<'b> Stager<'_, 'b> {
    fn matrix(&self, value: Value) -> Option<MatrixType> {
        if let Type::Matrix(matrix) = self.copy.old.ty(value) {
            Some(matrix)
        } else {
            None
        }
    }

    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        let result = inst.result.and_then(|result| self.matrix(result));
        let tile = |old: Tile| Tile {
            access: copy.access(old.access),
            stride: copy.val(old.stride).id,
            ..old
        };
        match (&inst.op, result) {
            (&Op::MatrixLoad(old), Some(matrix)) => copy.define(inst, self.load(tile(old), matrix)),
            (&Op::MatrixStore(old, value), _) if let Some(matrix) = self.matrix(value) => {
                self.store(tile(old), matrix, copy.val(value));
            }
            (&Op::Convert(_, value), Some(to)) if let Some(from) = self.matrix(value) => {
                copy.define(inst, self.convert(copy.val(value), from, to));
            }
            (&Op::Get { var, index }, Some(_)) => {
                copy.define(inst, copy.builder.get(var, copy.val(index)))
            }
            (&Op::MatrixSplat(value), Some(matrix))
                if held(matrix, self.copy.old, self.target) != matrix =>
            {
                let splat = Op::MatrixSplat(
                    copy.val(value)
                        .widen_float(matrix.component, &self.target.features)
                        .id,
                );
                copy.define(
                    inst,
                    copy.builder.op(
                        Type::Matrix(held(matrix, self.copy.old, self.target)),
                        splat,
                    ),
                );
            }
            _ => copy.copy(inst, &|inst| self.inst(inst)),
        }
    }

    /// Whether one instruction moves a tile rightly.
    fn is_direct(&self, tile: Tile, matrix: MatrixType, stores: bool) -> Val<'b> {
        let b = self.copy.builder;
        let is_block = self.lanes >= BLOCK_LANES && matches!(tile.access.root, Root::Buffer(_));
        let has_routine = held(matrix, self.copy.old, self.target) == matrix
            && has_layout(matrix, tile.layout, stores, self.lanes);
        if !has_routine || tile.access.align < if is_block { 16 } else { 4 } {
            return b.bool(false);
        }
        if !is_block {
            return b.bool(true);
        }
        // The message starts at the 64-byte boundary below the tile, and drops what is a stride or
        // more past that.
        let shortest = (matrix.lines(tile.layout).1 * matrix.component.bytes() + 48).max(64);
        b.u32(shortest).ule(b.val(tile.stride)) & b.val(tile.stride).ule(LONGEST_STRIDE)
    }

    fn load(&self, tile: Tile, matrix: MatrixType) -> Val<'b> {
        let held = held(matrix, self.copy.old, self.target);
        let b = self.copy.builder;
        let ty = Type::Matrix(held);
        let is_direct = self.is_direct(tile, matrix, false);
        let result = b.var(ty, 1);
        let load = |tile| b.set(result, b.u32(0), b.op(ty, Op::MatrixLoad(tile)));
        self.either(is_direct, &|| load(tile), &|| {
            let [staged] = self.stage([(held, tile.layout, false)]);
            self.move_elements((tile, matrix), matrix.component, (staged, held));
            b.effect(Op::Barrier(Scope::Subgroup));
            load(staged);
        });
        b.get(result, b.u32(0))
    }

    fn store(&self, tile: Tile, matrix: MatrixType, value: Val<'b>) {
        let b = self.copy.builder;
        let held = held(matrix, self.copy.old, self.target);
        self.either(
            self.is_direct(tile, matrix, true),
            &|| b.effect(Op::MatrixStore(tile, value.id)),
            &|| {
                let [staged] = self.stage([(held, tile.layout, true)]);
                b.effect(Op::MatrixStore(staged, value.id));
                b.effect(Op::Barrier(Scope::Subgroup));
                self.move_elements((staged, held), matrix.component, (tile, matrix));
            },
        );
    }

    fn convert(&self, value: Val<'b>, from: MatrixType, to: MatrixType) -> Val<'b> {
        let b = self.copy.builder;
        let rounding = to.component;
        let from = held(from, self.copy.old, self.target);
        let to = held(to, self.copy.old, self.target);
        if from.component == rounding {
            return value;
        }
        let [source, result] = self.stage([
            (from, Layout::RowMajor, true),
            (to, Layout::RowMajor, false),
        ]);
        b.effect(Op::MatrixStore(source, value.id));
        b.effect(Op::Barrier(Scope::Subgroup));
        self.move_elements((source, from), rounding, (result, to));
        b.effect(Op::Barrier(Scope::Subgroup));
        b.op(Type::Matrix(to), Op::MatrixLoad(result))
    }

    fn either(&self, condition: Val<'b>, then: &dyn Fn(), otherwise: &dyn Fn()) {
        let b = self.copy.builder;
        if let Some(holds) = condition.constant() {
            return if holds == 1 { then() } else { otherwise() };
        }
        let [then, otherwise] = [then, otherwise].map(|arm| {
            b.open();
            arm();
            b.close()
        });
        b.branch(condition, then, otherwise);
    }

    /// Dense tiles of this subgroup's own. Each has the layout that is asked for, if it can be
    /// loaded or stored so.
    fn stage<const N: usize>(&self, wanted: [(MatrixType, Layout, bool); N]) -> [Tile; N] {
        let b = self.copy.builder;
        let subgroups = self.copy.old.workgroup.iter().product::<u32>() / self.lanes;
        let size = |matrix: MatrixType| {
            u32::from(matrix.rows) * u32::from(matrix.columns) * matrix.component.bytes()
        };
        let share: u32 = wanted.iter().map(|&(matrix, ..)| size(matrix)).sum();
        let index = *self.scratch.borrow_mut().entry(share).or_insert_with(|| {
            b.kernel_mut()
                .shared
                .push(Shared::new(share * subgroups, b.at.get()));
            b.kernel().shared.len() as u32 - 1
        });
        // Whatever last used the space must be done with it.
        b.effect(Op::Barrier(Scope::Subgroup));
        let mut next = b.op(Type::I32, Op::Builtin(Builtin::SubgroupId)) * u64::from(share);
        wanted.map(|(matrix, layout, stores)| {
            let mut layouts = [layout, Layout::RowMajor].into_iter();
            let layout = layouts
                .find(|&it| has_layout(matrix, it, stores, self.lanes))
                .unwrap_or(Layout::ColumnMajor);
            let offset = next.id;
            let stride = matrix.lines(layout).1 * matrix.component.bytes();
            next = next + u64::from(size(matrix));
            let align = 1 << (stride | 16).trailing_zeros();
            Tile {
                access: Access {
                    root: Root::Shared(index),
                    offset,
                    align,
                    guard: None,
                },
                layout,
                stride: b.u32(stride).id,
            }
        })
    }

    /// Copies a tile to another, in a loop to keep the code short, and rounds floats to `rounding`
    /// on the way.
    fn move_elements(
        &self,
        (from, source): (Tile, MatrixType),
        rounding: Component,
        (to, result): (Tile, MatrixType),
    ) {
        let b = self.copy.builder;
        let features = &self.target.features;
        let columns = u64::from(source.columns);
        let count = u32::from(source.rows) * u32::from(source.columns);
        b.count(b.u32(0), b.u32(count), self.lanes.into(), |first| {
            let element = first + b.op(Type::I32, Op::Builtin(Builtin::Lane));
            let at =
                |tile, matrix| self.element(tile, matrix, element / columns, element % columns);
            b.when(element.ult(u64::from(count)), || {
                let mut value = b.op(Type::of(source.component), Op::Load(at(from, source)));
                for (from, to) in [(source.component, rounding), (rounding, result.component)] {
                    if from != to {
                        value = value.widen_float(from, features).narrow_float(to, features);
                    }
                }
                b.effect(Op::Store(at(to, result), value.id));
            });
        });
    }

    fn element(&self, tile: Tile, matrix: MatrixType, row: Val<'b>, column: Val<'b>) -> Access {
        let b = self.copy.builder;
        let bytes = matrix.component.bytes();
        let [line, position] = matrix.place(tile.layout, [row, column]);
        let start = b.val(tile.access.offset);
        let stride = b.val(tile.stride);
        let ty = start.ty();
        let offset =
            start + line.resize(ty) * stride.resize(ty) + position.resize(ty) * u64::from(bytes);
        Access {
            offset: offset.id,
            align: tile.access.align.min(bytes),
            ..tile.access
        }
    }
}
