//! Workgroup memory, and views of memory as another type.

use std::rc::Rc;

use spirl_trace::{Type, intrinsic::Memory};

use super::{Call, arguments::Slice};
use crate::{
    CompileError, FaultKind,
    ir::{Root, Shared},
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::Value,
    },
};

/// Every allocation of workgroup memory is a multiple of this many bytes, which is the widest
/// access.
pub(super) const SHARED_ALIGNMENT: u32 = 16;

impl<'b> Lowerer<'b> {
    pub(super) fn memory_intrinsic(
        &mut self,
        which: Memory,
        call: Call<'_, 'b>,
    ) -> Flow<Value<'b>> {
        match which {
            Memory::Shared => self.shared(call.output.peeled()),
            Memory::SharedSlice => self.shared_slice(call),
            Memory::CastSlice | Memory::CastSliceMut => self.cast_slice(call),
        }
    }

    fn shared(&mut self, ty: Type) -> Flow<Value<'b>> {
        if !is_storable(&ty) {
            return self.refuse(
                "only numbers, `bool`s and atomics, and arrays and structs of them, can be in \
                 workgroup memory",
            );
        }
        let padded = ty
            .bytes()
            .max(1)
            .next_multiple_of(SHARED_ALIGNMENT as usize);
        // A size that does not fit is past every target's limit, and is refused with the total.
        let bytes = u32::try_from(padded).unwrap_or(u32::MAX);
        let root = self.allocate_shared(Shared {
            strides: array_strides(&ty),
            ..Shared::new(bytes, self.b.here())
        });
        self.add_annexes(root, &ty);
        if let Some(innermost) = self.loops.last() {
            self.reused_roots.insert(root, innermost.start);
        }
        self.reference(Place::of(Referent::Memory(root, self.b.u64(0), ty)))
    }

    fn shared_slice(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [len] = self.arguments(call)?;
        let Type::Slice(element) = call.output.peeled() else {
            return self.misfit(call);
        };
        let Some(len) = self.val_argument(len)?.constant() else {
            return self.refuse(
                "the length of workgroup memory must be known when the kernel is compiled; make it \
                 from constants and `#[comptime]` parameters",
            );
        };
        // The total is checked later, in sizes that this one might overflow.
        let bytes = u128::from(len) * element.bytes() as u128;
        let limit = self.target.limits.shared_bytes;
        if bytes > limit.into() {
            return self.fail(CompileError::limit(format!(
                "these {len} elements take {bytes} bytes of workgroup memory, and {} has {limit}",
                self.target.name
            )));
        }
        self.shared(Type::Array(element, len as usize))
    }

    /// Adds an allocation to the kernel's workgroup memory.
    pub(super) fn allocate_shared(&self, allocation: Shared) -> Root {
        let index = self.b.kernel().shared.len() as u32;
        self.b.kernel_mut().shared.push(allocation);
        Root::Shared(index)
    }

    fn cast_slice(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [slice] = self.arguments(call)?;
        let Type::Slice(to) = call.output.peeled() else {
            return self.misfit(call);
        };
        let Slice { mut place, len } = self.slice_argument(slice)?;
        let mut bytes = len;
        for referent in &mut place.referents {
            let Referent::Memory(_, _, element) = referent else {
                return self.refuse("only buffers and workgroup memory can be reinterpreted");
            };
            bytes = len * element.bytes() as u64;
            *element = Type::clone(&to);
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
        place.len = Some(bytes / size);
        Ok(Value::Ref(Rc::new(place)))
    }
}

/// Whether any bytes are a value of this type.
fn is_storable(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) | Type::Vector(..) => true,
        Type::Array(element, _) => is_storable(element),
        Type::Adt(adt) if !adt.is_enum => {
            let fields = &adt.variants[0].fields;
            fields.iter().all(|field| is_storable(&field.ty))
        }
        _ => false,
    }
}

/// The size of the elements of each nested array, from the outermost in.
fn array_strides(mut ty: &Type) -> Vec<u32> {
    let mut strides = Vec::new();
    while let Type::Array(element, _) = ty {
        strides.push(element.bytes() as u32);
        ty = element;
    }
    strides
}
