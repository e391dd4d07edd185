//! Turns the tree of a kernel into bytecode.
//!
//! Registers are reused as soon as their values die, so that the state of an unrolled kernel stays
//! in the cache.

use rustc_hash::FxHashMap;
use spirl_codegen::ir::intrinsic::{Cooperative, Ordering, Sync, Transfer};
use spirl_codegen::ir::{
    Access, Binary, Builtin, Inst, Intrinsic, Location, MatrixType, Op, Root, Tile, Type, Value,
    Var, VarInfo,
};

use crate::bytecode::{Array, Join, MatrixStep, Place, Register, Step, TilePlace, span};
use crate::program::{Loop, Manner, Program, Site};
use crate::shares::Shares;
use crate::{Argument, instruction, lanes};

/// Gives a new program its steps.
pub fn flatten(program: Program<'_>) -> Result<Program<'_>, String> {
    let values = vec![None; program.kernel.values.len()];
    let vars = vec![None; program.kernel.vars.len()];
    let kernel = program.kernel;
    let mut flattener = Flattener {
        program,
        values,
        vars,
        free: Default::default(),
        sites: Default::default(),
    };
    let end = flattener.new_join();
    flattener.block(&kernel.body, end)?;
    flattener.program.joins[end as usize] = flattener.program.steps.len();
    flattener.push(Step::End, Location::NONE);
    Ok(flattener.program)
}

struct Flattener<'k> {
    program: Program<'k>,
    values: Vec<Option<Register>>,
    vars: Vec<Option<Array>>,
    /// The registers whose values have died, by [`class`].
    free: [Vec<Register>; 3],
    sites: FxHashMap<Site, u16>,
}

/// Types of one class can use each other's registers.
fn class(ty: Type) -> usize {
    if matches!(ty, Type::Matrix(_)) {
        0
    } else {
        span(ty) as usize
    }
}

/// For each instruction of a block, the block's own values that nothing after it reads.
///
/// A read in a nested block counts as one by the instruction that holds it, so a value outlives any
/// loop that reads it.
fn deaths(block: &[Inst]) -> Vec<Vec<Value>> {
    let mut last_read = std::collections::BTreeMap::new();
    for (position, inst) in block.iter().enumerate() {
        spirl_codegen::ir::walk(std::slice::from_ref(inst), &mut |inner| {
            inner.op.operands(|value| {
                last_read.entry(value).and_modify(|last| *last = position);
            });
        });
        last_read.extend(inst.result.map(|value| (value, position)));
    }
    let mut deaths = vec![Vec::new(); block.len()];
    last_read
        .into_iter()
        .for_each(|(value, position)| deaths[position].push(value));
    deaths
}

impl<'k> Flattener<'k> {
    fn block(&mut self, block: &[Inst], idle: Join) -> Result<(), String> {
        for (inst, dead) in block.iter().zip(deaths(block)) {
            self.inst(inst, idle)?;
            for value in dead {
                self.free[class(self.ty(value))].extend(self.values[value.index()]);
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst, idle: Join) -> Result<(), String> {
        let at = inst.at;
        match &inst.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.read(*condition);
                let mut join = self.new_join();
                self.push(Step::Split { condition, join }, at);
                self.block(then, join)?;
                if !otherwise.is_empty() {
                    let end = self.new_join();
                    self.push(
                        Step::Leave {
                            join: Some(end),
                            idle: join,
                        },
                        at,
                    );
                    self.place_join(join, end, at);
                    self.block(otherwise, end)?;
                    join = end;
                }
                self.place_join(join, idle, at);
            }
            Op::Block(label, body) | Op::Loop(label, body) => {
                let start = self.program.steps.len();
                self.block(body, label.0)?;
                if matches!(inst.op, Op::Loop(..)) {
                    self.push(
                        Step::Repeat {
                            start,
                            join: label.0,
                        },
                        at,
                    );
                    self.program.loops.push(Loop {
                        steps: start..self.program.steps.len(),
                        join: label.0,
                        at,
                    });
                }
                self.place_join(label.0, idle, at);
            }
            Op::Break(label) => self.push(
                Step::Leave {
                    join: Some(label.0),
                    idle,
                },
                at,
            ),
            Op::Return => self.push(Step::Leave { join: None, idle }, at),
            _ => self.operation(inst)?,
        }
        Ok(())
    }

