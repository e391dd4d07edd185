//! The calls of a user's code that the source does not spell out, apart from `Deref`'s: those of
//! `for` and of std's iterators, and the `From` of a `?`.
//!
//! std's adapters and consumers are lowered in terms of `next` and `next_back` alone. std itself
//! may call an impl's own `fold` or `nth`, in ways that it does not promise, so an iterator that
//! has one is refused wherever the difference could show.

use std::sync::Arc;

use spirl_trace::{
    Adt, Instance, Site, Type,
    gather::Gatherer,
    lookup::leads::{Implicit, Lead},
    stdlib::{IntoIteratorFn, StdFn, StdType, Takes},
    tree::{self, Expr},
};

use super::{
    Flow, Lowerer,
    place::{Layer, Place},
    stdlib::End,
    value::{Kind, Value},
};
use crate::{CompileError, FaultKind, build::Val};

/// The indices of the variants of `Result`.
const OK: usize = 0;
const ERR: usize = 1;

/// What an `impl Iterator` may define, and still be run by `next` unless items are skipped.
const RUN_BY_NEXT: [&str; 3] = ["next", "size_hint", "nth"];

/// The methods of std that call `nth`.
const SKIPPING: [&str; 4] = ["nth", "nth_back", "skip", "step_by"];

impl<'b> Lowerer<'b> {
    /// The user's struct or enum that a place holds, if it holds one.
    pub fn own_type(&self, place: &Place<'b>) -> Option<Arc<Adt>> {
        match self.layer(place) {
            Layer::Record(Kind::Adt(adt, _), _) | Layer::Enum(adt) if adt.is_derived() => Some(adt),
            _ => None,
        }
    }

    fn lead(&self, adt: &Adt, method: Implicit) -> Option<Lead> {
        let mut leads = adt.leads.iter().chain(&self.leads);
        let lead = leads.find(|it| it.owner == adt.id && it.method == method);
        lead.copied()
    }

    /// Whether a user's type is known to have a method.
    pub fn has_lead(&self, adt: &Adt, method: Implicit) -> bool {
        self.lead(adt, method).is_some()
    }

