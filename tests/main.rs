//! The test suite, by what each part proves. One binary, since each more costs a link.

mod compile_errors;
mod embedding;
mod examples;
mod faults;
mod float_maths;
mod gpus;
mod holes;
mod intel;
mod intrinsics;
mod kernels;
mod language;
mod launch;
mod level_zero;
mod manual;
mod numbers;
mod refusals;
mod regressions;
mod releases;
mod simulator;
mod snapshots;
mod specifications;
mod tensors;
mod tune;
