//! The elements of a matrix, and the operations that move them between invocations.

use std::rc::Rc;

use spirl_trace::{Instance, Type};

use crate::{
    FaultKind,
    build::Val,
    catalog::matrix as rows,
    ir::{
        self, Builtin, Component, Convert, MatrixType, Role, Root, Scope, Shared,
        intrinsic::{Cooperative, Reduction},
    },
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::Value,
    },
    passes::matrices::{holder, holders},
};

impl<'b> Lowerer<'b> {
    pub fn matrix_elements(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        if let ("matrix_from_share", [f]) = (name, arguments) {
            let matrix = self.matrix_type(&instance.output)?;
            let f = self.cell(f)?;
            let mut elements = Vec::new();
            for index in 0..self.share_len(matrix) {
                let element = self.invoke(&f, vec![Value::usize(b.u32(index))])?;
                elements.push(self.val(&element)?.id);
            }
            return Ok(Some(Value::Raw(b.op(
                ir::Type::Matrix(matrix),
                Cooperative::Build.call(None, elements),
            ))));
        }
        let Some((value, matrix, rest)) = super::receiver(arguments) else {
            return Ok(None);
        };
        Ok(Some(match (name, rest, &instance.output) {
            ("matrix_len", [], _) => Value::usize(b.u32(self.share_len(matrix))),
            ("matrix_holds", [index], _) => {
                let index = self.val(index)?;
                let holders = u64::from(holders(&b.kernel(), matrix));
                let count = u64::from(matrix.elements());
                let element = || index * holders + holder(b, matrix).resize(ir::Type::I64);
                Value::bool(if count.is_multiple_of(holders) {
                    b.bool(true)
                } else {
                    element().ult(count)
                })
            }
            ("matrix_get", [index], &Type::Scalar(scalar)) => {
                let ty = ir::Type::of(matrix.component);
                let opened = b.op(value.ty(), Cooperative::Open.call(None, [value.id]));
                let element = |index| b.op(ty, Cooperative::Element(index).call(None, [opened.id]));
                Value::scalar(scalar, self.of_share(matrix, index, element)?)
            }
            ("matrix_place", [index], _) => {
                let places = b.op(value.ty(), Cooperative::Locate.call(None, []));
                let mut along = |is_column| {
                    let each = |index| {
                        b.op(
                            ir::Type::I32,
                            Cooperative::Coordinate(index, is_column).call(None, [places.id]),
                        )
                    };
                    self.of_share(matrix, index, each).map(Value::usize)
                };
                Value::tuple([along(false)?, along(true)?])
            }
            ("matrix_room", [], output) if let Type::Slice(element) = output.peeled() => {
                self.room(matrix, &element)
            }
            ("matrix_convert", [], output) => {
                let to = self.matrix_type(output)?;
                return Ok(self.convert_matrix(value, matrix, to)?.map(Value::Raw));
            }
            ("matrix_transpose", [], output) => {
                let to = self.matrix_type(output)?;
                let parts = self.part(matrix).zip(self.part(to));
                let suits = (matrix.role, to.role) == (Role::Accumulator, Role::B)
                    && parts.is_some_and(|(from, to)| {
                        (from.rows, from.columns) == (to.columns, to.rows)
                    });
                if !self.is_native_if(&rows::TRANSPOSE, suits)? {
                    return Ok(None);
                }
                Value::Raw(b.op(
                    ir::Type::Matrix(to),
                    Cooperative::Transpose.call(None, [value.id]),
                ))
            }
            ("matrix_reduce", [op, is_of_rows, _], _) => {
                let op = reduction(self.variant_name(op, "an operation")?, matrix.component);
                let is_native =
                    self.is_native_if(&rows::REDUCE, op.is_some() && self.part(matrix).is_some())?;
                let Some(op) = op.filter(|_| is_native) else {
                    return Ok(None);
                };
                let op = Cooperative::Reduce(op, self.val(is_of_rows)?.is_false());
                Value::Raw(b.op(value.ty(), op.call(None, [value.id])))
            }
            _ => return Ok(None),
        }))
    }

