//! Pipes and task sequences: an FPGA's instructions, and the one atomic that the portable pipes
//! need.

use std::sync::Arc;

use spirl_trace::{Instance, Scalar, Site, Type};

use crate::{
    CompileError, Facts,
    build::Val,
    catalog::fpga as rows,
    ir::{
        self, Access, Effect, Intrinsic, Kernel, Op,
        intrinsic::{Atomic, AtomicOp, Fpga, Ordering, Pipe, Reach, Task},
        walk, walk_mut,
    },
    lower::{
        self, Flow, Lowerer, Stop, memory,
        place::Referent,
        value::{Kind, Value, ir_type},
    },
    passes,
};

fn call(op: Fpga, access: Option<Access>, operands: &[Val<'_>]) -> Op {
    Intrinsic::Fpga(op).call(access, operands.iter().map(|operand| operand.id))
}

impl<'b> Lowerer<'b> {
    pub fn pipe(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let row = match name {
            "pipe_count" => return self.count(&arguments[0], &arguments[1]).map(Some),
            "pipe_try_write" => &rows::TRY_WRITE,
            "pipe_try_read" => &rows::TRY_READ,
            "pipe_write" => &rows::WRITE,
            "pipe_read" => &rows::READ,
            _ => return Ok(None),
        };
        if !self.is_native(row)? {
            return Ok(None);
        }
        let [end, packet @ .., Value::Scalar(capacity), Value::Scalar(id)] = arguments else {
            return self.mismatch("a pipe");
        };
        let (place, _) = self.slice(end)?;
        let ([Referent::Memory(root, ..)], Some(capacity), Some(id)) = (
            &place.referents[..],
            capacity.val.constant(),
            id.val.constant(),
        ) else {
            return self.refuse(
                "an FPGA's pipes are wired when it is built, so an end cannot be chosen at run \
                 time",
            );
        };
        let ty = match (name, &instance.output) {
            ("pipe_read", ty) => ty,
            ("pipe_try_read", Type::Adt(option)) => &option.variants[1].fields[0].ty,
            _ => &instance.params[1],
        };
        let pipe = Pipe {
            id: id as u32,
            capacity: capacity as u32,
            packet: self.scalar_types(ty)?,
        };
        let access = Some(memory::access(*root, self.b.u64(0)));
        let op = match packet {
            [packet] => call(Fpga::Write(pipe), access, &self.scalars(packet, ty)?),
            _ => call(Fpga::Read(pipe), access, &[]),
        };
        Ok(Some(match name {
            "pipe_try_write" => Value::bool(self.b.op(ir::Type::Bool, op)),
            "pipe_try_read" => Value::option(
                self.b.op(ir::Type::Bool, op),
                Some(self.assemble(ty, Fpga::Part)?),
            ),
            _ => {
                self.b.effect(op);
                if packet.is_empty() {
                    self.assemble(ty, Fpga::Part)?
                } else {
                    Value::unit()
                }
            }
        }))
    }

    fn count(&mut self, count: &Value<'b>, step: &Value<'b>) -> Flow<Value<'b>> {
        let (Value::Ref(place), step) = (count, self.val(step)?) else {
            return self.mismatch("a pipe");
        };
        self.with_target(place, &|this, target| {
            let &Referent::Memory(root, offset, _) = target else {
                return this.mismatch("a pipe");
            };
            let reach = if matches!(root, ir::Root::Shared(_)) {
                Reach::Workgroup
            } else {
                Reach::Device
            };
            let add = Intrinsic::Atomic(Atomic {
                op: AtomicOp::Add,
                ordering: Ordering::Relaxed,
                reach,
            });
            let access = Access {
                align: 4,
                ..memory::access(root, offset)
            };
            Ok(Value::scalar(
                Scalar::U32,
                this.b.op(ir::Type::I32, add.call(Some(access), [step.id])),
            ))
        })
    }

    pub fn task(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let row = match name {
            "task_create" => &rows::CREATE,
            "task_start" => &rows::START,
            "task_get" => &rows::GET,
            "task_release" => &rows::RELEASE,
            _ => return Ok(None),
        };
        if !self.is_native(row)? {
            return Ok(None);
        }
        let b = self.b;
        match arguments {
            [
                Value::Record(Kind::Function(Site::Device(function)), _),
                Value::Scalar(capacity),
            ] => {
                let (index, _) = self.task_for(function)?;
                // No two calls are lowered at the same step.
                let handle = b.u32(self.steps);
                let capacity = capacity.val.constant().unwrap_or(0) as u32;
                b.effect(call(Fpga::Create(index, capacity), None, &[handle]));
                return Ok(Some(Value::scalar(Scalar::U32, handle)));
            }
            [
                Value::Record(Kind::Function(Site::Device(function)), _),
                Value::Scalar(handle),
                _,
            ] => {
                b.effect(call(Fpga::Get, None, &[handle.val]));
                let task = self.task_for(function)?.1;
                let result = self.assemble(&instance.output, Fpga::Part)?;
                for &fault in &task.faults {
                    let code = b.op(
                        ir::Type::I32,
                        call(Fpga::Part(task.outputs.len() as u32 - 1), None, &[]),
                    );
                    b.kernel_mut()
                        .faults
                        .push(task.body.faults[fault as usize].clone());
                    let index = b.kernel().faults.len() as u32 - 1;
                    b.effect(Op::Check((!code.eq(u64::from(fault) + 1)).id, index));
                }
                return Ok(Some(result));
            }
            [Value::Scalar(handle), input, _] => {
                let operands =
                    [vec![handle.val], self.scalars(input, &instance.params[1])?].concat();
                b.effect(call(Fpga::Start, None, &operands));
            }
            [Value::Scalar(handle)] => b.effect(call(Fpga::Release, None, &[handle.val])),
            _ => return self.mismatch("a task"),
        }
        Ok(Some(Value::unit()))
    }

    /// Finds or makes the entry of [`Kernel::tasks`] for a function.
    fn task_for(&mut self, source: &'static Instance) -> Flow<(u32, Arc<Task>)> {
        let known = self
            .b
            .kernel()
            .tasks
            .iter()
            .position(|task| std::ptr::eq(task.source, source));
        if known.is_none() {
            let inputs = self.scalar_types(&source.params[0])?;
            let outputs = self.scalar_types(&source.output)?;
            let task = self
                .compile_task(source, inputs, outputs)
                .map_err(Stop::Error)?;
            self.b.kernel_mut().tasks.push(Arc::new(task));
        }
        let tasks = &self.b.kernel().tasks;
        let index = known.unwrap_or(tasks.len() - 1);
        Ok((index as u32, tasks[index].clone()))
    }

    fn compile_task(
        &self,
        source: &'static Instance,
        inputs: Vec<ir::Type>,
        mut outputs: Vec<ir::Type>,
    ) -> Result<Task, CompileError> {
        let sizes = (self.b.kernel().workgroup, self.lanes);
        let mut body = lower::function(self.entry, self.target, sizes, self.b.at.get(), |this| {
            let input = this.assemble(&source.params[0], Fpga::Argument)?;
            let output = this.inline(source, vec![input])?;
            this.b.effect(call(
                Fpga::Yield,
                None,
                &this.scalars(&output, &source.output)?,
            ));
            Ok(())
        })?;
        passes::prepare(&mut body)?;
        check_isolation(&body, source.function.name)?;
        passes::finish(&mut body, &Facts::default(), self.target)?;
        let faults = yield_faults(&mut body, &mut outputs);
        Ok(Task {
            source,
            body,
            inputs,
            outputs,
            faults,
        })
    }

    /// The types of the scalars in a value.
    fn scalar_types(&mut self, ty: &Type) -> Flow<Vec<ir::Type>> {
        let b = self.b;
        let mut types = Vec::new();
        let value = self.decode(ty, &mut |scalar| {
            types.push(ir_type(scalar));
            b.constant(ir_type(scalar), 0)
        })?;
        self.scalars(&value, ty).map(|_| types)
    }

    /// The scalars in a value, in the order of [`Lowerer::decode`].
    fn scalars(&mut self, value: &Value<'b>, ty: &Type) -> Flow<Vec<Val<'b>>> {
        let mut all = Vec::new();
        match (value, ty) {
            (Value::Scalar(num), _) => all.push(num.val),
            (_, &Type::Vector(scalar, len)) => {
                let array = Type::Array(Type::Scalar(scalar).into(), len);
                all = self.scalars(&self.unpack(&self.chunks(value)?, scalar), &array)?;
            }
            (Value::Array(elements), Type::Array(ty, _)) => {
                elements.iter().try_for_each(|element| {
                    self.scalars(element, ty).map(|part| all.extend(part))
                })?;
            }
            (Value::Record(kind, values), Type::Adt(adt)) => {
                let variant = if let Kind::Adt(_, variant) = kind {
                    *variant
                } else {
                    0
                };
                for (value, field) in values.iter().zip(&adt.variants[variant].fields) {
                    all.extend(self.scalars(value, &field.ty)?);
                }
            }
            (Value::Enum(_, tag, values), Type::Adt(adt)) => {
                all.push(*tag);
                for (value, variant) in values.iter().zip(&adt.variants) {
                    if let Some(value) = value {
                        all.extend(self.scalars(value, ty)?);
                        continue;
                    }
                    for field in &variant.fields {
                        all.extend(
                            self.scalar_types(&field.ty)?
                                .into_iter()
                                .map(|ty| self.b.constant(ty, 0)),
                        );
                    }
                }
            }
            _ => {
                return self
                    .refuse("on an FPGA, a task takes and gives plain values, and no references");
            }
        }
        Ok(all)
    }

    /// Builds a value from the scalars that `part` names by position.
    fn assemble(&mut self, ty: &Type, part: fn(u32) -> Fpga) -> Flow<Value<'b>> {
        let b = self.b;
        let mut count = 0;
        self.decode(ty, &mut |scalar| {
            count += 1;
            b.op(ir_type(scalar), call(part(count - 1), None, &[]))
        })
    }
}

