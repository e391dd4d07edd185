//! What every kernel of attention is given, and how it finds the keys that a query sees.
//!
//! Counts, windows, pages and masks all have their meaning here, in [`Head`].

use std::f32::consts::LOG2_E;

use spirl::prelude::*;

use super::{
    HIDDEN, MOST_SCORE,
    mask::{Mask, Pair},
};

/// The fast kernels raise a mask's score to this, which weighs nothing beside any that they trust.
/// So a bias like -1e9 on the first keys does not send a query to [`exact`](super::exact).
const LEAST_MASKED: f32 = -2.0 * MOST_SCORE;

/// What the kernels know at compile time.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Form {
    pub head_size: usize,
    pub is_causal: bool,
    pub has_window: bool,
    /// The tokens in a page, if the keys are in pages.
    pub page_size: u32,
}

/// The queries and the output, or the keys and the values.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Side {
    pub heads: u32,
    pub tokens: u32,
    pub token_stride: u32,
    pub head_stride: u32,
    /// From one item of the batch to the next, or from one page to the next.
    pub outer_stride: usize,
}

/// The numbers that the kernels know at run time.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Problem {
    pub queries: Side,
    pub keys: Side,
    pub scale: f32,
    pub window: u32,
    /// The pages that `K` and `V` hold, and the entries in a row of the table.
    pub pages: u32,
    pub table_width: u32,
}

/// All that an attention reads. A kernel is compiled for the options that are there.
#[derive(DeviceType, Clone, Copy)]
pub struct Inputs<'a, T: 'a, M, X: 'a> {
    pub q: &'a [T],
    pub k: &'a [T],
    pub v: &'a [T],
    pub key_counts: Option<&'a [u32]>,
    pub query_counts: Option<&'a [u32]>,
    pub table: Option<&'a [u32]>,
    /// The mask's buffer, if there is a mask.
    pub extra: Option<&'a [X]>,
    pub problem: Problem,
    pub mask: M,
}

/// The sizes of a checked attention, which choose its kernels and their grids.
#[derive(Clone, Copy)]
pub struct Shape {
    pub form: Form,
    pub problem: Problem,
    pub batch: usize,
    pub is_counted: bool,
    pub is_paged: bool,
}

impl Shape {
    /// The queries of one head.
    pub fn tokens(self) -> usize {
        self.problem.queries.tokens as usize
    }

    /// The heads of queries in the whole batch.
    pub fn heads(self) -> usize {
        self.batch * self.problem.queries.heads as usize
    }

    /// The most keys that this many neighbouring queries see between them.
    pub fn reach(self, queries: usize) -> usize {
        let keys = self.problem.keys.tokens as usize;
        keys.min(self.problem.window as usize + queries - 1)
    }
}

/// The keys from `first` to just before `end`.
#[derive(DeviceType, Clone, Copy)]
pub struct Span {
    pub first: u32,
    pub end: u32,
}

#[device]
impl Span {
    pub fn len(self) -> u32 {
        self.end - self.first
    }
}

/// One head of the queries of one sequence, and the keys that it reads.
#[derive(DeviceType, Clone, Copy)]
pub struct Head<'a, T: 'a, M, X: 'a> {
    pub form: Form,
    pub inputs: Inputs<'a, T, M, X>,
    item: u32,
    /// Its number among the heads of its item.
    index: u32,
    /// The queries and the keys that the sequence has.
    pub queries: u32,
    keys: u32,
    /// Whether a bad count or page is a fault. Otherwise it is taken for the greatest good one.
    is_checked: bool,
}

#[device]
impl<'a, T: Copy, M: Mask<X>, X: Copy> Head<'a, T, M, X> {
    /// For the first kernel of an attention. Heads are numbered through the whole batch.
    pub fn checked(form: Form, inputs: Inputs<'a, T, M, X>, number: usize) -> Self {
        let head = Self::unchecked(form, inputs, number);
        if let Some(counts) = inputs.key_counts {
            assert!(
                counts[head.item as usize] <= inputs.problem.keys.tokens,
                "a count is above the number of keys"
            );
        }
        if let Some(counts) = inputs.query_counts {
            assert!(
                counts[head.item as usize] <= inputs.problem.queries.tokens,
                "a count is above the number of queries"
            );
        }
        Self {
            is_checked: true,
            ..head
        }
    }

    /// For the later kernels, so that one mistake is one fault.
    pub fn unchecked(form: Form, inputs: Inputs<'a, T, M, X>, number: usize) -> Self {
        let Problem { queries, keys, .. } = inputs.problem;
        let item = number as u32 / queries.heads;
        let count = |counts: Option<&[u32]>, most: u32| match counts {
            Some(counts) => counts[item as usize].min(most),
            None => most,
        };
        let query_count = count(inputs.query_counts, queries.tokens);
        let is_idle = inputs.query_counts.is_some() && query_count == 0;
        let key_count = count(inputs.key_counts, keys.tokens);
        Self {
            form,
            inputs,
            item,
            index: number as u32 % queries.heads,
            queries: query_count,
            keys: if is_idle { 0 } else { key_count },
            is_checked: false,
        }
    }

    /// The head that comes `steps` after this one, and shares its keys.
    pub fn neighbour(self, steps: u32) -> Self {
        Self {
            index: self.index + steps,
            ..self
        }
    }

