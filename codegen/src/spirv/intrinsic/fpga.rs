//! Emits an FPGA's pipes and task sequences, in the forms that Intel's SYCL compiler gives its tool
//! chain.
//!
//! A packet of a pipe, and the result of a task, may be several scalars. SPIR-V has them as one
//! *bundle*: a packed structure, or the scalar itself if there is only one. The IR has no
//! structures, so the latest bundle is held in a variable, from which [`Fpga::Part`] reads.

use std::mem::{replace, take};

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{AccessQualifier, Capability, Decoration, Op as Code, StorageClass};
use rustc_hash::FxHashMap;

use crate::catalog::fpga as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Fpga, Pipe, Task};
use crate::ir::{Call, Root, Type, Value};
use crate::spirv::writer::{Id, Writer, ids};
use crate::spirv::{Emitter, exits, vendor};

/// Leaves a choice to the tool chain.
const UNSPECIFIED: u32 = u32::MAX;

/// What the function that is being written has declared so far.
#[derive(Default)]
pub(in crate::spirv) struct State {
    /// By the `ID` of each pipe.
    pipes: FxHashMap<u32, Storage>,
    /// By the constant that stands for each sequence in the IR.
    sequences: FxHashMap<u64, Sequence>,
    /// The function of each task.
    functions: FxHashMap<u32, Id>,
    latest: Option<Held>,
    /// In a task, its parameters.
    arguments: Vec<Id>,
}

/// The constant that describes a pipe, and what uses it.
struct Storage {
    pipe: Pipe,
    variable: Id,
    /// The parameter that is its reading end.
    reader: Option<Root>,
    /// The parameter that is its writing end.
    writer: Option<Root>,
}

#[derive(Clone, Copy)]
struct Sequence {
    id: Id,
    task: u32,
}

/// A variable that holds a bundle.
#[derive(Clone)]
struct Held {
    variable: Id,
    /// The type of the bundle.
    ty: Id,
    parts: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Reader,
    Writer,
}

