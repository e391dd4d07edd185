//! Kernels written on tiles, in each way that the compiler can deal those out.

use spirl::{Accumulates, MatrixPath, prelude::*};
use spirl_test_support::*;

use super::{Exact, small, values};

/// An H100 with only the matrices of `VK_KHR_cooperative_matrix`, as AMD's GPUs have them.
fn khr_only(mut target: Target) -> Target {
    target.workgroup_matrices.clear();
    let capabilities = &mut target.capabilities;
    capabilities.retain(|capability| !format!("{capability:?}").ends_with("NV"));
    target
}

/// Every device, and simulators of each kind of matrix unit and of none, at every subgroup width.
fn in_every_deal(test: impl Fn(&Device)) {
    let at_width = |lanes| simulator(|target| target.subgroup_size = lanes).retarget(khr_only);
    let others = [
        Device::simulator(Target::bmg()),
        Device::simulator(Target::vulkan()),
        Device::simulator(Target::h100()),
        Device::simulator(khr_only(Target::h100())),
    ];
    let widths = [4, 8, 16, 32, 64, 128].map(at_width);
    on(devices().into_iter().chain(others).chain(widths), test);
}

/// `c = a * b`. With `is_b_transposed`, the lines of `b` are its columns.
#[kernel(subgroups = 4)]
fn matmul<
    T: spirl::MatrixElement,
    S: Accumulates<T, T>,
    const M: usize,
    const N: usize,
    const K: usize,
>(
    #[comptime] is_b_transposed: bool,
    a: &[T],
    b: &[T],
    c: &mut [S],
    [m, n, k]: [usize; 3],
) {
    let row = workgroup_id().y * M;
    let column = workgroup_id().x * N;
    let mut sums = Tile::<S, M, N>::zero();
    for p in (0..k).step_by(K) {
        let left = Tile::<T, M, K>::load_clipped(a, RowMajor(k), [m, k], [row, p]);
        let right = if is_b_transposed {
            Tile::<T, N, K>::load_clipped(b, RowMajor(k), [n, k], [column, p]).transpose()
        } else {
            Tile::<T, K, N>::load_clipped(b, RowMajor(n), [k, n], [p, column])
        };
        sums = left.mul_add(right, sums);
    }
    sums.store_clipped(c, RowMajor(n), [m, n], [row, column]);
}

fn check_matmul<
    T: Exact,
    S: Exact + Accumulates<T, T>,
    const M: usize,
    const N: usize,
    const K: usize,
>(
    device: &Device,
    is_b_transposed: bool,
    size @ [m, n, k]: [usize; 3],
) {
    let a = small::<T>(1, m * k);
    let b = small::<T>(2, k * n);
    let in_b = |p, j| {
        if is_b_transposed {
            j * k + p
        } else {
            p * n + j
        }
    };
    let expected = product(
        size,
        |i, p| a[i * k + p].value(),
        |p, j| b[in_b(p, j)].value(),
    );
    let a = device.upload(&a).unwrap();
    let b = device.upload(&b).unwrap();
    let mut c = device.zeros(m * n).unwrap();
    let grid = Grid::groups([n.div_ceil(N), m.div_ceil(M)]);
    matmul::launch::<T, S, M, N, K>(device, grid, is_b_transposed, &a, &b, &mut c, size).unwrap();
    let what = format!("{size:?} in tiles of {M}x{N}x{K}");
    assert_close(values(&c), &expected, 0.0, &what);
}

#[test]
fn products_have_interior_tiles_and_edges() {
    in_every_deal(|device| {
        check_matmul::<f16, f32, 64, 32, 32>(device, true, [72, 40, 80]);
        check_matmul::<f16, f16, 32, 32, 16>(device, false, [33, 35, 37]);
    });
}

#[test]
fn products_of_other_types_and_odd_shapes() {
    on_every_device(|device| {
        check_matmul::<i8, i32, 32, 32, 32>(device, false, [40, 48, 80]);
        check_matmul::<bf16, f32, 32, 32, 16>(device, true, [32, 33, 40]);
        check_matmul::<f32, f32, 12, 10, 6>(device, false, [13, 21, 15]);
    });
}

