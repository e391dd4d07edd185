//! Position, workgroup memory, vectors, and what the portable float maths stand on.

use std::rc::Rc;

use spirl_trace::{Instance, Scalar, Type};

use crate::{
    FaultKind,
    build::Val,
    ir::{self, Builtin, Op, Root, Scope, Shared, Unary},
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::{Kind, Value},
    },
};

/// Whether any bytes are a value of this type.
fn is_storable(ty: &Type) -> bool {
    match ty {
        Type::Scalar(scalar) => *scalar != Scalar::Bool,
        Type::Vector(..) => true,
        Type::Array(element, _) => is_storable(element),
        Type::Adt(adt) => {
            !adt.is_enum
                && adt.variants[0]
                    .fields
                    .iter()
                    .all(|field| is_storable(&field.ty))
        }
        _ => false,
    }
}

impl<'b> Lowerer<'b> {
    pub fn basic(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let output = &instance.output;
        let size = self.b.kernel().workgroup;
        let builtin = |builtin| b.op(ir::Type::I32, Op::Builtin(builtin));
        let axes = |this: &Self, axis: &dyn Fn(u8) -> Val<'b>| match output {
            Type::Adt(adt) => Ok(this.construct(
                adt,
                0,
                (0..3).map(|index| Value::usize(axis(index))).collect(),
            )),
            _ => this.mismatch("three axes"),
        };
        let native = |this: &mut Self, op| this.num(&arguments[0]).map(|x| x.with(x.val.unary(op)));
        match (name, arguments) {
            ("local_id", []) => axes(self, &|axis| builtin(Builtin::LocalId(axis))),
            ("workgroup_id", []) => axes(self, &|axis| builtin(Builtin::WorkgroupId(axis))),
            ("workgroup_count", []) => axes(self, &|axis| builtin(Builtin::WorkgroupCount(axis))),
            ("workgroup_size", []) => axes(self, &|axis| b.u32(size[usize::from(axis)])),
            ("subgroup_size", []) => self.pin_subgroups().map(|lanes| Value::usize(b.u32(lanes))),
            ("subgroup_id", []) => self
                .pin_subgroups()
                .map(|_| Value::usize(builtin(Builtin::SubgroupId))),
            ("lane", []) => self
                .pin_subgroups()
                .map(|_| Value::usize(builtin(Builtin::Lane))),
            ("barrier" | "subgroup_barrier", []) => {
                let scope = if name == "barrier" {
                    Scope::Workgroup
                } else {
                    self.pin_subgroups().map(|_| Scope::Subgroup)?
                };
                b.effect(Op::Barrier(scope));
                Ok(Value::unit())
            }
            ("shared", []) => self.shared(&output.peeled()),
            ("cast_slice", [slice]) => self.cast_slice(slice, &output.peeled()),

            ("is_fast_math", []) => Ok(Value::bool(b.bool(self.entry.fast_math))),
            ("select", [condition, Value::Scalar(x), Value::Scalar(y)]) => {
                Ok(x.with(self.val(condition)?.select(x.val, y.val)))
            }
            ("native_sqrt", [_]) => native(self, Unary::Sqrt),
            ("native_exp2", [_]) => native(self, Unary::Exp2),
            ("native_log2", [_]) => native(self, Unary::Log2),
            ("native_sin", [_]) => native(self, Unary::Sin),
            ("native_cos", [_]) => native(self, Unary::Cos),

            ("vector_pack", [Value::Array(scalars)]) => Ok(Value::Record(
                Kind::Vector,
                self.pack(scalars)?.into_iter().map(Value::Raw).collect(),
            )),
            ("vector_unpack", [vector]) if let Type::Vector(scalar, _) = instance.params[0] => {
                Ok(self.unpack(&self.chunks(vector)?, scalar))
            }
            ("vector_load", [slice]) => self
                .vector_place(slice, output)
                .and_then(|place| self.read_vector(&place, output)),
            ("vector_store", [vector, slice]) => {
                let ty = &instance.params[0];
                self.vector_place(slice, ty)
                    .and_then(|place| self.write_vector(&place, ty, vector))
            }

            _ => return Ok(None),
        }
        .map(Some)
    }

    fn shared(&mut self, ty: &Type) -> Flow<Value<'b>> {
        if !self.loops.is_empty() {
            return self.refuse(
                "`shared` cannot be called inside a run-time loop, since each call is an \
                 allocation; call it before the loop",
            );
        }
        if !is_storable(ty) {
            return self.refuse(
                "only numbers and atomics, and arrays and structs of them, can be in workgroup \
                 memory",
            );
        }
        let bytes = u32::try_from(ty.bytes().max(1).next_multiple_of(16)).unwrap_or(u32::MAX);
        let elements = std::iter::successors(Some(ty), |ty| {
            if let Type::Array(ty, _) = ty {
                Some(ty)
            } else {
                None
            }
        });
        let strides = elements
            .skip(1)
            .map(|element| element.bytes() as u32)
            .collect();
        self.b.kernel_mut().shared.push(Shared {
            strides,
            ..Shared::new(bytes, self.b.here())
        });
        let root = Root::Shared(self.b.kernel().shared.len() as u32 - 1);
        self.reference(Place::of(Referent::Memory(root, self.b.u64(0), ty.clone())))
    }

    /// The first element and the length of a slice.
    pub fn slice(&mut self, slice: &Value<'b>) -> Flow<(Place<'b>, Val<'b>)> {
        self.peel(Place::frozen(slice.clone()))
            .and_then(|place| self.sequence(&place))
    }

    fn cast_slice(&mut self, slice: &Value<'b>, to: &Type) -> Flow<Value<'b>> {
        let ((mut place, len), Type::Slice(to)) = (self.slice(slice)?, to) else {
            return self.mismatch("a slice");
        };
        let mut bytes = len;
        for target in &mut place.referents {
            let Referent::Memory(_, _, ty) = target else {
                return self.refuse("only buffers and workgroup memory can be reinterpreted");
            };
            bytes = len * std::mem::replace(ty, Type::clone(to)).bytes() as u64;
        }
        let size = to.bytes() as u64;
        if size == 0 {
            return self.refuse("a slice cannot be reinterpreted as a type of no size");
        }
        self.check(
            (bytes % size).eq(0),
            FaultKind::Panic,
            "`cast_slice`: the slice is not a whole number of the new elements",
        )?;
        Ok(Value::Ref(Rc::new(Place {
            len: Some(bytes / size),
            ..place
        })))
    }

    /// The start of a slice, checked to hold a vector.
    fn vector_place(&mut self, slice: &Value<'b>, vector: &Type) -> Flow<Place<'b>> {
        let ((place, len), &Type::Vector(_, count)) = (self.slice(slice)?, vector) else {
            return self.mismatch("a vector");
        };
        self.check(
            !len.ult(count as u64),
            FaultKind::OutOfBounds,
            "vector out of bounds",
        )?;
        Ok(Place {
            len: Some(len.like(count as u64)),
            ..place
        })
    }

    fn read_vector(&mut self, place: &Place<'b>, vector: &Type) -> Flow<Value<'b>> {
        self.with_target(place, &|this, target| match target {
            Referent::Memory(root, offset, _) => this.load_memory(*root, *offset, vector),
            _ => match this.read(&Place {
                len: place.len,
                ..Place::of(target.clone())
            })? {
                Value::Array(scalars) => Ok(Value::Record(
                    Kind::Vector,
                    this.pack(&scalars)?.into_iter().map(Value::Raw).collect(),
                )),
                _ => this.mismatch("a slice"),
            },
        })
    }

    fn write_vector(
        &mut self,
        place: &Place<'b>,
        ty: &Type,
        vector: &Value<'b>,
    ) -> Flow<Value<'b>> {
        self.with_target(place, &|this, target| {
            match (target, ty) {
                (Referent::Memory(root, offset, _), _) => {
                    this.store_memory(*root, *offset, ty, vector)?
                }
                (_, &Type::Vector(scalar, _)) => {
                    let scalars = this.unpack(&this.chunks(vector)?, scalar);
                    this.write(
                        &Place {
                            len: place.len,
                            ..Place::of(target.clone())
                        },
                        &scalars,
                    )?;
                }
                _ => return this.mismatch("a vector"),
            }
            Ok(Value::unit())
        })
    }
}
