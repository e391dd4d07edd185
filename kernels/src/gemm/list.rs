//! The check of a batch whose products are listed.

use std::collections::BTreeMap;

use spirl::Result;

use crate::check;

/// No two `C`s of a list may share an element. They may lie side by side within the same rows.
pub(super) fn check_apart(
    list: &[[usize; 3]],
    [rows, columns]: [usize; 2],
    stride: usize,
) -> Result<()> {
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let extent = check::extent(&[(rows, stride), (columns, 1)]);
    let mut starts: Vec<_> = list.iter().map(|starts| starts[2]).zip(0usize..).collect();
    starts.sort_unstable();
    // The entries that reach as far as the present start, by their first columns. They are apart
    // from each other, so only the nearest on either side can touch the present one.
    let mut reaching = BTreeMap::new();
    let mut passed = 0;
    for &(start, entry) in &starts {
        while (start - starts[passed].0) as u128 >= extent {
            reaching.remove(&(starts[passed].0 % stride));
            passed += 1;
        }
        let column = start % stride;
        // A row's end is next to the following row's start.
        let left = reaching
            .range(..column)
            .next_back()
            .or(reaching.last_key_value());
        let right = reaching
            .range(column..)
            .next()
            .or(reaching.first_key_value());
        for (other_column, other) in left.into_iter().chain(right) {
            if !(columns..=stride - columns).contains(&column.abs_diff(*other_column)) {
                return check::invalid(format!(
                    "the Cs of entries {other} and {entry} would overwrite each other"
                ));
            }
        }
        reaching.insert(column, entry);
    }
    Ok(())
}
