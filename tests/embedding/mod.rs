//! spirl inside other people's programs: files, descriptors, threads, the cache and raw
//! instructions.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use spirl::raw::{self, Instruction, Literal};
use spirl::{DeviceKind, Dialect, prelude::*};
use spirl_test_support::*;

#[derive(DeviceType, Clone, Copy)]
struct Line {
    slope: f32,
    offset: u64,
}

#[kernel(workgroup = 64)]
fn reverse(
    #[comptime] twice: bool,
    _unused: &[u32],
    x: &[[f32; 2]],
    line: Line,
    y: &mut [u64],
    total: &[Atomic<u32>],
) {
    let i = local_id().x;
    let staged = shared::<[f32; 64]>();
    staged[i] = x[global_id().x][usize::from(twice)] * line.slope;
    barrier();
    y[global_id().x] = staged[63 - i] as u64 + line.offset;
    total[0].fetch_add(1, Ordering::Relaxed);
}

/// Starts [`saves_and_launches`] in a process of its own, with these variables.
fn child(variables: &[(&str, &Path)]) -> std::process::Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "embedding::saves_and_launches"])
        .envs(variables.iter().copied());
    command.stdout(std::process::Stdio::null()).spawn().unwrap()
}

#[track_caller]
fn run_child(variables: &[(&str, &Path)]) {
    assert!(child(variables).wait().unwrap().success());
}

/// The tests below run this in other processes.
#[test]
fn saves_and_launches() {
    let module = reverse::compile(&Target::named("h100").unwrap(), true).unwrap();
    if let Some(folder) = std::env::var_os("SPIRL_TEST_SAVE") {
        module.save(folder, "reverse").unwrap();
    }
    if let Ok(device) = Device::open("vulkan") {
        let x = device.upload(&[[0.0, 2.0]; 64]).unwrap();
        let mut y = device.zeros(64).unwrap();
        let mut total = device.zeros(1).unwrap();
        let line = Line {
            slope: 3.0,
            offset: 1,
        };
        let unused = device.zeros(0).unwrap();
        reverse::launch(
            &device,
            Grid::groups(1),
            true,
            &unused,
            &x,
            line,
            &mut y,
            &mut total,
        )
        .unwrap();
        assert_eq!(y.read().unwrap(), [7; 64]);
        assert_eq!(total.read().unwrap(), [64]);
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SavedFile {
    name: String,
    bytes: Vec<u8>,
}

/// The files in a folder, in the order of their names.
fn files(folder: &Path) -> Vec<SavedFile> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        files.push(SavedFile {
            name: entry.file_name().into_string().unwrap(),
            bytes: fs::read(entry.path()).unwrap(),
        });
    }
    files.sort();
    files
}

#[test]
fn files_are_the_same_every_time_and_dumps_have_names_and_lines() {
    let folder = tempfile::tempdir().unwrap();
    let first = folder.path().join("first");
    let second = folder.path().join("second");
    let dump = folder.path().join("dump");
    run_child(&[("SPIRL_TEST_SAVE", &first)]);
    run_child(&[("SPIRL_TEST_SAVE", &second), ("SPIRL_DUMP", &dump)]);
    assert!(files(&first) == files(&second) && files(&first).len() == 2);

    let [ir, binary, text, ..] = &files(&dump)[..] else {
        panic!("a dump has three files for each module")
    };
    assert!(ir.name.starts_with("reverse-"));
    assert!(String::from_utf8_lossy(&binary.bytes).contains("embedding/mod.rs"));
    let statement = "y[global_id().x] =";
    let mut source = include_str!("mod.rs").lines();
    let line = 1 + source.position(|line| line.contains(statement)).unwrap();
    let ir = String::from_utf8_lossy(&ir.bytes);
    let comment = format!("// tests/embedding/mod.rs:{line}: {statement}");
    assert!(ir.contains(&comment), "{ir}");
    let text = String::from_utf8_lossy(&text.bytes);
    assert!(
        text.contains("; barrier();") && text.contains("\"staged\"") && text.contains("\"line\""),
        "{text}"
    );
    match Command::new("spirv-val")
        .args(["--target-env", "vulkan1.3"])
        .arg(dump.join(&binary.name))
        .status()
    {
        Ok(status) => assert!(status.success()),
        Err(_) => missing("spirv-val"),
    }
}

