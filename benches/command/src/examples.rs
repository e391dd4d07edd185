//! The kernels of `samples/examples`, which are as short as a user would write them. Each is a work
//! named `example-..`, in the module of the library's kernel that does the same.

#![expect(dead_code, reason = "their `main`s are not run")]

#[path = "../../../samples/examples/attention.rs"]
mod attention_file;
#[path = "../../../samples/examples/elementwise.rs"]
mod elementwise_file;
#[path = "../../../samples/examples/matmul.rs"]
mod matmul_file;
#[path = "../../../samples/examples/softmax.rs"]
mod softmax_file;

pub use attention_file::attention;
pub use elementwise_file::axpy;
pub use matmul_file::matmul;
pub use softmax_file::softmax;
