//! The optional features of a physical device: which it has, and turning on those that modules use.

use std::ffi::CStr;
use std::ptr::null_mut;

use ash::prelude::VkResult;
use ash::{ext, khr, vk};

use super::extensions::{
    BFLOAT16, Bfloat16Features, FLOAT8, Float8Features, MATRIX_2, Matrix2Features,
    PORTABILITY_SUBSET,
};

/// What a device has, among the things that spirl enables. The structures are not linked to each
/// other.
#[derive(Clone, Default)]
pub struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub matrix: Option<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>>,
    pub matrix2: Option<Matrix2Features>,
    pub bfloat16: Option<Bfloat16Features>,
    pub float8: Option<Float8Features>,
    pub reconvergence: Option<vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>>,
    pub atomic_float: Option<vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>>,
    pub atomic_float2: Option<vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT<'static>>,
    pub executables: Option<vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>>,
    pub clock: Option<vk::PhysicalDeviceShaderClockFeaturesKHR<'static>>,
    pub float_controls: Option<vk::PhysicalDeviceShaderFloatControls2FeaturesKHR<'static>>,
    /// A device that has `VK_KHR_portability_subset` must be created with it.
    pub is_subset: bool,
}

/// Links the structures of the extensions that are present into `$head`.
macro_rules! chain {
    ($head:expr, $features:ident) => {
        chain!($head, $features:
            executables matrix matrix2 bfloat16 float8 reconvergence atomic_float atomic_float2
            clock float_controls
        )
    };
    ($head:expr, $features:ident: $($extension:ident)*) => {{
        let mut head = $head
            .push_next(&mut $features.v11)
            .push_next(&mut $features.v12)
            .push_next(&mut $features.v13);
        $(if let Some(next) = &mut $features.$extension {
            head = head.push_next(next);
        })*
        head
    }};
}

/// A copy of `$from` with only the named features left on.
macro_rules! keep {
    ($from:expr, $ty:ident: $($field:ident)*) => {
        vk::$ty { $($field: $from.$field,)* ..Default::default() }
    };
}

/// A copy of `$from` with all its features, and linked to nothing.
macro_rules! unlinked {
    ($from:expr) => {{
        let mut copy = $from;
        copy.p_next = null_mut();
        copy
    }};
}

impl Features {
    /// Asks a device which of the features that modules use it has.
    ///
    /// # Safety
    ///
    /// `physical` must be a Vulkan 1.3 device of `instance`.
    pub unsafe fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> VkResult<Self> {
        // SAFETY: the caller vouches for the handle.
        let extensions = unsafe { instance.enumerate_device_extension_properties(physical) }?;
        let has = |name: &CStr| {
            extensions
                .iter()
                .any(|extension| extension.extension_name_as_c_str() == Ok(name))
        };
        let mut all = Self {
            matrix: has(khr::cooperative_matrix::NAME).then(Default::default),
            matrix2: has(MATRIX_2).then(Default::default),
            bfloat16: has(BFLOAT16).then(Default::default),
            float8: has(FLOAT8).then(Default::default),
            reconvergence: has(khr::shader_maximal_reconvergence::NAME).then(Default::default),
            atomic_float: has(ext::shader_atomic_float::NAME).then(Default::default),
            atomic_float2: has(ext::shader_atomic_float2::NAME).then(Default::default),
            executables: has(khr::pipeline_executable_properties::NAME).then(Default::default),
            clock: has(khr::shader_clock::NAME).then(Default::default),
            float_controls: has(khr::shader_float_controls2::NAME).then(Default::default),
            is_subset: has(PORTABILITY_SUBSET),
            ..Self::default()
        };
        let mut head = chain!(vk::PhysicalDeviceFeatures2::default(), all);
        // SAFETY: the device knows every structure in the chain.
        unsafe { instance.get_physical_device_features2(physical, &mut head) };
        all.core = head.features;
        Ok(all.wanted())
    }

