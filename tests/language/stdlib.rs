//! The rows of the table of std's functions that no other subject covers, and the ways to call one.

// Some of std's functions are unsafe.
#![allow(unsafe_code)]

use std::{
    cmp::Ordering,
    hint, mem,
    ops::{Add, Neg, Not, Shl},
};

use spirl::prelude::*;

use super::oracle::Log;

#[device]
fn halved(x: u32) -> Result<u32, u8> {
    if x % 2 == 0 { Ok(x / 2) } else { Err(x as u8) }
}

#[device]
fn results([a, b, ..]: [u32; 4], log: &mut Log) {
    let result = halved(a);
    log.put([result.is_ok(), result.is_err()]);
    log.put(result.is_ok_and(|half| half < b));
    log.put(result.is_err_and(|odd| u32::from(odd) < b));
    log.put((result.ok(), result.err()));
    log.put(result.map(|half| half + b).ok());
    log.put(result.map_err(|odd| u32::from(odd) + b).err());
    log.put(result.and_then(halved).unwrap_or(b));
    log.put(result.unwrap_or_else(|odd| u32::from(odd) * 3));
    log.put(halved(2 * a + 1).unwrap_err());
    log.put(halved(2 * a).expect("it is even"));
}

#[device]
fn ends_of_slices(mut values: [u32; 4], log: &mut Log) {
    let len = values[0] as usize % 5;
    let first = values[..len].split_first();
    log.put(first.map(|(first, rest)| (*first, (rest.len(), rest.first().copied()))));
    if let Some((last, rest)) = values[..len].split_last_mut() {
        *last += 100;
        rest.reverse();
    }
    log.put(values);
}

#[device]
fn classes_of_floats([a, b, ..]: [u32; 4], log: &mut Log) {
    // Zero, a subnormal, the least normal, the greatest exponent, and infinity or NaN.
    for exponent in [0, 1, 254, 255] {
        let bits = (a % 2) << 31 | exponent << 23 | b % 2;
        log.put(f32::from_bits(bits).is_normal());
    }
    for exponent in [0, 1, 2046, 2047] {
        log.put(f64::from_bits(exponent << 52 | u64::from(b % 2)).is_normal());
    }
    for exponent in [0, 1, 30, 31] {
        log.put(f16::from_bits(exponent << 10 | (b % 2) as u16).is_normal());
    }
}

#[device]
fn calls_by_path([a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put([u32::add(a, b), Shl::shl(c, d), u32::not(a)]);
    log.put(Neg::neg(a as i32));
    log.put([a, b, c].into_iter().fold(d, u32::add));
    log.put([u32::from_be(a), u32::from_le(b), Ord::max(c, d)]);
    log.put(u16::from_ne_bytes([a as u8, b as u8]));
    log.put(<[u32]>::contains(&[a, b], &c));
    log.put(Ordering::is_lt(Ord::cmp(&a, &b)));
    let borrows_a = || a;
    log.put(borrows_a());
    #[allow(dropping_copy_types)]
    drop(borrows_a);
}

#[device]
#[allow(clippy::reversed_empty_ranges)]
fn comparisons_by_path([a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put([u32::eq(&a, &b), PartialOrd::le(&(a, b), &(c, d))]);
    log.put([a, b, c, d].into_iter().is_sorted_by(u32::lt));
    // Empty ranges are equal as iterators, whatever their bounds.
    log.put([PartialEq::eq(&(a..0), &(b..0)), Iterator::eq(a..0, b..0)]);
}

#[device]
#[allow(unreachable_code)]
fn of_memory([a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put(mem::discriminant(&halved(a)) == mem::discriminant(&halved(b)));
    log.put(mem::discriminant(&a.cmp(&b)) == const { mem::discriminant(&Ordering::Greater) });
    log.put(mem::discriminant(&halved(c)) == const { mem::discriminant(&Err(0)) });
    log.put(mem::needs_drop::<u32>());
    // SAFETY: any bytes are a `u16`, and the source has enough.
    log.put(unsafe { mem::transmute_copy::<_, [u16; 3]>(&[a, b << 16, c]) });
    log.put(match d % 2 {
        0 => a,
        1 => b,
        // SAFETY: there is no other remainder.
        _ => unsafe { hint::unreachable_unchecked() },
    });
    let mut items = [a, b, c, d].into_iter();
    items.next();
    items.as_mut_slice().reverse();
    log.put(items.next());
}

/// Methods of one name are different rows, and take their receivers in different ways.
#[device]
fn namesakes([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut option = Some(a);
    log.put((option.take(), option));
    log.put((a..9).take(b as usize).count());
    let mut pair = [c, d];
    pair.reverse();
    log.put(pair);
    log.put(c.cmp(&d).reverse().is_lt());
    log.put(pair.map(|x| x + 1));
    log.put(pair.iter().map(|x| x + 1).max());
    log.put(Some(b).map(|x| x + 1));
}

agree_on_samples!(
    results,
    ends_of_slices,
    classes_of_floats,
    calls_by_path,
    comparisons_by_path,
    of_memory,
    namesakes
);
