//! The `transcribe` command. Whisper is a program of its own, so that the other commands do not
//! wait for its dependencies, and this command finds that program and runs it.
//!
//! In a checkout, cargo builds it from the same sources. Anywhere else it must be installed.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

/// The program that `samples/whisper` builds.
const PROGRAM: &str = "transcribe";

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Runs Whisper with these arguments, and gives its exit code.
pub fn run(options: &Options, device: Option<&str>) -> Result<ExitCode> {
    let Some(mut command) = through_cargo().or_else(|| installed().map(Command::new)) else {
        bail!(
            "`transcribe` needs the Whisper program, which is neither beside this one nor on \
             PATH; install it from a checkout of spirl with \
             `cargo install --locked --path samples/whisper --features hub`"
        );
    };
    if let Some(id) = device {
        command.args(["--device", id]);
    }
    let status = command.args(&options.arguments).status();
    let status =
        status.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    // A program that a signal has ended has no code.
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

/// The command that builds and runs Whisper, if `cargo run` started this program. Cargo then says
/// where it is, and where this program's sources are.
fn through_cargo() -> Option<Command> {
    if env::var_os("CARGO_PKG_NAME")? != env!("CARGO_PKG_NAME") {
        return None;
    }
    let manifest = Path::new(&env::var_os("CARGO_MANIFEST_DIR")?).join("whisper/Cargo.toml");
    let mut cargo = Command::new(env::var_os("CARGO")?);
    cargo.args(["run", "--release", "--features=hub", "--manifest-path"]);
    cargo.arg(manifest).arg("--");
    Some(cargo)
}

/// Whisper's program in this one's folder, or else on `PATH`.
fn installed() -> Option<PathBuf> {
    let own_folder = env::current_exe()
        .ok()
        .and_then(|own| Some(own.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    // An empty entry of `PATH` would mean the current folder, which may hold anybody's files.
    let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let name = format!("{PROGRAM}{}", env::consts::EXE_SUFFIX);
    let mut candidates = own_folder
        .into_iter()
        .chain(on_path)
        .map(|folder| folder.join(&name));
    candidates.find(|program| program.is_file())
}
