//! Chooses the types in which a product is worked out and written.
//!
//! The type of the result follows from the types in the files alone, so that a script can rely on
//! it. The factors take the narrowest type that changes no value and leaves the sums as precise as
//! the result, since matrix units multiply only 16 bits.

use anyhow::{Result, ensure};
use spirl::{bf16, f16};

use crate::array::{Array, ElementType};
use crate::rounding::Factor;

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

/// The type of the result in its file.
#[derive(Clone, Copy)]
pub enum Output {
    F32,
    F64,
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

    /// The fastest that rounds no element. Each sum has `k` terms, and the names are for messages.
    pub fn exact(names: [&str; 2], arrays: [&Array; 2], k: usize) -> Result<Self> {
        let output = output(arrays.map(|array| array.ty));
        let all = |holds: fn(&Array) -> bool| arrays.into_iter().all(holds);
        let factors = match output {
            Output::F64 if !sums_are_exact_in_f32(arrays, k) => {
                require::<f64>(names, arrays).map(|()| Precision::F64)?
            }
            Output::I64 if !sums_are_exact_in_f32(arrays, k) => {
                require::<i64>(names, arrays).map(|()| Precision::I64)?
            }
            _ if all(f16::holds) => Precision::F16,
            _ if all(bf16::holds) => Precision::Bf16,
            _ => Precision::F32,
        };
        Ok(Self { factors, output })
    }
}

/// As in NumPy, but never narrower than the sums, so that none is rounded again or wraps.
fn output(types: [ElementType; 2]) -> Output {
    let fits_f32 = |ty: &ElementType| ty.size() < 4 || *ty == ElementType::F32;
    if !types.iter().any(|ty| ty.is_float()) {
        Output::I64
    } else if types.iter().all(fits_f32) {
        Output::F32
    } else {
        Output::F64
    }
}

/// Whether all elements are whole numbers, so small that no sum of `k` products can be rounded.
fn sums_are_exact_in_f32(arrays: [&Array; 2], k: usize) -> bool {
    let largest = |array: &Array| {
        let mut values = array.values().map(|value| value.to_f64());
        values.try_fold(1.0, |most: f64, value| {
            (value.fract() == 0.0).then(|| most.max(value.abs()))
        })
    };
    let bound = arrays
        .into_iter()
        .try_fold(k as f64, |bound, array| Some(bound * largest(array)?));
    bound.is_some_and(|bound| bound <= EXACT_IN_F32)
}

fn require<T: Factor>(names: [&str; 2], arrays: [&Array; 2]) -> Result<()> {
    for (name, array) in names.into_iter().zip(arrays) {
        ensure!(
            T::holds(array),
            "{name} has integers too large to be exact in {}; pass `--precision f64` to round them",
            T::NAME
        );
    }
    Ok(())
}
