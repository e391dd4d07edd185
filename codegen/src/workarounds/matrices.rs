//! The forms in which drivers want the instructions on native matrices.
//!
//! What is said of Intel's compiler for GPUs was found by compiling with `ocloc`. The tests that do
//! so are in `tests/intel.rs` and `tests/intrinsics/matrix/encodings.rs`.

use rspirv::dr::Operand;
use rspirv::spirv::{MemoryAccess, Op as Code, StorageClass};

use crate::ir::{MatrixType, Type};
use crate::spirv::writer::{Flavour, Id, Writer, ids};

/// The elements of a matrix that are packed in one word, each of type `element`.
///
/// - **Driver:** NVIDIA's, seen in 580.
/// - **Fault:** it keeps the word in one register only if that is taken apart as a vector, and not
///   by shifts. This costs only speed.
/// - **Test:** `a_word_of_elements_is_taken_apart_as_a_vector`.
pub fn unpack_word(w: &mut Writer, word: Id, element: Id, count: u32) -> Vec<Id> {
    let vector_type = w.vector_of(element, count);
    let vector = w.compute(Code::Bitcast, vector_type, ids(&[word]));
    (0..count)
        .map(|index| w.extract_as(element, vector, index))
        .collect()
}

/// A tensor's stride in elements, which is a multiple of 16 bytes, with its low bits masked off.
///
/// - **Driver:** NVIDIA's, seen in 580.
/// - **Fault:** it moves a tile six times as slowly unless it can see that the stride is aligned.
/// - **Test:** `a_tensors_stride_is_masked`.
pub fn visibly_aligned(w: &mut Writer, stride: Id, element_bytes: u32) -> Id {
    const ALIGNMENT: u32 = 16;
    let mask = w.int(!(ALIGNMENT / element_bytes - 1));
    w.op(Code::BitwiseAnd, Type::I32, &[stride, mask])
}

/// The memory operand of a matrix's load or store on Level Zero, in place of the pointer's own.
///
/// - **Driver:** Intel's compiler for GPUs, seen in 26.27.
/// - **Fault:** it takes the literal after `Aligned` for an id, and crashes unless that is a
///   value's.
/// - **Test:** `a_kernels_matrix_load_names_no_alignment`.
pub fn access_without_alignment() -> Operand {
    MemoryAccess::NONE.into()
}

/// Whether a matrix with one constant in every element may itself be a constant.
///
/// - **Driver:** Intel's compiler for GPUs, seen in 26.27.
/// - **Fault:** it knows such a matrix only as an instruction.
/// - **Test:** `a_kernel_has_no_constant_matrix`.
pub fn has_constant_splats(flavour: Flavour) -> bool {
    flavour == Flavour::Vulkan
}

/// A matrix that has been put in a variable, so that its elements can be read and written.
///
/// - **Driver:** Intel's compiler for GPUs, seen in 26.27.
/// - **Fault:** it reaches elements only through a variable, and not by `OpCompositeExtract` or
///   `OpCompositeInsert`.
/// - **Test:** `a_kernel_reaches_elements_through_a_variable`.
pub struct ElementVariable {
    variable: Id,
    matrix: MatrixType,
}

impl ElementVariable {
    pub fn new(w: &mut Writer, value: Id, matrix: MatrixType) -> Self {
        let ty = w.ty(Type::Matrix(matrix));
        let variable = w.local(ty, None);
        w.run(Code::Store, ids(&[variable, value]));
        Self { variable, matrix }
    }

    pub fn get(&self, w: &mut Writer, index: u32) -> Id {
        let element = w.component_type(self.matrix.component);
        let pointer = self.pointer(w, index);
        w.compute(Code::Load, element, ids(&[pointer]))
    }

    pub fn set(&self, w: &mut Writer, index: u32, value: Id) {
        let pointer = self.pointer(w, index);
        w.run(Code::Store, ids(&[pointer, value]));
    }

    /// The matrix as a value again.
    pub fn whole(&self, w: &mut Writer) -> Id {
        w.op(Code::Load, Type::Matrix(self.matrix), &[self.variable])
    }

    fn pointer(&self, w: &mut Writer, index: u32) -> Id {
        let element = w.component_type(self.matrix.component);
        let ty = w.pointer_type(StorageClass::Function, element);
        let index = w.constant(Type::I64, index.into());
        w.compute(Code::AccessChain, ty, ids(&[self.variable, index]))
    }
}

