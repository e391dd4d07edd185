//! Matrices, held once for the whole subgroup.

use std::rc::Rc;

use half::{bf16, f16};
use spirl_codegen::ir::{Component, Layout, MatrixType, Type, intrinsic::Reduction};

use crate::JUNK;
use crate::bytecode::Line;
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
    /// The elements in one line, which is a row or a column as the layout has it.
    fn line_len(self) -> u32 {
        let (_, len) = self.ty.lines(self.layout);
        len
    }

    fn line_bytes(self) -> usize {
        (self.line_len() * self.ty.component.bytes()) as usize
    }

    /// The offset of each line.
    fn offsets(self) -> impl Iterator<Item = u64> {
        (0..).map(move |line: u64| self.offset + line * self.stride)
    }

    /// Visits each element with its index in the matrix, and the position of its first byte once
    /// the lines are joined.
    #[inline]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        let len = u64::from(self.line_len());
        let size = u64::from(self.ty.component.bytes());
        for row in 0..u64::from(self.ty.rows) {
            for column in 0..u64::from(self.ty.columns) {
                let [line, position] = self.ty.place(self.layout, [row, column]);
                let index = row * u64::from(self.ty.columns) + column;
                let first_byte = (line * len + position) * size;
                visit(index as usize, first_byte as usize);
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
        let element = |at: usize| {
            let row = at / columns;
            let column = at % columns;
            self.0[column * rows + row]
        };
        Self((0..rows * columns).map(element).collect())
    }

    /// Replaces each 32-bit element by the reduction of its row or its column.
    pub fn reduce(&self, ty: MatrixType, op: Reduction, line: Line) -> Self {
        let columns = usize::from(ty.columns);
        let scalar = Type::of(ty.component);
        let mut totals = vec![None; self.0.len()];
        for (at, &element) in self.0.iter().enumerate() {
            let total = &mut totals[line.of(at, columns)];
            *total = Some(match *total {
                Some(total) => combine(op, scalar, total, element.into()),
                None => element.into(),
            });
        }
        let total = |at| totals[line.of(at, columns)].unwrap_or(JUNK) as u32;
        Self((0..self.0.len()).map(total).collect())
    }

    /// Reads a matrix from memory.
    pub fn load(memory: &Bytes<'_>, footprint: Footprint) -> Self {
        let component = footprint.ty.component;
        let mut bytes = vec![0; elements(footprint.ty) * component.bytes() as usize];
        for (line, offset) in bytes
            .chunks_mut(footprint.line_bytes())
            .zip(footprint.offsets())
        {
            memory.read_run(offset, line);
        }
        let mut matrix = vec![0; elements(footprint.ty)];
        footprint.for_each(|index, at| {
            let bits = match component.bytes() {
                1 => bytes[at].into(),
                2 => u16::from_le_bytes([bytes[at], bytes[at + 1]]).into(),
                _ => u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i])),
            };
            matrix[index] = widen(component, bits);
        });
        Self(matrix.into())
    }

    /// Writes it to memory.
    pub fn store(&self, memory: &mut Bytes<'_>, footprint: Footprint) {
        let component = footprint.ty.component;
        let size = footprint.ty.component.bytes() as usize;
        let mut bytes = vec![0; self.0.len() * size];
        footprint.for_each(|index, at| {
            bytes[at..at + size]
                .copy_from_slice(&narrow(component, self.0[index]).to_le_bytes()[..size]);
        });
        for (line, offset) in bytes
            .chunks(footprint.line_bytes())
            .zip(footprint.offsets())
        {
            memory.write_run(offset, line);
        }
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
            for (sum, &b) in sums.iter_mut().zip(b_row) {
                *sum = step(a, b, *sum);
            }
        }
    }
    Matrix(
        result
            .into_iter()
            .map(|sum| round(ty.component, sum))
            .collect(),
    )
}

const F16_SIGN: u32 = 0x8000;
const F16_FRACTION: u32 = 0x3ff;
/// How many more bits the fraction of an `f32` has than that of an `f16`.
const EXTRA_FRACTION_BITS: u32 = 13;

/// From the bits in memory, above which anything may lie.
#[inline]
fn widen(component: Component, bits: u32) -> u32 {
    match component {
        // A conversion would quieten a NaN, and a load and a store must keep every bit.
        Component::F16 if f16::from_bits(bits as u16).is_nan() => {
            let sign = (bits & F16_SIGN) << 16;
            let payload = (bits & F16_FRACTION) << EXTRA_FRACTION_BITS;
            sign | f32::INFINITY.to_bits() | payload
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
        Component::F16 if float.is_nan() => {
            let sign = (element >> 16) & F16_SIGN;
            let payload = (element >> EXTRA_FRACTION_BITS) & F16_FRACTION;
            sign | u32::from(f16::INFINITY.to_bits()) | payload
        }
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
