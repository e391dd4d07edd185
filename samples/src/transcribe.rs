//! The `transcribe` command is a program of its own, so that the other commands do not wait for its
//! dependencies.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Has cargo build and run it, and ends as it does.
pub fn run(options: &Options, device: Option<&str>) -> Result<()> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([
        "run",
        "--release",
        "--features=hub",
        "--manifest-path",
        concat!(env!("CARGO_MANIFEST_DIR"), "/whisper/Cargo.toml"),
        "--",
    ]);
    cargo
        .args(device.into_iter().flat_map(|id| ["--device", id]))
        .args(&options.arguments);
    std::process::exit(
        cargo
            .status()
            .context("cannot run cargo, which builds this command")?
            .code()
            .unwrap_or(1),
    )
}
