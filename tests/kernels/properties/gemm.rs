//! Matrix products. Each line of each factor is of its own kind, so one product meets many pairs of
//! kinds.

use std::any::type_name;

use fastrand::Rng;
use spirl::{DeviceKind, prelude::*};
use spirl_kernels::{Epilogue, Gemm, GemmWeights, Q4_0, Q8_0, Real};
use spirl_test_support::*;

use super::{
    TINY, Terms, assert_allowed,
    data::{Kind, seeded},
    factor::{Element, Factor},
    is_thorough, on_every_path, run,
};
use crate::kernels::{epsilon, upload};

#[derive(DeviceType, Clone, Copy)]
struct Bias;

#[device]
impl Epilogue<f32, f32> for Bias {
    fn apply(self, value: f32, _row: usize, column: usize, bias: &[f32]) -> f32 {
        value + bias[column]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    Vector,
    Skinny,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    /// Both factors are contiguous along `k`.
    Dense,
    /// The same, in a listed batch of two with padding. `C` is scaled and added.
    Listed,
    /// `A` is transposed, and so is a `B` of plain numbers.
    Across,
    /// The rows of `A` overlap.
    Sliding,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    /// The kernel that it takes on matrix units.
    path: Path,
    /// `m`, `n` and `k`.
    sizes: [usize; 3],
    layout: Layout,
}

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
            Self::Listed => Options {
                batches: 2,
                padding: 3,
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
    fn kernel<T: Real>(self, device: &Device) -> &'static str {
        match self.path {
            Path::Vector => "gemm_vector",
            _ if !Gemm::uses_matrix_units::<T>(device.target()) => "gemm_scalar",
            Path::Skinny => "gemm_skinny",
            Path::Large => "gemm_large",
        }
    }

    fn check<T: Real + Element, W: GemmWeights<T> + Element, O: Real>(self, device: &Device) {
        // A factor of few lines takes several rounds to be of every kind.
        let [m, n, _] = self.sizes;
        let few = if self.layout == Layout::Sliding {
            1
        } else {
            m.min(n)
        };
        for first_kind in (0..Kind::ALL.len()).step_by(few) {
            self.round::<T, W, O>(device, first_kind);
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
            Layout::Listed => gemm.batch_list([[a.batch_stride, b.batch_stride, m * n], [0; 3]]),
            Layout::Sliding => gemm.sliding(STEP),
            Layout::Dense | Layout::Across => gemm,
        }
    }

