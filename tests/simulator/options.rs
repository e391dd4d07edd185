//! Seeds, threads, the checks that can be chosen, the words of a report, and faults that must not
//! pass for bugs.

use std::collections::BTreeSet;

use spirl::{
    Error, FaultKind,
    prelude::*,
    simulator::{Options, ReportKind, sweep},
};

use super::report;

#[kernel(workgroup = [8, 8])]
fn transpose(x: &[u32], out: &mut [u32]) {
    let id = local_id();
    let tile = shared::<[[u32; 8]; 8]>();
    tile[id.y][id.x] = x[id.y * 8 + id.x];
    // The barrier is missing.
    out[id.y * 8 + id.x] = tile[id.x][id.y];
}

fn launch_transpose(device: &Device) -> spirl::Result<()> {
    let x = device.zeros(64)?;
    transpose::launch(device, Grid::groups(1), &x, &mut device.zeros(64)?)
}

#[test]
fn a_report_reads_like_a_diagnostic() {
    let launch = |id: &str| {
        let device = Device::open(id).unwrap();
        launch_transpose(&device).unwrap();
        device
    };
    let race = report(&launch("sim:lanes=64"));
    let expected = "\
data race at `tile[1][0]` in kernel `transpose`
  --> FILE:20:28
   |
18 |     tile[id.y][id.x] = x[id.y * 8 + id.x];
   |     - written by invocation [0, 1] of workgroup 0
...
20 |     out[id.y * 8 + id.x] = tile[id.x][id.y];
   |                            ^ read by invocation [1, 0] of workgroup 0
   |
   = note: both are in one subgroup, whose lanes need not run in step
   = help: put a `subgroup::barrier()` or a `barrier()` between the two, or keep them to different \
     elements
   = note: simulated with 64 lanes and seed 0";
    assert_eq!(race.to_string(), expected.replace("FILE", file!()));
    let invocations: Vec<_> = race
        .labels()
        .iter()
        .map(|label| label.invocation())
        .collect();
    assert_eq!(race.index(), [1, 0]);
    assert_eq!(invocations, [Some([1, 0, 0]), Some([0, 1, 0])]);

    assert_eq!(
        report(&launch("sim:no-races")).kind(),
        ReportKind::UninitialisedRead
    );
    launch("sim:no-races,no-uninitialised").sync().unwrap();
}

#[test]
fn bad_options_are_errors() {
    for id in [
        "sim:",
        "sim:h200",
        "sim:lanes=3",
        "sim:seed=-1",
        "sim:seed=1,h100",
    ] {
        assert!(
            matches!(Device::open(id), Err(Error::NoDevice { .. })),
            "{id}"
        );
    }
    let device = Device::simulator(Options::default().subgroup_size(0));
    let error = launch_transpose(&device).unwrap_err().to_string();
    assert!(error.contains("from 4 to 128 lanes, not 0"), "{error}");
}

#[kernel(workgroup = 64)]
fn take_tickets(counter: &[Atomic<u32>], out: &mut [u32]) {
    out[global_id().x] = counter[0].fetch_add(1, Ordering::Relaxed);
}

#[test]
fn the_seed_alone_decides_the_order() {
    let tickets = |seed, threads| {
        let device = Device::simulator(Options::default().seed(seed).threads(threads));
        let mut out = device.zeros(640).unwrap();
        let mut counter = device.zeros(1).unwrap();
        take_tickets::launch(&device, Grid::threads(640), &mut counter, &mut out).unwrap();
        out.read().unwrap()
    };
    assert_eq!(tickets(1, 1), tickets(1, 4));
    let firsts: Vec<_> = (0..12)
        .map(|seed| {
            tickets(seed, 1)
                .iter()
                .position(|&ticket| ticket == 0)
                .unwrap()
        })
        .collect();
    // The lane, the subgroup and the workgroup that go first all vary with the seed.
    let varies = |part: fn(usize) -> usize| {
        let seen: BTreeSet<_> = firsts.iter().copied().map(part).collect();
        seen.len() > 1
    };
    assert!(varies(|i| i % 32), "{firsts:?}");
    assert!(varies(|i| i / 32 % 2), "{firsts:?}");
    assert!(varies(|i| i / 64), "{firsts:?}");
}

