// A Level Zero driver for tests, whose work is done by an OpenCL runtime for CPUs: Intel's, or Mesa's rusticl.
// `.ci/drivers` builds it, and the real loader loads it. It has only the calls that spirl makes.
//
// Most handles are OpenCL's own: a command list is a queue, and a module is a program. Each file ends with the
// functions that hand the loader its tables.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <level_zero/ze_ddi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The one device, and the calls for unified shared memory, which the ICD loader does not export.
extern struct runtime {
    cl_device_id device;
    cl_context context;
    // Without it, the standard shared virtual memory stands in, and the first three calls are null.
    bool has_unified_memory;
    bool has_native_kernels;
    clDeviceMemAllocINTEL_fn allocate_device;
    clHostMemAllocINTEL_fn allocate_host;
    clMemFreeINTEL_fn free;
    clSetKernelArgMemPointerINTEL_fn set_pointer;
    clEnqueueMemFillINTEL_fn fill;
    clEnqueueMemcpyINTEL_fn copy;
} cl;

// What an OpenCL status means in Level Zero.
ze_result_t result(cl_int status);

// Only barriers take events. Any other command that is given one is refused, so that no wait is dropped silently.
#define EVENTS ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits
#define REFUSE_EVENTS if (signal || wait_count) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE

#define TABLE(Name, name) \
    ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version, ze_##name##_dditable_t *table)
