//! The `sparse` command, and the files of sparse matrices.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::{Folder, Written};

const BANNER: &str = "%%MatrixMarket matrix";

impl Folder {
    #[track_caller]
    fn sparse_product(&self, inputs: &str, phrases: &[&str]) -> Written<f32> {
        self.prints(&format!("sparse {inputs} -o c.npy"), phrases);
        self.result()
    }
}

/// The product with the identity is the matrix itself.
#[test]
fn every_kind_of_matrix_market_file_is_read() {
    let folder = Folder::new();
    folder.array("b.npy", &[3, 3], &[1f32, 0., 0., 0., 1., 0., 0., 0., 1.]);
    for (text, expected) in [
        (
            "coordinate real general\n% a note\n2 3 3\n1 1 1.5\n2 3 -2e0\n1 1 0.5\n",
            &[2., 0., 0., 0., 0., -2.][..],
        ),
        (
            "COORDINATE REAL GENERAL\r\n1 3 1\r\n\r\n 1\t2  4\r\n\r\n",
            &[0., 4., 0.],
        ),
        (
            " coordinate\tdouble  general \n\n  % é\n\n%\n1 3 2\n\n1 3 -2D+01 % why\n1 1 +.5",
            &[0.5, 0., -20.],
        ),
        (
            "coordinate real general\r1 3 3\r1 1 1e9\r1 1 1\r1 1 -1e9\r",
            &[1., 0., 0.],
        ),
        (
            "coordinate integer symmetric\n3 3 2\n3 1 5\n2 2 7.0",
            &[0., 0., 5., 0., 7., 0., 5., 0., 0.],
        ),
        (
            "coordinate unsigned-integer hermitian\n3 3 1\n1 2 5",
            &[0., 5., 0., 5., 0., 0., 0., 0., 0.],
        ),
        (
            "coordinate real skew-symmetric\n3 3 2\n2 1 3\n3 3 0\n",
            &[0., -3., 0., 3., 0., 0., 0., 0., 0.],
        ),
        (
            "coordinate pattern skew-symmetric\n3 3 2\n3 1\n2 3\n",
            &[0., 0., -1., 0., 0., 1., 1., -1., 0.],
        ),
        (
            "coordinate pattern general\n1 3 3\n1 2\n1 3\n1 3\n",
            &[0., 1., 2.],
        ),
        ("coordinate real general\n1 3 0\n", &[0., 0., 0.]),
        (
            "array real general\n2 3\n1\n2\n3\n4\n5\n6\n",
            &[1., 3., 5., 2., 4., 6.],
        ),
        (
            "array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n",
            &[1., 2., 3., 2., 4., 5., 3., 5., 6.],
        ),
        (
            "array real skew-symmetric\n3 3\n1\n2\n3\n",
            &[0., -1., -2., 1., 0., -3., 2., 3., 0.],
        ),
        ("array real general\n0 3\n", &[]),
    ] {
        folder.write("a.mtx", format!("\u{feff}{BANNER} {text}"));
        assert_eq!(
            folder.sparse_product("a.mtx b.npy", &[]).values,
            expected,
            "{text}"
        );
    }
}

#[test]
fn both_commands_read_both_kinds_of_factor() {
    let folder = Folder::new();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    write!(
        encoder,
        "{BANNER} coordinate real general\n3 1 2\n1 1 0.1\n3 1 2\n"
    )
    .unwrap();
    folder.write("X.MTX.GZ", encoder.finish().unwrap());
    assert_eq!(
        folder.product::<f64>("a.npy X.MTX.GZ", &[]).values,
        [6.1, 12.4]
    );
    assert_eq!(
        folder
            .sparse_product("a.npy X.MTX.GZ", &["3 x 1 f64, rounded to f32"])
            .values,
        [6.1, 12.4]
    );
    folder.array("v.npy", &[3], &[1i64, 0, -1]);
    assert_eq!(
        folder.sparse_product("a.npy v.npy", &["i64, exact in f32"]),
        Written {
            shape: vec![2],
            values: vec![-2., -2.]
        }
    );
}

