//! Writes a random program for a seed.
//!
//! Each program draws a [`Palette`] first, and uses only those types and features. A program that
//! uses a few things a great deal finds more than one that uses everything once: see Groce and
//! others, "Swarm testing" (2012).

mod draft;
mod expression;
mod focus;
mod idioms;
mod statement;

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use spirl_codegen::ir::Type;
use spirl_targets::Target;

use self::draft::{Draft, Term};
pub use self::focus::Focus;
use crate::abilities::Abilities;
use crate::program::{Operand, Operation, Program, Statement, members};

impl Program {
    /// The program for a seed. It uses only what the target has, so it depends on that too.
    pub fn generate(seed: u64, target: &Target, focus: Focus) -> Self {
        let abilities = Abilities(target);
        let mut random = Rng::with_seed(seed);
        let draft = Draft::new();
        let palette = match focus {
            Focus::Everything => Palette::draw(&mut random, abilities),
            _ => Palette::focused(focus, &mut random, abilities),
        };
        let generator = Generator {
            draft: &draft,
            abilities,
            palette,
            focus,
            budget: Cell::new(random.u32(10..=30)),
            random: RefCell::new(random),
            values: RefCell::default(),
            arrays: RefCell::default(),
        };
        let body = generator.scope(|| match focus {
            Focus::Everything => generator.body(),
            Focus::Arithmetic => generator.expressions(),
            Focus::Loops => generator.loops(),
        });
        Self {
            data_seed: seed,
            body,
        }
    }
}

/// What one program may use.
#[derive(Default)]
struct Palette {
    /// It is never empty.
    integers: Vec<Type>,
    floats: Vec<Type>,
    has_idioms: bool,
    has_branches: bool,
    has_loops: bool,
    has_arrays: bool,
    has_memory: bool,
    has_vectors: bool,
    has_atomics: bool,
    has_barriers: bool,
    has_subgroups: bool,
    has_matrices: bool,
    has_checks: bool,
    /// Whether checks are written so that some invocations fail them.
    has_faults: bool,
    /// Whether it has a run of about a hundred exits, checks or branches.
    is_long: bool,
}

impl Palette {
    fn draw(random: &mut Rng, abilities: Abilities<'_>) -> Self {
        let mut chance = |percent: u32| random.u32(..100) < percent;
        let mut some_of = |types: &[Type], percent| -> Vec<Type> {
            types
                .iter()
                .copied()
                .filter(|&ty| chance(percent) && abilities.has_type(ty))
                .collect()
        };
        let mut integers = some_of(members::INTEGERS, 60);
        if integers.is_empty() {
            integers.push(Type::I64);
        }
        let floats = some_of(&[Type::F32, Type::F64], 25);
        let has_checks = chance(50);
        Self {
            integers,
            floats,
            has_idioms: chance(85),
            has_branches: chance(80),
            has_loops: chance(60),
            has_arrays: chance(65),
            has_memory: chance(40),
            has_vectors: chance(20),
            has_atomics: chance(15),
            has_barriers: chance(25),
            has_subgroups: chance(30),
            has_matrices: chance(3),
            has_checks,
            has_faults: has_checks && chance(25),
            is_long: chance(2),
        }
    }
}

/// A value that is in scope.
struct Visible {
    operand: Operand,
    is_used: bool,
}

/// An array that is in scope.
#[derive(Clone, Copy)]
struct Array {
    operand: Operand,
    len: u64,
    is_constant: bool,
}

struct Generator<'d> {
    draft: &'d Draft,
    abilities: Abilities<'d>,
    palette: Palette,
    focus: Focus,
    random: RefCell<Rng>,
    /// The statements that are still to be written, not counting their operands.
    budget: Cell<u32>,
    values: RefCell<Vec<Visible>>,
    arrays: RefCell<Vec<Array>>,
}

impl<'d> Generator<'d> {
    fn below(&self, end: u64) -> u64 {
        self.random.borrow_mut().u64(..end)
    }

    fn chance(&self, percent: u64) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Copy>(&self, all: &[T]) -> T {
        all[self.below(all.len() as u64) as usize]
    }

    /// Chooses by weight. Some weight must not be zero.
    fn weighted<T: Copy>(&self, all: &[(u64, T)]) -> T {
        let mut point = self.below(all.iter().map(|(weight, _)| weight).sum());
        for &(weight, choice) in all {
            if point < weight {
                return choice;
            }
            point -= weight;
        }
        unreachable!("the point is below the sum of the weights")
    }

    /// Lets later statements use a value.
    fn keep(&self, term: Term<'d>) {
        self.values.borrow_mut().push(Visible {
            operand: term.operand,
            is_used: false,
        });
    }

    /// Writes a block. Whatever it defines and nothing uses is observed at its end.
    fn scope(&self, write: impl FnOnce()) -> Vec<Statement> {
        let outer_values = self.values.borrow().len();
        let outer_arrays = self.arrays.borrow().len();
        self.draft.open();
        write();
        let values = self.values.borrow_mut().split_off(outer_values);
        for value in values.iter().filter(|value| !value.is_used) {
            self.observe(self.draft.term(value.operand));
        }
        let arrays = self.arrays.borrow_mut().split_off(outer_arrays);
        for array in arrays.iter().filter(|array| !array.is_constant) {
            let ty = array.operand.ty();
            for position in 0..array.len {
                let operands = [self.draft.term(array.operand), self.draft.word(position)];
                self.observe(self.draft.value(ty, Operation::Get, &operands));
            }
        }
        self.draft.close()
    }

    fn observe(&self, term: Term<'d>) {
        self.draft.effect(Operation::Observe, &[term]);
    }
}

/// The weight of a choice that a palette may rule out.
fn weight(is_allowed: bool, weight: u64) -> u64 {
    if is_allowed { weight } else { 0 }
}
