//! The one place that says which driver has which fault.
//!
//! A back end names its [`Driver`], and the compiler asks only about [`Quirks`]. The faults were
//! seen in these versions:
//!
//! | Driver | Version |
//! |---|---|
//! | NVIDIA's | 580 |
//! | lavapipe, and Mesa's shared optimiser | 26.2 |
//! | Intel's OpenCL runtime for CPUs | 2026.2 |

/// A driver, as far as its faults tell it from others. Internal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// NVIDIA's own, for Vulkan.
    Nvidia,
    /// Mesa's Vulkan driver for CPUs.
    Lavapipe,
    /// One of Mesa's Vulkan drivers for GPUs.
    Mesa,
    /// Intel's runtime for CPUs, behind Level Zero.
    IntelCpu,
    /// Whichever Vulkan driver a saved module meets.
    AnyVulkan,
    /// One with no known fault.
    Other,
}

/// Where a driver departs from the specification, and the compiler works round it. Internal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Quirks {
    /// A barrier among the lanes of a subgroup of up to 16 must do no more than order memory. The
    /// driver would take it for the whole workgroup's, and abandon the subgroups that still wait
    /// when one ends. Its lanes are those of one SIMD register, so they never run apart.
    pub lockstep_subgroups: bool,
    /// Some integer idioms must be hidden from the driver's optimiser. See the pass `idioms`.
    pub miscompiles_idioms: bool,
    /// Constant infinities, and divisors of zero, must be hidden from it. See the pass
    /// `infinities`.
    pub misjudges_infinities: bool,
    /// It cannot round an `f64` to a whole number. See the pass `roundings`.
    pub misrounds_doubles: bool,
    /// It ignores the branches and the loops that are nested more than 80 deep. See the pass
    /// `nesting`.
    pub has_shallow_stacks: bool,
    /// Its `native_` functions are far less accurate than a GPU's: without AVX-512,
    /// `native_exp2(-12)` is wrong in its fifth digit.
    pub approximates_coarsely: bool,
    /// The driver's vectoriser miscompiles private arrays, and crashes on some loops.
    pub faulty_vectoriser: bool,
    /// The driver's compiler crashes after it has unrolled some nested loops.
    pub faulty_unroller: bool,
    /// An exclusive sum adds in junk for the inactive lanes.
    pub sums_inactive_lanes: bool,
    /// There is no instruction to prefetch with, and a load that nothing waits for does as well.
    /// See the pass `prefetch`.
    pub prefetches_by_loading: bool,
    /// Each element of a native matrix is held by just one invocation, and all hold as many. On
    /// AMD's GPUs, two hold each element of a factor.
    pub deals_matrices_evenly: bool,
    /// The workgroup memory that the driver takes for itself in a kernel with a workgroup's
    /// matrices.
    pub matrix_shared_bytes: u32,
}

impl Quirks {
    /// What the compiler must know of a driver.
    pub fn of(driver: Driver) -> Self {
        let none = Self::default();
        match driver {
            Driver::Nvidia => Self {
                miscompiles_idioms: true,
                prefetches_by_loading: true,
                deals_matrices_evenly: true,
                ..none
            },
            Driver::Mesa => Self {
                misjudges_infinities: true,
                ..none
            },
            Driver::Lavapipe => Self {
                lockstep_subgroups: true,
                misrounds_doubles: true,
                has_shallow_stacks: true,
                deals_matrices_evenly: true,
                ..Self::of(Driver::Mesa)
            },
            Driver::IntelCpu => Self {
                approximates_coarsely: true,
                faulty_vectoriser: true,
                faulty_unroller: true,
                sums_inactive_lanes: true,
                ..none
            },
            // Every fault, and nothing that holds for only some drivers.
            Driver::AnyVulkan => Self {
                miscompiles_idioms: true,
                deals_matrices_evenly: false,
                ..Self::of(Driver::Lavapipe)
            },
            Driver::Other => none,
        }
    }
}
