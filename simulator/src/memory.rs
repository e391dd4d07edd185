//! The bytes of buffers and of workgroup memory.
//!
//! Writes go to copies of the pages that they touch. So threads share no mutable memory, and a
//! launch can be run again.

use spirl_codegen::ir::Root;

use crate::Argument;
use crate::pages::Pages;
use crate::program::Program;

/// A multiple of the widest scalar access, so that none crosses from one page to the next.
const PAGE: usize = 1024;

/// The pages of a region that have been written.
pub type Changes = Pages<u8, PAGE>;

/// The bytes of one [`Root`]. Accesses must have been checked against its bounds.
pub struct Bytes<'a> {
    /// From the 16-byte boundary at or before its start, as the launch found it.
    original: &'a [u8],
    /// The distance from that boundary to its start.
    skew: usize,
    changes: Changes,
}

impl Bytes<'_> {
    /// Reads a value that is aligned to its size.
    #[inline(always)]
    pub fn read<const N: usize>(&self, offset: u64) -> [u8; N] {
        let at = self.skew + offset as usize;
        let bytes = self
            .changes
            .page(at / PAGE)
            .map_or_else(|| &self.original[at..], |page| &page[at % PAGE..]);
        *bytes.first_chunk().expect("the access has been checked")
    }

    /// Writes a value that is aligned to its size.
    #[inline(always)]
    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        let at = self.skew + offset as usize;
        let original = self.original;
        let page = self.changes.page_mut(at / PAGE, |page| {
            let old = &original[at / PAGE * PAGE..];
            page[..old.len().min(PAGE)].copy_from_slice(&old[..old.len().min(PAGE)]);
        });
        page[at % PAGE..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Reads any run of bytes.
    pub fn read_run(&self, offset: u64, mut bytes: &mut [u8]) {
        let mut at = self.skew + offset as usize;
        while let Some(part @ [_, ..]) = bytes.split_off_mut(..bytes.len().min(PAGE - at % PAGE)) {
            let source = self
                .changes
                .page(at / PAGE)
                .map_or_else(|| &self.original[at..], |page| &page[at % PAGE..]);
            part.copy_from_slice(&source[..part.len()]);
            at += part.len();
        }
    }

    /// Writes any run of bytes.
    pub fn write_run(&mut self, mut offset: u64, mut bytes: &[u8]) {
        while let Some(part @ [_, ..]) =
            bytes.split_off(..bytes.len().min(PAGE - (self.skew + offset as usize) % PAGE))
        {
            self.write(offset, part);
            offset += part.len() as u64;
        }
    }
}

/// Everything that a [`Root`] can name, for one thread.
pub struct Memory<'a> {
    program: &'a Program<'a>,
    /// By [`Program::instance`].
    pub instances: Vec<Bytes<'a>>,
}

impl<'a> Memory<'a> {
    /// The buffers of a launch.
    pub fn new(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Self {
        let buffer = |(region, argument): (&crate::program::Region, &Argument)| {
            let original = match *argument {
                Argument::Slice {
                    memory,
                    start,
                    bytes: bytes @ 1..,
                } => &allocations[memory][start - region.skew..start + bytes],
                _ => &[],
            };
            Bytes {
                original,
                skew: region.skew,
                changes: Pages::new(if region.is_writable {
                    original.len()
                } else {
                    0
                }),
            }
        };
        Self {
            program,
            instances: program
                .regions
                .iter()
                .zip(program.arguments)
                .map(buffer)
                .collect(),
        }
    }

    /// Gives the workgroup in a slot memory that is full of junk.
    pub fn start(&mut self, slot: usize) {
        let shared = self
            .program
            .regions
            .iter()
            .enumerate()
            .filter(|(_, region)| matches!(region.root, Root::Shared(_)));
        for (index, region) in shared {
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
        for (ours, theirs) in self
            .instances
            .iter_mut()
            .zip(other.instances)
            .take(self.program.arguments.len())
        {
            ours.changes.absorb(theirs.changes, |number, page, theirs| {
                for ((byte, &new), &old) in page
                    .iter_mut()
                    .zip(theirs)
                    .zip(&ours.original[number * PAGE..])
                {
                    *byte = if new == old { *byte } else { new };
                }
            });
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
pub fn commit(changes: Vec<Changes>, arguments: &[Argument], allocations: &mut [&mut [u8]]) {
    for (changes, argument) in changes.iter().zip(arguments) {
        let Argument::Slice {
            memory,
            start,
            bytes,
        } = *argument
        else {
            continue;
        };
        for (number, page) in changes.iter() {
            let first = start / 16 * 16 + number * PAGE;
            let range = first.max(start)..(first + PAGE).min(start + bytes);
            allocations[memory][range.clone()]
                .copy_from_slice(&page[range.start - first..range.end - first]);
        }
    }
}
