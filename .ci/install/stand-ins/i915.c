// A stand-in for Linux's i915 driver, enough for Mesa's ANV to open a device and compile. It executes nothing. Debian
// packages such stand-ins for the other vendors, and none for Intel.
//
// STAND_IN_DEVICE_ID is the chip's PCI id, in hexadecimal. The topology, the memory and the single queue are made up.
// The limits, the matrices and the compiler are ANV's own for that chip.
#define _GNU_SOURCE
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

#define ADDRESS_SPACE (1ull << 48)
#define MEMORY_BYTES (8ull << 30)
#define PAGE_BYTES (1ull << 16)
#define MOST_HANDLES (1 << 20)
// libdrm's copy of the header lacks this one.
#define PARAM_PXP_STATUS 58

// The render node is one sparse file in memory, and each buffer is a range of it.
static char path[32];
static struct stat node;
static _Atomic uint64_t node_used;
static uint64_t offsets[MOST_HANDLES];
static _Atomic unsigned next_handle = 1;

static char *nodes[DRM_NODE_MAX] = {path, path, path};
static drmPciBusInfo bus = {.dev = 2};
static drmPciDeviceInfo pci = {.vendor_id = 0x8086, .revision_id = 8};
static drmDevice device = {
    .nodes = nodes,
    .available_nodes = 1 << DRM_NODE_RENDER,
    .bustype = DRM_BUS_PCI,
    .businfo.pci = &bus,
    .deviceinfo.pci = &pci,
};
static drmVersion version = {.version_major = 1, .version_minor = 6, .name_len = 4, .name = "i915"};

__attribute__((constructor)) static void start(void) {
    const char *id = getenv("STAND_IN_DEVICE_ID");
    int fd = memfd_create("i915", MFD_CLOEXEC);
    if (!id || ftruncate(fd, 1ll << 44) || fstat(fd, &node)) abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    pci.device_id = strtol(id, NULL, 16);
}

// The Arc A and B series have memory of their own.
static bool is_discrete(void) {
    int family = pci.device_id >> 8;
    return family == 0x56 || family == 0xe2;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr all[], int most) {
    if (all && most) *all = &device;
    return 1;
}

int drmGetDevice2(int fd, uint32_t flags, drmDevicePtr *one) {
    *one = &device;
    return 0;
}

drmVersionPtr drmGetVersion(int fd) { return &version; }
void drmFreeDevices(drmDevicePtr all[], int count) {}
void drmFreeDevice(drmDevicePtr *one) {}
void drmFreeVersion(drmVersionPtr one) {}

static void query(struct drm_i915_query_item *item) {
    union {
        struct drm_i915_query_topology_info topology;
        struct drm_i915_query_engine_info engines;
        struct drm_i915_query_memory_regions memory;
        char bytes[512];
    } answer = {.bytes = {0}};
    switch (item->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
        answer.topology = (struct drm_i915_query_topology_info){
            .max_slices = 1,
            .max_subslices = 4,
            .max_eus_per_subslice = 16,
            .subslice_offset = 1,
            .subslice_stride = 1,
            .eu_offset = 2,
            .eu_stride = 2,
        };
        // Masks of the slices, the subslices and the units. All are present.
        memcpy(answer.topology.data, "\x01\x0f\xff\xff\xff\xff\xff\xff\xff\xff", 10);
        break;
    case DRM_I915_QUERY_ENGINE_INFO:
        // One render engine, whose class and instance are zero.
        answer.engines.num_engines = 1;
        break;
    case DRM_I915_QUERY_MEMORY_REGIONS:
        answer.memory.num_regions = is_discrete() ? 2 : 1;
        for (unsigned i = 0; i < answer.memory.num_regions; i++) {
            answer.memory.regions[i] = (struct drm_i915_memory_region_info){
                .region.memory_class = i,
                .probed_size = MEMORY_BYTES,
                .unallocated_size = MEMORY_BYTES,
                .probed_cpu_visible_size = MEMORY_BYTES,
                .unallocated_cpu_visible_size = MEMORY_BYTES,
            };
        }
        break;
    default:
        item->length = -EINVAL;
        return;
    }
    // A length of zero asks only for the length.
    if (item->length) memcpy((void *)item->data_ptr, &answer, sizeof answer);
    item->length = sizeof answer;
}

static int unsupported(void) {
    errno = ENODEV;
    return -1;
}

static int get_parameter(struct drm_i915_getparam *request) {
    switch (request->param) {
    case I915_PARAM_CHIPSET_ID: *request->value = pci.device_id; break;
    case I915_PARAM_REVISION: *request->value = pci.revision_id; break;
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: *request->value = 19200000; break;
    case I915_PARAM_MMAP_GTT_VERSION: *request->value = 4; break;
    case I915_PARAM_PERF_REVISION:
    case PARAM_PXP_STATUS: return unsupported();
    // The rest ask whether the kernel has some feature.
    default: *request->value = 1;
    }
    return 0;
}

static void create_buffer(struct drm_i915_gem_create *request) {
    request->handle = next_handle++;
    if (request->handle >= MOST_HANDLES) abort();
    uint64_t pages = (request->size + PAGE_BYTES - 1) / PAGE_BYTES;
    offsets[request->handle] = atomic_fetch_add(&node_used, pages * PAGE_BYTES);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    struct stat file;
    if (fstat(fd, &file) || file.st_ino != node.st_ino || file.st_dev != node.st_dev)
        return syscall(SYS_ioctl, fd, request, argument);

#define AS(type) ((struct type *)argument)
    // A request that is not named here succeeds and does nothing.
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_GET_CAP): AS(drm_get_cap)->value = 1; break;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE): AS(drm_syncobj_create)->handle = next_handle++; break;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD): AS(drm_syncobj_handle)->fd = dup(fd); break;
    case _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD): return unsupported();
    case _IOC_NR(DRM_IOCTL_I915_GETPARAM): return get_parameter(argument);
    case _IOC_NR(DRM_IOCTL_I915_QUERY):
        for (unsigned i = 0; i < AS(drm_i915_query)->num_items; i++)
            query((struct drm_i915_query_item *)AS(drm_i915_query)->items_ptr + i);
        break;
    // The two structures start alike.
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT): create_buffer(argument); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET):
        AS(drm_i915_gem_mmap_offset)->offset = offsets[AS(drm_i915_gem_mmap_offset)->handle];
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_CREATE): AS(drm_i915_gem_context_create)->ctx_id = next_handle++; break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_VM_CREATE): AS(drm_i915_gem_vm_control)->vm_id = next_handle++; break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM): {
        struct drm_i915_gem_context_param *parameter = argument;
        parameter->value = parameter->param == I915_CONTEXT_PARAM_GTT_SIZE ? ADDRESS_SPACE : 0;
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_GET_APERTURE): AS(drm_i915_gem_get_aperture)->aper_size = ADDRESS_SPACE; break;
    }
    return 0;
}
