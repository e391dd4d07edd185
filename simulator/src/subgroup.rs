//! The interpreter: one subgroup, which runs until it finishes or reaches a workgroup barrier.

use std::cell::Cell;

use spirl_codegen::ir::intrinsic::{Group, Span, Sync};
use spirl_codegen::ir::{Scope, Type, eval};

use crate::bytecode::{Array, Join, MatrixStep, Place, Program, Register, Step, TilePlace, span};
use crate::combine::{combine, identity, update};
use crate::error::Trap;
use crate::lanes::{self, Lanes, Mask};
use crate::matrix::{Footprint, Matrix};
use crate::memory::Memory;
use crate::{Cause, Error, JUNK};

/// What the subgroups of a workgroup have in common.
pub struct Context<'a> {
    pub memory: Memory<'a>,
    pub workgroup: [u32; 3],
    /// The first fault of the launch.
    pub fault: Option<u32>,
}

/// The state of one subgroup. It serves each workgroup in turn.
pub struct Subgroup<'p> {
    program: &'p Program<'p>,
    id: u32,
    /// The local id of each lane that exists.
    invocations: Vec<[u32; 3]>,
    /// The step after the one that is running.
    next: usize,
    active: Mask,
    /// Whether it stopped only to let the others run.
    pub yielded: bool,
    /// How many split barriers it has arrived at.
    pub arrivals: u64,
    /// The lanes that wait at each join. All are empty again by the end of the kernel.
    waiting: Vec<Mask>,
    registers: Vec<Cell<u64>>,
    matrices: Vec<Matrix>,
}

impl<'p> Subgroup<'p> {
    /// The subgroups of a workgroup. The last may be partial.
    pub fn all(program: &'p Program<'p>) -> Vec<Self> {
        let [x, y, z] = program.kernel.workgroup;
        let invocations: Vec<_> = (0..x * y * z).map(|i| [i % x, i / x % y, i / (x * y)]).collect();
        let new = |(invocations, id): (&[_], _)| {
            let subgroup = Self {
                program,
                id,
                invocations: invocations.to_vec(),
                next: 0,
                active: 0,
                yielded: true,
                arrivals: 0,
                waiting: vec![0; program.joins.len()],
                registers: vec![Cell::new(0); program.registers as usize * program.width],
                matrices: vec![Matrix::default(); program.matrices as usize],
            };
            program.constants.iter().for_each(|&(register, bits)| lanes::fill(subgroup.lanes(register), bits));
            subgroup
        };
        invocations.chunks(program.width).zip(0..).map(new).collect()
    }

    /// Goes back to the start of the kernel.
    pub fn reset(&mut self) {
        (self.next, self.active) = (0, lanes::first(self.invocations.len()));
        (self.yielded, self.arrivals) = (true, 0);
        for &Array { first, len, ty } in &self.program.arrays {
            match ty {
                Type::Matrix(ty) => self.matrices[first as usize..][..len as usize].fill(Matrix::junk(ty)),
                _ => (first..first + len * span(ty)).for_each(|at| lanes::fill(self.lanes(at), JUNK & ty.mask())),
            }
        }
    }

    /// Its position in the workgroup.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// After [`Self::resume`], the step of the barrier at which it waits. `None` if it has finished.
    pub fn barrier(&self) -> Option<usize> {
        (self.next < self.program.steps.len()).then(|| self.next - 1)
    }

    /// Whether it is at the second half of a split barrier.
    pub fn awaits_arrivals(&self) -> bool {
        self.next > 0 && matches!(self.program.steps[self.next - 1], Step::Sync(Sync::Wait))
    }

    /// Blames the step that ran last.
    pub fn error(&self, Trap { cause, lane }: Trap, context: &Context) -> Error {
        let (kernel, at) = (self.program.kernel.name, self.program.locations[self.next - 1]);
        Error::Undefined { cause, kernel, at, workgroup: context.workgroup, invocation: self.invocations[lane] }
    }

