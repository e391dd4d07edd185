//! Each family of intrinsics, native and portable, against references that share no code with it.

mod atomic;
mod catalog;
mod image;
mod subgroup;
mod workgroup;
