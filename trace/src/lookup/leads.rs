//! Finds the methods that Rust calls though the source does not name them: `next` in a `for`, or
//! `deref` in a field access.
//!
//! No probe can repeat such a call, since only the lowering sees where it happens. So rustc is
//! asked which of std's traits a type has, and each method of those gets a [`Lead`]: a function
//! that calls it on a placeholder. The lowering traces a lead when it needs the method.
//!
//! `#[derive(DeviceType)]` asks about its own type, which finds every impl that has no more bounds
//! than the type. The probes ask too, about what a body iterates over or constructs, and they know
//! the generic arguments.

use std::{
    any::TypeId,
    iter::Empty,
    ops::{Deref, DerefMut},
};

use spirl_stdlib::Takes;

use crate::{
    DeviceType, Instance, TraceError, Tracer, Type,
    identity::Identity,
    lookup::Derived,
    placeholder, session, tree, trials,
    witness::{Slot, Witness},
};

/// A method that Rust calls implicitly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implicit {
    /// `IntoIterator::into_iter`, on the type or on a reference to it.
    IntoIter(Takes),
    /// `Iterator::next`
    Next,
    /// `DoubleEndedIterator::next_back`
    NextBack,
    /// `ExactSizeIterator::len`
    Len,
    /// `Deref::deref`
    Deref,
    /// `DerefMut::deref_mut`
    DerefMut,
    /// `PartialEq::eq`, between two of the type.
    Eq,
    /// `PartialOrd::partial_cmp`, between two of the type.
    PartialCmp,
    /// `Ord::cmp`
    Cmp,
    /// `Ord::min`, if it is overridden.
    Min,
    /// `Ord::max`, if it is overridden.
    Max,
}

impl Implicit {
    /// The method's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::IntoIter(_) => "into_iter",
            Self::Next => "next",
            Self::NextBack => "next_back",
            Self::Len => "len",
            Self::Deref => "deref",
            Self::DerefMut => "deref_mut",
            Self::Eq => "eq",
            Self::PartialCmp => "partial_cmp",
            Self::Cmp => "cmp",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    /// The name of its trait.
    pub fn trait_name(self) -> &'static str {
        match self {
            Self::IntoIter(_) => "IntoIterator",
            Self::Next => "Iterator",
            Self::NextBack => "DoubleEndedIterator",
            Self::Len => "ExactSizeIterator",
            Self::Deref => "Deref",
            Self::DerefMut => "DerefMut",
            Self::Eq => "PartialEq",
            Self::PartialCmp => "PartialOrd",
            Self::Cmp | Self::Min | Self::Max => "Ord",
        }
    }

    /// Why a type cannot be used, if its impl of the trait is host code.
    pub fn refusal(self, owner: &str) -> String {
        let name = self.trait_name();
        let remedy = "add `#[device]` to that `impl`";
        match self {
            Self::Eq | Self::PartialCmp | Self::Cmp => format!(
                "`{name}` on `{owner}` is not device code: derive it beside `DeviceType`, or \
                 {remedy}"
            ),
            _ => format!("`{name}` for `{owner}` is not device code: {remedy}"),
        }
    }
}

/// A way to reach one method of a user's type.
#[derive(Clone, Copy, Debug)]
pub struct Lead {
    /// The method.
    pub method: Implicit,
    /// The type that has it, behind any references.
    pub owner: TypeId,
    /// Ends by calling the method.
    call: fn(),
}

impl Lead {
    /// Whether this is the method that the lead is to, of whichever type. std's own `len` is
    /// `size_hint`'s, so that stands for it.
    fn is_method(&self, instance: &Instance) -> bool {
        let name = instance.function.name;
        let is_named =
            name == self.method.name() || (self.method == Implicit::Len && name == "size_hint");
        is_named && instance.identity.is_operator()
    }

    /// Traces the method. It gives `None` if that is host code.
    pub fn follow(&self) -> Result<Option<&'static Instance>, TraceError> {
        follow(self.call, |instance| {
            let mut operands = instance.operands.iter();
            self.is_method(instance) && operands.all(|it| it.referent() == self.owner)
        })
    }

    /// For the lead to `next`, whether the iterator may have an inherent host method `name`.
    pub(crate) fn may_be_hidden(&self, name: &str) -> bool {
        match self.peek() {
            Some(Identity::Impl { host_methods, .. }) => {
                host_methods.is_none_or(|names| names.contains(&name))
            }
            // The iterator is refused for being host code.
            _ => false,
        }
    }

    /// Which function the method is, if it is device code. It is not traced, as it may be the
    /// function that asks.
    fn peek(&self) -> Option<Identity> {
        let instance = session::peek(self.call)?;
        self.is_method(&instance).then_some(instance.identity)
    }

    /// For the lead to `next`, why the method `name` cannot be called on the iterator `owner`, if
    /// it cannot.
    pub(crate) fn objection(&self, owner: &str, name: &str, is_consumed: bool) -> Option<String> {
        let Some(Identity::Impl {
            siblings,
            host_siblings,
            ..
        }) = self.peek()
        else {
            return Some(self.method.refusal(owner));
        };
        // Any of std's consumers may call any override.
        let may_call_any = is_consumed && !siblings.contains(&name);
        let called = host_siblings
            .iter()
            .find(|&&it| it == name || may_call_any)?;
        Some(format!(
            "`{owner}` has its own `{called}`, which is generic and so cannot be device code: use \
             a `for` loop, or remove the override"
        ))
    }
}

