//! The methods of `Option`.

use spirl_trace::Type;

use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Value, ir_type},
    },
};

impl<'b> Lowerer<'b> {
    pub(in crate::lower) fn is_some(&mut self, option: &Place<'b>) -> Flow<Val<'b>> {
        if !matches!(self.layer(option), Layer::Enum(adt) if adt.is_std) {
            return self.mismatch("an `Option`");
        }
        Ok(self.b.bool(self.variant(option, 1).is_some()) & self.tag(option)?.eq(1))
    }

    /// The contents of an `Option` that is known to be `Some`.
    pub(in crate::lower) fn payload(&mut self, option: &Place<'b>) -> Flow<Place<'b>> {
        let Some(fields) = self.variant(option, 1) else {
            return self.panic("an `Option` that is always `None` was opened");
        };
        self.field(&fields, 0)
    }

    /// `match option { Some(x) => some(x), None => none() }`
    fn open(
        &mut self,
        option: &Place<'b>,
        some: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
        none: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let is_some = self.is_some(option)?;
        self.branch(
            is_some,
            |this| {
                this.payload(option)
                    .and_then(|x| this.read(&x))
                    .and_then(|x| some(this, x))
            },
            none,
        )
    }

    pub(super) fn option_method(
        &mut self,
        name: &str,
        option: &Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let is_some = self.is_some(option)?;
        let call = |this: &mut Self, closure: &Value<'b>, argument: Option<Value<'b>>| {
            this.callee(closure)
                .and_then(|callee| this.invoke(&callee, argument.into_iter().collect()))
        };
        let none = |this: &mut Self| Ok(this.none());
        match (name, arguments) {
            ("is_some", []) => Ok(Value::bool(is_some)),
            ("is_none", []) => Ok(Value::bool(!is_some)),
            ("unwrap" | "expect", _) => {
                self.check(
                    is_some,
                    FaultKind::Panic,
                    &format!("`{name}` was called on `None`"),
                )?;
                self.payload(option).and_then(|payload| self.read(&payload))
            }
            ("unwrap_or", [default]) => self.open(option, |_, x| Ok(x), |_| Ok(default.clone())),
            ("unwrap_or_else", [f]) => self.open(option, |_, x| Ok(x), |this| call(this, f, None)),
            ("unwrap_or_default", []) if let Type::Scalar(ty) = *output => self.open(
                option,
                |_, x| Ok(x),
                |this| Ok(Value::scalar(ty, this.b.constant(ir_type(ty), 0))),
            ),
            ("map", [f]) => self.open(
                option,
                |this, x| call(this, f, Some(x)).map(|y| this.some(y)),
                none,
            ),
            ("map_or", [default, f]) => self.open(
                option,
                |this, x| call(this, f, Some(x)),
                |_| Ok(default.clone()),
            ),
            ("map_or_else", [default, f]) => self.open(
                option,
                |this, x| call(this, f, Some(x)),
                |this| call(this, default, None),
            ),
            ("and", [other]) => self.open(option, |_, _| Ok(other.clone()), none),
            ("and_then", [f]) => self.open(option, |this, x| call(this, f, Some(x)), none),
            ("or", [other]) => self.open(option, |this, x| Ok(this.some(x)), |_| Ok(other.clone())),
            ("or_else", [f]) => self.open(
                option,
                |this, x| Ok(this.some(x)),
                |this| call(this, f, None),
            ),
            ("xor", [other]) => {
                let is_alone = !self.is_some(&Place::frozen(other.clone()))?;
                self.open(
                    option,
                    |_, x| Ok(Value::option(is_alone, Some(x))),
                    |_| Ok(other.clone()),
                )
            }
            ("zip", [other]) => {
                let pair = |this: &mut Self, x| {
                    this.open(
                        &Place::frozen(other.clone()),
                        |this, y| Ok(this.some(Value::tuple([x, y]))),
                        none,
                    )
                };
                self.open(option, pair, none)
            }
            ("filter", [f]) => {
                let test = |this: &mut Self, x: Value<'b>| {
                    let keeps = this
                        .reference(Place::frozen(x.clone()))
                        .and_then(|x| call(this, f, Some(x)))?;
                    Ok(Value::option(this.val(&keeps)?, Some(x)))
                };
                self.open(option, test, none)
            }
            ("is_some_and" | "is_none_or", [f]) => self.open(
                option,
                |this, x| call(this, f, Some(x)),
                |this| Ok(Value::bool(this.b.bool(name == "is_none_or"))),
            ),
            ("flatten", []) => self.open(option, |_, x| Ok(x), none),
            ("copied" | "cloned", []) => self.open(
                option,
                |this, x| {
                    this.copy_referent(x, name == "cloned")
                        .map(|x| this.some(x))
                },
                none,
            ),
            ("as_ref" | "as_mut", []) => self.branch(
                is_some,
                |this| {
                    this.payload(option)
                        .and_then(|x| this.reference(x))
                        .map(|x| this.some(x))
                },
                none,
            ),
            ("take", []) => self.replace(option, &self.none()),
            ("replace", [new]) => self.replace(option, &self.some(new.clone())),
            _ => self.unsupported_method("this `Option`", name),
        }
    }

    /// `*reference`, or `reference.clone()`.
    pub(super) fn copy_referent(
        &mut self,
        reference: Value<'b>,
        is_clone: bool,
    ) -> Flow<Value<'b>> {
        let copy = self
            .deref(&Place::frozen(reference))
            .and_then(|place| self.read(&place))?;
        if is_clone {
            self.require_plain_clone(&copy)?;
        }
        Ok(copy)
    }
}
