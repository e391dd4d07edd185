//! The bytes of buffers and of workgroup memory.
//!
//! Writes go to copies of the pages that they touch. So threads share no mutable memory, and a
//! launch can be run again.

use crate::pages::Pages;
use crate::program::{Program, Region};
use crate::{ALIGNMENT, Argument};

/// A multiple of the widest scalar access, so that none crosses from one page to the next.
const PAGE: usize = 1024;

/// The pages of a region that have been written.
pub type Changes = Pages<u8, PAGE>;

/// The bytes of one region. Accesses must have been checked against its bounds.
pub struct Bytes<'a> {
    /// From the 16-byte boundary at or before its start, as the launch found it.
    original: &'a [u8],
    /// The distance from that boundary to its start.
    skew: usize,
    changes: Changes,
}

impl<'a> Bytes<'a> {
    /// The region of one argument. That of a scalar is empty.
    fn of_argument(region: &Region, argument: Argument, allocations: &[&'a [u8]]) -> Self {
        let original = match argument {
            Argument::Slice {
                memory,
                start,
                bytes,
            } if bytes > 0 => &allocations[memory][start - region.skew..start + bytes],
            _ => &[],
        };
        let writable_bytes = if region.is_writable {
            original.len()
        } else {
            0
        };
        Self {
            original,
            skew: region.skew,
            changes: Pages::new(writable_bytes),
        }
    }

    /// The present bytes from a position onwards, to at least the end of its page or of the region.
    #[inline(always)]
    fn starting_at(&self, at: usize) -> &[u8] {
        match self.changes.page(at / PAGE) {
            Some(page) => &page[at % PAGE..],
            None => &self.original[at..],
        }
    }

    /// Takes over what another thread wrote. No two threads change the same byte unless they race.
    fn absorb(&mut self, other: Self) {
        self.changes.absorb(other.changes, |number, ours, theirs| {
            let original = &self.original[number * PAGE..];
            for ((byte, &new), &old) in ours.iter_mut().zip(theirs).zip(original) {
                *byte = if new == old { *byte } else { new };
            }
        });
    }

    /// Reads a value that is aligned to its size.
    #[inline(always)]
    pub fn read<const N: usize>(&self, offset: u64) -> [u8; N] {
        let at = self.skew + offset as usize;
        let bytes = self.starting_at(at);
        *bytes.first_chunk().expect("the access has been checked")
    }

    /// Writes a value that is aligned to its size.
    #[inline(always)]
    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        let at = self.skew + offset as usize;
        let original = self.original;
        let page = self.changes.page_mut(at / PAGE, |page| {
            let old = &original[at / PAGE * PAGE..];
            let len = old.len().min(PAGE);
            page[..len].copy_from_slice(&old[..len]);
        });
        page[at % PAGE..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Reads any run of bytes.
    pub fn read_run(&self, offset: u64, mut bytes: &mut [u8]) {
        let mut at = self.skew + offset as usize;
        while !bytes.is_empty() {
            let len = bytes.len().min(PAGE - at % PAGE);
            let (part, rest) = bytes.split_at_mut(len);
            part.copy_from_slice(&self.starting_at(at)[..len]);
            bytes = rest;
            at += len;
        }
    }

    /// Writes any run of bytes.
    pub fn write_run(&mut self, mut offset: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let at = self.skew + offset as usize;
            let (part, rest) = bytes.split_at(bytes.len().min(PAGE - at % PAGE));
            self.write(offset, part);
            bytes = rest;
            offset += part.len() as u64;
        }
    }
}

/// Everything that a region can name, for one thread.
pub struct Memory<'a> {
    program: &'a Program<'a>,
    /// By [`Program::instance`].
    pub instances: Vec<Bytes<'a>>,
}

impl<'a> Memory<'a> {
    /// The buffers of a launch.
    pub fn new(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Self {
        let buffers = program.regions.iter().zip(program.arguments);
        let instances = buffers
            .map(|(region, &argument)| Bytes::of_argument(region, argument, allocations))
            .collect();
        Self { program, instances }
    }

    /// Gives the workgroup in a slot memory that is full of junk.
    pub fn start(&mut self, slot: usize) {
        for (index, region) in self.program.shared_regions() {
            let bytes = Bytes {
                original: &self.program.junk[..region.len],
                skew: 0,
                changes: Pages::new(region.len),
            };
            match self.instances.get_mut(self.program.instance(index, slot)) {
                Some(old) => *old = bytes,
                None => self.instances.push(bytes),
            }
        }
    }

    /// Takes over what another thread wrote to the buffers.
    pub fn absorb(&mut self, other: Self) {
        let buffers = &mut self.instances[..self.program.arguments.len()];
        for (ours, theirs) in buffers.iter_mut().zip(other.instances) {
            ours.absorb(theirs);
        }
    }

    /// What was written to each argument.
    pub fn into_changes(self) -> Vec<Changes> {
        self.instances
            .into_iter()
            .take(self.program.arguments.len())
            .map(|bytes| bytes.changes)
            .collect()
    }
}

/// Writes a launch's changes to its allocations.
///
/// Two tensors may interleave, and then each one's pages hold the other's old bytes. So every page
/// is compared with the allocation before any is written, and only its differences are applied.
pub fn commit(mut changes: Vec<Changes>, arguments: &[Argument], allocations: &mut [&mut [u8]]) {
    let mut differences = Vec::new();
    for (changes, argument) in changes.iter_mut().zip(arguments) {
        let Argument::Slice {
            memory,
            start,
            bytes,
        } = *argument
        else {
            continue;
        };
        for (number, page) in changes.iter_mut() {
            // Pages count from the boundary before the slice, so the first and the last stick out.
            let first = start / ALIGNMENT * ALIGNMENT + number * PAGE;
            let range = first.max(start)..(first + PAGE).min(start + bytes);
            let flips = &mut page[range.start - first..range.end - first];
            flip(flips, &allocations[memory][range.clone()]);
            differences.push((memory, range, flips));
        }
    }
    for (memory, range, flips) in differences {
        flip(&mut allocations[memory][range], flips);
    }
}

fn flip(bytes: &mut [u8], flips: &[u8]) {
    for (byte, flips) in bytes.iter_mut().zip(flips) {
        *byte ^= flips;
    }
}
