//! Tiles that may stick out of their matrix, and tiles of a matrix that is stored in blocks.

use bytemuck::Pod;
use spirl_macros::device;
use spirl_trace::DeviceType;

use super::{Matrix, MatrixElement, MatrixLayout, MatrixRole, MatrixScope};
use crate::device_only;

/// A block of a quantised matrix: [`Decode::LEN`] neighbours in one line. See
/// [`Matrix::load_blocks`].
#[device]
pub trait Decode<T>: Pod + DeviceType {
    /// The elements in a block.
    const LEN: usize;

    /// The element at `index`, which is below [`Decode::LEN`].
    fn element(&self, index: usize) -> T;
}

/// The lines of a whole matrix and their length, and where a tile starts among them, cut to that
/// size.
type Window = [[usize; 2]; 2];

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope>
    Matrix<T, Role, R, C, S>
{
    /// Reads the tile at `corner` of a matrix of `size` that starts at the start of `source`. Both
    /// are rows and then columns. What lies outside the matrix is zero.
    ///
    /// It is a fault if the matrix leaves the slice, overlaps itself, or spans 2³¹ elements or 4
    /// GiB. [`Matrix::load`] is faster for a tile that is known to be inside.
    #[doc(alias = "__spirv_CooperativeMatrixLoadCheckedINTEL")]
    pub fn load_clipped(
        source: &[T],
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: [usize; 2],
    ) -> Self {
        let window = Self::window(source.len(), [1, size_of::<T>()], layout, size, corner);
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
        corner: [usize; 2],
    ) {
        let window = Self::window(destination.len(), [1, size_of::<T>()], layout, size, corner);
        if self.clips(destination, layout, window, true) {
            return self.write(destination, layout, window);
        }
        #[unroll]
        for index in 0..Self::share_len() {
            if let (Some((row, column)), element) = (Self::coordinates(index), self.get(index))
                && is_inside(size, corner, row, column)
            {
                let [line, position] =
                    layout.place([corner[0] + row, corner[1] + column], size_of::<T>());
                destination[line * layout.stride() + position] = element;
            }
        }
    }

    /// The tile at `corner` of a matrix of `size` that is full of `value`. What lies outside the
    /// matrix is zero.
    #[portable(MatrixEdges::Fill)]
    #[doc(alias = "__spirv_CooperativeMatrixConstructCheckedINTEL")]
    pub fn fill_clipped(value: T, size: [usize; 2], corner: [usize; 2]) -> Self {
        Self::inside(size, corner, |_| value)
    }

    /// Like [`Matrix::load_clipped`], from a matrix whose lines are stored in blocks. The stride
    /// counts blocks, and `size` and `corner` count elements.
    pub fn load_blocks<B: Decode<T>>(
        source: &[B],
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: [usize; 2],
    ) -> Self {
        let window = Self::window(source.len(), [B::LEN, size_of::<B>()], layout, size, corner);
        if Self::zero().decodes(source, layout, B::LEN, B::element) {
            return Self::read_blocks(source, layout, window, B::LEN, B::element);
        }
        Self::inside(size, corner, |at| {
            let [line, position] = layout.place(at, size_of::<T>());
            source[line * layout.stride() + position / B::LEN].element(position % B::LEN)
        })
    }

    /// Checks a matrix against a slice of `available` blocks of `block` elements.
    fn window(
        available: usize,
        [block, bytes]: [usize; 2],
        layout: impl MatrixLayout<Role>,
        size: [usize; 2],
        corner: [usize; 2],
    ) -> Window {
        const LIMIT: usize = 1 << 31;
        let [lines, len] = layout.lines(size, size_of::<T>());
        assert!(
            lines < LIMIT && len < LIMIT && layout.stride() < LIMIT,
            "a clipped matrix spans 2³¹ elements or more"
        );
        // Stores would race, and `OpTensorLayoutSetStrideNV` forbids it for loads too.
        assert!(
            len.div_ceil(block) <= layout.stride(),
            "the stride is shorter than the matrix's lines"
        );
        let extent = if lines == 0 || len == 0 {
            0
        } else {
            (lines - 1) * layout.stride() + len.div_ceil(block)
        };
        assert!(
            extent < LIMIT,
            "a clipped matrix spans 2³¹ elements or more"
        );
        // Drivers may compute an offset in 32 bits.
        assert!(
            extent <= u32::MAX as usize / bytes,
            "a clipped matrix spans 4 GiB or more"
        );
        assert!(extent <= available, "a clipped matrix leaves its slice");
        [
            [lines, len],
            layout.place(
                [corner[0].min(size[0]), corner[1].min(size[1])],
                size_of::<T>(),
            ),
        ]
    }

    /// A tile of what `element` gives for each place in the matrix, and of zeros elsewhere.
    fn inside(size: [usize; 2], corner: [usize; 2], element: impl Fn([usize; 2]) -> T) -> Self {
        Self::from_fn(|row, column| {
            if is_inside(size, corner, row, column) {
                element([corner[0] + row, corner[1] + column])
            } else {
                T::default()
            }
        })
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

    #[intrinsic(MatrixEdges::Load)]
    fn read(source: &[T], layout: impl MatrixLayout<Role>, window: Window) -> Self {
        device_only("Matrix::load_clipped")
    }

    #[intrinsic(MatrixEdges::Store)]
    fn write(self, destination: &mut [T], layout: impl MatrixLayout<Role>, window: Window) {
        device_only("Matrix::store_clipped")
    }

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

#[device]
fn is_inside(size: [usize; 2], corner: [usize; 2], row: usize, column: usize) -> bool {
    row < size[0].saturating_sub(corner[0]) && column < size[1].saturating_sub(corner[1])
}
