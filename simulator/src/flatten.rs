//! Turns the tree of a kernel into [bytecode](crate::bytecode).
//!
//! This file lays out the control flow. Every block is flattened with its `idle` join, which is
//! where execution goes once no lane in the block is active.

mod intrinsic;
mod matrix;
mod memory;
mod operation;
mod registers;

use rustc_hash::FxHashMap;
use spirl_codegen::ir::{Inst, Location, Op, Type, Value};

use self::registers::{FreeRegisters, deaths};
use crate::bytecode::{Array, Join, Register, Step};
use crate::program::{Loop, Program, Site};

/// Gives a new program its steps.
pub fn flatten(program: Program<'_>) -> Result<Program<'_>, String> {
    let kernel = program.kernel;
    let mut flattener = Flattener {
        program,
        values: vec![None; kernel.values.len()],
        vars: vec![None; kernel.vars.len()],
        free: FreeRegisters::default(),
        sites: FxHashMap::default(),
    };
    let end = flattener.new_join();
    flattener.block(&kernel.body, end)?;
    flattener.program.joins[end as usize] = flattener.program.steps.len();
    flattener.push(Step::End, Location::NONE);
    Ok(flattener.program)
}

struct Flattener<'k> {
    program: Program<'k>,
    /// The register of each value that has been given one.
    values: Vec<Option<Register>>,
    /// The registers of each variable that has been used.
    vars: Vec<Option<Array>>,
    free: FreeRegisters,
    /// The position of each site in [`Program::sites`].
    sites: FxHashMap<Site, u16>,
}

impl<'k> Flattener<'k> {
    fn block(&mut self, block: &[Inst], idle: Join) -> Result<(), String> {
        for (inst, dead) in block.iter().zip(deaths(block)) {
            self.inst(inst, idle)?;
            for value in dead {
                self.release(value);
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst, idle: Join) -> Result<(), String> {
        let at = inst.at;
        match &inst.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.read(*condition);
                let join = self.new_join();
                self.push(Step::Split { condition, join }, at);
                self.block(then, join)?;
                if otherwise.is_empty() {
                    self.push_join(join, idle, at);
                } else {
                    let end = self.new_join();
                    let leave = Step::Leave {
                        join: Some(end),
                        idle: join,
                    };
                    self.push(leave, at);
                    self.push_join(join, end, at);
                    self.block(otherwise, end)?;
                    self.push_join(end, idle, at);
                }
            }
            Op::Block(label, body) => {
                self.block(body, label.0)?;
                self.push_join(label.0, idle, at);
            }
            Op::Loop(label, body) => {
                let join = label.0;
                let start = self.program.steps.len();
                self.block(body, join)?;
                self.push(Step::Repeat { start, join }, at);
                let steps = start..self.program.steps.len();
                self.program.loops.push(Loop { steps, join, at });
                self.push_join(join, idle, at);
            }
            Op::Break(label) => {
                let join = Some(label.0);
                self.push(Step::Leave { join, idle }, at);
            }
            Op::Return => self.push(Step::Leave { join: None, idle }, at),
            _ => self.operation(inst)?,
        }
        Ok(())
    }

    fn push(&mut self, step: Step<'k>, at: Location) {
        self.program.steps.push(step);
        self.program.locations.push(at);
    }

    /// Makes a join that is no label's. Those of the labels come first, under the same numbers.
    fn new_join(&mut self) -> Join {
        self.program.joins.push(0);
        self.program.joins.len() as Join - 1
    }

    fn push_join(&mut self, join: Join, idle: Join, at: Location) {
        self.program.joins[join as usize] = self.program.steps.len();
        self.push(Step::Join { join, idle }, at);
    }

    fn ty(&self, value: Value) -> Type {
        self.program.kernel.ty(value)
    }
}
