//! Turns a value into the flat list of scalars that an FPGA's pipes and tasks carry, and back.
//!
//! The order is that of [`Lowerer::decode`]: an enum is its tag, then the fields of every variant.

use spirl_trace::{Adt, Type};

use super::support::ids;
use crate::{
    build::Val,
    ir::{self, Access, Intrinsic, Op, intrinsic::Fpga},
    lower::{
        Flow, Lowerer,
        value::{Kind, Value, ir_type},
    },
};

pub(super) fn fpga_op(op: Fpga, access: Option<Access>, operands: &[Val<'_>]) -> Op {
    Intrinsic::Fpga(op).call(access, ids(operands))
}

impl<'b> Lowerer<'b> {
    /// The types of the scalars in a value. It refuses a type that cannot be flattened.
    pub(super) fn scalar_types(&mut self, ty: &Type) -> Flow<Vec<ir::Type>> {
        let b = self.b;
        let mut types = Vec::new();
        let zero = self.decode(ty, &mut |scalar| {
            types.push(ir_type(scalar));
            b.constant(ir_type(scalar), 0)
        })?;
        self.scalars(&zero, ty)?;
        Ok(types)
    }

    pub(super) fn scalars(&mut self, value: &Value<'b>, ty: &Type) -> Flow<Vec<Val<'b>>> {
        let mut scalars = Vec::new();
        match (value, ty) {
            (Value::Scalar(num), _) => scalars.push(num.val),
            (_, &Type::Vector(scalar, len)) => {
                let array = self.vector_to_array(value, scalar)?;
                return self.scalars(&array, &Type::Array(Type::Scalar(scalar).into(), len));
            }
            (Value::Array(elements), Type::Array(element_type, _)) => {
                for element in elements.iter() {
                    scalars.extend(self.scalars(element, element_type)?);
                }
            }
            (Value::Record(kind, values), Type::Adt(adt)) => {
                let variant = match kind {
                    Kind::Adt(_, variant) => *variant,
                    _ => 0,
                };
                for (value, field) in values.iter().zip(&adt.variants[variant].fields) {
                    scalars.extend(self.scalars(value, &field.ty)?);
                }
            }
            (Value::Enum(_, tag, variants), Type::Adt(adt)) => {
                scalars.push(*tag);
                for (index, variant) in variants.iter().enumerate() {
                    scalars.extend(match variant {
                        Some(fields) => self.scalars(fields, ty)?,
                        None => self.zeros_for_variant(adt, index)?,
                    });
                }
            }
            _ => {
                return self
                    .refuse("on an FPGA, a task takes and gives plain values, and no references");
            }
        }
        Ok(scalars)
    }

    /// What stands for the fields of a variant that an enum is known not to be.
    fn zeros_for_variant(&mut self, adt: &Adt, variant: usize) -> Flow<Vec<Val<'b>>> {
        let mut zeros = Vec::new();
        for field in &adt.variants[variant].fields {
            for ty in self.scalar_types(&field.ty)? {
                zeros.push(self.b.constant(ty, 0));
            }
        }
        Ok(zeros)
    }

    /// Builds a value from scalars. `part` gives the operation that reads the one at a position.
    pub(super) fn assemble(&mut self, ty: &Type, part: fn(u32) -> Fpga) -> Flow<Value<'b>> {
        let b = self.b;
        let mut position = 0;
        self.decode(ty, &mut |scalar| {
            let read = fpga_op(part(position), None, &[]);
            position += 1;
            b.op(ir_type(scalar), read)
        })
    }
}
