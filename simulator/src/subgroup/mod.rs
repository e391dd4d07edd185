//! The interpreter: one subgroup, which runs until it has to let others run.

mod access;
mod collective;

use std::cell::Cell;

use fastrand::Rng;
use spirl_codegen::ir::intrinsic::Sync;
use spirl_codegen::ir::{Binary, Scope, Type, eval};

use crate::bytecode::{Array, Join, Place, Register, Step, span};
use crate::lanes::{self, Lanes, Mask};
use crate::matrix::Matrix;
use crate::memory::{Bytes, Memory};
use crate::observe::{Actor, Event, Meeting, Observers, Verdict};
use crate::program::Program;
use crate::{JUNK, ReportKind};

/// The most trips of loops in one turn.
const TRIPS_PER_TURN: u32 = 1024;

/// What the subgroups of one thread have in common.
pub struct Context<'a> {
    pub memory: Memory<'a>,
    pub observers: Observers,
}

/// Why a subgroup's turn ends.
pub enum Pause {
    /// It could go on.
    Yield,
    Barrier,
    /// It is at the second half of a split barrier.
    Wait,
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
        program
            .constants
            .iter()
            .for_each(|&(register, bits)| lanes::fill(subgroup.lanes(register), bits));
        subgroup
    }

    /// Goes to the start of the kernel, in the workgroup with this number.
    pub fn reset(&mut self, workgroup: u32) {
        (self.workgroup, self.next, self.arrivals) = (workgroup, 0, 0);
        self.active = lanes::first(self.invocations.len());
        for &Array { first, len, ty } in &self.program.arrays {
            match ty {
                Type::Matrix(ty) => {
                    self.matrices[first as usize..][..len as usize].fill(Matrix::junk(ty))
                }
                _ => (first..first + len * span(ty))
                    .for_each(|at| lanes::fill(self.lanes(at), JUNK & ty.mask())),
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
                Step::Map1 { map, types, to, a } => map(types, self.lanes(to), self.lanes(a)),
                Step::Map2 { map, ty, to, a, b } => {
                    map(ty, self.lanes(to), self.lanes(a), self.lanes(b))
                }
                Step::Divide { op, ty, to, a, b } => self.divide(op, ty, [to, a, b])?,
                Step::MulAdd { ty, to, operands } => {
                    lanes::map3(self.lanes(to), operands.map(|a| self.lanes(a)), |bits| {
                        eval::mul_add(ty, bits)
                    });
                }
                Step::Select { to, operands } => {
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
                Step::Clock { to } => lanes::fill(self.lanes(to), crate::instruction::tick()),
                Step::Approximate { function, to, from } => {
                    let apply = |bits: u64| function(f32::from_bits(bits as u32)).to_bits().into();
                    self.lanes(to)
                        .iter()
                        .zip(self.lanes(from))
                        .for_each(|(to, from)| to.set(apply(from.get())));
                }
                Step::WorkgroupId { to, axis } => lanes::fill(
                    self.lanes(to),
                    self.program.workgroup_id(self.workgroup)[axis].into(),
                ),
                Step::LocalId { to, axis } => {
                    self.lanes(to)
                        .iter()
                        .zip(self.invocations)
                        .for_each(|(to, id)| to.set(id[axis].into()));
                }
                Step::SubgroupId { to } => lanes::fill(self.lanes(to), self.id as u64),
                Step::Lane { to } => self
                    .lanes(to)
                    .iter()
                    .zip(0..)
                    .for_each(|(to, lane)| to.set(lane)),

                Step::Move { to, from } => {
                    let to = self.lanes(to);
                    let from = self.lanes(from);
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
                    let to = self.lanes(to);
                    let index = self.lanes(index);
                    for lane in lanes::each(self.active) {
                        to[lane].set(
                            table[self.in_range(lane, index[lane].get(), table.len() as u32)?
                                as usize],
                        );
                    }
                }
                Step::Load { to, ty, ref place } => match ty.bytes() {
                    1 => self.load::<1>(to, ty, place, context)?,
                    2 => self.load::<2>(to, ty, place, context)?,
                    4 => self.load::<4>(to, ty, place, context)?,
                    8 => self.load::<8>(to, ty, place, context)?,
                    _ => self.load::<16>(to, ty, place, context)?,
                },
                Step::Store {
                    ref place,
                    ty,
                    from,
                } => match ty.bytes() {
                    1 => self.store::<1>(place, ty, from, context)?,
                    2 => self.store::<2>(place, ty, from, context)?,
                    4 => self.store::<4>(place, ty, from, context)?,
                    8 => self.store::<8>(place, ty, from, context)?,
                    _ => self.store::<16>(place, ty, from, context)?,
                },
                Step::Atomic {
                    atomic,
                    ty,
                    to,
                    ref place,
                    operands,
                } => {
                    self.atomic((atomic, ty, to), place, operands, context, random)?;
                    return Ok(Pause::Yield);
                }

                Step::Sync(Sync::Fence(ordering, reach)) => context
                    .observers
                    .observe(&self.actor(), Event::Fence(ordering, reach))?,
                Step::Sync(Sync::Arrive) => {
                    self.arrivals += 1;
                    return self.meet(Meeting::Arrive(self.arrivals), Pause::Yield, context);
                }
                Step::Sync(_) => return self.meet(Meeting::Wait, Pause::Wait, context),
                Step::Barrier(Scope::Workgroup) => {
                    return self.meet(Meeting::Barrier, Pause::Barrier, context);
                }
                Step::Barrier(Scope::Subgroup) => context
                    .observers
                    .observe(&self.actor(), Event::SubgroupBarrier)?,
                Step::Group {
                    op,
                    ty,
                    to,
                    operands,
                } => self.group(op, ty, to, operands, context)?,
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
                    self.lanes(to)
                        .iter()
                        .zip(positions)
                        .for_each(|(to, &at)| to.set(matrix.bits(component, at)));
                }
                Step::Faulted { to } => {
                    lanes::fill(self.lanes(to), context.observers.fault.is_some().into())
                }
                Step::Report(fault) => {
                    let actor = self.actor();
                    context
                        .observers
                        .report_fault(&actor, self.lanes(fault)[actor.first_lane()].get() as u32);
                }

                Step::Split { condition, join } => {
                    let taken = self.active_where(condition);
                    context
                        .observers
                        .observe(&self.actor(), Event::Branch(taken))?;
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
                    context
                        .observers
                        .observe(&self.actor(), Event::Trip { trips: &self.trips })?;
                    (self.next, trips_left) = (start, trips_left - 1);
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
    fn memory<'c, 'a>(&self, place: &Place, context: &'c mut Context<'a>) -> &'c mut Bytes<'a> {
        &mut context.memory.instances[self.program.instance(place.region, self.slot)]
    }

    fn meet(&self, meeting: Meeting, pause: Pause, context: &mut Context<'_>) -> Verdict<Pause> {
        context
            .observers
            .observe(
                &self.actor(),
                Event::Meet {
                    meeting,
                    trips: &self.trips,
                },
            )
            .map(|()| pause)
    }

    fn divide(&self, op: Binary, ty: Type, registers: [Register; 3]) -> Verdict {
        let [to, a, b] = registers.map(|register| self.lanes(register));
        for lane in lanes::each(self.active) {
            let a = a[lane].get();
            let b = b[lane].get();
            let text = if b == 0 {
                "{who} divides by zero"
            } else {
                "{who} divides the least signed value by -1"
            };
            to[lane].set(
                eval::binary(op, ty, a, b)
                    .ok_or_else(|| self.actor().report(ReportKind::Undefined, Some(lane), text))?,
            );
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
            (0..span).for_each(|part| {
                copy(
                    &self.lanes(element + part)[lane],
                    &self.lanes(value + part)[lane],
                )
            });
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
