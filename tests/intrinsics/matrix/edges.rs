//! Clipped tiles and quantised blocks.

use spirl::{Decode, MatrixScope, Packed, Zeroable, prelude::*};

use super::{Exact, in_every_form, in_quick_forms, small, values};
use spirl_test_support::*;

/// `c = a * transpose(b) + 1`, a tile to each scope. Each stride is `padding` more than a row.
#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
pub fn clipped<S: MatrixScope>(
    a: &[f16],
    b: &[f16],
    c: &mut [f32],
    m: usize,
    n: usize,
    k: usize,
    padding: usize,
) {
    let row = workgroup_id().y * 16;
    let column = workgroup_id().x * 16;
    let mut sums = Matrix::<f32, MatAcc, 16, 16, S>::fill_clipped(1.0, [m, n], [row, column]);
    for p in (0..k).step_by(16) {
        let left = Matrix::<f16, MatA, 16, 16, S>::load_clipped(
            a,
            RowMajor(k + padding),
            [m, k],
            [row, p],
        );
        let right = Matrix::<f16, MatB, 16, 16, S>::load_clipped(
            b,
            ColMajor(k + padding),
            [k, n],
            [p, column],
        );
        sums = left.mul_add(right, sums);
    }
    // The sum of a row shows any element past the edge that is not zero.
    (sums + sums.reduce_rows(combine::Sum)).store_clipped(
        c,
        RowMajor(n + padding),
        [m, n],
        [row, column],
    );
}

fn check_clipped<S: MatrixScope>(
    device: &Device,
    [m, n, k]: [usize; 3],
    start: usize,
    padding: usize,
) {
    // All round the factors are NaNs, and all round the result a guard.
    let laid = |seed, rows: usize| {
        let data = small::<f16>(seed, rows * (k + padding));
        let rows = data
            .into_iter()
            .enumerate()
            .map(|(at, it)| if at % (k + padding) < k { it } else { f16::NAN });
        [vec![f16::NAN; start], rows.collect(), vec![f16::NAN; 600]].concat()
    };
    let a = laid(1, m);
    let b = laid(2, n);
    let stride = n + padding;
    let sums = product(
        [m, n, k],
        |i, p| a[start + i * (k + padding) + p].value(),
        |p, j| b[start + j * (k + padding) + p].value(),
    );
    let mut expected = vec![99.0; start + (m + 17) * stride];
    for (at, sum) in sums.iter().enumerate() {
        let row = at / n;
        let first = at % n / 16 * 16;
        let total: f64 = sums[row * n..][first..n.min(first + 16)]
            .iter()
            .map(|it| it + 1.0)
            .sum();
        expected[start + row * stride + at % n] = sum + 1.0 + total;
    }
    let a = device.upload(&a).unwrap();
    let b = device.upload(&b).unwrap();
    let mut c = device.upload(&vec![99f32; expected.len()]).unwrap();
    let a = a.slice(start..).unwrap();
    let b = b.slice(start..).unwrap();
    let grid = Grid::groups([n / 16 + 2, m / 16 + 1]);
    clipped::launch::<S>(
        device,
        grid,
        &a,
        &b,
        &mut c.slice_mut(start..).unwrap(),
        m,
        n,
        k,
        padding,
    )
    .unwrap();
    assert_close(
        values(&c),
        &expected,
        0.0,
        &format!("{m}x{n}x{k} from {start}"),
    );
}

#[test]
fn tails_read_zeros_and_write_nothing() {
    in_quick_forms(|device| {
        check_clipped::<Subgroup>(device, [17, 33, 19], 0, 2);
        check_clipped::<Workgroup>(device, [17, 33, 19], 0, 2);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_clipped::<Subgroup>(device, [5, 3, 40], 1, 0);
            check_clipped::<Workgroup>(device, [32, 16, 1], 3, 8);
            check_clipped::<Subgroup>(device, [0, 4, 0], 0, 0);
        }
    });
}

#[test]
fn a_matrix_that_leaves_its_slice_is_a_fault() {
    on_every_device(|device| {
        let a = device.zeros(17 * 21 - 3).unwrap();
        let mut c = device.zeros(4096).unwrap();
        clipped::launch::<Workgroup>(device, Grid::groups(1), &a, &a, &mut c, 17, 33, 19, 2)
            .unwrap();
        let error = device.sync().unwrap_err().to_string();
        assert!(
            error.contains("a clipped matrix leaves its slice") && error.contains("edges.rs"),
            "{error}"
        );
    });
}

