//! Transposes through a tile in workgroup memory, so that reads and writes are both contiguous.

use spirl::{Number, Result, prelude::*};

use crate::{check, runs};

const THREADS: usize = 256;

/// The numbers that an invocation moves in one access.
const RUN: usize = 4;

/// A batch of matrices in a buffer: the steps between rows, and between matrices on each of the
/// batch's two axes.
#[derive(DeviceType, Clone, Copy, Debug)]
struct Strides {
    row: u32,
    batch: [usize; 2],
}

/// What becomes of the imaginary part of an element.
#[device]
trait Imaginary<T>: DeviceType + Copy {
    fn apply(self, part: T) -> T;
}

#[derive(DeviceType, Clone, Copy)]
struct Keep;

#[derive(DeviceType, Clone, Copy)]
struct Negate(bool);

#[device]
impl<T> Imaginary<T> for Keep {
    fn apply(self, part: T) -> T {
        part
    }
}

#[device]
impl<T: Float> Imaginary<T> for Negate {
    fn apply(self, part: T) -> T {
        if self.0 { -part } else { part }
    }
}

/// An element `E` is one or two numbers `T`, and a row of a tile is `WIDTH` numbers.
#[kernel(workgroup = THREADS)]
fn transpose<E: Pod, T: Number, I: Imaginary<T>, const WIDTH: usize, const PITCH: usize>(
    #[comptime] imaginary: I,
    #[comptime] is_whole: bool,
    x: &[E],
    y: &mut [E],
    shape: [u32; 2],
    strides: [Strides; 2],
    inner_count: u32,
) {
    let (id, parts) = (workgroup_id(), size_of::<E>() / size_of::<T>());
    let (side, batch) = (
        WIDTH / parts,
        [id.z as u32 / inner_count, id.z as u32 % inner_count],
    );
    let corner = [id.y * side, id.x * side];
    let size: [usize; 2] = std::array::from_fn(|i| {
        if is_whole {
            side
        } else {
            side.min(shape[i] as usize - corner[i])
        }
    });
    let start = |strides: Strides, row: usize, column: usize| {
        batch[0] as usize * strides.batch[0]
            + batch[1] as usize * strides.batch[1]
            + row * strides.row as usize
            + column
    };
    let (first, column, step) = (
        local_id().x / (WIDTH / RUN),
        local_id().x % (WIDTH / RUN) * RUN,
        THREADS / (WIDTH / RUN),
    );

    // The odd pitch puts the numbers of a column in different banks.
    let tile = shared::<[[T; PITCH]; WIDTH]>();
    let mut held = [[T::default(); RUN]; 4];
    #[unroll]
    for i in 0..side.div_ceil(step) {
        let row = first + i * step;
        if row < size[0] {
            let line = &x[start(strides[0], corner[0] + row, corner[1])..][..size[1]];
            held[i] = runs::load(cast_slice(line), column, T::default(), is_whole);
        }
    }
    #[unroll]
    for i in 0..side.div_ceil(step) {
        tile[first + i * step][column..][..RUN].copy_from_slice(&held[i]);
    }
    barrier();
    #[unroll]
    for i in 0..side.div_ceil(step) {
        let row = first + i * step;
        if row < size[1] {
            let run: [T; RUN] = std::array::from_fn(|j| {
                let number = tile[(column + j) / parts][row * parts + j % parts];
                if j % parts == 1 {
                    imaginary.apply(number)
                } else {
                    number
                }
            });
            let line = &mut y[start(strides[1], corner[1] + row, corner[0])..][..size[0]];
            runs::store(cast_slice_mut(line), column, run, is_whole);
        }
    }
}

/// The transpose of a row-major matrix, or of each in a batch.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let mut y = device.zeros(6)?;
/// spirl_kernels::Transpose::new(2, 3).launch(&device, &device.upload(&[1u8, 2, 3, 4, 5, 6])?, &mut y)?;
/// assert_eq!(y.read()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "transpose")]
pub struct Transpose {
    shape: [usize; 2],
    leading: [usize; 2],
    counts: [usize; 2],
    batch_strides: [[usize; 2]; 2],
}

