//! A kernel's ends of a pipe. `spirl::pipe` has the whole.
//!
//! A pipe is a buffer of words: the count of packets written, the count read, padding to 16 bytes,
//! and a ring. The counts wrap, so the ring's length is a power of two. A launch borrows the pipe
//! to hold one end, so only that end's count moves while it runs. No invocation ever has anything
//! to wait for.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use spirl_macros::{DeviceType, device};

use crate::{cast_slice_mut, device_only};

/// The positions of the two counts among the words of the buffer.
const WRITTEN: usize = 0;
const READ: usize = 1;

/// The bytes before the ring.
const HEADER_BYTES: usize = 16;

macro_rules! ends {
    ($($(#[$meta:meta])* $name:ident;)*) => {$(
        $(#[$meta])*
        ///
        /// The pipe holds `CAPACITY` packets of type `T`. On an FPGA, the ends that have the same
        /// `ID` are connected.
        #[derive(DeviceType, Clone, Copy, Debug, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name<T, const CAPACITY: usize, const ID: u32 = 0>(u32, PhantomData<T>);
    )*};
}

ends! {
    /// A kernel takes the writing end of a pipe as a `&mut [Writer<T, CAPACITY>]`.
    #[doc(alias = "__spirv_CreatePipeFromPipeStorage_write")]
    Writer;

    /// A kernel takes the reading end of a pipe as a `&mut [Reader<T, CAPACITY>]`.
    #[doc(alias = "__spirv_CreatePipeFromPipeStorage_read")]
    Reader;
}

/// The words of a pipe's buffer.
pub const fn words<T>(capacity: usize) -> usize {
    assert!(
        capacity >= 1 && capacity <= 1 << 30,
        "a pipe holds from 1 to 2^30 packets"
    );
    assert!(size_of::<T>() > 0, "a packet cannot be empty");
    (HEADER_BYTES + capacity.next_power_of_two() * size_of::<T>()).div_ceil(4)
}

/// The packets in a pipe whose buffer starts with these words.
pub fn len(counts: [u32; 2]) -> usize {
    counts[WRITTEN].wrapping_sub(counts[READ]) as usize
}

/// Appends a packet, unless the pipe is full. Returns whether it did.
#[doc(alias = "__spirv_WritePipe")]
#[device]
#[must_use]
pub fn try_write<T: Pod, const N: usize, const ID: u32>(
    pipe: &mut [Writer<T, N, ID>],
    packet: T,
) -> bool {
    push(pipe, packet, N, ID)
}

/// Takes the oldest packet, unless the pipe is empty.
#[doc(alias = "__spirv_ReadPipe")]
#[device]
pub fn try_read<T: Pod, const N: usize, const ID: u32>(pipe: &mut [Reader<T, N, ID>]) -> Option<T> {
    pop(pipe, N, ID)
}

/// Appends a packet, and waits for room first. Only on an FPGA can room appear: elsewhere a full
/// pipe is a fault.
#[doc(alias = "__spirv_WritePipeBlockingINTEL")]
#[device]
pub fn write<T: Pod, const N: usize, const ID: u32>(pipe: &mut [Writer<T, N, ID>], packet: T) {
    push_blocking(pipe, packet, N, ID);
}

/// Waits for a packet, and takes it. Only on an FPGA can one appear: elsewhere an empty pipe is a
/// fault.
#[doc(alias = "__spirv_ReadPipeBlockingINTEL")]
#[device]
pub fn read<T: Pod, const N: usize, const ID: u32>(pipe: &mut [Reader<T, N, ID>]) -> T {
    pop_blocking(pipe, N, ID)
}

#[device]
#[portable(Pipe::TryWrite)]
fn push<E: Pod, T: Pod>(pipe: &mut [E], packet: T, capacity: usize, _id: u32) -> bool {
    let Some(slot) = claim::<E, T>(pipe, WRITTEN, capacity) else {
        return false;
    };
    *slot = packet;
    true
}

#[device]
#[portable(Pipe::TryRead)]
fn pop<E: Pod, T: Pod>(pipe: &mut [E], capacity: usize, _id: u32) -> Option<T> {
    claim::<E, T>(pipe, READ, capacity).map(|slot| *slot)
}

#[device]
#[portable(Pipe::Write)]
fn push_blocking<E: Pod, T: Pod>(pipe: &mut [E], packet: T, capacity: usize, _id: u32) {
    let Some(slot) = claim::<E, T>(pipe, WRITTEN, capacity) else {
        panic!(
            "the pipe is full, so this write would block for ever: its reader cannot run until \
             this launch ends"
        )
    };
    *slot = packet;
}

#[device]
#[portable(Pipe::Read)]
fn pop_blocking<E: Pod, T: Pod>(pipe: &mut [E], capacity: usize, _id: u32) -> T {
    let Some(slot) = claim::<E, T>(pipe, READ, capacity) else {
        panic!(
            "the pipe is empty, so this read would block for ever: its writer cannot run until \
             this launch ends"
        )
    };
    *slot
}

/// Takes the next slot of the ring at the end whose count is word `own`, if there is one.
///
/// Each caller draws a ticket by raising that count. The other end's count sets a limit on the
/// tickets that name a slot.
#[device]
fn claim<E: Pod, T: Pod>(pipe: &mut [E], own: usize, capacity: usize) -> Option<&mut T> {
    let slots = capacity.next_power_of_two();
    let (header, ring) = cast_slice_mut::<E, u8>(pipe).split_at_mut(HEADER_BYTES);
    let counts = cast_slice_mut::<u8, u32>(header);
    let ring = cast_slice_mut(&mut ring[..slots * size_of::<T>()]);
    let limit = if own == WRITTEN {
        counts[READ].wrapping_add(capacity as u32)
    } else {
        counts[WRITTEN]
    };
    let ticket = fetch_add(&mut counts[own], 1);
    if (ticket.wrapping_sub(limit) as i32) < 0 {
        return Some(&mut ring[ticket as usize % slots]);
    }
    // Only those who went past the limit step back, so the count never falls below it and no ticket
    // is given twice.
    fetch_add(&mut counts[own], u32::MAX);
    None
}

/// A relaxed atomic addition on a plain word, which gives the value before.
#[device]
#[intrinsic(Pipe::Count)]
fn fetch_add(_count: &mut u32, _step: u32) -> u32 {
    device_only("pipe")
}
