//! A digest of the code that some launches run, by which a tuner knows that a kernel has changed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use spirl_codegen::{Facts, Program};

use super::Instance;
use crate::{Device, Result};

thread_local! {
    /// The kernels that this thread has launched within each call of [`Device::code_digest`] that
    /// is under way, the innermost last.
    static LAUNCHED: RefCell<Vec<Vec<Arc<Instance>>>> = const { RefCell::new(Vec::new()) };
}

/// Keeps an entry in [`LAUNCHED`] until it is dropped, which a panic also does.
struct Watch;

impl Watch {
    fn start() -> Self {
        LAUNCHED.with_borrow_mut(|calls| calls.push(Vec::new()));
        Self
    }

    fn launched(&self) -> Vec<Arc<Instance>> {
        LAUNCHED.with_borrow(|calls| calls.last().cloned().unwrap_or_default())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        LAUNCHED.with_borrow_mut(Vec::pop);
    }
}

/// Tells any [`Device::code_digest`] on this thread that these kernels are launched.
pub(crate) fn note_launches<'a>(instances: impl Iterator<Item = &'a Arc<Instance>> + Clone) {
    // A destructor may launch while its thread ends.
    _ = LAUNCHED.try_with(|calls| {
        for launched in calls.borrow_mut().iter_mut() {
            launched.extend(instances.clone().cloned());
        }
    });
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The module is compiled for no facts, so that a launch's sizes and addresses make no difference.
fn digest(program: &Program) -> u64 {
    match program.compile(&Facts::default()) {
        Ok(module) => hash(module.words()),
        // It may fit the device only thanks to its launches' facts.
        Err(_) => hash(program.ir().to_string()),
    }
}

impl Device {
    /// Runs `work`, and gives a digest of the kernels that it launches, records or replays from this
    /// thread. The first call that meets a kernel compiles it to SPIR-V once more.
    ///
    /// The digest follows the kernels' SPIR-V, so it changes with their code, with their generic and
    /// `#[comptime]` arguments, with the target, and perhaps with the version of spirl or of Rust.
    /// It does not change with their order, their grids, or their slices and numbers.
    ///
    /// ```
    /// use spirl::prelude::*;
    ///
    /// #[kernel(workgroup = 1)]
    /// fn scale(#[comptime] factor: u32, offset: u32, x: &mut [u32]) {
    ///     x[0] = x[0] * factor + offset;
    /// }
    ///
    /// let device = Device::best()?;
    /// let mut x = device.upload(&[1])?;
    /// let mut digest = |factor, offset| {
    ///     Device::code_digest(|| scale::launch(&device, Grid::threads(1), factor, offset, &mut x))
    /// };
    /// assert_eq!(digest(3, 0)?, digest(3, 1)?);
    /// assert_ne!(digest(3, 0)?, digest(5, 0)?);
    /// # Ok::<(), spirl::Error>(())
    /// ```
    pub fn code_digest(work: impl FnOnce() -> Result<()>) -> Result<u64> {
        let watch = Watch::start();
        work()?;
        Ok(digest_of_all(&watch.launched()))
    }
}

fn digest_of_all(instances: &[Arc<Instance>]) -> u64 {
    let each =
        |instance: &Arc<Instance>| *instance.digest.get_or_init(|| digest(&instance.program));
    hash(instances.iter().map(each).collect::<BTreeSet<_>>())
}