impl Transpose {
    /// The input has this many rows and columns. Each must be less than 2³¹.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self {
            shape: [rows, columns],
            leading: [columns, rows],
            counts: [1; 2],
            batch_strides: [[0; 2]; 2],
        }
    }

    /// The elements from one row to the next. By default rows are adjacent.
    #[must_use]
    pub fn leading_dimensions(self, input: usize, output: usize) -> Self {
        Self {
            leading: [input, output],
            ..self
        }
    }

    /// A batch with two axes of these lengths, and the elements between two steps along each.
    #[must_use]
    pub fn batch(self, counts: [usize; 2], input: [usize; 2], output: [usize; 2]) -> Self {
        Self {
            counts,
            batch_strides: [input, output],
            ..self
        }
    }

    /// Starts the transpose, and returns without waiting for it.
    pub fn launch<T: Number>(
        &self,
        queue: &impl Queue,
        x: &impl AsSlice<T>,
        y: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        self.launch_parts::<T, T, _>(queue, Keep, x, y)
    }

    /// Like [`Transpose::launch`], on complex numbers as `[real, imaginary]`, which it can
    /// conjugate too.
    pub fn launch_complex<T: Float>(
        &self,
        queue: &impl Queue,
        conjugate: bool,
        x: &impl AsSlice<[T; 2]>,
        y: &mut impl AsSliceMut<[T; 2]>,
    ) -> Result<()> {
        self.launch_parts::<[T; 2], T, _>(queue, Negate(conjugate), x, y)
    }

    fn launch_parts<E: Pod + DeviceType, T: Number, I: Imaginary<T>>(
        &self,
        queue: &impl Queue,
        imaginary: I,
        x: &impl AsSlice<E>,
        y: &mut impl AsSliceMut<E>,
    ) -> Result<()> {
        let (
            Self {
                shape: [rows, columns],
                leading,
                counts,
                batch_strides,
            },
            parts,
        ) = (*self, size_of::<E>() / size_of::<T>());
        let axes = |side: usize, rows, columns| {
            let batch = batch_strides[side];
            [
                (counts[0], batch[0]),
                (counts[1], batch[1]),
                (rows, leading[side]),
                (columns, 1),
            ]
        };
        check::input("the input", &axes(0, rows, columns), x.len())?;
        check::output("the output", &axes(1, columns, rows), y.len())?;
        let shape = [
            check::small("the number of rows", rows)?,
            check::small("the number of columns", columns)?,
        ];
        let strides = |side: usize| {
            Ok::<_, spirl::Error>(Strides {
                row: check::small("a leading dimension", leading[side])?,
                batch: batch_strides[side],
            })
        };
        // A wide tile of 8-byte numbers would leave room for too few workgroups.
        let room = queue.device().target().limits.shared_bytes as usize;
        let (width, launch) = if const { size_of::<T>() < 8 } && 64 * 65 * size_of::<T>() <= room {
            (
                64,
                transpose::launch::<E, T, I, 64, 65> as fn(_, _, _, _, _, _, _, _, _) -> _,
            )
        } else {
            (32, transpose::launch::<E, T, I, 32, 33> as _)
        };
        let (side, batches) = (
            width / parts,
            check::small("the batch's count", counts[0].saturating_mul(counts[1]))?,
        );
        let grid = Grid::groups([
            columns.div_ceil(side),
            rows.div_ceil(side),
            batches as usize,
        ]);
        let is_whole = rows.is_multiple_of(side) && columns.is_multiple_of(side);
        let strides = [strides(0)?, strides(1)?];
        launch(
            queue,
            grid,
            imaginary,
            is_whole,
            x,
            y,
            shape,
            strides,
            counts[1] as u32,
        )
    }
}
