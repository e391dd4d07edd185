//! The files that each release wrote still open, whole. README.md describes them.

// A stored module runs as a foreign shader, whose accesses nothing checks.
#![allow(unsafe_code)]

use std::{fs, path::Path};

use serde_json::Value;
use spirl::prelude::*;
use spirl_kernels::tune::Tuner;
use spirl_runtime::{ForeignShader, ForeignSlice};
use spirl_test_support::*;

/// The kernel that the stored module and pipeline were made from.
#[kernel(workgroup = 4)]
fn scale(factor: u32, x: &mut [u32]) {
    x[global_id().x] *= factor;
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn open_vulkan() -> Option<Device> {
    Device::open("vulkan")
        .inspect_err(|_| missing("vulkan"))
        .ok()
}

/// A variant whose `Debug` text is the stored one.
struct Label<'a>(&'a str);

impl std::fmt::Debug for Label<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

#[test]
fn every_stored_winner_is_found_and_outlives_a_new_one() {
    let device = Device::open("sim").unwrap();
    for release in release_folders() {
        // A winner holds for one driver, and the simulator's is spirl's own version.
        let version = release.file_name().unwrap().display();
        let text = fs::read_to_string(release.join("tuning.json")).unwrap();
        let text = text.replace(&format!("spirl {version}"), &device.info().driver);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tuning.json");
        fs::write(&path, text).unwrap();
        let stored = read_json(&path);
        let entries = stored["winners"].as_array().unwrap();
        assert!(!entries.is_empty());

        let tuner = Tuner::with_file(&path);
        for entry in entries {
            let kernel = entry["kernel"].as_str().unwrap();
            let shape = entry["shape"].as_str().unwrap();
            let labels = entry["variants"].as_array().unwrap().iter();
            let variants: Vec<_> = labels.map(|label| Label(label.as_str().unwrap())).collect();
            let winner = tuner.winner(&device, kernel, shape, &variants).unwrap();
            assert_eq!(winner.0, entry["winner"]);
        }

        tuner.tune(&device, "new", "1", &[0], |_| Ok(())).unwrap();
        assert!(tuner.warnings().is_empty(), "{:?}", tuner.warnings());
        let rewritten = read_json(&path);
        let kept = rewritten["winners"].as_array().unwrap();
        assert_eq!(kept.len(), entries.len() + 1);
        assert!(entries.iter().all(|entry| kept.contains(entry)));
    }
}

/// Fails unless `new` has every key that `old` has, at any depth, with the same kind of value.
#[track_caller]
fn assert_extends(new: &Value, old: &Value, path: &str) {
    use std::mem::discriminant;
    assert_eq!(discriminant(new), discriminant(old), "{path}");
    match old {
        Value::Object(fields) => {
            for (key, old) in fields {
                let new = new
                    .get(key)
                    .unwrap_or_else(|| panic!("{path}.{key} has gone"));
                assert_extends(new, old, &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            for (new, old) in new.as_array().unwrap().iter().zip(items) {
                assert_extends(new, old, &format!("{path}[]"));
            }
        }
        _ => {}
    }
}

/// Runs a module of [`scale`] as another program would, knowing only the reflection. The slice is
/// one element short, so the last invocation faults.
fn run_by_reflection(device: &Device, words: &[u32], reflection: &Value) {
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    let faults = &reflection["faults"];
    let mut x = device.upload(&[1u32, 2, 3]).unwrap();
    let mut record = device.zeros::<u32>(number(&faults["bytes"]) / 4).unwrap();
    let x_slice = ForeignSlice::write(&mut x);
    let record_slice = ForeignSlice::write(&mut record);

    let mut block = vec![0; number(&reflection["argument_bytes"])];
    let parameters = &reflection["parameters"];
    for (field, value) in [
        (&parameters[0]["fields"][0], 10),
        (&parameters[1]["address"], x_slice.address()),
        (&parameters[1]["length"], 3),
    ] {
        let size = number(&field["size"]);
        block[number(&field["offset"])..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    block[number(&faults["offset"])..][..8].copy_from_slice(&record_slice.address().to_le_bytes());

    // SAFETY: spirl made the module for any Vulkan device, and it checks its own accesses.
    unsafe {
        let shader = ForeignShader::load(device, words, None).unwrap();
        shader
            .dispatch([1; 3], &block, &[x_slice, record_slice])
            .unwrap();
    }
    assert_eq!(x.read().unwrap(), [10, 20, 30]);
    let fault = record.read().unwrap()[0] as usize;
    let message = faults["messages"][fault - 1].as_str().unwrap();
    assert!(message.contains("index out of bounds"), "{message}");
}

/// spirl does not read these files back, and other programs do. So one reader must serve for each
/// stored module and for today's.
#[test]
fn one_reader_runs_every_stored_module_and_todays() {
    let module = scale::compile(&Target::vulkan()).unwrap();
    let todays: Value = serde_json::from_str(&module.reflection().unwrap()).unwrap();
    let device = open_vulkan();
    if let Some(device) = &device {
        run_by_reflection(device, module.words(), &todays);
    }
    for release in release_folders() {
        let stored = read_json(&release.join("module/scale.json"));
        assert_eq!(todays["version"], stored["version"]);
        assert_extends(&todays, &stored, "reflection");
        if let Some(device) = &device {
            let bytes = fs::read(release.join("module/scale.spv")).unwrap();
            run_by_reflection(device, &bytemuck::pod_collect_to_vec(&bytes), &stored);
        }
    }
}

fn only_file_in(folder: &Path) -> std::path::PathBuf {
    let entries: Vec<_> = fs::read_dir(folder).unwrap().collect();
    assert_eq!(entries.len(), 1);
    entries[0].as_ref().unwrap().path()
}

/// A file's name is a hash of the driver and the module, so the stored file takes the name of
/// today's. A driver ignores another's data, and spirl would replace a file that it could not read.
#[test]
fn every_stored_pipeline_is_read_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let launch = |device: Device| {
        device.cache_pipelines(folder.path()).unwrap();
        let mut x = device.upload(&[1, 2, 3, 4]).unwrap();
        scale::launch(&device, Grid::groups(1), 10, &mut x).unwrap();
        assert_eq!(x.read().unwrap(), [10, 20, 30, 40]);
    };
    let Some(device) = open_vulkan() else { return };
    launch(device);
    let path = only_file_in(folder.path());
    for release in release_folders() {
        fs::copy(only_file_in(&release.join("pipelines")), &path).unwrap();
        // The same driver would write the same bytes again, so only the time shows a replacement.
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        launch(Device::open("vulkan").unwrap());
        assert_eq!(only_file_in(folder.path()), path);
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        assert_eq!(modified, std::time::UNIX_EPOCH);
    }
}
