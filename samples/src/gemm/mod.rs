//! The `gemm` command: the product of a user's matrices.

mod precision;
mod shapes;
mod wide;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use spirl::{Buffer, Device, bf16, f16};
use spirl_kernels::{Gemm, GemmInput};

use self::precision::{Output, Plan, Precision};
use self::shapes::Shapes;
use crate::array::{Array, Dimensions};
use crate::rounding::{Factor, Rounding};
use crate::{devices, files, memory};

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

/// A product whose shapes fit, and whose types are chosen.
struct Job<'a> {
    options: &'a Options,
    device: &'a Device,
    names: [&'a str; 2],
    arrays: [&'a Array; 2],
    shapes: Shapes,
    output: Output,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let arrays = [&files::read(&options.a)?, &files::read(&options.b)?];
    let names = [&*options.a.to_string_lossy(), &*options.b.to_string_lossy()];
    let shapes = Shapes::new(
        names,
        arrays.map(|array| &array.shape[..]),
        options.transpose_b,
    )?;
    let Plan { factors, output } = match options.precision {
        Some(precision) => Plan::rounding_to(precision),
        None => Plan::exact(names, arrays, shapes.k)?,
    };
    devices::announce(device, out)?;

    let job = Job {
        options,
        device,
        names,
        arrays,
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

    fn run_wide<T: Factor + wide::Wide>(&self, out: &mut impl Write) -> Result<()> {
        self.run::<T, T>("scalar", out, |a, b, c| {
            wide::launch(self.device, &self.shapes, a, b, c)
        })
    }

    /// `launch` multiplies the factors as `T`s, with B stored as n x k, into sums of `S`.
    fn run<T: Factor, S: Factor>(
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
                self.names[0], self.names[1]
            )
        })?;
        let a = self.upload::<T>(0, false, out)?;
        // The kernels are tuned for B stored as n x k, and a transpose costs little beside the
        // conversion.
        let b = self.upload::<T>(1, !self.options.transpose_b, out)?;
        writeln!(out, "path:   {path}, {} with {} sums", T::NAME, S::NAME)?;
        launch(&a, &b, &mut c)?;
        self.device.sync()?;

        let file = &self.options.output;
        let ty = match self.output {
            Output::F32 => files::write_npy::<S, f32>(file, product, &c).map(|()| f32::NAME),
            Output::F64 => files::write_npy::<S, f64>(file, product, &c).map(|()| f64::NAME),
            Output::I64 => files::write_npy::<S, i64>(file, product, &c).map(|()| i64::NAME),
        }?;
        Ok(writeln!(
            out,
            "C:      {dimensions} {ty}, written to {}",
            file.display()
        )?)
    }

    /// Converts the first factor or the second, says what that did, and moves it to the device.
    fn upload<T: Factor>(
        &self,
        side: usize,
        transpose: bool,
        out: &mut impl Write,
    ) -> Result<Buffer<T>> {
        let name = || self.names[side].to_owned();
        let array = self.arrays[side];
        // This comes first, so that a sparse file of a vast shape is refused before the host has
        // filled it in.
        let mut buffer = memory::zeros_on(self.device, array.len()).with_context(name)?;
        let mut rounding = Rounding::new(array);
        buffer.write(&rounding.dense::<T>(transpose).with_context(name)?)?;
        writeln!(out, "{}:      {rounding}", ["A", "B"][side])?;
        Ok(buffer)
    }
}
