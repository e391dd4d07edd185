//! The built-in combining operations, and a subgroup's reductions and scans with them.

use spirl_trace::{
    Scalar, StdCallee,
    intrinsic::{
        Reduce,
        arguments::{self, Combiner},
    },
    stdlib::{BinaryOp, OrderFn, StdFn},
};

use super::{Call, Lowered};
use crate::{
    catalog::subgroup as rows,
    ir::{
        self, Binary,
        intrinsic::{Group, Reduction, Span},
    },
    lower::{
        Flow, Lowerer,
        value::{Num, Value, ir_type},
    },
    workarounds::subgroups,
};

impl<'b> Lowerer<'b> {
    pub(super) fn reduce_intrinsic(
        &mut self,
        which: Reduce,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        match which {
            Reduce::Identity => {
                let [combiner] = self.arguments(call)?;
                let identity = self.identity(self.selector(combiner)?, self.scalar_output(call)?);
                Ok(Value::Scalar(identity).into())
            }
            Reduce::Combine => self.combine(call).map(Lowered::Value),
            Reduce::Subgroup => {
                let [value, _op, combiner, span, cluster] = self.arguments(call)?;
                let span = self.reduction_span(span, cluster)?;
                match self.builtin_combiner(combiner)? {
                    Some(combiner) => self.reduction(self.num_argument(value)?, combiner, span),
                    // No target has an instruction for an operation of the user's.
                    None => Ok(Lowered::Portable),
                }
            }
        }
    }

    /// Reads `Combine::BUILTIN`, which is `None` for an operation of the user's.
    pub(super) fn builtin_combiner(&self, builtin: &Value<'b>) -> Flow<Option<Combiner>> {
        match self.option_argument(builtin)? {
            Some(combiner) => self.selector(combiner).map(Some),
            None => Ok(None),
        }
    }

    fn combine(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [combiner, earlier, later] = self.arguments(call)?;
        let callee = match self.selector(combiner)? {
            Combiner::Sum => StdCallee::Binary(BinaryOp::Add),
            Combiner::Product => StdCallee::Binary(BinaryOp::Mul),
            Combiner::Min => StdCallee::Listed(StdFn::Order(OrderFn::Min)),
            Combiner::Max => StdCallee::Listed(StdFn::Order(OrderFn::Max)),
            Combiner::And => StdCallee::Binary(BinaryOp::BitAnd),
            Combiner::Or => StdCallee::Binary(BinaryOp::BitOr),
            Combiner::Xor => StdCallee::Binary(BinaryOp::BitXor),
        };
        self.call_std_by_path(callee, &[earlier.clone(), later.clone()], call.output)
    }

