//! NumPy's files. Those in `npz/` are from NumPy 2.4's `savez` and `savez_compressed`, and scipy
//! 1.17's `save_npz`.

use std::{fs, path::Path};

use npyz::Order;

use super::Folder;

impl Folder {
    /// Copies a file from `npz/`.
    pub fn fixture(&self, name: &str) {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/npz");
        self.write(name, fs::read(fixtures.join(name)).unwrap());
    }

    fn raw_npy(&self, version: u8, header: &str, data: &[u8]) {
        let len = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        self.write(
            "x.npy",
            [
                b"\x93NUMPY",
                &[version, 0][..],
                len,
                header.as_bytes(),
                data,
            ]
            .concat(),
        );
    }

    fn one_element(&self, ty: &str, data: &[u8]) {
        self.raw_npy(
            1,
            &format!("{{'descr': {ty}, 'fortran_order': False, 'shape': (1,), }}\n"),
            data,
        );
    }
}

#[test]
fn every_type_of_integer_is_read() {
    let folder = Folder::new();
    folder.npy("one.npy", "|i1", Order::C, &[1], [1i8]);
    for (ty, data, expected) in [
        ("'|b1'", &[1][..], 1),
        ("'|u1'", &[0xfe], 254),
        ("'|i1'", &[0xfe], -2),
        ("'<u2'", &[1, 0xff], 0xff01),
        ("'>i2'", &[0xff, 1], -255),
        ("'>u4'", &[0xff, 0, 0, 1], 0xff00_0001),
        ("'=i4'", &(-70_001i32).to_ne_bytes(), -70_001),
        ("'<u8'", &i64::MAX.to_le_bytes(), i64::MAX),
        ("'>i8'", &i64::MIN.to_be_bytes(), i64::MIN),
    ] {
        folder.one_element(ty, data);
        assert_eq!(
            folder.product::<i64>("x.npy one.npy", &[]).values,
            [expected],
            "{ty}"
        );
    }
}

#[test]
fn other_types_are_named() {
    let folder = Folder::new();
    for (ty, cause) in [
        ("'<c8'", "complex"),
        ("'<f16'", "long doubles"),
        ("'|O'", "pickled"),
        ("'<U1'", "type '<U1'"),
        ("[('x', '<f4')]", "records"),
        (&format!("{}{}", "(".repeat(200), ")".repeat(200)), "nested"),
    ] {
        folder.one_element(ty, &[0; 16]);
        folder.refuses_input("x.npy", cause);
    }
}

#[test]
fn every_version_of_header_is_read() {
    let folder = Folder::new();
    for (version, shape) in [(1, "(1L, 3L)"), (2, "(1, 3)"), (3, "(1,3,)")] {
        folder.raw_npy(
            version,
            &format!("{{'descr': '|u1', 'fortran_order': True, 'shape': {shape}}}  \n"),
            &[1, 2, 4],
        );
        assert_eq!(folder.product::<f32>("x.npy b.npy", &[]).values, [5., 6.]);
    }
    folder.raw_npy(4, "{}", &[]);
    folder.refuses_input("x.npy", "version 4.0");
    folder.write("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    folder.refuses_input("x.npy", "truncated within its header");
}

#[test]
fn arrays_come_from_npz_files() {
    let folder = Folder::new();
    folder.fixture("stored.npz");
    folder.fixture("compressed.npz");
    for input in [
        "stored.npz",
        "stored.npz:arr_0",
        "compressed.npz:x",
        "compressed.npz:x.npy",
    ] {
        assert_eq!(
            folder.product::<f32>(&format!("{input} b.npy"), &[]).values,
            [4., 5., 10., 11.],
            "{input}"
        );
    }
    assert_eq!(
        folder
            .product::<f32>("compressed.npz:x compressed.npz:y", &[])
            .values,
        [321., 654.]
    );
    folder.refuses_input("compressed.npz", "holds 2 .npy arrays, such as `x`, `y`");
    folder.refuses_input("compressed.npz:z", "has no .npy array `z`");

    let mut bytes = folder.read("stored.npz");
    folder.write("cut.npz", &bytes[..bytes.len() - 30]);
    folder.refuses_input("cut.npz", "truncated");
    let element = bytes
        .windows(4)
        .position(|bytes| bytes == [5, 0, 6, 0])
        .unwrap();
    bytes[element] = 7;
    folder.write("changed.npz", bytes);
    folder.refuses_input("changed.npz", "array `arr_0`: it is damaged");
}

#[test]
fn contents_tell_the_format_and_names_do_not() {
    let folder = Folder::new();
    let elements = [1u8, 2, 3, 4, 5, 6];
    folder.safetensors(
        "W.SAFETENSORS",
        &[("a:b", safetensors::Dtype::U8, &[2, 3], &elements)],
    );
    folder.write("a.safetensors", folder.read("a.npy"));
    folder.write("weights", folder.read("W.SAFETENSORS"));
    for input in [
        "W.SAFETENSORS",
        "W.SAFETENSORS:a:b",
        "a.safetensors",
        "weights:a:b",
    ] {
        assert_eq!(
            folder.product::<f32>(&format!("{input} b.npy"), &[]).values,
            [4., 5., 10., 11.],
            "{input}"
        );
    }
    folder.refuses_input("a.npy:x", "holds one array with no name");
    for (bytes, cause) in [
        (
            &b"1,2,3\n"[..],
            "it is not a .npy, .npz, .safetensors or Matrix Market file",
        ),
        (b"BZh91AY&SY", "bzip2"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\xff\xfe%\0%\0M\0", "UTF-16"),
    ] {
        folder.write("other", bytes);
        folder.refuses_input("other", cause);
    }
}
