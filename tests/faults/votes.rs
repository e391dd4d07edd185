//! A fault never leaves part of a workgroup waiting at a barrier.

use spirl::{Error, FaultKind, prelude::*};
use spirl_test_support::*;

/// The branch holds no barrier, so no vote fits between the assertion and the `return`.
#[kernel(workgroup = 64)]
fn returns_after_a_check(n: u32, limit: usize, flag: &[u32], y: &mut [u32]) {
    let i = local_id().x;
    if n > 0 {
        assert!(i < limit, "past the limit");
        if flag[0] == 0 {
            return;
        }
        y[i] = 2;
    }
    barrier();
    y[i] += 1;
}

#[test]
fn a_return_after_a_failed_check_does_not_split_a_barrier() {
    on_every_device(|device| {
        // Whatever a poisoned invocation reads for the flag, it is wrong in one of these.
        for (flag, expected) in [(0, 0), (1, 3)] {
            let flag = device.upload(&[flag]).unwrap();
            let launch = |limit: usize| {
                let mut y = device.zeros::<u32>(64).unwrap();
                returns_after_a_check::launch(device, Grid::groups(1), 1, limit, &flag, &mut y)?;
                device.sync()?;
                y.read()
            };

            assert_eq!(launch(64).unwrap(), [expected; 64]);
            match launch(40) {
                Err(Error::Fault(fault)) => {
                    assert_eq!(fault.kind(), FaultKind::Panic);
                    assert!(fault.to_string().contains("past the limit"), "{fault}");
                }
                other => panic!("expected the assertion's fault, and got {other:?}"),
            }
        }
    });
}
