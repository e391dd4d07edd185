//! Reads tensors from a model's file, and writes the file's `Q8_0` form.
//!
//! In that form a matrix is a `U8` tensor of `[rows, columns / 32, 34]`, and the metadata gives the
//! format's version.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::{cast_slice, pod_collect_to_vec};
use safetensors::{Dtype, tensor::TensorView};
use spirl::prelude::*;
use spirl_kernels::Q8_0;
use spirl_sample_models::{SafeFile, SafeTensor};

use crate::Files;

/// The key in the metadata whose value is the format's version.
const VERSION_KEY: &str = "spirl_q8_0";
const VERSION: &str = "1";

/// The weights in a block of `Q8_0`, and its bytes.
pub const BLOCK: usize = 32;
const BLOCK_BYTES: usize = size_of::<Q8_0>();

/// How the matrices are held on the device.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Precision {
    /// 16 bits for each weight
    F16,
    /// 8.5 bits for each weight
    #[value(name = "q8_0")]
    Q8,
}

/// A matrix with a row for each output.
pub enum Weights {
    F16(Buffer<f16>),
    Q8(Buffer<Q8_0>),
}

/// A model's tensors, on their way to a device.
pub struct Store<'a> {
    pub device: &'a Device,
    path: PathBuf,
    tensors: BTreeMap<String, SafeTensor>,
    precision: Precision,
}

struct Opened {
    tensors: BTreeMap<String, SafeTensor>,
    /// Whether the file was saved in `Q8_0`.
    is_quantised: bool,
}

fn open(path: &Path) -> Result<Opened> {
    let file = SafeFile::open(path)?;
    let version = file.metadata.get(VERSION_KEY);
    if let Some(version) = version
        && version != VERSION
    {
        bail!(
            "{}: its Q8_0 format has version {version}, and this program reads version {VERSION}",
            path.display()
        );
    }
    Ok(Opened {
        tensors: file.tensors,
        is_quantised: version.is_some(),
    })
}

/// A tensor of any type, as `f32`s.
struct Floats {
    shape: Vec<usize>,
    values: Vec<f32>,
}

impl Floats {
    fn read(tensor: &SafeTensor) -> Result<Self> {
        let mut shape = tensor.shape.clone();
        let values = if let (Dtype::U8, &[rows, blocks, BLOCK_BYTES]) = (tensor.dtype, &*shape) {
            shape = vec![rows, blocks * BLOCK];
            let blocks: Vec<Q8_0> = pod_collect_to_vec(&tensor.extent.read()?);
            blocks.iter().flat_map(Q8_0::dequantise).collect()
        } else {
            tensor.extent.floats(tensor.float_type()?)?
        };
        let most = f16::MAX.to_f32();
        ensure!(
            values.iter().all(|value: &f32| value.abs() <= most),
            "it has an element that f16 cannot hold"
        );
        Ok(Self { shape, values })
    }
}

fn quantise(values: &[f32]) -> Vec<Q8_0> {
    let (blocks, _) = values.as_chunks();
    blocks.iter().map(Q8_0::quantise).collect()
}

/// A tensor as the `Q8_0` form of a file holds it.
struct Saved {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Saved {
    /// Embeddings of positions are added and never multiplied, so they keep their precision.
    fn new(name: &str, tensor: &SafeTensor) -> Result<Self> {
        if let [rows, columns] = *tensor.shape
            && columns.is_multiple_of(BLOCK)
            && !name.contains("positions")
        {
            let blocks = quantise(&Floats::read(tensor)?.values);
            return Ok(Self {
                dtype: Dtype::U8,
                shape: vec![rows, columns / BLOCK, BLOCK_BYTES],
                bytes: cast_slice(&blocks).to_vec(),
            });
        }
        Ok(Self {
            dtype: tensor.dtype,
            shape: tensor.shape.clone(),
            bytes: tensor.extent.read()?,
        })
    }
}

/// The `Q8_0` form of a file of tensors.
pub fn quantise_file(path: &Path) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    for (name, tensor) in open(path)?.tensors {
        let saved = Saved::new(&name, &tensor)
            .with_context(|| format!("{}: tensor `{name}`", path.display()))?;
        all.push((name, saved));
    }
    let mut views = Vec::new();
    for (name, saved) in &all {
        let view = TensorView::new(saved.dtype, saved.shape.clone(), &saved.bytes)?;
        views.push((name, view));
    }
    let metadata = [(VERSION_KEY.into(), VERSION.into())];
    Ok(safetensors::serialize(views, Some(metadata.into()))?)
}

impl<'a> Store<'a> {
    pub fn new(device: &'a Device, files: &Files, precision: Option<Precision>) -> Result<Self> {
        let path = files.weights()?;
        let opened = open(&path)?;
        let precision = match precision {
            Some(precision) => precision,
            None if opened.is_quantised => Precision::Q8,
            None => Precision::F16,
        };
        Ok(Self {
            device,
            path,
            tensors: opened.tensors,
            precision,
        })
    }

    /// The elements of a tensor, which must have this shape.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let name = format!("model.{name}");
        let read = || {
            let tensor = self.tensors.get(&name).context("it is missing")?;
            let Floats {
                shape: found,
                values,
            } = Floats::read(tensor)?;
            ensure!(
                found == shape,
                "its shape is {found:?}, and config.json calls for {shape:?}"
            );
            Ok(values)
        };
        read().with_context(|| format!("{}: tensor `{name}`", self.path.display()))
    }

    /// Like [`Store::get`], but the elements go to the device.
    pub fn upload_floats(&self, name: &str, shape: &[usize]) -> Result<Buffer<f32>> {
        Ok(self.device.upload(&self.get(name, shape)?)?)
    }

    /// Moves a matrix to the device, in the store's precision. Rows that are not whole blocks stay
    /// in `f16`. Quantising what was saved in `Q8_0` gives the same blocks.
    pub fn upload(&self, values: &[f32], columns: usize) -> Result<Weights> {
        if self.precision == Precision::Q8 && columns.is_multiple_of(BLOCK) {
            return Ok(Weights::Q8(self.device.upload(&quantise(values))?));
        }
        let halves: Vec<_> = values.iter().copied().map(f16::from_f32).collect();
        Ok(Weights::F16(self.device.upload(&halves)?))
    }
}
