//! The rows of the plain intrinsics, which are written in `trace/src/intrinsic/table.rs`.
//!
//! The names that those rows use are resolved here, so a row that needs another one adds its import
//! to this file.

use rspirv::spirv::{GlslStd450Op, Op, OpenclStd100Op, Scope};
use spirl_targets::Capability::*;
pub use spirl_trace::intrinsic::Plain;

use super::{Draft, Opcode::*, Otherwise, Row, Section};
use crate::ir::{
    Effect,
    Type::{self, *},
};

/// A row of the table. Its other fields are those of [`Row`].
struct PlainRow {
    /// Where the page lists it.
    section: Section,
    signature: Signature,
    row: Row,
}

/// What an instruction takes and gives, in the IR's types.
pub(crate) struct Signature {
    /// A constant first operand, which the Rust function does not take.
    pub scope: Option<Scope>,
    /// The scope if there is one, and then the function's parameters.
    pub operands: &'static [Type],
    /// The function may return a wider unsigned integer, such as `usize` for `I32`.
    pub result: Type,
    pub effect: Effect,
}

impl Signature {
    /// An instruction whose result follows from its operands.
    const fn pure(operands: &'static [Type], result: Type) -> Self {
        Self {
            scope: None,
            operands,
            result,
            effect: Effect::Pure,
        }
    }

    /// A reading of a scope's clock. Two readings are never merged.
    const fn clock(scope: Scope) -> Self {
        Self {
            scope: Some(scope),
            operands: &[I32],
            result: I64,
            effect: Effect::Reads,
        }
    }
}

macro_rules! plain_rows {
    (
        plain {$(
            $(#[$doc:meta])*
            $name:ident {
                otherwise: $otherwise:ident,
                section: $section:expr,
                rust: $rust:expr,
                names: $names:expr,
                meaning: $meaning:expr,
                signature: $signature:expr,
                vulkan: $vulkan:expr,
                kernel: $kernel:expr,
            }
        )*}
        $($others:tt)*
    ) => {
        /// In the order of the variants of [`Plain`], which come from the same table.
        static ROWS: &[PlainRow] = &[$(PlainRow {
            section: $section,
            signature: $signature,
            row: Draft::new($rust, $meaning)
                .names($names)
                .vulkan($vulkan)
                .kernel($kernel)
                .otherwise(Otherwise::$otherwise)
                .into_listed_row(),
        }),*];
    };
}

spirl_trace::intrinsic_table!(plain_rows);

/// The row of a plain intrinsic.
pub const fn row(intrinsic: Plain) -> &'static Row {
    &ROWS[intrinsic as usize].row
}

pub(crate) fn signature(intrinsic: Plain) -> &'static Signature {
    &ROWS[intrinsic as usize].signature
}

pub(super) fn rows_in(section: Section) -> impl Iterator<Item = &'static Row> {
    ROWS.iter()
        .filter(move |plain| plain.section == section)
        .map(|plain| &plain.row)
}
