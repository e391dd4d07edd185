//! Emits barriers, and the scopes and semantics that they share with atomics and fences.

use rspirv::spirv::{Capability, MemorySemantics, Op as Code};

use super::Emitter;
use super::dialect::Ordered;
use super::writer::{Id, ids};
use crate::catalog::image::Backing;
use crate::ir::Scope;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::workarounds::subgroups;

impl Emitter<'_> {
    pub(super) fn barrier(&mut self, scope: Scope, ordered: Ordered) {
        let reach = match scope {
            Scope::Subgroup => Reach::Subgroup,
            Scope::Workgroup => Reach::Workgroup,
        };
        let execution = self.scope(reach);
        let memory = self.scope(self.memory_reach(reach));
        let semantics = self.semantics(Ordering::AcquireRelease, ordered);
        let lanes = self
            .kernel
            .dispatched_subgroup_size()
            .unwrap_or(self.target.subgroup_size);
        // One section may come to its barrier without the others. Vulkan's barrier waits for the
        // active lanes alone, but Level Zero's for all. There the lanes run in lockstep anyway.
        let would_wait_for_others =
            scope == Scope::Subgroup && self.has_sections() && !self.is_vulkan();
        if subgroups::barrier_may_wait(self.target, scope, lanes) && !would_wait_for_others {
            let operands = [execution, memory, semantics];
            self.w.run(Code::ControlBarrier, ids(&operands));
        } else {
            self.w.run(Code::MemoryBarrier, ids(&[memory, semantics]));
        }
    }

    /// How far a barrier among the invocations within `reach` must make their writes visible.
    ///
    /// In Vulkan's memory model without chains, one invocation's release cannot pass on what a
    /// barrier has brought it from another. So the barrier itself reaches as far as any release.
    fn memory_reach(&self, reach: Reach) -> Reach {
        let has_vulkan_model = self.is_vulkan() && !self.target.uses_descriptors;
        let lacks_chains = has_vulkan_model && !self.target.features.memory_chains;
        match self.usage.barriers.widest_ordering {
            Some(widest) if lacks_chains => reach.max(widest),
            _ => reach,
        }
    }

    /// The constant for a scope.
    pub(super) fn scope(&mut self, reach: Reach) -> Id {
        // VUID-StandaloneSpirv-SubgroupVoteKHR-07951
        if reach == Reach::Subgroup && self.is_vulkan() {
            self.w.require(Capability::GroupNonUniform);
        }
        self.w.int(self.dialect.scope(reach) as u32)
    }

    /// The constant for an ordering of some memory. Images are ordered whenever buffers are.
    pub(super) fn semantics(&mut self, ordering: Ordering, ordered: Ordered) -> Id {
        let mut semantics = self.dialect.semantics(ordering, ordered);
        let mut images = self.kernel.images.iter();
        let writes_images = images.any(|image| image.writable && image.backing != Backing::Buffer);
        if writes_images && ordered == Ordered::All && ordering != Ordering::Relaxed {
            semantics |= MemorySemantics::IMAGE_MEMORY;
        }
        self.w.int(semantics.bits())
    }
}
