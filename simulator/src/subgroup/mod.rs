//! The interpreter: one subgroup, which runs until it has to let others run.

mod access;
mod collective;
mod matrix;
pub mod surface;

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use spirl_codegen::ir::intrinsic::Sync;
use spirl_codegen::ir::{Binary, Scope, Type, eval};

use crate::bytecode::{Array, Join, Pointer, Register, Step, span};
use crate::lanes::{self, Lanes, Mask};
use crate::matrix::Matrix;
use crate::memory::{Bytes, Memory};
use crate::observe::{Actor, Event, Meeting, Observers, Verdict};
use crate::program::{Constant, Program};
use crate::{JUNK, ReportKind};

/// The most trips of loops in one turn.
const TRIPS_PER_TURN: u32 = 1024;

/// Reads the clock. It counts its own readings, since the time that a simulation takes says nothing
/// of a device's.
fn tick() -> u64 {
    static TICKS: AtomicU64 = AtomicU64::new(1);
    TICKS.fetch_add(1, Relaxed)
}

/// What the subgroups of one thread have in common.
pub struct Context<'a> {
    pub memory: Memory<'a>,
    pub observers: Observers,
}

impl<'a> Context<'a> {
    /// The state of a thread that has run nothing yet.
    pub fn new(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Self {
        Self {
            memory: Memory::new(program, allocations),
            observers: Observers::new(program),
        }
    }
}

/// Why a subgroup's turn ends.
pub enum Pause {
    /// It could go on.
    Yield,
    /// It is at a workgroup barrier.
    Barrier,
    /// It is at the second half of a split barrier.
    Wait,
    /// It has finished the kernel.
    End,
}

/// The state of one subgroup. It serves each workgroup that has its slot.
pub struct Subgroup<'p> {
    program: &'p Program<'p>,
    workgroup: u32,
    slot: usize,
    id: usize,
    /// The local id of each lane that exists.
    invocations: &'p [[u32; 3]],
    /// The step after the one that is running.
    next: usize,
    active: Mask,
    /// How many split barriers it has arrived at.
    pub arrivals: u64,
    /// The lanes that wait at each join. All are empty again by the end of the kernel.
    waiting: Vec<Mask>,
    /// How often it has gone round the loop that ends at each join, since it entered that loop.
    trips: Vec<u64>,
    registers: Vec<Cell<u64>>,
    matrices: Vec<Matrix>,
}

impl<'p> Subgroup<'p> {
    /// A subgroup, which must be [reset](Self::reset) before it runs.
    pub fn new(program: &'p Program<'p>, slot: usize, id: usize) -> Self {
        let subgroup = Self {
            program,
            workgroup: 0,
            slot,
            id,
            invocations: &program.invocations[program.members(id)],
            next: 0,
            active: 0,
            arrivals: 0,
            waiting: vec![0; program.joins.len()],
            trips: vec![0; program.joins.len()],
            registers: vec![Cell::new(0); program.registers as usize * program.width],
            matrices: vec![Matrix::default(); program.matrices as usize],
        };
        for &Constant { register, bits } in &program.constants {
            lanes::fill(subgroup.lanes(register), bits);
        }
        subgroup
    }

    /// Goes to the start of the kernel, in the workgroup with this number.
    pub fn reset(&mut self, workgroup: u32) {
        self.workgroup = workgroup;
        self.next = 0;
        self.arrivals = 0;
        self.active = lanes::first(self.invocations.len());
        for &Array { first, len, ty } in &self.program.arrays {
            if let Type::Matrix(ty) = ty {
                self.matrices[first as usize..][..len as usize].fill(Matrix::junk(ty));
            } else {
                for register in first..first + len * span(ty) {
                    lanes::fill(self.lanes(register), JUNK & ty.mask());
                }
            }
        }
    }

