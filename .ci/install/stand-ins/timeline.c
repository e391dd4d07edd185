// Timeline semaphores for a kernel driver that executes nothing. These take the place of libdrm's functions.
//
// Mesa's stand-ins keep no value for a timeline, and spirl takes what it then reads for a lost device. Here a timeline
// has reached the highest point that anyone has waited for.
#include <stdatomic.h>
#include <stdint.h>

// Far more than are alive at once, so handles may share a slot.
#define SLOTS (1 << 16)

static uint64_t reached[SLOTS];

int drmSyncobjCreate(int fd, uint32_t flags, uint32_t *handle) {
    static _Atomic uint32_t next = 1;
    *handle = next++;
    reached[*handle % SLOTS] = 0;
    return 0;
}

int drmSyncobjTimelineWait(int fd, uint32_t *handles, uint64_t *points, unsigned count, int64_t timeout, unsigned flags,
                           uint32_t *first_signalled) {
    for (unsigned i = 0; i < count; i++) {
        uint64_t *point = &reached[handles[i] % SLOTS];
        if (*point < points[i]) *point = points[i];
    }
    if (first_signalled) *first_signalled = 0;
    return 0;
}

int drmSyncobjQuery2(int fd, uint32_t *handles, uint64_t *points, uint32_t count, uint32_t flags) {
    for (unsigned i = 0; i < count; i++) points[i] = reached[handles[i] % SLOTS];
    return 0;
}

int drmSyncobjQuery(int fd, uint32_t *handles, uint64_t *points, uint32_t count) {
    return drmSyncobjQuery2(fd, handles, points, count, 0);
}
