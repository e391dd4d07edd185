//! The element types of a product, and what can be done to its results.

use spirl::{Accumulates, MatrixElement, Number, prelude::*, tf32};

use super::{
    fetch::Piece,
    operand::Stored,
    vector::{self, Sums, Work},
};

/// The elements that an invocation reads or writes at once.
pub const RUN: usize = 8;

/// The types that a [`Gemm`](super::Gemm) multiplies: `f16`, `bf16`, `f32`, `f64` and `i8`.
pub trait GemmInput: sealed::Input<Wide = Self::Sum> {
    /// The type of its sums: `i32` for `i8`, `f64` for `f64`, and otherwise `f32`.
    type Sum: Accumulates<Self, Self>
        + Accumulates<Self::Unit, Self::Unit>
        + sealed::Sum
        + GemmOutput<Self::Sum>;
}

/// What `B` can hold when `A` holds `T`s: `T` itself, and for floats that are summed in `f32`,
/// [`Q8_0`](crate::Q8_0) or [`Q4_0`](crate::Q4_0). With `f32`s in `A`, also `f16` or `bf16`.
pub trait GemmWeights<T: GemmInput>: sealed::Weights<T> {}

/// What `C` can hold when the sums are `S`s: `f16`, `bf16` or `f32` for `f32`, and otherwise `S` itself.
pub trait GemmOutput<S: DeviceType>: sealed::Output<S> {}

/// A function that a [`Gemm`](super::Gemm) applies to each element of `C` on its way out. `S` is
/// the type of the sums, and `X` that of a buffer which the function may read.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::{Epilogue, Gemm};
///
/// #[derive(DeviceType, Clone, Copy)]
/// struct BiasRelu;
///
/// #[device]
/// impl Epilogue<f32, f32> for BiasRelu {
///     fn apply(self, value: f32, _row: usize, column: usize, bias: &[f32]) -> f32 {
///         (value + bias[column]).max(0.0)
///     }
/// }
///
/// let device = Device::best()?;
/// let (a, b, bias) = (device.upload(&[2.0f32])?, device.upload(&[3.0f32, -4.0])?, device.upload(&[1.0f32, 1.0])?);
/// let mut c = device.zeros::<f32>(2)?;
/// Gemm::new(1, 2, 1).launch_with(&device, &a, &b, &mut c, BiasRelu, &bias)?;
/// assert_eq!(c.read()?, [7.0, 0.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[device]
pub trait Epilogue<S, X>: DeviceType + Copy {
    /// Takes `alpha * sum + beta * c` for one element, and gives what to store.
    fn apply(self, value: S, row: usize, column: usize, extra: &[X]) -> S;
}

/// The epilogue that does nothing.
#[derive(DeviceType, Clone, Copy)]
pub struct Identity;

#[device]
impl<S, X> Epilogue<S, X> for Identity {
    fn apply(self, value: S, _row: usize, _column: usize, _extra: &[X]) -> S {
        value
    }
}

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
        /// The weights in one `Self`.
        const BLOCK: usize;
        /// The weights of a line that an invocation takes at once in [`Weights::dots`].
        const DOT: usize;
        /// A type that holds every weight without rounding.
        type Exact: GemmInput<Sum = T::Sum>;

        /// The run at `at`, where `available` weights are left in the line. Past those are zeros.
        fn run(data: &[Self], at: usize, available: usize) -> Vector<Self::Exact, RUN>;

        /// One weight, rounded to a `T`.
        fn element(data: &[Self], at: usize) -> T;

        /// All of a group of plain numbers, or block `member` of a group of one or two.
        fn piece(group: &[Self], member: usize) -> Piece<Self::Exact>;

        /// The run of that piece from weight `first` on, as matrix units take it.
        fn decoded(piece: Piece<Self::Exact>, member: usize, first: usize) -> Vector<T, RUN>;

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

impl<T: GemmInput> GemmWeights<T> for T {}

#[device]
impl<T: GemmInput> sealed::Weights<T> for T {
    const BLOCK: usize = 1;
    const DOT: usize = RUN;
    type Exact = T;

    fn run(data: &[T], at: usize, available: usize) -> Vector<T, RUN> {
        if available >= RUN {
            return Vector::load(&data[at..]);
        }
        Vector::from_array(std::array::from_fn(|i| {
            if i < available {
                data[at + i]
            } else {
                T::default()
            }
        }))
    }

    fn element(data: &[T], at: usize) -> T {
        data[at]
    }

    fn piece(group: &[T], _member: usize) -> Piece<T> {
        let mut piece = Piece::zero();
        if size_of::<T>() == 1 {
            let words = Vector::<u32, 4>::load(cast_slice(group)).to_array();
            piece.words = std::array::from_fn(|i| words[i % 4]);
        } else {
            piece.run = Vector::load(group);
        }
        piece
    }

    fn decoded(piece: Piece<T>, _member: usize, _first: usize) -> Vector<T, RUN> {
        piece.run
    }

    fn dots<V: GemmWeights<T>>(
        small: Stored<'_, V>,
        large: Stored<'_, T>,
        work: Work,
    ) -> Sums<T::Sum> {
        vector::dots_by_runs::<T, V, T>(small, large, work)
    }
}

/// Weights that are widened to the `f32`s of `A`.
macro_rules! narrow_weights {
    ($($ty:ident)*) => {$(
        impl GemmWeights<f32> for $ty {}

        #[device]
        impl sealed::Weights<f32> for $ty {
            const BLOCK: usize = 1;
            const DOT: usize = RUN;
            type Exact = $ty;

            fn run(data: &[$ty], at: usize, available: usize) -> Vector<$ty, RUN> {
                <$ty as sealed::Weights<$ty>>::run(data, at, available)
            }

            fn element(data: &[$ty], at: usize) -> f32 {
                data[at].to_f32()
            }

            fn piece(group: &[$ty], member: usize) -> Piece<$ty> {
                <$ty as sealed::Weights<$ty>>::piece(group, member)
            }

            fn decoded(piece: Piece<$ty>, _member: usize, _first: usize) -> Vector<f32, RUN> {
                piece.run.cast()
            }

            fn dots<V: GemmWeights<f32>>(small: Stored<'_, V>, large: Stored<'_, $ty>, work: Work) -> Sums<f32> {
                vector::dots_by_runs::<f32, V, $ty>(small, large, work)
            }
        }
    )*};
}

narrow_weights!(f16 bf16);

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
