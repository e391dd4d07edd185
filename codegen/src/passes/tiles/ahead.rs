//! Fetches the next slab of a factor into registers while this one is multiplied.
//!
//! The slab after a trip's last belongs to the next trip, so its place is a [guess](super::guess),
//! on which nothing rests. Each trip compares the window that it wants with the one that was
//! fetched, and stages it afresh if they differ, as the first trip must. So the loop itself is left
//! as it is, with any exits that it has.

use super::{
    Dealer, Unread,
    deal::Shape,
    guess::Guesser,
    stage::{Slab, Source},
    survey::Product,
    window::{Place, Window},
};
use crate::{
    build::{Builder, Local, Val},
    ir::{Op, Type, Value, Var},
    passes::matrices::Coordinates,
};

/// The registers that hold an invocation's runs of a slab.
#[derive(Clone)]
pub struct Ahead<'b> {
    slab: Slab<'b>,
    window: Window<'b>,
    words: Var,
    /// `None` if the first slab is fetched earlier in the same trip.
    guess: Option<Guess<'b>>,
}

#[derive(Clone)]
struct Guess<'b> {
    /// The next trip's window.
    next: Window<'b>,
    /// Which of the [`numbers`] may change.
    changing: Vec<usize>,
    fetched: Fetched<'b>,
}

/// The window whose first slab was last fetched for a factor.
#[derive(Clone, Copy)]
pub struct Fetched<'b> {
    is_any: Local<'b>,
    numbers: [Local<'b>; 3],
}

impl<'b> Fetched<'b> {
    pub fn nothing(b: &'b Builder) -> Self {
        Self {
            is_any: b.local(b.bool(false)),
            numbers: [b.u64(0), b.u32(0), b.u32(0)].map(|zero| b.local(zero)),
        }
    }
}

/// What a guess may change of a window.
fn numbers(window: Window<'_>) -> [Val<'_>; 3] {
    let Place { line, position } = window.start;
    [window.offset.resize(Type::I64), line, position]
}

/// Fetching.
impl<'b> Dealer<'_, 'b> {
    /// Finds registers for a factor of the product that gives `result`, and takes them from
    /// `spare`. `None` if those are too few, or if a guess is needed and none can be made.
    pub fn ahead(
        &self,
        result: Value,
        slab: Slab<'b>,
        needs_guess: bool,
        spare: &mut u32,
    ) -> Option<Ahead<'b>> {
        let Source::Unread(unread) = slab.factor.source else {
            return None;
        };
        let window = unread.window;
        let still_spare = spare.checked_sub(self.words_for(slab, window))?;
        let guess = match needs_guess {
            true => Some(self.guess(result, unread, slab)?),
            false => None,
        };
        *spare = still_spare;
        Some(Ahead {
            slab,
            window,
            words: self.registers_for(slab, window),
            guess,
        })
    }

    /// Fetches the slab at depth `start`.
    pub fn fetch_later(&self, ahead: &Ahead<'b>, start: Val<'b>) {
        self.fetch(ahead.slab, ahead.slab.cut(ahead.window, start), ahead.words);
    }

    /// Fetches the first slab, for when its product is next reached.
    pub fn fetch_first(&self, ahead: &Ahead<'b>) {
        let b = self.b;
        let Some(guess) = &ahead.guess else {
            return self.fetch_later(ahead, b.u32(0));
        };
        let next = ahead.slab.cut(guess.next, b.u32(0));
        self.fetch(ahead.slab, next, ahead.words);
        for &index in &guess.changing {
            guess.fetched.numbers[index].set(numbers(guess.next)[index]);
        }
        guess.fetched.is_any.set(b.bool(true));
    }

    /// Whether the registers have all of the slab at depth `start`, if that was the last to be
    /// fetched.
    fn is_fetched(&self, ahead: &Ahead<'b>, start: Val<'b>) -> Val<'b> {
        let is_in_reach = self.is_in_reach(ahead.slab, ahead.slab.cut(ahead.window, start));
        let Some(guess) = ahead.guess.as_ref().filter(|_| start.constant() == Some(0)) else {
            return is_in_reach;
        };
        let wanted = numbers(ahead.window);
        let Fetched { is_any, numbers } = guess.fetched;
        let tests = (guess.changing.iter()).map(|&index| wanted[index].eq(numbers[index].get()));
        tests.fold(is_any.get() & is_in_reach, |all, it| all & it)
    }

    /// Stages the slabs at depth `start`, which were the last to be fetched, once `wait` has
    /// written what comes first. The usual trip takes just one branch.
    pub fn stage_fetched(&self, aheads: &[&Ahead<'b>], start: Val<'b>, wait: impl Fn()) {
        let b = self.b;
        let source = |ahead: &Ahead<'b>| ahead.slab.cut(ahead.window, start);
        let mut is_usual = b.bool(true);
        for ahead in aheads {
            let Shape { rows, columns } = ahead.slab.shape;
            let is_inside = source(ahead).covers(Coordinates::constant(b, rows, columns));
            is_usual = is_usual & is_inside & self.is_fetched(ahead, start);
        }
        wait();
        let usual = || {
            for ahead in aheads {
                self.stash(ahead.slab, source(ahead).without_edges(), ahead.words);
            }
        };
        self.b.either(is_usual, usual, || {
            for ahead in aheads {
                self.b.either(
                    self.is_fetched(ahead, start),
                    || self.stash(ahead.slab, source(ahead), ahead.words),
                    || self.copy_slab(ahead.slab, source(ahead)),
                );
            }
        });
    }
}

