//! Clipped tiles, and the decoders of blocks.

use std::sync::Arc;

use spirl_targets::Dialect;
use spirl_trace::{Instance, Site, Type};

use crate::{
    CompileError, Facts,
    build::Val,
    catalog::matrix as rows,
    ir::{
        self, Effect, Kernel, Layout, MatrixType, Op, Param, Root,
        intrinsic::{Cooperative, Source, Task},
        walk,
    },
    lower::{
        self, Flow, Lowerer, Stop, memory,
        place::{Place, Referent},
        value::{Kind, Value},
    },
    passes::{self, xmx},
};

impl<'b> Lowerer<'b> {
    pub fn matrix_edges(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let output = &instance.output;
        let receiver = super::receiver(arguments);
        Ok(Some(match (name, arguments, receiver) {
            ("matrix_clips", [_, slice, layout, window, writes], Some((_, matrix, _))) => {
                let is_vulkan = self.target.dialect == Dialect::Vulkan;
                let writes = self.val(writes)?.is_true();
                let (layout, stride) = self.layout(layout)?;
                let start = self.in_buffer(slice)?;
                let suits = self.part(matrix).is_some_and(|part| match is_vulkan {
                    true => layout != Layout::Packed,
                    false => xmx::clips(part, layout, writes, self.target, self.lanes),
                });
                let is_native = self.is_native_if(
                    [&rows::LOAD_CLIPPED, &rows::STORE_CLIPPED][usize::from(writes)],
                    suits && start.is_some(),
                )?;
                let Some((root, offset)) = start.filter(|_| is_native) else {
                    return Ok(Some(Value::bool(b.bool(false))));
                };
                let address = self.start(root) + offset;
                let size = u64::from(matrix.component.bytes());
                let [lines, len, _, position] =
                    self.window(window)?.map(|it| it.resize(ir::Type::I64));
                Value::bool(match is_vulkan {
                    true => (address & 15).eq(0),
                    false => xmx::is_surface(
                        address,
                        stride * size,
                        lines,
                        [len * size, position * size],
                    ),
                })
            }
            ("matrix_load_clipped", [slice, layout, window], _) => {
                let matrix = self.matrix_type(output)?;
                let op = self.clipped(matrix, [slice, layout, window], Source::Elements, None)?;
                Value::Raw(b.op(ir::Type::Matrix(matrix), op))
            }
            ("matrix_store_clipped", [_, slice, layout, window], Some((value, matrix, _))) => {
                b.effect(self.clipped(
                    matrix,
                    [slice, layout, window],
                    Source::Operand,
                    Some(value),
                )?);
                Value::unit()
            }
            ("matrix_fill_clipped", [value, Value::Array(size), Value::Array(corner)], _) => {
                let matrix = self.matrix_type(output)?;
                let suits = self
                    .part(matrix)
                    .is_some_and(|part| xmx::fills(part, self.target, self.lanes));
                if !self.is_native_if(&rows::FILL_CLIPPED, suits)? {
                    return Ok(None);
                }
                // Only what is left of the matrix past the corner counts, and that fits 32 bits
                // once it is cut.
                let mut left = |axis: usize| -> Flow<_> {
                    let size = self.val(&size[axis])?;
                    let corner = self.val(&corner[axis])?;
                    Ok((size - corner.umin(size))
                        .umin(1 << 16)
                        .resize(ir::Type::I32))
                };
                let operands = [left(0)?, left(1)?, b.u32(0), b.u32(0)].map(|it| it.id);
                let op = Cooperative::FillClipped
                    .call(None, [self.val(value)?.id].into_iter().chain(operands));
                Value::Raw(b.op(ir::Type::Matrix(matrix), op))
            }
            ("matrix_decodes", [_, slice, layout, len, decode], Some((_, matrix, _))) => {
                let start = self.in_buffer(slice)?;
                let suits = rows::LOAD_BLOCKS.support(self.target)
                    == crate::catalog::Support::Native
                    && self.part(matrix).is_some()
                    && self.layout(layout)?.0 != Layout::Packed
                    && self.decoder(len, decode)?.is_some();
                let is_native = self.is_native_if(&rows::LOAD_BLOCKS, suits && start.is_some())?;
                let is_aligned = |(root, offset)| ((self.start(root) + offset) & 15).eq(0);
                Value::bool(
                    start
                        .filter(|_| is_native)
                        .map_or(b.bool(false), is_aligned),
                )
            }
            ("matrix_load_blocks", [slice, layout, window, len, decode], _) => {
                let matrix = self.matrix_type(output)?;
                let Some(source) = self.decoder(len, decode)? else {
                    return Ok(None);
                };
                Value::Raw(b.op(
                    ir::Type::Matrix(matrix),
                    self.clipped(matrix, [slice, layout, window], source, None)?,
                ))
            }
            _ => return Ok(None),
        }))
    }

