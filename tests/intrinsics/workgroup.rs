//! Reductions, barriers and copies of a whole workgroup.

use spirl::{
    Capability, Error,
    combine::Combine,
    prelude::*,
    workgroup::{Barrier, gather, prefetch, scatter, split_barrier},
};

use super::subgroup::{Compose, one_group};
use spirl_test_support::*;

#[track_caller]
fn assert_fault(device: &Device, text: &str) {
    let error = device.sync().unwrap_err();
    assert!(
        matches!(error, Error::Fault(_)) && error.to_string().contains(text),
        "{error}"
    );
}

#[kernel(workgroup = 128)]
fn totals(rounds: u32, ones: usize, out: &mut [[u32; 6]]) {
    let i = workgroup::index();
    let first = workgroup::sum(i as u32 + 1);
    let masked = workgroup::sum(if i < ones { 1.0 } else { 0.0f32 });
    let mut grown = i as u32;
    for round in 0..rounds {
        grown = workgroup::reduce(grown + round, combine::Max) + i as u32;
    }
    let scan = workgroup::scan([2 * i as u32 + 3, i as u32], Compose);
    out[i] = [
        first,
        masked as u32,
        grown,
        scan.exclusive[1],
        scan.inclusive[1],
        scan.total[1],
    ];
}

#[test]
fn reductions_and_scans_are_right_at_every_width() {
    let test = |device: &Device| {
        let up_to = |end: u32| {
            let maps = (0..end).map(|i| [2 * i + 3, i]);
            let [_, offset] = maps.fold(Compose.identity(), |a, b| Compose.combine(a, b));
            offset
        };
        let expected: Vec<_> = (0..128)
            .map(|i| {
                [
                    128 * 129 / 2,
                    37,
                    3 * 127 + 3 + i,
                    up_to(i),
                    up_to(i + 1),
                    up_to(128),
                ]
            })
            .collect();
        let mut out = device.zeros(128).unwrap();
        totals::launch(device, one_group(), 3, 37, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), expected);
    };
    native_and_portable(test);
    on(
        [4, 8, 16, 64, 128].map(|width| simulator(|target| target.subgroup_size = width)),
        test,
    );
}

/// Rotates values through workgroup memory, with other work inside each barrier.
#[kernel(workgroup = 64)]
fn rotate(rounds: u32, x: &mut [u32]) {
    let i = local_id().x;
    let ring = shared::<[u32; 64]>();
    let mut value = x[i];
    let mut work = 0;
    for round in 0..rounds {
        ring[i] = value;
        work += split_barrier(|| 1000 * round);
        value = ring[(i + 33) % 64];
        workgroup::barrier_within(atomic::Scope::Device);
    }
    x[i] = value + work;
}

#[test]
fn a_split_barrier_orders_what_is_round_it() {
    let test = |device: &Device| {
        let mut x = device.upload(&(0..64).collect::<Vec<_>>()).unwrap();
        rotate::launch(device, one_group(), 3, &mut x).unwrap();
        assert_eq!(
            x.read().unwrap(),
            (0..64).map(|i| (i + 99) % 64 + 3000).collect::<Vec<_>>()
        );
        rotate::launch(device, one_group(), 3, &mut x.slice_mut(..40).unwrap()).unwrap();
        assert_fault(device, "x[i]");
    };
    native_and_portable(test);
    let with_instruction = simulator(|target| {
        target.capabilities.insert(Capability::SplitBarrierINTEL);
    });
    on([with_instruction], test);
}

#[test]
fn a_barrier_inside_a_split_one_is_refused() {
    #[kernel(workgroup = 64)]
    fn nested(x: &mut [u32]) {
        x[0] = split_barrier(|| workgroup::sum(1));
    }

    for target in [Target::vulkan(), Target::bmg()] {
        let error = nested::compile(&target).unwrap_err().to_string();
        assert!(
            error.contains("inside the work of `split_barrier`"),
            "{error}"
        );
    }
}

