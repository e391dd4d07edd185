//! Joins the loads of neighbouring words, such as the fields of one element, into one wide load.
//!
//! - **Driver:** NVIDIA's, seen in 580.
//! - **Fault:** none, but it never joins loads itself, and may put one off until its first use.
//! - **Tests:** those below.
//!
//! Before:
//!
//! ```text
//! %0: i64 = p1
//! %1: i64 = add %0, 4_i64
//! %2: f32 = load p0[%1] align 4
//! store p2[0] align 4, %2
//! %3: i32 = load p0[%0] align 8
//! store p2[4] align 4, %3
//! ```
//!
//! After:
//!
//! ```text
//! %0: i64 = p1
//! %1: i64 = add %0, 4_i64
//! %2: i32x2 = load p0[%0] align 8
//! %3: i32 = %2.1
//! %4: f32 = convert.bits %3
//! store p2[0] align 4, %4
//! %5: i32 = %2.0
//! store p2[4] align 4, %5
//! ```
//!
//! The wide load takes the place of the earliest. It reads only words that were sure to be read,
//! from a buffer that nothing writes, so it stays in bounds and gives the same values.
//!
//! - **Needs** checks that have become exits, and the alignments that `ranges` proves.
//! - **Leaves** a kernel without such loads just as it was.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::build::{Rebuild, rebuild};
use crate::ir::{Access, Binary, Inst, Kernel, Op, Param, Root, Type, Value, any_inst};

const WORD: u32 = 4;

/// How many instructions apart the loads may be. A word that is loaded early holds a register.
const REACH: usize = 64;

pub fn run(kernel: &mut Kernel) {
    let mut search = Search {
        kernel,
        sums: FxHashMap::default(),
        joined: FxHashMap::default(),
    };
    search.block(&kernel.body);
    let joined = search.joined;
    if joined.is_empty() {
        return;
    }
    rebuild(kernel, |copy| {
        let pass = Neighbours {
            copy,
            joined,
            loaded: RefCell::default(),
        };
        copy.block(&copy.old.body, &|inst| pass.rewrite(inst));
    });
}

/// The byte of a buffer at the offset `base + term`.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    root: Root,
    base: Value,
    term: u64,
}

/// A load of one word that could be joined with others.
#[derive(Clone, Copy)]
struct Word {
    result: Value,
    place: Place,
    align: u32,
    /// Its index in its block.
    position: usize,
}

/// What becomes of a load that is joined.
#[derive(Clone, Copy)]
struct Part {
    /// The load of the lowest word, which stands for the wide load.
    lowest: Word,
    wide: Type,
    index: u32,
}

struct Search<'k> {
    kernel: &'k Kernel,
    /// For each sum with a constant, the other term and the constant.
    sums: FxHashMap<Value, (Value, u64)>,
    joined: FxHashMap<Value, Part>,
}

impl Search<'_> {
    fn block(&mut self, block: &[Inst]) {
        // Once one of these loads has run, the later ones are sure to.
        let mut words = Vec::new();
        for (position, inst) in block.iter().enumerate() {
            if let Op::Binary(Binary::Add, base, term) = inst.op
                && let Some((sum, term)) = inst.result.zip(self.kernel.constant(term))
            {
                self.sums.insert(sum, (base, term));
            }
            words.extend(self.word(inst, position));
            inst.op.blocks().for_each(|inner| self.block(inner));
            if any_inst(std::slice::from_ref(inst), may_not_go_on) {
                self.join(&std::mem::take(&mut words));
            }
        }
        self.join(&words);
    }

    fn word(&self, inst: &Inst, position: usize) -> Option<Word> {
        let Op::Load(access @ Access { guard: None, .. }) = inst.op else {
            return None;
        };
        let Root::Buffer(buffer) = access.root else {
            return None;
        };
        let result = inst.result?;
        let param = self.kernel.params[buffer as usize];
        let is_constant = matches!(param, Param::Buffer { writable, .. } if !writable);
        // A narrower offset could wrap between two words.
        let is_long = self.kernel.ty(access.offset) == Type::I64;
        let sum = self.sums.get(&access.offset).copied();
        let (base, term) = sum.unwrap_or((access.offset, 0));
        (is_constant && is_long && self.kernel.ty(result).bytes() == WORD).then_some(Word {
            result,
            place: Place {
                root: access.root,
                base,
                term,
            },
            align: access.align,
            position,
        })
    }

    /// Finds the sets among `words`, which are in order, that fill an aligned vector.
    fn join(&mut self, words: &[Word]) {
        for wide in [Type::I32x4, Type::I32x2] {
            for &lowest in words.iter().filter(|word| word.align >= wide.bytes()) {
                let start = words.partition_point(|word| word.position + REACH < lowest.position);
                let end = words.partition_point(|word| word.position <= lowest.position + REACH);
                let neighbour = |index| {
                    let place = Place {
                        term: lowest.place.term.wrapping_add(u64::from(index * WORD)),
                        ..lowest.place
                    };
                    let nearby = std::iter::once(&lowest).chain(&words[start..end]);
                    let mut free = nearby.filter(|word| !self.joined.contains_key(&word.result));
                    Some(free.find(|word| word.place == place)?.result)
                };
                let members: Option<Vec<_>> = (0..wide.bytes() / WORD).map(neighbour).collect();
                let members = members.filter(|members| members[0] == lowest.result);
                for (index, member) in (0..).zip(members.unwrap_or_default()) {
                    let part = Part {
                        lowest,
                        wide,
                        index,
                    };
                    self.joined.insert(member, part);
                }
            }
        }
    }
}

