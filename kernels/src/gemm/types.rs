//! The element types of a product.

use spirl::{Accumulates, MatrixElement, Number, prelude::*, tf32};

use super::{
    fetch::Piece,
    format::{Format, Grain},
    operand::Stored,
    vector::{self, Sums, Work},
};

/// The elements that an invocation reads or writes at once.
pub const RUN: usize = 8;

/// The types that a [`Gemm`](super::Gemm) multiplies: `f16`, `bf16`, `f32`, `f64` and `i8`.
pub trait GemmInput:
    sealed::Input<Wide = Self::Sum> + GemmWeights<Self> + sealed::Weights<Self, Exact = Self>
{
    /// The type of its sums: `i32` for `i8`, `f64` for `f64`, and otherwise `f32`.
    type Sum: Accumulates<Self, Self>
        + Accumulates<Self::Unit, Self::Unit>
        + sealed::Sum
        + GemmOutput<Self::Sum>;
}

/// What `B` can hold when `A` holds `T`s: `T` itself, and for floats that are summed in `f32`,
/// any [`Quantised`](crate::Quantised) format. With `f32`s in `A`, also `f16` or `bf16`.
#[diagnostic::on_unimplemented(
    message = "a product of `{T}`s cannot take weights of `{Self}`",
    note = "a block format needs `impl Decode<f32>`, and `impl spirl_kernels::Quantised`"
)]
pub trait GemmWeights<T: GemmInput>: sealed::Weights<T> {}

/// What `C` can hold when the sums are `S`s: `f16`, `bf16` or `f32` for `f32`, and otherwise `S` itself.
pub trait GemmOutput<S: DeviceType>: sealed::Output<S> {}

pub(crate) mod sealed {
    use super::*;

    #[device]
    pub trait Sum: Number {
        /// `self * factor + sum`.
        fn times_plus(self, factor: Self, sum: Self) -> Self;
        fn plus(self, other: Self) -> Self;
        /// Whether it is neither infinite nor NaN.
        fn is_in_range(self) -> bool;
        /// Whether it is not NaN.
        fn is_number(self) -> bool;
        /// The nearest value.
        fn from_f64(value: f64) -> Self;
    }

    #[device]
    pub trait Input: MatrixElement {
        type Wide: DeviceType;
        /// What matrix units take in its place.
        type Unit: MatrixElement;
        fn widen(self) -> Self::Wide;
        /// The nearest value that is also a [`Input::Unit`].
        fn for_units(self) -> Self;
    }

    /// Positions count weights, not blocks.
    #[device]
    pub trait Weights<T: GemmInput>: Pod + DeviceType {
        const FORMAT: Format;
        /// A type that holds every weight without rounding.
        type Exact: GemmInput<Sum = T::Sum>;

        /// The registers that a piece takes while it is in flight.
        fn piece_words(grain: Grain) -> usize {
            Self::FORMAT.piece(grain) * size_of::<Self>() / 4
        }

        /// The run at `at`, where `available` weights are left in the line. Past those are zeros.
        fn run(data: &[Self], at: usize, available: usize) -> Vector<Self::Exact, RUN>;

        /// One weight.
        fn exact(data: &[Self], at: usize) -> Self::Exact;

        /// The same, rounded to a `T`.
        fn element(data: &[Self], at: usize) -> T;

        /// All of a group of plain numbers, or the piece of a group of blocks from a weight on.
        fn piece(group: &[Self], grain: Grain, at: usize) -> Piece<Self::Exact>;

        /// The run of that piece from weight `first` on, as matrix units take it.
        fn decoded(piece: &Piece<Self::Exact>, grain: Grain, first: usize) -> Vector<T, RUN>;

        /// This invocation's share of the products of some vectors with some lines of `large`.
        fn dots<V: GemmWeights<T>>(
            small: Stored<'_, V>,
            large: Stored<'_, Self>,
            work: Work,
        ) -> Sums<T::Sum>;
    }

    #[device]
    pub trait Output<S>: Number {
        fn from_sum(sum: S) -> Self;
        fn to_sum(self) -> S;
    }
}

macro_rules! float_sums {
    ($($ty:ident)*) => {$(
        #[device]
        impl sealed::Sum for $ty {
            fn times_plus(self, factor: Self, sum: Self) -> Self {
                self.mul_add(factor, sum)
            }

            fn plus(self, other: Self) -> Self {
                self + other
            }

            fn is_in_range(self) -> bool {
                self.is_finite()
            }

            fn is_number(self) -> bool {
                !self.is_nan()
            }

            fn from_f64(value: f64) -> Self {
                value as $ty
            }
        }
    )*};
}

