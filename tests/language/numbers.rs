//! The methods of numbers that `integers.rs` and the tests of float maths leave: mixed signs,
//! carries, logarithms, strict and unchecked forms, neighbours of floats, and ASCII.

// Some of std's methods are unsafe.
#![allow(unsafe_code)]

use std::num::FpCategory;

use spirl::prelude::*;
use spirl_test_support::*;

use super::oracle::{Log, pairs};

/// Makes a module of cases for each width.
macro_rules! cases {
    ($($module:ident: $unsigned:ident $signed:ident;)*) => {$(
        mod $module {
            use super::*;

            #[device]
            fn unsigned([x, y]: [$unsigned; 2], log: &mut Log) {
                let s = y as $signed;
                let n = y as u32;
                log.put([x.checked_sub_signed(s), x.checked_next_multiple_of(y)]);
                log.put([x.wrapping_sub_signed(s), x.saturating_sub_signed(s)]);
                log.put((x.overflowing_sub_signed(s), x.checked_signed_diff(y)));
                log.put([x.carrying_add(y, x % 3 == 0), x.borrowing_sub(y, x % 3 == 0)]);
                log.put([x.carrying_mul(y, x), x.carrying_mul_add(y, x, y)]);
                log.put([x.checked_ilog10(), x.checked_ilog(y)]);
                log.put([(x | 1).ilog10(), (x | 1).ilog(y | 2)]);
                log.put([x.unbounded_shl(n), x.unbounded_shr(n)]);
                log.put(x.checked_add_signed(s).map(|_| x.strict_add_signed(s)));
                log.put(x.checked_sub_signed(s).map(|_| x.strict_sub_signed(s)));
            }

            #[device]
            fn signed([x, u]: [$unsigned; 2], log: &mut Log) {
                let x = x as $signed;
                let y = u as $signed;
                log.put([x.checked_add_unsigned(u), x.checked_sub_unsigned(u), x.checked_isqrt()]);
                log.put([x.wrapping_add_unsigned(u), x.wrapping_sub_unsigned(u)]);
                log.put([x.saturating_add_unsigned(u), x.saturating_sub_unsigned(u)]);
                log.put([x.overflowing_add_unsigned(u), x.overflowing_sub_unsigned(u)]);
                log.put([x.checked_ilog10(), x.checked_ilog(y)]);
                log.put([x.unbounded_shl(u as u32), x.unbounded_shr(u as u32)]);
            }

            #[test]
            fn agree() {
                let half = $unsigned::MAX / 2;
                let edges = [0, 1, 7, 10, 99, half, half + 1, !0];
                agree!(unsigned, [$unsigned; 2], pairs(&edges));
                agree!(signed, [$unsigned; 2], pairs(&edges));
            }
        }
    )*};
}

cases! {
    narrow: u8 i8;
    long: u64 i64;
    wide: u128 i128;
}

/// Each runs where its checked form says that it does not overflow.
#[device]
fn promised([x, y]: [i32; 2], log: &mut Log) {
    let n = y as u32;
    // SAFETY: each unchecked operation runs only once its checked form has succeeded.
    unsafe {
        log.put(
            x.checked_add(y)
                .map(|_| [x.strict_add(y), x.unchecked_add(y)]),
        );
        log.put(
            x.checked_sub(y)
                .map(|_| [x.strict_sub(y), x.unchecked_sub(y)]),
        );
        log.put(
            x.checked_mul(y)
                .map(|_| [x.strict_mul(y), x.unchecked_mul(y)]),
        );
        log.put(
            x.checked_shl(n)
                .map(|_| [x.strict_shl(n), x.unchecked_shl(n)]),
        );
        log.put(
            x.checked_shr(n)
                .map(|_| [x.strict_shr(n), x.unchecked_shr(n)]),
        );
        log.put(
            x.checked_neg()
                .map(|_| [x.strict_neg(), x.unchecked_neg(), x.strict_abs()]),
        );
    }
    log.put(x.checked_div(y).map(|_| [x.strict_div(y), x.strict_rem(y)]));
    log.put(
        x.checked_div(y)
            .map(|_| [x.strict_div_euclid(y), x.strict_rem_euclid(y)]),
    );
    log.put(x.checked_pow(n).map(|_| x.strict_pow(n)));
    log.put(x.checked_add_unsigned(n).map(|_| x.strict_add_unsigned(n)));
    log.put(x.checked_sub_unsigned(n).map(|_| x.strict_sub_unsigned(n)));
}

#[test]
fn strict_and_unchecked_forms_agree_where_they_are_defined() {
    agree!(
        promised,
        [i32; 2],
        pairs(&[i32::MIN, -7, -1, 0, 3, 31, i32::MAX])
    );
}

