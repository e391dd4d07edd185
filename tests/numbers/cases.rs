//! Reads the lines of `vectors/`, and makes the operands that each stands for. `oracle/cases.py`
//! mirrors it.
//!
//! A line such as `Add e2m1 e2m1 e2m1 all nzud bc613f8ba9f42a3c -` has these words:
//!
//! 1. The operation.
//! 2. The formats of its two operands and of its result. A unary operation has `-` for the second.
//! 3. `all` for every pair of operands, or else how many to draw. The line's text is the seed.
//! 4. The modes: `*` for all those of fixed point, or a letter for each rounding of floats. A
//!    capital flushes subnormals.
//! 5. The [digest] of all the results. A *code* is the bits of an operand or of a result.
//! 6. [`Line::low`] in hexadecimal, two results to a digit, or `-`.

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

/// The output function of SplitMix64.
fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// The states of SplitMix64, after the first `start`.
fn steps(start: u64) -> impl Iterator<Item = u64> {
    (start + 1..).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A hash of some codes and of their order.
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

/// `e4m3` is a float. `s12.4` and `u12.4` are fixed point, signed and unsigned.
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

/// Bits that are often near either end of their range, or short, or next to a short number.
fn pattern(bits: u32, random: &mut impl FnMut() -> u64) -> u64 {
    let choice = random();
    let noise = random() >> (64 - bits);
    let small = choice >> 8 & 3;
    let shift = (choice >> 16) % u64::from(bits);
    let short = noise >> shift << shift;
    let near = short.wrapping_add(small).wrapping_sub(1);
    let value = match choice & 7 {
        0 => small,
        1 => !small,
        2 => short,
        3 => near,
        4 => noise >> shift,
        5 => !(noise >> shift),
        _ => noise,
    };
    value & mask(bits)
}

/// A biased exponent of `bits` bits, which is often near either end of its range or near zero.
fn biased_exponent(bits: u32, choice: u64, noise: u64) -> u64 {
    let top = i128::from(mask(bits));
    let bias = top / 2;
    let part = |shift: u32, mask: u64| i128::from(choice >> shift & mask);
    let small = part(8, 3);
    let near = part(10, 15) - 8;
    let far = part(14, 127) - 64;
    // The range of every narrower format ends near a power of two.
    let power = (2 * part(21, 1) - 1) << ((choice >> 32) % u64::from(bits));
    let exponent = match choice & 7 {
        0 => small,
        1 => top - small,
        2 => (noise >> (64 - bits)).into(),
        3 | 4 => bias + near,
        5 => bias + small - 2,
        6 => bias + far,
        _ => bias + power + (far >> 1),
    };
    exponent.clamp(0, top) as u64
}

/// A random code of a format.
fn draw(format: Format, random: &mut impl FnMut() -> u64) -> u64 {
    if !format.is_float {
        return pattern(format.width, random);
    }
    let fraction_bits = format.fraction as u32;
    let choice = random();
    let sign = choice >> 22 & 1;
    let exponent = biased_exponent(format.width - 1 - fraction_bits, choice, random());
    let fraction = pattern(fraction_bits, random);
    sign << (format.width - 1) | exponent << fraction_bits | fraction
}

/// Two random codes. One pair in four of the same format shares its leading bits, so that a sum or
/// a difference cancels.
fn draw_pair(first: Format, second: Format, random: &mut impl FnMut() -> u64) -> [u64; 2] {
    let x = draw(first, random);
    let y = draw(second, random);
    let choice = random();
    if first != second || choice & 3 != 0 {
        return [x, y];
    }
    let low_bits = y >> ((choice >> 8) % u64::from(first.width));
    let sign = (choice >> 2 & 1) << (first.width - 1);
    [x, x ^ low_bits ^ sign]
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

/// One line of a file of vectors, which stands for many cases.
pub struct Line {
    /// All of it before the digest.
    pub text: &'static str,
    pub task: Task,
    pub modes: Vec<Mode>,
    pub digest: u64,
    /// The two lowest bits of each right result, where one unit of error is allowed.
    pub low: Vec<u32>,
    is_unary: bool,
    /// How many pairs of operands are drawn, or `None` for all that there are.
    drawn: Option<u64>,
}

pub fn lines(file: &'static str) -> impl Iterator<Item = Line> {
    assert!(file.starts_with("version 1,"));
    file.lines().skip(1).map(|line| {
        let words: Vec<_> = line.split(' ').collect();
        let [op, a, b, to, count, modes, digest, low] = words[..] else {
            panic!("{line}")
        };
        let is_unary = b == "-";
        let op = Op::ALL
            .into_iter()
            .find(|known| format!("{known:?}") == op)
            .unwrap();
        let task = Task {
            op,
            formats: [a, if is_unary { a } else { b }, to].map(parse_format),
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
            is_unary,
            drawn: count.parse().ok(),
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
        let [first, second, _] = self.task.formats;
        let seed = digest(self.text.bytes().map(u64::from)) >> 32;
        let mut stream = steps(seed).map(mix);
        let mut random = move || stream.next().unwrap();
        let second_width = if self.is_unary { 0 } else { second.width };
        let count = self
            .drawn
            .unwrap_or_else(|| 1 << (first.width + second_width));
        let pairs = (0..count).map(move |index| {
            let [x, y] = match self.drawn {
                Some(_) => draw_pair(first, second, &mut random),
                None => [index >> second_width, index & mask(second.width)],
            };
            [x, if self.is_unary { x } else { y }]
        });
        pairs.filter(|&pair| self.is_in_domain(pair))
    }

    /// Whether the operation has a result. A float always does.
    fn is_in_domain(&self, [x, y]: [u64; 2]) -> bool {
        if matches!(self.modes[0], Mode::Float(_)) {
            return true;
        }
        let format = self.task.formats[0];
        let is_negative = format.is_signed && x >> (format.width - 1) == 1;
        match self.task.op {
            Op::Div | Op::Recip => y != 0,
            Op::Sqrt => !is_negative,
            Op::Rsqrt | Op::Ln => !is_negative && x != 0,
            _ => true,
        }
    }

    /// How many results each case has.
    pub fn results(&self) -> usize {
        1 + usize::from(matches!(self.task.op, Op::SinCos | Op::SinCosPi))
    }
}
