//! Attention with heads of any size, windows, a length for each sequence, pages and masks, alone and
//! together. Whatever no query may see holds NaN.

mod case;

use spirl::{DeviceKind, prelude::*};
use spirl_kernels::{Attention, Sequences};
use spirl_test_support::*;

use self::case::{Case, case};
use super::{assert_refused, lesser_devices};

/// The simulator as an H100, and any real GPU that takes the same kernels.
fn large_gpus() -> Vec<Device> {
    let mut all = devices();
    all.retain(|device| {
        let has_registers = device.target().registers == Target::h100().registers;
        device.info().kind == DeviceKind::Gpu && has_registers
    });
    all.push(Device::simulator(Target::h100()));
    all
}

/// A case that has every option.
fn everything(queries: usize, size: usize) -> Case {
    case(queries, 90, size)
        .grouped(2)
        .window(41)
        .key_counts([90, 29])
        .query_counts([queries as u32, queries as u32 / 2])
        .paged(16)
        .masked(19)
}

#[test]
fn heads_of_any_size() {
    on(large_gpus(), |device| {
        for size in [8, 80, 136, 256] {
            case(19, 70, size).causal().check_in("attend", device);
            case(1, 37, size).check_in("attend_once", device);
            let grouped = case(3, 260, size);
            grouped.check_in("attend_together", device);
        }
        case(17, 260, 40).check_in("attend_together", device);
        case(17, 260, 136).check_in("attend_together", device);
        case(5, 33, 160).check::<bf16>(device);
    });
}

#[test]
fn windows() {
    on(large_gpus(), |device| {
        for window in [1, 20, 65, 1000] {
            case(140, 150, 16).window(window).check_in("attend", device);
        }
        // This one hides nothing, and has too many workgroups to be paired.
        let many = case(129, 129, 8).grouped(17).window(129);
        many.check_in("attend", device);
        // The first queries see no key.
        case(40, 25, 16).window(9).check_in("attend", device);
        case(3, 700, 16).window(9).check_in("attend_once", device);
        case(2, 700, 16).window(600).check_in("attend_once", device);
        let few = case(20, 700, 16).window(270);
        few.check_in("attend_together", device);
    });
}

#[test]
fn each_sequence_has_its_own_lengths() {
    on(large_gpus(), |device| {
        let chunk = case(70, 200, 32).grouped(2).key_counts([131, 0]);
        chunk.causal().check_in("attend", device);
        chunk.query_counts([9, 70]).check_in("attend", device);
        let ragged = chunk.key_counts([200, 66]).query_counts([0, 35]);
        ragged.causal().check_in("attend", device);

        let few = case(4, 300, 32).key_counts([300, 2]).query_counts([1, 3]);
        few.causal().check_in("attend_together", device);
        // The first item's keys are split, and the second's are not.
        let one = case(1, 800, 72).grouped(2).key_counts([700, 130]);
        one.check_in("clear_tickets", device);
        one.query_counts([0, 1]).check_in("clear_tickets", device);
    });
}

#[test]
fn pages() {
    on(large_gpus(), |device| {
        for size in [1, 7, 32] {
            let many = case(20, 70, 24).paged(size).key_counts([70, 33]);
            many.causal().check_in("attend", device);
            let one = case(1, 70, 24).paged(size).window(30);
            one.check_in("attend_once", device);
        }
        for size in [16, 96] {
            let few = case(18, 400, 64).paged(size).key_counts([389, 20]);
            few.check_in("attend_together", device);
            few.window(250).check_in("attend_together", device);
        }
    });
}

#[test]
fn masks() {
    on(large_gpus(), |device| {
        let cases = [
            ("attend", case(35, 100, 32).grouped(2)),
            ("attend_together", case(1, 260, 8).grouped(35)),
            ("attend_together", case(18, 270, 32)),
            ("attend_once", case(2, 530, 32)),
        ];
        for (kernel, case) in cases {
            case.masked(70).check_in(kernel, device);
            case.masked(70).causal().poisoned().check_in(kernel, device);
            // The second item sees no key.
            case.masked(case.keys).poisoned().check_in(kernel, device);
        }
    });
}

