//! Grids, dispatchers, launching by name, and printing. None is an instruction.

use super::{Otherwise, Row};

const fn row(rust: &'static str, names: &'static [&'static str], meaning: &'static str) -> Row {
    Row {
        rust,
        names,
        meaning,
        vulkan: None,
        kernel: None,
        otherwise: Otherwise::Library,
    }
}

/// The family's rows.
pub static ROWS: &[&Row] = &[
    &row(
        "Grid",
        &["dim3"],
        "The size of a launch on three axes, which may pass the device's own limits",
    ),
    &row("Launcher", &["kernel_launcher"], "Launches kernels by name"),
    &row(
        "Argument",
        &["args_selector"],
        "An argument whose type is checked at the launch, against the reflection",
    ),
    &row(
        "dispatch::Block::start",
        &["GWS_GET"],
        "The invocation's first index on each named dimension",
    ),
    &row(
        "dispatch::Layout::offset",
        &["GWS_GET_OFF"],
        "The offset of an index in a strided or blocked tensor",
    ),
    &row(
        "dispatch::Dispatch::block",
        &["GWS_OVERFLOW"],
        "The invocation's block, or `None` past the last one",
    ),
    &row(
        "print!, println!",
        &["__spirv_ocl_printf"],
        "Logs its arguments, which the host formats as Rust does",
    ),
];
