//! Rewrites matrices into what the target has.
//!
//! Each matrix becomes a list of *parts*. Where its shape is a multiple of one that the target lists, those are
//! native matrices (`tiled`). Otherwise they are the scalars that each lane holds (`emulated`). Types that meet in an
//! operation must agree, so the choice is made for each such class of types (`choose`).

mod choose;
mod emulated;
mod tiled;

use std::cell::RefCell;

use choose::Plan;
use rustc_hash::FxHashMap;
use spirl_trace::Target;

use crate::{
    MatrixPath,
    build::{Rebuild, Val, rebuild},
    ir::{Builtin, Convert, Inst, Kernel, MatrixType, Op, Root, Tile, Type, Value, Var},
};

type Parts<'b> = Vec<Val<'b>>;

/// Returns the slowest path that any matrix takes.
pub fn run(kernel: &mut Kernel, target: &Target) -> Option<MatrixPath> {
    let plan = choose::choose(kernel, target);
    let path = plan.path()?;
    rebuild(kernel, |copy| {
        let lanes = copy.old.subgroup_size.unwrap_or(target.subgroup_size);
        let (parts, vars, scratch) = Default::default();
        let pass = Legalise { copy, target, plan: &plan, lanes, parts, vars, scratch };
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
    });
    Some(path)
}

struct Legalise<'a, 'b> {
    copy: &'a Rebuild<'b>,
    target: &'a Target,
    plan: &'a Plan,
    lanes: u32,
    parts: RefCell<FxHashMap<Value, Parts<'b>>>,
    vars: RefCell<FxHashMap<Var, Var>>,
    /// The workgroup memory that unaligned tiles of each type pass through.
    scratch: RefCell<FxHashMap<(u32, u32), Root>>,
}

impl<'b> Legalise<'_, 'b> {
    fn matrix(&self, value: Value) -> Option<MatrixType> {
        if let Type::Matrix(matrix) = self.copy.old.ty(value) { Some(matrix) } else { None }
    }

    fn parts(&self, value: Value) -> Parts<'b> {
        self.parts.borrow()[&value].clone()
    }

    /// The type and the number of a matrix's parts.
    fn layout(&self, matrix: MatrixType) -> (Type, u32) {
        match self.plan.native(matrix) {
            Some(native) => (Type::Matrix(native), tiled::grid(matrix, native).iter().product()),
            None => (emulated::register_type(matrix.component), self.spread(matrix).registers),
        }
    }

    /// The variable that holds the parts of `var`, and the index of each part of its element `index`.
    fn elements(&self, var: Var, index: Value, matrix: MatrixType) -> (Var, impl Iterator<Item = Val<'b>> + use<'b>) {
        let ((ty, count), len) = (self.layout(matrix), self.copy.old.vars[var.index()].len);
        let var = *self.vars.borrow_mut().entry(var).or_insert_with(|| self.copy.builder.var(ty, len * count));
        let first = self.copy.val(index) * u64::from(count);
        (var, (0..count.into()).map(move |part: u64| first + part))
    }

    fn builtin(&self, builtin: Builtin) -> Val<'b> {
        self.copy.builder.op(Type::I32, Op::Builtin(builtin))
    }

    fn tile(&self, old: Tile) -> Tile {
        Tile { access: self.copy.access(old.access), stride: self.copy.val(old.stride).id, ..old }
    }

    /// The offset of the element at `position` in line `line` of a tile. Both are `I32`s.
    fn element_offset(&self, tile: Tile, matrix: MatrixType, line: Val<'b>, position: Val<'b>) -> Value {
        let (start, stride) = (self.copy.builder.val(tile.access.offset), self.copy.builder.val(tile.stride));
        let ty = start.ty();
        (start + line.resize(ty) * stride.resize(ty) + position.resize(ty) * u64::from(matrix.component.bytes())).id
    }

    fn inst(&self, inst: &Inst) {
        let (copy, b) = (self.copy, self.copy.builder);
        let subject = match inst.op {
            Op::Set { value, .. } | Op::MatrixStore(_, value) => Some(value),
            _ => inst.result,
        };
        let Some((subject, matrix)) = subject.and_then(|value| Some((value, self.matrix(value)?))) else {
            return copy.copy(inst, &|inst| self.inst(inst));
        };
        let ((ty, count), native) = (self.layout(matrix), self.plan.native(matrix));
        let parts = match (&inst.op, native) {
            (&Op::Get { var, index }, _) => {
                let (var, indices) = self.elements(var, index, matrix);
                indices.map(|index| b.get(var, index)).collect()
            }
            (&Op::Set { var, index, value }, _) => {
                let (var, indices) = self.elements(var, index, matrix);
                return indices.zip(self.parts(value)).for_each(|(index, part)| b.set(var, index, part));
            }
            (&Op::MatrixSplat(value), Some(_)) => vec![b.op(ty, Op::MatrixSplat(copy.val(value).id)); count as usize],
            (&Op::MatrixSplat(value), None) => {
                vec![self.to_register(copy.val(value), matrix.component); count as usize]
            }
            (&Op::Convert(_, value), Some(_)) => {
                self.parts(value).iter().map(|part| part.convert(Convert::Float, ty)).collect()
            }
            (&Op::Convert(_, value), None) => {
                self.parts(value).iter().map(|&part| self.round(part, matrix.component)).collect()
            }
            (&Op::MatrixLoad(tile), Some(native)) => self.load_tiled(self.tile(tile), matrix, native),
            (&Op::MatrixLoad(tile), None) => self.load_emulated(self.tile(tile), matrix),
            (&Op::MatrixStore(tile, value), Some(native)) => {
                return self.store_tiled(self.tile(tile), matrix, native, self.parts(value));
            }
            (&Op::MatrixStore(tile, value), None) => {
                return self.store_emulated(self.tile(tile), matrix, self.parts(value));
            }
            (&Op::MatrixMulAdd(operands), _) => {
                let (parts, left) =
                    (operands.map(|operand| self.parts(operand)), self.matrix(operands[0]).unwrap_or(matrix));
                match native {
                    Some(native) => self.multiply_tiled(parts, tiled::grid(matrix, native)),
                    None => self.multiply_emulated(parts, left, matrix),
                }
            }
            (op, _) => unreachable!("the verifier allows no {op:?} on matrices"),
        };
        self.parts.borrow_mut().insert(subject, parts);
    }
}
