//! Atomics and fences.
//!
//! The Vulkan memory model has no `SeqCst`. Such an access becomes a sequential fence, followed by
//! an access that acquires and releases.

use std::sync::atomic::Ordering as Order;

use spirl_trace::{
    Scalar, Type,
    intrinsic::{
        self,
        arguments::{Change, Scope},
    },
};

use super::{Call, Lowered};
use crate::{
    build::Val,
    catalog::atomic as rows,
    ir::{
        self, Access, Intrinsic, Root, Unary,
        intrinsic::{Atomic, AtomicOp, Ordering, Reach, Sync},
    },
    lower::{
        Flow, Lowerer, memory,
        place::{Place, Referent},
        value::{Num, Value, ir_type},
    },
};

/// The sign bit of an `f16`, which the IR holds as an integer.
const HALF_SIGN: u64 = 0x8000;

/// Where an atomic is, and the scope of an access to it.
struct Cell<'b> {
    place: Place<'b>,
    reach: Reach,
    scalar: Scalar,
}

/// An operation that takes only some of std's orderings.
struct Restriction {
    /// How an error names the operation.
    operation: &'static str,
    legal: &'static [Order],
}

const FENCE: Restriction = Restriction {
    operation: "a fence",
    legal: &[Order::Acquire, Order::Release, Order::AcqRel, Order::SeqCst],
};
const LOAD: Restriction = Restriction {
    operation: "a load",
    legal: &[Order::Relaxed, Order::Acquire, Order::SeqCst],
};
const FAILED_EXCHANGE: Restriction = Restriction {
    operation: "a failed exchange",
    legal: LOAD.legal,
};
const STORE: Restriction = Restriction {
    operation: "a store",
    legal: &[Order::Relaxed, Order::Release, Order::SeqCst],
};

impl<'b> Lowerer<'b> {
    pub(super) fn atomic_intrinsic(
        &mut self,
        which: intrinsic::Atomic,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        Ok(match which {
            intrinsic::Atomic::New => self.atomic_new(call)?.into(),
            intrinsic::Atomic::Fence => self.fence(call)?.into(),
            intrinsic::Atomic::Load => self.atomic_load(call)?.into(),
            intrinsic::Atomic::Store => self.atomic_store(call)?.into(),
            intrinsic::Atomic::CompareExchange => self.compare_exchange(call)?.into(),
            intrinsic::Atomic::Modify => self.atomic_modify(call)?,
        })
    }

    fn atomic_new(&self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [value] = self.arguments(call)?;
        let Type::Adt(atomic) = call.output else {
            return self.misfit(call);
        };
        Ok(self.construct(atomic, 0, vec![value.clone()]))
    }

    fn fence(&self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [scope, order] = self.arguments(call)?;
        let reach = self.reach(scope)?;
        let fence = match self.restricted_order(order, &FENCE)? {
            Order::SeqCst => Sync::Sequential(reach),
            order => Sync::Fence(self.ir_ordering(order)?, reach),
        };
        self.b.effect(Intrinsic::Sync(fence).call(None, []));
        Ok(Value::unit())
    }

    fn atomic_load(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [scoped, order] = self.arguments(call)?;
        let cell = self.atomic_cell(scoped)?;
        let order = self.restricted_order(order, &LOAD)?;
        self.fence_if_sequential(&[order], cell.reach);
        self.atomic_access(&cell, AtomicOp::Load, load_ordering(order), &[])
    }

    fn atomic_store(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [scoped, value, order] = self.arguments(call)?;
        let cell = self.atomic_cell(scoped)?;
        let value = self.val_argument(value)?;
        let order = self.restricted_order(order, &STORE)?;
        self.fence_if_sequential(&[order], cell.reach);
        self.atomic_access(&cell, AtomicOp::Store, store_ordering(order), &[value])
    }

    fn compare_exchange(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [scoped, expected, new, success, failure] = self.arguments(call)?;
        let Type::Adt(result) = call.output else {
            return self.misfit(call);
        };
        let cell = self.atomic_cell(scoped)?;
        let expected = self.val_argument(expected)?;
        let new = self.val_argument(new)?;
        let failure = self.restricted_order(failure, &FAILED_EXCHANGE)?;
        let success = self.order(success)?;
        self.fence_if_sequential(&[success, failure], cell.reach);

        // SPIR-V allows no failure that is stronger than the success.
        let on_failure = load_ordering(failure);
        let on_success = match (self.ir_ordering(success)?, on_failure) {
            (Ordering::Relaxed, _) => on_failure,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (strong_enough, _) => strong_enough,
        };
        let op = AtomicOp::CompareExchange(on_failure);
        let seen = self.atomic_access(&cell, op, on_success, &[new, expected])?;
        let is_ok = as_integer(self.val(&seen)?).eq(as_integer(expected));
        Ok(Value::result(result, is_ok, seen.clone(), seen))
    }

