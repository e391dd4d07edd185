//! Expressions, as values and as places.

use spirl_trace::{
    Site, Type,
    tree::{Expr, Kind},
};

use super::{
    Flow, Lowerer,
    place::{Layer, Place, Referent},
    value::{self, Value},
};
use crate::{FaultKind, build::Val};

impl<'b> Lowerer<'b> {
    /// Runs `lower` with errors and faults pointing at `expr`.
    fn at<T>(&mut self, expr: &Expr, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = self
            .b
            .at
            .replace(self.frame().instance.function.locate(expr.0));
        let outer_user = self.b.user.replace(self.frame().user);
        let result = self.step(1).and_then(|()| lower(self));
        self.b.at.set(outer);
        self.b.user.set(outer_user);
        result
    }

    pub fn expr(&mut self, expr: &'static Expr) -> Flow<Value<'b>> {
        self.at(expr, |this| this.value(expr))
    }

    pub fn exprs(&mut self, exprs: &'static [Expr]) -> Flow<Vec<Value<'b>>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn condition(&mut self, expr: &'static Expr) -> Flow<Val<'b>> {
        if matches!(expr.1, Kind::Test(..)) {
            return self.at(expr, |this| {
                this.refuse(
                    "a `let` in a guard is not supported in device code; use a nested `match`",
                )
            });
        }
        self.expr(expr).and_then(|value| self.val(&value))
    }

    /// The place that `expr` names, or a temporary that holds its value.
    pub fn place(&mut self, expr: &'static Expr, is_written: bool) -> Flow<Place<'b>> {
        self.at(expr, |this| match expr.1 {
            Kind::Local(name) => {
                let frame = this.frame();
                let place = frame.bindings[frame.instance.uses[name as usize] as usize].clone();
                place.map_or_else(|| this.mismatch("a local that is in scope"), Ok)
            }
            Kind::Field(base, name) => {
                let base = this
                    .place(base, is_written)
                    .and_then(|base| this.peel(base))?;
                this.named_field(&base, name)
            }
            Kind::Deref(operand) => this
                .place(operand, false)
                .and_then(|operand| this.deref(&operand)),
            Kind::Index(base, index, site) => {
                let base = this
                    .place(base, is_written)
                    .and_then(|base| this.peel(base))?;
                let index = this.expr(index)?;
                let Site::Device(instance) = this.site(site) else {
                    return this.index(&base, &index);
                };
                if is_written && instance.function.name == "index" {
                    return this.refuse(
                        "borrow this element first, as in `(&mut x[i]).method()`, so that \
                         `index_mut` is called",
                    );
                }
                let arguments = vec![this.reference(base)?, index];
                this.inline(instance, arguments)
                    .and_then(|element| this.deref(&Place::frozen(element)))
            }
            _ => match this.value(expr)? {
                value @ Value::Ref(_) => Ok(Place::frozen(value)),
                value if is_written => this.cell(&value),
                value => Ok(Place::frozen(value)),
            },
        })
    }

    fn value(&mut self, expr: &'static Expr) -> Flow<Value<'b>> {
        let unit = |()| Value::unit();
        match expr.1 {
            Kind::Local(_) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..) => {
                self.place(expr, false).and_then(|place| self.read(&place))
            }
            Kind::Constant(site) => self.constant(site),
            Kind::Function(site) => Ok(Value::Record(
                value::Kind::Function(self.site(site)),
                [].into(),
            )),
            Kind::Tuple(elements) => Ok(Value::tuple(self.exprs(elements)?)),
            Kind::Array(elements) => Ok(Value::Array(self.exprs(elements)?.into())),
            Kind::Repeat(element, slot) => {
                let &Type::Array(_, len) = self.slot(slot) else {
                    return self.mismatch("an array");
                };
                self.limit_elements(len)?;
                self.step(len)?;
                Ok(Value::Array(vec![self.expr(element)?; len].into()))
            }
            Kind::Construct(name, slot, fields, rest) => self.literal(name, slot, fields, rest),
            Kind::Borrow(operand, is_mutable) => {
                let mut place = self.place(operand, is_mutable)?;
                // A temporary reference is frozen even where it is written through. Here it may be
                // written itself.
                if is_mutable
                    && let [Referent::Frozen(value @ Value::Ref(_))] = &place.referents[..]
                {
                    place = self.cell(value)?;
                }
                self.reference(place)
            }
            Kind::Cast(operand, slot) => match (self.expr(operand)?, self.slot(slot)) {
                (Value::Scalar(num), &Type::Scalar(to)) => Ok(self.cast(num, to).into()),
                (Value::Enum(adt, tag, _), &Type::Scalar(to)) => {
                    Ok(self.discriminant(&adt, tag, to).into())
                }
                (value, ty) => self.coerce(value, ty),
            },
            Kind::Operator(name, operands, site) => {
                let operands = self.exprs(operands)?;
                match self.site(site) {
                    Site::Device(instance) => self.inline(instance, operands),
                    _ => self.operator(name, &operands),
                }
            }
            Kind::Compound(name, target, operand, site) => {
                self.compound(name, target, operand, site).map(unit)
            }
            Kind::Compare(name, left, right, site) => {
                self.comparison(name, left, right, site).map(Value::bool)
            }
            Kind::And(left, right) => self
                .condition(left)
                .and_then(|left| self.and(left, |this| this.condition(right)))
                .map(Value::bool),
            Kind::Or(left, right) => self
                .condition(left)
                .and_then(|left| self.or(left, |this| this.condition(right)))
                .map(Value::bool),
            Kind::Assign(ref target, value) => self
                .expr(value)
                .and_then(|value| self.bind_value(target, value))
                .map(unit),
            Kind::Let(ref pattern, value, otherwise) => {
                self.let_statement(pattern, value, otherwise).map(unit)
            }
            Kind::Call(site, arguments, _) => {
                let site = self.site(site);
                let arguments = self.exprs(arguments)?;
                self.call(site, arguments)
            }
            Kind::Method(site, operands, slot) => self.method_call(site, operands, slot),
            Kind::Invoke(callee, arguments) => {
                let callee = self.place(callee, false)?;
                let arguments = self.exprs(arguments)?;
                self.invoke(&callee, arguments)
            }
            Kind::Closure(closure) => self.closure(closure),
            Kind::Try(operand) => {
                let option = Place::frozen(self.expr(operand)?);
                if matches!(self.layer(&option), Layer::Enum(adt) if adt.name == "Result") {
                    return self.refuse(
                        "`?` on a `Result` is not supported in device code; write a `match`",
                    );
                }
                let is_some = self.is_some(&option)?;
                self.when(!is_some, |this| this.return_value(this.none()))?;
                self.payload(&option)
                    .and_then(|payload| self.read(&payload))
            }
            Kind::Assert(condition, message) => self
                .condition(condition)
                .and_then(|holds| self.check(holds, FaultKind::Panic, message))
                .map(unit),
            Kind::Print(site, arguments) => self.print(site, arguments),
            Kind::Panic(message) => self.panic(message),
            ref kind => self.control(kind),
        }
    }

    fn literal(
        &mut self,
        name: &str,
        slot: u32,
        written: &'static [(&str, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow<Value<'b>> {
        let Type::Adt(adt) = self.slot(slot) else {
            return self.mismatch("a struct or an enum");
        };
        let variant = if adt.is_enum {
            adt.variants.iter().position(|variant| variant.name == name)
        } else {
            Some(0)
        };
        let Some(variant) = variant else {
            return self.unknown_variant(adt, name);
        };
        let values = written
            .iter()
            .map(|(name, value)| Ok((*name, self.expr(value)?)))
            .collect::<Flow<Vec<_>>>()?;
        let rest = rest.map(|rest| self.place(rest, false)).transpose()?;
        let mut fields = Vec::new();
        for (position, field) in adt.variants[variant].fields.iter().enumerate() {
            fields.push(
                match (values.iter().find(|(name, _)| *name == field.name), &rest) {
                    (Some((_, value)), _) => self.coerce(value.clone(), &field.ty)?,
                    (None, Some(rest)) => self
                        .field(rest, position)
                        .and_then(|field| self.read(&field))?,
                    (None, None) => return self.mismatch(&format!("a field `{}`", field.name)),
                },
            );
        }
        Ok(self.construct(adt, variant, fields))
    }

    fn compound(
        &mut self,
        name: &str,
        target: &'static Expr,
        operand: &'static Expr,
        site: u32,
    ) -> Flow<()> {
        let site = self.site(site);
        let early = matches!(site, Site::Primitive)
            .then(|| self.expr(operand))
            .transpose()?;
        let place = self.place(target, true)?;
        let operand = early.map_or_else(|| self.expr(operand), Ok)?;
        if let Site::Device(instance) = site {
            let arguments = vec![self.reference(place)?, operand];
            return self.inline(instance, arguments).map(drop);
        }
        let operands = [self.read(&place)?, operand];
        self.operator(name, &operands)
            .and_then(|result| self.write(&place, &result))
    }

    fn comparison(
        &mut self,
        name: &str,
        left: &'static Expr,
        right: &'static Expr,
        site: u32,
    ) -> Flow<Val<'b>> {
        let mut left = self.place(left, false)?;
        if matches!(self.layer(&left), Layer::Leaf | Layer::Ref) {
            // A primitive is read before the right side runs, which may assign to it.
            left = Place::frozen(self.read(&left)?);
        }
        let right = self.place(right, false)?;
        let Site::Device(instance) = self.site(site) else {
            return self.compare(name, left, right, false);
        };
        let arguments = vec![
            self.adjust(left, &instance.params[0])?,
            self.adjust(right, &instance.params[1])?,
        ];
        let result = self.inline(instance, arguments)?;
        match instance.function.name {
            "partial_cmp" => self.is_ordered(name, result),
            "eq" if name == "ne" => Ok(!self.val(&result)?),
            _ => self.val(&result),
        }
    }
}
