//! Checks that this crate declares its part of the table in `trace/src/intrinsic/table.rs`.
//!
//! An error here that an item is not found means that the table has an intrinsic of that name, and
//! no function has its marker.

macro_rules! has_portable_body {
    (Portable) => {
        true
    };
    (Refused) => {
        false
    };
}

macro_rules! check {
    (
        plain { $($(#[$doc:meta])* $plain:ident { otherwise: $otherwise:ident, $($row:tt)* })* }
        spirl_intrinsics { $($families:tt)* }
        spirl_num $numbers:tt
    ) => {
        spirl_trace::declarations! {
            Plain { $($plain,)* }
            $($families)*
        }

        $(const _: () = assert!(
            Plain::$plain == has_portable_body!($otherwise),
            concat!(
                "the row of `", stringify!($plain), "` disagrees with its marker: `Portable` goes ",
                "with `#[portable]`, and `Refused` with `#[intrinsic]`",
            ),
        );)*
    };
}

spirl_trace::intrinsic_table!(check);