float_sums!(f32 f64);

#[device]
impl sealed::Sum for i32 {
    fn times_plus(self, factor: Self, sum: Self) -> Self {
        self.wrapping_mul(factor).wrapping_add(sum)
    }

    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn is_in_range(self) -> bool {
        true
    }

    fn is_number(self) -> bool {
        true
    }

    fn from_f64(value: f64) -> Self {
        value as i32
    }
}

macro_rules! inputs {
    ($($ty:ident: $sum:ident, $unit:ident;)*) => {$(
        impl GemmInput for $ty {
            type Sum = $sum;
        }

        #[device]
        impl sealed::Input for $ty {
            type Wide = $sum;
            type Unit = $unit;

            fn for_units(self) -> Self {
                Vector::<Self, 1>::fill(self).cast::<$unit>().cast::<Self>().to_array()[0]
            }

            fn widen(self) -> $sum {
                $sum::from(self)
            }
        }
    )*};
}

inputs! {
    f16: f32, f16;
    bf16: f32, bf16;
    f32: f32, tf32;
    f64: f64, f64;
    i8: i32, i8;
}

/// The run of some plain numbers at `at`, where `available` are left in the line.
#[device]
fn run_of<W: Number>(data: &[W], at: usize, available: usize) -> Vector<W, RUN> {
    if available >= RUN {
        return Vector::load(&data[at..]);
    }
    Vector::from_array(std::array::from_fn(|i| {
        if i < available {
            data[at + i]
        } else {
            W::default()
        }
    }))
}

#[device]
fn piece_of<W: GemmInput>(group: &[W]) -> Piece<W> {
    let mut piece = Piece::zero();
    if size_of::<W>() == 1 {
        let words = Vector::<u32, 4>::load(cast_slice(group)).to_array();
        piece.words = std::array::from_fn(|i| words[i % 4]);
    } else {
        piece.run = Vector::load(group);
    }
    piece
}

/// Weights that are plain numbers: those of `A`, or narrower ones.
macro_rules! plain_weights {
    ($($ty:ident for $input:ident;)*) => {$(
        impl GemmWeights<$input> for $ty {}

        #[device]
        impl sealed::Weights<$input> for $ty {
            const FORMAT: Format = Format::of_numbers::<$ty>();
            type Exact = $ty;

            fn run(data: &[$ty], at: usize, available: usize) -> Vector<$ty, RUN> {
                run_of(data, at, available)
            }

            fn exact(data: &[$ty], at: usize) -> $ty {
                data[at]
            }

            fn element(data: &[$ty], at: usize) -> $input {
                $input::from(data[at])
            }

            fn piece(group: &[$ty], _grain: Grain, _at: usize) -> Piece<$ty> {
                piece_of(group)
            }

            fn decoded(piece: &Piece<$ty>, _grain: Grain, _first: usize) -> Vector<$input, RUN> {
                piece.run.cast()
            }

            fn dots<V: GemmWeights<$input>>(
                small: Stored<'_, V>,
                large: Stored<'_, $ty>,
                work: Work,
            ) -> Sums<<$input as GemmInput>::Sum> {
                vector::dots_by_runs::<$input, V, $ty>(small, large, work)
            }
        }
    )*};
}

plain_weights! {
    f16 for f16;
    bf16 for bf16;
    f32 for f32;
    f64 for f64;
    i8 for i8;
    f16 for f32;
    bf16 for f32;
}

macro_rules! float_outputs {
    ($($ty:ident)*) => {$(
        impl GemmOutput<f32> for $ty {}

        #[device]
        impl sealed::Output<f32> for $ty {
            fn from_sum(sum: f32) -> Self {
                <$ty as Float>::from_f32(sum)
            }

            fn to_sum(self) -> f32 {
                f32::from(self)
            }
        }
    )*};
}

float_outputs!(f16 bf16 f32);

/// Sums that are stored as they are.
macro_rules! own_outputs {
    ($($ty:ident)*) => {$(
        impl GemmOutput<$ty> for $ty {}

        #[device]
        impl sealed::Output<$ty> for $ty {
            fn from_sum(sum: $ty) -> Self {
                sum
            }

            fn to_sum(self) -> $ty {
                self
            }
        }
    )*};
}

own_outputs!(i32 f64);
