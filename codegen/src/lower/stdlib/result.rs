//! The methods of `Result`.

use std::sync::Arc;

use spirl_trace::{Adt, Type};

use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::Place,
        value::{Kind, Value},
    },
};

const OK: usize = 0;
const ERR: usize = 1;

impl<'b> Value<'b> {
    /// `if is_ok { Ok(ok) } else { Err(err) }`
    pub fn result(adt: &Arc<Adt>, is_ok: Val<'b>, ok: Self, err: Self) -> Self {
        let record = |variant, field| {
            Some(Self::Record(
                Kind::Adt(adt.clone(), variant),
                [field].into(),
            ))
        };
        Self::Enum(
            adt.clone(),
            is_ok.select(is_ok.builder.u32(0), 1),
            [record(OK, ok), record(ERR, err)].into(),
        )
    }
}

impl<'b> Lowerer<'b> {
    fn holds_variant(&mut self, result: &Place<'b>, variant: usize) -> Flow<Val<'b>> {
        match [variant, 1 - variant].map(|variant| self.variant(result, variant).is_some()) {
            [true, true] => Ok(self.tag(result)?.eq(variant as u64)),
            [may_hold, _] => Ok(self.b.bool(may_hold)),
        }
    }

    fn contents(&mut self, result: &Place<'b>, variant: usize) -> Flow<Value<'b>> {
        let Some(fields) = self.variant(result, variant) else {
            return self.panic("an empty `Result` was opened");
        };
        self.field(&fields, 0).and_then(|field| self.read(&field))
    }

    pub(super) fn result_method(
        &mut self,
        name: &str,
        result: &Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        // The variant that the method is about, and the one that it passes over.
        let [this, other] = if name.ends_with("err") || name == "is_err_and" {
            [ERR, OK]
        } else {
            [OK, ERR]
        };
        let holds = self.holds_variant(result, this)?;
        let call = |lowerer: &mut Self, closure: &Value<'b>, variant| {
            let callee = lowerer.callee(closure)?;
            let argument = lowerer.contents(result, variant)?;
            lowerer.invoke(&callee, vec![argument])
        };
        let wrap = |lowerer: &mut Self, variant, value| match output {
            Type::Adt(adt) => Ok(lowerer.construct(adt, variant, vec![value])),
            _ => lowerer.mismatch("a `Result`"),
        };
        let pass_on = |l: &mut Self| {
            l.contents(result, other)
                .and_then(|value| wrap(l, other, value))
        };
        match (name, arguments) {
            ("is_ok" | "is_err", []) => Ok(Value::bool(holds)),
            ("is_ok_and" | "is_err_and", [f]) => self.branch(
                holds,
                |l| call(l, f, this),
                |l| Ok(Value::bool(l.b.bool(false))),
            ),
            ("ok" | "err", []) => self.branch(
                holds,
                |l| l.contents(result, this).map(|x| l.some(x)),
                |l| Ok(l.none()),
            ),
            ("unwrap" | "expect" | "unwrap_err", _) => {
                self.check(
                    holds,
                    FaultKind::Panic,
                    &format!("`{name}` was called on `{}`", ["Ok", "Err"][other]),
                )?;
                self.contents(result, this)
            }
            ("unwrap_or", [default]) => {
                self.branch(holds, |l| l.contents(result, OK), |_| Ok(default.clone()))
            }
            ("unwrap_or_else", [f]) => {
                self.branch(holds, |l| l.contents(result, OK), |l| call(l, f, ERR))
            }
            ("map" | "map_err", [f]) => self.branch(
                holds,
                |l| call(l, f, this).and_then(|y| wrap(l, this, y)),
                pass_on,
            ),
            ("and_then", [f]) => self.branch(holds, |l| call(l, f, OK), pass_on),
            _ => self.unsupported_method("this `Result`", name),
        }
    }
}
