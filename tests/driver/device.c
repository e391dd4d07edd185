// The driver and its device, whose properties are the OpenCL runtime's own.
#include "driver.h"

#include <pthread.h>

struct runtime cl;

ze_result_t result(cl_int status) {
    switch (status) {
    case CL_SUCCESS: return ZE_RESULT_SUCCESS;
    case CL_OUT_OF_HOST_MEMORY: return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    case CL_OUT_OF_RESOURCES:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    case CL_BUILD_PROGRAM_FAILURE: return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    case CL_INVALID_BUFFER_SIZE: return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    case CL_INVALID_KERNEL_NAME: return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    case CL_INVALID_ARG_INDEX: return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    case CL_INVALID_ARG_SIZE: return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    case CL_INVALID_WORK_GROUP_SIZE: return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    }
    fprintf(stderr, "the test driver got OpenCL error %d\n", status);
    return ZE_RESULT_ERROR_UNKNOWN;
}

// A property of up to 8 bytes, or zero if the runtime does not know it.
static uint64_t number(cl_device_info name) {
    uint64_t value = 0;
    clGetDeviceInfo(cl.device, name, sizeof value, &value, NULL);
    return value;
}

static bool has(const char *extension) {
    cl_name_version all[256];
    size_t bytes = 0;
    clGetDeviceInfo(cl.device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof all, all, &bytes);
    for (size_t i = 0; i < bytes / sizeof *all; i++)
        if (!strcmp(all[i].name, extension)) return true;
    return false;
}

static void start(void) {
    cl_platform_id platform;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &cl.device, NULL))
        return;
    cl.has_unified_memory = has("cl_intel_unified_shared_memory");
    if (cl.has_unified_memory) {
#define FIND(field, name) if (!(cl.field = clGetExtensionFunctionAddressForPlatform(platform, name))) return
        FIND(allocate_device, "clDeviceMemAllocINTEL");
        FIND(allocate_host, "clHostMemAllocINTEL");
        FIND(free, "clMemFreeINTEL");
        FIND(set_pointer, "clSetKernelArgMemPointerINTEL");
        FIND(fill, "clEnqueueMemFillINTEL");
        FIND(copy, "clEnqueueMemcpyINTEL");
    } else {
        cl.set_pointer = clSetKernelArgSVMPointer, cl.fill = clEnqueueSVMMemFill, cl.copy = clEnqueueSVMMemcpy;
    }
    cl.has_native_kernels = number(CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL;
    cl.context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);
}

