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

/// One result of one case.
struct Outcome {
    /// An index into the line's modes.
    mode: usize,
    operands: [u64; 2],
    code: u64,
}

/// What the host makes of each case of a line, in the oracle's order.
fn outcomes(line: &Line) -> Vec<Outcome> {
    let pairs: Vec<_> = line.operands().collect();
    let mut all = Vec::new();
    for (index, &mode) in line.modes.iter().enumerate() {
        for &operands in &pairs {
            for &code in &line.task.apply(mode, operands)[..line.results()] {
                all.push(Outcome {
                    mode: index,
                    operands,
                    code,
                });
            }
        }
    }
    // Where a unit of error is allowed, a result moves to the neighbour that ends in the right
    // bits. The digest then matches only if it was within a unit.
    for (outcome, &low) in all.iter_mut().zip(&line.low) {
        let neighbours = [outcome.code.wrapping_sub(1), outcome.code.wrapping_add(1)];
        if let Some(right) = neighbours
            .into_iter()
            .find(|near| near & 3 == u64::from(low))
        {
            outcome.code = right;
        }
    }
    all
}

/// A line and its outcomes, as `oracle/vectors.py explain` reads them.
fn describe(line: &Line) -> String {
    let mut rows = Vec::new();
    for Outcome {
        mode,
        operands,
        code,
    } in outcomes(line)
    {
        let [a, b] = operands;
        rows.push(format!("{mode} {a:x} {b:x} {code:x}"));
    }
    format!("{}\n{}\n", line.text, rows.join(","))
}

/// Checks the host against every line of a file of vectors.
fn check(name: &str, file: &'static str) {
    const MOST_DESCRIBED: usize = 100;

    let wrong: Vec<_> = lines(file)
        .filter(|line| digest(outcomes(line).iter().map(|outcome| outcome.code)) != line.digest)
        .collect();
    if let Some(first) = wrong.first() {
        let path = format!("{}/{name}.txt", env!("CARGO_TARGET_TMPDIR"));
        let report: String = wrong.iter().take(MOST_DESCRIBED).map(describe).collect();
        std::fs::write(&path, report).unwrap();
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
                let control = Control {
                    rounding,
                    accuracy,
                    ..Control::IEEE
                };
                line.task.apply(Mode::Float(control), pair)[0]
            };
            let below = apply(Rounding::Down, Accuracy::Correct);
            let above = apply(Rounding::Up, Accuracy::Correct);
            let faithful = apply(Rounding::Up, Accuracy::Faithful);
            assert!(
                faithful == below || faithful == above,
                "{}: {pair:x?}",
                line.text
            );
        }
    }
}