#[test]
fn the_reflection_places_every_argument() {
    let reflect = |target| -> Value {
        let module = reverse::compile(&target, false).unwrap();
        serde_json::from_str(&module.reflection().unwrap()).unwrap()
    };
    let field = |offset, size| json!({"offset": offset, "size": size});

    let pushed = reflect(Target::vulkan());
    assert_eq!(pushed["version"], 1);
    assert_eq!(pushed["workgroup_size"], json!([64, 1, 1]));
    assert_eq!(pushed["argument_bytes"], 72);
    let parameters = &pushed["parameters"];
    assert_eq!(parameters[0]["address"], Value::Null);
    let x = json!({
        "name": "x",
        "type": "[f32; 2]",
        "element_bytes": 8,
        "writable": false,
        "address": field(0, 8),
        "binding": null,
        "length": field(8, 8),
    });
    assert_eq!(parameters[1], x);
    assert_eq!(parameters[2]["fields"], json!([field(68, 4), field(16, 8)]));
    assert_eq!(pushed["faults"]["offset"], 56);
    let message = pushed["faults"]["messages"][0].as_str().unwrap();
    assert!(message.contains("staged[i] ="), "{message}");

    let bound = reflect(Target::wgpu());
    let bindings = [0, 1, 3, 4].map(|i| bound["parameters"][i]["binding"].as_u64());
    assert_eq!(bindings, [None, Some(3), Some(4), Some(5)]);
    assert_eq!(bound["capabilities"], json!(["Shader", "Int64"]));
    assert_eq!(bound["faults"]["offset"], Value::Null);
}

#[kernel(workgroup = 32)]
fn unfit(#[comptime] case: u32, bytes: &mut [u8], words: &mut [u32]) {
    match case {
        0 => bytes[0] = 1,
        1 => words[0] = subgroup::lane() as u32,
        _ => println!("{}", words[0]),
    }
}

#[test]
fn descriptors_are_valid_or_refused() {
    validate(&reverse::compile(&Target::wgpu(), true).unwrap());
    let refusal = |case| {
        unfit::compile(&Target::wgpu(), case)
            .and_then(|module| Ok(module.reflection()?))
            .unwrap_err()
            .to_string()
    };
    for (case, cause) in [
        (0, "8 or 16 bits"),
        (1, "needs subgroups"),
        (2, "needs spirl's runtime"),
    ] {
        let message = refusal(case);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_cache_survives_two_writers_and_damage() {
    if Device::open("vulkan").is_err() {
        return missing("vulkan");
    }
    let folder = tempfile::tempdir().unwrap();
    let variables = [("SPIRL_CACHE", folder.path())];
    for mut writer in [child(&variables), child(&variables)] {
        assert!(writer.wait().unwrap().success());
    }
    let [SavedFile { name, bytes: good }] = &files(folder.path())[..] else {
        panic!("one kernel takes one file")
    };
    let path = folder.path().join(name);
    let written = || fs::metadata(&path).unwrap().modified().unwrap();
    let before = written();
    run_child(&variables);
    assert_eq!(written(), before, "a good file is used as it is");

    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [&flipped[..], &good[..good.len() - 3], b""] {
        fs::write(&path, damaged).unwrap();
        run_child(&variables);
        assert_ne!(fs::read(&path).unwrap(), damaged);
    }
    let device = Device::open("vulkan").unwrap();
    assert!(device.cache_pipelines(path.join("below a file")).is_err());
}

#[test]
fn threads_share_one_device_or_several() {
    on_every_device(|device| soak(std::slice::from_ref(device), 800).unwrap());
    soak(&[devices(), devices()].concat(), 800).unwrap();
}

#[kernel(workgroup = 1)]
#[allow(unsafe_code)]
fn spelt_out(#[comptime] is_vulkan: bool, x: &mut [u32], y: &mut [f32]) {
    const REMAINDER: Instruction = Instruction::core(137);
    const ROOTS: [Instruction; 2] = [
        Instruction::extended("OpenCL.std", 61),
        Instruction::extended("GLSL.std.450", 31),
    ];
    // SAFETY: `OpUMod` takes two integers, of which the second is not zero, and both square roots
    // take a float.
    (x[0], y[0]) = unsafe {
        (
            raw::emit(REMAINDER, (x[0], 7u32)),
            raw::emit(ROOTS[usize::from(is_vulkan)], (y[0],)),
        )
    };
}

#[kernel(workgroup = 1)]
#[allow(unsafe_code)]
fn declaring(x: &mut [u32]) {
    const DOT: Instruction = Instruction::core(4451)
        .capability(6019)
        .extension("SPV_KHR_integer_dot_product");
    const NOTHING: Instruction = Instruction::core(317).capability(6018);
    // SAFETY: `OpUDot` takes two words and their packing, and `OpNoLine` takes nothing.
    unsafe {
        x[0] = raw::emit(DOT, (x[0], x[1], Literal(0)));
        raw::emit::<()>(NOTHING, ());
    }
}

#[test]
fn raw_instructions_run_on_drivers() {
    validate(&declaring::compile(&Target::vulkan()).unwrap());
    on_every_device(|device| {
        let mut x = device.upload(&[30]).unwrap();
        let mut y = device.upload(&[16.0]).unwrap();
        let is_vulkan = device.target().dialect == Dialect::Vulkan;
        let outcome = spelt_out::launch(device, Grid::groups(1), is_vulkan, &mut x, &mut y);
        match outcome.and_then(|()| device.sync()) {
            Ok(()) => {
                assert_eq!(x.read().unwrap(), [2]);
                assert_eq!(y.read().unwrap(), [4.0]);
            }
            Err(error) => assert!(
                device.info().kind == DeviceKind::Simulator
                    && error.to_string().contains("cannot be simulated"),
                "{error}"
            ),
        }
    });
}
