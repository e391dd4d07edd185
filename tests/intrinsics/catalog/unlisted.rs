//! The page's entries for the runtime and the kernel library, which the compiler's catalog does not
//! list. A user who ports a kernel still looks them up by the names that they have elsewhere.

use super::{Entry, Table};

fn entry(rust: &'static str, names: &'static [&'static str], meaning: &'static str) -> Entry {
    Entry {
        rust,
        names,
        meaning,
        row: None,
    }
}

pub fn tables() -> [Table; 2] {
    let launching = vec![
        entry(
            "Grid",
            &["dim3"],
            "The size of a launch on three axes, which may pass the device's own limits",
        ),
        entry("Launcher", &["kernel_launcher"], "Launches kernels by name"),
        entry(
            "Argument",
            &["args_selector"],
            "An argument whose type is checked at the launch, against the reflection",
        ),
        entry(
            "dispatch::Block::start",
            &["GWS_GET"],
            "The invocation's first index on each named dimension",
        ),
        entry(
            "dispatch::Layout::offset",
            &["GWS_GET_OFF"],
            "The offset of an index in a strided or blocked tensor",
        ),
        entry(
            "dispatch::Dispatch::block",
            &["GWS_OVERFLOW"],
            "The invocation's block, or `None` past the last one",
        ),
        entry(
            "print!, println!",
            &["__spirv_ocl_printf"],
            "Logs its arguments, which the host formats as Rust does",
        ),
    ];
    let kernels = vec![
        entry("spirl_kernels::Gemm", &["gemm"], "A dense matrix product"),
        entry(
            "spirl_kernels::Gemm::{batch, batch_list}",
            &["gemm_batch"],
            "Many of them, by stride or by list",
        ),
        entry(
            "spirl_kernels::Transpose",
            &["transpose"],
            "A batched, strided transpose, which may conjugate",
        ),
        entry(
            "spirl_kernels::SparseMatrix",
            &["sparse_matmul"],
            "A sparse matrix, in COO or CSR, times a dense one",
        ),
    ];
    [
        Table {
            title: "Launching and printing",
            entries: launching,
        },
        Table {
            title: "Whole kernels",
            entries: kernels,
        },
    ]
}
