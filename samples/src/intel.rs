//! Tests that Intel's GPU compiler takes every kernel of the samples.

#[allow(dead_code)]
#[path = "../../tests/support.rs"]
mod support;

use crate::{bench, embed, filter, histogram, quantise};

#[test]
fn every_kernel_compiles() {
    support::ocloc_on_each(bench::memory::copy::compile);
    support::ocloc_on_each(filter::convolve::compile);
    support::ocloc_on_each(histogram::count::compile);
    support::ocloc_on_each(embed::square::compile);
    support::ocloc_on_each(embed::overrun::compile);
    let format = spirl::num::Minifloat::E4M3;
    support::ocloc_on_each(|target| quantise::measure::compile(target, quantise::Scheme::Blocks(format)));
    support::ocloc_on_each(|target| bench::numbers::round::compile(target, format));
    support::ocloc_on_each(|target| bench::numbers::encode::compile(target, format));
    let (op, format) = (spirl_num::raw::Op::Exp, spirl_num::raw::Format::float(5, 10));
    support::ocloc_on_each(|target| bench::numbers::operate::compile(target, op, format));
}