impl Emitter<'_> {
    pub(super) fn fpga(
        &mut self,
        op: &Fpga,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        match *op {
            Fpga::Read(ref pipe) => return self.move_packet(pipe, End::Reader, call, result),
            Fpga::Write(ref pipe) => return self.move_packet(pipe, End::Writer, call, result),
            Fpga::Part(index) => return Ok(Some(self.part(index))),
            Fpga::Argument(index) => return Ok(Some(self.fpga.arguments[index as usize])),
            Fpga::Create(task, capacity) => self.create_sequence(call, task, capacity)?,
            Fpga::Start => {
                let mut operands = ids(&[self.sequence(call)?.id]);
                operands.extend(self.operands(&call.operands[1..]));
                self.encode(&rows::START, None, operands)?;
            }
            Fpga::Get => {
                let sequence = self.sequence(call)?;
                let held = self.hold(&self.kernel.tasks[sequence.task as usize].outputs);
                let bundle = self.encode_value(&rows::GET, held.ty, ids(&[sequence.id]))?;
                self.w.run(Code::Store, ids(&[held.variable, bundle]));
            }
            Fpga::Release => {
                let sequence = self.sequence(call)?;
                self.encode(&rows::RELEASE, None, ids(&[sequence.id]))?;
            }
            Fpga::Yield => {
                let bundle = self.bundle(&call.operands);
                self.w.terminate(Code::ReturnValue, &[bundle]);
            }
        }
        Ok(None)
    }

    fn bundle(&mut self, values: &[Value]) -> Id {
        if let [scalar] = *values {
            return self.value(scalar);
        }
        let parts: Vec<_> = values.iter().map(|&value| self.kernel.ty(value)).collect();
        let ty = bundle_type(&mut self.w, &parts);
        let operands = self.operands(values);
        self.w.compute(Code::CompositeConstruct, ty, operands)
    }

    /// Declares the variable that [`Fpga::Part`] reads from here on.
    fn hold(&mut self, parts: &[Type]) -> Held {
        let ty = bundle_type(&mut self.w, parts);
        // A read that fails leaves it as it was, and undefined contents could decide a branch.
        let zeros = self.w.null(ty);
        let held = Held {
            variable: self.w.local(ty, Some(zeros)),
            ty,
            parts: parts.into(),
        };
        self.fpga.latest = Some(held.clone());
        held
    }

    /// One scalar of the latest bundle.
    fn part(&mut self, index: u32) -> Id {
        let held = self.fpga.latest.as_ref().expect("a part follows its read");
        let bundle = self.w.compute(Code::Load, held.ty, ids(&[held.variable]));
        if held.parts.len() == 1 {
            bundle
        } else {
            self.w.extract(held.parts[index as usize], bundle, index)
        }
    }

    /// Reads or writes a packet. With no result that waits, and with one it gives whether it has
    /// succeeded.
    fn move_packet(
        &mut self,
        pipe: &Pipe,
        end: End,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let pipe_end = self.pipe_end(pipe, end, call)?;
        let held = self.hold(&pipe.packet);
        if end == End::Writer {
            let packet = self.bundle(&call.operands);
            self.w.run(Code::Store, ids(&[held.variable, packet]));
        }
        let w = &mut self.w;
        let generic = w.pointer_type(StorageClass::Generic, held.ty);
        let pointer = w.compute(Code::PtrCastToGeneric, generic, ids(&[held.variable]));
        let size = w.int(packet_size(pipe));
        let alignment = w.int(packet_alignment(pipe));
        let operands = ids(&[pipe_end, pointer, size, alignment]);

        let (waiting, trying) = match end {
            End::Reader => (&rows::READ, &rows::TRY_READ),
            End::Writer => (&rows::WRITE, &rows::TRY_WRITE),
        };
        if result.is_none() {
            return self.encode(waiting, None, operands);
        }
        let word = self.w.ty(Type::I32);
        let status = self.encode_value(trying, word, operands)?;
        let operands = [status, self.w.int(0)];
        Ok(Some(self.w.op(Code::IEqual, Type::Bool, &operands)))
    }

    /// The object that a call reads or writes a pipe through.
    fn pipe_end(&mut self, pipe: &Pipe, end: End, call: &Call) -> Result<Id> {
        let storage = self.fpga.pipes.entry(pipe.id).or_insert_with(|| Storage {
            pipe: pipe.clone(),
            variable: declare_storage(&mut self.w, pipe),
            reader: None,
            writer: None,
        });
        let (row, qualifier, user) = match end {
            End::Reader => (
                &rows::READER,
                AccessQualifier::ReadOnly,
                &mut storage.reader,
            ),
            End::Writer => (
                &rows::WRITER,
                AccessQualifier::WriteOnly,
                &mut storage.writer,
            ),
        };
        let param = call.access.map(|access| access.root);
        let earlier = replace(user, param);
        let has_other_user = earlier.is_some() && earlier != param;
        if storage.pipe != *pipe || has_other_user {
            return Err(CompileError::unsupported(format!(
                "two pipes have the `ID` {}, which on an FPGA makes them one: give each its own",
                pipe.id
            )));
        }
        let operands = ids(&[storage.variable]);
        let ty = self.w.intern(Code::TypePipe, None, vec![qualifier.into()]);
        self.encode_value(row, ty, operands)
    }

    fn create_sequence(&mut self, call: &Call, task: u32, capacity: u32) -> Result<()> {
        let function = self.task_function(task)?;
        let ty = self.w.vendor_type(vendor::TASK_SEQUENCE_TYPE, Vec::new());
        let pipelining = UNSPECIFIED.into();
        let clustering = UNSPECIFIED.into();
        // There is as much room for calls as for results.
        let operands = vec![
            IdRef(function),
            pipelining,
            clustering,
            capacity.into(),
            capacity.into(),
        ];
        let id = self.encode_value(&rows::CREATE, ty, operands)?;
        if let Some(handle) = self.kernel.constant(call.operands[0]) {
            self.fpga.sequences.insert(handle, Sequence { id, task });
        }
        Ok(())
    }

    /// The sequence that is a call's first operand.
    fn sequence(&self, call: &Call) -> Result<Sequence> {
        if let Some(handle) = self.kernel.constant(call.operands[0])
            && let Some(&sequence) = self.fpga.sequences.get(&handle)
        {
            return Ok(sequence);
        }
        Err(CompileError::unsupported(
            "an FPGA's task sequences are wired when it is built, so one cannot be chosen at run \
             time",
        ))
    }

    /// The function of a task, which is written on first use.
    fn task_function(&mut self, index: u32) -> Result<Id> {
        if let Some(&function) = self.fpga.functions.get(&index) {
            return Ok(function);
        }
        let function = self.write_task(&self.kernel.tasks[index as usize])?;
        self.fpga.functions.insert(index, function);
        Ok(function)
    }

    fn write_task(&mut self, task: &Task) -> Result<Id> {
        let body = exits::lowered(&task.body);
        let caller = self.w.suspend();
        let mut emitter = Emitter::new(&body, self.target, take(&mut self.w), None)?;
        for &ty in &task.inputs {
            let ty = emitter.w.ty(ty);
            emitter.fpga.arguments.push(emitter.w.parameter(ty));
        }
        emitter.body(Code::Unreachable)?;
        self.w = emitter.w;
        let result_type = bundle_type(&mut self.w, &task.outputs);
        Ok(self.w.resume(caller, result_type))
    }
}

fn bundle_type(w: &mut Writer, parts: &[Type]) -> Id {
    let members: Vec<_> = parts.iter().map(|&ty| w.ty(ty)).collect();
    if let [scalar] = members[..] {
        return scalar;
    }
    let ty = w.intern(Code::TypeStruct, None, ids(&members));
    w.decorate_once(ty, Decoration::CPacked);
    ty
}

fn packet_size(pipe: &Pipe) -> u32 {
    pipe.packet.iter().map(|ty| ty.bytes()).sum()
}

/// A scalar is aligned to its size, and a packet of several is packed.
fn packet_alignment(pipe: &Pipe) -> u32 {
    match pipe.packet[..] {
        [scalar] => scalar.bytes(),
        _ => 1,
    }
}

/// Declares the constant that describes a pipe. Its name joins the ends that are in different
/// modules.
fn declare_storage(w: &mut Writer, pipe: &Pipe) -> Id {
    let fields = [packet_size(pipe), packet_alignment(pipe), pipe.capacity];
    let word = w.ty(Type::I32);
    let ty = w.declare(Code::TypeStruct, None, ids(&fields.map(|_| word)));
    let fields = fields.map(|field| w.int(field));
    let contents = w.composite(ty, &fields);
    let variable = w.constant_global(StorageClass::CrossWorkgroup, ty, contents);
    w.link_once(variable, &format!("spirl_pipe_{}", pipe.id));
    w.require(Capability::PipeStorage);
    variable
}
