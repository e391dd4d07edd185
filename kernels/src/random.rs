//! Random numbers that are a function of a counter ("Parallel random numbers: as easy as 1, 2, 3";
//! Salmon, Moraes, Dror and Shaw, 2011).

use std::f32::consts::TAU;

use bytemuck::Zeroable;
use spirl::prelude::*;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];

/// What each round adds to the key.
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// The generator Philox4x32-10, for kernels and for the host. It is not for cryptography.
///
/// It has no state to advance. Each counter gives four numbers of its own, so invocations draw in
/// any order, and the result does not depend on the grid or the device. It can be a kernel's
/// argument, or lie in a buffer so that a recording's seed can change.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::Philox;
///
/// #[kernel(workgroup = 2)]
/// fn draw(random: Philox, y: &mut [[f32; 4]]) {
///     let i = global_id().x;
///     y[i] = random.uniform(i as u64);
/// }
///
/// let device = Device::best()?;
/// let random = Philox::new(7);
/// let mut y = device.zeros(2)?;
/// draw::launch(&device, Grid::threads(2), random, &mut y)?;
/// assert_eq!(y.read()?, [random.uniform(0), random.uniform(1)]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Philox {
    seed: u64,
    stream: u64,
}

#[device]
impl Philox {
    /// Stream 0 of this seed, which is the paper's key.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self { seed, stream: 0 }
    }

    /// Another of the seed's 2⁶⁴ independent streams, such as one for each layer or step. Its
    /// number is the high half of the paper's counter.
    #[inline]
    #[must_use]
    pub fn stream(self, stream: u64) -> Self {
        Self {
            seed: self.seed,
            stream,
        }
    }

    /// 128 random bits, which are the same on the host and on every device.
    #[inline]
    pub fn bits(self, counter: u64) -> [u32; 4] {
        let mut key = [self.seed as u32, (self.seed >> 32) as u32];
        let mut words = [
            counter as u32,
            (counter >> 32) as u32,
            self.stream as u32,
            (self.stream >> 32) as u32,
        ];
        #[unroll]
        for _ in 0..ROUNDS {
            let first = words[0] as u64 * MULTIPLIERS[0] as u64;
            let second = words[2] as u64 * MULTIPLIERS[1] as u64;
            words = [
                (second >> 32) as u32 ^ words[1] ^ key[0],
                second as u32,
                (first >> 32) as u32 ^ words[3] ^ key[1],
                first as u32,
            ];
            key = [
                key[0].wrapping_add(KEY_STEPS[0]),
                key[1].wrapping_add(KEY_STEPS[1]),
            ];
        }
        words
    }

    /// Four multiples of 2⁻²⁴ in `[0, 1)`, which are the same everywhere. They are made from the
    /// [`bits`](Self::bits) of this counter.
    #[inline]
    pub fn uniform(self, counter: u64) -> [f32; 4] {
        self.bits(counter).map(fraction)
    }

    /// Four samples of the standard normal distribution, all within ±6.8. They are made from the
    /// [`bits`](Self::bits) of this counter, and their last bits depend on the device.
    #[inline]
    pub fn normal(self, counter: u64) -> [f32; 4] {
        let bits = self.bits(counter);
        let first = normal_pair(bits[0], bits[1]);
        let second = normal_pair(bits[2], bits[3]);
        [first[0], first[1], second[0], second[1]]
    }
}

/// It keeps only the bits that an `f32` holds, since more could round up to 1.
#[device]
#[inline]
fn fraction(bits: u32) -> f32 {
    (bits >> 8) as f32 * const { 1.0 / (1 << 24) as f32 }
}

/// The transform of Box and Muller.
#[device]
#[inline]
fn normal_pair(radial: u32, angular: u32) -> [f32; 2] {
    // This is never zero, so its logarithm is finite. Using all 32 bits lengthens the tails.
    let chance = (radial as f32 + 0.5) * const { 1.0 / (1u64 << 32) as f32 };
    let radius = (-2.0 * chance.ln()).sqrt();
    let (sin, cos) = (TAU * fraction(angular)).sin_cos();
    [radius * cos, radius * sin]
}