    /// Flattens an instruction that is not control flow.
    fn operation(&mut self, inst: &Inst) -> Result<(), String> {
        let kernel = self.program.kernel;
        let at = inst.at;
        // An operation with no result looks at neither.
        let (to, ty) = inst.result.map_or((0, Type::Bool), |value| {
            (self.define(value), self.ty(value))
        });
        let step = match inst.op {
            Op::Unary(op, a) => Step::Map1 {
                map: lanes::unary(op),
                types: [ty; 2],
                to,
                a: self.read(a),
            },
            Op::Binary(op @ (Binary::UDiv | Binary::URem | Binary::SDiv), a, b) => Step::Divide {
                op,
                ty,
                to,
                a: self.read(a),
                b: self.read(b),
            },
            Op::Binary(op, a, b) => Step::Map2 {
                map: lanes::binary(op),
                ty,
                to,
                a: self.read(a),
                b: self.read(b),
            },
            Op::Compare(op, a, b) => Step::Map2 {
                map: lanes::compare(op),
                ty: self.ty(a),
                to,
                a: self.read(a),
                b: self.read(b),
            },
            Op::Convert(op, a) => match ty {
                Type::Matrix(MatrixType { component, .. }) => Step::Matrix(MatrixStep::Convert {
                    to,
                    component,
                    from: self.read(a),
                }),
                _ => Step::Map1 {
                    map: lanes::convert(op),
                    types: [self.ty(a), ty],
                    to,
                    a: self.read(a),
                },
            },
            Op::MulAdd(operands) => Step::MulAdd {
                ty,
                to,
                operands: operands.map(|value| self.read(value)),
            },
            Op::Select(operands) => Step::Select {
                to,
                operands: operands.map(|value| self.read(value)),
            },
            Op::Pack(ref words) => {
                for (pair, to) in words.chunks_exact(2).zip(to..) {
                    let step = Step::Pack {
                        to,
                        low: self.read(pair[0]),
                        high: self.read(pair[1]),
                    };
                    self.push(step, at);
                }
                return Ok(());
            }
            Op::Extract(vector, word) => Step::Extract {
                to,
                from: self.read(vector) + word / 2,
                shift: word % 2 * 32,
            },
            Op::Builtin(Builtin::LocalId(axis)) => Step::LocalId {
                to,
                axis: axis.into(),
            },
            Op::Builtin(Builtin::WorkgroupId(axis)) => Step::WorkgroupId {
                to,
                axis: axis.into(),
            },
            Op::Builtin(Builtin::WorkgroupCount(axis)) => Step::Fill {
                to,
                bits: self.program.groups[axis as usize].into(),
            },
            Op::Builtin(Builtin::SubgroupId) => Step::SubgroupId { to },
            Op::Builtin(Builtin::Lane) => Step::Lane { to },
            Op::Param(index) => match self.program.arguments[index as usize] {
                Argument::Scalar(bits) => Step::Fill {
                    to,
                    bits: bits & ty.mask(),
                },
                Argument::Slice { .. } => return Err(format!("{at} reads a slice as a scalar")),
            },
            Op::Get { var, index } => match (&kernel.vars[var.index()].table, ty) {
                (Some(table), _) => Step::LookUp {
                    to,
                    table,
                    index: self.read(index),
                },
                (_, Type::Matrix(_)) => Step::Matrix(MatrixStep::Get {
                    to,
                    array: self.array(var),
                    index: self.read(index),
                }),
                _ => match self.element(var, index) {
                    Some(from) => Step::Move { to, from },
                    None => Step::Get {
                        to,
                        array: self.array(var),
                        index: self.read(index),
                    },
                },
            },
            Op::Set { var, index, value } => {
                let array = self.array(var);
                let from = self.read(value);
                match (array.ty, self.element(var, index)) {
                    (Type::Matrix(_), _) => Step::Matrix(MatrixStep::Set {
                        array,
                        index: self.read(index),
                        from,
                    }),
                    (_, Some(to)) => Step::Move { to, from },
                    (_, None) => Step::Set {
                        array,
                        index: self.read(index),
                        from,
                    },
                }
            }
            Op::Load(access) => Step::Load {
                to,
                ty,
                place: self.place(
                    access,
                    ty.bytes(),
                    Site {
                        at,
                        manner: Manner::Plain,
                    },
                )?,
            },
            Op::Store(access, value) => {
                let ty = self.ty(value);
                let site = Site {
                    at,
                    manner: Manner::Plain,
                };
                Step::Store {
                    place: self.place(access, ty.bytes(), site)?,
                    ty,
                    from: self.read(value),
                }
            }
            Op::Barrier(_) if Some(at) == self.program.settings.dropped_barrier => return Ok(()),
            Op::Barrier(scope) => Step::Barrier(scope),
            Op::Any(value) => Step::Any {
                to,
                from: self.read(value),
            },
            Op::Shuffle { value, lane } => Step::Shuffle {
                to,
                from: self.read(value),
                lane: self.read(lane),
            },
            Op::MatrixSplat(value) => Step::Matrix(MatrixStep::Splat {
                to,
                ty: matrix(ty, at)?,
                from: self.read(value),
            }),
            Op::MatrixLoad(tile) => Step::Matrix(MatrixStep::Load {
                to,
                tile: self.tile(tile, ty, at)?,
            }),
            Op::MatrixStore(tile, value) => {
                let tile = self.tile(tile, self.ty(value), at)?;
                Step::Matrix(MatrixStep::Store {
                    tile,
                    from: self.read(value),
                })
            }
            Op::MatrixMulAdd(operands) => {
                let operands = operands.map(|value| self.read(value));
                Step::Matrix(MatrixStep::MulAdd {
                    to,
                    ty: matrix(ty, at)?,
                    operands,
                })
            }
            Op::Intrinsic(ref call) => {
                let operands = [0, 1].map(|index| {
                    call.operands
                        .get(index)
                        .map_or(0, |&value| self.read(value))
                });
                let ty = call.operands.first().map_or(ty, |&value| self.ty(value));
                match (&call.intrinsic, call.access) {
                    (&Intrinsic::Atomic(atomic), Some(access)) => {
                        let place = self.place(
                            access,
                            ty.bytes(),
                            Site {
                                at,
                                manner: Manner::Atomic(atomic),
                            },
                        )?;
                        Step::Atomic {
                            atomic,
                            ty,
                            to: inst.result.map(|_| to),
                            place,
                            operands,
                        }
                    }
                    (
                        Intrinsic::Transfer(Transfer::Prefetch)
                        | Intrinsic::Matrix(Cooperative::Prefetch(..)),
                        _,
                    ) => {
                        return Ok(());
                    }
                    (&Intrinsic::Matrix(op), None) => {
                        self.cooperative(op, &call.operands, inst.result, to, at)?
                    }
                    (Intrinsic::Sync(Sync::Faulted), _) => Step::Faulted { to },
                    // One step runs at a time, so every fence is in a total order.
                    (&Intrinsic::Sync(Sync::Sequential(reach)), _) => {
                        Step::Sync(Sync::Fence(Ordering::AcquireRelease, reach))
                    }
                    (Intrinsic::Instruction(it), _)
                        if let Some(step) = instruction::step(it, to, operands[0]) =>
                    {
                        step
                    }
                    (&Intrinsic::Address(of), _) => {
                        instruction::address(self.program.arguments[of.0 as usize], to)
                    }
                    (&Intrinsic::Sync(sync), _) => Step::Sync(sync),
                    (&Intrinsic::Group(op), _) => Step::Group {
                        op,
                        ty,
                        to,
                        operands,
                    },
                    _ => return Err(format!("{:?} at {at} cannot be simulated", call.intrinsic)),
                }
            }
            Op::Report(fault) => Step::Report(self.read(fault)),
            Op::Check(..) => return Err(format!("the check at {at} has not been lowered")),
            Op::If { .. } | Op::Block(..) | Op::Loop(..) | Op::Break(_) | Op::Return => {
                unreachable!("control flow")
            }
        };
        self.push(step, at);
        Ok(())
    }

