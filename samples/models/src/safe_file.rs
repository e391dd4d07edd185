//! The header of a safetensors file, which says where its tensors lie.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use safetensors::{Dtype, tensor::Metadata};

use crate::{Extent, FloatType};

const DAMAGED: &str = "it is cut short or damaged";

/// A tensor that has not been read yet.
#[allow(missing_docs)]
pub struct SafeTensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub extent: Extent,
}

impl SafeTensor {
    /// The type of its elements, which must be floats.
    pub fn float_type(&self) -> Result<FloatType> {
        match self.dtype {
            Dtype::F32 => Ok(FloatType::F32),
            Dtype::F16 => Ok(FloatType::F16),
            Dtype::BF16 => Ok(FloatType::Bf16),
            other => bail!("its elements are {other}, and must be F32, F16 or BF16"),
        }
    }
}

/// A safetensors file that holds all that its header announces.
#[allow(missing_docs)]
pub struct SafeFile {
    pub metadata: HashMap<String, String>,
    pub tensors: BTreeMap<String, SafeTensor>,
}

impl SafeFile {
    /// Reads the header alone.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| path.display().to_string())
    }

    fn read(path: &Path) -> Result<Self> {
        let mut file = File::open(path).context("cannot read it")?;
        let file_len = file.metadata()?.len();
        let mut prefix = [0; size_of::<u64>()];
        file.read_exact(&mut prefix).context(DAMAGED)?;
        let header_len = u64::from_le_bytes(prefix);
        let header: Metadata =
            serde_json::from_reader(BufReader::new(file.take(header_len))).context(DAMAGED)?;

        let data_start = header_len.saturating_add(prefix.len() as u64);
        let announced = data_start.saturating_add(header.data_len() as u64);
        ensure!(
            announced == file_len,
            "{DAMAGED}: it has {file_len} bytes, and its header calls for {announced}"
        );
        let tensors = header.tensors().into_iter().map(|(name, info)| {
            let (start, end) = info.data_offsets;
            let tensor = SafeTensor {
                dtype: info.dtype,
                shape: info.shape.clone(),
                extent: Extent {
                    path: path.to_owned(),
                    start: data_start + start as u64,
                    len: end - start,
                },
            };
            (name, tensor)
        });
        Ok(Self {
            metadata: header.metadata().clone().unwrap_or_default(),
            tensors: tensors.collect(),
        })
    }
}
