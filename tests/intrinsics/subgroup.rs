//! Subgroup operations, against loops over the lanes on the host.

use std::{fmt::Debug, ops::*};

use spirl::{Error, Number, combine::*, prelude::*, subgroup::*};
use spirl_test_support::*;

/// Every device natively and portably, and the simulator at the extreme widths. The test is given
/// the width.
fn at_every_width(test: impl Fn(&Device, usize)) {
    with_portable(Target::portable, test);
}

/// Like [`at_every_width`], but drivers keep their ballots, since a portable one in each reduction
/// is slow to compile.
fn with_and_without_arithmetic(test: impl Fn(&Device, usize)) {
    let without = |mut target: Target| {
        target
            .capabilities
            .remove(&spirl::Capability::GroupNonUniformArithmetic);
        target
    };
    with_portable(without, test);
}

/// Runs `test` on every device, both as it is and with its target changed by `portable`.
fn with_portable(portable: fn(Target) -> Target, test: impl Fn(&Device, usize)) {
    let test = |device: &Device| test(device, device.target().subgroup_size as usize);
    for device in devices() {
        on([device.retarget(portable), device], test);
    }
    let at = |width| simulator(|target| target.subgroup_size = width);
    on([at(4), at(128), at(128).retarget(Target::portable)], test);
}

pub fn one_group() -> Grid {
    Grid::groups([1, 1, 1])
}

/// When `parts` is set, the lanes part ways: the first, the last, and every third are left out.
#[device]
fn is_active(lane: usize, width: usize, parts: bool) -> bool {
    !parts || lane % 3 != 0 && lane != width - 1
}

fn active(width: usize, parts: bool) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..width).filter(move |&lane| is_active(lane, width, parts))
}

/// Only a device that reconverges maximally promises which lanes meet after they have parted.
fn partings(device: &Device) -> &'static [bool] {
    let is_promised = device.target().features.maximal_reconvergence
        || device.info().kind != spirl::DeviceKind::Gpu;
    if is_promised {
        &[false, true]
    } else {
        &[false]
    }
}

#[kernel(subgroups = 1)]
fn votes(parts: bool, from: usize, out: &mut [[u32; 13]]) {
    let lane = lane();
    let width = size();
    if is_active(lane, width, parts) {
        let set = ballot(lane >= from && lane % 5 != 1);
        let [a, b, c, d] = set.words();
        let [first, last] = [set.first(), set.last()].map(|lane| lane.unwrap_or(999) as u32);
        let [count, before, through] =
            [set.count(), set.count_before(), set.count_through()].map(|n| n as u32);
        let truths = any(lane >= from) as u32 + 2 * all(lane >= from) as u32 + 4 * elect() as u32;
        let held = set.contains(width - 1 - lane) as u32 + set.contains(128 + lane) as u32;
        out[lane] = [
            a,
            b,
            c,
            d,
            first,
            last,
            count,
            before,
            through,
            truths,
            held,
            broadcast_first(lane as u32),
            1,
        ];
    }
}

/// What [`votes`] should write in an active lane.
fn expected_votes(lane: usize, width: usize, parts: bool, from: usize) -> [u32; 13] {
    let lanes: Vec<_> = active(width, parts).collect();
    let set: Vec<_> = active(width, parts)
        .filter(|&it| it >= from && it % 5 != 1)
        .collect();
    let bits: u128 = set.iter().map(|it| 1 << it).sum();
    let word = |index: u32| (bits >> (32 * index)) as u32;
    let or_none = |lane: Option<&usize>| lane.map_or(999, |&it| it as u32);
    let count_below = |end: usize| set.iter().filter(|&&it| it < end).count() as u32;
    let any = lanes.iter().any(|&it| it >= from);
    let all = lanes.iter().all(|&it| it >= from);
    let leader = lanes[0];
    [
        word(0),
        word(1),
        word(2),
        word(3),
        or_none(set.first()),
        or_none(set.last()),
        set.len() as u32,
        count_below(lane),
        count_below(lane + 1),
        u32::from(any) + 2 * u32::from(all) + 4 * u32::from(lane == leader),
        set.contains(&(width - 1 - lane)).into(),
        leader as u32,
        1,
    ]
}

