//! Finds closures that may outlive the value of a variable that they capture.
//!
//! Without `move`, rustc decides from types whether a closure borrows a variable, takes its value,
//! or borrows what it points to. The compiler always borrows. The difference shows only if the
//! variable changes while the closure lives, which rustc allows in just the last two cases, so that
//! is refused:
//!
//! ```text
//! let mut row = &a;
//! let first = || row[0];  // rustc captures `*row`, which is `a`
//! row = &b;               // so it allows this
//! first()                 // and the compiler would read `b`
//! ```
//!
//! The walk lists every mention of a local, in the order of the source. A *position* is an index
//! into that list. After the walk, each mention that clashes with a live closure gets a probe, and
//! `trace/src/captures.rs` decides from the types.

use std::ops::Range;

use proc_macro2::Ident;
use quote::quote;

use super::{Body, optional, tracer};

/// One use of a local, with the fields that are taken from it.
#[derive(Clone)]
pub struct Mention {
    pub name: Ident,
    pub binding: u32,
    /// The slot of the local's type. A closure has none.
    pub slot: Option<u32>,
    pub fields: Vec<String>,
    pub is_written: bool,
    /// The site of the method that it is the receiver of.
    pub method: Option<u32>,
}

impl Mention {
    /// Whether one of the two names a part of what the other names.
    fn overlaps(&self, other: &Self) -> bool {
        let mut fields = self.fields.iter().zip(&other.fields);
        self.binding == other.binding && fields.all(|(mine, theirs)| mine == theirs)
    }
}

/// A value that may hold closures.
pub struct Holder {
    /// The mentions in the expression that makes it.
    pub made: Range<usize>,
    /// The binding that names it. The iterator of a `for` has none.
    pub binding: Option<u32>,
    /// The slot of its type, unless it is itself a closure.
    pub slot: Option<u32>,
    /// The position just past its last use, as far as is known.
    pub end: usize,
}

impl Holder {
    fn is_made_with(&self, mentions: &Range<usize>) -> bool {
        self.made.start <= mentions.start && mentions.end <= self.made.end
    }
}

/// A closure that is not `move`.
struct Borrower {
    /// The mentions in its body.
    body: Range<usize>,
    /// The first binding that is its own.
    first_binding: u32,
    /// The calls that it is written inside.
    calls: Vec<EnclosingCall>,
}

/// A call around a closure. Its result may or may not hold that closure.
struct EnclosingCall {
    mentions: Range<usize>,
    /// The slot of its result.
    result: u32,
}

/// How far the walk had got when a call began.
pub struct CallStart {
    position: usize,
    borrowers: usize,
}

/// A use of something that a live closure has captured.
struct Clash<'a> {
    used: &'a Mention,
    capture: &'a Mention,
    /// The slots of the results that the closure must pass through to be in its holder.
    results: Vec<u32>,
}

impl Clash<'_> {
    /// Whether the two would make the same probe.
    fn repeats(&self, other: &Self) -> bool {
        std::ptr::eq(self.used, other.used)
            && self.results == other.results
            && (self.used.is_written || self.capture.fields == other.capture.fields)
    }
}

/// What the walk notes about locals and closures.
#[derive(Default)]
pub struct Captures {
    pub mentions: Vec<Mention>,
    pub holders: Vec<Holder>,
    /// The mentions in each loop.
    pub loops: Vec<Range<usize>>,
    borrowers: Vec<Borrower>,
}

impl Captures {
    /// The position of the next mention.
    pub fn position(&self) -> usize {
        self.mentions.len()
    }

    /// Notes a closure without `move`, whose body began at `start` and has just ended.
    pub fn add_borrower(&mut self, start: usize, first_binding: u32) {
        self.borrowers.push(Borrower {
            body: start..self.position(),
            first_binding,
            calls: Vec::new(),
        });
    }

    /// Leaves the mentions since `start` as reads, and returns their writes, which an assignment
    /// makes only after its right side.
    pub fn take_writes(&mut self, start: usize) -> Vec<Mention> {
        let mut writes = Vec::new();
        for mention in &mut self.mentions[start..] {
            if mention.is_written {
                writes.push(mention.clone());
                mention.is_written = false;
            }
        }
        writes
    }

