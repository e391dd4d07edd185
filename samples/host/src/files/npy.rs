//! Reads NumPy's .npy files.

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, TypeChar, TypeStr};

use crate::array::{Array, ElementType, Order};

/// NumPy's own limit. The parser's time grows quickly with a header's length.
const LONGEST_HEADER: usize = 10_000;

/// A header for numbers has a pair of braces and a pair of parentheses. The parser's time doubles
/// with each more that is nested.
const MOST_BRACKETS: usize = 4;

const NATIVE_ORDER: u8 = if cfg!(target_endian = "big") {
    b'>'
} else {
    b'<'
};

const TRUNCATED: &str = "the file is truncated within its header";

/// Parses the header, and removes it from the bytes.
pub fn take_header(bytes: &mut Vec<u8>) -> Result<NpyHeader> {
    let rest = bytes
        .strip_prefix(b"\x93NUMPY")
        .context("not a valid .npy file: it lacks the signature")?;
    // The version is followed by the length of the text, in two bytes or four.
    let (start, len) = match *rest {
        [1, 0, a, b, ..] => (10, u16::from_le_bytes([a, b]) as usize),
        [2 | 3, 0, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        [major, minor, _, _, _, _, ..] => {
            bail!("its .npy format has version {major}.{minor}, and must have 1, 2 or 3")
        }
        _ => bail!(TRUNCATED),
    };
    let text = bytes[start..]
        .get_mut(..len)
        .with_context(|| format!("{TRUNCATED}, which announces {len} bytes"))?;
    ensure!(
        len <= LONGEST_HEADER,
        "not a valid .npy file: its header has {len} bytes, of at most {LONGEST_HEADER}"
    );
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(
        brackets <= MOST_BRACKETS,
        "its header is nested, as for records, and its elements must be numbers"
    );
    normalise(text);
    let header = super::without_overflow(|| NpyHeader::from_reader(&bytes[..]))?;
    let header = header.map_err(|error| {
        // A syntax error goes on for several lines, to quote the header.
        let message = error.to_string();
        let summary = message.split([':', '\n']).next().unwrap_or_default();
        anyhow!("not a valid .npy file: {summary}")
    })?;
    bytes.drain(..start + len);
    Ok(header)
}

/// Rewrites what NumPy accepts in a header and `npyz` does not, at the same length.
fn normalise(text: &mut [u8]) {
    for at in 1..text.len() {
        match (text[at - 1], text[at]) {
            // Python 2 wrote a shape as `(2L, 3L)`.
            (b'0'..=b'9', b'L') => text[at] = b' ',
            // `'=f4'` has this machine's byte order.
            (b'\'' | b'"', b'=') => text[at] = NATIVE_ORDER,
            // Some writers pad after the line's end.
            (_, b'\n' | b'\r' | b'\t') => text[at] = b' ',
            _ => {}
        }
    }
}

fn element_type(ty: &TypeStr) -> Result<ElementType> {
    Ok(match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool, 1) => ElementType::Bool,
        (TypeChar::Uint, 1) => ElementType::U8,
        (TypeChar::Uint, 2) => ElementType::U16,
        (TypeChar::Uint, 4) => ElementType::U32,
        (TypeChar::Uint, 8) => ElementType::U64,
        (TypeChar::Int, 1) => ElementType::I8,
        (TypeChar::Int, 2) => ElementType::I16,
        (TypeChar::Int, 4) => ElementType::I32,
        (TypeChar::Int, 8) => ElementType::I64,
        (TypeChar::Float, 2) => ElementType::F16,
        (TypeChar::Float, 4) => ElementType::F32,
        (TypeChar::Float, 8) => ElementType::F64,
        (TypeChar::Float, _) => {
            bail!(
                "its elements are long doubles ('{ty}'), whose format differs among machines; \
                 save them as float64"
            )
        }
        (TypeChar::Complex, _) => bail!("its elements are complex ('{ty}'), and must be real"),
        (TypeChar::Object, _) => {
            bail!("its elements are pickled Python objects, and must be numbers")
        }
        _ => bail!("its elements have type '{ty}', and must be floats, integers or booleans"),
    })
}

pub fn read(mut bytes: Vec<u8>) -> Result<Array> {
    let header = take_header(&mut bytes)?;
    let DType::Plain(stored) = header.dtype() else {
        bail!("its elements are records, and must be numbers")
    };
    let ty = element_type(&stored)?;
    if stored.endianness() == Endianness::Big {
        for element in bytes.chunks_exact_mut(ty.size()) {
            element.reverse();
        }
    }
    let order = match header.order() {
        npyz::Order::C => Order::RowMajor,
        npyz::Order::Fortran => Order::ColumnMajor,
    };
    let shape = header
        .shape()
        .iter()
        .map(|&extent| extent.try_into())
        .collect::<Result<_, _>>()?;
    Array::dense(shape, ty, order, bytes)
}
