//! The methods of `FloatExt` that differ from those of a vector with one element, or that no vector
//! has.

use spirl_macros::device;

use super::geometry::lerp;

/// Unlike a vector's, it keeps a NaN.
#[device]
pub(super) fn saturate(x: f32) -> f32 {
    f32::clamp(x, 0.0, 1.0)
}

#[device]
pub(super) fn inverse_lerp(from: f32, to: f32, x: f32) -> f32 {
    (x - from) / (to - from)
}

#[device]
pub(super) fn smoothstep(x: f32, from: f32, to: f32) -> f32 {
    let t = saturate(inverse_lerp(from, to, x));
    t * t * (3.0 - 2.0 * t)
}

#[device]
pub(super) fn remap(x: f32, from: f32, to: f32, new_from: f32, new_to: f32) -> f32 {
    lerp(new_from, new_to, inverse_lerp(from, to, x))
}

#[device]
pub(super) fn move_towards(from: f32, to: f32, step: f32) -> f32 {
    let gap = to - from;
    if f32::abs(gap) <= step {
        to
    } else {
        from + f32::signum(gap) * step
    }
}
