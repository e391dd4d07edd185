//! Makes each variable of 8 or 16 bits hold a word.
//!
//! - **Driver:** Mesa's for Intel's GPUs, seen in 26.2.
//! - **Fault:** none, but a write to part of a register does not end the life of what that held.
//!   So such a variable, if it is set in branches, takes a register all through the loop around it.
//!   A tile that is not aligned has one for each element that an invocation copies at an edge.
//! - **Tests:** the one below. On the driver, `tests/gpus/resources.rs`.
//!
//! ```text
//! var element: i16
//! %loaded: i16 = load p0[0] align 2
//! element = %loaded
//! ```
//!
//! ```text
//! var element: i32
//! %loaded: i16 = load p0[0] align 2
//! %word: i32 = convert.unsigned %loaded
//! element = %word
//! ```

use super::arrays::widen;
use crate::ir::{Kernel, Type};

pub fn run(kernel: &mut Kernel) {
    widen(kernel, |info| {
        info.len == 1 && info.table.is_none() && matches!(info.ty, Type::I8 | Type::I16)
    });
}

#[cfg(test)]
mod tests {
    use crate::ir::text::assert_example;

    #[test]
    fn a_short_variable_becomes_a_word() {
        assert_example(include_str!("shorts.rs"), super::run);
    }
}
