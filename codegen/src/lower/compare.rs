//! Equality and order, of scalars and of whatever derives them.

use spirl_trace::{Adt, DeviceType, Scalar, Type};

use super::{
    Flow, Lowerer,
    place::{Layer, Place},
    value::{Kind, Num, Value},
};
use crate::{build::Val, ir::Compare};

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
            greater: Num { val: y, ..x }.below(x.val),
        }
    }

    /// The lexicographic order, with `next` deciding ties.
    fn then(self, next: Self) -> Self {
        let Self {
            less,
            equal,
            greater,
        } = self;
        Self {
            less: less | equal & next.less,
            equal: equal & next.equal,
            greater: greater | equal & next.greater,
        }
    }

    pub fn holds(self, comparison: &str) -> Val<'b> {
        match comparison {
            "eq" => self.equal,
            "ne" => !self.equal,
            "lt" => self.less,
            "le" => self.less | self.equal,
            "gt" => self.greater,
            _ => self.greater | self.equal,
        }
    }

    fn to_value(self) -> Value<'b> {
        Value::tuple([self.less, self.equal, self.greater].map(Value::bool))
    }

    /// The `Ordering`, given that there is one.
    pub fn ordering(self) -> Value<'b> {
        let Type::Adt(adt) = std::cmp::Ordering::describe() else {
            unreachable!("`Ordering` is an enum")
        };
        let b = self.less.builder;
        let variants = (0..3)
            .map(|variant| Some(Value::Record(Kind::Adt(adt.clone(), variant), [].into())))
            .collect();
        Value::Enum(
            adt,
            self.less.select(b.u32(0), self.equal.select(b.u32(1), 2)),
            variants,
        )
    }

    /// The inverse of [`Relation::ordering`].
    pub fn of_ordering(tag: Val<'b>) -> Self {
        Self {
            less: tag.eq(0),
            equal: tag.eq(1),
            greater: tag.eq(2),
        }
    }
}

