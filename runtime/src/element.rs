//! What a buffer can hold, and how its bytes become values again on the host.

use std::any::{TypeId, type_name};
use std::borrow::Cow;
use std::mem::ManuallyDrop;

use bytemuck::{CheckedBitPattern, NoUninit};

use crate::{Error, Result};

pub mod by_fields;

/// Writes the bytes of some elements.
type Fill<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<()>;

/// A type that a [`Buffer`](crate::Buffer) can hold: any `Pod` type, `bool`, a struct that
/// derives bytemuck's `NoUninit` and `CheckedBitPattern`, as one with a `bool` in it can, and a
/// struct with atomic fields that derives `DeviceType`.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold `{Self}`",
    label = "not a buffer's element",
    note = "a struct needs `#[repr(C)]`, no padding, and to derive bytemuck's `Pod` and `Zeroable`, \
            or `NoUninit` and `CheckedBitPattern` if it holds a `bool`"
)]
pub trait BufferElement: Sized + 'static {
    /// Whether a kernel can write to it through a `&`.
    #[doc(hidden)]
    fn holds_atomics() -> bool;

    /// The elements as a device holds them.
    #[doc(hidden)]
    fn to_device_bytes(elements: &[Self]) -> Result<Cow<'_, [u8]>>;

    /// Makes `len` elements from the bytes that `fill` writes.
    #[doc(hidden)]
    fn from_device_bytes(len: usize, fill: Fill<'_>) -> Result<Vec<Self>>;

    /// Replaces some elements with those whose bytes `fill` writes.
    #[doc(hidden)]
    fn overwrite_from_device_bytes(elements: &mut [Self], fill: Fill<'_>) -> Result<()> {
        overwrite_by_copy(elements, fill)
    }
}

#[diagnostic::do_not_recommend]
impl<T: NoUninit + CheckedBitPattern> BufferElement for T {
    fn holds_atomics() -> bool {
        false
    }

    fn to_device_bytes(elements: &[Self]) -> Result<Cow<'_, [u8]>> {
        Ok(bytemuck::cast_slice(elements).into())
    }

    fn from_device_bytes(len: usize, fill: Fill<'_>) -> Result<Vec<Self>> {
        from_bytes(len, fill)
    }

    fn overwrite_from_device_bytes(elements: &mut [Self], fill: Fill<'_>) -> Result<()> {
        if !is_always_valid::<T>() {
            return overwrite_by_copy(elements, fill);
        }
        let bytes = size_of_val(elements);
        // SAFETY: a `T` has no padding, and any bytes are one.
        fill(unsafe { std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), bytes) })
    }
}

/// Whether any bytes are a `T`, as they are its `Bits`.
fn is_always_valid<T: CheckedBitPattern + 'static>() -> bool {
    TypeId::of::<T::Bits>() == TypeId::of::<T>()
}

/// Leaves the elements as they were unless all the new ones are valid.
fn overwrite_by_copy<T: BufferElement>(elements: &mut [T], fill: Fill<'_>) -> Result<()> {
    let mut new = T::from_device_bytes(elements.len(), fill)?;
    elements.swap_with_slice(&mut new);
    Ok(())
}

/// Makes `len` elements from the bytes that `fill` writes. It is an error if one is not a `T`.
fn from_bytes<T: NoUninit + CheckedBitPattern>(len: usize, fill: Fill<'_>) -> Result<Vec<T>> {
    let bytes = len * size_of::<T>();
    let no_room = |()| Error::out_of_memory(bytes, "the host has no room for a copy");
    let mut bits: Vec<T::Bits> = bytemuck::try_zeroed_vec(len).map_err(no_room)?;
    // SAFETY: `Bits` has the layout of `T`, which has no padding. The bytes are all zeroed, and any
    // others are a `Bits` too.
    fill(unsafe { std::slice::from_raw_parts_mut(bits.as_mut_ptr().cast(), bytes) })?;

    if !is_always_valid::<T>()
        && let Some(index) = bits.iter().position(|it| !T::is_valid_bit_pattern(it))
    {
        return Err(Error::InvalidArgument(format!(
            "element {index} is not a valid `{}`: it has never been written, or was written as \
             another type",
            type_name::<T>()
        )));
    }
    let mut bits = ManuallyDrop::new(bits);
    // SAFETY: the two types have one layout, and each element is a valid `T`.
    Ok(unsafe { Vec::from_raw_parts(bits.as_mut_ptr().cast(), len, bits.capacity()) })
}
