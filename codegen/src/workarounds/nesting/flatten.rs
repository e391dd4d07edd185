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
const MOST_DEPTH_AFTER: usize = 8;

/// The constant that `next` holds on the way to some piece.
#[derive(Clone, Copy)]
struct Point(Value);

struct Piece {
    /// `None` for the first, which all invocations run.
    start: Option<Point>,
    /// A `break` to this leaves the piece.
    label: Label,
    code: Block,
    /// How much deeper its exits have made the code that is added next.
    depth_after: usize,
}

struct Cutter<'a> {
    kernel: &'a mut Kernel,
    /// Holds the [`Point`] that an invocation is on its way to.
    next: Var,
    /// The index of a plain variable.
    zero: Value,
    /// The number of points so far.
    points: u64,
    /// The pieces that have ended.
    row: Block,
    /// The one that is being filled, unless control cannot get here.
    piece: Option<Piece>,
    /// Where each exit that leaves its piece goes.
    destinations: FxHashMap<Exit, Point>,
    /// Those of them that leave the whole block.
    outward: Vec<Exit>,
    /// The labels of the constructs that stay whole.
    kept: FxHashSet<Label>,
    /// The source position that new instructions get.
    at: Location,
}

/// Gives the row of pieces that does what `block` does.
pub fn run(kernel: &mut Kernel, block: Block) -> Block {
    let mut cutter = Cutter {
        next: kernel.add_var(Type::I32, 1),
        zero: kernel.add_value(Type::I32, Some(0)),
        kernel,
        points: 0,
        row: Vec::new(),
        piece: None,
        destinations: FxHashMap::default(),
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
        cutter.when_at(cutter.destinations[&exit], leave);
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

    /// A new instruction, and its result.
    fn expression(&mut self, ty: Type, op: Op) -> (Value, Inst) {
        let result = self.kernel.add_value(ty, None);
        let inst = Inst {
            result: Some(result),
            op,
            at: self.at,
        };
        (result, inst)
    }

    /// An `if` with no `else`.
    fn when(&self, condition: Value, then: Block) -> Inst {
        self.statement(Op::If {
            condition,
            then,
            otherwise: Vec::new(),
        })
    }

    fn point(&mut self) -> Point {
        self.points += 1;
        Point(self.kernel.add_value(Type::I32, Some(self.points)))
    }

    fn set_next(&self, point: Point) -> Inst {
        self.statement(Op::Set {
            var: self.next,
            index: self.zero,
            value: point.0,
        })
    }

    /// Adds code to the row, for the invocations that are on their way to `point`.
    fn when_at(&mut self, point: Point, then: Block) {
        let var = self.next;
        let index = self.zero;
        let (next, get) = self.expression(Type::I32, Op::Get { var, index });
        let (condition, compare) =
            self.expression(Type::Bool, Op::Compare(Compare::Eq, next, point.0));
        let branch = self.when(condition, then);
        self.row.extend([get, compare, branch]);
    }

    fn begin(&mut self, start: Option<Point>) {
        self.piece = Some(Piece {
            start,
            label: self.kernel.add_label(),
            code: Vec::new(),
            depth_after: 0,
        });
    }

    /// Ends the current piece, whose invocations go on at `point`.
    fn jump(&mut self, point: Point) {
        let Some(mut piece) = self.piece.take() else {
            return;
        };
        piece.code.push(self.set_next(point));
        if piece.depth_after > 0 {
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

    /// Where an exit goes. One that is not known yet leaves the whole block.
    fn destination(&mut self, exit: Exit) -> Point {
        if !self.destinations.contains_key(&exit) {
            let point = self.point();
            self.destinations.insert(exit, point);
            self.outward.push(exit);
        }
        self.destinations[&exit]
    }

    /// Adds the code of a block, and takes apart the constructs in it that are deep.
    fn block(&mut self, block: Block) {
        for inst in block {
            self.at = inst.at;
            if let Some(exit) = Exit::of(&inst.op) {
                let point = self.destination(exit);
                return self.jump(point);
            }
            let is_shallow = depth::is_within(std::slice::from_ref(&inst), SHALLOW);
            match inst.op {
                _ if is_shallow => self.keep(inst),
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => self.branch(condition, then, otherwise),
                Op::Block(label, body) => {
                    let end = self.point();
                    self.destinations.insert(Exit::Break(label), end);
                    self.block(body);
                    self.join(end);
                }
                _ => {
                    // A deep loop cannot be cut. It can start with no exits above it.
                    self.cut_if_deeper(0);
                    self.keep(inst);
                }
            }
        }
    }

    /// Takes an `if` apart. One arm follows in line, and the other is jumped to, unless it is
    /// shallow.
    fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let is_shallow = |arm: &Block| depth::is_within(arm, SHALLOW);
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
        self.destinations.insert(Exit::Break(label), point);
        let leave = self.statement(Op::Break(label));
        if is_shallow(&aside) {
            let mut then = aside;
            if !then.last().is_some_and(|last| last.op.is_terminator()) {
                then.push(leave);
            }
            self.keep(self.when(condition, then));
            self.block(in_line);
            self.meet(point);
        } else {
            self.keep(self.when(condition, vec![leave]));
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
        if let Some(piece) = &self.piece
            && let Some(start) = piece.start
            && piece.code.is_empty()
        {
            // The jumps to `point` have been written, so it is its constant that changes.
            self.kernel.values[point.0.index()] = self.kernel.values[start.0.index()];
        } else {
            self.join(point);
        }
    }

    /// Goes on in a new piece if the current one's exits add more than `most` levels.
    fn cut_if_deeper(&mut self, most: usize) {
        if self
            .piece
            .as_ref()
            .is_some_and(|piece| piece.depth_after > most)
        {
            let point = self.point();
            self.join(point);
        }
    }

    /// Adds an instruction to the current piece, whole.
    fn keep(&mut self, mut inst: Inst) {
        self.cut_if_deeper(MOST_DEPTH_AFTER - 1);
        let Some(label) = self.piece.as_ref().map(|piece| piece.label) else {
            return;
        };
        self.redirect(&mut inst, label);
        let depth_after = depth::of(std::slice::from_ref(&inst)).depth_after;
        if let Some(piece) = &mut self.piece {
            piece.depth_after += depth_after;
            piece.code.push(inst);
        }
    }

    /// Turns each exit that leaves an instruction into a jump from the piece with this label.
    fn redirect(&mut self, inst: &mut Inst, piece: Label) {
        if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
            self.kept.insert(label);
        }
        for block in inst.op.blocks_mut() {
            for nested in block.iter_mut() {
                self.redirect(nested, piece);
            }
            let Some(exit) = block.last().and_then(|last| Exit::of(&last.op)) else {
                continue;
            };
            let stays_inside = matches!(exit, Exit::Break(label) if self.kept.contains(&label));
            if !stays_inside {
                let point = self.destination(exit);
                block.pop();
                block.extend([self.set_next(point), self.statement(Op::Break(piece))]);
            }
        }
    }
}
