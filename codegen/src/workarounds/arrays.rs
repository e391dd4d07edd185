//! Makes every private array of `bool`s or of short integers hold words.
//!
//! | Driver | Fault | On the driver, shown by |
//! |---|---|---|
//! | Intel's runtime for CPUs 2026.2 | Its vectoriser interleaves the arrays of a subgroup's lanes, and then finds the wrong `bool` | `fuzzer/tests/found/intel_cpu_array_of_bools.txt` |
//! | lavapipe 26.2, with LLVM 23 and AVX-512 | LLVM aborts on some writes of short elements in a branch | `fuzzer/tests/found/lavapipe_array_of_bytes.txt` |
//!
//! ```text
//! var flags: [bool; 4]
//! var bytes: [i8; 4]
//! %i: i32 = p4
//! %flag: bool = flags[%i]
//! flags[1] = %flag
//! %byte: i8 = bytes[%i]
//! bytes[1] = %byte
//! ```
//!
//! ```text
//! var flags: [i32; 4]
//! var bytes: [i32; 4]
//! %i: i32 = p4
//! %word: i32 = flags[%i]
//! %is_clear: bool = eq %word, 0
//! %flag: bool = not %is_clear
//! %stored: i32 = select %is_clear, 0, 1
//! flags[1] = %stored
//! %wide: i32 = bytes[%i]
//! %byte: i8 = convert.unsigned %wide
//! %widened: i32 = convert.unsigned %byte
//! bytes[1] = %widened
//! ```
//!
//! - **Needs** `split` to have made plain variables of the arrays that only constants index.
//! - **Leaves** a kernel without such arrays just as it was.

use crate::build::{Rebuild, rebuild};
use crate::ir::{Inst, Kernel, Op, Type, VarInfo};

pub fn run(kernel: &mut Kernel) {
    widen(kernel, is_short_array);
}

/// Makes the variables that `is_widened` picks hold words. They are `bool`s or short integers.
pub fn widen(kernel: &mut Kernel, is_widened: fn(&VarInfo) -> bool) {
    if !kernel.vars.iter().any(is_widened) {
        return;
    }
    rebuild(kernel, |copy| {
        for info in &mut copy.builder.kernel_mut().vars {
            if is_widened(info) {
                info.ty = Type::I32;
            }
        }
        copy.block(&copy.old.body, &|inst| rewrite(copy, is_widened, inst));
    });
}

/// A table of numbers is never written, and may be large.
fn is_short_array(info: &VarInfo) -> bool {
    let is_short = matches!(info.ty, Type::I8 | Type::I16) && info.table.is_none();
    info.len > 1 && (is_short || info.ty == Type::Bool)
}

fn rewrite(copy: &Rebuild<'_>, is_widened: fn(&VarInfo) -> bool, inst: &Inst) {
    let b = copy.builder;
    let vars = &copy.old.vars;
    match inst.op {
        Op::Get { var, index } if is_widened(&vars[var.index()]) => {
            let word = b.get(var, copy.val(index));
            let element = match vars[var.index()].ty {
                Type::Bool => !word.eq(0),
                short => word.resize(short),
            };
            copy.define(inst, element);
        }
        Op::Set { var, index, value } if is_widened(&vars[var.index()]) => {
            let element = copy.val(value);
            let word = match element.ty() {
                Type::Bool => element.select(b.u32(1), 0),
                _ => element.resize(Type::I32),
            };
            b.set(var, copy.val(index), word);
        }
        _ => copy.copy_exactly(inst, &|inst| rewrite(copy, is_widened, inst)),
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::text::assert_example;

    #[test]
    fn bools_and_bytes_become_words() {
        assert_example(include_str!("arrays.rs"), super::run);
    }
}
