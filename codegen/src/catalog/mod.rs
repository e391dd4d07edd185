//! The catalog: for each operation, its instruction in each dialect and what stands in for that
//! elsewhere.
//!
//! The lowering asks a [`Row`] whether it is native, and the emitter takes opcodes and capabilities
//! from it. `spec/operations.md` is printed from the same rows, by `tests/intrinsics/catalog`.
//!
//! One intrinsic may have several rows, since the instruction can depend on the types. A plain
//! intrinsic has just one, which is in the table of intrinsics itself (see [`plain`]).

/// Defines a static for each row, and `$list` of them all. A row is made only here, so none can be
/// left off the page.
macro_rules! rows {
    ($list:ident: $($name:ident = $draft:expr;)*) => {
        $(
            #[allow(missing_docs)]
            pub static $name: $crate::catalog::Row = $draft.into_listed_row();
        )*

        pub(in $crate::catalog) static $list: &[&$crate::catalog::Row] = &[$(&$name),*];
    };
}

pub(crate) mod atomic;
pub mod float;
pub(crate) mod fpga;
pub mod image;
pub(crate) mod intel;
pub(crate) mod matrix;
pub(crate) mod number;
pub mod plain;
pub(crate) mod pointer;
pub(crate) mod ptx;
mod row;
pub(crate) mod subgroup;
pub(crate) mod workgroup;

use row::Draft;
pub use row::{Condition, Encoding, Opcode, Otherwise, Row, Support};

macro_rules! sections {
    ($($section:ident: $title:literal, $rows:expr;)*) => {
        /// The rows under one heading of the page.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Section {
            $(#[doc = $title] $section,)*
        }

        impl Section {
            /// Every section, in the order of the page.
            pub const ALL: &[Self] = &[$(Self::$section),*];

            /// Its heading.
            pub fn title(self) -> &'static str {
                match self {
                    $(Self::$section => $title,)*
                }
            }

            /// Its rows. Those of plain intrinsics come first.
            pub fn rows(self) -> impl Iterator<Item = &'static Row> {
                let others: &[&Row] = match self {
                    $(Self::$section => $rows,)*
                };
                plain::rows_in(self).chain(others.iter().copied())
            }
        }
    };
}

sections! {
    Matrices: "Matrices", matrix::ROWS;
    Images: "Images", image::ROWS;
    Atomics: "Atomics", atomic::ROWS;
    Subgroups: "Subgroups", subgroup::ROWS;
    Workgroups: "Workgroups", workgroup::ROWS;
    Floats: "Floats", float::ROWS;
    AnyWidthFloats: "Floats of any width", number::floats::ROWS;
    FixedPoint: "Fixed point", number::fixed_point::ROWS;
    Ptx: "PTX", ptx::ROWS;
    Intel: "Intel's fast path", intel::ROWS;
    Pointers: "Pointers", pointer::ROWS;
    Hardware: "Clocks and hardware ids", &[];
    Pipes: "Pipes", fpga::PIPES;
    Tasks: "Task sequences", fpga::TASKS;
}