    /// Checks one product, whose lines go round the kinds from `first_kind` on.
    fn round<T: Real + Element, W: GemmWeights<T> + Element, O: Real>(
        self,
        device: &Device,
        first_kind: usize,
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
        let kernels = run(device, |queue| {
            gemm.launch_with(queue, &left, &right, &mut c, Bias, &bias)
        });
        let kernel = self.kernel::<T>(device);
        assert_eq!(kernels.last().unwrap(), kernel, "{self:?}");

        // Matrix units take quantised weights rounded to `T`.
        let is_quantised = W::LEN > 1;
        let is_rounded = is_quantised && ["gemm_skinny", "gemm_large"].contains(&kernel);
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

fn case(path: Path, sizes: [usize; 3], layout: Layout) -> Case {
    Case {
        path,
        sizes,
        layout,
    }
}

#[test]
fn vector_products() {
    on_every_path(|device| {
        case(Path::Vector, [1, 21, 77], Layout::Dense).check::<f32, f32, f32>(device);
        if is_thorough(device) {
            case(Path::Vector, [21, 1, 300], Layout::Listed).check::<f16, f16, f16>(device);
            case(Path::Vector, [20, 1, 64], Layout::Sliding).check::<bf16, bf16, f32>(device);
        }
    });
}

/// Lines of an even number of blocks are read in pairs, and 32 lines fill every workgroup. With one
/// column, the weights are the vector.
#[test]
fn quantised_vector_products() {
    let in_pairs = case(Path::Vector, [1, 32, 64], Layout::Dense);
    let singly = case(Path::Vector, [1, 21, 96], Layout::Listed);
    let column = case(Path::Vector, [20, 1, 64], Layout::Dense);
    on_every_path(|device| {
        in_pairs.check::<f32, Q4_0, f32>(device);
        singly.check::<f16, Q8_0, f32>(device);
        if is_thorough(device) {
            in_pairs.check::<f32, Q8_0, f32>(device);
            singly.check::<bf16, Q4_0, f32>(device);
            column.check::<bf16, Q8_0, f32>(device);
            column.check::<f16, Q4_0, f32>(device);
            case(Path::Vector, [1, 10, 4160], Layout::Listed).check::<f16, Q4_0, f32>(device);
            case(Path::Vector, [1, 10, 4160], Layout::Dense).check::<f16, Q8_0, f32>(device);
        }
    });
}

#[test]
fn products_without_matrix_units() {
    on_every_path(|device| {
        case(Path::Large, [20, 21, 37], Layout::Dense).check::<f32, f32, f32>(device);
        if is_thorough(device) {
            case(Path::Large, [20, 21, 64], Layout::Across).check::<f32, Q4_0, bf16>(device);
        }
    });
    on([Device::simulator(Target::vulkan())], |device| {
        case(Path::Large, [20, 21, 37], Layout::Across).check::<f16, f16, f16>(device);
        case(Path::Large, [20, 21, 37], Layout::Sliding).check::<bf16, bf16, f32>(device);
        case(Path::Large, [20, 21, 64], Layout::Listed).check::<f16, Q8_0, f32>(device);
        // This target has the least room for arguments.
        case(Path::Vector, [3, 21, 64], Layout::Listed).check::<f16, Q4_0, f32>(device);
    });
}

#[test]
fn skinny_products() {
    on_every_path(|device| {
        case(Path::Skinny, [5, 41, 64], Layout::Dense).check::<f16, Q8_0, f32>(device);
        if is_thorough(device) {
            case(Path::Skinny, [5, 41, 77], Layout::Listed).check::<f16, f16, f16>(device);
            case(Path::Skinny, [41, 5, 37], Layout::Across).check::<bf16, bf16, f32>(device);
            case(Path::Skinny, [41, 5, 96], Layout::Across).check::<f16, Q4_0, f32>(device);
            case(Path::Skinny, [5, 41, 64], Layout::Listed).check::<bf16, Q4_0, bf16>(device);
        }
    });
}

#[test]
fn large_products() {
    on_every_path(|device| {
        // lavapipe takes half a minute to compile this kernel.
        if device.info().kind != DeviceKind::Cpu {
            case(Path::Large, [20, 21, 37], Layout::Listed).check::<f16, f16, f32>(device);
        }
        if is_thorough(device) {
            case(Path::Large, [20, 21, 70], Layout::Across).check::<bf16, bf16, bf16>(device);
            case(Path::Large, [20, 21, 24], Layout::Sliding).check::<f16, f16, f16>(device);
            case(Path::Large, [20, 21, 96], Layout::Listed).check::<f16, Q8_0, f32>(device);
            case(Path::Large, [20, 24, 64], Layout::Across).check::<f16, Q4_0, f32>(device);
            case(Path::Large, [20, 21, 64], Layout::Dense).check::<bf16, Q8_0, f32>(device);
        }
    });
}

/// The kernels that take the weights twice have more arguments than such a device can push.
#[test]
fn quantised_products_with_little_room_for_arguments() {
    let device = simulator(|target| target.limits.argument_bytes = 128);
    let block = Q8_0 {
        scale: f16::MAX,
        quants: [127; 32],
    };
    let a = device.upload(&[f16::ONE; 20 * 32]).unwrap();
    let b = device.upload(&[block; 20]).unwrap();
    let bias = device.zeros::<f32>(20).unwrap();
    let mut c = device.zeros::<f32>(400).unwrap();
    let gemm = Gemm::new(20, 20, 32).transpose_b(true).batch_list([[0; 3]]);
    gemm.launch_with(&device, &a, &b, &mut c, Bias, &bias)
        .unwrap();
    assert_allowed(&c, &[Terms::of(block.weights()).allowed(0.0); 400], |_| {
        "the largest weights".into()
    });
}

#[test]
fn the_most_extreme_bytes_are_exact() {
    on_every_path(|device| {
        if !is_thorough(device) {
            return;
        }
        for [m, n, k] in [[1, 9, 33], [5, 41, 130], [33, 35, 130]] {
            let mut rng = seeded(k as u64);
            let mut bytes = |len| {
                (0..len)
                    .map(|_| [i8::MIN, i8::MAX, -1][rng.usize(..3)])
                    .collect::<Vec<_>>()
            };
            let a = bytes(m * k);
            let b = bytes(n * k);
            let sums = product(
                [m, n, k],
                |i, p| a[i * k + p].into(),
                |p, j| b[j * k + p].into(),
            );
            let mut c = device.upload(&vec![i32::MAX; m * n]).unwrap();
            let gemm = Gemm::new(m, n, k).transpose_b(true).scale(100_003.0, 3.0);
            let a = device.upload(&a).unwrap();
            let b = device.upload(&b).unwrap();
            gemm.launch(device, &a, &b, &mut c).unwrap();
            let wrapped = |sum: f64| (sum as i64 * 100_003 + 3 * i64::from(i32::MAX)) as i32;
            let expected: Vec<_> = sums.into_iter().map(wrapped).collect();
            assert_eq!(c.read().unwrap(), expected);
        }
    });
}