    /// Where a slice starts, if it is known which buffer that is in.
    pub(super) fn in_buffer(&mut self, slice: &Value<'b>) -> Flow<Option<(Root, Val<'b>)>> {
        Ok(match self.slice(slice)?.0.referents[..] {
            [Referent::Memory(root @ Root::Buffer(_), offset, _)] => Some((root, offset)),
            _ => None,
        })
    }

    fn window(&mut self, window: &Value<'b>) -> Flow<[Val<'b>; 4]> {
        let Value::Array(pairs) = window else {
            return self.mismatch("an array");
        };
        let [Value::Array(size), Value::Array(corner)] = &pairs[..] else {
            return self.mismatch("an array");
        };
        let all = [
            self.val(&size[0])?,
            self.val(&size[1])?,
            self.val(&corner[0])?,
            self.val(&corner[1])?,
        ];
        Ok(all.map(|it| it.resize(ir::Type::I32)))
    }

    fn clipped(
        &mut self,
        matrix: MatrixType,
        [slice, layout, window]: [&Value<'b>; 3],
        source: Source,
        stored: Option<Val<'b>>,
    ) -> Flow<Op> {
        let Some((root, offset)) = self.in_buffer(slice)? else {
            return self.mismatch("a buffer");
        };
        let (layout, stride) = self.layout(layout)?;
        let operands = [stride.resize(ir::Type::I32)]
            .into_iter()
            .chain(self.window(window)?)
            .chain(stored);
        let access = ir::Access {
            align: 16,
            ..memory::access(root, offset)
        };
        Ok(Cooperative::Clipped(matrix.scope, layout, source)
            .call(Some(access), operands.map(|it| it.id)))
    }

    /// Finds or makes the function that the driver calls for each element. `None` if it could
    /// fault, or needs more than its block.
    fn decoder(&mut self, len: &Value<'b>, decode: &Value<'b>) -> Flow<Option<Source>> {
        let (Value::Record(Kind::Function(Site::Device(source)), _), Some(len @ 1..=0xffff_ffff)) =
            (decode, self.val(len)?.constant())
        else {
            return Ok(None);
        };
        let known = self
            .b
            .kernel()
            .tasks
            .iter()
            .position(|task| std::ptr::eq(task.source, *source));
        if known.is_none() {
            let body = self.compile_decoder(source, len).map_err(Stop::Error)?;
            if reaches_out(&body) {
                return Ok(None);
            }
            let (inputs, outputs, faults) = Default::default();
            self.b.kernel_mut().tasks.push(Arc::new(Task {
                source,
                body,
                inputs,
                outputs,
                faults,
            }));
        }
        Ok(Some(Source::Blocks {
            decoder: known.unwrap_or(self.b.kernel().tasks.len() - 1) as u32,
            len: len as u32,
        }))
    }

    /// A kernel whose parameters are the block, its length, which is not used, and the index.
    fn compile_decoder(&self, source: &'static Instance, len: u64) -> Result<Kernel, CompileError> {
        let sizes = (self.b.kernel().workgroup, self.lanes);
        let block: Type = source.params[0].peeled();
        let mut body = lower::function(self.entry, self.target, sizes, self.b.at.get(), |this| {
            let b = this.b;
            let buffer = Param::Buffer {
                writable: false,
                element_bytes: block.bytes() as u32,
            };
            b.kernel_mut().params = vec![
                buffer,
                Param::Scalar(ir::Type::I64),
                Param::Scalar(ir::Type::I32),
            ];
            let block = this.reference(Place::of(Referent::Memory(
                Root::Buffer(0),
                b.u64(0),
                block.clone(),
            )))?;
            let index = Value::usize(b.op(ir::Type::I32, Op::Param(2)).umin(len - 1));
            let element = this.inline(source, vec![block, index])?;
            b.effect(Cooperative::Decoded.call(None, [this.val(&element)?.id]));
            Ok(())
        })?;
        passes::prepare(&mut body)?;
        passes::finish(&mut body, &Facts::default(), self.target)?;
        Ok(body)
    }
}

fn reaches_out(body: &Kernel) -> bool {
    let mut found =
        !body.checks.is_empty() || !body.shared.is_empty() || body.subgroup_size.is_some();
    walk(&body.body, &mut |inst| {
        found |= match &inst.op {
            Op::Intrinsic(call) => {
                call.effect() != Effect::Pure
                    && call.intrinsic != ir::Intrinsic::Matrix(Cooperative::Decoded)
            }
            op => matches!(op, Op::Builtin(_) | Op::Barrier(_)),
        };
    });
    found
}
