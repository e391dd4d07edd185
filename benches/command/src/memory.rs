//! The kernels whose limit is the memory's bandwidth. Each takes turns with a plain copy.

use anyhow::{Result, ensure};
use spirl::num::{E4M3, Minifloat};
use spirl::prelude::*;
use spirl_kernels::{Q4_0, Q4_K, Q6_K, Q8_0, Transpose};
use spirl_measure::noise::{Noise, spread};
use spirl_measure::reference;
use spirl_measure::samples::Samples;
use spirl_measure::timing::{Amount, Unit};

use crate::baseline::Baseline;
use crate::contest::{Bench, Rival};
use crate::{examples, matrix_vector, numbers};

/// The rows, or the prefix sums, that a check looks at besides the first and the last.
const CHECKED: usize = 24;

/// What the norms add to a row's variance.
pub const EPSILON: f32 = 1e-5;

type Work = fn(&mut Bench<'_>, &str, &Input) -> Result<()>;

const WORKS: [(&str, Work); 16] = [
    ("copy", plain_copy),
    ("transpose", transpose),
    ("sum", sum),
    ("scan", scan),
    ("softmax", softmax),
    ("layer-norm", layer_norm),
    ("rms-norm", rms_norm),
    ("round-e4m3", round),
    ("matvec-q4", matrix_vector::run::<Q4_0, 32>),
    ("matvec-q4k", matrix_vector::run::<Q4_K, 256>),
    ("matvec-q6k", matrix_vector::run::<Q6_K, 256>),
    ("matvec-q8", matrix_vector::run::<Q8_0, 32>),
    ("matvec-f16", matrix_vector::run::<f16, 1>),
    ("encode-e4m3", encode),
    ("example-elementwise", example_elementwise),
    ("example-softmax", example_softmax),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let wanted: Vec<_> = WORKS
        .into_iter()
        .filter(|(name, _)| bench.wants(name))
        .collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let input = Input::new(bench)?;
    for (name, work) in wanted {
        work(bench, name, &input)?;
    }
    Ok(())
}

#[kernel(workgroup = 256)]
pub fn copy(x: &[f32], y: &mut [f32]) {
    let i = 4 * global_id().x;
    if i < y.len() {
        Vector::<f32, 4>::load(&x[i..]).store(&mut y[i..]);
    }
}

/// The input that the works share: a square of `f32`s, 1 GiB at full size.
pub struct Input {
    pub side: usize,
    pub data: Noise<f32>,
    /// The same values, for the references.
    wide: Noise<f64>,
    x: Buffer<f32>,
}

impl Input {
    fn new(bench: &Bench<'_>) -> Result<Self> {
        let side = bench.side(16384).next_multiple_of(64);
        let data = Noise::new(4, side * side);
        Ok(Self {
            side,
            wide: data.widened(),
            x: data.upload(bench.device)?,
            data,
        })
    }

    /// The bytes that a kernel moves if it goes over the input this many times.
    fn bytes(&self, passes: f64) -> Amount {
        Amount::new(
            passes * (self.x.len() * size_of::<f32>()) as f64,
            Unit::Bytes,
        )
    }

    /// The length of a row, for the kernels that work on rows.
    fn columns(&self) -> usize {
        self.side / 4
    }

    fn rows_title(&self) -> String {
        format!(
            "{} x {} of f32",
            self.x.len() / self.columns(),
            self.columns()
        )
    }

    fn flat_title(&self) -> String {
        format!("{} of f32", self.x.len())
    }

    /// A sum of n normal numbers is about √n, and so are its rounding errors, in units of the last
    /// place.
    fn sum_tolerance(&self) -> f64 {
        1e-4 * (self.x.len() as f64).sqrt()
    }

    /// A rival that reads the input, and writes as much.
    fn rival<'a>(
        &self,
        who: &'a str,
        device: &Device,
        launch: impl Fn(&mut Buffer<f32>) -> Result<()> + 'a,
        check: impl Fn(&Buffer<f32>) -> Result<()> + 'a,
    ) -> Result<Rival<'a>> {
        let output = device.zeros(self.x.len())?;
        Ok(Rival::new(who, self.bytes(2.0), output, launch, check))
    }

    fn copier<'a>(&'a self, who: &'a str, device: &'a Device) -> Result<Rival<'a>> {
        let grid = Grid::threads(self.x.len() / 4);
        let launch = move |y: &mut _| Ok(copy::launch(device, grid, &self.x, y)?);
        self.rival(who, device, launch, |y| self.check_copy(y))
    }

    fn check_copy(&self, y: &Buffer<f32>) -> Result<()> {
        check_rows(y, self.side, 0.0, |row| self.wide.row(row, self.side))
    }

    /// Has `ours` take turns with a copy of the input.
    pub fn against_copy(
        &self,
        bench: &mut Bench<'_>,
        name: &str,
        title: &str,
        ours: Rival<'_>,
    ) -> Result<()> {
        let copier = self.copier("copy", bench.device)?;
        bench.contest(name, title, &[ours, copier])
    }
}

