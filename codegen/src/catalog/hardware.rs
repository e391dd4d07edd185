//! Clocks, and where an invocation runs.

#![allow(missing_docs)]

use rspirv::spirv::Op as Code;
use spirl_targets::Capability::{HWThreadQueryINTEL, ShaderClockKHR};

use super::{Opcode, Otherwise, Row};

pub static ROWS: [&Row; 4] = [&SUBGROUP_CLOCK, &DEVICE_CLOCK, &THREAD, &SUB_DEVICE];

const fn clock(rust: &'static str, meaning: &'static str) -> Row {
    let names = &["__spirv_ReadClockKHR"];
    let encoding = Opcode::Core(Code::ReadClockKHR).with(&[ShaderClockKHR]);
    Row {
        rust,
        names,
        meaning,
        vulkan: encoding,
        kernel: encoding,
        otherwise: Otherwise::Refused,
    }
}

pub static SUBGROUP_CLOCK: Row = clock(
    "hardware::subgroup_clock",
    "A count that rises as the subgroup runs",
);
pub static DEVICE_CLOCK: Row = clock(
    "hardware::device_clock",
    "One such count for the whole device",
);

pub static THREAD: Row = Row {
    rust: "hardware::thread_id",
    names: &["__spirv_BuiltInGlobalHWThreadIDINTEL"],
    meaning: "The hardware thread. Emulated, the invocation's number in the grid",
    vulkan: None,
    kernel: Opcode::BuiltIn("GlobalHWThreadIDINTEL", 6136).with(&[HWThreadQueryINTEL]),
    otherwise: Otherwise::Portable,
};

pub static SUB_DEVICE: Row = Row {
    rust: "hardware::sub_device_id",
    names: &["__spirv_BuiltInSubDeviceIDINTEL"],
    meaning: "The tile of the device. Emulated, 0",
    vulkan: None,
    kernel: Opcode::BuiltIn("SubDeviceIDINTEL", 6135).with(&[HWThreadQueryINTEL]),
    otherwise: Otherwise::Portable,
};
