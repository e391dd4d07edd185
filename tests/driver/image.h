// The commands on images, for the table of command lists.
#pragma once

#include "driver.h"

ze_result_t copy_to_image(ze_command_list_handle_t list, ze_image_handle_t image, const void *from,
                          const ze_image_region_t *region, EVENTS);
ze_result_t copy_from_image(ze_command_list_handle_t list, void *to, ze_image_handle_t image,
                            const ze_image_region_t *region, EVENTS);
