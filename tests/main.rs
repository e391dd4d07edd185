//! The test suite, by what each part proves. One binary, since each more costs a link.

mod examples;
mod gemm;
mod regressions;
mod support;
