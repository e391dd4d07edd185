//! Outputs that are cut into tiles, one for each workgroup.
//!
//! The grid has the parts of one matrix along x, and the matrices of a batch along y. A part
//! follows from the workgroup's id and from the shape that the host has bound, so no kernel can
//! name another.

use super::geometry::{self, Geometry};
use super::view::{TensorMut, check_rank};
use crate::param::{Arguments, KernelParam};
use crate::{
    BufferElement, DeviceType, Error, Grid, MatrixElement, Result, TensorViewMut, Tile, barrier,
    device, workgroup_count, workgroup_id,
};

/// The rows of parts in a *band*. Consecutive workgroups go down a band before they go across, so
/// those that run together need few rows of one factor and few columns of the other, and find them
/// in the cache.
const BAND: usize = 8;

/// This workgroup's `ROWS`×`COLUMNS` tile of an output.
///
/// `launch` takes a [`TensorViewMut`] for it, cuts that into parts, and starts one workgroup for
/// each. With `BATCH` leading axes, each matrix of the batch is cut. A part at the edge is clipped.
///
/// ```
/// use spirl::prelude::*;
///
/// #[kernel]
/// fn transpose(x: Tensor<f32, 2>, y: Part<f32, 16, 16>) {
///     let tile = x.transpose().load(y.corner());
///     y.store(tile);
/// }
///
/// let device = Device::best()?;
/// let x = device.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let mut y = device.zeros(6)?;
/// transpose::launch(&device, x.tensor([2, 3])?, y.tensor_mut([3, 2])?)?;
/// assert_eq!(y.read()?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(DeviceType)]
#[spirl(custom_param)]
pub struct Part<'a, T, const ROWS: usize, const COLUMNS: usize, const BATCH: usize = 0> {
    /// The first matrix, in a slice that reaches the last.
    first: TensorMut<'a, T, 2>,
    batch_shape: [usize; BATCH],
    batch_strides: [usize; BATCH],
}

#[device]
impl<T: MatrixElement, const ROWS: usize, const COLUMNS: usize, const BATCH: usize>
    Part<'_, T, ROWS, COLUMNS, BATCH>
{
    /// The rows and the columns of the whole matrix that it is a part of.
    pub fn shape(&self) -> [usize; 2] {
        self.first.geometry.shape
    }

    /// Its first row and its first column in that matrix.
    pub fn corner(&self) -> [usize; 2] {
        let [rows, columns] = self.shape();
        let down = rows.div_ceil(ROWS);
        let across = columns.div_ceil(COLUMNS);
        // Only a part inside another parameter, or a saved module, can be given another grid. A
        // plain `z == 1` would let a driver see through the compiler's workarounds, which hide
        // values behind that count.
        let count = workgroup_count();
        assert!(
            count.x == down * across && count.x * count.z == count.x,
            "the grid must have one workgroup along x for each part of a matrix"
        );
        // The grid's size shows that these fit, and narrow divisions are much the faster.
        let id = workgroup_id().x as u32;
        let band_parts = (down.min(BAND) * across) as u32;
        let band_start = id / band_parts * BAND as u32;
        let height = (down as u32 - band_start).min(BAND as u32);
        let row = band_start + id % band_parts % height;
        let column = id % band_parts / height;
        // The last rows start first: under a causal mask they have the most to do.
        let row = down as u32 - 1 - row;
        [row as usize * ROWS, column as usize * COLUMNS]
    }

    /// Which matrix of the batch it is in.
    pub fn batch(&self) -> [usize; BATCH] {
        let mut index = [0; BATCH];
        let mut rest = workgroup_id().y;
        #[unroll]
        for from_end in 0..BATCH {
            let axis = BATCH - 1 - from_end;
            index[axis] = rest % self.batch_shape[axis];
            rest /= self.batch_shape[axis];
        }
        assert!(
            rest == 0,
            "the grid must have one workgroup along y for each matrix of the batch"
        );
        index
    }

    /// What the part holds, with zeros past the edge. The whole workgroup must reach the call.
    pub fn load(&self) -> Tile<T, ROWS, COLUMNS> {
        let data = &self.first.data[self.start()..];
        let tile = self.first.geometry.load(data, self.corner());
        // Another invocation may store what this one has loaded.
        barrier();
        tile
    }

    /// Writes the part, as far as the edge. The whole workgroup must reach the call.
    ///
    /// It takes the part, since two stores could race with each other.
    pub fn store(self, tile: Tile<T, ROWS, COLUMNS>) {
        let start = self.start();
        let corner = self.corner();
        let geometry: Geometry<2> = self.first.geometry;
        geometry.store(&mut self.first.data[start..], corner, tile);
    }

    /// Where its matrix starts in the slice.
    fn start(&self) -> usize {
        let index = self.batch();
        let mut start = 0;
        #[unroll]
        for axis in 0..BATCH {
            start += index[axis] * self.batch_strides[axis];
        }
        start
    }
}

