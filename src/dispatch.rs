//! Maps the named dimensions of a tensor onto a grid, in the manner of oneDNN's dispatcher.
//!
//! [`Dimensions`] names them on the host. It makes the grid, a [`Dispatch`] that tells each
//! invocation its [`Block`], and a [`Layout`] for each buffer. Both are plain values. As
//! `#[comptime]` parameters they fold into the module, and otherwise one module serves every size.
//!
//! ```
//! use spirl::dispatch::{Dimensions, Dispatch, Layout};
//! use spirl::prelude::*;
//!
//! #[kernel(workgroup = 64)]
//! fn reorder(
//!     work: Dispatch<2>,
//!     from: Layout<2>,
//!     #[comptime] to: Layout<2, 1>,
//!     x: &[u32],
//!     y: &mut [u32],
//! ) {
//!     let Some(block) = work.block() else { return };
//!     let [c, w] = block.start;
//!     let [_, width] = block.len;
//!     for w in w..w + width {
//!         y[to.offset([c, w])] = x[from.offset([c, w])];
//!     }
//! }
//!
//! let dimensions = Dimensions::new([("c", 2), ("w", 3)])?.block("w", 2)?;
//! let from = dimensions.layout(["c", "w"], [])?;
//! let to = dimensions.layout(["c", "w"], [("c", 4)])?;
//!
//! let device = Device::best()?;
//! let x = device.upload(&[1, 2, 3, 4, 5, 6])?;
//! let mut y = device.zeros(to.elements())?;
//! reorder::launch(&device, dimensions.grid(), dimensions.dispatch(), from, to, &x, &mut y)?;
//! assert_eq!(y.read()?, [1, 4, 0, 0, 2, 5, 0, 0, 3, 6, 0, 0]);
//! # Ok::<(), spirl::Error>(())
//! ```

use crate::{DeviceType, Error, Grid, Result, device, global_id};

/// The `D` dimensions that a kernel works over, from the slowest to the one on which neighbouring
/// invocations lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions<const D: usize> {
    names: [&'static str; D],
    sizes: [u32; D],
    blocks: [u32; D],
}

/// Shares the indices of [`Dimensions`] out among invocations.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch<const D: usize> {
    sizes: [u32; D],
    blocks: [u32; D],
    /// The blocks along each dimension. If any dimension is empty, the first is zero.
    counts: [u32; D],
}

/// One invocation's share, in the order of the dimensions.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block<const D: usize> {
    /// Its first index on each.
    #[doc(alias = "GWS_GET")]
    pub start: [usize; D],
    /// Its extent on each, which is cut short at the tensor's edge.
    pub len: [usize; D],
}

/// Where a tensor's elements lie in its buffer: a stride for each dimension, round `K` levels of
/// dense inner blocks.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout<const D: usize, const K: usize = 0> {
    strides: [u32; D],
    /// The innermost comes last.
    inner: [InnerBlock; K],
    elements: usize,
}

/// One level of blocking in a [`Layout`].
#[derive(DeviceType, Clone, Copy, Debug, Default, PartialEq, Eq)]
struct InnerBlock {
    /// The position of the dimension that it divides.
    dimension: u32,
    size: u32,
}

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::InvalidArgument(message))
}

/// Figures are 32 bits wide to save room among a launch's arguments. Offsets and ids are computed
/// in 64.
fn narrow(what: &str, name: &str, value: u128, least: u32) -> Result<u32> {
    match u32::try_from(value) {
        Ok(value) if value >= least => Ok(value),
        _ => invalid(format!(
            "the {what} of dimension `{name}` is {value}, and must be from {least} to {}",
            u32::MAX
        )),
    }
}

