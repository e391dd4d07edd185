//! Rewrites labelled exits to the ones that SPIR-V's structured control flow has.
//!
//! The IR may `break` to any enclosing label, and SPIR-V only out of the innermost block or loop.
//! The exception is a block that is a loop's whole body: the two count as one construct, and a
//! `break` to the block is the loop's `continue`.
//!
//! [`Merger`] first removes the exits and blocks that need no code. [`Router`] then makes each exit
//! that still crosses a construct set a flag, which is tested where that construct ends, so that
//! invocations meet there:
//!
//! ```text
//! block 'outer {                  block 'outer {
//!                                   flag = false
//!   loop 'inner {                   loop 'inner {
//!     if a { break 'outer }   =>      if a { flag = true; break 'inner }
//!     if b { break 'inner }           if b { break 'inner }
//!   }                               }
//!                                   if flag { break 'outer }
//!   rest                            rest
//! }                               }
//! ```
//!
//! Without `rest`, both labels would end at the same place, and no flag would be needed.

use std::mem::take;

use crate::ir::{Block, Inst, Kernel, Label, Location, Op, Type, Value, Var};

/// A copy of a kernel in which every `break` leaves the innermost construct, or continues it.
pub(super) fn lowered(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let body = take(&mut kernel.body);
    let mut merger = Merger {
        ends: vec![End::default(); kernel.labels as usize],
        kernel: &mut kernel,
    };
    let body = merger.block(body, None);

    let mut router = Router {
        constructs: Vec::new(),
        flags: vec![None; kernel.labels as usize],
        zero: kernel.add_value(Type::I32, Some(0)),
        lowered_flag: kernel.add_value(Type::Bool, Some(0)),
        raised_flag: kernel.add_value(Type::Bool, Some(1)),
        kernel: &mut kernel,
    };
    kernel.body = router.block(body);
    kernel
}

/// The body of a loop, taken apart.
pub(super) struct LoopParts<'a> {
    /// The label that continues the loop, if the body is one block.
    pub next_trip: Option<Label>,
    pub code: &'a [Inst],
}

impl<'a> LoopParts<'a> {
    pub fn of(body: &'a [Inst]) -> Self {
        match body {
            [inst] if let Op::Block(label, code) = &inst.op => Self {
                next_trip: Some(*label),
                code,
            },
            code => Self {
                next_trip: None,
                code,
            },
        }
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
    /// Whether any `break` that is left names it.
    is_used: bool,
}

/// Of the labels that end at one place, keeps the one that costs least to break to.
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
            let tail = if position + 1 == count { tail } else { None };
            match &mut inst.op {
                Op::If {
                    then, otherwise, ..
                } => {
                    *then = self.block(take(then), tail);
                    *otherwise = self.block(take(otherwise), tail);
                }
                Op::Block(label, body) => {
                    // The body goes in line, and is taken back only if something breaks to it.
                    let start = out.len();
                    self.ends[label.index()].same_as = tail;
                    self.append(take(body), tail.or(Some(*label)), out);
                    if self.ends[label.index()].is_used {
                        *body = out.split_off(start);
                    } else if out.last().is_some_and(|last| last.op.is_terminator()) {
                        return;
                    } else {
                        continue;
                    }
                }
                Op::Loop(label, body) => *body = self.loop_body(*label, take(body), tail, inst.at),
                Op::Break(label) => {
                    let outermost = self.ends[label.index()].same_as.unwrap_or(*label);
                    // Control gets there anyway.
                    if tail == Some(outermost) {
                        return;
                    }
                    *label = self.ends[outermost.index()].nearer.unwrap_or(outermost);
                    self.ends[label.index()].is_used = true;
                }
                _ => {}
            }
            out.push(inst);
        }
    }

    /// Gives the end of a loop's body a label, to which the blocks that end there are merged.
    fn loop_body(&mut self, label: Label, body: Block, tail: Option<Label>, at: Location) -> Block {
        let next_trip = self.kernel.add_label();
        self.ends.push(End::default());
        if let Some(tail) = tail {
            self.ends[tail.index()].nearer = Some(label);
        }
        let body = self.block(body, Some(next_trip));
        if let Some(tail) = tail {
            self.ends[tail.index()].nearer = None;
        }
        if self.ends[next_trip.index()].is_used {
            vec![statement(Op::Block(next_trip, body), at)]
        } else {
            body
        }
    }
}

