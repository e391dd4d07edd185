// Modules, their build logs, and kernels.
#include "kernel.h"

static char *build_log(cl_program program) {
    size_t bytes = 0;
    if (program) clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *text = calloc(bytes + 1, 1);
    if (bytes) clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_LOG, bytes, text, NULL);
    return text;
}

// The build flags are for Intel's GPU compiler, and are dropped.
static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *desc,
                                 ze_module_handle_t *out, ze_module_build_log_handle_t *log) {
    if (desc->format != ZE_MODULE_FORMAT_IL_SPIRV || desc->pConstants) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    cl_int status;
    cl_program program = clCreateProgramWithIL(cl.context, desc->pInputModule, desc->inputSize, &status);
    if (!status) status = clBuildProgram(program, 1, &cl.device, "-cl-std=CL3.0", NULL, NULL);
    if (log) *log = (void *)build_log(program);
    if (!status) *out = (void *)program;
    else if (program) clReleaseProgram(program);
    return result(status);
}

static ze_result_t destroy_module(ze_module_handle_t module) { return result(clReleaseProgram((void *)module)); }

static ze_result_t log_text(ze_module_build_log_handle_t log, size_t *bytes, char *out) {
    if (out) snprintf(out, *bytes, "%s", (char *)log);
    else *bytes = strlen((char *)log) + 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_log(ze_module_build_log_handle_t log) {
    free(log);
    return ZE_RESULT_SUCCESS;
}

// Marks the parameters that are pointers. The runtime does not tell, so this reads the module's SPIR-V.
static void find_pointers(cl_program program, const char *name, bool *is_pointer) {
    enum { ENTRY_POINT = 15, TYPE_POINTER = 32, FUNCTION = 54, FUNCTION_PARAMETER = 55 };
    size_t bytes = 0;
    clGetProgramInfo(program, CL_PROGRAM_IL, 0, NULL, &bytes);
    uint32_t *words = malloc(bytes), entry = 0, function = 0;
    clGetProgramInfo(program, CL_PROGRAM_IL, bytes, words, NULL);
    bool *is_pointer_type = calloc(words[3], sizeof(bool));
    for (uint32_t *at = words + 5; at < words + bytes / 4; at += *at >> 16) {
        uint16_t opcode = *at;
        if (opcode == ENTRY_POINT && !strcmp((char *)(at + 3), name)) entry = at[2];
        if (opcode == TYPE_POINTER) is_pointer_type[at[1]] = true;
        if (opcode == FUNCTION) function = at[2];
        if (opcode == FUNCTION_PARAMETER && function == entry) *is_pointer++ = is_pointer_type[at[1]];
    }
    free(is_pointer_type);
    free(words);
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *desc, ze_kernel_handle_t *out) {
    cl_int status;
    cl_kernel raw = clCreateKernel((void *)module, desc->pKernelName, &status);
    cl_uint count;
    if (!status) status = clGetKernelInfo(raw, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (status) return result(status);
    *out = calloc(1, sizeof **out + count * sizeof(bool));
    (*out)->raw = raw, (*out)->parameters = count;
    find_pointers((void *)module, desc->pKernelName, (*out)->is_pointer);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_kernel(ze_kernel_handle_t kernel) {
    cl_int status = clReleaseKernel(kernel->raw);
    free(kernel);
    return result(status);
}

static ze_result_t kernel_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t *out) {
    cl_ulong local = 0, private = 0;
    cl_int status = clGetKernelWorkGroupInfo(kernel->raw, cl.device, CL_KERNEL_LOCAL_MEM_SIZE, 8, &local, NULL);
    if (!status)
        status = clGetKernelWorkGroupInfo(kernel->raw, cl.device, CL_KERNEL_PRIVATE_MEM_SIZE, 8, &private, NULL);
    out->localMemSize = local, out->privateMemSize = private, out->spillMemSize = 0;
    return result(status);
}

static ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
    kernel->group[0] = x, kernel->group[1] = y, kernel->group[2] = z;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
    // On a CPU, all shared virtual memory is in reach anyway.
    if (!cl.has_unified_memory) return ZE_RESULT_SUCCESS;
    cl_bool is_on = (flags & ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE) != 0;
    return result(
        clSetKernelExecInfo(kernel->raw, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, sizeof is_on, &is_on));
}

// Level Zero has one call for every argument, where OpenCL has another for pointers.
static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t bytes, const void *value) {
    if (index >= kernel->parameters) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    if (!kernel->is_pointer[index]) return result(clSetKernelArg(kernel->raw, index, bytes, value));
    if (bytes != sizeof(void *)) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    return result(cl.set_pointer(kernel->raw, index, *(void *const *)value));
}

TABLE(Module, module) {
    table->pfnCreate = create_module;
    table->pfnDestroy = destroy_module;
    return ZE_RESULT_SUCCESS;
}

TABLE(ModuleBuildLog, module_build_log) {
    table->pfnGetString = log_text;
    table->pfnDestroy = destroy_log;
    return ZE_RESULT_SUCCESS;
}

TABLE(Kernel, kernel) {
    table->pfnCreate = create_kernel;
    table->pfnDestroy = destroy_kernel;
    table->pfnGetProperties = kernel_properties;
    table->pfnSetGroupSize = set_group_size;
    table->pfnSetIndirectAccess = set_indirect_access;
    table->pfnSetArgumentValue = set_argument;
    return ZE_RESULT_SUCCESS;
}
