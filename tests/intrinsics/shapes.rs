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

/// What an invocation learns of its subgroup.
#[derive(DeviceType, Clone, Copy, Pod, bytemuck::Zeroable, Debug, PartialEq)]
#[repr(C)]
struct Seen {
    id: u32,
    lane: u32,
    width: u32,
    sum: u32,
    next: u32,
    any: u32,
    all: u32,
}

#[device]
fn look_around(at: usize) -> Seen {
    Seen {
        id: subgroup::id() as u32,
        lane: subgroup::lane() as u32,
        width: subgroup::size() as u32,
        sum: subgroup::sum(at as u32),
        next: subgroup::shuffle(at as u32, subgroup::lane() + 1),
        any: subgroup::any(at % 11 == 0) as u32,
        all: subgroup::all(at % 13 != 0) as u32,
    }
}

/// Checks that the invocations make full subgroups that keep to themselves, and gives their width.
fn check_subgroups(seen: &[Seen]) -> usize {
    let width = seen[0].width;
    for own in seen {
        let members = || (0u32..).zip(seen).filter(|(_, other)| other.id == own.id);
        assert_eq!(members().count(), width as usize);
        let next = members().find(|(_, other)| other.lane == (own.lane + 1) % width);
        let expected = Seen {
            width,
            sum: members().map(|(at, _)| at).sum(),
            next: next.unwrap().0,
            any: members().any(|(at, _)| at % 11 == 0).into(),
            all: members().all(|(at, _)| at % 13 != 0).into(),
            ..*own
        };
        assert_eq!(*own, expected);
    }
    width as usize
}

const SIDE: usize = 8;

/// Subgroup `n` adds up `n % 3` squares of its own matrix, so neighbours take different paths.
#[kernel(workgroup = [size[0], size[1], size[2]])]
fn squares(#[comptime] size: [usize; 3], x: &[f16], y: &mut [f32], seen: &mut [Seen]) {
    let start = subgroup::id() * SIDE * SIDE;
    let mut sum = Matrix::<f32, MatAcc, SIDE, SIDE>::zero();
    for _ in 0..subgroup::id() % 3 {
        let left = Matrix::<f16, MatA, SIDE, SIDE>::load(&x[start..], RowMajor(SIDE));
        let right = Matrix::<f16, MatB, SIDE, SIDE>::load(&x[start..], RowMajor(SIDE));
        sum = left.mul_add(right, sum);
        subgroup::barrier();
    }
    sum.store(&mut y[start..], RowMajor(SIDE));
    let at = (local_id().z * size[1] + local_id().y) * size[0] + local_id().x;
    seen[at] = look_around(at);
}

/// The devices, also as if each had only its usual width.
fn with_one_width() -> impl Iterator<Item = Device> {
    let restrict = |mut target: Target| {
        target.subgroup_sizes = vec![target.subgroup_size];
        target
    };
    let restricted = devices().into_iter().map(move |it| it.retarget(restrict));
    pipelines().into_iter().chain(restricted)
}

#[test]
fn matrices_work_in_a_workgroup_that_the_devices_subgroups_do_not_divide() {
    on(with_one_width(), |device| {
        for size in [[4, 1, 1], [48, 1, 1], [6, 5, 2]] {
            let count: usize = size.iter().product();
            let x: Vec<_> = (0..count * SIDE * SIDE).map(|at| (at % 7) as f32).collect();
            let halves: Vec<_> = x.iter().copied().map(f16::from_f32).collect();
            let halves = device.upload(&halves).unwrap();
            let mut y = device.zeros(x.len()).unwrap();
            let mut seen = device.zeros(count).unwrap();
            squares::launch(device, Grid::groups(1), size, &halves, &mut y, &mut seen).unwrap();

            let width = check_subgroups(&seen.read().unwrap());
            let y = y.read().unwrap();
            for (at, &sum) in y[..count / width * SIDE * SIDE].iter().enumerate() {
                let id = at / (SIDE * SIDE);
                let own = &x[id * SIDE * SIDE..];
                let row = at / SIDE % SIDE;
                let terms = (0..SIDE).map(|k| own[row * SIDE + k] * own[k * SIDE + at % SIDE]);
                assert_eq!(sum, terms.sum::<f32>() * (id % 3) as f32, "{size:?}");
            }
        }
    });
}