impl<const D: usize> Dimensions<D> {
    /// Names each dimension and gives its size. Each invocation gets one index.
    pub fn new(dimensions: [(&'static str, usize); D]) -> Result<Self> {
        const { assert!(D > 0, "a dispatch needs a dimension") };
        let mut all = Self {
            names: dimensions.map(|(name, _)| name),
            sizes: [0; D],
            blocks: [1; D],
        };
        all.positions(all.names)?;
        for (position, (name, size)) in dimensions.into_iter().enumerate() {
            all.sizes[position] = narrow("size", name, size as u128, 0)?;
        }
        let indices = all.sizes.iter().try_fold(1usize, |total, &size| {
            total.checked_mul(size.max(1) as usize)
        });
        if indices.is_none() {
            return invalid(format!(
                "the dimensions {dimensions:?} have more indices than `usize` can count"
            ));
        }
        Ok(all)
    }

    /// Gives each invocation `size` consecutive indices of one dimension.
    pub fn block(mut self, name: &str, size: usize) -> Result<Self> {
        self.blocks[self.position(name)?] = narrow("block", name, size as u128, 1)?;
        Ok(self)
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.dispatch()
            .counts
            .iter()
            .map(|&count| count as usize)
            .product()
    }

    /// One invocation for each block, along x. The kernel's workgroups must lie along x alone.
    pub fn grid(&self) -> Grid {
        Grid::threads(self.blocks())
    }

    /// What the kernel takes.
    pub fn dispatch(&self) -> Dispatch<D> {
        let mut counts =
            std::array::from_fn(|position| self.sizes[position].div_ceil(self.blocks[position]));
        if counts.contains(&0) {
            counts[0] = 0;
        }
        Dispatch {
            sizes: self.sizes,
            blocks: self.blocks,
            counts,
        }
    }

    /// A dense tensor. `order` and then `inner` go from the outermost level to the innermost, so
    /// oneDNN's `nChw16c` is `layout(["n", "c", "h", "w"], [("c", 16)])`.
    ///
    /// A dimension is padded to whole inner blocks. One that `order` leaves out is broadcast.
    pub fn layout<const N: usize, const K: usize>(
        &self,
        order: [&str; N],
        inner: [(&str, usize); K],
    ) -> Result<Layout<D, K>> {
        let positions = self.positions(order)?;
        let mut layout = Layout {
            strides: [0; D],
            inner: [InnerBlock::default(); K],
            elements: 0,
        };
        // The extent of each dimension in units of its inner blocks.
        let mut outer = self.sizes;
        // The elements in all the levels so far, which is the stride of the next.
        let mut step = 1u128;
        for (level, (name, size)) in layout.inner.iter_mut().zip(inner) {
            let position = self.position(name)?;
            let size = narrow("inner block", name, size as u128, 1)?;
            if !positions.contains(&position) {
                return invalid(format!(
                    "dimension `{name}` has an inner block, so it must be in the order {order:?}"
                ));
            }
            *level = InnerBlock {
                dimension: position as u32,
                size,
            };
            outer[position] = outer[position].div_ceil(size);
            step = step.saturating_mul(size.into());
        }
        for (position, name) in positions.into_iter().zip(order).rev() {
            layout.strides[position] = narrow("stride", name, step, 0)?;
            step *= u128::from(outer[position]);
        }
        layout.holding(step)
    }

    /// A tensor with the given strides, in elements. A dimension that is left out is broadcast.
    pub fn strided<const N: usize>(&self, strides: [(&str, usize); N]) -> Result<Layout<D>> {
        let mut layout = Layout {
            strides: [0; D],
            inner: [],
            elements: 0,
        };
        let positions = self.positions(strides.map(|(name, _)| name))?;
        // The offset of the last element. There is none if a dimension is empty.
        let mut last = Some(0);
        for (position, (name, stride)) in positions.into_iter().zip(strides) {
            layout.strides[position] = narrow("stride", name, stride as u128, 0)?;
            let reach = self.sizes[position]
                .checked_sub(1)
                .map(|index| u128::from(index) * stride as u128);
            last = last.zip(reach).map(|(last, reach)| last + reach);
        }
        layout.holding(last.map_or(0, |last| last + 1))
    }

    fn position(&self, name: &str) -> Result<usize> {
        let names = &self.names;
        match names.iter().position(|&known| known == name) {
            Some(position) => Ok(position),
            None => invalid(format!(
                "no dimension is named `{name}`; the names are {names:?}"
            )),
        }
    }

    fn positions<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        let mut positions = [0; N];
        for (index, name) in names.into_iter().enumerate() {
            if names[..index].contains(&name) {
                return invalid(format!("dimension `{name}` is named twice in {names:?}"));
            }
            positions[index] = self.position(name)?;
        }
        Ok(positions)
    }
}

#[device]
impl<const D: usize> Dispatch<D> {
    /// This invocation's block. It is `None` in the invocations that only fill the last workgroup.
    #[doc(alias = "GWS_OVERFLOW")]
    pub fn block(&self) -> Option<Block<D>> {
        self.nth_block(global_id().x)
    }

    /// The block with this number, for a kernel that gives one to each subgroup or each workgroup.
    pub fn nth_block(&self, number: usize) -> Option<Block<D>> {
        let mut start = [0; D];
        let mut len = [0; D];
        let mut rest = number;
        #[unroll]
        for position in (1..D).rev() {
            let count = (self.counts[position] as usize).max(1);
            start[position] = rest % count;
            rest /= count;
        }
        if rest >= self.counts[0] as usize {
            return None;
        }
        start[0] = rest;
        #[unroll]
        for position in 0..D {
            let block = self.blocks[position] as usize;
            start[position] *= block;
            len[position] = if block == 1 {
                1
            } else {
                block.min(self.sizes[position] as usize - start[position])
            };
        }
        Some(Block { start, len })
    }
}

impl<const D: usize, const K: usize> Layout<D, K> {
    fn holding(self, elements: u128) -> Result<Self> {
        match usize::try_from(elements) {
            Ok(elements) => Ok(Self { elements, ..self }),
            Err(_) => invalid(format!(
                "the layout spans {elements} elements, which `usize` cannot count"
            )),
        }
    }
}

#[device]
impl<const D: usize, const K: usize> Layout<D, K> {
    /// The elements that its buffer must have, padding included.
    pub fn elements(&self) -> usize {
        self.elements
    }

    /// Where the element with this index is.
    #[doc(alias = "GWS_GET_OFF")]
    pub fn offset(&self, mut index: [usize; D]) -> usize {
        let mut offset = 0;
        let mut step = 1;
        #[unroll]
        for level in (0..K).rev() {
            let dimension = self.inner[level].dimension as usize;
            let size = (self.inner[level].size as usize).max(1);
            // A run-time index would keep the array out of registers.
            #[unroll]
            for (position, index) in index.iter_mut().enumerate() {
                if position == dimension {
                    offset += *index % size * step;
                    *index /= size;
                }
            }
            step *= size;
        }
        #[unroll]
        for (index, stride) in index.into_iter().zip(self.strides) {
            offset += index * stride as usize;
        }
        offset
    }
}
