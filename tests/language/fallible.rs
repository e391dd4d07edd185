//! The methods of `Option` and `Result` that borrow, insert or convert, and those of `Ord`.

// Some of std's methods are unsafe.
#![allow(unsafe_code)]
// The cases call methods that have a shorter spelling, for the sake of those methods.
#![allow(clippy::needless_option_as_deref, clippy::unnecessary_lazy_evaluations)]

use std::{
    cmp::{self, Reverse},
    convert, hint, mem,
    ops::RangeInclusive,
};

use spirl::prelude::*;

use super::oracle::Log;

#[device]
fn halved(x: u32) -> Result<u32, u8> {
    if x % 2 == 0 { Ok(x / 2) } else { Err(x as u8) }
}

#[device]
fn both(result: Result<u32, u8>) -> (Option<u32>, Option<u8>) {
    (result.ok(), result.err())
}

#[device]
fn options([a, b, c, d]: [u32; 4], log: &mut Log) {
    let option = halved(a).ok();
    log.put([both(option.ok_or(7)), both(option.ok_or_else(|| b as u8))]);
    log.put(option.zip(Some(c)).unzip());
    let swapped = option.map(halved).transpose();
    log.put((swapped.ok(), swapped.err()));
    log.put([
        option.as_slice().first().copied(),
        option.iter().next().copied(),
    ]);
    log.put(option.as_ref().as_deref().copied());
    let mut seen = 0;
    log.put(option.inspect(|x| seen += x));
    // SAFETY: twice a number is even.
    log.put(seen + unsafe { halved(2 * a).ok().unwrap_unchecked() });

    let mut slots = [option, halved(b).ok(), halved(c).ok(), halved(d).ok()];
    *slots[0].get_or_insert(b) += 10;
    *slots[1].get_or_insert_with(|| c + 1) += 20;
    *slots[2].get_or_insert_default() += 30;
    slots[3].as_mut_slice().fill(a);
    slots[3].iter_mut().for_each(|x| *x += 1);
    slots[3]
        .as_mut()
        .as_deref_mut()
        .into_iter()
        .for_each(|x| *x *= 2);
    log.put(slots[d as usize % 4].take_if(|x| *x % 2 == 1));
    *slots[a as usize % 4].insert(d) += 40;
    log.put(slots);
    let mut best = None;
    for x in [a, b, c] {
        *best.get_or_insert(x) += x;
    }
    log.put(best);
}

#[device]
fn results([a, b, c, _]: [u32; 4], log: &mut Log) {
    let mut result = halved(a);
    log.put([result.unwrap_or_default(), result.map_or(b, |x| x + 1)]);
    log.put(result.map_or_else(|odd| u32::from(odd) + b, |x| x * c));
    log.put([both(result.and(halved(b))), both(result.or(halved(b)))]);
    log.put(both(result.or_else(|odd| halved(u32::from(odd) + c))));
    log.put(both(result.map(halved).flatten()));
    log.put(result.map(|x| halved(x).ok()).transpose().map(both));
    log.put([result.as_ref().copied().ok(), result.as_ref().cloned().ok()]);
    log.put(result.as_ref().as_deref().copied().ok());
    let mut seen = 0;
    log.put(result.inspect(|x| seen += x).is_ok());
    log.put(result.inspect_err(|_| seen += 100).is_ok());
    log.put((seen, halved(2 * a + 1).expect_err("it is odd")));
    // SAFETY: the first is even, and the second is odd.
    log.put(unsafe {
        (
            halved(2 * b).unwrap_unchecked(),
            halved(b | 1).unwrap_err_unchecked(),
        )
    });

    match result.as_mut().as_deref_mut() {
        Ok(half) => *half += 50,
        Err(odd) => **odd += 60,
    }
    result.iter_mut().for_each(|half| *half *= 2);
    log.put((both(result), result.iter().count()));
}

#[device]
fn orders([a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put([
        a.cmp(&b).then(c.cmp(&d)) as i8,
        a.cmp(&d).then_with(|| b.cmp(&c)) as i8,
    ]);
    let first = (a / 4, b);
    let second = (c / 4, d);
    log.put([
        first.min(second),
        first.max(second),
        first.clamp((0, 5), (1, 3)),
    ]);
    log.put([cmp::min(first, second), *cmp::max(&first, &second)]);
    log.put([first.cmp(&second) as i8, Reverse(a).cmp(&Reverse(b)) as i8]);
    log.put([Reverse(a) < Reverse(b), Reverse(first) == Reverse(second)]);
    log.put([
        halved(a).ok().max(halved(b).ok()),
        halved(c).ok().min(Some(2)),
    ]);
    log.put(
        (a as f32, f32::NAN)
            .partial_cmp(&(b as f32, 0.0))
            .map(|order| order as i8),
    );
    let v = [a, b, c, d];
    let (left, right) = v.split_at(a as usize % 5);
    log.put((left.cmp(right) as i8, left.max(right).len()));
    log.put([a, b].min([c, d]));
    // These tie often, which shows the one that is chosen.
    log.put([
        cmp::min_by_key(a, b, |x| x % 2),
        cmp::max_by_key(a, b, |x| x % 2),
    ]);
    log.put(cmp::min_by(first, second, |x, y| x.0.cmp(&y.0)));
    log.put(cmp::max_by(first, second, |x, y| x.0.cmp(&y.0)));
    log.put(v.into_iter().min_by_key(|&x| Reverse(x / 2)));
}

#[derive(DeviceType, Clone, Copy)]
#[repr(C)]
struct Header {
    scale: f16,
    codes: [u8; 2],
    offset: i32,
}

// The cases are about `transmute` itself.
#[allow(unnecessary_transmutes, forgetting_copy_types)]
#[device]
fn odds_and_ends([a, b, c, d]: [u32; 4], log: &mut Log) {
    let range = RangeInclusive::new(a, b);
    log.put(([*range.start(), *range.end()], range.clone().count()));
    log.put(range.into_inner());
    log.put(hint::select_unpredictable(
        a < b,
        convert::identity(c),
        hint::black_box(d),
    ));
    hint::cold_path();
    hint::spin_loop();
    mem::forget(a);
    log.put(bytemuck::cast::<_, [u16; 4]>([a << 12, !b]));
    log.put(bytemuck::cast::<f32, i32>(-(c as f32)));
    let bytes = bytemuck::cast::<_, [u8; 8]>([a * 0x0102_0304, !b]);
    log.put(bytemuck::pod_read_unaligned::<[u16; 2]>(
        &bytes[c as usize % 4..][..4],
    ));
    // SAFETY: the samples are small, and any bits are a value of each of these types.
    unsafe {
        hint::assert_unchecked(a < 100);
        log.put(mem::zeroed::<(f32, [u8; 2])>());
        log.put(mem::transmute::<f32, u32>(a as f32));
        let header = mem::transmute::<[u32; 2], Header>([a * 0x0102_0304, !b]);
        log.put((header.scale, (header.codes, header.offset)));
        log.put(mem::transmute::<Header, u64>(header));
    }
}

agree_on_samples!(options, results, orders, odds_and_ends);
