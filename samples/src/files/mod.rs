//! Reads matrices from .npy and .safetensors files, and writes them to .npy files.

use std::io::{BufWriter, ErrorKind};
use std::path::Path;
use std::{fs, panic};

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use safetensors::{Dtype, SafeTensorError, SafeTensors, tensor::TensorView};
use spirl::{bf16, f16};

use crate::matrix::{Elements, Matrix};

/// Reads `FILE.npy`, `FILE.safetensors` or `FILE.safetensors:TENSOR`.
pub fn read(source: &Path) -> Result<Matrix> {
    let split =
        source.to_str().and_then(|text| Some(text.split_at(text.find(".safetensors:")? + ".safetensors".len())));
    let (path, tensor) = split.map_or((source, None), |(path, rest)| (Path::new(path), Some(&rest[1..])));
    let parse = |bytes: Vec<u8>| match path.extension() {
        Some(extension) if extension == "safetensors" => read_safetensors(&bytes, tensor),
        _ => read_npy(&bytes),
    };
    fs::read(path).context("cannot read it").and_then(parse).with_context(|| path.display().to_string())
}

fn read_npy(mut bytes: &[u8]) -> Result<Matrix> {
    let header = without_overflow(|| NpyHeader::from_reader(&mut bytes))?.map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("the file is truncated within its header"),
        // A syntax error goes on for several lines, to quote the header.
        _ => anyhow!("not a valid .npy file: {}", error.to_string().split([':', '\n']).next().unwrap_or_default()),
    })?;
    let size = match header.dtype() {
        DType::Plain(ty) if ty.type_char() == TypeChar::Float && ty.size_field() <= 8 => ty.size_field(),
        other => bail!("its elements have type {}, and must be float16, float32 or float64", other.descr()),
    };
    let [rows, columns] = two_dimensions(header.shape())?;
    let needed = rows.checked_mul(columns).and_then(|count| count.checked_mul(size));
    let needed = needed.with_context(|| format!("its shape, {rows} x {columns}, is impossibly large"))?;
    let found = bytes.len() as u64;
    ensure!(
        needed <= found,
        "the file is truncated: {rows} x {columns} elements take {needed} bytes, and it has {found}"
    );

    let column_major = header.order() == Order::Fortran;
    let file = NpyFile::with_header(header, bytes);
    let elements = match size {
        2 => Elements::F16(file.into_vec()?),
        4 => Elements::F32(file.into_vec()?),
        _ => Elements::F64(file.into_vec()?),
    };
    Ok(Matrix { shape: [rows.try_into()?, columns.try_into()?], column_major, elements })
}

pub fn open_safetensors(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    without_overflow(|| SafeTensors::deserialize(bytes))?.map_err(|error| match error {
        SafeTensorError::HeaderTooSmall | SafeTensorError::InvalidHeaderLength => {
            anyhow!("the file is truncated within its header")
        }
        SafeTensorError::MetadataIncompleteBuffer => anyhow!("the file is truncated, or longer than its header says"),
        _ => anyhow!("not a valid .safetensors file: {error}"),
    })
}

pub fn elements(tensor: &TensorView<'_>) -> Result<Elements> {
    Ok(match tensor.dtype() {
        Dtype::F16 => Elements::F16(decode(tensor.data(), f16::from_le_bytes)),
        Dtype::BF16 => Elements::BF16(decode(tensor.data(), bf16::from_le_bytes)),
        Dtype::F32 => Elements::F32(decode(tensor.data(), f32::from_le_bytes)),
        Dtype::F64 => Elements::F64(decode(tensor.data(), f64::from_le_bytes)),
        other => bail!("its elements have type {other}, and must be F16, BF16, F32 or F64"),
    })
}

fn read_safetensors(bytes: &[u8], name: Option<&str>) -> Result<Matrix> {
    let file = open_safetensors(bytes)?;
    let name = choose_tensor(file.names(), name)?;
    let tensor = file.tensor(name)?;
    let matrix = || {
        anyhow::Ok(Matrix { elements: elements(&tensor)?, shape: two_dimensions(tensor.shape())?, column_major: false })
    };
    matrix().with_context(|| format!("tensor `{name}`"))
}

fn choose_tensor<'a>(mut names: Vec<&'a str>, wanted: Option<&'a str>) -> Result<&'a str> {
    let list = |names: &[&str]| names.iter().take(5).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    names.sort_unstable();
    match (wanted, &names[..]) {
        (_, []) => bail!("it holds no tensors"),
        (None, [only]) => Ok(only),
        (None, _) => bail!("it holds {} tensors, such as {}; name one as FILE:TENSOR", names.len(), list(&names)),
        (Some(wanted), _) if names.contains(&wanted) => Ok(wanted),
        (Some(wanted), _) => {
            names.sort_by_cached_key(|name| (!name.contains(wanted), strsim::levenshtein(name, wanted)));
            bail!("it has no tensor `{wanted}`; the nearest names are {}", list(&names))
        }
    }
}

fn decode<T, const N: usize>(bytes: &[u8], element: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(element).collect()
}

fn two_dimensions<T: Copy + std::fmt::Debug>(shape: &[T]) -> Result<[T; 2]> {
    shape.try_into().map_err(|_| anyhow!("its shape is {shape:?}, and a matrix must have 2 dimensions"))
}

/// Parses a header. Both libraries add or multiply its sizes unchecked, which panics in a debug build.
pub fn without_overflow<T>(parse: impl FnOnce() -> T) -> Result<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let parsed = panic::catch_unwind(panic::AssertUnwindSafe(parse));
    panic::set_hook(hook);
    parsed.map_err(|_| anyhow!("the shape in its header is impossibly large"))
}

/// Writes a row-major matrix. The file appears whole or not at all.
pub fn write(path: &Path, shape: [usize; 2], elements: &[f32]) -> Result<()> {
    replace(path, |file| {
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape.map(|extent| extent as u64));
        let mut writer = options.writer(BufWriter::new(file)).begin_nd()?;
        writer.extend(elements.iter().copied())?;
        Ok(writer.finish()?)
    })
}

/// Has `fill` write a file, which appears whole or not at all.
pub fn replace(path: &Path, fill: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
    let write = || {
        // The rename would replace a link or a special file, where the user means to write through it.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        ensure!(path.is_file() || !path.exists(), "it is not a regular file");
        let folder = path.parent().filter(|folder| folder.is_dir()).context("its folder does not exist")?;

        // `tempfile`'s own files are private to their owner.
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|error| error.error)?;
        Ok(())
    };
    write().with_context(|| format!("{}: cannot write it", path.display()))
}
