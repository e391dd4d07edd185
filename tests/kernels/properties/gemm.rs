//! Matrix products, on each of their kernels.

use std::collections::HashSet;

use spirl::{DeviceKind, prelude::*};
use spirl_kernels::{Gemm, Q4_0, Q8_0};
use spirl_test_support::*;

use super::{
    Terms, assert_allowed,
    data::{Kind, seeded},
    factor::Element,
    is_thorough, on_every_path,
    product::{Bias, Layout, Path, case},
    run,
};

#[test]
fn vector_products() {
    on_every_path(|device| {
        case(Path::Vector, [1, 21, 77], Layout::Dense).check::<f32, f32, f32>(device);
        if is_thorough(device) {
            case(Path::Vector, [21, 1, 300], Layout::Listed).check::<f16, f16, f16>(device);
            case(Path::Vector, [20, 1, 64], Layout::Sliding).check::<bf16, bf16, f32>(device);
        }
    });
}

/// Lines of an even number of blocks are read in pairs, and 32 lines fill every workgroup. With one
/// column, the weights are the vector.
#[test]
fn quantised_vector_products() {
    let in_pairs = case(Path::Vector, [1, 32, 64], Layout::Dense);
    let singly = case(Path::Vector, [1, 21, 96], Layout::Listed);
    let column = case(Path::Vector, [20, 1, 64], Layout::Dense);
    on_every_path(|device| {
        in_pairs.check::<f32, Q4_0, f32>(device);
        singly.check::<f16, Q8_0, f32>(device);
        if is_thorough(device) {
            in_pairs.check::<f32, Q8_0, f32>(device);
            singly.check::<bf16, Q4_0, f32>(device);
            column.check::<bf16, Q8_0, f32>(device);
            column.check::<f16, Q4_0, f32>(device);
            // A long line takes several trips.
            case(Path::Vector, [1, 10, 4160], Layout::Listed).check::<f16, Q4_0, f32>(device);
            case(Path::Vector, [1, 10, 4160], Layout::Dense).check::<f16, Q8_0, f32>(device);
        }
    });
}

#[test]
fn products_without_matrix_units() {
    on_every_path(|device| {
        case(Path::Large, [20, 21, 37], Layout::Dense).check::<f32, f32, f32>(device);
        if is_thorough(device) {
            case(Path::Large, [20, 21, 64], Layout::Across).check::<f32, Q4_0, bf16>(device);
        }
    });
    on([Device::simulator(Target::vulkan())], |device| {
        case(Path::Large, [20, 21, 37], Layout::Across).check::<f16, f16, f16>(device);
        case(Path::Large, [20, 21, 37], Layout::Sliding).check::<bf16, bf16, f32>(device);
        case(Path::Large, [20, 21, 64], Layout::Listed).check::<f16, Q8_0, f32>(device);
        // This target has the least room for arguments.
        case(Path::Vector, [3, 21, 64], Layout::Listed).check::<f16, Q4_0, f32>(device);
    });
}

#[test]
fn products_that_pack_nothing() {
    on_every_path(|device| {
        case(Path::Staged, [6, 41, 64], Layout::Dense).check::<f16, Q8_0, f32>(device);
        if is_thorough(device) {
            case(Path::Staged, [6, 41, 77], Layout::Listed).check::<f16, f16, f16>(device);
            case(Path::Staged, [41, 6, 37], Layout::Across).check::<bf16, bf16, f32>(device);
            case(Path::Staged, [41, 6, 96], Layout::Across).check::<f16, Q4_0, f32>(device);
            case(Path::Staged, [6, 41, 64], Layout::Listed).check::<bf16, Q4_0, bf16>(device);
            case(Path::Staged, [20, 21, 70], Layout::Sliding).check::<f16, f16, f16>(device);
        }
    });
    // These are aligned, so Intel's two-dimensional blocks take them.
    let aligned = |device: &Device| {
        case(Path::Staged, [20, 37, 264], Layout::Dense).check::<f16, f16, f32>(device);
        let split = case(Path::Staged, [24, 24, 1096], Layout::Aligned).split();
        split.check::<f16, f16, f16>(device);
        case(Path::Staged, [40, 24, 257], Layout::Across).check::<bf16, bf16, f32>(device);
    };
    on_every_path(|device| {
        if is_thorough(device) {
            aligned(device);
        }
    });
    on([Device::simulator(Target::bmg())], aligned);
}

