//! Compiles a *decoder*: the function that a driver calls for each element of a matrix that it
//! loads from quantised blocks. Like an FPGA's task, it is kept in [`Kernel::tasks`].

use spirl_trace::{Instance, Site};

use crate::{
    CompileError, Facts,
    ir::{
        self, Effect, Kernel, Op, Param, Root,
        intrinsic::{Cooperative, Source, Task},
        walk,
    },
    lower::{
        Flow, Lowerer, Stop,
        place::{Place, Referent},
        value::{Kind, Value},
    },
    passes,
};

/// The positions of a decoder's parameters. Between them is the block's length, which every buffer
/// has and nothing uses.
const BLOCK_PARAM: u32 = 0;
const INDEX_PARAM: u32 = 2;

impl<'b> Lowerer<'b> {
    /// Finds or makes the decoder for blocks of `block_len` elements. `None` if the driver cannot
    /// call it: if it could fault, or needs more than its block.
    pub(super) fn decoder(
        &mut self,
        block_len: &Value<'b>,
        decode: &Value<'b>,
    ) -> Flow<Option<Source>> {
        let Value::Record(Kind::Function(Site::Device(source)), _) = decode else {
            return self.broken("a device function as a decoder");
        };
        let Ok(len @ 1..) = u32::try_from(self.constant_argument(block_len)?) else {
            return Ok(None);
        };
        let index = match self.known_task(source) {
            Some(index) => index,
            None => {
                let body = self.compile_decoder(source, len).map_err(Stop::Error)?;
                if !is_self_contained(&body) {
                    return Ok(None);
                }
                self.add_task(Task {
                    source,
                    body,
                    inputs: Vec::new(),
                    outputs: Vec::new(),
                    faults: Vec::new(),
                })
            }
        };
        Ok(Some(Source::Blocks {
            decoder: index as u32,
            len,
        }))
    }

    fn compile_decoder(&self, source: &'static Instance, len: u32) -> Result<Kernel, CompileError> {
        let block_type = source.params[0].peeled();
        let mut body = self.lower_apart(|this| {
            let b = this.b;
            b.kernel_mut().params = vec![
                Param::Buffer {
                    writable: false,
                    element_bytes: block_type.bytes() as u32,
                },
                Param::Scalar(ir::Type::I64),
                Param::Scalar(ir::Type::I32),
            ];
            let block = Referent::Memory(Root::Buffer(BLOCK_PARAM), b.u64(0), block_type);
            let block = this.reference(Place::of(block))?;
            // The driver passes an index inside the block. Saying so lets its checks be dropped.
            let index = b.op(ir::Type::I32, Op::Param(INDEX_PARAM));
            let index = Value::usize(index.umin(u64::from(len - 1)));
            let element = this.inline(source, vec![block, index])?;
            b.effect(Cooperative::Decoded.call(None, [this.val(&element)?.id]));
            Ok(())
        })?;
        passes::prepare(&mut body)?;
        passes::finish(&mut body, &Facts::default(), self.target)?;
        Ok(body)
    }
}

/// Whether a decoder cannot fault, and involves neither the grid nor other invocations.
fn is_self_contained(body: &Kernel) -> bool {
    if !body.checks.is_empty() || !body.shared.is_empty() || body.subgroup_size.is_some() {
        return false;
    }
    let mut reaches_out = false;
    walk(&body.body, &mut |inst| {
        reaches_out |= match &inst.op {
            Op::Intrinsic(call) => {
                let is_result = call.intrinsic == ir::Intrinsic::Matrix(Cooperative::Decoded);
                call.effect() != Effect::Pure && !is_result
            }
            op => matches!(op, Op::Builtin(_) | Op::Barrier(_)),
        };
    });
    !reaches_out
}
