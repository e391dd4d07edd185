//! What a program may use on a target, and still have only one right result.

use spirl_codegen::ir::intrinsic::{Reduction, Span};
use spirl_codegen::ir::{Component, Convert, Type};
use spirl_targets::{Capability, Dialect, Target, TargetInternals};

use crate::data::WORKGROUP;
use crate::program::{Operation, Program, Space, Statement};

/// Answers for one target. The generator asks before it writes, and `emit` checks.
#[derive(Clone, Copy)]
pub(crate) struct Abilities<'t>(pub &'t Target);

impl Abilities<'_> {
    pub fn has_type(self, ty: Type) -> bool {
        let features = self.0.features;
        let rounds_exactly = features.nearest_rounding || self.0.dialect == Dialect::Kernel;
        match ty {
            Type::I8 => features.int8,
            Type::I16 => features.int16,
            Type::F32 => rounds_exactly && features.special_values32,
            Type::F64 => self.has_type(Type::F32) && features.float64 && features.special_values64,
            Type::Bool | Type::I32 | Type::I64 | Type::I32x2 | Type::I32x4 => true,
            Type::Matrix(_) => false,
        }
    }

    /// Whether it converts between `f32` and `f16`.
    pub fn has_halves(self) -> bool {
        self.0.features.float16 && self.has_type(Type::I16) && self.has_type(Type::F32)
    }

    pub fn has_long_atomics(self, space: Space) -> bool {
        let is_in_reach = space == Space::Buffer || self.0.features.shared_atomics64;
        self.has(Capability::Int64Atomics) && is_in_reach
    }

    pub fn has_statement(self, statement: &Statement) -> bool {
        let has_type = statement
            .result
            .is_none_or(|result| self.has_type(result.ty));
        has_type && self.has_operation(statement.operation)
    }

    pub fn lanes(self) -> u32 {
        self.0.subgroup_size
    }

    /// Whether it is specified which lanes meet at a subgroup's operation after they have parted.
    pub fn reconverges(self) -> bool {
        self.0.features.maximal_reconvergence
    }

    /// Whether the lowering would use the instruction, and not code that stands in for it.
    pub fn has_operation(self, operation: Operation) -> bool {
        if let Operation::Convert(Convert::ToHalf | Convert::FromHalf) = operation {
            return self.has_halves();
        }
        if !operation.needs_subgroups() {
            return true;
        }
        let has_subgroups = self.0.features.subgroup_operations
            && WORKGROUP.is_multiple_of(self.lanes())
            && self.has(Capability::GroupNonUniformBallot);
        has_subgroups
            && match operation {
                Operation::Reduce(reduction, span) => self.has_reduction(reduction, span),
                Operation::Product(Component::I8) => self.has_type(Type::I8),
                Operation::Product(_) => self.has_halves(),
                _ => true,
            }
    }

    fn has_reduction(self, reduction: Reduction, span: Span) -> bool {
        let has_span = match (span, reduction) {
            (Span::Cluster(lanes), _) => {
                self.has(Capability::GroupNonUniformClustered) && lanes < self.lanes()
            }
            (Span::Exclusive, Reduction::Add | Reduction::FAdd) => {
                !self.0.quirks().faults.sums_inactive_lanes
            }
            _ => true,
        };
        has_span && self.has(Capability::GroupNonUniformArithmetic)
    }

    fn has(self, capability: Capability) -> bool {
        self.0.capabilities.contains(&capability)
    }
}

impl Program {
    /// Whether a target has every type and operation that the program uses.
    pub fn suits(&self, target: &Target) -> bool {
        self.statements()
            .iter()
            .all(|statement| Abilities(target).has_statement(statement))
    }
}