#[kernel(workgroup = 1)]
fn misuse(case: u32, x: &mut [u32]) {
    let big = x[0];
    match case {
        0 => x[0] = big.strict_mul(big),
        1 => x[0] = big.ilog(x[1]),
        2 => x.rotate_right(big as usize),
        3 => x.copy_within(1.., 2),
        4 => x[0] = *x.select_nth_unstable(big as usize).1,
        5 => x[0] = u8::try_from(big).unwrap().into(),
        _ => x[0] = x.rchunks(x[1] as usize - 1).count() as u32,
    }
}

#[test]
fn what_panics_on_the_host_is_a_fault() {
    let names = [
        "strict_",
        "ilog",
        "rotate_right",
        "copy_within",
        "select_nth",
        "Err",
        "rchunks",
    ];
    on_every_pipeline(|device| {
        for (case, name) in (0..).zip(names) {
            let mut x = device.upload(&[1 << 20, 1, 0]).unwrap();
            let ran = misuse::launch(device, Grid::threads(1), case, &mut x);
            let error = ran.and_then(|()| x.read()).unwrap_err().to_string();
            assert!(error.lines().next().unwrap().contains(name), "{error}");
        }
    });
}

#[device]
fn neighbours(bits: u32, log: &mut Log) {
    let x = f32::from_bits(bits);
    let wide = f64::from_bits(u64::from(bits) << 32 | u64::from(bits & 1));
    log.put([x.next_up(), x.next_down()]);
    log.put([wide.next_up(), wide.next_down()]);
    let half = f16::from_bits((bits >> 16 | bits & 1) as u16);
    log.put([x.classify(), wide.classify(), half.classify()].map(|class| class as u8));
    if let FpCategory::Normal = x.classify()
        && x.abs() < 1e9
    {
        // SAFETY: it is in range.
        log.put(unsafe { x.to_int_unchecked::<i32>() });
    }
}

#[device]
fn exact_methods(bits: u32, log: &mut Log) {
    let x = f32::from_bits(bits);
    let wide = f64::from_bits(u64::from(bits) << 32 | u64::from(bits & 1));
    let half = f16::from_bits((bits >> 16 | bits & 1) as u16);
    log.put([x.is_infinite(), wide.is_infinite(), half.is_infinite()]);
    log.put([x.is_finite(), wide.is_finite(), half.is_finite()]);
    log.put([
        x.is_sign_positive(),
        wide.is_sign_negative(),
        half.is_sign_negative(),
    ]);
    log.put([x.is_subnormal(), wide.is_subnormal()]);
    log.put((2f32.copysign(x), half.copysign(f16::NEG_ONE)));
    if !x.is_nan() {
        log.put(x.to_ne_bytes());
    }
    // A device may flush a subnormal, and need not divide exactly.
    if x.is_normal() {
        log.put([x.ceil(), x.trunc(), x.round_ties_even(), x.clamp(-2.0, 3.0)]);
        log.put((4f32.copysign(x).recip() * 64.0).round());
    }
}

#[test]
fn floats_have_neighbours_and_classes() {
    let magnitudes = [
        0,
        1,
        0x0080_0000,
        0x40b0_0000,
        0x7f7f_ffff,
        0x7f80_0000,
        0x7ff0_0000,
    ];
    let inputs = magnitudes.map(|bits| [bits, bits | 1 << 31]).concat();
    agree!(neighbours, u32, inputs);
    agree!(exact_methods, u32, inputs);
}

#[device]
fn ascii(byte: u8, log: &mut Log) {
    log.put([
        byte.is_ascii(),
        byte.is_ascii_alphabetic(),
        byte.is_ascii_alphanumeric(),
    ]);
    log.put([
        byte.is_ascii_uppercase(),
        byte.is_ascii_lowercase(),
        byte.is_ascii_digit(),
    ]);
    log.put([
        byte.is_ascii_hexdigit(),
        byte.is_ascii_punctuation(),
        byte.is_ascii_graphic(),
    ]);
    log.put([byte.is_ascii_whitespace(), byte.is_ascii_control()]);
    log.put([byte.to_ascii_uppercase(), byte.to_ascii_lowercase()]);
    log.put(byte.eq_ignore_ascii_case(&b'k'));

    let mut text = [b' ', byte, b'a', b'Z', byte, b'\n'];
    log.put([
        text.is_ascii(),
        text.eq_ignore_ascii_case(&[b' ', b'K', b'A', b'z', b'k', 10]),
    ]);
    log.put(
        [
            text.trim_ascii(),
            text.trim_ascii_start(),
            text.trim_ascii_end(),
        ]
        .map(<[u8]>::len),
    );
    text[..3].make_ascii_uppercase();
    text[3..5].make_ascii_lowercase();
    log.put(text);
    text[1].make_ascii_lowercase();
    text[4].make_ascii_uppercase();
    log.put(text);
}

#[test]
fn every_byte_has_the_hosts_class() {
    agree!(ascii, u8, Vec::from_iter(0..=u8::MAX));
}
