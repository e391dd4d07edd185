//! Cuts a block into a row of shallow pieces. A variable, `next`, names the piece that an
//! invocation runs next.
//!
//! ```text
//! if a {                      block 'p {
//!     one                         if a { one; next = END; break 'p }
//! } else if b {                   if b { next = OUT; break 'p }
//!     return                      next = 1
//! } else if c {               }
//!     two                     if next == 1 { block 'q {
//! } else {                        if c { two; next = END; break 'q }
//!     three                       three; next = END
//! }                           } }
//!                             if next == OUT { return }
//! ```
//!
//! Pieces are in program order and every jump is forwards, so each runs at most once. Invocations
//! that parted meet again in the piece that follows their construct, as they did at its end.
//!
//! The result uses values outside the pieces that define them, which [`carry`](super::carry) mends.

use rustc_hash::{FxHashMap, FxHashSet};

use super::depth::{self, Exit};
use crate::ir::{Block, Compare, Inst, Kernel, Label, Location, Op, Type, Unary, Value, Var};

/// A construct of at most this depth goes into a piece whole.
const SHALLOW: usize = 6;

/// A piece ends once its exits have made what follows this much deeper.
const MOST_SINKS: usize = 8;

/// The constant that `next` holds on the way to some piece.
#[derive(Clone, Copy)]
struct Point(Value);

struct Piece {
    /// `None` for the first, which all invocations run.
    start: Option<Point>,
    label: Label,
    code: Block,
    sinks: usize,
}

struct Cutter<'a> {
    kernel: &'a mut Kernel,
    next: Var,
    /// The index of a plain variable.
    zero: Value,
    points: u64,
    /// The pieces that have ended.
    row: Block,
    /// The one that is being filled, unless control cannot get here.
    piece: Option<Piece>,
    /// Where each exit that leaves its piece goes.
    targets: FxHashMap<Exit, Point>,
    /// Those of them that leave the whole block.
    outward: Vec<Exit>,
    /// The labels of the constructs that stay whole.
    kept: FxHashSet<Label>,
    at: Location,
}

pub fn run(kernel: &mut Kernel, block: Block) -> Block {
    let mut cutter = Cutter {
        next: kernel.add_var(Type::I32, 1),
        zero: kernel.add_value(Type::I32, Some(0)),
        kernel,
        points: 0,
        row: Vec::new(),
        piece: None,
        targets: FxHashMap::default(),
        outward: Vec::new(),
        kept: FxHashSet::default(),
        at: block.first().map_or(Location::NONE, |inst| inst.at),
    };
    cutter.begin(None);
    cutter.block(block);
    let end = cutter.point();
    cutter.jump(end);
    for exit in std::mem::take(&mut cutter.outward) {
        let leave = vec![cutter.statement(exit.op())];
        cutter.when_at(cutter.targets[&exit], leave);
    }
    cutter.row
}

