//! Votes, ballots, shuffles, reductions and block accesses.

use spirl_trace::{Instance, Scalar, Type};

use crate::{
    FaultKind,
    build::Val,
    catalog::{Row, Support, subgroup as rows},
    ir::{
        self, Access, Binary, Intrinsic, Op, Root,
        intrinsic::{Group, Reduction, Span, Transfer},
    },
    lower::{
        Flow, Lowerer, memory,
        place::{Place, Referent},
        value::{Num, Value, ir_type},
    },
};

impl<'b> Lowerer<'b> {
    pub fn subgroup(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let group = |ty, op, operands: &[Val<'b>]| {
            b.op(
                ty,
                Intrinsic::Group(op).call(None, operands.iter().map(|it| it.id)),
            )
        };
        let transfer = |op, operands: &[Val<'b>]| {
            b.op(
                ir::Type::I32,
                Intrinsic::Transfer(op).call(None, operands.iter().map(|it| it.id)),
            )
        };
        match (name, arguments) {
            ("any", [Value::Scalar(x)]) => self
                .pin_subgroups()
                .map(|_| x.with(b.op(ir::Type::Bool, Op::Any(x.val.id)))),
            ("all", [Value::Scalar(x)]) => self
                .pin_subgroups()
                .map(|_| x.with(group(ir::Type::Bool, Group::All, &[x.val]))),
            ("ballot", [Value::Scalar(x)]) if self.is_native(&rows::BALLOT)? => {
                let lanes = self.pin_subgroups()?;
                let all = group(ir::Type::I32x4, Group::Ballot, &[x.val]);
                let word = |index: u32| {
                    if index * 32 < lanes {
                        all.bytes(index * 4, 4)
                    } else {
                        b.u32(0)
                    }
                };
                Ok(Value::Array(
                    (0..4)
                        .map(|index| Value::scalar(Scalar::U32, word(index)))
                        .collect(),
                ))
            }
            (
                "ballot_count" | "ballot_count_before" | "ballot_count_through" | "ballot_lowest",
                [ballot],
            ) => {
                let (row, op) = match name {
                    "ballot_count" => (&rows::COUNT, Group::Count(Span::All)),
                    "ballot_count_before" => (&rows::COUNT, Group::Count(Span::Exclusive)),
                    "ballot_count_through" => (&rows::COUNT, Group::Count(Span::Inclusive)),
                    _ => (&rows::FIRST, Group::Lowest),
                };
                if !self.is_native(row)? {
                    return Ok(None);
                }
                let _ = self.pin_subgroups()?;
                let words = self.words(ballot)?;
                Ok(Value::usize(group(ir::Type::I32, op, &[b.join(&words)])))
            }

            ("shuffle", [value, source]) => {
                let lane = self.wrapped_lane(source)?;
                let is_intel = self.has(&rows::SHUFFLE_INTEL);
                self.move_words(value, &|word| match is_intel {
                    true => transfer(Transfer::Shuffle, &[word, lane]),
                    false => b.op(
                        ir::Type::I32,
                        Op::Shuffle {
                            value: word.id,
                            lane: lane.id,
                        },
                    ),
                })
            }
            // Lanes that disagreed on the source would be undefined behaviour.
            ("broadcast", [value, source])
                if source.is_constant() && self.is_native(&rows::BROADCAST)? =>
            {
                let lane = self.wrapped_lane(source)?;
                self.move_words(value, &|word| {
                    group(ir::Type::I32, Group::Broadcast, &[word, lane])
                })
            }
            ("shuffle_xor", [value, mask]) if self.has(&rows::SHUFFLE_XOR) => {
                let mask = self.wrapped_lane(mask)?;
                self.move_words(value, &|word| transfer(Transfer::ShuffleXor, &[word, mask]))
            }
            (
                "shuffle_up_across" | "shuffle_down_across",
                [first, second, Value::Scalar(delta)],
            ) => {
                let (row, op) = match name {
                    "shuffle_up_across" => (&rows::SHUFFLE_UP, Transfer::ShuffleUp),
                    _ => (&rows::SHUFFLE_DOWN, Transfer::ShuffleDown),
                };
                // Two values of one enum may have different words.
                if !self.is_native(row)? || first.any(&|part| matches!(part, Value::Enum(..))) {
                    return Ok(None);
                }
                let _ = self.pin_subgroups()?;
                let mut others = self.words(second)?.into_iter();
                let delta = delta.val.resize(ir::Type::I32);
                self.map_words(first, &mut |word| {
                    transfer(op, &[word, others.next().unwrap_or(word), delta])
                })
            }

            ("combine_identity", [op]) if let Type::Scalar(scalar) = instance.output => self
                .variant_name(op, "an operation")
                .map(|op| self.identity(op, scalar).into()),
            ("combine", [op, earlier, later]) => {
                let method = match self.variant_name(op, "an operation")? {
                    "Sum" => "add",
                    "Product" => "mul",
                    "Min" => "min",
                    "Max" => "max",
                    "And" => "bitand",
                    "Or" => "bitor",
                    _ => "bitxor",
                };
                self.std_method(
                    method,
                    Place::frozen(earlier.clone()),
                    std::slice::from_ref(later),
                    &instance.output,
                )
            }
            ("reduce", [value, _, op, span, Value::Scalar(cluster)]) => {
                let op = self.variant_name(op, "an operation")?;
                let span = self.span(span, cluster.val)?;
                return match value {
                    Value::Scalar(value) if op != "Custom" => self.reduction(*value, op, span),
                    _ => Ok(None),
                };
            }

            ("block_load", [slice]) if self.is_native(&rows::BLOCK_LOAD)? => {
                let Type::Array(_, count) = instance.output else {
                    return self.mismatch("an array");
                };
                let Some((scalar, accesses)) = self.block_accesses(slice, count)? else {
                    return Ok(None);
                };
                let load = |access| {
                    b.op(
                        integer(scalar),
                        Intrinsic::Transfer(Transfer::BlockLoad).call(Some(access), []),
                    )
                };
                Ok(Value::Array(
                    accesses
                        .into_iter()
                        .map(|at| Value::scalar(scalar, load(at).bits(ir_type(scalar))))
                        .collect(),
                ))
            }
            ("block_store", [slice, Value::Array(values)])
                if self.is_native(&rows::BLOCK_STORE)? =>
            {
                let Some((scalar, accesses)) = self.block_accesses(slice, values.len())? else {
                    return Ok(None);
                };
                for (access, value) in accesses.into_iter().zip(values.iter()) {
                    let bits = self.val(value)?.bits(integer(scalar));
                    b.effect(
                        Intrinsic::Transfer(Transfer::BlockStore).call(Some(access), [bits.id]),
                    );
                }
                Ok(Value::unit())
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// Whether the target has an instruction that is not missed elsewhere.
    fn has(&self, row: &Row) -> bool {
        row.support(self.target) == Support::Native
    }

    fn wrapped_lane(&mut self, lane: &Value<'b>) -> Flow<Val<'b>> {
        Ok(self.val(lane)?.resize(ir::Type::I32) & u64::from(self.pin_subgroups()? - 1))
    }

    /// A value with each of its 32-bit words replaced, in order.
    pub fn map_words(
        &mut self,
        value: &Value<'b>,
        each: &mut dyn FnMut(Val<'b>) -> Val<'b>,
    ) -> Flow<Value<'b>> {
        let mut all = |this: &mut Self, parts: &[Value<'b>]| -> Flow<_> {
            this.step(parts.len())?;
            parts
                .iter()
                .map(|part| this.map_words(part, each))
                .collect()
        };
        Ok(match value {
            Value::Record(kind, parts) => Value::Record(kind.clone(), all(self, parts)?),
            Value::Array(parts) => Value::Array(all(self, parts)?),
            Value::Scalar(num) => num.with(map_val(num.val, each)),
            Value::Raw(chunk) if chunk.ty().bytes() > 0 => Value::Raw(map_val(*chunk, each)),
            Value::Enum(adt, tag, variants) => {
                let tag = each(*tag);
                let variants = variants
                    .iter()
                    .map(|it| it.as_ref().map(|it| self.map_words(it, each)).transpose());
                Value::Enum(adt.clone(), tag, variants.collect::<Flow<_>>()?)
            }
            _ => {
                return self.refuse(
                    "a reference or a matrix cannot move between invocations; move an index \
                     instead",
                );
            }
        })
    }

    pub fn words(&mut self, value: &Value<'b>) -> Flow<Vec<Val<'b>>> {
        let mut words = Vec::new();
        self.map_words(value, &mut |word| {
            words.push(word);
            word
        })?;
        Ok(words)
    }

    /// A constant is the same in every lane, and stays where it is.
    fn move_words(
        &mut self,
        value: &Value<'b>,
        each: &dyn Fn(Val<'b>) -> Val<'b>,
    ) -> Flow<Value<'b>> {
        self.map_words(value, &mut |word| {
            if word.constant().is_some() {
                word
            } else {
                each(word)
            }
        })
    }

    fn span(&mut self, span: &Value<'b>, cluster: Val<'b>) -> Flow<Span> {
        let lanes = self.pin_subgroups()?;
        let cluster = cluster.constant().unwrap_or(0);
        if !cluster.is_power_of_two() || cluster > lanes.into() {
            return self.refuse(format!(
                "a cluster has {cluster} lanes, and must have a power of two up to the subgroup's \
                 {lanes}; `subgroup_size = n` demands a width"
            ));
        }
        Ok(match self.variant_name(span, "a span")? {
            "Inclusive" => Span::Inclusive,
            "Exclusive" => Span::Exclusive,
            _ if cluster == u64::from(lanes) => Span::All,
            _ => Span::Cluster(cluster as u32),
        })
    }

    fn identity(&mut self, op: &str, ty: Scalar) -> Num<'b> {
        let mask = ir_type(ty).mask();
        if ty.is_float() || ty.is_half() {
            let value = match op {
                "Product" => 1.0,
                "Min" => f32::INFINITY,
                "Max" => f32::NEG_INFINITY,
                _ => 0.0,
            };
            return self.cast(
                Num {
                    ty: Scalar::F32,
                    val: self.b.constant(ir::Type::F32, value.to_bits().into()),
                },
                ty,
            );
        }
        let bits = match op {
            "Product" => 1,
            "Min" if ty.is_signed() => mask >> 1,
            "Max" if ty.is_signed() => !(mask >> 1),
            "Min" | "And" => mask,
            _ => 0,
        };
        Num {
            ty,
            val: self.b.constant(ir_type(ty), bits),
        }
    }

    /// Short numbers go through 32 bits, since a device need not have these operations on them.
    fn reduction(&mut self, value: Num<'b>, name: &str, span: Span) -> Flow<Option<Value<'b>>> {
        use Reduction::*;
        let wide = match value.ty {
            // Intel's runtime for processors scans wrongly with `OpGroupNonUniformLogicalXor`.
            Scalar::Bool if name == "Xor" => Scalar::U32,
            Scalar::U8 | Scalar::U16 => Scalar::U32,
            Scalar::I8 | Scalar::I16 => Scalar::I32,
            Scalar::F16 | Scalar::BF16 => Scalar::F32,
            ty => ty,
        };
        let [unsigned, signed, float] = match name {
            "Sum" => [Add, Add, FAdd],
            "Product" => [Mul, Mul, FMul],
            "Min" => [UMin, SMin, FMin],
            "Max" => [UMax, SMax, FMax],
            "And" => [And; 3],
            "Or" => [Or; 3],
            _ => [Xor; 3],
        };
        let op = match (wide.is_float(), wide.is_signed()) {
            (true, _) => float,
            (_, true) => signed,
            _ => unsigned,
        };
        let form = match (span, op) {
            (Span::Cluster(_), _) => Some(&rows::CLUSTERS),
            (Span::Exclusive, Add | FAdd) => Some(&rows::EXCLUSIVE_SUM),
            _ => None,
        };
        for row in [rows::of(op, ir_type(wide))].into_iter().chain(form) {
            if !self.is_native(row)? {
                return Ok(None);
            }
        }
        let mut operand = self.cast(value, wide).val;
        if matches!(op, FMin | FMax) && !self.entry.fast_math {
            // NVIDIA's driver lets a NaN displace a number.
            operand = operand
                .compare(ir::Compare::FNe, operand)
                .select(self.identity(name, wide).val, operand);
        }
        let mut val = self.b.op(
            operand.ty(),
            Intrinsic::Group(Group::Reduce(op, span)).call(None, [operand.id]),
        );
        if wide != value.ty && span == Span::Exclusive && matches!(op, SMin | SMax) {
            // The identity of the wide type does not truncate to that of the short one.
            let identity = self.identity(name, value.ty);
            val = val.binary(
                if op == SMin {
                    Binary::SMin
                } else {
                    Binary::SMax
                },
                self.cast(identity, wide).val,
            );
        }
        if wide != value.ty && value.ty == Scalar::Bool {
            return Ok(Some(Value::bool(!val.eq(0))));
        }
        Ok(Some(self.cast(Num { ty: wide, val }, value.ty).into()))
    }

    /// The start of each of `count` rows of one element for each lane, if the slice is in a buffer.
    fn block_accesses(
        &mut self,
        slice: &Value<'b>,
        count: usize,
    ) -> Flow<Option<(Scalar, Vec<Access>)>> {
        let (place, len) = self.slice(slice)?;
        let lanes = u64::from(self.pin_subgroups()?);
        let &[Referent::Memory(root @ Root::Buffer(_), offset, Type::Scalar(scalar))] =
            &place.referents[..]
        else {
            return Ok(None);
        };
        self.check(
            !len.ult(lanes * count as u64),
            FaultKind::OutOfBounds,
            "range out of bounds",
        )?;
        let row = |row| memory::access(root, offset + row * lanes * u64::from(scalar.bytes()));
        Ok(Some((scalar, (0..count as u64).map(row).collect())))
    }
}

fn integer(scalar: Scalar) -> ir::Type {
    if scalar.bytes() == 8 {
        ir::Type::I64
    } else {
        ir::Type::raw(scalar.bytes())
    }
}

fn map_val<'b>(value: Val<'b>, each: &mut dyn FnMut(Val<'b>) -> Val<'b>) -> Val<'b> {
    match value.ty() {
        ir::Type::Bool => !each(value.select(value.builder.u32(1), 0)).eq(0),
        ty @ (ir::Type::I8 | ir::Type::I16) => each(value.resize(ir::Type::I32)).resize(ty),
        ty => {
            let words: Vec<_> = (0..ty.bytes())
                .step_by(4)
                .map(|start| each(value.to_raw().bytes(start, 4)))
                .collect();
            value.builder.join(&words).bits(ty)
        }
    }
}
