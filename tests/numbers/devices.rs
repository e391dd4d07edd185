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

/// A task and a mode, as [`any`] reads them.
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

/// Some of the cases of a line, in one of its modes.
struct Sample {
    line: Line,
    mode: Mode,
    operands: Vec<[u64; 2]>,
}

impl Sample {
    /// Compares the next results of a device with the host's.
    #[track_caller]
    fn check(&self, found: &mut impl Iterator<Item = [u64; 2]>) {
        let Self { line, mode, .. } = self;
        for &pair in &self.operands {
            let expected = line.task.apply(*mode, pair);
            assert_eq!(
                found.next(),
                Some(expected),
                "{} with {mode:?} on {pair:x?}",
                line.text
            );
        }
    }
}

/// About `most` of the cases of every `step`th line.
fn samples(step: usize, most: usize) -> impl Iterator<Item = Sample> {
    let files = [ARITHMETIC, CASTS, FUNCTIONS, WIDE_FUNCTIONS, FIXED];
    let chosen = files.into_iter().flat_map(lines).step_by(step);
    chosen.enumerate().map(move |(number, line)| {
        let mode = line.modes[number % line.modes.len()];
        let all: Vec<_> = line.operands().collect();
        // An odd stride meets every value of the operands' low bits.
        let stride = (all.len() / most) | 1;
        let operands = all.into_iter().step_by(stride).collect();
        Sample {
            line,
            mode,
            operands,
        }
    })
}

#[test]
fn formats_at_run_time() {
    let samples: Vec<_> = samples(1, 64).collect();
    let mut cases = Vec::new();
    let mut operands = Vec::new();
    for sample in &samples {
        for &pair in &sample.operands {
            cases.push(words(sample.line.task, sample.mode));
            operands.push(pair);
        }
    }
    on_every_device(|device| {
        let mut codes = device.upload(&operands).unwrap();
        let cases = device.upload(&cases).unwrap();
        any::launch(device, Grid::threads(cases.len()), &cases, &mut codes).unwrap();
        let mut found = codes.read().unwrap().into_iter();
        for sample in &samples {
            sample.check(&mut found);
        }
    });
}

#[test]
fn formats_at_compile_time() {
    on_every_device(|device| {
        // Each sample is a kernel to compile.
        let is_gpu = device.info().kind == DeviceKind::Gpu;
        let step = if is_gpu { 23 } else { 101 };
        for sample in samples(step, 256) {
            let mut codes = device.upload(&sample.operands).unwrap();
            let grid = Grid::threads(codes.len());
            folded::launch(device, grid, sample.line.task, sample.mode, &mut codes).unwrap();
            sample.check(&mut codes.read().unwrap().into_iter());
        }
    });
}

#[test]
fn no_device_uses_a_float() {
    let text = any::compile(&Target::h100()).unwrap().disassemble();
    assert!(text.contains("OpIMul") && !text.contains("OpTypeFloat"));
}

/// The instruction that a task becomes on an FPGA, which must not emulate it.
fn fpga_encoding(task: Task, mode: Mode) -> String {
    let module = folded::compile(&Target::fpga(), task, mode).unwrap();
    let text = encodings(&module, &["OpArbitraryFloat", "OpFixed"]);
    assert!(module.emulated().is_empty(), "{text}");
    if let Some(bitcode) = translate(&module) {
        assert!(bitcode.contains("intel_arbitrary_"), "{text}");
    }
    text
}

#[test]
fn snapshot_of_the_encodings() {
    let mut text = String::new();

    let short = Format::float(4, 6);
    let long = Format::float(6, 17);
    let integer = Format::fixed(13, 13, false);
    let float = Mode::Float(Control {
        rounding: Rounding::Down,
        subnormals: Subnormals::Flush,
        ..Control::IEEE
    });
    for op in Op::ALL {
        let formats = match op {
            Op::FromInt => [integer, integer, long],
            Op::ToInt => [short, short, integer],
            Op::Powi => [short, integer, long],
            _ => [short, Format::float(5, 9), long],
        };
        text += &fpga_encoding(Task { op, formats }, float);
    }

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
    };
    for op in functions {
        text += &fpga_encoding(Task { op, formats }, fixed);
    }
    insta::assert_snapshot!(text);
}

#[kernel(workgroup = 1, native)]
fn demanding(x: &mut [ApFloat<5, 6>], y: &mut [Fixed<12, 3>]) {
    (x[0], y[0]) = (x[0].sqrt() + x[1], y[0].exp() * y[1]);
}

#[test]
fn a_kernel_can_demand_the_instructions() {
    let module = demanding::compile(&Target::fpga()).unwrap();
    assert!(module.disassemble().contains("OpFixedExpINTEL"));
    let error = demanding::compile(&Target::h100()).unwrap_err().to_string();
    assert!(error.contains("`ApFloat::sqrt` is not native"), "{error}");
}
