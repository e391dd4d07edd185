//! Which lane holds which element of a matrix. Where the device does not say, the seed does,
//! afresh for each type.

use std::hash::{Hash, Hasher};

use fastrand::Rng;
use rustc_hash::FxHasher;
use spirl_codegen::ir::MatrixType;

/// The elements of one matrix type, dealt out to the lanes.
pub struct Shares {
    lanes: usize,
    /// The row-major position of each lane's first element, then of each one's second, and so on.
    positions: Vec<usize>,
}

impl Shares {
    /// The same arguments give the same deal.
    pub fn new(ty: MatrixType, lanes: usize, seed: u64) -> Self {
        let mut hasher = FxHasher::default();
        (ty, seed).hash(&mut hasher);
        let mut positions: Vec<_> = (0..usize::from(ty.rows) * usize::from(ty.columns)).collect();
        Rng::with_seed(hasher.finish()).shuffle(&mut positions);
        Self { lanes, positions }
    }

    /// How NVIDIA's driver deals a 16×16 matrix to 32 lanes, for a kernel that counts on it. That
    /// is four blocks of 8×8, row by row, in each of which a lane has two neighbours.
    pub fn in_quads() -> Self {
        let mut positions = Vec::new();
        for corner in [0, 8, 8 * 16, 8 * 16 + 8] {
            for neighbour in 0..2 {
                let pairs = (0..8).flat_map(|row| (0..8).step_by(2).map(move |it| row * 16 + it));
                positions.extend(pairs.map(|pair| corner + pair + neighbour));
            }
        }
        Self {
            lanes: 32,
            positions,
        }
    }

    /// The deal of `SPV_INTEL_subgroup_matrix_multiply_accumulate`. The lanes take turns through
    /// the rows, and share out one that is longer than the subgroup in runs of neighbours.
    pub fn in_columns(ty: MatrixType, lanes: usize) -> Self {
        let run = usize::from(ty.columns).div_ceil(lanes);
        let mut positions = Vec::new();
        for turn in (0..ty.elements() as usize).step_by(run * lanes) {
            for neighbour in 0..run {
                positions.extend((0..lanes).map(|lane| turn + lane * run + neighbour));
            }
        }
        Self { lanes, positions }
    }

    /// The row-major position of a lane's element. `None` for padding, and past the end.
    pub fn position(&self, lane: usize, index: usize) -> Option<usize> {
        self.positions
            .get(index.checked_mul(self.lanes)?.checked_add(lane)?)
            .copied()
    }
}

#[cfg(test)]
mod tests {
    use spirl_codegen::ir::{Component, Role, Scope};

    use super::*;

    #[test]
    fn each_element_has_one_holder_that_the_seed_and_the_type_choose() {
        let deal = |role, seed| {
            let shares = Shares::new(
                MatrixType {
                    component: Component::F16,
                    role,
                    rows: 5,
                    columns: 6,
                    scope: Scope::Subgroup,
                },
                4,
                seed,
            );
            (0..32)
                .filter_map(|at| shares.position(at % 4, at / 4))
                .collect::<Vec<_>>()
        };
        let mut positions = deal(Role::A, 1);
        assert!(
            positions == deal(Role::A, 1)
                && positions != deal(Role::A, 2)
                && positions != deal(Role::B, 1)
        );
        positions.sort_unstable();
        assert!(positions.into_iter().eq(0..30));
    }
}