    /// Runs to the next workgroup barrier, or to the end.
    pub fn resume(&mut self, context: &mut Context) -> Result<(), Error> {
        self.yielded = false;
        self.execute(context).map_err(|trap| self.error(trap, context))
    }

    fn execute(&mut self, context: &mut Context) -> Result<(), Trap> {
        loop {
            self.next += 1;
            match self.program.steps[self.next - 1] {
                Step::Map1 { map, types, to, a } => map(types, self.lanes(to), self.lanes(a)),
                Step::Map2 { map, ty, to, a, b } => map(ty, self.lanes(to), self.lanes(a), self.lanes(b)),
                Step::Divide { op, ty, to, a, b } => {
                    let [to, a, b] = [to, a, b].map(|register| self.lanes(register));
                    for_lanes(self.active, |lane| {
                        let (a, b) = (a[lane].get(), b[lane].get());
                        let cause = || if b == 0 { Cause::DivisionByZero } else { Cause::DivisionOverflow };
                        eval::binary(op, ty, a, b).map(|bits| to[lane].set(bits)).ok_or_else(cause)
                    })?;
                }
                Step::MulAdd { ty, to, operands } => {
                    lanes::map3(self.lanes(to), operands.map(|a| self.lanes(a)), |bits| eval::mul_add(ty, bits));
                }
                Step::Select { to, operands } => {
                    let select = |[condition, a, b]: [u64; 3]| if condition != 0 { a } else { b };
                    lanes::map3(self.lanes(to), operands.map(|a| self.lanes(a)), select);
                }
                Step::Pack { to, low, high } => {
                    lanes::map2(self.lanes(to), self.lanes(low), self.lanes(high), |low, high| low | high << 32);
                }
                Step::Extract { to, from, shift } => {
                    lanes::map1(self.lanes(to), self.lanes(from), |pair| pair >> shift & Type::I32.mask());
                }
                Step::Fill { to, bits } => lanes::fill(self.lanes(to), bits),
                Step::Clock { to } => lanes::fill(self.lanes(to), crate::instruction::tick()),
                Step::Approximate { function, to, from } => {
                    let apply = |bits: u64| function(f32::from_bits(bits as u32)).to_bits().into();
                    self.lanes(to).iter().zip(self.lanes(from)).for_each(|(to, from)| to.set(apply(from.get())));
                }
                Step::WorkgroupId { to, axis } => lanes::fill(self.lanes(to), context.workgroup[axis].into()),
                Step::LocalId { to, axis } => {
                    self.lanes(to).iter().zip(&self.invocations).for_each(|(to, id)| to.set(id[axis].into()));
                }
                Step::SubgroupId { to } => lanes::fill(self.lanes(to), self.id.into()),
                Step::Lane { to } => self.lanes(to).iter().zip(0..).for_each(|(to, lane)| to.set(lane)),

                Step::Move { to, from } => {
                    let (to, from) = (self.lanes(to), self.lanes(from));
                    if self.active == lanes::first(self.invocations.len()) {
                        lanes::map1(to, from, |bits| bits);
                    } else {
                        lanes::each(self.active).for_each(|lane| to[lane].set(from[lane].get()));
                    }
                }
                Step::Get { to, array, index } => {
                    self.elements(array, index, to, |element, to| to.set(element.get()))?
                }
                Step::Set { array, index, from } => {
                    self.elements(array, index, from, |element, from| element.set(from.get()))?;
                }
                Step::LookUp { to, table, index } => {
                    let (to, index) = (self.lanes(to), self.lanes(index));
                    for_lanes(self.active, |lane| {
                        in_range(index[lane].get(), table.len() as u32).map(|index| to[lane].set(table[index as usize]))
                    })?;
                }
                Step::Load { to, ty, place } => match ty.bytes() {
                    1 => self.load::<1>(to, ty, place, context)?,
                    2 => self.load::<2>(to, ty, place, context)?,
                    4 => self.load::<4>(to, ty, place, context)?,
                    8 => self.load::<8>(to, ty, place, context)?,
                    _ => self.load::<16>(to, ty, place, context)?,
                },
                Step::Store { place, ty, from } => match ty.bytes() {
                    1 => self.store::<1>(place, ty, from, context)?,
                    2 => self.store::<2>(place, ty, from, context)?,
                    4 => self.store::<4>(place, ty, from, context)?,
                    8 => self.store::<8>(place, ty, from, context)?,
                    _ => self.store::<16>(place, ty, from, context)?,
                },

                Step::Atomic { atomic, ty, to, place, operands } => {
                    let (mut region, size) = (context.memory.region(place.root), ty.bytes() as usize);
                    to.into_iter().for_each(|to| lanes::fill(self.lanes(to), JUNK & ty.mask()));
                    for_lanes(self.guarded(place), |lane| {
                        let (offset, mut old) = (self.lanes(place.offset)[lane].get(), [0; 8]);
                        old[..size].copy_from_slice(region.read(offset, size as u64, place.align)?);
                        let (old, operands) = (u64::from_le_bytes(old), operands.map(|a| self.lanes(a)[lane].get()));
                        if let Some(new) = update(atomic.op, ty, old, operands) {
                            region.write(offset, size as u64, place.align)?.copy_from_slice(&new.to_le_bytes()[..size]);
                        }
                        to.into_iter().for_each(|to| self.lanes(to)[lane].set(old));
                        Ok(())
                    })?;
                    self.yielded = true;
                    return Ok(());
                }
                Step::Sync(Sync::Fence(..)) => {}
                Step::Sync(half) => {
                    self.converged("barrier", self.invocations.len())?;
                    if half == Sync::Wait {
                        return Ok(());
                    }
                    self.arrivals += 1;
                }
                Step::Group { op, ty, to, operands } => self.group(op, ty, to, operands)?,
                Step::Barrier(scope) => {
                    self.converged("barrier", self.invocations.len())?;
                    if scope == Scope::Workgroup {
                        return Ok(());
                    }
                }
                Step::Any { to, from } => lanes::fill(self.lanes(to), (self.active_where(from) != 0).into()),
                Step::Shuffle { to, from, lane: sources } => {
                    let [to, from, sources] = [to, from, sources].map(|register| self.lanes(register));
                    for_lanes(self.active, |lane| {
                        let source = sources[lane].get();
                        if source >= Mask::BITS.into() || self.active >> source & 1 == 0 {
                            return Err(Cause::InactiveLane { lane: source });
                        }
                        to[lane].set(from[source as usize].get());
                        Ok(())
                    })?;
                }
                Step::Matrix(ref step) => self.matrix(step, context)?,
                Step::Faulted { to } => lanes::fill(self.lanes(to), context.fault.is_some().into()),
                Step::Report(fault) => {
                    context.fault.get_or_insert(self.lanes(fault)[self.first_active()].get() as u32);
                }

                Step::Split { condition, join } => {
                    let taken = self.active_where(condition);
                    self.waiting[join as usize] = self.active & !taken;
                    self.go_on(taken, join);
                }
                Step::Leave { join, idle } => {
                    if let Some(join) = join {
                        self.waiting[join as usize] |= self.active;
                    }
                    self.go_on(0, idle);
                }
                Step::Join { join, idle } => {
                    let waiting = std::mem::take(&mut self.waiting[join as usize]);
                    self.go_on(self.active | waiting, idle);
                }
                Step::Jump(step) => self.next = step,
                Step::End => return Ok(()),
            }
        }
    }

