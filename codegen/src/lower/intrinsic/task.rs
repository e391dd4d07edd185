//! An FPGA's task sequences.
//!
//! A task is the one kind of call that is not inlined. Its function is lowered and optimised as a
//! kernel of its own, and kept in [`Kernel::tasks`]. It cannot reach the fault record, so it gives
//! a *fault code* as one more result: zero, or one more than the index of its fault. The caller
//! checks that code when it takes the result.

use std::sync::Arc;

use spirl_trace::{Instance, Scalar, Site, intrinsic};

use super::{Call, Lowered, scalars::fpga_op};
use crate::{
    CompileError, Facts,
    catalog::fpga as rows,
    ir::{
        self, Effect, Inst, Intrinsic, Kernel, Op,
        intrinsic::{Fpga, Task},
        walk, walk_mut,
    },
    lower::{
        self, Flow, Lowerer, Stop,
        value::{Kind, Value},
    },
    passes,
};

impl<'b> Lowerer<'b> {
    pub(super) fn task_intrinsic(
        &mut self,
        which: intrinsic::Task,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let row = match which {
            intrinsic::Task::Create => &rows::CREATE,
            intrinsic::Task::Start => &rows::START,
            intrinsic::Task::Get => &rows::GET,
            intrinsic::Task::Release => &rows::RELEASE,
        };
        if !self.is_native(row)? {
            return Ok(Lowered::Portable);
        }
        let result = match which {
            intrinsic::Task::Create => self.create_sequence(call)?,
            intrinsic::Task::Start => self.start_task(call)?,
            intrinsic::Task::Get => self.task_result(call)?,
            intrinsic::Task::Release => self.release_sequence(call)?,
        };
        Ok(result.into())
    }

    /// Gives the sequence's handle, a constant by which the other operations name it.
    fn create_sequence(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [function, capacity] = self.arguments(call)?;
        let task = self.task_for(function)?;
        let capacity = self.constant_argument(capacity)? as u32;
        // No two calls are lowered at the same step.
        let handle = self.b.u32(self.steps);
        let create = Fpga::Create(task as u32, capacity);
        self.b.effect(fpga_op(create, None, &[handle]));
        Ok(Value::scalar(Scalar::U32, handle))
    }

    fn start_task(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [handle, input, _portable_result] = self.arguments(call)?;
        let mut operands = vec![self.val_argument(handle)?];
        operands.extend(self.scalars(input, &call.params[1])?);
        self.b.effect(fpga_op(Fpga::Start, None, &operands));
        Ok(Value::unit())
    }

    /// Waits for the oldest result, and raises any fault that comes with it.
    fn task_result(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let b = self.b;
        let [function, handle, _portable_result] = self.arguments(call)?;
        b.effect(fpga_op(Fpga::Get, None, &[self.val_argument(handle)?]));
        let index = self.task_for(function)?;
        let task = b.kernel().tasks[index].clone();
        let result = self.assemble(call.output, Fpga::Part)?;
        for &fault in &task.faults {
            let last_output = Fpga::Part(task.outputs.len() as u32 - 1);
            let code = b.op(ir::Type::I32, fpga_op(last_output, None, &[]));
            let own_fault = b.kernel().faults.len() as u32;
            let description = task.body.faults[fault as usize].clone();
            b.kernel_mut().faults.push(description);
            let is_another = !code.eq(fault_code(fault.into()));
            b.effect(Op::Check(is_another.id, own_fault));
        }
        Ok(result)
    }

    fn release_sequence(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [handle] = self.arguments(call)?;
        let handle = self.val_argument(handle)?;
        self.b.effect(fpga_op(Fpga::Release, None, &[handle]));
        Ok(Value::unit())
    }

    /// The index in [`Kernel::tasks`] of a function that has been compiled already.
    pub(super) fn known_task(&self, source: &'static Instance) -> Option<usize> {
        let tasks = &self.b.kernel().tasks;
        tasks
            .iter()
            .position(|task| std::ptr::eq(task.source, source))
    }

    /// Appends to [`Kernel::tasks`], and returns the index.
    pub(super) fn add_task(&self, task: Task) -> usize {
        let index = self.b.kernel().tasks.len();
        self.b.kernel_mut().tasks.push(Arc::new(task));
        index
    }

