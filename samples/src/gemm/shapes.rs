//! How the shapes of two factors combine, by the rules of NumPy's `matmul`.
//!
//! The last two axes of an array are a matrix, and any others make a *stack* of matrices, which is
//! broadcast. A vector is a row on the left and a column on the right, and that axis is dropped
//! from the product.

use anyhow::{Context, Result, bail, ensure};
use spirl::{Buffer, Pod, Slice, SliceMut};
use spirl_sample_host::array::Dimensions;

use super::Input;

/// One or more products of an `m` x `k` matrix and a `k` x `n` one.
pub struct Shapes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// The shape of the whole result.
    pub product: Vec<usize>,
    stack: Vec<Axis>,
}

/// The extents of the factors along one axis of the stack. They are equal, unless one is 1.
#[derive(Clone, Copy)]
struct Axis {
    a: usize,
    b: usize,
}

impl Axis {
    fn broadcasts(self) -> bool {
        self.a == self.b || self.a == 1 || self.b == 1
    }

    fn extent(self) -> usize {
        if self.a == 1 { self.b } else { self.a }
    }
}

/// An array as a stack of matrices whose *inner* axis is summed over. A vector has no outer axis.
struct Side<'a> {
    stack: &'a [usize],
    outer: Option<usize>,
    inner: usize,
}

impl<'a> Side<'a> {
    fn new(Input { name, array }: &'a Input, sums_along_rows: bool) -> Result<Self> {
        Ok(match array.shape[..] {
            [] => bail!("{name} is a single number, and must be a vector or a matrix"),
            [inner] => Self {
                stack: &[],
                outer: None,
                inner,
            },
            [ref stack @ .., outer, inner] if sums_along_rows => Self {
                stack,
                outer: Some(outer),
                inner,
            },
            [ref stack @ .., inner, outer] => Self {
                stack,
                outer: Some(outer),
                inner,
            },
        })
    }

    /// The extent along an axis of a stack of `rank` axes, among which this one's are the last.
    fn extent(&self, axis: usize, rank: usize) -> usize {
        (axis + self.stack.len())
            .checked_sub(rank)
            .map_or(1, |own| self.stack[own])
    }
}

impl Shapes {
    pub fn new(a: &Input, b: &Input, transpose_b: bool) -> Result<Self> {
        let a_name = &a.name;
        let b_name = &b.name;
        let a_shape = Dimensions(&a.array.shape);
        let b_shape = Dimensions(&b.array.shape);
        let a = Side::new(a, true)?;
        let b = Side::new(b, transpose_b)?;
        let k = a.inner;
        if b.inner != k {
            let axis = match b.outer {
                None => "elements",
                Some(_) if transpose_b => "columns",
                Some(_) => "rows",
            };
            let remedy = if transpose_b { "drop" } else { "add" };
            let hint = if b.outer == Some(k) {
                format!("; {remedy} --transpose-b to make them fit")
            } else {
                "".into()
            };
            bail!(
                "{a_name} is {a_shape}, so {b_name} must have {k} {axis}, but it is \
                 {b_shape}{hint}"
            );
        }

        let rank = a.stack.len().max(b.stack.len());
        let stack: Vec<_> = (0..rank)
            .map(|axis| Axis {
                a: a.extent(axis, rank),
                b: b.extent(axis, rank),
            })
            .collect();
        ensure!(
            stack.iter().all(|axis| axis.broadcasts()),
            "{a_name} is {a_shape} and {b_name} is {b_shape}, and their leading dimensions cannot \
             be broadcast"
        );
        let product: Vec<_> = stack
            .iter()
            .map(|axis| axis.extent())
            .chain(a.outer)
            .chain(b.outer)
            .collect();
        Dimensions(&product)
            .count()
            .with_context(|| format!("the product of {a_name} and {b_name}"))?;

        let mut shapes = Self {
            m: a.outer.unwrap_or(1),
            n: b.outer.unwrap_or(1),
            k,
            product,
            stack,
        };
        if shapes.stack.iter().all(|axis| axis.b == 1) {
            // With one B for all of them, the matrices of A are the rows of a taller one.
            shapes.m *= shapes.stack.drain(..).map(|axis| axis.a).product::<usize>();
        }
        Ok(shapes)
    }

    /// The elements of the whole result.
    pub fn len(&self) -> usize {
        self.product.iter().product()
    }

    /// Passes the matrices of each product that has anything to sum.
    pub fn for_each<T: Pod, S: Pod>(
        &self,
        a: &Buffer<T>,
        b: &Buffer<T>,
        c: &mut Buffer<S>,
        mut multiply: impl FnMut(Slice<'_, T>, Slice<'_, T>, SliceMut<'_, S>) -> spirl::Result<()>,
    ) -> Result<()> {
        let Self { m, n, k, .. } = *self;
        if self.len() == 0 || k == 0 {
            return Ok(());
        }
        let matrix = |number: usize, len: usize| number * len..(number + 1) * len;
        for number in 0..self.len() / (m * n) {
            let left = a.slice(matrix(self.source(number, |axis| axis.a), m * k))?;
            let right = b.slice(matrix(self.source(number, |axis| axis.b), n * k))?;
            multiply(left, right, c.slice_mut(matrix(number, m * n))?)?;
        }
        Ok(())
    }

    /// Which matrix of a factor goes into the product of this number. `extent` picks that factor's
    /// extent.
    fn source(&self, mut number: usize, extent: impl Fn(Axis) -> usize) -> usize {
        let mut source = 0;
        let mut stride = 1;
        for &axis in self.stack.iter().rev() {
            source += number % extent(axis) * stride;
            stride *= extent(axis);
            number /= axis.extent();
        }
        source
    }
}
