//! Pipes and task sequences. The rows of each need the same capabilities, so they are native all
//! together.

use rspirv::spirv::Op;
use spirl_targets::Capability::{BlockingPipesINTEL, GenericPointer, Pipes, TaskSequenceINTEL};

use super::{
    Draft,
    Opcode::{self, Core, Vendor},
    Otherwise::Portable,
};

impl Draft {
    const fn on_pipes(self, opcode: Opcode) -> Self {
        let encoding = opcode.with(&[Pipes, BlockingPipesINTEL, GenericPointer]);
        self.kernel(encoding).otherwise(Portable)
    }

    const fn on_tasks(self, opcode: Opcode) -> Self {
        self.kernel(opcode.with(&[TaskSequenceINTEL]))
            .otherwise(Portable)
    }
}

rows! {
    PIPES:

    WRITER = Draft::new("pipe::Writer", "A pipe's writing end")
        .names(&["__spirv_CreatePipeFromPipeStorage_write"])
        .on_pipes(Core(Op::CreatePipeFromPipeStorage));
    READER = Draft::new("pipe::Reader", "A pipe's reading end")
        .names(&["__spirv_CreatePipeFromPipeStorage_read"])
        .on_pipes(Core(Op::CreatePipeFromPipeStorage));
    TRY_WRITE = Draft::new("pipe::try_write", "Appends a packet, unless the pipe is full")
        .names(&["__spirv_WritePipe"])
        .on_pipes(Core(Op::WritePipe));
    TRY_READ = Draft::new("pipe::try_read", "Takes the oldest packet, unless the pipe is empty")
        .names(&["__spirv_ReadPipe"])
        .on_pipes(Core(Op::ReadPipe));

    // `rspirv` has the wrong operands for the blocking forms.
    WRITE = Draft::new("pipe::write", "Waits for room. Emulated, a full pipe is a fault")
        .names(&["__spirv_WritePipeBlockingINTEL"])
        .on_pipes(Vendor("WritePipeBlockingINTEL", 5947));
    READ = Draft::new("pipe::read", "Waits for a packet. Emulated, an empty pipe is a fault")
        .names(&["__spirv_ReadPipeBlockingINTEL"])
        .on_pipes(Vendor("ReadPipeBlockingINTEL", 5946));
}

// `rspirv` has other names for these.
rows! {
    TASKS:

    CREATE = Draft::new("TaskSequence::scope", "Makes a queue of calls of one function")
        .names(&["__spirv_TaskSequenceCreateINTEL"])
        .on_tasks(Vendor("TaskSequenceCreateINTEL", 6163));
    START = Draft::new("TaskSequence::start", "Starts a call. Emulated, it runs at once")
        .names(&["__spirv_TaskSequenceAsyncINTEL"])
        .on_tasks(Vendor("TaskSequenceAsyncINTEL", 6164));
    GET = Draft::new("TaskSequence::get", "Takes the oldest call's result")
        .names(&["__spirv_TaskSequenceGetINTEL"])
        .on_tasks(Vendor("TaskSequenceGetINTEL", 6165));
    RELEASE = Draft::new("TaskSequence::scope, on return", "Ends the queue")
        .names(&["__spirv_TaskSequenceReleaseINTEL"])
        .on_tasks(Vendor("TaskSequenceReleaseINTEL", 6166));
}