    #[inline]
    fn lanes(&self, register: Register) -> &Lanes {
        &self.registers[register as usize * self.program.width..][..self.program.width]
    }

    fn go_on(&mut self, active: Mask, idle: Join) {
        self.active = active;
        if active == 0 {
            self.next = self.program.joins[idle as usize];
        }
    }

    fn first_active(&self) -> usize {
        self.active.trailing_zeros() as usize
    }

    fn active_where(&self, condition: Register) -> Mask {
        self.active & lanes::ballot(self.lanes(condition))
    }

    fn converged(&self, operation: &'static str, lanes: usize) -> Result<(), Trap> {
        if self.active == lanes::first(lanes) {
            return Ok(());
        }
        let cause = Cause::Divergent { operation, active: self.active.count_ones(), lanes: lanes as u32 };
        Err(cause.in_lane(self.first_active()))
    }

    /// In each active lane, pairs the registers of an array's element with those of a value.
    fn elements(
        &self,
        array: Array,
        index: Register,
        value: Register,
        copy: impl Fn(&Cell<u64>, &Cell<u64>),
    ) -> Result<(), Trap> {
        let (index, span) = (self.lanes(index), span(array.ty));
        for_lanes(self.active, |lane| {
            let element = array.first + in_range(index[lane].get(), array.len)? * span;
            (0..span).for_each(|part| copy(&self.lanes(element + part)[lane], &self.lanes(value + part)[lane]));
            Ok(())
        })
    }

