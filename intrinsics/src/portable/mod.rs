//! Portable bodies for the methods of std that no device has as an instruction.

use spirl_macros::device;
use spirl_trace::placeholder;

/// Finds the body of a method by its type and its name.
pub fn portable(ty: &str, name: &str) -> Option<fn()> {
    Some(match (ty, name) {
        ("f32", "sqrt") => || _ = sqrt(placeholder()),
        ("f32", "exp") => || _ = exp(placeholder()),
        ("f32", "tanh") => || _ = tanh(placeholder()),
        _ => return None,
    })
}

#[device]
#[intrinsic("native_sqrt")]
fn native_sqrt(x: f32) -> f32 {
    x.sqrt()
}

#[device]
#[intrinsic("native_exp2")]
fn native_exp2(x: f32) -> f32 {
    x.exp2()
}

#[device]
fn sqrt(x: f32) -> f32 {
    let root = native_sqrt(x.abs());
    if x < 0.0 {
        f32::NAN
    } else if x > 0.0 && x < f32::INFINITY {
        root
    } else {
        x
    }
}

#[device]
fn exp(x: f32) -> f32 {
    let x = x.clamp(-105.0, 90.0);
    let n = (x * std::f32::consts::LOG2_E).round_ties_even();
    let r = n.mul_add(2.121_944_4e-4, n.mul_add(-0.693_359_4, x));
    let (n, power) = (n as i32, native_exp2(r * std::f32::consts::LOG2_E));
    let scale = |n: i32| f32::from_bits(((n + 127) as u32) << 23);
    if x.is_nan() { x } else { power * scale(n >> 1) * scale(n - (n >> 1)) }
}

#[device]
fn tanh(x: f32) -> f32 {
    let (a, s) = (x.abs(), x * x);
    let near = a + a * s * (-1.0 / 3.0 + s * (2.0 / 15.0 + s * (-17.0 / 315.0 + s * (62.0 / 2835.0))));
    let far = 1.0 - 2.0 / (exp(2.0 * a.min(10.0)) + 1.0);
    (if a > 0.25 { far } else { near }).copysign(x)
}
