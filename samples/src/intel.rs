//! Tests that Intel's GPU compiler takes every kernel of the samples.

use spirl_test_support::ocloc_on_each;

use crate::{bench, embed, filter, histogram, quantise};

#[test]
fn every_kernel_compiles() {
    ocloc_on_each(bench::memory::copy::compile);
    ocloc_on_each(filter::convolve::compile);
    ocloc_on_each(histogram::count::compile);
    ocloc_on_each(embed::square::compile);
    ocloc_on_each(embed::overrun::compile);
    let format = spirl::num::Minifloat::E4M3;
    ocloc_on_each(|target| quantise::measure::compile(target, quantise::Scheme::Blocks(format)));
    ocloc_on_each(|target| bench::numbers::round::compile(target, format));
    ocloc_on_each(|target| bench::numbers::encode::compile(target, format));
    let op = spirl_num::raw::Op::Exp;
    let format = spirl_num::raw::Format::float(5, 10);
    ocloc_on_each(|target| bench::numbers::operate::compile(target, op, format));
}
