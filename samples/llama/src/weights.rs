//! Matrices of weights: the formats that a file may hold them in, and their products on a device.
//!
//! Each matrix keeps its own format, behind the trait [`Matrix`], so no other file is generic over
//! formats.

use std::fmt;

use anyhow::{Context, Result, bail};
use spirl::{Recorder, Slice, SliceMut, prelude::*};
use spirl_kernels::{Gemm, GemmWeights, Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, Real, SwiGlu};
use spirl_sample_models::{Extent, FloatType, upload_rows};

use crate::kernels::{Table, embed, swiglu};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Floats(FloatType),
    Blocks(BlockType),
}

/// ggml's quantised formats.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockType {
    Q4_0,
    Q5_0,
    Q8_0,
    Q4K,
    Q5K,
    Q6K,
}

/// A tensor in its file.
pub struct Stored {
    pub name: String,
    pub format: Format,
    pub shape: Vec<usize>,
    pub extent: Extent,
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: tensor `{}`", self.extent.path.display(), self.name)
    }
}

impl Stored {
    /// The elements of a small tensor, on the host.
    pub fn floats(&self) -> Result<Vec<f32>> {
        let Format::Floats(stored) = self.format else {
            bail!("{self}: it is quantised, which is supported only for matrices");
        };
        self.extent.floats(stored).with_context(|| self.to_string())
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }
}

/// How the rows of several matrices become those of one.
#[derive(Clone, Copy)]
pub enum Order {
    /// All of each in turn.
    Stacked,
    /// A row of each in turn, as a gated product takes them.
    Interleaved,
}

/// Matrices of one format and one width, on their way to a device as one.
pub struct Joined<'a> {
    device: &'a Device,
    matrices: &'a [Stored],
    order: Order,
}

impl Joined<'_> {
    fn upload<T: Real, W: GemmWeights<T> + Table>(
        self,
        rounded_from: Option<FloatType>,
    ) -> Result<Box<dyn Matrix<T>>> {
        let rows: usize = self.matrices.iter().map(|matrix| matrix.shape[0]).sum();
        let columns = self.matrices[0].shape[1];
        let mut weights = self.device.uninit::<W>(rows * columns / W::ENTRIES)?;
        let together = match self.order {
            Order::Stacked => 1,
            Order::Interleaved => self.matrices.len(),
        };
        let mut start = 0;
        for group in self.matrices.chunks(together) {
            let extents = Vec::from_iter(group.iter().map(|matrix| &matrix.extent));
            let to = weights.slice_mut(start..)?.cast()?;
            upload_rows(&extents, group[0].shape[0], rounded_from, to).with_context(|| {
                Vec::from_iter(group.iter().map(Stored::to_string)).join(" or ")
            })?;
            start += together * group[0].elements() / W::ENTRIES;
        }
        Ok(Box::new(Typed {
            weights,
            rows,
            columns,
        }))
    }
}

/// The type of the rows that products and attention read, and of the cache.
pub trait Activation: Real {
    /// The bytes that a matrix takes on the device.
    fn bytes(matrix: &Stored) -> usize;

    fn upload(joined: Joined<'_>) -> Result<Box<dyn Matrix<Self>>>;
}

/// Matrix units take `f16`s in both factors, so other floats are rounded as they are loaded.
impl Activation for f16 {
    fn bytes(matrix: &Stored) -> usize {
        match matrix.format {
            Format::Floats(_) => matrix.elements() * size_of::<f16>(),
            Format::Blocks(_) => matrix.extent.len,
        }
    }

    fn upload(joined: Joined<'_>) -> Result<Box<dyn Matrix<Self>>> {
        match joined.matrices[0].format {
            Format::Floats(FloatType::F16) => joined.upload::<Self, f16>(None),
            Format::Floats(stored) => joined.upload::<Self, f16>(Some(stored)),
            Format::Blocks(BlockType::Q4_0) => joined.upload::<Self, Q4_0>(None),
            Format::Blocks(BlockType::Q5_0) => joined.upload::<Self, Q5_0>(None),
            Format::Blocks(BlockType::Q8_0) => joined.upload::<Self, Q8_0>(None),
            Format::Blocks(BlockType::Q4K) => joined.upload::<Self, Q4_K>(None),
            Format::Blocks(BlockType::Q5K) => joined.upload::<Self, Q5_K>(None),
            Format::Blocks(BlockType::Q6K) => joined.upload::<Self, Q6_K>(None),
        }
    }
}

impl Activation for f32 {
    fn bytes(matrix: &Stored) -> usize {
        matrix.extent.len
    }

    fn upload(joined: Joined<'_>) -> Result<Box<dyn Matrix<Self>>> {
        match joined.matrices[0].format {
            Format::Floats(FloatType::F32) => joined.upload::<Self, f32>(None),
            Format::Floats(FloatType::F16) => joined.upload::<Self, f16>(None),
            Format::Floats(FloatType::Bf16) => joined.upload::<Self, bf16>(None),
            Format::Blocks(_) => bail!("{}: it is quantised, so it needs f16", joined.matrices[0]),
        }
    }
}

/// A matrix on a device, with a row for each output.
pub trait Matrix<T> {
    fn rows(&self) -> usize;

