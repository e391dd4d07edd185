//! Dense matrix products. This file describes and checks one; `choose` picks among the
//! kernels, and `job` launches them.

mod choose;
mod direct;
mod drain;
mod estimate;
pub(crate) mod fetch;
mod job;
mod kept;
mod large;
mod list;
mod mend;
mod merge;
pub(crate) mod operand;
pub(crate) mod pack;
mod scalar;
mod staged;
mod tuned;
mod types;
pub(crate) mod vector;

use choose::{Plan, Units};
use job::{Factor, Factors, Job};
pub use kept::PackedWeights;
use operand::{Finish, Form, Strided};
use spirl::{Result, Slice, SliceMut, prelude::*};
use types::Identity;
pub use types::{Epilogue, GemmInput, GemmOutput, GemmWeights};
pub(crate) use types::{RUN, sealed};

use crate::{check, machine::has_matrices};

const NAMES: [&str; 3] = ["A", "B", "C"];

/// The product `C = alpha * A * B + beta * C` of row-major matrices. `A` is `m`×`k` and `B` is
/// `k`×`n`.
///
/// `f64`s are summed in `f64`, other floats in `f32`, and `i8`s in `i32`, which wraps. On one device
/// the result is the same on every run. A product may take [scratch memory](spirl::Queue::scratch)
/// of about the size of its factors.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let a = device.upload(&[1.0, 2.0].map(f16::from_f32))?;
/// let b = device.upload(&[3.0, 4.0].map(f16::from_f32))?;
/// let mut c = device.zeros::<f32>(1)?;
/// spirl_kernels::Gemm::new(1, 1, 2).launch(&device, &a, &b, &mut c)?;
/// assert_eq!(c.read()?, [11.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "gemm", alias = "gemm_batch")]
pub struct Gemm {
    m: usize,
    n: usize,
    k: usize,
    transposes: [bool; 2],
    leading: Option<[usize; 3]>,
    sliding: Option<usize>,
    scale: [f64; 2],
    batch: Batch,
    allows_tf32: bool,
    /// The plan that a tuner chose. It is passed over if it cannot take the product.
    plan: Option<Plan>,
}

#[derive(Clone, Debug)]
enum Batch {
    Strided(usize, [usize; 3]),
    Listed(Vec<[usize; 3]>),
}

impl Batch {
    fn count(&self) -> usize {
        match self {
            Self::Strided(count, _) => *count,
            Self::Listed(starts) => starts.len(),
        }
    }
}

impl Gemm {
    /// A product of these sizes. Each may be zero, and must be less than 2³¹.
    pub fn new(m: usize, n: usize, k: usize) -> Self {
        Self {
            m,
            n,
            k,
            transposes: [false; 2],
            leading: None,
            sliding: None,
            scale: [1.0, 0.0],
            batch: Batch::Strided(1, [0; 3]),
            allows_tf32: false,
            plan: None,
        }
    }

    /// Takes `A` as its `k`×`m` transpose.
    #[must_use]
    pub fn transpose_a(self, transpose: bool) -> Self {
        Self {
            transposes: [transpose, self.transposes[1]],
            ..self
        }
    }

    /// Takes `B` as its `n`×`k` transpose, as the weights of a linear layer are stored. Quantised
    /// weights must be.
    #[must_use]
    pub fn transpose_b(self, transpose: bool) -> Self {
        Self {
            transposes: [self.transposes[0], transpose],
            ..self
        }
    }

    /// The elements from one stored row to the next, in `A`, `B` and `C`. By default rows are
    /// adjacent.
    ///
    /// Here and in batches, quantised weights are counted one by one, not in blocks.
    #[must_use]
    pub fn leading_dimensions(self, a: usize, b: usize, c: usize) -> Self {
        Self {
            leading: Some([a, b, c]),
            ..self
        }
    }

    /// Takes the stored rows of `A` as windows that start `step` elements apart, and may overlap.
    /// That makes the product a convolution in one dimension.
    #[must_use]
    pub fn sliding(self, step: usize) -> Self {
        Self {
            sliding: Some(step),
            ..self
        }
    }

