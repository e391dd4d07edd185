//! Tuned kernels, written in spirl against its public interface alone.

mod gemm;

pub use gemm::{Gemm, GemmError, GemmInput, GemmOutput};
