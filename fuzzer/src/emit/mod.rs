//! Turns a program into IR, as the lowering would have turned the same code in Rust.
//!
//! This is where each operation gets its one meaning. A program that cannot be given one, such as
//! one with a barrier that only some invocations reach, is [`Malformed`].

mod collective;
mod control;
mod memory;
mod scalar;
mod writer;

use std::collections::HashMap;

use spirl_codegen::ir::{
    self, Binary, Builtin, Compare, Convert, Kernel, Location, Op, Root, Type, Value, Var,
};
use spirl_trace::Source;

use self::control::Construct;
use self::memory::Allocation;
use self::writer::Writer;
use crate::Malformed;
use crate::abilities::Abilities;
use crate::data::{PARAMS, WORKGROUP, param, part};
use crate::program::{Name, Operand, Operation, Program, Space, Statement};

type Result<T = ()> = std::result::Result<T, Malformed>;

/// An instruction's line is the number of its statement.
static SOURCE: Source = Source {
    file: "program",
    first_line: 0,
    text: "",
};

/// Who is to run the IR. They differ only in checks, which the simulator does not know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// The compiler, which gets [`Op::Check`].
    Compiler,
    /// The oracle, for which a check that fails writes its number to the output.
    Oracle,
}

/// The message of the fault that a program's check raises.
pub(crate) fn check_message(number: u32) -> String {
    format!("check {number} failed")
}

pub(crate) fn emit(program: &Program, abilities: Abilities<'_>, reader: Reader) -> Result<Kernel> {
    let mut emitter = Emitter::new(program, abilities, reader);
    if program.has(|operation| {
        matches!(
            operation,
            Operation::Load(Space::Workgroup)
                | Operation::Store(Space::Workgroup)
                | Operation::Atomic(Space::Workgroup, _)
        )
    }) {
        emitter.clear_own_workgroup_memory(program);
    }
    emitter.construct(None, true, |emitter| emitter.block(&program.body))?;
    emitter.store_digests();
    let kernel = emitter.writer.finish();
    ir::verify(&kernel).map_err(Malformed::new)?;
    Ok(kernel)
}

/// A value, and what is known of it without running the program.
#[derive(Clone, Copy)]
struct Known {
    id: Value,
    /// As an unsigned integer, it is at most this. That spares an index or a shift its guard, so
    /// that the driver also meets those that have none.
    most: u64,
    is_nonzero: bool,
    /// Whether it is the same throughout the workgroup.
    is_uniform: bool,
}

#[derive(Clone, Copy)]
enum Binding {
    Value(Known),
    Array(Var),
}

/// A variable in which `Observe` gathers values, and the place in the output where it ends up.
#[derive(Clone, Copy)]
struct Digest {
    var: Var,
    offset: u64,
}

struct Emitter<'t> {
    writer: Writer,
    abilities: Abilities<'t>,
    reader: Reader,
    has_collectives: bool,
    /// The names that are visible.
    bindings: HashMap<Name, Binding>,
    /// The constructs that are open, from the kernel's body inwards.
    constructs: Vec<Construct>,
    allocations: HashMap<Allocation, Root>,
    /// The invocation's `I32` number in its workgroup, and in the grid.
    local: Value,
    global: Value,
    digests: HashMap<Type, Digest>,
    checks: u32,
}

/// The type of the digest that takes values of a type.
fn digest_type(ty: Type) -> Type {
    if ty.bits() == 64 {
        Type::I64
    } else {
        Type::I32
    }
}