#[test]
fn factors_that_outgrow_workgroup_memory_go_in_steps() {
    let cramped = |mut target: Target| {
        target.limits.shared_bytes = 10 << 10;
        target
    };
    on(devices().iter().map(|it| it.retarget(cramped)), |device| {
        check_matmul::<f16, f32, 32, 64, 128>(device, false, [40, 64, 264]);
        check_attention::<64>(device, USUAL, 70);
    });
    let module = matmul::compile::<f16, f32, 128, 256, 64>(&Target::h100(), false).unwrap();
    assert_eq!(module.matrix_path(), Some(MatrixPath::Tiled));
}

const HEAD: usize = 32;

#[derive(DeviceType, Clone, Copy)]
struct Form {
    subgroups: usize,
    /// Whether the queries pass through registers before the loop.
    holds_queries: bool,
}

const USUAL: Form = Form {
    subgroups: 4,
    holds_queries: false,
};

/// Causal attention for one head, with the softmax kept up to date a block of keys at a time.
#[kernel(subgroups = form.subgroups)]
fn attention<const KEYS: usize>(
    #[comptime] form: Form,
    q: &[f16],
    k: &[f16],
    v: &[f16],
    out: &mut [f16],
    len: usize,
) {
    let first = workgroup_id().x * 64;
    let layout = RowMajor(HEAD);
    let mut queries = Tile::<f16, 64, HEAD>::load_clipped(q, layout, [len, HEAD], [first, 0]);
    if form.holds_queries {
        queries = queries.map(|x| x);
    }
    let mut greatest = Tile::<f32, 64, 1>::fill(f32::NEG_INFINITY);
    let mut total = Tile::<f32, 64, 1>::zero();
    let mut sums = Tile::<f32, 64, HEAD>::zero();
    for start in (0..len.min(first + 64)).step_by(KEYS) {
        let keys = Tile::<f16, KEYS, HEAD>::load_clipped(k, layout, [len, HEAD], [start, 0]);
        let values = Tile::<f16, KEYS, HEAD>::load_clipped(v, layout, [len, HEAD], [start, 0]);
        let scores = queries.mul_add(keys.transpose(), Tile::<f32, 64, KEYS>::zero());
        let scores = scores.mask(f32::NEG_INFINITY, |i, j| start + j <= first + i);
        let most = greatest.zip_with(scores.fold_rows(combine::Max), f32::max);
        let weights = (scores - most.broadcast()).map(f32::exp2);
        let shrink = (greatest - most).map(f32::exp2);
        total = total * shrink + weights.fold_rows(combine::Sum);
        sums = weights
            .cast::<f16>()
            .mul_add(values, sums * shrink.broadcast());
        greatest = most;
    }
    let result = (sums / total.broadcast()).cast::<f16>();
    result.store_clipped(out, layout, [len, HEAD], [first, 0]);
}

fn check_attention<const KEYS: usize>(device: &Device, form: Form, len: usize) {
    let halves = |seed| random(seed, len * HEAD).into_iter().map(f16::from_f32);
    let [q, k, v] = [1, 2, 3].map(|seed| halves(seed).collect::<Vec<_>>());
    let at = |x: &[f16], row: usize, column: usize| x[row * HEAD + column].value();
    let scores = product([len, len, HEAD], |i, p| at(&q, i, p), |p, j| at(&k, j, p));
    let weight = |i: usize, j: usize| {
        if j <= i {
            scores[i * len + j].exp2()
        } else {
            0.0
        }
    };
    let total = |i| (0..len).map(|j| weight(i, j)).sum();
    let totals: Vec<f64> = (0..len).map(total).collect();
    let expected = product(
        [len, HEAD, len],
        |i, j| weight(i, j) / totals[i],
        |j, p| at(&v, j, p),
    );

    let [q, k, v] = [q, k, v].map(|x| device.upload(&x).unwrap());
    let mut out = device.zeros(len * HEAD).unwrap();
    let grid = Grid::groups(len.div_ceil(64));
    attention::launch::<KEYS>(device, grid, form, &q, &k, &v, &mut out, len).unwrap();
    assert_close(values(&out), &expected, 3e-3, "attention");
}

