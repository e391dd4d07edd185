//! The `gemm` command: the product of a user's matrices.

mod precision;
mod shapes;
pub mod wide;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use spirl::{Buffer, Device, bf16, f16};
use spirl_kernels::{Gemm, GemmInput};
use spirl_sample_host::array::{Array, Dimensions};
use spirl_sample_host::files::{self, Output, Sum};
use spirl_sample_host::memory;
use spirl_sample_host::rounding::{Axes, Factor, Rounding};

use self::precision::{Plan, Precision};
use self::shapes::Shapes;
use crate::devices;

#[derive(clap::Args)]
#[command(
    after_help = "No element is rounded unless --precision asks for it. Matrix units do the work \
                  if all the elements are exact in f16 or bf16."
)]
pub struct Options {
    /// The m x k matrix: FILE.npy, FILE.mtx, FILE.npz:NAME or FILE.safetensors:NAME (a file's only
    /// array needs no name)
    a: PathBuf,
    /// The k x n matrix, likewise
    b: PathBuf,
    /// Take B as n x k, as a linear layer stores its weights
    #[arg(long)]
    transpose_b: bool,
    /// Round both factors to this type. The product is then f32, or f64 for f64
    #[arg(long, value_name = "TYPE")]
    precision: Option<Precision>,
    /// Where the m x n product goes: as i64 for two arrays of integers, as f64 if either type needs
    /// it, or else as f32
    #[arg(short, long, value_name = "C.npy")]
    output: PathBuf,
}

/// One factor, as its file has it.
pub(crate) struct Input {
    /// What the user called it, for messages.
    name: String,
    array: Array,
}

impl Input {
    fn read(source: &Path) -> Result<Self> {
        Ok(Self {
            name: source.display().to_string(),
            array: files::read(source)?,
        })
    }

    /// Converts the elements, moves them to the device, and tells what that did to them.
    fn upload<T: Factor>(&self, device: &Device, axes: Axes) -> Result<(Buffer<T>, Rounding<'_>)> {
        let name = || self.name.clone();
        // This comes first, so that a sparse file of a vast shape is refused before the host has
        // filled it in.
        let mut buffer = memory::zeros_on(device, self.array.element_count()).with_context(name)?;
        let mut rounding = Rounding::new(&self.array);
        buffer.write(&T::dense(&mut rounding, axes).with_context(name)?)?;
        Ok((buffer, rounding))
    }
}

/// A product whose shapes fit, and whose types are chosen.
struct Job<'a> {
    options: &'a Options,
    device: &'a Device,
    a: Input,
    b: Input,
    shapes: Shapes,
    output: Output,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let a = Input::read(&options.a)?;
    let b = Input::read(&options.b)?;
    let shapes = Shapes::new(&a, &b, options.transpose_b)?;
    let Plan { factors, output } = match options.precision {
        Some(precision) => Plan::rounding_to(precision),
        None => Plan::exact(&a, &b, shapes.k)?,
    };
    devices::announce(device, out)?;

    let job = Job {
        options,
        device,
        a,
        b,
        shapes,
        output,
    };
    match factors {
        Precision::F16 => job.run_library::<f16>(out),
        Precision::Bf16 => job.run_library::<bf16>(out),
        Precision::F32 => job.run_library::<f32>(out),
        Precision::F64 => {
            let name = &device.info().name;
            ensure!(
                device.target().features.float64,
                "{name} has no f64; pass `--precision f32` to round the factors"
            );
            job.run_wide::<f64>(out)
        }
        Precision::I64 => job.run_wide::<i64>(out),
    }
}

impl Job<'_> {
    fn run_library<T: Factor + GemmInput<Sum = f32>>(&self, out: &mut impl Write) -> Result<()> {
        let gemm = Gemm::new(self.shapes.m, self.shapes.n, self.shapes.k).transpose_b(true);
        self.run::<T, f32>(devices::path::<T>(self.device), out, |a, b, c| {
            self.shapes.for_each(a, b, c, |a, b, mut c| {
                gemm.launch(self.device, &a, &b, &mut c)
            })
        })
    }

    fn run_wide<T: Sum + wide::Wide>(&self, out: &mut impl Write) -> Result<()> {
        self.run::<T, T>("scalar", out, |a, b, c| {
            wide::launch(self.device, &self.shapes, a, b, c)
        })
    }

    /// `launch` multiplies the factors as `T`s, with B stored as n x k, into sums of `S`.
    fn run<T: Factor, S: Sum>(
        &self,
        path: &str,
        out: &mut impl Write,
        launch: impl FnOnce(&Buffer<T>, &Buffer<T>, &mut Buffer<S>) -> Result<()>,
    ) -> Result<()> {
        let product = &self.shapes.product;
        let dimensions = Dimensions(product);
        let mut c = memory::zeros_on::<S>(self.device, self.shapes.len()).with_context(|| {
            format!(
                "the product of {} and {}, {dimensions}, is too large",
                self.a.name, self.b.name
            )
        })?;
        let (a, rounding) = self.a.upload::<T>(self.device, Axes::Kept)?;
        writeln!(out, "A:      {rounding}")?;
        // The kernels are tuned for B stored as n x k, and a transpose costs little beside the
        // conversion.
        let b_axes = if self.options.transpose_b {
            Axes::Kept
        } else {
            Axes::Swapped
        };
        let (b, rounding) = self.b.upload::<T>(self.device, b_axes)?;
        writeln!(out, "B:      {rounding}")?;
        writeln!(out, "path:   {path}, {} with {} sums", T::NAME, S::NAME)?;
        launch(&a, &b, &mut c)?;
        self.device.sync()?;

        let file = &self.options.output;
        S::write_npy(&c, product, self.output, file)?;
        let ty = self.output.name();
        Ok(writeln!(
            out,
            "C:      {dimensions} {ty}, written to {}",
            file.display()
        )?)
    }
}
