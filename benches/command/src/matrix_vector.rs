//! A matrix of weights times one vector, which does little but read the weights.

use anyhow::Result;
use spirl::{Decode, f16};
use spirl_kernels::{Gemm, GemmWeights, Q4_0, Q4_K, Q6_K, Q8_0};
use spirl_measure::noise::Noise;
use spirl_measure::samples::{Accuracy, Sizes};
use spirl_measure::timing::{Amount, Unit};

use crate::contest::{Bench, Rival};
use crate::memory::Input;
use crate::products::Expected;

/// The matrix repeats after this many blocks, which is a prime.
const PERIOD: usize = 65_537;

/// A block of `N` weights, as a matrix stores them.
pub trait Block<const N: usize>: GemmWeights<f16> {
    fn pack(weights: &[f32; N]) -> Self;
    fn unpack(&self) -> [f32; N];
}

impl Block<32> for Q4_0 {
    fn pack(weights: &[f32; 32]) -> Self {
        Self::quantise(weights)
    }

    fn unpack(&self) -> [f32; 32] {
        self.dequantise()
    }
}

impl Block<32> for Q8_0 {
    fn pack(weights: &[f32; 32]) -> Self {
        Self::quantise(weights)
    }

    fn unpack(&self) -> [f32; 32] {
        self.dequantise()
    }
}

/// The library has no quantiser for the K formats, so their bytes are bits of the random weights.
fn noise<const N: usize>(weights: &[f32]) -> [u8; N] {
    std::array::from_fn(|i| (weights[i].to_bits() >> 15) as u8)
}

const K_SCALE: f16 = f16::from_f32_const(1.0 / 1024.0);

impl Block<256> for Q4_K {
    fn pack(weights: &[f32; 256]) -> Self {
        Self {
            scale: K_SCALE,
            min: K_SCALE * f16::from_f32(7.5),
            scales: noise(&weights[128..]),
            quants: noise(weights),
        }
    }

    fn unpack(&self) -> [f32; 256] {
        std::array::from_fn(|i| self.element(i))
    }
}

impl Block<256> for Q6_K {
    fn pack(weights: &[f32; 256]) -> Self {
        Self {
            quants: noise(weights),
            high_bits: noise(&weights[128..]),
            scales: noise(&weights[192..]).map(u8::cast_signed),
            scale: K_SCALE,
        }
    }

    fn unpack(&self) -> [f32; 256] {
        std::array::from_fn(|i| self.element(i))
    }
}

impl Block<1> for f16 {
    fn pack(&[weight]: &[f32; 1]) -> Self {
        Self::from_f32(weight)
    }

    fn unpack(&self) -> [f32; 1] {
        [self.to_f32()]
    }
}

pub fn run<W: Block<N>, const N: usize>(
    bench: &mut Bench<'_>,
    name: &str,
    input: &Input,
) -> Result<()> {
    let device = bench.device;
    let n = 2 * input.side;
    let k = input.side.next_multiple_of(N);
    let block_count = n * k / N;
    let weights = input.data.prefix(block_count.min(PERIOD) * N);
    let blocks: Vec<_> = weights.as_chunks().0.iter().map(W::pack).collect();
    let rounded: Vec<_> = blocks.iter().map(W::unpack).collect();
    let vector = Noise::<f16>::new(8, k);
    let a = vector.upload(device)?;
    let b = Noise::repeating(blocks, block_count).upload(device)?;
    let expected = Expected {
        sizes: Sizes { m: 1, n, k },
        a: vector.widened(),
        b: Noise::repeating(rounded.into_flattened(), n * k).widened(),
        accuracy: Accuracy::Within(1e-6),
    };
    let gemm = Gemm::new(1, n, k).transpose_b(true);
    let ours = Rival::new(
        "spirl",
        Amount::new((block_count * size_of::<W>()) as f64, Unit::Bytes),
        device.zeros::<f32>(n)?,
        |c| Ok(gemm.launch(device, &a, &b, c)?),
        |c| expected.check(c),
    );
    input.against_copy(
        bench,
        name,
        &format!("{n} x {k} weights times a vector"),
        ours,
    )
}