/// Compares some rows of `y` with what `expected` gives for them.
pub fn check_rows(
    y: &Buffer<f32>,
    columns: usize,
    tolerance: f64,
    expected: impl Fn(usize) -> Vec<f64>,
) -> Result<()> {
    Samples::rows([y.len() / columns, columns], tolerance, &expected).check(y)
}

/// The copy itself takes turns with a hand-written one.
fn plain_copy(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let x = &input.x;
    let baseline = Baseline::Copy {
        bytes: x.len() * size_of::<f32>(),
    };
    let shader = baseline.load_or_skip(bench, name)?;
    let mut rivals = vec![input.copier("spirl", device)?];
    if let Some(shader) = &shader {
        let launch = |y: &mut _| shader.launch(x, x, y);
        rivals.push(input.rival(baseline.file().name, device, launch, |y| {
            input.check_copy(y)
        })?);
    }
    bench.contest(name, "read and written", &rivals)
}

fn transpose(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let side = input.side;
    let launch = |y: &mut _| Ok(Transpose::new(side, side).launch(device, &input.x, y)?);
    let column = |index| input.wide.gather(index, side, side);
    let ours = input.rival("spirl", device, launch, |y| {
        check_rows(y, side, 0.0, column)
    })?;
    input.against_copy(bench, name, &format!("{side} x {side} of f32"), ours)
}

fn sum(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let launch = |y: &mut _| Ok(spirl_kernels::reduce(device, combine::Sum, &input.x, y)?);
    let check = |y: &Buffer<f32>| {
        let found = f64::from(y.read()?[0]);
        let expected = input.wide.sum_before(input.x.len());
        ensure!(
            (found - expected).abs() <= input.sum_tolerance(),
            "wrong result: the sum is {found}, not {expected}"
        );
        Ok(())
    };
    let ours = Rival::new("spirl", input.bytes(1.0), device.zeros(1)?, launch, check);
    input.against_copy(bench, name, &input.flat_title(), ours)
}

fn scan(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let launch = |y: &mut _| Ok(spirl_kernels::inclusive_sum(device, &input.x, y)?);
    let check = |y: &Buffer<f32>| {
        for at in spread(y.len(), CHECKED, 1) {
            let found = f64::from(y.slice(at..=at)?.read()?[0]);
            let expected = input.wide.sum_before(at + 1);
            ensure!(
                (found - expected).abs() <= input.sum_tolerance() + 2e-5 * expected.abs(),
                "wrong result: sum {at} is {found}, not {expected}"
            );
        }
        Ok(())
    };
    let ours = input.rival("spirl", device, launch, check)?;
    input.against_copy(bench, name, &input.flat_title(), ours)
}

fn softmax(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let columns = input.columns();
    let launch = |y: &mut _| Ok(spirl_kernels::softmax(device, columns, &input.x, y)?);
    let expected = |row| reference::softmax(&input.wide.row(row, columns));
    let ours = input.rival("spirl", device, launch, |y| {
        check_rows(y, columns, 1e-5, expected)
    })?;
    input.against_copy(bench, name, &input.rows_title(), ours)
}

fn example_softmax(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let columns = input.columns();
    let x = input.x.tensor([input.x.len() / columns, columns])?;
    let launch = |y: &mut Buffer<f32>| {
        let y = y.tensor_mut(x.shape())?;
        Ok(examples::softmax::launch(device, x, y)?)
    };
    let expected = |row| reference::softmax(&input.wide.row(row, columns));
    let ours = input.rival("spirl", device, launch, |y| {
        check_rows(y, columns, 1e-5, expected)
    })?;
    input.against_copy(bench, name, &input.rows_title(), ours)
}

