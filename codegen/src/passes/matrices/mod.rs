//! Rewrites matrices into what the target has.
//!
//! Each matrix becomes a list of *parts*. Where its shape is a multiple of one that the target
//! lists, those are native matrices (`tiled`). Otherwise they are the scalars that each lane holds
//! (`emulated`). Types that meet in an operation must agree, so the choice is made for each such
//! class of types (`choose`). A type and that choice are a *form*.

mod choose;
mod emulated;
mod extended;
mod scratch;
mod shares;
mod tiled;

use std::cell::RefCell;

use choose::Plan;
pub use choose::{accumulates, alone};
use rustc_hash::FxHashMap;
use spirl_targets::Target;

use crate::{
    MatrixPath,
    build::{Builder, Rebuild, Val, rebuild},
    catalog::matrix as rows,
    ir::{
        Builtin, Call, Convert, Inst, Intrinsic, Kernel, Location, MatrixType, Op, Root, Scope,
        Tile, Type, Value, Var, intrinsic::Cooperative,
    },
};

type Parts<'b> = Vec<Val<'b>>;

#[derive(Clone, Copy, PartialEq)]
struct Form {
    matrix: MatrixType,
    /// The type of its parts, unless they are scalars.
    native: Option<MatrixType>,
}

/// The number of invocations that hold a matrix.
pub fn holders(kernel: &Kernel, matrix: MatrixType) -> u32 {
    match matrix.scope {
        Scope::Subgroup => kernel.subgroup_size.expect("a matrix pins the subgroups"),
        Scope::Workgroup => kernel.workgroup.iter().product(),
    }
}

/// This invocation's number among them.
pub fn holder(b: &Builder, matrix: MatrixType) -> Val<'_> {
    let builtin = |builtin| b.op(Type::I32, Op::Builtin(builtin));
    let lanes = b.kernel().subgroup_size.unwrap_or(1);
    match matrix.scope {
        Scope::Subgroup => builtin(Builtin::Lane),
        Scope::Workgroup => {
            builtin(Builtin::SubgroupId) * u64::from(lanes) + builtin(Builtin::Lane)
        }
    }
}

/// Returns the slowest path that any matrix takes.
pub fn run(kernel: &mut Kernel, target: &Target) -> Option<MatrixPath> {
    let plan = choose::choose(kernel, target);
    let path = plan.path()?;
    let opened = RefCell::default();
    rebuild(kernel, |copy| {
        let lanes = copy.old.subgroup_size.unwrap_or(target.subgroup_size);
        let (parts, vars, scratch) = Default::default();
        let pass = Legalise {
            copy,
            target,
            plan: &plan,
            lanes,
            parts,
            vars,
            scratch,
            opened: &opened,
        };
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
    });
    for (native, at) in opened.into_inner() {
        shares::check_length(
            kernel,
            native,
            native.elements() / holders(kernel, native),
            at,
        );
    }
    Some(path)
}

struct Legalise<'a, 'b> {
    copy: &'a Rebuild<'b>,
    target: &'a Target,
    plan: &'a Plan,
    lanes: u32,
    parts: RefCell<FxHashMap<Value, Parts<'b>>>,
    vars: RefCell<FxHashMap<Var, Var>>,
    /// The workgroup memory that tiles pass through, by their size, that of an element, the scope
    /// and a number.
    scratch: RefCell<FxHashMap<(u32, u32, Scope, u32), Root>>,
    /// The native types whose elements are reached, and where that first happens.
    opened: &'a RefCell<Vec<(MatrixType, Location)>>,
}

