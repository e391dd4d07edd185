//! The kernels that one device has compiled, in two levels.
//!
//! An [`Instance`] is lowered once for each choice of generic arguments, `#[comptime]` values, and
//! what a `KernelParam` has made [`Known`].
//!
//! Each set of [`Facts`] that its launches have, such as alignments, then gets a [`Variant`], which
//! has been through the later passes and the driver.
//!
//! No lock is held while compiling. Threads that race to the same kernel each compile it, and the
//! first result stays.

use std::any::TypeId;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirl_codegen::{Facts, Module, ModuleInternals, Program};
use spirl_trace::{Entry, Fact, Known};

use super::spill::Spills;
use crate::backend::{Figures, Handle};
use crate::faults::Faults;
use crate::log::LogArguments;
use crate::{Device, Result, lock};

#[derive(Default)]
pub(crate) struct Cache {
    instances: Mutex<FxHashMap<TypeId, ByKey>>,
    /// Those of every instance, oldest first.
    variants: Mutex<Vec<Arc<Variant>>>,
}

/// The instances of one monomorphised kernel, by their [`key`].
type ByKey = FxHashMap<Vec<u64>, Arc<Instance>>;

/// The words of the `#[comptime]` values, and then two for each fact. Those values' own words say
/// where they end, so no two instances have one key.
fn key(entry: &Entry, known: &[Known]) -> SmallVec<[u64; 32]> {
    let mut key = SmallVec::from_slice(&entry.comptime);
    for &Known { word, fact } in known {
        let (kind, value) = match fact {
            Fact::Is(value) => (0, value),
            Fact::MultipleOf(factor) => (1, factor),
            Fact::Variant(index) => (2, index),
        };
        key.extend([u64::from(word) << 2 | kind, value]);
    }
    key
}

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
    /// Present if the device has no room for all its arguments.
    pub spills: Option<Spills>,
}

impl Cache {
    pub fn variants(&self) -> Vec<Arc<Variant>> {
        lock(&self.variants).clone()
    }

    pub(super) fn instance(
        &self,
        device: &Device,
        entry: &Entry,
        known: &[Known],
    ) -> Result<Arc<Instance>> {
        let key = key(entry, known);
        if let Some(instance) = lock(&self.instances)
            .get(&entry.id)
            .and_then(|by_key| by_key.get(&key[..]))
        {
            return Ok(instance.clone());
        }
        let mut entry = Entry {
            known: known.to_vec(),
            ..entry.clone()
        };
        // Each launch brings its own captures, so this one's must not be built in.
        for function in &mut entry.functions {
            if let Some(captures) = &mut function.callee.captures {
                captures.words = None;
            }
        }
        let instance = Arc::new(Instance {
            program: Program::new(&entry, device.target())?,
            variants: Mutex::default(),
        });
        let mut instances = lock(&self.instances);
        let by_key = instances.entry(entry.id).or_default();
        let first = by_key.entry(key.to_vec()).or_insert(instance);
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
                spills: Spills::of(&module),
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
