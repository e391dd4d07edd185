//! Emits an FPGA's pipes and task sequences, in the forms that Intel's SYCL compiler gives its tool
//! chain.

use std::mem::{replace, take};

use rspirv::dr::Operand::{self, IdRef};
use rspirv::spirv::{
    AccessQualifier, Capability, Decoration, LinkageType, Op as Code, StorageClass,
};
use rustc_hash::FxHashMap;

use crate::{
    catalog::fpga as rows,
    error::{CompileError, Result},
    ir::{
        Call, Kernel, Root, Type, Value,
        intrinsic::{Fpga, Pipe, Task},
    },
    spirv::{
        Emitter, exits,
        writer::{Id, directive, ids},
    },
};

/// Leaves the choices of pipelining and of clustering to the tool chain.
const UNSPECIFIED: u32 = u32::MAX;

/// What the function that is being written has declared so far.
#[derive(Default)]
pub(in crate::spirv) struct State {
    pipes: FxHashMap<u32, Storage>,
    /// The id and the task of each sequence.
    sequences: FxHashMap<u64, (Id, u32)>,
    /// The function of each task.
    functions: FxHashMap<u32, Id>,
    /// The variable that holds the latest packet or result, and the types in it.
    held: (Id, Vec<Type>),
    arguments: Vec<Id>,
}

struct Storage {
    pipe: Pipe,
    variable: Id,
    /// The parameters that are its reading and its writing end.
    ends: [Option<Root>; 2],
}

/// A scalar is aligned to its size, and a packet of several is packed.
fn size_and_alignment(packet: &[Type]) -> [u32; 2] {
    let size = packet.iter().map(|ty| ty.bytes()).sum();
    [size, if packet.len() == 1 { size } else { 1 }]
}

