/*
 * The little of CUPTI that the tracer uses. The job's own library chooses the records' versions, so
 * only their leading fields are declared, which are the same from CUDA 11.8 on.
 * tests/tracer/check_abi.h holds all this to NVIDIA's headers.
 */
#ifndef TRACER_CUPTI_ABI_H
#define TRACER_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    ABI_SUCCESS = 0,
    ABI_MULTIPLE_SUBSCRIBERS = 39,

    ABI_KIND_MEMCPY = 1,
    ABI_KIND_MEMSET = 2,
    ABI_KIND_CONCURRENT_KERNEL = 10, /* the plain kind would run kernels one at a time */
    ABI_KIND_PEER_MEMCPY = 22,

    ABI_COPY_HOST_TO_DEVICE = 1,
    ABI_COPY_DEVICE_TO_HOST = 2,
    ABI_COPY_HOST_TO_ARRAY = 3,
    ABI_COPY_ARRAY_TO_HOST = 4,
    ABI_COPY_HOST_TO_HOST = 9,
    ABI_COPY_PEER_TO_PEER = 10,

    ABI_FLUSH_FORCED = 1,

    ABI_DOMAIN_DRIVER = 1,
    ABI_CU_CTX_SYNCHRONIZE = 17,
    ABI_CU_EVENT_SYNCHRONIZE = 121,
    ABI_CU_STREAM_SYNCHRONIZE = 126,
    ABI_CU_GRAPH_LAUNCH = 514,
    ABI_CU_GRAPH_LAUNCH_PER_THREAD = 515,
    ABI_DOMAIN_RUNTIME = 2,
    ABI_CUDA_STREAM_SYNCHRONIZE = 131,
    ABI_CUDA_EVENT_SYNCHRONIZE = 137,
    ABI_CUDA_DEVICE_SYNCHRONIZE = 165,
    ABI_DOMAIN_RESOURCE = 3,
    ABI_GRAPH_CREATED = 9,
    ABI_GRAPH_INSTANTIATED = 18,
    ABI_SITE_EXIT = 1,

    ABI_VERSION_11_8 = 18,
    ABI_VERSION_12_6 = 24,

    ABI_ATTRIBUTE_SMS = 16,
};

struct abi_kernel {
    uint32_t kind;
    uint8_t unused_1[12];
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3];
    uint8_t unused_2[28];
    const char *name;
};

/* A memcpy, a peer's memcpy or a memset. The last has no direction. */
struct abi_transfer {
    uint32_t kind;
    uint8_t direction;
    uint8_t unused[3];
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
};

struct abi_callback_data {
    uint32_t site;
};

typedef void abi_callback(void *context, uint32_t domain, uint32_t call, const void *data);
typedef void abi_buffer_request(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void abi_buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used);

#endif