/// A block or a loop around the code that is being walked.
struct Construct {
    label: Label,
    /// See [`LoopParts`].
    next_trip: Option<Label>,
    /// The labels further out that code inside it breaks to.
    crossed_by: Vec<Label>,
}

/// Takes an exit out through one construct at a time.
struct Router<'a> {
    kernel: &'a mut Kernel,
    /// From the outermost inwards.
    constructs: Vec<Construct>,
    /// For each label, the variable that says an invocation is on its way there.
    flags: Vec<Option<Var>>,
    /// The index of a plain variable.
    zero: Value,
    /// The constants `false` and `true`.
    lowered_flag: Value,
    raised_flag: Value,
}

impl Router<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut out = Vec::with_capacity(block.len());
        for mut inst in block {
            let at = inst.at;
            match &mut inst.op {
                Op::Block(label, body) => {
                    let crossed_by = self.construct(*label, None, body);
                    self.add_with_tests(inst, crossed_by, &mut out);
                }
                Op::Loop(label, body) => {
                    let crossed_by = match &mut body[..] {
                        [
                            Inst {
                                op: Op::Block(next_trip, code),
                                ..
                            },
                        ] => self.construct(*label, Some(*next_trip), code),
                        _ => self.construct(*label, None, body),
                    };
                    self.add_with_tests(inst, crossed_by, &mut out);
                }
                &mut Op::Break(destination) => {
                    let step = self.step_towards(destination);
                    if step != destination {
                        out.push(self.set_flag(destination, self.raised_flag, at));
                    }
                    out.push(statement(Op::Break(step), at));
                }
                op => {
                    for arm in op.blocks_mut() {
                        *arm = self.block(take(arm));
                    }
                    out.push(inst);
                }
            }
        }
        out
    }

    /// Routes the code of a construct, and gives the labels outside it that this breaks to.
    fn construct(
        &mut self,
        label: Label,
        next_trip: Option<Label>,
        code: &mut Block,
    ) -> Vec<Label> {
        self.constructs.push(Construct {
            label,
            next_trip,
            crossed_by: Vec::new(),
        });
        *code = self.block(take(code));
        let construct = self.constructs.pop().expect("it was pushed above");
        construct.crossed_by
    }

    /// Adds a construct, and after it a test of the flag of each exit that crosses it.
    fn add_with_tests(&mut self, construct: Inst, crossed_by: Vec<Label>, out: &mut Block) {
        let at = construct.at;
        let mut tests = Vec::new();
        for destination in crossed_by {
            let step = self.step_towards(destination);
            // A flag is cleared just outside the last construct that it crosses, so no other loop
            // carries it.
            if step == destination {
                out.push(self.set_flag(destination, self.lowered_flag, at));
            }
            let condition = self.kernel.add_value(Type::Bool, None);
            let get = Op::Get {
                var: self.flag(destination),
                index: self.zero,
            };
            tests.push(Inst {
                result: Some(condition),
                op: get,
                at,
            });
            let test = Op::If {
                condition,
                then: vec![statement(Op::Break(step), at)],
                otherwise: Vec::new(),
            };
            tests.push(statement(test, at));
        }
        out.push(construct);
        out.append(&mut tests);
    }

    /// The label to break to on the way to `destination`.
    fn step_towards(&mut self, destination: Label) -> Label {
        let innermost = self.constructs.last_mut();
        let innermost = innermost.expect("a break is inside its label");
        if innermost.label == destination || innermost.next_trip == Some(destination) {
            return destination;
        }
        if !innermost.crossed_by.contains(&destination) {
            innermost.crossed_by.push(destination);
        }
        innermost.label
    }

    fn flag(&mut self, destination: Label) -> Var {
        *self.flags[destination.index()].get_or_insert_with(|| self.kernel.add_var(Type::Bool, 1))
    }

    fn set_flag(&mut self, destination: Label, value: Value, at: Location) -> Inst {
        let var = self.flag(destination);
        let index = self.zero;
        statement(Op::Set { var, index, value }, at)
    }
}