static ze_result_t init(ze_init_flags_t flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return cl.context ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

// Answers a query for a list that has one item, and says whether there is room for it.
static bool one(uint32_t *count, const void *items) {
    bool room = *count && items;
    *count = 1;
    return room;
}

static ze_result_t drivers(uint32_t *count, ze_driver_handle_t *out) {
    if (one(count, out)) *out = (void *)&cl;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t devices(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *out) {
    if (one(count, out)) *out = (void *)cl.device;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t api_version(ze_driver_handle_t driver, ze_api_version_t *out) {
    *out = ZE_API_VERSION_1_4;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_properties(ze_driver_handle_t driver, ze_driver_properties_t *out) {
    out->driverVersion = 1;
    return ZE_RESULT_SUCCESS;
}

// Those of Level Zero that match one of the runtime's, and the runtime's list of SPIR-V extensions as it stands.
static ze_result_t extensions(ze_driver_handle_t driver, uint32_t *count, ze_driver_extension_properties_t *out) {
    const char *names[128];
    size_t bytes = 0;
    clGetDeviceInfo(cl.device, 0x12BA /* CL_DEVICE_SPIRV_EXTENSIONS_KHR */, 120 * sizeof *names, names, &bytes);
    uint32_t known = bytes / sizeof *names;
    if (has("cl_ext_float_atomics")) names[known++] = "ZE_extension_float_atomics";
    if (has("cl_intel_bfloat16") || has("cl_intel_bfloat16_conversions"))
        names[known++] = "ZE_extension_bfloat16_conversions";
    if (has("cl_khr_subgroup_non_uniform_vote") && has("cl_khr_subgroup_non_uniform_arithmetic") &&
        has("cl_khr_subgroup_ballot") && has("cl_khr_subgroup_shuffle") && has("cl_khr_subgroup_shuffle_relative") &&
        has("cl_khr_subgroup_clustered_reduce"))
        names[known++] = "ZE_extension_subgroups";

    if (!*count || *count > known) *count = known;
    for (uint32_t i = 0; out && i < *count; i++) {
        snprintf(out[i].name, sizeof out[i].name, "%s", names[i]);
        out[i].version = ZE_MAKE_VERSION(1, 0);
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t properties(ze_device_handle_t device, ze_device_properties_t *out) {
    out->type = ZE_DEVICE_TYPE_CPU;
    out->vendorId = number(CL_DEVICE_VENDOR_ID);
    out->deviceId = number(CL_DEVICE_ID_INTEL);
    out->maxMemAllocSize = number(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    // The clock counts nanoseconds. The newer tag asks for ticks in a second, and the older for the length of one.
    out->timerResolution = out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? 1000000000 : 1;
    out->timestampValidBits = 64;
    return result(clGetDeviceInfo(cl.device, CL_DEVICE_NAME, sizeof out->name, out->name, NULL));
}

static ze_result_t compute_properties(ze_device_handle_t device, ze_device_compute_properties_t *out) {
    size_t extent[3], widths[ZE_SUBGROUPSIZE_COUNT], bytes;
    cl_int status = clGetDeviceInfo(cl.device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof extent, extent, NULL);
    if (status) return result(status);
    // A runtime that cannot be told a width has just the one that it prefers.
    if (clGetDeviceInfo(cl.device, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizeof widths, widths, &bytes))
        widths[0] = number(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE), bytes = sizeof *widths;
    out->maxTotalGroupSize = number(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    out->maxGroupSizeX = extent[0], out->maxGroupSizeY = extent[1], out->maxGroupSizeZ = extent[2];
    out->maxGroupCountX = out->maxGroupCountY = out->maxGroupCountZ = UINT32_MAX;
    out->maxSharedLocalMemory = number(CL_DEVICE_LOCAL_MEM_SIZE);
    out->numSubGroupSizes = bytes / sizeof *widths;
    for (uint32_t i = 0; i < out->numSubGroupSizes; i++) out->subGroupSizes[i] = widths[i];
    return ZE_RESULT_SUCCESS;
}

// The two interfaces give the bits of float flags, and of float atomics, the same meanings as far as spirl reads them.
static ze_result_t module_properties(ze_device_handle_t device, ze_device_module_properties_t *out) {
    cl_name_version languages[16];
    size_t bytes = 0;
    clGetDeviceInfo(cl.device, CL_DEVICE_ILS_WITH_VERSION, sizeof languages, languages, &bytes);
    out->spirvVersionSupported = 0;
    for (size_t i = 0; i < bytes / sizeof *languages; i++) {
        cl_version listed = languages[i].version;
        uint32_t version = ZE_MAKE_VERSION(CL_VERSION_MAJOR(listed), CL_VERSION_MINOR(listed));
        if (version > out->spirvVersionSupported) out->spirvVersionSupported = version;
    }
    out->flags = (has("cl_khr_fp16") ? ZE_DEVICE_MODULE_FLAG_FP16 : 0) |
                 (has("cl_khr_fp64") ? ZE_DEVICE_MODULE_FLAG_FP64 : 0) |
                 (has("cl_khr_int64_extended_atomics") ? ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS : 0) |
                 (has("cl_khr_integer_dot_product") ? ZE_DEVICE_MODULE_FLAG_DP4A : 0);
    out->fp16flags = number(CL_DEVICE_HALF_FP_CONFIG) & 0x3f;
    out->fp32flags = number(CL_DEVICE_SINGLE_FP_CONFIG) & 0x3f;
    out->fp64flags = number(CL_DEVICE_DOUBLE_FP_CONFIG) & 0x3f;
    out->maxArgumentsSize = number(CL_DEVICE_MAX_PARAMETER_SIZE);
    ze_float_atomic_ext_properties_t *atomics = out->pNext;
    if (atomics && atomics->stype == ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES) {
        atomics->fp16Flags = number(CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT);
        atomics->fp32Flags = number(CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT);
        atomics->fp64Flags = number(CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT);
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t memory_properties(ze_device_handle_t device, uint32_t *count, ze_device_memory_properties_t *out) {
    if (one(count, out)) out->totalSize = number(CL_DEVICE_GLOBAL_MEM_SIZE);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t image_properties(ze_device_handle_t device, ze_device_image_properties_t *out) {
    out->maxImageDims1D = out->maxImageDims2D = number(CL_DEVICE_IMAGE2D_MAX_WIDTH);
    out->maxImageDims3D = number(CL_DEVICE_IMAGE3D_MAX_WIDTH);
    out->maxImageArraySlices = number(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
    out->maxSamplers = number(CL_DEVICE_MAX_SAMPLERS);
    out->maxReadImageArgs = number(CL_DEVICE_MAX_READ_IMAGE_ARGS);
    out->maxWriteImageArgs = number(CL_DEVICE_MAX_WRITE_IMAGE_ARGS);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_groups(ze_device_handle_t device, uint32_t *count, ze_command_queue_group_properties_t *out) {
    if (one(count, out)) {
        out->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        out->maxMemoryFillPatternSize = 128;
        out->numQueues = 1;
    }
    return ZE_RESULT_SUCCESS;
}

// OpenCL's contexts are slow to make, so all share one.
static ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t *desc, ze_context_handle_t *out) {
    return (*out = malloc(1)) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static ze_result_t destroy_context(ze_context_handle_t context) {
    free(context);
    return ZE_RESULT_SUCCESS;
}

TABLE(Global, global) {
    table->pfnInit = init;
    return ZE_RESULT_SUCCESS;
}

TABLE(Driver, driver) {
    table->pfnGet = drivers;
    table->pfnGetApiVersion = api_version;
    table->pfnGetProperties = driver_properties;
    table->pfnGetExtensionProperties = extensions;
    return ZE_RESULT_SUCCESS;
}

TABLE(Device, device) {
    table->pfnGet = devices;
    table->pfnGetProperties = properties;
    table->pfnGetComputeProperties = compute_properties;
    table->pfnGetModuleProperties = module_properties;
    table->pfnGetMemoryProperties = memory_properties;
    table->pfnGetImageProperties = image_properties;
    table->pfnGetCommandQueueGroupProperties = queue_groups;
    return ZE_RESULT_SUCCESS;
}

TABLE(Context, context) {
    table->pfnCreate = create_context;
    table->pfnDestroy = destroy_context;
    return ZE_RESULT_SUCCESS;
}
