//! Device memory for buffers and images. `gpu_allocator` provides it, and this adds two things.
//!
//! - That allocator looks at every hole for each request. So small buffers, which alone can be
//!   very many, are cut from *slabs* that it sees as one allocation each.
//! - It tries one type of memory. An integrated GPU may call only a sliver of the host's memory its
//!   own, and works as well in the rest, so its other heaps are tried next.

mod holes;

use std::ops::Range;
use std::ptr::NonNull;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::vulkan::{self as library, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation, Result};
use rustc_hash::FxHashMap;

use self::holes::Holes;

const SLAB_BYTES: u64 = 8 << 20;

/// The largest buffer that comes from a slab.
pub const SMALL_BYTES: u64 = SLAB_BYTES / 8;

/// The distance between two slabs in their [`Pool`]'s address space. The gap keeps a hole from
/// spanning both.
const SLAB_PITCH: u64 = 2 * SLAB_BYTES;

pub struct Allocator {
    library: library::Allocator,
    /// The types of memory to try when the device's own is full, as [`overflow_types`] gives them.
    overflow_types: Vec<u32>,
    pools: FxHashMap<Kind, Pool>,
}

/// What buffers must have in common to share a slab.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    location: MemoryLocation,
    type_bits: u32,
    alignment: u64,
}

/// The slabs of one kind.
#[derive(Default)]
struct Pool {
    /// By their starts in an address space of the pool's own.
    slabs: FxHashMap<u64, library::Allocation>,
    holes: Holes,
    next_start: u64,
    /// A slab that has become empty. Freeing it could free a block of the driver's, which a loop
    /// would then allocate again on every trip.
    spare: Option<library::Allocation>,
}

/// A range of device memory, which must be given back to [`Allocator::free`].
#[derive(Default)]
pub struct Allocation {
    pub memory: vk::DeviceMemory,
    pub offset: u64,
    pub size: u64,
    mapped: Option<NonNull<u8>>,
    origin: Option<Origin>,
}

enum Origin {
    Library(library::Allocation),
    Pool { kind: Kind, range: Range<u64> },
}

// SAFETY: the pointer is to bytes that this allocation alone has, as a `Box` has its own.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// `size` bytes of `whole` from `start` on, which it must have.
    fn within(whole: &library::Allocation, start: u64, size: u64) -> Self {
        // SAFETY: the memory is only bound, and stays the library's to free.
        let memory = unsafe { whole.memory() };
        // SAFETY: the start is within what is mapped.
        let advance = |first: NonNull<_>| unsafe { first.cast::<u8>().add(start as usize) };
        Self {
            memory,
            offset: whole.offset() + start,
            size,
            mapped: whole.mapped_ptr().map(advance),
            origin: None,
        }
    }

    /// Its first byte. It must be in memory that the host can see.
    pub fn mapped_ptr(&self) -> NonNull<u8> {
        self.mapped.expect("the memory is mapped")
    }

    pub fn mapped(&self) -> &[u8] {
        // SAFETY: so many bytes stay mapped until it is freed, which consumes it.
        unsafe { std::slice::from_raw_parts(self.mapped_ptr().as_ptr(), self.size as usize) }
    }

    pub fn mapped_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and no other allocation has them.
        unsafe { std::slice::from_raw_parts_mut(self.mapped_ptr().as_ptr(), self.size as usize) }
    }
}

impl Allocator {
    pub fn new(library: library::Allocator, overflow_types: Vec<u32>) -> Self {
        Self {
            library,
            overflow_types,
            pools: FxHashMap::default(),
        }
    }

    pub fn for_buffer(
        &mut self,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
    ) -> Result<Allocation> {
        // A device that has no room for a slab may still have it for the buffer.
        if requirements.size <= SMALL_BYTES
            && let Ok(allocation) = self.cut_from_slab(requirements, location)
        {
            return Ok(allocation);
        }
        self.allocate(request(requirements, location)).map(own)
    }

    pub fn for_image(&mut self, requirements: vk::MemoryRequirements) -> Result<Allocation> {
        let request = AllocationCreateDesc {
            linear: false,
            ..request(requirements, MemoryLocation::GpuOnly)
        };
        self.allocate(request).map(own)
    }

    /// Nothing may be using its memory.
    pub fn free(&mut self, allocation: Allocation) {
        let whole = match allocation.origin {
            Some(Origin::Library(whole)) => Some(whole),
            Some(Origin::Pool { kind, range }) => self.pools.entry(kind).or_default().give(range),
            None => None,
        };
        if let Some(whole) = whole {
            free(&mut self.library, whole);
        }
    }

    /// Frees the slabs that hold nothing.
    pub fn trim(&mut self) {
        for slab in self.pools.values_mut().filter_map(|pool| pool.spare.take()) {
            free(&mut self.library, slab);
        }
    }

    fn cut_from_slab(
        &mut self,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
    ) -> Result<Allocation> {
        let kind = Kind {
            location,
            type_bits: requirements.memory_type_bits,
            alignment: requirements.alignment,
        };
        // If every length is a multiple of the alignment, so is every start.
        let len = requirements.size.next_multiple_of(kind.alignment);
        let pool = self.pools.entry(kind).or_default();
        if let Some(allocation) = pool.take(kind, len) {
            return Ok(allocation);
        }
        let slab = match pool.spare.take() {
            Some(spare) => spare,
            None => self.allocate(request(requirements.size(SLAB_BYTES), location))?,
        };
        let pool = self.pools.entry(kind).or_default();
        pool.add(slab);
        pool.take(kind, len).ok_or(AllocationError::OutOfMemory)
    }

