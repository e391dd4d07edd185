//! `print!` and `println!`: writes a record to the [`log`].

use spirl_trace::{
    Scalar, Site, Type,
    print::{Print, width},
    tree::Expr,
};

use super::{Flow, Lowerer, place::Place, value::Value};
use crate::{
    build::Val,
    ir::{
        self, Access, Builtin, Intrinsic, Op, Param, Root,
        intrinsic::{Atomic, AtomicOp, Ordering, Reach},
    },
    log,
};

/// The log, as one kernel's code sees it.
#[derive(Clone, Copy)]
struct Log(Root);

impl Log {
    fn access(self, word: Val<'_>) -> Option<Access> {
        Some(Access {
            root: self.0,
            offset: (word * 4).id,
            align: 4,
            guard: None,
        })
    }

    fn store(self, word: Val<'_>, value: Val<'_>) {
        self.access(word)
            .into_iter()
            .for_each(|access| word.builder.effect(Op::Store(access, value.id)));
    }

    /// Writes one scalar.
    fn put(self, word: Val<'_>, scalar: Val<'_>) {
        self.store(word, scalar.resize(ir::Type::I32));
        self.store(word + 1, (scalar >> 32).resize(ir::Type::I32));
    }

    /// Reads a word of the header, and adds to it if there is an `amount`.
    fn count<'b>(self, word: Val<'b>, amount: Option<Val<'b>>) -> Val<'b> {
        let op = if amount.is_some() {
            AtomicOp::Add
        } else {
            AtomicOp::Load
        };
        let atomic = Intrinsic::Atomic(Atomic {
            op,
            ordering: Ordering::Relaxed,
            reach: Reach::Device,
        });
        word.builder.op(
            ir::Type::I32,
            atomic.call(self.access(word), amount.map(|amount| amount.id)),
        )
    }
}

impl<'b> Lowerer<'b> {
    pub fn print(&mut self, site: u32, arguments: &'static [Expr]) -> Flow<Value<'b>> {
        let (b, Site::Print(print)) = (self.b, self.site(site)) else {
            return self.mismatch("a format");
        };
        // Whatever can fault comes before the record is reserved, so that none is left half
        // written.
        let mut places = Vec::new();
        let mut scalars = b.u64(0);
        for (argument, ty) in arguments.iter().zip(&print.types) {
            let place = self
                .place(argument, false)
                .and_then(|place| self.peel(place))?;
            scalars = scalars
                + match ty {
                    Type::Slice(element) => self.sequence(&place)?.1 * width(element) as u64 + 1,
                    _ => b.u64(width(ty) as u64),
                };
            places.push(place);
        }
        let size = scalars * 2 + u64::from(log::RECORD_HEADER);
        let is_small = size.ule(u64::from(log::LARGEST_RECORD));
        let size = size.resize(ir::Type::I32);

        let ((log, id), cursor, capacity) = (
            self.declare_print(print),
            b.u32(log::CURSOR),
            b.u32(log::CAPACITY),
        );
        let has_room = is_small & log.count(cursor, None).ult(capacity);
        let number = |val| Ok(Value::scalar(Scalar::U32, val));
        let start = self.branch(
            has_room,
            |_| number(log.count(cursor, Some(size))),
            |_| number(capacity),
        )?;
        let start = self.val(&start)?;
        let fits = has_room & start.ule(capacity - size);
        let at = start + u64::from(log::HEADER);
        let write = |this: &mut Self| {
            let builtin = |builtin| b.op(ir::Type::I32, Op::Builtin(builtin));
            let extent = b.kernel().workgroup;
            let local = (0..3).fold(b.u32(0), |index, axis| {
                index * u64::from(extent[usize::from(axis)]) + builtin(Builtin::LocalId(axis))
            });
            let [x, y, z] = [0, 1, 2].map(|axis| builtin(Builtin::WorkgroupId(axis)));
            (0..)
                .zip([id, size, x, y, z, local])
                .for_each(|(word, value)| log.store(at + word, value));
            let first = at + u64::from(log::RECORD_HEADER);
            places
                .iter()
                .zip(&print.types)
                .try_fold(first, |at, (place, ty)| this.write_down(log, at, place, ty))?;
            Ok(Value::unit())
        };
        self.branch(fits, write, |_| {
            b.when(start.ult(capacity), || log.store(at, b.u32(0)));
            let low = b.u32(log::DROPPED);
            let one = Some(b.u32(1));
            b.when(log.count(low, one).eq(u64::from(u32::MAX)), || {
                _ = log.count(low + 1, one)
            });
            Ok(Value::unit())
        })
    }

    /// The log, and the id of this print.
    fn declare_print(&mut self, print: &'static Print) -> (Log, Val<'b>) {
        let mut kernel = self.b.kernel_mut();
        if kernel.prints.is_empty() {
            kernel.log = kernel.params.len() as u32;
            let length = Param::Scalar(ir::Type::I64);
            let base = Param::Scalar(ir::Type::I32);
            kernel.params.extend([
                Param::Buffer {
                    writable: true,
                    element_bytes: 4,
                },
                length,
                base,
            ]);
        }
        let index = kernel
            .prints
            .iter()
            .position(|&known| std::ptr::eq(known, print))
            .unwrap_or_else(|| {
                kernel.prints.push(print);
                kernel.prints.len() - 1
            });
        let log = kernel.log;
        drop(kernel);
        (
            Log(Root::Buffer(log)),
            self.b.op(ir::Type::I32, Op::Param(log + 2)) + index as u64,
        )
    }

    /// Writes one argument from word `at` on, and returns the word after it.
    fn write_down(
        &mut self,
        log: Log,
        mut at: Val<'b>,
        place: &Place<'b>,
        ty: &Type,
    ) -> Flow<Val<'b>> {
        let (Type::Slice(element) | Type::Array(element, _)) = ty else {
            let mut scalars = Vec::new();
            self.read(place)
                .and_then(|value| self.flatten(&value, ty, &mut scalars))?;
            (0..)
                .step_by(2)
                .zip(&scalars)
                .for_each(|(word, &scalar)| log.put(at + word, scalar));
            return Ok(at + 2 * scalars.len() as u64);
        };
        let (sequence, len) = self.sequence(place)?;
        let stride = 2 * width(element) as u64;
        if matches!(ty, Type::Slice(_)) {
            log.put(at, len);
            at = at + 2;
        }
        self.for_indices(len, &Value::unit(), &mut |this, _, index| {
            let place = this.element(&sequence, index)?;
            this.write_down(
                log,
                at + index.resize(ir::Type::I32) * stride,
                &place,
                element,
            )
            .map(drop)
        })?;
        Ok(at + len.resize(ir::Type::I32) * stride)
    }

