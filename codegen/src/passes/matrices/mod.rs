//! Rewrites matrices into what the target has.
//!
//! A kernel may use a matrix of any size, and a device lists only a few. So each matrix becomes a
//! list of *parts*:
//!
//! - Where its size is a multiple of a listed one, the parts are a grid of native matrices
//!   ([`tiled`]). If it is listed itself, the grid has one part.
//! - Otherwise the parts are the scalars that each lane holds, and the lanes do the arithmetic
//!   ([`emulated`]).
//!
//! Types that meet in an operation must agree on this, so the choice is made for each class of such
//! types ([`choose`]). A type together with that choice is a [`Form`]. Before, on a target that
//! lists 16×16:
//!
//! ```text
//! %0: accumulator<f32, 32x16> = matrix.load p0[0] align 16 rowmajor(64)
//! matrix.store p2[0] align 16 rowmajor(64), %0
//! ```
//!
//! After:
//!
//! ```text
//! %0: accumulator<f32, 16x16> = matrix.load p0[0] align 16 rowmajor(64)
//! %1: accumulator<f32, 16x16> = matrix.load p0[1024] align 16 rowmajor(64)
//! matrix.store p2[0] align 16 rowmajor(64), %0
//! matrix.store p2[1024] align 16 rowmajor(64), %1
//! ```
//!
//! It needs the alignments that `ranges` proves, since an unaligned native matrix has to pass
//! through workgroup memory. It adds barriers and shuffles, so it must run before `faults`. It
//! leaves only native types, and the tiles that are for the next pass. It notes what it had to
//! emulate in [`Kernel::emulated`].

mod blocks;
mod choose;
pub(super) mod emulated;
mod extended;
mod fragments;
mod in_columns;
pub mod listed;
pub(super) mod memory;
mod rolled;
mod shares;
mod staged;
#[cfg(test)]
mod tests;
mod tiled;

use std::{cell::RefCell, ops::Add};

use choose::Plan;
pub use choose::alone;
pub(super) use extended::combine;
pub use listed::held;
use memory::{ScratchKey, copy_matrix_access};
use rustc_hash::FxHashMap;
pub(super) use shares::Opened;
use spirl_targets::Target;
pub use staged::is_plain_accumulator;
use tiled::Grid;

use super::{columns, tiles::has_tile};
use crate::{
    MatrixPath,
    build::{Builder, Rebuild, Val, rebuild},
    catalog::{Row, matrix as rows},
    ir::{
        Builtin, Call, Convert, Inst, Intrinsic, Kernel, MatrixAccess, MatrixType, Op, Root, Scope,
        Type, Value, Var, intrinsic::Cooperative,
    },
};

/// The new values that stand for one matrix.
type Parts<'b> = Vec<Val<'b>>;

/// A type of matrix, and how it is held.
#[derive(Clone, Copy, PartialEq)]
struct Form {
    matrix: MatrixType,
    /// The type of its parts, unless they are scalars.
    native: Option<MatrixType>,
}

/// A matrix of the old kernel, in terms of the new one.
struct Operand<'b> {
    form: Form,
    parts: Parts<'b>,
}

impl Form {
    /// The form of one native part, taken as a matrix by itself.
    fn of_part(native: MatrixType) -> Self {
        Self {
            matrix: native,
            native: Some(native),
        }
    }
}

impl<'b> Operand<'b> {
    fn of_part(part: Val<'b>) -> Self {
        let native = part.ty().matrix().expect("a native part is a matrix");
        Self {
            form: Form::of_part(native),
            parts: vec![part],
        }
    }
}

/// Where an element lies in its matrix. Both are `I32`s.
#[derive(Clone, Copy)]
pub(super) struct Coordinates<'b> {
    pub row: Val<'b>,
    pub column: Val<'b>,
}

impl<'b> Coordinates<'b> {
    pub fn constant(b: &'b Builder, row: u32, column: u32) -> Self {
        Self {
            row: b.u32(row),
            column: b.u32(column),
        }
    }
}

impl Add for Coordinates<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            row: self.row + other.row,
            column: self.column + other.column,
        }
    }
}