    /// Leaves out what no module uses, since some features, such as robust access, cost speed.
    fn wanted(&self) -> Self {
        let core = keep!(self.core, PhysicalDeviceFeatures:
            shader_int16
            shader_int64
            shader_float64
            sparse_binding
            shader_sampled_image_array_dynamic_indexing
            shader_storage_image_array_dynamic_indexing
        );
        let v11 = keep!(self.v11, PhysicalDeviceVulkan11Features: storage_buffer16_bit_access);
        let v12 = keep!(self.v12, PhysicalDeviceVulkan12Features:
            // The queue, and memory.
            timeline_semaphore
            buffer_device_address
            scalar_block_layout
            vulkan_memory_model
            vulkan_memory_model_device_scope
            vulkan_memory_model_availability_visibility_chains
            // Number types.
            shader_int8
            shader_float16
            storage_buffer8_bit_access
            shader_subgroup_extended_types
            shader_buffer_int64_atomics
            shader_shared_int64_atomics
            // Images.
            shader_sampled_image_array_non_uniform_indexing
            shader_storage_image_array_non_uniform_indexing
            descriptor_binding_sampled_image_update_after_bind
            descriptor_binding_storage_image_update_after_bind
            descriptor_binding_update_unused_while_pending
            descriptor_binding_partially_bound
            runtime_descriptor_array
        );
        let v13 = keep!(self.v13, PhysicalDeviceVulkan13Features:
            subgroup_size_control
            compute_full_subgroups
            synchronization2
            maintenance4
            shader_integer_dot_product
        );
        let matrix = self.matrix.filter(|has| has.cooperative_matrix == vk::TRUE);
        let executables = self
            .executables
            .filter(|has| has.pipeline_executable_info == vk::TRUE);
        Self {
            core,
            v11,
            v12,
            v13,
            matrix: matrix.map(
                |has| keep!(has, PhysicalDeviceCooperativeMatrixFeaturesKHR: cooperative_matrix),
            ),
            // The second extension builds on the first.
            matrix2: matrix.and(self.matrix2).map(|has| unlinked!(has)),
            bfloat16: self.bfloat16.map(|has| unlinked!(has)),
            float8: self.float8.map(|has| Float8Features {
                shader_type: has.shader_type,
                ..Default::default()
            }),
            reconvergence: self.reconvergence.map(|has| unlinked!(has)),
            atomic_float: self.atomic_float.map(|has| unlinked!(has)),
            atomic_float2: self.atomic_float2.map(|has| unlinked!(has)),
            executables: executables.map(|has| unlinked!(has)),
            clock: self.clock.map(|has| unlinked!(has)),
            float_controls: self.float_controls.map(|has| unlinked!(has)),
            is_subset: self.is_subset,
        }
    }

    /// Whether it has matrices that a whole workgroup holds, and tensor loads to fill them.
    pub fn has_workgroup_matrices(&self) -> bool {
        self.matrix2.is_some_and(|has| {
            has.workgroup_scope == vk::TRUE
                && has.flexible_dimensions == vk::TRUE
                && has.tensor_addressing == vk::TRUE
        })
    }

    /// The essential features that are absent.
    pub fn missing(&self) -> Vec<&'static str> {
        let essential = [
            ("bufferDeviceAddress", self.v12.buffer_device_address),
            ("shaderInt64", self.core.shader_int64),
            ("vulkanMemoryModel", self.v12.vulkan_memory_model),
            ("timelineSemaphore", self.v12.timeline_semaphore),
            ("synchronization2", self.v13.synchronization2),
            ("computeFullSubgroups", self.v13.compute_full_subgroups),
        ];
        essential
            .into_iter()
            .filter(|&(_, has)| has == vk::FALSE)
            .map(|(name, _)| name)
            .collect()
    }

    /// Makes a device with all of these on, and one queue.
    ///
    /// # Safety
    ///
    /// The features and the queue family must be those of `physical`, a device of `instance`.
    pub unsafe fn create_device(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        queues: &[vk::DeviceQueueCreateInfo<'_>],
    ) -> VkResult<ash::Device> {
        let names: Vec<_> = self.extensions().into_iter().map(CStr::as_ptr).collect();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(queues)
            .enabled_extension_names(&names);
        // SAFETY: the caller vouches that the device has all this.
        unsafe { instance.create_device(physical, &self.clone().link(info), None) }
    }

    /// Turns them all on in `info`. This copy is not fit for anything else afterwards.
    pub fn link<'a>(&'a mut self, info: vk::DeviceCreateInfo<'a>) -> vk::DeviceCreateInfo<'a> {
        chain!(info.enabled_features(&self.core), self)
    }

    /// The names of the extensions that it has.
    pub fn extensions(&self) -> Vec<&'static CStr> {
        let extensions = [
            self.matrix.map(|_| khr::cooperative_matrix::NAME),
            self.matrix2.map(|_| MATRIX_2),
            self.bfloat16.map(|_| BFLOAT16),
            self.float8.map(|_| FLOAT8),
            self.reconvergence
                .map(|_| khr::shader_maximal_reconvergence::NAME),
            self.atomic_float.map(|_| ext::shader_atomic_float::NAME),
            self.atomic_float2.map(|_| ext::shader_atomic_float2::NAME),
            self.executables
                .map(|_| khr::pipeline_executable_properties::NAME),
            self.clock.map(|_| khr::shader_clock::NAME),
            self.float_controls
                .map(|_| khr::shader_float_controls2::NAME),
            self.is_subset.then_some(PORTABILITY_SUBSET),
        ];
        extensions.into_iter().flatten().collect()
    }
}