/// Six bytes for eight elements.
#[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Nibbles {
    scale: f16,
    pairs: [u8; 4],
}

#[device]
impl Decode<f16> for Nibbles {
    const LEN: usize = 8;

    fn element(&self, index: usize) -> f16 {
        f16::from_f32(f32::from(self.pairs[index / 2] >> (index % 2 * 4) & 15) - 8.0) * self.scale
    }
}

#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
pub fn dequantise<S: MatrixScope>(
    blocks: &[Nibbles],
    out: &mut [f16],
    k: usize,
    n: usize,
    corner: [usize; 2],
) {
    Matrix::<f16, MatB, 16, 16, S>::load_blocks(blocks, ColMajor(3), [k, n], corner)
        .store(out, RowMajor(16));
}

#[test]
fn blocks_are_decoded() {
    let mut random = fastrand::Rng::with_seed(8);
    let block = |_| Nibbles {
        scale: f16::from_f32(random.f32()),
        pairs: random.u32(..).to_le_bytes(),
    };
    let blocks: Vec<_> = (0..61).map(block).collect();
    in_quick_forms(|device| {
        let buffer = device.upload(&blocks).unwrap();
        let mut out = device.zeros(256).unwrap();
        for (is_wide, start, corner) in [(false, 0, [8, 6]), (true, 0, [3, 0]), (false, 1, [0, 0])]
        {
            let launch = if is_wide {
                dequantise::launch::<Workgroup>
            } else {
                dequantise::launch::<Subgroup>
            };
            launch(
                device,
                Grid::groups(1),
                &buffer.slice(start..).unwrap(),
                &mut out,
                21,
                20,
                corner,
            )
            .unwrap();
            let element = |at: usize| {
                let row = corner[0] + at / 16;
                let column = corner[1] + at % 16;
                if row >= 21 || column >= 20 {
                    return 0.0;
                }
                let block = blocks[start + column * 3 + row / Nibbles::LEN];
                block.element(row % Nibbles::LEN).value()
            };
            assert_close(
                values(&out),
                &(0..256).map(element).collect::<Vec<_>>(),
                0.0,
                &format!("{corner:?}"),
            );
        }
    });
}

/// Turns a right factor from rows into the packed layout, and back, whole and clipped.
#[kernel(subgroups = 1)]
pub fn interleave<T: spirl::MatrixElement, const K: usize>(
    rows: &[T],
    packed: &[T],
    out: &mut [T],
) {
    let stride = 4 / size_of::<T>() * 16;
    Matrix::<T, MatB, K, 16>::prefetch(rows, RowMajor(16));
    Matrix::<T, MatB, K, 16>::load(rows, RowMajor(16)).store(out, Packed(stride));
    Matrix::<T, MatB, K, 16>::load(packed, Packed(stride)).store(&mut out[K * 16..], RowMajor(16));
    Matrix::<T, MatB, K, 16>::load_clipped(packed, Packed(stride), [K - 1, 16], [0, 0])
        .store(&mut out[K * 32..], RowMajor(16));
}

fn check_packed<T: Exact, const K: usize>(device: &Device) {
    let rows = small::<T>(9, K * 16);
    let group = 4 / size_of::<T>();
    let lines = rows
        .chunks(16 * group)
        .flat_map(|line| (0..16 * group).map(|at| line[at % group * 16 + at / group]));
    let packed: Vec<_> = lines.collect();
    let mut out = device.zeros(K * 48).unwrap();
    let by_rows = device.upload(&rows).unwrap();
    let interleaved = device.upload(&packed).unwrap();
    interleave::launch::<T, K>(device, Grid::groups(1), &by_rows, &interleaved, &mut out).unwrap();
    let expected = [&packed[..], &rows, &rows[..(K - 1) * 16], &[T::of(0); 16]].concat();
    assert_close(
        values(&out),
        &expected.into_iter().map(T::value).collect::<Vec<_>>(),
        0.0,
        "packed",
    );
}

#[test]
fn the_packed_layout_interleaves_rows() {
    in_every_form(|device| {
        check_packed::<f16, 16>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_packed::<i8, 32>(device);
            check_packed::<f32, 3>(device);
        }
    });
}
