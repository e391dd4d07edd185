//! The part of Level Zero 1.4 that spirl uses. `tests/header.rs` checks every number here against
//! Intel's header.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_void};

super::bindings::bindings! {
    handles {
        ze_driver_handle_t,
        ze_device_handle_t,
        ze_context_handle_t,
        ze_command_list_handle_t,
        ze_event_pool_handle_t,
        ze_event_handle_t,
        ze_module_handle_t,
        ze_module_build_log_handle_t,
        ze_kernel_handle_t,
        ze_image_handle_t,
    }

    constants {
        ZE_RESULT_NOT_READY = 1,
        ZE_RESULT_ERROR_DEVICE_LOST = 0x7000_0001,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002,
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 0x7000_0003,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE = 0x7000_0004,
        ZE_RESULT_ERROR_MODULE_LINK_FAILURE = 0x7000_0005,
        ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET = 0x7000_0006,
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS = 0x7001_0000,
        ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE = 0x7002_0000,
        ZE_RESULT_ERROR_UNINITIALIZED = 0x7800_0001,
        ZE_RESULT_ERROR_UNSUPPORTED_VERSION = 0x7800_0002,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003,
        ZE_RESULT_ERROR_INVALID_ARGUMENT = 0x7800_0004,
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE = 0x7800_0005,
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE = 0x7800_0006,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER = 0x7800_0007,
        ZE_RESULT_ERROR_INVALID_SIZE = 0x7800_0008,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE = 0x7800_0009,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT = 0x7800_000a,
        ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT = 0x7800_000b,
        ZE_RESULT_ERROR_INVALID_ENUMERATION = 0x7800_000c,
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME = 0x7800_0011,
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION = 0x7800_0013,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 0x7800_0015,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE = 0x7800_0016,
        ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED = 0x7800_0018,
        ZE_RESULT_ERROR_UNKNOWN = 0x7fff_fffe,

        ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 = 0x2_0006,
        ZE_DEVICE_TYPE_GPU = 1,
        ZE_DEVICE_TYPE_CPU = 2,
        ZE_DEVICE_PROPERTY_FLAG_INTEGRATED = 1,
        ZE_DEVICE_MODULE_FLAG_FP16 = 1,
        ZE_DEVICE_MODULE_FLAG_FP64 = 2,
        ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS = 4,
        ZE_DEVICE_MODULE_FLAG_DP4A = 8,
        ZE_DEVICE_FP_FLAG_DENORM = 1,
        ZE_DEVICE_FP_FLAG_INF_NAN = 2,
        ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST = 4,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD = 2,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX = 4,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD = 1 << 17,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX = 1 << 18,
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1,
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY = 2,
        ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2,
        ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1,
        ZE_EVENT_SCOPE_FLAG_HOST = 4,
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE = 1,
        ZE_MODULE_FORMAT_IL_SPIRV = 0,

        ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST = 1,
        ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 2,
        ZE_IMAGE_FLAG_KERNEL_WRITE = 1,
        ZE_IMAGE_TYPE_1D = 0,
        ZE_IMAGE_TYPE_1DARRAY = 1,
        ZE_IMAGE_TYPE_2D = 2,
        ZE_IMAGE_TYPE_2DARRAY = 3,
        ZE_IMAGE_TYPE_3D = 4,
        ZE_IMAGE_FORMAT_LAYOUT_8 = 0,
        ZE_IMAGE_FORMAT_LAYOUT_16 = 1,
        ZE_IMAGE_FORMAT_LAYOUT_32 = 2,
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 = 4,
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 = 6,
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 = 8,
        ZE_IMAGE_FORMAT_TYPE_UINT = 0,
        ZE_IMAGE_FORMAT_TYPE_SINT = 1,
        ZE_IMAGE_FORMAT_TYPE_UNORM = 2,
        ZE_IMAGE_FORMAT_TYPE_FLOAT = 4,
        ZE_IMAGE_FORMAT_SWIZZLE_R = 0,
        ZE_IMAGE_FORMAT_SWIZZLE_G = 1,
        ZE_IMAGE_FORMAT_SWIZZLE_B = 2,
        ZE_IMAGE_FORMAT_SWIZZLE_A = 3,
        ZE_IMAGE_FORMAT_SWIZZLE_0 = 4,
        ZE_IMAGE_FORMAT_SWIZZLE_1 = 5,
    }

    structures {
        ze_driver_extension_properties_t { name: [u8; 256], version: u32 }
        ze_driver_properties_t = 0x1 { uuid: [u8; 16], driverVersion: u32 }
        ze_device_properties_t = 0x3 {
            r#type: u32,
            vendorId: u32,
            deviceId: u32,
            flags: u32,
            subdeviceId: u32,
            coreClockRate: u32,
            maxMemAllocSize: u64,
            maxHardwareContexts: u32,
            maxCommandQueuePriority: u32,
            numThreadsPerEU: u32,
            physicalEUSimdWidth: u32,
            numEUsPerSubslice: u32,
            numSubslicesPerSlice: u32,
            numSlices: u32,
            timerResolution: u64,
            timestampValidBits: u32,
            kernelTimestampValidBits: u32,
            uuid: [u8; 16],
            name: [u8; 256],
        }
        ze_device_compute_properties_t = 0x4 {
            maxTotalGroupSize: u32,
            maxGroupSizeX: u32,
            maxGroupSizeY: u32,
            maxGroupSizeZ: u32,
            maxGroupCountX: u32,
            maxGroupCountY: u32,
            maxGroupCountZ: u32,
            maxSharedLocalMemory: u32,
            numSubGroupSizes: u32,
            subGroupSizes: [u32; 8],
        }
        ze_device_module_properties_t = 0x5 {
            spirvVersionSupported: u32,
            flags: u32,
            fp16flags: u32,
            fp32flags: u32,
            fp64flags: u32,
            maxArgumentsSize: u32,
            printfBufferSize: u32,
            nativeKernelSupported: [u8; 16],
        }
        ze_float_atomic_ext_properties_t = 0x1_0003 {
            fp16Flags: u32,
            fp32Flags: u32,
            fp64Flags: u32,
        }
        ze_command_queue_group_properties_t = 0x6 {
            flags: u32,
            maxMemoryFillPatternSize: usize,
            numQueues: u32,
        }
        ze_device_memory_properties_t = 0x7 {
            flags: u32,
            maxClockRate: u32,
            maxBusWidth: u32,
            totalSize: u64,
            name: [u8; 256],
        }
        ze_device_image_properties_t = 0xa {
            maxImageDims1D: u32,
            maxImageDims2D: u32,
            maxImageDims3D: u32,
            maxImageBufferSize: u64,
            maxImageArraySlices: u32,
            maxSamplers: u32,
            maxReadImageArgs: u32,
            maxWriteImageArgs: u32,
        }
        ze_context_desc_t = 0xd { flags: u32 }
        ze_command_queue_desc_t = 0xe {
            ordinal: u32,
            index: u32,
            flags: u32,
            mode: u32,
            priority: u32,
        }
        ze_event_pool_desc_t = 0x10 { flags: u32, count: u32 }
        ze_event_desc_t = 0x11 { index: u32, signal: u32, wait: u32 }
        ze_device_mem_alloc_desc_t = 0x15 { flags: u32, ordinal: u32 }
        ze_host_mem_alloc_desc_t = 0x16 { flags: u32 }
        ze_relaxed_allocation_limits_exp_desc_t = 0x2_0001 { flags: u32 }
        ze_module_desc_t = 0x1b {
            format: u32,
            inputSize: usize,
            pInputModule: *const u8,
            pBuildFlags: *const c_char,
            pConstants: *const c_void,
        }
        ze_kernel_desc_t = 0x1d { flags: u32, pKernelName: *const c_char }
        ze_kernel_properties_t = 0x1e {
            numKernelArgs: u32,
            requiredGroupSizeX: u32,
            requiredGroupSizeY: u32,
            requiredGroupSizeZ: u32,
            requiredNumSubGroups: u32,
            requiredSubgroupSize: u32,
            maxSubgroupSize: u32,
            maxNumSubgroups: u32,
            localMemSize: u32,
            privateMemSize: u32,
            spillMemSize: u32,
            uuid: [u8; 32],
        }
        ze_image_format_t { layout: u32, r#type: u32, x: u32, y: u32, z: u32, w: u32 }
        ze_image_desc_t = 0x13 {
            flags: u32,
            r#type: u32,
            format: ze_image_format_t,
            width: u64,
            height: u32,
            depth: u32,
            arraylevels: u32,
            miplevels: u32,
        }
        ze_image_region_t {
            originX: u32,
            originY: u32,
            originZ: u32,
            width: u32,
            height: u32,
            depth: u32,
        }
        ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
    }

    functions Api {
        zeInit(flags: u32);
        zeDriverGet(count: *mut u32, out: *mut ze_driver_handle_t);
        zeDriverGetApiVersion(driver: ze_driver_handle_t, out: &mut u32);
        zeDriverGetProperties(driver: ze_driver_handle_t, out: &mut ze_driver_properties_t);
        zeDriverGetExtensionProperties(
            driver: ze_driver_handle_t,
            count: *mut u32,
            out: *mut ze_driver_extension_properties_t,
        );
        zeDeviceGet(driver: ze_driver_handle_t, count: *mut u32, out: *mut ze_device_handle_t);
        zeDeviceGetProperties(device: ze_device_handle_t, out: &mut ze_device_properties_t);
        zeDeviceGetComputeProperties(
            device: ze_device_handle_t,
            out: &mut ze_device_compute_properties_t,
        );
        zeDeviceGetModuleProperties(
            device: ze_device_handle_t,
            out: &mut ze_device_module_properties_t,
        );
        zeDeviceGetImageProperties(
            device: ze_device_handle_t,
            out: &mut ze_device_image_properties_t,
        );
        zeDeviceGetMemoryProperties(
            device: ze_device_handle_t,
            count: *mut u32,
            out: *mut ze_device_memory_properties_t,
        );
        zeDeviceGetCommandQueueGroupProperties(
            device: ze_device_handle_t,
            count: *mut u32,
            out: *mut ze_command_queue_group_properties_t,
        );
        zeContextCreate(
            driver: ze_driver_handle_t,
            desc: &ze_context_desc_t,
            out: &mut ze_context_handle_t,
        );
        zeContextDestroy(context: ze_context_handle_t);

        zeMemAllocDevice(
            context: ze_context_handle_t,
            desc: &ze_device_mem_alloc_desc_t,
            bytes: usize,
            alignment: usize,
            device: ze_device_handle_t,
            out: &mut *mut c_void,
        );
        zeMemAllocHost(
            context: ze_context_handle_t,
            desc: &ze_host_mem_alloc_desc_t,
            bytes: usize,
            alignment: usize,
            out: &mut *mut c_void,
        );
        zeContextMakeMemoryResident(
            context: ze_context_handle_t,
            device: ze_device_handle_t,
            pointer: *mut c_void,
            size: usize,
        );
        zeMemFree(context: ze_context_handle_t, pointer: *mut c_void);

        zeImageCreate(
            context: ze_context_handle_t,
            device: ze_device_handle_t,
            desc: &ze_image_desc_t,
            out: &mut ze_image_handle_t,
        );
        zeImageDestroy(image: ze_image_handle_t);

        zeModuleCreate(
            context: ze_context_handle_t,
            device: ze_device_handle_t,
            desc: &ze_module_desc_t,
            out: &mut ze_module_handle_t,
            log: &mut ze_module_build_log_handle_t,
        );
        zeModuleDestroy(module: ze_module_handle_t);
        zeModuleBuildLogGetString(
            log: ze_module_build_log_handle_t,
            bytes: &mut usize,
            out: *mut u8,
        );
        zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t);
        zeKernelCreate(
            module: ze_module_handle_t,
            desc: &ze_kernel_desc_t,
            out: &mut ze_kernel_handle_t,
        );
        zeKernelDestroy(kernel: ze_kernel_handle_t);
        zeKernelGetProperties(kernel: ze_kernel_handle_t, out: &mut ze_kernel_properties_t);
        zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32);
        zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: u32);
        zeKernelSetArgumentValue(
            kernel: ze_kernel_handle_t,
            index: u32,
            bytes: usize,
            value: *const c_void,
        );

        zeEventPoolCreate(
            context: ze_context_handle_t,
            desc: &ze_event_pool_desc_t,
            device_count: u32,
            devices: &mut ze_device_handle_t,
            out: &mut ze_event_pool_handle_t,
        );
        zeEventPoolDestroy(pool: ze_event_pool_handle_t);
        zeEventCreate(
            pool: ze_event_pool_handle_t,
            desc: &ze_event_desc_t,
            out: &mut ze_event_handle_t,
        );
        zeEventDestroy(event: ze_event_handle_t);
        zeEventQueryStatus(event: ze_event_handle_t);
        zeEventHostSynchronize(event: ze_event_handle_t, nanoseconds: u64);
        zeEventHostReset(event: ze_event_handle_t);

        zeCommandListCreateImmediate(
            context: ze_context_handle_t,
            device: ze_device_handle_t,
            desc: &ze_command_queue_desc_t,
            out: &mut ze_command_list_handle_t,
        );
        zeCommandListDestroy(list: ze_command_list_handle_t);
        zeCommandListAppendBarrier(
            list: ze_command_list_handle_t,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
        zeCommandListAppendMemoryCopy(
            list: ze_command_list_handle_t,
            to: *mut c_void,
            from: *const c_void,
            bytes: usize,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
        zeCommandListAppendMemoryFill(
            list: ze_command_list_handle_t,
            to: *mut c_void,
            pattern: *const c_void,
            pattern_bytes: usize,
            bytes: usize,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
        zeCommandListAppendImageCopyFromMemory(
            list: ze_command_list_handle_t,
            to: ze_image_handle_t,
            from: *const c_void,
            region: &ze_image_region_t,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
        zeCommandListAppendImageCopyToMemory(
            list: ze_command_list_handle_t,
            to: *mut c_void,
            from: ze_image_handle_t,
            region: &ze_image_region_t,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
        zeCommandListAppendLaunchKernel(
            list: ze_command_list_handle_t,
            kernel: ze_kernel_handle_t,
            groups: &ze_group_count_t,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
        zeCommandListAppendWriteGlobalTimestamp(
            list: ze_command_list_handle_t,
            to: *mut u64,
            signal: Signal,
            wait_count: u32,
            waits: Waits,
        );
    }
}

/// The event that a command signals as it ends.
pub type Signal = ze_event_handle_t;
/// The events that a command waits for. Barriers order all of spirl's work, so this is always
/// `None`.
pub type Waits = Option<std::ptr::NonNull<ze_event_handle_t>>;

pub const NO_SIGNAL: Signal = ze_event_handle_t(std::ptr::null_mut());

/// A version as the header packs it.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}

/// The text before the first zero byte.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
        .trim()
        .to_owned()
}
