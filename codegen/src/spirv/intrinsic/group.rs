//! Emits the operations of subgroups, and the halves of a split barrier.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::GroupOperation;

use crate::catalog::{Row, subgroup};
use crate::error::Result;
use crate::ir::intrinsic::{Group, Ordering, Reach, Span};
use crate::ir::{Call, Type};
use crate::spirv::Emitter;
use crate::spirv::dialect::Ordered;
use crate::spirv::writer::{Id, ids};

impl Emitter<'_> {
    pub(super) fn group(
        &mut self,
        op: Group,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        if op == Group::All && self.has_sections() {
            let condition = self.value(call.operands[0]);
            return Ok(Some(self.all_in_section(condition)));
        }
        let row = match op {
            Group::Reduce(op, _) => subgroup::of(op, self.kernel.ty(call.operands[0])),
            Group::Count(_) => &subgroup::COUNT,
            Group::Lowest => &subgroup::FIRST,
            Group::Ballot => &subgroup::BALLOT,
            Group::All => &subgroup::ALL,
            Group::Broadcast => &subgroup::BROADCAST,
        };
        let mut operands = vec![IdRef(self.scope(Reach::Subgroup))];
        if let Group::Reduce(_, span) | Group::Count(span) = op {
            operands.push(group_operation(span).into());
        }
        operands.extend(self.operands(&call.operands));
        if let Group::Reduce(_, Span::Cluster(size)) = op {
            // The instruction is the reduction's. The row of clusters only adds a capability.
            if let Some(clusters) = subgroup::CLUSTERS.encoding(self.target.dialect) {
                for &capability in clusters.needs {
                    self.w.need(capability);
                }
            }
            operands.push(IdRef(self.w.int(size)));
        }
        self.encode(row, result, operands)
    }

    pub(super) fn half_of_a_barrier(
        &mut self,
        row: &Row,
        ordering: Ordering,
    ) -> Result<Option<Id>> {
        // The one scope is both that of execution and that of memory.
        let scope = self.scope(Reach::Workgroup);
        let semantics = self.semantics(ordering, Ordered::All);
        self.encode(row, None, ids(&[scope, scope, semantics]))
    }
}

fn group_operation(span: Span) -> GroupOperation {
    match span {
        Span::All => GroupOperation::Reduce,
        Span::Inclusive => GroupOperation::InclusiveScan,
        Span::Exclusive => GroupOperation::ExclusiveScan,
        Span::Cluster(_) => GroupOperation::ClusteredReduce,
    }
}
