use safetensors::Dtype;

use super::Folder;

/// 1.25 is a tie in E2M1 and exact in the rest, so only that format has an error: 0.25 over the norm, √17.5625.
#[test]
fn errors_are_printed_and_plotted() {
    let folder = Folder::new();
    let mut weights = [0f32; 33];
    (weights[0], weights[1]) = (4.0, 1.25);
    let tensors = [("w", Dtype::F32, &[33][..], bytemuck::cast_slice(&weights)), ("ids", Dtype::U8, &[1], &[7][..])];
    folder.safetensors("m.safetensors", &tensors);
    folder.prints("quantise m.safetensors -o p.svg", &["0.0e0    0.0e0   6.0e-2  w\n", "1 of zeros or of other types"]);
    let picture = String::from_utf8(folder.read("p.svg")).unwrap();
    assert!(picture.contains("bf16, exact") && picture.contains("MXE2M1\n"), "{picture}");
}

#[test]
fn bad_files_are_named() {
    let folder = Folder::new();
    folder.safetensors("nan.safetensors", &[("w", Dtype::F32, &[2], bytemuck::cast_slice(&[1.0, f32::NAN]))]);
    folder
        .refuses("quantise nan.safetensors -o p.svg", &["nan.safetensors", "element 1 of tensor `w` is not a finite"]);
    folder.write("cut.safetensors", &folder.read("nan.safetensors")[..20]);
    folder.refuses("quantise cut.safetensors -o p.svg", &["cut.safetensors", "truncated"]);
    folder.safetensors("ids.safetensors", &[("ids", Dtype::U8, &[1], &[7])]);
    folder.refuses("quantise ids.safetensors -o p.svg", &["no tensor of floats"]);
}
