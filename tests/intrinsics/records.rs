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
