//! Address spaces. References are places that the compiler knows, so no cast is left for the
//! module.

use rspirv::spirv::Op;

use super::{Draft, Opcode::Core};

rows! {
    ROWS:

    SPACE = Draft::new("pointer::space", "The address space of a reference");

    CAST = Draft::new(
        "pointer::{cast, cast_mut}",
        "The reference, if it is in a given space. It folds to a constant, or to a test of which \
         place was chosen",
    )
    .names(&[
        "__spirv_GenericCastToPtrExplicit_ToGlobal",
        "__spirv_GenericCastToPtrExplicit_ToLocal",
        "__spirv_GenericCastToPtrExplicit_ToPrivate",
    ]);

    UNCHECKED = Draft::new(
        "pointer::{cast_unchecked, cast_unchecked_mut}",
        "The same without the test, so it emits nothing",
    )
    .names(&[
        "__spirv_GenericCastToPtr_ToGlobal",
        "__spirv_GenericCastToPtr_ToLocal",
        "__spirv_GenericCastToPtr_ToPrivate",
    ]);

    ADDRESS = Draft::new(
        "pointer::address",
        "The address as an integer, which on Vulkan a buffer's already is",
    )
    .names(&["__spirv_ConvertPtrToU"])
    .kernel(Core(Op::ConvertPtrToU).with(&[]));
}
