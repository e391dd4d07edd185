//! The test suite, by what each part proves. One binary, since each more costs a link.

mod examples;
mod faults;
mod float_maths;
mod gemm;
mod language;
mod launch;
mod matrices;
mod regressions;
mod snapshots;
mod support;
