//! Chooses the types in which a product is worked out and written.
//!
//! The type of the result follows from the types in the files alone, so that a script can rely on
//! it. The factors take the narrowest type that changes no value and leaves the sums as precise as
//! the result, since matrix units multiply only 16 bits.

use anyhow::{Result, ensure};
use spirl::{bf16, f16};
use spirl_sample_host::array::{Array, ElementType};
use spirl_sample_host::files::Output;
use spirl_sample_host::rounding::Factor;

use super::Input;

/// `f32` holds every integer up to this.
const EXACT_IN_F32: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// The type of the factors on the device.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Precision {
    F16,
    Bf16,
    F32,
    F64,
    /// Floats are never rounded to it.
    #[value(skip)]
    I64,
}

pub struct Plan {
    pub factors: Precision,
    pub output: Output,
}

impl Plan {
    /// For a user who has asked for rounding.
    pub fn rounding_to(factors: Precision) -> Self {
        let output = match factors {
            Precision::F16 | Precision::Bf16 | Precision::F32 => Output::F32,
            Precision::F64 => Output::F64,
            Precision::I64 => Output::I64,
        };
        Self { factors, output }
    }

    /// The fastest that rounds no element. Each sum has `k` terms.
    pub fn exact(a: &Input, b: &Input, k: usize) -> Result<Self> {
        let output = output(a.array.ty, b.array.ty);
        let both = |holds: fn(&Array) -> bool| holds(&a.array) && holds(&b.array);
        let factors = match output {
            Output::F64 if !sums_are_exact_in_f32(&a.array, &b.array, k) => {
                require::<f64>(a)?;
                require::<f64>(b)?;
                Precision::F64
            }
            Output::I64 if !sums_are_exact_in_f32(&a.array, &b.array, k) => {
                require::<i64>(a)?;
                require::<i64>(b)?;
                Precision::I64
            }
            _ if both(f16::holds) => Precision::F16,
            _ if both(bf16::holds) => Precision::Bf16,
            _ => Precision::F32,
        };
        Ok(Self { factors, output })
    }
}

/// As in NumPy, but never narrower than the sums, so that none is rounded again or wraps.
fn output(a: ElementType, b: ElementType) -> Output {
    let fits_f32 = |ty: ElementType| ty.size() < 4 || ty == ElementType::F32;
    if !a.is_float() && !b.is_float() {
        Output::I64
    } else if fits_f32(a) && fits_f32(b) {
        Output::F32
    } else {
        Output::F64
    }
}

/// Whether all elements are whole numbers, so small that no sum of `k` products can be rounded.
fn sums_are_exact_in_f32(a: &Array, b: &Array, k: usize) -> bool {
    let bound = || Some(k as f64 * a.largest_if_whole()? * b.largest_if_whole()?);
    bound().is_some_and(|bound| bound <= EXACT_IN_F32)
}

fn require<T: Factor>(Input { name, array }: &Input) -> Result<()> {
    ensure!(
        T::holds(array),
        "{name} has integers too large to be exact in {}; pass `--precision f64` to round them",
        T::NAME
    );
    Ok(())
}
