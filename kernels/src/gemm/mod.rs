//! Dense matrix products. This file describes and checks one; `choose` picks among the
//! kernels, and `job` launches them.

mod blocks;
mod choose;
mod direct;
mod drain;
mod epilogue;
mod estimate;
mod fetch;
mod format;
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
mod vector;
mod vector_blocks;

use choose::{Plan, Units};
use epilogue::{Each, Ending, Identity, Pairs};
pub use epilogue::{Epilogue, Gate, SwiGlu};
use format::{Format, Grain, common_divisor, common_multiple};
use job::{Factor, Factors, Job};
pub use kept::PackedWeights;
use operand::{Finish, Form, Strided};
use spirl::{Result, Slice, SliceMut, prelude::*};
pub use types::{GemmInput, GemmOutput, GemmWeights};
pub(crate) use types::{RUN, sealed};

use crate::{check, machine::has_matrices, quantised::MOST_WORDS};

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
        let factors = self.factors(queue.device(), a.as_slice(), b.as_slice())?;
        self.start(queue, factors, c.as_slice_mut(), Identity, a.as_slice())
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
        let factors = self.factors(queue.device(), a.as_slice(), b.as_slice())?;
        self.start(
            queue,
            factors,
            c.as_slice_mut(),
            Each(epilogue),
            extra.as_slice(),
        )
    }

    /// Like [`Gemm::launch`], where `gate` makes one element of `C` from each two neighbouring
    /// columns of the product. So `C` is `m`×`n / 2`. `beta` must be zero.
    ///
    /// For a gated layer, interleave the rows of its two matrices of weights when you load them.
    ///
    /// ```
    /// use spirl::prelude::*;
    /// use spirl_kernels::{Gemm, SwiGlu};
    ///
    /// let device = Device::best()?;
    /// let a = device.upload(&[2.0f32])?;
    /// let gate_then_up = device.upload(&[20.0f32, 3.0])?;
    /// let mut c = device.zeros::<f32>(1)?;
    /// let gemm = Gemm::new(1, 2, 1).transpose_b(true);
    /// gemm.launch_gated(&device, &a, &gate_then_up, &mut c, SwiGlu, &a)?;
    /// assert!((c.read()?[0] - 40.0 * 6.0).abs() < 1e-3);
    /// # Ok::<(), spirl::Error>(())
    /// ```
    pub fn launch_gated<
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
        gate: impl Gate<T::Sum, X>,
        extra: &impl AsSlice<X>,
    ) -> Result<()> {
        let factors = self.factors(queue.device(), a.as_slice(), b.as_slice())?;
        self.start(
            queue,
            factors,
            c.as_slice_mut(),
            Pairs(gate),
            extra.as_slice(),
        )
    }

    fn factors<'a, T: GemmInput, W: GemmWeights<T>>(
        &self,
        device: &Device,
        a: Slice<'a, T>,
        b: Slice<'a, W>,
    ) -> Result<Factors<'a, T, W>> {
        Ok(Factors {
            a: self.factor::<T, T>(0, a)?,
            b: self.factor::<T, W>(1, b)?,
            units: Units::of::<T>(device.target(), self.allows_tf32),
        })
    }

    /// Checks `A` or `B` against its buffer.
    fn factor<'a, T: GemmInput, W: GemmWeights<T>>(
        &self,
        matrix: usize,
        data: Slice<'a, W>,
    ) -> Result<Factor<'a, W>> {
        let (form, place) = self.place(matrix, data.len(), W::FORMAT, 1)?;
        if W::piece_words(Grain::Piece) > MOST_WORDS {
            return check::invalid(format!(
                "the spans of a part of `{}` fill more than {MOST_WORDS} words",
                std::any::type_name::<W>()
            ));
        }
        Ok(Factor { data, form, place })
    }

    /// Checks all but the factors, and launches the product.
    fn start<
        T: GemmInput,
        W: GemmWeights<T>,
        O: GemmOutput<T::Sum>,
        X: Pod + DeviceType,
        E: Ending<T::Sum, X>,
    >(
        &self,
        queue: &impl Queue,
        factors: Factors<'_, T, W>,
        c: SliceMut<'_, O>,
        epilogue: E,
        extra: Slice<'_, X>,
    ) -> Result<()> {
        if E::SUMS > 1 && !(self.n.is_multiple_of(E::SUMS) && self.scale[1] == 0.0) {
            return check::invalid(format!(
                "a gated product needs an even n and a beta of 0, and they are {} and {}",
                self.n, self.scale[1]
            ));
        }
        let (form, place) = self.place(2, c.len(), Format::of_numbers::<O>(), E::SUMS)?;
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
            part_step: pack::BLOCK,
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

    /// Checks matrix number `matrix` against its buffer, which has `len` elements. `sums` columns
    /// of the product make one of the matrix.
    fn place(
        &self,
        matrix: usize,
        len: usize,
        format: Format,
        sums: usize,
    ) -> Result<(Form, Strided)> {
        let name = NAMES[matrix];
        let len = len.saturating_mul(format.len);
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
        let has_whole_runs = columns.is_multiple_of(RUN);
        let columns = columns / sums;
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
                let starts = list
                    .iter()
                    .fold(0, |all, starts| common_divisor(all, starts[matrix]));
                // Plain numbers are read fastest in aligned runs, and quantised weights in aligned
                // groups of blocks.
                let divisor = common_multiple(16, format.in_words);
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
        let block = format.least;
        let is_whole = [columns, stride, starts]
            .iter()
            .all(|step| step.is_multiple_of(block));
        if format.is_quantised && !(is_along && is_whole) {
            return check::invalid(format!(
                "a quantised B must be transposed, and k ({k}), its leading dimension ({stride}) \
                 and the starts of its matrices must be multiples of {block}"
            ));
        }
        let stride = check::small(&format!("the leading dimension of {name}"), stride)?;
        let form = Form {
            is_along,
            listed,
            has_whole_runs,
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