impl<'h, T: BufferElement, const ROWS: usize, const COLUMNS: usize, const BATCH: usize> KernelParam
    for Part<'h, T, ROWS, COLUMNS, BATCH>
{
    type Host = TensorViewMut<'h, T>;

    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()> {
        check_rank(host.shape(), BATCH + 2)?;
        arguments.tensor_span_mut(host);
        let shape = host.shape();
        let strides = host.strides();
        let bytes = size_of::<T>();
        geometry::flatten(&shape[BATCH..], &strides[BATCH..], bytes, arguments);
        for size in &shape[..BATCH] {
            arguments.value(size);
        }
        for axis in 0..BATCH {
            let stride = geometry::meaningful_stride(shape, strides, axis);
            geometry::flatten_stride(stride, bytes, arguments);
        }
        Ok(())
    }
}

/// What `#[kernel]` needs to know of a [`Part`].
pub trait IsPart {
    /// Its rows and its columns.
    const SIZE: [usize; 2];
    /// The rank of the tensor.
    const RANK: usize;
    /// The fewest subgroups in a workgroup, if the kernel states no size. Tiles are dealt among
    /// subgroups, so this suits every width where a number of invocations would not.
    const SUBGROUPS: usize;
}

impl<T, const ROWS: usize, const COLUMNS: usize, const BATCH: usize> IsPart
    for Part<'_, T, ROWS, COLUMNS, BATCH>
{
    const SIZE: [usize; 2] = {
        assert!(ROWS > 0 && COLUMNS > 0, "a part cannot be empty");
        [ROWS, COLUMNS]
    };
    const RANK: usize = BATCH + 2;
    // On an H200, a product in parts of 128 × 128 is half as fast again with four as with eight.
    const SUBGROUPS: usize = if ROWS * COLUMNS > 128 * 128 { 8 } else { 4 };
}

/// One output, and the size of its parts.
pub struct Cut<'a> {
    name: &'static str,
    shape: &'a [usize],
    size: [usize; 2],
    rank: usize,
}

impl<'a> Cut<'a> {
    /// The cut of the parameter `name`, which is a `P`.
    pub fn new<P: IsPart>(name: &'static str, shape: &'a [usize]) -> Self {
        Self {
            name,
            shape,
            size: P::SIZE,
            rank: P::RANK,
        }
    }

    fn batch(&self) -> &[usize] {
        &self.shape[..self.rank - 2]
    }

    /// The parts down a matrix, and across it.
    fn counts(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[self.rank - 2 + axis].div_ceil(self.size[axis]))
    }

    fn describe(&self) -> String {
        let Self { name, shape, .. } = self;
        let [rows, columns] = self.size;
        let [down, across] = self.counts();
        format!("`{name}` {shape:?} makes {down}×{across} parts of {rows}×{columns}")
    }
}

/// One workgroup for each part. Every output must be cut into as many.
pub fn grid<'a>(kernel: &str, first: Cut<'a>, others: &[Cut<'a>]) -> Result<Grid> {
    for cut in [&first].into_iter().chain(others) {
        check_rank(cut.shape, cut.rank).map_err(|reason| {
            let name = cut.name;
            Error::InvalidArgument(format!(
                "cannot launch `{kernel}` with this `{name}`: {reason}"
            ))
        })?;
        if cut.batch() != first.batch() || cut.counts() != first.counts() {
            return Err(Error::InvalidArgument(format!(
                "cannot launch `{kernel}`: {}, and {}; a workgroup takes one part of each, so \
                 their batches and their numbers of parts must match",
                first.describe(),
                cut.describe()
            )));
        }
    }
    let [down, across] = first.counts();
    let matrices = first.batch().iter().product();
    Ok(Grid::groups([down * across, matrices]))
}