#[test]
fn infinities_and_nan_stay_in_their_rows() {
    let folder = Folder::new();
    folder.write(
        "a.mtx",
        format!("{BANNER} coordinate real general\n3 3 3\n1 3 -inf\n2 3 NaN\n3 3 2\n"),
    );
    assert_eq!(
        format!("{:?}", folder.sparse_product("a.mtx b.npy", &[]).values),
        "[-inf, -inf, NaN, NaN, 2.0, 2.0]"
    );
}

/// Each holds `[[0, 2, 0], [-3, 0, 0.5], [0, 0, 0], [7, 0, 9]]`, and `b.npy` is
/// `[[1, 0], [0, 1], [1, 1]]`.
#[test]
fn every_format_of_scipy_is_read() {
    let folder = Folder::new();
    for name in ["coo.npz", "csr.npz", "csc.npz", "bsr.npz", "dia.npz"] {
        folder.fixture(name);
        assert_eq!(
            folder.sparse_product(&format!("{name} b.npy"), &[]).values,
            [0., 2., -2.5, 0.5, 0., 0., 16., 9.]
        );
    }
    folder.fixture("outside.npz");
    folder.refuses(
        "sparse outside.npz b.npy -o c.npy",
        &["its entry [0, 3] is outside its 1 x 3"],
    );
}

#[test]
fn bad_files_are_named() {
    let folder = Folder::new();
    for (text, cause) in [
        ("coordinate real\n", "its banner must have four words"),
        ("coordinate real upper\n", "its banner has `upper`"),
        (
            "coordinate complex general\n2 3 1\n1 1 1 1\n",
            "its values are complex",
        ),
        (
            "array pattern general\n1 1\n",
            "a pattern must be in coordinate format",
        ),
        (
            "coordinate real general\n",
            "truncated before its line of sizes",
        ),
        (
            "coordinate real general\n2 3\n",
            "line 2: expected rows, columns and entries",
        ),
        (
            "coordinate real general\n2 3 99999999999999\n1 1 1\n",
            "it announces 99999999999999 entries, and has 1",
        ),
        (
            "coordinate real general\n2 3 1\n1 1 1\n2 2 2\n",
            "it announces 1 entries, and has 2",
        ),
        (
            "array real general\n2000000000 2000000000\n1\n",
            "it announces 4000000000000000000 entries",
        ),
        (
            "coordinate real general\n2 3 1\n\n3 1 1\n",
            "line 4: (3, 1) is outside its 2 x 3",
        ),
        (
            "coordinate real general\n2 3 1\n0 1 1\n",
            "(0, 1) is outside",
        ),
        (
            "coordinate real general\n2 3 1\n1 1 1,5\n",
            "line 3: `1,5` is not a number",
        ),
        (
            "coordinate real general\n2 3 1\n1 1 1 500\n",
            "expected a row, a column and a value",
        ),
        (
            "coordinate integer general\n2 3 1\n1 1 1.5\n",
            "`1.5` is not an integer",
        ),
        (
            "coordinate real general\n2 3 1\n1 2 1e99\n",
            "element [0, 1] is 1e99, which overflows f32",
        ),
        (
            "coordinate real general\n2 3 1\n1 2 1e999\n",
            "too large for f64",
        ),
        (
            "coordinate real symmetric\n4 3 1\n1 1 1\n",
            "it is symmetric, but 4 x 3 is not square",
        ),
        (
            "array real skew-symmetric\n2 3\n1\n",
            "it is skew-symmetric, but 2 x 3 is not square",
        ),
        (
            "coordinate real skew-symmetric\n3 3 1\n2 2 1\n",
            "has 1.0 on its diagonal",
        ),
        ("coordinate real general\n2 2 0\n", "b.npy must have 2 rows"),
        (
            "coordinate real general\n2147483647 3 1\n1 1 1\n",
            "2147483647 x 2, is too large",
        ),
        (
            "coordinate real general\n4294967297 3 1\n1 1 1\n",
            "is too large",
        ),
        (
            "coordinate real general\n9999999999 9999999999 0\n",
            "impossibly large",
        ),
    ] {
        folder.write("a.mtx", format!("{BANNER} {text}"));
        folder.refuses("sparse a.mtx b.npy -o c.npy", &["a.mtx", cause]);
    }
    folder.write("a.mtx", "2 3 1\n1 1 1\n");
    folder.refuses(
        "sparse a.mtx b.npy -o c.npy",
        &["lacks the `%%MatrixMarket` banner"],
    );
}
