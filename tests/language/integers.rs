//! Every operator and method of every integer type, on pairs of boundary values.

use spirl::prelude::*;

use super::oracle::{Log, pairs};

macro_rules! common {
    ($ty:ident) => {
        /// What cannot panic.
        #[device]
        fn total(x: $ty, y: $ty, log: &mut Log) {
            let n = y as u32;
            log.put([
                !x,
                x & y,
                x | y,
                x ^ y,
                x << (n % $ty::BITS),
                x >> (n % $ty::BITS) as u8,
            ]);
            log.put([x == y, x != y, x < y, x <= y, x > y, x >= y]);
            log.put([
                x.count_ones(),
                x.count_zeros(),
                x.leading_zeros(),
                x.trailing_zeros(),
            ]);
            log.put([x.leading_ones(), x.trailing_ones()]);
            log.put([
                x.reverse_bits(),
                x.swap_bytes(),
                x.to_be(),
                x.to_le(),
                $ty::from_be(x),
                $ty::from_le(x),
            ]);
            log.put([x.to_le_bytes()[0], x.to_be_bytes()[0], x.to_ne_bytes()[0]]);
            log.put([
                $ty::from_be_bytes(x.to_le_bytes()),
                $ty::from_le_bytes(x.to_be_bytes()),
            ]);
            log.put([
                $ty::from_ne_bytes(x.to_ne_bytes()),
                x.rotate_left(n),
                x.rotate_right(n),
                x.midpoint(y),
            ]);
            log.put([
                x.wrapping_neg(),
                x.wrapping_add(y),
                x.wrapping_sub(y),
                x.wrapping_mul(y),
            ]);
            log.put([
                x.wrapping_shl(n),
                x.wrapping_shr(n),
                x.wrapping_pow(n),
                x.saturating_pow(n),
            ]);
            log.put([
                x.saturating_add(y),
                x.saturating_sub(y),
                x.saturating_mul(y),
            ]);
            log.put([
                x.overflowing_neg(),
                x.overflowing_add(y),
                x.overflowing_sub(y),
                x.overflowing_mul(y),
            ]);
            log.put([
                x.overflowing_shl(n),
                x.overflowing_shr(n),
                x.overflowing_pow(n),
            ]);
            log.put([x.min(y), x.max(y), x.clamp(y.min(5), y.max(5))]);
            log.put((x.abs_diff(y), x.cmp(&y) as i8));
            log.put([
                x.checked_neg(),
                x.checked_add(y),
                x.checked_sub(y),
                x.checked_mul(y),
                x.checked_pow(n),
            ]);
            log.put([
                x.checked_div(y),
                x.checked_rem(y),
                x.checked_div_euclid(y),
                x.checked_rem_euclid(y),
            ]);
            log.put([x.checked_shl(n), x.checked_shr(n)]);
            log.put((
                x.checked_ilog2(),
                x.partial_cmp(&y).map(|order| order as i8),
            ));
        }

        #[device]
        fn partial(x: $ty, y: $ty, log: &mut Log) {
            log.put((x % 5).pow(y as u32 % 4));
            if x > 0 {
                log.put((x.ilog2(), x.isqrt()));
            }
            if y != 0 {
                log.put([x.wrapping_div(y), x.wrapping_rem(y), x.saturating_div(y)]);
                log.put([x.wrapping_div_euclid(y), x.wrapping_rem_euclid(y)]);
                log.put([x.overflowing_div(y), x.overflowing_rem(y)]);
                log.put([x.overflowing_div_euclid(y), x.overflowing_rem_euclid(y)]);
            }
            if x.checked_div(y).is_some() {
                log.put([x / y, x % y, x.div_euclid(y), x.rem_euclid(y)]);
            }
        }

        #[device]
        fn all([x, y]: [$ty; 2], log: &mut Log) {
            total(x, y, log);
            by_sign(x, y, log);
            partial(x, y, log);
        }

        #[test]
        fn agrees() {
            let mixed = 0x9e37_79b9_7f4a_7c95_u64 as $ty;
            let (root, middle) = (1 << ($ty::BITS / 2), $ty::MAX / 2 + 1);
            let values = [
                0,
                1,
                7,
                $ty::BITS as $ty,
                root,
                middle,
                mixed,
                !6,
                !0,
                $ty::MIN,
                $ty::MAX,
            ];
            agree!(all, [$ty; 2], pairs(&values));
        }
    };
}

