//! Checks and times the library on a file of shapes, and prints each with its microseconds.
//!
//! ```sh
//! cargo bench -p spirl-measure --bench shapes -- [--serve] [SHAPES.txt]
//! ```
//!
//! `benches/peers/shapes.py` describes the file and `--serve`, and runs this beside ggml and
//! PyTorch. The default file is `benches/peers/models.txt`.

mod shape;
mod work;

use std::io::stdin;
use std::num::NonZero;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use shape::Shape;
use spirl::Device;
use spirl_measure::samples::Samples;
use spirl_measure::timing::Pace;
use work::Operands;

const MODELS: &str = include_str!("../../peers/models.txt");

/// Short, since one shape follows another with no pause in which the device's clock could sink.
const PACE: Pace = Pace {
    warm_up: Duration::from_millis(20),
    batch: Duration::from_millis(3),
    rounds: 11,
    patience: Duration::from_millis(200),
};

/// The shapes of a file, with all the host's slow work done.
struct Prepared {
    operands: Operands,
    samples: Vec<(Shape, Samples)>,
}

impl Prepared {
    /// Compiles the kernels and works out the references, on every core.
    fn new(device: &Device, shapes: &[Shape]) -> Result<Self> {
        let operands = Operands::new(device, shapes)?;
        let waiting = Mutex::new(shapes.iter());
        let next = || waiting.lock().unwrap().next();
        let samples = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
                scope.spawn(|| {
                    while let Some(&shape) = next() {
                        // A shape that fails will fail again in its turn, and is reported then.
                        _ = operands.compile(shape);
                        let expected = operands.samples(shape);
                        samples.lock().unwrap().push((shape, expected));
                    }
                });
            }
        });
        Ok(Self {
            operands,
            samples: samples.into_inner()?,
        })
    }

    /// The time of one launch, if its result is right.
    fn measure(&self, device: &Device, shape: Shape, pace: Pace) -> Result<Duration> {
        match self.samples.iter().find(|(known, _)| *known == shape) {
            Some((_, samples)) => self.operands.measure(shape, samples, pace),
            None => Self::new(device, &[shape])?.measure(device, shape, pace),
        }
    }
}

/// A line less its comment, unless that leaves nothing.
fn content(line: &str) -> Option<&str> {
    Some(line.split('#').next()?.trim()).filter(|rest| !rest.is_empty())
}

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    let serves = arguments.iter().any(|argument| argument == "--serve");
    arguments.retain(|argument| argument != "--serve" && argument != "--bench");
    let file = match &arguments[..] {
        [] => MODELS.into(),
        [path] => std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?,
        _ => bail!("usage: shapes [--serve] [SHAPES.txt]"),
    };
    let lines = file.lines().filter_map(content);
    let parse = |line: &str| line.parse().with_context(|| format!("in `{line}`"));
    let shapes: Vec<Shape> = lines.clone().map(parse).collect::<Result<_>>()?;

    let device = Device::best()?;
    let prepared = Prepared::new(&device, &shapes)?;
    let version = env!("CARGO_PKG_VERSION");
    println!("# spirl {version} on {}", device.info().name);

    let mut pace = Pace {
        warm_up: Pace::THOROUGH.warm_up,
        ..PACE
    };
    let mut failures = 0;
    let mut answer = |line: &str| {
        let measure = |shape| prepared.measure(&device, shape, pace);
        match line.parse().and_then(measure) {
            Ok(time) => {
                println!("{line}\t{:.3}", time.as_secs_f64() * 1e6);
                pace = PACE;
            }
            Err(error) => {
                let reason = format!("{error:#}").replace('\n', " ");
                println!("{line}\tfailed: {reason}");
                failures += 1;
            }
        }
    };
    if serves {
        for line in stdin().lines() {
            content(&line?).map(&mut answer);
        }
    } else {
        lines.for_each(answer);
    }
    ensure!(failures == 0, "{failures} of the shapes failed");
    Ok(())
}
