//! Rewrites labelled exits to the ones that SPIR-V's structured control flow has.
//!
//! Afterwards every `break` leaves the innermost block or loop. The exception is a block that is a
//! loop's whole body: the two count as one construct, and a `break` to the block is the loop's
//! `continue`.
//!
//! [`Merger`] first removes the exits and blocks that need no code. [`Router`] then makes each exit
//! that still crosses a construct set a flag, which is tested where that construct ends, so that
//! invocations meet there.

use crate::ir::{Block, Inst, Kernel, Label, Location, Op, Type, Value, Var};

pub(super) fn lower(kernel: &mut Kernel) {
    let labels = kernel.labels as usize;
    let body = std::mem::take(&mut kernel.body);
    let body = Merger {
        ends: vec![End::default(); labels],
        kernel,
    }
    .block(body, None);

    let [zero, no, yes] = [(Type::I32, 0), (Type::Bool, 0), (Type::Bool, 1)]
        .map(|(t, b)| kernel.add_value(t, Some(b)));
    let flags = vec![None; kernel.labels as usize];
    kernel.body = Router {
        kernel,
        constructs: Vec::new(),
        flags,
        zero,
        no,
        yes,
    }
    .block(body);
}

/// The label that continues a loop, and the code of its body.
pub(super) fn loop_parts(body: &[Inst]) -> (Option<Label>, &[Inst]) {
    match body {
        [
            Inst {
                op: Op::Block(next, body),
                ..
            },
        ] => (Some(*next), body),
        _ => (None, body),
    }
}

fn statement(op: Op, at: Location) -> Inst {
    Inst {
        result: None,
        op,
        at,
    }
}

/// What is known of the place that a label leads to.
#[derive(Clone, Copy, Default)]
struct End {
    /// For a block: the enclosing label that ends at the same place.
    same_as: Option<Label>,
    /// The loop that is being walked, if it ends at the same place.
    nearer: Option<Label>,
    used: bool,
}

struct Merger<'a> {
    kernel: &'a mut Kernel,
    ends: Vec<End>,
}

impl Merger<'_> {
    /// `tail` is the label to whose end control goes when it runs off the block.
    fn block(&mut self, block: Block, tail: Option<Label>) -> Block {
        let mut out = Vec::with_capacity(block.len());
        self.append(block, tail, &mut out);
        out
    }

    fn append(&mut self, block: Block, tail: Option<Label>, out: &mut Block) {
        let count = block.len();
        for (position, mut inst) in block.into_iter().enumerate() {
            let tail = tail.filter(|_| position + 1 == count);
            inst.op = match inst.op {
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => Op::If {
                    condition,
                    then: self.block(then, tail),
                    otherwise: self.block(otherwise, tail),
                },
                Op::Block(label, body) => {
                    let start = out.len();
                    self.ends[label.index()].same_as = tail;
                    self.append(body, tail.or(Some(label)), out);
                    if self.ends[label.index()].used {
                        Op::Block(label, out.split_off(start))
                    } else if matches!(
                        out.last(),
                        Some(Inst {
                            op: Op::Break(_) | Op::Return,
                            ..
                        })
                    ) {
                        return;
                    } else {
                        continue;
                    }
                }
                Op::Loop(label, body) => {
                    Op::Loop(label, self.loop_body(label, body, tail, inst.at))
                }
                Op::Break(label) => {
                    let label = self.ends[label.index()].same_as.unwrap_or(label);
                    if tail == Some(label) {
                        return;
                    }
                    let label = self.ends[label.index()].nearer.unwrap_or(label);
                    self.ends[label.index()].used = true;
                    Op::Break(label)
                }
                op => op,
            };
            out.push(inst);
        }
    }

    fn loop_body(&mut self, label: Label, body: Block, tail: Option<Label>, at: Location) -> Block {
        let next = self.kernel.add_label();
        self.ends.push(End::default());
        tail.inspect(|tail| self.ends[tail.index()].nearer = Some(label));
        let body = self.block(body, Some(next));
        tail.inspect(|tail| self.ends[tail.index()].nearer = None);
        if self.ends[next.index()].used {
            vec![statement(Op::Block(next, body), at)]
        } else {
            body
        }
    }
}

/// A block or a loop around the code that is being walked.
struct Construct {
    label: Label,
    next: Option<Label>,
    /// The labels further out that code inside it breaks to.
    crossed_by: Vec<Label>,
}

struct Router<'a> {
    kernel: &'a mut Kernel,
    constructs: Vec<Construct>,
    /// For each label, the variable that says an invocation is on its way there.
    flags: Vec<Option<Var>>,
    zero: Value,
    no: Value,
    yes: Value,
}

impl Router<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut out = Vec::with_capacity(block.len());
        for mut inst in block {
            let at = inst.at;
            match &mut inst.op {
                Op::Block(label, _) => self.construct(*label, None, inst, &mut out),
                Op::Loop(label, body) => self.construct(*label, loop_parts(body).0, inst, &mut out),
                &mut Op::Break(target) => {
                    let step = self.step(target);
                    if step != target {
                        out.push(self.set_flag(target, self.yes, at));
                    }
                    out.push(statement(Op::Break(step), at));
                }
                op => {
                    op.blocks_mut()
                        .for_each(|block| *block = self.block(std::mem::take(block)));
                    out.push(inst);
                }
            }
        }
        out
    }

    fn construct(&mut self, label: Label, next: Option<Label>, mut inst: Inst, out: &mut Block) {
        self.constructs.push(Construct {
            label,
            next,
            crossed_by: Vec::new(),
        });
        for mut body in inst.op.blocks_mut() {
            if next.is_some() {
                body = body[0]
                    .op
                    .blocks_mut()
                    .next()
                    .expect("the label that continues a loop is a block's");
            }
            *body = self.block(std::mem::take(body));
        }
        let crossed_by = self
            .constructs
            .pop()
            .map_or(Vec::new(), |construct| construct.crossed_by);

        let at = inst.at;
        let mut tests = Vec::new();
        for target in crossed_by {
            let step = self.step(target);
            // A flag is cleared just outside the last construct that it crosses, so no other loop
            // carries it.
            if step == target {
                out.push(self.set_flag(target, self.no, at));
            }
            let condition = self.kernel.add_value(Type::Bool, None);
            tests.push(Inst {
                result: Some(condition),
                op: Op::Get {
                    var: self.flag(target),
                    index: self.zero,
                },
                at,
            });
            let then = vec![statement(Op::Break(step), at)];
            tests.push(statement(
                Op::If {
                    condition,
                    then,
                    otherwise: Vec::new(),
                },
                at,
            ));
        }
        out.push(inst);
        out.append(&mut tests);
    }

    /// The label to break to on the way to `target`.
    fn step(&mut self, target: Label) -> Label {
        let innermost = self
            .constructs
            .last_mut()
            .expect("a break is inside its label");
        if innermost.label == target || innermost.next == Some(target) {
            return target;
        }
        if !innermost.crossed_by.contains(&target) {
            innermost.crossed_by.push(target);
        }
        innermost.label
    }

    fn flag(&mut self, target: Label) -> Var {
        *self.flags[target.index()].get_or_insert_with(|| self.kernel.add_var(Type::Bool, 1))
    }

    fn set_flag(&mut self, target: Label, value: Value, at: Location) -> Inst {
        statement(
            Op::Set {
                var: self.flag(target),
                index: self.zero,
                value,
            },
            at,
        )
    }
}
