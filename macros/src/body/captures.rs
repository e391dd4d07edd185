//! Finds closures that may outlive the value of a variable that they capture.
//!
//! Without `move`, rustc decides from types whether a closure borrows a variable, takes its value,
//! or borrows what it points to. The compiler always borrows. The difference shows only if the
//! variable changes while the closure lives, which rustc allows in just the last two cases, so that
//! is refused.

use std::ops::Range;

use proc_macro2::Ident;
use quote::quote;

use super::{Body, hidden, optional};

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

/// A value that may hold closures.
#[derive(Clone)]
pub struct Holder {
    /// The mentions in the expression that makes it.
    pub made: Range<usize>,
    /// The binding that names it. The iterator of a `for` has none.
    pub binding: Option<u32>,
    /// The slot of its type, unless it is itself a closure.
    pub slot: Option<u32>,
    /// The mention just past its last use, as far as is known.
    pub end: usize,
}

/// A closure that is not `move`.
pub struct Borrower {
    pub body: Range<usize>,
    /// The first binding that is its own.
    pub own: u32,
    /// Each call that it is inside: the mentions in that, and the slot of its result.
    pub calls: Vec<(Range<usize>, u32)>,
}

/// Positions are indices into `mentions`, which is in the order of the source.
#[derive(Default)]
pub struct Captures {
    pub mentions: Vec<Mention>,
    pub closures: Vec<Borrower>,
    pub holders: Vec<Holder>,
    pub loops: Vec<Range<usize>>,
}

impl Captures {
    /// Leaves the mentions since `start` as reads, and returns their writes, which come after the
    /// right side.
    pub fn take_writes(&mut self, start: usize) -> Vec<Mention> {
        let writes = self.mentions[start..]
            .iter()
            .filter(|mention| mention.is_written)
            .cloned()
            .collect();
        self.mentions[start..]
            .iter_mut()
            .for_each(|mention| mention.is_written = false);
        writes
    }

    /// The numbers of mentions and of closures so far, for [`Self::end_call`].
    pub fn begin_call(&self) -> (usize, usize) {
        (self.mentions.len(), self.closures.len())
    }

    /// Notes a call around the closures that were made in it, which its result may or may not hold.
    pub fn end_call(&mut self, (mention, closure): (usize, usize), result: u32) {
        self.closures[closure..]
            .iter_mut()
            .for_each(|it| it.calls.push((mention..self.mentions.len(), result)));
    }

    /// Extends each holder's life over its uses, the loops around them, and the holders that are
    /// made of it.
    fn find_ends(&mut self) {
        for index in (0..self.holders.len()).rev() {
            let Holder {
                made,
                binding,
                mut end,
                ..
            } = self.holders[index].clone();
            for at in (made.end..self.mentions.len())
                .filter(|&at| Some(self.mentions[at].binding) == binding)
            {
                let loops = self
                    .loops
                    .iter()
                    .filter(|body| body.start >= made.end && body.contains(&at));
                let later = self
                    .holders
                    .iter()
                    .filter(|heir| heir.made.start >= made.end);
                let heirs = later.filter(|heir| heir.made.contains(&at) && heir.slot.is_none());
                end = loops
                    .map(|body| body.end)
                    .chain(heirs.map(|heir| heir.end))
                    .fold(end.max(at), usize::max);
            }
            self.holders[index].end = end;
        }
    }

    /// Each later use of something that a closure in `holder` has captured, the capture, and the
    /// slots of the results that the closure must pass through to be held.
    fn clashes(&self, holder: &Holder) -> Vec<(&Mention, &Mention, Vec<u32>)> {
        let inside =
            |body: &Range<usize>| holder.made.start <= body.start && body.end <= holder.made.end;
        let captured: Vec<_> = (self.closures.iter().filter(|closure| inside(&closure.body)))
            .flat_map(|Borrower { body, own, calls }| {
                let results: Vec<_> = calls
                    .iter()
                    .filter(|(call, _)| inside(call))
                    .map(|&(_, slot)| slot)
                    .collect();
                let outer = self.mentions[body.clone()]
                    .iter()
                    .filter(|mention| mention.binding < *own);
                outer.map(move |mention| (mention, results.clone()))
            })
            .collect();
        let overlaps = |a: &Mention, b: &Mention| {
            a.binding == b.binding && a.fields.iter().zip(&b.fields).all(|(a, b)| a == b)
        };
        let later = self.mentions[holder.made.end..holder.end].iter();
        let pairs = later.flat_map(|used| {
            let clashing = captured
                .iter()
                .filter(move |(capture, _)| overlaps(used, capture));
            clashing.map(move |(capture, results)| (used, *capture, results.clone()))
        });
        let mut pairs: Vec<_> = pairs.collect();
        pairs.dedup_by(|a, b| {
            std::ptr::eq(a.0, b.0) && a.2 == b.2 && (a.0.is_written || a.1.fields == b.1.fields)
        });
        pairs
    }
}

impl Body {
    /// Left to the tracer, which knows the types, and which runs only once rustc has accepted the
    /// borrows.
    pub fn check_captures(&mut self) {
        let mut captures = std::mem::take(&mut self.captures);
        let tracer = hidden("tracer");
        let tree = hidden("__tree");
        captures.find_ends();
        for holder in &captures.holders {
            for (used, capture, results) in captures.clashes(holder) {
                let at = self.at(used.name.span());
                let name = used.name.to_string();
                let variable = used.slot.into_iter();
                let holder = holder.slot.into_iter();
                let report = quote!(#tracer.overwrite(#at, #name, &[#(#variable)*], &[#(#holder)*], &[#(#results),*]););
                let part = &used.fields;
                let captured = &capture.fields;
                let method = optional(used.method);
                // Otherwise only types tell whether it is a write: to a method's receiver, or
                // through a `&mut`.
                match used.slot {
                    _ if used.is_written => self.probes.extend(report),
                    Some(slot) if used.method.is_some() || part.len() < captured.len() => self.probes.extend(quote! {
                        if #tracer.may_write(#at, #slot, [&[#(#part),*], &[#(#captured),*]], #tree::#method) { #report }
                    }),
                    _ => {}
                }
            }
        }
    }
}
