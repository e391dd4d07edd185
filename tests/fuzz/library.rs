//! What every generated program may use, and the kernels that run one.

use spirl::prelude::*;

/// The invocations of a launch. Each has inputs of its own.
pub const LANES: usize = 32;

/// The inputs of an invocation, and the outputs that it may write. What it returns goes after
/// those.
pub const WORDS: usize = 8;

/// A generated program.
#[device]
pub trait Program: DeviceType {
    fn run(x: &[u64], lane: usize, n: usize, out: &mut [u64]) -> u64;
}

/// Runs one lane of a program, on the host or on a device.
#[device]
pub fn invoke<P: Program>(lane: usize, n: usize, inputs: &[u64], outputs: &mut [u64]) {
    let x = &inputs[lane * WORDS..][..WORDS];
    let first = lane * (WORDS + 1);
    outputs[first + WORDS] = P::run(x, lane, n, &mut outputs[first..][..WORDS]);
}

/// Runs the lanes whose bits are set in `live`. One that faults returns.
#[kernel(workgroup = 32)]
pub fn returning<P: Program>(live: u32, n: usize, inputs: &[u64], outputs: &mut [u64]) {
    let lane = local_id().x;
    if live >> lane & 1 == 1 {
        invoke::<P>(lane, n, inputs, outputs);
    }
}

/// The same with a barrier to reach, so that a lane that faults is poisoned and carries on.
#[kernel(workgroup = 32)]
pub fn poisoning<P: Program>(live: u32, n: usize, inputs: &[u64], outputs: &mut [u64]) {
    let lane = local_id().x;
    if live >> lane & 1 == 1 {
        invoke::<P>(lane, n, inputs, outputs);
    }
    barrier();
}

/// The same on one trip of a loop with a barrier, which the workgroup votes to leave after a fault.
#[kernel(workgroup = 32)]
pub fn voting<P: Program>(live: u32, n: usize, inputs: &[u64], outputs: &mut [u64]) {
    let lane = local_id().x;
    for trip in 0..inputs.len() / (LANES * WORDS) + 1 {
        if trip == lane % 2 && live >> lane & 1 == 1 {
            invoke::<P>(lane, n, inputs, outputs);
        }
        barrier();
    }
}

/// The struct that programs use. Its fields differ in size and in alignment.
#[derive(Clone, Copy, PartialEq, DeviceType)]
pub struct Record {
    pub id: u16,
    pub weight: i64,
    pub bytes: [u8; 3],
}

/// The enum that programs use, with a variant of each form.
#[derive(Clone, Copy, PartialEq, DeviceType)]
pub enum Shape {
    Empty,
    Line(i32),
    Box { wide: u8, tall: u64 },
}

#[device]
impl Shape {
    pub fn of(bits: u32) -> Self {
        match bits & 3 {
            0 => Self::Empty,
            1 => Self::Line(bits as i32 >> 2),
            _ => Self::Box {
                wide: bits as u8,
                tall: u64::from(bits) << 7,
            },
        }
    }
}

/// Boils a value down to one word, for comparing.
#[device]
pub trait Digest: Copy {
    fn digest(self) -> u64;
}

#[device]
fn mix(a: u64, b: u64) -> u64 {
    (a ^ a >> 29).wrapping_mul(31).wrapping_add(b)
}

/// Makes an array from a lane's last inputs.
#[device]
pub trait Load {
    fn load(x: &[u64]) -> Self;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        #[device]
        impl<const N: usize> Load for [$ty; N] {
            fn load(x: &[u64]) -> Self {
                std::array::from_fn(|position| x[WORDS - N + position] as $ty)
            }
        }

        #[device]
        impl Digest for $ty {
            fn digest(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

#[device]
impl Digest for bool {
    fn digest(self) -> u64 {
        self.into()
    }
}

macro_rules! floats {
    ($($ty:ident $flush:ident),*) => {$(
        /// Makes a tiny value zero. Sums of what is left are so coarse that no product of two is
        /// subnormal.
        #[device]
        pub fn $flush(x: $ty) -> $ty {
            if x.abs() < 1e-10 { 0.0 } else { x }
        }

        #[device]
        impl Digest for $ty {
            fn digest(self) -> u64 {
                if self.is_nan() { 1 } else { self.to_bits().digest() }
            }
        }
    )*};
}
floats!(f32 flush_f32, f64 flush_f64);

#[device]
impl<A: Digest + DeviceType, B: Digest + DeviceType> Digest for (A, B) {
    fn digest(self) -> u64 {
        mix(self.0.digest(), self.1.digest())
    }
}

#[device]
impl<T: Digest + DeviceType, const N: usize> Digest for [T; N] {
    fn digest(self) -> u64 {
        let mut total = 0;
        #[unroll]
        for element in self {
            total = mix(total, element.digest());
        }
        total
    }
}

#[device]
impl<T: Digest + DeviceType> Digest for Option<T> {
    fn digest(self) -> u64 {
        if let Some(value) = self {
            mix(77, value.digest())
        } else {
            5
        }
    }
}

#[device]
impl Digest for Record {
    fn digest(self) -> u64 {
        ((self.id, self.weight), self.bytes).digest()
    }
}

#[device]
impl Digest for Shape {
    fn digest(self) -> u64 {
        match self {
            Self::Empty => 5,
            Self::Line(length) => mix(77, length.digest()),
            Self::Box { wide, tall } => (wide, tall).digest(),
        }
    }
}
