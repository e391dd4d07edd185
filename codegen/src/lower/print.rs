//! `print!` and `println!`: writes a record to the [`log`], which the host formats later.
//!
//! An invocation reserves room for its record with one atomic add on the log's cursor, and then
//! writes it with plain stores. If there is no room, it counts the record as dropped. Positions in
//! the log are in 32-bit words, and each scalar takes two.

use spirl_trace::{
    Scalar, Site, Type,
    print::{Print, width},
    tree::{self, Expr},
};

use super::{Flow, Lowerer, place::Place, value::Value};
use crate::{
    build::{Builder, Val},
    ir::{
        self, Access, Builtin, Intrinsic, Op, Param, Root,
        intrinsic::{Atomic, AtomicOp, Ordering, Reach},
    },
    log,
};

const WORD_BYTES: u32 = 4;
const WORDS_PER_SCALAR: u64 = 2;

/// The log, as one kernel's code sees it.
#[derive(Clone, Copy)]
struct Log(Root);

impl Log {
    fn access(self, word: Val<'_>) -> Access {
        Access {
            root: self.0,
            offset: (word * u64::from(WORD_BYTES)).id,
            align: 4,
            guard: None,
        }
    }

    fn store(self, word: Val<'_>, value: Val<'_>) {
        word.builder.effect(Op::Store(self.access(word), value.id));
    }

    /// Writes one scalar, which has been widened to 64 bits.
    fn store_scalar(self, word: Val<'_>, scalar: Val<'_>) {
        self.store(word, scalar.resize(ir::Type::I32));
        self.store(word + 1, (scalar >> 32).resize(ir::Type::I32));
    }

    /// An atomic operation on a counter in the log's header. It gives the old value.
    fn atomic<'b>(self, op: AtomicOp, word: Val<'b>, operand: Option<Val<'b>>) -> Val<'b> {
        let atomic = Intrinsic::Atomic(Atomic {
            op,
            ordering: Ordering::Relaxed,
            reach: Reach::Device,
        });
        let call = atomic.call(Some(self.access(word)), operand.map(|operand| operand.id));
        word.builder.op(ir::Type::I32, call)
    }

    fn load_counter<'b>(self, word: Val<'b>) -> Val<'b> {
        self.atomic(AtomicOp::Load, word, None)
    }

    fn add_to_counter<'b>(self, word: Val<'b>, amount: Val<'b>) -> Val<'b> {
        self.atomic(AtomicOp::Add, word, Some(amount))
    }

    /// Adds one to the count of dropped records, which has two words.
    fn count_dropped(self, b: &Builder) {
        let low = b.u32(log::DROPPED);
        let one = b.u32(1);
        let carries = self.add_to_counter(low, one).eq(u64::from(u32::MAX));
        b.when(carries, || {
            self.add_to_counter(low + 1, one);
        });
    }
}

/// One record, before it is written.
struct Record<'b> {
    log: Log,
    print: &'static Print,
    /// Tells the host which print it is.
    id: Val<'b>,
    /// Its words, with its header.
    size: Val<'b>,
    arguments: Vec<Place<'b>>,
}