#[test]
fn votes_count_the_active_lanes() {
    at_every_width(|device, width| {
        for &parts in partings(device) {
            for from in [0, width / 2 + 1, width] {
                let mut expected = vec![[0; 13]; width];
                for lane in active(width, parts) {
                    expected[lane] = expected_votes(lane, width, parts, from);
                }
                let mut out = device.zeros(width).unwrap();
                votes::launch(device, one_group(), parts, from, &mut out).unwrap();
                assert_eq!(out.read().unwrap(), expected, "from {from}, parts {parts}");
            }
        }
    });
}

/// One of each kind of thing that a shuffle moves.
type Cargo = (
    bool,
    i8,
    f16,
    f32,
    i64,
    [u16; 3],
    Vector<u32, 4>,
    Option<u8>,
);

#[device]
fn cargo(n: u32) -> Cargo {
    let vector = Vector::from_array([n, 1, 2, n * 3]);
    let option = (n % 3 == 0).then_some(n as u8);
    (
        n % 2 == 1,
        !n as i8,
        f16::from_f32(n as f32),
        n as f32,
        !(n as i64) << 31,
        [n as u16, 7, !n as u16],
        vector,
        option,
    )
}

/// One number that depends on every part.
#[device]
fn checksum((a, b, c, d, e, f, g, h): Cargo) -> i64 {
    let [low, .., high] = g.to_array();
    let short = a as i64 + 2 * b as i64 + 5 * (c.to_f32() + d) as i64 + h.map_or(-1, |h| h as i64);
    short + e + (f[0] as i64 + f[1] as i64 + 3 * f[2] as i64) + 17 * (low + high) as i64
}

#[kernel(subgroups = 1)]
fn shuffles(by: usize, out: &mut [[i64; 8]]) {
    let n = lane() as u32;
    let short = n as u16;
    let long = (n as i64) << 32;
    out[lane()] = [
        checksum(shuffle(cargo(n), lane() * 3 + by)),
        broadcast(long, 2) >> 32,
        broadcast(short, by) as i64,
        shuffle_xor(long, by) >> 32,
        shuffle_up(short, by) as i64,
        shuffle_down(n as f32, by) as i64,
        shuffle_up_across(long - (1000 << 32), long, by) >> 32,
        shuffle_down_across((short, true), (short + 1000, false), by).0 as i64,
    ];
}

/// What [`shuffles`] should write in a lane.
fn expected_shuffles(lane: i64, width: i64, by: i64) -> [i64; 8] {
    let up = lane - by;
    let down = lane + by;
    let has_up = up >= 0;
    let has_down = down < width;
    [
        checksum(cargo(((lane * 3 + by) % width) as u32)),
        2,
        by % width,
        (lane ^ by) % width,
        if has_up { up } else { lane },
        if has_down { down } else { lane },
        if has_up { up } else { up + width - 1000 },
        if has_down { down } else { down - width + 1000 },
    ]
}

#[test]
fn shuffles_move_any_data() {
    at_every_width(|device, width| {
        let mut out = device.zeros(width).unwrap();
        for by in [0, 1, 3, width] {
            shuffles::launch(device, one_group(), by, &mut out).unwrap();
            let expected: Vec<_> = (0..width)
                .map(|lane| expected_shuffles(lane as i64, width as i64, by as i64))
                .collect();
            assert_eq!(out.read().unwrap(), expected, "by {by}");
        }
        shuffles::launch(device, one_group(), width + 1, &mut out).unwrap();
        let error = device.sync().unwrap_err().to_string();
        assert!(error.contains("past its two sources"), "{error}");
    });
}

/// The value reduced over the subgroup and over clusters of four, and scanned in both ways.
#[device]
fn spans<T: Copy, O: Combine<T>>(value: T, op: O) -> [T; 4] {
    [
        reduce(value, op),
        reduce_clusters::<4, _, _>(value, op),
        inclusive_scan(value, op),
        exclusive_scan(value, op),
    ]
}

