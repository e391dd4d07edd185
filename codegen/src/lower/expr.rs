//! Expressions, as values and as places.

use spirl_trace::{
    Site, Type,
    stdlib::{BinaryOp, Comparison},
    tree::{self, Expr, Kind},
};

use super::{
    Flow, Lowerer,
    autoderef::{split, writes_receiver},
    place::{Layer, Place, Referent},
    value::Value,
};
use crate::{FaultKind, build::Val};

impl<'b> Lowerer<'b> {
    /// Runs `lower` with errors and faults pointing at `expr`.
    fn at<T>(&mut self, expr: &Expr, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let b = self.b;
        let frame = self.frame();
        let outer = b.at.replace(frame.instance.function.locate(expr.at));
        let outer_user = b.user.replace(frame.user);
        let result = self.step(1).and_then(|()| lower(self));
        b.at.set(outer);
        b.user.set(outer_user);
        result
    }

    pub fn expr(&mut self, expr: &'static Expr) -> Flow<Value<'b>> {
        self.at(expr, |this| this.value(expr))
    }

    pub fn exprs(&mut self, exprs: &'static [Expr]) -> Flow<Vec<Value<'b>>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// An expression that may be left out, and is then `()`.
    pub fn expr_or_unit(&mut self, expr: Option<&'static Expr>) -> Flow<Value<'b>> {
        match expr {
            Some(expr) => self.expr(expr),
            None => Ok(Value::unit()),
        }
    }

    /// An expression of type `bool`.
    pub fn condition(&mut self, expr: &'static Expr) -> Flow<Val<'b>> {
        let value = self.expr(expr)?;
        self.val(&value)
    }

    /// The place that `expr` names, or a temporary that holds its value. `is_written` says that
    /// the caller may write to it.
    pub fn place(&mut self, expr: &'static Expr, is_written: bool) -> Flow<Place<'b>> {
        self.at(expr, |this| match expr.kind {
            Kind::Local(name) => {
                let binding = this.frame().instance.uses[name as usize];
                this.bound_place(binding)
            }
            Kind::Field { base, name } => {
                let base = this.place(base, is_written)?;
                this.field_behind(base, name, is_written)
            }
            Kind::Deref(operand) => {
                let reference = this.place(operand, is_written)?;
                this.star(reference, is_written)
            }
            Kind::Index { base, index, site } => this.indexed_place(base, index, site, is_written),
            _ => {
                let value = this.value(expr)?;
                // A write through a temporary reference does not change the reference.
                if is_written && !matches!(value, Value::Ref(_)) {
                    this.cell(&value)
                } else {
                    Ok(Place::frozen(value))
                }
            }
        })
    }

    /// Like [`Lowerer::place`], behind every reference.
    pub fn peeled_place(&mut self, expr: &'static Expr, is_written: bool) -> Flow<Place<'b>> {
        let place = self.place(expr, is_written)?;
        self.peel(place)
    }

    /// The place of a local variable.
    pub fn bound_place(&mut self, binding: tree::Binding) -> Flow<Place<'b>> {
        match self.frame().bindings[binding as usize].clone() {
            Some(place) => Ok(place),
            None => self.broken("a local that is in scope"),
        }
    }

    /// `base[index]`
    fn indexed_place(
        &mut self,
        base: &'static Expr,
        index: &'static Expr,
        site: tree::Site,
        is_written: bool,
    ) -> Flow<Place<'b>> {
        let base = self.peeled_place(base, is_written)?;
        let (derefs, site) = split(self.site(site));
        let base = self.follow_derefs(base, derefs, is_written)?;
        let base = self.peel(base)?;
        let index = self.expr(index)?;
        let Site::Device(callee) = site else {
            return self.index(&base, &index);
        };
        // The macro cannot see that a method borrows its receiver mutably, so it probed `index`.
        let callee = if is_written && !writes_receiver(callee) {
            self.index_mut_beside(callee)?
        } else {
            callee
        };
        let arguments = vec![self.reference(base)?, index];
        let element = self.inline(callee, arguments)?;
        self.deref(&Place::frozen(element))
    }

    fn value(&mut self, expr: &'static Expr) -> Flow<Value<'b>> {
        // This recurses, so each arm is a single call, which keeps its stack frame small.
        match expr.kind {
            Kind::Local(_) | Kind::Field { .. } | Kind::Deref(_) | Kind::Index { .. } => {
                self.read_expr(expr)
            }
            Kind::Constant(site) => self.constant(site),
            Kind::Function(site) => Ok(Value::function(self.site(site))),
            Kind::Closure(closure) => self.closure(closure),

            Kind::Tuple(elements) => self.exprs(elements).map(Value::tuple),
            Kind::Array(elements) => self.exprs(elements).map(|it| Value::Array(it.into())),
            Kind::Repeat { element, ty } => self.repeat_expr(element, ty),
            Kind::Construct {
                name,
                ty,
                fields,
                rest,
            } => self.struct_expr(name, ty, fields, rest),

            Kind::Borrow {
                operand,
                is_mutable,
            } => self.borrow_expr(operand, is_mutable),
            Kind::Cast { operand, ty } => self.cast_expr(operand, ty),
            Kind::Unary { op, operand, site } => self.unary_expr(op, operand, site),
            Kind::Binary {
                op,
                left,
                right,
                site,
            } => self.binary_expr(op, left, right, site),
            Kind::Compound {
                op,
                left,
                right,
                site,
            } => self.compound_expr(op, left, right, site),
            Kind::Compare {
                comparison,
                left,
                right,
                site,
            } => self
                .compare_expr(comparison, left, right, site)
                .map(Value::bool),
            Kind::And { left, right } => self.and_expr(left, right).map(Value::bool),
            Kind::Or { left, right } => self.or_expr(left, right).map(Value::bool),
            Kind::Assign { ref pattern, value } => self.assign_expr(pattern, value),

            Kind::Call { site, arguments } => self.call_expr(site, arguments),
            Kind::Method {
                site,
                receiver,
                arguments,
            } => self.method_expr(site, receiver, arguments),
            Kind::Invoke {
                callee,
                arguments,
                output,
            } => self.invoke_expr(callee, arguments, output),

            Kind::Block {
                label,
                statements,
                tail,
            } => self.block_expr(label, statements, tail),
            Kind::Let {
                ref pattern,
                value,
                otherwise,
            } => self
                .let_statement(pattern, value, otherwise)
                .map(|()| Value::unit()),
            Kind::If {
                condition,
                then,
                otherwise,
            } => self.if_expr(condition, then, otherwise),
            Kind::Match { scrutinee, arms } => self.match_expr(scrutinee, arms),
            Kind::Loop { label, body } => self.loop_expr(label, body),
            Kind::For(node) => self.for_expr(node),
            Kind::Break { label, value } => self.break_expr(label, value),
            Kind::Continue(label) => self.continue_expr(label),
            Kind::Return(value) => self.return_expr(value),
            Kind::Try {
                operand,
                output,
                conversion,
            } => self.try_expr(operand, output, conversion),

            Kind::Assert { condition, message } => self.assert_expr(condition, message),
            Kind::Panic(message) => self.panic(message),
            Kind::Print { site, arguments } => self.print(site, arguments),

            Kind::Test { .. } => self.broken("a `let` to be in a condition or in a guard"),
            Kind::Intrinsic { .. } => self.broken("an intrinsic to be a whole function"),
        }
    }

    fn read_expr(&mut self, expr: &'static Expr) -> Flow<Value<'b>> {
        let place = self.place(expr, false)?;
        self.read(&place)
    }

    /// `[element; N]`
    fn repeat_expr(&mut self, element: &'static Expr, ty: tree::Slot) -> Flow<Value<'b>> {
        let &Type::Array(_, len) = self.slot(ty) else {
            return self.broken("`[x; N]` to be an array");
        };
        self.limit_elements(len)?;
        self.step(len)?;
        Ok(Value::Array(vec![self.expr(element)?; len].into()))
    }

    /// A struct or a variant. Its fields run in the order in which they are written, and are stored
    /// in the order in which they are declared.
    fn struct_expr(
        &mut self,
        name: &str,
        ty: tree::Slot,
        written: &'static [(&str, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow<Value<'b>> {
        let Type::Adt(adt) = self.slot(ty) else {
            return self.broken("a constructor to make a struct or an enum");
        };
        let variant = if adt.is_enum {
            self.variant_named(adt, name)?
        } else {
            0
        };
        let mut values = Vec::new();
        for (name, value) in written {
            values.push((*name, self.expr(value)?));
        }
        let rest = rest.map(|rest| self.place(rest, false)).transpose()?;

        let mut fields = Vec::new();
        for (position, field) in adt.variants[variant].fields.iter().enumerate() {
            let given = values.iter().find(|(name, _)| *name == field.name);
            let value = if let Some((_, value)) = given {
                self.coerce(value.clone(), &field.ty)?
            } else if let Some(rest) = &rest {
                let inherited = self.field(rest, position)?;
                self.read(&inherited)?
            } else {
                return self.broken(&format!("a value for the field `{}`", field.name));
            };
            fields.push(value);
        }
        Ok(self.construct(adt, variant, fields))
    }

    fn borrow_expr(&mut self, operand: &'static Expr, is_mutable: bool) -> Flow<Value<'b>> {
        let mut place = self.place(operand, is_mutable)?;
        // A temporary reference is frozen even where it is written through. Here it may be written
        // itself.
        if is_mutable && let [Referent::Frozen(value @ Value::Ref(_))] = &place.referents[..] {
            place = self.cell(value)?;
        }
        self.reference(place)
    }

    fn cast_expr(&mut self, operand: &'static Expr, ty: tree::Slot) -> Flow<Value<'b>> {
        let operand = self.expr(operand)?;
        match (operand, self.slot(ty)) {
            (Value::Scalar(num), &Type::Scalar(to)) => Ok(self.cast(num, to).into()),
            (Value::Enum(adt, tag, _), &Type::Scalar(to)) => {
                Ok(self.discriminant(&adt, tag, to).into())
            }
            (value, ty) => self.coerce(value, ty),
        }
    }

    fn unary_expr(
        &mut self,
        op: tree::UnaryOp,
        operand: &'static Expr,
        site: tree::Site,
    ) -> Flow<Value<'b>> {
        let operand = self.expr(operand)?;
        match self.site(site) {
            Site::Device(callee) => self.inline(callee, vec![operand]),
            _ => self.unary_operator(op, &operand),
        }
    }

    fn binary_expr(
        &mut self,
        op: BinaryOp,
        left: &'static Expr,
        right: &'static Expr,
        site: tree::Site,
    ) -> Flow<Value<'b>> {
        let left = self.expr(left)?;
        let right = self.expr(right)?;
        match self.site(site) {
            Site::Device(callee) => self.inline(callee, vec![left, right]),
            _ => self.binary_operator(op, &left, &right),
        }
    }

    /// `left += right` and its like.
    fn compound_expr(
        &mut self,
        op: BinaryOp,
        left: &'static Expr,
        right: &'static Expr,
        site: tree::Site,
    ) -> Flow<Value<'b>> {
        let site = self.site(site);
        // Rust runs the right side first on primitives, and the left side first on anything else.
        let place;
        let operand;
        if matches!(site, Site::Primitive) {
            operand = self.expr(right)?;
            place = self.place(left, true)?;
        } else {
            place = self.place(left, true)?;
            operand = self.expr(right)?;
        }

        if let Site::Device(callee) = site
            && let Type::Ref(_, true) = callee.params[0]
        {
            let arguments = vec![self.reference(place)?, operand];
            return self.inline(callee, arguments);
        }
        let old = self.read(&place)?;
        let new = match site {
            // `foreign!` can let the body of an operator stand for its assignment too.
            Site::Device(callee) => self.inline(callee, vec![old, operand])?,
            _ => self.binary_operator(op, &old, &operand)?,
        };
        self.write(&place, &new)?;
        Ok(Value::unit())
    }

    fn compare_expr(
        &mut self,
        comparison: Comparison,
        left: &'static Expr,
        right: &'static Expr,
        site: tree::Site,
    ) -> Flow<Val<'b>> {
        let mut left = self.place(left, false)?;
        if matches!(self.layer(&left), Layer::Leaf | Layer::Ref) {
            // A primitive is read before the right side runs, which may assign to it.
            left = Place::frozen(self.read(&left)?);
        }
        let right = self.place(right, false)?;
        let Site::Device(callee) = self.site(site) else {
            return self.compare(comparison, left, right);
        };

        let left = self.adjust(left, &callee.params[0])?;
        let right = self.adjust(right, &callee.params[1])?;
        let result = self.inline(callee, vec![left, right])?;
        // An impl may have only the required method, from which std derives the rest.
        match (comparison, callee.comparison()) {
            (_, None) => self.is_ordered(comparison, result),
            (Comparison::Ne, Some(Comparison::Eq)) => Ok(!self.val(&result)?),
            (_, Some(_)) => self.val(&result),
        }
    }

    fn and_expr(&mut self, left: &'static Expr, right: &'static Expr) -> Flow<Val<'b>> {
        let left = self.condition(left)?;
        self.and(left, |this| this.condition(right))
    }

    fn or_expr(&mut self, left: &'static Expr, right: &'static Expr) -> Flow<Val<'b>> {
        let left = self.condition(left)?;
        self.or(left, |this| this.condition(right))
    }

    fn assign_expr(
        &mut self,
        pattern: &'static tree::Pattern,
        value: &'static Expr,
    ) -> Flow<Value<'b>> {
        let value = self.expr(value)?;
        self.bind_value(pattern, value)?;
        Ok(Value::unit())
    }

    fn assert_expr(&mut self, condition: &'static Expr, message: &str) -> Flow<Value<'b>> {
        let holds = self.condition(condition)?;
        self.check(holds, FaultKind::Panic, message)?;
        Ok(Value::unit())
    }
}
