//! `for`, `while` and `loop`, each with a small bound on its trips.

use super::{
    Access, Generator, Label, Scope, choose,
    lvalue::Lvalue,
    types::{Ty, U32, USIZE},
};

const MUTABLE_ITERATORS: &str =
    ".iter_mut() .iter_mut().rev() .iter_mut().skip(1) .iter_mut().step_by(2)";

/// How the counter of a `while` or a `loop` moves.
struct Counting {
    start: String,
    /// What follows the counter in the loop's condition, such as `> 0`.
    holds: String,
    /// What follows the counter in the statement that moves it, such as `-= 1`.
    step: String,
}

impl Generator {
    /// Returns a new loop's label, and the scope inside it. `value` is the type that `break` takes.
    pub fn enter_loop(&self, scope: &Scope, value: Option<Ty>) -> (String, Scope) {
        let name = self.name("'l");
        let mut inside = scope.clone();
        inside.labels.push(Label {
            name: name.clone(),
            is_loop: true,
            value,
        });
        (name, inside)
    }

    pub fn for_loop(&self, scope: &Scope) -> String {
        // An iterator chain may borrow only what is frozen.
        let scope = &scope.freeze(|name| name != "out" && self.one_in(3));
        let (label, mut inside) = self.enter_loop(scope, None);
        let name = self.name("i");
        let sequence = self
            .sequence(scope, Access::Write)
            .filter(|_| self.one_in(3));
        let head = match sequence {
            Some(sequence) if sequence.text == sequence.root && self.one_in(2) => {
                inside.declare(&name, &USIZE, Access::Read);
                let start = self.below(2);
                let update = self.guarded_update(&inside, &sequence, &name);
                let text = &sequence.text;
                format!("{label}: for {name} in {start}..{text}.len() {{\n{update}")
            }
            Some(sequence) => {
                inside = inside.without(&sequence.root);
                let element = sequence.ty.element().unwrap();
                inside.declare(&format!("(*{name})"), element, Access::Write);
                let iterator = self.word(MUTABLE_ITERATORS);
                let slice = self.sub_slice(scope, &sequence);
                format!("{label}: for {name} in {slice}{iterator} {{\n")
            }
            None if self.one_in(5) => {
                let ty = self.integer();
                inside.declare(&name, &ty, Access::Read);
                let trips = 2 + self.below(2);
                format!("#[unroll] {label}: for {name} in 0..{trips}{ty} {{\n")
            }
            None => {
                let chain = self.limited(6, || self.chain(&scope.deeper()));
                let pattern = self.binding(&mut inside, &chain.item);
                format!("{label}: for {pattern} in {} {{\n", chain.text)
            }
        };
        format!("{head}{}}}\n", self.body(&inside))
    }

    /// Adds to the element of `sequence` at or near `counter`, if there is one.
    fn guarded_update(&self, scope: &Scope, sequence: &Lvalue, counter: &str) -> String {
        let index = format!("{counter} {}", self.word("+0 +0 +0 /2 ^1 +1"));
        let element = sequence.ty.element().unwrap();
        let value = self.limited(3, || self.expr(scope, element));
        let text = &sequence.text;
        format!("if {index} < {text}.len() {{ {text}[{index}] += {value}; }}\n")
    }

    /// A `while` or a `loop`. Its counter moves first, so that `continue` cannot skip that.
    pub fn counted_loop(&self, scope: &mut Scope) -> String {
        let counter = self.name("c");
        let ty = if self.one_in(2) {
            self.pick(&[USIZE, U32])
        } else {
            self.integer()
        };
        let Counting { start, holds, step } = self.counting(&scope.pure(), &ty);
        let head = format!("let mut {counter} = {start};\n");
        let condition = format!("{counter} {holds}");
        let advance = format!("{counter} {step};\n");
        scope.declare(&counter, &ty, Access::Read);
        if self.one_in(2) {
            let (label, inside) = self.enter_loop(scope, None);
            let body = self.body(&inside);
            return format!("{head}{label}: while {condition} {{\n{advance}{body}}}\n");
        }

        let name = self.name("v");
        let result = self.ty();
        let (label, inside) = self.enter_loop(scope, Some(result.clone()));
        let value = self.leaf(&scope.pure(), &result);
        let exit = format!("if !({condition}) {{ break {value}; }}\n");
        let body = self.body(&inside);
        scope.declare(&name, &result, Access::Write);
        format!("{head}let mut {name} = {label}: loop {{\n{exit}{advance}{body}}};\n")
    }

    fn counting(&self, scope: &Scope, ty: &Ty) -> Counting {
        let trips = 1 + self.below(6);
        // Large strides cross the bounds at which the compiler changes the width of its arithmetic.
        let bits = ty.bits() as usize;
        let any_exponent = self.below(bits - 4);
        let least_exponent = self.pick(&[0, 30.min(bits - 5)]);
        let stride = 1u64 << any_exponent.max(least_exponent);
        choose!(self, {
            3u8 => Counting {
                start: format!("0{ty}"),
                holds: format!("< {}", self.small(scope, ty)),
                step: format!("+= {}", 1 + self.below(2)),
            },
            2u8 => Counting {
                start: self.small(scope, ty),
                holds: "> 0".into(),
                step: "-= 1".into(),
            },
            2u8 => Counting {
                start: self.small(scope, ty),
                holds: format!("<= {}", stride * trips as u64),
                step: format!("+= {stride}"),
            },
            1u8 => Counting {
                start: self.leaf(scope, ty),
                holds: "> 0".into(),
                step: format!(">>= {}", bits / 4),
            },
            // This counter wraps on its way to the end.
            1u8 => Counting {
                start: format!("{ty}::MAX - {trips}"),
                holds: format!("!= {ty}::MIN + 1"),
                step: "+= 1".into(),
            },
        })
    }
}
