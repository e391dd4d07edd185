// Immediate command lists and events. A list runs its commands in any order that its barriers allow, as on a GPU, so a
// missing barrier can give wrong results here too.
#include "image.h"
#include "kernel.h"

#include <pthread.h>
#include <time.h>

struct _ze_event_handle_t {
    cl_event raw; // Null until a barrier is to signal it.
};

// Queues are reused and never released: the runtime deadlocks when one of its workers drops the last hold on one.
static struct spare {
    cl_command_queue queue;
    struct spare *next;
} *spares;
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_queue_desc_t *desc, ze_command_list_handle_t *out) {
    if (desc->flags || desc->mode != ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    pthread_mutex_lock(&spares_lock);
    struct spare *spare = spares;
    if (spare) spares = spare->next;
    pthread_mutex_unlock(&spares_lock);
    if (spare) {
        *out = (void *)spare->queue;
        free(spare);
        return ZE_RESULT_SUCCESS;
    }
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_int status;
    *out = (void *)clCreateCommandQueueWithProperties(cl.context, cl.device, properties, &status);
    return result(status);
}

static ze_result_t destroy_list(ze_command_list_handle_t list) {
    struct spare *spare = malloc(sizeof *spare);
    pthread_mutex_lock(&spares_lock);
    *spare = (struct spare){(void *)list, spares};
    spares = spare;
    pthread_mutex_unlock(&spares_lock);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t started(ze_command_list_handle_t list, cl_int status) {
    return result(status ? status : clFlush((void *)list));
}

static ze_result_t barrier(ze_command_list_handle_t list, EVENTS) {
    if (wait_count) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    // On a GPU, an event that was not reset would let its next waiter through at once.
    if (signal && signal->raw) return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    return started(list, clEnqueueBarrierWithWaitList((void *)list, 0, NULL, signal ? &signal->raw : NULL));
}

static ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t bytes, EVENTS) {
    REFUSE_EVENTS;
    return started(list, cl.copy((void *)list, CL_FALSE, to, from, bytes, 0, NULL, NULL));
}

static ze_result_t fill(ze_command_list_handle_t list, void *to, const void *pattern, size_t pattern_bytes,
                        size_t bytes, EVENTS) {
    REFUSE_EVENTS;
    return started(list, cl.fill((void *)list, to, pattern, pattern_bytes, bytes, 0, NULL, NULL));
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, const ze_group_count_t *count,
                          EVENTS) {
    REFUSE_EVENTS;
    const size_t *group = kernel->group;
    size_t all[] = {group[0] * count->groupCountX, group[1] * count->groupCountY, group[2] * count->groupCountZ};
    return started(list, clEnqueueNDRangeKernel((void *)list, kernel->raw, 3, NULL, all, group, 0, NULL, NULL));
}

static void read_clock(void *argument) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    **(uint64_t **)argument = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static ze_result_t timestamp(ze_command_list_handle_t list, uint64_t *to, EVENTS) {
    REFUSE_EVENTS;
    if (!cl.has_native_kernels) {
        cl_int status = clFinish((void *)list);
        read_clock(&to);
        return result(status);
    }
    return started(list, clEnqueueNativeKernel((void *)list, read_clock, &to, sizeof to, 0, NULL, NULL, 0, NULL, NULL));
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t *desc, uint32_t device_count,
                               ze_device_handle_t *devices, ze_event_pool_handle_t *out) {
    return (*out = malloc(1)) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static ze_result_t destroy_pool(ze_event_pool_handle_t pool) {
    free(pool);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t *desc, ze_event_handle_t *out) {
    return (*out = calloc(1, sizeof **out)) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static ze_result_t query(ze_event_handle_t event) {
    cl_int state = CL_QUEUED;
    if (event->raw) clGetEventInfo(event->raw, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return state == CL_COMPLETE ? ZE_RESULT_SUCCESS : state < 0 ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_NOT_READY;
}

static ze_result_t await(ze_event_handle_t event, uint64_t timeout) {
    if (!event->raw || timeout != UINT64_MAX) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    return clWaitForEvents(1, &event->raw) ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

static ze_result_t reset(ze_event_handle_t event) {
    if (!event->raw) return ZE_RESULT_SUCCESS;
    if (query(event) == ZE_RESULT_NOT_READY) return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    cl_int status = clReleaseEvent(event->raw);
    event->raw = NULL;
    return result(status);
}

static ze_result_t destroy_event(ze_event_handle_t event) {
    ze_result_t outcome = reset(event);
    free(event);
    return outcome;
}

TABLE(CommandList, command_list) {
    table->pfnCreateImmediate = create_list;
    table->pfnDestroy = destroy_list;
    table->pfnAppendBarrier = barrier;
    table->pfnAppendMemoryCopy = copy;
    table->pfnAppendMemoryFill = fill;
    table->pfnAppendImageCopyFromMemory = copy_to_image;
    table->pfnAppendImageCopyToMemory = copy_from_image;
    table->pfnAppendLaunchKernel = launch;
    table->pfnAppendWriteGlobalTimestamp = timestamp;
    return ZE_RESULT_SUCCESS;
}

// The loader demands this table, though immediate lists need no queue.
TABLE(CommandQueue, command_queue) { return ZE_RESULT_SUCCESS; }

TABLE(EventPool, event_pool) {
    table->pfnCreate = create_pool;
    table->pfnDestroy = destroy_pool;
    return ZE_RESULT_SUCCESS;
}

TABLE(Event, event) {
    table->pfnCreate = create_event;
    table->pfnDestroy = destroy_event;
    table->pfnQueryStatus = query;
    table->pfnHostSynchronize = await;
    table->pfnHostReset = reset;
    return ZE_RESULT_SUCCESS;
}
