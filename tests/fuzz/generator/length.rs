//! Control flow that is long or deep: more exits, arms, checks or levels than a driver's stacks
//! hold.

use super::{Access, Generator, Scope, choose, types::U64};

/// Lavapipe's stacks hold 80 levels.
const LEAST_PARTS: usize = 82;

impl Generator {
    /// One long construct. `pick` sends each lane to a part of its own, so that lanes reach the
    /// last ones too.
    pub fn long_statement(&self, scope: &mut Scope) -> String {
        let count = LEAST_PARTS + self.below(30);
        let pick = self.name("pick");
        let sum = self.name("v");
        let head = format!(
            "let {pick} = (lane * 37 + n % 3) % {};\nlet mut {sum} = 0u64;\n",
            count + 10
        );
        scope.declare(&sum, &U64, Access::Write);

        let (label, inside) = if self.one_in(2) {
            let (label, inside) = self.enter_loop(scope, None);
            (Some(label), inside.deeper())
        } else {
            (None, scope.deeper())
        };
        // Most parts are trivial, since rustc's time is what limits the fuzzer.
        let work = |part: usize| {
            if self.one_in(8) {
                let assignment = self.refuelled(3, || self.assignment(&inside));
                assignment.replace('\n', " ")
            } else {
                format!("{sum} += {};", part + 1)
            }
        };
        let parts = |each: &dyn Fn(usize) -> String| (0..count).map(each).collect::<String>();
        let body = choose!(self, {
            3u8 => parts(&|part| {
                let jump = self.refuelled(1, || self.jump(&inside)).expect("a program can return");
                format!("if {pick} == {part} {{ {jump}; }} {}\n", work(part))
            }),
            2u8 => parts(&|part| {
                // Nothing shows the compiler that these divisors are not zero.
                let divisor = format!("(x[0] ^ {})", 1000 + part);
                format!("{sum} += x[1] / {divisor}; {}\n", work(part))
            }),
            2u8 => {
                let arms = parts(&|part| format!("{part} => {{ {} }}\n", work(part)));
                format!("match {pick} {{\n{arms}_ => {{}}\n}}\n")
            },
            1u8 => {
                let link = |part| format!("if {pick} == {part} {{ {} }} else\n", work(part));
                parts(&link) + "{}\n"
            },
            2u8 => {
                let openings = parts(&|part| format!("if {pick} != {part} {{ {}\n", work(part)));
                let closings = parts(&|part| format!("{} }};\n", work(part)));
                openings + &closings
            },
        });
        match label {
            Some(label) => format!("{head}{label}: for _ in 0..1 + n % 3 {{\n{body}}}\n"),
            None => head + &body,
        }
    }
}
