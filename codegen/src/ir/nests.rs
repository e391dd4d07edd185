//! Random nests of control flow, and an interpreter for them, to test what reshapes control flow.
//!
//! A nest does nothing but branch on tosses of a coin and report numbers. Two kernels behave alike
//! if, given the same tosses, they report the same numbers.

use fastrand::Rng;

use super::{Compare, Inst, Kernel, Label, Op, Type, Unary, Value, draft::Draft};

/// A run ends after this many trips of all its loops together, since a loop may have no exit.
const MAX_TRIPS: u32 = 100;

/// Fills a block with marks, constructs that nest `depth` deep, and perhaps an exit. `labels` are
/// those that enclose it.
pub(crate) fn nest(d: &mut Draft, rng: &mut Rng, labels: &[Label], depth: u32) {
    for _ in 0..rng.u32(0..4) {
        let choice = if depth == 0 { 0 } else { rng.u32(0..7) };
        match choice {
            0 | 1 => mark(d),
            2..=4 => {
                let condition = toss(d);
                let then = d.nested(|d| nest(d, rng, labels, depth - 1));
                let otherwise = d.nested(|d| nest(d, rng, labels, depth - 1));
                d.run(Op::If {
                    condition,
                    then,
                    otherwise,
                });
            }
            _ => {
                let construct = if choice == 5 { Op::Block } else { Op::Loop };
                d.labelled(construct, |d, label| {
                    let enclosing = [labels, &[label]].concat();
                    nest(d, rng, &enclosing, depth - 1);
                });
            }
        }
    }
    // Nearly half of all blocks end in a `break`, and a few in a `return`.
    match (rng.u32(0..40), rng.choice(labels)) {
        (0, _) => d.run(Op::Return),
        (1..18, Some(&label)) => d.run(Op::Break(label)),
        _ => {}
    }
}

/// Adds a `report` of a number that no other has.
pub(crate) fn mark(d: &mut Draft) {
    let number = d.int(d.0.values.len() as u32);
    d.run(Op::Report(number));
}

/// Adds a condition that no pass can see through. The interpreter tosses a coin for it.
pub(crate) fn toss(d: &mut Draft) -> Value {
    let yes = d.constant(Type::Bool, 1);
    d.value(Type::Bool, Op::Any(yes))
}

/// How control leaves a block, other than by its end.
#[derive(PartialEq)]
enum Exit {
    Break(Label),
    /// The run is over.
    Stop,
}

/// Runs a nest, and the flags that a pass may have added to it.
pub(crate) struct Interpreter {
    coin: Rng,
    /// A toss comes out true once in this many.
    odds: u64,
    values: Vec<Option<u64>>,
    vars: Vec<Option<u64>>,
    trips: u32,
    reports: Vec<u64>,
}

impl Interpreter {
    /// The numbers that a kernel reports, in order.
    pub(crate) fn run(kernel: &Kernel, seed: u64, odds: u64) -> Vec<u64> {
        let mut interpreter = Self {
            coin: Rng::with_seed(seed),
            odds,
            values: kernel.values.iter().map(|info| info.constant).collect(),
            vars: vec![None; kernel.vars.len()],
            trips: 0,
            reports: Vec::new(),
        };
        // Returning and reaching the end come to the same.
        let _ = interpreter.block(&kernel.body);
        interpreter.reports
    }

    fn block(&mut self, block: &[Inst]) -> Result<(), Exit> {
        for inst in block {
            match inst.result {
                Some(result) => self.values[result.index()] = self.expression(&inst.op),
                None => self.statement(&inst.op)?,
            }
        }
        Ok(())
    }

    fn get(&self, value: Value) -> u64 {
        self.values[value.index()].expect("a flag is set before it is read")
    }

    /// The result of an operation, or `None` for a variable that has not been set.
    fn expression(&mut self, op: &Op) -> Option<u64> {
        match *op {
            Op::Any(_) => Some(u64::from(self.coin.u64(..self.odds) == 0)),
            Op::Get { var, .. } => self.vars[var.index()],
            Op::Unary(Unary::Not, x) => Some(self.get(x) ^ 1),
            Op::Compare(Compare::Eq, x, y) => Some(u64::from(self.get(x) == self.get(y))),
            _ => panic!("{op:?} is not part of a nest"),
        }
    }

    fn statement(&mut self, op: &Op) -> Result<(), Exit> {
        let outcome = match op {
            Op::Set { var, value, .. } => {
                self.vars[var.index()] = Some(self.get(*value));
                Ok(())
            }
            Op::Report(number) => {
                self.reports.push(self.get(*number));
                Ok(())
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let holds = self.get(*condition) == 1;
                self.block(if holds { then } else { otherwise })
            }
            Op::Block(_, body) => self.block(body),
            Op::Loop(_, body) => self.repeat(body),
            Op::Break(label) => Err(Exit::Break(*label)),
            Op::Return => Err(Exit::Stop),
            _ => panic!("{op:?} is not part of a nest"),
        };
        match *op {
            Op::Block(own, _) | Op::Loop(own, _) if outcome == Err(Exit::Break(own)) => Ok(()),
            _ => outcome,
        }
    }

    fn repeat(&mut self, body: &[Inst]) -> Result<(), Exit> {
        while self.trips < MAX_TRIPS {
            self.trips += 1;
            self.block(body)?;
        }
        Err(Exit::Stop)
    }
}