    fn allocate(&mut self, request: AllocationCreateDesc<'_>) -> Result<library::Allocation> {
        let library = &mut self.library;
        with_overflow(request, &self.overflow_types, |it| library.allocate(it))
    }
}

impl Pool {
    fn add(&mut self, slab: library::Allocation) {
        let start = self.next_start;
        self.next_start += SLAB_PITCH;
        self.slabs.insert(start, slab);
        self.holes.give(start..start + SLAB_BYTES);
    }

    fn take(&mut self, kind: Kind, len: u64) -> Option<Allocation> {
        let range = self.holes.take(len)?;
        let offset = range.start % SLAB_PITCH;
        let part = Allocation::within(&self.slabs[&(range.start - offset)], offset, len);
        Some(Allocation {
            origin: Some(Origin::Pool { kind, range }),
            ..part
        })
    }

    /// Frees a range, and returns a slab if two are then empty.
    fn give(&mut self, range: Range<u64>) -> Option<library::Allocation> {
        let hole = self.holes.give(range);
        if hole.end - hole.start < SLAB_BYTES {
            return None;
        }
        self.holes.remove(hole.clone());
        self.spare.replace(self.slabs.remove(&hole.start)?)
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        self.trim();
    }
}

fn free(library: &mut library::Allocator, whole: library::Allocation) {
    if let Err(error) = library.free(whole) {
        tracing::warn!(%error, "cannot free device memory");
    }
}

fn own(whole: library::Allocation) -> Allocation {
    let all = Allocation::within(&whole, 0, whole.size());
    Allocation {
        origin: Some(Origin::Library(whole)),
        ..all
    }
}

fn request(
    requirements: vk::MemoryRequirements,
    location: MemoryLocation,
) -> AllocationCreateDesc<'static> {
    AllocationCreateDesc {
        name: "",
        requirements,
        location,
        linear: true,
        allocation_scheme: AllocationScheme::GpuAllocatorManaged,
    }
}

/// Makes a request. If that finds the device's own memory full, it is made for each of `types` in
/// turn.
fn with_overflow<T>(
    request: AllocationCreateDesc<'_>,
    types: &[u32],
    mut allocate: impl FnMut(&AllocationCreateDesc<'_>) -> Result<T>,
) -> Result<T> {
    let first = allocate(&request);
    let is_full = matches!(first, Err(AllocationError::OutOfMemory));
    if !is_full || request.location != MemoryLocation::GpuOnly {
        return first;
    }
    let requirements = request.requirements;
    let bits = types.iter().map(|index| 1 << index);
    let mut allowed = bits.filter(|bit| requirements.memory_type_bits & bit != 0);
    let elsewhere = allowed.find_map(|bit| {
        let request = AllocationCreateDesc {
            requirements: requirements.memory_type_bits(bit),
            location: MemoryLocation::Unknown,
            ..request
        };
        allocate(&request).ok()
    });
    elsewhere.map_or(first, Ok)
}

/// The types of memory in an integrated GPU's other heaps, in the driver's order of preference.
pub fn overflow_types(memory: &vk::PhysicalDeviceMemoryProperties) -> Vec<u32> {
    let types = memory.memory_types_as_slice();
    let is_local = |ty: &&vk::MemoryType| ty.property_flags.contains(Flags::DEVICE_LOCAL);
    let own_heap = types.iter().find(is_local).map(|ty| ty.heap_index);
    // Any other flag marks memory that takes a feature to use.
    let ordinary =
        Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let suits = |ty: &vk::MemoryType| {
        Some(ty.heap_index) != own_heap && ordinary.contains(ty.property_flags)
    };
    let numbered = (0..).zip(types);
    numbered
        .filter_map(|(index, ty)| suits(ty).then_some(index))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Memory as AMD's driver for Windows lays it out on an APU: a small heap that is the device's
    /// own, the host's, and a window of the first that the host can see.
    fn apu() -> vk::PhysicalDeviceMemoryProperties {
        let visible = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let types = [
            (Flags::DEVICE_LOCAL, 0),
            (visible, 1),
            (Flags::DEVICE_LOCAL | visible, 2),
            (visible | Flags::HOST_CACHED, 1),
            (visible | Flags::DEVICE_COHERENT_AMD, 1),
        ];
        let types = types.map(|(property_flags, heap_index)| vk::MemoryType {
            property_flags,
            heap_index,
        });
        vk::PhysicalDeviceMemoryProperties::default().memory_types(&types)
    }

    #[test]
    fn an_integrated_gpu_overflows_into_its_other_heaps() {
        let types = overflow_types(&apu());
        assert_eq!(types, [1, 2, 3]);

        // Gives the type that was used, where only those in `roomy` have room.
        let allocate = |location, allowed, roomy: u32| {
            let requirements = vk::MemoryRequirements::default().memory_type_bits(allowed);
            let made = with_overflow(request(requirements, location), &types, |request| {
                let index = request.requirements.memory_type_bits.trailing_zeros();
                let has_room = roomy >> index & 1 == 1;
                has_room
                    .then_some(index)
                    .ok_or(AllocationError::OutOfMemory)
            });
            made.ok()
        };
        let device = MemoryLocation::GpuOnly;
        assert_eq!(allocate(device, 0b11111, 0b11111), Some(0));
        assert_eq!(allocate(device, 0b11111, 0b11110), Some(1));
        assert_eq!(allocate(device, 0b11101, 0b11010), Some(3));
        assert_eq!(allocate(device, 0b11111, 0b10000), None);
        assert_eq!(allocate(MemoryLocation::GpuToCpu, 0b11111, 0b11110), None);
    }
}
