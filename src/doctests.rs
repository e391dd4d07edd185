//! The doctests that belong to no item: the manual's programs, and those of each release.

/// Makes the programs on each page doctests. The name is what `cargo test` shows.
macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

// `tests/manual.rs` fails if a page has a program and is not here.
pages! {
    readme: "README.md",
    debugging: "docs/debugging.md",
    embedding: "docs/embedding.md",
    kernels: "docs/kernels.md",
    profiling: "docs/profiling.md",
    runtime: "docs/runtime.md",
    transfers: "docs/transfers.md",
    tuning: "docs/tuning.md",
    tutorial: "docs/tutorial.md",
    atomics: "spec/atomics.md",
    launching: "spec/launching.md",
    numbers: "spec/numbers.md",
    parameters: "spec/parameters.md",
    ptx: "spec/ptx.md",
    subgroups: "spec/subgroups.md",
    tensors: "spec/tensors.md",
    workgroups: "spec/workgroups.md",
    release_0_1_0: "tests/releases/0.1.0/programs.md",
}

/// Two parts of a buffer can be two arguments of one launch.
///
/// ```
/// # use spirl::prelude::*;
/// # #[kernel(workgroup = 1)]
/// # fn copy(from: &[u32], to: &mut [u32]) { to[0] = from[0] }
/// # let device = Device::open("sim").unwrap();
/// # let mut buffer = device.zeros(2).unwrap();
/// let (from, mut to) = buffer.split_at_mut(1).unwrap();
/// copy::launch(&device, Grid::threads(1), &from, &mut to).unwrap();
/// ```
///
/// One range cannot be both `&` and `&mut`.
///
/// ```compile_fail,E0502
/// # use spirl::prelude::*;
/// # #[kernel(workgroup = 1)]
/// # fn copy(from: &[u32], to: &mut [u32]) { to[0] = from[0] }
/// # let device = Device::open("sim").unwrap();
/// # let mut buffer = device.zeros(2).unwrap();
/// copy::launch(&device, Grid::threads(1), &buffer, &mut buffer).unwrap();
/// ```
mod aliasing {}
