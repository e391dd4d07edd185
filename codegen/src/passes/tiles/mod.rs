//! Deals the matrices of a whole workgroup, its *tiles*, among the subgroups and the invocations.
//!
//! A tile that the kernel looks into, or adds products to, is *held*: each subgroup keeps some
//! native fragments of it, or each invocation some scalars ([`deal`]). A tile that is only loaded
//! and multiplied is never held. It goes from its buffer to workgroup memory ([`stage`]), where
//! each subgroup reads what its own sums need ([`product`]). Before:
//!
//! ```text
//! loop {
//!   %a: a<f16, 128x64, workgroup> = window p0[0] ..
//!   %b: b<f16, 64x128, workgroup> = window p2[0] ..
//!   sums = matrix.mul_add %a, %b, sums
//! }
//! ```
//!
//! After, in outline, for each of four subgroups:
//!
//! ```text
//! loop {
//!   barrier.workgroup
//!   store this trip's share of both factors in workgroup memory, from registers after the first
//!   barrier.workgroup
//!   load the next trip's share into the registers
//!   4 times: load 4 fragments of each factor, and add their 16 products to the sums
//! }
//! ```
//!
//! It needs the alignments that `ranges` proves. It runs after `matrices`, so it makes only native
//! fragments, at aligned addresses. It adds barriers, so it comes before `faults`. It leaves no
//! matrix of a workgroup. `docs/internals/tiles.md` has the whole picture.

mod ahead;
mod attempts;
mod budget;
mod choose;
mod deal;
mod direct;
mod fetch;
mod guess;
mod held;
mod hoist;
mod in_columns;
mod left;
mod product;
mod quads;
mod room;
mod rotate;
mod stage;
mod steps;
mod survey;
mod team;
mod transfer;
mod vectors;
mod window;

use std::cell::{Cell, RefCell};

use ahead::Fetched;
use attempts::Allowance;
pub use attempts::run;
pub use budget::Budget;
pub use choose::suits_the_driver;
pub use deal::{Shape, Team, holds};
use held::Held;
use left::LeftFragments;
use room::Room;
use rustc_hash::FxHashMap;
use spirl_targets::Target;
use steps::Steps;
use survey::Survey;
pub use team::subgroups_for;
use window::Window;

use super::matrices::{Coordinates, Opened};
use crate::{
    Facts,
    build::{Builder, Rebuild, Val},
    ir::{
        Call, Inst, Intrinsic, Kernel, Label, MatrixType, Op, Param, Role, Root, Scope, Value, Var,
        intrinsic::Cooperative,
    },
};

/// The type of a value, if it is a tile.
pub fn tile_type(kernel: &Kernel, value: Value) -> Option<MatrixType> {
    let matrix = kernel.ty(value).matrix()?;
    (kernel.deals_tiles && matrix.scope == Scope::Workgroup).then_some(matrix)
}

/// Whether an instruction takes or gives a tile.
pub fn has_tile(kernel: &Kernel, inst: &Inst) -> bool {
    let is_tile = |value| tile_type(kernel, value).is_some();
    inst.result.is_some_and(is_tile) || inst.op.any_operand(is_tile)
}

fn is_product(kernel: &Kernel, inst: &Inst) -> bool {
    matches!(inst.op, Op::MatrixMulAdd(_)) && has_tile(kernel, inst)
}

/// Whether some memory is a buffer that the kernel cannot write.
fn is_constant(kernel: &Kernel, root: Root) -> bool {
    let Root::Buffer(param) = root else {
        return false;
    };
    matches!(
        kernel.params[param as usize],
        Param::Buffer {
            writable: false,
            ..
        }
    )
}

/// The places where a tile of the old kernel can be had. It is in at least one of the first two.
#[derive(Clone, Copy, Default)]
struct Tile<'b> {
    unread: Option<Unread<'b>>,
    held: Option<Held>,
    /// Its fragments as a left factor, if a loop multiplies by it on every trip.
    left: Option<LeftFragments<'b>>,
}

/// A tile in a buffer that the kernel cannot write, which may therefore be read at any time.
#[derive(Clone, Copy)]
struct Unread<'b> {
    window: Window<'b>,
    /// The result of the old load.
    load: Value,
}

