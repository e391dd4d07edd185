//! Shrinks a program while it goes on failing.
//!
//! It first cuts runs of statements, from long runs to short, as in Zeller and Hildebrandt's delta
//! debugging. Then it tries each [`Edit`] on each statement. It repeats both until neither helps.
//! Dead code goes after every change, and a candidate that is malformed never reaches the device.

use std::collections::{HashMap, HashSet};

use spirl_codegen::ir::Type;

use crate::program::{Definition, Name, Operand, Operation, Program, Statement};

/// A way to make one statement simpler.
#[derive(Clone, Copy)]
enum Edit {
    /// One of its blocks takes its place.
    Unwrap { block: usize },
    /// One of its operands takes the place of its result.
    Forward { operand: usize },
    /// A constant takes the place of its result.
    Constant { bits: u64 },
    /// It reads an input word instead.
    Input { word: u64 },
    /// It only observes one of its operands.
    Observe { operand: usize },
    /// It observes something from which its operand is made.
    ObserveEarlier { operand: usize },
    /// It is no longer checked.
    Uncheck,
    /// An array loses its last element.
    Shorten,
}

/// Gives the smallest program that it finds for which `still_fails` holds.
pub(crate) fn reduce(program: &Program, still_fails: &mut dyn FnMut(&Program) -> bool) -> Program {
    let mut reducer = Reducer {
        best: program.clone(),
        tried: HashSet::new(),
        still_fails,
    };
    loop {
        let before = reducer.best.clone();
        reducer.cut_runs();
        reducer.edit_each();
        if reducer.best == before {
            return renumbered(reducer.best);
        }
    }
}

struct Reducer<'f> {
    best: Program,
    tried: HashSet<Program>,
    still_fails: &'f mut dyn FnMut(&Program) -> bool,
}

impl Reducer<'_> {
    /// Keeps a candidate if it still fails.
    fn attempt(&mut self, mut candidate: Program) -> bool {
        drop_dead_code(&mut candidate);
        let is_better = candidate != self.best
            && self.tried.insert(candidate.clone())
            && (self.still_fails)(&candidate);
        if is_better {
            self.best = candidate;
        }
        is_better
    }

    fn cut_runs(&mut self) {
        let mut run = self.best.size() / 2;
        while run > 0 {
            let mut end = self.best.size();
            while end > 0 {
                let start = end.saturating_sub(run);
                // A definition in the run goes only if that leaves it dead.
                let candidate = rewritten(&self.best, |position, statement| {
                    let is_cut =
                        (start..end).contains(&position) && !defines_for_others(&statement);
                    if is_cut { Vec::new() } else { vec![statement] }
                });
                self.attempt(candidate);
                end = start.min(self.best.size());
            }
            run /= 2;
        }
    }

    /// It goes from the end, where a change frees the most.
    fn edit_each(&mut self) {
        let mut position = self.best.size();
        while position > 0 {
            position = position.min(self.best.size()).saturating_sub(1);
            let Some(&statement) = self.best.statements().get(position) else {
                return;
            };
            for edit in edits(statement) {
                let candidate = edited(&self.best, position, edit);
                if candidate.is_some_and(|candidate| self.attempt(candidate)) {
                    break;
                }
            }
        }
    }
}

/// Whether statements outside it may use its result. Only a loop's body sees its counter.
fn defines_for_others(statement: &Statement) -> bool {
    statement.result.is_some() && statement.blocks.is_empty()
}

fn edits(statement: &Statement) -> Vec<Edit> {
    let operands = 0..statement.operands.len();
    let mut edits: Vec<Edit> = (0..statement.blocks.len())
        .map(|block| Edit::Unwrap { block })
        .collect();
    match statement.operation {
        Operation::Declare | Operation::Table => edits.push(Edit::Shorten),
        Operation::Observe => edits.extend((0..3).map(|operand| Edit::ObserveEarlier { operand })),
        _ if statement.result.is_none() => {
            edits.extend(operands.rev().map(|operand| Edit::Observe { operand }));
        }
        operation => {
            edits.extend([0, 1].map(|bits| Edit::Constant { bits }));
            if operation != Operation::Input {
                edits.extend([0, 1].map(|word| Edit::Input { word }));
            }
            edits.extend(operands.map(|operand| Edit::Forward { operand }));
        }
    }
    if statement.is_checked {
        edits.push(Edit::Uncheck);
    }
    edits
}

