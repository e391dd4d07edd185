//! Atomics and fences.
//!
//! A `SeqCst` access is a sequential fence followed by an access that acquires and releases.

use spirl_trace::{Instance, Scalar, Type};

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

/// Where an atomic is, and the scope of an access to it.
struct Location<'b> {
    place: Place<'b>,
    reach: Reach,
    scalar: Scalar,
}

impl<'b> Lowerer<'b> {
    pub fn atomic(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        match (name, arguments, &instance.output) {
            ("atomic_new", [value], Type::Adt(adt)) => {
                Ok(self.construct(adt, 0, vec![value.clone()]))
            }
            ("fence", [scope, order], _) => {
                let reach = self.reach(scope)?;
                let ordering = self.ordering(order, "a fence", &["Relaxed"])?;
                if !self.fence_if_sequential(&[order], reach)? {
                    self.b
                        .effect(Intrinsic::Sync(Sync::Fence(ordering, reach)).call(None, []));
                }
                Ok(Value::unit())
            }
            ("atomic_load", [this, order], _) => {
                let at = self.location(this)?;
                let ordering = self.load_ordering(order, "a load")?;
                self.fence_if_sequential(&[order], at.reach)?;
                self.atomic_access(&at, AtomicOp::Load, ordering, &[])
            }
            ("atomic_store", [this, Value::Scalar(value), order], _) => {
                let at = self.location(this)?;
                let ordering = self.ordering(order, "a store", &["Acquire", "AcqRel"])?;
                let is_sequential = self.fence_if_sequential(&[order], at.reach)?;
                let ordering = if is_sequential {
                    Ordering::Release
                } else {
                    ordering
                };
                self.atomic_access(&at, AtomicOp::Store, ordering, &[value.val])
            }
            (
                "atomic_compare_exchange",
                [this, Value::Scalar(old), Value::Scalar(new), ok, err],
                Type::Adt(result),
            ) => {
                let at = self.location(this)?;
                let failure = self.load_ordering(err, "a failed exchange")?;
                // SPIR-V allows no failure that is stronger than the success.
                let success = match (self.ordering(ok, "", &[])?, failure) {
                    (Ordering::Relaxed, _) => failure,
                    (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
                    (success, _) => success,
                };
                self.fence_if_sequential(&[ok, err], at.reach)?;
                let seen = self.atomic_access(
                    &at,
                    AtomicOp::CompareExchange(failure),
                    success,
                    &[new.val, old.val],
                )?;
                let is_ok = as_integer(self.val(&seen)?).eq(as_integer(old.val));
                Ok(Value::result(result, is_ok, seen.clone(), seen))
            }
            ("atomic_modify", [this, change, Value::Scalar(value), order], _) => {
                let at = self.location(this)?;
                let ordering = self.ordering(order, "", &[])?;
                let Some((op, value)) =
                    instruction(self.variant_name(change, "an atomic's operation")?, *value)
                else {
                    return Ok(None);
                };
                if op.is_on_floats() && !self.has_float_atomic(&at, op)? {
                    return Ok(None);
                }
                self.fence_if_sequential(&[order], at.reach)?;
                self.atomic_access(&at, op, ordering, &[value])
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// Assigns to an atomic. On Vulkan, its workgroup memory may take no plain store.
    pub fn initialise_atomic(
        &mut self,
        root: Root,
        offset: Val<'b>,
        value: &Value<'b>,
    ) -> Flow<()> {
        let Num { ty: scalar, val } = self.num(value)?;
        let place = Place::of(Referent::Memory(root, offset, Type::Scalar(scalar)));
        self.atomic_access(
            &Location {
                place,
                reach: Reach::Device,
                scalar,
            },
            AtomicOp::Store,
            Ordering::Relaxed,
            &[val],
        )
        .map(drop)
    }

    /// The name of the variant that an enum is known to hold.
    pub fn variant_name(&self, value: &Value<'b>, what: &str) -> Flow<&'static str> {
        let Value::Enum(adt, tag, _) = value else {
            return self.mismatch("an enum");
        };
        match tag
            .constant()
            .and_then(|tag| adt.variants.get(tag as usize))
        {
            Some(variant) => Ok(variant.name),
            None => self.refuse(format!(
                "{what} must be known at compile time; make it a constant, or `#[comptime]`"
            )),
        }
    }

    fn reach(&self, scope: &Value<'b>) -> Flow<Reach> {
        Ok(match self.variant_name(scope, "a scope")? {
            "Subgroup" => Reach::Subgroup,
            "Workgroup" => Reach::Workgroup,
            _ => Reach::Device,
        })
    }

    fn ordering(&self, order: &Value<'b>, of: &str, illegal: &[&str]) -> Flow<Ordering> {
        Ok(match self.variant_name(order, "an ordering")? {
            name if illegal.contains(&name) => {
                let mut legal = vec!["Relaxed", "Acquire", "Release", "AcqRel", "SeqCst"];
                legal.retain(|name| !illegal.contains(name));
                return self.refuse(format!(
                    "{of} cannot be `{name}`; use one of `{}`",
                    legal.join("`, `")
                ));
            }
            "Relaxed" => Ordering::Relaxed,
            "Acquire" => Ordering::Acquire,
            "Release" => Ordering::Release,
            _ => Ordering::AcquireRelease,
        })
    }

    fn load_ordering(&self, order: &Value<'b>, of: &str) -> Flow<Ordering> {
        let ordering = self.ordering(order, of, &["Release", "AcqRel"])?;
        Ok(if ordering == Ordering::Relaxed {
            ordering
        } else {
            Ordering::Acquire
        })
    }

    /// Returns whether any of the orderings is `SeqCst`.
    fn fence_if_sequential(&self, orders: &[&Value<'b>], reach: Reach) -> Flow<bool> {
        for order in orders {
            if self.variant_name(order, "an ordering")? == "SeqCst" {
                self.b
                    .effect(Intrinsic::Sync(Sync::Sequential(reach)).call(None, []));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn location(&mut self, scoped: &Value<'b>) -> Flow<Location<'b>> {
        let Value::Record(_, fields) = scoped else {
            return self.mismatch("an atomic");
        };
        let place = self
            .peel(Place::frozen(fields[0].clone()))
            .and_then(|atomic| self.field(&atomic, 0))?;
        let scalar = |target: &Referent<'b>| match *target {
            Referent::Memory(_, _, Type::Scalar(scalar)) => Some(scalar),
            _ => None,
        };
        let Some(scalars) = place
            .referents
            .iter()
            .map(scalar)
            .collect::<Option<Vec<_>>>()
        else {
            return self.refuse(
                "an atomic must be in a buffer or in workgroup memory; no other invocation sees a \
                 local",
            );
        };
        Ok(Location {
            scalar: scalars[0],
            reach: self.reach(&fields[1])?,
            place,
        })
    }

    fn has_float_atomic(&mut self, at: &Location<'b>, op: AtomicOp) -> Flow<bool> {
        let is_shared = at
            .place
            .referents
            .iter()
            .any(|target| matches!(target, Referent::Memory(Root::Shared(_), ..)));
        let in_shared = if at.scalar.is_half() {
            &rows::SHARED_HALF
        } else {
            &rows::SHARED_FLOAT
        };
        Ok(self.is_native(rows::of(op, ir_type(at.scalar)))?
            && (!is_shared || self.is_native(in_shared)?))
    }

    fn atomic_access(
        &mut self,
        at: &Location<'b>,
        op: AtomicOp,
        ordering: Ordering,
        operands: &[Val<'b>],
    ) -> Flow<Value<'b>> {
        let ty = ir_type(at.scalar);
        let held = if op.is_on_floats() || !ty.is_float() {
            ty
        } else {
            integer_like(ty)
        };
        self.with_target(&at.place, &|this, target| {
            let &Referent::Memory(root, offset, _) = target else {
                return this.mismatch("an atomic");
            };
            let is_shared = matches!(root, Root::Shared(_));
            if !op.is_on_floats() {
                this.is_native(if is_shared && held == ir::Type::I64 {
                    &rows::SHARED_LONG
                } else {
                    rows::of(op, held)
                })?;
            }
            let reach = if is_shared {
                at.reach.min(Reach::Workgroup)
            } else {
                at.reach
            };
            // A reference to an atomic is aligned, as on the host.
            let access = Access {
                align: ty.bytes(),
                ..memory::access(root, offset)
            };
            let operands = operands.iter().map(|operand| operand.bits(held).id);
            let call = Intrinsic::Atomic(Atomic {
                op,
                ordering,
                reach,
            })
            .call(Some(access), operands);
            if op == AtomicOp::Store {
                this.b.effect(call);
                return Ok(Value::unit());
            }
            Ok(Value::scalar(at.scalar, this.b.op(held, call).bits(ty)))
        })
    }
}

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

/// The instruction behind a variant of `Change`, and its operand.
fn instruction<'b>(change: &str, Num { ty, val }: Num<'b>) -> Option<(AtomicOp, Val<'b>)> {
    use AtomicOp::*;
    let pick = |unsigned, signed, float| match (ty.is_int(), ty.is_signed()) {
        (true, false) => unsigned,
        (true, true) => signed,
        _ => float,
    };
    let op = match change {
        "Sub" if ty.is_half() => return Some((FAdd, val ^ 0x8000)),
        "Sub" if ty.is_float() => return Some((FAdd, val.unary(Unary::FNeg))),
        "Swap" => Exchange,
        "Add" => pick(Add, Add, FAdd),
        "Sub" => Sub,
        "Min" => pick(UMin, SMin, FMin),
        "Max" => pick(UMax, SMax, FMax),
        "And" => And,
        "Or" => Or,
        "Xor" => Xor,
        _ => return None,
    };
    Some((op, val))
}

/// Whether an allocation of workgroup memory has float arithmetic beside an access that an array of
/// floats cannot take.
pub fn mixes_float_atomics(kernel: &ir::Kernel) -> bool {
    // For each allocation: the size of its float atomics, and the set of the sizes of the rest,
    // with 1 for any misfit.
    let mut sizes = vec![[0, 0]; kernel.shared.len()];
    ir::walk(&kernel.body, &mut |inst| {
        let Some(&Access {
            root: Root::Shared(index),
            ..
        }) = inst.op.access()
        else {
            return;
        };
        let [floats, all] = &mut sizes[index as usize];
        match Atomic::of(kernel, inst) {
            Some((atomic, ty)) if atomic.op.is_on_floats() => *floats |= ty.bytes(),
            Some((
                Atomic {
                    op: AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange,
                    ..
                },
                ty,
            )) => *all |= ty.bytes(),
            _ => *all |= 1,
        }
    });
    sizes
        .iter()
        .any(|&[floats, all]| floats != 0 && !(floats | all).is_power_of_two())
}
