//! Where an invocation is in its grid, its workgroup and its subgroup.

use spirl_trace::{Type, intrinsic::Position};

use super::Call;
use crate::{
    build::Val,
    ir::{self, Builtin, Op},
    lower::{Flow, Lowerer, value::Value},
};

impl<'b> Lowerer<'b> {
    pub(super) fn position_intrinsic(
        &mut self,
        which: Position,
        call: Call<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let b = self.b;
        let read = |builtin| b.op(ir::Type::I32, Op::Builtin(builtin));
        match which {
            Position::LocalId => self.axes(call, |axis| read(Builtin::LocalId(axis))),
            Position::WorkgroupId => self.axes(call, |axis| read(Builtin::WorkgroupId(axis))),
            Position::WorkgroupCount => self.axes(call, |axis| read(Builtin::WorkgroupCount(axis))),
            Position::WorkgroupSize => {
                let size = b.kernel().workgroup;
                self.axes(call, |axis| b.u32(size[usize::from(axis)]))
            }
            Position::HasFullSubgroups => Ok(Value::bool(b.bool(self.has_full_subgroups()))),
            Position::SubgroupSize => Ok(Value::usize(b.u32(self.pin_width()?))),
            Position::SubgroupId => {
                self.pin_width()?;
                Ok(Value::usize(read(Builtin::SubgroupId)))
            }
            Position::Lane => {
                self.pin_width()?;
                Ok(Value::usize(read(Builtin::Lane)))
            }
        }
    }

    /// The call's result, an `Axes`, from what `along` gives for x, y and z.
    fn axes(&self, call: Call<'_, 'b>, along: impl Fn(u8) -> Val<'b>) -> Flow<Value<'b>> {
        let Type::Adt(axes) = call.output else {
            return self.misfit(call);
        };
        let fields = (0..3).map(|axis| Value::usize(along(axis))).collect();
        Ok(self.construct(axes, 0, fields))
    }
}