/// All wait for the last workgroup, which is slow.
#[kernel(workgroup = 32)]
fn wait_for_the_last(trips: usize, flag: &[Atomic<u32>]) {
    if workgroup_id().x + 1 == workgroup_count().x {
        for _ in 0..trips {
            barrier();
        }
        flag[0].store(1, Ordering::Release);
    } else if local_id().x == 0 {
        while flag[0].load(Ordering::Acquire) == 0 {}
    }
}

#[test]
fn those_who_wait_leave_the_budget_to_those_who_work() {
    let device = Device::open("sim:budget=100000").unwrap();
    let mut flag = device.zeros(1).unwrap();
    wait_for_the_last::launch(&device, Grid::groups(100), 50_000, &mut flag).unwrap();
    device.sync().unwrap();
}

/// Neighbouring bytes go to far workgroups. The last also reads the byte at `peek`.
#[kernel(workgroup = 64)]
fn scatter(peek: usize, out: &mut [u8]) {
    let group = workgroup_id().x;
    let groups = workgroup_count().x;
    let at = local_id().x * groups + group;
    let extra = if at == out.len() - 1 { out[peek] } else { 0 };
    out[at] = out[at].wrapping_add(at as u8).wrapping_add(extra);
}

#[test]
fn threads_change_neither_results_nor_reports() {
    const LEN: usize = 64 * 4001;
    let reports = [1, 2, 5].map(|threads| {
        let device = Device::simulator(Options::default().threads(threads));
        let mut buffer = device.upload(&vec![1u8; LEN + 6]).unwrap();
        let mut inner = buffer.slice_mut(3..LEN + 3).unwrap();
        scatter::launch(&device, Grid::threads(LEN), LEN - 1, &mut inner).unwrap();
        let written = (0..LEN).map(|at| (at + 1 + usize::from(at == LEN - 1)) as u8);
        let expected = [1; 3].into_iter().chain(written).chain([1; 3]);
        assert!(buffer.read().unwrap().into_iter().eq(expected));
        [0, 1000, 2000, 3000].map(|peek| {
            let mut out = device.zeros(LEN).unwrap();
            scatter::launch(&device, Grid::threads(LEN), peek, &mut out).unwrap();
            report(&device)
        })
    });
    assert!(reports.iter().all(|other| *other == reports[0]));
    let workgroups: Vec<_> = reports[0][1]
        .labels()
        .iter()
        .map(|label| label.workgroup()[0])
        .collect();
    assert_eq!(reports[0][1].index(), [1000]);
    assert_eq!(workgroups, [4000, 1000]);
}

#[kernel(workgroup = 1)]
fn arithmetic(case: u32, x: &[i32], out: &mut [i32]) {
    let large = x[0];
    let least = x[1];
    out[0] = match case {
        0 => large + 1,
        1 => (0 - large as u8) as i32,
        2 => large * 2,
        3 => -least,
        4 => 1 << large,
        5 => large.pow(2),
        6 => [large, large].iter().sum(),
        _ => {
            large.wrapping_add(1).wrapping_neg()
                + (large as f32).sin().max(2.0) as i32
                + (large - 1)
        }
    };
}

#[test]
fn overflow_is_a_fault_when_asked_for() {
    let verbs = [
        "add",
        "subtract",
        "multiply",
        "negate",
        "shift left",
        "raise to a power",
        "add",
    ];
    let strict = Device::open("sim:overflow").unwrap();
    let lax = Device::open("sim").unwrap();
    let run = |device: &Device, case| {
        let x = device.upload(&[i32::MAX, i32::MIN])?;
        arithmetic::launch(device, Grid::groups(1), case, &x, &mut device.zeros(1)?)?;
        device.sync()
    };
    for (verb, case) in verbs.into_iter().zip(0..) {
        let Err(Error::Fault(fault)) = run(&strict, case) else {
            panic!("case {case} is no fault")
        };
        let text = fault.to_string();
        assert!(
            fault.kind() == FaultKind::Overflow
                && text.starts_with(&format!("attempt to {verb} with overflow")),
            "{text}"
        );
        assert!(text.contains(&format!(" {case} => ")), "{text}");
        run(&lax, case).unwrap();
    }
    run(&strict, 7).unwrap();
}

