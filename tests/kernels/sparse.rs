//! Sparse matrices, from coordinates and from compressed rows, times dense ones.

use spirl::prelude::*;
use spirl_kernels::SparseMatrix;
use spirl_test_support::*;

use super::{assert_refused, read, upload, widths};

#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    column: u32,
    value: f32,
}

/// The entries come in any order, some share a position, and the first of several rows is empty.
fn random_entries(rows: usize, columns: usize, count: usize) -> Vec<Entry> {
    let mut rng = fastrand::Rng::with_seed(1);
    let first_row = u32::from(rows > 1);
    let entry = |value| Entry {
        row: rng.u32(first_row..rows as u32),
        column: rng.u32(..columns as u32),
        value,
    };
    random(2, count).into_iter().map(entry).collect()
}

fn field<T>(entries: &[Entry], get: fn(&Entry) -> T) -> Vec<T> {
    entries.iter().map(get).collect()
}

fn check(device: &Device, [m, n, k]: [usize; 3], count: usize) {
    let mut entries = random_entries(m, k, count);
    let mut dense = vec![0.0; m * k];
    for entry in &entries {
        dense[entry.row as usize * k + entry.column as usize] += f64::from(entry.value);
    }
    let (b, exact) = upload::<f32>(device, &random(3, k * n));
    let expected = product([m, n, k], |i, p| dense[i * k + p], |p, j| exact[p * n + j]);

    let rows = field(&entries, |entry| entry.row);
    let columns = field(&entries, |entry| entry.column);
    let values = field(&entries, |entry| entry.value);
    let coo = SparseMatrix::from_coo(device, [m, k], &rows, &columns, &values);

    entries.sort_by_key(|entry| entry.row);
    let start = |row| entries.partition_point(|entry| entry.row < row) as u32;
    let offsets: Vec<_> = (0..=m as u32).map(start).collect();
    let columns = field(&entries, |entry| entry.column);
    let values = field(&entries, |entry| entry.value);
    let csr = SparseMatrix::from_csr(device, [m, k], &offsets, &columns, &values);

    for a in [coo, csr] {
        let mut c = device.upload(&vec![f32::NAN; m * n]).unwrap();
        a.unwrap().multiply(device, n, &b, &mut c).unwrap();
        let what = format!("{m} x {n} x {k} with {count} entries");
        assert_close(read(&c), &expected, 1e-4, &what);
    }
}

#[test]
fn both_forms_at_sizes_round_a_tile() {
    on_every_device(|device| {
        check(device, [0, 3, 2], 0);
        check(device, [3, 0, 2], 2);
        check(device, [3, 2, 0], 0);
        check(device, [1, 1, 1], 1);
        check(device, [9, 1, 50], 700);
        for n in [127, 128, 129] {
            check(device, [5, n, 9], 23);
        }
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
