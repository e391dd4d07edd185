//! Barriers, copies and reductions of a whole workgroup.

use rspirv::spirv::{Op, OpenclStd100Op};
use spirl_targets::Capability::{GenericPointer, SplitBarrierINTEL};

use super::{
    Draft,
    Opcode::{Core, OpenCl},
    Otherwise::{Portable, Refused},
};

rows! {
    ROWS:

    BARRIER = Draft::new(
        "barrier, subgroup::barrier, workgroup::barrier_within",
        "Waits for the whole scope, and orders memory",
    )
    .names(&["__spirv_ControlBarrier"])
    .both(Core(Op::ControlBarrier).with(&[]))
    .otherwise(Refused);

    ARRIVE = Draft::new(
        "workgroup::split_barrier, before the work",
        "Arrives at a barrier, and does not wait",
    )
    .both(Core(Op::ControlBarrierArriveINTEL).with(&[SplitBarrierINTEL]))
    .otherwise(Portable);

    WAIT = Draft::new(
        "workgroup::split_barrier",
        "Waits, after the work, until the whole workgroup has arrived",
    )
    .both(Core(Op::ControlBarrierWaitINTEL).with(&[SplitBarrierINTEL]))
    .otherwise(Portable);

    COPY = Draft::new(
        "workgroup::{gather, scatter}",
        "Starts a strided copy. The instruction takes a strided buffer and dense workgroup memory",
    )
    .names(&["__spirv_GroupAsyncCopy"])
    .kernel(Core(Op::GroupAsyncCopy).with(&[GenericPointer]))
    .otherwise(Portable);

    AWAIT = Draft::new("workgroup::{gather, scatter}, after the work", "Waits for the copy's event")
        .names(&["__spirv_GroupWaitEvents"])
        .kernel(Core(Op::GroupWaitEvents).with(&[GenericPointer]))
        .otherwise(Portable);

    PREFETCH = Draft::new(
        "workgroup::prefetch",
        "Hints that a slice of a buffer will be read. On NVIDIA it loads the start of a read-only \
         slice, and elsewhere on Vulkan it does nothing",
    )
    .names(&["__spirv_ocl_prefetch"])
    .kernel(OpenCl(OpenclStd100Op::prefetch).with(&[]))
    .otherwise(Portable);

    REDUCE = Draft::new(
        "workgroup::{reduce, sum, scan, any, all}",
        "Combines a value of each invocation, in a workgroup of any shape",
    );

    BROADCAST = Draft::new("workgroup::broadcast", "The value of one invocation");

    // A barrier that counts arrivals is device code on an atomic.
    COUNTED_INITIALIZE =
        Draft::new("Barrier::initialize", "Sets the number of arrivals that each phase expects")
            .names(&["__clc_BarrierInitialize"]);
    COUNTED_INVALIDATE = Draft::new("Barrier::invalidate", "Makes any later use a fault")
        .names(&["__clc_BarrierInvalidate"]);
    COUNTED_ARRIVE = Draft::new("Barrier::arrive", "Arrives once, and names the phase")
        .names(&["__clc_BarrierArrive"]);
    COUNTED_DROP =
        Draft::new("Barrier::arrive_and_drop", "Arrives once, and leaves the later phases")
            .names(&["__clc_BarrierArriveAndDrop"]);
    COUNTED_ARRIVE_SEVERAL = Draft::new(
        "Barrier::arrive_no_complete",
        "Arrives several times, short of completing the phase",
    )
    .names(&["__clc_BarrierArriveNoComplete"]);
    COUNTED_DROP_SEVERAL =
        Draft::new("Barrier::arrive_and_drop_no_complete", "Likewise, and leaves the later phases")
            .names(&["__clc_BarrierArriveAndDropNoComplete"]);
    COUNTED_COPY =
        Draft::new("Barrier::copy", "Holds the phase open during a copy, and counts as no arrival")
            .names(&["__clc_BarrierCopyAsyncArrive"]);
    COUNTED_COPY_AND_ARRIVE =
        Draft::new("Barrier::copy_and_arrive", "Arrives once when a copy is done")
            .names(&["__clc_BarrierCopyAsyncArriveNoInc"]);
    COUNTED_TEST = Draft::new("Barrier::test_wait", "Whether a phase has completed")
        .names(&["__clc_BarrierTestWait"]);
    COUNTED_WAIT =
        Draft::new("Barrier::wait", "Waits for a phase. The whole workgroup must reach it")
            .names(&["__clc_BarrierWait"]);
    COUNTED_ARRIVE_AND_WAIT =
        Draft::new("Barrier::arrive_and_wait", "Arrives, and waits for that phase")
            .names(&["__clc_BarrierArriveAndWait"]);
}
