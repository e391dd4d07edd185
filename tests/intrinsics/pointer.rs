//! Address spaces and addresses.

use spirl::{
    pointer::{self, Space},
    prelude::*,
};
use spirl_test_support::*;

use super::hardware::{clocks, ids};

const NONE: u64 = u64::MAX;

/// Invocation `i` holds a reference to the first buffer, workgroup memory, a local, the second
/// buffer, or a constant.
#[kernel(workgroup = 5)]
#[allow(unsafe_code)]
fn spaces(first: &[u32], second: &mut [u32], out: &mut [[u64; 7]]) {
    let i = local_id().x;
    let tile = shared::<[u32; 2]>();
    let mut local = [30, 31];
    if i == 1 {
        *tile = [20, 21];
    }
    let chosen: &[u32] = match i {
        0 => first,
        1 => tile,
        2 => &local,
        3 => second,
        _ => &[50, 51],
    };
    let read = |space| pointer::cast(&chosen[1], space).map_or(NONE, |x| *x as u64);
    let global = read(Space::Global);
    let workgroup = read(Space::Workgroup);
    let private = read(Space::Private);
    let space = pointer::space(chosen);
    let distance = pointer::address(&chosen[1]).zip(pointer::address(chosen));
    // SAFETY: that is the space that it is in.
    let unchecked = unsafe { pointer::cast_unchecked(chosen, space)[0] };

    let written = match i {
        1 => &mut tile[0],
        3 => &mut second[0],
        _ => &mut local[0],
    };
    if let Some(global) = pointer::cast_mut(&mut *written, Space::Global) {
        *global += 100;
    } else if pointer::space(&*written) == Space::Private {
        // SAFETY: it has just been tested.
        unsafe { *pointer::cast_unchecked_mut(&mut *written, Space::Private) += 200 };
    }
    let distance = distance.map_or(NONE, |(end, start)| (end - start) as u64);
    out[i] = [
        space as u64,
        global,
        workgroup,
        private,
        distance,
        unchecked.into(),
        (*written).into(),
    ];
}

#[test]
fn a_reference_chosen_at_run_time_knows_its_space() {
    on_every_device(|device| {
        let first = device.upload(&[10, 11]).unwrap();
        let mut second = device.upload(&[40, 41]).unwrap();
        let mut out = device.zeros(5).unwrap();
        spaces::launch(device, Grid::threads(5), &first, &mut second, &mut out).unwrap();
        let expected = [
            [0, 11, NONE, NONE, 4, 10, 230],
            [1, NONE, 21, NONE, 4, 20, 20],
            [2, NONE, NONE, 31, NONE, 30, 230],
            [0, 41, NONE, NONE, 4, 40, 140],
            [2, NONE, NONE, 51, NONE, 50, 230],
        ];
        assert_eq!(out.read().unwrap(), expected);
    });
}

#[kernel(workgroup = 1)]
fn addresses(whole: &[u16], part: &[u16], other: &[u16], out: &mut [Vector<usize, 8>]) {
    let bytes = shared::<[u8; 20]>();
    let words = shared::<[u32; 4]>();
    let copy = whole[0];
    let all = [
        pointer::address(whole),
        pointer::address(part),
        pointer::address(other),
        pointer::address(&bytes[3]),
        pointer::address(&words[1]),
        pointer::address(&copy),
        pointer::address(&whole),
        pointer::address(&whole[7]),
    ];
    out[0] = Vector::from_array(all.map(|address| address.unwrap_or(usize::MAX)));
}

#[test]
fn addresses_follow_the_layout() {
    on_every_device(|device| {
        let whole = device.zeros(8).unwrap();
        let other = device.zeros(8).unwrap();
        let mut out = device.zeros(1).unwrap();
        addresses::launch(
            device,
            Grid::threads(1),
            &whole,
            &whole.slice(3..).unwrap(),
            &other,
            &mut out,
        )
        .unwrap();
        let [start, part, other, rest @ ..] = out.read().unwrap()[0].to_array();
        assert!(start != 0 && start % 16 == 0);
        assert_eq!(part, start + 6);
        assert!(other.abs_diff(start) >= 16);
        assert_eq!(rest, [3, 36, usize::MAX, usize::MAX, start + 14]);
    });
}

#[kernel(workgroup = 1)]
fn folded(x: &[u32], out: &mut [u32]) {
    for to in out {
        *to = match (pointer::cast(x, Space::Workgroup), pointer::space(&*to)) {
            (None, Space::Global) => 1,
            _ => panic!("the spaces are known"),
        };
    }
}

#[test]
fn known_spaces_leave_no_code() {
    let module = folded::compile(&Target::vulkan()).unwrap();
    assert!(module.layout().fault_record.is_none(), "{}", module.ir());
}

/// With the clocks and the hardware ids, which are as few instructions.
#[test]
fn snapshot_of_the_encodings() {
    let modules = [
        clocks::compile(&Target::h100()),
        clocks::compile(&Target::bmg()),
        addresses::compile(&Target::bmg()),
        ids::compile(&Target::fpga()),
    ];
    let text = modules.map(Result::unwrap).map(|module| {
        validate(&module);
        let lines = encodings(&module, &["Clock", "_clock", "PtrToU", "INTEL"]);
        format!(
            "# {} on {}\n{lines}",
            module.ir().name,
            module.target().name
        )
    });
    insta::assert_snapshot!(text.concat());
}

#[test]
fn intels_compilers_take_them() {
    ocloc_on_each(clocks::compile);
    ocloc_on_each(spaces::compile);
    ocloc_on_each(addresses::compile);
    translate(&ids::compile(&Target::fpga()).unwrap());
}
