//! Everything that the compiler does only because of some driver.
//!
//! Each workaround is a named function. Its comment gives the driver and the version in which the
//! fault was seen, the fault, and the tests. Some are passes, which [`passes`](crate::passes) runs
//! last. The others are called by the builder, the lowering or the emitter, at the point where
//! those would otherwise write what the driver gets wrong.
//!
//! # The list
//!
//! The last column is the flag of [`DriverFaults`](spirl_targets::DriverFaults) that switches a
//! workaround on. One that costs next to nothing has no flag, and applies to every module of the
//! kind that is named. "Intel GPU" is Intel's compiler for GPUs, and "Intel CPU" its OpenCL runtime
//! for CPUs.
//!
//! | Workaround | Driver | Fault | Applies |
//! |---|---|---|---|
//! | [`idioms`] | NVIDIA 580 | Many idioms, mostly of short and of 64-bit integers, are miscompiled | `miscompiles_idioms` |
//! | [`divisions`] | NVIDIA 580 | A 64-bit division may overwrite another's result | `loses_long_quotients` |
//! | [`subroutines`] | NVIDIA 580 | Idioms are miscompiled in a kernel that calls the driver's subroutines | `faulty_beside_calls` |
//! | [`integers::signed_remainder`] | NVIDIA 580 | `OpSRem` is wrong on negative operands | Always |
//! | [`subgroups::without_nan`] | NVIDIA 580 | A NaN displaces a number in a subgroup's minimum or maximum | Always |
//! | [`prefetch`] | NVIDIA 580 | None, but it has no instruction to prefetch with | The fact `prefetches_by_loading` |
//! | [`neighbours`] | NVIDIA 580 | None, but it does not join the loads of neighbouring words | The fact `keeps_loads_apart` |
//! | [`matrices::unpack_word`] | NVIDIA 580 | Packed elements take a register each | Always |
//! | [`matrices::visibly_aligned`] | NVIDIA 580 | A tensor's load is slow if its stride may be unaligned | Always |
//! | [`infinities`] | Mesa 26.2 | Constant infinities, and zeros in a division, give wrong results | `misjudges_infinities` |
//! | [`upper_bounds`] | Mesa 26.2 | A loop that is left below a limit ends early, and a short signed shift is misjudged | `misuses_upper_bounds` |
//! | [`floats::may_cancel`] | Mesa 26.2 | A conversion and its inverse are taken to cancel | Vulkan |
//! | [`wrapping::comparisons`] | Mesa 26.2 | A loop whose counter wraps is unrolled too often | Vulkan |
//! | [`shorts`], [`recomputing`], [`strides`], [`sinking`] | Mesa 26.2 on Intel GPUs | None, but short variables, corners, addresses and scaled sums stay in its few registers | Matrices, where a subgroup has few registers |
//! | [`roundings`] | lavapipe 26.2 | An `f64` above 2²⁴ is not rounded | `misrounds_doubles` |
//! | [`nesting`] | lavapipe 26.2 | Control flow more than 80 deep is ignored | `has_shallow_stacks` |
//! | [`subgroups::barrier_may_wait`] | lavapipe 26.2 | A subgroup's barrier is taken for the workgroup's | `widens_subgroup_barriers` |
//! | [`integers::equals_own_negation`] | lavapipe 26.2 | A multiple of 64 is taken to equal its negation | Always |
//! | [`Driver::cuts_loops_short`](spirl_targets::Driver::cuts_loops_short) | lavapipe 22.3 | Loops end after 65,535 trips | The runtime refuses the device |
//! | [`floats::accurate_enough`] | Intel CPU 2026.2 | `native_` functions are coarse | `approximates_coarsely` |
//! | [`loops::may_unroll`] | Intel CPU 2026.2 | Unrolling nested loops crashes it | `faulty_unroller` |
//! | [`loops::hint_against_vectorising`] | Intel CPU 2026.2 | Its vectoriser miscompiles and crashes | `faulty_vectoriser` |
//! | [`lanes`] | Intel CPU 2026.2 | Where that vectoriser must run, it finds the wrong element of a private array, and divides by zero | `faulty_vectoriser` |
//! | [`arrays`] | Intel CPU 2026.2, lavapipe 26.2 | A private array of short elements is misread, or crashes it | `mishandles_short_arrays` |
//! | [`negations`] | Intel CPU 2026.2 | A negated float is shared across a barrier, and `-MIN` is taken to be positive | `mistakes_negations` |
//! | [`subgroups::has_exclusive_sum`] | Intel CPU 2026.2 | An exclusive sum adds in the inactive lanes | `sums_inactive_lanes` |
//! | [`subgroups::reduces_bools_as_words`] | Intel CPU 2026.2 | A scan by logical exclusive or is wrong | Always |
//! | [`declarations::kernel_version`] | Intel CPU 2026.2 | It refuses SPIR-V 1.5 | Level Zero |
//! | [`declarations::image_1d_capability`] | Intel CPU 2026.2 | It refuses `Image1D` | Level Zero |
//! | [`declarations::check_capabilities`] | Intel CPU and GPU | An unknown extension ends the process | Always |
//! | [`undefined::needs_defined_values`] | Intel CPU and GPU | `OpUndef` spreads, or crashes the compiler | Level Zero |
//! | [`matrices::access_without_alignment`] | Intel GPU 26.27 | `Aligned` on a matrix's access crashes it | Level Zero |
//! | [`matrices::has_constant_splats`] | Intel GPU 26.27 | It knows no constant matrix | Level Zero |
//! | [`matrices::ElementVariable`] | Intel GPU 26.27 | It reaches elements only through a variable | Level Zero |
//! | [`matrices::through_access_chain`] | Intel GPU 26.27 | A prefetch takes its type only from an access chain | Level Zero |
//! | [`floats::needs_bitcast`] | wgpu | It refuses a literal that is infinite or NaN | Descriptors |
//!
//! What a driver cannot do with matrices decides how they are laid out, so that is part of the
//! passes `matrices` and `xmx`. What concerns a driver's API and not a module is in its back end,
//! under `runtime/`.
//!
//! # Adding one
//!
//! 1. Cut the kernel down, and add it to `tests/regressions.rs`. Make sure that the module is
//!    valid, and that the simulator and another driver run it rightly.
//! 2. If the workaround costs speed, add a flag to `DriverFaults` in `targets/src/quirks.rs`. Name
//!    it for the fault, and set it for the driver. For a Vulkan driver, set it for
//!    `Driver::AnyVulkan` too, which saved modules are compiled for.
//! 3. Write a function in the file for its subject, with a comment in the form that the others
//!    have. Call it from where the code is made, or from `passes::avoid_driver_faults` if it is a
//!    pass.
//! 4. Add a unit test on the text of the IR or of the SPIR-V, which fails without the function.
//!    The regression can fail only on a machine that has the driver.
//! 5. Add a row to the table above.

pub mod arrays;
pub mod declarations;
pub mod divisions;
pub mod floats;
pub mod idioms;
pub mod infinities;
pub mod integers;
pub mod lanes;
pub mod loops;
pub mod matrices;
pub mod negations;
pub mod neighbours;
pub mod nesting;
pub mod prefetch;
pub mod recomputing;
pub mod roundings;
pub mod shorts;
pub mod sinking;
pub mod strides;
pub mod subgroups;
pub mod subroutines;
#[cfg(test)]
mod tests;
pub mod undefined;
mod unknown;
pub mod upper_bounds;
pub mod wrapping;
