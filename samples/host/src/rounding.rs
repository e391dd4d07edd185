//! Converts a user's array to a type that the device multiplies, and keeps count of what that
//! changes.

use std::fmt;

use anyhow::{Result, bail};
use spirl::{bf16, f16};

use crate::array::{Array, Dimensions, Entry, Number};
use crate::memory;

/// A type that the device multiplies.
///
/// The methods that take a whole array have no default, since a default would be compiled in the
/// crate that calls it.
pub trait Factor: bytemuck::Pod {
    /// Its name in Rust.
    const NAME: &str;
    /// Its greatest finite value.
    const MAX: Self;

    /// The nearest value, ties to even.
    fn nearest(number: Number) -> Self;

    /// Its exact value.
    fn to_number(self) -> Number;

    /// Whether this type holds every element of an array exactly.
    fn holds(array: &Array) -> bool;

    /// Converts a whole array, with its zeros, into row-major order.
    fn dense(rounding: &mut Rounding<'_>, axes: Axes) -> Result<Vec<Self>>;
}

/// What becomes of the last two axes of an array that is converted.
#[derive(Clone, Copy, PartialEq)]
pub enum Axes {
    /// They stay as the file has them.
    Kept,
    /// They change places, which transposes each matrix.
    Swapped,
}

/// A sparse matrix in compressed rows.
pub struct CompressedRows {
    /// Where each row's entries start, and where the last row's end.
    pub offsets: Vec<u32>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// The value of each entry.
    pub values: Vec<f32>,
}

macro_rules! factor {
    ($ty:ident, $kind:ident, $nearest:expr) => {
        impl Factor for $ty {
            const NAME: &str = stringify!($ty);
            const MAX: Self = $ty::MAX;

            fn nearest(number: Number) -> Self {
                $nearest(number)
            }

            fn to_number(self) -> Number {
                Number::$kind(self.into())
            }

            fn holds(array: &Array) -> bool {
                let is_exact = |value| Self::nearest(value).to_number().is_same(value);
                array.values().all(is_exact)
            }

            fn dense(rounding: &mut Rounding<'_>, axes: Axes) -> Result<Vec<Self>> {
                rounding.dense(axes)
            }
        }
    };
}

factor!(f16, Float, |number| f16::from_f32(round_to_odd(number)));
factor!(bf16, Float, |number| bf16::from_f32(round_to_odd(number)));
factor!(f32, Float, |number: Number| number.to_f64() as f32);
factor!(f64, Float, Number::to_f64);
factor!(i64, Integer, nearest_integer);

fn nearest_integer(number: Number) -> i64 {
    match number {
        Number::Float(value) => value.round_ties_even() as i64,
        Number::Integer(value) => value.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
    }
}

/// Truncates to an `f32` whose last bit is set if anything was lost, so that rounding it again is
/// as good as once.
///
/// `half`'s own `from_f64` rounds twice or drops low bits, depending on the processor. See Boldo
/// and Melquiond, "When double rounding is odd" (2005).
fn round_to_odd(number: Number) -> f32 {
    let value = number.to_f64();
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(rounded_away)) | 1)
}

/// The conversion of one array. It prints as a description of the array and of what became of it.
pub struct Rounding<'a> {
    array: &'a Array,
    /// The name of the type that it has become.
    target: &'static str,
    /// How many elements that type could not hold exactly.
    changed: usize,
    /// How many elements were too small to stay apart from zero.
    vanished: usize,
}

impl<'a> Rounding<'a> {
    /// Nothing is converted yet.
    pub fn new(array: &'a Array) -> Self {
        Self {
            array,
            target: array.ty.name(),
            changed: 0,
            vanished: 0,
        }
    }

    /// Converts one element. A finite one must stay finite.
    fn element<T: Factor>(&mut self, Entry { index, value }: Entry) -> Result<T> {
        let nearest = T::nearest(value);
        self.target = T::NAME;
        if !nearest.to_number().is_same(value) {
            let rounded = nearest.to_number().to_f64();
            if rounded.is_infinite() {
                let position = self.array.position(index);
                let max = T::MAX.to_number();
                bail!(
                    "element {position:?} is {value}, which overflows {} (at most {max})",
                    T::NAME
                );
            }
            self.changed += 1;
            self.vanished += usize::from(rounded == 0.0);
        }
        Ok(nearest)
    }

    fn dense<T: Factor>(&mut self, axes: Axes) -> Result<Vec<T>> {
        let array = self.array;
        let mut elements = memory::zeros(array.element_count())?;
        for entry in array.entries() {
            let place = match array.shape[..] {
                [.., rows, columns] if axes == Axes::Swapped => {
                    let within = entry.index % (rows * columns);
                    entry.index - within + within % columns * rows + within / columns
                }
                _ => entry.index,
            };
            elements[place] = self.element(entry)?;
        }
        Ok(elements)
    }

    /// Converts the stored elements of a matrix of `rows` x `width`. Its sizes and its count of
    /// entries must fit a `u32`.
    pub fn compressed_rows(&mut self, rows: usize, width: usize) -> Result<CompressedRows> {
        let array = self.array;
        let mut offsets = memory::zeros::<u32>(rows + 1)?;
        let mut columns = memory::with_capacity(array.entry_count())?;
        let mut values = memory::with_capacity(array.entry_count())?;
        // The entries are in row-major order already.
        for entry in array.entries() {
            offsets[entry.index / width + 1] += 1;
            columns.push((entry.index % width) as u32);
            values.push(self.element(entry)?);
        }
        for row in 0..rows {
            offsets[row + 1] += offsets[row];
        }
        Ok(CompressedRows {
            offsets,
            columns,
            values,
        })
    }
}

impl fmt::Display for Rounding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored = self.array.ty.name();
        write!(f, "{} {stored}", Dimensions(&self.array.shape))?;
        if self.changed > 0 {
            write!(f, ", rounded to {}", self.target)?;
        } else if self.target != stored {
            write!(f, ", exact in {}", self.target)?;
        }
        if self.vanished > 0 {
            write!(f, " ({} too small for it became zero)", self.vanished)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nearest(value: f64) -> f16 {
        f16::nearest(Number::Float(value))
    }

    #[test]
    fn f64_rounds_once_around_every_tie() {
        for bits in 0..=f16::MAX.to_bits() {
            let low = f16::from_bits(bits);
            let high = f16::from_bits(bits + 1);
            let tie = (low.to_f64() + high.to_f64().min(65536.0)) / 2.0;
            let even = if bits % 2 == 0 { low } else { high };
            for (value, expected) in [
                (low.into(), low),
                (tie.next_down(), low),
                (tie, even),
                (tie.next_up(), high),
            ] {
                assert_eq!(nearest(value).to_bits(), expected.to_bits(), "{value:e}");
                assert_eq!(
                    nearest(-value).to_bits(),
                    (-expected).to_bits(),
                    "-{value:e}"
                );
            }
        }
        assert_eq!(
            [1e300, f64::INFINITY, 1e-300].map(nearest),
            [f16::INFINITY, f16::INFINITY, f16::ZERO]
        );
        assert!(nearest(f64::NAN).is_nan());
    }
}
