//! Tests that Intel's GPU compiler takes the benchmark's own kernels.

use spirl::num::Minifloat;
use spirl_num::raw::{Format, Op};
use spirl_test_support::ocloc_on_each;

use crate::{memory, numbers};

#[test]
fn every_kernel_compiles() {
    ocloc_on_each(memory::copy::compile);
    ocloc_on_each(|target| numbers::round::compile(target, Minifloat::E4M3));
    ocloc_on_each(|target| numbers::encode::compile(target, Minifloat::E4M3));
    ocloc_on_each(|target| numbers::operate::compile(target, Op::Exp, Format::float(5, 10)));
}
