//! `Wrapping`, `Saturating` and `NonZero`, on pairs of boundary values.

// `new_unchecked` is unsafe, and the operators are tried on references too.
#![allow(unsafe_code, clippy::op_ref)]

use std::{
    num::{NonZero, NonZeroU8, NonZeroU32, Saturating, Wrapping},
    ops::{Add, Neg},
};

use spirl::prelude::*;
use spirl_test_support::*;

use super::oracle::{Log, Logged, pairs};

#[device]
impl<T: Logged> Logged for Wrapping<T> {
    fn log(self, log: &mut Log) {
        log.put(self.0);
    }
}

#[device]
impl<T: Logged> Logged for Saturating<T> {
    fn log(self, log: &mut Log) {
        let Saturating(number) = self;
        log.put(number);
    }
}

/// What both signs have.
macro_rules! common {
    ($name:ident, $ty:ident) => {
        #[device]
        impl Logged for NonZero<$ty> {
            fn log(self, log: &mut Log) {
                log.put(self.get());
            }
        }

        #[device]
        fn $name(x: $ty, y: $ty, log: &mut Log) {
            let n = y as u32;
            let [a, b] = [x, y].map(|it| Wrapping(it));
            log.put([a + b, a - &b, &a * b, a & b, a | b, a ^ b, !a, -a]);
            log.put([a << n as usize, a >> n as usize, a.reverse_bits(), a.max(b)]);
            let mut total = a;
            total += y;
            total *= b;
            total <<= 3;
            log.put(([total, [a, b].iter().product()], a < b));

            let [c, d] = [Saturating(x), Saturating(y)];
            log.put([c + d, c - d, c * d, c & d, c | d, c ^ d, !c, c.pow(n)]);
            log.put([
                c.rotate_left(n),
                c.rotate_right(n),
                c.reverse_bits(),
                c.swap_bytes(),
            ]);
            log.put([c.to_be(), c.to_le()]);
            log.put([Saturating::<$ty>::from_be(c), Saturating::<$ty>::from_le(c)]);
            log.put([
                c.count_ones(),
                c.count_zeros(),
                c.leading_zeros(),
                c.trailing_zeros(),
            ]);
            let mut total = c;
            total -= y;
            log.put(total);
            if y != 0 {
                log.put(([a / b, a % b], c / d));
            }
            if x.checked_rem(y).is_some() {
                log.put(c % d);
            }

            log.put([NonZero::new(x), NonZero::try_from(y).ok()]);
            if let (Some(p), Some(q)) = (NonZero::new(x), NonZero::new(y)) {
                log.put([p.count_ones().get(), p.leading_zeros(), p.trailing_zeros()]);
                log.put([p.checked_mul(q), p.checked_pow(n)]);
                log.put([
                    p.saturating_mul(q),
                    p.saturating_pow(n),
                    p | q,
                    p | 4,
                    4 | q,
                    p.min(q),
                ]);
                log.put(($ty::from(p), NonZeroU8::try_from(p).ok().map(NonZero::get)));
            }
        }
    };
}

/// Makes a module of cases for each width.
macro_rules! cases {
    ($($module:ident: $unsigned:ident $signed:ident;)*) => {$(
        mod $module {
            use super::*;

            common!(any_unsigned, $unsigned);
            common!(any_signed, $signed);

            #[device]
            fn unsigned([x, y]: [$unsigned; 2], log: &mut Log) {
                any_unsigned(x, y, log);
                log.put((Saturating(x).is_power_of_two(), Saturating(x).min(Saturating(y))));
                if let (Some(p), Some(q)) = (NonZero::new(x), NonZero::new(y)) {
                    let mut rest = x;
                    rest %= q;
                    log.put([x / q, rest]);
                    log.put([p.checked_add(y), p.checked_next_power_of_two()]);
                    log.put([p.saturating_add(y), p.div_ceil(q), p.midpoint(q), p.isqrt()]);
                    log.put(([p.ilog2(), p.ilog10()], (p.is_power_of_two(), p.cast_signed())));
                }
            }

            #[device]
            fn signed([x, y]: [$unsigned; 2], log: &mut Log) {
                let x = x as $signed;
                any_signed(x, y as $signed, log);
                let c = Saturating(x);
                log.put(([-c, c.abs(), c.signum()], [c.is_negative(), c.is_positive()]));
                if let Some(p) = NonZero::new(x) {
                    log.put([p.wrapping_abs(), p.saturating_abs()]);
                    log.put([p.wrapping_neg(), p.saturating_neg()]);
                    log.put([p.overflowing_abs(), p.overflowing_neg()]);
                    log.put([p.checked_abs(), p.checked_neg()]);
                    log.put([p.unsigned_abs(), p.cast_unsigned()]);
                    log.put([p.is_negative(), p.is_positive()]);
                    log.put(p.checked_abs().map(|_| [p.abs(), -p]));
                }
            }

            #[test]
            fn agree() {
                let half = $unsigned::MAX / 2;
                let edges = [0, 1, 7, 130, half, half + 1, !0];
                agree!(unsigned, [$unsigned; 2], pairs(&edges));
                agree!(signed, [$unsigned; 2], pairs(&edges));
            }
        }
    )*};
}

