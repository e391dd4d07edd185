//! A user's array on the host, dense or sparse, with every element exactly as its file has it.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use spirl::num::Minifloat;
use spirl::{bf16, f16};

/// An element of any type.
#[derive(Clone, Copy)]
pub enum Number {
    /// Every float in a file is exact in `f64`.
    Float(f64),
    /// This holds both `i64` and `u64`.
    Integer(i128),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Integer(value) => value as f64,
        }
    }

    /// Whether the values are exactly equal, or both NaN.
    pub(crate) fn is_same(self, other: Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a == b || a.is_nan() && b.is_nan(),
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Float(a), Self::Integer(b)) | (Self::Integer(b), Self::Float(a)) => {
                a == b as f64 && a as i128 == b
            }
        }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Float(value) => Self::Float(-value),
            Self::Integer(value) => Self::Integer(-value),
        }
    }

    /// Integers come from at most 64 bits, so their sum cannot overflow.
    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a + b),
            _ => Self::Float(self.to_f64() + other.to_f64()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Integer(value) => write!(f, "{value}"),
        }
    }
}

/// How a file stores each element.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "each variant is the name of its type")]
pub enum ElementType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
}

impl ElementType {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::E4M3 => "E4M3",
            Self::E5M2 => "E5M2",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::E4M3 | Self::E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether it is neither an integer nor `bool`.
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::E4M3 | Self::E5M2 | Self::F16 | Self::BF16 | Self::F32 | Self::F64
        )
    }

    /// Reads an element from its bytes, the least significant first.
    fn decode(self, bytes: &[u8]) -> Number {
        let bits = bytes
            .iter()
            .rfold(0, |high, &low| high << 8 | u64::from(low));
        match self {
            Self::Bool => Number::Integer((bits != 0).into()),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Number::Integer(bits.into()),
            Self::I8 => Number::Integer((bits as i8).into()),
            Self::I16 => Number::Integer((bits as i16).into()),
            Self::I32 => Number::Integer((bits as i32).into()),
            Self::I64 => Number::Integer((bits as i64).into()),
            Self::E4M3 => Number::Float(E4M3_VALUES[bits as usize].into()),
            Self::E5M2 => Number::Float(E5M2_VALUES[bits as usize].into()),
            Self::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Self::BF16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
        }
    }
}

static E4M3_VALUES: LazyLock<[f32; 256]> = LazyLock::new(|| every_value(Minifloat::E4M3));
static E5M2_VALUES: LazyLock<[f32; 256]> = LazyLock::new(|| every_value(Minifloat::E5M2));

/// The value of each code of a format of 8 bits.
fn every_value(format: Minifloat) -> [f32; 256] {
    std::array::from_fn(|code| format.decode(code as u32))
}

/// Which index varies fastest among a dense array's bytes.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// The last, as in C.
    RowMajor,
    /// The first, as in Fortran.
    ColumnMajor,
}

/// A stored element.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// Its place in the row-major order of the whole array.
    pub index: usize,
    pub value: Number,
}

enum Storage {
    /// Every element, little-endian.
    Dense { bytes: Vec<u8>, order: Order },
    /// With rising indices. The other elements are zero.
    Sparse(Vec<Entry>),
}

/// An array from a file. No product of its extents overflows.
pub struct Array {
    /// The extent along each axis.
    pub shape: Vec<usize>,
    /// How the file stored its elements.
    pub ty: ElementType,
    storage: Storage,
}

/// A shape, which prints as `2 x 3`.
pub struct Dimensions<'a>(pub &'a [usize]);

impl Dimensions<'_> {
    /// The number of elements. As in NumPy, an extent of zero does not excuse the others for
    /// overflowing.
    pub fn count(&self) -> Result<usize> {
        let product = self.0.iter().try_fold(1usize, |product, &extent| {
            product.checked_mul(extent.max(1))
        });
        product.with_context(|| format!("a shape of {:?} is impossibly large", self.0))?;
        Ok(self.0.iter().product())
    }
}

impl fmt::Display for Dimensions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => f.write_str("a single"),
            [len] => write!(f, "a vector of {len}"),
            extents => {
                let extents: Vec<_> = extents.iter().map(usize::to_string).collect();
                f.write_str(&extents.join(" x "))
            }
        }
    }
}

impl Array {
    /// From little-endian bytes. Any beyond the last element are ignored, as NumPy ignores them.
    pub(crate) fn dense(
        shape: Vec<usize>,
        ty: ElementType,
        order: Order,
        mut bytes: Vec<u8>,
    ) -> Result<Self> {
        let needed = Dimensions(&shape).count()?.checked_mul(ty.size());
        let needed = needed.with_context(|| format!("a shape of {shape:?} is impossibly large"))?;
        let found = bytes.len();
        ensure!(
            needed <= found,
            "the file is truncated: its elements take {needed} bytes, and it has {found}"
        );
        bytes.truncate(needed);
        Ok(Self {
            shape,
            ty,
            storage: Storage::Dense { bytes, order },
        })
    }

    /// From entries in any order, within a shape that has been counted. Those in one place add up.
    pub(crate) fn sparse(shape: Vec<usize>, ty: ElementType, mut entries: Vec<Entry>) -> Self {
        entries.sort_unstable_by_key(|entry| entry.index);
        entries.dedup_by(|next, kept| {
            let is_duplicate = next.index == kept.index;
            if is_duplicate {
                kept.value = kept.value.plus(next.value);
            }
            is_duplicate
        });
        Self {
            shape,
            ty,
            storage: Storage::Sparse(entries),
        }
    }

    /// The number of elements, stored or not.
    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of elements that are stored.
    pub fn entry_count(&self) -> usize {
        match &self.storage {
            Storage::Dense { .. } => self.element_count(),
            Storage::Sparse(entries) => entries.len(),
        }
    }

    /// The greatest magnitude, and at least 1, if every element is a whole number.
    pub fn largest_if_whole(&self) -> Option<f64> {
        let mut largest = 1f64;
        for value in self.values().map(Number::to_f64) {
            if value.fract() != 0.0 {
                return None;
            }
            largest = largest.max(value.abs());
        }
        Some(largest)
    }

    /// The stored elements, in row-major order.
    pub(crate) fn entries(&self) -> impl ExactSizeIterator<Item = Entry> {
        (0..self.entry_count()).map(|number| self.entry(number))
    }

    pub(crate) fn values(&self) -> impl ExactSizeIterator<Item = Number> {
        self.entries().map(|entry| entry.value)
    }

    /// The stored element of this number.
    pub(crate) fn entry(&self, number: usize) -> Entry {
        match &self.storage {
            Storage::Dense { bytes, order } => {
                let place = match order {
                    Order::RowMajor => number,
                    Order::ColumnMajor => self
                        .backwards(number)
                        .fold(0, |place, (at, extent)| place * extent + at),
                };
                let size = self.ty.size();
                Entry {
                    index: number,
                    value: self.ty.decode(&bytes[place * size..][..size]),
                }
            }
            Storage::Sparse(entries) => entries[number],
        }
    }

    /// The coordinates of a row-major index.
    pub(crate) fn position(&self, index: usize) -> Vec<usize> {
        let mut position: Vec<_> = self.backwards(index).map(|(at, _)| at).collect();
        position.reverse();
        position
    }

    /// Each coordinate of a row-major index, with its axis's extent, from the last axis to the
    /// first.
    fn backwards(&self, mut index: usize) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().rev().map(move |&extent| {
            let at = index % extent;
            index /= extent;
            (at, extent)
        })
    }
}
