//! How deep control flow can become in a driver that nests the code after each early exit.
//!
//! ```text
//! if a { return }      1
//! if b { return }      2    it ends up in the `else` of the first
//! block 'l {           3
//!     if c { break 'l }    4
//!     if d { store }       5
//! }
//! if e { store }       3    the `break` went no further than its block
//! ```

use crate::ir::{Inst, Label, Location, Op};

/// Where an exit leads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Exit {
    Break(Label),
    Return,
}

impl Exit {
    pub fn of(op: &Op) -> Option<Self> {
        match *op {
            Op::Break(label) => Some(Self::Break(label)),
            Op::Return => Some(Self::Return),
            _ => None,
        }
    }

    pub fn op(self) -> Op {
        match self {
            Self::Break(label) => Op::Break(label),
            Self::Return => Op::Return,
        }
    }
}

/// What some code adds to the depth at its start.
pub struct Shape {
    /// The most levels that any part of it is down.
    pub depth: usize,
    /// Where it has that depth.
    pub deepest: Location,
    /// How much deeper the code after it is.
    pub depth_after: usize,
    /// The places outside it that it may leave for, each once.
    exits: Vec<Exit>,
}

impl Shape {
    const FLAT: Self = Self {
        depth: 0,
        deepest: Location::NONE,
        depth_after: 0,
        exits: Vec::new(),
    };

    /// Takes in a part that starts `start` levels down.
    fn hold(&mut self, start: usize, part: &Self) {
        if start + part.depth > self.depth {
            self.depth = start + part.depth;
            self.deepest = part.deepest;
        }
        for exit in &part.exits {
            if !self.exits.contains(exit) {
                self.exits.push(*exit);
            }
        }
    }
}

/// The shape of a block of any depth.
pub fn of(block: &[Inst]) -> Shape {
    within(block, usize::MAX).expect("no code is that deep")
}

/// Whether a block is at most `most` deep.
pub fn is_within(block: &[Inst], most: usize) -> bool {
    within(block, most).is_some()
}

/// The shape of a block, unless that is deeper than `most`. Nothing below that depth is visited.
fn within(block: &[Inst], most: usize) -> Option<Shape> {
    let mut shape = Shape::FLAT;
    for inst in block {
        let part = of_one(inst, most.checked_sub(shape.depth_after)?)?;
        shape.hold(shape.depth_after, &part);
        shape.depth_after += part.depth_after;
    }
    Some(shape)
}

fn of_one(inst: &Inst, most: usize) -> Option<Shape> {
    let mut shape = Shape {
        deepest: inst.at,
        ..Shape::FLAT
    };
    match &inst.op {
        Op::If {
            then, otherwise, ..
        } => {
            shape.depth = 1;
            let most_in_arms = most.checked_sub(1)?;
            let then = within(then, most_in_arms)?;
            let otherwise = within(otherwise, most_in_arms)?;
            shape.hold(1, &then);
            shape.hold(1, &otherwise);
            // When one arm ends in an exit, the other is moved after the `if`, with all its own
            // exits.
            let both_exit = then.depth_after > 0 && otherwise.depth_after > 0;
            shape.depth_after =
                then.depth_after.max(otherwise.depth_after) + usize::from(both_exit);
        }
        Op::Block(label, body) | Op::Loop(label, body) => {
            shape.depth = 1;
            shape.hold(1, &within(body, most.checked_sub(1)?)?);
            shape.exits.retain(|&exit| exit != Exit::Break(*label));
            // An exit that crosses the construct sets a flag, and each flag is tested after it.
            shape.depth_after = shape.exits.len();
        }
        op => {
            shape.exits.extend(Exit::of(op));
            shape.depth_after = shape.exits.len();
        }
    }
    Some(shape)
}
