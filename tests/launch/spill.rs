//! Arguments that a device has no room to pass directly.

use spirl::{Error, Recorder, prelude::*};
use spirl_test_support::*;

/// More numbers than any device takes directly.
#[derive(DeviceType, Clone, Copy)]
struct Table {
    narrow: [u32; 251],
    wide: [u64; 20],
}

#[device]
fn mix(table: Table, x: u64) -> u64 {
    let narrow = table.narrow[x as usize % 251];
    table.wide[x as usize % 20] + u64::from(narrow)
}

#[kernel(workgroup = 64)]
fn look_up(table: Table, y: &mut [u64]) {
    let i = global_id().x;
    y[i] += mix(table, i as u64);
}

fn table(seed: u64) -> Table {
    let mut random = fastrand::Rng::with_seed(seed);
    Table {
        narrow: std::array::from_fn(|_| random.u32(..)),
        wide: std::array::from_fn(|_| random.u64(..1 << 56) | 1 << 40),
    }
}

#[test]
fn each_launch_and_replay_sees_its_own_values() {
    // A grid that is cut has words of its own, which differ from slab to slab.
    let narrow = |mut target: Target| {
        target.limits.workgroup_count = [3, 1, 1];
        target.limits.argument_bytes = target.limits.argument_bytes.min(2048);
        target
    };
    let grid = Grid::threads(256);
    let recorded = [100, 101];
    // There are more tables than a module keeps, and some come back.
    let launched = [0, 1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 0];
    let seeds = || launched.iter().chain(&recorded).chain(&recorded);
    let tables: Vec<_> = seeds().map(|&seed| table(seed)).collect();
    let sum = |i| tables.iter().map(|&table| mix(table, i)).sum::<u64>();
    let expected: Vec<_> = (0..256).map(sum).collect();
    on(
        pipelines().iter().map(|device| device.retarget(narrow)),
        |device| {
            let mut y = device.zeros(256).unwrap();
            let recorder = Recorder::new(device);
            for seed in recorded {
                look_up::launch(&recorder, grid, table(seed), &mut y).unwrap();
            }
            let recording = recorder.finish().unwrap();
            recording.replay().unwrap();
            for seed in launched {
                look_up::launch(device, grid, table(seed), &mut y).unwrap();
            }
            recording.replay().unwrap();
            assert_eq!(y.read().unwrap(), expected);

            look_up::launch(device, Grid::threads(257), table(0), &mut y).unwrap();
            assert!(matches!(device.sync(), Err(Error::Fault(_))));
        },
    );
}

#[kernel(workgroup = 1)]
fn weigh(terms: [&u32; 260], total: &mut u32) {
    #[unroll]
    for i in 0..260 {
        *total += *terms[i] * i as u32;
    }
}

#[test]
fn addresses_spill_too() {
    on_every_pipeline(|device| {
        let terms: [_; 260] = std::array::from_fn(|i| device.upload(&[i as u32 + 1]).unwrap());
        let mut total = device.zeros(1).unwrap();
        let terms = terms.each_ref().map(|term| term as _);
        weigh::launch(device, Grid::threads(1), terms, &mut total).unwrap();
        let expected: u32 = (0..260).map(|i| (i + 1) * i).sum();
        assert_eq!(total.read().unwrap(), [expected]);
    });
}

#[test]
fn the_reflection_places_every_word_once() {
    let reflect = |target| {
        let module = look_up::compile(&target).unwrap();
        validate(&module);
        serde_json::from_str::<serde_json::Value>(&module.reflection().unwrap()).unwrap()
    };
    // Behind a descriptor, the block itself is a buffer.
    assert_eq!(reflect(Target::wgpu())["version"], 1);

    let json = reflect(Target::vulkan());
    assert_eq!(json["version"], 2);
    assert_eq!(json["argument_bytes"], 128);
    let fields = json["parameters"][0]["fields"].as_array().unwrap();
    let slice = &json["parameters"][1];
    let words = fields.iter().chain([&slice["address"], &slice["length"]]);
    let number = |value: &serde_json::Value| value.as_u64().unwrap();
    let mut spilled: Vec<_> = words
        .filter(|word| word["spilled"] == true)
        .map(|word| (number(&word["offset"]), number(&word["size"])))
        .collect();
    spilled.sort_unstable();
    let end = spilled.iter().fold(0, |end, &(offset, size)| {
        assert_eq!(offset, end);
        offset + size
    });
    assert_eq!(json["spill"]["bytes"], end);
    // The block also holds the addresses of the spill and of the fault record, and a base.
    assert_eq!(end + 128, 251 * 4 + 20 * 8 + 16 + 20);
}
