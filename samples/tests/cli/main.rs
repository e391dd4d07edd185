//! The samples program as its users run it, on the simulator.

mod check;
mod filter;
mod gemm;
mod numpy;
mod quantise;
mod sparse;
#[cfg(unix)]
mod transcribe;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use npyz::{Order, WriterBuilder};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use spirl::{bf16, f16};

/// How a run of the program ended.
#[derive(Debug)]
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// An array that the program wrote.
#[derive(Debug, PartialEq)]
struct Written<T> {
    shape: Vec<u64>,
    values: Vec<T>,
}

/// A folder to run the program in.
struct Folder(tempfile::TempDir);

impl Folder {
    /// It starts with `a.npy`, which is 2 x 3, and `b.npy`, which is 3 x 2.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.array("a.npy", &[2, 3], &[1f32, 2., 3., 4., 5., 6.]);
        folder.array("b.npy", &[3, 2], &[1f32, 0., 0., 1., 1., 1.]);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn npy<T: npyz::Serialize>(
        &self,
        name: &str,
        ty: &str,
        order: Order,
        shape: &[u64],
        data: impl IntoIterator<Item = T>,
    ) {
        let mut bytes = Vec::new();
        let options = npyz::WriteOptions::new().dtype(npyz::DType::Plain(ty.parse().unwrap()));
        let mut writer = options
            .order(order)
            .shape(shape)
            .writer(&mut bytes)
            .begin_nd()
            .unwrap();
        writer.extend(data).unwrap();
        writer.finish().unwrap();
        self.write(name, bytes);
    }

    /// A .npy file in C's order, whose type is that of the values.
    fn array<T: npyz::AutoSerialize + Copy>(&self, name: &str, shape: &[u64], values: &[T]) {
        let quoted = T::default_dtype().descr();
        let ty = quoted.trim_matches('\'');
        self.npy(name, ty, Order::C, shape, values.iter().copied());
    }

    /// A .npy file with any text for a shape, and no data.
    fn header(&self, name: &str, shape: &str) {
        let text = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n");
        let len = (text.len() as u16).to_le_bytes();
        self.write(
            name,
            [b"\x93NUMPY\x01\x00", &len[..], text.as_bytes()].concat(),
        );
    }

    fn safetensors(&self, name: &str, tensors: &[(&str, Dtype, &[usize], &[u8])]) {
        let views = tensors.iter().map(|&(name, ty, shape, data)| {
            (name, TensorView::new(ty, shape.into(), data).unwrap())
        });
        self.write(name, safetensors::serialize(views, None).unwrap());
    }

    fn run(&self, arguments: &str) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spirl-samples"));
        command
            .current_dir(&self.0)
            .env("SPIRL_DEVICE", "sim")
            .args(arguments.split_whitespace());
        Outcome::of(&mut command)
    }

    #[track_caller]
    fn prints(&self, arguments: &str, phrases: &[&str]) {
        let Outcome {
            code,
            stdout,
            stderr,
        } = self.run(arguments);
        assert_eq!(code, Some(0), "{arguments}: {stderr}");
        assert!(
            phrases.iter().all(|phrase| stdout.contains(phrase)),
            "{arguments}: {phrases:?} not in {stdout}"
        );
    }

    #[track_caller]
    fn product<T: npyz::Deserialize>(&self, inputs: &str, phrases: &[&str]) -> Written<T> {
        self.prints(&format!("gemm {inputs} -o c.npy --device sim"), phrases);
        self.result()
    }

    /// The contents of `c.npy`, whose type must be `T`.
    #[track_caller]
    fn result<T: npyz::Deserialize>(&self) -> Written<T> {
        let bytes = self.read("c.npy");
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        assert_eq!(file.order(), Order::C);
        Written {
            shape: file.shape().into(),
            values: file.into_vec().unwrap(),
        }
    }

    /// Expects one line of error, and no new file.
    #[track_caller]
    fn refuses(&self, arguments: &str, phrases: &[&str]) {
        let files = || fs::read_dir(&self.0).unwrap().count();
        let before = files();
        let Outcome { code, stderr, .. } = self.run(arguments);
        assert_eq!(
            (code, stderr.lines().count(), files()),
            (Some(1), 1, before),
            "{arguments}: {stderr}"
        );
        assert!(
            phrases.iter().all(|phrase| stderr.contains(phrase)),
            "{arguments}: {phrases:?} not in {stderr}"
        );
    }

    #[track_caller]
    fn refuses_input(&self, input: &str, cause: &str) {
        let file = input.split(':').next().unwrap();
        self.refuses(
            &format!("--device sim gemm {input} b.npy -o c.npy"),
            &[file, cause],
        );
    }
}

