//! Local arrays that are too long for a driver.
//!
//! lavapipe compiles one in quadratic time: 8 s for 16,384 words, and over a minute for 65,536.
//!
//! NVIDIA's driver 580 keeps the local memory of all the invocations that the GPU can hold in one
//! allocation, whatever the workgroup's size, and fails without saying why if that would be too
//! large. An H200 holds 270,336, which leaves each 15,879 bytes: 3,960 words compile, and 3,968 do
//! not. Only the driver knows what it spills and which arrays it overlays, so it is asked first.

use spirl_codegen::ir::{Kernel, Op, VarInfo, walk};
use spirl_targets::Driver;

use crate::{Error, Result};

const MOST_ELEMENTS: u32 = 1 << 14;

/// The room that a kernel's spilled registers may take beside its arrays.
const SPILL_BYTES: u64 = 2048;

/// The most local memory that an invocation can have on a device that holds so many `invocations`.
pub fn local_bytes(
    driver: Driver,
    invocations: Option<u32>,
    largest_allocation: u64,
) -> Option<u64> {
    let invocations = invocations.filter(|_| driver == Driver::Nvidia)?;
    Some(largest_allocation / u64::from(invocations))
}

/// Looks at the arrays that the passes have left. A constant table is never set, and does not count.
pub fn check(kernel: &Kernel) -> Result<()> {
    let mut outcome = Ok(());
    walk(&kernel.body, &mut |inst| {
        if let Op::Set { var, .. } = inst.op
            && let len = kernel.vars[var.index()].len
            && len > MOST_ELEMENTS
            && outcome.is_ok()
        {
            outcome = Err(Error::Limit(format!(
                "`{}` writes a local array of {len} elements at {}:{}, and the limit on a Vulkan \
                 device is {MOST_ELEMENTS}; use a buffer",
                kernel.name, inst.at.source.file, inst.at.line
            )));
        }
    });
    outcome
}

/// Turns a driver's refusal into a limit, if the kernel's arrays about fill the [`local_bytes`].
pub fn explain(kernel: &Kernel, local_bytes: Option<u64>, error: Error) -> Error {
    let is_array = |var: &&VarInfo| var.len > 1 && var.table.is_none();
    let size = |var: &VarInfo| u64::from(var.len) * u64::from(var.ty.bits().div_ceil(8));
    let bytes: u64 = kernel.vars.iter().filter(is_array).map(size).sum();
    match (error, local_bytes) {
        (Error::Driver(refusal), Some(limit)) if bytes + SPILL_BYTES > limit => {
            Error::Limit(format!(
                "{refusal}: its local arrays have {bytes} bytes, and this GPU gives an invocation \
                 {limit} for them and for spilled registers; use a buffer"
            ))
        }
        (error, _) => error,
    }
}

#[cfg(test)]
mod tests {
    use spirl_codegen::ir::Type;

    use super::*;

    #[test]
    fn only_arrays_that_fill_nvidias_local_memory_are_blamed() {
        let explained = |driver, ty, lens: [u32; 2]| {
            let array = |len| VarInfo {
                ty,
                len,
                table: None,
            };
            let kernel = Kernel {
                vars: lens.map(array).into(),
                ..Kernel::default()
            };
            // As an H200 reports them.
            let limit = local_bytes(driver, Some(132 * 64 * 32), 4_292_870_144);
            explain(&kernel, limit, Error::Driver("refused".into()))
        };
        let is_blamed = |error| match error {
            Error::Limit(message) => message.contains("16000 bytes") && message.contains("15879"),
            _ => false,
        };
        assert!(is_blamed(explained(
            Driver::Nvidia,
            Type::I32,
            [3000, 1000]
        )));
        assert!(is_blamed(explained(
            Driver::Nvidia,
            Type::F64,
            [1000, 1000]
        )));
        let short = explained(Driver::Nvidia, Type::I32, [1000, 1000]);
        assert_eq!(short.to_string(), "refused");
        let elsewhere = explained(Driver::Mesa, Type::I32, [3000, 1000]);
        assert_eq!(elsewhere.to_string(), "refused");
    }
}
