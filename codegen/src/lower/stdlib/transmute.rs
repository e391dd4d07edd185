//! `mem::transmute` and `bytemuck`'s casts between numbers, and arrays and structs of them.
//!
//! The value is cut into *units*, the largest size that divides every scalar's size and offset on
//! both sides, and each scalar of the result joins some of those. So `[f32; 2]` becomes `[u32; 2]`
//! by two casts of bits, and no byte is moved alone.

use spirl_trace::{Adt, Scalar, Type, stdlib::StdType};

use crate::{
    FaultKind,
    build::Val,
    ir,
    lower::{
        Flow, Lowerer,
        value::{Kind, Value, ir_type},
    },
};

/// Whether the offsets of its fields are known.
fn has_layout(adt: &Adt) -> bool {
    !adt.is_enum && (!adt.is_std || adt.std_type().is_some_and(StdType::wraps_number))
}

/// Appends the offset and the bits of each number in a value, and gives the value's size. `None`
/// means that its layout is not known.
fn take_apart<'b>(
    value: &Value<'b>,
    at: usize,
    parts: &mut Vec<(usize, Val<'b>)>,
) -> Option<usize> {
    match value {
        Value::Scalar(x) if x.ty != Scalar::Bool => {
            parts.push((at, x.val.to_raw()));
            Some(x.ty.bytes() as usize)
        }
        Value::Record(Kind::Vector, chunks) => chunks.iter().try_fold(0, |size, chunk| {
            let &Value::Raw(chunk) = chunk else {
                return None;
            };
            parts.push((at + size, chunk));
            Some(size + chunk.ty().bytes() as usize)
        }),
        Value::Array(elements) => elements.iter().try_fold(0, |size, element| {
            Some(size + take_apart(element, at + size, parts)?)
        }),
        Value::Record(Kind::Adt(adt, _), values) if has_layout(adt) => {
            for (field, value) in adt.variants[0].fields.iter().zip(values.iter()) {
                take_apart(value, at + field.offset, parts)?;
            }
            Some(adt.bytes)
        }
        _ => None,
    }
}

/// Appends the offset and the size of each number in a type, in the order of its encoding.
fn lay_out(ty: &Type, at: usize, scalars: &mut Vec<(usize, usize)>) -> Option<()> {
    match ty {
        Type::Scalar(scalar) if *scalar != Scalar::Bool => scalars.push((at, ty.bytes())),
        Type::Vector(scalar, len) => {
            lay_out(
                &Type::Array(Type::Scalar(*scalar).into(), *len),
                at,
                scalars,
            )?;
        }
        Type::Array(element, len) => {
            for index in 0..*len {
                lay_out(element, at + index * element.bytes(), scalars)?;
            }
        }
        Type::Adt(adt) if has_layout(adt) => {
            for field in &adt.variants[0].fields {
                lay_out(&field.ty, at + field.offset, scalars)?;
            }
        }
        _ => return None,
    }
    Some(())
}

impl<'b> Lowerer<'b> {
    /// `bytemuck::cast`, which compares the sizes only when it runs.
    pub(super) fn cast_bytes(&mut self, value: &Value<'b>, to: &Type) -> Flow<Value<'b>> {
        let size = take_apart(value, 0, &mut Vec::new());
        if size.is_some_and(|size| size != to.bytes()) {
            return self.panic("`bytemuck::cast` needs two types of the same size");
        }
        self.transmute(value, to)
    }

    /// `bytemuck::pod_read_unaligned`.
    pub(super) fn read_bytes(&mut self, bytes: &Value<'b>, to: &Type) -> Flow<Value<'b>> {
        let slice = self.slice_in(bytes)?;
        let size = slice.zero + to.bytes() as u64;
        self.check(
            slice.len.eq(size),
            FaultKind::Panic,
            "`pod_read_unaligned` needs as many bytes as its type has",
        )?;
        let array = self.read(&slice.elements.with_len(size))?;
        self.transmute(&array, to)
    }

    pub(super) fn transmute(&mut self, value: &Value<'b>, to: &Type) -> Flow<Value<'b>> {
        let mut parts = Vec::new();
        let mut scalars = Vec::new();
        let size = take_apart(value, 0, &mut parts);
        let (Some(size), Some(())) = (size, lay_out(to, 0, &mut scalars)) else {
            return self.refuse(
                "`transmute` works on numbers, and on arrays, vectors and structs of them; use \
                 `match` to make an enum, and `cast_slice` to view memory as another type",
            );
        };
        if size < to.bytes() {
            return self.panic("`transmute_copy` cannot make a larger type than it is given");
        }
        let sources = parts
            .iter()
            .map(|(at, bits)| (*at, bits.ty().bytes() as usize));
        let boundaries = sources.chain(scalars.iter().copied());
        let unit = 1
            << boundaries
                .fold(8, |all, (at, size)| all | at | size)
                .trailing_zeros();

        // Padding reads as zero.
        let b = self.b;
        let mut units = vec![b.constant(ir::Type::raw(unit as u32), 0); size.div_ceil(unit)];
        for (at, bits) in parts {
            for start in (0..bits.ty().bytes()).step_by(unit) {
                units[(at + start as usize) / unit] = bits.bytes(start, unit as u32);
            }
        }
        let mut joined = scalars
            .iter()
            .map(|(at, size)| b.join(&units[at / unit..][..size / unit]));
        self.decode(to, &mut |scalar| match joined.next() {
            Some(bits) => bits.bits(ir_type(scalar)),
            None => b.constant(ir_type(scalar), 0),
        })
    }
}
