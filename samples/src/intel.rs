//! Tests that Intel's GPU compiler takes every kernel of the samples.

#[allow(dead_code)]
#[path = "../../tests/support.rs"]
mod support;

use crate::{bench, filter, histogram};

#[test]
fn every_kernel_compiles() {
    support::ocloc_on_each(bench::memory::copy::compile);
    support::ocloc_on_each(filter::convolve::compile);
    support::ocloc_on_each(histogram::count::compile);
}