/// Traces the last device function that `call` calls, if that is the one that is wanted.
fn follow(
    call: fn(),
    is_wanted: impl FnOnce(&Instance) -> bool,
) -> Result<Option<&'static Instance>, TraceError> {
    match session::trace(call) {
        Ok(instance) => Ok(is_wanted(instance).then_some(instance)),
        // No device function had been entered.
        Err(error) if error.frames.is_empty() => Ok(None),
        Err(error) => Err(error),
    }
}

impl Instance {
    /// For `index`, the `index_mut` of the same types, if that is device code.
    pub fn index_mut(&self) -> Result<Option<&'static Self>, TraceError> {
        let Identity::Impl {
            index_mut: Some(call),
            ..
        } = self.identity
        else {
            return Ok(None);
        };
        follow(call, |found| {
            found.function.name == "index_mut"
                && found.identity.is_operator()
                && found.operands[0].referent() == self.operands[0].referent()
                && found.operands[1].is(&self.operands[1])
        })
    }

    /// For a required method of an iterator or a comparison, the names of the functions in its
    /// `impl`. `None` if a macro may have written more.
    pub fn siblings(&self) -> Option<&'static [&'static str]> {
        match self.identity {
            Identity::Impl {
                siblings,
                has_macros: false,
                ..
            } => Some(siblings),
            _ => None,
        }
    }
}

/// Appends the leads of one type, if it has any.
pub type Leads = Option<fn(&mut Vec<Lead>)>;

/// All the leads that some answers hold.
pub fn list(answers: &[Leads]) -> Vec<Lead> {
    let mut leads = Vec::new();
    for append in answers.iter().flatten() {
        append(&mut leads);
    }
    leads
}

/// The derived type behind `T`'s references. Leads are part of that type's description, so this
/// must not ask for it.
fn referent<T: DeviceType>() -> TypeId {
    let mut steps = Vec::new();
    T::steps(&mut steps);
    steps[steps.len() - 1]
}

/// How `T` holds its referent.
fn form<T: DeviceType>() -> Takes {
    if referent::<T>() == typeid::of::<T>() {
        Takes::Value
    } else if matches!(T::describe(), Type::Ref(_, true)) {
        Takes::Unique
    } else {
        Takes::Shared
    }
}

/// A lead to a method of the iterator that a `T` turns into.
fn of_iterator<T: DeviceType + IntoIterator>(method: Implicit, call: fn()) -> Lead {
    let iterator = typeid::of::<T::IntoIter>();
    // A `&mut` of an iterator passes each call on.
    let is_itself = iterator == typeid::of::<T>();
    let owner = if is_itself { referent::<T>() } else { iterator };
    Lead {
        method,
        owner,
        call,
    }
}

fn forward<T: DeviceType + IntoIterator>(leads: &mut Vec<Lead>) {
    leads.push(of_iterator::<T>(Implicit::Next, || {
        placeholder::<T>().into_iter().next();
    }));
    if typeid::of::<T::IntoIter>() != typeid::of::<T>() {
        leads.push(Lead {
            method: Implicit::IntoIter(form::<T>()),
            owner: referent::<T>(),
            call: || drop(placeholder::<T>().into_iter()),
        });
    }
}

fn backward<T: DeviceType + IntoIterator<IntoIter: DoubleEndedIterator>>(leads: &mut Vec<Lead>) {
    leads.push(of_iterator::<T>(Implicit::NextBack, || {
        placeholder::<T>().into_iter().next_back();
    }));
}

fn length<T: DeviceType + IntoIterator<IntoIter: ExactSizeIterator>>(leads: &mut Vec<Lead>) {
    leads.push(of_iterator::<T>(Implicit::Len, || {
        let _ = placeholder::<T>().into_iter().len();
    }));
}

fn shared<T: DeviceType + Deref>(leads: &mut Vec<Lead>) {
    leads.push(Lead {
        method: Implicit::Deref,
        owner: typeid::of::<T>(),
        call: || {
            let _ = T::deref(&T::placeholder());
        },
    });
}

fn unique<T: DeviceType + DerefMut>(leads: &mut Vec<Lead>) {
    leads.push(Lead {
        method: Implicit::DerefMut,
        owner: typeid::of::<T>(),
        call: || {
            let _ = T::deref_mut(&mut T::placeholder());
        },
    });
}

fn equality<T: DeviceType + PartialEq>(leads: &mut Vec<Lead>) {
    leads.push(Lead {
        method: Implicit::Eq,
        owner: typeid::of::<T>(),
        call: || {
            let _ = T::eq(&T::placeholder(), &T::placeholder());
        },
    });
}

