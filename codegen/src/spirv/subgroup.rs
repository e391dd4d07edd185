//! Emits the core operations of a subgroup: its built-ins, votes and shuffles.
//!
//! A kernel's subgroup may be a [section](crate::ir::Dispatch::wider_subgroups) of the device's.
//! Such a kernel is lowered to these operations alone, and each is confined to its section here.

use rspirv::spirv::{BuiltIn, Capability, Op as Code};

use super::Emitter;
use super::writer::Id;
use crate::ir::Type;
use crate::ir::intrinsic::Reach;

/// How one of the device's subgroups is cut.
#[derive(Clone, Copy)]
struct Sections {
    /// The lanes in each, a power of two.
    lanes: u32,
    count: u32,
}

impl Emitter<'_> {
    fn sections(&self) -> Option<Sections> {
        let lanes = self.kernel.subgroup_size?;
        let count = self.kernel.dispatch.wider_subgroups? / lanes;
        Some(Sections { lanes, count })
    }

    pub(super) fn has_sections(&self) -> bool {
        self.sections().is_some()
    }

    pub(super) fn lane(&mut self) -> Id {
        let lane = self.device_lane();
        match self.sections() {
            Some(sections) => self.w.op_by(Code::BitwiseAnd, lane, sections.lanes - 1),
            None => lane,
        }
    }

    pub(super) fn subgroup_id(&mut self) -> Id {
        let id = self.subgroup_builtin(BuiltIn::SubgroupId);
        let Some(sections) = self.sections() else {
            return id;
        };
        let first = self.w.op_by(Code::IMul, id, sections.count);
        let own = self.own_section(sections);
        self.w.op(Code::IAdd, Type::I32, &[first, own])
    }

    pub(super) fn shuffle(&mut self, ty: Type, scope: Id, value: Id, mut lane: Id) -> Id {
        if let Some(sections) = self.sections() {
            let own = self.own_section(sections);
            let first = self.w.op_by(Code::IMul, own, sections.lanes);
            lane = self.w.op(Code::IAdd, Type::I32, &[first, lane]);
        }
        let operands = [scope, value, lane];
        self.w.op(Code::GroupNonUniformShuffle, ty, &operands)
    }

    /// The device's subgroup votes once for each of its sections, which needs no ballot.
    pub(super) fn any(&mut self, scope: Id, condition: Id) -> Id {
        let Some(sections) = self.sections() else {
            return self.on_bools(Code::GroupNonUniformAny, &[scope, condition]);
        };
        let own = self.own_section(sections);
        let mut result = self.w.constant(Type::Bool, 0);
        for section in 0..sections.count {
            let section = self.w.int(section);
            let is_own = self.on_bools(Code::IEqual, &[own, section]);
            let vote = self.on_bools(Code::LogicalAnd, &[is_own, condition]);
            let holds = self.on_bools(Code::GroupNonUniformAny, &[scope, vote]);
            result = self.on_bools(Code::Select, &[is_own, holds, result]);
        }
        result
    }

    /// Whether a condition holds in every active lane of a section.
    pub(super) fn all_in_section(&mut self, condition: Id) -> Id {
        let scope = self.scope(Reach::Subgroup);
        let fails = self.on_bools(Code::LogicalNot, &[condition]);
        let any_fails = self.any(scope, fails);
        self.on_bools(Code::LogicalNot, &[any_fails])
    }

    fn on_bools(&mut self, code: Code, operands: &[Id]) -> Id {
        self.w.op(code, Type::Bool, operands)
    }

    /// The number of this invocation's section in the device's subgroup.
    fn own_section(&mut self, sections: Sections) -> Id {
        let lane = self.device_lane();
        self.w
            .op_by(Code::ShiftRightLogical, lane, sections.lanes.ilog2())
    }

    fn device_lane(&mut self) -> Id {
        self.subgroup_builtin(BuiltIn::SubgroupLocalInvocationId)
    }

    fn subgroup_builtin(&mut self, name: BuiltIn) -> Id {
        if self.is_vulkan() {
            self.w.require(Capability::GroupNonUniform);
        }
        let ty = self.w.ty(Type::I32);
        self.w.builtin(name.into(), ty)
    }
}
