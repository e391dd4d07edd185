//! Goes through a user's `Deref` and `DerefMut`, wherever rustc does.
//!
//! | Where | What shows that rustc dereferenced |
//! |---|---|
//! | `*x` | `x` is no reference |
//! | `x.field` | The type has no field of that name that the function can see |
//! | `x.method()`, `x[i]` | The probe saw the calls: [`Site::Dereferenced`] |
//! | A coercion | A reference is to another type than the declared one |
//!
//! Where no type is declared, as between the arms of an `if`, the two types meet in a storage,
//! which refuses them.

use std::sync::Arc;

use spirl_trace::{
    Adt, Instance, Site, Type,
    lookup::leads::Implicit,
    stdlib::StdFn,
    tree::{self, Expr},
};

use super::{
    Flow, Lowerer,
    place::Place,
    value::{Kind, Value},
};

/// The methods of slices whose argument is another slice, and whether they write to that.
const TAKE_SLICES: [(&str, bool); 5] = [
    ("copy_from_slice", false),
    ("clone_from_slice", false),
    ("starts_with", false),
    ("ends_with", false),
    ("swap_with_slice", true),
];

/// The dereferences of a site, and the call that follows them.
pub fn split(site: &'static Site) -> (&'static [&'static Instance], &'static Site) {
    match site {
        Site::Dereferenced(call) => (&call.derefs, &call.callee),
        _ => (&[], site),
    }
}

/// Whether a method takes `&mut self`.
pub fn writes_receiver(method: &Instance) -> bool {
    matches!(method.params[0], Type::Ref(_, true))
}

impl<'b> Lowerer<'b> {
    /// `*place`, on a reference or on a user's type.
    pub fn star(&mut self, place: Place<'b>, is_written: bool) -> Flow<Place<'b>> {
        let Some(adt) = self.own_type(&place) else {
            return self.deref(&place);
        };
        let method = if is_written {
            Implicit::DerefMut
        } else {
            Implicit::Deref
        };
        let method = self.own_method(&adt, method)?;
        let target = self.call_on(method, place)?;
        self.deref(&Place::frozen(target))
    }

    /// Makes the calls that a probe saw. `is_written` says that the target is written after all,
    /// which the macro cannot see in `x[i].method()`.
    pub fn follow_derefs(
        &mut self,
        mut place: Place<'b>,
        derefs: &[&'static Instance],
        is_written: bool,
    ) -> Flow<Place<'b>> {
        for &method in derefs {
            place = if is_written && !writes_receiver(method) {
                let owner = self.peel(place)?;
                self.star(owner, true)?
            } else {
                let target = self.call_on(method, place)?;
                self.deref(&Place::frozen(target))?
            };
        }
        // A slice is never a receiver by value.
        if let Some(Type::Ref(target, _)) = derefs.last().map(|method| &method.output)
            && matches!(target(), Type::Slice(_))
        {
            place = Place::frozen(self.reference(place)?);
        }
        Ok(place)
    }

    /// `base.name`, on the first type behind `base` that has such a field.
    pub fn field_behind(
        &mut self,
        base: Place<'b>,
        name: &str,
        is_written: bool,
    ) -> Flow<Place<'b>> {
        let module = self.frame().instance.function.module;
        let mut place = self.peel(base)?;
        while self
            .own_type(&place)
            .is_some_and(|adt| !adt.shows_field(name, module))
        {
            let target = self.star(place, is_written)?;
            place = self.peel(target)?;
        }
        self.named_field(&place, name)
    }

    /// Whether a place holds a user's type, and `ty` is or refers to another.
    pub fn differs_from(&self, place: &Place<'b>, ty: &Type) -> bool {
        self.own_type(place)
            .is_some_and(|held| !matches!(ty.peeled(), Type::Adt(wanted) if wanted.id == held.id))
    }

    /// The user's type that a value is a reference to.
    fn own_referent(&self, value: &Value<'b>) -> Option<Arc<Adt>> {
        match value {
            Value::Ref(place) => self.own_type(place),
            _ => None,
        }
    }

    /// Applies the coercions through `Deref` that rustc applied to a value, or to the parts of a
    /// tuple or an array, to make it a `ty`.
    pub fn coerce_derefs(&mut self, value: Value<'b>, ty: &Type) -> Flow<Value<'b>> {
        let may_coerce = |part: &Value<'b>| self.own_referent(part).is_some();
        match (&value, ty) {
            (Value::Ref(_), Type::Ref(..)) => self.adjust(Place::frozen(value), ty),
            (Value::Array(elements), Type::Array(ty, _)) if value.any(&may_coerce) => {
                let elements = elements.iter().map(|it| self.coerce_derefs(it.clone(), ty));
                Ok(Value::Array(elements.collect::<Flow<_>>()?))
            }
            (Value::Record(Kind::Tuple, fields), Type::Adt(tuple)) if value.any(&may_coerce) => {
                let pairs = fields.iter().zip(&tuple.variants[0].fields);
                let fields = pairs.map(|(it, field)| self.coerce_derefs(it.clone(), &field.ty));
                Ok(Value::tuple(fields.collect::<Flow<Vec<_>>>()?))
            }
            _ => Ok(value),
        }
    }

    /// Like [`Lowerer::coerce_derefs`], and leaves alone all but a reference to a user's type.
    pub fn coerce_own(&mut self, value: Value<'b>, ty: &Type) -> Flow<Value<'b>> {
        match self.own_referent(&value) {
            Some(_) => self.coerce_derefs(value, ty),
            None => Ok(value),
        }
    }

    /// Notes the type of a local that can be assigned to, if an assignment may coerce.
    pub fn note_assigned_type(&mut self, binding: tree::Binding, slot: Option<tree::Slot>) {
        if let Some(ty @ Type::Ref(..)) = slot.map(|slot| self.slot(slot)) {
            self.frame().assigned_types.insert(binding, ty);
        }
    }

    /// Applies the coercion through `Deref` of `target = value`, where the target is a local.
    pub fn coerce_to_local(&mut self, value: Value<'b>, target: &Expr) -> Flow<Value<'b>> {
        let (tree::Kind::Local(name), Some(_)) = (&target.kind, self.own_referent(&value)) else {
            return Ok(value);
        };
        let frame = self.frame();
        let binding = frame.instance.uses[*name as usize];
        match frame.assigned_types.get(&binding).copied() {
            Some(ty) => self.coerce_derefs(value, ty),
            None => Ok(value),
        }
    }

    /// Dereferences the argument of a method of std that takes a slice.
    pub fn coerce_std_arguments(&mut self, method: StdFn, arguments: &mut [Value<'b>]) -> Flow<()> {
        let name = method.row().name;
        if let Some(&(_, is_written)) = TAKE_SLICES.iter().find(|(it, _)| *it == name)
            && let [argument] = arguments
        {
            let mut place = self.peel(Place::frozen(argument.clone()))?;
            while self.own_type(&place).is_some() {
                let target = self.star(place, is_written)?;
                place = self.peel(target)?;
                *argument = self.reference(place.clone())?;
            }
        }
        Ok(())
    }
}
