//! The `quantise` command.

use safetensors::Dtype;

use super::Folder;

/// 1.25 is a tie in E2M1 and exact in the rest, so only that format has an error: 0.25 over the
/// norm, √17.5625.
#[test]
fn errors_are_printed_and_plotted() {
    let folder = Folder::new();
    let mut weights = [0f32; 33];
    weights[0] = 4.0;
    weights[1] = 1.25;
    let tensors = [
        ("w", Dtype::F32, &[33][..], bytemuck::cast_slice(&weights)),
        ("ids", Dtype::U8, &[1], &[7][..]),
    ];
    folder.safetensors("m.safetensors", &tensors);
    folder.prints(
        "quantise m.safetensors -o p.svg",
        &[
            "0.0e0    0.0e0   6.0e-2  w\n",
            "1 of zeros, masks or other types",
        ],
    );
    let picture = String::from_utf8(folder.read("p.svg")).unwrap();
    assert!(
        picture.contains("bf16, exact") && picture.contains("MXE2M1\n"),
        "{picture}"
    );
}

#[test]
fn masks_and_nan_are_left_out() {
    let folder = Folder::new();
    let weights = [4.0, f32::NEG_INFINITY, 1.25, f32::NAN];
    let mask = [0.0, f32::NEG_INFINITY];
    let tensors = [
        ("w", Dtype::F32, &[4][..], bytemuck::cast_slice(&weights)),
        ("mask", Dtype::F32, &[2], bytemuck::cast_slice(&mask)),
    ];
    folder.safetensors("M.SAFETENSORS", &tensors);
    let rows = [
        "6.0e-2  w (without 2 not finite in f32)\n",
        "6.0e-2  (all together; 1 of zeros, masks",
    ];
    folder.prints("quantise M.SAFETENSORS -o p.svg", &rows);

    // MXINT8 rounds this to -2 x 2¹²⁷, which is beyond f32, and one part in 2²⁴ away.
    folder.safetensors(
        "min.safetensors",
        &[("mask", Dtype::F32, &[1], &f32::MIN.to_le_bytes())],
    );
    let table = folder.run("quantise min.safetensors -o p.svg").stdout;
    assert!(
        table.contains("6.0e-8") && !table.contains("inf") && !table.contains("NaN"),
        "{table}"
    );
}

#[test]
fn bad_files_are_named() {
    let folder = Folder::new();
    folder.refuses(
        "quantise a.npy -o p.svg",
        &["a.npy: it is a .npy file, and must be .safetensors"],
    );
    folder.safetensors("m.safetensors", &[("w", Dtype::F32, &[1], &[0; 4])]);
    folder.write("cut.safetensors", &folder.read("m.safetensors")[..20]);
    folder.refuses(
        "quantise cut.safetensors -o p.svg",
        &["cut.safetensors", "truncated"],
    );
    folder.safetensors("ids.safetensors", &[("ids", Dtype::U8, &[1], &[7])]);
    folder.refuses(
        "quantise ids.safetensors -o p.svg",
        &["no tensor of floats"],
    );
}
