//! Takes a kernel through the compiler, in two steps.
//!
//! [`Program::new`] traces and lowers it, once for each target and set of `#[comptime]` values.
//! [`Program::compile`] runs the later passes and the emitter, once for each set of launch
//! [`Facts`].

use std::array;

use spirl_targets::{Target, TargetInternals};
use spirl_trace::{Entry, Parameter, WorkgroupSize};

use crate::{
    CompileError, Facts, Module,
    error::Result,
    facts::Relevance,
    ir::{Kernel, Location, Scope, Type, walk},
    lower, passes, spirv,
    stack::with_large_stack,
};

/// A kernel lowered for a target, ready to be specialised on the facts of each launch.
#[derive(Debug)]
pub struct Program {
    kernel: Kernel,
    target: Target,
    /// Which facts could change its code.
    relevance: Relevance,
    parameters: Vec<Parameter>,
}

impl Program {
    /// Traces and lowers a kernel.
    pub fn new(entry: &Entry, target: &Target) -> Result<Self> {
        with_large_stack(|| {
            let kernel = lower_with_tiles(entry, target)?;
            Self::prepare(kernel, (entry.parameters)(), target)
        })
    }

    /// Starts from IR, in place of the lowering. The fuzzer does.
    pub fn from_ir(kernel: Kernel, parameters: Vec<Parameter>, target: &Target) -> Result<Self> {
        with_large_stack(|| Self::prepare(kernel, parameters, target))
    }

    fn prepare(mut kernel: Kernel, parameters: Vec<Parameter>, target: &Target) -> Result<Self> {
        passes::prepare(&mut kernel)?;
        Ok(Self {
            relevance: Relevance::new(&kernel),
            parameters,
            kernel,
            target: target.clone(),
        })
    }

    /// The IR that each variant starts from.
    pub fn ir(&self) -> &Kernel {
        &self.kernel
    }

    /// The invocations in a workgroup, on each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.kernel.workgroup
    }

    /// The facts that hold for a launch of `groups` workgroups. `words` has one entry for each
    /// parameter of the IR; a buffer's is its address.
    pub fn facts(&self, words: &[u64], groups: [u32; 3]) -> Facts {
        let size = self.kernel.workgroup;
        let most_groups = self.target.limits.workgroup_count;
        let invocations = array::from_fn(|axis| u64::from(groups[axis]) * u64::from(size[axis]));
        let is_cut = array::from_fn(|axis| groups[axis] > most_groups[axis]);
        self.relevance.facts(words, invocations, is_cut)
    }

    /// Runs the passes and the emitter.
    pub fn compile(&self, facts: &Facts) -> Result<Module> {
        with_large_stack(|| {
            let mut ir = self.kernel.clone();
            let usable = lower::usable_part(&self.target, ir.dispatch);
            let matrix_path = passes::finish(&mut ir, facts, &usable)?;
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
            module.dump()?;
            Ok(module)
        })
    }
}

/// Lowers a kernel so that the `tiles` pass deals out its workgroup's matrices, unless the result
/// shows that the driver's own instructions would do better. It may also show that the tiles need a
/// larger workgroup.
fn lower_with_tiles(entry: &Entry, target: &Target) -> Result<Kernel> {
    let mut without_shapes = target.clone();
    without_shapes.workgroup_matrices.clear();
    let kernel = lower::lower(entry, &without_shapes)?;
    if passes::tiles::suits_the_driver(&kernel, target) {
        return lower::lower(entry, target);
    }
    if let WorkgroupSize::ForTiles(least) = entry.workgroup {
        let usable = lower::usable_part(&without_shapes, kernel.dispatch);
        let subgroups = passes::tiles::subgroups_for(&kernel, &usable) as usize;
        if subgroups > least {
            let larger = Entry {
                workgroup: WorkgroupSize::Subgroups(subgroups),
                ..entry.clone()
            };
            return lower::lower(&larger, &without_shapes);
        }
    }
    Ok(kernel)
}

/// Refuses a kernel that needs more workgroup memory than it can have, and points at its largest
/// allocation.
fn check_shared(kernel: &Kernel, target: &Target) -> Result<()> {
    let Some(largest) = kernel.shared.iter().max_by_key(|shared| shared.bytes) else {
        return Ok(());
    };
    let mut limit = target.limits.shared_bytes;
    if has_workgroup_matrices(kernel) {
        limit = limit.saturating_sub(target.quirks().matrix_shared_bytes);
    }
    let mut total = 0;
    let mut note = "";
    for shared in &kernel.shared {
        total += u64::from(shared.bytes);
        // The one allocation that is not in the source is where a workgroup votes.
        if shared.at == Location::NONE {
            note = " (16 of them to end its barrier loops after a fault)";
        }
    }
    if total <= limit.into() {
        return Ok(());
    }
    let message = format!(
        "`{}` needs {total} bytes of workgroup memory{note}, and {} has {limit}",
        kernel.name, target.name
    );
    Err(CompileError::limit(message).at(kernel.name, largest.at))
}

fn has_workgroup_matrices(kernel: &Kernel) -> bool {
    let mut found = false;
    walk(&kernel.body, &mut |inst| {
        if let Some(result) = inst.result
            && let Type::Matrix(matrix) = kernel.ty(result)
        {
            found |= matrix.scope == Scope::Workgroup;
        }
    });
    found
}