#[kernel(workgroup = 20)]
fn blocks(x: &[u32], y: &mut [u32]) {
    let start = subgroup::id() * subgroup::size() * 2;
    let block: [u32; 2] = subgroup::block_load(&x[start..]);
    subgroup::block_store(&mut y[start..], block.map(|value| value + 1));
}

#[kernel(workgroup = 24)]
fn tile_product(x: &[f16], y: &mut [f32]) {
    let tile = Tile::<f16, 16, 16>::load(x, RowMajor(16));
    tile.mul_add(tile, Tile::<f32, 16, 16>::zero())
        .store(y, RowMajor(16));
}

#[test]
fn blocks_and_tiles_work_in_such_a_workgroup_too() {
    on(with_one_width(), |device| {
        let x = device.upload(&Vec::from_iter(0..40)).unwrap();
        let mut y = device.zeros(40).unwrap();
        blocks::launch(device, Grid::groups(1), &x, &mut y).unwrap();
        assert_eq!(y.read().unwrap(), Vec::from_iter(1..41));

        let element = |at: usize| (at % 7) as f32;
        let x = Vec::from_iter((0..256).map(element).map(f16::from_f32));
        let mut y = device.zeros(256).unwrap();
        tile_product::launch(device, Grid::groups(1), &device.upload(&x).unwrap(), &mut y).unwrap();
        for (at, sum) in y.read().unwrap().into_iter().enumerate() {
            let terms = (0..16).map(|k| element(at / 16 * 16 + k) * element(k * 16 + at % 16));
            assert_eq!(sum, terms.sum::<f32>());
        }
    });
}

#[kernel(workgroup = [8, 5], subgroup_size = 4)]
fn quads(seen: &mut [Seen]) {
    let at = local_id().y * 8 + local_id().x;
    seen[at] = look_around(at);
}

#[test]
fn a_kernel_may_demand_subgroups_that_are_narrower_than_the_devices() {
    on(with_one_width(), |device| {
        let mut seen = device.zeros(40).unwrap();
        quads::launch(device, Grid::groups(1), &mut seen).unwrap();
        assert_eq!(check_subgroups(&seen.read().unwrap()), 4);
    });
}

#[kernel(workgroup = [size[0], size[1], size[2]])]
fn places(#[comptime] size: [usize; 3], out: &mut [[usize; 3]]) {
    let id = global_id();
    out[(id.z * size[1] + id.y) * size[0] + id.x] = [id.x, id.y, id.z];
}

#[test]
fn an_axis_may_be_longer_than_the_device_allows() {
    let shallow = |mut target: Target| {
        target.limits.workgroup_size[2] = 64;
        target
    };
    on(devices().iter().map(|it| it.retarget(shallow)), |device| {
        let mut out = device.zeros(1200).unwrap();
        places::launch(device, Grid::groups([1, 1, 2]), [2, 3, 100], &mut out).unwrap();
        let expected = (0..1200).map(|at| [at % 2, at / 2 % 3, at / 6]);
        assert_eq!(out.read().unwrap(), Vec::from_iter(expected));
    });
}

#[test]
fn every_named_target_takes_the_shapes_that_the_simulator_takes() {
    // wgpu has no subgroups, and at most 256 invocations.
    let has_subgroups = |target: &Target| target.features.subgroup_operations;
    for target in Target::presets().into_iter().filter(has_subgroups) {
        for size in [[12, 1, 1], [3, 4, 85], [1, 1, 128]] {
            validate(&squares::compile(&target, size).unwrap());
        }
        validate(&blocks::compile(&target).unwrap());
        let error = squares::compile(&target, [3, 2, 1])
            .unwrap_err()
            .to_string();
        assert!(error.contains("not a multiple of 4"), "{error}");
    }
    validate(&places::compile(&Target::wgpu(), [1, 2, 128]).unwrap());
}
