//! The macros settle what they can from spelling alone, and leave the rest to probes. Both ways
//! must give the host's result, in a function of any length.

use std::ops::{Add, AddAssign, Index, Neg};

use spirl::prelude::*;

use super::oracle::Log;

#[device]
fn literals(_: [u32; 4], log: &mut Log) {
    log.put(((255_u8, -128_i8), (65_535_u16, -32_768_i16)));
    log.put((0xffff_ffff_u32, [-2_147_483_648_i32, 0x1f32]));
    log.put((
        18_446_744_073_709_551_615_u64,
        -9_223_372_036_854_775_808_i64,
    ));
    log.put((4_294_967_296_usize, -4_294_967_296_isize));
    let high = 0xfedc_ba98_7654_3210_0123_4567_89ab_cdef_u128;
    let low = -170_141_183_460_469_231_731_687_303_715_884_105_728_i128;
    log.put(([(high >> 64) as u64, high as u64], (low >> 120) as i8));
    // Rounding this to `f64` first would give the even neighbour below.
    #[allow(clippy::excessive_precision)]
    let rounded_once: f32 = 1.000_000_059_604_644_775_390_626;
    log.put(([rounded_once, -0.0_f32, 3_f32], [1e-300, -0.1]));
}

/// Writes one function twice, with types that the macros know and with types that they do not.
macro_rules! both_ways {
    ($($name:ident: $integer:ty, $float:ty;)*) => {$(
        #[device]
        fn $name([a, b, c, _]: [u32; 4], log: &mut Log) {
            let small: $integer = a % 100;
            let mut x: $float = (b % 64) as f32;
            let mut values: [$float; 4] = [1.0, x, -x, 0.5];
            let all: &mut [$float] = &mut values;
            for i in (0..all.len()).rev() {
                all[i] += x * 0.25 - all[(i + 1) % 4];
                x -= all[i].abs().min(8.0).floor();
            }
            let some: &[$float] = &all[1..];
            log.put((some.len(), [some[c as usize % 3], -x]));
            log.put((x.to_bits(), x < some[0]));
            log.put(([!small, small.pow(2).max(50) >> 1], small.checked_sub(50).is_some()));

            // On primitives, the right side is evaluated first.
            let mut counts: [$integer; 2] = [0; 2];
            let mut turn: usize = 0;
            counts[turn] += {
                turn += 1;
                small
            };
            log.put(counts);
        }
    )*};
}

type Integer = u32;
type Real = f32;

/// The macros do not look inside modules for aliases.
mod hidden {
    pub type Whole = u32;
    pub type Single = f32;
}

both_ways! {
    spelled_out: u32, f32;
    behind_aliases: Integer, Real;
    behind_hidden_aliases: hidden::Whole, hidden::Single;
}

#[derive(DeviceType, Clone, Copy)]
struct Tally(u32);

#[device]
impl Add<u32> for Tally {
    type Output = Self;

    fn add(self, more: u32) -> Self {
        Self(self.0.rotate_left(3) ^ more)
    }
}

#[device]
impl Add<Tally> for u32 {
    type Output = Tally;

    fn add(self, tally: Tally) -> Tally {
        Tally(tally.0.wrapping_sub(self))
    }
}

#[device]
impl AddAssign<Tally> for u32 {
    fn add_assign(&mut self, tally: Tally) {
        *self ^= tally.0;
    }
}

#[device]
impl Neg for Tally {
    type Output = u32;

    fn neg(self) -> u32 {
        !self.0
    }
}

#[device]
impl Index<Tally> for [u32] {
    type Output = u32;

    fn index(&self, tally: Tally) -> &u32 {
        &self[tally.0 as usize % self.len()]
    }
}

#[device]
fn a_number_beside_a_users_type(input: [u32; 4], log: &mut Log) {
    let values: &[u32] = &input;
    let mut number: u32 = 7;
    number += 1 + Tally(values[0]);
    log.put([number, values[number + Tally(2)], -(Tally(number) + 1) / 2]);
}

mod constants {
    #[allow(non_upper_case_globals, dead_code)]
    pub const zero: u32 = 0;
}

#[device]
fn names_that_are_hidden([a, b, c, _]: [u32; 4], log: &mut Log) {
    let x = a;
    {
        let r#x = b;
        log.put(x ^ r#x.rotate_left(1));
    }
    {
        // A glob may hide any local, so rustc is asked about every name.
        #[allow(unused_imports)]
        use constants::*;
        let y: u32 = c;
        log.put(x ^ y);
    }
    log.put(x);
}

/// Its probes are cut into parts, and a local of each kind is used across the cuts.
macro_rules! long_function {
    ($($n:literal)*) => {
        #[device]
        fn across_parts([a, b, c, d]: [u32; 4], log: &mut Log) {
            let first = Tally(a) + b;
            let pair = [c, d];
            let borrowed = &pair[..];
            let mix = |value: u32| first + value;
            let tally = first;
            $(let tally = tally + borrowed[$n % 2] + $n;)*
            let inner = first + {
                let mut sum = tally;
                $(sum = sum + -mix($n);)*
                sum.0
            };
            log.put([inner.0, mix(1).0, borrowed[first]]);
        }
    };
}

long_function!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

agree_on_samples!(
    literals,
    spelled_out,
    behind_aliases,
    behind_hidden_aliases,
    a_number_beside_a_users_type,
    names_that_are_hidden,
    across_parts,
);