/// A pointer into a buffer, passed through an access chain that adds `zero`, an `I64`.
///
/// - **Driver:** Intel's compiler for GPUs, seen in 26.27.
/// - **Fault:** it takes the element type of a matrix's prefetch from an access chain, and from
///   nothing else.
/// - **Test:** `a_prefetched_pointer_comes_from_an_access_chain`.
pub fn through_access_chain(w: &mut Writer, pointer: Id, element: Id, zero: Id) -> Id {
    let ty = w.pointer_type(StorageClass::CrossWorkgroup, element);
    w.compute(Code::InBoundsPtrAccessChain, ty, ids(&[pointer, zero]))
}

#[cfg(test)]
mod tests {
    use spirl_targets::Target;

    use super::*;
    use crate::build::testing::{INPUT, input, kernel, output, spirv_text, start};
    use crate::build::{Builder, Val};
    use crate::ir::intrinsic::Cooperative;
    use crate::ir::{Component, Layout, MatrixAccess, Op, Role, Scope};

    fn factor(scope: Scope) -> Type {
        Type::Matrix(MatrixType {
            component: Component::F16,
            role: Role::A,
            rows: 16,
            columns: 16,
            scope,
        })
    }

    fn load(b: &Builder, scope: Scope) -> Val<'_> {
        let memory = MatrixAccess {
            access: start(b, INPUT),
            layout: Layout::RowMajor,
            stride: input(b, Type::I32).id,
        };
        b.op(factor(scope), Op::MatrixLoad(memory))
    }

    #[test]
    fn a_word_of_elements_is_taken_apart_as_a_vector() {
        let kernel = kernel(|b| {
            let words = [input(b, Type::I32).id; 4];
            b.op(
                factor(Scope::Subgroup),
                Cooperative::Build.call(None, words),
            );
        });
        let text = spirv_text(&kernel, &Target::h100());
        assert_eq!(text.matches("OpCompositeExtract").count(), 8, "{text}");
        assert!(!text.contains("OpShift"), "{text}");
    }

    #[test]
    fn a_tensors_stride_is_masked() {
        let kernel = kernel(|b| {
            load(b, Scope::Workgroup);
        });
        let text = spirv_text(&kernel, &Target::h100());
        let mask = (!7u32).to_string();
        assert!(
            text.contains("OpBitwiseAnd") && text.contains(&mask),
            "{text}"
        );
    }

    #[test]
    fn a_kernels_matrix_load_names_no_alignment() {
        let kernel = kernel(|b| {
            load(b, Scope::Subgroup);
        });
        let is_aligned = |target| {
            let text = spirv_text(&kernel, &target);
            let load = text.lines().find(|line| line.contains("MatrixLoadKHR"));
            load.unwrap().contains("Aligned")
        };
        assert!(is_aligned(Target::h100()));
        assert!(!is_aligned(Target::bmg()));
    }

    #[test]
    fn a_kernel_has_no_constant_matrix() {
        let kernel = kernel(|b| {
            let zero = b.constant(Type::I16, 0);
            b.op(factor(Scope::Subgroup), Op::MatrixSplat(zero.id));
        });
        assert!(spirv_text(&kernel, &Target::h100()).contains("OpConstantComposite"));
        assert!(!spirv_text(&kernel, &Target::bmg()).contains("OpConstantComposite"));
    }

    #[test]
    fn a_kernel_reaches_elements_through_a_variable() {
        let kernel = kernel(|b| {
            let matrix = load(b, Scope::Subgroup);
            let element = b.op(Type::I16, Cooperative::Element(1).call(None, [matrix.id]));
            output(element);
            b.op(matrix.ty(), Cooperative::Build.call(None, [element.id; 16]));
        });
        let text = spirv_text(&kernel, &Target::bmg());
        assert_eq!(text.matches("OpAccessChain").count(), 1 + 16, "{text}");
        assert!(!text.contains("OpCompositeExtract") && !text.contains("OpCompositeInsert"));
    }

    #[test]
    fn a_prefetched_pointer_comes_from_an_access_chain() {
        let kernel = kernel(|b| {
            let prefetch = Cooperative::Prefetch(Component::F16, [8, 16]);
            b.effect(prefetch.call(Some(start(b, INPUT)), [b.u32(64).id]));
        });
        let text = spirv_text(&kernel, &Target::bmg());
        assert!(text.contains("OpInBoundsPtrAccessChain"), "{text}");
    }
}
