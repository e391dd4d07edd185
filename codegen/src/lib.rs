//! The compiler of spirl: typed tree -> IR -> passes -> SPIR-V. It knows no device, only a `Target`.
//!
//! Internal, apart from what `spirl` re-exports.

mod error;
pub mod ir;
mod module;
mod program;
mod spirv;

pub use error::{CompileError, CompileErrorKind, Fault, FaultKind, Trail};
pub use module::{ArgumentLayout, MatrixPath, Module};
pub use program::{Facts, Program};
