//! Descriptions of the Rust types that device code can hold.

use std::{any::TypeId, sync::Arc};

use spirl_stdlib::Takes;
use spirl_targets::Component;

use crate::{
    identity,
    lookup::leads::{self, Lead, Leads},
};

/// A type with no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    Usize,
    I8,
    I16,
    I32,
    I64,
    I128,
    Isize,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    /// The name in Rust.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::U128 => "u128",
            Self::Usize => "usize",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::I128 => "i128",
            Self::Isize => "isize",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// The size in memory.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::Usize | Self::Isize | Self::F64 => 8,
            Self::U128 | Self::I128 => 16,
        }
    }

    /// Whether this is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(
            self,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128 | Self::Isize
        )
    }

    /// Whether this is an integer of either sign.
    pub fn is_int(self) -> bool {
        self.is_signed()
            || matches!(
                self,
                Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::U128 | Self::Usize
            )
    }

    /// Whether this is `u128` or `i128`.
    pub fn is_wide(self) -> bool {
        matches!(self, Self::U128 | Self::I128)
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is `f16` or `bf16`.
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }
}

/// Which operand of `a * b + accumulator` a matrix can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Role {
    A,
    B,
    Accumulator,
}

/// A Rust type, as far as the compiler needs it.
#[derive(Clone, Debug)]
pub enum Type {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A reference, and whether it is `&mut`. The referent is described on demand, since types may
    /// recur through it.
    Ref(fn() -> Type, bool),
    /// `[T]`.
    Slice(Arc<Type>),
    /// `[T; N]`.
    Array(Arc<Type>, usize),
    /// A struct, a tuple or an enum.
    Adt(Arc<Adt>),
    /// Scalars that stay packed in registers as they are in memory.
    Vector(Scalar, usize),
    /// A cooperative matrix: its component, its role, its rows and columns, and
    /// whether a whole workgroup holds it.
    Matrix(Component, Role, [usize; 2], bool),
    /// An image, which is only ever behind a reference.
    Image(spirl_targets::image::ImageType),
    /// One of std's iterators, other than a range.
    Iterator,
}

/// A struct, a tuple or an enum. The first two have one variant.
#[derive(Debug)]
pub struct Adt {
    /// The name without a path or generics. Empty for a tuple.
    pub name: &'static str,
    /// Tells types of one name apart.
    pub id: TypeId,
    /// Its size on the host.
    pub bytes: usize,
    /// Whether it is an enum.
    pub is_enum: bool,
    /// Whether std defines it.
    pub is_std: bool,
    /// The traits among `Clone`, `PartialEq`, `PartialOrd` and `Ord` that are known to work field
    /// by field.
    pub derives: &'static [&'static str],
    /// The inherent methods in its source file that are not device code. No other can hide `clone`
    /// or a method of `Ord` or `PartialOrd`.
    pub host_methods: &'static [&'static str],
    /// The ways to those of its methods that Rust calls implicitly.
    pub leads: Vec<Lead>,
    /// Who can see its fields. It is known for each type that derives `DeviceType`.
    pub privacy: Option<Privacy>,
    /// In the order of declaration.
    pub variants: Vec<Variant>,
}

/// Where the fields of an [`Adt`] can be named.
#[derive(Clone, Copy, Debug)]
pub struct Privacy {
    /// The path of the module that defines it.
    pub module: &'static str,
    /// For each field of a struct, the module that it is private to, or `""` if it is public.
    pub fields: &'static [&'static str],
}

/// One variant of an [`Adt`].
#[derive(Debug)]
pub struct Variant {
    /// Empty unless it belongs to an enum.
    pub name: &'static str,
    /// What `as` gives.
    pub discriminant: i128,
    /// In the order of declaration.
    pub fields: Vec<Field>,
}

/// One field of a [`Variant`].
#[derive(Debug)]
pub struct Field {
    /// Its name, or its position as text.
    pub name: &'static str,
    /// Its type.
    pub ty: Type,
    /// Its offset on the host. Zero in an enum.
    pub offset: usize,
}

impl Adt {
    /// The name of the one field of `Atomic`, which no user's struct can have.
    pub const ATOMIC_FIELD: &str = "(atomic)";

    /// Among its `derives`, this says that its `Sum` adds field by field, starting from zeros.
    pub const SUMS_BY_FIELD: &str = "Sum";

    /// The fields of every variant, in order.
    pub(crate) fn all_fields(&self) -> impl Iterator<Item = &Field> {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }

