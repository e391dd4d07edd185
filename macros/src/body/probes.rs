//! The list of a function's probes, and how it is laid out so that rustc's time grows no faster
//! than its length.
//!
//! - Type checking is quadratic in the inference variables that are open at one time. So a witness
//!   is declared only just before the probes that need it.
//! - Borrow checking is quadratic in the size of a body. So a long list is cut into *parts*, each a
//!   closure of its own, which returns the witnesses that later parts need.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Body, slots, tracer};

/// The most statements in one part.
const PART: usize = 64;

/// A run of fewer statements than this is not worth a closure.
const SHORTEST_PART: usize = 8;

/// One statement among the probes.
pub struct Statement {
    tokens: TokenStream,
    /// The number of slots that there were when it was added. It mentions no later one.
    slots: u32,
    /// The number of statements that had been added before it, or before the first inside it.
    serial: usize,
    effect: Effect,
}

/// What a statement means for those after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It declares a name of the macro's own, which hides no other.
    Declares,
    /// It declares a name of the user's, which must not outlast its scope.
    Hides,
}

impl Body {
    /// Adds a statement to the probes.
    pub fn probe(&mut self, tokens: TokenStream) {
        self.probe_with(Effect::None, tokens);
    }

    /// Adds a statement that may declare a name.
    pub fn probe_with(&mut self, effect: Effect, tokens: TokenStream) {
        self.probes.push(Statement {
            tokens,
            slots: self.slots.len() as u32,
            serial: self.probe_count,
            effect,
        });
        self.probe_count += 1;
    }

    /// Ends a scope whose first statement was at `start`. Most need no block.
    pub fn close_probes(&mut self, start: usize) {
        let hides = |statement: &Statement| statement.effect == Effect::Hides;
        if self.probes[start..].iter().any(hides) {
            let statements = self.probes.split_off(start);
            let serial = statements[0].serial;
            let statements = statements.into_iter().map(|statement| statement.tokens);
            self.probes.push(Statement {
                tokens: quote!({ #(#statements)* }),
                slots: self.slots.len() as u32,
                serial,
                effect: Effect::None,
            });
        }
    }

    /// Ends a statement of the source. The slots that it has mentioned, which are those from
    /// `start` on, may be in any probe so far.
    pub fn end_statement(&mut self, start: usize) {
        // Witnesses count towards the length of a part, even if no probe needs them.
        if self.probes.last().map_or(0, |last| last.slots as usize) < self.slots.len() {
            self.probe(TokenStream::new());
        }
        for slot in self.mentioned.drain(start..) {
            self.slots[slot as usize].needed_until = self.probe_count;
        }
    }

    /// All the probes, with the declarations of the witnesses among them.
    pub fn all_probes(&self) -> TokenStream {
        let is_long = self.probes.len() > 2 * PART;
        if !is_long {
            return self.run_of(&self.probes, 0);
        }
        let is_plain = |statement: &Statement| statement.effect == Effect::None;
        let runs = self.probes.chunk_by(|a, b| is_plain(a) && is_plain(b));
        let mut declared = 0;
        let mut pieces = Vec::new();
        for part in runs.flat_map(|run| run.chunks(PART)) {
            pieces.push(if part.len() < SHORTEST_PART {
                self.run_of(part, declared)
            } else {
                self.part(part, declared)
            });
            declared = part[part.len() - 1].slots;
        }
        pieces.into_iter().collect()
    }

    /// Statements, each after its new witnesses. Those of the first `declared` slots are not new.
    fn run_of(&self, statements: &[Statement], mut declared: u32) -> TokenStream {
        let mut pieces = Vec::new();
        let mut held_group = None;
        for statement in statements {
            for slot in declared..statement.slots {
                pieces.push(self.declare_witness(slot, &mut held_group));
            }
            declared = statement.slots;
            pieces.push(statement.tokens.clone());
        }
        pieces.into_iter().collect()
    }

    /// Like [`Body::run_of`], in a closure.
    fn part(&self, statements: &[Statement], declared: u32) -> TokenStream {
        let last = &statements[statements.len() - 1];
        let outlasts = |&slot: &u32| self.slots[slot as usize].needed_until > last.serial + 1;
        let kept: Vec<_> = (declared..last.slots)
            .filter(outlasts)
            .map(slots::witness)
            .collect();
        let run = self.run_of(statements, declared);
        let private = &self.private;
        let tracer = tracer();
        let part = quote!(move |#tracer: &mut #private::Tracer| { #run (#(#kept,)*) });
        quote!(let (#(#kept,)*) = (#part)(#tracer);)
    }
}
