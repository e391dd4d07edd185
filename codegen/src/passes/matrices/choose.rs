//! Chooses the native type that each type of matrix is made of.
//!
//! The three matrices of a multiply must be cut to the sizes of one listed shape, and the two of a
//! cast to the same size. Types that are tied like that, directly or through others, are a *class*.
//! Each class takes the largest listed size that suits every operation in it. If none does, the
//! whole class is emulated.

use rustc_hash::FxHashMap;
use spirl_targets::{MatrixShape, Target};

use super::listed;
use crate::{
    MatrixPath,
    ir::{Inst, Intrinsic, Kernel, MatrixType, Op, Scope, walk},
    passes::tiles::has_tile,
};

/// The choice for every type of matrix in a kernel.
pub struct Plan {
    /// `None` for a type that is emulated.
    natives: FxHashMap<MatrixType, Option<MatrixType>>,
}

impl Plan {
    pub fn new(kernel: &Kernel, target: &Target) -> Self {
        let mut natives = FxHashMap::default();
        let mut ties = ties(kernel);
        while let Some(class) = take_class(&mut ties) {
            let size = best_size(kernel, target, &class);
            for &matrix in class.iter().flat_map(Tie::types) {
                natives.insert(matrix, size.map(|size| native(size, matrix)));
            }
        }
        Self { natives }
    }

    pub fn native(&self, matrix: MatrixType) -> Option<MatrixType> {
        self.natives[&matrix]
    }

    /// The slowest path of any type, or `None` if there are no matrices.
    pub fn path(&self) -> Option<MatrixPath> {
        let paths = self.natives.iter().map(|(matrix, native)| match native {
            Some(native) if native == matrix => MatrixPath::Native,
            Some(_) => MatrixPath::Tiled,
            None => MatrixPath::Emulated,
        });
        paths.max()
    }
}

/// The native type that a type is made of where it meets no other.
///
/// This does not depend on the rest of the kernel. So the lowering can go by it, and so can what
/// must agree between kernels, such as the order of fragments in memory.
pub fn alone(kernel: &Kernel, target: &Target, matrix: MatrixType) -> Option<MatrixType> {
    let size = best_size(kernel, target, &[Tie::SameSize(vec![matrix])])?;
    Some(native(size, matrix))
}

/// What one operation demands of its types.
#[derive(PartialEq)]
enum Tie {
    /// One listed multiply must take all three.
    Multiply([MatrixType; 3]),
    /// Each must be an operand of some listed multiply of the class's size.
    SameSize(Vec<MatrixType>),
}

impl Tie {
    fn types(&self) -> &[MatrixType] {
        match self {
            Self::Multiply(types) => types,
            Self::SameSize(types) => types,
        }
    }

    fn shares_a_type_with(&self, other: &Self) -> bool {
        self.types().iter().any(|ty| other.types().contains(ty))
    }
}

/// The distinct ties in a kernel. Every type of matrix is in at least one.
fn ties(kernel: &Kernel) -> Vec<Tie> {
    let mut ties = Vec::new();
    let mut add = |tie| {
        if !ties.contains(&tie) {
            ties.push(tie);
        }
    };
    walk(&kernel.body, &mut |inst| {
        if has_tile(kernel, inst) {
            return;
        }
        let types = matrix_types(kernel, inst);
        match (&inst.op, types.as_slice()) {
            (_, []) => {}
            (Op::MatrixMulAdd(_), &[left, right, sums]) => add(Tie::Multiply([left, right, sums])),
            // These take each type in the form that it has alone, so they tie none to another.
            (Op::Intrinsic(call), _) if matches!(call.intrinsic, Intrinsic::Matrix(_)) => {
                for matrix in types {
                    add(Tie::SameSize(vec![matrix]));
                }
            }
            _ => add(Tie::SameSize(types)),
        }
    });
    ties
}

/// The distinct types of matrix among an instruction's operands and its result.
fn matrix_types(kernel: &Kernel, inst: &Inst) -> Vec<MatrixType> {
    let mut types = Vec::new();
    let mut note = |value| {
        if let Some(matrix) = kernel.ty(value).matrix()
            && !types.contains(&matrix)
        {
            types.push(matrix);
        }
    };
    inst.op.operands(&mut note);
    if let Some(result) = inst.result {
        note(result);
    }
    types
}

/// Removes the ties of one class.
fn take_class(ties: &mut Vec<Tie>) -> Option<Vec<Tie>> {
    let mut class = vec![ties.pop()?];
    loop {
        let joins = |tie: &Tie| class.iter().any(|member| member.shares_a_type_with(tie));
        let Some(position) = ties.iter().position(joins) else {
            return Some(class);
        };
        class.push(ties.swap_remove(position));
    }
}

/// The largest listed shape whose size suits a class. Only its size counts, and not its components.
fn best_size<'t>(kernel: &Kernel, target: &'t Target, class: &[Tie]) -> Option<&'t MatrixShape> {
    let scope = class[0].types()[0].scope;
    let shapes = listed::shapes(kernel, target, scope);
    let satisfies = |size: &MatrixShape, tie: &Tie| match tie {
        Tie::Multiply(types) => shapes
            .iter()
            .any(|shape| types.iter().all(|&matrix| takes(shape, size, matrix))),
        Tie::SameSize(types) => types.iter().all(|&matrix| {
            let held = listed::held(matrix, kernel, target);
            shapes.iter().any(|shape| takes(shape, size, held))
        }),
    };
    let sizes = shapes.iter().copied();
    sizes
        .filter(|size| class.iter().all(|tie| satisfies(size, tie)))
        .max_by_key(|size| size.m * size.n * size.k)
}

/// Whether a matrix can be cut to `size`, into parts that the multiply `shape` takes.
fn takes(shape: &MatrixShape, size: &MatrixShape, matrix: MatrixType) -> bool {
    let part = part(size, matrix);
    listed::operand(shape, matrix) == part
        && matrix.rows.is_multiple_of(part.rows)
        && matrix.columns.is_multiple_of(part.columns)
}

/// The type of a matrix's parts when it is cut to `size`.
fn part(size: &MatrixShape, matrix: MatrixType) -> MatrixType {
    MatrixType {
        component: matrix.component,
        ..listed::operand(size, matrix)
    }
}

fn native(size: &MatrixShape, matrix: MatrixType) -> MatrixType {
    match matrix.scope {
        Scope::Subgroup => part(size, matrix),
        // A workgroup's instructions take any multiple of a listed shape.
        Scope::Workgroup => matrix,
    }
}