    fn share_len(&self, matrix: MatrixType) -> u32 {
        matrix
            .elements()
            .div_ceil(holders(&self.b.kernel(), matrix))
    }

    /// What `each` gives for an index of the share, which is checked.
    fn of_share(
        &mut self,
        matrix: MatrixType,
        index: &Value<'b>,
        each: impl Fn(u32) -> Val<'b>,
    ) -> Flow<Val<'b>> {
        let index = self.val(index)?;
        let len = self.share_len(matrix);
        self.check(
            index.ult(u64::from(len)),
            FaultKind::OutOfBounds,
            "the index is past the end of the matrix's share",
        )?;
        Ok(match index.constant() {
            Some(index) => each(index as u32),
            None => (1..len).fold(each(0), |other, own| {
                index.eq(u64::from(own)).select(each(own), other)
            }),
        })
    }

    fn room(&mut self, matrix: MatrixType, element: &Type) -> Value<'b> {
        let b = self.b;
        let each = (matrix.elements() * matrix.component.bytes()).next_multiple_of(16);
        let scopes = b.kernel().workgroup.iter().product::<u32>() / holders(&b.kernel(), matrix);
        let name = Some(if matrix.scope == Scope::Subgroup {
            "the subgroups' matrices"
        } else {
            "the workgroup's matrix"
        });
        let known = b
            .kernel()
            .shared
            .iter()
            .position(|it| (it.name, it.bytes) == (name, each * scopes));
        let index = known.unwrap_or_else(|| {
            b.kernel_mut().shared.push(Shared {
                name,
                ..Shared::new(each * scopes, b.here())
            });
            b.kernel().shared.len() - 1
        });
        let own = if scopes == 1 {
            b.u32(0)
        } else {
            b.op(ir::Type::I32, ir::Op::Builtin(Builtin::SubgroupId))
        };
        let start = Referent::Memory(
            Root::Shared(index as u32),
            own.resize(ir::Type::I64) * u64::from(each),
            element.clone(),
        );
        Value::Ref(Rc::new(Place {
            len: Some(b.u64(matrix.elements().into())),
            ..Place::of(start)
        }))
    }

    fn convert_matrix(
        &mut self,
        value: Val<'b>,
        from: MatrixType,
        to: MatrixType,
    ) -> Flow<Option<Val<'b>>> {
        let is_plain = |it: MatrixType| it.component.is_float() && it.component != Component::TF32;
        let floats = is_plain(from) && is_plain(to);
        let ty = ir::Type::Matrix(to);
        let [a, b] =
            [from, to].map(|matrix| self.part(matrix).map(|part| (part.rows, part.columns)));
        if from.role != to.role {
            let suits = from.role == Role::Accumulator
                && (floats || from.component == to.component)
                && a.is_some();
            let is_native = self.is_native_if(&rows::CONVERT, suits && a == b)?;
            return Ok(is_native.then(|| self.b.op(ty, Cooperative::Recast.call(None, [value.id]))));
        }
        // This puts both types in one class, which must not cost either its native form.
        if from == to || floats && a.is_some() == b.is_some() {
            return Ok(Some(value.convert(Convert::Float, ty)));
        }
        self.is_native_if(&rows::CAST, false).map(|_| None)
    }
}

fn reduction(name: &str, component: Component) -> Option<Reduction> {
    use Reduction::*;
    let [unsigned, signed, float] = match name {
        "Sum" => [Add, Add, FAdd],
        "Min" => [UMin, SMin, FMin],
        "Max" => [UMax, SMax, FMax],
        _ => return None,
    };
    match component {
        Component::U32 => Some(unsigned),
        Component::I32 => Some(signed),
        Component::F32 => Some(float),
        _ => None,
    }
}
