//! Samples.
fn main() {}
