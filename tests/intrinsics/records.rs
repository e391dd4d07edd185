//! Atomics that are fields of structs.

use std::sync::atomic::Ordering::Relaxed;

use spirl::prelude::*;
use spirl_test_support::*;

#[derive(DeviceType, bytemuck::Zeroable)]
struct Bin {
    tag: u8,
    energy: Atomic<f64>,
    counts: [Atomic<u32>; 3],
    peaks: [Atomic<u64>; 2],
}

#[derive(DeviceType, bytemuck::Zeroable)]
struct Tally {
    total: Atomic<u64>,
    bins: [Bin; 4],
    scale: f32,
    mass: Atomic<f32>,
}

#[kernel(workgroup = 64)]
fn tally(out: &mut [[f64; 6]]) {
    let i = local_id().x;
    let tally = shared::<Tally>();
    if i < 4 {
        tally.bins[i] = Bin {
            tag: 10 + i as u8,
            energy: Atomic::new(0.0),
            counts: [Atomic::new(0), Atomic::new(1), Atomic::new(2)],
            peaks: [Atomic::new(0), Atomic::new(0)],
        };
    } else if i == 4 {
        tally.total.store(1 << 40, Relaxed);
        tally.mass.store(0.0, Relaxed);
        tally.scale = 0.25;
    }
    barrier();
    let bin = &tally.bins[i % 4];
    bin.energy.fetch_add(i as f64 * 0.5, Relaxed);
    bin.counts[i % 3].fetch_add(bin.tag.into(), Relaxed);
    bin.peaks[i / 32].fetch_max(i as u64, Relaxed);
    tally.total.fetch_add(1, Relaxed);
    tally.mass.fetch_add(tally.scale, Relaxed);
    barrier();
    if i == 0 {
        let [first, .., last] = &mut tally.bins;
        std::mem::swap(first, last);
    }
    barrier();
    let bin = &tally.bins[i % 4];
    out[i] = [
        bin.tag.into(),
        bin.energy.load(Relaxed),
        bin.counts[i % 3].load(Relaxed).into(),
        bin.peaks[i / 32].load(Relaxed) as f64,
        tally.total.load(Relaxed) as f64,
        tally.mass.load(Relaxed).into(),
    ];
}

#[test]
fn workgroup_memory_mixes_atomics_of_every_width_with_plain_fields() {
    let expected = |i: usize| {
        let bin = [3, 1, 2, 0][i % 4];
        let members = || (0..64).filter(move |other| other % 4 == bin);
        let counted = members().filter(|other| other % 3 == i % 3).count();
        let peak = members().filter(|other| other / 32 == i / 32).max();
        [
            (10 + bin) as f64,
            members().sum::<usize>() as f64 * 0.5,
            (i % 3 + counted * (10 + bin)) as f64,
            peak.unwrap() as f64,
            ((1u64 << 40) + 64) as f64,
            16.0,
        ]
    };
    on_every_pipeline(|device| {
        let mut out = device.zeros(64).unwrap();
        tally::launch(device, Grid::groups(1), &mut out).unwrap();
        assert_eq!(out.read().unwrap(), Vec::from_iter((0..64).map(expected)));
    });
}

/// Its atomics are all inside another struct.
#[derive(DeviceType)]
#[spirl(atomics)]
struct Pair {
    weight: i16,
    bins: [Bin; 2],
}

#[device]
fn record(i: usize, pairs: &[Pair]) {
    let pair = &pairs[i % 3];
    let bin = &pair.bins[i % 2];
    bin.energy.fetch_add(pair.weight.into(), Relaxed);
    bin.counts[i % 3].fetch_add(bin.tag.into(), Relaxed);
    bin.peaks[1].fetch_max(i as u64 * (1 << 33), Relaxed);
}

#[kernel(workgroup = 32)]
fn record_all(pairs: &[Pair]) {
    record(global_id().x, pairs);
}

#[test]
fn a_buffer_holds_structs_with_atomic_fields() {
    let bin = |tag: u8| Bin {
        tag,
        energy: Atomic::new(0.25),
        counts: [5, 6, 7].map(Atomic::new),
        peaks: [u64::MAX, 0].map(Atomic::new),
    };
    let fresh = || {
        [-3, 4, 5].map(|weight| Pair {
            weight,
            bins: [bin(200), bin(9)],
        })
    };
    let show = |pairs: &[Pair]| {
        let bins = pairs.iter().flat_map(|pair| &pair.bins);
        let weights: Vec<_> = pairs.iter().map(|pair| pair.weight).collect();
        let bins = bins.map(|bin| (bin.tag, &bin.energy, &bin.counts, &bin.peaks));
        format!("{weights:?} {:?}", Vec::from_iter(bins))
    };
    let expected = fresh();
    for i in (0..96).chain(0..96) {
        record(i, &expected);
    }
    on_every_pipeline(|device| {
        let mut pairs = device.upload(&fresh()).unwrap();
        record_all::launch(device, Grid::threads(96), &pairs).unwrap();
        let argument = spirl::Argument::slice_mut(&mut pairs);
        let erased = record_all::erased();
        erased
            .launch(device, Grid::threads(96), [argument])
            .unwrap();
        assert_eq!(show(&pairs.read().unwrap()), show(&expected));
        pairs.write(&fresh()).unwrap();
        assert_eq!(show(&pairs.read().unwrap()), show(&fresh()));
    });
}