    /// The value that changes nothing that it is combined with.
    fn identity(&mut self, combiner: Combiner, ty: Scalar) -> Num<'b> {
        if ty.is_float() || ty.is_half() {
            let value = match combiner {
                // Floats have no bitwise operations.
                Combiner::Sum | Combiner::And | Combiner::Or | Combiner::Xor => 0.0,
                Combiner::Product => 1.0,
                Combiner::Min => f32::INFINITY,
                Combiner::Max => f32::NEG_INFINITY,
            };
            let single = Num {
                ty: Scalar::F32,
                val: self.b.constant(ir::Type::F32, value.to_bits().into()),
            };
            return self.cast(single, ty);
        }
        let all_ones = ir_type(ty).mask();
        let greatest_signed = all_ones >> 1;
        let bits = match combiner {
            Combiner::Min if ty.is_signed() => greatest_signed,
            Combiner::Max if ty.is_signed() => !greatest_signed,
            Combiner::Min | Combiner::And => all_ones,
            Combiner::Product => 1,
            Combiner::Sum | Combiner::Max | Combiner::Or | Combiner::Xor => 0,
        };
        Num {
            ty,
            val: self.b.constant(ir_type(ty), bits),
        }
    }

    fn reduction_span(&mut self, span: &Value<'b>, cluster: &Value<'b>) -> Flow<Span> {
        let lanes = self.pin_width()?;
        let cluster = self.constant_argument(cluster)?;
        if !cluster.is_power_of_two() || cluster > lanes.into() {
            return self.refuse(format!(
                "a cluster has {cluster} lanes, and must have a power of two up to the subgroup's \
                 {lanes}; `subgroup_size = n` demands a width"
            ));
        }
        Ok(match self.selector(span)? {
            arguments::Span::All if cluster == u64::from(lanes) => Span::All,
            arguments::Span::All => Span::Cluster(cluster as u32),
            arguments::Span::Inclusive => Span::Inclusive,
            arguments::Span::Exclusive => Span::Exclusive,
        })
    }

    fn reduction(&mut self, value: Num<'b>, combiner: Combiner, span: Span) -> Flow<Lowered<'b>> {
        let wide = reduced_type(value.ty, combiner);
        let op = reduction_op(combiner, wide);
        if !self.is_native_reduction(op, wide, span)? {
            return Ok(Lowered::Portable);
        }

        let mut operand = self.cast(value, wide).val;
        if matches!(op, Reduction::FMin | Reduction::FMax) && !self.entry.fast_math {
            operand = subgroups::without_nan(operand, self.identity(combiner, wide).val);
        }
        let mut val = self.group_op(operand.ty(), Group::Reduce(op, span), &[operand]);

        let is_widened = wide != value.ty;
        let signed_bound = match op {
            Reduction::SMin => Some(Binary::SMin),
            Reduction::SMax => Some(Binary::SMax),
            _ => None,
        };
        if is_widened
            && span == Span::Exclusive
            && let Some(bound) = signed_bound
        {
            // The first lane has the identity of the wide type, which does not truncate to that of
            // the short one.
            let identity = self.identity(combiner, value.ty);
            val = val.binary(bound, self.cast(identity, wide).val);
        }
        if is_widened && value.ty == Scalar::Bool {
            return Ok(Value::bool(!val.eq(0)).into());
        }
        Ok(Value::Scalar(self.cast(Num { ty: wide, val }, value.ty)).into())
    }

    /// Whether the target has both the operation and this span of it.
    fn is_native_reduction(&mut self, op: Reduction, ty: Scalar, span: Span) -> Flow<bool> {
        if !self.is_native(rows::of(op, ir_type(ty)))? {
            return Ok(false);
        }
        match span {
            Span::Cluster(_) => self.is_native(&rows::CLUSTERS),
            Span::Exclusive if matches!(op, Reduction::Add | Reduction::FAdd) => {
                self.is_native(&rows::EXCLUSIVE_SUM)
            }
            Span::All | Span::Inclusive | Span::Exclusive => Ok(true),
        }
    }
}

/// Short numbers go through 32 bits, since a device need not have these operations on them.
fn reduced_type(ty: Scalar, combiner: Combiner) -> Scalar {
    match ty {
        Scalar::Bool if subgroups::reduces_bools_as_words(reduction_op(combiner, ty)) => {
            Scalar::U32
        }
        Scalar::U8 | Scalar::U16 => Scalar::U32,
        Scalar::I8 | Scalar::I16 => Scalar::I32,
        Scalar::F16 | Scalar::BF16 => Scalar::F32,
        wide => wide,
    }
}

/// The IR's operation on a type of 32 or 64 bits, or on `bool`.
pub(super) fn reduction_op(combiner: Combiner, ty: Scalar) -> Reduction {
    match combiner {
        Combiner::Sum if ty.is_float() => Reduction::FAdd,
        Combiner::Sum => Reduction::Add,
        Combiner::Product if ty.is_float() => Reduction::FMul,
        Combiner::Product => Reduction::Mul,
        Combiner::Min if ty.is_float() => Reduction::FMin,
        Combiner::Min if ty.is_signed() => Reduction::SMin,
        Combiner::Min => Reduction::UMin,
        Combiner::Max if ty.is_float() => Reduction::FMax,
        Combiner::Max if ty.is_signed() => Reduction::SMax,
        Combiner::Max => Reduction::UMax,
        Combiner::And => Reduction::And,
        Combiner::Or => Reduction::Or,
        Combiner::Xor => Reduction::Xor,
    }
}
