//! Checks the results of sorting and selection, in full.

use anyhow::{Result, ensure};

/// A sum that does not depend on the order of the pairs, and changes if any pair does.
fn fingerprint(pairs: impl Iterator<Item = (f32, u64)>) -> u64 {
    let scramble = |(key, index): (f32, u64)| {
        fastrand::Rng::with_seed(index.rotate_left(32) ^ u64::from(key.to_bits())).u64(..)
    };
    pairs.map(scramble).fold(0, u64::wrapping_add)
}

/// `keys` must be those of `input` in ascending order. Beside each, `indices` has `words`
/// little-endian words, which may be none, of the position that a stable sort takes it from.
pub fn check_sorted(input: &[f32], keys: &[f32], indices: &[u32], words: usize) -> Result<()> {
    let index = |at: usize| {
        let from_highest = indices[at * words..][..words].iter().rev();
        from_highest.fold(0, |index, &word| index << 32 | u64::from(word))
    };
    let found = || keys.iter().enumerate().map(|(at, &key)| (key, index(at)));
    ensure!(
        found().is_sorted_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)).is_le()),
        "wrong result: the keys, or the indices of equal keys, are out of order"
    );
    let positions = (0..).map(|at| if words == 0 { 0 } else { at });
    ensure!(
        fingerprint(found()) == fingerprint(input.iter().copied().zip(positions)),
        "wrong result: the keys and their indices are not those of the input"
    );
    Ok(())
}

/// `found` must be the positions of the greatest of `row`, with the earlier of a tie first.
pub fn check_greatest(row: &[f32], found: &[u32]) -> Result<()> {
    let mut expected: Vec<_> = (0..row.len() as u32).collect();
    expected.sort_by(|&a, &b| row[b as usize].total_cmp(&row[a as usize]));
    expected.truncate(found.len());
    ensure!(
        found == expected,
        "wrong result: {found:?}, not {expected:?}"
    );
    Ok(())
}
