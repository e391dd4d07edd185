//! The buffers that hold the arguments which a device has no room to pass directly.
//!
//! A buffer is never changed once it is made, so launches in flight and recordings can share it.
//! Making one costs an allocation and a transfer. The words that spill are lengths and plain
//! values, which a loop seldom varies, so a module keeps its last few buffers.

use std::collections::VecDeque;
use std::sync::Mutex;

use spirl_codegen::{Module, ModuleInternals};

use crate::backend::{Access, Allocated, Backend, Binding};
use crate::packing::Packing;
use crate::{Result, lock};

/// The most buffers that a module keeps.
const KEPT: usize = 8;

/// The spilled arguments of one module's recent launches.
pub(crate) struct Spills {
    packing: Packing,
    /// The newest first.
    recent: Mutex<VecDeque<Spilled>>,
}

struct Spilled {
    contents: Vec<u8>,
    buffer: Allocated,
}

impl Spills {
    /// `None` if the module has room for all its arguments.
    pub fn of(module: &Module) -> Option<Self> {
        Some(Self {
            packing: Packing::of_spill(module.layout().spill.as_ref()?),
            recent: Mutex::default(),
        })
    }

    /// A buffer that holds `contents`.
    fn buffer(&self, backend: &dyn Backend, contents: &[u8]) -> Result<Allocated> {
        let is_same = |known: &&Spilled| known.contents == contents;
        if let Some(known) = lock(&self.recent).iter().find(is_same) {
            return Ok(known.buffer.clone());
        }
        let buffer = backend.upload(contents)?;
        let mut recent = lock(&self.recent);
        recent.truncate(KEPT - 1);
        recent.push_front(Spilled {
            contents: contents.to_vec(),
            buffer: buffer.clone(),
        });
        Ok(buffer)
    }
}

/// Calls `start` with the words and the slices of a dispatch: those given, and after them the
/// buffer of spilled arguments if the module has one.
pub(super) fn with_spill(
    spills: Option<&Spills>,
    backend: &dyn Backend,
    words: &[u64],
    slices: &[Binding<'_>],
    start: impl FnOnce(&[u64], &[Binding<'_>]) -> Result<()>,
) -> Result<()> {
    let Some(spills) = spills else {
        return start(words, slices);
    };
    let contents = spills.packing.pack(words, None);
    let buffer = spills.buffer(backend, &contents)?;
    let binding = Binding {
        memory: &buffer.memory,
        start: 0,
        bytes: contents.len(),
        access: Access::Read,
    };
    start(
        &[words, &[buffer.address]].concat(),
        &[slices, &[binding]].concat(),
    )
}