    pub fn begin_call(&self) -> CallStart {
        CallStart {
            position: self.position(),
            borrowers: self.borrowers.len(),
        }
    }

    /// Notes a call, whose result has this slot, around the closures that were made in it.
    pub fn end_call(&mut self, start: CallStart, result: u32) {
        let end = self.position();
        for borrower in &mut self.borrowers[start.borrowers..] {
            borrower.calls.push(EnclosingCall {
                mentions: start.position..end,
                result,
            });
        }
    }

    /// Drops the holders that can hold no closure, which are nearly all.
    fn keep_holders_of_closures(&mut self) {
        let borrowers = &self.borrowers;
        self.holders.retain(|holder| {
            holder.slot.is_none() || borrowers.iter().any(|it| holder.is_made_with(&it.body))
        });
    }

    /// Finds where each holder's life ends. That depends on later holders, so they go first.
    fn find_ends(&mut self) {
        for index in (0..self.holders.len()).rev() {
            self.holders[index].end = self.end_of(&self.holders[index]);
        }
    }

    /// A holder lives to its last use, to the end of any later loop around a use, and for as long
    /// as any closure that uses it.
    fn end_of(&self, holder: &Holder) -> usize {
        let born = holder.made.end;
        let mut end = holder.end;
        for position in born..self.position() {
            if Some(self.mentions[position].binding) != holder.binding {
                continue;
            }
            end = end.max(position);
            let is_around =
                |mentions: &Range<usize>| mentions.start >= born && mentions.contains(&position);
            for body in self.loops.iter().filter(|body| is_around(body)) {
                end = end.max(body.end);
            }
            for heir in &self.holders {
                if heir.slot.is_none() && is_around(&heir.made) {
                    end = end.max(heir.end);
                }
            }
        }
        end
    }

    /// Each use, while `holder` lives, of something that a closure in it has captured.
    fn clashes(&self, holder: &Holder) -> Vec<Clash<'_>> {
        let borrowers = self.borrowers.iter();
        let held: Vec<_> = borrowers
            .filter(|it| holder.is_made_with(&it.body))
            .collect();
        let mut clashes = Vec::new();
        for used in &self.mentions[holder.made.end..holder.end] {
            for borrower in &held {
                for capture in &self.mentions[borrower.body.clone()] {
                    if capture.binding >= borrower.first_binding || !used.overlaps(capture) {
                        continue;
                    }
                    let calls = borrower.calls.iter();
                    let calls = calls.filter(|call| holder.is_made_with(&call.mentions));
                    clashes.push(Clash {
                        used,
                        capture,
                        results: calls.map(|call| call.result).collect(),
                    });
                }
            }
        }
        clashes.dedup_by(|later, earlier| later.repeats(earlier));
        clashes
    }
}

impl Body {
    /// Adds a probe for each clash. The verdict is left to the tracer, which knows the types, and
    /// which runs only once rustc has accepted the borrows.
    pub fn check_captures(&mut self) {
        let mut captures = std::mem::take(&mut self.captures);
        captures.keep_holders_of_closures();
        captures.find_ends();
        for holder in &captures.holders {
            for clash in captures.clashes(holder) {
                self.probe_clash(holder, &clash);
            }
        }
    }

    fn probe_clash(&mut self, holder: &Holder, clash: &Clash<'_>) {
        let Clash {
            used,
            capture,
            results,
        } = clash;
        let tracer = tracer();
        let mark = self.new_mark(used.name.span());
        let name = used.name.to_string();
        let variable = optional(used.slot);
        let holder = optional(holder.slot);
        let report = quote! {
            #tracer.overwrite(#mark, #name, #variable, #holder, &[#(#results),*]);
        };
        if used.is_written {
            self.probe(report);
            return;
        }

        // Otherwise only types tell whether it is a write: to a method's receiver, or through a
        // `&mut` that holds the captured part.
        let part = &used.fields;
        let captured = &capture.fields;
        if let Some(slot) = used.slot
            && (used.method.is_some() || part.len() < captured.len())
        {
            let method = optional(used.method);
            self.probe(quote! {
                if #tracer.may_write(#mark, #slot, &[#(#part),*], &[#(#captured),*], #method) {
                    #report
                }
            });
        }
    }
}
