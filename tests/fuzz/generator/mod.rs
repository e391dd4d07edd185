//! Makes the text of a random program that rustc accepts and that ends.
//!
//! Each piece is generated for a given type, so the program is well typed. Every value is `Copy`,
//! and a variable is frozen or taken out of scope while it is borrowed, so it passes the borrow
//! checker. Every loop has a small bound. Operations that can panic are mostly given operands with
//! which they do not.
//!
//! Each method of [`Generator`] returns the text of one construct. An operation costs one unit of
//! *fuel*, and once that is spent every expression is a variable or a literal. All choices come
//! from one stream of random numbers, so reordering two calls changes the program of every seed.

mod expr;
mod iterator;
mod length;
mod loops;
mod lvalue;
mod number;
mod pattern;
mod program;
mod scope;
mod statement;
mod types;

use std::cell::Cell;

pub use program::program;
use scope::{Access, Function, Label, Scope};
use types::Ty;

/// Evaluates one of the arms, each as often as its weight says. A weight of zero rules its arm out.
///
/// A weight is a `u8` or a `bool`. Every weight is evaluated, in order, before the chosen arm is.
macro_rules! choose {
    ($generator:expr, { $($weight:expr => $arm:expr),+ $(,)? }) => {{
        let chosen = $generator.weighted_index(&[$(usize::from($weight)),+]);
        let mut arms = 0..;
        $(if arms.next() == Some(chosen) { $arm } else)+ { unreachable!() }
    }};
}
use choose;

/// The text of an expression, and its type.
struct Typed {
    text: String,
    ty: Ty,
}

/// The maker of one program. Its state is in cells, so that one `format!` can hold several calls.
struct Generator {
    /// The state of the random numbers.
    state: Cell<u64>,
    /// How many names have been given out.
    names: Cell<u32>,
    /// How many more operations the current part of the program may have.
    fuel: Cell<u32>,
    /// The few integer types that this program favours, so that its values meet.
    palette: [Ty; 3],
}

impl Generator {
    fn bits(&self) -> u64 {
        let mut random = fastrand::Rng::with_seed(self.state.get());
        let bits = random.u64(..);
        self.state.set(random.get_seed());
        bits
    }

    fn below(&self, count: usize) -> usize {
        (self.bits() % count as u64) as usize
    }

    fn one_in(&self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// An index into `weights`, each as often as its weight says.
    fn weighted_index(&self, weights: &[usize]) -> usize {
        let mut roll = self.below(weights.iter().sum());
        let mut index = 0;
        while roll >= weights[index] {
            roll -= weights[index];
            index += 1;
        }
        index
    }

    /// Whether to leave an operation free to panic.
    fn may_panic(&self) -> bool {
        self.one_in(16)
    }

    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the words in a list. A word that is listed twice comes twice as often.
    fn word(&self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    /// A name that the program has not used yet.
    fn name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.names.replace(self.names.get() + 1))
    }

    /// Pays for one operation, if the program may still grow.
    fn spend(&self) -> bool {
        self.fuel.replace(self.fuel.get().saturating_sub(1)) > 0
    }

    /// Runs `make` with at most `fuel`, so that one part cannot starve the rest.
    fn limited<R>(&self, fuel: u32, make: impl FnOnce() -> R) -> R {
        let reserve = self.fuel.get().saturating_sub(fuel);
        self.fuel.set(self.fuel.get() - reserve);
        let result = make();
        self.fuel.set(self.fuel.get() + reserve);
        result
    }

    /// Runs `make` with just `fuel`, which the rest of the program does not pay for.
    fn refuelled<R>(&self, fuel: u32, make: impl FnOnce() -> R) -> R {
        let before = self.fuel.replace(fuel);
        let result = make();
        self.fuel.set(before);
        result
    }
}
