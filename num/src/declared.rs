//! Checks that this crate declares its part of the table in `trace/src/intrinsic/table.rs`.

macro_rules! check {
    (plain $plain:tt spirl_intrinsics $others:tt spirl_num { $($families:tt)* }) => {
        spirl_trace::declarations! { $($families)* }
    };
}

spirl_trace::intrinsic_table!(check);
