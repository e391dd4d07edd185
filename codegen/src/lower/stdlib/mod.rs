//! The functions and methods of std. `spirl-trace` lists their names; float maths has portable
//! bodies elsewhere.

mod consume;
mod float;
mod integer;
mod iterator;
mod option;
mod result;
mod slice;

pub use iterator::Adapter;
use spirl_trace::{Scalar, Type};

use super::{
    Flow, Lowerer,
    compare::Relation,
    place::{Layer, Place},
    value::{Kind, Num, Value, ir_type},
};
use crate::{FaultKind, ir::Binary};

/// Whether a method of this name may take `&mut self`, and so needs a temporary receiver to be
/// mutable.
pub fn writes_receiver(name: &str) -> bool {
    const NAMES: [&str; 16] = [
        "swap",
        "reverse",
        "fill",
        "copy_from_slice",
        "as_mut_slice",
        "take",
        "replace",
        "next",
        "next_back",
        "any",
        "all",
        "position",
        "find",
        "find_map",
        "nth",
        "by_ref",
    ];
    name.ends_with("_mut") || NAMES.contains(&name)
}

impl<'b> Lowerer<'b> {
    pub(super) fn unsupported_method<T>(&self, ty: &str, name: &str) -> Flow<T> {
        self.refuse(format!(
            "`{name}` on {ty} is not supported in device code; spec/language.md lists what is"
        ))
    }

