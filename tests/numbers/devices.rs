//! Every device gives the host's bits, and an FPGA gets instructions.

use spirl::num::{
    ApFloat, Control, Fixed, FixedControl, Overflow, Quantisation, Rounding, Subnormals,
};
use spirl::{DeviceKind, prelude::*};
use spirl_num::raw::{Format, Op};

use super::cases::{Line, Mode, OVERFLOWS, QUANTISATIONS, ROUNDINGS, Task, lines};
use super::{ARITHMETIC, CASTS, FIXED, FUNCTIONS, WIDE_FUNCTIONS};
use spirl_test_support::*;

/// One compilation of this serves every operation, format and mode.
#[kernel(workgroup = 32)]
fn any(cases: &[[i32; 16]], codes: &mut [[u64; 2]]) {
    let Some(codes) = codes.get_mut(global_id().x) else {
        return;
    };
    let [op, is_fixed, first, second, ref rest @ ..] = cases[global_id().x];
    let format = |at: usize| Format {
        width: rest[at] as u32,
        fraction: rest[at + 1],
        is_signed: rest[at + 2] != 0,
        is_float: rest[at + 3] != 0,
    };
    let first = first as usize;
    let second = second as usize;
    let mode = if is_fixed != 0 {
        Mode::Fixed(FixedControl {
            quantisation: QUANTISATIONS[first],
            overflow: OVERFLOWS[second],
        })
    } else {
        Mode::Float(Control {
            rounding: ROUNDINGS[first],
            subnormals: [Subnormals::Flush, Subnormals::Keep][second],
            ..Control::IEEE
        })
    };
    *codes = Task {
        op: Op::ALL[op as usize],
        formats: [0, 4, 8].map(format),
    }
    .apply(mode, *codes);
}

fn words(Task { op, formats }: Task, mode: Mode) -> [i32; 16] {
    let head = match mode {
        Mode::Float(it) => [op as i32, 0, it.rounding as i32, it.subnormals as i32],
        Mode::Fixed(it) => [op as i32, 1, it.quantisation as i32, it.overflow as i32],
    };
    let [a, b, to] = formats.map(|it| {
        [
            it.width as i32,
            it.fraction,
            it.is_signed.into(),
            it.is_float.into(),
        ]
    });
    bytemuck::cast([head, a, b, to])
}

/// This is what the public types compile to.
#[kernel(workgroup = 32)]
fn folded(#[comptime] task: Task, #[comptime] mode: Mode, codes: &mut [[u64; 2]]) {
    if let Some(codes) = codes.get_mut(global_id().x) {
        *codes = task.apply(mode, *codes);
    }
}

/// A mode and about `most` of the cases, for every `step`th line.
fn samples(step: usize, most: usize) -> impl Iterator<Item = (Line, Mode, Vec<[u64; 2]>)> {
    let all = [ARITHMETIC, CASTS, FUNCTIONS, WIDE_FUNCTIONS, FIXED]
        .into_iter()
        .flat_map(lines);
    all.step_by(step).enumerate().map(move |(number, line)| {
        let mode = line.modes[number % line.modes.len()];
        let all = line.operands().collect::<Vec<_>>();
        (
            line,
            mode,
            all.iter()
                .copied()
                .step_by((all.len() / most) | 1)
                .collect(),
        )
    })
}

#[track_caller]
fn check(
    line: &Line,
    mode: Mode,
    operands: &[[u64; 2]],
    found: &mut impl Iterator<Item = [u64; 2]>,
) {
    for &pair in operands {
        assert_eq!(
            found.next(),
            Some(line.task.apply(mode, pair)),
            "{} with {mode:?} on {pair:x?}",
            line.text
        );
    }
}

