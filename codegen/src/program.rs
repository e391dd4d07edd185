//! The compiler's driver: trace, lower, run the passes, emit.

use spirl_targets::{Target, TargetInternals};
use spirl_trace::{Entry, Parameter};

use crate::{
    CompileError, Facts, Module,
    error::Result,
    facts::Relevance,
    ir::{Kernel, Location, Scope, Type, walk},
    lower, passes, spirv,
};

/// Tracing enters the frames of the user's functions, large arrays and all, and the lowering recurs
/// as deeply as calls and expressions nest. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 512 << 20;

/// A kernel lowered for a target, ready to be specialised on the facts of each launch.
#[derive(Debug)]
pub struct Program {
    kernel: Kernel,
    target: Target,
    relevance: Relevance,
    parameters: Vec<Parameter>,
}

pub(crate) fn with_large_stack<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("spirl compiler".into())
            .stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, work);
        let thread = thread.map_err(|error| {
            CompileError::limit(format!("cannot start the compiler's thread: {error}"))
        })?;
        thread
            .join()
            .unwrap_or_else(|_| Err(CompileError::internal("the compiler panicked")))
    })
}

impl Program {
    /// Traces and lowers a kernel.
    pub fn new(entry: &Entry, target: &Target) -> Result<Self> {
        with_large_stack(|| {
            let mut kernel = lower::lower(entry, target)?;
            passes::prepare(&mut kernel)?;
            let relevance = Relevance::new(&kernel);
            let parameters = (entry.parameters)();
            Ok(Self {
                relevance,
                parameters,
                kernel,
                target: target.clone(),
            })
        })
    }

    /// The invocations in a workgroup, on each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.kernel.workgroup
    }

    /// The facts that hold for a launch of `groups` workgroups. `words` has one entry for each
    /// parameter of the IR; a buffer's is its address.
    pub fn facts(&self, words: &[u64], groups: [u32; 3]) -> Facts {
        let invocations =
            [0, 1, 2].map(|axis| u64::from(groups[axis]) * u64::from(self.kernel.workgroup[axis]));
        let is_cut = [0, 1, 2].map(|axis| groups[axis] > self.target.limits.workgroup_count[axis]);
        self.relevance.facts(words, invocations, is_cut)
    }

    /// Runs the passes and the emitter.
    pub fn compile(&self, facts: &Facts) -> Result<Module> {
        with_large_stack(|| {
            let mut ir = self.kernel.clone();
            let matrix_path = passes::finish(&mut ir, facts, &self.target)?;
            check_shared(&ir, &self.target)?;
            let (words, layout) = spirv::emit(&ir, &self.target)?;
            let entry_point = spirv::entry_point(&ir, &self.target);
            let parameters = self.parameters.clone();
            let module = Module {
                entry_point,
                parameters,
                target: self.target.clone(),
                words,
                ir,
                layout,
                matrix_path,
            };
            module.dump().map(|()| module)
        })
    }
}

fn check_shared(kernel: &Kernel, target: &Target) -> Result<()> {
    let mut limit = target.limits.shared_bytes;
    let is_wide = |ty| matches!(ty, Type::Matrix(matrix) if matrix.scope == Scope::Workgroup);
    walk(&kernel.body, &mut |inst| {
        if inst.result.is_some_and(|result| is_wide(kernel.ty(result))) {
            limit = target
                .limits
                .shared_bytes
                .saturating_sub(target.quirks().matrix_shared_bytes);
        }
    });
    let total = kernel
        .shared
        .iter()
        .map(|shared| u64::from(shared.bytes))
        .sum::<u64>();
    let Some(largest) = kernel
        .shared
        .iter()
        .max_by_key(|shared| shared.bytes)
        .filter(|_| total > limit.into())
    else {
        return Ok(());
    };
    let has_ballot = kernel
        .shared
        .iter()
        .any(|shared| shared.at == Location::NONE);
    let note = if has_ballot {
        " (16 of them to end its barrier loops after a fault)"
    } else {
        ""
    };
    let message = format!(
        "`{}` needs {total} bytes of workgroup memory{note}, and {} has {limit}",
        kernel.name, target.name
    );
    Err(CompileError::limit(message).at(kernel.name, largest.at))
}