    fn cooperative(
        &mut self,
        op: Cooperative,
        operands: &[Value],
        result: Option<Value>,
        to: Register,
        at: Location,
    ) -> Result<Step<'k>, String> {
        let types = || result.iter().chain(operands).map(|&value| self.ty(value));
        let ty = matrix(
            types()
                .find(|ty| matches!(ty, Type::Matrix(_)))
                .unwrap_or(Type::Bool),
            at,
        )?;
        let width = self.program.width;
        let component = ty.component;
        let each = types().next_back().map_or(0, Type::bytes) / ty.component.bytes();
        let shares = || Shares::new(ty, width, self.program.settings.seed);
        let shares = matches!(op, Cooperative::Element(_) | Cooperative::Build).then(shares);
        let operands: Vec<_> = operands.iter().map(|&value| self.read(value)).collect();
        Ok(Step::Matrix(match (op, shares, &operands[..]) {
            (Cooperative::Length, ..) => {
                return Ok(Step::Fill {
                    to,
                    bits: u64::from(ty.elements()).div_ceil(width as u64),
                });
            }
            (Cooperative::Element(index), Some(shares), &[from]) => {
                let positions: Option<_> = (0..width)
                    .map(|lane| shares.position(lane, index as usize))
                    .collect();
                let positions = positions
                    .ok_or_else(|| format!("{at} reads past the end of a matrix's share"))?;
                return Ok(Step::Element {
                    to,
                    from,
                    component,
                    positions,
                });
            }
            (Cooperative::Build, Some(shares), _) => MatrixStep::Build {
                to,
                ty,
                shares,
                each: each as usize,
                operands,
            },
            (Cooperative::Indices(is_column), ..) => MatrixStep::Indices { to, ty, is_column },
            (Cooperative::Recast, _, &[from]) => MatrixStep::Convert {
                to,
                component,
                from,
            },
            (Cooperative::Transpose, _, &[from]) => MatrixStep::Transpose { to, ty, from },
            (Cooperative::Reduce(op, is_of_columns), _, &[from]) => MatrixStep::Reduce {
                to,
                ty,
                op,
                is_of_columns,
                from,
            },
            _ => return Err(format!("{op:?} at {at} cannot be simulated")),
        }))
    }

    fn push(&mut self, step: Step<'k>, at: Location) {
        self.program.steps.push(step);
        self.program.locations.push(at);
    }

    /// Makes a join that is no label's. Those of the labels come first, under the same numbers.
    fn new_join(&mut self) -> Join {
        self.program.joins.push(0);
        self.program.joins.len() as Join - 1
    }

    fn place_join(&mut self, join: Join, idle: Join, at: Location) {
        self.program.joins[join as usize] = self.program.steps.len();
        self.push(Step::Join { join, idle }, at);
    }

    fn ty(&self, value: Value) -> Type {
        self.program.kernel.ty(value)
    }

    /// Takes registers that nothing has used, for `len` values.
    fn reserve(&mut self, ty: Type, len: u32) -> Register {
        let Program {
            registers,
            matrices,
            ..
        } = &mut self.program;
        let used = if matches!(ty, Type::Matrix(_)) {
            matrices
        } else {
            registers
        };
        std::mem::replace(used, *used + len * span(ty))
    }

    fn define(&mut self, value: Value) -> Register {
        let ty = self.ty(value);
        let register = self.free[class(ty)]
            .pop()
            .unwrap_or_else(|| self.reserve(ty, 1));
        *self.values[value.index()].insert(register)
    }

    fn read(&mut self, value: Value) -> Register {
        self.values[value.index()].unwrap_or_else(|| {
            let bits = self
                .program
                .kernel
                .constant(value)
                .expect("the verifier puts definitions before uses");
            let register = self.reserve(self.ty(value), 1);
            self.program.constants.push((register, bits));
            *self.values[value.index()].insert(register)
        })
    }

    fn array(&mut self, var: Var) -> Array {
        self.vars[var.index()].unwrap_or_else(|| {
            let VarInfo { ty, len, .. } = self.program.kernel.vars[var.index()];
            let array = Array {
                first: self.reserve(ty, len),
                len,
                ty,
            };
            self.program.arrays.push(array);
            *self.vars[var.index()].insert(array)
        })
    }

    /// The one register that holds an element, if that is known before the kernel runs.
    fn element(&mut self, var: Var, index: Value) -> Option<Register> {
        let array = self.array(var);
        let index = self.program.kernel.constant(index)?;
        (index < array.len.into() && span(array.ty) == 1).then(|| array.first + index as u32)
    }

    /// An access to runs of `bytes`.
    fn place(
        &mut self,
        Access {
            root,
            offset,
            align,
            guard,
        }: Access,
        bytes: u32,
        site: Site,
    ) -> Result<Place, String> {
        let index = match root {
            Root::Buffer(index) => index as usize,
            Root::Shared(index) => self.program.arguments.len() + index as usize,
        };
        let align = if matches!(site.manner, Manner::Tile(..)) {
            align
        } else {
            align.max(bytes)
        };
        let region = &mut self.program.regions[index];
        region.granule = region.granule.min(1 << (align | bytes).trailing_zeros());
        if let Manner::Atomic(atomic) = site.manner {
            region.atomics = Some(
                region
                    .atomics
                    .map_or(atomic.reach, |reach| reach.min(atomic.reach)),
            );
        }
        let next = u16::try_from(self.sites.len()).map_err(|_| "too many places access memory")?;
        let site = *self.sites.entry(site).or_insert_with(|| {
            self.program.sites.push(site);
            next
        });
        Ok(Place {
            region: index,
            site,
            offset: self.read(offset),
            align,
            guard: guard.map(|guard| self.read(guard)),
        })
    }

    fn tile(
        &mut self,
        Tile {
            access,
            layout,
            stride,
        }: Tile,
        ty: Type,
        at: Location,
    ) -> Result<TilePlace, String> {
        let ty = matrix(ty, at)?;
        let bytes = ty.lines(layout).1 * ty.component.bytes();
        let site = Site {
            at,
            manner: Manner::Tile(ty, layout),
        };
        Ok(TilePlace {
            place: self.place(access, bytes, site)?,
            layout,
            stride: self.read(stride),
            ty,
        })
    }
}

fn matrix(ty: Type, at: Location) -> Result<MatrixType, String> {
    match ty {
        Type::Matrix(matrix) => Ok(matrix),
        _ => Err(format!("the matrix operation at {at} has type {ty:?}")),
    }
}