    /// The portable body is a loop of compare-exchanges.
    fn atomic_modify(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [scoped, change, value, order] = self.arguments(call)?;
        let cell = self.atomic_cell(scoped)?;
        let order = self.order(order)?;
        let Some(Modification { op, operand }) =
            Modification::of(self.selector(change)?, self.num_argument(value)?)
        else {
            return Ok(Lowered::Portable);
        };
        if op.is_on_floats() && !self.has_float_atomic(&cell, op)? {
            return Ok(Lowered::Portable);
        }
        self.fence_if_sequential(&[order], cell.reach);
        let ordering = self.ir_ordering(order)?;
        Ok(self.atomic_access(&cell, op, ordering, &[operand])?.into())
    }

    /// Assigns to an atomic. On Vulkan, its workgroup memory may take no plain store.
    pub fn initialise_atomic(
        &mut self,
        root: Root,
        offset: Val<'b>,
        value: &Value<'b>,
    ) -> Flow<()> {
        let Num { ty: scalar, val } = self.num(value)?;
        let cell = Cell {
            place: Place::of(Referent::Memory(root, offset, Type::Scalar(scalar))),
            reach: Reach::Device,
            scalar,
        };
        self.atomic_access(&cell, AtomicOp::Store, Ordering::Relaxed, &[val])?;
        Ok(())
    }

    /// Reads an atomic that is being moved, as by `mem::swap`.
    pub fn take_atomic(&mut self, root: Root, offset: Val<'b>, ty: &Type) -> Flow<Value<'b>> {
        let &Type::Scalar(scalar) = ty else {
            return self.broken("an atomic to hold a number");
        };
        let cell = Cell {
            place: Place::of(Referent::Memory(root, offset, ty.clone())),
            reach: Reach::Device,
            scalar,
        };
        self.atomic_access(&cell, AtomicOp::Load, Ordering::Relaxed, &[])
    }

    fn reach(&self, scope: &Value<'b>) -> Flow<Reach> {
        match self.users_selector(scope, "a scope")? {
            Scope::Subgroup => Ok(Reach::Subgroup),
            Scope::Workgroup => Ok(Reach::Workgroup),
            Scope::Device => Ok(Reach::Device),
            // The enum is `non_exhaustive`.
            other => self.broken(&format!("a scope other than `{other:?}`")),
        }
    }

    fn order(&self, order: &Value<'b>) -> Flow<Order> {
        self.users_selector(order, "an ordering")
    }

    /// Refuses an ordering that std would panic on.
    fn restricted_order(&self, order: &Value<'b>, restriction: &Restriction) -> Flow<Order> {
        let Restriction { operation, legal } = restriction;
        let order = self.order(order)?;
        if legal.contains(&order) {
            return Ok(order);
        }
        let legal: Vec<_> = legal.iter().map(|order| format!("`{order:?}`")).collect();
        let legal = legal.join(", ");
        self.refuse(format!(
            "{operation} cannot be `{order:?}`; use one of {legal}"
        ))
    }

    /// The ordering of a fence, or of an access that both reads and writes.
    fn ir_ordering(&self, order: Order) -> Flow<Ordering> {
        match order {
            Order::Relaxed => Ok(Ordering::Relaxed),
            Order::Acquire => Ok(Ordering::Acquire),
            Order::Release => Ok(Ordering::Release),
            Order::AcqRel | Order::SeqCst => Ok(Ordering::AcquireRelease),
            // The enum is `non_exhaustive`.
            other => self.broken(&format!("an ordering other than `{other:?}`")),
        }
    }

    fn fence_if_sequential(&self, orders: &[Order], reach: Reach) {
        if orders.contains(&Order::SeqCst) {
            let fence = Intrinsic::Sync(Sync::Sequential(reach));
            self.b.effect(fence.call(None, []));
        }
    }

    /// Reads a `Scoped`, which is a reference to an atomic and a scope.
    fn atomic_cell(&mut self, scoped: &Value<'b>) -> Flow<Cell<'b>> {
        let [reference, scope] = self.argument_parts(scoped)?;
        let atomic = self.peel(Place::frozen(reference.clone()))?;
        let place = self.field(&atomic, 0)?;
        let scalar_in_memory = |referent: &Referent<'b>| match *referent {
            Referent::Memory(_, _, Type::Scalar(scalar)) => Some(scalar),
            _ => None,
        };
        let scalars: Option<Vec<_>> = place.referents.iter().map(scalar_in_memory).collect();
        let Some(scalars) = scalars else {
            return self.refuse(
                "an atomic must be in a buffer or in workgroup memory; no other invocation sees a \
                 local",
            );
        };
        Ok(Cell {
            scalar: scalars[0],
            reach: self.reach(scope)?,
            place,
        })
    }

    /// Whether float arithmetic is native in every memory that the atomic may be in.
    fn has_float_atomic(&mut self, cell: &Cell<'b>, op: AtomicOp) -> Flow<bool> {
        if !self.is_native(rows::of(op, ir_type(cell.scalar)))? {
            return Ok(false);
        }
        let is_shared = |it: &Referent<'b>| matches!(it, Referent::Memory(Root::Shared(_), ..));
        if !cell.place.referents.iter().any(is_shared) {
            return Ok(true);
        }
        if cell.scalar.is_half() {
            self.is_native(&rows::SHARED_HALF)
        } else {
            self.is_native(&rows::SHARED_FLOAT)
        }
    }

    /// Emits one access. It gives the value before, or `()` for a store.
    fn atomic_access(
        &mut self,
        cell: &Cell<'b>,
        op: AtomicOp,
        ordering: Ordering,
        operands: &[Val<'b>],
    ) -> Flow<Value<'b>> {
        let ty = ir_type(cell.scalar);
        // Apart from float arithmetic, the instructions work on integers.
        let accessed = if ty.is_float() && !op.is_on_floats() {
            integer_like(ty)
        } else {
            ty
        };
        self.with_referent(&cell.place, &|this, referent| {
            let &Referent::Memory(root, offset, _) = referent else {
                return this.broken("an atomic in memory");
            };
            let (root, offset) = this.locate_atomic(root, offset, ty.bytes());
            let is_shared = matches!(root, Root::Shared(_));
            if !op.is_on_floats() {
                // These rows have no portable body, so a target that lacks one refuses the kernel.
                let row = if is_shared && accessed == ir::Type::I64 {
                    &rows::SHARED_LONG
                } else {
                    rows::of(op, accessed)
                };
                this.is_native(row)?;
            }
            let reach = if is_shared {
                cell.reach.min(Reach::Workgroup)
            } else {
                cell.reach
            };
            // A reference to an atomic is aligned, as on the host.
            let access = Access {
                align: ty.bytes(),
                ..memory::access(root, offset)
            };
            let atomic = Intrinsic::Atomic(Atomic {
                op,
                ordering,
                reach,
            });
            let operands = operands.iter().map(|operand| operand.bits(accessed).id);
            let call = atomic.call(Some(access), operands);
            if op == AtomicOp::Store {
                this.b.effect(call);
                return Ok(Value::unit());
            }
            let before = this.b.op(accessed, call);
            Ok(Value::scalar(cell.scalar, before.bits(ty)))
        })
    }
}

/// The instruction that makes a [`Change`], and its operand.
struct Modification<'b> {
    op: AtomicOp,
    operand: Val<'b>,
}

