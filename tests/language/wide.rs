//! `u128` and `i128`, which a device computes in halves.

use spirl::prelude::*;
use spirl_test_support::*;

use super::oracle::{Log, Logged, pairs};

#[device]
impl Logged for u128 {
    fn log(self, log: &mut Log) {
        log.put([self as u64, (self >> 64) as u64]);
    }
}

#[device]
impl Logged for i128 {
    fn log(self, log: &mut Log) {
        log.put(self as u128);
    }
}

/// Numbers round each boundary between words, and random ones of every length.
fn operands() -> Vec<[u128; 2]> {
    let mut all = pairs(&[0, 1, (1 << 64) - 1, 1 << 64, 1 << 127, u128::MAX]);
    let mut random = fastrand::Rng::with_seed(128);
    // Words of all ones or of the top bit alone make a long division correct its estimates.
    let mut number = || {
        let mut word = || [0, u32::MAX, 1 << 31, random.u32(..)][random.usize(..6).min(3)];
        let bits = (0..4).fold(0, |bits, _| bits << 32 | u128::from(word()));
        bits >> (random.u32(..128) * random.u32(..2))
    };
    all.extend((0..40).map(|_| [number(), number()]));
    all
}

macro_rules! common {
    ($name:ident, $ty:ident) => {
        #[device]
        fn $name([x, y]: [u128; 2], log: &mut Log) {
            let n = y as u32;
            let (x, y) = (x as $ty, y as $ty);
            log.put([
                !x,
                x & y,
                x | y,
                x ^ y,
                x << (n % 128),
                x >> (n % 128),
                x >> 70,
            ]);
            log.put([x == y, x < y, x >= y]);
            log.put([
                x.overflowing_add(y),
                x.overflowing_sub(y),
                x.overflowing_mul(y),
            ]);
            log.put([
                x.saturating_add(y),
                x.min(y),
                x.midpoint(y),
                x.wrapping_pow(3),
            ]);
            log.put([
                x.rotate_left(n),
                x.reverse_bits(),
                $ty::from_be_bytes(x.to_le_bytes()),
            ]);
            log.put([x.count_ones(), x.leading_zeros(), x.trailing_zeros()]);
            log.put([x.checked_div(y), x.checked_rem_euclid(y)]);
            log.put((x as f32, x as f64));
            log.put([f32::from_bits(n) as $ty, f64::from_bits(y as u64) as $ty]);
            log.put([(x as f64 * 0.75) as $ty, x as i8 as $ty, x as u32 as $ty]);
            log.put(u64::try_from(x).ok());
            log.put(match x {
                0 => 0,
                2..0x1_0000_0000_0000_0000 => 1,
                $ty::MAX => 2,
                _ => 3,
            });
        }
    };
}

common!(unsigned, u128);
common!(signed, i128);

const POWERS: [u128; 3] = [1, 10_u128.pow(20), 10_u128.pow(38)];

#[device]
fn idioms([x, y]: [u128; 2], log: &mut Log) {
    let (a, b) = (x as u64, y as u64);
    let product = a as u128 * b as u128;
    log.put([
        product % (b as u128 | 1),
        product / 10,
        product % (1 << 100),
    ]);
    log.put(i128::from(a as i64) * i128::from(b as i64));
    log.put([(x as i128).signum(), (x as i128).wrapping_abs()]);
    log.put(matches!(x, 0xffff_ffff_ffff_ffff_ffff_ffff_ffff_ffff) || matches!(y as i128, -1));
    log.put(POWERS[a as usize % 3]);
    let mut state = x;
    for (down, up) in (x / 2..=x / 2 + 2).rev().zip((0..=y).step_by(2)) {
        state = state.wrapping_mul(POWERS[2] + 1).wrapping_add(down ^ up);
    }
    log.put([state, [x / 2, y / 2].iter().sum()]);
}

#[test]
fn operations_agree_with_the_host() {
    agree!(unsigned, [u128; 2], operands());
    agree!(signed, [u128; 2], operands());
    agree!(idioms, [u128; 2], operands());
}

#[kernel(workgroup = 2)]
fn advance(factor: u128, offset: Option<i128>, states: &mut [u128]) {
    let staged = shared::<[u128; 2]>();
    let i = local_id().x;
    staged[i] = states[i].wrapping_mul(factor);
    barrier();
    states[i] = staged[1 - i].wrapping_add_signed(offset.unwrap_or(0));
}

#[test]
fn they_pass_through_arguments_and_memory() {
    let (factor, offset) = (3 << 70 | 5, -(7 << 66));
    let start = [1 << 50 | 9, u128::MAX / 3];
    let expected = [1, 0].map(|i| start[i].wrapping_mul(factor).wrapping_add_signed(offset));
    on_every_pipeline(|device| {
        let mut states = device.upload(&start).unwrap();
        advance::launch(device, Grid::groups(1), factor, Some(offset), &mut states).unwrap();
        assert_eq!(states.read().unwrap(), expected);
    });
}

#[kernel(workgroup = 1)]
fn high_product(a: u64, b: u64, out: &mut [u64]) {
    out[0] = ((a as u128 * b as u128) >> 64) as u64;
}

#[test]
fn a_widening_product_takes_four_multiplications() {
    let text = high_product::compile(&plain_vulkan())
        .unwrap()
        .disassemble();
    assert_eq!(text.matches("OpIMul").count(), 4, "{text}");
}