impl<'t> Emitter<'t> {
    fn new(program: &Program, abilities: Abilities<'t>, reader: Reader) -> Self {
        let has_subgroups = program.has(Operation::needs_subgroups);
        let kernel = Kernel {
            name: "program",
            workgroup: [WORKGROUP, 1, 1],
            subgroup_size: has_subgroups.then(|| abilities.lanes()),
            params: PARAMS.map(|(_, param)| param).into(),
            param_names: PARAMS.map(|(name, _)| name).into(),
            ..Kernel::default()
        };
        let mut writer = Writer::new(
            kernel,
            Location {
                source: &SOURCE,
                line: 0,
                column: 0,
            },
        );

        // No specification says which invocations share a subgroup, so their data goes by lane.
        let local = if has_subgroups {
            let subgroup = writer.op(Type::I32, Op::Builtin(Builtin::SubgroupId));
            let lane = writer.op(Type::I32, Op::Builtin(Builtin::Lane));
            let first = writer.immediate(Binary::Mul, subgroup, abilities.lanes().into());
            writer.binary(Binary::Add, first, lane)
        } else {
            writer.op(Type::I32, Op::Builtin(Builtin::LocalId(0)))
        };
        let group = writer.op(Type::I32, Op::Builtin(Builtin::WorkgroupId(0)));
        let first = writer.immediate(Binary::Mul, group, WORKGROUP.into());
        let global = writer.binary(Binary::Add, first, local);

        let mut digests = HashMap::new();
        for (ty, offset) in [
            (Type::I32, part::WORD_DIGEST),
            (Type::I64, part::LONG_DIGEST),
        ] {
            let is_used = program.statements().iter().any(|statement| {
                statement.operation == Operation::Observe
                    && statement
                        .operands
                        .iter()
                        .any(|operand| digest_type(operand.ty()) == ty)
            });
            if is_used {
                let zero = writer.constant(ty, 0);
                digests.insert(
                    ty,
                    Digest {
                        var: writer.local(zero),
                        offset,
                    },
                );
            }
        }
        Self {
            writer,
            abilities,
            reader,
            has_collectives: program.has_collectives(),
            bindings: HashMap::new(),
            constructs: Vec::new(),
            allocations: HashMap::new(),
            local,
            global,
            digests,
            checks: 0,
        }
    }

