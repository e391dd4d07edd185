//! What a kernel says about its parameters.

use std::{
    any::{TypeId, type_name},
    fmt,
};

/// How a launch feeds a [`Parameter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterKind {
    /// By value.
    Value,
    /// From a buffer that is only read.
    Slice,
    /// From a buffer that may be written: a `&mut [T]`, or a `&[Atomic<T>]`.
    SliceMut,
    /// From an image, or a set of them, that is only read.
    Image,
    /// From an image, or a set of them, that may be written.
    ImageMut,
    /// From a buffer of one element that is only read: a `&T`.
    Reference,
    /// From a buffer of one element that may be written: a `&mut T`, or a `&Atomic<T>`.
    ReferenceMut,
    /// From the host's form of a type that holds slices, such as a struct or an `Option`.
    Compound,
}

/// One of the parameters that a kernel takes at run time. `Display` shows it as in a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in the source.
    pub name: &'static str,
    /// How it is fed.
    pub kind: ParameterKind,
    /// The type of the value, of a buffer's elements, or of the image on the host.
    pub type_id: TypeId,
    /// The name of that type.
    pub type_name: &'static str,
}

/// Describes a parameter whose value, element or image on the host has the type `T`.
pub fn parameter<T: ?Sized>(name: &'static str, kind: ParameterKind) -> Parameter {
    Parameter {
        name,
        kind,
        type_id: typeid::of::<T>(),
        type_name: type_name::<T>(),
    }
}

impl Parameter {
    /// Shows it as the type `T`, which the source has in place of the one that feeds it.
    #[doc(hidden)]
    #[must_use]
    pub fn written_as<T>(self) -> Self {
        Self {
            type_name: type_name::<T>(),
            ..self
        }
    }
}

/// The whole type of a parameter, such as `&mut [f32]`.
pub fn written_type(parameter: &Parameter) -> String {
    let name = parameter.type_name;
    match parameter.kind {
        ParameterKind::Value | ParameterKind::Compound => name.into(),
        ParameterKind::Slice => format!("&[{name}]"),
        ParameterKind::SliceMut => format!("&mut [{name}]"),
        ParameterKind::Image | ParameterKind::Reference => format!("&{name}"),
        ParameterKind::ImageMut | ParameterKind::ReferenceMut => format!("&mut {name}"),
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, written_type(self))
    }
}
