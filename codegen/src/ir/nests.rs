//! Random nests of control flow, and an interpreter for them, to test what reshapes control flow.

use fastrand::Rng;

use super::tests::Draft;
use super::{Compare, Inst, Kernel, Label, Op, Type, Unary, Value};

/// Fills a block with constructs, exits and numbered `Report`s. Every condition is the result of an
/// `Any`.
pub(crate) fn nest(d: &mut Draft, rng: &mut Rng, labels: &[Label], depth: u32) {
    for _ in 0..rng.u32(0..4) {
        match if depth == 0 { 0 } else { rng.u32(0..7) } {
            0 | 1 => mark(d),
            2..=4 => {
                let condition = toss(d);
                let [then, otherwise] =
                    [(); 2].map(|()| d.nested(|d| nest(d, rng, labels, depth - 1)));
                d.run(Op::If {
                    condition,
                    then,
                    otherwise,
                });
            }
            kind => {
                let op = if kind == 5 { Op::Block } else { Op::Loop };
                d.labelled(op, |d, label| {
                    nest(d, rng, &[labels, &[label]].concat(), depth - 1)
                });
            }
        }
    }
    match (rng.u32(0..40), rng.choice(labels)) {
        (0, _) => d.run(Op::Return),
        (1..18, Some(&label)) => d.run(Op::Break(label)),
        _ => {}
    }
}

pub(crate) fn mark(d: &mut Draft) {
    let number = d.int(d.0.values.len() as u32);
    d.run(Op::Report(number));
}

pub(crate) fn toss(d: &mut Draft) -> Value {
    let yes = d.constant(Type::Bool, 1);
    d.value(Type::Bool, Op::Any(yes))
}

/// Runs a nest, tossing a coin for each `Any`, and lists what it reports.
pub(crate) struct Interpreter<'a> {
    kernel: &'a Kernel,
    coin: Rng,
    /// A toss comes out true once in this many.
    odds: u64,
    values: Vec<Option<u64>>,
    vars: Vec<Option<u64>>,
    trips: u32,
    reports: Vec<u64>,
}

impl Interpreter<'_> {
    pub(crate) fn run(kernel: &Kernel, seed: u64, odds: u64) -> Vec<u64> {
        let values = kernel.values.iter().map(|info| info.constant).collect();
        let vars = vec![None; kernel.vars.len()];
        let mut this = Interpreter {
            kernel,
            coin: Rng::with_seed(seed),
            odds,
            values,
            vars,
            trips: 0,
            reports: Vec::new(),
        };
        let _ = this.block(&this.kernel.body);
        this.reports
    }

    /// The error is the label that control leaves by, or `None` when the run is over.
    fn block(&mut self, block: &[Inst]) -> Result<(), Option<Label>> {
        for inst in block {
            let get = |value: &Value| {
                self.values[value.index()].expect("a flag is set before it is read")
            };
            let outcome = match &inst.op {
                Op::Any(_) | Op::Get { .. } => {
                    self.values[inst.result.unwrap().index()] = match inst.op {
                        Op::Get { var, .. } => self.vars[var.index()],
                        _ => Some(u64::from(self.coin.u64(..self.odds) == 0)),
                    };
                    continue;
                }
                Op::Unary(Unary::Not, x) => {
                    self.values[inst.result.unwrap().index()] = Some(get(x) ^ 1);
                    continue;
                }
                Op::Compare(Compare::Eq, x, y) => {
                    self.values[inst.result.unwrap().index()] = Some(u64::from(get(x) == get(y)));
                    continue;
                }
                Op::Set { var, value, .. } => {
                    self.vars[var.index()] = Some(get(value));
                    continue;
                }
                Op::Report(number) => {
                    self.reports.push(get(number));
                    continue;
                }
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => self.block(if get(condition) == 1 { then } else { otherwise }),
                Op::Block(_, body) => self.block(body),
                Op::Loop(_, body) => std::iter::repeat(()).try_for_each(|()| {
                    self.trips += 1;
                    if self.trips > 100 {
                        Err(None)
                    } else {
                        self.block(body)
                    }
                }),
                Op::Break(label) => Err(Some(*label)),
                _ => Err(None),
            };
            if !matches!(inst.op, Op::Block(label, _) | Op::Loop(label, _) if outcome == Err(Some(label)))
            {
                outcome?;
            }
        }
        Ok(())
    }
}