fn may_not_go_on(inst: &Inst) -> bool {
    inst.op.is_terminator() || matches!(inst.op, Op::Loop(..) | Op::Check(..))
}

struct Neighbours<'a, 'b> {
    copy: &'a Rebuild<'b>,
    joined: FxHashMap<Value, Part>,
    /// The wide loads so far, by the old result of their lowest word.
    loaded: RefCell<FxHashMap<Value, Value>>,
}

impl Neighbours<'_, '_> {
    fn rewrite(&self, inst: &Inst) {
        let copy = self.copy;
        let Some((&result, part)) = inst.result.and_then(|it| self.joined.get_key_value(&it))
        else {
            return copy.copy_exactly(inst, &|inst| self.rewrite(inst));
        };
        let Word { place, align, .. } = part.lowest;
        let load = || {
            let access = Access {
                root: place.root,
                offset: (copy.val(place.base) + place.term).id,
                align,
                guard: None,
            };
            copy.builder.op(part.wide, Op::Load(access)).id
        };
        let mut loaded = self.loaded.borrow_mut();
        let vector = *loaded.entry(part.lowest.result).or_insert_with(load);
        let word = copy.builder.op(Type::I32, Op::Extract(vector, part.index));
        copy.define(inst, word.bits(copy.old.ty(result)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::{assert_example, parse};
    use crate::ir::walk;

    /// The types that are loaded, once the pass has run on `text`. It can use four offsets.
    fn loads(text: &str) -> Vec<Type> {
        let mut kernel = parse(&format!(
            "%x: i64 = p1
             %y: i64 = add %x, 4_i64
             %z: i64 = add %x, 8_i64
             %w: i64 = add %x, 12_i64
             %is_near: bool = ult %x, 64_i64
             {text}"
        ));
        run(&mut kernel);
        assert_eq!(crate::ir::verify(&kernel), Ok(()));
        let mut types = Vec::new();
        walk(&kernel.body, &mut |inst| {
            if let Op::Load(_) = inst.op {
                types.extend(inst.result.map(|result| kernel.ty(result)));
            }
        });
        types
    }

    #[test]
    fn a_pair_is_loaded_where_its_first_word_was() {
        assert_example(include_str!("neighbours.rs"), run);
    }

    #[test]
    fn a_load_is_as_wide_as_its_alignment_and_its_words_allow() {
        let three = "%b: f32 = load p0[%y] align 4
                     %c: f32 = load p0[%z] align 8
                     %a: f32 = load p0[%x] align 16";
        let four = format!("{three}\n %d: f32 = load p0[%w] align 4");
        assert_eq!(loads(&four), [Type::I32x4]);
        assert_eq!(loads(&four.replace("16", "8")), [Type::I32x2; 2]);
        assert_eq!(loads(three), [Type::I32x2, Type::F32]);
    }

    #[test]
    fn a_word_that_may_change_or_may_not_be_read_stays_apart() {
        let pair = |buffer: &str, between: &str, guard: &str| {
            loads(&format!(
                "%a: f32 = load {buffer}[%x] align 8
                 {between}
                 %b: f32 = load {buffer}[%y] align 4 {guard}"
            ))
        };
        let branch = |arm: &str| format!("if %is_near {{\n {arm} \n}}");
        assert_eq!(
            pair("p0", &branch("store p2[0] align 4, 7"), ""),
            [Type::I32x2]
        );
        assert_eq!(pair("p0", &branch("return"), ""), [Type::F32; 2]);
        assert_eq!(pair("p0", "", "if %is_near"), [Type::F32; 2]);
        assert_eq!(pair("p2", "", ""), [Type::F32; 2]);
        let far = "store p2[0] align 4, 7\n".repeat(REACH);
        assert_eq!(pair("p0", &far, ""), [Type::F32; 2]);
    }
}
