//! A single-pass scan with decoupled look-back, which is correct only by way of release and
//! acquire.

use spirl::{
    prelude::*,
    simulator::{Options, ReportKind, sweep},
};

const TILE: usize = 128;
const HAS_TOTAL: u32 = 1;
const HAS_PREFIX: u32 = 2;

/// `flags` holds a counter of tickets, and then one state for each tile. `sums` holds each tile's
/// total and prefix.
#[kernel(workgroup = TILE)]
fn scan(
    #[comptime] acquires: bool,
    x: &[u32],
    flags: &[Atomic<u32>],
    sums: &mut [[u32; 2]],
    out: &mut [u32],
) {
    let i = workgroup::index();
    let ticket = shared::<u32>();
    let carry = shared::<u32>();
    if i == 0 {
        *ticket = flags[0].fetch_add(1, Ordering::Relaxed);
    }
    barrier();
    let tile = *ticket as usize;
    let own = workgroup::scan(x[tile * TILE + i], combine::Sum);
    if i == 0 {
        sums[tile][0] = own.total;
        flags[1 + tile].store(HAS_TOTAL, Ordering::Release);
        let mut before = 0;
        let mut other = tile;
        while other > 0 {
            let ordering = if acquires {
                Ordering::Acquire
            } else {
                Ordering::Relaxed
            };
            let state = flags[other].load(ordering);
            if state == HAS_PREFIX {
                before += sums[other - 1][1];
                break;
            } else if state == HAS_TOTAL {
                before += sums[other - 1][0];
                other -= 1;
            }
        }
        sums[tile][1] = before + own.total;
        flags[1 + tile].store(HAS_PREFIX, Ordering::Release);
        *carry = before;
    }
    barrier();
    out[tile * TILE + i] = *carry + own.inclusive;
}

fn run(device: &Device, acquires: bool, tiles: usize) -> spirl::Result<()> {
    let x: Vec<u32> = (0..tiles * TILE).map(|i| i as u32 % 7).collect();
    let mut flags = device.zeros(1 + tiles)?;
    let mut sums = device.zeros(tiles)?;
    let mut out = device.zeros(x.len())?;
    scan::launch(
        device,
        Grid::groups(tiles),
        acquires,
        &device.upload(&x)?,
        &mut flags,
        &mut sums,
        &mut out,
    )?;
    let mut sum = 0;
    for (x, prefix) in x.iter().zip(out.read()?) {
        sum += x;
        assert_eq!(prefix, sum);
    }
    Ok(())
}

#[test]
fn is_clean_at_every_width() {
    sweep([Target::h100(), Target::bmg()], |device| {
        run(device, true, 40)
    })
    .unwrap();
}

#[test]
fn is_clean_along_a_chain_of_thousands() {
    run(&Device::simulator(Options::default()), true, 5000).unwrap();
}

#[test]
fn races_without_its_acquire() {
    let error = sweep([Target::h100()], |device| run(device, false, 40)).unwrap_err();
    let spirl::Error::Simulation(report) = error else {
        panic!("{error}")
    };
    assert_eq!(
        (report.kind(), report.variable()),
        (ReportKind::DataRace, Some("sums")),
        "{report}"
    );
}

#[test]
fn needs_its_barriers() {
    let launch = |device: &Device| run(device, true, 3);
    let count = super::barriers::assert_barriers_are_needed([Target::h100()], launch);
    assert!(count >= 3, "{count}");
}
