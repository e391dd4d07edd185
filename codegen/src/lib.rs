//! The compiler of spirl: typed tree -> IR -> passes -> SPIR-V. It knows no device, only a
//! `Target`.
//!
//! Internal, apart from what `spirl` re-exports.

mod build;
pub mod catalog;
mod error;
mod export;
mod facts;
pub mod ir;
pub mod log;
mod lower;
mod module;
mod passes;
mod program;
mod spirv;

pub use error::{CompileError, CompileErrorKind, Fault, FaultKind, Trail};
pub use facts::Facts;
pub use module::{Argument, ArgumentLayout, HARMLESS_BYTES, MatrixPath, Module, ModuleInternals};
pub use program::Program;