    /// A method of a user's type, or `None` if the type is not known to have its trait.
    pub fn find_method(&self, adt: &Adt, method: Implicit) -> Flow<Option<&'static Instance>> {
        let Some(lead) = self.lead(adt, method) else {
            return Ok(None);
        };
        match lead.follow() {
            Ok(Some(instance)) => Ok(Some(instance)),
            Ok(None) => self.refuse(method.refusal(adt.name)),
            Err(error) => self.fail(CompileError::from(error).called_from(self.trail())),
        }
    }

    /// Like [`Lowerer::find_method`], where rustc has shown that the type has the trait.
    pub fn own_method(&self, adt: &Adt, method: Implicit) -> Flow<&'static Instance> {
        let Some(instance) = self.find_method(adt, method)? else {
            return self.refuse(format!(
                "device code cannot find `{}` for `{1}` here, since that `impl` has bounds that \
                 `{1}` lacks: put the same bounds on the definition of `{1}`",
                method.trait_name(),
                adt.name
            ));
        };
        self.unless_running(instance)
    }

    /// Refuses recursion through a call that the tracer has not followed.
    fn unless_running(&self, instance: &'static Instance) -> Flow<&'static Instance> {
        let mut frames = self.frames.iter();
        if frames.any(|frame| std::ptr::eq(frame.instance, instance)) {
            return self.refuse(format!(
                "`{}` calls itself, and a device has no stack: write the recursion as a loop",
                instance.function.name
            ));
        }
        Ok(instance)
    }

    /// The `index_mut` that goes with an `index`.
    pub fn index_mut_beside(&self, index: &Instance) -> Flow<&'static Instance> {
        match index.index_mut() {
            Ok(Some(instance)) => Ok(instance),
            Ok(None) => self.refuse(
                "this needs `index_mut`: add `#[device]` to the `impl IndexMut`, and if that has \
                 more bounds than the `impl Index`, write `(&mut x[i]).method()`",
            ),
            Err(error) => self.fail(CompileError::from(error).called_from(self.trail())),
        }
    }

    /// `sum`, `product` or `collect`, whose result is of a user's type.
    pub fn gather(
        &mut self,
        gatherer: Gatherer,
        receiver: Place<'b>,
        output: &Adt,
    ) -> Flow<Value<'b>> {
        let function = match gatherer.follow() {
            Ok(Some(instance)) => self.unless_running(instance)?,
            Ok(None) => {
                return self.refuse(format!(
                    "`{}` for `{}` is not device code: add `#[device]` to that `impl`",
                    gatherer.trait_name, output.name
                ));
            }
            Err(error) => return self.fail(CompileError::from(error).called_from(self.trail())),
        };
        let into_iter = StdFn::IntoIterator(IntoIteratorFn::IntoIter);
        let items = self.call_std_method(into_iter, receiver, &[], &Type::Iterator)?;
        self.inline(function, vec![items])
    }

    /// Calls a method that takes only `self`, `&self` or `&mut self`.
    pub fn call_on(&mut self, method: &'static Instance, receiver: Place<'b>) -> Flow<Value<'b>> {
        let receiver = self.adjust(receiver, &method.params[0])?;
        self.inline(method, vec![receiver])
    }

    /// The iterator of a `for`, whose source has this type.
    pub fn loop_iterator(&mut self, source: Value<'b>, ty: &Type) -> Flow<Place<'b>> {
        let source = match ty.peeled() {
            Type::Adt(adt) if adt.is_derived() => {
                self.converted_source(source, &adt, &[ty.held()])?
            }
            // The wrapper round a gatherer's parameter hides what that is.
            Type::Iterator => return self.iterator_cell(source),
            _ => source,
        };
        // A `for` calls only `next`, whatever else the iterator overrides.
        if self.own_type(&Place::frozen(source.clone())).is_some() {
            return self.cell(&source);
        }
        self.iterator_cell(source)
    }

    /// `IntoIterator::into_iter` on a user's type or a reference to one, for std's code to run.
    pub fn own_iterator_of(&mut self, value: Value<'b>, adt: &Adt) -> Flow<Value<'b>> {
        let forms: &[Takes] = match value {
            Value::Ref(_) => &[Takes::Shared, Takes::Unique],
            _ => &[Takes::Value],
        };
        let iterator = self.converted_source(value, adt, forms)?;
        // A `&mut` of an iterator passes on only the methods that are allowed anyway.
        if let Some(adt) = self.own_type(&Place::frozen(iterator.clone())) {
            let next = self.own_method(&adt, Implicit::Next)?;
            self.refuse_overrides(&adt, next, |name| !RUN_BY_NEXT.contains(&name))?;
        }
        Ok(iterator)
    }

    /// Calls the type's own `into_iter` for one of these `forms` of receiver. Without one, the
    /// value is an iterator already.
    fn converted_source(
        &mut self,
        value: Value<'b>,
        adt: &Adt,
        forms: &[Takes],
    ) -> Flow<Value<'b>> {
        let has_lead = |method| self.has_lead(adt, method);
        let methods = forms.iter().map(|&form| Implicit::IntoIter(form));
        let methods: Vec<_> = methods.filter(|&method| has_lead(method)).collect();
        let is_iterator = forms.len() > 1 && has_lead(Implicit::Next);
        match methods[..] {
            [] => Ok(value),
            [method] if !is_iterator => {
                let method = self.own_method(adt, method)?;
                self.inline(method, vec![value])
            }
            _ => self.refuse(format!(
                "both `&{0}` and `&mut {0}` can be iterated over, and device code cannot tell \
                 which this is: call `.into_iter()` on it",
                adt.name
            )),
        }
    }

    /// Refuses an iterator if the `impl` that holds `method` has a function that `matters`.
    fn refuse_overrides(
        &self,
        adt: &Adt,
        method: &Instance,
        matters: impl Fn(&str) -> bool,
    ) -> Flow<()> {
        let owner = adt.name;
        let required = method.function.name;
        let Some(siblings) = method.siblings() else {
            return self.refuse(format!(
                "a macro beside the `{required}` of `{owner}` may override a method that std \
                 calls here: write that `impl` out, or use a `for` loop"
            ));
        };
        match siblings.iter().find(|name| matters(name)) {
            Some(name) => self.refuse(format!(
                "`{owner}` has its own `{name}`, which std may call here, and a device would use \
                 `{required}`: call `{name}` directly, use a `for` loop, or remove the override"
            )),
            None => Ok(()),
        }
    }

    /// Refuses a method of std that would call a user's own `nth` somewhere inside its receiver.
    pub fn check_skipping(&mut self, method: StdFn, receiver: &Place<'b>) -> Flow<()> {
        if matches!(method, StdFn::Iterator(_)) && SKIPPING.contains(&method.row().name) {
            self.refuse_own_nth(receiver)?;
        }
        Ok(())
    }

    fn refuse_own_nth(&mut self, place: &Place<'b>) -> Flow<()> {
        if let Some(adt) = self.own_type(place) {
            return match self.find_method(&adt, Implicit::Next)? {
                Some(next) => self.refuse_overrides(&adt, next, |name| name == "nth"),
                None => Ok(()),
            };
        }
        match self.layer(place) {
            Layer::Ref => {
                let referent = self.deref(place)?;
                self.refuse_own_nth(&referent)
            }
            Layer::Record(Kind::Iterator(_), len) => (0..len).try_for_each(|position| {
                let field = self.field(place, position)?;
                self.refuse_own_nth(&field)
            }),
            _ => Ok(()),
        }
    }

    /// Takes an item from one end of a user's iterator. `demand` is given whether there is one.
    pub fn next_own_item(
        &mut self,
        iterator: &Place<'b>,
        from: End,
        demand: &mut dyn FnMut(&mut Self, Val<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        let Some(adt) = self.own_type(iterator) else {
            return self.broken("an iterator of the user's");
        };
        let method = match from {
            End::Front => self.own_method(&adt, Implicit::Next)?,
            End::Back => {
                let method = self.own_method(&adt, Implicit::NextBack)?;
                self.refuse_overrides(&adt, method, |name| name != method.function.name)?;
                method
            }
        };
        let item = Place::frozen(self.call_on(method, iterator.clone())?);
        let is_some = self.is_some(&item)?;
        demand(self, is_some)?;
        let payload = self.payload(&item)?;
        self.read(&payload)
    }

    /// `ExactSizeIterator::len` on a user's iterator.
    pub fn own_items_left(&mut self, iterator: &Place<'b>) -> Flow<Val<'b>> {
        let Some(adt) = self.own_type(iterator) else {
            return self.broken("an iterator of the user's");
        };
        let method = self.own_method(&adt, Implicit::Len)?;
        let result = self.call_on(method, iterator.clone())?;
        let Value::Record(_, bounds) = result else {
            return self.val(&result);
        };
        // The impl leaves `len` to `size_hint`, whose two bounds must then agree.
        let message = "the bounds of an `ExactSizeIterator`'s `size_hint` differ";
        let lower = self.val(&bounds[0])?;
        let upper = Place::frozen(bounds[1].clone());
        let is_bounded = self.is_some(&upper)?;
        self.check(is_bounded, FaultKind::Panic, message)?;
        let upper = self.payload(&upper)?;
        let upper = self.get_num(&upper)?.val;
        self.check(lower.eq(upper), FaultKind::Panic, message)?;
        Ok(lower)
    }

    /// `operand?`, in a function or a closure that returns the type of the slot `output`.
    pub fn try_expr(
        &mut self,
        operand: &'static Expr,
        output: tree::Slot,
        conversion: tree::Site,
    ) -> Flow<Value<'b>> {
        let operand = Place::frozen(self.expr(operand)?);
        let result = match self.slot(output) {
            Type::Adt(adt) if adt.std_type() == Some(StdType::Result) => adt,
            _ => {
                let is_some = self.is_some(&operand)?;
                self.when(!is_some, |this| this.return_value(this.none()))?;
                let payload = self.payload(&operand)?;
                return self.read(&payload);
            }
        };
        let has_failed = self.tag(&operand)?.eq(ERR as u64);
        self.when(has_failed, |this| {
            let mut error = this.variant_contents(&operand, ERR)?;
            let conversion = this.site(conversion);
            if !matches!(conversion, Site::Builtin) {
                error = this.call_site(conversion, vec![error])?;
            }
            this.return_value(this.construct(result, ERR, vec![error]))
        })?;
        self.variant_contents(&operand, OK)
    }

    /// The one field of the variant that an enum is known to hold.
    fn variant_contents(&mut self, place: &Place<'b>, variant: usize) -> Flow<Value<'b>> {
        let Some(fields) = self.variant(place, variant) else {
            return self.panic("a variant that was never made was read");
        };
        let contents = self.field(&fields, 0)?;
        self.read(&contents)
    }
}
