//! Tests that Intel's GPU compiler takes every kernel of the samples.

use spirl_test_support::ocloc_on_each;

use crate::{embed, filter, histogram, quantise};

#[test]
fn every_kernel_compiles() {
    ocloc_on_each(filter::convolve::compile);
    ocloc_on_each(histogram::count::compile);
    ocloc_on_each(embed::square::compile);
    ocloc_on_each(embed::overrun::compile);
    let format = spirl::num::Minifloat::E4M3;
    ocloc_on_each(|target| quantise::measure::compile(target, quantise::Scheme::Blocks(format)));
}
