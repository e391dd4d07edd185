//! Reads and writes runs of elements in single wide accesses, and the ragged end of a slice one by
//! one.

use spirl::{Number, prelude::*};

/// The element at `at`, or `padding` past the end of the slice. Unlike with `get`, nothing has to
/// wait for the load before the element is used.
#[device]
pub fn element<T: Number>(slice: &[T], at: usize, padding: T) -> T {
    if at < slice.len() { slice[at] } else { padding }
}

/// The `N` elements from `at` on. Past the end of the slice are copies of `padding`.
///
/// `is_whole` promises, at compile time, that the run lies inside the slice.
#[device]
pub fn load<T: Number, const N: usize>(
    slice: &[T],
    at: usize,
    padding: T,
    is_whole: bool,
) -> [T; N] {
    if is_whole || at + N <= slice.len() {
        return Vector::load(&slice[at..]).to_array();
    }
    std::array::from_fn(|i| {
        if at + i < slice.len() {
            slice[at + i]
        } else {
            padding
        }
    })
}

/// Writes those of `run` that fall inside the slice.
#[device]
pub fn store<T: Number, const N: usize>(slice: &mut [T], at: usize, run: [T; N], is_whole: bool) {
    if is_whole || at + N <= slice.len() {
        return Vector::from_array(run).store(&mut slice[at..]);
    }
    #[unroll]
    for i in 0..N {
        if at + i < slice.len() {
            slice[at + i] = run[i];
        }
    }
}
