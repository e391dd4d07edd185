//! Runs a device function on the host and on every device, and compares what it logs.
//!
//! A device runs it twice: on inputs from a buffer, and on inputs known at compile time, which the
//! compiler folds.

use std::fmt::Debug;

use spirl::{__private::placeholder, prelude::*};
use spirl_test_support::*;

const CAPACITY: usize = 256;
type Row = [i64; CAPACITY];

/// Fills the rest of a row, so that a result too many or too few shows.
const UNWRITTEN: i64 = 0x5555_5555_5555_5555;

/// Folding is the same for every device, so all but the plain simulator get only this many literal
/// inputs.
const LITERALS: usize = 5;

/// Small numbers, in many orders, for the cases that are not about arithmetic.
pub const SAMPLES: [[u32; 4]; 10] = [
    [0, 0, 0, 0],
    [1, 2, 3, 4],
    [4, 3, 2, 1],
    [7, 0, 5, 2],
    [0, 9, 1, 6],
    [3, 3, 8, 3],
    [2, 7, 0, 9],
    [9, 1, 4, 0],
    [5, 6, 6, 7],
    [6, 4, 9, 5],
];

/// The results of one run.
#[derive(DeviceType)]
pub struct Log<'a> {
    row: &'a mut Row,
    len: usize,
}

#[device]
impl Log<'_> {
    pub fn put(&mut self, value: impl Logged) {
        value.log(self);
    }

    fn word(&mut self, word: i64) {
        self.row[self.len % CAPACITY] = word;
        self.len += 1;
    }
}

#[device]
pub trait Logged: Copy {
    fn log(self, log: &mut Log);
}

macro_rules! logged {
    ($($($ty:ty)* => |$x:ident| $word:expr;)*) => {$($(
        #[device]
        impl Logged for $ty {
            fn log(self, log: &mut Log) {
                let $x = self;
                log.word($word);
            }
        }
    )*)*};
}

logged! {
    bool => |x| i64::from(x);
    i64 => |x| x;
    u8 u16 u32 u64 usize i8 i16 i32 isize => |x| x as i64;
    // Rust does not define the bits of a NaN.
    f16 bf16 f32 f64 => |x| if x.is_nan() { -1 } else { x.to_bits() as i64 };
}

#[device]
impl<T: Logged> Logged for Option<T> {
    fn log(self, log: &mut Log) {
        log.put(self.is_some());
        if let Some(value) = self {
            log.put(value);
        }
    }
}

#[device]
impl<A: Logged, B: Logged> Logged for (A, B) {
    fn log(self, log: &mut Log) {
        log.put(self.0);
        log.put(self.1);
    }
}

#[device]
impl<T: Logged, const N: usize> Logged for [T; N] {
    fn log(self, log: &mut Log) {
        #[unroll]
        for element in self {
            log.put(element);
        }
    }
}

#[device]
pub trait Case<T> {
    fn run(input: T, log: &mut Log);
}

#[kernel(workgroup = 16)]
fn fed<C: Case<T>, T: Copy>(inputs: &[T], rows: &mut [Row]) {
    let i = global_id().x;
    if i < inputs.len() && i < rows.len() {
        C::run(
            inputs[i],
            &mut Log {
                row: &mut rows[i],
                len: 0,
            },
        );
    }
}

#[kernel(workgroup = 1)]
fn literal<C: Case<T>, T: Copy>(#[comptime] inputs: &[T], rows: &mut [Row]) {
    #[unroll]
    for (i, &input) in inputs.iter().enumerate() {
        C::run(
            input,
            &mut Log {
                row: &mut rows[i],
                len: 0,
            },
        );
    }
}

/// What the host and every device agreed on.
pub struct Agreed {
    /// What each input logged.
    pub logs: Vec<Vec<i64>>,
    compile: fn(&Target) -> spirl::Result<spirl::Module>,
}

