//! Refuses a local array that is too long for a driver.
//!
//! lavapipe compiles one in quadratic time: 8 s for 16,384 words, and over a minute for 65,536.
//! NVIDIA's driver fails on the latter too.

use spirl_codegen::ir::{Kernel, Op, walk};

use crate::{Error, Result};

const MOST_ELEMENTS: u32 = 1 << 14;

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
