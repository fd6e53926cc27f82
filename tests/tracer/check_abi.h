/* Compiles only if the tracer's declarations agree with the CUPTI headers on the include path. */
#include <cupti.h>

#include "tracer/cupti_abi.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)
#define FIELD(ours, our_field, theirs, their_field)                                             \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(theirs, their_field) &&         \
                       sizeof((struct ours *)0)->our_field == sizeof((theirs *)0)->their_field, \
                   #theirs "." #their_field)

#define KERNEL(type)                           \
    FIELD(abi_kernel, kind, type, kind);       \
    FIELD(abi_kernel, start, type, start);     \
    FIELD(abi_kernel, end, type, end);         \
    FIELD(abi_kernel, device, type, deviceId); \
    FIELD(abi_kernel, stream, type, streamId); \
    FIELD(abi_kernel, grid[0], type, gridX);   \
    FIELD(abi_kernel, grid[2], type, gridZ);   \
    FIELD(abi_kernel, block[0], type, blockX); \
    FIELD(abi_kernel, block[2], type, blockZ); \
    FIELD(abi_kernel, name, type, name)

#define TRANSFER(type)                           \
    FIELD(abi_transfer, start, type, start);     \
    FIELD(abi_transfer, end, type, end);         \
    FIELD(abi_transfer, device, type, deviceId); \
    FIELD(abi_transfer, stream, type, streamId)

#define COPY(type)  \
    TRANSFER(type); \
    FIELD(abi_transfer, direction, type, copyKind)

/* The test defines this as a KERNEL, COPY or TRANSFER for each such record in the headers. */
RECORDS

FIELD(abi_callback_data, site, CUpti_CallbackData, callbackSite);

SAME(ABI_SUCCESS, CUPTI_SUCCESS);
SAME(ABI_MULTIPLE_SUBSCRIBERS, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME(ABI_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(ABI_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(ABI_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(ABI_KIND_PEER_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(ABI_COPY_HOST_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
SAME(ABI_COPY_DEVICE_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
SAME(ABI_COPY_HOST_TO_ARRAY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOA);
SAME(ABI_COPY_ARRAY_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH);
SAME(ABI_COPY_HOST_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH);
SAME(ABI_COPY_PEER_TO_PEER, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
SAME(ABI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(ABI_DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(ABI_CU_CTX_SYNCHRONIZE, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize);
SAME(ABI_CU_EVENT_SYNCHRONIZE, CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize);
SAME(ABI_CU_STREAM_SYNCHRONIZE, CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);
SAME(ABI_CU_GRAPH_LAUNCH, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
SAME(ABI_CU_GRAPH_LAUNCH_PER_THREAD, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz);
SAME(ABI_DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME(ABI_CUDA_STREAM_SYNCHRONIZE, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020);
SAME(ABI_CUDA_EVENT_SYNCHRONIZE, CUPTI_RUNTIME_TRACE_CBID_cudaEventSynchronize_v3020);
SAME(ABI_CUDA_DEVICE_SYNCHRONIZE, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020);
SAME(ABI_DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_RESOURCE);
SAME(ABI_GRAPH_CREATED, CUPTI_CBID_RESOURCE_GRAPH_CREATED);
SAME(ABI_GRAPH_INSTANTIATED, CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED);
SAME(ABI_SITE_EXIT, CUPTI_API_EXIT);
SAME(ABI_ATTRIBUTE_SMS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
