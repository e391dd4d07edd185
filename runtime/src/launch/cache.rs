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
//!
//! A `#[comptime]` value can differ at every launch, so a kernel keeps only its last
//! [`MOST_INSTANCES`]. Work in flight and recordings hold the pipelines that they need.

use std::any::TypeId;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirl_codegen::{Facts, Module, ModuleInternals, Program};
use spirl_trace::{Entry, Fact, Known};

use super::spill::Spills;
use crate::backend::{Figures, Handle};
use crate::faults::Faults;
use crate::log::LogArguments;
use crate::{Device, Result, lock};

const MOST_INSTANCES: usize = 256;

#[derive(Default)]
pub(crate) struct Cache {
    instances: Mutex<FxHashMap<TypeId, Instances>>,
    /// Those of every instance, oldest first.
    variants: Mutex<Vec<Weak<Variant>>>,
}

/// The instances of one monomorphised kernel.
#[derive(Default)]
struct Instances {
    by_key: FxHashMap<Vec<u64>, Kept>,
    /// Counts the times that any has been asked for.
    clock: u64,
}

struct Kept {
    instance: Arc<Instance>,
    last_used: u64,
}

impl Instances {
    /// The instance with this [`key`].
    fn get(&mut self, key: &[u64]) -> Option<Arc<Instance>> {
        let kept = self.by_key.get_mut(key)?;
        self.clock += 1;
        kept.last_used = self.clock;
        Some(kept.instance.clone())
    }

    /// Adds an instance, and returns the one that has had to make room for it.
    fn insert(&mut self, key: &[u64], instance: Arc<Instance>) -> Option<Kept> {
        self.clock += 1;
        let last_used = self.clock;
        self.by_key.insert(
            key.to_vec(),
            Kept {
                instance,
                last_used,
            },
        );
        if self.by_key.len() <= MOST_INSTANCES {
            return None;
        }
        let (oldest, _) = self.by_key.iter().min_by_key(|(_, kept)| kept.last_used)?;
        self.by_key.remove(&oldest.clone())
    }
}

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
pub(crate) struct Instance {
    pub program: Program,
    /// Its part in a [`Device::code_digest`].
    pub digest: OnceLock<u64>,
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
        lock(&self.variants)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    pub(super) fn instance(
        &self,
        device: &Device,
        entry: &Entry,
        known: &[Known],
    ) -> Result<Arc<Instance>> {
        // Most kernels have no facts, and then the key need not be built.
        let built;
        let key = if known.is_empty() {
            &entry.comptime[..]
        } else {
            built = key(entry, known);
            &built[..]
        };
        if let Some(instances) = lock(&self.instances).get_mut(&entry.id)
            && let Some(instance) = instances.get(key)
        {
            return Ok(instance);
        }
        self.lower(device, entry, known, key)
    }

    #[cold]
    fn lower(
        &self,
        device: &Device,
        entry: &Entry,
        known: &[Known],
        key: &[u64],
    ) -> Result<Arc<Instance>> {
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
            digest: OnceLock::new(),
            variants: Mutex::default(),
        });
        let mut kernels = lock(&self.instances);
        let instances = kernels.entry(entry.id).or_default();
        if let Some(first) = instances.get(key) {
            return Ok(first);
        }
        let evicted = instances.insert(key, instance.clone());
        // Destroying its pipelines is the driver's work, which need not hold up other launches.
        drop(kernels);
        if let Some(evicted) = evicted {
            drop(evicted);
            lock(&self.variants).retain(|variant| variant.strong_count() > 0);
        }
        Ok(instance)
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
            lock(&self.variants).push(Arc::downgrade(&variant));
            variant
        });
        Ok(variant.clone())
    }
}
