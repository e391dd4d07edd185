//! Fetches the next slab of a factor into registers while this one is multiplied.
//!
//! The slab after a trip's last belongs to the next trip, so its place is a [guess](super::guess),
//! on which nothing rests. Each trip compares the window that it wants with the one that was
//! fetched, and fetches again if they differ, as the first trip must. So the loop itself is left as
//! it is, with any exits that it has. A guess never reads outside the buffer, and the buffer cannot
//! change meanwhile.

use super::{
    Dealer, Unread,
    guess::Guesser,
    stage::{Slab, Source},
    window::{Place, WORD_BYTES, Window, words_of},
};
use crate::{
    build::{Local, Val},
    ir::{Access, Op, Param, Root, Type, Value, Var},
};

/// The registers that hold an invocation's runs of a slab.
pub struct Ahead<'b> {
    slab: Slab<'b>,
    window: Window<'b>,
    /// The guess at the next trip's window.
    next: Window<'b>,
    words: Var,
    /// For each of the [`numbers`] that may change, its index, and a variable that has its value in
    /// the window whose first slab was last fetched.
    fetched: Vec<(usize, Var)>,
    is_primed: Local<'b>,
}

/// All that tells one window of a load from another.
fn numbers(window: Window<'_>) -> Vec<Val<'_>> {
    let Place { line, position } = window.start;
    let mut numbers = vec![window.offset, window.stride, line, position];
    numbers.extend(window.edges.iter().flat_map(|it| [it.lines, it.line_len]));
    numbers
}

/// Fetching.
impl<'b> Dealer<'_, 'b> {
    /// Starts a trip of the product that gives `result`, with its first slab in registers. `None`
    /// if the next window cannot be guessed, or if the loop has too few registers to spare.
    pub fn ahead(&self, result: Value, slab: Slab<'b>) -> Option<Ahead<'b>> {
        let b = self.b;
        let Source::Unread(unread) = slab.factor.source else {
            return None;
        };
        let window = unread.window;
        let within = self.survey.product(result).within?;
        let guesser = Guesser::new(self.copy, self.survey.loops[&within], result);
        let next = self.next_window(&guesser, unread, slab)?;
        let run_bytes = slab.run(window) * window.component.bytes();
        let words = self.runs_each(slab, window) * run_bytes.div_ceil(WORD_BYTES);
        if !self
            .survey
            .take_registers(self.survey.product(result), words)
        {
            return None;
        }
        let wanted = numbers(window);
        let mut fixed = Vec::new();
        self.load_of(unread).operands(|old| {
            fixed.extend(guesser.is_fixed(old).then(|| self.copy.val(old).id));
        });
        let changing = wanted
            .iter()
            .enumerate()
            .filter(|(_, number)| number.constant().is_none() && !fixed.contains(&number.id));
        let ahead = Ahead {
            slab,
            window,
            next,
            words: b.var(Type::raw(run_bytes.min(WORD_BYTES)), words),
            fetched: changing
                .map(|(index, it)| (index, b.var(it.ty(), 1)))
                .collect(),
            is_primed: self.primed.borrow()[&(result, slab.factor.ty.role)],
        };

        let is_stale = b.local(b.bool(true));
        b.when(ahead.is_primed.get(), || {
            let fetched = ahead.fetched.iter();
            let differences = fetched.map(|&(index, var)| !wanted[index].eq(b.get(var, b.u32(0))));
            is_stale.set(differences.fold(b.bool(false), |any, differs| any | differs));
        });
        b.when(is_stale.get(), || self.fetch(&ahead, window));
        Some(ahead)
    }

    /// Fetches the slab at depth `start`, or without one the first of the next trip.
    pub fn fetch_next(&self, ahead: &Ahead<'b>, start: Option<Val<'b>>) {
        let b = self.b;
        let window = start.map_or(ahead.next, |start| ahead.slab.cut(ahead.window, start));
        self.inside_or_not(window, ahead.slab.shape, |it| self.fetch(ahead, it));
        if start.is_none() {
            for &(index, var) in &ahead.fetched {
                b.set(var, b.u32(0), numbers(window)[index]);
            }
            ahead.is_primed.set(b.bool(true));
        }
    }

    fn fetch(&self, ahead: &Ahead<'b>, window: Window<'b>) {
        self.each_run(ahead.slab, window, |index, place| {
            let chunks = window.read_chunks(place, ahead.slab.run(window));
            let words: Vec<_> = chunks.into_iter().flat_map(words_of).collect();
            let first = index * words.len() as u64;
            for (word, number) in words.into_iter().zip(0..) {
                self.b.set(ahead.words, first + number, word);
            }
        });
    }

    /// Stages what was last fetched. The caller writes the barriers.
    pub fn stash(&self, ahead: &Ahead<'b>) {
        let b = self.b;
        let Ahead { slab, window, .. } = *ahead;
        let count = u64::from((slab.run(window) * window.component.bytes()).div_ceil(WORD_BYTES));
        self.each_run(slab, window, |index, place| {
            let word = |number| b.get(ahead.words, index * count + number);
            let words: Vec<_> = (0..count).map(word).collect();
            let chunks = words.chunks((Access::MAX_ALIGN / WORD_BYTES) as usize);
            let chunks: Vec<_> = chunks.map(|words| b.join(words)).collect();
            self.put(slab, window, place, &chunks);
        });
    }
}

/// Guessing.
impl<'b> Dealer<'_, 'b> {
    fn load_of(&self, unread: Unread<'b>) -> &'b Op {
        let definition = self.survey.definitions[unread.load.index()];
        definition.expect("a load has a result").op
    }

    /// This trip's matrix, moved as the guess has it. That is as aligned as it is now, and inside
    /// its buffer.
    fn next_window(
        &self,
        guesser: &Guesser<'_, 'b>,
        unread: Unread<'b>,
        slab: Slab<'b>,
    ) -> Option<Window<'b>> {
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
        let mut offset = now.offset;
        if guess.offset.id != offset.id {
            let moved = Window {
                offset: guess.offset,
                ..now
            };
            let is_safe = self.is_in_buffer(moved, slab)? & keeps_alignment(guess.offset - offset);
            offset = is_safe.select(guess.offset, offset);
        }
        Some(Window {
            offset,
            start,
            ..now
        })
    }

    /// Whether the whole matrix of a window is inside its buffer. Its checks have shown that it
    /// spans less than 4 GiB.
    fn is_in_buffer(&self, window: Window<'b>, slab: Slab<'b>) -> Option<Val<'b>> {
        let b = self.b;
        let Root::Buffer(param) = window.root else {
            return None;
        };
        let [Param::Buffer { element_bytes, .. }, Param::Scalar(ty), ..] =
            self.copy.old.params[param as usize..]
        else {
            return None;
        };
        let (lines, line_len) = match window.edges {
            Some(edges) => (edges.lines, edges.line_len),
            None => {
                let (lines, line_len) = slab.factor.ty.lines(slab.staged.layout);
                (b.u32(lines), b.u32(line_len))
            }
        };
        let extent = (lines - 1) * window.stride + line_len * u64::from(window.component.bytes());
        let available = b.op(ty, Op::Param(param + 1)).resize(Type::I64) * u64::from(element_bytes);
        let offset = window.offset.resize(Type::I64);
        Some(offset.ule(available) & extent.resize(Type::I64).ule(available - offset))
    }
}
