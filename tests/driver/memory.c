// Allocations. As in Level Zero, freeing one does not wait for the commands that use it.
#include "driver.h"

static ze_result_t allocate_virtual(size_t bytes, void **out) {
    // The runtime's own alignment is that of its largest type, 128 bytes.
    *out = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, bytes, 0);
    return *out ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

static ze_result_t allocate_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc, size_t bytes,
                                   size_t alignment, ze_device_handle_t device, void **out) {
    if (!cl.has_unified_memory) return allocate_virtual(bytes, out);
    cl_int status;
    *out = cl.allocate_device(cl.context, cl.device, NULL, bytes, alignment, &status);
    return result(status);
}

static ze_result_t allocate_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc, size_t bytes,
                                 size_t alignment, void **out) {
    if (!cl.has_unified_memory) return allocate_virtual(bytes, out);
    cl_int status;
    *out = cl.allocate_host(cl.context, NULL, bytes, alignment, &status);
    return result(status);
}

static ze_result_t release(ze_context_handle_t context, void *pointer) {
    if (cl.has_unified_memory) return result(cl.free(cl.context, pointer));
    clSVMFree(cl.context, pointer);
    return ZE_RESULT_SUCCESS;
}

TABLE(Mem, mem) {
    table->pfnAllocDevice = allocate_device;
    table->pfnAllocHost = allocate_host;
    table->pfnFree = release;
    return ZE_RESULT_SUCCESS;
}
