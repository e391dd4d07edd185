//! Chooses, for each class of matrix types that meet in operations, the listed shape to build them from.

use rustc_hash::FxHashMap;
use spirl_trace::{MatrixShape, Target};

use crate::{
    MatrixPath,
    ir::{Kernel, MatrixType, Op, Role, Type, Value, walk},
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

/// The type that a listed multiply takes in one role.
fn operand(shape: &MatrixShape, role: Role) -> MatrixType {
    let (component, rows, columns) = match role {
        Role::A => (shape.a, shape.m, shape.k),
        Role::B => (shape.b, shape.k, shape.n),
        Role::Accumulator => (shape.accumulator, shape.m, shape.n),
    };
    MatrixType { component, role, rows: rows as u16, columns: columns as u16 }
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
        if !types.is_empty() && !meetings.contains(&types) {
            debug_assert!(types.len() < 3 || matches!(inst.op, Op::MatrixMulAdd(_)));
            meetings.push(types);
        }
    });

    let mut plan = FxHashMap::default();
    while let Some(first) = meetings.pop() {
        let mut class = vec![first];
        while let Some(position) =
            meetings.iter().position(|types| class.iter().flatten().any(|known| types.contains(known)))
        {
            class.push(meetings.swap_remove(position));
        }
        let part = |size: &MatrixShape, matrix: MatrixType| MatrixType {
            component: matrix.component,
            ..operand(size, matrix.role)
        };
        let suits = |size: &&MatrixShape| {
            let listed = |shape: &MatrixShape, matrix: MatrixType| {
                let part = part(size, matrix);
                operand(shape, matrix.role) == part
                    && matrix.rows.is_multiple_of(part.rows)
                    && matrix.columns.is_multiple_of(part.columns)
            };
            class.iter().all(|types| match types.len() {
                3 => target.matrices.iter().any(|shape| types.iter().all(|&matrix| listed(shape, matrix))),
                _ => types
                    .iter()
                    .all(|&matrix| target.matrices.iter().any(|shape| listed(shape, xmx::held(matrix, target)))),
            })
        };
        let size = target.matrices.iter().filter(suits).max_by_key(|shape| shape.m * shape.n * shape.k);
        plan.extend(class.iter().flatten().map(|&matrix| (matrix, size.map(|size| part(size, matrix)))));
    }
    Plan(plan)
}
