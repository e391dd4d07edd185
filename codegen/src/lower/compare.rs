//! Equality and order, of scalars and of whatever derives them.
//!
//! Every comparison is read from one [`Relation`] of its operands, and the passes drop the parts of
//! that which are not used.

use std::{any::TypeId, cmp::Ordering};

use spirl_trace::{
    Adt, DeviceType, Scalar, Type,
    lookup::leads::Implicit,
    stdlib::{Comparison, Derive, StdType},
};

use super::{
    Flow, Lowerer,
    place::{Layer, Place},
    reached,
    value::{Kind, Num, Value},
};
use crate::{build::Val, ir::Compare};

/// The indices of the variants of `Ordering`.
const LESS: u32 = 0;
const EQUAL: u32 = 1;
const GREATER: u32 = 2;

/// How one value relates to another. Where none of the three holds, they are unordered.
#[derive(Clone, Copy)]
pub struct Relation<'b> {
    pub less: Val<'b>,
    pub equal: Val<'b>,
    pub greater: Val<'b>,
}

impl<'b> Relation<'b> {
    pub fn of_integers(x: Num<'b>, y: Val<'b>) -> Self {
        Self {
            less: x.below(y),
            equal: x.val.eq(y),
            greater: x.holding(y).below(x.val),
        }
    }

    /// The lexicographic order, with `next` deciding ties.
    pub fn then(self, next: Self) -> Self {
        Self {
            less: self.less | (self.equal & next.less),
            equal: self.equal & next.equal,
            greater: self.greater | (self.equal & next.greater),
        }
    }

    /// How the second value relates to the first.
    pub fn reversed(self) -> Self {
        Self {
            less: self.greater,
            equal: self.equal,
            greater: self.less,
        }
    }

    pub fn holds(self, comparison: Comparison) -> Val<'b> {
        match comparison {
            Comparison::Eq => self.equal,
            Comparison::Ne => !self.equal,
            Comparison::Lt => self.less,
            Comparison::Le => self.less | self.equal,
            Comparison::Gt => self.greater,
            Comparison::Ge => self.greater | self.equal,
        }
    }

    /// As a tuple, which can be the result of a branch or a loop.
    fn to_value(self) -> Value<'b> {
        Value::tuple([self.less, self.equal, self.greater].map(Value::bool))
    }

    /// The `Ordering`, given that there is one.
    pub fn ordering(self) -> Value<'b> {
        let Type::Adt(adt) = Ordering::describe() else {
            unreachable!("`Ordering` is an enum")
        };
        let variant = |index| Some(Value::Record(Kind::Adt(adt.clone(), index), [].into()));
        let variants = (0..adt.variants.len()).map(variant).collect();
        let b = self.less.builder;
        let less = b.u32(LESS);
        let not_less = self.equal.select(b.u32(EQUAL), u64::from(GREATER));
        Value::Enum(adt, self.less.select(less, not_less), variants)
    }

    /// The inverse of [`Relation::ordering`].
    pub fn of_ordering(tag: Val<'b>) -> Self {
        Self {
            less: tag.eq(u64::from(LESS)),
            equal: tag.eq(u64::from(EQUAL)),
            greater: tag.eq(u64::from(GREATER)),
        }
    }
}

