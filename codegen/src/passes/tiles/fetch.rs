//! Loads an invocation's runs of a slab into registers, and later puts them in workgroup memory.
//!
//! A load that a branch surrounds, or whose result is worked on at once, makes the invocation wait.
//! So the loads here know nothing of edges: each address is merely kept inside the buffer, which
//! cannot change. What lies outside the matrix is cleared on the way to workgroup memory.
//!
//! A run of narrow elements that is not aligned lies in two aligned chunks. Both are loaded, and it
//! is shifted out of them.

use super::{
    Dealer,
    room::lines,
    stage::Slab,
    window::{Place, WORD_BYTES, Window, words_of},
};
use crate::{
    build::Val,
    ir::{Access, Intrinsic, Op, Param, Root, Type, Var, intrinsic::Address},
};

const CHUNK: u32 = Access::MAX_ALIGN;

/// No run of a matrix starts further into it than this.
const FURTHEST: u64 = (1 << u32::BITS) - 2 * CHUNK as u64;

/// How the runs of a slab are loaded.
#[derive(Clone, Copy)]
pub struct Loads {
    run_bytes: u32,
    /// The size of each load.
    piece: u32,
    /// Whether a run is shifted out of aligned chunks.
    pub is_shifted: bool,
}

impl Loads {
    /// The bytes that are loaded for a run.
    fn bytes(self) -> u32 {
        self.run_bytes + if self.is_shifted { CHUNK } else { 0 }
    }

    /// The registers that hold those.
    pub fn words(self) -> u32 {
        self.bytes().div_ceil(WORD_BYTES)
    }
}

/// The part of a buffer that the loads for a window may touch.
#[derive(Clone, Copy)]
struct Reach<'b> {
    /// Where it starts in the buffer, which is aligned for them. It is an `I64`.
    base: Val<'b>,
    /// The `I32` bytes from there to the matrix. They are negative if that starts in a chunk which
    /// the buffer has only the end of.
    lead: Val<'b>,
    /// The `I64` size of the buffer.
    end: Val<'b>,
}

impl<'b> Reach<'b> {
    fn len(self) -> Val<'b> {
        self.end - self.base.umin(self.end)
    }
}

