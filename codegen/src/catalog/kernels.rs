//! The library of kernels, which is the crate `spirl-kernels`.

use super::Row;

pub static ROWS: &[&Row] = &[
    &Row::library("spirl_kernels::Gemm", &["gemm"], "A dense matrix product"),
    &Row::library(
        "spirl_kernels::Gemm::{batch, batch_list}",
        &["gemm_batch"],
        "Many of them, by stride or by list",
    ),
    &Row::library(
        "spirl_kernels::Transpose",
        &["transpose"],
        "A batched, strided transpose, which may conjugate",
    ),
    &Row::library(
        "spirl_kernels::SparseMatrix",
        &["sparse_matmul"],
        "A sparse matrix, in COO or CSR, times a dense one",
    ),
];
