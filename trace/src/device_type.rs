//! [`DeviceType`], the trait of every type that device code can hold.
//!
//! It gives the compiler three things:
//!
//! - A description of the type.
//! - A *placeholder*: some valid value, on which the tracer can make a call in order to see which
//!   function answers.
//! - An encoding as 64-bit words, one for each scalar, in which arguments reach a kernel and
//!   printed values come back.
//!
//! The submodules implement it for the types of std and `half`.

mod enums;
mod errors;
mod iterators;
mod primitives;
mod structs;
mod wrappers;

use std::any::TypeId;

use crate::{Adt, Type, Variant, lookup::Flag};

/// A type that device code can hold. Derive it for your own structs and enums.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in device code",
    label = "not a device type",
    note = "add `#[derive(DeviceType)]` if the type is your own; a device has no heap, text, \
            `dyn` or function pointers"
)]
pub trait DeviceType: Parameter {
    /// Whether it derives this trait, or refers to a type that does.
    #[doc(hidden)]
    const IS_DERIVED: bool = false;

    /// Whether it holds a `&mut`, as far as a kernel's parameter can.
    #[doc(hidden)]
    const HAS_OUTPUT: bool = false;

    /// The type, as far as the compiler needs it.
    #[doc(hidden)]
    fn describe() -> Type;

    /// Some valid value, which only a host method could read.
    #[doc(hidden)]
    fn placeholder() -> Box<Self>;

    /// Like `placeholder`, in the variant with this index. `None` unless it is an enum, or a
    /// reference to one.
    #[doc(hidden)]
    fn placeholder_variant(_index: usize) -> Option<Box<Self>> {
        None
    }

    /// Many placeholders. A scalar overrides this to make them quickly.
    #[doc(hidden)]
    fn placeholders(count: usize) -> Vec<Self>
    where
        Self: Sized,
    {
        (0..count).map(|_| placeholder()).collect()
    }

    /// Appends the types that rustc's search for a method goes through: this one, its referents,
    /// and an array's slice.
    #[doc(hidden)]
    fn steps(steps: &mut Vec<TypeId>) {
        steps.push(typeid::of::<Self>());
    }

    /// Appends one word for each scalar, or two for one of 128 bits. A slice starts with its
    /// length. An enum is its variant's index, then the fields of every variant, with [`pad`] for
    /// those that it does not hold.
    #[doc(hidden)]
    fn encode(&self, words: &mut Vec<u64>);

    /// The inverse of `encode`, which takes its words from the front. `None` for a type that holds
    /// a reference.
    #[doc(hidden)]
    fn decode(_words: &mut &[u64]) -> Option<Box<Self>> {
        None
    }
}

/// Tells a type parameter from any other type. Nothing imports this trait, so rustc finds its method
/// only through a parameter's bound.
pub trait Parameter {
    /// Only dead code calls it.
    #[doc(hidden)]
    fn __is_parameter(&self) -> Flag<true> {
        Flag
    }
}

impl<T: ?Sized> Parameter for T {}

/// Marks the types whose methods are std's wherever the type is spelled out, as opposed to being a
/// type parameter.
pub trait Builtin {}

/// A placeholder, by value.
pub fn placeholder<T: DeviceType>() -> T {
    *T::placeholder()
}

/// [`DeviceType::decode`], by value.
fn decode<T: DeviceType>(words: &mut &[u64]) -> Option<T> {
    T::decode(words).map(|value| *value)
}

/// Appends the zeros that stand for an absent value of type `ty`.
pub fn pad(ty: &Type, words: &mut Vec<u64>) {
    match ty {
        Type::Scalar(scalar) if scalar.is_wide() => words.extend([0, 0]),
        Type::Scalar(_) | Type::Slice(_) => words.push(0),
        Type::Ref(referent, _) => pad(&referent(), words),
        Type::Array(element, len) => {
            for _ in 0..*len {
                pad(element, words);
            }
        }
        Type::Vector(_, len) => words.resize(words.len() + len, 0),
        Type::Adt(adt) => {
            if adt.is_enum {
                words.push(0);
            }
            for field in adt.all_fields() {
                pad(&field.ty, words);
            }
        }
        Type::Matrix(..) | Type::Image(_) | Type::Iterator => {}
    }
}

/// Describes a struct, a tuple or an enum of std's.
fn std_adt<T>(name: &'static str, variants: Vec<Variant>) -> Type {
    let derives = &["Clone", "PartialEq", "PartialOrd", "Ord"];
    let id = typeid::of::<T>();
    let bytes = size_of::<T>();
    let is_enum = variants.len() > 1;
    Adt {
        name,
        id,
        bytes,
        is_enum,
        is_std: true,
        derives,
        host_methods: &[],
        leads: Vec::new(),
        privacy: None,
        variants,
    }
    .into()
}
