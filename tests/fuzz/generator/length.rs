//! Control flow that is long or deep: more exits, arms, checks or levels than a driver's stacks
//! hold.

use super::{Generator, Scope, choose, types::U64};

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
        scope.declare(&sum, &U64, true);

        let (label, inside) = if self.one_in(2) {
            self.enter_loop(scope, None)
        } else {
            Default::default()
        };
        let inside = if label.is_empty() {
            scope.deeper()
        } else {
            inside.deeper()
        };
        // Most parts are trivial, since rustc's time is what limits the fuzzer.
        let work = |part: usize| match self.one_in(8) {
            true => self
                .refuelled(3, || self.assignment(&inside))
                .replace('\n', " "),
            false => format!("{sum} += {};", part + 1),
        };
        let parts = |each: &dyn Fn(usize) -> String| (0..count).map(each).collect::<String>();
        let body = choose!(self, {
            3u8 => parts(&|part| {
                let jump = self.refuelled(1, || self.jump(&inside)).expect("a program can return");
                format!("if {pick} == {part} {{ {jump}; }} {}\n", work(part))
            }),
            // Nothing shows the compiler that these divisors are not zero.
            2u8 => parts(&|part| format!("{sum} += x[1] / (x[0] ^ {}); {}\n", 1000 + part, work(part))),
            2u8 => format!("match {pick} {{\n{}_ => {{}}\n}}\n", parts(&|part| format!("{part} => {{ {} }}\n", work(part)))),
            1u8 => parts(&|part| format!("if {pick} == {part} {{ {} }} else\n", work(part))) + "{}\n",
            2u8 => parts(&|part| format!("if {pick} != {part} {{ {}\n", work(part)))
                + &parts(&|part| format!("{} }};\n", work(part))),
        });
        match label.is_empty() {
            true => head + &body,
            false => format!("{head}{label}: for _ in 0..1 + n % 3 {{\n{body}}}\n"),
        }
    }
}