impl<'b> Lowerer<'b> {
    /// A comparison, named as its trait's method. `is_derived` vouches that equality is field by
    /// field.
    pub fn compare(
        &mut self,
        comparison: &str,
        left: Place<'b>,
        right: Place<'b>,
        is_derived: bool,
    ) -> Flow<Val<'b>> {
        let left = self.peel(left)?;
        let right = self.peel(right)?;
        if matches!(self.layer(&left), Layer::Leaf) && matches!(comparison, "le" | "ge") {
            // One instruction, and one that the range analysis understands.
            let x = self.read(&left).and_then(|x| self.num(&x))?;
            let y = self.read(&right).and_then(|y| self.num(&y))?;
            let (x, y) = if comparison == "le" { (x, y) } else { (y, x) };
            let is_float = x.ty.is_float() || x.ty.is_half();
            return Ok(if is_float {
                self.widen(x).compare(Compare::FLe, self.widen(y))
            } else {
                !self.relate_scalars(x, y).greater
            });
        }
        let required = if matches!(comparison, "eq" | "ne") {
            "PartialEq"
        } else {
            "PartialOrd"
        };
        Ok(self
            .relate(left, right, Some(required).filter(|_| !is_derived))?
            .holds(comparison))
    }

    /// Whether the result of `partial_cmp` satisfies a comparison.
    pub fn is_ordered(&mut self, comparison: &str, result: Value<'b>) -> Flow<Val<'b>> {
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

    pub fn require_derive(&self, adt: &Adt, required: &str) -> Flow<()> {
        if adt.derives.contains(&required) {
            return Ok(());
        }
        self.refuse(format!(
            "`{required}` on `{}` is not device code: derive it beside `DeviceType`, or add \
             `#[device]` to its `impl`. A derived impl needs the same of each field to be derived",
            adt.name
        ))
    }

    /// The identity of what a place holds, if that is a struct or an enum of the user's.
    fn users_type(&self, place: &Place<'b>) -> Option<std::any::TypeId> {
        match self.layer(place) {
            Layer::Record(Kind::Adt(adt, _), _) | Layer::Enum(adt) if !adt.is_std => Some(adt.id),
            _ => None,
        }
    }

    fn relation(&mut self, value: Flow<Value<'b>>) -> Flow<Relation<'b>> {
        let Value::Record(_, parts) = value? else {
            return self.mismatch("a comparison");
        };
        Ok(Relation {
            less: self.val(&parts[0])?,
            equal: self.val(&parts[1])?,
            greater: self.val(&parts[2])?,
        })
    }

    fn relate(
        &mut self,
        left: Place<'b>,
        right: Place<'b>,
        required: Option<&str>,
    ) -> Flow<Relation<'b>> {
        let is_ref = |place| matches!(self.layer(place), Layer::Ref);
        let same_depth = is_ref(&left) == is_ref(&right);
        let left = self.peel(left)?;
        let right = self.peel(right)?;
        let b = self.b;
        if !same_depth || self.users_type(&left) != self.users_type(&right) {
            return self.refuse(
                "values of different types are compared inside these; compare them one by one",
            );
        }
        let mut relation = Relation {
            less: b.bool(false),
            equal: b.bool(true),
            greater: b.bool(false),
        };
        let layer = self.layer(&left);
        if let (Layer::Record(Kind::Adt(adt, _), _) | Layer::Enum(adt), Some(required)) =
            (&layer, required)
        {
            self.require_derive(adt, required)?;
        }
        match layer {
            Layer::Record(Kind::Adt(..) | Kind::Tuple, len) => {
                for position in 0..len {
                    let x = self.field(&left, position)?;
                    let y = self.field(&right, position)?;
                    relation = relation.then(self.relate(x, y, required)?);
                }
            }
            Layer::Enum(adt) => {
                let x = self.tag(&left)?;
                let y = self.tag(&right)?;
                let ty = if required == Some("PartialOrd") {
                    Scalar::I64
                } else {
                    Scalar::U32
                };
                let order = |tag| {
                    if ty == Scalar::I64 {
                        self.discriminant(&adt, tag, ty)
                    } else {
                        Num { ty, val: tag }
                    }
                };
                relation = Relation::of_integers(order(x), order(y).val);
                for variant in (0..adt.variants.len())
                    .filter(|&variant| !adt.variants[variant].fields.is_empty())
                {
                    let Some((a, c)) = self
                        .variant(&left, variant)
                        .zip(self.variant(&right, variant))
                    else {
                        continue;
                    };
                    let both = x.eq(variant as u64) & y.eq(variant as u64);
                    let decided = self.branch(
                        both,
                        |this| Ok(this.relate(a, c, required)?.to_value()),
                        |_| Ok(relation.to_value()),
                    );
                    relation = self.relation(decided)?;
                }
            }
            Layer::Sequence => {
                if !matches!(self.layer(&right), Layer::Sequence) {
                    return self.mismatch("an array or a slice");
                }
                let (left, x) = self.sequence(&left)?;
                let (right, y) = self.sequence(&right)?;
                let by_length = Relation::of_integers(
                    Num {
                        ty: Scalar::Usize,
                        val: x,
                    },
                    y,
                )
                .to_value();
                let decided = self.for_indices(x.umin(y), &by_length, &mut |this, exit, index| {
                    let a = this.element(&left, index)?;
                    let c = this.element(&right, index)?;
                    let elements = this.relate(a, c, required)?;
                    this.when(!elements.equal, |this| {
                        this.leave(exit, &elements.to_value())
                    })
                });
                relation = self.relation(decided)?;
            }
            _ => match (self.read(&left)?, self.read(&right)?) {
                (Value::Scalar(x), Value::Scalar(y)) if x.ty == y.ty => {
                    relation = self.relate_scalars(x, y)
                }
                _ => return self.refuse("these values cannot be compared in device code"),
            },
        }
        Ok(relation)
    }
}
