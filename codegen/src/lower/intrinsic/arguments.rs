//! Reads the arguments of an intrinsic as its declaration types them.

use spirl_trace::{Scalar, Type, intrinsic::arguments::Selector};

use super::Call;
use crate::{
    build::Val,
    lower::{
        Flow, Lowerer,
        place::Place,
        value::{Num, Value},
    },
};

/// A slice that an intrinsic is given.
pub(super) struct Slice<'b> {
    /// Its first element.
    pub place: Place<'b>,
    /// The `I64` number of its elements.
    pub len: Val<'b>,
}

impl<'b> Lowerer<'b> {
    /// Reports that an intrinsic's declaration and its lowering disagree.
    pub(super) fn misfit<T>(&self, call: Call<'_, 'b>) -> Flow<T> {
        self.broken(&format!("another signature for `{:?}`", call.intrinsic))
    }

    /// The arguments, which must be `N`.
    pub(super) fn arguments<'a, const N: usize>(
        &self,
        call: Call<'a, 'b>,
    ) -> Flow<&'a [Value<'b>; N]> {
        call.arguments.try_into().or_else(|_| self.misfit(call))
    }

    /// The type of the result, which must be a scalar.
    pub(super) fn scalar_output(&self, call: Call<'_, 'b>) -> Flow<Scalar> {
        match *call.output {
            Type::Scalar(scalar) => Ok(scalar),
            _ => self.misfit(call),
        }
    }

    pub(super) fn num_argument(&self, argument: &Value<'b>) -> Flow<Num<'b>> {
        match *argument {
            Value::Scalar(num) => Ok(num),
            _ => self.broken("a scalar as an intrinsic's argument"),
        }
    }

    pub(super) fn val_argument(&self, argument: &Value<'b>) -> Flow<Val<'b>> {
        Ok(self.num_argument(argument)?.val)
    }

    /// A scalar that spirl's own device code always passes as a constant.
    pub(super) fn constant_argument(&self, argument: &Value<'b>) -> Flow<u64> {
        match self.val_argument(argument)?.constant() {
            Some(bits) => Ok(bits),
            None => self.broken("a constant as an intrinsic's argument"),
        }
    }

    /// Like [`Lowerer::constant_argument`], for a `bool`.
    pub(super) fn flag_argument(&self, argument: &Value<'b>) -> Flow<bool> {
        Ok(self.constant_argument(argument)? != 0)
    }

    /// The fields of a struct or a tuple, or the elements of an array, which must be `N`.
    pub(super) fn argument_parts<'a, const N: usize>(
        &self,
        argument: &'a Value<'b>,
    ) -> Flow<&'a [Value<'b>; N]> {
        if let Value::Record(_, parts) | Value::Array(parts) = argument
            && let Ok(parts) = parts[..].try_into()
        {
            return Ok(parts);
        }
        self.broken(&format!("{N} parts in an intrinsic's argument"))
    }

    /// What an `Option` holds if it is `Some`. `None` if it is known not to be.
    pub(super) fn option_argument<'a>(
        &self,
        argument: &'a Value<'b>,
    ) -> Flow<Option<&'a Value<'b>>> {
        let Value::Enum(_, tag, variants) = argument else {
            return self.broken("an `Option` as an intrinsic's argument");
        };
        let [_, Some(some)] = &variants[..] else {
            return Ok(None);
        };
        if tag.constant() == Some(0) {
            return Ok(None);
        }
        let [payload] = self.argument_parts(some)?;
        Ok(Some(payload))
    }

    pub(super) fn slice_argument(&mut self, argument: &Value<'b>) -> Flow<Slice<'b>> {
        let referent = self.peel(Place::frozen(argument.clone()))?;
        let (place, len) = self.sequence(&referent)?;
        Ok(Slice { place, len })
    }

    /// The variant that a selector holds, if that is known at compile time.
    pub(super) fn selector_if_known<T: Selector>(&self, argument: &Value<'b>) -> Flow<Option<T>> {
        if let Value::Enum(adt, tag, _) = argument {
            let Some(index) = tag.constant() else {
                return Ok(None);
            };
            if let Some(variant) = T::from_variant(adt, index as usize) {
                return Ok(Some(variant));
            }
        }
        let ty = std::any::type_name::<T>();
        self.broken(&format!("a `{ty}` as an intrinsic's argument"))
    }

    /// A selector that spirl's own device code always passes as a constant.
    pub(super) fn selector<T: Selector>(&self, argument: &Value<'b>) -> Flow<T> {
        match self.selector_if_known(argument)? {
            Some(variant) => Ok(variant),
            None => self.broken("a constant as an intrinsic's argument"),
        }
    }

    /// A selector that comes from the user. `what` names it in the error if it is no constant.
    pub(super) fn users_selector<T: Selector>(&self, argument: &Value<'b>, what: &str) -> Flow<T> {
        match self.selector_if_known(argument)? {
            Some(variant) => Ok(variant),
            None => self.refuse(format!(
                "{what} must be known at compile time; make it a constant, or `#[comptime]`"
            )),
        }
    }
}
