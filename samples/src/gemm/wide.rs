//! The product of matrices of `f64` or `i64`, which the library's GEMM does not take.

use anyhow::{Result, ensure};
use spirl::prelude::*;

use super::shapes::Shapes;

/// A workgroup works out a square of the result with this side, from squares of the factors.
const SIDE: usize = 8;

/// A type of 64 bits whose products can be summed.
#[device]
pub trait Wide: Pod + DeviceType {
    fn zero() -> Self;

    /// `self + a * b`, and whether that has wrapped.
    fn add_product(self, a: Self, b: Self) -> (Self, bool);
}

#[device]
impl Wide for f64 {
    fn zero() -> Self {
        0.0
    }

    fn add_product(self, a: Self, b: Self) -> (Self, bool) {
        (self + a * b, false)
    }
}

#[device]
impl Wide for i64 {
    fn zero() -> Self {
        0
    }

    fn add_product(self, a: Self, b: Self) -> (Self, bool) {
        let (product, product_wraps) = a.overflowing_mul(b);
        let (sum, sum_wraps) = self.overflowing_add(product);
        (sum, product_wraps | sum_wraps)
    }
}

/// An element of a row-major matrix, or zero beyond its edges.
#[device]
fn padded<T: Wide>(matrix: &[T], rows: usize, columns: usize, row: usize, column: usize) -> T {
    if row < rows && column < columns {
        matrix[row * columns + column]
    } else {
        T::zero()
    }
}

/// `b` is stored as `n` x `k`.
#[kernel(workgroup = [SIDE, SIDE])]
pub fn multiply<T: Wide>(
    a: &[T],
    b: &[T],
    c: &mut [T],
    overflows: &[Atomic<u32>],
    m: usize,
    n: usize,
    k: usize,
) {
    let left = shared::<[[T; SIDE]; SIDE]>();
    let right = shared::<[[T; SIDE]; SIDE]>();
    let own = local_id();
    let row = global_id().y;
    let column = global_id().x;

    let mut sum = T::zero();
    let mut has_wrapped = false;
    for start in (0..k).step_by(SIDE) {
        left[own.y][own.x] = padded(a, m, k, row, start + own.x);
        right[own.x][own.y] = padded(b, n, k, workgroup_id().x * SIDE + own.y, start + own.x);
        barrier();
        #[unroll]
        for term in 0..SIDE {
            let (next, wraps) = sum.add_product(left[own.y][term], right[term][own.x]);
            sum = next;
            has_wrapped |= wraps;
        }
        barrier();
    }
    if has_wrapped {
        overflows[0].store(1, Ordering::Relaxed);
    }
    if row < m && column < n {
        c[row * n + column] = sum;
    }
}

/// Works out every product of the stack.
pub fn launch<T: Wide>(
    device: &Device,
    shapes: &Shapes,
    a: &Buffer<T>,
    b: &Buffer<T>,
    c: &mut Buffer<T>,
) -> Result<()> {
    let Shapes { m, n, k, .. } = *shapes;
    let mut overflows = device.zeros(1)?;
    let grid = Grid::threads([n, m]);
    shapes.for_each(a, b, c, |a, b, mut c| {
        multiply::launch(device, grid, &a, &b, &mut c, &mut overflows, m, n, k)
    })?;
    ensure!(
        overflows.read()? == [0],
        "a sum overflows i64; pass `--precision f64` to round it"
    );
    Ok(())
}
