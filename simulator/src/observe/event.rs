//! What the interpreter tells the observers.

use spirl_codegen::ir::intrinsic::{Atomic, Ordering, Reach};

use super::Verdict;
use crate::bytecode::Pointer;
use crate::lanes::{self, Lanes, Mask};

/// Something that a subgroup is about to do, unless it says otherwise.
pub enum Event<'a> {
    /// Its workgroup starts.
    Start,
    /// Its workgroup has finished.
    Finish,
    Access(&'a Access<'a>),
    /// One lane has done its part of an atomic [`Access`].
    Atomic(&'a AtomicAccess<'a>),
    Fence(Ordering, Reach),
    SubgroupBarrier,
    /// It has reached a workgroup barrier, half of one, or the end, with this many trips of each
    /// loop behind it.
    Meet {
        meeting: Meeting,
        trips: &'a [u64],
    },
    /// Its whole workgroup passes a barrier.
    Pass,
    /// It passes the second half of the split barrier with this number.
    Resume(u64),
    /// A matrix operation, which needs every lane.
    Matrix,
    /// An operand that must be the same in all active lanes.
    Uniform {
        name: &'static str,
        operand: &'a Lanes,
    },
    /// Each active lane reads from the lane that it names.
    Shuffle(&'a Lanes),
    /// The lanes that take a branch.
    Branch(Mask),
    /// It goes round a loop again.
    Trip {
        trips: &'a [u64],
    },
}

/// What all subgroups of a workgroup must do in the same order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meeting {
    Barrier,
    /// The first half of the split barrier with this number.
    Arrive(u64),
    Wait,
    End,
}

/// What an access does to memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    /// Only an atomic does both.
    ReadWrite,
}

impl Direction {
    #[inline(always)]
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// One instruction's access to memory.
pub struct Access<'a> {
    pub pointer: &'a Pointer,
    pub direction: Direction,
    /// The size of each lane's value, or of each line.
    pub bytes: u32,
    pub shape: Shape<'a>,
}

/// Which bytes an [`Access`] touches.
pub enum Shape<'a> {
    /// One value for each of these lanes.
    Lanes { mask: Mask, offsets: &'a Lanes },
    /// The lines of a matrix, by unspecified lanes.
    Matrix {
        offset: u64,
        stride: u64,
        lines: u32,
    },
}

impl Access<'_> {
    /// Visits the offset of each run of bytes, with the lane that touches it if that is specified.
    #[inline(always)]
    pub(super) fn runs(&self, mut visit: impl FnMut(Option<usize>, u64) -> Verdict) -> Verdict {
        match self.shape {
            Shape::Lanes { mask, offsets } => {
                lanes::each(mask).try_for_each(|lane| visit(Some(lane), offsets[lane].get()))
            }
            Shape::Matrix {
                offset,
                stride,
                lines,
            } => (0..lines.into())
                .try_for_each(|line: u64| visit(None, offset.saturating_add(line * stride))),
        }
    }
}

/// What one lane has done in an atomic operation.
pub struct AtomicAccess<'a> {
    pub pointer: &'a Pointer,
    pub atomic: Atomic,
    pub lane: usize,
    pub offset: u64,
    pub bytes: u32,
    /// What it found.
    pub old: u64,
    /// What it wrote, if it did.
    pub update: Option<u64>,
}
