//! The device's own approximations, one call at a time. `#[kernel(fast_math)]` asks for them
//! everywhere.
//!
//! `f16` and `bf16` go through `f32`. No device approximates `f64`, which gets the accurate
//! function, as the host does.
//!
//! ```
//! # use spirl_intrinsics::{Vector, native};
//! let x = Vector::from_array([-200.0f32, 0.0, 200.0]);
//! assert_eq!(x.map(native::tanh).to_array(), [-1.0, 0.0, 1.0]);
//! ```

use spirl_macros::device;

use crate::Float;

/// The hyperbolic tangent. Near zero its error is small beside 1, not beside the result. It ends at
/// ±1, and keeps NaN.
#[doc(alias = "__clc_native_tanh")]
#[device]
pub fn tanh<T: Float>(x: T) -> T {
    if size_of::<T>() == size_of::<f64>() {
        return x.tanh();
    }
    // Drivers that divide two exponentials give NaN for large arguments. From 10 on, the nearest
    // `f32` is 1.
    let x = x.to_f32();
    T::from_f32(if x.abs() < 10.0 {
        approximate_tanh(x)
    } else {
        x.signum()
    })
}

/// Two to the power `x`, within 3 + 2|x| ULP on Vulkan. A result that is not a normal number is the
/// device's.
#[doc(alias = "__clc_native_exp2")]
#[device]
pub fn exp2<T: Float>(x: T) -> T {
    if size_of::<T>() == size_of::<f64>() {
        x.exp2()
    } else {
        T::from_f32(approximate_exp2(x.to_f32()))
    }
}

#[device]
#[portable(Plain::Tanh)]
fn approximate_tanh(x: f32) -> f32 {
    x.tanh()
}

#[device]
#[portable(Plain::Exp2)]
fn approximate_exp2(x: f32) -> f32 {
    x.exp2()
}
