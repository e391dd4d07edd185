//! Control flow: random nests keep their behaviour and validate, and the usual shapes cost no flags.

use fastrand::Rng;
use spirl_trace::Target;

use super::{checked, lines};
use crate::ir::tests::Draft;
use crate::ir::{Inst, Kernel, Label, Op, Type, Value, verify};
use crate::spirv::exits;

/// Fills a block with constructs, exits and numbered `Report`s. Every condition is the result of an `Any`.
fn nest(d: &mut Draft, rng: &mut Rng, labels: &[Label], depth: u32) {
    for _ in 0..rng.u32(0..4) {
        match if depth == 0 { 0 } else { rng.u32(0..7) } {
            0 | 1 => mark(d),
            2..=4 => {
                let condition = toss(d);
                let [then, otherwise] = [(); 2].map(|()| d.nested(|d| nest(d, rng, labels, depth - 1)));
                d.run(Op::If { condition, then, otherwise });
            }
            kind => {
                let op = if kind == 5 { Op::Block } else { Op::Loop };
                d.labelled(op, |d, label| nest(d, rng, &[labels, &[label]].concat(), depth - 1));
            }
        }
    }
    match (rng.u32(0..40), rng.choice(labels)) {
        (0, _) => d.run(Op::Return),
        (1..18, Some(&label)) => d.run(Op::Break(label)),
        _ => {}
    }
}

fn mark(d: &mut Draft) {
    let number = d.int(d.0.values.len() as u32);
    d.run(Op::Report(number));
}

fn toss(d: &mut Draft) -> Value {
    let yes = d.constant(Type::Bool, 1);
    d.value(Type::Bool, Op::Any(yes))
}

/// Runs a nest, tossing a coin for each `Any`, and lists what it reports.
struct Interpreter<'a> {
    kernel: &'a Kernel,
    coin: Rng,
    values: Vec<Option<u64>>,
    vars: Vec<Option<u64>>,
    trips: u32,
    reports: Vec<u64>,
}

impl Interpreter<'_> {
    fn run(kernel: &Kernel, seed: u64) -> Vec<u64> {
        let (values, vars) = (kernel.values.iter().map(|info| info.constant).collect(), vec![None; kernel.vars.len()]);
        let mut this = Interpreter { kernel, coin: Rng::with_seed(seed), values, vars, trips: 0, reports: Vec::new() };
        let _ = this.block(&this.kernel.body);
        this.reports
    }

    /// The error is the label that control leaves by, or `None` when the run is over.
    fn block(&mut self, block: &[Inst]) -> Result<(), Option<Label>> {
        for inst in block {
            let get = |value: &Value| self.values[value.index()].expect("a flag is set before it is read");
            let outcome = match &inst.op {
                Op::Any(_) | Op::Get { .. } => {
                    self.values[inst.result.unwrap().index()] = match inst.op {
                        Op::Get { var, .. } => self.vars[var.index()],
                        _ => Some(self.coin.u64(0..2)),
                    };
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
                Op::If { condition, then, otherwise } => self.block(if get(condition) == 1 { then } else { otherwise }),
                Op::Block(_, body) => self.block(body),
                Op::Loop(_, body) => std::iter::repeat(()).try_for_each(|()| {
                    self.trips += 1;
                    if self.trips > 100 { Err(None) } else { self.block(body) }
                }),
                Op::Break(label) => Err(Some(*label)),
                _ => Err(None),
            };
            if !matches!(inst.op, Op::Block(label, _) | Op::Loop(label, _) if outcome == Err(Some(label))) {
                outcome?;
            }
        }
        Ok(())
    }
}

#[test]
fn random_nests_keep_their_behaviour_and_validate() {
    let mut flagged = 0;
    for seed in 0..1500 {
        let mut d = Draft::new();
        d.labelled(Op::Block, |d, label| nest(d, &mut Rng::with_seed(seed), &[label], 5));
        mark(&mut d);
        let mut lowered = d.0.clone();
        exits::lower(&mut lowered);
        assert_eq!(verify(&lowered), Ok(()), "seed {seed}");
        flagged += u32::from(!lowered.vars.is_empty());
        for coin in 0..12 {
            assert_eq!(Interpreter::run(&d.0, coin), Interpreter::run(&lowered, coin), "{}{lowered}", d.0);
        }
        if seed < 200 {
            checked(&d.0, &Target::vulkan());
        }
    }
    assert!(flagged > 300, "only {flagged} nests had an exit that crosses a construct");
}

#[test]
fn break_continue_and_return_from_a_loop_are_plain_branches() {
    let mut d = Draft::new();
    d.labelled(Op::Block, |d, function| {
        d.labelled(Op::Loop, |d, end| {
            let done = toss(d);
            d.when(done, |d| d.run(Op::Break(end)));
            d.labelled(Op::Block, |d, next| {
                for label in [next, end, function] {
                    let condition = toss(d);
                    d.when(condition, |d| d.run(Op::Break(label)));
                }
                mark(d);
            });
        });
    });
    mark(&mut d);
    let text = checked(&d.0, &Target::vulkan());
    let counts = ["OpBranchConditional", "OpSelectionMerge", "OpStore"].map(|code| lines(&text, &[code]));
    assert_eq!(counts, [4, 0, 0], "{text}");
}
