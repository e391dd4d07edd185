//! `bool`s in buffers and in workgroup memory.

use bytemuck::{CheckedBitPattern, NoUninit};
use spirl::prelude::*;
use spirl_test_support::*;

#[derive(DeviceType, Clone, Copy, Debug, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(C)]
struct Cell {
    weight: u32,
    is_alive: bool,
    has_wall: bool,
    age: u16,
}

#[device]
fn advance(mut cell: Cell, is_fed: bool, is_mirror_fed: bool) -> Cell {
    cell.is_alive = cell.is_alive && is_fed || cell.has_wall;
    cell.has_wall = is_mirror_fed;
    cell
}

#[kernel(workgroup = 16)]
fn step(is_fed: &[bool], cells: &mut [Cell], has_changed: &mut [bool]) {
    let i = local_id().x;
    let mirrored = shared::<[[bool; 2]; 16]>();
    mirrored[15 - i] = [!is_fed[i], is_fed[i]];
    barrier();
    let was_alive = cells[i].is_alive;
    let [_, is_mirror_fed] = { mirrored[i] };
    cells[i] = advance(cells[i], is_fed[i], is_mirror_fed);
    has_changed[i] = cells[i].is_alive != was_alive;
}

#[test]
fn bools_alone_and_in_structs_match_the_host() {
    let mut random = fastrand::Rng::with_seed(1);
    // A kernel takes any byte but zero for `true`.
    let bytes = [(); 16].map(|()| random.u8(..) * u8::from(random.bool()));
    let before = [(); 16].map(|()| Cell {
        weight: random.u32(..),
        is_alive: random.bool(),
        has_wall: random.bool(),
        age: random.u16(..),
    });
    let after: Vec<_> = (0..16)
        .map(|i| advance(before[i], bytes[i] != 0, bytes[15 - i] != 0))
        .collect();
    let changes: Vec<_> = (0..16)
        .map(|i| before[i].is_alive != after[i].is_alive)
        .collect();
    on_every_pipeline(|device| {
        let bytes = device.upload(&bytes).unwrap();
        let is_fed = bytes.as_slice().cast::<bool>().unwrap();
        let mut cells = device.upload(&before).unwrap();
        let mut has_changed = device.zeros(16).unwrap();
        step::launch(
            device,
            Grid::groups(1),
            &is_fed,
            &mut cells,
            &mut has_changed,
        )
        .unwrap();
        assert_eq!(cells.read().unwrap(), after);
        assert_eq!(has_changed.read().unwrap(), changes);
        let error = is_fed.read().unwrap_err().to_string();
        assert!(error.contains("is not a valid `bool`"), "{error}");
    });
}

#[derive(DeviceType, Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(u8)]
#[allow(dead_code)]
enum Side {
    Left,
    Right,
}

#[kernel(workgroup = 1)]
fn turn(sides: &mut [Side]) {
    sides[0] = Side::Right;
}

#[test]
fn a_buffer_of_enums_is_refused() {
    let error = turn::compile(&Target::vulkan()).unwrap_err().to_string();
    assert!(error.contains("`sides` hold an enum"), "{error}");
}
