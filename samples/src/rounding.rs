//! A user's matrix on the host, and its rounding to the type that the device multiplies.

use anyhow::{Result, bail};
use spirl::{bf16, f16};

/// The elements of a matrix, as its file has them.
pub enum Elements {
    F16(Vec<f16>),
    BF16(Vec<bf16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Elements {
    /// The name of the element type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::F16(_) => "f16",
            Self::BF16(_) => "bf16",
            Self::F32(_) => "f32",
            Self::F64(_) => "f64",
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::F16(all) => all.len(),
            Self::BF16(all) => all.len(),
            Self::F32(all) => all.len(),
            Self::F64(all) => all.len(),
        }
    }

    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::F16(all) => all[index].into(),
            Self::BF16(all) => all[index].into(),
            Self::F32(all) => all[index].into(),
            Self::F64(all) => all[index],
        }
    }
}

/// A matrix from a file.
pub struct Matrix {
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Whether the elements of a column are adjacent, rather than those of a row.
    pub column_major: bool,
    pub elements: Elements,
}

/// A type that the GEMM multiplies.
pub trait Factor: bytemuck::Pod + Into<f64> {
    const NAME: &str;
    const MAX: Self;

    /// The nearest value, ties to even.
    fn nearest(value: f64) -> Self;
}

impl Factor for f16 {
    const NAME: &str = "f16";
    const MAX: Self = f16::MAX;

    fn nearest(value: f64) -> Self {
        Self::from_f32(round_to_odd(value))
    }
}

impl Factor for f32 {
    const NAME: &str = "f32";
    const MAX: Self = f32::MAX;

    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Factor for bf16 {
    const NAME: &str = "bf16";
    const MAX: Self = bf16::MAX;

    fn nearest(value: f64) -> Self {
        Self::from_f32(round_to_odd(value))
    }
}

/// Truncates to an `f32` whose last bit is set if anything was lost, so that rounding it again is as good as once.
///
/// `half`'s own `from_f64` rounds twice or drops low bits, depending on the processor. See Boldo and Melquiond, "When
/// double rounding is odd" (2005).
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(rounded_away)) | 1)
}

/// A matrix that is ready to upload.
pub struct Rounded<T> {
    pub elements: Vec<T>,
    /// How many elements were too small to stay apart from zero.
    pub vanished: usize,
}

impl Matrix {
    /// Rounds the matrix, or its transpose, into row-major order. A finite element must stay finite.
    pub fn round<T: Factor>(&self, transpose: bool) -> Result<Rounded<T>> {
        let [rows, columns] = self.shape;
        let mut rounded = Rounded { elements: Vec::with_capacity(rows * columns), vanished: 0 };
        for i in 0..rows * columns {
            let (row, column) = if transpose { (i % rows, i / rows) } else { (i / columns, i % columns) };
            let value = self.elements.get(if self.column_major { column * rows + row } else { row * columns + column });
            let nearest = T::nearest(value);
            if value.is_finite() && nearest.into().is_infinite() {
                let (name, max): (_, f64) = (T::NAME, T::MAX.into());
                bail!("element [{row}, {column}] is {value:?}, which overflows {name} (at most {max}); scale it down");
            }
            rounded.vanished += usize::from(value != 0.0 && nearest.into() == 0.0);
            rounded.elements.push(nearest);
        }
        Ok(rounded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f64_rounds_once_around_every_tie() {
        for bits in 0..=f16::MAX.to_bits() {
            let (low, high) = (f16::from_bits(bits), f16::from_bits(bits + 1));
            let tie = (low.to_f64() + high.to_f64().min(65536.0)) / 2.0;
            let even = if bits % 2 == 0 { low } else { high };
            for (value, expected) in [(low.into(), low), (tie.next_down(), low), (tie, even), (tie.next_up(), high)] {
                assert_eq!(f16::nearest(value).to_bits(), expected.to_bits(), "{value:e}");
                assert_eq!(f16::nearest(-value).to_bits(), (-expected).to_bits(), "-{value:e}");
            }
        }
        assert_eq!([1e300, f64::INFINITY, 1e-300].map(f16::nearest), [f16::INFINITY, f16::INFINITY, f16::ZERO]);
        assert!(f16::nearest(f64::NAN).is_nan());
    }
}
