//! Floats, fixed point and integers of any width: the host against oracles, and every device
//! against the host.

mod cases;
mod devices;
mod ml;
mod narrowing;
mod types;

use cases::{Line, Mode, digest, lines};
use spirl::num::{Accuracy, Control, Rounding};

const ARITHMETIC: &str = include_str!("vectors/arithmetic.txt");
const CASTS: &str = include_str!("vectors/casts.txt");
const FUNCTIONS: &str = include_str!("vectors/functions.txt");
const WIDE_FUNCTIONS: &str = include_str!("vectors/wide_functions.txt");
const FIXED: &str = include_str!("vectors/fixed.txt");

/// The mode, the operands and a result of each case, in the oracle's order.
fn outcomes(line: &Line) -> Vec<(usize, [u64; 2], u64)> {
    let operands = line.operands().collect::<Vec<_>>();
    let mut all = Vec::new();
    for (index, &mode) in line.modes.iter().enumerate() {
        for &pair in &operands {
            all.extend(
                line.task.apply(mode, pair)[..line.results()]
                    .iter()
                    .map(|&code| (index, pair, code)),
            );
        }
    }
    for ((.., code), &low) in all.iter_mut().zip(&line.low) {
        *code = [code.wrapping_sub(1), code.wrapping_add(1)]
            .into_iter()
            .find(|near| near & 3 == u64::from(low))
            .unwrap_or(*code);
    }
    all
}

fn check(name: &str, file: &'static str) {
    let wrong: Vec<_> = lines(file)
        .filter(|line| digest(outcomes(line).iter().map(|it| it.2)) != line.digest)
        .collect();
    let describe = |line: &Line| {
        let rows: Vec<_> = outcomes(line)
            .iter()
            .map(|(mode, [a, b], code)| format!("{mode} {a:x} {b:x} {code:x}"))
            .collect();
        format!("{}\n{}\n", line.text, rows.join(","))
    };
    if let Some(first) = wrong.first() {
        let path = format!("{}/{name}.txt", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(
            &path,
            wrong.iter().take(100).map(describe).collect::<String>(),
        )
        .unwrap();
        panic!(
            "{} lines differ, such as `{}`: run oracle/vectors.py explain {path}",
            wrong.len(),
            first.text
        );
    }
}

#[test]
fn arithmetic_rounds_as_mpfr_does() {
    check("arithmetic", ARITHMETIC);
}

#[test]
fn casts_round_as_mpfr_does() {
    check("casts", CASTS);
}

#[test]
fn functions_round_as_mpfr_does() {
    check("functions", FUNCTIONS);
}

/// The powers may be one unit off. The other functions have come out correctly rounded on these
/// cases.
#[test]
fn wide_functions_are_within_a_unit_of_mpfr() {
    check("wide_functions", WIDE_FUNCTIONS);
}

#[test]
fn fixed_point_is_exact_arithmetic_quantised() {
    check("fixed", FIXED);
}

#[test]
fn a_faithful_result_is_a_neighbour() {
    for line in lines(WIDE_FUNCTIONS) {
        for pair in line.operands().take(100) {
            let apply = |rounding, accuracy| {
                line.task.apply(
                    Mode::Float(Control {
                        rounding,
                        accuracy,
                        ..Control::IEEE
                    }),
                    pair,
                )
            };
            let neighbours = [Rounding::Down, Rounding::Up]
                .map(|rounding| apply(rounding, Accuracy::Correct)[0]);
            assert!(
                neighbours.contains(&apply(Rounding::Up, Accuracy::Faithful)[0]),
                "{}: {pair:x?}",
                line.text
            );
        }
    }
}
