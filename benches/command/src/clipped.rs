//! The product that a user who comes from Triton writes first: on slices, with a grid of their own
//! and tiles that are clipped at the edges.

use spirl::prelude::*;

/// The side of a workgroup's tile of `C`.
pub const TILE: usize = 128;
const DEPTH: usize = 64;

type Left = Matrix<f16, MatA, TILE, DEPTH, Workgroup>;
type Right = Matrix<f16, MatB, DEPTH, TILE, Workgroup>;

/// `C = A * transpose(B)`.
#[kernel(workgroup = 128)]
pub fn product(a: &[f16], b: &[f16], c: &mut [f16], m: usize, n: usize, k: usize) {
    let row = workgroup_id().y * TILE;
    let column = workgroup_id().x * TILE;
    let mut sum = Tile::<f32, TILE, TILE>::zero();
    for p in (0..k).step_by(DEPTH) {
        let left = Left::load_clipped(a, RowMajor(k), [m, k], [row, p]);
        let right = Right::load_clipped(b, ColMajor(k), [k, n], [p, column]);
        sum = left.mul_add(right, sum);
    }
    let result = sum.cast::<f16>();
    result.store_clipped(c, RowMajor(n), [m, n], [row, column]);
}