impl Cutter<'_> {
    fn statement(&self, op: Op) -> Inst {
        Inst {
            result: None,
            op,
            at: self.at,
        }
    }

    fn expression(&mut self, ty: Type, op: Op) -> (Value, Inst) {
        let result = self.kernel.add_value(ty, None);
        (
            result,
            Inst {
                result: Some(result),
                op,
                at: self.at,
            },
        )
    }

    fn point(&mut self) -> Point {
        self.points += 1;
        Point(self.kernel.add_value(Type::I32, Some(self.points)))
    }

    fn aim(&self, point: Point) -> Inst {
        self.statement(Op::Set {
            var: self.next,
            index: self.zero,
            value: point.0,
        })
    }

    /// Adds code to the row, for the invocations that are on their way to `point`.
    fn when_at(&mut self, point: Point, then: Block) {
        let (next, get) = self.expression(
            Type::I32,
            Op::Get {
                var: self.next,
                index: self.zero,
            },
        );
        let (condition, compare) =
            self.expression(Type::Bool, Op::Compare(Compare::Eq, next, point.0));
        let branch = self.statement(Op::If {
            condition,
            then,
            otherwise: Vec::new(),
        });
        self.row.extend([get, compare, branch]);
    }

    fn begin(&mut self, start: Option<Point>) {
        self.piece = Some(Piece {
            start,
            label: self.kernel.add_label(),
            code: Vec::new(),
            sinks: 0,
        });
    }

    /// Ends the current piece, whose invocations go on at `point`.
    fn jump(&mut self, point: Point) {
        let Some(mut piece) = self.piece.take() else {
            return;
        };
        piece.code.push(self.aim(point));
        if piece.sinks > 0 {
            piece.code = vec![self.statement(Op::Block(piece.label, piece.code))];
        }
        match piece.start {
            Some(start) => self.when_at(start, piece.code),
            None => self.row.extend(piece.code),
        }
    }

    /// Goes on in a new piece, which others can jump to as well.
    fn join(&mut self, point: Point) {
        self.jump(point);
        self.begin(Some(point));
    }

    fn target(&mut self, exit: Exit) -> Point {
        if !self.targets.contains_key(&exit) {
            let point = self.point();
            self.targets.insert(exit, point);
            self.outward.push(exit);
        }
        self.targets[&exit]
    }

    fn block(&mut self, block: Block) {
        for inst in block {
            self.at = inst.at;
            if let Some(exit) = Exit::of(&inst.op) {
                let point = self.target(exit);
                return self.jump(point);
            }
            let is_shallow = depth::within(std::slice::from_ref(&inst), SHALLOW).is_some();
            match inst.op {
                _ if is_shallow => self.keep(inst),
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => self.branch(condition, then, otherwise),
                Op::Block(label, body) => {
                    let end = self.point();
                    self.targets.insert(Exit::Break(label), end);
                    self.block(body);
                    self.join(end);
                }
                _ => {
                    // A deep loop cannot be cut. It can start with no exits above it.
                    self.cut_past(0);
                    self.keep(inst);
                }
            }
        }
    }

    /// Takes an `if` apart. One arm follows in line, and the other is jumped to, unless it is
    /// shallow.
    fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let is_shallow = |arm: &Block| depth::within(arm, SHALLOW).is_some();
        let (condition, aside, in_line) = if is_shallow(&otherwise) {
            let (opposite, not) = self.expression(Type::Bool, Op::Unary(Unary::Not, condition));
            self.keep(not);
            (opposite, otherwise, then)
        } else {
            (condition, then, otherwise)
        };
        // A label of its own lets the arm's end be redirected like any other exit.
        let label = self.kernel.add_label();
        let point = self.point();
        self.targets.insert(Exit::Break(label), point);
        let leave = self.statement(Op::Break(label));
        if is_shallow(&aside) {
            let mut then = aside;
            if !then.last().is_some_and(|last| last.op.is_terminator()) {
                then.push(leave);
            }
            self.keep(self.statement(Op::If {
                condition,
                then,
                otherwise: Vec::new(),
            }));
            self.block(in_line);
            self.meet(point);
        } else {
            self.keep(self.statement(Op::If {
                condition,
                then: vec![leave],
                otherwise: Vec::new(),
            }));
            self.block(in_line);
            let end = self.point();
            self.jump(end);
            self.begin(Some(point));
            self.block(aside);
            self.meet(end);
        }
    }

    /// Like [`Cutter::join`]. The ends of a chain of `else if`s are all one place, which needs only
    /// one piece.
    fn meet(&mut self, point: Point) {
        match self.piece {
            Some(Piece {
                start: Some(start),
                ref code,
                ..
            }) if code.is_empty() => {
                self.kernel.values[point.0.index()] = self.kernel.values[start.0.index()];
            }
            _ => self.join(point),
        }
    }

    fn cut_past(&mut self, sinks: usize) {
        if self.piece.as_ref().is_some_and(|piece| piece.sinks > sinks) {
            let point = self.point();
            self.join(point);
        }
    }

    /// Adds an instruction to the current piece, whole.
    fn keep(&mut self, mut inst: Inst) {
        self.cut_past(MOST_SINKS - 1);
        let Some(label) = self.piece.as_ref().map(|piece| piece.label) else {
            return;
        };
        self.redirect(&mut inst, label);
        let sinks = depth::of(std::slice::from_ref(&inst)).sinks;
        if let Some(piece) = &mut self.piece {
            piece.sinks += sinks;
            piece.code.push(inst);
        }
    }

    /// Turns each exit that leaves an instruction into a jump from the piece with this label.
    fn redirect(&mut self, inst: &mut Inst, piece: Label) {
        if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
            self.kept.insert(label);
        }
        for block in inst.op.blocks_mut() {
            block
                .iter_mut()
                .for_each(|nested| self.redirect(nested, piece));
            let is_inner =
                |exit: &Exit| matches!(exit, Exit::Break(label) if self.kept.contains(label));
            if let Some(exit) = block
                .last()
                .and_then(|last| Exit::of(&last.op))
                .filter(|exit| !is_inner(exit))
            {
                let point = self.target(exit);
                block.pop();
                block.extend([self.aim(point), self.statement(Op::Break(piece))]);
            }
        }
    }
}
