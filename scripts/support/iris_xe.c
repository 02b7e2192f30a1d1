// Preloaded, this makes Mesa's Intel driver see an Iris Xe, since Debian has no drm-shim for Intel.
// A file in memory stands for the device, and the driver's questions get a Tiger Lake's answers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#define NODE "/iris-xe"
#define DEVICE_ID 0x9a49
enum { SUBSLICES = 6, UNITS = 16 };

static drmDevice iris = {
    .nodes = (char *[DRM_NODE_MAX]){[DRM_NODE_RENDER] = NODE},
    .available_nodes = 1 << DRM_NODE_RENDER,
    .bustype = DRM_BUS_PCI,
    .businfo.pci = &(drmPciBusInfo){.dev = 2},
    .deviceinfo.pci = &(drmPciDeviceInfo){.vendor_id = 0x8086, .device_id = DEVICE_ID},
};

int drmGetDevice2(int file, uint32_t flags, drmDevicePtr *device) { *device = &iris; return 0; }
int drmGetDevices2(uint32_t flags, drmDevicePtr all[], int room) { if (all) *all = &iris; return 1; }
void drmFreeDevice(drmDevicePtr *device) {}
void drmFreeDevices(drmDevicePtr all[], int count) {}

int open64(const char *path, int flags, int mode) {
    typeof(open64) *real = dlsym(RTLD_NEXT, "open64");
    if (strcmp(path, NODE) != 0) return real(path, flags, mode);
    int file = memfd_create("iris-xe", 0);
    return ftruncate(file, 1L << 44) == 0 ? file : -1;
}

int __open64_2(const char *path, int flags) { return open64(path, flags, 0); }

// The driver asks twice: for the length, and then for the bytes.
static void answer(struct drm_i915_query_item *item) {
    struct { struct drm_i915_query_topology_info head; uint8_t masks[2 + 2 * SUBSLICES]; } topology = {
        {.max_slices = 1, .max_subslices = SUBSLICES, .max_eus_per_subslice = UNITS,
         .subslice_offset = 1, .subslice_stride = 1, .eu_offset = 2, .eu_stride = 2},
        {1, (1 << SUBSLICES) - 1, [2 ... 1 + 2 * SUBSLICES] = 0xff}};
    struct { struct drm_i915_query_engine_info head; struct drm_i915_engine_info render; } engines = {{.num_engines = 1}};
    struct { struct drm_i915_query_memory_regions head; struct drm_i915_memory_region_info system; } memory = {
        {.num_regions = 1}, {.probed_size = 16L << 30, .unallocated_size = 16L << 30}};
    struct { const void *bytes; int length; } reply = {0, -EINVAL};
    switch (item->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO: reply = (typeof(reply)){&topology, sizeof topology}; break;
    case DRM_I915_QUERY_ENGINE_INFO: reply = (typeof(reply)){&engines, sizeof engines}; break;
    case DRM_I915_QUERY_MEMORY_REGIONS: reply = (typeof(reply)){&memory, sizeof memory}; break;
    }
    if (reply.bytes && item->length > 0) memcpy((void *)item->data_ptr, reply.bytes, reply.length);
    item->length = reply.length;
}

static int parameter(int which) {
    switch (which) {
    case I915_PARAM_CHIPSET_ID: return DEVICE_ID;
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: return 19200000;
    case I915_PARAM_MMAP_GTT_VERSION: return 4;
    default: return 1;
    }
}

int ioctl(int file, unsigned long request, ...) {
    static uint32_t last_handle;
    va_list rest;
    va_start(rest, request);
    union {
        drm_version_t version;
        struct drm_get_cap capability;
        uint32_t handle;
        struct drm_i915_gem_create buffer;
        struct drm_i915_gem_mmap_offset mapping;
        struct drm_i915_gem_get_aperture aperture;
        struct drm_i915_gem_context_param context;
        drm_i915_getparam_t parameter;
        struct drm_i915_query query;
    } *it = va_arg(rest, void *);
    va_end(rest);
    typeof(ioctl) *real = dlsym(RTLD_NEXT, "ioctl");
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE) return real(file, request, it);
#define CALL(name) case _IOC_NR(DRM_IOCTL_##name)
    switch (_IOC_NR(request)) {
    CALL(VERSION):
        if (it->version.name) strcpy(it->version.name, "i915");
        it->version.name_len = strlen("i915");
        it->version.date_len = it->version.desc_len = 1;
        break;
    CALL(GET_CAP): it->capability.value = 1; break;
    CALL(SYNCOBJ_CREATE): CALL(I915_GEM_CONTEXT_CREATE): it->handle = ++last_handle; break;
    CALL(I915_GEM_CREATE): CALL(I915_GEM_CREATE_EXT): it->buffer.handle = ++last_handle; break;
    CALL(I915_GEM_MMAP_OFFSET): it->mapping.offset = (uint64_t)it->mapping.handle << 31; break;
    CALL(I915_GEM_GET_APERTURE): it->aperture.aper_size = 4L << 30; break;
    CALL(I915_GEM_CONTEXT_GETPARAM):
        it->context.value = it->context.param == I915_CONTEXT_PARAM_GTT_SIZE ? 1L << 48 : 0;
        break;
    CALL(I915_GETPARAM): *it->parameter.value = parameter(it->parameter.param); break;
    CALL(I915_QUERY):
        for (uint32_t at = 0; at < it->query.num_items; at++) answer((struct drm_i915_query_item *)it->query.items_ptr + at);
        break;
    }
    return 0;
}