impl Emitter<'_> {
    pub(super) fn fpga(
        &mut self,
        op: &Fpga,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        match *op {
            Fpga::Write(ref pipe) | Fpga::Read(ref pipe) => {
                return self.move_packet(pipe, call, result.is_none());
            }
            Fpga::Create(task, capacity) => {
                let function = self.task(task)?;
                let ty = self
                    .w
                    .vendor_type(("TypeTaskSequenceINTEL", 6199), Vec::new());
                let literals = [UNSPECIFIED, UNSPECIFIED, capacity, capacity].map(Operand::from);
                let sequence = self.encode_as(
                    &rows::CREATE,
                    Some(ty),
                    [&[IdRef(function)], &literals[..]].concat(),
                )?;
                let handle = self.kernel.constant(call.operands[0]);
                self.fpga
                    .sequences
                    .extend(handle.zip(sequence.map(|sequence| (sequence, task))));
            }
            Fpga::Start => {
                let operands = [
                    vec![IdRef(self.sequence(call)?.0)],
                    self.operands(&call.operands[1..]),
                ]
                .concat();
                self.encode(&rows::START, None, operands)?;
            }
            Fpga::Get => {
                let (sequence, task) = self.sequence(call)?;
                let (variable, ty) = self.hold(&self.kernel.tasks[task as usize].outputs);
                let value = self.encode_as(&rows::GET, Some(ty), ids(&[sequence]))?;
                self.w.run(
                    Code::Store,
                    [variable].into_iter().chain(value).map(IdRef).collect(),
                );
            }
            Fpga::Release => {
                self.encode(&rows::RELEASE, None, ids(&[self.sequence(call)?.0]))?;
            }
            Fpga::Part(index) => {
                let (variable, types) = self.fpga.held.clone();
                let ty = self.bundle_type(&types);
                let whole = self.w.compute(Code::Load, ty, ids(&[variable]));
                let part = if types.len() == 1 {
                    whole
                } else {
                    self.w.extract(types[index as usize], whole, index)
                };
                return Ok(Some(part));
            }
            Fpga::Argument(index) => return Ok(Some(self.fpga.arguments[index as usize])),
            Fpga::Yield => {
                let value = self.bundle(&call.operands);
                self.w.terminate(Code::ReturnValue, &[value]);
            }
        }
        Ok(None)
    }

    fn bundle_type(&mut self, types: &[Type]) -> Id {
        let members: Vec<_> = types.iter().map(|&ty| self.w.ty(ty)).collect();
        if let [scalar] = members[..] {
            return scalar;
        }
        let ty = self.w.intern(Code::TypeStruct, None, ids(&members));
        let packed = directive(Code::Decorate, vec![IdRef(ty), Decoration::CPacked.into()]);
        if !self.w.module.annotations.contains(&packed) {
            self.w.module.annotations.push(packed);
        }
        ty
    }

    /// Several scalars as one value.
    fn bundle(&mut self, values: &[Value]) -> Id {
        if let [scalar] = *values {
            return self.value(scalar);
        }
        let types: Vec<_> = values.iter().map(|&value| self.kernel.ty(value)).collect();
        let ty = self.bundle_type(&types);
        let operands = self.operands(values);
        self.w.compute(Code::CompositeConstruct, ty, operands)
    }

    /// Declares the variable that [`Fpga::Part`] reads from here on, and gives it with the type of
    /// its contents.
    fn hold(&mut self, types: &[Type]) -> (Id, Id) {
        let ty = self.bundle_type(types);
        // A read that fails leaves it as it was, and undefined contents could steer a branch.
        let zeros = self.w.intern(Code::ConstantNull, Some(ty), Vec::new());
        self.fpga.held = (self.w.local(ty, Some(zeros)), types.into());
        (self.fpga.held.0, ty)
    }

    fn move_packet(&mut self, pipe: &Pipe, call: &Call, blocks: bool) -> Result<Option<Id>> {
        let writes = !call.operands.is_empty();
        let (end, access, rows) = match writes {
            true => (
                &rows::WRITER,
                AccessQualifier::WriteOnly,
                [&rows::TRY_WRITE, &rows::WRITE],
            ),
            false => (
                &rows::READER,
                AccessQualifier::ReadOnly,
                [&rows::TRY_READ, &rows::READ],
            ),
        };
        let storage = self.storage(pipe, call.access.map(|access| access.root), writes)?;
        let ty = self.w.intern(Code::TypePipe, None, vec![access.into()]);
        let end = self.encode_as(end, Some(ty), ids(&[storage]))?;
        let (variable, ty) = self.hold(&pipe.packet);
        if writes {
            let packet = self.bundle(&call.operands);
            self.w.run(Code::Store, ids(&[variable, packet]));
        }
        let ty = self.w.pointer_type(StorageClass::Generic, ty);
        let pointer = self.w.compute(Code::PtrCastToGeneric, ty, ids(&[variable]));
        let layout = size_and_alignment(&pipe.packet).map(|bytes| self.w.int(bytes));
        let operands = end
            .into_iter()
            .chain([pointer])
            .chain(layout)
            .map(IdRef)
            .collect();
        let status = self.encode(
            rows[usize::from(blocks)],
            (!blocks).then_some(Type::I32),
            operands,
        )?;
        Ok(status.map(|status| {
            let success = self.w.int(0);
            self.w.op(Code::IEqual, Type::Bool, &[status, success])
        }))
    }

    /// The constant that describes a pipe. Its name joins the ends that are in different modules.
    fn storage(&mut self, pipe: &Pipe, end: Option<Root>, writes: bool) -> Result<Id> {
        let w = &mut self.w;
        let storage = self.fpga.pipes.entry(pipe.id).or_insert_with(|| {
            let [size, alignment] = size_and_alignment(&pipe.packet);
            let word = w.ty(Type::I32);
            let ty = w.declare(Code::TypeStruct, None, ids(&[word; 3]));
            let fields = [size, alignment, pipe.capacity].map(|field| w.int(field));
            let contents = w.intern(Code::ConstantComposite, Some(ty), ids(&fields));
            let ty = w.pointer_type(StorageClass::CrossWorkgroup, ty);
            let variable = w.declare(
                Code::Variable,
                Some(ty),
                vec![StorageClass::CrossWorkgroup.into(), IdRef(contents)],
            );
            w.interface.push(variable);
            w.decorate(variable, Decoration::Constant, None);
            let name = format!("spirl_pipe_{}", pipe.id);
            let linkage = vec![
                IdRef(variable),
                Decoration::LinkageAttributes.into(),
                name.into(),
                LinkageType::LinkOnceODR.into(),
            ];
            w.module
                .annotations
                .push(directive(Code::Decorate, linkage));
            let extension = directive(Code::Extension, vec!["SPV_KHR_linkonce_odr".into()]);
            if !w.module.extensions.contains(&extension) {
                w.module.extensions.push(extension);
            }
            w.require(Capability::Linkage);
            w.require(Capability::PipeStorage);
            Storage {
                pipe: pipe.clone(),
                variable,
                ends: [None; 2],
            }
        });
        let earlier = replace(&mut storage.ends[usize::from(writes)], end);
        if storage.pipe != *pipe || earlier.is_some() && earlier != end {
            return Err(CompileError::unsupported(format!(
                "two pipes have the `ID` {}, which on an FPGA makes them one: give each its own",
                pipe.id
            )));
        }
        Ok(storage.variable)
    }

    fn sequence(&self, call: &Call) -> Result<(Id, u32)> {
        let known = self
            .kernel
            .constant(call.operands[0])
            .and_then(|handle| self.fpga.sequences.get(&handle));
        let message = "an FPGA's task sequences are wired when it is built, so one cannot be \
                       chosen at run time";
        known
            .copied()
            .ok_or_else(|| CompileError::unsupported(message))
    }

    /// The function of a task, which is written on first use.
    fn task(&mut self, index: u32) -> Result<Id> {
        if let Some(&function) = self.fpga.functions.get(&index) {
            return Ok(function);
        }
        let task = &self.kernel.tasks[index as usize];
        let mut body = task.body.clone();
        exits::lower(&mut body);
        let function = self.write_task(task, &body)?;
        self.fpga.functions.insert(index, function);
        Ok(function)
    }

    fn write_task(&mut self, task: &Task, body: &Kernel) -> Result<Id> {
        let caller = self.w.suspend();
        let mut emitter = Emitter::new(body, self.target, take(&mut self.w), None)?;
        for &ty in &task.inputs {
            let ty = emitter.w.ty(ty);
            emitter.fpga.arguments.push(emitter.w.parameter(ty));
        }
        emitter.block(&body.body)?;
        if emitter.w.current().is_some() {
            emitter.w.terminate(Code::Unreachable, &[]);
        }
        let result = emitter.bundle_type(&task.outputs);
        self.w = emitter.w;
        Ok(self.w.resume(caller, result))
    }
}
