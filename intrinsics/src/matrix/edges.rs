//! Tiles that may stick out of their matrix, and tiles of a matrix that is stored in blocks.

use bytemuck::Pod;
use spirl_macros::{DeviceType, device};
use spirl_trace::DeviceType;

use super::{Matrix, MatrixElement, MatrixLayout, MatrixRole, MatrixScope};
use crate::{device_only, sealed::Sealed};

/// A block of a quantised matrix: [`Decode::LEN`] neighbours in one line. See
/// [`Matrix::load_blocks`].
#[device]
pub trait Decode<T>: Pod + DeviceType {
    /// The elements in a block.
    const LEN: usize;

    /// The element at `index`, which is below [`Decode::LEN`].
    fn element(&self, index: usize) -> T;
}

/// The row and the column at which a tile starts in a matrix: two `usize`s, `isize`s or `i32`s.
///
/// Either may be negative. A `usize` is read as the `isize` with the same bits, so
/// `row.wrapping_sub(1)` is the row above.
#[device]
pub trait MatrixCorner: Sealed + DeviceType + Copy {
    /// Both, in two's complement.
    #[doc(hidden)]
    fn wrapped(self) -> [usize; 2];
}

impl Sealed for [usize; 2] {}
impl Sealed for [isize; 2] {}
impl Sealed for [i32; 2] {}

#[device]
impl MatrixCorner for [usize; 2] {
    fn wrapped(self) -> [usize; 2] {
        self
    }
}

#[device]
impl MatrixCorner for [isize; 2] {
    fn wrapped(self) -> [usize; 2] {
        [self[0] as usize, self[1] as usize]
    }
}

#[device]
impl MatrixCorner for [i32; 2] {
    fn wrapped(self) -> [usize; 2] {
        [self[0] as usize, self[1] as usize]
    }
}

/// A whole matrix in terms of its layout's lines, and where a tile starts in it. The start may be
/// negative, and fits an `i32`.
// The compiler reads the fields in order.
#[derive(DeviceType, Clone, Copy)]
struct Window {
    lines: usize,
    line_len: usize,
    first_line: usize,
    first_position: usize,
}

/// The instructions count elements in an `i32`.
const MAX_ELEMENTS: usize = 1 << 31;