    /// Sets `alpha` and `beta`, which are 1 and 0 by default. With a `beta` of zero, `C` is not
    /// read. A product of integers takes whole numbers, and one that is summed in `f32` takes those in
    /// its normal range.
    #[must_use]
    pub fn scale(self, alpha: f64, beta: f64) -> Self {
        Self {
            scale: [alpha, beta],
            ..self
        }
    }

    /// Does `count` products, whose `A`s, `B`s and `C`s start these many elements apart. A factor's
    /// stride may be zero.
    #[must_use]
    pub fn batch(self, count: usize, strides: [usize; 3]) -> Self {
        Self {
            batch: Batch::Strided(count, strides),
            ..self
        }
    }

    /// Does one product for each entry, which says where its `A`, `B` and `C` start in their
    /// buffers.
    #[must_use]
    pub fn batch_list(self, starts: impl Into<Vec<[usize; 3]>>) -> Self {
        Self {
            batch: Batch::Listed(starts.into()),
            ..self
        }
    }

    /// Lets a product of `f32`s round both factors to [`tf32`](spirl::tf32), which keeps 10 bits of
    /// their fractions, where a device has matrix units for that type. Sums are still in `f32`.
    #[must_use]
    pub fn allow_tf32(self, allows_tf32: bool) -> Self {
        Self {
            allows_tf32,
            ..self
        }
    }

    /// Whether a target multiplies `T`s on matrix units.
    pub fn uses_matrix_units<T: GemmInput>(target: &Target) -> bool {
        has_matrices::<T>(target)
    }

    /// Starts the product, and returns without waiting for it.
    ///
    /// It is an error, and nothing runs, if a matrix leaves its buffer or if two elements of `C`
    /// coincide.
    pub fn launch<T: GemmInput, W: GemmWeights<T>, O: GemmOutput<T::Sum>>(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &impl AsSlice<W>,
        c: &mut impl AsSliceMut<O>,
    ) -> Result<()> {
        self.launch_with(queue, a, b, c, Identity, a)
    }

    /// Like [`Gemm::launch`], and passes each element through `epilogue`, which may read `extra`.
    pub fn launch_with<
        T: GemmInput,
        W: GemmWeights<T>,
        O: GemmOutput<T::Sum>,
        X: Pod + DeviceType,
    >(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &impl AsSlice<W>,
        c: &mut impl AsSliceMut<O>,
        epilogue: impl Epilogue<T::Sum, X>,
        extra: &impl AsSlice<X>,
    ) -> Result<()> {
        let factors = Factors {
            a: self.factor::<T, T>(0, a.as_slice())?,
            b: self.factor::<T, W>(1, b.as_slice())?,
            units: Units::of::<T>(queue.device().target(), self.allows_tf32),
        };
        self.start(queue, factors, c.as_slice_mut(), epilogue, extra.as_slice())
    }

