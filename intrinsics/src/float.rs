//! [`Float`], which gives generic code the methods of `f32`.

use spirl_macros::device;

/// The float types.
#[device]
pub trait Float: crate::Number {}