impl Agreed {
    /// The lines of the buffer-fed kernel's SPIR-V that have this opcode or extended instruction.
    pub fn instructions(&self, names: &[&str]) -> Vec<String> {
        let text = (self.compile)(&plain_vulkan()).unwrap().disassemble();
        text.lines()
            .filter(|line| line.split(' ').any(|word| names.contains(&word)))
            .map(String::from)
            .collect()
    }

    pub fn disassemble(&self) -> String {
        (self.compile)(&plain_vulkan()).unwrap().disassemble()
    }
}

pub fn run<C: Case<T> + DeviceType, T: Pod + DeviceType + Debug>(inputs: &[T]) -> Agreed {
    let on_host = |input: T| {
        let mut row = [UNWRITTEN; CAPACITY];
        let mut log = Log {
            row: &mut row,
            len: 0,
        };
        C::run(input, &mut log);
        assert!(
            (1..CAPACITY).contains(&log.len),
            "{input:?} logs {} results",
            log.len
        );
        log.row[..log.len].to_vec()
    };
    on_every_pipeline(|device| {
        let compare =
            |how: &str, inputs: &[T], launch: &dyn Fn(&mut Buffer<Row>) -> spirl::Result<()>| {
                let mut rows = device
                    .upload(&vec![[UNWRITTEN; CAPACITY]; inputs.len()])
                    .unwrap();
                let rows = launch(&mut rows)
                    .and_then(|()| rows.read())
                    .unwrap_or_else(|error| panic!("{how}: {error}"));
                for (&input, row) in inputs.iter().zip(rows) {
                    let expected = [on_host(input), vec![UNWRITTEN]].concat();
                    for (position, (actual, expected)) in row.iter().zip(&expected).enumerate() {
                        assert_eq!(
                            actual, expected,
                            "result {position} of {how} input {input:?}; the host's is right"
                        );
                    }
                }
            };
        let buffer = device.upload(inputs).unwrap();
        let grid = Grid::threads(inputs.len());
        compare("buffer-fed", inputs, &|rows| {
            fed::launch::<C, T>(device, grid, &buffer, rows)
        });
        let step = if device.target().name == Target::simulator().name {
            1
        } else {
            inputs.len().div_ceil(LITERALS)
        };
        for inputs in inputs
            .iter()
            .copied()
            .step_by(step)
            .collect::<Vec<_>>()
            .chunks(LITERALS)
        {
            compare("literal", inputs, &|rows| {
                literal::launch::<C, T>(device, Grid::threads(1), inputs, rows)
            });
        }
    });
    Agreed {
        logs: inputs.iter().copied().map(on_host).collect(),
        compile: fed::compile::<C, T>,
    }
}

/// A call of a case on placeholders. Each `agree!` registers one, for `coverage.rs`.
pub struct Compared(pub fn());

inventory::collect!(Compared);

/// Calls a case as the tracer needs it to be called.
pub fn on_placeholders<C: Case<T>, T: DeviceType>() {
    C::run(placeholder(), placeholder());
}

/// Checks a `fn(input, &mut Log)` on each of the inputs, and returns an [`Agreed`].
macro_rules! agree {
    ($case:path, $ty:ty, $inputs:expr) => {{
        #[derive(spirl::DeviceType)]
        struct This;

        #[spirl::device]
        impl $crate::language::oracle::Case<$ty> for This {
            fn run(input: $ty, log: &mut $crate::language::oracle::Log) {
                $case(input, log);
            }
        }

        inventory::submit!($crate::language::oracle::Compared(
            $crate::language::oracle::on_placeholders::<This, $ty>
        ));

        $crate::language::oracle::run::<This, $ty>(&$inputs)
    }};
}

/// Makes a test of each case, on [`SAMPLES`].
macro_rules! agree_on_samples {
    ($($case:ident),* $(,)?) => {
        mod agree {$(
            #[test]
            fn $case() {
                agree!(super::$case, [u32; 4], $crate::language::oracle::SAMPLES);
            }
        )*}
    };
}

/// Every ordered pair.
pub fn pairs<T: Copy>(values: &[T]) -> Vec<[T; 2]> {
    values
        .iter()
        .flat_map(|&x| values.iter().map(move |&y| [x, y]))
        .collect()
}