cases! {
    narrow: u8 i8;
    long: u64 i64;
}

/// The usual place of a `Wrapping`.
#[derive(DeviceType, Clone, Copy, Default, PartialEq)]
struct Generator {
    state: Wrapping<u128>,
}

const STRIDE: NonZeroU32 = NonZeroU32::new(3).unwrap();

#[device]
fn doubled<T: Add<Output = T> + Copy>(x: T) -> T {
    x + x
}

#[device]
fn in_other_code([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut generator = Generator::default();
    generator.state -= u128::from(a);
    generator.state *= 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
    log.put((generator.state >> 70, generator == Generator::default()));

    let mut words = [a, b, c, d].map(|x| Wrapping(x << 29));
    log.put(words.into_iter().fold(Wrapping(1), Add::add));
    log.put([words.iter().sum(), doubled(words[0]), Neg::neg(words[1])]);
    words.sort();
    log.put(words);
    let bytes = [a, b, c].map(|x| Saturating(x as u8 * 20));
    log.put([
        bytes.iter().sum(),
        bytes.into_iter().product(),
        doubled(bytes[0]),
    ]);

    // SAFETY: it is odd.
    let odd = unsafe { NonZeroU32::new_unchecked(a | 1) };
    let borrowed = &odd;
    log.put([
        b / STRIDE,
        borrowed.get(),
        odd.into(),
        NonZeroU32::MAX.get(),
    ]);
    log.put(NonZero::<u64>::from(odd));
    log.put([matches!(odd, STRIDE), NonZero::new(b) == Some(STRIDE)]);
    log.put(
        [c, d]
            .into_iter()
            .filter_map(NonZero::new)
            .max()
            .map(NonZero::get),
    );
}

agree_on_samples!(in_other_code);

#[kernel(workgroup = 1)]
fn scramble(modulus: NonZeroU32, floor: Saturating<u32>, words: &mut [Wrapping<u32>]) {
    let word = &mut words[global_id().x];
    *word *= 0x9e37_79b9;
    word.0 = (Saturating(word.0 % modulus) - floor).0;
}

/// The simulator faults on a plain overflow if it is asked to, and these have none.
#[test]
fn they_can_be_arguments_and_be_in_buffers() {
    let modulus = NonZeroU32::new(1000).unwrap();
    let input = [1, 2, 3, u32::MAX].map(Wrapping);
    let expected = input.map(|it| (it.0.wrapping_mul(0x9e37_79b9) % 1000).saturating_sub(400));
    let strict = simulator(|target| target.settings_mut().checks_overflow = true);
    on(pipelines().into_iter().chain([strict]), |device| {
        let mut words = device.upload(&input).unwrap();
        scramble::launch(
            device,
            Grid::threads(4),
            modulus,
            Saturating(400),
            &mut words,
        )
        .unwrap();
        assert_eq!(words.read().unwrap(), expected.map(Wrapping));
    });
}

#[kernel(workgroup = 1)]
fn divide(is_saturating: bool, x: &mut [i32]) {
    x[0] = if is_saturating {
        (Saturating(x[0]) % Saturating(x[1])).0
    } else {
        (Wrapping(x[0]) / Wrapping(x[1] + 1)).0
    };
}

#[test]
fn a_division_that_panics_on_the_host_is_a_fault() {
    on_every_pipeline(|device| {
        for (is_saturating, message) in [(true, "division overflow"), (false, "division by zero")] {
            let mut x = device.upload(&[i32::MIN, -1]).unwrap();
            let ran = divide::launch(device, Grid::threads(1), is_saturating, &mut x);
            let error = ran.and_then(|()| x.read()).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    });
}
