//! Takes a value apart into 32-bit words, the unit in which it moves between invocations.

use std::rc::Rc;

use crate::{
    build::Val,
    ir,
    lower::{Flow, Lowerer, value::Value},
};

pub(super) const WORD_BYTES: u32 = 4;

/// Gives the word that is to replace another.
type Replace<'f, 'b> = dyn FnMut(Val<'b>) -> Val<'b> + 'f;

impl<'b> Lowerer<'b> {
    /// A value with each of its words replaced, in order. A scalar that is shorter has a word of
    /// its own. An enum is its tag, and then the fields of each variant that it may be.
    pub(super) fn map_words(
        &mut self,
        value: &Value<'b>,
        each: &mut Replace<'_, 'b>,
    ) -> Flow<Value<'b>> {
        Ok(match value {
            Value::Record(kind, parts) => Value::Record(kind.clone(), self.map_parts(parts, each)?),
            Value::Array(parts) => Value::Array(self.map_parts(parts, each)?),
            Value::Scalar(num) => num.with(map_val(num.val, each)),
            // A matrix has no size, and a chunk of a vector has.
            Value::Raw(chunk) if chunk.ty().bytes() > 0 => Value::Raw(map_val(*chunk, each)),
            Value::Enum(adt, tag, variants) => {
                let tag = each(*tag);
                let mut mapped = Vec::new();
                for variant in variants.iter() {
                    mapped.push(match variant {
                        Some(fields) => Some(self.map_words(fields, each)?),
                        None => None,
                    });
                }
                Value::Enum(adt.clone(), tag, mapped.into())
            }
            Value::Raw(_) | Value::Ref(_) => {
                return self.refuse(
                    "a reference or a matrix cannot move between invocations; move an index \
                     instead",
                );
            }
        })
    }

    fn map_parts(
        &mut self,
        parts: &[Value<'b>],
        each: &mut Replace<'_, 'b>,
    ) -> Flow<Rc<[Value<'b>]>> {
        self.step(parts.len())?;
        parts
            .iter()
            .map(|part| self.map_words(part, each))
            .collect()
    }

    /// The words of a value, in the order of [`Lowerer::map_words`].
    pub(super) fn words(&mut self, value: &Value<'b>) -> Flow<Vec<Val<'b>>> {
        let mut words = Vec::new();
        self.map_words(value, &mut |word| {
            words.push(word);
            word
        })?;
        Ok(words)
    }
}

fn map_val<'b>(value: Val<'b>, each: &mut Replace<'_, 'b>) -> Val<'b> {
    match value.ty() {
        ir::Type::Bool => {
            let word = value.select(value.builder.u32(1), 0);
            !each(word).eq(0)
        }
        ty @ (ir::Type::I8 | ir::Type::I16) => each(value.resize(ir::Type::I32)).resize(ty),
        ty => {
            let words: Vec<_> = (0..ty.bytes())
                .step_by(WORD_BYTES as usize)
                .map(|start| each(value.to_raw().bytes(start, WORD_BYTES)))
                .collect();
            value.builder.join(&words).bits(ty)
        }
    }
}