#[test]
fn attention_reads_as_its_algorithm() {
    in_every_deal(|device| check_attention::<16>(device, USUAL, 70));
}

/// With fewer registers the queries are parked, and with less memory the products share a room.
#[test]
fn attention_in_quads_makes_do_with_what_it_has() {
    let cases = [(1, 256, 48), (2, 112, 48), (2, 128, 8), (4, 64, 6)];
    for (subgroups, registers, shared_kib) in cases {
        let mut target = Target::h100();
        target.registers.invocation = registers;
        target.limits.shared_bytes = shared_kib << 10;
        for (target, holds_queries) in [(target.clone(), false), (khr_only(target), true)] {
            let form = Form {
                subgroups,
                holds_queries,
            };
            on([Device::simulator(target)], |device| {
                check_attention::<32>(device, form, 101);
                assert!(device.modules()[0].ir().counts_on_quads);
            });
        }
    }
}

/// Sums the products of some pairs of 32×32 blocks, and of that sum's own transpose. The loop skips
/// blocks, so a guess at the next is sometimes wrong, and after the last is past the buffer.
#[kernel(subgroups = 2)]
fn skipping(blocks: &[f32], skipped: u32, out: &mut [i32]) {
    type Block<T> = Tile<T, 32, 32>;
    let mut sums = Block::<f32>::zero();
    for i in 0..blocks.len() / 1024 {
        if skipped >> i & 1 == 0 {
            let block = Block::load(&blocks[i * 1024..], RowMajor(32)).cast::<f16>();
            sums = block.mul_add(block, sums);
        }
    }
    (sums + sums.transpose()).cast().store(out, ColMajor(32));
}

#[test]
fn a_wrong_guess_at_the_next_trip_changes_nothing() {
    let blocks = small::<f32>(4, 5 * 1024);
    let mut expected = vec![0.0; 1024];
    for block in [0, 1, 4].map(|i| &blocks[i * 1024..]) {
        let at = |i: usize, j: usize| block[i * 32 + j].value();
        for (index, sum) in product([32; 3], at, at).into_iter().enumerate() {
            expected[index] += sum;
            expected[index % 32 * 32 + index / 32] += sum;
        }
    }
    // The transpose takes two steps there.
    let cramped = simulator(|target| target.limits.shared_bytes = 5 << 10);
    on(devices().into_iter().chain([cramped]), |device| {
        let blocks = device.upload(&blocks).unwrap();
        let mut out = device.zeros(1024).unwrap();
        skipping::launch(device, Grid::groups(1), &blocks, 0b01100, &mut out).unwrap();
        assert_close(values(&out), &expected, 0.0, "skipping");
    });
}

/// Multiplies a block of workgroup memory by one of a buffer that it writes, and adds `bias` to
/// each row. After the result come the sums of its columns, and the least of each row as an
/// integer.
#[kernel(subgroups = subgroups)]
fn epilogue(#[comptime] subgroups: usize, x: &mut [f16], bias: &[f32], out: &mut [f32]) {
    let room = shared::<[f16; 48 * 16]>();
    Tile::<f16, 48, 16>::load(x, RowMajor(16)).store(room, ColMajor(48));
    barrier();
    let left = Tile::<f16, 48, 16>::load_clipped(room, ColMajor(48), [48, 16], [0, 0]);
    let bias = Tile::<f32, 1, 32>::load(bias, RowMajor(32));
    let sums = left.mul_add(Tile::<f16, 16, 32>::load(x, ColMajor(16)), bias.broadcast());
    sums.store(out, RowMajor(32));
    let totals = sums.fold_columns(combine::Sum);
    totals.store(&mut out[48 * 32..], RowMajor(32));
    let least = sums.cast::<i32>().fold_rows(combine::Min);
    least.cast().store(&mut out[49 * 32..], RowMajor(1));
}

