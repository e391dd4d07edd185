//! The profile counts what can be worked out by hand.

use spirl::{
    prelude::*,
    simulator::{LineProfile, Options},
};
use spirl_test_support::devices;

#[kernel(workgroup = 32)]
fn transpose<const PITCH: usize>(x: &[f32], out: &mut [f32], largest: &[Atomic<f32>]) {
    let i = local_id().x;
    let tile = shared::<[[f32; PITCH]; 32]>();
    for row in 0..32 {
        tile[row][i] = x[row * 32 + i];
    }
    barrier();
    for row in 0..32 {
        let value = tile[i][row];
        out[i * 32 + row] = value;
    }
    if i % 2 == 0 {
        largest[0].fetch_max(tile[0][0], Ordering::Relaxed);
    }
}

#[kernel(subgroups = 1)]
fn load_tile<const PITCH: usize>(out: &mut [f16]) {
    let tile = shared::<[[f16; PITCH]; 16]>().as_flattened_mut();
    Matrix::<f16, MatAcc, 16, 16>::zero().store(tile, RowMajor(PITCH));
    subgroup::barrier();
    let loaded = Matrix::<f16, MatAcc, 16, 16>::load(tile, RowMajor(PITCH));
    loaded.store(&mut out[workgroup_id().x * 256..], RowMajor(16));
}

#[test]
fn lines_get_their_costs() {
    let device = Device::simulator(Options::new(Target::h100()).threads(3));
    let x = device.zeros(1024).unwrap();
    let mut out = device.zeros(1024).unwrap();
    let mut largest = device.zeros(1).unwrap();
    let plain = device
        .profile(|| transpose::launch::<32>(&device, Grid::groups(1), &x, &mut out, &mut largest))
        .unwrap();
    let padded = device
        .profile(|| transpose::launch::<33>(&device, Grid::groups(1), &x, &mut out, &mut largest))
        .unwrap();
    println!("{plain}");
    let line = |profile: &spirl::simulator::Profile, text| -> LineProfile {
        profile
            .lines()
            .find(|line| line.text.starts_with(text))
            .unwrap()
            .clone()
    };
    let passes = |line: LineProfile| (line.bank_passes, line.bank_conflicts);
    assert_eq!(
        [&plain, &padded].map(|profile| passes(line(profile, "let value"))),
        [(1024, 992), (32, 0)]
    );
    let copy = line(&plain, "tile[row][i]");
    assert_eq!(copy.sectors, 128);
    assert_eq!(copy.uncoalesced_sectors, 0);
    assert_eq!(copy.bank_conflicts, 0);
    assert_eq!(copy.bounds_checks, 1);
    let store = line(&plain, "out[");
    assert_eq!(store.sectors, 1024);
    assert_eq!(store.uncoalesced_sectors, 896);
    assert_eq!(store.bounds_checks, 1);
    let branch = line(&plain, "if i % 2");
    assert_eq!(branch.branches, 1);
    assert_eq!(branch.divergent_branches, 1);
    assert_eq!(line(&plain, "largest[0]").emulated.len(), 1);
    super::assert_in_manual(&plain);

    let mut out = device.zeros(256 * 4000).unwrap();
    let plain = device
        .profile(|| load_tile::launch::<64>(&device, Grid::groups(4000), &mut out))
        .unwrap();
    let padded = device
        .profile(|| load_tile::launch::<72>(&device, Grid::groups(1), &mut out))
        .unwrap();
    assert_eq!(
        [&plain, &padded].map(|profile| passes(line(profile, "let loaded"))),
        [(32 * 4000, 28 * 4000), (4, 0)]
    );
}

#[test]
fn only_a_simulator_has_one() {
    for device in devices() {
        assert_eq!(
            device.profile(|| Ok(())).is_ok(),
            device.info().kind == spirl::DeviceKind::Simulator
        );
    }
}
