//! The record of a buffer's use, from which barriers and lifetimes follow.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::backend::Access;

/// When a buffer was last used. An epoch is the stretch between two barriers; epochs and batches
/// count from 1.
///
/// The fields change only under the stream's lock, and are atomic just so that buffers can be
/// shared.
#[derive(Default)]
pub(crate) struct History {
    read_epoch: AtomicU64,
    write_epoch: AtomicU64,
    batch: AtomicU64,
    write_batch: AtomicU64,
}

impl History {
    /// Whether one more use in this epoch would race with an earlier one.
    pub fn conflicts(&self, epoch: u64, access: Access) -> bool {
        self.write_epoch.load(Relaxed) == epoch
            || (access.is_write() && self.read_epoch.load(Relaxed) == epoch)
    }

    /// Records a use in this epoch, by a command of this batch.
    pub fn note(&self, epoch: u64, access: Access, batch: u64) {
        match access {
            Access::Read => self.read_epoch.store(epoch, Relaxed),
            Access::Write => {
                self.write_epoch.store(epoch, Relaxed);
                self.write_batch.store(batch, Relaxed);
            }
        }
        self.batch.store(batch, Relaxed);
    }

    /// The last batch that a use on another queue must follow, or zero.
    pub fn last_conflict(&self, access: Access) -> u64 {
        match access {
            Access::Read => self.write_batch.load(Relaxed),
            Access::Write => self.batch(),
        }
    }

    /// The last batch that uses the buffer.
    pub fn batch(&self) -> u64 {
        self.batch.load(Relaxed)
    }
}
