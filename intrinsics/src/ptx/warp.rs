//! Exchanges among the lanes of a warp.

use bytemuck::Pod;
use spirl_macros::device;

use crate::{Number, Vector, cast_slice, device_only, subgroup};

/// The lanes in a warp.
pub(super) const WARP: usize = 32;

/// The bytes in a row of one of `ldmatrix`'s matrices.
const ROW_BYTES: usize = 16;

/// This invocation's lane in its warp. It refuses a kernel whose subgroups are narrower than one.
#[device]
pub(super) fn lane() -> usize {
    require_lanes(WARP);
    subgroup::lane() % WARP
}

/// Refuses a kernel whose subgroups are narrower than `width`, which must be a constant.
#[device]
#[intrinsic(Ptx::RequireLanes)]
#[expect(unused_variables, reason = "this body is the compiler's")]
fn require_lanes(width: usize) {
    device_only("ptx")
}

/// The `value` of lane `lane % WIDTH` in this lane's aligned run of `WIDTH`, which is a power of
/// two. Subgroups must be at least that wide.
///
/// ```compile_fail,E0080
/// let _ = spirl_intrinsics::ptx::shfl::<12, u32>(1, 0);
/// ```
#[doc(alias = "select_from_sub_group", alias = "__shfl_sync")]
#[device]
pub fn shfl<const WIDTH: usize, T: Number>(value: T, lane: usize) -> T {
    const {
        assert!(
            WIDTH.is_power_of_two(),
            "the width of a shuffle must be a power of two"
        )
    };
    require_lanes(WIDTH);
    let first = if subgroup::size() == WIDTH {
        0
    } else {
        subgroup::lane() & !(WIDTH - 1)
    };
    subgroup::shuffle(value, first | lane & (WIDTH - 1))
}

/// The word at a run-time index, which is taken modulo `N`, with no array in memory.
#[device]
fn pick<const N: usize>(words: [u32; N], index: usize) -> u32 {
    let mut word = words[0];
    #[unroll]
    for other in 1..N {
        word = if index % N == other {
            words[other]
        } else {
            word
        };
    }
    word
}

/// From each of `N` matrices, word `word` of row `row`. Lane `8 * m + r` holds row `r` of matrix
/// `m` in `own`.
#[device]
fn gather<const N: usize>(own: [u32; 4], row: usize, word: usize) -> [u32; N] {
    // A lane sends one word in each round, so the lanes that want different words ask different
    // matrices.
    let matrix = lane() / 8;
    let rounds: [u32; 4] = std::array::from_fn(|round| {
        shfl::<WARP, u32>(pick(own, matrix + round), 8 * (word + 4 - round) + row)
    });
    std::array::from_fn(|matrix| pick(rounds, word + 4 - matrix))
}

/// The words of the row that this lane names, or zeros if it names none.
#[device]
#[portable(Ptx::Ldmatrix)]
fn own_row<const N: usize, T: Pod>(row: &[T]) -> [u32; 4] {
    const {
        assert!(
            matches!(N, 1 | 2 | 4),
            "`ldmatrix` loads 1, 2 or 4 matrices"
        )
    };
    const {
        assert!(
            ROW_BYTES.is_multiple_of(size_of::<T>()),
            "a row of 16 bytes must be a whole number of elements"
        )
    };
    if lane() < 8 * N {
        Vector::load(cast_slice::<T, u32>(&row[..ROW_BYTES / size_of::<T>()])).to_array()
    } else {
        [0; 4]
    }
}

/// Loads `N` (1, 2 or 4) matrices of 8×8 16-bit elements, as the registers of a
/// [`Fragment`](super::Fragment).
///
/// Lane `8 * m + r` names row `r` of matrix `m`, which is the first 16 bytes of its `row`, in
/// workgroup memory or in a buffer. It is a fault if there are fewer. The `row` of the other lanes
/// is not read. Register `m` of lane `4 * g + t` gets elements `2 * t` and `2 * t + 1` of row `g`.
///
/// ```compile_fail,E0080
/// let _ = spirl_intrinsics::ptx::ldmatrix::<3, u16>(&[0; 8]);
/// ```
#[device]
pub fn ldmatrix<const N: usize, T: Pod>(row: &[T]) -> [u32; N] {
    gather(own_row::<N, T>(row), lane() / 4, lane() % 4)
}

/// Like [`ldmatrix()`], with each matrix transposed: the lane gets element `g` of rows `2 * t` and
/// `2 * t + 1`.
#[device]
pub fn ldmatrix_trans<const N: usize, T: Pod>(row: &[T]) -> [u32; N] {
    let own = own_row::<N, T>(row);
    let group = lane() / 4;
    let first = lane() % 4 * 2;
    let low = gather::<N>(own, first, group / 2);
    let high = gather::<N>(own, first + 1, group / 2);
    let shift = group as u32 % 2 * 16;
    std::array::from_fn(|matrix| low[matrix] >> shift & 0xffff | high[matrix] >> shift << 16)
}
