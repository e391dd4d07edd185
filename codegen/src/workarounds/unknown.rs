//! Values that spirl knows, and that a driver's optimiser cannot.
//!
//! Most rest on one limit: no driver that needs them allows 2³¹ workgroups along z, yet its
//! optimiser takes that count for any 32-bit number. The built-in counts one dispatch, so this
//! holds in a grid that is run as several too.

use crate::build::{Builder, Val};
use crate::ir::{Binary, Builtin, Op, Type};

const Z_AXIS: u8 = 2;

fn workgroups_along_z(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::WorkgroupCount(Z_AXIS)))
}

/// An `I32` that is always zero.
///
/// Only its lowest bit is unknown to the driver.
pub fn zero(b: &Builder) -> Val<'_> {
    workgroups_along_z(b) >> 31
}

/// An `I32` that is always zero, and of which the driver knows no bit.
///
/// An optimiser can take [`zero`] for a condition, and make a copy of a loop for each of its two
/// values. One of the copies then hides nothing. This value gives it no such choice.
pub fn wide_zero(b: &Builder) -> Val<'_> {
    workgroups_along_z(b).binary(Binary::SMin, 0)
}

/// Like [`wide_zero`], for a driver with no such limit: how far the workgroup lies past the grid.
pub fn zero_in_any_grid(b: &Builder) -> Val<'_> {
    let id = b.op(Type::I32, Op::Builtin(Builtin::WorkgroupId(Z_AXIS)));
    let count = workgroups_along_z(b);
    id.binary(Binary::UMax, count) - count
}

/// A `Bool` that is always false.
pub fn never(b: &Builder) -> Val<'_> {
    workgroups_along_z(b).slt(0)
}
