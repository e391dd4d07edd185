//! `TryFrom`, `From`, defaults and zeros.

use std::mem;

use bytemuck::Zeroable;
use spirl::prelude::*;

use super::oracle::Log;

#[device]
fn narrowed<T>(x: T, log: &mut Log)
where
    T: Copy + TryInto<u8, Error: DeviceType> + TryInto<i16, Error: DeviceType>,
    T: TryInto<u32, Error: DeviceType> + TryInto<i64, Error: DeviceType>,
    T: TryInto<usize, Error: DeviceType>,
{
    log.put(TryInto::<u8>::try_into(x).ok());
    log.put(TryInto::<i16>::try_into(x).ok());
    log.put(TryInto::<u32>::try_into(x).ok());
    log.put(TryInto::<i64>::try_into(x).ok());
    log.put(TryInto::<usize>::try_into(x).ok());
}

#[device]
fn integers(x: i64, log: &mut Log) {
    narrowed(x, log);
    narrowed(x as u64, log);
    narrowed(x as i32, log);
    narrowed(x as u16, log);
    narrowed(x as i8, log);
    let byte: Result<i8, _> = x.try_into();
    log.put(byte.unwrap_or(7));
    log.put((u16::try_from(x).is_err(), bool::try_from(x).ok()));
}

#[test]
fn integers_convert_where_they_fit() {
    let edges = [0, 7, 8, 15, 16, 31, 32, 63].map(|bit| 1_i64 << bit);
    let around = |edge: i64| [edge, edge.wrapping_sub(1), edge.wrapping_neg(), !edge];
    agree!(integers, i64, edges.map(around).concat());
}

#[device]
fn slices(mut words: [u32; 4], log: &mut Log) {
    let len = words[0] as usize % 5;
    let bytes = [words[1] as u8, 1, words[2] as u8, 2, 3, 4, 5, 6];
    log.put(u32::from_le_bytes(bytes[len..len + 4].try_into().unwrap()));
    log.put(<[u32; 2]>::try_from(&words[..len]).ok());
    log.put(<&[u32; 3]>::try_from(&words[..len]).map(|all| all[2]).ok());
    if let Ok([first, _]) = <&mut [u32; 2]>::try_from(&mut words[len..]) {
        *first += 50;
    }
    let triple: (u32, u32, u32) = [words[0], words[2], words[3]].into();
    log.put(<[u32; 3]>::from(triple));
    log.put(Option::from(words[1]).map(|word: u32| word + 1));
}

#[derive(DeviceType, Clone, Copy)]
struct Even(u32);

#[device]
impl TryFrom<u32> for Even {
    type Error = u8;

    fn try_from(x: u32) -> Result<Self, u8> {
        if x % 2 == 0 { Ok(Self(x / 2)) } else { Err(9) }
    }
}

#[device]
fn own_impl([a, b, ..]: [u32; 4], log: &mut Log) {
    log.put(Even::try_from(a).map(|even| even.0).ok());
    let even: Result<Even, u8> = b.try_into();
    log.put((even.err(), even.map(|even| even.0).ok()));
}

#[derive(DeviceType, Clone, Copy, Zeroable)]
struct Gain {
    factor: f32,
    taps: [u8; 2],
}

impl Default for Gain {
    fn default() -> Self {
        Self {
            factor: 1.5,
            taps: [3, 4],
        }
    }
}

#[device]
fn drained<T: Default>(place: &mut T) -> T {
    mem::take(place)
}

#[device]
fn defaults([mut a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put((mem::take(&mut a), a));
    let gain = Gain {
        factor: b as f32,
        taps: [c as u8; 2],
    };
    let chosen = (c < d).then_some(gain).unwrap_or_default();
    log.put((chosen.factor, chosen.taps));
    let mut pair = (gain, Some(d));
    log.put(drained(&mut pair).0.factor);
    log.put((pair.0.factor, pair.1));
    log.put((Gain::zeroed().factor, <[Gain; 2]>::zeroed()[1].taps));

    let mut words = [b, c, d];
    log.put(
        words
            .get(..c as usize)
            .unwrap_or_default()
            .iter()
            .sum::<u32>(),
    );
    let mut rest = &mut words[..];
    while let Some((first, others)) = mem::take(&mut rest).split_first_mut() {
        *first += others.len() as u32;
        rest = others;
    }
    log.put(words);
}

agree_on_samples!(slices, own_impl, defaults);
