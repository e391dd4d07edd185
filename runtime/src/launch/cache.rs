//! The kernels that one device has compiled, in two levels.
//!
//! An [`Instance`] is lowered once for each choice of generic arguments and `#[comptime]` values.
//! Each set of [`Facts`] that its launches have, such as alignments, then gets a [`Variant`], which
//! has been through the later passes and the driver.
//!
//! No lock is held while compiling. Threads that race to the same kernel each compile it, and the
//! first result stays.

use std::any::TypeId;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use spirl_codegen::{Facts, Module, ModuleInternals, Program};
use spirl_trace::Entry;

use crate::backend::{Figures, Handle};
use crate::faults::Faults;
use crate::log::LogArguments;
use crate::{Device, Result, lock};

#[derive(Default)]
pub(crate) struct Cache {
    instances: Mutex<FxHashMap<TypeId, ByComptime>>,
    /// Those of every instance, oldest first.
    variants: Mutex<Vec<Arc<Variant>>>,
}

/// The instances of one monomorphised kernel, by the words of their `#[comptime]` values.
type ByComptime = FxHashMap<Vec<u64>, Arc<Instance>>;

/// A kernel with its generic arguments and `#[comptime]` values chosen.
pub(super) struct Instance {
    pub program: Program,
    variants: Mutex<FxHashMap<Facts, Arc<Variant>>>,
}

/// An [`Instance`] specialised on the facts of a launch.
pub(crate) struct Variant {
    pub module: Arc<Module>,
    pub pipeline: Handle,
    pub statistics: OnceLock<Result<Figures>>,
    /// Present if the kernel prints.
    pub log: Option<LogArguments>,
    pub faults: Faults,
}

impl Cache {
    pub fn variants(&self) -> Vec<Arc<Variant>> {
        lock(&self.variants).clone()
    }

    pub(super) fn instance(&self, device: &Device, entry: &Entry) -> Result<Arc<Instance>> {
        if let Some(instance) = lock(&self.instances)
            .get(&entry.id)
            .and_then(|known| known.get(&entry.comptime))
        {
            return Ok(instance.clone());
        }
        let instance = Arc::new(Instance {
            program: Program::new(entry, device.target())?,
            variants: Mutex::default(),
        });
        let mut instances = lock(&self.instances);
        let known = instances.entry(entry.id).or_default();
        let first = known.entry(entry.comptime.clone()).or_insert(instance);
        Ok(first.clone())
    }

    pub(super) fn variant(
        &self,
        device: &Device,
        instance: &Instance,
        facts: Facts,
    ) -> Result<Arc<Variant>> {
        if let Some(variant) = lock(&instance.variants).get(&facts) {
            return Ok(variant.clone());
        }
        let module = Arc::new(instance.program.compile(&facts)?);
        tracing::debug!(
            kernel = module.ir().name,
            ?facts,
            words = module.words().len(),
            "compiled a kernel"
        );
        let pipeline = device.backend().load(&module)?;
        let log = device
            .log()
            .register(device.backend(), &module.ir().prints)?;
        let faults = device.backend().faults_of(&module);
        let mut variants = lock(&instance.variants);
        let variant = variants.entry(facts).or_insert_with(|| {
            let variant = Arc::new(Variant {
                module,
                pipeline,
                statistics: OnceLock::new(),
                log,
                faults,
            });
            lock(&self.variants).push(variant.clone());
            variant
        });
        Ok(variant.clone())
    }
}
