//! Emits the accesses that say which caches should keep their data, by `SPV_INTEL_cache_controls`.

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, LoadCacheControl, Op as Code, StorageClass, StoreCacheControl};
use spirl_targets::Capability::CacheControlsINTEL;
use spirl_trace::intrinsic::arguments::Caching;

use crate::error::Result;
use crate::ir::{Access, Type, Value};
use crate::spirv::Emitter;
use crate::spirv::dialect::Pointer;
use crate::spirv::memory::check_alignment;
use crate::spirv::writer::{Id, ids};

impl Emitter<'_> {
    pub(super) fn load_cached(&mut self, access: &Access, ty: Type, how: Caching) -> Result<Id> {
        let pointer = self.own_pointer(access, ty)?;
        self.control_loads(pointer.id, how);
        Ok(self.read(pointer, ty))
    }

    pub(super) fn store_cached(
        &mut self,
        access: &Access,
        value: Value,
        how: Caching,
    ) -> Result<()> {
        use StoreCacheControl::*;
        let pointer = self.own_pointer(access, self.kernel.ty(value))?;
        let levels = match how {
            Caching::Everywhere => [WriteBackINTEL, WriteBackINTEL],
            Caching::Streaming => [StreamingINTEL, WriteBackINTEL],
            Caching::LastLevel => [UncachedINTEL, WriteBackINTEL],
            Caching::Nowhere => [UncachedINTEL, UncachedINTEL],
        };
        let levels = levels.map(Operand::StoreCacheControl);
        self.control(pointer.id, Decoration::CacheControlStoreINTEL, levels);
        let value = self.value(value);
        self.write(pointer, value);
        Ok(())
    }

    /// Decorates a pointer that has no other use.
    pub(super) fn control_loads(&mut self, pointer: Id, how: Caching) {
        use LoadCacheControl::*;
        let levels = match how {
            Caching::Everywhere => [CachedINTEL, CachedINTEL],
            Caching::Streaming => [StreamingINTEL, CachedINTEL],
            Caching::LastLevel => [UncachedINTEL, CachedINTEL],
            Caching::Nowhere => [UncachedINTEL, UncachedINTEL],
        };
        let levels = levels.map(Operand::LoadCacheControl);
        self.control(pointer, Decoration::CacheControlLoadINTEL, levels);
    }

    /// `levels` has the nearest cache first.
    fn control(&mut self, pointer: Id, decoration: Decoration, levels: [Operand; 2]) {
        self.w.need(CacheControlsINTEL);
        for (control, level) in levels.into_iter().zip(0u32..) {
            (self.w).decorate_with_all(pointer, decoration, [level.into(), control]);
        }
    }

    /// A pointer for one access alone. A plain one to bytes may be the kernel's own argument.
    fn own_pointer(&mut self, access: &Access, ty: Type) -> Result<Pointer> {
        check_alignment(access, ty.bytes())?;
        let pointer = self.pointer(access, ty)?;
        let w = &mut self.w;
        let pointee = w.ty(ty);
        let pointer_type = w.pointer_type(StorageClass::CrossWorkgroup, pointee);
        let operands = [pointer.id, w.constant(Type::I64, 0)];
        Ok(Pointer {
            id: w.compute(Code::PtrAccessChain, pointer_type, ids(&operands)),
            ..pointer
        })
    }
}