#[test]
fn the_sums_of_a_product_fold_and_take_a_broadcast() {
    let x = small::<f16>(7, 48 * 16);
    let bias = small::<f32>(8, 32);
    let at = |line: usize, p: usize| x[line * 16 + p].value();
    let mut sums = product([48, 32, 16], at, |p, j| at(j, p));
    for (sum, bias) in sums.iter_mut().zip(bias.iter().cycle()) {
        *sum += bias.value();
    }
    let totals = (0..32).map(|column| sums[column..].iter().step_by(32).sum());
    let least = sums
        .chunks(32)
        .map(|row| row.iter().copied().fold(f64::MAX, f64::min));
    let expected: Vec<f64> = sums.iter().copied().chain(totals).chain(least).collect();
    let simulators = [
        Target::bmg(),
        Target::h100(),
        Target::lavapipe(),
        Target::vulkan(),
    ]
    .map(Device::simulator);
    on(devices().into_iter().chain(simulators), |device| {
        let is_cpu = device.info().kind == spirl::DeviceKind::Cpu;
        let mut x = device.upload(&x).unwrap();
        let bias = device.upload(&bias).unwrap();
        for subgroups in if is_cpu { 6..7 } else { 2..7 } {
            let mut out = device.zeros(expected.len()).unwrap();
            epilogue::launch(device, Grid::groups(1), subgroups, &mut x, &bias, &mut out).unwrap();
            assert_close(
                values(&out),
                &expected,
                0.0,
                &format!("{subgroups} subgroups"),
            );
        }
    });
}

#[kernel(workgroup = 128)]
fn softmax(x: &[f32], y: &mut [f32], size: [usize; 2]) {
    let corner = [workgroup_id().x, 0];
    let row = Tile::<f32, 1, 1024>::load_clipped(x, RowMajor(size[1]), size, corner);
    let row = row.mask(f32::NEG_INFINITY, |_, column| column < size[1]);
    let weights = (row - row.fold_rows(combine::Max).broadcast()).map(f32::exp);
    let shares = weights / weights.fold_rows(combine::Sum).broadcast();
    shares.store_clipped(y, RowMajor(size[1]), size, corner);
}

#[test]
fn a_tile_may_be_one_long_row() {
    on_every_device(|device| {
        for len in [1024, 777] {
            let x = random(6, 2 * len);
            let softmax = |row: &[f32]| {
                let weights: Vec<_> = row.iter().map(|x| x.value().exp()).collect();
                let total: f64 = weights.iter().sum();
                weights.into_iter().map(move |weight| weight / total)
            };
            let expected: Vec<_> = x.chunks(len).flat_map(softmax).collect();
            let x = device.upload(&x).unwrap();
            let mut y = device.zeros(2 * len).unwrap();
            softmax::launch(device, Grid::groups(2), &x, &mut y, [2, len]).unwrap();
            assert_close(values(&y), &expected, 1e-6, "softmax");
        }
    });
}

#[kernel(subgroups = 1)]
fn misfit(x: &mut [f32]) {
    let wider: Tile<f32, 8, 16> = Tile::<f32, 8, 8>::zero().broadcast();
    wider.store(x, RowMajor(16));
}

#[test]
fn only_a_side_of_one_is_broadcast() {
    let error = misfit::compile(&Target::vulkan()).unwrap_err().to_string();
    assert!(
        error.contains("a 8 by 8 matrix cannot be broadcast to 8 by 16"),
        "{error}"
    );
}

#[test]
fn intels_compiler_takes_dealt_tiles() {
    ocloc_on_each(|target| attention::compile::<16>(target, USUAL));
    for target in [Target::bmg(), khr_only(Target::h100())] {
        let module = attention::compile::<16>(&target, USUAL).unwrap();
        assert_eq!(module.matrix_path(), Some(MatrixPath::Tiled));
    }
}