fn edited(program: &Program, position: usize, edit: Edit) -> Option<Program> {
    let statements = program.statements();
    let old = statements[position];
    let observing = |operand| Statement {
        result: None,
        operation: Operation::Observe,
        is_checked: false,
        operands: vec![operand],
        blocks: Vec::new(),
    };
    let is_scalar = |operand: &Operand| !matches!(operand.ty(), Type::I32x2 | Type::I32x4);
    let constant = |bits| old.result.map(|result| Operand::constant(result.ty, bits));

    // What takes the statement's place, and what stands for its result from then on.
    let (replacement, substitute) = match edit {
        Edit::Unwrap { block } => (old.blocks[block].clone(), constant(0)),
        Edit::Forward { operand } => {
            let operand = old.operands[operand];
            (old.result?.ty == operand.ty()).then_some(())?;
            (vec![old.clone()], Some(operand))
        }
        Edit::Constant { bits } => (vec![old.clone()], Some(constant(bits).filter(is_scalar)?)),
        Edit::Input { word } => {
            (defines_for_others(old) && old.result?.ty.is_int()).then_some(())?;
            let index = Operand::constant(Type::I32, word);
            let input = Statement {
                result: old.result,
                operation: Operation::Input,
                ..observing(index)
            };
            (vec![input], None)
        }
        Edit::Observe { operand } => (
            vec![observing(Some(old.operands[operand]).filter(is_scalar)?)],
            None,
        ),
        Edit::ObserveEarlier { operand } => {
            let Operand::Named(observed) = *old.operands.first()? else {
                return None;
            };
            let source = statements
                .iter()
                .find(|statement| statement.result == Some(observed))?;
            let earlier = source.operands.get(operand).copied().filter(is_scalar)?;
            (vec![observing(earlier)], None)
        }
        Edit::Uncheck => (
            vec![Statement {
                is_checked: false,
                ..old.clone()
            }],
            None,
        ),
        Edit::Shorten => {
            let (_, operands) = old.operands.split_last()?;
            (
                vec![Statement {
                    operands: operands.to_vec(),
                    ..old.clone()
                }],
                None,
            )
        }
    };

    let mut program = rewritten(program, |other, statement| {
        if other == position {
            replacement.clone()
        } else {
            vec![statement]
        }
    });
    if let (Some(result), Some(substitute)) = (old.result, substitute) {
        program = rewritten(&program, |_, mut statement| {
            for operand in &mut statement.operands {
                if *operand == Operand::Named(result) {
                    *operand = substitute;
                }
            }
            vec![statement]
        });
    }
    Some(program)
}

/// Replaces each statement by what `change` makes of it and of its position in
/// [`Program::statements`]. Nested statements are changed first.
fn rewritten(
    program: &Program,
    mut change: impl FnMut(usize, Statement) -> Vec<Statement>,
) -> Program {
    fn block(
        statements: Vec<Statement>,
        next: &mut usize,
        change: &mut dyn FnMut(usize, Statement) -> Vec<Statement>,
    ) -> Vec<Statement> {
        let mut changed = Vec::new();
        for mut statement in statements {
            let position = *next;
            *next += 1;
            for nested in &mut statement.blocks {
                *nested = block(std::mem::take(nested), next, change);
            }
            changed.extend(change(position, statement));
        }
        changed
    }
    Program {
        data_seed: program.data_seed,
        body: block(program.body.clone(), &mut 0, &mut change),
    }
}

fn drop_dead_code(program: &mut Program) {
    loop {
        let operands = program
            .statements()
            .into_iter()
            .flat_map(|statement| &statement.operands);
        let used: HashSet<Operand> = operands.copied().collect();
        let live = rewritten(program, |_, statement| {
            let is_unused = |result| !used.contains(&Operand::Named(result));
            let is_dead = if statement.blocks.is_empty() {
                statement.operation.is_pure() && statement.result.is_some_and(is_unused)
            } else {
                statement.blocks.iter().all(Vec::is_empty)
            };
            if is_dead { Vec::new() } else { vec![statement] }
        });
        if live == *program {
            return;
        }
        *program = live;
    }
}

/// Numbers the names in the order of their definitions.
fn renumbered(program: Program) -> Program {
    let definitions = program
        .statements()
        .into_iter()
        .filter_map(|statement| statement.result);
    let names: HashMap<Name, Name> = definitions
        .zip(0..)
        .map(|(definition, number)| (definition.name, Name(number)))
        .collect();
    let rename = |definition: &mut Definition| {
        definition.name = names
            .get(&definition.name)
            .copied()
            .unwrap_or(definition.name);
    };
    rewritten(&program, |_, mut statement| {
        statement.result.iter_mut().for_each(rename);
        for operand in &mut statement.operands {
            if let Operand::Named(definition) = operand {
                rename(definition);
            }
        }
        vec![statement]
    })
}