/// The number of invocations that hold a matrix.
pub fn holders(kernel: &Kernel, matrix: MatrixType) -> u32 {
    match matrix.scope {
        Scope::Subgroup => kernel.subgroup_size.expect("a matrix pins the subgroups"),
        Scope::Workgroup => kernel.invocations(),
    }
}

/// This invocation's number among those that hold a matrix.
pub fn holder(b: &Builder, matrix: MatrixType) -> Val<'_> {
    let builtin = |builtin| b.op(Type::I32, Op::Builtin(builtin));
    match matrix.scope {
        Scope::Subgroup => builtin(Builtin::Lane),
        Scope::Workgroup => {
            let lanes = b.kernel().subgroup_size.unwrap_or(1);
            builtin(Builtin::SubgroupId) * u64::from(lanes) + builtin(Builtin::Lane)
        }
    }
}

/// Returns the slowest path that any matrix takes, or `None` if the kernel has no matrices.
pub fn run(kernel: &mut Kernel, target: &Target) -> Option<MatrixPath> {
    let plan = Plan::new(kernel, target);
    let path = plan.path()?;
    let mut opened = Vec::new();
    rebuild(kernel, |copy| {
        let pass = Legalise {
            copy,
            b: copy.builder,
            target,
            plan,
            lanes: copy.old.subgroup_size.unwrap_or(target.subgroup_size),
            is_in_columns: columns::applies(copy.old, target),
            parts: RefCell::default(),
            shares: RefCell::default(),
            coordinates: RefCell::default(),
            vars: RefCell::default(),
            arrays: RefCell::default(),
            scratch: RefCell::default(),
            opened: RefCell::default(),
        };
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
        opened = pass.opened.into_inner();
    });
    for opened in opened {
        opened.check_share_len(kernel);
    }
    Some(path)
}

struct Legalise<'a, 'b> {
    copy: &'a Rebuild<'b>,
    b: &'b Builder,
    target: &'a Target,
    plan: Plan,
    /// The width of a subgroup.
    lanes: u32,
    /// Whether native matrices have the layout of [`columns`].
    is_in_columns: bool,
    /// What stands for each old matrix.
    parts: RefCell<FxHashMap<Value, Parts<'b>>>,
    /// The elements that the invocation holds, for each result of [`Cooperative::Open`].
    shares: RefCell<FxHashMap<Value, Vec<Val<'b>>>>,
    /// Where those elements lie, for each result of [`Cooperative::Locate`].
    coordinates: RefCell<FxHashMap<Value, Vec<Coordinates<'b>>>>,
    /// The array of parts that stands for each old variable of matrices.
    vars: RefCell<FxHashMap<Var, Var>>,
    /// The array that each list of parts was read from, if a loop made them.
    arrays: RefCell<FxHashMap<Vec<Value>, Var>>,
    /// The workgroup memory that matrices pass through.
    scratch: RefCell<FxHashMap<ScratchKey, Root>>,
    /// The native types whose elements the kernel reaches.
    opened: RefCell<Vec<Opened>>,
}

/// Forms and parts.
impl<'b> Legalise<'_, 'b> {
    /// The form of an old value, if it is a matrix.
    fn form(&self, value: Value) -> Option<Form> {
        let matrix = self.copy.old.ty(value).matrix()?;
        let native = self.plan.native(matrix);
        Some(Form { matrix, native })
    }

    /// The form that a type has where it meets no other.
    fn form_alone(&self, matrix: MatrixType) -> Form {
        let native = alone(self.copy.old, self.target, matrix);
        Form { matrix, native }
    }

    /// The form whose shares the kernel sees. A type that can be in columns always shows those,
    /// which `spirl::intel` counts on, even if another type has had its class emulated.
    fn form_of_shares(&self, form: Form) -> Form {
        if self.is_in_columns && form.native.is_none() {
            return self.form_alone(form.matrix);
        }
        form
    }

    fn operand(&self, value: Value) -> Operand<'b> {
        Operand {
            form: self.form(value).expect("the operand is a matrix"),
            parts: self.parts.borrow()[&value].clone(),
        }
    }

    fn holders(&self, matrix: MatrixType) -> u32 {
        holders(self.copy.old, matrix)
    }

    fn part_type(&self, form: Form) -> Type {
        match form.native {
            Some(native) => Type::Matrix(native),
            None => emulated::register_type(form.matrix.component),
        }
    }

    fn part_count(&self, form: Form) -> u32 {
        match form.native {
            Some(native) => Grid::new(form.matrix, native).len(),
            None => self.spread(form.matrix).registers,
        }
    }
}

