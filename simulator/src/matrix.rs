//! Matrices, held once for the whole subgroup.

use std::rc::Rc;

use half::{bf16, f16};
use spirl_codegen::ir::{Component, Layout, MatrixType, Type, intrinsic::Reduction};

use crate::JUNK;
use crate::combine::combine;
use crate::memory::Bytes;

/// The elements in row-major order, each widened to the bits of an `f32` or an `i32`.
#[derive(Clone, Default)]
pub struct Matrix(Rc<[u32]>);

/// Where a matrix lies in a region.
#[derive(Clone, Copy)]
pub struct Footprint {
    pub ty: MatrixType,
    pub layout: Layout,
    pub offset: u64,
    pub stride: u64,
}

impl Footprint {
    /// The bytes in one line.
    fn line_bytes(self) -> usize {
        (self.ty.lines(self.layout).1 * self.ty.component.bytes()) as usize
    }

    /// The offset of each line.
    fn offsets(self) -> impl Iterator<Item = u64> {
        (0..).map(move |line: u64| self.offset + line * self.stride)
    }

    /// Visits each element with its index in the matrix, and the position of its first byte once
    /// the lines are joined.
    #[inline]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        let len = u64::from(self.ty.lines(self.layout).1);
        let size = u64::from(self.ty.component.bytes());
        for row in 0..u64::from(self.ty.rows) {
            for column in 0..u64::from(self.ty.columns) {
                let [line, position] = self.ty.place(self.layout, [row, column]);
                visit(
                    (row * u64::from(self.ty.columns) + column) as usize,
                    ((line * len + position) * size) as usize,
                );
            }
        }
    }
}

impl Matrix {
    /// A matrix with the same bits in every element.
    pub fn splat(ty: MatrixType, bits: u64) -> Self {
        Self(std::iter::repeat_n(widen(ty.component, bits as u32), elements(ty)).collect())
    }

    /// A matrix with unspecified contents.
    pub fn junk(ty: MatrixType) -> Self {
        Self::splat(ty, JUNK)
    }

    /// A matrix of elements as they are in memory, in row-major order.
    pub fn from_bits(ty: MatrixType, elements: impl Iterator<Item = u64>) -> Self {
        Self(
            elements
                .map(|bits| widen(ty.component, bits as u32))
                .collect(),
        )
    }

    /// An element as it is in memory.
    pub fn bits(&self, component: Component, position: usize) -> u64 {
        u64::from(narrow(component, self.0[position])) & Type::of(component).mask()
    }

    /// Its transpose, whose type is `ty`.
    pub fn transpose(&self, ty: MatrixType) -> Self {
        let rows = usize::from(ty.rows);
        let columns = usize::from(ty.columns);
        Self(
            (0..rows * columns)
                .map(|at| self.0[at % columns * rows + at / columns])
                .collect(),
        )
    }

    /// Replaces each 32-bit element by the reduction of its row or its column.
    pub fn reduce(&self, ty: MatrixType, op: Reduction, is_of_columns: bool) -> Self {
        let columns = usize::from(ty.columns);
        let scalar = Type::of(ty.component);
        let line = |at: usize| {
            if is_of_columns {
                at % columns
            } else {
                at / columns
            }
        };
        let mut totals = vec![None; self.0.len()];
        for (at, &element) in self.0.iter().enumerate() {
            let total = &mut totals[line(at)];
            *total = Some(total.map_or(element.into(), |total| {
                combine(op, scalar, total, element.into())
            }));
        }
        Self(
            (0..self.0.len())
                .map(|at| totals[line(at)].unwrap_or(JUNK) as u32)
                .collect(),
        )
    }

