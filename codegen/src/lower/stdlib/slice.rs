//! The methods of slices and arrays.

use std::sync::Arc;

use spirl_trace::Type;

use super::{Adapter, iterator::Item};
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        control::Exit,
        place::{Place, Referent, Selection},
        value::{Kind, Value},
    },
};

/// A loop that the compiler writes is unrolled up to this many trips, and a copy of this many
/// elements is one access.
const SHORT: u64 = 16;

/// The length of the array in `Option<&[T; N]>` or in `(&[[T; N]], ..)`.
fn chunk_len(ty: &Type) -> Option<usize> {
    match ty.peeled() {
        Type::Array(_, len) => Some(len),
        Type::Slice(element) => chunk_len(&element),
        Type::Adt(adt) => chunk_len(&adt.variants.last()?.fields.first()?.ty),
        _ => None,
    }
}

impl<'b> Lowerer<'b> {
    /// Runs `body` on each of `0..count`. When they run out, the result is `done`.
    pub(in crate::lower) fn for_indices(
        &mut self,
        count: Val<'b>,
        done: &Value<'b>,
        body: &mut dyn FnMut(&mut Self, &Exit<'b>, Val<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        let counter = Value::Record(
            Kind::Iterator(Adapter::Counter),
            [count.like(0), count].map(Value::usize).into(),
        );
        let counter = self.cell(&counter)?;
        let unroll = count.constant().is_some_and(|count| count <= SHORT);
        self.for_each(&counter, unroll, done, &mut |this, exit, index| {
            this.val(&index).and_then(|index| body(this, exit, index))
        })
    }