impl<'b> Dealer<'_, 'b> {
    pub fn loads(&self, slab: Slab<'b>, source: Window<'b>) -> Loads {
        let size = source.component.bytes();
        let run_bytes = slab.run(source) * size;
        let is_shifted = source.align < WORD_BYTES
            && run_bytes >= CHUNK
            && !self.target.uses_descriptors
            && !self.survey.is_rolled;
        Loads {
            run_bytes,
            piece: if is_shifted {
                CHUNK
            } else {
                run_bytes.min(source.align)
            },
            is_shifted,
        }
    }

    /// The registers that an invocation needs for its runs of a slab.
    pub fn words_for(&self, slab: Slab<'b>, source: Window<'b>) -> u32 {
        self.runs_each(slab, source) * self.loads(slab, source).words()
    }

    /// Declares those registers.
    pub fn registers_for(&self, slab: Slab<'b>, source: Window<'b>) -> Var {
        let word = Type::raw(self.loads(slab, source).bytes().min(WORD_BYTES));
        self.b.var(word, self.words_for(slab, source))
    }

    fn reach(&self, source: Window<'b>, loads: Loads) -> Reach<'b> {
        let b = self.b;
        let Root::Buffer(param) = source.root else {
            unreachable!("an unread tile is in a buffer");
        };
        let [Param::Buffer { element_bytes, .. }, Param::Scalar(ty), ..] =
            self.copy.old.params[param as usize..]
        else {
            unreachable!("a buffer's length follows it");
        };
        let end = b.op(ty, Op::Param(param + 1)).resize(Type::I64) * u64::from(element_bytes);
        let offset = source.offset.resize(Type::I64);
        let mut lead = b.u64(0);
        if loads.is_shifted {
            let address = b.op(Type::I64, Intrinsic::Address(Address(param)).call(None, []));
            let in_chunk = (address + offset) % u64::from(CHUNK);
            lead = (offset.ult(in_chunk)).select(in_chunk - u64::from(CHUNK), in_chunk);
        }
        let base = offset - lead;
        Reach {
            base,
            lead: lead.resize(Type::I32),
            end,
        }
    }

    /// Loads the slab that `source` starts at into `words`. That may be anywhere.
    pub fn fetch(&self, slab: Slab<'b>, source: Window<'b>, words: Var) {
        let b = self.b;
        let loads = self.loads(slab, source);
        let bytes = u64::from(loads.bytes());
        let mut reach = self.reach(source, loads);
        let mut has_room = b.bool(true);
        if matches!(source.root, Root::Buffer(param) if self.facts.is_roomy(param)) {
            // A matrix that starts any later is empty, or out of reach.
            let latest = reach.end - bytes;
            let as_aligned = latest - (latest - reach.base) % u64::from(CHUNK);
            reach.base = latest.ult(reach.base).select(as_aligned, reach.base);
        } else {
            has_room = !reach.len().ult(bytes);
            let ty = b.kernel().vars[words.index()].ty;
            for index in 0..self.words_for(slab, source) {
                b.set(words, b.u32(index), b.constant(ty, 0));
            }
        }
        let aligned = !u64::from(loads.piece - 1);
        let last = (reach.end - reach.base - bytes).umin(FURTHEST);
        let last = last.resize(Type::I32) & aligned;
        b.when(has_room, || {
            self.each_run(slab, source, |index, place| {
                let mut start = source.distance(place) + reach.lead;
                if loads.is_shifted {
                    start = start & aligned;
                }
                let start = reach.base + start.umin(last).resize(Type::I64);
                let load = |further: u32| {
                    let access = Access {
                        root: source.root,
                        offset: (start + u64::from(further)).id,
                        align: loads.piece,
                        guard: None,
                    };
                    b.op(Type::raw(loads.piece), Op::Load(access))
                };
                let starts = (0..loads.bytes()).step_by(loads.piece as usize);
                let pieces: Vec<_> = starts.map(load).collect();
                let joined = pieces.chunks(WORD_BYTES.div_ceil(loads.piece) as usize);
                let all = joined.flat_map(|pieces| words_of(b.join(pieces)));
                for (word, number) in all.zip(0..) {
                    b.set(words, index * u64::from(loads.words()) + number, word);
                }
            });
        });
    }

    /// Whether a fetch gets all that a slab has of its matrix. It does not if the loads for some
    /// run would leave the buffer, and so have been moved.
    pub fn is_in_reach(&self, slab: Slab<'b>, source: Window<'b>) -> Val<'b> {
        let b = self.b;
        let loads = self.loads(slab, source);
        let splits_no_run = source.edges.is_none_or(|it| it.grain >= loads.run_bytes);
        if splits_no_run && !loads.is_shifted && loads.piece == loads.run_bytes.min(CHUNK) {
            return b.bool(true);
        }
        let reach = self.reach(source, loads);
        let wide = |value: Val<'b>| value.resize(Type::I64);
        let (lines, line_len) = lines(slab.shape, slab.staged.layout);
        let Place { line, position } = source.start;
        let mut end_line = line + u64::from(lines);
        let mut starts_inside = b.bool(true);
        if let Some(edges) = source.edges {
            starts_inside = line.ult(edges.lines) & position.ult(edges.line_len);
            end_line = end_line.umin(edges.lines);
        }
        let size = u64::from(source.component.bytes());
        let line_end = (wide(position) + u64::from(line_len)) * size;
        let end = wide(end_line - 1) * wide(source.stride) + line_end + u64::from(2 * CHUNK);
        let origin = Place {
            line: b.u32(0),
            position: b.u32(0),
        };
        let is_past_base = !reach.lead.slt(0) | !source.distance(origin).ult(u64::from(CHUNK));
        starts_inside & is_past_base & end.ule(reach.len().umin(FURTHEST))
    }

    /// Stages a slab that has been fetched, and is in reach. The caller writes the barriers.
    pub fn stash(&self, slab: Slab<'b>, source: Window<'b>, words: Var) {
        let b = self.b;
        let loads = self.loads(slab, source);
        self.each_run(slab, source, |index, place| {
            let word = |number| b.get(words, index * u64::from(loads.words()) + number);
            let mut run: Vec<_> = (0..u64::from(loads.words())).map(word).collect();
            if loads.is_shifted {
                let start = source.distance(place) + self.reach(source, loads).lead;
                run = shifted(run, start % u64::from(CHUNK));
            }
            source.clear_outside(place, &mut run);
            let chunks = run.chunks((CHUNK / WORD_BYTES) as usize);
            let chunks: Vec<_> = chunks.map(|words| b.join(words)).collect();
            self.put(slab, source, place, &chunks);
        });
    }
}

/// What is left of some words without their first `bytes`, and without as many at the end as make
/// up a chunk with those.
fn shifted<'b>(mut words: Vec<Val<'b>>, bytes: Val<'b>) -> Vec<Val<'b>> {
    for step in [2, 1] {
        let stays = (bytes & (step as u64 * u64::from(WORD_BYTES))).eq(0);
        let pairs = words.iter().zip(&words[step..]);
        words = pairs
            .map(|(&own, &later)| stays.select(own, later))
            .collect();
    }
    let bits = (bytes % u64::from(WORD_BYTES) * 8).resize(Type::I64);
    let funnel = |pair: &[Val<'b>]| {
        let both = bytes.builder.join(pair).bits(Type::I64);
        (both >> bits).resize(Type::I32)
    };
    words.windows(2).map(funnel).collect()
}
