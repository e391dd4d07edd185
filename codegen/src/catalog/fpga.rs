//! Pipes and task sequences. The rows of each family need the same capabilities, so they are native
//! all together.

#![allow(missing_docs)]

use rspirv::spirv::Op as Code;
use spirl_targets::Capability::{
    self, BlockingPipesINTEL, GenericPointer, Pipes, TaskSequenceINTEL,
};

use super::{Opcode, Otherwise, Row};

pub static PIPES: [&Row; 6] = [&WRITER, &READER, &TRY_WRITE, &TRY_READ, &WRITE, &READ];
pub static TASKS: [&Row; 4] = [&CREATE, &START, &GET, &RELEASE];

const PIPE: &[Capability] = &[Pipes, BlockingPipesINTEL, GenericPointer];
const TASK: &[Capability] = &[TaskSequenceINTEL];

macro_rules! rows {
    ($($row:ident: $rust:literal, $name:literal, $meaning:literal, $opcode:expr, $needs:ident;)*) => {$(
        pub static $row: Row = Row {
            kernel: $opcode.with($needs),
            otherwise: Otherwise::Portable,
            ..Row::library($rust, &[$name], $meaning)
        };
    )*};
}

// `rspirv` has the wrong operands for the blocking forms, and other names for the rest.
rows! {
    WRITER: "pipe::Writer", "__spirv_CreatePipeFromPipeStorage_write", "A pipe's writing end",
        Opcode::Core(Code::CreatePipeFromPipeStorage), PIPE;
    READER: "pipe::Reader", "__spirv_CreatePipeFromPipeStorage_read", "A pipe's reading end",
        Opcode::Core(Code::CreatePipeFromPipeStorage), PIPE;
    TRY_WRITE: "pipe::try_write", "__spirv_WritePipe", "Appends a packet, unless the pipe is full",
        Opcode::Core(Code::WritePipe), PIPE;
    TRY_READ: "pipe::try_read", "__spirv_ReadPipe", "Takes the oldest packet, unless the pipe is empty",
        Opcode::Core(Code::ReadPipe), PIPE;
    WRITE: "pipe::write", "__spirv_WritePipeBlockingINTEL", "Waits for room. Emulated, a full pipe is a fault",
        Opcode::Vendor("WritePipeBlockingINTEL", 5947), PIPE;
    READ: "pipe::read", "__spirv_ReadPipeBlockingINTEL", "Waits for a packet. Emulated, an empty pipe is a fault",
        Opcode::Vendor("ReadPipeBlockingINTEL", 5946), PIPE;

    CREATE: "TaskSequence::scope", "__spirv_TaskSequenceCreateINTEL", "Makes a queue of calls of one function",
        Opcode::Vendor("TaskSequenceCreateINTEL", 6163), TASK;
    START: "TaskSequence::start", "__spirv_TaskSequenceAsyncINTEL", "Starts a call. Emulated, it runs at once",
        Opcode::Vendor("TaskSequenceAsyncINTEL", 6164), TASK;
    GET: "TaskSequence::get", "__spirv_TaskSequenceGetINTEL", "Takes the oldest call's result",
        Opcode::Vendor("TaskSequenceGetINTEL", 6165), TASK;
    RELEASE: "TaskSequence::scope, on return", "__spirv_TaskSequenceReleaseINTEL", "Ends the queue",
        Opcode::Vendor("TaskSequenceReleaseINTEL", 6166), TASK;
}
