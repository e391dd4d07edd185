//! Reads tensors from a model's file, and writes the file's `Q8_0` form.
//!
//! In that form a matrix is a `U8` tensor of `[rows, columns / 32, 34]`, and the metadata gives the
//! format's version.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytemuck::{cast_slice, pod_collect_to_vec};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use spirl::prelude::*;
use spirl_kernels::Q8_0;

use crate::Files;

const VERSION: (&str, &str) = ("spirl_q8_0", "1");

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

pub struct Store<'a> {
    pub device: &'a Device,
    path: String,
    tensors: SafeTensors<'a>,
    precision: Precision,
}

/// The tensors, and whether they were saved in `Q8_0`.
fn open(bytes: &[u8]) -> Result<(SafeTensors<'_>, bool)> {
    let (_, header) = SafeTensors::read_metadata(bytes)
        .map_err(|error| anyhow!("it is cut short or damaged: {error}"))?;
    let version = header
        .metadata()
        .as_ref()
        .and_then(|metadata| metadata.get(VERSION.0));
    if let Some(version) = version.filter(|&version| version != VERSION.1) {
        bail!(
            "its Q8_0 format has version {version}, and this program reads version {}",
            VERSION.1
        );
    }
    Ok((SafeTensors::deserialize(bytes)?, version.is_some()))
}

fn values(tensor: &TensorView<'_>) -> Result<(Vec<usize>, Vec<f32>)> {
    let data = tensor.data();
    let mut shape = tensor.shape().to_vec();
    let values: Vec<_> = match (tensor.dtype(), &shape[..]) {
        (Dtype::F32, _) => pod_collect_to_vec(data),
        (Dtype::F16, _) => pod_collect_to_vec::<_, f16>(data)
            .into_iter()
            .map(f32::from)
            .collect(),
        (Dtype::BF16, _) => pod_collect_to_vec::<_, bf16>(data)
            .into_iter()
            .map(f32::from)
            .collect(),
        (Dtype::U8, &[rows, blocks, 34]) => {
            shape = vec![rows, blocks * 32];
            pod_collect_to_vec::<_, Q8_0>(data)
                .iter()
                .flat_map(Q8_0::dequantise)
                .collect()
        }
        (other, _) => bail!("its elements are {other}, and must be F32, F16 or BF16"),
    };
    ensure!(
        values.iter().all(|value| value.abs() <= 65504.0),
        "it has an element that f16 cannot hold"
    );
    Ok((shape, values))
}

fn quantise(values: &[f32]) -> Vec<Q8_0> {
    values.as_chunks().0.iter().map(Q8_0::quantise).collect()
}

pub fn quantise_file(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut saved = Vec::new();
    for (name, tensor) in open(bytes)?.0.tensors() {
        let parts = match *tensor.shape() {
            [rows, columns] if columns.is_multiple_of(32) && !name.contains("positions") => {
                let blocks = quantise(
                    &values(&tensor)
                        .with_context(|| format!("tensor `{name}`"))?
                        .1,
                );
                (
                    Dtype::U8,
                    vec![rows, columns / 32, 34],
                    cast_slice(&blocks).to_vec(),
                )
            }
            _ => (
                tensor.dtype(),
                tensor.shape().to_vec(),
                tensor.data().to_vec(),
            ),
        };
        saved.push((name, parts));
    }
    let views = saved
        .iter()
        .map(|(name, (ty, shape, data))| Ok((name, TensorView::new(*ty, shape.clone(), data)?)));
    Ok(safetensors::serialize(
        views.collect::<Result<Vec<_>>>()?,
        Some([(VERSION.0.into(), VERSION.1.into())].into()),
    )?)
}

impl<'a> Store<'a> {
    pub fn new(
        device: &'a Device,
        files: &Files,
        bytes: &'a [u8],
        precision: Option<Precision>,
    ) -> Result<Self> {
        let (tensors, is_quantised) = open(bytes).with_context(|| files.weights_path())?;
        let precision = precision.unwrap_or(if is_quantised {
            Precision::Q8
        } else {
            Precision::F16
        });
        Ok(Self {
            device,
            path: files.weights_path(),
            tensors,
            precision,
        })
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let name = format!("model.{name}");
        let read = || {
            let (found, values) = values(
                &self
                    .tensors
                    .tensor(&name)
                    .map_err(|_| anyhow!("it is missing"))?,
            )?;
            ensure!(
                found == shape,
                "its shape is {found:?}, and config.json calls for {shape:?}"
            );
            Ok(values)
        };
        read().with_context(|| format!("{}: tensor `{name}`", self.path))
    }

    /// Rows that are not whole blocks stay in `f16`. Quantising what was saved in `Q8_0` gives the
    /// same blocks.
    pub fn upload(&self, values: &[f32], columns: usize) -> Result<Weights> {
        Ok(
            if self.precision == Precision::Q8 && columns.is_multiple_of(32) {
                Weights::Q8(self.device.upload(&quantise(values))?)
            } else {
                Weights::F16(
                    self.device.upload(
                        &values
                            .iter()
                            .copied()
                            .map(f16::from_f32)
                            .collect::<Vec<_>>(),
                    )?,
                )
            },
        )
    }
}