    /// Checks `A` or `B` against its buffer.
    fn factor<'a, T: GemmInput, W: GemmWeights<T>>(
        &self,
        matrix: usize,
        data: Slice<'a, W>,
    ) -> Result<Factor<'a, W>> {
        let (form, place) = self.place(matrix, data.len(), W::BLOCK)?;
        Ok(Factor { data, form, place })
    }

    /// Checks all but the factors, and launches the product.
    fn start<T: GemmInput, W: GemmWeights<T>, O: GemmOutput<T::Sum>, X: Pod + DeviceType>(
        &self,
        queue: &impl Queue,
        factors: Factors<'_, T, W>,
        c: SliceMut<'_, O>,
        epilogue: impl Epilogue<T::Sum, X>,
        extra: Slice<'_, X>,
    ) -> Result<()> {
        let (form, place) = self.place(2, c.len(), 1)?;
        if size_of::<T>() == 1
            && self
                .scale
                .iter()
                .any(|&factor| f64::from(factor as i32) != factor)
        {
            return check::invalid(format!(
                "alpha and beta are {:?}, and must be `i32`s for integers",
                self.scale
            ));
        }
        if size_of::<T>() < 8
            && self
                .scale
                .iter()
                .any(|&factor| factor.is_finite() && factor != 0.0 && !(factor as f32).is_normal())
        {
            return check::invalid(format!(
                "alpha and beta are {:?}, and must be within the range of `f32`",
                self.scale
            ));
        }
        let (batches, list) = match &self.batch {
            Batch::Strided(count, _) => (check::small("the batch's count", *count)? as usize, None),
            Batch::Listed(starts) => (starts.len(), Some(queue.device().upload(starts)?)),
        };
        if self.m == 0 || self.n == 0 || batches == 0 {
            return Ok(());
        }
        let no_list = queue.scratch(0)?;
        let [alpha, beta] = self.scale.map(sealed::Sum::from_f64);
        let job = Job {
            queue,
            c,
            form,
            place,
            reads_c: self.scale[1] != 0.0,
            batches,
            parts: 1,
            list: list.as_ref().map_or(no_list.as_slice(), AsSlice::as_slice),
            extra,
            finish: Finish {
                alpha,
                beta,
                epilogue,
            },
        };
        if const { size_of::<T>() == 1 } {
            job.launch::<T, W, 32>(factors, self.plan)
        } else {
            job.launch::<T, W, 16>(factors, self.plan)
        }
    }

    /// Checks matrix number `matrix` against its buffer, which has `len` blocks of `block`
    /// elements.
    fn place(&self, matrix: usize, len: usize, block: usize) -> Result<(Form, Strided)> {
        let (name, len) = (NAMES[matrix], len.saturating_mul(block));
        let [m, n, k] = [
            check::small("m", self.m)?,
            check::small("n", self.n)?,
            check::small("k", self.k)?,
        ];
        let (lines, along, is_along) = [
            (m, k, !self.transposes[0]),
            (n, k, self.transposes[1]),
            (m, n, true),
        ][matrix];
        let [rows, columns] = if is_along {
            [lines, along]
        } else {
            [along, lines]
        }
        .map(|size| size as usize);
        let step = self.sliding.filter(|_| matrix == 0);
        let stride = step
            .or(self.leading.map(|leading| leading[matrix]))
            .unwrap_or(columns);
        if stride < columns && step.is_none() {
            return check::invalid(format!(
                "the leading dimension of {name} is {stride}, but its rows have {columns}"
            ));
        }

        let fits = if matrix == 2 {
            check::output
        } else {
            check::input
        };
        let (batch_stride, listed, starts) = match &self.batch {
            Batch::Strided(count, strides) => {
                fits(
                    name,
                    &[(*count, strides[matrix]), (rows, stride), (columns, 1)],
                    len,
                )?;
                let batch_stride = if *count > 1 { strides[matrix] } else { 0 };
                (batch_stride, None, batch_stride)
            }
            Batch::Listed(list) => {
                for (entry, starts) in list.iter().enumerate() {
                    let (axes, left) = (
                        [(rows, stride), (columns, 1)],
                        len.saturating_sub(starts[matrix]),
                    );
                    if check::extent(&axes) > left as u128 {
                        fits(
                            &format!("{name} of entry {entry}, from {} on,", starts[matrix]),
                            &axes,
                            left,
                        )?;
                    }
                }
                if matrix == 2 {
                    list::check_apart(list, [rows, columns], stride)?;
                }
                let starts = list.iter().fold(0, |all, starts| all | starts[matrix]);
                // Plain numbers are read fastest in aligned runs, and quantised weights in aligned
                // pairs of blocks.
                let divisor = 16.max(2 * block);
                (
                    0,
                    Some((
                        matrix,
                        if starts.is_multiple_of(divisor) {
                            divisor
                        } else {
                            1
                        },
                    )),
                    starts,
                )
            }
        };
        if block > 1 && !(is_along && (columns | stride | starts).is_multiple_of(block)) {
            return check::invalid(format!(
                "a quantised B must be transposed, and k ({k}), its leading dimension ({stride}) \
                 and the starts of its matrices must be multiples of {block}"
            ));
        }
        let stride = check::small(&format!("the leading dimension of {name}"), stride)?;
        let form = Form {
            is_along,
            listed,
            has_whole_runs: columns.is_multiple_of(RUN),
        };
        Ok((
            form,
            Strided {
                lines,
                len: along,
                stride,
                batch_stride,
            },
        ))
    }
}
