//! The buffers of a launch and the memory of the current workgroup, with every access checked.

use spirl_codegen::ir::{Kernel, Param, Root};

use crate::{Argument, Cause, Error, JUNK};

/// Everything that a [`Root`] can name.
pub struct Memory<'a> {
    kernel: &'a Kernel,
    arguments: &'a [Argument],
    allocations: Vec<&'a mut [u8]>,
    shared: Vec<Vec<u8>>,
}

/// The bytes of one [`Root`].
pub struct Region<'a> {
    bytes: &'a mut [u8],
    /// The address of the first byte, counted from the start of its allocation.
    address: u64,
    name: &'static str,
    writable: bool,
}

impl<'a> Memory<'a> {
    /// Checks that the arguments fit the kernel and the allocations.
    pub fn new(kernel: &'a Kernel, arguments: &'a [Argument], memory: &'a mut [&mut [u8]]) -> Result<Self, Error> {
        let invalid = |reason| Err(Error::Invalid { kernel: kernel.name, reason });
        if arguments.len() != kernel.params.len() {
            return invalid(format!("it takes {} arguments, and got {}", kernel.params.len(), arguments.len()));
        }
        for (position, (param, argument)) in kernel.params.iter().zip(arguments).enumerate() {
            match (param, *argument) {
                (Param::Scalar(_), Argument::Scalar(_)) | (Param::Buffer { .. }, Argument::Slice { bytes: 0, .. }) => {}
                (Param::Buffer { .. }, Argument::Slice { memory: index, start, bytes }) => {
                    if memory.get(index).and_then(|allocation| allocation.get(start..)?.get(..bytes)).is_none() {
                        return invalid(format!("argument {position}, {argument:?}, leaves its allocation"));
                    }
                }
                _ => return invalid(format!("argument {position} is {argument:?}, where it takes {param:?}")),
            }
        }
        let allocations = memory.iter_mut().map(|allocation| &mut **allocation).collect();
        let shared = kernel.shared.iter().map(|shared| vec![0; shared.bytes as usize]).collect();
        Ok(Self { kernel, arguments, allocations, shared })
    }

    /// Fills workgroup memory with junk.
    pub fn reset_shared(&mut self) {
        self.shared.iter_mut().for_each(|bytes| bytes.as_chunks_mut().0.fill(JUNK.to_le_bytes()));
    }

    /// Finds the bytes of a root.
    pub fn region(&mut self, root: Root) -> Region<'_> {
        match root {
            Root::Shared(index) => {
                let bytes = &mut self.shared[index as usize];
                Region { bytes, address: 0, name: "a piece of workgroup memory", writable: true }
            }
            Root::Buffer(index) => {
                let (bytes, start) = match self.arguments[index as usize] {
                    Argument::Slice { memory, start, bytes: bytes @ 1.. } => {
                        (&mut self.allocations[memory][start..][..bytes], start)
                    }
                    _ => Default::default(),
                };
                let writable = matches!(self.kernel.params[index as usize], Param::Buffer { writable: true, .. });
                Region { bytes, address: start as u64, name: "a slice", writable }
            }
        }
    }
}

impl Region<'_> {
    /// The bytes that a load reads.
    #[inline]
    pub fn read(&self, offset: u64, bytes: u64, align: u32) -> Result<&[u8], Cause> {
        Ok(&self.bytes[self.range(offset, bytes, align)?])
    }

    /// The bytes that a store writes.
    #[inline]
    pub fn write(&mut self, offset: u64, bytes: u64, align: u32) -> Result<&mut [u8], Cause> {
        if !self.writable {
            return Err(Cause::ReadOnly);
        }
        let range = self.range(offset, bytes, align)?;
        Ok(&mut self.bytes[range])
    }

    #[inline]
    fn range(&self, offset: u64, bytes: u64, align: u32) -> Result<std::ops::Range<usize>, Cause> {
        let (end, size) = (offset.saturating_add(bytes), self.bytes.len());
        if end > size as u64 {
            return Err(Cause::OutOfBounds { region: self.name, offset, bytes, size });
        }
        aligned("address", self.address + offset, align)?;
        Ok(offset as usize..end as usize)
    }
}

/// Checks a claim that a power of two divides a value.
#[inline]
pub fn aligned(what: &'static str, value: u64, align: u32) -> Result<(), Cause> {
    if value & u64::from(align - 1) == 0 { Ok(()) } else { Err(Cause::Misaligned { what, value, align }) }
}
