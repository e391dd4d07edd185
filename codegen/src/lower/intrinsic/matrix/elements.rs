//! The elements of a matrix, and the operations that move them between invocations.
//!
//! The invocations of a matrix's scope are its *holders*, and the elements that one of them holds
//! are its *share*. Every share has the same length, so some may end in padding.

use std::rc::Rc;

use spirl_trace::{
    Scalar, Type,
    intrinsic::{MatrixElements, arguments::Combiner},
};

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
        intrinsic::{Call, Lowered, memory::SHARED_ALIGNMENT, reduce::reduction_op},
        place::{Place, Referent},
        value::Value,
    },
    passes::{
        matrices::{holder, holders, is_plain_accumulator},
        tiles::{Shape, Team, holds},
    },
};

impl<'b> Lowerer<'b> {
    pub(in crate::lower::intrinsic) fn matrix_elements_intrinsic(
        &mut self,
        which: MatrixElements,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        Ok(match which {
            MatrixElements::FromShare => self.matrix_from_share(call)?.into(),
            MatrixElements::Len => {
                let [matrix] = self.arguments(call)?;
                let len = self.share_len(self.matrix_argument(matrix)?.ty);
                Value::usize(self.b.u32(len)).into()
            }
            MatrixElements::Holds => self.holds_element(call)?.into(),
            MatrixElements::Get => self.share_element(call)?.into(),
            MatrixElements::Coordinates => self.element_coordinates(call)?.into(),
            MatrixElements::Room => self.matrix_room(call)?.into(),
            MatrixElements::Convert => self.convert_matrix(call)?,
            MatrixElements::Transpose => self.transpose_matrix(call)?,
            MatrixElements::Reduce => self.reduce_matrix(call)?,
            MatrixElements::Broadcast => self.broadcast_matrix(call)?,
            MatrixElements::IsDealt => {
                let [matrix] = self.arguments(call)?;
                let is_dealt = self.is_dealt(self.matrix_argument(matrix)?.ty);
                Value::bool(self.b.bool(is_dealt)).into()
            }
        })
    }

    fn share_len(&self, matrix: MatrixType) -> u32 {
        let holders = holders(&self.b.kernel(), matrix);
        matrix.elements().div_ceil(holders)
    }

    /// Calls a closure on each index of the share.
    fn matrix_from_share(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [closure] = self.arguments(call)?;
        let matrix = self.matrix_type(call.output)?;
        let closure = self.cell(closure)?;
        let mut elements = Vec::new();
        for index in 0..self.share_len(matrix) {
            let element = self.invoke(&closure, vec![Value::usize(self.b.u32(index))])?;
            elements.push(self.val(&element)?.id);
        }
        Ok(self.matrix_op(matrix, Cooperative::Build.call(None, elements)))
    }

    /// Whether an index of the share names an element, and not padding.
    fn holds_element(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [matrix, index] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?.ty;
        let index = self.val_argument(index)?;
        if self.is_dealt(matrix) {
            let team = Team::of(&self.b.kernel());
            let index = index.resize(ir::Type::I32);
            return Ok(Value::bool(holds(Shape::of(matrix), team, index)));
        }
        let holders = u64::from(holders(&self.b.kernel(), matrix));
        let elements = u64::from(matrix.elements());
        if elements.is_multiple_of(holders) {
            return Ok(Value::bool(self.b.bool(true)));
        }
        // Only an emulated matrix has padding, and its elements are dealt to the holders in turn.
        let element = index * holders + holder(self.b, matrix).resize(ir::Type::I64);
        Ok(Value::bool(element.ult(elements)))
    }

    fn share_element(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let b = self.b;
        let [matrix, index] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let opened = b.op(
            matrix.val.ty(),
            Cooperative::Open.call(None, [matrix.val.id]),
        );
        let ty = ir::Type::of(matrix.ty.component);
        let element = self.index_share(matrix.ty, index, |index| {
            b.op(ty, Cooperative::Element(index).call(None, [opened.id]))
        })?;
        Ok(Value::scalar(self.scalar_output(call)?, element))
    }

    /// The row and the column of an element of the share.
    fn element_coordinates(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let b = self.b;
        let [matrix, index] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let located = b.op(matrix.val.ty(), Cooperative::Locate.call(None, []));
        let mut coordinates = Vec::new();
        for is_column in [false, true] {
            let coordinate = self.index_share(matrix.ty, index, |index| {
                let op = Cooperative::Coordinate(index, is_column);
                b.op(ir::Type::I32, op.call(None, [located.id]))
            })?;
            coordinates.push(Value::usize(coordinate));
        }
        Ok(Value::tuple(coordinates))
    }