/// Guessing.
impl<'b> Dealer<'_, 'b> {
    /// `None` if the stride may change, or if the next place follows from more than counters.
    fn guess(&self, result: Value, unread: Unread<'b>, slab: Slab<'b>) -> Option<Guess<'b>> {
        let within = self.survey.product(result).within?;
        let guesser = Guesser::new(self.copy, self.survey.loops[&within], result);
        let mut fixed = Vec::new();
        self.load_of(unread).operands(|old| {
            fixed.extend(guesser.is_fixed(old).then(|| self.copy.val(old).id));
        });
        let is_fixed = |it: Val<'b>| it.constant().is_some() || fixed.contains(&it.id);
        let now = unread.window;
        if !is_fixed(now.stride) {
            return None;
        }
        let numbers = [now.offset, now.start.line, now.start.position];
        Some(Guess {
            next: self.next_window(&guesser, unread)?,
            changing: (0..numbers.len())
                .filter(|&index| !is_fixed(numbers[index]))
                .collect(),
            fetched: self.fetched.borrow()[&(result, slab.factor.ty.role)],
        })
    }

    /// Where a factor of a product is guessed to lie on the next trip of the loop around that.
    pub fn window_on_next_trip(&self, product: Product, unread: Unread<'b>) -> Option<Window<'b>> {
        let body = self.survey.loops[&product.within?];
        self.next_window(&Guesser::new(self.copy, body, product.result), unread)
    }

    fn load_of(&self, unread: Unread<'b>) -> &'b Op {
        let definition = self.survey.definitions[unread.load.index()];
        definition.expect("a load has a result").op
    }

    /// This trip's matrix, moved as the guess has it. That is as aligned as it is now.
    fn next_window(&self, guesser: &Guesser<'_, 'b>, unread: Unread<'b>) -> Option<Window<'b>> {
        let ty = self.ty(unread.load);
        let load = self.load_of(unread);
        let guess = Window::of(self.copy.old, load, ty, &|old| guesser.on_next_trip(old))?;
        let now = unread.window;
        let size = u64::from(now.component.bytes());
        let keeps_alignment = |distance: Val<'b>| (distance & u64::from(now.align - 1)).eq(0);
        let position = guess.start.position;
        let start = Place {
            line: guess.start.line,
            position: keeps_alignment((position - now.start.position) * size)
                .select(position, now.start.position),
        };
        Some(Window {
            offset: keeps_alignment(guess.offset - now.offset).select(guess.offset, now.offset),
            start,
            ..now
        })
    }
}
