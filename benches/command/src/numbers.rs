//! Rounding to a small format beside a copy, and the rate of each operation on floats of three
//! widths.

use anyhow::{Result, ensure};
use spirl::num::{Control, Minifloat, pack};
use spirl::prelude::*;
use spirl_measure::noise::{Noise, spread};
use spirl_measure::timing::{self, Amount, Unit};
use spirl_num::raw::{Format, Op, Operand, apply_float};

use crate::contest::{Bench, Row};

/// The words of output that a workgroup of [`encode`] writes: two for each invocation.
pub const WORDS_PER_WORKGROUP: usize = 512;

/// The operands repeat after this many pairs, which is a prime.
const PERIOD: usize = 4099;

/// The results that a check looks at, besides the first and the last.
const CHECKED: usize = 20;

/// Rounds each element to a byte's format and back, as an experiment with a format does.
#[kernel(workgroup = 256)]
pub fn round(#[comptime] format: Minifloat, x: &[f32], y: &mut [f32]) {
    let i = 4 * global_id().x;
    if i < y.len() {
        let run = Vector::<f32, 4>::load(&x[i..]).to_array();
        Vector::from_array(run.map(|x| format.decode(format.encode(x)))).store(&mut y[i..]);
    }
}

/// Rounds each element to a byte. An invocation takes two runs, a workgroup apart.
#[kernel(workgroup = 256)]
pub fn encode(#[comptime] format: Minifloat, x: &[f32], y: &mut [u32]) {
    let words =
        [0, 256].map(|offset| workgroup_id().x * WORDS_PER_WORKGROUP + local_id().x + offset);
    let runs = words.map(|word| Vector::<f32, 4>::load(&x[4 * word..]).to_array());
    [0, 1].map(|i| [y[words[i]]] = pack(8, runs[i].map(|x| format.encode(x))));
}

/// One operation on a pair of codes, with both of its results folded into one word. An operand that
/// must be an integer is made of its code's low bits, and a cast goes to 16 bits.
#[device]
fn apply(op: Op, format: Format, codes: [u32; 2]) -> u32 {
    let integer = Format {
        width: 8,
        fraction: 0,
        is_signed: true,
        is_float: false,
    };
    let operand = |code: u32, is_whole| match is_whole {
        true => Operand {
            code: (code & 0x7).into(),
            format: integer,
        },
        false => Operand {
            code: code.into(),
            format,
        },
    };
    let to = match op {
        Op::ToInt => integer,
        Op::Cast => Format {
            width: 16,
            fraction: 7,
            ..format
        },
        _ => format,
    };
    let a = operand(codes[0], op == Op::FromInt);
    let b = operand(codes[1], op == Op::Powi);
    let is_binary = matches!(
        op,
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Gt | Op::Ge | Op::Lt | Op::Le | Op::Eq
    ) || matches!(op, Op::Hypot | Op::Atan2 | Op::Powf | Op::Powr | Op::Powi);
    let [first, second] = apply_float(op, a, if is_binary { b } else { a }, to, Control::IEEE);
    (first ^ second << 1) as u32
}

#[kernel(workgroup = 128)]
pub fn operate(#[comptime] op: Op, #[comptime] format: Format, x: &[[u32; 2]], y: &mut [u32]) {
    let i = global_id().x;
    if i < y.len() {
        y[i] = apply(op, format, x[i]);
    }
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (exponent, mantissa) in [(4, 3), (5, 10), (8, 23)] {
        let name = format!("apfloat-e{exponent}m{mantissa}");
        if bench.wants(&name) {
            operations(bench, &name, Format::float(exponent, mantissa))?;
        }
    }
    Ok(())
}

/// The code of a float from 0 to 1, where every function has work to do.
fn random_code(rng: &mut fastrand::Rng, format: Format) -> u32 {
    let x = Operand {
        code: rng.f32().to_bits().into(),
        format: Format::float(8, 23),
    };
    apply_float(Op::Cast, x, x, format, Control::IEEE)[0] as u32
}

/// Pairs of floats of one format, on the host and on a device.
struct Operands<'a> {
    device: &'a Device,
    format: Format,
    data: Noise<[u32; 2]>,
    x: Buffer<[u32; 2]>,
}

impl<'a> Operands<'a> {
    fn new(device: &'a Device, format: Format, len: usize) -> Result<Self> {
        let mut rng = fastrand::Rng::with_seed(1);
        let pair = |_| [random_code(&mut rng, format), random_code(&mut rng, format)];
        let data = Noise::repeating((0..PERIOD).map(pair).collect(), len);
        Ok(Self {
            device,
            format,
            x: data.upload(device)?,
            data,
        })
    }

    fn launch(&self, op: Op, y: &mut Buffer<u32>) -> Result<()> {
        let grid = Grid::threads(y.len());
        Ok(operate::launch(
            self.device,
            grid,
            op,
            self.format,
            &self.x,
            y,
        )?)
    }

    fn check(&self, op: Op) -> Result<()> {
        let mut y = self.device.zeros(self.x.len())?;
        self.launch(op, &mut y)?;
        for i in spread(y.len(), CHECKED, 1) {
            let codes = self.data.at(i);
            let found = y.slice(i..=i)?.read()?[0];
            ensure!(
                found == apply(op, self.format, codes),
                "wrong result: {op:?} of {codes:x?}"
            );
        }
        Ok(())
    }
}

fn operations(bench: &mut Bench<'_>, name: &str, format: Format) -> Result<()> {
    let device = bench.device;
    let len = bench.side(2048).pow(2);
    let operands = &Operands::new(device, format, len)?;
    // Compiling takes far longer than running, so each operation has a thread.
    std::thread::scope(|scope| {
        let threads = Op::ALL.map(|op| scope.spawn(move || operands.check(op)));
        for thread in threads {
            thread.join().expect("a check does not panic")?;
        }
        anyhow::Ok(())
    })?;
    let mut y = device.zeros(len)?;
    let mut launch = |index: usize| operands.launch(Op::ALL[index], &mut y);
    let times = timing::medians(device, Op::ALL.len(), &mut launch)?;
    let title = format!("each operation on {len} numbers, correctly rounded");
    bench.heading(name, &title)?;
    let amount = Amount::new(len as f64, Unit::Items);
    for (op, time) in Op::ALL.iter().zip(times) {
        bench.row(Row::new(name, &format!("{op:?}"), time, amount))?;
    }
    Ok(())
}
