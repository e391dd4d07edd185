//! Every cast between scalar types, and the lossless conversions of `From`.

use spirl::prelude::*;

use super::oracle::Log;

macro_rules! casts {
    ($($name:ident: $ty:ty),*) => {$(
        #[device]
        fn $name(x: $ty, log: &mut Log) {
            log.put(((x as u8, x as u16), (x as u32, x as u64)));
            log.put(((x as i8, x as i16), (x as i32, x as i64)));
            log.put(((x as usize, x as isize), (x as f32, x as f64)));
        }
    )*};
}

casts!(from_u8: u8, from_u16: u16, from_u32: u32, from_u64: u64, from_usize: usize, from_f32: f32);
casts!(from_i8: i8, from_i16: i16, from_i32: i32, from_i64: i64, from_isize: isize, from_f64: f64);

#[device]
fn from_integers(x: u64, log: &mut Log) {
    from_u8(x as u8, log);
    from_u16(x as u16, log);
    from_u32(x as u32, log);
    from_u64(x, log);
    from_usize(x as usize, log);
    from_i8(x as i8, log);
    from_i16(x as i16, log);
    from_i32(x as i32, log);
    from_i64(x as i64, log);
    from_isize(x as isize, log);
    let odd = x & 1 == 1;
    log.put(((odd as u8, odd as u16), (odd as u32, odd as u64)));
    log.put(((odd as i8, odd as i16), (odd as i32, odd as i64)));
    log.put((
        (odd as usize, odd as isize),
        (f32::from(odd), f64::from(odd)),
    ));
    log.put((
        (u64::from(x as u8), i64::from(x as i16)),
        (f32::from(x as i8), f64::from(x as u32)),
    ));
    let (wide, float): (i32, f64) = ((x as u16).into(), (x as i32).into());
    log.put((wide, float));
}

#[test]
fn integers_and_bools() {
    let edges = [0, 7, 8, 15, 16, 24, 31, 32, 53, 63].map(|bit| 1u64 << bit);
    let mut inputs: Vec<u64> = edges
        .iter()
        .flat_map(|&edge| [edge - 1, edge, edge + 1, edge.wrapping_neg()])
        .collect();
    // Ties, and a value that would become one if it were rounded twice.
    inputs.extend([
        (1 << 24) + 3,
        (1 << 53) + 3,
        (1 << 60) + (1 << 36) + 1,
        0x9e37_79b9_7f4a_7c15,
    ]);
    agree!(from_integers, u64, inputs);
}

#[device]
fn from_floats(x: f64, log: &mut Log) {
    let single = x as f32;
    from_f64(x, log);
    from_f32(single, log);
    let (half, brain) = (f16::from_f32(single), bf16::from_f32(single));
    log.put(((half, half.to_f32()), (half.to_f64(), f32::from(half))));
    log.put(((brain, brain.to_f32()), (brain.to_f64(), f64::from(brain))));
    log.put((f16::from_f64(half.to_f64()), bf16::from_f64(brain.to_f64())));
    log.put((
        f32::from_bits(single.to_bits()),
        f64::from_le_bytes(x.to_le_bytes()),
    ));
    log.put((
        f16::from_bits(half.to_bits()),
        bf16::from_be_bytes(brain.to_be_bytes()),
    ));
}

#[test]
fn floats() {
    let edges = [0, 7, 8, 15, 16, 31, 32, 63, 64].map(|bit| 2f64.powi(bit));
    let near = |edge: f64| {
        [
            edge,
            edge.next_down(),
            (edge as f32).next_down().into(),
            edge + 1.0,
        ]
    };
    let others = [
        0.0,
        0.1,
        2.5,
        65_520.0,
        1.0 + 3.0 / 2048.0,
        1e30,
        1e300,
        f64::INFINITY,
        f64::NAN,
    ];
    let inputs: Vec<f64> = edges
        .into_iter()
        .flat_map(near)
        .chain(others)
        .flat_map(|x| [x, -x])
        .collect();
    agree!(from_floats, f64, inputs);
}

#[derive(DeviceType, Clone, Copy)]
enum Level {
    Low = -2,
    Middle,
    High = 300,
}

#[device]
fn literals_and_enums([a, ..]: [u32; 4], log: &mut Log) {
    let level = [Level::Low, Level::Middle, Level::High][a as usize % 3];
    log.put((
        (level as i32, level as u8),
        (level as u64, Level::High as usize),
    ));
    log.put((
        (-1i32 as u32, 300.7 as u8),
        (b'a' as u32 + a, u64::MAX as f32),
    ));
    let inferred: u16 = a as _;
    log.put((inferred, size_of::<[u16; 3]>()));
}

agree_on_samples!(literals_and_enums);

/// A macro hands over `$method` with a span of its own, which must not split the call.
#[test]
fn a_macro_may_name_the_method() {
    macro_rules! call {
        ($($method:ident)*) => {
            #[kernel(workgroup = 1)]
            fn each(x: u32, out: &mut [u32]) {
                out.copy_from_slice(&[$(x.$method()),*]);
            }
        };
    }
    call!(count_ones leading_zeros);
    spirl_test_support::on_every_pipeline(|device| {
        let mut out = device.zeros(2).unwrap();
        each::launch(device, Grid::groups(1), 0xf0, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), [4, 24]);
    });
}
