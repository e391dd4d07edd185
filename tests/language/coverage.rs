//! Checks that the cases leave out no row of the table of std.

use spirl::__private::stdlib::{StdFn, rows};
use spirl_test_support::Callees;

use super::oracle::Compared;

/// A row is one method of one family of types, so `u32::min` does not count for `f32::min`. The
/// results of float maths are not exact, and `float_maths.rs` has the same check for those.
#[test]
fn each_row_is_called_by_a_case_that_is_compared_with_the_host() {
    let called = Callees::of(inventory::iter::<Compared>().map(|case| case.0)).std;
    let exact = rows()
        .map(|row| row.function)
        .filter(|function| !matches!(function, StdFn::Maths(_)));
    let missing: Vec<_> = exact.filter(|it| !called.contains(it)).collect();
    assert!(missing.is_empty(), "no case calls {missing:?}");
}