#[test]
fn large_products() {
    on_every_path(|device| {
        // lavapipe takes half a minute to compile this kernel.
        if device.info().kind != DeviceKind::Cpu {
            case(Path::Large, [20, 21, 37], Layout::Listed).check::<f16, f16, f32>(device);
        }
        if is_thorough(device) {
            case(Path::Large, [20, 21, 70], Layout::Across).check::<bf16, bf16, bf16>(device);
            case(Path::Large, [20, 21, 24], Layout::Sliding).check::<f16, f16, f16>(device);
            case(Path::Large, [20, 21, 96], Layout::Listed).check::<f16, Q8_0, f32>(device);
            case(Path::Large, [20, 24, 64], Layout::Across).check::<f16, Q4_0, f32>(device);
            case(Path::Large, [20, 21, 64], Layout::Dense).check::<bf16, Q8_0, f32>(device);
        }
    });
}

/// The kernels that take the weights twice have more arguments than such a device can push.
#[test]
fn quantised_products_with_little_room_for_arguments() {
    let device = simulator(|target| target.limits.argument_bytes = 128);
    let block = Q8_0 {
        scale: f16::MAX,
        quants: [127; 32],
    };
    let a = device.upload(&[f16::ONE; 20 * 32]).unwrap();
    let b = device.upload(&[block; 20]).unwrap();
    let bias = device.zeros::<f32>(20).unwrap();
    let mut c = device.zeros::<f32>(400).unwrap();
    let gemm = Gemm::new(20, 20, 32).transpose_b(true).batch_list([[0; 3]]);
    gemm.launch_with(&device, &a, &b, &mut c, Bias, &bias)
        .unwrap();
    assert_allowed(&c, &[Terms::of(block.weights()).allowed(0.0); 400], |_| {
        "the largest weights".into()
    });
}

#[test]
fn the_most_extreme_bytes_are_exact() {
    on_every_path(|device| {
        if !is_thorough(device) {
            return;
        }
        for [m, n, k] in [[3, 9, 33], [33, 40, 272], [9, 10, 2100]] {
            let mut rng = seeded(k as u64);
            let mut bytes = |len| {
                (0..len)
                    .map(|_| [i8::MIN, i8::MAX, -1][rng.usize(..3)])
                    .collect::<Vec<_>>()
            };
            let a = bytes(m * k);
            let b = bytes(n * k);
            let sums = product(
                [m, n, k],
                |i, p| a[i * k + p].into(),
                |p, j| b[j * k + p].into(),
            );
            let gemm = Gemm::new(m, n, k).transpose_b(true).scale(100_003.0, 3.0);
            let a = device.upload(&a).unwrap();
            let b = device.upload(&b).unwrap();
            let wrapped = |sum: f64| (sum as i64 * 100_003 + 3 * i64::from(i32::MAX)) as i32;
            let expected: Vec<_> = sums.into_iter().map(wrapped).collect();
            // The best plan of each kernel.
            let mut seen = HashSet::new();
            for gemm in gemm.with_each_plan(device, &a, &b).unwrap() {
                if seen.insert(gemm.kernel_and_parts().unwrap().0) {
                    let mut c = device.upload(&vec![i32::MAX; m * n]).unwrap();
                    gemm.launch(device, &a, &b, &mut c).unwrap();
                    assert_eq!(c.read().unwrap(), expected, "{gemm:?}");
                }
            }
        }
    });
}

/// A workgroup takes up to five rows, and seven make two uneven teams.
#[test]
fn products_of_a_few_rows() {
    on_every_path(|device| {
        case(Path::Vector, [5, 32, 64], Layout::Dense).check::<f16, Q4_0, f32>(device);
        if is_thorough(device) {
            case(Path::Vector, [21, 5, 77], Layout::Listed).check::<f16, f16, f16>(device);
            case(Path::Vector, [3, 21, 96], Layout::Listed).check::<f16, Q8_0, f32>(device);
            case(Path::Vector, [2, 21, 128], Layout::Dense).check::<f32, Q8_0, f32>(device);
            case(Path::Vector, [3, 9, 96], Layout::Dense).check::<f32, Q4_0, f32>(device);
            case(Path::Vector, [20, 3, 64], Layout::Dense).check::<f16, Q4_0, f32>(device);
            case(Path::Vector, [7, 57, 1024], Layout::Dense).check::<f32, Q4_0, f32>(device);
        }
    });
}

