//! The compiler's driver.

use spirl_trace::{Entry, Target};

use crate::{CompileError, Module, error::Result};

/// What one launch's arguments let the compiler assume. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {}

/// A kernel lowered for a target, ready to be specialised on the facts of each launch.
#[derive(Debug)]
pub struct Program {}

impl Program {
    /// Traces and lowers a kernel.
    pub fn new(_entry: &Entry, _target: &Target) -> Result<Self> {
        Err(CompileError::internal("no front end"))
    }

    /// The invocations in a workgroup, on each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        [1; 3]
    }

    /// The facts that hold for a launch of `groups` workgroups. `words` has one entry for each parameter of the IR;
    /// a buffer's is its address.
    pub fn facts(&self, _words: &[u64], _groups: [u32; 3]) -> Facts {
        Facts {}
    }

    /// Runs the passes and the emitter.
    pub fn compile(&self, _facts: &Facts) -> Result<Module> {
        Err(CompileError::internal("no front end"))
    }
}