    /// Finds or makes the entry of [`Kernel::tasks`] for a function.
    fn task_for(&mut self, function: &Value<'b>) -> Flow<usize> {
        let Value::Record(Kind::Function(Site::Device(source)), captures) = function else {
            return self.broken("a device function as a task");
        };
        if !captures.is_empty() {
            return self.refuse("a task must be a `#[device]` function, and this is a closure");
        }
        if let Some(index) = self.known_task(source) {
            return Ok(index);
        }
        let inputs = self.scalar_types(&source.params[0])?;
        let mut outputs = self.scalar_types(&source.output)?;
        let mut body = self.compile_task(source).map_err(Stop::Error)?;
        let faults = reported_faults(&body);
        // A result of no scalars gets the code too, since `Get` must give something.
        if !faults.is_empty() || outputs.is_empty() {
            yield_fault_codes(&mut body, &outputs);
            outputs.push(ir::Type::I32);
        }
        Ok(self.add_task(Task {
            source,
            body,
            inputs,
            outputs,
            faults,
        }))
    }

    fn compile_task(&self, source: &'static Instance) -> Result<Kernel, CompileError> {
        let mut body = self.lower_apart(|this| {
            let input = this.assemble(&source.params[0], Fpga::Argument)?;
            let output = this.inline(source, vec![input])?;
            let scalars = this.scalars(&output, &source.output)?;
            this.b.effect(fpga_op(Fpga::Yield, None, &scalars));
            Ok(())
        })?;
        passes::prepare(&mut body)?;
        check_isolation(&body, source.function.name)?;
        passes::finish(&mut body, &Facts::default(), self.target)?;
        Ok(body)
    }

    /// Lowers a function apart from the kernel, for the same target and sizes.
    pub(super) fn lower_apart(
        &self,
        body: impl FnOnce(&mut Lowerer<'_>) -> Flow<()>,
    ) -> Result<Kernel, CompileError> {
        lower::function(self.entry, self.target, self.shape, self.b.at.get(), body)
    }
}

fn fault_code(fault: u64) -> u64 {
    fault + 1
}

/// Refuses what has no meaning in a function that runs apart from the kernel.
fn check_isolation(body: &Kernel, name: &'static str) -> Result<(), CompileError> {
    let mut offender = None;
    walk(&body.body, &mut |inst| {
        if offender.is_none() && reaches_out(inst) {
            offender = Some(inst.at);
        }
    });
    let Some(at) = offender else {
        return Ok(());
    };
    let message = "on an FPGA, a task cannot reach memory, the grid or other invocations; pass it \
                   what it needs";
    Err(CompileError::unsupported(message).at(name, at))
}

/// Whether an instruction involves memory, the grid or other invocations.
fn reaches_out(inst: &Inst) -> bool {
    if inst.op.access().is_some() {
        return true;
    }
    match &inst.op {
        Op::Intrinsic(call) => {
            !matches!(call.intrinsic, Intrinsic::Fpga(_)) && call.effect() != Effect::Pure
        }
        Op::Builtin(_) | Op::Barrier(_) | Op::Any(_) | Op::Shuffle { .. } | Op::MatrixSplat(_) => {
            true
        }
        _ => false,
    }
}

/// The indices of the faults that are left in a task after its passes, in order.
fn reported_faults(body: &Kernel) -> Vec<u32> {
    let mut faults = Vec::new();
    walk(&body.body, &mut |inst| {
        if let Op::Report(fault) = inst.op
            && let Some(index) = body.constant(fault)
        {
            faults.push(index as u32);
        }
    });
    faults.sort_unstable();
    faults.dedup();
    faults
}

/// Adds the fault code to each yield, and turns each report of a fault into a yield of zeros and
/// its code.
fn yield_fault_codes(body: &mut Kernel, outputs: &[ir::Type]) {
    let zeros: Vec<_> = outputs
        .iter()
        .map(|&ty| body.add_value(ty, Some(0)))
        .collect();
    let mut block = std::mem::take(&mut body.body);
    walk_mut(&mut block, &mut |inst| match &mut inst.op {
        Op::Intrinsic(call) if call.intrinsic == Intrinsic::Fpga(Fpga::Yield) => {
            call.operands.push(body.add_value(ir::Type::I32, Some(0)));
        }
        &mut Op::Report(fault) => {
            let code = body.add_value(ir::Type::I32, body.constant(fault).map(fault_code));
            let results = zeros.iter().copied().chain([code]);
            inst.op = Intrinsic::Fpga(Fpga::Yield).call(None, results);
        }
        _ => {}
    });
    body.body = block;
}
