// Images, in the formats that spirl has. A handle is OpenCL's own, so that it can be a kernel's argument as it is.
#include "image.h"

static bool convert_format(ze_image_format_t from, cl_image_format *to) {
    int bits;
    switch (from.layout) {
    case ZE_IMAGE_FORMAT_LAYOUT_8: bits = 8, to->image_channel_order = CL_R; break;
    case ZE_IMAGE_FORMAT_LAYOUT_16: bits = 16, to->image_channel_order = CL_R; break;
    case ZE_IMAGE_FORMAT_LAYOUT_32: bits = 32, to->image_channel_order = CL_R; break;
    case ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8: bits = 8, to->image_channel_order = CL_RGBA; break;
    case ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16: bits = 16, to->image_channel_order = CL_RGBA; break;
    case ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32: bits = 32, to->image_channel_order = CL_RGBA; break;
    default: return false;
    }
    if (from.type == ZE_IMAGE_FORMAT_TYPE_UNORM && bits == 8) to->image_channel_data_type = CL_UNORM_INT8;
    else if (from.type == ZE_IMAGE_FORMAT_TYPE_FLOAT && bits == 16) to->image_channel_data_type = CL_HALF_FLOAT;
    else if (from.type == ZE_IMAGE_FORMAT_TYPE_FLOAT && bits == 32) to->image_channel_data_type = CL_FLOAT;
    else if (from.type == ZE_IMAGE_FORMAT_TYPE_UINT && bits == 32) to->image_channel_data_type = CL_UNSIGNED_INT32;
    else if (from.type == ZE_IMAGE_FORMAT_TYPE_SINT && bits == 32) to->image_channel_data_type = CL_SIGNED_INT32;
    else return false;

    // OpenCL has no swizzles, so only the one that its order implies will do.
    if (from.x != ZE_IMAGE_FORMAT_SWIZZLE_R) return false;
    if (to->image_channel_order == CL_R)
        return from.y == ZE_IMAGE_FORMAT_SWIZZLE_0 && from.z == from.y && from.w == ZE_IMAGE_FORMAT_SWIZZLE_1;
    return from.y == ZE_IMAGE_FORMAT_SWIZZLE_G && from.z == ZE_IMAGE_FORMAT_SWIZZLE_B &&
           from.w == ZE_IMAGE_FORMAT_SWIZZLE_A;
}

static ze_result_t create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t *desc,
                                ze_image_handle_t *out) {
    static const cl_mem_object_type types[] = {
        [ZE_IMAGE_TYPE_1D] = CL_MEM_OBJECT_IMAGE1D, [ZE_IMAGE_TYPE_1DARRAY] = CL_MEM_OBJECT_IMAGE1D_ARRAY,
        [ZE_IMAGE_TYPE_2D] = CL_MEM_OBJECT_IMAGE2D, [ZE_IMAGE_TYPE_2DARRAY] = CL_MEM_OBJECT_IMAGE2D_ARRAY,
        [ZE_IMAGE_TYPE_3D] = CL_MEM_OBJECT_IMAGE3D,
    };
    if (desc->pNext || desc->miplevels || desc->type > ZE_IMAGE_TYPE_3D) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    cl_image_format format;
    if (!convert_format(desc->format, &format)) return ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
    cl_image_desc shape = {types[desc->type], desc->width, desc->height, desc->depth, desc->arraylevels};
    cl_mem_flags flags = desc->flags & ZE_IMAGE_FLAG_KERNEL_WRITE ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    cl_int status;
    *out = (void *)clCreateImage(cl.context, flags, &format, &shape, NULL, &status);
    return result(status);
}

static ze_result_t destroy_image(ze_image_handle_t image) { return result(clReleaseMemObject((void *)image)); }

#define BOX(region) \
    (size_t[]){region->originX, region->originY, region->originZ}, (size_t[]){region->width, region->height, region->depth}

ze_result_t copy_to_image(ze_command_list_handle_t list, ze_image_handle_t image, const void *from,
                          const ze_image_region_t *region, EVENTS) {
    REFUSE_EVENTS;
    cl_int status = clEnqueueWriteImage((void *)list, (void *)image, CL_FALSE, BOX(region), 0, 0, from, 0, NULL, NULL);
    return result(status ? status : clFlush((void *)list));
}

ze_result_t copy_from_image(ze_command_list_handle_t list, void *to, ze_image_handle_t image,
                            const ze_image_region_t *region, EVENTS) {
    REFUSE_EVENTS;
    cl_int status = clEnqueueReadImage((void *)list, (void *)image, CL_FALSE, BOX(region), 0, 0, to, 0, NULL, NULL);
    return result(status ? status : clFlush((void *)list));
}

TABLE(Image, image) {
    table->pfnCreate = create_image;
    table->pfnDestroy = destroy_image;
    return ZE_RESULT_SUCCESS;
}