/// What [`spans`] should give in one lane.
fn folds<T: Copy>(
    x: &[T],
    lane: usize,
    parts: bool,
    identity: T,
    op: impl Fn(T, T) -> T,
) -> [T; 4] {
    let ranges = [
        0..x.len(),
        lane / 4 * 4..lane / 4 * 4 + 4,
        0..lane + 1,
        0..lane,
    ];
    ranges.map(|range| {
        active(x.len(), parts)
            .filter(|it| range.contains(it))
            .map(|it| x[it])
            .fold(identity, &op)
    })
}

#[kernel(subgroups = 1)]
fn arithmetic<T: Number>(parts: bool, x: &[T], out: &mut [[[T; 4]; 4]]) {
    let value = x[lane()];
    if is_active(lane(), size(), parts) {
        out[lane()] = [
            spans(value, Sum),
            spans(value, Product),
            spans(value, Min),
            spans(value, Max),
        ];
    }
}

/// `all` is the range of the type. No sum or product of the inputs rounds or overflows, even in
/// `i8`.
fn check_arithmetic<T>(device: &Device, width: usize, from: fn(i8) -> T, all: RangeInclusive<T>)
where
    T: Number + Debug + Add<Output = T> + Mul<Output = T>,
{
    let (least, greatest) = all.into_inner();
    let input = |lane: usize| {
        let size = if lane == 2 || lane == width / 2 { 3 } else { 1 };
        let is_negative = least < from(0) && lane / 2 % 2 == 1;
        from(if is_negative { -size } else { size })
    };
    let x: Vec<_> = (0..width).map(input).collect();
    for &parts in partings(device) {
        let mut out = device.zeros(width).unwrap();
        arithmetic::launch(
            device,
            one_group(),
            parts,
            &device.upload(&x).unwrap(),
            &mut out,
        )
        .unwrap();
        let out = out.read().unwrap();
        for lane in active(width, parts) {
            let expected = [
                folds(&x, lane, parts, from(0), T::add),
                folds(&x, lane, parts, from(1), T::mul),
                folds(&x, lane, parts, greatest, |a, b| if b < a { b } else { a }),
                folds(&x, lane, parts, least, |a, b| if b > a { b } else { a }),
            ];
            assert_eq!(out[lane], expected, "lane {lane}, parts {parts}");
        }
    }
}

#[test]
fn arithmetic_reduces_and_scans() {
    with_and_without_arithmetic(|device, width| {
        check_arithmetic(device, width, |n| n, i8::MIN..=i8::MAX);
        check_arithmetic(device, width, f32::from, f32::NEG_INFINITY..=f32::INFINITY);
    });
    on_every_device(|device| {
        let width = device.target().subgroup_size as usize;
        check_arithmetic(device, width, |n| n as u32, 0..=u32::MAX);
        check_arithmetic(device, width, i64::from, i64::MIN..=i64::MAX);
        check_arithmetic(device, width, f16::from, f16::NEG_INFINITY..=f16::INFINITY);
        if device.target().features.float64 {
            check_arithmetic(device, width, f64::from, f64::NEG_INFINITY..=f64::INFINITY);
        }
    });
}

/// Composes the maps `x * a + b`, which do not commute.
#[derive(DeviceType, Clone, Copy)]
pub struct Compose;

#[device]
impl Combine<[u32; 2]> for Compose {
    fn identity(self) -> [u32; 2] {
        [1, 0]
    }

