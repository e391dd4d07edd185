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
    pub depth: usize,
    /// Where it has that depth.
    pub deepest: Location,
    /// How much deeper the code after it is.
    pub sinks: usize,
    /// The places outside it that it may leave for, each once.
    exits: Vec<Exit>,
}

impl Shape {
    const FLAT: Self = Self {
        depth: 0,
        deepest: Location::NONE,
        sinks: 0,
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

pub fn of(block: &[Inst]) -> Shape {
    within(block, usize::MAX).expect("no code is that deep")
}

/// The shape of a block, unless that is deeper than `most`. Nothing below that depth is visited.
pub fn within(block: &[Inst], most: usize) -> Option<Shape> {
    let mut shape = Shape::FLAT;
    for inst in block {
        let part = of_one(inst, most.checked_sub(shape.sinks)?)?;
        shape.hold(shape.sinks, &part);
        shape.sinks += part.sinks;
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
            let then = within(then, most.checked_sub(1)?)?;
            let otherwise = within(otherwise, most - 1)?;
            shape.hold(1, &then);
            shape.hold(1, &otherwise);
            // When one arm ends in an exit, the other is moved after the `if`, with all its own
            // exits.
            shape.sinks =
                then.sinks.max(otherwise.sinks) + usize::from(then.sinks.min(otherwise.sinks) > 0);
        }
        Op::Block(label, body) | Op::Loop(label, body) => {
            shape.depth = 1;
            shape.hold(1, &within(body, most.checked_sub(1)?)?);
            shape.exits.retain(|&exit| exit != Exit::Break(*label));
            // An exit that crosses the construct sets a flag, and each flag is tested after it.
            shape.sinks = shape.exits.len();
        }
        op => {
            shape.exits.extend(Exit::of(op));
            shape.sinks = shape.exits.len();
        }
    }
    Some(shape)
}
