// A kernel, which module.c makes and commands.c launches.
#pragma once

#include "driver.h"

struct _ze_kernel_handle_t {
    cl_kernel raw;
    size_t group[3];
    uint32_t parameters;
    bool is_pointer[];
};