struct Dealer<'a, 'b> {
    copy: &'a Rebuild<'b>,
    b: &'b Builder,
    facts: &'a Facts,
    target: &'a Target,
    survey: Survey<'b, 'a>,
    allowance: Allowance,
    /// Inside a loop whose products take turns, where the free part of the staging room starts.
    unclaimed: Cell<Option<u32>>,
    /// The most that has been staged at once.
    staging_bytes: Cell<u32>,
    tiles: RefCell<FxHashMap<Value, Tile<'b>>>,
    /// The elements that the invocation holds, for each result of [`Cooperative::Open`].
    shares: RefCell<FxHashMap<Value, Vec<Val<'b>>>>,
    /// Where those elements lie, for each result of [`Cooperative::Locate`].
    coordinates: RefCell<FxHashMap<Value, Vec<Coordinates<'b>>>>,
    /// The array of parts that stands for each old variable of tiles.
    vars: RefCell<FxHashMap<Var, Var>>,
    rooms: RefCell<FxHashMap<Room, Root>>,
    /// For each factor of each product in a loop, what an earlier trip has fetched for it.
    fetched: RefCell<FxHashMap<(Value, Role), Fetched<'b>>>,
    /// The steps of each product that has been planned.
    steps: RefCell<FxHashMap<Value, Steps<'b>>>,
    /// The marks for [`rotate`].
    trip_starts: RefCell<Vec<Value>>,
    /// The native types whose elements the kernel reaches.
    opened: RefCell<Vec<Opened>>,
}

/// Instructions.
impl<'b> Dealer<'_, 'b> {
    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        if let Op::Loop(label, _) = inst.op {
            return self.copy_loop(inst, label);
        }
        if !has_tile(copy.old, inst) {
            return copy.copy(inst, &|inst| self.inst(inst));
        }
        match (&inst.op, inst.result) {
            (Op::Intrinsic(call), _) if let Intrinsic::Matrix(op) = call.intrinsic => {
                self.cooperative(inst, op, call);
            }
            (&Op::Set { var, index, value }, _) => self.set(var, index, value),
            (&Op::MatrixStore(_, value), _) => self.store(&inst.op, value),
            (&Op::Get { var, index }, Some(result)) => {
                self.define_held(result, self.get(var, index, self.ty(result)));
            }
            (&Op::MatrixSplat(value), Some(result)) => {
                self.define_held(result, self.splat(copy.val(value), self.ty(result)));
            }
            (Op::MatrixLoad(_), Some(result)) => self.load(&inst.op, result),
            (&Op::MatrixMulAdd(operands), Some(result)) => {
                self.define_held(result, self.product(result, operands));
            }
            (op, _) => unreachable!("the lowering makes no {op:?} on tiles"),
        }
    }

    fn cooperative(&self, inst: &Inst, op: Cooperative, call: &Call) {
        let Some(result) = inst.result else {
            let stored = call.operands.last().expect("a store takes a tile");
            return self.store(&inst.op, *stored);
        };
        let operand = || call.operands[0];
        match op {
            Cooperative::Window(..) => self.load(&inst.op, result),
            Cooperative::Open => {
                let share = self.share(self.held(operand()));
                self.shares.borrow_mut().insert(result, share);
            }
            Cooperative::Element(index) => {
                let element = self.shares.borrow()[&operand()][index as usize];
                self.copy.define(inst, element);
            }
            Cooperative::Locate => {
                let coordinates = self.locate(self.survey.deal(self.ty(result)));
                self.coordinates.borrow_mut().insert(result, coordinates);
            }
            Cooperative::Coordinate(index, is_column) => {
                let at = self.coordinates.borrow()[&operand()][index as usize];
                let coordinate = if is_column { at.column } else { at.row };
                self.copy.define(inst, coordinate);
            }
            Cooperative::Build => {
                let share = call.operands.iter().map(|&old| self.copy.val(old));
                self.define_held(result, self.build(share, self.ty(result)));
            }
            Cooperative::Recast => self.define(result, self.recast(operand(), self.ty(result))),
            Cooperative::Transpose => self.define(result, self.transpose(operand())),
            Cooperative::Reduce(reduction, is_of_columns) => {
                let vector = self.fold(self.held(operand()), reduction, is_of_columns);
                self.define_held(result, self.broadcast(vector, self.ty(result)));
            }
            Cooperative::Broadcast => {
                let spread = self.broadcast(self.held(operand()), self.ty(result));
                self.define_held(result, spread);
            }
            _ => unreachable!("the lowering makes no {op:?} on tiles"),
        }
    }

    fn copy_loop(&self, inst: &Inst, label: Label) {
        for product in self.survey.products_in(label) {
            for role in [Role::A, Role::B] {
                let nothing = Fetched::nothing(self.b);
                self.fetched.borrow_mut().insert((product, role), nothing);
            }
        }
        let outside = self.unclaimed.get();
        if self.allowance.takes_turns && self.survey.turns(label).len() > 1 {
            self.b.effect(Op::Barrier(Scope::Workgroup));
            self.unclaimed.set(outside.or(Some(0)));
        }
        self.copy.copy(inst, &|inst| self.inst(inst));
        if outside.is_none() {
            self.unclaimed.set(None);
        }
    }

    /// Runs `body` on each `I32` below `count`: in a loop, or unrolled and on constants.
    fn repeat(&self, count: u32, body: impl Fn(Val<'b>)) {
        let b = self.b;
        if self.survey.is_rolled && count > 1 {
            b.kernel_mut().stays_rolled = true;
            b.count(b.u32(0), b.u32(count), 1, body);
        } else {
            (0..count).for_each(|index| body(b.u32(index)));
        }
    }
}