    /// The lanes that make an access.
    fn guarded(&self, place: Place) -> Mask {
        place.guard.map_or(self.active, |guard| self.active_where(guard))
    }

    fn load<const N: usize>(&self, to: Register, ty: Type, place: Place, context: &mut Context) -> Result<(), Trap> {
        let (region, offsets) = (context.memory.region(place.root), self.lanes(place.offset));
        let (parts, mask) = ([self.lanes(to), self.lanes(to + span(ty) - 1)], self.guarded(place));
        if mask != self.active {
            parts.iter().for_each(|part| lanes::fill(part, JUNK & ty.mask()));
        }
        for_lanes(mask, |lane| {
            let mut bytes = [[0; 8]; 2];
            bytes.as_flattened_mut()[..N].copy_from_slice(region.read(offsets[lane].get(), N as u64, place.align)?);
            (0..N.div_ceil(8)).for_each(|part| parts[part][lane].set(u64::from_le_bytes(bytes[part])));
            Ok(())
        })
    }

    fn store<const N: usize>(&self, place: Place, ty: Type, from: Register, context: &mut Context) -> Result<(), Trap> {
        let (mut region, offsets) = (context.memory.region(place.root), self.lanes(place.offset));
        let parts = [self.lanes(from), self.lanes(from + span(ty) - 1)];
        for_lanes(self.guarded(place), |lane| {
            let bytes = parts.map(|part| part[lane].get().to_le_bytes());
            region.write(offsets[lane].get(), N as u64, place.align)?.copy_from_slice(&bytes.as_flattened()[..N]);
            Ok(())
        })
    }

    fn group(&self, op: Group, ty: Type, to: Register, [from, other]: [Register; 2]) -> Result<(), Trap> {
        let (result, values) = (self.lanes(to), self.lanes(from));
        match op {
            Group::Reduce(op, span) => lanes::each(self.active).for_each(|lane| {
                let sources = lanes::each(self.active).filter(|&source| match span {
                    Span::All => true,
                    Span::Inclusive => source <= lane,
                    Span::Exclusive => source < lane,
                    Span::Cluster(size) => source / size as usize == lane / size as usize,
                });
                let total = sources.map(|source| values[source].get()).reduce(|a, b| combine(op, ty, a, b));
                result[lane].set(total.unwrap_or(identity(op, ty)));
            }),
            Group::Ballot => {
                lanes::fill(result, self.active_where(from) as u64);
                lanes::fill(self.lanes(to + 1), (self.active_where(from) >> 64) as u64);
            }
            Group::Count(_) | Group::Lowest => lanes::each(self.active).for_each(|lane| {
                let bits = Mask::from(values[lane].get()) | Mask::from(self.lanes(from + 1)[lane].get()) << 64;
                let end = match op {
                    Group::Count(Span::Exclusive) => lane,
                    Group::Count(Span::Inclusive) => lane + 1,
                    _ => self.program.width,
                };
                let mut set = lanes::each(bits).take_while(|&bit| bit < end);
                result[lane].set(if op == Group::Lowest {
                    set.next().map_or(JUNK & ty.mask(), |bit| bit as u64)
                } else {
                    set.count() as u64
                });
            }),
            Group::All => lanes::fill(result, (self.active_where(from) == self.active).into()),
            Group::Broadcast => {
                let source = self.lanes(other)[self.first_active()].get();
                if source >= Mask::BITS.into() || self.active >> source & 1 == 0 {
                    return Err(Cause::InactiveLane { lane: source }.in_lane(self.first_active()));
                }
                lanes::fill(result, values[source as usize].get());
            }
        }
        Ok(())
    }