    /// A call by path.
    pub(super) fn std_function(
        &mut self,
        name: &str,
        arguments: Vec<Value<'b>>,
        output: &Type,
    ) -> Flow<Value<'b>> {
        match (name, &arguments[..], output) {
            ("mem::swap", [Value::Ref(a), Value::Ref(b)], _) => self.swap(a, b),
            ("mem::replace", [Value::Ref(place), new], _) => self.replace(place, new),
            ("mem::drop", [_], _) => Ok(Value::unit()),
            ("from_fn", [closure], &Type::Array(_, len)) => {
                self.limit_elements(len)?;
                let callee = self.callee(closure)?;
                let elements = (0..len as u64)
                    .map(|index| self.invoke(&callee, vec![Value::usize(self.b.u64(index))]));
                Ok(Value::Array(elements.collect::<Flow<_>>()?))
            }
            ("from_f32" | "from_f64", [Value::Scalar(x)], &Type::Scalar(to)) => {
                Ok(self.cast(*x, to).into())
            }
            ("from_bits", [Value::Scalar(x)], &Type::Scalar(to)) => {
                Ok(Value::scalar(to, x.val.bits(ir_type(to))))
            }
            (
                "from_le_bytes" | "from_ne_bytes" | "from_be_bytes",
                [Value::Array(bytes)],
                &Type::Scalar(to),
            ) => {
                let mut bytes = bytes.to_vec();
                if name == "from_be_bytes" {
                    bytes.reverse();
                }
                Ok(Value::scalar(to, self.pack(&bytes)?[0].bits(ir_type(to))))
            }
            (_, [receiver, rest @ ..], _) => {
                self.std_method(name, Place::frozen(receiver.clone()), rest, output)
            }
            _ => self.unsupported_method("its own", name),
        }
    }

    pub(super) fn std_method(
        &mut self,
        name: &str,
        receiver: Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        if name == "clone" {
            let copy = self.adjust(receiver, output)?;
            return self.require_plain_clone(&copy).map(|()| copy);
        }
        let place = self.peel(receiver.clone())?;
        match self.layer(&place) {
            Layer::Leaf => {
                let x = self.read(&place).and_then(|x| self.num(&x))?;
                let result = self.scalar_method(name, x, arguments, output)?;
                // `min` and its like give a reference when they are given references.
                (0..output.depth())
                    .try_fold(result, |result, _| self.reference(Place::frozen(result)))
            }
            Layer::Sequence if matches!(name, "into_iter" | "zip") => {
                self.iterator_method(name, receiver, arguments, output)
            }
            Layer::Sequence => self.slice_method(name, &place, arguments, output),
            Layer::Enum(adt) if adt.is_std && adt.name == "Option" => {
                self.option_method(name, &place, arguments, output)
            }
            Layer::Enum(adt) if adt.is_std && adt.name == "Result" => {
                self.result_method(name, &place, arguments, output)
            }
            Layer::Enum(adt) if adt.is_std && adt.name == "Ordering" => {
                let relation = Relation::of_ordering(self.tag(&place)?);
                match name.strip_prefix("is_") {
                    Some(comparison) => Ok(Value::bool(relation.holds(comparison))),
                    None if name == "reverse" => Ok(Relation {
                        less: relation.greater,
                        ..relation
                    }
                    .ordering()),
                    None => self.unsupported_method("`Ordering`", name),
                }
            }
            Layer::Record(Kind::Iterator(_), _) => {
                self.iterator_method(name, receiver, arguments, output)
            }
            Layer::Record(Kind::Adt(adt, _), _) if adt.name.starts_with("Range") && adt.is_std => {
                self.iterator_method(name, receiver, arguments, output)
            }
            _ => self.unsupported_method("this type", name),
        }
    }

    /// Refuses a value whose `clone` might do more than copy it.
    fn require_plain_clone(&self, value: &Value<'b>) -> Flow<()> {
        match value {
            Value::Record(Kind::Adt(adt, _), _) | Value::Enum(adt, ..) => {
                self.require_derive(adt, "Clone")?
            }
            _ => {}
        }
        match value {
            Value::Record(_, parts) | Value::Array(parts) => parts
                .iter()
                .try_for_each(|part| self.require_plain_clone(part)),
            Value::Enum(_, _, variants) => variants
                .iter()
                .flatten()
                .try_for_each(|part| self.require_plain_clone(part)),
            _ => Ok(()),
        }
    }

    fn replace(&mut self, place: &Place<'b>, new: &Value<'b>) -> Flow<Value<'b>> {
        let old = self.read(place)?;
        self.write(place, new).map(|()| old)
    }

    fn swap(&mut self, a: &Place<'b>, b: &Place<'b>) -> Flow<Value<'b>> {
        let first = self.read(a)?;
        let second = self.replace(b, &first)?;
        self.write(a, &second).map(|()| Value::unit())
    }

    /// `min` or `max`. A NaN loses to a number.
    fn extreme(&self, is_min: bool, x: Num<'b>, y: Num<'b>) -> Num<'b> {
        let val = match (x.ty.is_int(), x.ty.is_signed(), is_min) {
            (true, false, true) => x.val.binary(Binary::UMin, y.val),
            (true, false, false) => x.val.binary(Binary::UMax, y.val),
            (true, true, true) => x.val.binary(Binary::SMin, y.val),
            (true, true, false) => x.val.binary(Binary::SMax, y.val),
            _ if x.ty.is_float() => x.val.float_extreme(is_min, y.val),
            _ => {
                let relation = self.relate_scalars(y, x);
                let is_number = self.relate_scalars(x, x).equal;
                (if is_min {
                    relation.less
                } else {
                    relation.greater
                } | !is_number)
                    .select(y.val, x.val)
            }
        };
        Num { val, ..x }
    }

    /// What all kinds of scalar have.
    fn scalar_method(
        &mut self,
        name: &str,
        x: Num<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        match (name, arguments) {
            ("then", [closure]) => {
                let callee = self.callee(closure)?;
                return self.branch(
                    x.val,
                    |this| {
                        this.invoke(&callee, Vec::new())
                            .map(|value| this.some(value))
                    },
                    |this| Ok(this.none()),
                );
            }
            ("then_some", [value]) => return Ok(Value::option(x.val, Some(value.clone()))),
            _ => {}
        }
        let others = arguments
            .iter()
            .map(|argument| self.num(argument))
            .collect::<Flow<Vec<_>>>()?;
        Ok(match (name, &others[..], output) {
            ("from" | "into" | "to_f32" | "to_f64", [], &Type::Scalar(to)) => {
                self.cast(x, to).into()
            }
            ("min" | "max", &[y], _) => self.extreme(name == "min", x, y).into(),
            ("clamp", &[low, high], _) => {
                self.check(
                    self.relate_scalars(low, high).holds("le"),
                    FaultKind::Panic,
                    "`clamp` needs min <= max",
                )?;
                if x.ty.is_int() {
                    return Ok(self.extreme(true, self.extreme(false, x, low), high).into());
                }
                let raised = self.relate_scalars(x, low).less.select(low.val, x.val);
                x.with(
                    self.relate_scalars(x, high)
                        .greater
                        .select(high.val, raised),
                )
            }
            ("cmp", &[y], _) => self.relate_scalars(x, y).ordering(),
            ("partial_cmp", &[y], _) => {
                let relation = self.relate_scalars(x, y);
                Value::option(
                    relation.less | relation.equal | relation.greater,
                    Some(relation.ordering()),
                )
            }
            ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", [], _) => {
                let raw = x.val.to_raw();
                let mut bytes: Vec<_> = (0..x.ty.bytes())
                    .map(|start| Value::scalar(Scalar::U8, raw.bytes(start, 1)))
                    .collect();
                if name == "to_be_bytes" {
                    bytes.reverse();
                }
                Value::Array(bytes.into())
            }
            ("neg" | "not", [], _) => self.operator(name, &[x.into()])?,
            (
                "add" | "sub" | "mul" | "div" | "rem" | "bitand" | "bitor" | "bitxor" | "shl"
                | "shr",
                &[y],
                _,
            ) => self.operator(name, &[x.into(), y.into()])?,
            (.., &Type::Scalar(to))
                if x.ty.is_int() && x.ty.bytes() == to.bytes() && name.starts_with("cast_") =>
            {
                self.cast(x, to).into()
            }
            _ if x.ty.is_int() => self.integer_method(name, x, &others, output)?,
            _ => self.float_method(name, x, &others, output)?,
        })
    }
}