#[test]
fn every_npy_type_and_order_gives_the_same_product() {
    let folder = Folder::new();
    let m = 19;
    let n = 35;
    let k = 23;
    let a = |i, p| ((i * 7 + p * 3) % 11) as f32 - 5.;
    let b = |p, j| ((p * 5 + j) % 13) as f32 - 6.;
    let expected: Vec<f32> = (0..m * n)
        .map(|i| (0..k).map(|p| a(i / n, p) * b(p, i % n)).sum())
        .collect();
    let save =
        |name, ty: &str, order, [rows, columns]: [u64; 2], element: &dyn Fn(u64, u64) -> f32| {
            let at = |i| {
                if order == Order::C {
                    element(i / columns, i % columns)
                } else {
                    element(i % rows, i / rows)
                }
            };
            let data = (0..rows * columns).map(at);
            match &ty[1..] {
                "f2" => folder.npy(name, ty, order, &[rows, columns], data.map(f16::from_f32)),
                "f4" => folder.npy(name, ty, order, &[rows, columns], data),
                _ => folder.npy(name, ty, order, &[rows, columns], data.map(f64::from)),
            }
        };
    let orders = [Order::C, Order::Fortran].into_iter().cycle();
    for (ty, order) in ["<f2", ">f2", ">f4", "<f4", "<f8", ">f8"]
        .into_iter()
        .zip(orders)
    {
        save("a.npy", ty, order, [m, k], &a);
        save("b.npy", ty, order, [k, n], &b);
        save("bt.npy", ty, order, [n, k], &|j, p| b(p, j));
        for inputs in ["a.npy b.npy", "a.npy bt.npy --transpose-b"] {
            let phrases = ["simulator", "matrix units", "19 x 35"];
            let product = if ty.ends_with("f8") {
                let wide = folder.product::<f64>(inputs, &phrases);
                Written {
                    values: wide.values.iter().map(|&value| value as f32).collect(),
                    shape: wide.shape,
                }
            } else {
                folder.product(inputs, &phrases)
            };
            assert_eq!(product.shape, [m, n], "{ty} {order:?} {inputs}");
            assert_eq!(product.values, expected, "{ty} {order:?} {inputs}");
        }
    }
}

#[test]
fn tensors_come_from_safetensors_files() {
    let folder = Folder::new();
    let values = [1f32, 2., 3., 4., 5., 6.];
    let big = values.map(|x| bf16::from_f32(x * 65536.));
    let tensors: [(_, _, &[usize], &[u8]); 7] = [
        (
            "layer.0.weight",
            Dtype::F16,
            &[2, 3],
            &values.map(|x| f16::from_f32(x).to_le_bytes()).concat(),
        ),
        (
            "layer.1.weight",
            Dtype::BF16,
            &[2, 3],
            &values.map(|x| bf16::from_f32(x).to_le_bytes()).concat(),
        ),
        (
            "layer.2.weight",
            Dtype::F32,
            &[2, 3],
            &values.map(f32::to_le_bytes).concat(),
        ),
        (
            "layer:3",
            Dtype::F8_E4M3,
            &[2, 3],
            &[0x38, 0x40, 0x44, 0x48, 0x4a, 0x4c],
        ),
        (
            "wide",
            Dtype::F64,
            &[2, 3],
            &values.map(|x| f64::from(x).to_le_bytes()).concat(),
        ),
        (
            "big",
            Dtype::BF16,
            &[2, 3],
            &big.map(bf16::to_le_bytes).concat(),
        ),
        ("phases", Dtype::C64, &[1, 1], &[0; 8]),
    ];
    folder.safetensors("w.safetensors", &tensors);
    folder.safetensors("one.safetensors", &tensors[..1]);
    for input in tensors[..4]
        .iter()
        .map(|(name, ..)| format!("w.safetensors:{name}"))
        .chain(["one.safetensors".into()])
    {
        assert_eq!(
            folder.product::<f32>(&format!("{input} b.npy"), &[]).values,
            [4., 5., 10., 11.],
            "{input}"
        );
    }
    let product = folder.product::<f32>(
        "w.safetensors:big w.safetensors:layer.1.weight --transpose-b",
        &["bf16"],
    );
    assert_eq!(product.values, [14., 32., 32., 77.].map(|x| x * 65536.));

    assert_eq!(
        folder
            .product::<f64>("w.safetensors:wide b.npy", &[])
            .values,
        [4., 5., 10., 11.]
    );

    folder.refuses_input("w.safetensors", "holds 7 tensors");
    folder.refuses_input(
        "w.safetensors:layer.2.wieght",
        "nearest names are `layer.2.weight`",
    );
    folder.refuses_input("w.safetensors:phases", "type C64");
}

#[test]
fn empty_matrices_work() {
    let folder = Folder::new();
    for [m, n, k] in [[0, 2, 3], [2, 0, 3], [2, 3, 0], [0, 0, 0]] {
        folder.array("a.npy", &[m, k], &vec![1f32; (m * k) as usize]);
        folder.array("b.npy", &[k, n], &vec![1f32; (k * n) as usize]);
        let product = folder.product::<f32>("a.npy b.npy", &[]);
        assert_eq!(product.shape, [m, n]);
        assert_eq!(product.values, vec![0.0; (m * n) as usize]);
    }
}