    pub fn is_masked(self) -> bool {
        self.inputs.extra.is_some()
    }

    /// Whether the sequence lacks a query that `Q` has room for.
    pub fn lacks(self, query: u32) -> bool {
        self.inputs.query_counts.is_some() && query >= self.queries
    }

    /// The keys that a query sees, unless the mask hides them. Neither end falls as the query
    /// rises, and those past the last query have its keys.
    pub fn seen(self, query: u32) -> Span {
        let later = if self.form.is_causal {
            self.queries.saturating_sub(query + 1)
        } else {
            0
        };
        let end = self.keys.saturating_sub(later);
        let first = if self.form.has_window {
            end.saturating_sub(self.inputs.problem.window)
        } else {
            0
        };
        Span { first, end }
    }

    /// How far a key lies before a query.
    fn distance(self, query: u32, key: u32) -> i32 {
        let later = self.queries.saturating_sub(query + 1);
        (self.keys as i32 - 1 - later as i32).wrapping_sub(key as i32)
    }

    /// Whether a key is among those of [`Head::seen`]. This takes fewer registers than a span
    /// for each row of a tile.
    fn sees(self, query: u32, key: u32) -> bool {
        let distance = self.distance(query, key);
        if self.form.has_window {
            (distance as u32) < self.inputs.problem.window
        } else if self.form.is_causal {
            distance >= 0
        } else {
            key < self.keys
        }
    }

    /// The keys of [`Head::seen`], but a query that the sequence lacks has none.
    pub fn needed(self, query: u32) -> Span {
        let Span { first, end } = self.seen(query);
        Span {
            first,
            end: if self.lacks(query) { first } else { end },
        }
    }

    /// The keys that the queries see between them.
    pub fn reach(self) -> Span {
        Span {
            first: self.seen(0).first,
            end: self.keys,
        }
    }

    /// The same, from a key at which trips of `trip` keys can start and never cross a page.
    pub fn reach_in_trips(self, trip: usize) -> Span {
        let mut keys = self.reach();
        if self.inputs.table.is_some() {
            keys.first -= keys.first % trip as u32;
        }
        keys
    }

    /// Whether each of the queries from `top` to `bottom` sees all `len` keys from `first` on, unless
    /// the mask hides them.
    pub fn sees_all(self, [top, bottom]: [u32; 2], first: u32, len: usize) -> bool {
        (self.seen(bottom).first <= first) & (first + len as u32 <= self.seen(top).end)
    }

    /// Where a query starts in `Q` and in the output.
    pub fn query_start(self, query: u32) -> usize {
        let side = self.inputs.problem.queries;
        self.item as usize * side.outer_stride
            + self.index as usize * side.head_stride as usize
            + query as usize * side.token_stride as usize
    }

    /// Where a key starts in `K`, and its value in `V`.
    pub fn key_start(self, key: u32) -> usize {
        let problem = self.inputs.problem;
        let (outer, token) = match self.inputs.table {
            Some(table) => {
                let row = self.item as usize * problem.table_width as usize;
                let page = table[row + (key / self.form.page_size) as usize];
                assert!(
                    !self.is_checked || page < problem.pages,
                    "a page number is past the end of K or V"
                );
                (page.min(problem.pages - 1), key % self.form.page_size)
            }
            None => (self.item, key),
        };
        let side = problem.keys;
        let key_head = self.index / (problem.queries.heads / side.heads);
        outer as usize * side.outer_stride
            + key_head as usize * side.head_stride as usize
            + token as usize * side.token_stride as usize
    }

    /// What turns a difference of scores into an exponent of 2. Without a mask a score is a bare dot
    /// product, which saves a multiplication.
    pub fn exponent_scale(self) -> f32 {
        if self.is_masked() {
            LOG2_E
        } else {
            self.inputs.problem.scale * LOG2_E
        }
    }

    /// What the mask makes of a scaled dot product, or `None` if it hides the key.
    pub fn masked(self, scaled: f32, query: u32, key: u32) -> Option<f32> {
        let Some(extra) = self.inputs.extra else {
            return Some(scaled);
        };
        let pair = Pair {
            item: self.item as usize,
            head: self.index as usize,
            query: query as usize,
            key: key as usize,
            distance: self.distance(query, key) as isize,
        };
        let score = M::apply(self.inputs.mask, scaled, pair, extra)?;
        // Under `fast_math` a driver may take a comparison with an infinity to be false.
        if score.to_bits() == f32::NEG_INFINITY.to_bits() {
            None
        } else {
            Some(score)
        }
    }

    /// The score that a fast kernel gives any query and any key, which may be [`HIDDEN`].
    pub fn score(self, dot: f32, query: u32, key: u32) -> f32 {
        let is_seen = self.sees(query, key);
        if !self.is_masked() {
            return if is_seen { dot } else { HIDDEN };
        }
        if !is_seen || query >= self.queries {
            return HIDDEN;
        }
        self.masked_score(dot, query, key)
    }

    /// The same under a mask, for a query that is there and one of its keys.
    pub fn masked_score(self, dot: f32, query: u32, key: u32) -> f32 {
        match self.masked(dot * self.inputs.problem.scale, query, key) {
            Some(score) if !score.is_finite() => score,
            Some(score) => score.max(LEAST_MASKED),
            None => HIDDEN,
        }
    }
}
