//! Rules of Vulkan, SPIR-V and Level Zero that the drivers at hand do not enforce, so that a right
//! result shows nothing.

use spirl::{
    Error, FaultKind,
    atomic::{Ordering, Scope, fence_within},
    prelude::*,
};
use spirl_test_support::*;

/// The instruction that defines the last operand of the one line that holds `op`.
fn source<'a>(text: &'a str, op: &str) -> &'a str {
    let user = text.lines().find(|line| line.contains(op)).unwrap();
    let operand = user.split_whitespace().last().unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(operand)?.strip_prefix(" = "))
        .unwrap()
}

#[test]
fn a_float_is_brought_into_range_before_it_is_converted() {
    #[kernel(workgroup = 1)]
    fn run(x: f32, unsigned: &mut [u64], signed: &mut [i8]) {
        (unsigned[0], signed[0]) = (x as u64, x as i8);
    }

    for target in [plain_vulkan(), Target::bmg()] {
        let text = run::compile(&target).unwrap().disassemble();
        for op in ["OpConvertFToU", "OpConvertFToS"] {
            assert!(source(&text, op).starts_with("OpSelect"), "{text}");
        }
    }
}

#[test]
fn a_fence_among_lanes_declares_subgroups() {
    #[kernel(workgroup = 32)]
    fn run(x: &mut [u32]) {
        x[local_id().x] = 1;
        fence_within(Scope::Subgroup, Ordering::AcqRel);
    }

    let module = run::compile(&Target::vulkan()).unwrap();
    let text = module.disassemble();
    assert!(text.contains("OpCapability GroupNonUniform\n"));
    validate(&module);
}

#[test]
fn without_chains_a_barrier_before_a_release_reaches_the_device() {
    #[kernel(workgroup = 32)]
    fn run(data: &mut [u32], flags: &[Atomic<u32>]) {
        data[local_id().x] = 1;
        barrier();
        if local_id().x == 0 {
            flags[0].store(1, Ordering::Release);
        }
    }

    // The scopes of execution and of memory. 2 is the workgroup, and 5 the queue's family.
    for (has_chains, scopes) in [
        (true, "OpControlBarrier 2 2 "),
        (false, "OpControlBarrier 2 5 "),
    ] {
        let mut target = Target::vulkan();
        target.features.memory_chains = has_chains;
        let module = run::compile(&target).unwrap();
        assert!(
            encodings(&module, &["OpControlBarrier"]).starts_with(scopes),
            "{}",
            module.disassemble()
        );
        validate(&module);
    }
}

#[test]
fn a_table_of_bools_stays_private() {
    #[kernel(workgroup = 4)]
    fn run(outputs: &mut [u32]) {
        const IS_PRIME: [bool; 12] = [
            false, false, true, true, false, true, false, true, false, false, false, true,
        ];
        outputs[local_id().x] = IS_PRIME[outputs[local_id().x] as usize].into();
    }

    let text = run::compile(&Target::bmg()).unwrap().disassemble();
    assert!(!text.contains("UniformConstant"));
    on_every_device(|device| {
        let mut numbers = device.upload(&[1, 2, 9, 11]).unwrap();
        run::launch(device, Grid::groups(1), &mut numbers).unwrap();
        assert_eq!(numbers.read().unwrap(), [0, 1, 0, 1]);
    });
}

#[test]
fn float_atomics_in_workgroup_memory_are_native_only_where_the_device_says() {
    #[kernel(workgroup = 32)]
    fn run(total: &mut [f32]) {
        let sum = shared::<Atomic<f32>>();
        sum.fetch_add(1.0, Ordering::Relaxed);
        total[0] = sum.load(Ordering::Relaxed);
    }

    for has_them in [true, false] {
        let mut target = Target::bmg();
        target.features.shared_float_atomics = has_them;
        let text = run::compile(&target).unwrap().disassemble();
        assert_eq!(text.contains("OpAtomicFAddEXT"), has_them);
    }
}

#[test]
fn a_tile_that_spans_4_gib_is_a_fault() {
    type Sums = Matrix<f32, MatAcc, 16, 16>;

    #[kernel(subgroups = 1)]
    fn run(is_clipped: u32, stride: usize, x: &mut [f32]) {
        if is_clipped == 1 {
            Sums::zero().store_clipped(x, RowMajor(stride), [16, 16], [0, 0]);
        } else {
            Sums::zero().store(x, RowMajor(stride));
        }
    }

    // With this stride, the last of 16 lines of 16 words ends just short of 4 GiB.
    let longest = ((1 << 30) - 1 - 16) / 15;
    on_every_device(|device| {
        for (is_clipped, kind) in [(0, FaultKind::OutOfBounds), (1, FaultKind::Panic)] {
            let is_too_long = |stride| {
                let mut x = device.zeros(256).unwrap();
                run::launch(device, Grid::groups(1), is_clipped, stride, &mut x).unwrap();
                let Err(Error::Fault(fault)) = device.sync() else {
                    panic!("the tile leaves its slice")
                };
                fault.kind() == kind && fault.to_string().contains("spans 4 GiB or more")
            };
            assert!(!is_too_long(longest));
            assert!(is_too_long(longest + 1));
        }
    });
}

/// NVIDIA's tensor addressing, which may serve either, demands it.
#[test]
fn the_lines_of_a_clipped_matrix_or_of_a_workgroup_s_tile_do_not_overlap() {
    #[kernel(subgroups = 1)]
    fn run(is_clipped: u32, stride: usize, x: &[f32], y: &mut [f32]) {
        if is_clipped == 1 {
            Matrix::<f32, MatAcc, 16, 16>::load_clipped(x, RowMajor(stride), [9, 16], [0, 0])
                .store(y, RowMajor(16));
        } else {
            Matrix::<f32, MatAcc, 16, 16, Workgroup>::load(x, RowMajor(stride))
                .store(y, RowMajor(16));
        }
    }

    on_every_device(|device| {
        let x = device.zeros(256).unwrap();
        let mut y = device.zeros(256).unwrap();
        for is_clipped in [0, 1] {
            let mut outcome = |stride| {
                run::launch(device, Grid::groups(1), is_clipped, stride, &x, &mut y).unwrap();
                device.sync()
            };
            outcome(16).unwrap();
            let error = outcome(8).unwrap_err().to_string();
            assert!(error.contains("shorter than"), "{error}");
        }
    });
}

#[test]
fn only_a_loop_whose_counter_wraps_into_its_exit_stays_rolled() {
    #[kernel(workgroup = 1)]
    fn run(#[comptime] start: u32, x: &mut [u32]) {
        let mut counter = start;
        let mut total = x[0];
        while counter.wrapping_sub(3) > 4 {
            (counter, total) = (counter.wrapping_add(1), total.wrapping_mul(total));
        }
        x[0] = total;
    }

    let stays_rolled = |start| {
        let module = run::compile(&Target::vulkan(), start).unwrap();
        module.disassemble().contains("DontUnroll")
    };
    // From 0, the difference wraps to zero in three trips. From 9 that takes too many to unroll.
    assert!(stays_rolled(0));
    assert!(!stays_rolled(9));
}
