//! Finding devices, and saying why there are no better ones. A loader reads its environment once,
//! so each test runs again in a child.

use std::{fs, process::Command};

use serde_json::Value;
use spirl::{DeviceKind, prelude::*};
use spirl_test_support::*;

const CHILD: &str = "SPIRL_TEST_CHILD";

/// Runs the current test again, and returns its stderr.
fn child(variables: &[(&str, &str)]) -> String {
    // The test harness names each test's thread after it.
    let thread = std::thread::current();
    let output = Command::new(std::env::current_exe().unwrap())
        .args([thread.name().unwrap(), "--exact", "--nocapture"])
        .env(CHILD, "1")
        .env_remove("SPIRL_DEVICE")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let has_passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
    assert!(has_passed, "{stderr}");
    stderr
}

#[test]
fn settling_for_the_simulator_is_explained_once() {
    if std::env::var_os(CHILD).is_some() {
        for _ in 0..2 {
            assert_eq!(Device::best().unwrap().info().kind, DeviceKind::Simulator);
        }
        assert_eq!(Device::left_out().len(), 2);
        return;
    }
    let stderr = child(&[
        ("SPIRL_VULKAN_LOADER", "./absent"),
        ("SPIRL_LEVEL_ZERO_LOADER", "./absent"),
    ]);
    for expected in [
        "found no GPU, so using `sim`",
        "there is no Vulkan loader",
        "there is no Level Zero loader",
    ] {
        assert_eq!(stderr.matches(expected).count(), 1, "{stderr}");
    }
}

/// The loader treats a driver as it does MoltenVK if the driver's manifest says so.
#[test]
fn a_portability_driver_is_found() {
    if std::env::var_os(CHILD).is_some() {
        let device = Device::open("vulkan").unwrap();
        assert_eq!(device.upload(&[7]).unwrap().read().unwrap(), [7]);
        return;
    }
    let manifest = std::env::var_os("VK_DRIVER_FILES").and_then(|path| {
        let manifest: Value = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        Some((std::path::PathBuf::from(path), manifest))
    });
    let Some((path, mut manifest)) = manifest else {
        return missing("VK_DRIVER_FILES");
    };
    let library = manifest["ICD"]["library_path"].as_str().unwrap().to_owned();
    // A path with a folder in it starts from the manifest's, and a bare name is searched for.
    if library.contains(std::path::is_separator) {
        manifest["ICD"]["library_path"] = path.with_file_name(library).to_str().into();
    }
    manifest["file_format_version"] = "1.0.1".into();
    manifest["ICD"]["is_portability_driver"] = true.into();
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("portability.json");
    fs::write(&copy, manifest.to_string()).unwrap();
    child(&[("VK_DRIVER_FILES", copy.to_str().unwrap())]);
}
