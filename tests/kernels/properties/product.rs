//! The check of one matrix product. Each line of each factor is of its own kind, so the product meets
//! many pairs of kinds.

use std::any::type_name;

use fastrand::Rng;
use spirl::{Recorder, prelude::*};
use spirl_kernels::{Epilogue, Gemm, GemmWeights, Real};

use super::{
    TINY, Terms, assert_allowed,
    data::{Kind, seeded},
    factor::{Element, Factor},
    run,
};
use crate::kernels::{epsilon, upload};

#[derive(DeviceType, Clone, Copy)]
pub struct Bias;

#[device]
impl Epilogue<f32, f32> for Bias {
    fn apply(self, value: f32, _row: usize, column: usize, bias: &[f32]) -> f32 {
        value + bias[column]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    Vector,
    /// A kernel that packs nothing.
    Staged,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Both factors are contiguous along `k`.
    Dense,
    /// The same, in a listed batch of two with padding. `C` is scaled and added.
    Listed,
    /// The same, with padding that keeps the rows aligned.
    Aligned,
    /// `A` is transposed, and so is a `B` of plain numbers.
    Across,
    /// The rows of `A` overlap.
    Sliding,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// The kernel that it takes on matrix units.
    path: Path,
    /// `m`, `n` and `k`.
    sizes: [usize; 3],
    layout: Layout,
    /// Whether its sums are split into parts.
    is_split: bool,
}

/// Starts a product of `A` and `B` into `C`, with a bias.
type Launch<'a, T, W, O> = &'a dyn Fn(
    &Gemm,
    &Recorder,
    &Buffer<T>,
    &Buffer<W>,
    &mut Buffer<O>,
    &Buffer<f32>,
) -> spirl::Result<()>;

/// How far apart the rows of a sliding `A` start.
const STEP: usize = 5;

/// What follows from a [`Layout`].
struct Options {
    batches: usize,
    padding: usize,
    alpha: f64,
    beta: f64,
}

impl Layout {
    fn options(self) -> Options {
        match self {
            Self::Listed | Self::Aligned => Options {
                batches: 2,
                padding: if self == Self::Aligned { 8 } else { 3 },
                alpha: -0.5,
                beta: 2.0,
            },
            Self::Dense | Self::Across | Self::Sliding => Options {
                batches: 1,
                padding: 0,
                alpha: 1.0,
                beta: 0.0,
            },
        }
    }

    /// Whether the lines of `A` are contiguous.
    fn is_a_along(self) -> bool {
        self != Self::Across
    }

    /// Whether the lines of `B` are contiguous, as those of blocks must be.
    fn is_b_along<W: Element>(self) -> bool {
        self.is_a_along() || W::LEN > 1
    }
}

impl Case {
    /// The kernels that stand for its path on a device.
    fn kernels<T: Real>(self, device: &Device) -> &'static [&'static str] {
        // Arc A has too few registers to stage its factors.
        let has_registers = device.target().registers.subgroup >= 2048;
        match self.path {
            Path::Vector => &["gemm_vector"],
            _ if !Gemm::uses_matrix_units::<T>(device.target()) => &["gemm_scalar"],
            Path::Staged if has_registers => &["gemm_staged", "gemm_direct"],
            Path::Staged | Path::Large => &["gemm_large"],
        }
    }

    pub fn split(self) -> Self {
        Self {
            is_split: true,
            ..self
        }
    }

    pub fn check<T: Real + Element, W: GemmWeights<T> + Element, O: Real>(self, device: &Device) {
        self.rounds::<T, W, O>(device, &|gemm, queue, a, b, c, bias| {
            let suits = |gemm: &Gemm| {
                let (kernel, parts) = gemm.kernel_and_parts().unwrap();
                self.kernels::<T>(device).contains(&kernel) && (parts > 1) == self.is_split
            };
            let planned = gemm.with_each_plan(device, a, b)?.into_iter().find(suits);
            let planned = planned.unwrap_or_else(|| panic!("there is no plan for {self:?}"));
            planned.launch_with(queue, a, b, c, Bias, bias)
        });
    }

    pub fn check_packed<T: Real + Element, O: Real>(self, device: &Device) {
        self.rounds::<T, T, O>(device, &|gemm, queue, a, b, c, bias| {
            let packed = gemm.pack_b(queue.device(), b)?;
            gemm.launch_packed_with(queue, a, &packed, c, Bias, bias)
        });
    }

    fn rounds<T: Real + Element, W: Element + DeviceType, O: Real>(
        self,
        device: &Device,
        launch: Launch<'_, T, W, O>,
    ) {
        // A factor of few lines takes several rounds to be of every kind.
        let [m, n, _] = self.sizes;
        let few = if self.layout == Layout::Sliding {
            1
        } else {
            m.min(n)
        };
        for first_kind in (0..Kind::ALL.len()).step_by(few) {
            self.round::<T, W, O>(device, first_kind, launch);
        }
    }

