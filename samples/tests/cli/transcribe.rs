//! How the `transcribe` command finds Whisper. Shell scripts stand in for it, and for cargo.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{Folder, Outcome};

impl Folder {
    /// Writes a program that prints `label` and its arguments, and ends with the code 7.
    fn stand_in(&self, name: &str, label: &str) {
        self.write(name, format!("#!/bin/sh\necho {label} \"$@\"\nexit 7\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
}

#[test]
fn whisper_is_built_in_a_checkout_and_must_be_installed_elsewhere() {
    // The folder is on the program's file system, so that a link can stand for a copy.
    let folder = Folder(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    fs::create_dir(folder.path("bin")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_spirl-samples"), folder.path("samples")).unwrap();
    let command = || {
        let mut command = Command::new(folder.path("samples"));
        command.env_clear().env("PATH", folder.path("bin"));
        command.args(["--device", "sim", "transcribe", "a.wav", "--language", "de"]);
        command
    };
    let passed_on = "--device sim a.wav --language de\n";

    let missing = Outcome::of(&mut command());
    assert_eq!(missing.code, Some(1));
    assert!(
        missing
            .stderr
            .contains("cargo install --locked --path samples/whisper"),
        "{missing:?}"
    );

    folder.stand_in("bin/transcribe", "installed");
    let installed = Outcome::of(&mut command());
    assert_eq!(installed.code, Some(7), "{installed:?}");
    assert_eq!(installed.stdout, format!("installed {passed_on}"));

    folder.stand_in("transcribe", "beside");
    assert_eq!(
        Outcome::of(&mut command()).stdout,
        format!("beside {passed_on}")
    );

    folder.stand_in("cargo", "cargo");
    let mut in_checkout = command();
    in_checkout
        .env("CARGO", folder.path("cargo"))
        .env("CARGO_PKG_NAME", "spirl-samples")
        .env("CARGO_MANIFEST_DIR", "/checkout/samples");
    let build = "run --release --features=hub --manifest-path /checkout/samples/whisper/Cargo.toml";
    assert_eq!(
        Outcome::of(&mut in_checkout).stdout,
        format!("cargo {build} -- {passed_on}")
    );
}
