//! Announces operators, comparisons and indices.

use std::panic::Location as Caller;

use spirl_stdlib::Operator;

use super::{Site, Tracer, misfiled};
use crate::{
    Type,
    callee::{Form, Lines, Probe},
    tree::{self, SiteSyntax},
    witness::Witness,
};

impl Tracer {
    /// Announces `base[index]`, which goes through `depth` references of its base.
    #[track_caller]
    pub(crate) fn index(&mut self, site: tree::Site, depth: usize) -> bool {
        let SiteSyntax::Index {
            is_written,
            base,
            index,
        } = self.syntax(site)
        else {
            misfiled(site)
        };
        if !self.has_users_type(&[base, index]) {
            return self.record(site, Site::Builtin);
        }
        let name = if is_written { "index_mut" } else { "index" };
        let base = self.operand(base);
        let index = self.operand(index);
        if let Some(binding) = self.foreign.index(name, &base, &index, depth) {
            return self.stand_in(site, binding);
        }
        let form = Form::Index {
            base,
            index,
            depth,
            lines: Lines::of(self.instance.function, Caller::caller()),
        };
        self.expect_answer(site, Probe::new(name, form, None))
    }

    /// Announces an operator or a comparison.
    pub fn operator(&mut self, site: tree::Site) -> bool {
        let SiteSyntax::Operator { operator, operands } = self.syntax(site) else {
            misfiled(site)
        };
        if !self.has_users_type(operands) {
            return self.record(site, Site::Builtin);
        }
        let operands = self.operands(operands);
        if let Some(binding) = self.foreign.operator(operator, &operands) {
            return self.stand_in(site, binding);
        }
        let derive = match (operator, operands.as_slice()) {
            // A derive compares a type only with itself.
            (Operator::Compare(comparison), [left, right])
                if left.ty.depth() == right.ty.depth() && left.referent() == right.referent() =>
            {
                Some(comparison.derive())
            }
            _ => None,
        };
        let form = Form::Operator { operator, operands };
        self.expect_answer(site, Probe::new(operator.name(), form, derive))
    }

    /// Announces an operator with two operands. If its probe is to go on, this gives a placeholder
    /// for each.
    pub fn binary<A, B>(
        &mut self,
        site: tree::Site,
        left: Witness<A>,
        right: Witness<B>,
    ) -> Option<(A, B)> {
        if !self.operator(site) {
            return None;
        }
        Some((left.value(), right.value()))
    }

    /// Fills the site of a compound assignment if both its operands are primitives, and says
    /// whether they are.
    pub(crate) fn primitive(&mut self, site: tree::Site) -> bool {
        let SiteSyntax::Operator { operands, .. } = self.syntax(site) else {
            misfiled(site)
        };
        let is_primitive =
            |&slot| matches!(self.ty(slot), Type::Scalar(scalar) if !scalar.is_half());
        let are_primitives = operands.iter().all(is_primitive);
        if are_primitives {
            self.record(site, Site::Primitive);
        }
        are_primitives
    }

    fn has_users_type(&self, slots: &[tree::Slot]) -> bool {
        slots.iter().any(|&slot| self.ty(slot).is_users())
    }
}