#[test]
fn products_in_parts() {
    let long = |path, sizes, layout| case(path, sizes, layout).split();
    on_every_path(|device| {
        long(Path::Large, [20, 21, 1100], Layout::Dense).check::<f32, f32, f32>(device);
        if is_thorough(device) {
            long(Path::Large, [20, 21, 1100], Layout::Listed).check::<f16, f16, f32>(device);
            long(Path::Vector, [9, 4, 9001], Layout::Listed).check::<f16, f16, f16>(device);
            long(Path::Large, [20, 21, 1056], Layout::Across).check::<f32, Q4_0, bf16>(device);
            long(Path::Large, [20, 21, 1056], Layout::Listed).check::<f16, Q8_0, f32>(device);
            long(Path::Large, [20, 21, 1100], Layout::Sliding).check::<f16, f16, f16>(device);
            long(Path::Staged, [20, 21, 1100], Layout::Listed).check::<f16, f16, f32>(device);
            long(Path::Staged, [20, 21, 1088], Layout::Dense).check::<f16, Q4_0, f32>(device);
            long(Path::Vector, [4, 5, 16_448], Layout::Dense).check::<f16, Q4_0, f32>(device);
        }
    });
}

#[test]
fn packed_weights() {
    on_every_path(|device| {
        case(Path::Large, [11, 70, 37], Layout::Dense).check_packed::<f16, f32>(device);
        if is_thorough(device) {
            case(Path::Large, [20, 21, 1100], Layout::Across)
                .split()
                .check_packed::<f16, f32>(device);
            case(Path::Large, [70, 21, 70], Layout::Sliding).check_packed::<bf16, f32>(device);
            case(Path::Large, [20, 21, 37], Layout::Across).check_packed::<f32, f32>(device);
        }
    });
}

/// `A` keeps all its bits.
#[test]
fn weights_that_are_narrower_than_the_activations() {
    on_every_path(|device| {
        if is_thorough(device) {
            case(Path::Vector, [3, 21, 77], Layout::Listed).check::<f32, f16, f32>(device);
            case(Path::Vector, [21, 1, 64], Layout::Dense).check::<f32, f16, f32>(device);
            case(Path::Large, [20, 21, 37], Layout::Across).check::<f32, f16, f32>(device);
            case(Path::Large, [20, 21, 37], Layout::Dense).check::<f32, bf16, f32>(device);
        }
    });
}

/// The elements of a line are whole numbers of 20 bits times one power of two, beyond the range of
/// `f32`. So every sum is exact in `f64`, in any order.
#[test]
fn doubles_are_exact() {
    on_every_path(|device| {
        if !device.target().features.float64 {
            return eprintln!("skipped: {} has no f64", device.info().name);
        }
        let cases = [
            ([2, 11, 77], &["gemm_vector"][..]),
            ([20, 21, 37], &["gemm_scalar"]),
            ([11, 10, 1100], &["gemm_scalar", "gemm_merge"]),
        ];
        let count = if is_thorough(device) { cases.len() } else { 1 };
        for (sizes, expected) in cases.into_iter().take(count) {
            let [m, n, k] = sizes;
            let rng = &mut seeded(k as u64);
            let mut line = |index| {
                let unit = 2f64.powi(rng.i32(-300..300));
                let mut line: Vec<_> = (0..k)
                    .map(|_| f64::from(rng.i32(-1 << 20..1 << 20)) * unit)
                    .collect();
                match Kind::nth(index) {
                    Kind::Infinite => line[k - 1] = f64::INFINITY,
                    Kind::Nan => line[0] = f64::NAN,
                    _ => {}
                }
                line
            };
            let a: Vec<_> = (0..m).flat_map(&mut line).collect();
            let b: Vec<_> = (0..n).flat_map(&mut line).collect();
            let sums = product(sizes, |i, p| a[i * k + p], |p, j| b[j * k + p]);
            let alpha = 2f64.powi(200);
            let gemm = Gemm::new(m, n, k).transpose_b(true).scale(alpha, 0.0);
            let a = device.upload(&a).unwrap();
            let b = device.upload(&b).unwrap();
            let mut c = device.zeros::<f64>(m * n).unwrap();
            assert_eq!(
                run(device, |queue| gemm.launch(queue, &a, &b, &mut c)),
                expected
            );
            for (found, sum) in c.read().unwrap().into_iter().zip(sums) {
                let is_right = found == alpha * sum || found.is_nan() && sum.is_nan();
                assert!(is_right, "{sizes:?}: {found:e} is not 2^200 times {sum:e}");
            }
        }
    });
}
