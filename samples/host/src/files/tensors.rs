//! Reads .safetensors files.

use anyhow::{Context, Result, anyhow};
use safetensors::{Dtype, SafeTensorError, SafeTensors, tensor::TensorView};

use crate::array::{Array, ElementType, Order};
use crate::memory;

pub fn open(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    super::without_overflow(|| SafeTensors::deserialize(bytes))?.map_err(|error| match error {
        SafeTensorError::HeaderTooSmall | SafeTensorError::InvalidHeaderLength => {
            anyhow!("the file is truncated within its header")
        }
        SafeTensorError::MetadataIncompleteBuffer => {
            anyhow!("the file is truncated, or longer than its header says")
        }
        _ => anyhow!("not a valid .safetensors file: {error}"),
    })
}

pub fn element_type(tensor: &TensorView<'_>) -> Option<ElementType> {
    Some(match tensor.dtype() {
        Dtype::BOOL => ElementType::Bool,
        Dtype::U8 => ElementType::U8,
        Dtype::U16 => ElementType::U16,
        Dtype::U32 => ElementType::U32,
        Dtype::U64 => ElementType::U64,
        Dtype::I8 => ElementType::I8,
        Dtype::I16 => ElementType::I16,
        Dtype::I32 => ElementType::I32,
        Dtype::I64 => ElementType::I64,
        Dtype::F8_E4M3 => ElementType::E4M3,
        Dtype::F8_E5M2 => ElementType::E5M2,
        Dtype::F16 => ElementType::F16,
        Dtype::BF16 => ElementType::BF16,
        Dtype::F32 => ElementType::F32,
        Dtype::F64 => ElementType::F64,
        _ => return None,
    })
}

pub fn array(tensor: &TensorView<'_>) -> Result<Array> {
    let ty = element_type(tensor).with_context(|| {
        let found = tensor.dtype();
        format!(
            "its elements have type {found}, and must be integers, BOOL, F8_E4M3, F8_E5M2, F16, \
             BF16, F32 or F64"
        )
    })?;
    let bytes = memory::collect(tensor.data().iter().copied())?;
    Array::dense(tensor.shape().into(), ty, Order::RowMajor, bytes)
}

pub fn read(bytes: &[u8], name: Option<&str>) -> Result<Array> {
    let file = open(bytes)?;
    let name = super::choose("tensor", file.names(), name)?;
    array(&file.tensor(name)?).with_context(|| format!("tensor `{}`", name.escape_debug()))
}
