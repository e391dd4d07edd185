//! Which memory a reference is in, and where.
//!
//! Every reference is what OpenCL calls a generic pointer. The compiler knows the places that it
//! may name, so these functions fold to constants, or to a test of which place was chosen. On the
//! host, everything is private.
//!
//! ```
//! # use spirl_intrinsics::pointer::{self, Space};
//! let local = [1, 2, 3];
//! assert_eq!(pointer::cast(&local, Space::Private), Some(&local));
//! assert_eq!(pointer::cast(&local, Space::Global), None);
//! ```

#![expect(unused_variables, reason = "these bodies are the host's")]
#![allow(
    unsafe_code,
    reason = "the unchecked casts are `unsafe` to call, and do nothing unsafe on the host"
)]

use spirl_macros::device;
pub use spirl_trace::intrinsic::arguments::Space;

/// The space that `reference` points into.
#[device]
#[intrinsic(Pointer::Space)]
pub fn space<T: ?Sized>(reference: &T) -> Space {
    Space::Private
}

/// The address of the first byte of `reference`. Private values live in registers, and have none.
///
/// In a buffer it is the device's address. In workgroup memory, which has no addresses on Vulkan,
/// it is on every target an offset from 0, as if the allocations lay end to end, each aligned to 16
/// bytes.
#[doc(alias = "__spirv_ConvertPtrToU")]
#[device]
#[intrinsic(Pointer::Address)]
pub fn address<T: ?Sized>(reference: &T) -> Option<usize> {
    None
}

/// `reference`, if it points into `to`. Accesses through the result do not branch to other spaces.
#[doc(
    alias = "__spirv_GenericCastToPtrExplicit_ToGlobal",
    alias = "__spirv_GenericCastToPtrExplicit_ToLocal"
)]
#[doc(alias = "__spirv_GenericCastToPtrExplicit_ToPrivate")]
#[device]
pub fn cast<T: ?Sized>(reference: &T, to: Space) -> Option<&T> {
    if space(reference) == to {
        Some(narrow(reference, to))
    } else {
        None
    }
}

/// Like [`cast()`], for writing.
#[device]
pub fn cast_mut<T: ?Sized>(reference: &mut T, to: Space) -> Option<&mut T> {
    if space(&*reference) == to {
        Some(narrow(reference, to))
    } else {
        None
    }
}

/// Like [`cast()`], without the test.
///
/// # Safety
///
/// `reference` must point into `to`.
#[doc(
    alias = "__spirv_GenericCastToPtr_ToGlobal",
    alias = "__spirv_GenericCastToPtr_ToLocal"
)]
#[doc(alias = "__spirv_GenericCastToPtr_ToPrivate")]
#[device]
pub unsafe fn cast_unchecked<T: ?Sized>(reference: &T, to: Space) -> &T {
    narrow(reference, to)
}

/// Like [`cast_mut()`], without the test.
///
/// # Safety
///
/// `reference` must point into `to`.
#[device]
pub unsafe fn cast_unchecked_mut<T: ?Sized>(reference: &mut T, to: Space) -> &mut T {
    narrow(reference, to)
}

/// Makes the compiler forget the places outside `to` that a reference might have named.
#[device]
#[intrinsic(Pointer::Narrow)]
fn narrow<R>(reference: R, to: Space) -> R {
    reference
}