/// Three phases, which expect 70, 64 and 32 arrivals. `mistake` breaks one rule.
#[kernel(workgroup = 64)]
fn phases(mistake: u32, x: &[u32], out: &mut [[u32; 4]]) {
    let i = local_id().x;
    let gate = shared::<Barrier>();
    let tile = shared::<[u32; 128]>();
    if i == 0 {
        gate.initialize(if mistake == 1 { 71 } else { 70 });
    }
    barrier();
    let mut was_early = false;
    if i == 5 {
        was_early =
            gate.test_wait(gate.arrive_and_drop_no_complete(if mistake == 2 { 71 } else { 6 }));
    }
    gate.copy(&mut tile[i..i + 1], &x[i..i + 1]);
    gate.arrive_and_wait();
    let first = tile[63 - i];

    let arrival = if i < 32 {
        gate.copy_and_arrive(&mut tile[64 + i..65 + i], &x[i..i + 1])
    } else {
        gate.arrive_and_drop()
    };
    gate.wait(Some(arrival));
    let second = tile[64 + i % 32] + gate.test_wait(arrival) as u32;

    let mut arrival = None;
    if i == 0 {
        tile[127] = 77;
        gate.arrive_no_complete(if mistake == 3 { 32 } else { 31 });
        arrival = Some(gate.arrive());
    }
    gate.wait(arrival);
    out[i] = [first, second, tile[127], was_early as u32];
    barrier();
    if i == 0 {
        gate.invalidate();
        if mistake == 4 {
            gate.arrive();
        }
    }
}

#[test]
fn a_counted_barrier_has_phases_and_never_hangs() {
    on_every_device(|device| {
        let x = device
            .upload(&(0..64).map(|i| 10 * i).collect::<Vec<_>>())
            .unwrap();
        let mut out = device.zeros(64).unwrap();
        phases::launch(device, one_group(), 0, &x, &mut out).unwrap();
        assert_eq!(
            out.read().unwrap(),
            (0..64)
                .map(|i| [630 - 10 * i, i % 32 * 10 + 1, 77, 0])
                .collect::<Vec<_>>()
        );
        for (mistake, text) in [
            (1, "still lacks arrivals"),
            (2, "more arrivals"),
            (3, "must not complete"),
            (4, "invalidated"),
        ] {
            phases::launch(device, one_group(), mistake, &x, &mut out).unwrap();
            assert_fault(device, text);
        }
    });
}

/// Two copies in flight at once, then one back.
#[kernel(workgroup = [16, 2])]
fn copies<T: Float>(stride: usize, x: &[T], y: &mut [T]) {
    let i = local_id().y * 16 + local_id().x;
    let [left, right] = shared::<[[T; 50]; 2]>();
    prefetch(x);
    let own = gather(left, x, stride, || gather(right, &x[1..], 1, || x[i]));
    left[i] += right[49 - i] + own;
    scatter(y, left, 2, || ());
}

fn check_copies<T: Float + std::fmt::Debug>(device: &Device) {
    let number = |n: usize| T::from_f32(n as f32);
    let x = device
        .upload(&(0..148).map(number).collect::<Vec<_>>())
        .unwrap();
    let mut y = device.zeros(99).unwrap();
    copies::launch(device, one_group(), 3, &x, &mut y).unwrap();
    let expected = (0..99).map(|at| {
        if at % 2 == 1 {
            0
        } else {
            at / 2 * 3 + if at < 64 { 50 } else { 0 }
        }
    });
    assert_eq!(y.read().unwrap(), expected.map(number).collect::<Vec<_>>());
    for (stride, text) in [
        (0, "is zero"),
        (4, "leaves its slice"),
        (1 << 63, "leaves its slice"),
    ] {
        copies::launch(device, one_group(), stride, &x, &mut y).unwrap();
        assert_fault(device, text);
    }
}

#[test]
fn strided_copies_overlap_with_work() {
    native_and_portable(check_copies::<f32>);
    on_every_device(check_copies::<f16>);
}

#[test]
fn snapshot_of_the_encodings() {
    let mut text = String::new();
    for target in [Target::vulkan(), Target::bmg()] {
        for (name, module) in [
            ("rotate", rotate::compile(&target)),
            ("copies", copies::compile::<f32>(&target)),
        ] {
            let module = module.unwrap();
            validate(&module);
            text += &format!(
                "# {name} on {}\n{}",
                target.name,
                encodings(&module, &["Barrier", "OpGroup", "prefetch"])
            );
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn intels_compiler_takes_them() {
    ocloc_on_each(rotate::compile);
    ocloc_on_each(phases::compile);
    ocloc_on_each(copies::compile::<f32>);
}