    fn block(&mut self, block: &[Statement]) -> Result {
        for statement in block {
            if self.writer.has_left() {
                break;
            }
            self.writer.at.line += 1;
            self.statement(statement)?;
        }
        for definition in block.iter().filter_map(|statement| statement.result) {
            self.bindings.remove(&definition.name);
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result {
        use Operation::*;
        let operation = statement.operation;
        if !self.abilities.has_statement(statement) {
            return Err(Malformed::new(format!(
                "the target lacks this form of `{operation}`"
            )));
        }
        self.note_collective(operation);
        let result = match operation {
            Position => Some(self.varying(self.global)),
            Parameter => Some(self.parameter(result_type(statement)?)),
            Observe => {
                let [value] = self.operands(statement)?;
                self.observe(value.id);
                None
            }
            Assert => {
                let [condition] = self.operands(statement)?;
                self.check(condition.id);
                None
            }
            Unary(_) | Binary(_) | Compare(_) | Convert(_) | Select | MulAdd | Quotient | Root
            | Pack | Extract => self.scalar(statement)?,
            Input | Declare | Table | Get | Set | Load(_) | Store(_) | Atomic(..) | Tally(_) => {
                self.memory(statement)?.map(|id| self.varying(id))
            }
            If | Block | Loop(_) | Break | Return => return self.control(statement),
            Barrier | Exchange | WorkgroupTally(_) | Product(_) | Any | All | Rank | Ballot
            | Shuffle | Reduce(..) => self.collective(statement)?.map(|id| self.varying(id)),
        };
        match result {
            Some(known) => self.define(statement, known),
            None => Ok(()),
        }
    }

    fn define(&mut self, statement: &Statement, known: Known) -> Result {
        match statement.result {
            Some(result) if result.ty == self.writer.ty(known.id) => {
                self.bindings.insert(result.name, Binding::Value(known));
                Ok(())
            }
            _ => Err(misused(statement)),
        }
    }

    /// A value of which nothing is known.
    fn varying(&self, id: Value) -> Known {
        Known {
            id,
            most: self.writer.ty(id).mask(),
            is_nonzero: false,
            is_uniform: false,
        }
    }

    fn parameter(&mut self, ty: Type) -> Known {
        let index = if ty == Type::I64 {
            param::LONG
        } else {
            param::WORD
        };
        let id = self.writer.op(ty, Op::Param(index));
        Known {
            is_uniform: true,
            ..self.varying(id)
        }
    }

    fn operand(&mut self, operand: Operand) -> Result<Known> {
        match operand {
            Operand::Constant { ty, bits } => {
                let bits = scalar::flushed_constant(ty, bits);
                let id = self.writer.constant(ty, bits);
                Ok(Known {
                    id,
                    most: bits,
                    is_nonzero: bits != 0,
                    is_uniform: true,
                })
            }
            Operand::Named(definition) => match self.bindings.get(&definition.name) {
                Some(&Binding::Value(known)) => Ok(known),
                _ => Err(Malformed::new(format!(
                    "{operand} is not a value that is visible"
                ))),
            },
        }
    }

    fn all_operands(&mut self, operands: &[Operand]) -> Result<Vec<Known>> {
        operands
            .iter()
            .map(|&operand| self.operand(operand))
            .collect()
    }

    fn operands<const N: usize>(&mut self, statement: &Statement) -> Result<[Known; N]> {
        let all = self.all_operands(&statement.operands)?;
        all.try_into().map_err(|_| misused(statement))
    }

    fn observe(&mut self, value: Value) {
        let ty = self.writer.ty(value);
        let digest_type = digest_type(ty);
        let bits = if ty == Type::Bool {
            let one = self.writer.word(1);
            let zero = self.writer.word(0);
            self.writer.select(value, one, zero)
        } else if ty.is_float() {
            let number = self.without_nan(value);
            self.writer.convert(Convert::Bits, number, digest_type)
        } else {
            self.writer.resize(value, digest_type)
        };
        // An odd factor loses no bit of what came before.
        let var = self.digests[&digest_type].var;
        let before = self.writer.get(var);
        let shifted = self.writer.immediate(Binary::Mul, before, 0x0100_0193);
        let mixed = self.writer.binary(Binary::Add, shifted, bits);
        self.writer.set(var, mixed);
    }

    fn store_digests(&mut self) {
        for ty in [Type::I32, Type::I64] {
            if let Some(&Digest { var, offset }) = self.digests.get(&ty) {
                let digest = self.writer.get(var);
                self.store_in_part(offset, digest);
            }
        }
    }

    /// Raises a fault unless a condition holds.
    fn check(&mut self, condition: Value) {
        let number = self.checks;
        self.checks += 1;
        if self.reader == Reader::Compiler {
            let fault = spirl_codegen::plain_fault(check_message(number));
            self.writer.kernel.faults.push(fault);
            return self.writer.effect(Op::Check(condition, number));
        }
        let fails = self.writer.unary(ir::Unary::Not, condition);
        self.writer.open();
        let code = self.writer.word(u64::from(number) + 1);
        self.store_in_part(part::FAILED_CHECK, code);
        // Where others would wait for this invocation, it must go on.
        if !self.has_collectives {
            self.writer.effect(Op::Return);
        }
        self.writer.close_when(fails);
    }

    /// `value`, which the statement can take only if `is_good`, and `otherwise` in its place.
    fn guard(
        &mut self,
        statement: &Statement,
        is_good: Value,
        value: Value,
        otherwise: u64,
    ) -> Value {
        if statement.is_checked {
            self.check(is_good);
            if self.reader == Reader::Compiler {
                return value;
            }
        }
        let otherwise = self.writer.constant(self.writer.ty(value), otherwise);
        self.writer.select(is_good, value, otherwise)
    }

    /// An index that is below `len`.
    fn index(&mut self, statement: &Statement, index: Known, len: u64) -> Value {
        let is_constant = self.writer.kernel.constant(index.id).is_some();
        if statement.is_checked && !is_constant {
            let is_in_range = self.writer.compare_immediate(Compare::ULt, index.id, len);
            self.guard(statement, is_in_range, index.id, 0)
        } else if index.most < len {
            index.id
        } else {
            self.writer.immediate(Binary::URem, index.id, len)
        }
    }
}

fn result_type(statement: &Statement) -> Result<Type> {
    statement
        .result
        .map(|result| result.ty)
        .ok_or_else(|| misused(statement))
}

fn misused(statement: &Statement) -> Malformed {
    Malformed::new(format!(
        "`{}` has the wrong operands or result",
        statement.operation
    ))
}