#[test]
fn damaged_files_are_refused() {
    let folder = Folder::new();
    folder.safetensors("w.safetensors", &[("w", Dtype::F32, &[2, 3], &[0; 24])]);
    for (whole, cut) in [("a.npy", "cut.npy"), ("w.safetensors", "cut.safetensors")] {
        let bytes = folder.read(whole);
        for len in [20, bytes.len() - 1] {
            folder.write(cut, &bytes[..len]);
            folder.refuses_input(cut, "truncated");
        }
        folder.write(cut, "1, 2, 3\n4, 5, 6\n");
        folder.refuses_input(cut, "not a valid");
    }
    folder.write("empty.npy", "");
    folder.refuses_input("empty.npy", "the file is empty");
    folder.refuses_input("missing.npy", "cannot read");
    folder.refuses_input("missing.safetensors:w", "cannot read");
    for (shape, cause) in [
        ("(1000000000, 1000000000)", "truncated"),
        ("(4294967296, 4294967296)", "impossibly large"),
        ("(4611686018427387904, 1)", "impossibly large"),
        ("(-2, 3)", "not a valid"),
        ("(2, 3", "not a valid"),
    ] {
        folder.header("odd.npy", shape);
        folder.refuses_input("odd.npy", cause);
    }
}

#[test]
fn the_output_is_an_ordinary_file_that_a_failure_leaves_alone() {
    let folder = Folder::new();
    folder.refuses(
        "gemm a.npy b.npy -o nowhere/c.npy",
        &["nowhere/c.npy", "folder"],
    );
    folder.refuses("gemm a.npy b.npy -o .", &["not a regular file"]);
    folder.product::<f32>("a.npy b.npy", &[]);
    let permissions = |name| fs::metadata(folder.path(name)).unwrap().permissions();
    assert_eq!(permissions("c.npy"), permissions("a.npy"));

    let before = folder.read("c.npy");
    folder.refuses("gemm a.npy a.npy -o c.npy", &[]);
    assert_eq!(folder.read("c.npy"), before);
}

#[test]
fn the_default_job_checks_a_gemm() {
    Folder::new().prints(
        "--device sim",
        &["simulator", "matrix units", "FLOPS", "entries agree"],
    );
}

#[test]
fn devices_are_listed_and_a_wrong_one_is_refused() {
    let folder = Folder::new();
    folder.prints(
        "devices --device sim",
        &["sim", "49152 bytes", "16x16x16 f16 * f16 + f32"],
    );
    folder.refuses("--device abacus", &["abacus"]);
}

#[test]
fn the_benchmark_times_our_kernels_and_says_what_it_skips() {
    let phrases = [
        "gemm-f16-1024: 2 x 2 x 2",
        "skipped gemm_subgroup.comp",
        "FLOPS",
        "B/s",
        "spirl has",
    ];
    let folder = Folder::new();
    folder.prints(
        "bench --device sim --shrink 512 f16-1024 same-subgroup softmax --json figures",
        &phrases,
    );
    folder.refuses(
        "bench --device sim --shrink 512 softmin",
        &["no work is named `softmin`", "softmax"],
    );
}

#[test]
fn a_histogram_counts_every_byte() {
    let folder = Folder::new();
    // Two workgroups' worth, and a tail that is no whole run.
    folder.write(
        "text",
        ["ab".repeat(2500), "a".repeat(2500), "\n".repeat(7)].concat(),
    );
    let rows = [
        "bytes:  7507, with 3 values",
        "0x0a              7",
        "0x61 a         5000",
        "0x62 b         2500",
    ];
    folder.prints("histogram text", &rows);
    let top = folder.run("histogram text --top 1").stdout;
    assert!(
        top.contains(rows[2]) && top.matches("0x").count() == 1,
        "{top}"
    );
    folder.write("every", (0..=u8::MAX).collect::<Vec<_>>());
    folder.prints(
        "histogram every",
        &[
            "256 values and an entropy of 8.000 bits",
            "0xff              1",
        ],
    );
    folder.write("empty", "");
    folder.prints(
        "histogram empty",
        &["bytes:  0, with 0 values and an entropy of 0.000 bits"],
    );
    folder.refuses("histogram absent", &["absent: cannot read it"]);
    folder.refuses("histogram .", &["cannot read it"]);
}

#[test]
fn an_ash_application_runs_what_spirl_records() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spirl-samples"));
    if spirl::Device::open("vulkan").is_err() {
        return spirl_test_support::missing("vulkan");
    }
    if std::env::var_os("SPIRL_VALIDATE").is_some() {
        command
            .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
            .env("VK_LAYER_VALIDATE_SYNC", "1");
    }
    let outcome = Outcome::of(command.arg("embed"));
    let text = outcome.stdout + &outcome.stderr;
    // Every ten squares add up to 285.
    assert!(
        outcome.code == Some(0) && text.contains("barriers: 3\nsum:      1425000\n"),
        "{text}"
    );
    assert!(
        text.contains("x[x.len()] = 0") && !text.contains("Validation"),
        "{text}"
    );
}