/// More rows or columns than any tile has.
const PAST_ANY_SIDE: usize = 1 << 16;

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope>
    Matrix<T, Role, R, C, S>
{
    /// Reads the tile at `corner` of a matrix of `size` that starts at the start of `source`. Both
    /// are rows and then columns, and the corner may be negative. What lies outside the matrix is
    /// zero.
    ///
    /// It is a fault if the matrix leaves the slice, overlaps itself, or spans 2³¹ elements or 4
    /// GiB. [`Matrix::load`] is faster for a tile that is known to be inside.
    #[doc(alias = "__spirv_CooperativeMatrixLoadCheckedINTEL")]
    pub fn load_clipped(
        source: &[T],
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: impl MatrixCorner,
    ) -> Self {
        let corner = corner.wrapped();
        let window = Self::window::<T>(source.len(), 1, layout, size, corner);
        if Self::zero().clips(source, layout, window, false) {
            return Self::read(source, layout, window);
        }
        Self::inside(size, corner, |at| {
            let [line, position] = layout.place(at, size_of::<T>());
            source[line * layout.stride() + position]
        })
    }

    /// Writes the part of the tile at `corner` that lies inside a matrix of `size`. See
    /// [`Matrix::load_clipped`].
    #[doc(alias = "__spirv_CooperativeMatrixStoreCheckedINTEL")]
    pub fn store_clipped(
        self,
        destination: &mut [T],
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: impl MatrixCorner,
    ) {
        let corner = corner.wrapped();
        let window = Self::window::<T>(destination.len(), 1, layout, size, corner);
        if self.clips(destination, layout, window, true) {
            return self.write(destination, layout, window);
        }
        #[unroll]
        for index in 0..Self::share_len() {
            let coordinates = Self::coordinates(index);
            // Every invocation must reach `get`, even one that has nothing to write.
            let element = self.get(index);
            if let Some((row, column)) = coordinates
                && let Some(at) = place_inside(size, corner, row, column)
            {
                let [line, position] = layout.place(at, size_of::<T>());
                destination[line * layout.stride() + position] = element;
            }
        }
    }

    /// The tile at `corner` of a matrix of `size` that is full of `value`. What lies outside the
    /// matrix is zero.
    #[doc(alias = "__spirv_CooperativeMatrixConstructCheckedINTEL")]
    pub fn fill_clipped(value: T, size: [usize; 2], corner: impl MatrixCorner) -> Self {
        let corner = corner.wrapped();
        if is_negative(corner) {
            let longest = isize::MAX as usize;
            let size = [size[0].min(longest), size[1].min(longest)];
            return Self::inside(size, corner, |_| value);
        }
        Self::fill_from(value, size, corner)
    }

    /// [`Matrix::fill_clipped`] at a corner that is not negative.
    #[portable(MatrixEdges::Fill)]
    fn fill_from(value: T, size: [usize; 2], corner: [usize; 2]) -> Self {
        Self::inside(size, corner, |_| value)
    }

    /// Like [`Matrix::load_clipped`], from a matrix whose lines are stored in blocks. The stride
    /// counts blocks, and `size` and `corner` count elements.
    pub fn load_blocks<B: Decode<T>>(
        source: &[B],
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: impl MatrixCorner,
    ) -> Self {
        let corner = corner.wrapped();
        let window = Self::window::<B>(source.len(), B::LEN, layout, size, corner);
        if Self::zero().decodes(source, layout, B::LEN, B::element) && !is_negative(corner) {
            return Self::read_blocks(source, layout, window, B::LEN, B::element);
        }
        Self::inside(size, corner, |at| {
            let [line, position] = layout.place(at, size_of::<T>());
            source[line * layout.stride() + position / B::LEN].element(position % B::LEN)
        })
    }

    /// Has the faults of [`Matrix::load_clipped`] from a slice of `len` elements.
    pub(crate) fn check_clipped(len: usize, layout: impl MatrixLayout<Role>, size: [usize; 2]) {
        Self::window::<T>(len, 1, layout, size, [0, 0]);
    }

    /// Checks a matrix against a slice of `available` blocks, each of which is a `B` that holds
    /// `block_len` elements.
    fn window<B>(
        available: usize,
        block_len: usize,
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: [usize; 2],
    ) -> Window {
        let [lines, len] = layout.lines(size, size_of::<T>());
        assert!(
            lines < MAX_ELEMENTS && len < MAX_ELEMENTS && layout.stride() < MAX_ELEMENTS,
            "a clipped matrix spans 2³¹ elements or more"
        );
        // Stores would race, and `OpTensorLayoutSetStrideNV` forbids it for loads too.
        assert!(
            len.div_ceil(block_len) <= layout.stride(),
            "the stride is shorter than the matrix's lines"
        );
        let extent = if lines == 0 || len == 0 {
            0
        } else {
            (lines - 1) * layout.stride() + len.div_ceil(block_len)
        };
        assert!(
            extent < MAX_ELEMENTS,
            "a clipped matrix spans 2³¹ elements or more"
        );
        // Drivers may compute an offset in 32 bits.
        assert!(
            extent <= u32::MAX as usize / size_of::<B>(),
            "a clipped matrix spans 4 GiB or more"
        );
        assert!(extent <= available, "a clipped matrix leaves its slice");
        let start = [near(corner[0], size[0]), near(corner[1], size[1])];
        let [first_line, first_position] = layout.place(start, size_of::<T>());
        Window {
            lines,
            line_len: len,
            first_line,
            first_position,
        }
    }

    /// A tile of what `element` gives for each place in the matrix, and of zeros elsewhere.
    fn inside(size: [usize; 2], corner: [usize; 2], element: impl Fn([usize; 2]) -> T) -> Self {
        Self::from_fn(
            |row, column| match place_inside(size, corner, row, column) {
                Some(at) => element(at),
                None => T::default(),
            },
        )
    }

    /// Whether the device's instruction can take this matrix.
    #[intrinsic(MatrixEdges::Clips)]
    fn clips(
        self,
        slice: &[T],
        layout: impl MatrixLayout<Role>,
        window: Window,
        writes: bool,
    ) -> bool {
        device_only("Matrix::load_clipped")
    }

    /// The instruction, where [`Matrix::clips`] holds, like the next one.
    #[intrinsic(MatrixEdges::Load)]
    fn read(source: &[T], layout: impl MatrixLayout<Role>, window: Window) -> Self {
        device_only("Matrix::load_clipped")
    }

    #[intrinsic(MatrixEdges::Store)]
    fn write(self, destination: &mut [T], layout: impl MatrixLayout<Role>, window: Window) {
        device_only("Matrix::store_clipped")
    }

    /// Whether the device's instruction can take blocks of `len` elements, and call `decode`.
    #[intrinsic(MatrixEdges::Decodes)]
    fn decodes<B>(
        self,
        source: &[B],
        layout: impl MatrixLayout<Role>,
        len: usize,
        decode: impl Fn(&B, usize) -> T,
    ) -> bool {
        device_only("Matrix::load_blocks")
    }

    /// The instruction, where [`Matrix::decodes`] holds.
    #[intrinsic(MatrixEdges::LoadBlocks)]
    fn read_blocks<B>(
        source: &[B],
        layout: impl MatrixLayout<Role>,
        window: Window,
        len: usize,
        decode: impl Fn(&B, usize) -> T,
    ) -> Self {
        device_only("Matrix::load_blocks")
    }
}

/// Where an element of the tile at `corner` lies in a matrix of `size`, if it is inside. A place
/// before the matrix wraps round to one far past it.
#[device]
pub(crate) fn place_inside(
    size: [usize; 2],
    corner: [usize; 2],
    row: usize,
    column: usize,
) -> Option<[usize; 2]> {
    let at = [corner[0].wrapping_add(row), corner[1].wrapping_add(column)];
    if at[0] < size[0] && at[1] < size[1] {
        Some(at)
    } else {
        None
    }
}

#[device]
fn is_negative(corner: [usize; 2]) -> bool {
    corner[0] > isize::MAX as usize || corner[1] > isize::MAX as usize
}

/// `start`, unless a tile there is so far off that it misses a side of this length. Then a place
/// just past the side does as well, which is rounded so as to hide no alignment of `start`.
#[device]
fn near(start: usize, side: usize) -> usize {
    let past = side.wrapping_add(PAST_ANY_SIDE + 15) / 16 * 16;
    let raised = start.wrapping_add(PAST_ANY_SIDE).min(past);
    raised.wrapping_sub(PAST_ANY_SIDE)
}
