//! The compiler of spirl: typed tree -> IR -> passes -> SPIR-V. It knows no device, only a
//! `Target`. It is internal, apart from what `spirl` re-exports.
//!
//! [`Program`] drives it, and is the place to start reading. The modules, in the order in which a
//! kernel meets them:
//!
//! | Module | Job |
//! |---|---|
//! | `lower` | Runs the traced tree symbolically, and so makes IR |
//! | [`catalog`] | Says which instruction each intrinsic is, on which targets |
//! | [`ir`], `build` | The IR, and the builder through which all of it is written |
//! | `passes` | Optimise the IR, and fit it to a target and to the [`Facts`] of a launch |
//! | `workarounds` | Keep clear of drivers' faults |
//! | `spirv` | Emits the final IR |
//! | `module`, `export` | The result, a [`Module`], and the files that it can be saved as |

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
mod stack;
mod workarounds;

pub use error::{CompileError, CompileErrorKind, Fault, FaultKind, Trail, plain_fault};
pub use facts::Facts;
pub use module::{
    Argument, ArgumentLayout, HARMLESS_BYTES, MatrixPath, Module, ModuleInternals, Spill,
};
pub use program::Program;
