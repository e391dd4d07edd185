//! Each family of intrinsics, native and portable, against references that share no code with it.

mod atomic;
mod catalog;
mod float;
mod fpga;
mod hardware;
mod image;
mod matrix;
mod pointer;
mod ptx;
mod records;
mod shapes;
mod subgroup;
mod vector;
mod workgroup;
