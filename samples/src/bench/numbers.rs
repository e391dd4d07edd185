//! Rounding to a small format beside a copy, and the rate of each operation on floats of three
//! widths.

use anyhow::{Result, ensure};
use spirl::num::{Control, Minifloat, pack};
use spirl::prelude::*;
use spirl_num::raw::{Format, Op, Operand, apply_float};

use super::contest::Bench;
use crate::reference::{Noise, spread};
use crate::timing;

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
    let words = [0, 256].map(|offset| workgroup_id().x * 512 + local_id().x + offset);
    let runs = words.map(|word| Vector::<f32, 4>::load(&x[4 * word..]).to_array());
    [0, 1].map(|i| [y[words[i]]] = pack(8, runs[i].map(|x| format.encode(x))));
}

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

fn operations(bench: &mut Bench<'_>, name: &str, format: Format) -> Result<()> {
    let device = bench.device;
    let len = bench.side(2048).pow(2);
    let mut rng = fastrand::Rng::with_seed(1);
    // From 0 to 1, every function has work to do.
    let mut code = || {
        let x = Operand {
            code: rng.f32().to_bits().into(),
            format: Format::float(8, 23),
        };
        apply_float(Op::Cast, x, x, format, Control::IEEE)[0] as u32
    };
    let period: Vec<_> = (0..4099).map(|_| [code(), code()]).collect();
    let data = Noise::of(len, period.len(), |i| period[i]);
    let x = data.upload(device)?;
    let launch =
        |op, y: &mut Buffer<u32>| operate::launch(device, Grid::threads(len), op, format, &x, y);
    let check = |op| {
        let mut y = device.zeros(len)?;
        launch(op, &mut y)?;
        for i in spread(len, 20, 1) {
            ensure!(
                y.slice(i..=i)?.read()? == [apply(op, format, data.at(i))],
                "wrong result: {op:?} of {:x?}",
                data.at(i)
            );
        }
        Ok(())
    };
    // Compiling takes far longer than running.
    std::thread::scope(|scope| {
        let threads = Op::ALL.map(|op| scope.spawn(move || check(op)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a check does not panic"))
    })?;
    let mut y = device.zeros(len)?;
    let times = timing::medians(device, Op::ALL.len(), |op| Ok(launch(Op::ALL[op], &mut y)?))?;
    bench.heading(
        name,
        &format!("each operation on {len} numbers, correctly rounded"),
    )?;
    Op::ALL.iter().zip(times).try_for_each(|(op, time)| {
        bench.row(name, &format!("{op:?}"), time, (len as f64, "/s"), None)
    })
}