impl<'b> Legalise<'_, 'b> {
    fn matrix(&self, value: Value) -> Option<MatrixType> {
        if let Type::Matrix(matrix) = self.copy.old.ty(value) {
            Some(matrix)
        } else {
            None
        }
    }

    fn form(&self, value: Value) -> Option<Form> {
        self.matrix(value).map(|matrix| Form {
            matrix,
            native: self.plan.native(matrix),
        })
    }

    fn alone(&self, Form { matrix, .. }: Form) -> Form {
        Form {
            matrix,
            native: alone(self.copy.old, self.target, matrix),
        }
    }

    fn holders(&self, matrix: MatrixType) -> u32 {
        holders(self.copy.old, matrix)
    }

    fn parts(&self, value: Value) -> Parts<'b> {
        self.parts.borrow()[&value].clone()
    }

    /// The type and the number of a matrix's parts.
    fn layout(&self, matrix: MatrixType) -> (Type, u32) {
        match self.plan.native(matrix) {
            Some(native) => (
                Type::Matrix(native),
                tiled::grid(matrix, native).iter().product(),
            ),
            None => (
                emulated::register_type(matrix.component),
                self.spread(matrix).registers,
            ),
        }
    }

    /// The variable that holds the parts of `var`, and the index of each part of its element
    /// `index`.
    fn elements(
        &self,
        var: Var,
        index: Value,
        matrix: MatrixType,
    ) -> (Var, impl Iterator<Item = Val<'b>> + use<'b>) {
        let (ty, count) = self.layout(matrix);
        let len = self.copy.old.vars[var.index()].len;
        let var = *self
            .vars
            .borrow_mut()
            .entry(var)
            .or_insert_with(|| self.copy.builder.var(ty, len * count));
        let first = self.copy.val(index) * u64::from(count);
        (var, (0..count.into()).map(move |part: u64| first + part))
    }

    fn builtin(&self, builtin: Builtin) -> Val<'b> {
        self.copy.builder.op(Type::I32, Op::Builtin(builtin))
    }

    fn tile(&self, old: Tile) -> Tile {
        Tile {
            access: self.copy.access(old.access),
            stride: self.copy.val(old.stride).id,
            ..old
        }
    }

    fn load(&self, tile: Tile, Form { matrix, native }: Form) -> Parts<'b> {
        native.map_or_else(
            || self.load_emulated(tile, matrix),
            |native| self.load_tiled(tile, matrix, native),
        )
    }

    fn store(&self, tile: Tile, Form { matrix, native }: Form, parts: Parts<'b>) {
        match native {
            Some(native) => self.store_tiled(tile, matrix, native, parts),
            None => self.store_emulated(tile, matrix, parts),
        }
    }

    fn cooperative(&self, inst: &Inst, op: Cooperative, call: &Call) {
        let copy = self.copy;
        let access = call.access.map(|access| self.copy.access(access));
        let operand = call
            .operands
            .last()
            .and_then(|&value| Some((value, self.form(value)?)));
        let result = inst.result.and_then(|value| self.form(value));
        let part = |value, index: u32| self.parts.borrow()[&value][index as usize];
        let parts = match (op, operand, result, access) {
            (Cooperative::Element(index), Some((opened, _)), ..) => {
                return copy.define(inst, part(opened, index));
            }
            (Cooperative::Coordinate(index, is_column), Some((places, _)), ..) => {
                return copy.define(inst, part(places, 2 * index + u32::from(is_column)));
            }
            (Cooperative::StoreFragments, Some((value, form)), _, Some(start)) => {
                return self.store_fragments(start, self.parts(value), form);
            }
            (Cooperative::LoadFragments, _, Some(form), Some(start)) => {
                self.load_fragments(start, form)
            }
            (Cooperative::Open, Some((value, form)), ..) => self.open(self.parts(value), form),
            (Cooperative::Locate, _, Some(form), _) => self.places(form),
            (Cooperative::Build, _, Some(form), _) => {
                self.build(call.operands.iter().map(|&it| copy.val(it)).collect(), form)
            }
            (_, None, None, _) => return copy.copy(inst, &|_| ()),
            _ => self.extended(op, call, operand.map(|(_, form)| form), result),
        };
        self.parts
            .borrow_mut()
            .extend(inst.result.map(|result| (result, parts)));
    }

    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        let b = self.copy.builder;
        let subject = match inst.op {
            Op::Intrinsic(ref call) if let Intrinsic::Matrix(op) = call.intrinsic => {
                return self.cooperative(inst, op, call);
            }
            Op::Set { value, .. } | Op::MatrixStore(_, value) => Some(value),
            _ => inst.result,
        };
        let Some((subject, matrix)) = subject.and_then(|value| Some((value, self.matrix(value)?)))
        else {
            return copy.copy(inst, &|inst| self.inst(inst));
        };
        let (ty, count) = self.layout(matrix);
        let native = self.plan.native(matrix);
        let parts = match (&inst.op, native) {
            (&Op::Get { var, index }, _) => {
                let (var, indices) = self.elements(var, index, matrix);
                indices.map(|index| b.get(var, index)).collect()
            }
            (&Op::Set { var, index, value }, _) => {
                let (var, indices) = self.elements(var, index, matrix);
                return indices
                    .zip(self.parts(value))
                    .for_each(|(index, part)| b.set(var, index, part));
            }
            (&Op::MatrixSplat(value), Some(_)) => {
                vec![b.op(ty, Op::MatrixSplat(copy.val(value).id)); count as usize]
            }
            (&Op::MatrixSplat(value), None) => {
                vec![self.to_register(copy.val(value), matrix.component); count as usize]
            }
            (&Op::Convert(_, value), Some(_)) => self
                .parts(value)
                .iter()
                .map(|part| part.convert(Convert::Float, ty))
                .collect(),
            (&Op::Convert(_, value), None) => self
                .parts(value)
                .iter()
                .map(|&part| self.round(part, matrix.component))
                .collect(),
            (&Op::MatrixLoad(tile), _) => self.load(self.tile(tile), Form { matrix, native }),
            (&Op::MatrixStore(tile, value), _) => {
                return self.store(self.tile(tile), Form { matrix, native }, self.parts(value));
            }
            (&Op::MatrixMulAdd(operands), _) => {
                let parts = operands.map(|operand| self.parts(operand));
                let left = self.matrix(operands[0]).unwrap_or(matrix);
                if native.is_none() {
                    b.kernel_mut().note_emulated(rows::MUL_ADD.rust, inst.at);
                }
                match (native, matrix.scope) {
                    (Some(native), _) => self.multiply_tiled(parts, tiled::grid(matrix, native)),
                    (None, Scope::Subgroup) => self.multiply_emulated(parts, left, matrix),
                    (None, Scope::Workgroup) => self.multiply_in_memory(
                        parts,
                        [left, self.matrix(operands[1]).unwrap_or(matrix), matrix],
                    ),
                }
            }
            (op, _) => unreachable!("the verifier allows no {op:?} on matrices"),
        };
        self.parts.borrow_mut().insert(subject, parts);
    }
}