    /// Makes `A` and `B`. Line `i` of each is of kind number `first_kind + i`.
    fn factors<T: Element, W: Element>(
        self,
        rng: &mut Rng,
        first_kind: usize,
    ) -> (Factor<T>, Factor<W>) {
        let [m, n, k] = self.sizes;
        let Options {
            batches, padding, ..
        } = self.layout.options();
        let kind = |line: usize| Kind::nth(first_kind + line);
        let a = if self.layout == Layout::Sliding {
            let signal = T::line(rng, kind(0), (m - 1) * STEP + k);
            Factor::sliding(signal, k, STEP)
        } else {
            let rows = (0..batches * m).map(|i| T::line(rng, kind(i), k)).collect();
            Factor::new(rows, batches, self.layout.is_a_along(), padding)
        };
        let columns = (0..batches * n).map(|j| W::line(rng, kind(j), k)).collect();
        let b = Factor::new(columns, batches, self.layout.is_b_along::<W>(), padding);
        (a, b)
    }

    fn gemm<T: Element, W: Element>(self, a: &Factor<T>, b: &Factor<W>) -> Gemm {
        let [m, n, k] = self.sizes;
        let Options { alpha, beta, .. } = self.layout.options();
        let gemm = Gemm::new(m, n, k)
            .transpose_a(!self.layout.is_a_along())
            .transpose_b(self.layout.is_b_along::<W>())
            .scale(alpha, beta)
            .leading_dimensions(a.leading, b.leading, n);
        match self.layout {
            Layout::Listed | Layout::Aligned => {
                gemm.batch_list([[a.batch_stride, b.batch_stride, m * n], [0; 3]])
            }
            Layout::Sliding => gemm.sliding(STEP),
            Layout::Dense | Layout::Across => gemm,
        }
    }

    /// Checks one product, whose lines go round the kinds from `first_kind` on.
    fn round<T: Real + Element, W: Element + DeviceType, O: Real>(
        self,
        device: &Device,
        first_kind: usize,
        launch: Launch<'_, T, W, O>,
    ) {
        let [m, n, k] = self.sizes;
        let Options {
            batches,
            alpha,
            beta,
            ..
        } = self.layout.options();
        let rng = &mut seeded((m * n * k + first_kind) as u64);
        let (a, b) = self.factors::<T, W>(rng, first_kind);
        let (mut c, old) = upload::<O>(device, &Kind::Infinite.numbers::<O>(rng, batches * m * n));
        let (bias, shifts) = upload::<f32>(device, &Kind::Tiny.numbers::<f32>(rng, n));

        let gemm = self.gemm(&a, &b);
        let left = device.upload(&a.stored).unwrap();
        let right = device.upload(&b.stored).unwrap();
        let mut kernels = run(device, |queue| {
            launch(&gemm, queue, &left, &right, &mut c, &bias)
        });
        kernels.retain(|name| name != "pack");
        let kernel = &*kernels[0];
        assert!(self.kernels::<T>(device).contains(&kernel), "{self:?}");
        let is_merged = self.is_split || kernel == "gemm_direct";
        assert_eq!(kernels.len(), 1 + usize::from(is_merged), "{self:?}");

        // Matrix units take quantised weights rounded to `T`.
        let is_quantised = W::LEN > 1;
        let is_rounded = is_quantised && ["gemm_staged", "gemm_large"].contains(&kernel);
        let rounding = if is_rounded {
            epsilon::<T>() / 2.0
        } else {
            0.0
        };
        // A block's sum may underflow before its scale is applied.
        let underflow = if is_quantised {
            k as f64 * f16::MAX.to_f64() * TINY
        } else {
            0.0
        };

        // The lines that meet in an element of `C`, counted through the whole batch.
        let row = |at: usize| at / n;
        let column = |at: usize| at / (m * n) * n + at % n;
        let mut allowed = Vec::new();
        for (at, old) in old.into_iter().enumerate() {
            let pairs = a.lines[row(at)].iter().zip(&b.lines[column(at)]);
            let products = Terms::of(pairs.map(|(x, y)| alpha * x * y));
            let kept = if beta == 0.0 { 0.0 } else { beta * old };
            let terms = products.plus(kept).plus(shifts[at % n]);
            allowed.push(terms.allowed(rounding * products.magnitude + underflow));
        }
        assert_allowed(&c, &allowed, |at| {
            let types = [type_name::<T>(), type_name::<W>()];
            let row_kind = Kind::nth(first_kind + row(at));
            let column_kind = Kind::nth(first_kind + column(at));
            format!("{self:?} of {types:?} in {kernel}, {row_kind:?} by {column_kind:?}")
        });
    }
}

pub fn case(path: Path, sizes: [usize; 3], layout: Layout) -> Case {
    Case {
        path,
        sizes,
        layout,
        is_split: false,
    }
}
