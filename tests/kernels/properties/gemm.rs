//! Each line of each factor is of its own kind, so one product meets many pairs of kinds.

use fastrand::Rng;
use spirl::{DeviceKind, prelude::*};
use spirl_kernels::{Epilogue, Gemm, GemmWeights, Q4_0, Q8_0, Real};

use super::{
    Allowed, TINY, Terms, assert_allowed,
    data::{Kind, seeded},
    is_thorough, on_every_path, run,
};
use spirl_test_support::*;

use crate::kernels::upload;

/// What a factor can hold.
trait Element: Pod {
    /// The weights in one.
    const LEN: usize;

    /// What lies between the lines. It spoils any sum that reads it.
    fn filler() -> Self;

    fn line(rng: &mut Rng, kind: Kind, len: usize) -> Vec<Self>;

    fn weights(self) -> Vec<f64>;
}

macro_rules! numbers {
    ($($ty:ident)*) => {$(
        impl Element for $ty {
            const LEN: usize = 1;

            fn filler() -> Self {
                Self::NAN
            }

            fn line(rng: &mut Rng, kind: Kind, len: usize) -> Vec<Self> {
                kind.numbers::<Self>(rng, len).into_iter().map(Float::from_f32).collect()
            }

            fn weights(self) -> Vec<f64> {
                vec![self.into()]
            }
        }
    )*};
}

numbers!(f16 bf16 f32);

/// The kind is that of the scales. Many quants are zero, and must leave no trace of the outlier
/// that they meet. Where a scale is infinite all quants are 1, so that the sum need not be NaN.
macro_rules! blocks {
    ($($ty:ident: zero = $zero:expr, one = $one:expr;)*) => {$(
        impl Element for $ty {
            const LEN: usize = 32;

            fn filler() -> Self {
                Self { scale: f16::NAN, ..spirl::Zeroable::zeroed() }
            }

            fn line(rng: &mut Rng, kind: Kind, len: usize) -> Vec<Self> {
                let scales = f16::line(rng, kind, len / 32);
                let block = |scale: f16| {
                    let quant = |_| match rng.u8(..3) {
                        _ if scale.is_infinite() => $one,
                        0 => $zero,
                        _ => rng.u8(..) as _,
                    };
                    Self { scale, quants: std::array::from_fn(quant) }
                };
                scales.into_iter().map(block).collect()
            }

            fn weights(self) -> Vec<f64> {
                self.dequantise().map(f64::from).into()
            }
        }
    )*};
}

blocks! {
    Q8_0: zero = 0, one = 1;
    Q4_0: zero = 0x88, one = 0x99;
}

/// A batch of factors, as stored and as numbers.
struct Factor<W> {
    stored: Vec<W>,
    /// In weights, like the next.
    leading: usize,
    batch_stride: usize,
    /// The lines of the whole batch.
    lines: Vec<Vec<f64>>,
}

impl<W: Element> Factor<W> {
    /// Lays out `batches` matrices. Lines are contiguous if `is_along`, and `padding` elements
    /// follow each stored row.
    fn new(lines: Vec<Vec<W>>, batches: usize, is_along: bool, padding: usize) -> Self {
        let count = lines.len() / batches;
        let len = lines[0].len();
        let (rows, leading) = if is_along {
            (count, len + padding)
        } else {
            (len, count + padding)
        };
        let mut stored = vec![W::filler(); batches * rows * leading];
        for (index, line) in lines.iter().enumerate() {
            for (position, &element) in line.iter().enumerate() {
                let (row, column) = if is_along {
                    (index % count, position)
                } else {
                    (position, index % count)
                };
                stored[(index / count * rows + row) * leading + column] = element;
            }
        }
        let lines = lines.iter().map(|line| weights(line)).collect();
        Self {
            stored,
            leading: leading * W::LEN,
            batch_stride: rows * leading * W::LEN,
            lines,
        }
    }

    /// One matrix, whose lines are windows of `signal`.
    fn sliding(signal: Vec<W>, len: usize, step: usize) -> Self {
        let lines = signal.windows(len).step_by(step).map(weights).collect();
        Self {
            stored: signal,
            leading: len,
            batch_stride: 0,
            lines,
        }
    }
}

fn weights<W: Element>(line: &[W]) -> Vec<f64> {
    line.iter().flat_map(|element| element.weights()).collect()
}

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
    sizes: [usize; 3],
    layout: Layout,
}

