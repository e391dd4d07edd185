//! Collectives in workgroups whose shape does not suit the subgroups.

use spirl::{Error, combine::Combine, prelude::*};
use spirl_test_support::*;

/// Composes maps `x -> a * x + b`, which is not commutative.
#[derive(DeviceType, Clone, Copy)]
struct Chain;

#[device]
impl Combine<[u32; 2]> for Chain {
    fn identity(self) -> [u32; 2] {
        [1, 0]
    }

    fn combine(self, earlier: [u32; 2], later: [u32; 2]) -> [u32; 2] {
        let offset = later[0].wrapping_mul(earlier[1]).wrapping_add(later[1]);
        [later[0].wrapping_mul(earlier[0]), offset]
    }
}

#[kernel(workgroup = [size[0], size[1], size[2]])]
fn together(#[comptime] size: [usize; 3], rounds: usize, out: &mut [[u32; 8]]) {
    let id = local_id();
    let linear = (id.z * size[1] + id.y) * size[0] + id.x;
    let last = size[0] * size[1] * size[2] - 1;
    let i = workgroup::index() as u32;
    let scan = workgroup::scan([2 * i + 3, i], Chain);
    let mut looped = 0;
    for round in 0..rounds {
        looped += workgroup::broadcast(linear + round, round.min(last));
        looped += workgroup::sum(linear + round);
    }
    let votes = workgroup::any(linear == last) as u32
        + 2 * workgroup::any(linear > last) as u32
        + 4 * workgroup::all(linear <= last) as u32
        + 8 * workgroup::all(linear < last) as u32;
    let place = (id.x + 1000 * id.y + 1_000_000 * id.z) as u32;
    let corner = workgroup::broadcast(place, last);
    let [exclusive, inclusive, total] = [scan.exclusive[1], scan.inclusive[1], scan.total[1]];
    out[linear] = [
        i,
        exclusive,
        inclusive,
        total,
        looped as u32,
        votes,
        place,
        corner,
    ];
}

#[test]
fn a_workgroup_of_any_shape_reduces_scans_votes_and_broadcasts() {
    let up_to = |end: u32| {
        let maps = (0..end).map(|i| [2 * i + 3, i]);
        maps.fold(Chain.identity(), |a, b| Chain.combine(a, b))[1]
    };
    on_every_pipeline(|device| {
        for size in [[16, 16, 1], [2, 4, 4], [5, 3, 2], [1, 1, 1], [1000, 1, 1]] {
            let [x, y, z] = size.map(|extent| extent as u32);
            let count = x * y * z;
            let place = |at: u32| at % x + 1000 * (at / x % y) + 1_000_000 * (at / (x * y));
            let round = |r: u32| r.min(count - 1) + r + (0..count).map(|at| at + r).sum::<u32>();
            let mut out = device.zeros(count as usize).unwrap();
            together::launch(device, Grid::groups(1), size, 3, &mut out).unwrap();
            let mut indices = Vec::new();
            for (at, row) in (0..).zip(out.read().unwrap()) {
                let i = row[0];
                let scan = [up_to(i), up_to(i + 1), up_to(count)];
                let rest = [(0..3).map(round).sum(), 5, place(at), place(count - 1)];
                assert_eq!(row[1..], [&scan[..], &rest].concat(), "{size:?} at {at}");
                indices.push(i);
            }
            indices.sort_unstable();
            assert!(indices.into_iter().eq(0..count), "{size:?}");
        }
    });
}

#[test]
fn a_workgroup_reduces_on_every_named_target() {
    for target in Target::presets() {
        for size in [[16, 16, 1], [5, 3, 2]] {
            validate(&together::compile(&target, size).unwrap());
        }
    }
}

#[test]
fn a_broadcast_from_no_invocation_is_a_fault() {
    #[kernel(workgroup = [3, 2])]
    fn stray(source: usize, out: &mut [usize]) {
        out[workgroup::index()] = workgroup::broadcast(local_id().y, source);
    }

    on_every_device(|device| {
        stray::launch(device, Grid::groups(1), 6, &mut device.zeros(6).unwrap()).unwrap();
        let Err(Error::Fault(fault)) = device.sync() else {
            panic!("there is no fault");
        };
        assert!(fault.to_string().contains("no such invocation"), "{fault}");
    });
}

/// What each invocation brings to `match_any`. Some bring a NaN.
#[device]
fn key(at: usize) -> (u32, f32) {
    let level = if at % 7 == 0 { f32::NAN } else { 1.0 };
    ((at * at % 5) as u32, level)
}

#[kernel(workgroup = [size[0], size[1], size[2]])]
fn among_lanes(#[comptime] size: [usize; 3], out: &mut [[u32; 7]]) {
    let at = local_id().y * size[0] + local_id().x;
    let [a, b, c, d] = subgroup::match_any(key(at)).words();
    let sum = subgroup::sum(at as u32);
    out[at] = [
        subgroup::id() as u32,
        subgroup::lane() as u32,
        sum,
        a,
        b,
        c,
        d,
    ];
}

#[test]
fn subgroups_work_in_rows_of_any_length_and_when_the_last_is_short() {
    let test = |device: &Device| {
        for size in [[6, 16, 1], [7, 7, 1], [512, 1, 1]] {
            let mut out = device.zeros(size[0] * size[1]).unwrap();
            among_lanes::launch(device, Grid::groups(1), size, &mut out).unwrap();
            let out = out.read().unwrap();
            for (at, row) in out.iter().enumerate() {
                let mut sum = 0;
                let mut peers = 0u128;
                for other in (0..out.len()).filter(|&other| out[other][0] == row[0]) {
                    sum += other as u32;
                    peers |= u128::from(other == at || key(other) == key(at)) << out[other][1];
                }
                let words = [0, 1, 2, 3].map(|word| (peers >> (32 * word)) as u32);
                assert_eq!((row[2], &row[3..]), (sum, &words[..]), "{size:?} at {at}");
            }
        }
    };
    on_every_pipeline(test);
    on([Device::simulator(Target::h100().portable())], test);
}