fn order<T: DeviceType + PartialOrd>(leads: &mut Vec<Lead>) {
    leads.push(Lead {
        method: Implicit::PartialCmp,
        owner: typeid::of::<T>(),
        call: || {
            let _ = T::partial_cmp(&T::placeholder(), &T::placeholder());
        },
    });
}

fn total_order<T: DeviceType + Ord>(leads: &mut Vec<Lead>) {
    let lead = |method, call| Lead {
        method,
        owner: typeid::of::<T>(),
        call,
    };
    leads.push(lead(Implicit::Cmp, || {
        let _ = T::cmp(&T::placeholder(), &T::placeholder());
    }));
    leads.push(lead(Implicit::Min, || {
        drop(T::min(placeholder(), placeholder()))
    }));
    leads.push(lead(Implicit::Max, || {
        drop(T::max(placeholder(), placeholder()))
    }));
}

/// The [`Leads`] of `T` that these functions make. It is a constant, so that none of them is
/// compiled for a type of std's.
macro_rules! leads {
    ($($append:ident),*) => {
        const {
            if T::IS_DERIVED { Some(|leads| { $($append::<T>(leads);)* }) } else { None }
        }
    };
}

// The upper rungs leave std's types out: rustc may not have chosen the integer of a `0..=9` yet,
// and would take it for one that makes the length exact.
ladder! { Iterated::iteration:
    [T: Derived + DeviceType + IntoIterator<IntoIter: DoubleEndedIterator + ExactSizeIterator>]
        &&&&Slot<T> => Leads = leads!(forward, backward, length);
    [T: Derived + DeviceType + IntoIterator<IntoIter: DoubleEndedIterator>]
        &&&Slot<T> => Leads = leads!(forward, backward);
    [T: Derived + DeviceType + IntoIterator<IntoIter: ExactSizeIterator>]
        &&Slot<T> => Leads = leads!(forward, length);
    [T: DeviceType + IntoIterator] &Slot<T> => Leads = leads!(forward);
    [T: ?Sized] Slot<T> => Leads = None;
}

ladder! { Dereferenced::dereference:
    [T: DeviceType + DerefMut] &&Slot<T> => Leads = leads!(shared, unique);
    [T: DeviceType + Deref] &Slot<T> => Leads = leads!(shared);
    [T: ?Sized] Slot<T> => Leads = None;
}

ladder! { Compared::comparison:
    [T: DeviceType + Ord] &&&Slot<T> => Leads = leads!(equality, order, total_order);
    [T: DeviceType + PartialOrd] &&Slot<T> => Leads = leads!(equality, order);
    [T: DeviceType + PartialEq] &Slot<T> => Leads = leads!(equality);
    [T: ?Sized] Slot<T> => Leads = None;
}

/// A ladder for what a probe passes in place of an iterator that may hold a closure. See
/// `macros/src/body/pipeline.rs`.
pub trait StandIn {
    /// The type that is passed.
    type Passed;

    /// A placeholder.
    fn stand_in(&self) -> Box<Self::Passed>;
}

impl<T: Derived> StandIn for &&Witness<T> {
    type Passed = T;

    fn stand_in(&self) -> Box<T> {
        self.boxed()
    }
}

impl<T: Iterator<Item: DeviceType>> StandIn for &Witness<T> {
    type Passed = Empty<T::Item>;

    fn stand_in(&self) -> Box<Self::Passed> {
        trials::operand()
    }
}

impl<T> StandIn for Witness<T> {
    type Passed = T;

    fn stand_in(&self) -> Box<T> {
        self.boxed()
    }
}

/// The types of the operand of a `?`, and of what its function returns.
pub struct Propagation<Operand, Output>(pub Slot<Operand>, pub Slot<Output>);

/// Fills the site of a `?`.
pub type Conversion = fn(&mut Tracer, tree::Site);

ladder! { Propagated::error_conversion:
    [T, E: DeviceType, U, F: DeviceType + From<E>]
        &Propagation<Result<T, E>, Result<U, F>> => Conversion = convert::<E, F>;
    [T, U] Propagation<T, U> => Conversion = Tracer::builtin;
}

/// The ladders of this module, to be imported by a glob.
pub mod ladders {
    pub use super::{
        Compared as _, Dereferenced as _, Iterated as _, Propagated as _, StandIn as _,
    };
}

fn convert<E: DeviceType, F: DeviceType + From<E>>(tracer: &mut Tracer, site: tree::Site) {
    if typeid::of::<E>() == typeid::of::<F>() {
        tracer.builtin(site);
    } else {
        tracer.function_value(site, "from", &<F as From<E>>::from);
    }
}

impl Tracer {
    /// Records leads for the lowering.
    pub fn leads(&mut self, leads: Leads) {
        self.instance.leads.extend(list(&[leads]));
    }

    /// The lead to a method of a type, behind any references.
    pub(crate) fn lead(&self, ty: &Type, method: Implicit) -> Option<Lead> {
        let Type::Adt(adt) = ty.peeled() else {
            return None;
        };
        let mut leads = adt.leads.iter().chain(&self.instance.leads);
        let lead = leads.find(|lead| lead.owner == adt.id && lead.method == method);
        lead.copied()
    }
}
