//! Every barrier in the library's kernels is needed, and the simulator notices when one is gone.

use std::collections::BTreeSet;

use spirl::{Error, prelude::*, simulator::ReportKind};
use spirl_kernels::{
    Attention, Gemm, SparseMatrix, Transpose, inclusive_sum, layer_norm, reduce, softmax,
};
use spirl_test_support::DeviceInternals;

/// Runs `launch` once as it is, which must be clean, and then once without each barrier in the
/// source of its kernels.
///
/// A barrier counts as needed if any of the launches needs it on any of the targets, so `launch`
/// should take every path. It must pass on the errors of a read or a sync, and not unwrap them.
/// Returns the number of barriers.
#[track_caller]
pub fn assert_barriers_are_needed(
    targets: impl IntoIterator<Item = Target>,
    launch: impl Fn(&Device) -> spirl::Result<()>,
) -> usize {
    let mut all = BTreeSet::new();
    let mut needed = BTreeSet::new();
    for device in targets.into_iter().map(Device::simulator) {
        let run = || launch(&device).and_then(|()| device.sync());
        run().unwrap_or_else(|error| panic!("on {}: {error}", device.info().name));
        for barrier in device.barriers() {
            all.insert(barrier.to_string());
            if needed.contains(&barrier.to_string()) {
                continue;
            }
            device.drop_barrier(Some(barrier)).unwrap();
            match run() {
                Ok(()) => {}
                Err(Error::Simulation(report))
                    if matches!(
                        report.kind(),
                        ReportKind::DataRace | ReportKind::UninitialisedRead
                    ) =>
                {
                    needed.insert(barrier.to_string());
                }
                Err(error) => panic!("without the barrier at {barrier}: {error}"),
            }
        }
    }
    assert!(
        all == needed,
        "nothing is reported without the barrier at {:?}",
        all.difference(&needed).collect::<Vec<_>>()
    );
    all.len()
}

fn targets() -> [Target; 2] {
    [Target::h100(), Target::vulkan()]
}

#[test]
fn in_the_gemm() {
    let count = assert_barriers_are_needed(targets(), |device| {
        for (m, n, k) in [(40, 24, 136), (5, 41, 521), (1, 9, 520)] {
            let a = device.zeros::<f16>(m * k)?;
            let b = device.zeros::<f16>(k * n)?;
            let mut c = device.zeros::<f32>(m * n)?;
            Gemm::new(m, n, k)
                .transpose_b(true)
                .launch(device, &a, &b, &mut c)?;
        }
        Ok(())
    });
    assert!(count >= 6, "{count}");
}

#[test]
fn in_attention() {
    let count = assert_barriers_are_needed(targets(), |device| {
        for (queries, keys) in [(33, 130), (1, 515)] {
            let q = device.zeros::<f16>(queries * 64)?;
            let k = device.zeros::<f16>(keys * 64)?;
            let mut out = device.zeros(q.len())?;
            Attention::new(1, 1, queries, keys, 64).launch(device, &q, &k, &k, &mut out)?;
        }
        Ok(())
    });
    assert!(count >= 2, "{count}");
}

#[test]
fn in_the_other_kernels() {
    let count = assert_barriers_are_needed(targets(), |device| {
        let x = device.zeros::<f32>(18_000)?;
        let mut y = device.zeros::<f32>(18_000)?;
        Transpose::new(180, 100).launch(device, &x, &mut y)?;
        reduce(device, combine::Sum, &x, &mut device.zeros(1)?)?;
        inclusive_sum(device, &x, &mut y)?;
        softmax(device, 9000, &x, &mut y)?;
        let weight = device.zeros::<f32>(9000)?;
        layer_norm(device, 1.0, &x, &weight, &weight, &mut y)?;
        SparseMatrix::from_coo(device, [2, 2], &[0], &[1], &[1.0f32])?
            .multiply(device, 9000, &x, &mut y)
    });
    assert!(count >= 2, "{count}");
}

#[kernel(workgroup = 64)]
fn cautious(out: &mut [u32]) {
    let i = local_id().x;
    let tile = shared::<[u32; 64]>();
    tile[i] = i as u32;
    barrier();
    out[i] = tile[63 - i];
    barrier();
}

#[test]
#[should_panic(expected = "nothing is reported without the barrier")]
fn a_needless_one_is_noticed() {
    assert_barriers_are_needed([Target::h100()], |device| {
        cautious::launch(device, Grid::groups(1), &mut device.zeros(64)?)
    });
}
