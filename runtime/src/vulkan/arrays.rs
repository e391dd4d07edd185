//! Local arrays that are too long for a driver.
//!
//! lavapipe compiles one in quadratic time: 8 s for 16,384 words, and over a minute for 65,536.
//! NVIDIA's 580 compiles one of 2,048 words, and fails on 4,000 without saying why.

use spirl_codegen::ir::{Kernel, Op, walk};

use crate::{Error, Result};

const MOST_ELEMENTS: u32 = 1 << 14;

/// If a kernel's arrays have more elements between them, they are the likely cause of a refusal.
const SUSPECT_ELEMENTS: u32 = 2048;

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

/// Adds the likely cause to a driver's refusal of a kernel with long arrays.
pub fn explain(kernel: &Kernel, error: Error) -> Error {
    let arrays = kernel
        .vars
        .iter()
        .filter(|var| var.len > 1 && var.table.is_none());
    let elements: u32 = arrays.map(|var| var.len).sum();
    match error {
        Error::Driver(refusal) if elements > SUSPECT_ELEMENTS => Error::Driver(format!(
            "{refusal}; its local arrays have {elements} elements, and a GPU's driver may take \
             little more than {SUSPECT_ELEMENTS}; use a buffer"
        )),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use spirl_codegen::ir::{Type, VarInfo};

    use super::*;

    #[test]
    fn only_long_arrays_are_blamed() {
        let explained = |lens: [u32; 2]| {
            let array = |len| VarInfo {
                ty: Type::I32,
                len,
                table: None,
            };
            let kernel = Kernel {
                vars: lens.map(array).into(),
                ..Kernel::default()
            };
            explain(&kernel, Error::Driver("refused".into())).to_string()
        };
        assert_eq!(explained([1000, 1000]), "refused");
        assert!(explained([3000, 1000]).contains("local arrays have 4000 elements"));
    }
}
