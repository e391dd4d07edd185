//! Tuned kernels, written in spirl against its public interface alone.

mod gemm;
pub mod tune;

pub use gemm::{Gemm, GemmError, GemmInput, GemmOutput};