    fn combine(self, [a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
        [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
    }
}

#[kernel(subgroups = 1)]
fn others(parts: bool, x: &[u32], out: &mut [[[u32; 4]; 8]]) {
    let value = x[lane()];
    if is_active(lane(), size(), parts) {
        let of_bools = [
            spans(value & 3 != 0, And),
            spans(value & 3 == 0, Or),
            spans(value & 1 == 0, Xor),
        ];
        let [a, b, c] = of_bools.map(|truths| truths.map(|truth| truth as u32));
        let composed = spans([value | 1, value], Compose);
        let float = if lane() == 2 { f32::NAN } else { lane() as f32 };
        let ends = [
            min(float) as u32,
            max(float) as u32,
            sum(1),
            subgroup::product(if lane() < 3 { 2 } else { 1 }),
        ];
        out[lane()] = [
            spans(value, And),
            spans(value, Or),
            spans(value, Xor),
            a,
            b,
            c,
            composed.map(|it| it[1]),
            ends,
        ];
    }
}

#[test]
fn bits_truths_and_an_operation_of_ones_own_do_too() {
    with_and_without_arithmetic(|device, width| {
        let x: Vec<_> = (1..=width as u32)
            .map(|i| i.wrapping_mul(0x9e37_79b9) >> 7 | 1 << 30)
            .collect();
        let truths =
            |test: fn(u32) -> bool| x.iter().map(|&it| test(it) as u32).collect::<Vec<_>>();
        let maps: Vec<_> = x.iter().map(|&it| [it | 1, it]).collect();
        for &parts in partings(device) {
            let mut out = device.zeros(width).unwrap();
            others::launch(
                device,
                one_group(),
                parts,
                &device.upload(&x).unwrap(),
                &mut out,
            )
            .unwrap();
            let out = out.read().unwrap();
            let lanes = active(width, parts);
            let numbers = || lanes.clone().filter(|&lane| lane != 2);
            let ends = [
                numbers().min().unwrap(),
                numbers().max().unwrap(),
                lanes.clone().count(),
                8 >> parts as u8,
            ];
            for lane in lanes {
                let expected = [
                    folds(&x, lane, parts, !0, u32::bitand),
                    folds(&x, lane, parts, 0, u32::bitor),
                    folds(&x, lane, parts, 0, u32::bitxor),
                    folds(&truths(|it| it & 3 != 0), lane, parts, 1, u32::bitand),
                    folds(&truths(|it| it & 3 == 0), lane, parts, 0, u32::bitor),
                    folds(&truths(|it| it & 1 == 0), lane, parts, 0, u32::bitxor),
                    folds(&maps, lane, parts, [1, 0], |a, b| Compose.combine(a, b)).map(|it| it[1]),
                    ends.map(|n| n as u32),
                ];
                assert_eq!(out[lane], expected, "lane {lane}, parts {parts}");
            }
        }
    });
}

/// Swaps the first two rows of a block, and marks each lane's part of the third.
#[kernel(subgroups = 1)]
fn blocks<T: Number>(x: &[T], marks: &[T], y: &mut [T]) {
    let [a, b] = block_load(x);
    block_store(y, [b, a, marks[lane()]]);
}

fn check_blocks<T: Number + Debug>(
    device: &Device,
    width: usize,
    skip: usize,
    from: fn(usize) -> T,
) {
    let all: Vec<_> = (0..2 * width + 1).map(from).collect();
    let x = device.upload(&all).unwrap();
    let mut y = device.zeros::<T>(3 * width + 1).unwrap();
    blocks::launch(
        device,
        one_group(),
        &x.slice(skip..).unwrap(),
        &x,
        &mut y.slice_mut(skip..).unwrap(),
    )
    .unwrap();
    let mut expected = [
        &all[skip + width..][..width],
        &all[skip..][..width],
        &all[..width],
    ]
    .concat();
    expected.insert(if skip == 0 { 3 * width } else { 0 }, T::default());
    assert_eq!(y.read().unwrap(), expected);
}

#[test]
fn blocks_are_dealt_round_the_lanes() {
    at_every_width(|device, width| {
        check_blocks(device, width, 0, |n| n as f32);
        check_blocks(device, width, 0, |n| (n as u64) << 30);
        check_blocks(device, width, 0, |n| n as u16);
        check_blocks(device, width, 0, |n| n as u8);
        check_blocks(device, width, 1, |n| n as u8);
        let x = device.zeros::<f32>(2 * width).unwrap();
        let mut y = device.zeros(3 * width - 1).unwrap();
        blocks::launch(device, one_group(), &x, &x, &mut y).unwrap();
        assert!(matches!(device.sync(), Err(Error::Fault(_))));
    });
}

#[test]
fn a_value_from_a_fault_names_no_lane() {
    #[kernel(subgroups = 1)]
    fn chase(links: &[u32], out: &mut [u32]) {
        let lane = lane();
        if lane < 2 {
            // Lane 1 faults, and its arbitrary value becomes lane 0's source too.
            let source = shuffle(links[lane] ^ links[0], 1);
            out[lane] = shuffle(lane as u32, source as usize + 2 * lane);
        }
    }

    on_every_device(|device| {
        chase::launch(
            device,
            one_group(),
            &device.upload(&[3]).unwrap(),
            &mut device.zeros(2).unwrap(),
        )
        .unwrap();
        let error = device.sync().unwrap_err();
        assert!(
            matches!(error, Error::Fault(_)) && error.to_string().contains("links[lane]"),
            "{error}"
        );
    });
}

#[test]
fn misuse_is_refused_before_any_launch() {
    #[kernel(subgroups = 1)]
    fn misuse(#[comptime] case: u32, x: &mut [u32]) {
        x[0] = match case {
            0 => reduce_clusters::<3, _, _>(x[1], Sum),
            1 => reduce_clusters::<64, _, _>(x[1], Sum),
            _ => *shuffle(&x[lane()], 0),
        }
    }

    #[kernel(subgroups = 1, subgroup_size = 32)]
    fn warp(x: &mut [u32]) {
        x[lane()] = sum(1);
    }

    for (case, message) in (0..).zip([
        "has 3 lanes",
        "has 64 lanes",
        "a reference or a matrix cannot move",
    ]) {
        let error = misuse::compile(&Target::vulkan(), case)
            .unwrap_err()
            .to_string();
        assert!(error.contains(message), "{error}");
    }
    let narrow = simulator(|target| {
        target.subgroup_size = 16;
        target.subgroup_sizes = vec![8, 16];
    });
    let error = warp::launch(&narrow, one_group(), &mut narrow.zeros(32).unwrap())
        .unwrap_err()
        .to_string();
    assert!(error.contains("demands subgroups of 32 lanes"), "{error}");
}

#[test]
fn a_float_sum_or_maximum_is_one_instruction() {
    #[kernel(subgroups = 1, native)]
    fn both(x: &mut [f32]) {
        x[lane()] = sum(x[lane()]) / max(x[lane()]);
    }

    let text = both::compile(&Target::h100()).unwrap().disassemble();
    let used: Vec<_> = text
        .split_whitespace()
        .filter(|word| word.starts_with("OpGroup"))
        .collect();
    assert_eq!(used, ["OpGroupNonUniformFAdd", "OpGroupNonUniformFMax"]);
    assert!(text.contains("MaximallyReconvergesKHR") && !text.contains("OpLoopMerge"));
}

/// The module of a launch on whole buffers, whose addresses suit Intel's block write.
fn aligned_blocks(target: &Target) -> spirl::Module {
    let program = spirl_codegen::Program::new(&blocks::entry::<u32>(), target).unwrap();
    program.compile(&program.facts(&[64; 6], [1; 3])).unwrap()
}

#[test]
fn snapshot_of_the_encodings() {
    let mut text = String::new();
    for target in [plain_vulkan(), Target::bmg()] {
        for (name, module) in [
            ("votes", votes::compile(&target)),
            ("shuffles", shuffles::compile(&target)),
            ("u32", arithmetic::compile::<u32>(&target)),
            ("i64", arithmetic::compile::<i64>(&target)),
            ("f32", arithmetic::compile::<f32>(&target)),
            ("others", others::compile(&target)),
            ("blocks", blocks::compile::<u32>(&target)),
            ("aligned blocks", Ok(aligned_blocks(&target))),
        ] {
            let module = module.unwrap();
            validate(&module);
            text += &format!(
                "# {name} on {}\n{}",
                target.name,
                encodings(&module, &["GroupNon", "OpSubgroup"])
            );
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn intels_compiler_takes_them() {
    ocloc_on_each(votes::compile);
    ocloc_on_each(shuffles::compile);
    ocloc_on_each(arithmetic::compile::<u32>);
    ocloc_on_each(arithmetic::compile::<i64>);
    ocloc_on_each(arithmetic::compile::<f32>);
    ocloc_on_each(others::compile);
    ocloc_on_each(|target| Ok(aligned_blocks(target)));
}
