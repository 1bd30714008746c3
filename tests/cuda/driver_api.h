// The part of CUDA's driver API that the tests use, so that they build without a toolkit.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  void *stream, *attributes;
  unsigned attribute_count;
};

struct AllocationProperties {
  int type, handle_types, location_type, device;
  void* metadata;
  uint64_t flags;
};

struct AccessDescription {
  int location_type, device, flags;
};

struct CopyAttributes {
  int source_order, locations[4];
  unsigned flags;
};

struct KernelNodeParameters {
  void* function;
  unsigned grid[3], block[3], shared_bytes;
  void **arguments, **extra, *kernel, *context;
};

// CUgraphNodeParams, with the member of its union that a conditional node uses.
struct ConditionalNodeParameters {
  int node_type, reserved[3];
  uint64_t condition;
  unsigned type, body_count;
  void **bodies, *context;
  uint64_t padding[26];
};

int cuInit(unsigned flags);
int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* found);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxCreate_v2(void** context, unsigned flags, int device);
int cuCtxDestroy_v2(void* context);
int cuCtxWaitEvent(void* context, void* event);
int cuGreenCtxCreate(void** green, void* resources, int device, unsigned flags);
int cuCtxFromGreenCtx(void** context, void* green);
int cuGreenCtxDestroy(void* green);
int cuCheckpointProcessLock(int pid, void* arguments);
int cuCheckpointProcessUnlock(int pid, void* arguments);
int cuCtxSetCurrent(void* context);
int cuCtxGetCurrent(void** context);
int cuCtxSynchronize(void);

int cuModuleLoad(void** module, const char* path);
int cuModuleUnload(void* module);
int cuModuleGetFunction(void** function, void* module, const char* name);
int cuLibraryLoadFromFile(void** library, const char* path, void* jit_options, void** jit_values,
                          unsigned jit_count, void* options, void** values, unsigned count);
int cuLibraryUnload(void* library);
int cuLibraryGetModule(void** module, void* library);
int cuLibraryGetKernel(void** kernel, void* library, const char* name);
int cuKernelGetFunction(void** function, void* kernel);
int cuFuncSetAttribute(void* function, int attribute, int value);
int cuLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void* stream, void** arguments, void** extra);
int cuLaunchCooperativeKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, void* stream, void** arguments);
int cuLaunchKernelEx(const struct LaunchConfig* config, void* function, void** arguments,
                     void** extra);
int cuLaunchHostFunc(void* stream, void (*function)(void*), void* data);

int cuMemAlloc_v2(void** address, size_t size);
int cuMemFree_v2(void* address);
int cuMemAllocAsync(void** address, size_t size, void* stream);
int cuMemFreeAsync(void* address, void* stream);
int cuMemHostAlloc(void** address, size_t size, unsigned flags);
int cuMemHostRegister_v2(void* address, size_t size, unsigned flags);
int cuMemAddressReserve(void** address, size_t size, size_t alignment, void* wanted,
                        uint64_t flags);
int cuMemCreate(void** memory, size_t size, const struct AllocationProperties* properties,
                uint64_t flags);
int cuMemMap(void* address, size_t size, size_t offset, void* memory, uint64_t flags);
int cuMemSetAccess(void* address, size_t size, const struct AccessDescription* access,
                   size_t count);
int cuMemUnmap(void* address, size_t size);
int cuMemRelease(void* memory);
int cuMemcpyHtoD_v2(void* to, const void* from, size_t size);
int cuMemcpyDtoH_v2(void* to, const void* from, size_t size);
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, void* stream);
int cuMemcpyBatchAsync(void** targets, void** sources, size_t* sizes, size_t count,
                       struct CopyAttributes* attributes, size_t* indices, size_t attribute_count,
                       size_t* failed_index, void* stream);
int cuMemsetD32Async(void* to, unsigned value, size_t count, void* stream);

int cuStreamCreate(void** stream, unsigned flags);
int cuStreamDestroy_v2(void* stream);
int cuStreamSynchronize(void* stream);
int cuStreamQuery(void* stream);
int cuStreamWaitEvent(void* stream, void* event, unsigned flags);
int cuStreamWaitValue32_v2(void* stream, void* address, unsigned value, unsigned flags);
int cuEventCreate(void** event, unsigned flags);
int cuEventDestroy_v2(void* event);
int cuEventRecord(void* event, void* stream);
int cuEventSynchronize(void* event);
int cuEventQuery(void* event);

int cuStreamBeginCapture_v2(void* stream, int mode);
int cuStreamEndCapture(void* stream, void** graph);
int cuStreamBeginCaptureToGraph(void* stream, void* graph, void** dependencies, void* edges,
                                size_t count, int mode);
int cuGraphCreate(void** graph, unsigned flags);
int cuGraphClone(void** clone, void* graph);
int cuGraphDestroy(void* graph);
int cuGraphExecDestroy(void* executable);
int cuGraphGetNodes(void* graph, void** nodes, size_t* count);
int cuGraphAddKernelNode_v2(void** node, void* graph, void** dependencies, size_t count,
                            const struct KernelNodeParameters* parameters);
int cuGraphAddChildGraphNode(void** node, void* graph, void** dependencies, size_t count,
                             void* child);
int cuGraphChildGraphNodeGetGraph(void* node, void** graph);
int cuGraphConditionalHandleCreate(uint64_t* condition, void* graph, void* context, unsigned value,
                                   unsigned flags);
int cuGraphAddNode(void** node, void* graph, void** dependencies, size_t count,
                   struct ConditionalNodeParameters* parameters);
int cuGraphKernelNodeSetParams_v2(void* node, const struct KernelNodeParameters* parameters);
int cuGraphExecKernelNodeSetParams_v2(void* executable, void* node,
                                      const struct KernelNodeParameters* parameters);
int cuGraphInstantiateWithFlags(void** executable, void* graph, uint64_t flags);
int cuGraphLaunch(void* executable, void* stream);

#ifdef __cplusplus
}
#endif
