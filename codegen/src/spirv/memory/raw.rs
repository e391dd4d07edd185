//! Splits and joins *raw* values, which are bytes in the type that [`Type::raw`] gives for their
//! number: an integer of up to one word, or a vector of words.

use rspirv::spirv::Op as Code;

use crate::ir::Type;
use crate::spirv::writer::{Id, Writer, ids};

/// The bytes in a word.
pub(super) const WORD: u32 = 4;

/// A value of type `ty` as a raw one.
pub(super) fn from_type(w: &mut Writer, value: Id, ty: Type) -> Id {
    let raw = Type::raw(ty.bytes());
    if ty == raw {
        value
    } else {
        w.op(Code::Bitcast, raw, &[value])
    }
}

/// A raw value as one of type `ty`.
pub(super) fn to_type(w: &mut Writer, value: Id, ty: Type) -> Id {
    if ty == Type::raw(ty.bytes()) {
        value
    } else {
        w.op(Code::Bitcast, ty, &[value])
    }
}

/// Makes one raw value from raw parts of `part_size` bytes each, lowest first.
pub(super) fn join(w: &mut Writer, parts: &[Id], part_size: u32) -> Id {
    if let [whole] = *parts {
        return whole;
    }
    let size = part_size * parts.len() as u32;
    if part_size >= WORD {
        return w.op(Code::CompositeConstruct, Type::raw(size), parts);
    }
    if size > WORD {
        let in_words = parts.chunks((WORD / part_size) as usize);
        let words: Vec<_> = in_words.map(|word| join(w, word, part_size)).collect();
        return join(w, &words, WORD);
    }
    let vector_type = w.vector_type(Type::raw(part_size), parts.len() as u32);
    let vector = w.compute(Code::CompositeConstruct, vector_type, ids(parts));
    w.op(Code::Bitcast, Type::raw(size), &[vector])
}

/// Cuts a raw value of `size` bytes into raw parts of `part_size` bytes each, lowest first.
pub(super) fn split(w: &mut Writer, whole: Id, size: u32, part_size: u32) -> Vec<Id> {
    if size == part_size {
        return vec![whole];
    }
    if size <= WORD {
        let part = Type::raw(part_size);
        let count = size / part_size;
        let vector_type = w.vector_type(part, count);
        let vector = w.compute(Code::Bitcast, vector_type, ids(&[whole]));
        return (0..count).map(|i| w.extract(part, vector, i)).collect();
    }
    let count = size / WORD;
    let words: Vec<_> = (0..count).map(|i| w.extract(Type::I32, whole, i)).collect();
    if part_size >= WORD {
        let in_parts = words.chunks((part_size / WORD) as usize);
        return in_parts.map(|part| join(w, part, WORD)).collect();
    }
    let mut parts = Vec::new();
    for word in words {
        parts.extend(split(w, word, WORD, part_size));
    }
    parts
}