/// The tiles of the old kernel.
impl<'b> Dealer<'_, 'b> {
    fn ty(&self, value: Value) -> MatrixType {
        tile_type(self.copy.old, value).expect("the value is a tile")
    }

    fn tile(&self, value: Value) -> Tile<'b> {
        self.tiles.borrow()[&value]
    }

    /// Whatever the uses of a tile need is made here, once, and not in a loop that they may be in.
    fn define(&self, value: Value, mut tile: Tile<'b>) {
        let ty = self.ty(value);
        if self.survey.is_held(value) {
            tile.held = Some(self.hold(tile, ty));
        }
        if let Some(kept) = self.survey.kept(value) {
            tile.left = self.keep(tile, kept);
        }
        self.tiles.borrow_mut().insert(value, tile);
    }

    fn define_held(&self, value: Value, held: Held) {
        let tile = Tile {
            held: Some(held),
            ..Tile::default()
        };
        self.define(value, tile);
    }

    fn held(&self, value: Value) -> Held {
        self.hold(self.tile(value), self.ty(value))
    }

    /// The tile in registers, dealt as its own shape is.
    fn hold(&self, tile: Tile<'b>, ty: MatrixType) -> Held {
        match (tile.held, tile.unread) {
            (Some(held), _) if !held.is_transposed => held,
            (_, Some(unread)) => self.read(unread.window, ty),
            (Some(held), None) => self.deal_again(held, ty),
            (None, None) => unreachable!("a tile is somewhere"),
        }
    }

    fn window(&self, op: &Op, ty: MatrixType) -> Window<'b> {
        let window = Window::of(self.copy.old, op, ty, &|old| Some(self.copy.val(old)));
        window.expect("every operand has a new value")
    }

    fn load(&self, op: &Op, result: Value) {
        let ty = self.ty(result);
        let window = self.window(op, ty);
        if !is_constant(self.copy.old, window.root) || window.is_packed() {
            return self.define_held(result, self.read(window, ty));
        }
        let tile = Tile {
            unread: Some(Unread {
                window,
                load: result,
            }),
            ..Tile::default()
        };
        self.define(result, tile);
    }

    fn store(&self, op: &Op, value: Value) {
        let window = self.window(op, self.ty(value));
        let as_it_is = self.tile(value).held.filter(|_| !window.is_packed());
        self.write(as_it_is.unwrap_or_else(|| self.held(value)), window);
    }

    /// A change of role costs nothing. A change of float is put off until the elements are read.
    fn recast(&self, value: Value, to: MatrixType) -> Tile<'b> {
        let from = self.ty(value).component;
        let tile = self.tile(value);
        if from == to.component {
            return tile;
        }
        // A window can round its elements once, and so not for a second conversion.
        let unread = tile.unread.filter(|it| it.window.component == from);
        let held = tile
            .held
            .or_else(|| unread.is_none().then(|| self.held(value)));
        let held = held.map(|held| Held {
            component: to.component,
            is_rounded: false,
            ..self.rounded(held)
        });
        Tile {
            unread,
            held,
            left: None,
        }
    }

    fn transpose(&self, value: Value) -> Tile<'b> {
        let tile = self.tile(value);
        let unread = tile.unread.map(|unread| Unread {
            window: unread.window.transposed(),
            ..unread
        });
        let held = tile.held.map(|held| Held {
            is_transposed: !held.is_transposed,
            ..held
        });
        Tile {
            unread,
            held,
            left: None,
        }
    }

    /// The array that holds the parts of every element of an old variable, end to end.
    fn array_of_parts(&self, old: Var, like: Held) -> Var {
        let len = self.copy.old.vars[old.index()].len * like.deal.parts();
        let mut vars = self.vars.borrow_mut();
        *vars
            .entry(old)
            .or_insert_with(|| self.b.var(like.part_type(), len))
    }

    fn get(&self, var: Var, index: Value, ty: MatrixType) -> Held {
        let held = self.blank(ty);
        let array = self.array_of_parts(var, held);
        let first = self.copy.val(index) * u64::from(held.deal.parts());
        self.fill(held, |part| self.b.get(array, first + part))
    }

    fn set(&self, var: Var, index: Value, value: Value) {
        let b = self.b;
        let held = self.rounded(self.held(value));
        let array = self.array_of_parts(var, held);
        let first = self.copy.val(index) * u64::from(held.deal.parts());
        self.repeat(held.deal.parts(), |part| {
            b.set(array, first + part, b.get(held.parts, part));
        });
    }
}
