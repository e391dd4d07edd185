//! Barriers, copies and reductions of a whole workgroup.

use rspirv::spirv::{Op as Code, OpenclStd100Op};
use spirl_targets::Capability::{GenericPointer, SplitBarrierINTEL};

use super::{Opcode::*, Otherwise::*, Row};

static BARRIER: Row = Row {
    rust: "barrier, subgroup::barrier, workgroup::barrier_within",
    names: &["__spirv_ControlBarrier"],
    meaning: "Waits for the whole scope, and orders memory",
    vulkan: Core(Code::ControlBarrier).with(&[]),
    kernel: Core(Code::ControlBarrier).with(&[]),
    otherwise: Refused,
};

pub static ARRIVE: Row = Row {
    rust: "workgroup::split_barrier, before the work",
    names: &[],
    meaning: "Arrives at a barrier, and does not wait",
    vulkan: Core(Code::ControlBarrierArriveINTEL).with(&[SplitBarrierINTEL]),
    kernel: Core(Code::ControlBarrierArriveINTEL).with(&[SplitBarrierINTEL]),
    otherwise: Portable,
};

pub static WAIT: Row = Row {
    rust: "workgroup::split_barrier",
    names: &[],
    meaning: "Waits, after the work, until the whole workgroup has arrived",
    vulkan: Core(Code::ControlBarrierWaitINTEL).with(&[SplitBarrierINTEL]),
    kernel: Core(Code::ControlBarrierWaitINTEL).with(&[SplitBarrierINTEL]),
    otherwise: Portable,
};

pub static COPY: Row = Row {
    rust: "workgroup::{gather, scatter}",
    names: &["__spirv_GroupAsyncCopy"],
    meaning: "Starts a strided copy. The instruction takes a strided buffer and dense workgroup \
              memory",
    vulkan: None,
    kernel: Core(Code::GroupAsyncCopy).with(&[GenericPointer]),
    otherwise: Portable,
};

pub static AWAIT: Row = Row {
    rust: "workgroup::{gather, scatter}, after the work",
    names: &["__spirv_GroupWaitEvents"],
    meaning: "Waits for the copy's event",
    vulkan: None,
    kernel: Core(Code::GroupWaitEvents).with(&[GenericPointer]),
    otherwise: Portable,
};

pub static PREFETCH: Row = Row {
    rust: "workgroup::prefetch",
    names: &["__spirv_ocl_prefetch"],
    meaning: "Hints that a slice of a buffer will be read. On NVIDIA it loads the start of a \
              read-only slice, and elsewhere on Vulkan it does nothing",
    vulkan: None,
    kernel: OpenCl(OpenclStd100Op::prefetch).with(&[]),
    otherwise: Portable,
};

macro_rules! library {
    ($($rust:literal $($name:literal)?: $meaning:literal;)*) => {
        pub static ROWS: &[&Row] = &[
            &BARRIER, &ARRIVE, &WAIT, &COPY, &AWAIT, &PREFETCH,
            $(&Row { rust: $rust, names: &[$($name)?], meaning: $meaning, vulkan: None, kernel: None, otherwise: Library },)*
        ];
    };
}

library! {
    "workgroup::{reduce, sum, scan}": "Combines a value of each invocation, at any subgroup width";
    "Barrier::initialize" "__clc_BarrierInitialize": "Sets the number of arrivals that each phase expects";
    "Barrier::invalidate" "__clc_BarrierInvalidate": "Makes any later use a fault";
    "Barrier::arrive" "__clc_BarrierArrive": "Arrives once, and names the phase";
    "Barrier::arrive_and_drop" "__clc_BarrierArriveAndDrop": "Arrives once, and leaves the later phases";
    "Barrier::arrive_no_complete" "__clc_BarrierArriveNoComplete": "Arrives several times, short of completing the phase";
    "Barrier::arrive_and_drop_no_complete" "__clc_BarrierArriveAndDropNoComplete": "Likewise, and leaves the later phases";
    "Barrier::copy" "__clc_BarrierCopyAsyncArrive": "Holds the phase open during a copy, and counts as no arrival";
    "Barrier::copy_and_arrive" "__clc_BarrierCopyAsyncArriveNoInc": "Arrives once when a copy is done";
    "Barrier::test_wait" "__clc_BarrierTestWait": "Whether a phase has completed";
    "Barrier::wait" "__clc_BarrierWait": "Waits for a phase. The whole workgroup must reach it";
    "Barrier::arrive_and_wait" "__clc_BarrierArriveAndWait": "Arrives, and waits for that phase";
}
