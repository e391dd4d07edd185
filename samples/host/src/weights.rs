//! The tensors of a model, as the `quantise` command measures them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::tensor::TensorView;

use crate::array::ElementType;
use crate::files::{self, Format, tensors};
use crate::memory;

/// The contents of a .safetensors file.
pub struct Model {
    bytes: Vec<u8>,
}

/// One tensor of a model, whose elements have not been read yet.
pub struct Tensor<'a> {
    /// Its name in the file.
    pub name: String,
    view: TensorView<'a>,
}

/// A tensor's elements as finite `f32`s. A tensor that does not hold floats has none.
pub struct Weights {
    /// The elements, in row-major order.
    pub values: Vec<f32>,
    /// How many were not finite, and have become zero.
    pub not_finite: usize,
    /// The greatest magnitude.
    pub largest: f32,
    /// The square of their norm.
    pub sum_of_squares: f64,
}

impl Model {
    /// Reads the whole file.
    pub fn read(path: &Path) -> Result<Self> {
        let (format, bytes) = files::load(path)?;
        ensure!(
            format == Format::Safetensors,
            "it is a {} file, and must be .safetensors",
            format.name()
        );
        Ok(Self { bytes })
    }

    /// Its tensors, in the order of their names.
    pub fn tensors(&self) -> Result<Vec<Tensor<'_>>> {
        let views = tensors::open(&self.bytes)?.tensors().into_iter();
        let mut all: Vec<_> = views.map(|(name, view)| Tensor { name, view }).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }
}

impl Tensor<'_> {
    /// Converts the elements.
    pub fn weights(&self) -> Result<Weights> {
        let mut values = self
            .floats()
            .with_context(|| format!("tensor `{}`", self.name.escape_debug()))?;
        // A mask's -inf has no relative error. Zero adds to no sum and sets no scale, and keeps the
        // blocks in place.
        let mut not_finite = 0;
        for value in values.iter_mut().filter(|value| !value.is_finite()) {
            *value = 0.0;
            not_finite += 1;
        }
        Ok(Weights {
            not_finite,
            largest: values.iter().fold(0.0, |most: f32, x| most.max(x.abs())),
            sum_of_squares: values.iter().map(|&x| f64::from(x).powi(2)).sum(),
            values,
        })
    }

    fn floats(&self) -> Result<Vec<f32>> {
        if !tensors::element_type(&self.view).is_some_and(ElementType::is_float) {
            return Ok(Vec::new());
        }
        let array = tensors::array(&self.view)?;
        memory::collect(array.values().map(|value| value.to_f64() as f32))
    }
}

/// The sum of many `f32`s, without the error that summing in `f32` would have.
pub fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}