const STEP: usize = 5;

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

    fn round<T: Real + Element, W: GemmWeights<T> + Element, O: Real>(
        self,
        device: &Device,
        first_kind: usize,
    ) {
        let Self {
            sizes: [m, n, k],
            layout,
            ..
        } = self;
        let rng = &mut seeded((m * n * k + first_kind) as u64);
        let kind = |line: usize| Kind::nth(first_kind + line);
        let (batches, padding, alpha, beta) = if layout == Layout::Listed {
            (2, 3, -0.5, 2.0)
        } else {
            (1, 0, 1.0, 0.0)
        };
        let is_a_along = layout != Layout::Across;
        let is_b_along = is_a_along || W::LEN > 1;
        let a = match layout {
            Layout::Sliding => Factor::sliding(T::line(rng, kind(0), (m - 1) * STEP + k), k, STEP),
            _ => Factor::new(
                (0..batches * m).map(|i| T::line(rng, kind(i), k)).collect(),
                batches,
                is_a_along,
                padding,
            ),
        };
        let b = Factor::new(
            (0..batches * n).map(|j| W::line(rng, kind(j), k)).collect(),
            batches,
            is_b_along,
            padding,
        );
        let (mut c, old) = upload::<O>(device, &Kind::Infinite.numbers::<O>(rng, batches * m * n));
        let (bias, shifts) = upload::<f32>(device, &Kind::Tiny.numbers::<f32>(rng, n));

        let gemm = Gemm::new(m, n, k)
            .transpose_a(!is_a_along)
            .transpose_b(is_b_along)
            .scale(alpha, beta);
        let gemm = gemm.leading_dimensions(a.leading, b.leading, n);
        let gemm = match layout {
            Layout::Listed => gemm.batch_list([[a.batch_stride, b.batch_stride, m * n], [0; 3]]),
            Layout::Sliding => gemm.sliding(STEP),
            Layout::Dense | Layout::Across => gemm,
        };
        let left = device.upload(&a.stored).unwrap();
        let right = device.upload(&b.stored).unwrap();
        let kernels = run(device, |queue| {
            gemm.launch_with(queue, &left, &right, &mut c, Bias, &bias)
        });
        let kernel = self.kernel::<T>(device);
        assert_eq!(kernels.last().unwrap(), kernel, "{self:?}");

        // Matrix units take quantised weights rounded to `T`.
        let is_rounded = W::LEN > 1 && ["gemm_skinny", "gemm_large"].contains(&kernel);
        let rounding = if is_rounded {
            f64::from(Float::to_f32(T::EPSILON)) / 2.0
        } else {
            0.0
        };
        // A block's sum may underflow before its scale is applied.
        let underflow = if W::LEN > 1 {
            k as f64 * f16::MAX.to_f64() * TINY
        } else {
            0.0
        };
        let lines = |at: usize| (at / n, at / (m * n) * n + at % n);
        let allowed = |at: usize| {
            let (row, column) = lines(at);
            let products = Terms::of(
                a.lines[row]
                    .iter()
                    .zip(&b.lines[column])
                    .map(|(x, y)| alpha * x * y),
            );
            let kept = if beta == 0.0 { 0.0 } else { beta * old[at] };
            products
                .plus(kept)
                .plus(shifts[at % n])
                .allowed(rounding * products.magnitude + underflow)
        };
        let allowed: Vec<Allowed> = (0..c.len()).map(allowed).collect();
        assert_allowed(&c, &allowed, |at| {
            let types = [std::any::type_name::<T>(), std::any::type_name::<W>()];
            format!(
                "{self:?} of {types:?} in {kernel}, {:?} by {:?}",
                kind(lines(at).0),
                kind(lines(at).1)
            )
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

/// The kernels that could take the weights twice have too many arguments for such a device.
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
            gemm.launch(
                device,
                &device.upload(&a).unwrap(),
                &device.upload(&b).unwrap(),
                &mut c,
            )
            .unwrap();
            let wrapped = |sum: f64| (sum as i64 * 100_003 + 3 * i64::from(i32::MAX)) as i32;
            assert_eq!(
                c.read().unwrap(),
                sums.into_iter().map(wrapped).collect::<Vec<_>>()
            );
        }
    });
}