    /// Appends a value's scalars as `DeviceType::encode` does.
    fn flatten(&mut self, value: &Value<'b>, ty: &Type, scalars: &mut Vec<Val<'b>>) -> Flow<()> {
        self.step(1)?;
        let b = self.b;
        match (value, ty) {
            (Value::Scalar(num), _) => scalars.push(match num.val.ty() {
                ir::Type::Bool => num.val.select(b.u64(1), 0),
                ir::Type::F32 => num.val.bits(ir::Type::I32).resize(ir::Type::I64),
                ir::Type::F64 => num.val.bits(ir::Type::I64),
                _ => num.val.resize(ir::Type::I64),
            }),
            (_, &Type::Vector(scalar, len)) => {
                let elements = self.unpack(&self.chunks(value)?, scalar);
                self.flatten(
                    &elements,
                    &Type::Array(Type::Scalar(scalar).into(), len),
                    scalars,
                )?;
            }
            (Value::Array(elements), Type::Array(element, _)) => {
                elements
                    .iter()
                    .try_for_each(|value| self.flatten(value, element, scalars))?;
            }
            (Value::Record(_, values), Type::Adt(adt)) => {
                for (value, field) in values.iter().zip(&adt.variants[0].fields) {
                    self.flatten(value, &field.ty, scalars)?;
                }
            }
            (Value::Enum(_, tag, records), Type::Adt(adt)) => {
                scalars.push(tag.resize(ir::Type::I64));
                for ((record, variant), index) in records.iter().zip(&adt.variants).zip(0..) {
                    let start = scalars.len();
                    for (position, field) in variant.fields.iter().enumerate() {
                        match record {
                            Some(Value::Record(_, values)) => {
                                self.flatten(&values[position], &field.ty, scalars)?
                            }
                            _ => scalars.resize(scalars.len() + width(&field.ty), b.u64(0)),
                        }
                    }
                    // The fields of a variant that it does not hold may never have been set.
                    scalars[start..]
                        .iter_mut()
                        .for_each(|scalar| *scalar = tag.eq(index).select(*scalar, 0));
                }
            }
            _ => return self.mismatch("a value that can be printed"),
        }
        Ok(())
    }
}