    fn get(&mut self, slice: &Place<'b>, selection: Selection<'b>) -> Flow<Value<'b>> {
        let part = self.select(slice, selection)?;
        Ok(Value::option(selection.fits, Some(self.reference(part)?)))
    }

    fn split(&mut self, slice: &Place<'b>, middle: Val<'b>, len: Val<'b>) -> Flow<[Place<'b>; 2]> {
        Ok([
            self.subsequence(slice, middle.like(0), middle)?,
            self.subsequence(slice, middle, len - middle)?,
        ])
    }

    fn pair(&mut self, [first, second]: [Place<'b>; 2]) -> Flow<Value<'b>> {
        Ok(Value::tuple([
            self.reference(first)?,
            self.reference(second)?,
        ]))
    }

    pub(super) fn slice_method(
        &mut self,
        name: &str,
        place: &Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        if let ("map", [closure]) = (name, arguments) {
            let (Value::Array(elements), callee) = (self.read(place)?, self.callee(closure)?)
            else {
                return self.mismatch("an array");
            };
            return Ok(Value::Array(
                elements
                    .iter()
                    .map(|element| self.invoke(&callee, vec![element.clone()]))
                    .collect::<Flow<_>>()?,
            ));
        }
        let (slice, len) = self.sequence(place)?;
        let zero = self.b.u64(0);
        let unit = Value::unit();
        match (name.strip_suffix("_mut").unwrap_or(name), arguments) {
            ("len", []) => Ok(Value::usize(len)),
            ("is_empty", []) => Ok(Value::bool(len.eq(0))),
            ("as_slice" | "as_mut_slice", []) => self.reference(slice),
            ("iter", []) => self.indexed(Item::Reference, slice, len, zero),
            (kind @ ("chunks" | "chunks_exact" | "windows"), [size]) => {
                let size = self.val(size)?;
                self.check(
                    !size.eq(0),
                    FaultKind::Panic,
                    &format!("`{name}` needs a size that is not zero"),
                )?;
                match kind {
                    "chunks" => self.indexed(
                        Item::RaggedChunk,
                        slice,
                        len / size + (len % size).umin(1),
                        size,
                    ),
                    "chunks_exact" => self.indexed(Item::Chunk, slice, len / size, size),
                    _ => self.indexed(Item::Window, slice, len - len.umin(size - 1), size),
                }
            }
            ("first", []) => self.get(
                &slice,
                Selection {
                    start: zero,
                    end: None,
                    fits: !len.eq(0),
                },
            ),
            ("last", []) => self.get(
                &slice,
                Selection {
                    start: len - 1,
                    end: None,
                    fits: !len.eq(0),
                },
            ),
            (end @ ("split_first" | "split_last"), []) => {
                let (one, rest) = if end == "split_first" {
                    (zero, zero + 1)
                } else {
                    (len - 1, zero)
                };
                let parts = [
                    self.element(&slice, one)?,
                    self.subsequence(&slice, rest, len - 1)?,
                ];
                Ok(Value::option(!len.eq(0), Some(self.pair(parts)?)))
            }
            ("first_chunk", []) if let Some(count) = chunk_len(output) => self.get(
                &slice,
                Selection {
                    start: zero,
                    end: Some(zero + count as u64),
                    fits: !len.ult(count as u64),
                },
            ),
            ("get", [index]) => self
                .selection(len, index)
                .and_then(|selection| self.get(&slice, selection)),
            ("get_unchecked", [index]) => {
                let part = self
                    .selection(len, index)
                    .and_then(|selection| self.select(&slice, selection))?;
                self.reference(part)
            }
            ("split_at", [middle]) => {
                let middle = self.val(middle)?;
                self.check(
                    middle.ule(len),
                    FaultKind::OutOfBounds,
                    &format!("`{name}` out of bounds"),
                )?;
                self.split(&slice, middle, len)
                    .and_then(|halves| self.pair(halves))
            }
            ("as_chunks", []) if let Some(size @ 1..) = chunk_len(output) => {
                let [mut chunks, rest] =
                    self.split(&slice, len / size as u64 * size as u64, len)?;
                for target in &mut chunks.referents {
                    let Referent::Memory(_, _, ty) = target else {
                        return self.unsupported_method("a local array", name);
                    };
                    *ty = Type::Array(Arc::new(ty.clone()), size);
                }
                self.pair([
                    Place {
                        len: Some(len / size as u64),
                        ..chunks
                    },
                    rest,
                ])
            }
            ("as_flattened", []) => {
                let (first, size) = self.sequence(&Place { len: None, ..slice })?;
                self.reference(Place {
                    len: Some(len * size),
                    ..first
                })
            }
            ("swap", [i, j]) => {
                let a = self.index(&slice, i)?;
                let b = self.index(&slice, j)?;
                self.swap(&a, &b)
            }
            ("reverse", []) => self.for_indices(len / 2, &unit, &mut |this, _, index| {
                let a = this.element(&slice, index)?;
                let b = this.element(&slice, len - 1 - index)?;
                this.swap(&a, &b).map(drop)
            }),
            ("fill", [value]) => {
                self.require_plain_clone(value)?;
                self.for_indices(len, &unit, &mut |this, _, index| {
                    this.element(&slice, index)
                        .and_then(|element| this.write(&element, value))
                })
            }
            ("contains", [value]) => self.for_indices(
                len,
                &Value::bool(self.b.bool(false)),
                &mut |this, exit, index| {
                    let is_equal = this.element(&slice, index).and_then(|element| {
                        this.compare("eq", element, Place::frozen(value.clone()), false)
                    })?;
                    this.when(is_equal, |this| {
                        this.leave(exit, &Value::bool(this.b.bool(true)))
                    })
                },
            ),
            ("copy_from_slice", [source]) => {
                let (source, count) = self
                    .peel(Place::frozen(source.clone()))
                    .and_then(|source| self.sequence(&source))?;
                self.check(
                    len.eq(count),
                    FaultKind::Panic,
                    "`copy_from_slice` needs slices of one length",
                )?;
                if let Some(count) = len
                    .constant()
                    .or(count.constant())
                    .filter(|&count| count <= SHORT)
                {
                    let [from, to] = [source, slice].map(|slice| Place {
                        len: Some(zero + count),
                        ..slice
                    });
                    return self
                        .read(&from)
                        .and_then(|elements| self.write(&to, &elements))
                        .map(|()| unit);
                }
                self.for_indices(len, &unit, &mut |this, _, index| {
                    let from = this.element(&source, index)?;
                    let to = this.element(&slice, index)?;
                    this.read(&from)
                        .and_then(|element| this.write(&to, &element))
                })
            }
            _ => self.unsupported_method("a slice", name),
        }
    }
}