    /// Completes the description of a type that derives `DeviceType` in `module`.
    pub fn derived(
        self,
        module: &'static str,
        visibilities: &'static [&'static str],
        leads: &[Leads],
    ) -> Type {
        let privacy = Privacy {
            module,
            fields: visibilities,
        };
        Type::from(Self {
            leads: leads::list(leads),
            privacy: Some(privacy),
            ..self
        })
    }

    /// Whether it derives `DeviceType`.
    pub fn is_derived(&self) -> bool {
        self.privacy.is_some()
    }

    /// Whether it is a derived struct, with a field of this name that code in the module `from`
    /// can see. Otherwise rustc looks for the field behind its `Deref`.
    pub fn shows_field(&self, name: &str, from: &str) -> bool {
        self.privacy.is_some_and(|privacy| {
            let mut fields = self.variants[0].fields.iter().zip(privacy.fields);
            fields.any(|(field, visibility)| {
                field.name == name && identity::is_visible(visibility, privacy.module, from)
            })
        })
    }

    /// Describes `T` as a user's struct or enum.
    pub fn of<T>(
        name: &'static str,
        is_enum: bool,
        derives: &'static [&'static str],
        variants: Vec<Variant>,
    ) -> Self {
        const {
            assert!(
                !std::mem::needs_drop::<T>(),
                "a type with a destructor cannot be used in device code"
            )
        };
        Self {
            name,
            id: typeid::of::<T>(),
            bytes: size_of::<T>(),
            is_enum,
            is_std: false,
            derives,
            host_methods: &[],
            leads: Vec::new(),
            privacy: None,
            variants,
        }
    }
}

impl Variant {
    /// The one variant of a struct or a tuple.
    pub(crate) fn of_struct(fields: Vec<Field>) -> Self {
        Self {
            name: "",
            discriminant: 0,
            fields,
        }
    }

    /// A variant of an enum that has no fields.
    pub(crate) fn unit(name: &'static str, discriminant: i128) -> Self {
        Self {
            name,
            discriminant,
            fields: Vec::new(),
        }
    }

    /// A variant of an enum that has one unnamed field, as `Some` does.
    pub(crate) fn wrapping(name: &'static str, discriminant: i128, ty: Type) -> Self {
        Self {
            name,
            discriminant,
            fields: vec![Field::new("0", ty, 0)],
        }
    }
}

impl Field {
    pub(crate) fn new(name: &'static str, ty: Type, offset: usize) -> Self {
        Self { name, ty, offset }
    }
}

impl From<Adt> for Type {
    fn from(adt: Adt) -> Self {
        Self::Adt(Arc::new(adt))
    }
}

impl Type {
    /// The type behind every layer of reference.
    pub fn peeled(&self) -> Type {
        match self {
            Self::Ref(referent, _) => referent().peeled(),
            other => other.clone(),
        }
    }

    /// The number of layers of reference.
    pub fn depth(&self) -> usize {
        if let Self::Ref(referent, _) = self {
            1 + referent().depth()
        } else {
            0
        }
    }

    /// How each layer of reference holds the next, from the outermost in.
    pub(crate) fn layers(&self) -> Vec<Takes> {
        let Self::Ref(referent, is_mutable) = self else {
            return Vec::new();
        };
        let outermost = if *is_mutable {
            Takes::Unique
        } else {
            Takes::Shared
        };
        [vec![outermost], referent().layers()].concat()
    }

    /// How its innermost reference holds the referent, or [`Takes::Value`] if there is none.
    pub fn held(&self) -> Takes {
        match self {
            Self::Ref(referent, _) if self.depth() > 1 => referent().held(),
            Self::Ref(_, true) => Takes::Unique,
            Self::Ref(_, false) => Takes::Shared,
            _ => Takes::Value,
        }
    }

    /// The size in memory. Zero for what cannot be there.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.bytes() as usize,
            Self::Array(element, len) => element.bytes() * len,
            Self::Vector(scalar, len) => scalar.bytes() as usize * len,
            Self::Adt(adt) => adt.bytes,
            Self::Image(_) => spirl_targets::image::IMAGE_BYTES,
            Self::Ref(..) | Self::Slice(_) | Self::Matrix(..) | Self::Iterator => 0,
        }
    }

    /// Whether this is an `Atomic`.
    pub fn is_atomic(&self) -> bool {
        let Self::Adt(adt) = self else { return false };
        matches!(&adt.variants[0].fields[..], [field] if field.name == Adt::ATOMIC_FIELD)
    }

    /// Whether this is an `Atomic`, or has one among its fields or elements.
    pub fn holds_atomics(&self) -> bool {
        match self {
            Self::Array(element, _) => element.holds_atomics(),
            Self::Adt(adt) => {
                self.is_atomic() || adt.all_fields().any(|field| field.ty.holds_atomics())
            }
            _ => false,
        }
    }

    /// Whether this is numbers and nothing else.
    pub(crate) fn is_plain(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::Vector(..) | Self::Matrix(..) => true,
            Self::Array(element, _) => element.is_plain(),
            Self::Adt(adt) => adt.all_fields().all(|field| field.ty.is_plain()),
            _ => false,
        }
    }

    /// Whether a user's impl could be chosen for an operation on this type.
    pub fn is_users(&self) -> bool {
        match self.peeled() {
            Self::Adt(adt) => !adt.is_std,
            Self::Vector(..) | Self::Matrix(..) | Self::Image(_) => true,
            _ => false,
        }
    }
}