    fn matrix(&mut self, step: &MatrixStep, context: &mut Context) -> Result<(), Trap> {
        self.converged("matrix operation", self.program.width)?;
        let blame = |cause: Cause| cause.in_lane(0);
        let matrix = |register: Register| &self.matrices[register as usize];
        let element = |array: Array, index| -> Result<Register, Trap> {
            Ok(array.first + in_range(self.uniform("index", index)?, array.len).map_err(blame)?)
        };
        let (to, result) = match *step {
            MatrixStep::Splat { to, ty, from } => (to, Matrix::splat(ty, self.uniform("value", from)?)),
            MatrixStep::Convert { to, component, from } => (to, matrix(from).convert(component)),
            MatrixStep::MulAdd { to, ty, operands } => (to, Matrix::mul_add(ty, operands.map(matrix))),
            MatrixStep::Get { to, array, index } => (to, matrix(element(array, index)?).clone()),
            MatrixStep::Set { array, index, from } => (element(array, index)?, matrix(from).clone()),
            MatrixStep::Load { to, tile } => match self.footprint(tile)? {
                Some(at) => (to, Matrix::load(&context.memory.region(tile.place.root), at).map_err(blame)?),
                None => (to, Matrix::junk(tile.ty)),
            },
            MatrixStep::Store { tile, from } => {
                let Some(at) = self.footprint(tile)? else { return Ok(()) };
                return matrix(from).store(&mut context.memory.region(tile.place.root), at).map_err(blame);
            }
        };
        self.matrices[to as usize] = result;
        Ok(())
    }

    /// Where a tile lies. `None` if its guard is false.
    fn footprint(&self, TilePlace { place, layout, stride, ty }: TilePlace) -> Result<Option<Footprint>, Trap> {
        if place.guard.map(|guard| self.uniform("guard", guard)).transpose()? == Some(0) {
            return Ok(None);
        }
        let (offset, stride) = (self.uniform("offset", place.offset)?, self.uniform("stride", stride)?);
        Ok(Some(Footprint { ty, layout, offset, stride, align: place.align }))
    }

    /// The value that all lanes agree on.
    fn uniform(&self, operand: &'static str, register: Register) -> Result<u64, Trap> {
        let lanes = self.lanes(register);
        match lanes.iter().position(|lane| *lane != lanes[0]) {
            Some(lane) => Err(Cause::NotUniform { operand }.in_lane(lane)),
            None => Ok(lanes[0].get()),
        }
    }
}

/// Does something that may trap in each lane of a set.
#[inline(always)]
fn for_lanes(mask: Mask, mut act: impl FnMut(usize) -> Result<(), Cause>) -> Result<(), Trap> {
    lanes::each(mask).try_for_each(|lane| act(lane).map_err(|cause| cause.in_lane(lane)))
}

fn in_range(index: u64, len: u32) -> Result<u32, Cause> {
    if index < len.into() { Ok(index as u32) } else { Err(Cause::IndexOutOfRange { index, len }) }
}
