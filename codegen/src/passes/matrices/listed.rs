//! The multiplies that a target lists, and the types that they take.

use spirl_targets::{Capability, Component, Dialect, MatrixShape, Target};

use crate::{
    ir::{Kernel, MatrixType, Role, Scope},
    passes::columns,
};

/// The listed multiplies that this kernel can use on matrices of a scope.
pub fn shapes<'t>(kernel: &Kernel, target: &'t Target, scope: Scope) -> Vec<&'t MatrixShape> {
    if scope == Scope::Workgroup {
        let shapes = target.workgroup_matrices.get(&kernel.invocations());
        return shapes.into_iter().flatten().collect();
    }
    // Intel's compiler takes the integers of the older encoding for 64-bit ones.
    let only_half = target.capabilities.contains(&Capability::JointMatrixINTEL);
    let is_in_columns = columns::applies(kernel, target);
    let is_usable = |shape: &&MatrixShape| {
        let has_width =
            shape.subgroup_size.is_none() || shape.subgroup_size == kernel.subgroup_size;
        let is_one_instruction = !is_in_columns || columns::layout::takes(kernel, shape);
        has_width && is_one_instruction && (!only_half || shape.a == Component::F16)
    };
    target.matrices.iter().filter(is_usable).collect()
}

/// The type that a listed multiply takes in the role and the scope of `like`.
pub fn operand(shape: &MatrixShape, like: MatrixType) -> MatrixType {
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

/// The type in which the device holds a matrix, which is nearly always its own.
///
/// In the Kernel dialect, a 16-bit accumulator that no multiply takes is held as an `f32` one whose
/// elements are already rounded. Otherwise a cast of a product's result would have the whole
/// product emulated. This pass counts on that, and `xmx` then changes the types.
pub fn held(matrix: MatrixType, kernel: &Kernel, target: &Target) -> MatrixType {
    let is_short_accumulator = matrix.role == Role::Accumulator && matrix.component.bytes() == 2;
    if target.dialect != Dialect::Kernel || !is_short_accumulator {
        return matrix;
    }
    let is_listed = shapes(kernel, target, Scope::Subgroup)
        .iter()
        .any(|shape| shape.accumulator == matrix.component);
    if is_listed {
        return matrix;
    }
    MatrixType {
        component: Component::F32,
        ..matrix
    }
}
