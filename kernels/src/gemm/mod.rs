//! Dense matrix products: checks the sizes, and picks the variant of the kernel that suits them and the device.

mod tiled;

use spirl::{Accumulates, MatrixFloat, MatrixPath, prelude::*};
use tiled::{Variant, product};

/// The types that a [`Gemm`] multiplies: `f16` and `bf16`.
pub trait GemmInput: MatrixFloat + sealed::Input {}

impl GemmInput for f16 {}
impl GemmInput for bf16 {}

/// The types that a [`Gemm`] writes: `f32` and `f16`.
pub trait GemmOutput: MatrixFloat + sealed::Output {}

impl GemmOutput for f32 {}
impl GemmOutput for f16 {}

mod sealed {
    pub trait Input {}
    pub trait Output {}

    impl Input for spirl::f16 {}
    impl Input for spirl::bf16 {}
    impl Output for f32 {}
    impl Output for spirl::f16 {}
}

/// Why a product was not launched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GemmError {
    /// A buffer does not hold the matrix that the sizes describe.
    #[error("{matrix} is {rows} x {columns}, but its buffer has {len} elements")]
    #[non_exhaustive]
    Size {
        /// `A`, `B` or `C`.
        matrix: char,
        /// The rows that it has in memory.
        rows: usize,
        /// The columns that it has in memory.
        columns: usize,
        /// The length of its buffer.
        len: usize,
    },
    /// The device refused the launch.
    #[error(transparent)]
    Device(#[from] spirl::Error),
}

/// The product `C = A * B` of row-major matrices, accumulated in `f32`. `A` is `m`×`k` and `B` is `k`×`n`.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let a = device.upload(&[1.0, 2.0].map(f16::from_f32))?;
/// let b = device.upload(&[3.0, 4.0].map(f16::from_f32))?;
/// let mut c = device.zeros::<f32>(1)?;
/// spirl_kernels::Gemm::new(1, 1, 2).launch(&device, &a, &b, &mut c)?;
/// assert_eq!(c.read()?, [11.0]);
/// # Ok::<(), spirl_kernels::GemmError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    m: usize,
    n: usize,
    k: usize,
    transpose_b: bool,
}

impl Gemm {
    /// A product of these sizes. Any of them may be zero.
    pub fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k, transpose_b: false }
    }

    /// Takes `B` as its `n`×`k` transpose, as the weights of a linear layer are stored.
    #[must_use]
    pub fn transpose_b(self, transpose_b: bool) -> Self {
        Self { transpose_b, ..self }
    }

    /// How a target multiplies the kernel's 16×16 fragments of `T`.
    pub fn path<T: GemmInput>(&self, target: &Target) -> MatrixPath {
        let fits = |shape: &&spirl::MatrixShape| {
            (shape.a, shape.b, shape.accumulator) == (T::COMPONENT, T::COMPONENT, spirl::Component::F32)
                && shape.subgroup_size.is_none_or(|lanes| lanes == target.subgroup_size)
                && [shape.m, shape.n, shape.k].iter().all(|&side| 16u32.is_multiple_of(side))
        };
        match target.matrices.iter().filter(fits).map(|shape| shape.m * shape.n * shape.k).max() {
            Some(4096) => MatrixPath::Native,
            Some(_) => MatrixPath::Tiled,
            None => MatrixPath::Emulated,
        }
    }

    /// Starts the product, and returns without waiting for it. Each buffer must be exactly as long as its matrix.
    pub fn launch<T: GemmInput, O: GemmOutput>(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &impl AsSlice<T>,
        c: &mut impl AsSliceMut<O>,
    ) -> Result<(), GemmError>
    where
        f32: Accumulates<T, T>,
    {
        let Self { m, n, k, transpose_b } = *self;
        let b_shape = if transpose_b { (n, k) } else { (k, n) };
        for (matrix, (rows, columns), len) in [('A', (m, k), a.len()), ('B', b_shape, b.len()), ('C', (m, n), c.len())]
        {
            if rows.checked_mul(columns) != Some(len) {
                return Err(GemmError::Size { matrix, rows, columns, len });
            }
        }
        let target = queue.device().target();
        let is_large = self.path::<T>(target) == MatrixPath::Native
            && target.limits.shared_bytes >= 48 << 10
            // On fewer lanes, the sums of a large tile do not fit in a subgroup's registers.
            && target.subgroup_size >= 32;
        // Where each multiply is many instructions, a large tile would take the driver a minute to compile.
        let (tile, depth) = if is_large { (128, 64) } else { (32, 16) };
        let is_ragged = !(m.is_multiple_of(tile) && n.is_multiple_of(tile) && k.is_multiple_of(depth) && k > 0);
        let (variant, tiles) = (Variant { depth, transpose_b, is_ragged }, m.div_ceil(tile) * n.div_ceil(tile));
        let width = tiles.clamp(1, target.limits.workgroup_count[0] as usize);
        let grid = Grid::groups([width, tiles.div_ceil(width)]);
        let launch = if is_large { product::launch::<T, O, 128, 4> } else { product::launch::<T, O, 32, 1> };
        Ok(launch(queue, grid, variant, a, b, c, m, n, k)?)
    }
}
