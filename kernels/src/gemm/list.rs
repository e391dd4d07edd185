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

#[cfg(test)]
mod tests {
    use super::*;

    const STARTS: usize = 14;

    /// Whether no element is marked twice.
    fn are_apart(starts: [usize; 3], [rows, columns]: [usize; 2], stride: usize) -> bool {
        let mut marks = vec![0; STARTS + rows * stride];
        for start in starts {
            for at in 0..rows * columns {
                marks[start + at / columns * stride + at % columns] += 1;
            }
        }
        marks.iter().all(|&count| count < 2)
    }

    #[test]
    fn the_check_agrees_with_marking_every_element() {
        for shape in [[0, 2], [1, 1], [1, 3], [2, 1], [2, 2], [3, 2]] {
            for stride in shape[1]..8 {
                for all in 0..STARTS.pow(3) {
                    let starts = [0, 1, 2].map(|digit| all / STARTS.pow(digit) % STARTS);
                    let list = starts.map(|start| [0, 0, start]);
                    assert_eq!(
                        check_apart(&list, shape, stride).is_ok(),
                        are_apart(starts, shape, stride),
                        "{starts:?} of {shape:?} by {stride}"
                    );
                }
            }
        }
    }
}