    /// Itself, at the step that ran last.
    #[inline]
    pub fn actor(&self) -> Actor<'p> {
        let Self {
            program,
            workgroup,
            slot,
            id,
            active,
            ..
        } = *self;
        Actor {
            program,
            workgroup,
            slot,
            subgroup: id,
            active,
            step: self.next.saturating_sub(1),
        }
    }

    /// Tells the observers what it is doing.
    #[inline(always)]
    pub fn tell(&self, event: Event<'_>, context: &mut Context<'_>) -> Verdict {
        context.observers.observe(&self.actor(), event)
    }

    /// Takes a turn.
    pub fn resume(&mut self, context: &mut Context<'_>, random: &mut Rng) -> Verdict<Pause> {
        self.execute(context, random)
            .map_err(|report| context.observers.stop(report))
    }

    fn execute(&mut self, context: &mut Context<'_>, random: &mut Rng) -> Verdict<Pause> {
        let mut trips_left = TRIPS_PER_TURN;
        loop {
            self.next += 1;
            match self.program.steps[self.next - 1] {
                Step::Map1 {
                    map,
                    operand_ty,
                    ty,
                    to,
                    a,
                } => map(operand_ty, ty, self.lanes(to), self.lanes(a)),
                Step::Map2 { map, ty, to, a, b } => {
                    map(ty, self.lanes(to), self.lanes(a), self.lanes(b))
                }
                Step::Divide { op, ty, to, a, b } => self.divide(op, ty, to, a, b)?,
                Step::MulAdd { ty, to, operands } => {
                    lanes::map3(self.lanes(to), operands.map(|a| self.lanes(a)), |bits| {
                        eval::mul_add(ty, bits)
                    });
                }
                Step::Select {
                    to,
                    condition,
                    then,
                    otherwise,
                } => {
                    let operands = [condition, then, otherwise];
                    let select = |[condition, a, b]: [u64; 3]| if condition != 0 { a } else { b };
                    lanes::map3(self.lanes(to), operands.map(|a| self.lanes(a)), select);
                }
                Step::Pack { to, low, high } => {
                    lanes::map2(
                        self.lanes(to),
                        self.lanes(low),
                        self.lanes(high),
                        |low, high| low | high << 32,
                    );
                }
                Step::Extract { to, from, shift } => {
                    lanes::map1(self.lanes(to), self.lanes(from), |pair| {
                        pair >> shift & Type::I32.mask()
                    });
                }
                Step::Fill { to, bits } => lanes::fill(self.lanes(to), bits),
                Step::Clock { to } => lanes::fill(self.lanes(to), tick()),
                Step::Apply { function, to, from } => {
                    lanes::map1(self.lanes(to), self.lanes(from), function);
                }
                Step::Combine { function, to, from } => {
                    lanes::map2(
                        self.lanes(to),
                        self.lanes(from[0]),
                        self.lanes(from[1]),
                        function,
                    );
                }
                Step::WorkgroupId { to, axis } => {
                    let id = self.program.workgroup_id(self.workgroup);
                    lanes::fill(self.lanes(to), id[axis].into());
                }
                Step::LocalId { to, axis } => {
                    for (to, id) in self.lanes(to).iter().zip(self.invocations) {
                        to.set(id[axis].into());
                    }
                }
                Step::SubgroupId { to } => lanes::fill(self.lanes(to), self.id as u64),
                Step::Lane { to } => {
                    for (to, lane) in self.lanes(to).iter().zip(0..) {
                        to.set(lane);
                    }
                }

                Step::Move { to, from } => {
                    let to = self.lanes(to);
                    let from = self.lanes(from);
                    if self.active == lanes::first(self.invocations.len()) {
                        lanes::map1(to, from, |bits| bits);
                    } else {
                        for lane in lanes::each(self.active) {
                            to[lane].set(from[lane].get());
                        }
                    }
                }
                Step::Get { to, array, index } => {
                    self.elements(array, index, to, |element, to| to.set(element.get()))?
                }
                Step::Set { array, index, from } => {
                    self.elements(array, index, from, |element, from| element.set(from.get()))?;
                }
                Step::LookUp { to, table, index } => {
                    let to = self.lanes(to);
                    let index = self.lanes(index);
                    for lane in lanes::each(self.active) {
                        let index = self.in_range(lane, index[lane].get(), table.len() as u32)?;
                        to[lane].set(table[index as usize]);
                    }
                }
                Step::Load {
                    to,
                    ty,
                    ref pointer,
                } => match ty.bytes() {
                    1 => self.load::<1>(to, ty, pointer, context)?,
                    2 => self.load::<2>(to, ty, pointer, context)?,
                    4 => self.load::<4>(to, ty, pointer, context)?,
                    8 => self.load::<8>(to, ty, pointer, context)?,
                    _ => self.load::<16>(to, ty, pointer, context)?,
                },
                Step::Store {
                    ref pointer,
                    ty,
                    from,
                } => match ty.bytes() {
                    1 => self.store::<1>(pointer, ty, from, context)?,
                    2 => self.store::<2>(pointer, ty, from, context)?,
                    4 => self.store::<4>(pointer, ty, from, context)?,
                    8 => self.store::<8>(pointer, ty, from, context)?,
                    _ => self.store::<16>(pointer, ty, from, context)?,
                },
                Step::Atomic(ref step) => {
                    self.atomic(step, context, random)?;
                    return Ok(Pause::Yield);
                }

                Step::Sync(Sync::Fence(ordering, reach)) => {
                    self.tell(Event::Fence(ordering, reach), context)?
                }
                Step::Sync(Sync::Arrive) => {
                    self.arrivals += 1;
                    return self.meet(Meeting::Arrive(self.arrivals), Pause::Yield, context);
                }
                Step::Sync(_) => return self.meet(Meeting::Wait, Pause::Wait, context),
                Step::Barrier(Scope::Workgroup) => {
                    return self.meet(Meeting::Barrier, Pause::Barrier, context);
                }
                Step::Barrier(Scope::Subgroup) => self.tell(Event::SubgroupBarrier, context)?,
                Step::Group {
                    op,
                    ty,
                    to,
                    from,
                    lane,
                } => self.group(op, ty, to, from, lane, context)?,
                Step::Any { to, from } => {
                    lanes::fill(self.lanes(to), (self.active_where(from) != 0).into())
                }
                Step::Shuffle { to, from, lane } => self.shuffle(to, from, lane, context)?,
                Step::Matrix(ref step) => self.matrix(step, context)?,
                Step::Element {
                    to,
                    from,
                    component,
                    ref positions,
                } => {
                    let matrix = &self.matrices[from as usize];
                    for (to, &at) in self.lanes(to).iter().zip(positions) {
                        to.set(matrix.bits(component, at));
                    }
                }
                Step::Faulted { to } => {
                    lanes::fill(self.lanes(to), context.observers.fault.is_some().into())
                }
                Step::Report(fault) => {
                    let actor = self.actor();
                    let fault = self.lanes(fault)[actor.first_lane()].get();
                    context.observers.report_fault(&actor, fault as u32);
                }

                Step::Split { condition, join } => {
                    let taken = self.active_where(condition);
                    self.tell(Event::Branch(taken), context)?;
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
                    self.trips[join as usize] = 0;
                    self.go_on(self.active | waiting, idle);
                }
                Step::Repeat { start, join } => {
                    self.trips[join as usize] += 1;
                    self.tell(Event::Trip { trips: &self.trips }, context)?;
                    self.next = start;
                    trips_left -= 1;
                    if trips_left == 0 {
                        return Ok(Pause::Yield);
                    }
                }
                Step::End => return self.meet(Meeting::End, Pause::End, context),
            }
        }
    }

    #[inline]
    fn lanes(&self, register: Register) -> &Lanes {
        &self.registers[register as usize * self.program.width..][..self.program.width]
    }

    /// Makes these lanes the active ones. If there are none, it skips to the `idle` join.
    fn go_on(&mut self, active: Mask, idle: Join) {
        self.active = active;
        if active == 0 {
            self.next = self.program.joins[idle as usize];
        }
    }

    fn active_where(&self, condition: Register) -> Mask {
        self.active & lanes::ballot(self.lanes(condition))
    }

    #[inline]
    fn memory<'c, 'a>(&self, pointer: &Pointer, context: &'c mut Context<'a>) -> &'c mut Bytes<'a> {
        &mut context.memory.instances[self.program.instance(pointer.region, self.slot)]
    }

    fn meet(&self, meeting: Meeting, pause: Pause, context: &mut Context<'_>) -> Verdict<Pause> {
        let trips = &self.trips;
        self.tell(Event::Meet { meeting, trips }, context)?;
        Ok(pause)
    }

    fn divide(&self, op: Binary, ty: Type, to: Register, a: Register, b: Register) -> Verdict {
        let to = self.lanes(to);
        let dividends = self.lanes(a);
        let divisors = self.lanes(b);
        for lane in lanes::each(self.active) {
            let divisor = divisors[lane].get();
            let Some(result) = eval::binary(op, ty, dividends[lane].get(), divisor) else {
                let text = match divisor {
                    0 => "{who} divides by zero",
                    _ => "{who} divides the least signed value by -1",
                };
                return Err(self.actor().report(ReportKind::Undefined, Some(lane), text));
            };
            to[lane].set(result);
        }
        Ok(())
    }

    /// In each active lane, pairs the registers of an array's element with those of a value.
    fn elements(
        &self,
        array: Array,
        index: Register,
        value: Register,
        copy: impl Fn(&Cell<u64>, &Cell<u64>),
    ) -> Verdict {
        let index = self.lanes(index);
        let span = span(array.ty);
        for lane in lanes::each(self.active) {
            let element = array.first + self.in_range(lane, index[lane].get(), array.len)? * span;
            for part in 0..span {
                copy(
                    &self.lanes(element + part)[lane],
                    &self.lanes(value + part)[lane],
                );
            }
        }
        Ok(())
    }

    #[inline]
    fn in_range(&self, lane: usize, index: u64, len: u32) -> Verdict<u32> {
        if index < len.into() {
            return Ok(index as u32);
        }
        let text = format!("{{who}} takes element {index} of a local array of {len}");
        Err(self
            .actor()
            .report(ReportKind::OutOfBounds, Some(lane), &text))
    }
}
