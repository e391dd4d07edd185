//! Reads the lines of `vectors/`, and makes the operands that each stands for. `oracle/cases.py`
//! mirrors it.

use spirl::num::{
    Accuracy, Control, FixedControl, Overflow, Overflow::*, Quantisation, Quantisation::*,
    Rounding, Subnormals,
};
use spirl::prelude::*;
use spirl_num::raw::{Format, Op, Operand, apply_fixed, apply_float};

pub const ROUNDINGS: [Rounding; 4] = [
    Rounding::NearestEven,
    Rounding::TowardZero,
    Rounding::Up,
    Rounding::Down,
];
pub const QUANTISATIONS: [Quantisation; 8] = [
    Down,
    TowardZero,
    NearestUp,
    NearestTowardZero,
    NearestAway,
    NearestDown,
    NearestEven,
    NearestOdd,
];
pub const OVERFLOWS: [Overflow; 4] = [Wrap, Saturate, Zero, Symmetric];

fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

fn steps(start: u64) -> impl Iterator<Item = u64> {
    (start + 1..).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

pub fn digest(codes: impl IntoIterator<Item = u64>) -> u64 {
    codes
        .into_iter()
        .zip(steps(0))
        .fold(0, |sum, (code, step)| {
            mix(code.wrapping_add(step)).wrapping_add(sum)
        })
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

fn parse_format(name: &str) -> Format {
    let (first, second) = name[1..].split_once(['m', '.']).unwrap();
    let first: u32 = first.parse().unwrap();
    let second: i32 = second.parse().unwrap();
    if name.starts_with('e') {
        Format::float(first, second as u32)
    } else {
        Format::fixed(first, second, name.starts_with('s'))
    }
}

fn pattern(bits: u32, random: &mut impl FnMut() -> u64) -> u64 {
    let choice = random();
    let noise = random() >> (64 - bits);
    let small = choice >> 8 & 3;
    let shift = (choice >> 16) % u64::from(bits);
    let short = noise >> shift << shift;
    let near = short.wrapping_add(small).wrapping_sub(1);
    [
        small,
        !small,
        short,
        near,
        noise >> shift,
        !(noise >> shift),
        noise,
        noise,
    ][choice as usize & 7]
        & mask(bits)
}

fn draw(format: Format, random: &mut impl FnMut() -> u64) -> u64 {
    if !format.is_float {
        return pattern(format.width, random);
    }
    let bits = format.width - 1 - format.fraction as u32;
    let choice = random();
    let top = i128::from(mask(bits));
    let part = |shift: u32, mask: u64| i128::from(choice >> shift & mask);
    let small = part(8, 3);
    let near = part(10, 15) - 8;
    let far = part(14, 127) - 64;
    let power = (2 * part(21, 1) - 1) << ((choice >> 32) % u64::from(bits));
    let [a, b, c, d, e] =
        [near, near, small - 2, far, power + (far >> 1)].map(|offset| top / 2 + offset);
    let field = [
        small,
        top - small,
        (random() >> (64 - bits)).into(),
        a,
        b,
        c,
        d,
        e,
    ][choice as usize & 7]
        .clamp(0, top);
    (choice >> 22 & 1) << (format.width - 1)
        | (field as u64) << format.fraction
        | pattern(format.fraction as u32, random)
}

/// How an operation rounds, which also says which family it is of.
#[derive(Clone, Copy, Debug, DeviceType)]
pub enum Mode {
    Float(Control),
    Fixed(FixedControl),
}

/// An operation, with the formats of its operands and of its result.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Task {
    pub op: Op,
    pub formats: [Format; 3],
}

#[device]
impl Task {
    pub fn apply(self, mode: Mode, codes: [u64; 2]) -> [u64; 2] {
        let [a, b] = [0, 1].map(|i| Operand {
            code: codes[i],
            format: self.formats[i],
        });
        match mode {
            Mode::Float(control) => apply_float(self.op, a, b, self.formats[2], control),
            Mode::Fixed(control) => apply_fixed(self.op, a, b, self.formats[2], control),
        }
    }
}

pub struct Line {
    /// All of it before the digest.
    pub text: &'static str,
    pub task: Task,
    pub modes: Vec<Mode>,
    pub digest: u64,
    /// The two lowest bits of each right result, where one unit of error is allowed.
    pub low: Vec<u32>,
}

pub fn lines(file: &'static str) -> impl Iterator<Item = Line> {
    assert!(file.starts_with("version 1,"));
    file.lines().skip(1).map(|line| {
        let [op, a, b, to, _, modes, digest, low] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let op = Op::ALL
            .into_iter()
            .find(|known| format!("{known:?}") == op)
            .unwrap();
        let task = Task {
            op,
            formats: [a, if b == "-" { a } else { b }, to].map(parse_format),
        };
        let text = line.rsplitn(3, ' ').last().unwrap();
        let low = low
            .chars()
            .filter_map(|digit| digit.to_digit(16))
            .flat_map(|bits| [bits & 3, bits >> 2])
            .collect();
        Line {
            text,
            task,
            low,
            modes: parse_modes(modes),
            digest: u64::from_str_radix(digest, 16).unwrap(),
        }
    })
}

fn parse_modes(modes: &str) -> Vec<Mode> {
    if modes == "*" {
        let each = |quantisation| {
            OVERFLOWS.map(|overflow| FixedControl {
                quantisation,
                overflow,
            })
        };
        return QUANTISATIONS
            .into_iter()
            .flat_map(each)
            .map(Mode::Fixed)
            .collect();
    }
    let control = |mode: char| Control {
        rounding: ROUNDINGS["nzud".find(mode.to_ascii_lowercase()).unwrap()],
        subnormals: if mode.is_uppercase() {
            Subnormals::Flush
        } else {
            Subnormals::Keep
        },
        accuracy: Accuracy::Correct,
    };
    modes.chars().map(control).map(Mode::Float).collect()
}

impl Line {
    /// The pairs of operands, less those on which fixed point panics.
    pub fn operands(&self) -> impl Iterator<Item = [u64; 2]> {
        let words = self.text.split(' ').collect::<Vec<_>>();
        let [first, second, _] = self.task.formats;
        let is_unary = words[2] == "-";
        let drawn = words[4].parse::<u64>().ok();
        let mut stream = steps(digest(self.text.bytes().map(u64::from)) >> 32).map(mix);
        let mut random = move || stream.next().unwrap();
        let count =
            drawn.unwrap_or_else(|| 1 << (first.width + if is_unary { 0 } else { second.width }));
        let pairs = (0..count).map(move |i| {
            if drawn.is_none() {
                return if is_unary {
                    [i; 2]
                } else {
                    [i >> second.width, i & mask(second.width)]
                };
            }
            let x = draw(first, &mut random);
            let mut y = draw(second, &mut random);
            let choice = random();
            if first == second && choice & 3 == 0 {
                y = x
                    ^ y >> ((choice >> 8) % u64::from(first.width))
                    ^ (choice >> 2 & 1) << (first.width - 1);
            }
            [x, if is_unary { x } else { y }]
        });
        pairs.filter(move |&[x, y]| {
            let is_negative = first.is_signed && x >> (first.width - 1) == 1;
            match self.task.op {
                _ if words[5] != "*" => true,
                Op::Div | Op::Recip => y != 0,
                Op::Sqrt => !is_negative,
                Op::Rsqrt | Op::Ln => !is_negative && x != 0,
                _ => true,
            }
        })
    }

    /// How many results each case has.
    pub fn results(&self) -> usize {
        1 + usize::from(matches!(self.task.op, Op::SinCos | Op::SinCosPi))
    }
}
