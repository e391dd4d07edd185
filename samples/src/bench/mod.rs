//! The `bench` command: the library's kernels, checked and timed, beside hand-written shaders where
//! there are any.

mod attention;
mod baseline;
mod contest;
mod launches;
pub mod memory;
pub mod numbers;
mod products;
mod same;
mod sparse;
mod tiled;

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use contest::Bench;
use spirl::{Device, DeviceKind};

use crate::devices;

#[derive(clap::Args)]
#[command(after_help = "The hand-written shaders need glslang on PATH.")]
pub struct Options {
    /// Run only the work whose name contains one of these, such as `gemm-f16` or `softmax`
    only: Vec<String>,
    /// Divide each side of each problem by this [default: 1 on a GPU, 64 elsewhere]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    shrink: Option<u16>,
    /// Also write the figures to this file
    #[arg(long, value_name = "FILE.json")]
    json: Option<PathBuf>,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    devices::announce(device, out)?;
    let shrink = options
        .shrink
        .unwrap_or(if device.info().kind == DeviceKind::Gpu {
            1
        } else {
            64
        })
        .into();
    let mut bench = Bench {
        device,
        out,
        only: &options.only,
        shrink,
        names: Vec::new(),
        rows: Vec::new(),
    };
    for part in [
        launches::run,
        products::run,
        same::run,
        attention::run,
        memory::run,
        sparse::run,
        numbers::run,
    ] {
        part(&mut bench)?;
    }
    for word in &options.only {
        let names = &bench.names;
        ensure!(
            names.iter().any(|name| name.contains(word)),
            "no work is named `{word}`; there are {}",
            names.join(", ")
        );
    }
    let Some(path) = &options.json else {
        return Ok(());
    };
    let report = serde_json::json!({"version": 1, "device": device.info().name, "shrink": shrink, "rows": bench.rows});
    std::fs::write(path, format!("{report:#}\n"))
        .with_context(|| format!("cannot write {}", path.display()))
}
