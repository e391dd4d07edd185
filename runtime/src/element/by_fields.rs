//! The [`BufferElement`](super::BufferElement) of a struct with atomic fields, which
//! `#[derive(DeviceType)]` implements with these functions.
//!
//! Such a struct is not `Copy`, may have padding, and may change while it is borrowed. So it is not
//! viewed as bytes, but copied one scalar at a time, through its encoding as words.

use std::any::type_name;
use std::borrow::Cow;
use std::ops::Range;

use spirl_trace::{DeviceType, Type};

use super::Fill;
use crate::{Error, Result};

/// Appends the bytes of each scalar of a `ty` at `start`. `None` if memory cannot hold the type.
fn find_scalars(ty: &Type, start: usize, scalars: &mut Vec<Range<usize>>) -> Option<()> {
    let mut repeat = |element: &Type, len: usize| {
        (0..len).try_for_each(|at| find_scalars(element, start + at * element.bytes(), scalars))
    };
    match ty {
        Type::Array(element, len) => repeat(element, *len),
        Type::Vector(scalar, len) => repeat(&Type::Scalar(*scalar), *len),
        Type::Scalar(_) => {
            scalars.push(start..start + ty.bytes());
            Some(())
        }
        Type::Adt(adt) if !adt.is_enum => {
            let mut fields = adt.variants[0].fields.iter();
            fields.try_for_each(|field| find_scalars(&field.ty, start + field.offset, scalars))
        }
        _ => None,
    }
}

/// Where the word of each scalar goes in a `T`.
fn layout<T: DeviceType>() -> Result<Vec<Range<usize>>> {
    let mut scalars = Vec::new();
    find_scalars(&T::describe(), 0, &mut scalars).ok_or_else(unfit::<T>)?;
    Ok(scalars)
}

fn unfit<T>() -> Error {
    Error::InvalidArgument(format!(
        "a buffer cannot hold `{}`: its fields must be numbers, atomics, and arrays and structs of \
         them",
        type_name::<T>()
    ))
}

fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes)
        .map_err(|()| Error::out_of_memory(bytes, "the host has no room for a copy"))
}

/// Whether a `T` has an atomic anywhere in it.
pub fn holds_atomics<T: DeviceType>() -> bool {
    T::describe().holds_atomics()
}

/// The elements as a device holds them, with zeros for their padding.
pub fn to_device_bytes<T: DeviceType>(elements: &[T]) -> Result<Cow<'_, [u8]>> {
    let layout = layout::<T>()?;
    let mut all = zeroed(size_of_val(elements))?;
    let mut words = Vec::new();
    for (element, bytes) in elements.iter().zip(all.chunks_mut(size_of::<T>().max(1))) {
        words.clear();
        element.encode(&mut words);
        for (word, scalar) in words.iter().zip(&layout) {
            bytes[scalar.clone()].copy_from_slice(&word.to_le_bytes()[..scalar.len()]);
        }
    }
    Ok(all.into())
}

/// Makes `len` elements from the bytes that `fill` writes.
pub fn from_device_bytes<T: DeviceType>(len: usize, fill: Fill<'_>) -> Result<Vec<T>> {
    let layout = layout::<T>()?;
    let mut all = zeroed(len * size_of::<T>())?;
    fill(&mut all)?;
    let element = |index: usize| {
        let bytes = &all[index * size_of::<T>()..];
        let word = |scalar: &Range<usize>| {
            let mut word = [0; size_of::<u64>()];
            word[..scalar.len()].copy_from_slice(&bytes[scalar.clone()]);
            u64::from_le_bytes(word)
        };
        let words: Vec<_> = layout.iter().map(word).collect();
        let element = T::decode(&mut words.as_slice()).ok_or_else(unfit::<T>)?;
        Ok(*element)
    };
    (0..len).map(element).collect()
}
