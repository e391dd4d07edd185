//! Pipes: an FPGA's instructions, and the one atomic that the portable pipes need.

use spirl_trace::{Scalar, Type, intrinsic};

use super::{Call, Lowered, scalars::fpga_op};
use crate::{
    catalog::fpga as rows,
    ir::{
        self, Access, Intrinsic, Op, Root,
        intrinsic::{Atomic, AtomicOp, Fpga, Ordering, Pipe, Reach},
    },
    lower::{Flow, Lowerer, memory, place::Referent, value::Value},
};

/// One end of an FPGA's pipe.
struct End {
    pipe: Pipe,
    /// Names the kernel's parameter for this end.
    access: Access,
}

impl<'b> Lowerer<'b> {
    pub(super) fn pipe_intrinsic(
        &mut self,
        which: intrinsic::Pipe,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let b = self.b;
        Ok(match which {
            intrinsic::Pipe::TryWrite => {
                if !self.is_native(&rows::TRY_WRITE)? {
                    return Ok(Lowered::Portable);
                }
                let write = self.pipe_write(call)?;
                Value::bool(b.op(ir::Type::Bool, write)).into()
            }
            intrinsic::Pipe::Write => {
                if !self.is_native(&rows::WRITE)? {
                    return Ok(Lowered::Portable);
                }
                b.effect(self.pipe_write(call)?);
                Value::unit().into()
            }
            intrinsic::Pipe::TryRead => {
                if !self.is_native(&rows::TRY_READ)? {
                    return Ok(Lowered::Portable);
                }
                let Type::Adt(option) = call.output else {
                    return self.misfit(call);
                };
                let packet_type = &option.variants[1].fields[0].ty;
                let has_read = b.op(ir::Type::Bool, self.pipe_read(call, packet_type)?);
                let packet = self.assemble(packet_type, Fpga::Part)?;
                Value::option(has_read, Some(packet)).into()
            }
            intrinsic::Pipe::Read => {
                if !self.is_native(&rows::READ)? {
                    return Ok(Lowered::Portable);
                }
                b.effect(self.pipe_read(call, call.output)?);
                self.assemble(call.output, Fpga::Part)?.into()
            }
            intrinsic::Pipe::Count => self.add_to_count(call)?.into(),
        })
    }

    /// The operation for a write. It blocks unless it is given a result.
    fn pipe_write(&mut self, call: Call<'_, 'b>) -> Flow<Op> {
        let [end, packet, capacity, id] = self.arguments(call)?;
        let packet_type = &call.params[1];
        let End { pipe, access } = self.pipe_end(end, packet_type, capacity, id)?;
        let scalars = self.scalars(packet, packet_type)?;
        Ok(fpga_op(Fpga::Write(pipe), Some(access), &scalars))
    }

    /// The same for a read, whose packet [`Fpga::Part`] then takes apart.
    fn pipe_read(&mut self, call: Call<'_, 'b>, packet_type: &Type) -> Flow<Op> {
        let [end, capacity, id] = self.arguments(call)?;
        let End { pipe, access } = self.pipe_end(end, packet_type, capacity, id)?;
        Ok(fpga_op(Fpga::Read(pipe), Some(access), &[]))
    }

    fn pipe_end(
        &mut self,
        end: &Value<'b>,
        packet_type: &Type,
        capacity: &Value<'b>,
        id: &Value<'b>,
    ) -> Flow<End> {
        let [Referent::Memory(root, ..)] = self.slice_argument(end)?.place.referents[..] else {
            return self.refuse(
                "an FPGA's pipes are wired when it is built, so an end cannot be chosen at run \
                 time",
            );
        };
        let pipe = Pipe {
            id: self.constant_argument(id)? as u32,
            capacity: self.constant_argument(capacity)? as u32,
            packet: self.scalar_types(packet_type)?,
        };
        let access = memory::access(root, self.b.u64(0));
        Ok(End { pipe, access })
    }

    /// A relaxed `fetch_add` on a plain `u32`, which counts the packets of a portable pipe.
    fn add_to_count(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [Value::Ref(count), step] = self.arguments(call)? else {
            return self.misfit(call);
        };
        let step = self.val_argument(step)?;
        self.with_referent(count, &|this, referent| {
            // The count comes from `cast_slice_mut`, which has refused a local.
            let &Referent::Memory(root, offset, _) = referent else {
                return this.broken("a pipe in memory");
            };
            let add = Intrinsic::Atomic(Atomic {
                op: AtomicOp::Add,
                ordering: Ordering::Relaxed,
                reach: match root {
                    Root::Shared(_) => Reach::Workgroup,
                    Root::Buffer(_) => Reach::Device,
                },
            });
            let access = Access {
                align: Scalar::U32.bytes(),
                ..memory::access(root, offset)
            };
            let before = this.b.op(ir::Type::I32, add.call(Some(access), [step.id]));
            Ok(Value::scalar(Scalar::U32, before))
        })
    }
}