#[test]
fn formats_at_run_time() {
    let samples: Vec<_> = samples(1, 64).collect();
    let each = samples.iter().flat_map(|(line, mode, operands)| {
        operands.iter().map(|&pair| (words(line.task, *mode), pair))
    });
    let (cases, operands): (Vec<_>, Vec<_>) = each.unzip();
    on_every_device(|device| {
        let mut codes = device.upload(&operands).unwrap();
        any::launch(
            device,
            Grid::threads(cases.len()),
            &device.upload(&cases).unwrap(),
            &mut codes,
        )
        .unwrap();
        let mut found = codes.read().unwrap().into_iter();
        samples
            .iter()
            .for_each(|(line, mode, operands)| check(line, *mode, operands, &mut found));
    });
}

#[test]
fn formats_at_compile_time() {
    on_every_device(|device| {
        for (line, mode, operands) in samples(
            if device.info().kind == DeviceKind::Gpu {
                23
            } else {
                101
            },
            256,
        ) {
            let mut codes = device.upload(&operands).unwrap();
            folded::launch(
                device,
                Grid::threads(operands.len()),
                line.task,
                mode,
                &mut codes,
            )
            .unwrap();
            check(
                &line,
                mode,
                &operands,
                &mut codes.read().unwrap().into_iter(),
            );
        }
    });
}

#[test]
fn no_device_uses_a_float() {
    let text = any::compile(&Target::h100()).unwrap().disassemble();
    assert!(text.contains("OpIMul") && !text.contains("OpTypeFloat"));
}

#[test]
fn snapshot_of_the_encodings() {
    let short = Format::float(4, 6);
    let long = Format::float(6, 17);
    let integer = Format::fixed(13, 13, false);
    let float = Mode::Float(Control {
        rounding: Rounding::Down,
        subnormals: Subnormals::Flush,
        ..Control::IEEE
    });
    let floats = Op::ALL.map(|op| match op {
        Op::FromInt => (
            Task {
                op,
                formats: [integer, integer, long],
            },
            float,
        ),
        Op::ToInt => (
            Task {
                op,
                formats: [short, short, integer],
            },
            float,
        ),
        Op::Powi => (
            Task {
                op,
                formats: [short, integer, long],
            },
            float,
        ),
        _ => (
            Task {
                op,
                formats: [short, Format::float(5, 9), long],
            },
            float,
        ),
    });
    let fixed = Mode::Fixed(FixedControl {
        quantisation: Quantisation::NearestEven,
        overflow: Overflow::Symmetric,
    });
    let formats = [
        Format::fixed(13, 5, true),
        Format::fixed(13, 5, true),
        Format::fixed(21, -2, true),
    ];
    let functions = {
        use Op::*;
        [
            Sqrt, Recip, Rsqrt, Sin, Cos, SinCos, SinPi, CosPi, SinCosPi, Ln, Exp,
        ]
        .map(|op| (Task { op, formats }, fixed))
    };
    let describe = |(task, mode): (Task, Mode)| {
        let module = folded::compile(&Target::fpga(), task, mode).unwrap();
        let text = encodings(&module, &["OpArbitraryFloat", "OpFixed"]);
        assert!(
            module.emulated().is_empty()
                && translate(&module).is_none_or(|bitcode| bitcode.contains("intel_arbitrary_")),
            "{text}"
        );
        text
    };
    insta::assert_snapshot!(
        floats
            .into_iter()
            .chain(functions)
            .map(describe)
            .collect::<String>()
    );
}

#[kernel(workgroup = 1, native)]
fn demanding(x: &mut [ApFloat<5, 6>], y: &mut [Fixed<12, 3>]) {
    (x[0], y[0]) = (x[0].sqrt() + x[1], y[0].exp() * y[1]);
}

#[test]
fn a_kernel_can_demand_the_instructions() {
    assert!(
        demanding::compile(&Target::fpga())
            .unwrap()
            .disassemble()
            .contains("OpFixedExpINTEL")
    );
    assert!(
        demanding::compile(&Target::h100())
            .unwrap_err()
            .to_string()
            .contains("`ApFloat::sqrt` is not native")
    );
}
