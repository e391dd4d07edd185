use spirl::prelude::*;
use spirl_kernels::SparseMatrix;

use super::{assert_refused, read, upload, widths};
use spirl_test_support::*;

/// The entries come in any order, some share a place, and the first row is empty.
fn check(device: &Device, [m, n, k]: [usize; 3], count: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    let values = random(2, count);
    let mut dense = vec![0.0; m * k];
    let (rows, columns): (Vec<_>, Vec<_>) = (0..count)
        .map(|_| (rng.u32((m > 1) as u32..m as u32), rng.u32(..k as u32)))
        .unzip();
    (0..count)
        .for_each(|i| dense[rows[i] as usize * k + columns[i] as usize] += f64::from(values[i]));
    let (b, exact) = upload::<f32>(device, &random(3, k * n));
    let expected = product([m, n, k], |i, p| dense[i * k + p], |p, j| exact[p * n + j]);

    let sorted: Vec<_> = (0..m as u32)
        .flat_map(|row| (0..count).filter(|&i| rows[i] == row).collect::<Vec<_>>())
        .collect();
    let offsets: Vec<_> = (0..=m as u32)
        .map(|end| rows.iter().filter(|&&row| row < end).count() as u32)
        .collect();
    let (in_rows, of_rows): (Vec<_>, Vec<_>) =
        sorted.iter().map(|&i| (columns[i], values[i])).unzip();
    let forms = [
        SparseMatrix::from_coo(device, [m, k], &rows, &columns, &values),
        SparseMatrix::from_csr(device, [m, k], &offsets, &in_rows, &of_rows),
    ];
    for a in forms {
        let mut c = device.upload(&vec![f32::NAN; m * n]).unwrap();
        a.unwrap().multiply(device, n, &b, &mut c).unwrap();
        assert_close(
            read(&c),
            &expected,
            1e-4,
            &format!("{m} x {n} x {k} with {count} entries"),
        );
    }
}

#[test]
fn both_forms_at_sizes_round_a_tile() {
    on_every_device(|device| {
        for (sizes, count) in [
            ([0, 3, 2], 0),
            ([3, 0, 2], 2),
            ([3, 2, 0], 0),
            ([1, 1, 1], 1),
            ([9, 1, 50], 700),
        ] {
            check(device, sizes, count);
        }
        [127, 128, 129]
            .into_iter()
            .for_each(|n| check(device, [5, n, 9], 23));
    });
}

#[test]
fn every_subgroup_width() {
    on(widths(), |device| check(device, [7, 6, 30], 300));
}

#[test]
fn bad_indices_are_named() {
    let device = Device::open("sim").unwrap();
    let coo = |rows: &[u32], columns: &[u32]| {
        SparseMatrix::from_coo(&device, [2, 3], rows, columns, &[1.0f32; 2])
    };
    assert_refused(
        coo(&[0, 2], &[0, 0]),
        "entry 1 is in row 2, but the matrix has 2 rows",
    );
    assert_refused(
        coo(&[0, 0], &[3, 0]),
        "entry 0 is in column 3, but the matrix has 3 columns",
    );
    assert_refused(coo(&[0], &[0, 0]), "there are 2 values, but 1 row indices");
    let csr =
        |offsets: &[u32]| SparseMatrix::from_csr(&device, [2, 3], offsets, &[0, 0], &[1.0f32; 2]);
    assert_refused(csr(&[0, 2]), "2 rows take one more offset than that, not 2");
    assert_refused(csr(&[0, 3, 2]), "row 1 starts at 3, after its end at 2");
    assert_refused(
        csr(&[0, 1, 3]),
        "the offsets run from 0 to 3, but there are 2 entries",
    );
    let b = device.zeros::<f32>(5).unwrap();
    let mut c = device.zeros::<f32>(4).unwrap();
    let short = csr(&[0, 1, 2]).unwrap().multiply(&device, 2, &b, &mut c);
    assert_refused(
        short,
        "B is 3 x 2 with strides [2, 1], which takes 6 elements, but its buffer has 5",
    );
}