/// One invocation faults. What it then fails to do, or does with junk, looks like a bug in the
/// others.
#[kernel(subgroups = 2)]
fn poisoned(#[comptime] case: u32, x: &[u32], out: &mut [u32]) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>();
    let index = x[if i == 1 { x.len() } else { i }] as usize;
    match case {
        0 => {
            tile[i] = 1;
            barrier();
            out[i] = tile[i ^ 1];
        }
        1 => {
            for trip in 0..x[2] {
                tile[i] = trip;
            }
            barrier();
            if i + 1 == workgroup_size().x {
                out[0] = tile[1];
            }
        }
        2 => out[subgroup::shuffle_xor(index, 1) % 2 + (i & !1)] = 1,
        3 => out[i] = subgroup::shuffle(1, index),
        // SAFETY: `x` holds indices into `out`.
        #[allow(unsafe_code)]
        _ => unsafe { *out.get_unchecked_mut(subgroup::shuffle_xor(index, 1)) = 1 },
    }
}

#[test]
fn poison_gives_the_fault_and_no_alarm() {
    sweep([Target::h100()], |device| {
        let x = device.upload(&(0..256).map(|i| i ^ 1).collect::<Vec<u32>>())?;
        for case in 0..5 {
            poisoned::launch(device, Grid::groups(1), case, &x, &mut device.zeros(256)?)?;
            let result = device.sync();
            let Err(Error::Fault(fault)) = &result else {
                panic!("{case}: {result:?}")
            };
            assert!(fault.to_string().contains("let index"), "{case}: {fault}");
        }
        Ok(())
    })
    .unwrap();
}

/// Adds to a tile in place. Its shape needs padding where it is emulated, and `start` can leave it
/// unaligned.
#[kernel(subgroups = 2)]
fn in_place<const R: usize, const C: usize>(start: usize, out: &mut [f32]) {
    let own = &mut out[start + subgroup::id() * R * C..];
    let a = Matrix::<f16, MatA, R, 16>::fill(f16::ONE);
    let b = Matrix::<f16, MatB, 16, C>::fill(f16::ONE);
    a.mul_add(b, Matrix::<f32, MatAcc, R, C>::load(own, RowMajor(C)))
        .store(own, RowMajor(C));
}

#[test]
fn the_compilers_own_accesses_raise_no_alarm() {
    sweep([Target::h100()], |device| {
        let mut out = device.zeros(513)?;
        in_place::launch::<16, 16>(device, Grid::groups(1), 1, &mut out)?;
        in_place::launch::<3, 5>(device, Grid::groups(1), 1, &mut out)?;
        assert_eq!(
            out.read()?[..32],
            [[0.0].as_slice(), &[32.0; 30], &[16.0]].concat()
        );
        Ok(())
    })
    .unwrap();
}

#[kernel(subgroups = 1)]
fn assumes_32_lanes(out: &mut [u32]) {
    let mut sum = 1;
    #[unroll]
    for step in 0..5 {
        sum += subgroup::shuffle_xor(sum, 1 << step);
    }
    if subgroup::lane() == 0 {
        out[0] = sum - subgroup::size() as u32;
    }
}

#[test]
fn a_sweep_tries_every_width() {
    let mut right = Vec::new();
    sweep([Target::lavapipe()], |device| {
        let mut out = device.zeros(1)?;
        assumes_32_lanes::launch(device, Grid::groups(1), &mut out)?;
        right.push((device.target().subgroup_size, out.read()? == [0]));
        Ok(())
    })
    .unwrap();
    assert_eq!(
        right,
        [4, 8, 16, 32, 64, 128].map(|lanes| (lanes, lanes == 32))
    );
}