macro_rules! signed {
    ($($module:ident $ty:ident)*) => {$(
        mod $module {
            use super::*;

            common!($ty);

            #[device]
            fn by_sign(x: $ty, _: $ty, log: &mut Log) {
                log.put([x.wrapping_abs(), x.saturating_abs(), x.saturating_neg(), x.signum()]);
                log.put([x.unsigned_abs(), x.cast_unsigned()]);
                log.put([x.is_negative(), x.is_positive()]);
                log.put((x.overflowing_abs(), x.checked_abs()));
                if x != $ty::MIN {
                    log.put([x.abs(), -x]);
                }
            }
        }
    )*};
}

macro_rules! unsigned {
    ($($module:ident $ty:ident)*) => {$(
        mod $module {
            use super::*;

            common!($ty);

            #[device]
            fn by_sign(x: $ty, y: $ty, log: &mut Log) {
                let step = y.cast_signed();
                log.put([x.is_power_of_two(), x.is_multiple_of(y)]);
                log.put([
                    x.wrapping_add_signed(step),
                    x.saturating_add_signed(step),
                    (x / 2).next_power_of_two(),
                ]);
                log.put((x.overflowing_add_signed(step), step));
                log.put([x.checked_add_signed(step), x.checked_next_power_of_two()]);
                if y != 0 {
                    log.put([x.div_ceil(y), (x / 2).next_multiple_of(y)]);
                }
            }
        }
    )*};
}

signed!(of_i8 i8 of_i16 i16 of_i32 i32 of_i64 i64 of_isize isize);
unsigned!(of_u8 u8 of_u16 u16 of_u32 u32 of_u64 u64 of_usize usize);

#[kernel(workgroup = 1)]
fn overflow(#[comptime] known: Option<[i8; 2]>, x: &mut [i8]) {
    let [low, high] = known.unwrap_or([x[0], x[1]]);
    let unsigned = low as u8 + 1;
    let (power, multiple) = (
        unsigned.next_power_of_two() as i8,
        unsigned.next_multiple_of(128) as i8,
    );
    x.copy_from_slice(&[
        high + 1,
        low - 1,
        high * 3,
        -low,
        low.abs(),
        high.pow(3),
        power,
        multiple,
    ]);
}

#[test]
fn overflow_wraps_as_in_a_release_build() {
    spirl_test_support::on_every_pipeline(|device| {
        for known in [None, Some([-128, 127])] {
            let mut x = device.upload(&[-128, 127, 1, 1, 1, 1, 1, 1]).unwrap();
            overflow::launch(device, Grid::threads(1), known, &mut x).unwrap();
            assert_eq!(x.read().unwrap(), [-128, 127, 125, -128, -128, 127, 0, 0]);
        }
    });
}

#[device]
fn through_references([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (values, mut x) = ([a, b, c, d], a);
    let [p, q, ..] = &values;
    log.put([
        p + q,
        p * c,
        d + q,
        p.pow(2),
        q.count_ones(),
        *p.min(q),
        *std::cmp::max(p, q),
        *p.clamp(&2, &5),
    ]);
    x += q;
    x <<= 2u8;
    x |= 1;
    x *= 3;
    x -= 1;
    x ^= c;
    x %= 50;
    x >>= 1i64;
    x /= d + 1;
    x &= 0xf;
    log.put([
        x,
        u32::max(a, b),
        u32::wrapping_sub(a, b),
        std::cmp::min(c, d),
    ]);
}

#[device]
fn booleans([a, b, c, _]: [u32; 4], log: &mut Log) {
    let (p, q) = (a > b, b > c);
    log.put([
        p & q,
        p | q,
        p ^ q,
        !p,
        p == q,
        p != q,
        p.min(q),
        p.max(q),
        p.cmp(&q).is_lt(),
    ]);
    log.put((p.then_some(a), p.then(|| a - b)));
    let order = a.cmp(&b);
    log.put([
        order.is_lt(),
        order.is_le(),
        order.is_gt(),
        order.is_ge(),
        order.is_eq(),
        order.is_ne(),
    ]);
    log.put((order.reverse() as i32, order == b.cmp(&c)));
}

agree_on_samples!(through_references, booleans);
