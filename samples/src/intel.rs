//! Tests that Intel's GPU compiler takes every kernel of the samples.

#[allow(dead_code)]
#[path = "../../tests/support.rs"]
mod support;

use spirl::Target;

use crate::{bench, filter, histogram};

#[test]
fn every_kernel_compiles() {
    for target in [Target::dg2(), Target::pvc(), Target::bmg()] {
        for module in [
            bench::memory::copy::compile(&target),
            filter::convolve::compile(&target),
            histogram::count::compile(&target),
        ] {
            let module = module.unwrap();
            support::validate(&module);
            support::ocloc(&module, &target.name);
        }
    }
}
