//! Checks that sizes and strides fit their buffers, before anything is launched.

use spirl::{Error, Result};

pub fn invalid<T>(message: String) -> Result<T> {
    Err(Error::InvalidArgument(message))
}

/// A size or a stride that a kernel takes in 32 bits.
pub fn small(name: &str, value: usize) -> Result<u32> {
    match i32::try_from(value) {
        Ok(value) => Ok(value as u32),
        Err(_) => invalid(format!("{name} is {value}, and must be less than 2^31")),
    }
}

/// The length of each axis of a tensor, and the elements between two steps along it.
pub type Axes<'a> = &'a [(usize, usize)];

/// The elements from a tensor's first to just past its last.
pub fn extent(axes: Axes<'_>) -> u128 {
    let span = |&(len, stride): &(usize, usize)| Some(len.checked_sub(1)? as u128 * stride as u128);
    axes.iter()
        .try_fold(1, |total: u128, axis| {
            Some(total.saturating_add(span(axis)?))
        })
        .unwrap_or(0)
}

fn describe(axes: Axes<'_>) -> String {
    let axes = &axes[axes
        .iter()
        .take(axes.len().saturating_sub(2))
        .take_while(|axis| axis.0 == 1)
        .count()..];
    let (lens, strides): (Vec<_>, Vec<_>) = axes
        .iter()
        .map(|&(len, stride)| (len.to_string(), stride))
        .unzip();
    format!("{} with strides {strides:?}", lens.join(" x "))
}

/// A tensor that is read must lie inside its buffer.
pub fn input(name: &str, axes: Axes<'_>, len: usize) -> Result<()> {
    match extent(axes) {
        needed if needed > len as u128 => invalid(format!(
            "{name} is {}, which takes {needed} elements, but its buffer has {len}",
            describe(axes)
        )),
        _ => Ok(()),
    }
}

/// A tensor that is written must also keep its elements apart: each axis must step over all the
/// finer ones.
pub fn output(name: &str, axes: Axes<'_>, len: usize) -> Result<()> {
    input(name, axes, len)?;
    let mut sorted: Vec<_> = axes.iter().copied().filter(|&(len, _)| len != 1).collect();
    sorted.sort_by_key(|&(_, stride)| stride);
    if extent(axes) > 0
        && (0..sorted.len()).any(|axis| (sorted[axis].1 as u128) < extent(&sorted[..axis]))
    {
        return invalid(format!(
            "{name} is {}, so its elements would overwrite each other",
            describe(axes)
        ));
    }
    Ok(())
}

/// The number of rows in a buffer that must hold nothing else.
pub fn whole_rows(name: &str, len: usize, row_len: usize) -> Result<usize> {
    small("the length of a row", row_len)?;
    if !len.is_multiple_of(row_len) {
        return invalid(format!(
            "{name} has {len} elements, which are not whole rows of {row_len}"
        ));
    }
    Ok(len / row_len.max(1))
}

/// A buffer must hold exactly this many rows.
pub fn rows(name: &str, len: usize, rows: usize, row_len: usize) -> Result<()> {
    if rows.checked_mul(row_len) != Some(len) {
        return invalid(format!(
            "{name} must be {rows} x {row_len}, but its buffer has {len} elements"
        ));
    }
    Ok(())
}