    /// Launches `gemm` with these weights as its `B`.
    fn multiply(
        &self,
        queue: &Recorder,
        gemm: &Gemm,
        x: Slice<'_, T>,
        y: SliceMut<'_, f32>,
    ) -> Result<()>;

    /// The SwiGLU of the product, where the even rows are the gate.
    fn gated(&self, queue: &Recorder, x: Slice<'_, T>, y: SliceMut<'_, T>) -> Result<()>;

    /// Copies out the row of each of the last tokens, of `count`, that `x` has room for.
    fn embed(
        &self,
        queue: &Recorder,
        tokens: &Buffer<u32>,
        count: &Buffer<u32>,
        x: SliceMut<'_, f32>,
    ) -> Result<()>;
}

struct Typed<W> {
    weights: Buffer<W>,
    rows: usize,
    columns: usize,
}

impl<T: Real, W: GemmWeights<T> + Table> Matrix<T> for Typed<W> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn multiply(
        &self,
        queue: &Recorder,
        gemm: &Gemm,
        x: Slice<'_, T>,
        mut y: SliceMut<'_, f32>,
    ) -> Result<()> {
        Ok(gemm.launch(queue, &x, &self.weights, &mut y)?)
    }

    fn gated(&self, queue: &Recorder, x: Slice<'_, T>, mut y: SliceMut<'_, T>) -> Result<()> {
        let gemm = Gemm::new(x.len() / self.columns, self.rows, self.columns).transpose_b(true);
        Ok(gemm.launch_gated(queue, &x, &self.weights, &mut y, SwiGlu, &x)?)
    }

    fn embed(
        &self,
        queue: &Recorder,
        tokens: &Buffer<u32>,
        count: &Buffer<u32>,
        mut x: SliceMut<'_, f32>,
    ) -> Result<()> {
        let shape = [x.len() / self.columns, self.columns];
        let x = x.tensor_mut(shape)?;
        Ok(embed::launch(
            queue,
            &self.weights,
            tokens,
            count,
            shape,
            x,
        )?)
    }
}

/// Linear layers on one input, whose outputs lie side by side. Neighbours of one format share a
/// product.
pub struct Linear<T> {
    parts: Vec<Box<dyn Matrix<T>>>,
    inputs: usize,
    outputs: usize,
}

impl<T: Activation> Linear<T> {
    pub fn load(device: &Device, matrices: &[Stored], order: Order) -> Result<Self> {
        let runs = matrices.chunk_by(|left, right| left.format == right.format);
        let parts = runs.map(|matrices| {
            T::upload(Joined {
                device,
                matrices,
                order,
            })
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            inputs: matrices[0].shape[1],
            outputs: parts.iter().map(|part| part.rows()).sum(),
            parts,
        })
    }

    /// The only matrix of a layer that was loaded from one.
    pub fn matrix(&self) -> &dyn Matrix<T> {
        &*self.parts[0]
    }

    /// Sets `y` to the outputs for each row of `x`.
    pub fn apply(&self, queue: &Recorder, x: Slice<'_, T>, y: SliceMut<'_, f32>) -> Result<()> {
        self.launch(queue, x, y, 0.0)
    }

    /// Adds them to `y`.
    pub fn add(&self, queue: &Recorder, x: Slice<'_, T>, y: SliceMut<'_, f32>) -> Result<()> {
        self.launch(queue, x, y, 1.0)
    }

    fn launch(
        &self,
        queue: &Recorder,
        x: Slice<'_, T>,
        mut y: SliceMut<'_, f32>,
        beta: f64,
    ) -> Result<()> {
        let rows = x.len() / self.inputs;
        let mut start = 0;
        for part in &self.parts {
            let gemm = Gemm::new(rows, part.rows(), self.inputs)
                .transpose_b(true)
                .leading_dimensions(self.inputs, self.inputs, self.outputs)
                .scale(1.0, beta);
            // With one row the ranges are then apart, so no barrier comes between the products.
            let end = (rows - 1) * self.outputs + start + part.rows();
            part.multiply(queue, &gemm, x, y.slice_mut(start..end)?)?;
            start += part.rows();
        }
        Ok(())
    }

    /// Sets `y` to the SwiGLU of a gate and another layer, which were loaded [`Order::Interleaved`].
    pub fn gated(&self, queue: &Recorder, x: Slice<'_, T>, mut y: SliceMut<'_, T>) -> Result<()> {
        if let [both] = &*self.parts {
            return both.gated(queue, x, y);
        }
        let rows = x.len() / self.inputs;
        let hidden = self.outputs / 2;
        let mut both = queue.scratch(rows * self.outputs)?;
        self.apply(queue, x, both.as_slice_mut())?;
        let both = both.tensor([rows, 2, hidden])?;
        let y = y.tensor_mut([rows, hidden])?;
        Ok(swiglu::launch(
            queue,
            both.select(1, 0)?,
            both.select(1, 1)?,
            y,
        )?)
    }
}
