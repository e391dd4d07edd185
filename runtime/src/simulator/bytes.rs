//! The simulator's allocations.

use std::ops::{Deref, DerefMut};

use crate::{Error, Result};

/// A host that overcommits would grant much more, and kill the process once it was used.
const LARGEST_BUFFER: u64 = 4 << 30;

/// As much as any driver promises of memory that the host can see.
const ALIGNMENT: usize = 64;

/// Some bytes that start as zeros, and never move.
pub struct Bytes {
    padded: Vec<u8>,
    start: usize,
    pub is_pinned: bool,
}

impl Bytes {
    pub fn new(len: usize) -> Result<Self> {
        if len as u64 > LARGEST_BUFFER {
            return Err(Error::out_of_memory(
                len,
                format!("the simulator's largest buffer has {LARGEST_BUFFER}"),
            ));
        }
        let mut padded: Vec<u8> = bytemuck::try_zeroed_vec(len.saturating_add(ALIGNMENT))
            .map_err(|()| Error::out_of_memory(len, "the host has no room"))?;
        let start = padded.as_ptr().align_offset(ALIGNMENT);
        padded.truncate(start + len);
        Ok(Self {
            padded,
            start,
            is_pinned: false,
        })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.padded[self.start..]
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.padded[self.start..]
    }
}
