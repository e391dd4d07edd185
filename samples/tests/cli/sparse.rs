use super::Folder;

const BANNER: &str = "%%MatrixMarket matrix coordinate";

/// `b.npy` is `[[1, 0], [0, 1], [1, 1]]`.
#[test]
fn every_kind_of_file_gives_its_product() {
    let folder = Folder::new();
    for (text, expected) in [
        ("real general\n% a note\n2 3 3\n1 1 1.5\n2 3 -2e0\n1 1 0.5\n", &[2., 0., -2., -2.][..]),
        ("REAL GENERAL\r\n2 3 1\r\n\r\n 2\t2  4\r\n\r\n", &[0., 0., 0., 4.]),
        ("integer symmetric\n3 3 2\n3 1 5\n2 2 7", &[5., 5., 0., 7., 5., 0.]),
        ("real skew-symmetric\n3 3 1\n2 1 3\n", &[0., -3., 3., 0., 0., 0.]),
        ("pattern general\n1 3 2\n1 2\n1 3\n", &[1., 2.]),
    ] {
        folder.write("a.mtx", format!("\u{feff}{BANNER} {text}"));
        folder.prints("sparse a.mtx b.npy -o c.npy", &["written to c.npy"]);
        let found: Vec<f32> = npyz::NpyFile::new(&folder.read("c.npy")[..]).unwrap().into_vec().unwrap();
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn bad_files_are_named() {
    let folder = Folder::new();
    for (text, cause) in [
        ("real general\n", "does not start with rows, columns and entries"),
        ("real general\n2 3 2\n1 1 1\n", "it announces 2 entries, and has 1"),
        ("real general\n2 3 1\n3 1 1\n", "line 3: (3, 1) is outside its 2 x 3"),
        ("real general\n2 3 1\n1 1 1,5\n", "line 3 is not valid Matrix Market: `1 1 1,5`"),
        ("real general\n2 3 1\n1 2 1e99\n", "the entry at (1, 2) is too large for f32"),
        ("real symmetric\n2 3 1\n1 3 1\n", "it is symmetric, but 2 x 3 is not square"),
        ("complex general\n2 3 1\n1 1 1 1\n", "its values are complex"),
        ("real general\n2 2 0\n", "b.npy must have 2 rows"),
    ] {
        folder.write("a.mtx", format!("{BANNER} {text}"));
        folder.refuses("sparse a.mtx b.npy -o c.npy", &["a.mtx", cause]);
    }
}
