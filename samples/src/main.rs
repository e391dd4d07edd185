//! The samples program. Each command is a module here, and shows one way to use spirl. Files are
//! read and written by `samples/host`, and the `bench` command is in `benches/command`.

mod check;
mod demo;
mod devices;
mod embed;
mod filter;
mod gemm;
#[cfg(test)]
mod gpus;
mod histogram;
mod quantise;
mod sparse;
mod transcribe;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use spirl::Device;

/// Runs GPU kernels that are written in Rust.
///
/// With no command, it multiplies random matrices on the best device, checks the product and prints
/// the rate.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// `sim`, `vulkan[:N]` or `level-zero[:N]` [default: SPIRL_DEVICE if it is set, or else the
    /// best device]
    #[arg(long, global = true, value_name = "ID")]
    device: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Multiply two matrices from .npy, .npz, .safetensors or Matrix Market files
    Gemm(gemm::Options),
    /// Multiply a sparse matrix from a Matrix Market or .npz file by a dense one
    Sparse(sparse::Options),
    /// Measure and plot the error of number formats on a model's tensors
    Quantise(quantise::Options),
    /// Turn speech into text with Whisper
    Transcribe(transcribe::Options),
    /// Blur or resize a PNG picture
    Filter(filter::Options),
    /// Count the bytes of any file
    Histogram(histogram::Options),
    /// Lend spirl an ash application's device, and record kernels into its command buffer
    Embed,
    /// List the devices, with their limits and matrix shapes
    Devices,
    /// Test a device for a minute, and write a report to attach to a bug
    Check(check::Options),
    /// Check and time the library's kernels
    Bench(spirl_bench::Options),
}

fn run(options: &Options, out: &mut impl Write) -> anyhow::Result<ExitCode> {
    let id = options.device.as_deref();
    let open = || id.map_or_else(Device::best, Device::open);
    match &options.command {
        None => demo::run(&open()?, out)?,
        Some(Command::Gemm(options)) => gemm::run(options, &open()?, out)?,
        Some(Command::Sparse(options)) => sparse::run(options, &open()?, out)?,
        Some(Command::Quantise(options)) => quantise::run(options, &open()?, out)?,
        Some(Command::Transcribe(options)) => return transcribe::run(options, id),
        Some(Command::Embed) => embed::run(out)?,
        Some(Command::Filter(options)) => filter::run(options, &open()?, out)?,
        Some(Command::Histogram(options)) => histogram::run(options, &open()?, out)?,
        Some(Command::Devices) => devices::run(id, out)?,
        Some(Command::Check(options)) => return check::run(options, id, out),
        Some(Command::Bench(options)) => {
            let device = open()?;
            devices::announce(&device, out)?;
            spirl_bench::run(options, &device, out)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    match run(&Options::parse(), &mut io::stdout()) {
        Ok(code) => code,
        // The reader, such as `head`, has seen enough.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
