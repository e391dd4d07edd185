//! Chooses, for each class of matrix types that meet in operations, the listed shape to build them
//! from.

use rustc_hash::FxHashMap;
use spirl_targets::{Capability, Component, MatrixShape, Target};

use crate::{
    MatrixPath,
    ir::{Intrinsic, Kernel, MatrixType, Op, Role, Scope, Type, Value, walk},
    passes::xmx,
};

/// The native type that each matrix type is made of, if any.
pub struct Plan(FxHashMap<MatrixType, Option<MatrixType>>);

impl Plan {
    pub fn native(&self, matrix: MatrixType) -> Option<MatrixType> {
        self.0[&matrix]
    }

    pub fn path(&self) -> Option<MatrixPath> {
        let path = |(matrix, native): (&MatrixType, &Option<MatrixType>)| match native {
            Some(native) if native == matrix => MatrixPath::Native,
            Some(_) => MatrixPath::Tiled,
            None => MatrixPath::Emulated,
        };
        self.0.iter().map(path).max()
    }
}

/// The type that a listed multiply takes in the role and the scope of `like`.
fn operand(shape: &MatrixShape, like: MatrixType) -> MatrixType {
    let (component, rows, columns) = match like.role {
        Role::A => (shape.a, shape.m, shape.k),
        Role::B => (shape.b, shape.k, shape.n),
        Role::Accumulator => (shape.accumulator, shape.m, shape.n),
    };
    MatrixType {
        component,
        rows: rows as u16,
        columns: columns as u16,
        ..like
    }
}

/// The shapes that this kernel can use.
fn listed<'t>(kernel: &Kernel, target: &'t Target, scope: Scope) -> Vec<&'t MatrixShape> {
    if scope == Scope::Workgroup {
        return target
            .workgroup_matrices
            .get(&kernel.workgroup.iter().product())
            .into_iter()
            .flatten()
            .collect();
    }
    // Intel's compiler takes the integers of the older encoding for 64-bit ones.
    let only_half = target.capabilities.contains(&Capability::JointMatrixINTEL);
    let is_usable = |shape: &&MatrixShape| {
        shape
            .subgroup_size
            .is_none_or(|width| Some(width) == kernel.subgroup_size)
            && (!only_half || shape.a == Component::F16)
    };
    target.matrices.iter().filter(is_usable).collect()
}

/// Whether a listed multiply has accumulators of this type.
pub fn accumulates(kernel: &Kernel, target: &Target, component: Component) -> bool {
    listed(kernel, target, Scope::Subgroup)
        .iter()
        .any(|shape| shape.accumulator == component)
}

/// The native type that a type is made of where it meets no other. What must agree between kernels
/// goes by this.
pub fn alone(kernel: &Kernel, target: &Target, matrix: MatrixType) -> Option<MatrixType> {
    settle(kernel, target, &[vec![matrix]]).next()?.1
}

/// The native type for each type of a class, which is given by the types of each of its operations.
fn settle<'c>(
    kernel: &Kernel,
    target: &Target,
    class: &'c [Vec<MatrixType>],
) -> impl Iterator<Item = (MatrixType, Option<MatrixType>)> + use<'c> {
    let shapes = listed(kernel, target, class[0][0].scope);
    let part = |size: &MatrixShape, matrix: MatrixType| MatrixType {
        component: matrix.component,
        ..operand(size, matrix)
    };
    let suits = |size: &&&MatrixShape| {
        let takes = |shape: &MatrixShape, matrix: MatrixType| {
            let part = part(size, matrix);
            operand(shape, matrix) == part
                && matrix.rows.is_multiple_of(part.rows)
                && matrix.columns.is_multiple_of(part.columns)
        };
        class.iter().all(|types| match types.len() {
            3 => shapes
                .iter()
                .any(|shape| types.iter().all(|&matrix| takes(shape, matrix))),
            _ => types.iter().all(|&matrix| {
                shapes
                    .iter()
                    .any(|shape| takes(shape, xmx::held(matrix, kernel, target)))
            }),
        })
    };
    let size = shapes
        .iter()
        .filter(suits)
        .max_by_key(|shape| shape.m * shape.n * shape.k)
        .map(|&&size| size);
    // A workgroup's instructions take any multiple of a listed shape.
    let native = move |size, matrix: MatrixType| {
        if matrix.scope == Scope::Workgroup {
            matrix
        } else {
            part(&size, matrix)
        }
    };
    class
        .iter()
        .flatten()
        .map(move |&matrix| (matrix, size.map(|size| native(size, matrix))))
}

pub fn choose(kernel: &Kernel, target: &Target) -> Plan {
    // The types of each operation. A multiply has three, its result aside.
    let mut meetings: Vec<Vec<MatrixType>> = Vec::new();
    walk(&kernel.body, &mut |inst| {
        let mut types = Vec::new();
        let mut note = |value: Value| match kernel.ty(value) {
            Type::Matrix(matrix) if !types.contains(&matrix) => types.push(matrix),
            _ => {}
        };
        inst.op.operands(&mut note);
        inst.result.into_iter().for_each(note);
        // These take each type in the form that it has alone, so they tie none to another.
        let is_loose = matches!(&inst.op, Op::Intrinsic(call) if matches!(call.intrinsic, Intrinsic::Matrix(_)));
        for types in types.chunks(if is_loose { 1 } else { 3 }) {
            if !meetings.iter().any(|known| known == types) {
                meetings.push(types.to_vec());
            }
        }
    });

    let mut plan = FxHashMap::default();
    while let Some(first) = meetings.pop() {
        let mut class = vec![first];
        while let Some(position) = meetings
            .iter()
            .position(|types| class.iter().flatten().any(|known| types.contains(known)))
        {
            class.push(meetings.swap_remove(position));
        }
        plan.extend(settle(kernel, target, &class));
    }
    Plan(plan)
}
