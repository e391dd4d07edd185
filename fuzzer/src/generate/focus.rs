//! Programs that are all of one kind of code.
//!
//! Most of a driver's faults are in two or three operations that it merges, or in how it counts a
//! loop. An ordinary program holds a few dozen such places, and one of these holds many more for the
//! same time in the driver's compiler.

use fastrand::Rng;
use spirl_codegen::ir::Type;

use super::statement::Context;
use super::{Generator, Palette};
use crate::abilities::Abilities;
use crate::program::members;

const EXPRESSIONS: u32 = 50;
const LOOPS: u32 = 10;

/// What a program is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Focus {
    /// A random choice of all that the fuzzer can write
    #[default]
    Everything,
    /// Expressions, with no control flow
    Arithmetic,
    /// Small loops, whose exits and results depend on their counters
    Loops,
}

impl Palette {
    /// Words are in every such program, since a driver has the most patterns for them.
    pub(super) fn focused(focus: Focus, random: &mut Rng, abilities: Abilities<'_>) -> Self {
        let mut some_of = |types: &[Type], percent| -> Vec<Type> {
            let is_drawn = |ty: &Type| random.u32(..100) < percent && abilities.has_type(*ty);
            types.iter().copied().filter(is_drawn).collect()
        };
        let mut integers = some_of(members::INTEGERS, 25);
        integers.push(Type::I32);
        let floats = some_of(&[Type::F32, Type::F32, Type::F64], 15);
        Self {
            integers,
            floats,
            has_idioms: random.bool(),
            has_branches: focus == Focus::Loops,
            has_loops: focus == Focus::Loops,
            has_arrays: focus == Focus::Loops && random.bool(),
            ..Self::default()
        }
    }
}

impl Generator<'_> {
    pub(super) fn expressions(&self) {
        for _ in 0..EXPRESSIONS {
            let depth = self.weighted(&[(4, 2), (3, 3), (1, 4)]);
            let term = self.term(self.scalar_type(), depth);
            if self.chance(20) {
                self.keep(term);
            } else {
                self.observe(term);
            }
        }
    }

    pub(super) fn loops(&self) {
        for _ in 0..LOOPS {
            // Each loop has a scope with few values, so that its bounds and its tests are related.
            let statements = self.scope(|| {
                for _ in 0..=self.below(2) {
                    self.keep(self.term(self.integer_type(), self.below(2) as u32));
                }
                self.budget.set(3);
                self.repetition(Context::OUTERMOST);
            });
            statements.into_iter().for_each(|it| self.draft.push(it));
        }
    }
}
