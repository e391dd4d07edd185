//! The intrinsics: device functions that the compiler implements.
//!
//! `spirl-intrinsics` and `spirl-num` *declare* them, as functions with a marker:
//!
//! - `#[intrinsic(Family::Variant)]`: the function's body is for the host alone.
//! - `#[portable(Family::Variant)]`: the body is device code too, and the compiler uses it where
//!   the target has no instruction.
//!
//! `spirl-codegen` *lowers* them. Neither side depends on the other, so the table that they share
//! is here, in `table.rs`, and each side reads it with a macro.
//!
//! # Adding one
//!
//! A *plain* intrinsic is one instruction on scalars. It takes a row under `plain` and a
//! declaration. Any other takes a variant of a family, a declaration, and an arm in that family's
//! `match` under `codegen/src/lower/intrinsic`. rustc finds each omission:
//!
//! | Missing | What fails |
//! |---|---|
//! | The row or the variant | The marker names no variant |
//! | The declaration | The check that [`declarations!`](crate::declarations) makes |
//! | The lowering | The family's `match` is not exhaustive |

pub mod arguments;
mod table;

/// Makes an enum of each family, and [`Intrinsic`] of them all.
macro_rules! enums {
    (
        plain { $($(#[$doc:meta])* $plain:ident $row:tt)* }
        spirl_intrinsics { $($intrinsics:tt)* }
        spirl_num { $($numbers:tt)* }
    ) => {
        enums! {
            /// The intrinsics that are one instruction on scalars.
            Plain { $($(#[$doc])* $plain,)* }
            $($intrinsics)*
            $($numbers)*
        }
    };
    ($(#[$doc:meta] $family:ident { $($variants:tt)* })*) => {
        /// A device function that the compiler implements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Intrinsic {
            $(#[$doc] $family($family),)*
        }

        $(
            #[$doc]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[allow(missing_docs)]
            pub enum $family { $($variants)* }
        )*
    };
}

crate::intrinsic_table!(enums);

/// Fails to compile unless the calling crate declares each variant of these families just once. It
/// must be called in the module `crate::declared`.
///
/// It defines a struct for each family. A marker gives that struct a constant with the variant's
/// name, which says whether the declaration has a portable body. So a variant that nothing declares
/// is a missing constant here, and one that is declared twice is a duplicate.
#[macro_export]
macro_rules! declarations {
    ($($(#[$doc:meta])* $family:ident { $($variant:ident,)* })*) => {$(
        $(#[$doc])*
        pub(crate) struct $family;

        $(const _: bool = $family::$variant;)*
    )*};
}
