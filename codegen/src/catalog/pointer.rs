//! Address spaces. References are places that the compiler knows, so no cast is left for the
//! module.

#![allow(missing_docs)]

use rspirv::spirv::Op as Code;

use super::{Opcode, Row};

pub static ROWS: [&Row; 4] = [&SPACE, &CAST, &UNCHECKED, &ADDRESS];

static SPACE: Row = Row::library("pointer::space", &[], "The address space of a reference");

static CAST: Row = Row::library(
    "pointer::{cast, cast_mut}",
    &[
        "__spirv_GenericCastToPtrExplicit_ToGlobal",
        "__spirv_GenericCastToPtrExplicit_ToLocal",
        "__spirv_GenericCastToPtrExplicit_ToPrivate",
    ],
    "The reference, if it is in a given space. It folds to a constant, or to a test of which \
     place was chosen",
);

static UNCHECKED: Row = Row::library(
    "pointer::{cast_unchecked, cast_unchecked_mut}",
    &[
        "__spirv_GenericCastToPtr_ToGlobal",
        "__spirv_GenericCastToPtr_ToLocal",
        "__spirv_GenericCastToPtr_ToPrivate",
    ],
    "The same without the test, so it emits nothing",
);

pub static ADDRESS: Row = Row {
    kernel: Opcode::Core(Code::ConvertPtrToU).with(&[]),
    ..Row::library(
        "pointer::address",
        &["__spirv_ConvertPtrToU"],
        "The address as an integer, which on Vulkan a buffer's already is",
    )
};