#[test]
fn all_options_combine() {
    on(large_gpus(), |device| {
        everything(37, 80).check_in("attend", device);
        everything(1, 80).check_in("attend_once", device);
        let mut few = everything(6, 80);
        few.keys = 400;
        let few = few.window(300).key_counts([390, 31]);
        few.check_in("attend_together", device);
        few.poisoned().check::<bf16>(device);
    });
    on_every_device(|device| drop(everything(6, 24).poisoned().check::<f16>(device)));
}

#[test]
fn odd_and_wide_heads_fit_lesser_devices() {
    on(lesser_devices(), |device| {
        everything(5, 72).grouped(1).check::<f16>(device);
    });
    let least_memory = simulator(|target| {
        target.limits.shared_bytes = 16 << 10;
        target.subgroup_size = 4;
    });
    let narrow = simulator(|target| target.subgroup_size = 8);
    let wide = simulator(|target| target.subgroup_size = 128);
    let intel = [Target::arc_a(), Target::bmg()].map(Device::simulator);
    on(
        intel.into_iter().chain([least_memory, narrow, wide]),
        |device| {
            case(5, 18, 248).check::<f16>(device);
            case(1, 18, 200).check::<f16>(device);
        },
    );
}

#[test]
fn bad_counts_and_pages_are_faults() {
    on(large_gpus(), |device| {
        // Each takes another kernel.
        for queries in [1, 3, 70] {
            let attention = Attention::new(1, 1, queries, 256, 8);
            let q = device.zeros::<f16>(queries * 8).unwrap();
            // V has room for two pages, and K for three.
            let k = device.zeros::<f16>(3 * 128 * 8).unwrap();
            let v = device.zeros::<f16>(3 * 128 * 8 - 1).unwrap();
            let fault = |table: [u32; 2], keys: u32, queries: usize| {
                let table = device.upload(&table).unwrap();
                let keys = device.upload(&[keys]).unwrap();
                let queries = device.upload(&[queries as u32]).unwrap();
                let sequences = Sequences::new()
                    .pages(128, &table)
                    .key_counts(&keys)
                    .query_counts(&queries);
                let mut output = device.zeros(q.len()).unwrap();
                attention
                    .launch_with(device, &q, &k, &v, sequences, &mut output)
                    .unwrap();
                let fault = output.read().unwrap_err().to_string();
                // One mistake is one fault.
                device.sync().unwrap();
                fault
            };
            for (found, expected) in [
                (fault([1, 2], 129, 1), "a page number is past the end"),
                (fault([1, 0], 257, 1), "above the number of keys"),
                (fault([1, 0], 9, queries + 1), "above the number of queries"),
            ] {
                assert!(found.contains(expected), "{found}");
            }
        }
    });
}

#[test]
fn options_that_do_not_fit_are_named() {
    let device = Device::open("sim").unwrap();
    let x = device.zeros::<f16>(256).unwrap();
    let mut y = device.zeros::<f16>(256).unwrap();
    let four = device.zeros::<u32>(4).unwrap();
    let mut refuses = |attention: Attention, sequences: Sequences<'_>, message| {
        let launched = attention.launch_with(&device, &x, &x, &x, sequences, &mut y);
        assert_refused(launched, message)
    };
    let attention = Attention::new(2, 1, 1, 9, 8);
    let plain = Sequences::new();
    refuses(
        attention.window(0),
        plain,
        "the window is 0, and must hold at least one key",
    );
    refuses(
        attention,
        plain.query_counts(&four),
        "the batch has 2 items, but there are 4 counts of queries",
    );
    refuses(
        attention,
        plain.pages(0, &four),
        "the size of a page is 0, and must be at least 1",
    );
    refuses(
        attention,
        plain.pages(4, &four),
        "the table of pages has 4 entries, and must have 2 equal rows of at least 3, for 9 keys in \
         pages of 4",
    );
    refuses(
        attention,
        plain.pages(64, &four),
        "K is 64 x 8 with strides [8, 1], which takes 512 elements, but its buffer has 256",
    );
}
