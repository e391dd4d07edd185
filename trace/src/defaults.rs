//! The default values that std's functions ask for, as `mem::take` and `unwrap_or_default` do.
//!
//! A written `T::default()` runs on the host, and stands as a constant. These calls of it are not
//! written, so after a call with such a name the macro offers the default of the result's type.

use crate::{DeviceType, Instance, Site, StdCallee, Tracer, Type, session, witness::Slot};

/// What `Default::default` gives for a type.
#[derive(Debug)]
pub(crate) struct DefaultValue {
    ty: Type,
    /// The value, as [`DeviceType::encode`] writes it.
    words: Vec<u64>,
}

/// Computes a type's default, if it is known to have one.
pub struct Maker(Option<fn() -> DefaultValue>);

fn make<T: Default + DeviceType>() -> DefaultValue {
    let mut words = Vec::new();
    session::on_host(T::default).encode(&mut words);
    let ty = T::describe();
    DefaultValue { ty, words }
}

/// `(&&&slot).default_maker()` finds the first of these impls that applies.
pub trait Defaulted {
    /// The maker for the slot's type, or for what it is a `&mut` of.
    fn default_maker(&self) -> Maker;
}

impl<T: Default + DeviceType> Defaulted for &&Slot<&mut T> {
    fn default_maker(&self) -> Maker {
        Maker(Some(make::<T>))
    }
}

impl<T: Default + DeviceType> Defaulted for &Slot<T> {
    fn default_maker(&self) -> Maker {
        Maker(Some(make::<T>))
    }
}

impl<T> Defaulted for Slot<T> {
    fn default_maker(&self) -> Maker {
        Maker(None)
    }
}

impl Tracer {
    /// Keeps a default, if the call that was just announced has turned out to need it.
    pub fn offer_default(&mut self, maker: Maker) {
        // A call that waits for its answer has no site yet, and is not std's.
        let is_waiting = session::innermost(|frame| frame.probe.is_some()) == Some(true);
        if let Some(Site::Std { callee, .. }) = self.instance.sites.last()
            && matches!(callee, StdCallee::Listed(function) if function.row().needs_default)
            && !is_waiting
            && !session::has_failed()
        {
            self.instance.defaults.extend(maker.0.map(|make| make()));
        }
    }
}

/// Whether two descriptions are of one type, among the types that have a default.
fn is_same(first: &Type, second: &Type) -> bool {
    match (first, second) {
        (Type::Adt(first), Type::Adt(second)) => first.id == second.id,
        (Type::Array(first, first_len), Type::Array(second, second_len)) => {
            first_len == second_len && is_same(first, second)
        }
        (Type::Vector(first, first_len), Type::Vector(second, second_len)) => {
            (first, first_len) == (second, second_len)
        }
        (Type::Scalar(first), Type::Scalar(second)) => first == second,
        _ => false,
    }
}

impl Instance {
    /// The words of a type's default, if a call in this function needs them.
    pub fn default_of(&self, ty: &Type) -> Option<&[u64]> {
        let known = self.defaults.iter().find(|it| is_same(&it.ty, ty))?;
        Some(&known.words)
    }
}