impl<'b> Modification<'b> {
    /// `None` if SPIR-V has no such instruction.
    fn of(change: Change, Num { ty, val }: Num<'b>) -> Option<Self> {
        let is_float = ty.is_float() || ty.is_half();
        let mut operand = val;
        let op = match change {
            Change::Swap => AtomicOp::Exchange,
            Change::Add if is_float => AtomicOp::FAdd,
            Change::Add => AtomicOp::Add,
            // Floats have no atomic subtraction, so it is an addition of the negation.
            Change::Sub if ty.is_half() => {
                operand = val ^ HALF_SIGN;
                AtomicOp::FAdd
            }
            Change::Sub if is_float => {
                operand = val.unary(Unary::FNeg);
                AtomicOp::FAdd
            }
            Change::Sub => AtomicOp::Sub,
            Change::Min if is_float => AtomicOp::FMin,
            Change::Min if ty.is_signed() => AtomicOp::SMin,
            Change::Min => AtomicOp::UMin,
            Change::Max if is_float => AtomicOp::FMax,
            Change::Max if ty.is_signed() => AtomicOp::SMax,
            Change::Max => AtomicOp::UMax,
            Change::And => AtomicOp::And,
            Change::Or => AtomicOp::Or,
            Change::Xor => AtomicOp::Xor,
            Change::Nand => return None,
        };
        Some(Self { op, operand })
    }
}

fn load_ordering(order: Order) -> Ordering {
    if order == Order::Relaxed {
        Ordering::Relaxed
    } else {
        Ordering::Acquire
    }
}

fn store_ordering(order: Order) -> Ordering {
    if order == Order::Relaxed {
        Ordering::Relaxed
    } else {
        Ordering::Release
    }
}

/// The integer that is as wide as a float.
fn integer_like(float: ir::Type) -> ir::Type {
    if float == ir::Type::F32 {
        ir::Type::I32
    } else {
        ir::Type::I64
    }
}

fn as_integer(value: Val<'_>) -> Val<'_> {
    if value.ty().is_float() {
        value.bits(integer_like(value.ty()))
    } else {
        value
    }
}