impl<'b> Lowerer<'b> {
    /// A comparison whose impls are std's or derived. It refuses a type that lacks the derive.
    pub fn compare(
        &mut self,
        comparison: Comparison,
        left: Place<'b>,
        right: Place<'b>,
    ) -> Flow<Val<'b>> {
        self.compare_requiring(comparison, left, right, Some(comparison.derive()))
    }

    /// Like [`Lowerer::compare`], where the caller vouches that equality goes field by field.
    pub fn compare_by_fields(
        &mut self,
        comparison: Comparison,
        left: Place<'b>,
        right: Place<'b>,
    ) -> Flow<Val<'b>> {
        self.compare_requiring(comparison, left, right, None)
    }

    fn compare_requiring(
        &mut self,
        comparison: Comparison,
        left: Place<'b>,
        right: Place<'b>,
        required: Option<Derive>,
    ) -> Flow<Val<'b>> {
        let left = self.peel(left)?;
        let right = self.peel(right)?;
        let is_scalar = matches!(self.layer(&left), Layer::Leaf);
        if !is_scalar || !matches!(comparison, Comparison::Le | Comparison::Ge) {
            return Ok(self.relate(left, right, required)?.holds(comparison));
        }
        let x = self.get_num(&left)?;
        let y = self.get_num(&right)?;
        Ok(if comparison == Comparison::Le {
            self.is_at_most(x, y)
        } else {
            self.is_at_most(y, x)
        })
    }

    /// `x <= y` as one instruction, and one that the range analysis understands.
    fn is_at_most(&self, x: Num<'b>, y: Num<'b>) -> Val<'b> {
        if x.ty.is_float() || x.ty.is_half() {
            self.widen(x).compare(Compare::FLe, self.widen(y))
        } else {
            !self.relate_scalars(x, y).greater
        }
    }

    /// Whether the result of `partial_cmp` satisfies a comparison.
    pub fn is_ordered(&mut self, comparison: Comparison, result: Value<'b>) -> Flow<Val<'b>> {
        let result = Place::frozen(result);
        let is_some = self.is_some(&result)?;
        self.and(is_some, |this| {
            let ordering = this.payload(&result)?;
            Ok(Relation::of_ordering(this.tag(&ordering)?).holds(comparison))
        })
    }

    pub fn relate_scalars(&self, x: Num<'b>, y: Num<'b>) -> Relation<'b> {
        if x.ty == Scalar::Bool {
            return Relation {
                less: !x.val & y.val,
                equal: x.val.eq(y.val),
                greater: x.val & !y.val,
            };
        }
        if x.ty.is_int() {
            return Relation::of_integers(x, y.val);
        }
        let x = self.widen(x);
        let y = self.widen(y);
        Relation {
            less: x.compare(Compare::FLt, y),
            equal: x.compare(Compare::FEq, y),
            greater: y.compare(Compare::FLt, x),
        }
    }

    /// Refuses a type whose impl of a trait might do anything but go field by field.
    pub fn require_derive(&self, adt: &Adt, derive: Derive) -> Flow<()> {
        if adt.has_derive(derive) {
            return Ok(());
        }
        let required = derive.name();
        let name = adt.name;
        self.refuse(match derive {
            Derive::Clone => format!(
                "`Clone` on `{name}` is not derived, and a device runs a `#[device] impl Clone` \
                 only where `clone` is called on that very type: derive it beside `DeviceType`, \
                 or copy the parts one by one"
            ),
            Derive::PartialEq | Derive::PartialOrd | Derive::Ord => format!(
                "`{required}` on `{name}` is not device code: derive it beside `DeviceType`, or \
                 add `#[device]` to its `impl`, with no bounds that `{name}` lacks"
            ),
        })
    }

    /// Relates two values of a user's type by its own `eq`, `partial_cmp` or `cmp`.
    fn relate_by_impl(
        &mut self,
        adt: &Adt,
        required: Derive,
        operands: [Place<'b>; 2],
    ) -> Flow<Relation<'b>> {
        let method = match required {
            Derive::PartialEq => Implicit::Eq,
            Derive::Ord => Implicit::Cmp,
            _ => Implicit::PartialCmp,
        };
        if !self.has_lead(adt, method) {
            self.require_derive(adt, required)?;
        }
        let instance = self.own_method(adt, method)?;
        let has_overrides = instance.siblings().is_none_or(|names| names.len() > 1);
        // No other method of `Ord` can stand for `cmp`.
        if has_overrides && method != Implicit::Cmp {
            return self.refuse(format!(
                "`{}` on `{}` defines more than `{}`, and std may call any of that here: compare \
                 the values themselves, or remove the overrides",
                required.name(),
                adt.name,
                method.name()
            ));
        }
        self.implicit_calls += 1;
        let [left, right] = operands.map(|operand| self.reference(operand));
        let result = self.inline(instance, vec![left?, right?])?;
        let never = self.b.bool(false);
        let unordered = Relation {
            less: never,
            equal: never,
            greater: never,
        };
        if method == Implicit::Eq {
            let equal = self.val(&result)?;
            return Ok(Relation { equal, ..unordered });
        }
        let result = Place::frozen(result);
        if method == Implicit::Cmp {
            return Ok(Relation::of_ordering(self.tag(&result)?));
        }
        let is_some = self.is_some(&result)?;
        let ordered = |this: &mut Self| {
            let ordering = this.payload(&result)?;
            Ok(Relation::of_ordering(this.tag(&ordering)?).to_value())
        };
        let relation = self.branch(is_some, ordered, |_| Ok(unordered.to_value()))?;
        self.relation_in(relation)
    }

    /// Extends a relation by the next pair of fields. An impl of the user's may fault, so it must
    /// run only if the fields before it are equal.
    fn relate_next(
        &mut self,
        so_far: Relation<'b>,
        [left, right]: [Place<'b>; 2],
        required: Option<Derive>,
    ) -> Flow<Relation<'b>> {
        let b = self.b;
        if so_far.equal.is_true() {
            return Ok(so_far.then(self.relate(left, right, required)?));
        }
        let calls = self.implicit_calls;
        b.open();
        let next = reached(self.relate(left.clone(), right.clone(), required))?;
        if let (Some(next), true) = (next, self.implicit_calls == calls) {
            b.close_inline();
            return Ok(so_far.then(next));
        }
        b.close();
        let next = |this: &mut Self| Ok(this.relate(left, right, required)?.to_value());
        let relation = self.branch(so_far.equal, next, |_| Ok(so_far.to_value()))?;
        self.relation_in(relation)
    }

    /// The identity of what a place holds, if that is a struct or an enum of the user's.
    fn users_type(&self, place: &Place<'b>) -> Option<TypeId> {
        match self.layer(place) {
            Layer::Record(Kind::Adt(adt, _), _) | Layer::Enum(adt) if !adt.is_std => Some(adt.id),
            _ => None,
        }
    }

    /// The inverse of [`Relation::to_value`].
    fn relation_in(&mut self, value: Value<'b>) -> Flow<Relation<'b>> {
        let Value::Record(_, parts) = value else {
            return self.broken("the tuple of a relation");
        };
        Ok(Relation {
            less: self.val(&parts[0])?,
            equal: self.val(&parts[1])?,
            greater: self.val(&parts[2])?,
        })
    }

    /// Relates two values as derived impls do. Each struct and enum must have the `required` one.
    pub fn relate(
        &mut self,
        left: Place<'b>,
        right: Place<'b>,
        required: Option<Derive>,
    ) -> Flow<Relation<'b>> {
        let is_reference = |place| matches!(self.layer(place), Layer::Ref);
        let is_same_depth = is_reference(&left) == is_reference(&right);
        let left = self.peel(left)?;
        let right = self.peel(right)?;
        // Only an impl of the user's could compare such a pair, and nothing has probed for that.
        if !is_same_depth || self.users_type(&left) != self.users_type(&right) {
            return self.refuse(
                "values of different types are compared inside these; compare them one by one",
            );
        }

        let b = self.b;
        let tie = Relation {
            less: b.bool(false),
            equal: b.bool(true),
            greater: b.bool(false),
        };
        let layer = self.layer(&left);
        if let Layer::Record(Kind::Adt(adt, _), _) | Layer::Enum(adt) = &layer
            && let Some(required) = required
            && !adt.has_derive(required)
        {
            return self.relate_by_impl(adt, required, [left, right]);
        }
        match layer {
            Layer::Record(Kind::Adt(adt, _), _) if adt.std_type() == Some(StdType::Reverse) => {
                let x = self.field(&left, 0)?;
                let y = self.field(&right, 0)?;
                self.relate(y, x, required)
            }
            Layer::Record(Kind::Adt(..) | Kind::Tuple, len) => {
                let mut relation = tie;
                for position in 0..len {
                    let x = self.field(&left, position)?;
                    let y = self.field(&right, position)?;
                    relation = self.relate_next(relation, [x, y], required)?;
                }
                Ok(relation)
            }
            Layer::Enum(adt) => self.relate_enums(&adt, &left, &right, required),
            Layer::Sequence => self.relate_sequences(&left, &right, required),
            Layer::Record(..) | Layer::Ref | Layer::Leaf => {
                match (self.read(&left)?, self.read(&right)?) {
                    (Value::Scalar(x), Value::Scalar(y)) if x.ty == y.ty => {
                        Ok(self.relate_scalars(x, y))
                    }
                    _ => self.refuse("these values cannot be compared in device code"),
                }
            }
        }
    }

    /// Enums go by their variants, and where those are the same, by their fields.
    fn relate_enums(
        &mut self,
        adt: &Adt,
        left: &Place<'b>,
        right: &Place<'b>,
        required: Option<Derive>,
    ) -> Flow<Relation<'b>> {
        let left_tag = self.tag(left)?;
        let right_tag = self.tag(right)?;
        // The order is that of the discriminants. Equality needs only the indices.
        let rank = |tag| match required {
            Some(Derive::PartialOrd | Derive::Ord) => self.discriminant(adt, tag, Scalar::I64),
            _ => Num {
                ty: Scalar::U32,
                val: tag,
            },
        };
        let mut relation = Relation::of_integers(rank(left_tag), rank(right_tag).val);
        for (index, variant) in adt.variants.iter().enumerate() {
            if variant.fields.is_empty() {
                continue;
            }
            let Some((x, y)) = self.variant(left, index).zip(self.variant(right, index)) else {
                continue;
            };
            let both_hold_it = left_tag.eq(index as u64) & right_tag.eq(index as u64);
            let decided = self.branch(
                both_hold_it,
                |this| Ok(this.relate(x, y, required)?.to_value()),
                |_| Ok(relation.to_value()),
            )?;
            relation = self.relation_in(decided)?;
        }
        Ok(relation)
    }

    /// The first pair of elements that differ decides, and failing that the lengths do.
    fn relate_sequences(
        &mut self,
        left: &Place<'b>,
        right: &Place<'b>,
        required: Option<Derive>,
    ) -> Flow<Relation<'b>> {
        let (left, left_len) = self.sequence(left)?;
        let (right, right_len) = self.sequence(right)?;
        let length = Num {
            ty: Scalar::Usize,
            val: left_len,
        };
        let by_length = Relation::of_integers(length, right_len).to_value();
        let common = match required {
            // For equality, lengths that differ decide at once.
            Some(Derive::PartialEq) => left_len.eq(right_len).select(left_len.umin(right_len), 0),
            _ => left_len.umin(right_len),
        };
        let decided = self.for_indices(common, &by_length, &mut |this, exit, index| {
            let x = this.element(&left, index)?;
            let y = this.element(&right, index)?;
            let elements = this.relate(x, y, required)?;
            this.when(!elements.equal, |this| {
                this.leave(exit, &elements.to_value())
            })
        })?;
        self.relation_in(decided)
    }
}