impl<'b> Lowerer<'b> {
    pub fn print(&mut self, site: tree::Site, arguments: &'static [Expr]) -> Flow<Value<'b>> {
        let b = self.b;
        let Site::Print(print) = self.site(site) else {
            return self.broken("the site of a print");
        };

        // Whatever can fault comes before the record is reserved, so that none is left half
        // written.
        let mut places = Vec::new();
        let mut scalars = b.u64(0);
        for (argument, ty) in arguments.iter().zip(&print.types) {
            let place = self.peeled_place(argument, false)?;
            scalars = scalars + self.printed_scalars(&place, ty)?;
            places.push(place);
        }
        let size = scalars * WORDS_PER_SCALAR + u64::from(log::RECORD_HEADER);
        let is_small = size.ule(u64::from(log::LARGEST_RECORD));
        let size = size.resize(ir::Type::I32);
        let (log, id) = self.declare_print(print);
        let record = Record {
            log,
            print,
            id,
            size,
            arguments: places,
        };

        // A full log's cursor is left alone, so that it cannot wrap round.
        let cursor = b.u32(log::CURSOR);
        let capacity = b.u32(log::CAPACITY);
        let has_room = is_small & log.load_counter(cursor).ult(capacity);
        let start = self.branch(
            has_room,
            |_| Ok(Value::scalar(Scalar::U32, log.add_to_counter(cursor, size))),
            |_| Ok(Value::scalar(Scalar::U32, capacity)),
        )?;
        let start = self.val(&start)?;
        let fits = has_room & start.ule(capacity - size);
        let at = start + u64::from(log::HEADER);

        let give_up = |_: &mut Self| {
            // Room that was reserved and is not enough gets a zero, which ends the log.
            b.when(start.ult(capacity), || log.store(at, b.u32(0)));
            log.count_dropped(b);
            Ok(Value::unit())
        };
        self.branch(fits, |this| this.write_record(&record, at), give_up)
    }

    /// The number of scalars that an argument takes. A slice starts with its length.
    fn printed_scalars(&mut self, argument: &Place<'b>, ty: &Type) -> Flow<Val<'b>> {
        let Type::Slice(element) = ty else {
            return Ok(self.b.u64(width(ty) as u64));
        };
        let (_, len) = self.sequence(argument)?;
        Ok(len * width(element) as u64 + 1)
    }

    /// The log, and the id of this print. The first print adds three parameters to the kernel: the
    /// log, its length, and the id of the kernel's first print.
    fn declare_print(&mut self, print: &'static Print) -> (Log, Val<'b>) {
        let mut kernel = self.b.kernel_mut();
        if kernel.prints.is_empty() {
            kernel.log = kernel.params.len() as u32;
            let buffer = Param::Buffer {
                writable: true,
                element_bytes: WORD_BYTES,
            };
            let length = Param::Scalar(ir::Type::I64);
            let first_id = Param::Scalar(ir::Type::I32);
            kernel.params.extend([buffer, length, first_id]);
        }
        let known = kernel.prints.iter().position(|&it| std::ptr::eq(it, print));
        let index = known.unwrap_or(kernel.prints.len());
        if known.is_none() {
            kernel.prints.push(print);
        }
        let buffer = kernel.log;
        drop(kernel);

        let first_id = self.b.op(ir::Type::I32, Op::Param(buffer + 2));
        (Log(Root::Buffer(buffer)), first_id + index as u64)
    }

    /// Writes a record from word `at` on. Its header says who wrote it, for the host to sort by.
    fn write_record(&mut self, record: &Record<'b>, at: Val<'b>) -> Flow<Value<'b>> {
        let b = self.b;
        let builtin = |builtin| b.op(ir::Type::I32, Op::Builtin(builtin));
        let extents = b.kernel().workgroup;
        let mut invocation = b.u32(0);
        for (extent, axis) in extents.into_iter().zip(0..) {
            invocation = invocation * u64::from(extent) + builtin(Builtin::LocalId(axis));
        }
        let [x, y, z] = [0, 1, 2].map(|axis| builtin(Builtin::WorkgroupId(axis)));
        let header = [record.id, record.size, x, y, z, invocation];
        for (value, word) in header.into_iter().zip(0..) {
            record.log.store(at + word, value);
        }

        let mut next = at + u64::from(log::RECORD_HEADER);
        for (argument, ty) in record.arguments.iter().zip(&record.print.types) {
            next = self.write_argument(record.log, next, argument, ty)?;
        }
        Ok(Value::unit())
    }

    /// Writes one argument from word `at` on, and returns the word after it.
    fn write_argument(
        &mut self,
        log: Log,
        mut at: Val<'b>,
        place: &Place<'b>,
        ty: &Type,
    ) -> Flow<Val<'b>> {
        let (Type::Slice(element) | Type::Array(element, _)) = ty else {
            let value = self.read(place)?;
            let mut scalars = Vec::new();
            self.encode_scalars(&value, ty, &mut scalars)?;
            for (&scalar, position) in scalars.iter().zip(0..) {
                log.store_scalar(at + position * WORDS_PER_SCALAR, scalar);
            }
            return Ok(at + scalars.len() as u64 * WORDS_PER_SCALAR);
        };

        let (sequence, len) = self.sequence(place)?;
        let stride = width(element) as u64 * WORDS_PER_SCALAR;
        if matches!(ty, Type::Slice(_)) {
            log.store_scalar(at, len);
            at = at + WORDS_PER_SCALAR;
        }
        self.for_indices(len, &Value::unit(), &mut |this, _, index| {
            let place = this.element(&sequence, index)?;
            let start = at + index.resize(ir::Type::I32) * stride;
            this.write_argument(log, start, &place, element)?;
            Ok(())
        })?;
        Ok(at + len.resize(ir::Type::I32) * stride)
    }

    /// Appends a value's scalars, each in 64 bits, as `DeviceType::encode` does.
    fn encode_scalars(
        &mut self,
        value: &Value<'b>,
        ty: &Type,
        scalars: &mut Vec<Val<'b>>,
    ) -> Flow<()> {
        self.step(1)?;
        let b = self.b;
        match (value, ty) {
            (Value::Scalar(num), _) if num.ty.is_wide() => {
                let halves = num.val.halves();
                scalars.extend([halves.low, halves.high]);
            }
            (Value::Scalar(num), _) => scalars.push(match num.val.ty() {
                ir::Type::Bool => num.val.select(b.u64(1), 0),
                ir::Type::F32 => num.val.bits(ir::Type::I32).resize(ir::Type::I64),
                ir::Type::F64 => num.val.bits(ir::Type::I64),
                _ => num.val.resize(ir::Type::I64),
            }),
            (_, &Type::Vector(scalar, len)) => {
                let elements = self.unpack(&self.chunks(value)?, scalar);
                let array = Type::Array(Type::Scalar(scalar).into(), len);
                self.encode_scalars(&elements, &array, scalars)?;
            }
            (Value::Array(elements), Type::Array(element, _)) => {
                for value in elements.iter() {
                    self.encode_scalars(value, element, scalars)?;
                }
            }
            (Value::Record(_, values), Type::Adt(adt)) => {
                for (value, field) in values.iter().zip(&adt.variants[0].fields) {
                    self.encode_scalars(value, &field.ty, scalars)?;
                }
            }
            // An enum is its tag, and then the fields of every variant.
            (Value::Enum(_, tag, records), Type::Adt(adt)) => {
                scalars.push(tag.resize(ir::Type::I64));
                for (index, variant) in adt.variants.iter().enumerate() {
                    let start = scalars.len();
                    for (position, field) in variant.fields.iter().enumerate() {
                        if let Some(Value::Record(_, values)) = &records[index] {
                            self.encode_scalars(&values[position], &field.ty, scalars)?;
                        } else {
                            scalars.resize(scalars.len() + width(&field.ty), b.u64(0));
                        }
                    }
                    // The fields of a variant that it does not hold may never have been set.
                    for scalar in &mut scalars[start..] {
                        *scalar = tag.eq(index as u64).select(*scalar, 0);
                    }
                }
            }
            _ => return self.mismatch("a value that can be printed"),
        }
        Ok(())
    }
}