fn example_elementwise(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let len = input.x.len();
    let data = Noise::<f16>::new(5, len);
    let x = data.upload(device)?;
    let a = f16::from_f32(0.25);
    // Each launch adds to `y`, until rounding stops it. It must be what some number of them give.
    let check = |y: &Buffer<f16>| {
        let mut found = Vec::new();
        let mut xs = Vec::new();
        for index in spread(len, CHECKED, 1) {
            found.extend(y.slice(index..=index)?.read()?);
            xs.push(data.at(index));
        }
        let mut expected = vec![f16::ZERO; xs.len()];
        loop {
            let before = expected.clone();
            for (x, y) in xs.iter().zip(&mut expected) {
                examples::axpy(a, x, y);
            }
            if expected == found {
                return Ok(());
            }
            ensure!(expected != before, "wrong result: {found:?} from {xs:?}");
        }
    };
    let ours = Rival::new(
        "spirl",
        Amount::new((3 * len * size_of::<f16>()) as f64, Unit::Bytes),
        device.zeros(len)?,
        |y| Ok(examples::axpy::launch(device, a, &x, y)?),
        check,
    );
    input.against_copy(bench, name, &format!("y = a * x + y on {len} of f16"), ours)
}

/// The weights serve as the biases too.
fn layer_norm(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let columns = input.columns();
    let noise = Noise::<f32>::new(7, columns);
    let weights = noise.upload(device)?;
    let wide = noise.widened().row(0, columns);
    let x = &input.x;
    let launch = |y: &mut _| {
        Ok(spirl_kernels::layer_norm(
            device, EPSILON, x, &weights, &weights, y,
        )?)
    };
    let expected =
        |row| reference::layer_norm(&input.wide.row(row, columns), &wide, &wide, EPSILON.into());
    let ours = input.rival("spirl", device, launch, |y| {
        check_rows(y, columns, 1e-2, expected)
    })?;
    input.against_copy(bench, name, &input.rows_title(), ours)
}

fn rms_norm(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let columns = input.columns();
    let noise = Noise::<f32>::new(7, columns);
    let weights = noise.upload(device)?;
    let wide = noise.widened().row(0, columns);
    let launch = |y: &mut _| {
        Ok(spirl_kernels::rms_norm(
            device, EPSILON, &input.x, &weights, y,
        )?)
    };
    let expected = |row| reference::rms_norm(&input.wide.row(row, columns), &wide, EPSILON.into());
    let ours = input.rival("spirl", device, launch, |y| {
        check_rows(y, columns, 1e-2, expected)
    })?;
    input.against_copy(bench, name, &input.rows_title(), ours)
}

fn round(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    let side = input.side;
    let grid = Grid::threads(input.x.len() / 4);
    let launch = |y: &mut _| {
        Ok(numbers::round::launch(
            device,
            grid,
            Minifloat::E4M3,
            &input.x,
            y,
        )?)
    };
    let rounded = |x: f64| f64::from(E4M3::from_f32(x as f32).to_f32());
    let expected = |row| input.wide.row(row, side).into_iter().map(rounded).collect();
    let ours = input.rival("spirl", device, launch, |y| {
        check_rows(y, side, 0.0, expected)
    })?;
    input.against_copy(bench, name, &input.flat_title(), ours)
}

fn encode(bench: &mut Bench<'_>, name: &str, input: &Input) -> Result<()> {
    let device = bench.device;
    // Each word of the output holds four codes.
    let words = input.x.len() / 4;
    let grid = Grid::groups(words / numbers::WORDS_PER_WORKGROUP);
    let launch = |y: &mut _| {
        Ok(numbers::encode::launch(
            device,
            grid,
            Minifloat::E4M3,
            &input.x,
            y,
        )?)
    };
    let check = |y: &Buffer<u32>| {
        for i in spread(words, 100, 1) {
            let codes = std::array::from_fn(|j| E4M3::from_f32(input.data.at(4 * i + j)).to_bits());
            let found = y.slice(i..=i)?.read()?[0];
            ensure!(
                found == u32::from_le_bytes(codes),
                "wrong result in word {i}"
            );
        }
        Ok(())
    };
    let ours = Rival::new(
        "spirl",
        input.bytes(1.25),
        device.zeros(words)?,
        launch,
        check,
    );
    input.against_copy(
        bench,
        name,
        &format!("{} to bytes", input.flat_title()),
        ours,
    )
}