/// Instructions.
impl<'b> Legalise<'_, 'b> {
    fn inst(&self, inst: &Inst) {
        if has_tile(self.copy.old, inst) {
            return self.copy.replace(inst, self.copy.op(&inst.op));
        }
        let result = inst.result.and_then(|value| self.form(value));
        match inst.op {
            Op::Intrinsic(ref call) if let Intrinsic::Matrix(op) = call.intrinsic => {
                self.cooperative(inst, op, call);
            }
            Op::Set { var, index, value } if self.form(value).is_some() => {
                self.set(var, index, self.operand(value));
            }
            Op::MatrixStore(memory, value) => {
                self.store(copy_matrix_access(self.copy, memory), self.operand(value));
            }
            _ if let Some(form) = result => self.define(inst, self.expression(&inst.op, form)),
            _ => self.copy.copy(inst, &|inst| self.inst(inst)),
        }
    }

    fn define(&self, inst: &Inst, parts: Parts<'b>) {
        if let Some(result) = inst.result {
            self.parts.borrow_mut().insert(result, parts);
        }
    }

    /// The parts of the matrix that an operation gives.
    fn expression(&self, op: &Op, form: Form) -> Parts<'b> {
        match *op {
            Op::Get { var, index } => self.get(var, index, form),
            Op::MatrixSplat(value) => self.splat(self.copy.val(value), form),
            Op::Convert(_, value) => self.convert(self.operand(value), form),
            Op::MatrixLoad(memory) => self.load(copy_matrix_access(self.copy, memory), form),
            Op::MatrixMulAdd([left, right, sums]) => {
                self.multiply(self.operand(left), self.operand(right), self.operand(sums))
            }
            _ => unreachable!("the verifier allows no {op:?} on matrices"),
        }
    }

    fn cooperative(&self, inst: &Inst, op: Cooperative, call: &Call) {
        let copy = self.copy;
        let result = || inst.result.expect("the operation has a result");
        let result_form = || self.form(result()).expect("the operation gives a matrix");
        let access = || copy.access(call.access.expect("the operation has an access"));
        match op {
            Cooperative::Open => {
                let value = self.operand(call.operands[0]);
                let form = self.form_of_shares(value.form);
                let parts = self.change_form(value, form);
                let share = self.open(Operand { form, parts });
                self.shares.borrow_mut().insert(result(), share);
            }
            Cooperative::Element(index) => {
                copy.define(
                    inst,
                    self.shares.borrow()[&call.operands[0]][index as usize],
                );
            }
            Cooperative::Locate => {
                let coordinates = self.locate(self.form_of_shares(result_form()));
                self.coordinates.borrow_mut().insert(result(), coordinates);
            }
            Cooperative::Coordinate(index, is_column) => {
                let at = self.coordinates.borrow()[&call.operands[0]][index as usize];
                copy.define(inst, if is_column { at.column } else { at.row });
            }
            Cooperative::Build => {
                let share: Vec<_> = call.operands.iter().map(|&old| copy.val(old)).collect();
                let form = self.form_of_shares(result_form());
                let parts = self.build(&share, form);
                self.define(
                    inst,
                    self.change_form(Operand { form, parts }, result_form()),
                );
            }
            Cooperative::Block(index) => {
                let whole = self.operand(call.operands[0]);
                self.define(inst, self.block(whole, index, result_form()));
            }
            Cooperative::Join => {
                let blocks = call.operands.iter().map(|&block| self.operand(block));
                self.define(inst, self.join(blocks.collect(), result_form()));
            }
            Cooperative::LoadFragments => {
                self.define(inst, self.load_fragments(access(), result_form()));
            }
            Cooperative::StoreFragments => {
                self.store_fragments(access(), self.operand(call.operands[0]));
            }
            Cooperative::Recast
            | Cooperative::Transpose
            | Cooperative::Reduce(..)
            | Cooperative::Clipped(..)
            | Cooperative::FillClipped => self.extended(inst, op, call),
            // These neither take nor give a matrix.
            Cooperative::Prefetch(..) | Cooperative::Decoded => {
                copy.replace(inst, copy.op(&inst.op));
            }
            Cooperative::Broadcast | Cooperative::Window(..) => {
                unreachable!("only a tile has {op:?}")
            }
            Cooperative::Indices(_) | Cooperative::Length => {
                unreachable!("only this pass makes {op:?}")
            }
        }
    }

    /// The array that holds the parts of every element of an old variable, end to end.
    fn array_of_parts(&self, old: Var, form: Form) -> Var {
        let len = self.copy.old.vars[old.index()].len * self.part_count(form);
        let mut vars = self.vars.borrow_mut();
        *vars
            .entry(old)
            .or_insert_with(|| self.b.var(self.part_type(form), len))
    }

    fn get(&self, var: Var, index: Value, form: Form) -> Parts<'b> {
        let array = self.array_of_parts(var, form);
        let count = u64::from(self.part_count(form));
        let first = self.copy.val(index) * count;
        (0..count)
            .map(|part| self.b.get(array, first + part))
            .collect()
    }

    fn set(&self, var: Var, index: Value, value: Operand<'b>) {
        let array = self.array_of_parts(var, value.form);
        let first = self.copy.val(index) * u64::from(self.part_count(value.form));
        for (part, number) in value.parts.into_iter().zip(0..) {
            self.b.set(array, first + number, part);
        }
    }

    fn splat(&self, element: Val<'b>, form: Form) -> Parts<'b> {
        let part = match form.native {
            Some(native) => self.b.op(Type::Matrix(native), Op::MatrixSplat(element.id)),
            None => self.to_register(element, form.matrix.component),
        };
        vec![part; self.part_count(form) as usize]
    }

    fn convert(&self, value: Operand<'b>, to: Form) -> Parts<'b> {
        let convert = |part: Val<'b>| match to.native {
            Some(native) => part.convert(Convert::Float, Type::Matrix(native)),
            None => self.round(part, to.matrix.component),
        };
        let count = value.parts.len() as u32;
        if to.native.is_none() && self.rolls_registers(count) {
            let array = self.as_array(&value.parts);
            let converted = |index| convert(self.b.get(array, index));
            return self.make_in_loop(self.part_type(to), count, converted);
        }
        value.parts.into_iter().map(convert).collect()
    }

    fn load(&self, memory: MatrixAccess, Form { matrix, native }: Form) -> Parts<'b> {
        match native {
            Some(native) => self.load_tiled(memory, matrix, native),
            None => self.load_emulated(memory, matrix),
        }
    }

    fn store(&self, memory: MatrixAccess, Operand { form, parts }: Operand<'b>) {
        match form.native {
            Some(native) => self.store_tiled(memory, form.matrix, native, &parts),
            None => self.store_emulated(memory, form.matrix, &parts),
        }
    }

    /// `left * right + sums`.
    fn multiply(&self, left: Operand<'b>, right: Operand<'b>, sums: Operand<'b>) -> Parts<'b> {
        let Form { matrix, native } = sums.form;
        if let Some(native) = native {
            let grid = Grid::new(matrix, native);
            return self.multiply_tiled(&left.parts, &right.parts, &sums.parts, grid);
        }
        self.note_emulated(&rows::MUL_ADD);
        match matrix.scope {
            Scope::Subgroup => self.multiply_by_shuffles(left, right, sums),
            Scope::Workgroup => self.multiply_in_memory(left, right, sums),
        }
    }

    fn note_emulated(&self, row: &Row) {
        let at = self.b.here();
        self.b.kernel_mut().note_emulated(row.rust, at);
    }
}