/// Refuses what has no meaning in a function that runs apart from the kernel.
fn check_isolation(body: &Kernel, name: &'static str) -> Result<(), CompileError> {
    let mut offender = None;
    walk(&body.body, &mut |inst| {
        let reaches_out = match &inst.op {
            Op::Intrinsic(call) => {
                !matches!(call.intrinsic, Intrinsic::Fpga(_)) && call.effect() != Effect::Pure
            }
            op => matches!(
                op,
                Op::Builtin(_)
                    | Op::Barrier(_)
                    | Op::Any(_)
                    | Op::Shuffle { .. }
                    | Op::MatrixSplat(_)
            ),
        };
        offender = offender.or((reaches_out || inst.op.access().is_some()).then_some(inst.at));
    });
    let message = "on an FPGA, a task cannot reach memory, the grid or other invocations; pass it \
                   what it needs";
    offender.map_or(Ok(()), |at| {
        Err(CompileError::unsupported(message).at(name, at))
    })
}

/// Makes a task hand each fault to its caller, as one more result. Returns the faults.
fn yield_faults(body: &mut Kernel, outputs: &mut Vec<ir::Type>) -> Vec<u32> {
    let mut code = std::mem::take(&mut body.body);
    let mut faults = Vec::new();
    walk(&code, &mut |inst| {
        if let Op::Report(fault) = inst.op {
            faults.extend(body.constant(fault).map(|fault| fault as u32));
        }
    });
    faults.sort_unstable();
    faults.dedup();
    // A result of no scalars gets the code too, since `Get` must give something.
    if !faults.is_empty() || outputs.is_empty() {
        let zeros: Vec<_> = outputs
            .iter()
            .map(|&ty| body.add_value(ty, Some(0)))
            .collect();
        walk_mut(&mut code, &mut |inst| match &mut inst.op {
            Op::Intrinsic(call) if call.intrinsic == Intrinsic::Fpga(Fpga::Yield) => {
                call.operands.push(body.add_value(ir::Type::I32, Some(0)));
            }
            &mut Op::Report(fault) => {
                let code =
                    body.add_value(ir::Type::I32, body.constant(fault).map(|fault| fault + 1));
                inst.op =
                    Intrinsic::Fpga(Fpga::Yield).call(None, zeros.iter().copied().chain([code]));
            }
            _ => {}
        });
        outputs.push(ir::Type::I32);
    }
    body.body = code;
    faults
}
