//! Tuned kernels, written against spirl's public interface alone.
//!
//! Each checks its sizes and strides against its buffers first. If they do not fit, it returns
//! [`spirl::Error::InvalidArgument`], which names them, and nothing runs.

mod attention;
mod check;
mod gather;
mod gemm;
mod keys;
mod machine;
pub mod packing;
mod quantised;
mod random;
mod reduce;
mod rows;
mod runs;
mod scan;
mod sort;
mod sparse;
pub mod tensor;
mod top_k;
mod transpose;
pub mod tune;

pub use attention::{Attention, Mask, Pair, Sequences, Unmasked};
pub use gather::gather;
pub use gemm::{Epilogue, Gate, Gemm, GemmInput, GemmOutput, GemmWeights, PackedWeights, SwiGlu};
pub use keys::SortKey;
pub use quantised::{Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, Quantised, Span, Words};
pub use random::Philox;
pub use reduce::reduce;
pub use rows::{layer_norm, rms_norm, softmax};
pub use scan::{ScanElement, exclusive_sum, inclusive_sum};
pub use sort::{sort, sort_descending, sort_pairs, sort_pairs_descending};
pub use sparse::SparseMatrix;
pub use top_k::top_k;
pub use transpose::Transpose;

/// The floats whose arithmetic the kernels do in `f32`: `f16`, `bf16` and `f32`.
pub trait Real: spirl::Float + GemmInput<Sum = f32> + GemmOutput<f32> {}

impl Real for spirl::f16 {}
impl Real for spirl::bf16 {}
impl Real for f32 {}