    /// What `each` gives for an index of the share, which is checked. The IR takes only constant
    /// indices, so one that is known only at run time selects among all of them.
    fn index_share(
        &mut self,
        matrix: MatrixType,
        index: &Value<'b>,
        each: impl Fn(u32) -> Val<'b>,
    ) -> Flow<Val<'b>> {
        let index = self.val_argument(index)?;
        let len = self.share_len(matrix);
        self.check(
            index.ult(u64::from(len)),
            FaultKind::OutOfBounds,
            "the index is past the end of the matrix's share",
        )?;
        if let Some(index) = index.constant() {
            return Ok(each(index as u32));
        }
        let mut chosen = each(0);
        for candidate in 1..len {
            let is_it = index.eq(u64::from(candidate));
            chosen = is_it.select(each(candidate), chosen);
        }
        Ok(chosen)
    }

    /// A slice of workgroup memory that can hold the matrix. Each subgroup has its own, unless the
    /// matrix is the workgroup's. All matrices of one size and scope use the same allocation.
    fn matrix_room(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let b = self.b;
        let [matrix] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?.ty;
        let Type::Slice(element) = call.output.peeled() else {
            return self.misfit(call);
        };
        let matrix_bytes = matrix.elements() * matrix.component.bytes();
        let room_bytes = matrix_bytes.next_multiple_of(SHARED_ALIGNMENT);
        let invocations: u32 = b.kernel().workgroup.iter().product();
        let rooms = invocations / holders(&b.kernel(), matrix);

        let name = match matrix.scope {
            Scope::Subgroup => "the subgroups' matrices",
            Scope::Workgroup => "the workgroup's matrix",
        };
        let root = self.shared_by_name(name, room_bytes * rooms);
        let own_room = if rooms == 1 {
            b.u32(0)
        } else {
            b.op(ir::Type::I32, ir::Op::Builtin(Builtin::SubgroupId))
        };
        let offset = own_room.resize(ir::Type::I64) * u64::from(room_bytes);
        Ok(Value::Ref(Rc::new(Place {
            len: Some(b.u64(matrix.elements().into())),
            ..Place::of(Referent::Memory(root, offset, Type::clone(&element)))
        })))
    }

    /// Finds or makes the allocation of workgroup memory that has this name and size.
    fn shared_by_name(&self, name: &'static str, bytes: u32) -> Root {
        let is_it =
            |allocation: &Shared| allocation.name == Some(name) && allocation.bytes == bytes;
        let known = self.b.kernel().shared.iter().position(is_it);
        match known {
            Some(index) => Root::Shared(index as u32),
            None => self.allocate_shared(Shared {
                name: Some(name),
                ..Shared::new(bytes, self.b.here())
            }),
        }
    }

    fn convert_matrix(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [matrix] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let from = matrix.ty;
        let to = self.matrix_type(call.output)?;
        if from == to {
            return Ok(Value::Raw(matrix.val).into());
        }
        let is_between_floats =
            is_ordinary_float(from.component) && is_ordinary_float(to.component);
        if self.is_dealt(from) {
            if !is_between_floats && from.component != to.component {
                return Ok(Lowered::Portable);
            }
            let recast = Cooperative::Recast.call(None, [matrix.val.id]);
            return Ok(self.matrix_op(to, recast).into());
        }
        // A driver may round to `bf16` either way, and the emitter can prevent that only in `f32`.
        let is_between_floats = is_between_floats
            && (from.component, to.component) != (Component::F16, Component::BF16);
        let from_part = self.native_part(from).map(|part| (part.rows, part.columns));
        let to_part = self.native_part(to).map(|part| (part.rows, part.columns));

        if from.role != to.role {
            let suits = from.role == Role::Accumulator
                && (is_between_floats || from.component == to.component)
                && from_part.is_some()
                && from_part == to_part;
            let can_stage = is_between_floats
                && self.has_plain_parts(from)
                && to_part.is_some_and(|(rows, columns)| (rows * columns).is_power_of_two());
            if !self.is_native_if(&rows::CONVERT, suits)? && !can_stage {
                return Ok(Lowered::Portable);
            }
            let recast = Cooperative::Recast.call(None, [matrix.val.id]);
            return Ok(self.matrix_op(to, recast).into());
        }
        // The `matrices` pass makes both sides of a conversion native, or neither. So it is used
        // only where that costs neither side its native form.
        if is_between_floats && from_part.is_some() == to_part.is_some() {
            let converted = matrix.val.convert(Convert::Float, ir::Type::Matrix(to));
            return Ok(Value::Raw(converted).into());
        }
        // The instruction does not suit, and asking the row notes that.
        self.is_native_if(&rows::CAST, false)?;
        Ok(Lowered::Portable)
    }

    /// Whether the `matrices` pass can reduce a matrix, or change its role, with no instruction
    /// for that.
    fn has_plain_parts(&self, matrix: MatrixType) -> bool {
        let part = self.native_part(matrix);
        part.is_some_and(|part| is_plain_accumulator(part, &self.b.kernel()))
    }

    fn transpose_matrix(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [matrix] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let to = self.matrix_type(call.output)?;
        let are_parts_transposed = match (self.native_part(matrix.ty), self.native_part(to)) {
            (Some(from), Some(to)) => from.rows == to.columns && from.columns == to.rows,
            _ => false,
        };
        let suits =
            matrix.ty.role == Role::Accumulator && to.role == Role::B && are_parts_transposed;
        if !self.is_dealt(to) && !self.is_native_if(&rows::TRANSPOSE, suits)? {
            return Ok(Lowered::Portable);
        }
        let transpose = Cooperative::Transpose.call(None, [matrix.val.id]);
        Ok(self.matrix_op(to, transpose).into())
    }

    fn reduce_matrix(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [matrix, builtin, is_of_rows, _op] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let to = self.matrix_type(call.output)?;
        let combiner = self.builtin_combiner(builtin)?;
        let reduction = if self.is_dealt(to) {
            let on_registers = combiner.zip(register_scalar(to.component));
            let reduction = on_registers.map(|(combiner, scalar)| reduction_op(combiner, scalar));
            if reduction.is_none() {
                self.is_native_if(&rows::REDUCE, false)?;
            }
            reduction
        } else {
            let reduction = combiner.and_then(|it| native_reduction(it, to.component));
            let suits = reduction.is_some() && to == matrix.ty && self.native_part(to).is_some();
            let is_native = self.is_native_if(&rows::REDUCE, suits)?;
            reduction.filter(|_| is_native || suits && self.has_plain_parts(to))
        };
        let Some(reduction) = reduction else {
            return Ok(Lowered::Portable);
        };
        let is_of_columns = !self.flag_argument(is_of_rows)?;
        let reduce = Cooperative::Reduce(reduction, is_of_columns).call(None, [matrix.val.id]);
        Ok(self.matrix_op(to, reduce).into())
    }

    fn broadcast_matrix(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [matrix] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let from = matrix.ty;
        let to = self.matrix_type(call.output)?;
        if !from.broadcasts_to(to) {
            return self.refuse(format!(
                "a {} by {} matrix cannot be broadcast to {} by {}: a side that changes must be 1, \
                 as it is after `fold_rows` or `fold_columns`",
                from.rows, from.columns, to.rows, to.columns
            ));
        }
        if !self.is_dealt(to) {
            return Ok(Lowered::Portable);
        }
        let broadcast = Cooperative::Broadcast.call(None, [matrix.val.id]);
        Ok(self.matrix_op(to, broadcast).into())
    }
}

/// Whether the drivers' conversions take it.
fn is_ordinary_float(component: Component) -> bool {
    matches!(component, Component::F16 | Component::BF16 | Component::F32)
}

/// The type in which elements can be reduced, and rounded only at the end.
fn register_scalar(component: Component) -> Option<Scalar> {
    match component {
        Component::U8 | Component::U32 => Some(Scalar::U32),
        Component::I8 | Component::I32 => Some(Scalar::I32),
        Component::F16 | Component::BF16 | Component::F32 => Some(Scalar::F32),
        Component::F64 => Some(Scalar::F64),
        _ => None,
    }
}

/// The instruction is used for sums, minima and maxima of 32-bit elements.
fn native_reduction(combiner: Combiner, component: Component) -> Option<Reduction> {
    let scalar = register_scalar(component).filter(|_| component.bytes() == 4)?;
    match combiner {
        Combiner::Sum | Combiner::Min | Combiner::Max => Some(reduction_op(combiner, scalar)),
        Combiner::Product | Combiner::And | Combiner::Or | Combiner::Xor => None,
    }
}
