//! The device's own instructions, which the portable bodies are built from.

use spirl_macros::device;

use super::Primitive;

/// A line gives the function, its intrinsic, and the method of std that the host uses.
macro_rules! native {
    ($($name:ident $variant:ident $method:ident;)*) => {$(
        #[device]
        #[intrinsic(Math::$variant)]
        pub fn $name<T: Primitive>(x: T) -> T {
            x.$method()
        }
    )*};
}

// Only the magnitude and the square root take an `f64`.
native! {
    native_abs Abs abs;
    native_sqrt Sqrt sqrt;
    native_exp2 Exp2 exp2;
    native_log2 Log2 log2;
    native_sin Sin sin;
    native_cos Cos cos;
}

/// `1 / √x`, for a positive `f32`.
#[device]
#[intrinsic(Math::InverseSqrt)]
pub fn native_inverse_sqrt<T: Primitive>(x: T) -> T {
    x.sqrt().recip()
}

/// Whether `mul_add` is sure to round once.
#[device]
#[intrinsic(Math::FusesMulAdd)]
pub fn fuses_mul_add() -> bool {
    false
}

#[device]
#[intrinsic(Math::ApproximatesClosely)]
fn approximates_closely() -> bool {
    false
}

/// Whether the device's own power of two and roots are good enough to build exact functions on.
/// They are then within about 2 ULP, and right for zero, infinity and NaN. `mul_add` rounds once.
#[device]
pub fn is_close<T: Primitive>() -> bool {
    approximates_closely() && fuses_mul_add() && !is_fast_math() && !T::IS_WIDE
}

/// Whether the kernel is marked `fast_math`. The host never is.
#[device]
#[intrinsic(Math::IsFastMath)]
pub fn is_fast_math() -> bool {
    false
}

/// Whether to use the device's own transcendental instructions.
#[device]
pub fn is_native<T: Primitive>() -> bool {
    is_fast_math() && !T::IS_WIDE
}

/// An `if` on scalars that is sure not to branch.
#[device]
#[intrinsic(Math::Select)]
pub fn select<T>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}