    /// Reads a tile.
    pub fn load(memory: &Bytes<'_>, tile: Footprint) -> Self {
        let component = tile.ty.component;
        let mut bytes = vec![0; elements(tile.ty) * component.bytes() as usize];
        bytes
            .chunks_mut(tile.line_bytes())
            .zip(tile.offsets())
            .for_each(|(line, offset)| memory.read_run(offset, line));
        let mut matrix = vec![0; elements(tile.ty)];
        tile.for_each(|index, at| {
            let bits = match component.bytes() {
                1 => bytes[at].into(),
                2 => u16::from_le_bytes([bytes[at], bytes[at + 1]]).into(),
                _ => u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i])),
            };
            matrix[index] = widen(component, bits);
        });
        Self(matrix.into())
    }

    /// Writes a tile.
    pub fn store(&self, memory: &mut Bytes<'_>, tile: Footprint) {
        let component = tile.ty.component;
        let size = tile.ty.component.bytes() as usize;
        let mut bytes = vec![0; self.0.len() * size];
        tile.for_each(|index, at| {
            bytes[at..at + size]
                .copy_from_slice(&narrow(component, self.0[index]).to_le_bytes()[..size]);
        });
        bytes
            .chunks(tile.line_bytes())
            .zip(tile.offsets())
            .for_each(|(line, offset)| memory.write_run(offset, line));
    }

    /// Rounds a float matrix to another float type.
    pub fn convert(&self, to: Component) -> Self {
        Self(self.0.iter().map(|&element| round(to, element)).collect())
    }

    /// `a * b + c`, whose type is `ty`. Floats are summed in `f32` and rounded at the end.
    pub fn mul_add(ty: MatrixType, operands: [&Self; 3]) -> Self {
        if ty.component.is_float() {
            let float = f32::from_bits;
            multiply(ty, operands, |a, b, sum| {
                (float(a) * float(b) + float(sum)).to_bits()
            })
        } else {
            multiply(ty, operands, |a, b, sum| {
                a.wrapping_mul(b).wrapping_add(sum)
            })
        }
    }
}

fn elements(ty: MatrixType) -> usize {
    usize::from(ty.rows) * usize::from(ty.columns)
}

fn multiply(
    ty: MatrixType,
    [a, b, c]: [&Matrix; 3],
    step: impl Fn(u32, u32, u32) -> u32,
) -> Matrix {
    let n = usize::from(ty.columns);
    let k = a.0.len() / usize::from(ty.rows);
    let mut result = c.0.to_vec();
    for (sums, a_row) in result.chunks_exact_mut(n).zip(a.0.chunks_exact(k)) {
        for (&a, b_row) in a_row.iter().zip(b.0.chunks_exact(n)) {
            sums.iter_mut()
                .zip(b_row)
                .for_each(|(sum, &b)| *sum = step(a, b, *sum));
        }
    }
    Matrix(
        result
            .into_iter()
            .map(|sum| round(ty.component, sum))
            .collect(),
    )
}

/// From the bits in memory, above which anything may lie.
#[inline]
fn widen(component: Component, bits: u32) -> u32 {
    match component {
        // A conversion would quieten a NaN, and a load and a store must keep every bit.
        Component::F16 if bits & 0x7fff > 0x7c00 => {
            (bits & 0x8000) << 16 | 0x7f80_0000 | (bits & 0x3ff) << 13
        }
        Component::F16 => f16::from_bits(bits as u16).to_f32_const().to_bits(),
        Component::BF16 => bits << 16,
        Component::I8 => bits as i8 as u32,
        Component::U8 => bits & 0xff,
        _ => bits,
    }
}

/// The inverse of [`widen`], in the low bits.
#[inline]
fn narrow(component: Component, element: u32) -> u32 {
    let float = f32::from_bits(element);
    match component {
        Component::F16 if float.is_nan() => element >> 16 & 0x8000 | 0x7c00 | element >> 13 & 0x3ff,
        Component::F16 => f16::from_f32(float).to_bits().into(),
        Component::BF16 => element >> 16,
        _ => element,
    }
}

/// The nearest value that a component can hold.
#[inline]
fn round(component: Component, element: u32) -> u32 {
    let float = f32::from_bits(element);
    match component {
        Component::F16 => f16::from_f32(float).to_f32().to_bits(),
        Component::BF16 => bf16::from_f32(float).to_f32().to_bits(),
        _ => widen(component, element),
    }
}
