// CUDA's driver API in front of the mock GPU, as far as the tests and the shim use it.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tests/cuda/driver_api.h"
#include "tests/gpu_double/cuda_dump.h"
#include "tests/gpu_double/gpu.h"
#include "tests/gpu_double/handle_pool.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

using namespace gpu;

namespace {

// The limits of compute capability 9.0.
constexpr unsigned kMaxThreads = 1024, kMaxBlockZ = 64, kMaxGridX = 0x7fffffff, kMaxGridYZ = 65535;
constexpr int kDefaultShared = 48 << 10, kMaxShared = 227 << 10;
enum FunctionAttribute { kThreadsPerBlock = 0, kRegisters = 4, kMaxDynamicShared = 8 };

// A CUfunction, or else a CUkernel. Its kernel is null once it has been unloaded.
struct Function {
  const Kernel* kernel = nullptr;
  bool is_cukernel = false;
  struct Module* module = nullptr;
  int max_dynamic_shared = kDefaultShared;
};
// Also a library, and the module that cuLibraryGetModule gives for it.
struct Module {
  std::vector<Function*> functions;
  Module* library_module = nullptr;
};

int GetFunction(void** handle, Module* module, const Kernel* kernel, bool is_cukernel) {
  if (!kernel) return kNotFound;
  for (Function* known : module->functions) {
    if (known->kernel == kernel && known->is_cukernel == is_cukernel) return *handle = known, 0;
  }
  *handle = module->functions.emplace_back(NewHandle(Function{kernel, is_cukernel, module}));
  return 0;
}

void Unload(Module* module) {
  if (module->library_module) Unload(module->library_module);
  for (Function* function : module->functions) FreeHandle(function);
  FreeHandle(module);
}

const Kernel* KernelOf(void* handle, bool is_cukernel) {
  const auto* function = static_cast<Function*>(handle);
  return function && function->is_cukernel == is_cukernel ? function->kernel : nullptr;
}

int NameOf(const Kernel* kernel, const char** name) {
  return kernel ? (*name = kernel->symbol, 0) : kInvalidHandle;
}

int ParameterOf(const Kernel* kernel, size_t index, size_t* offset, size_t* size) {
  if (!kernel) return kInvalidHandle;
  if (index >= kernel->sizes.size()) return kInvalidValue;
  *offset = kernel->OffsetOf(index);
  *size = kernel->sizes[index];
  return 0;
}

int AttributeOf(void* handle, bool is_cukernel, int attribute, int* value) {
  if (!KernelOf(handle, is_cukernel)) return kInvalidHandle;
  *value = attribute == kThreadsPerBlock    ? static_cast<int>(kMaxThreads)
           : attribute == kRegisters        ? 16
           : attribute == kMaxDynamicShared ? static_cast<Function*>(handle)->max_dynamic_shared
                                            : 0;
  return 0;
}

thread_local std::vector<Context*> pushed;

const Kernel* KernelOf(void* function) {
  return function ? static_cast<Function*>(function)->kernel : nullptr;
}

Event* EventOf(void* event) { return static_cast<Event*>(event); }

template <typename T, typename Value>
int Give(T* place, Value value) {
  *place = value;
  return 0;
}

// The call that GPU_DOUBLE_STUCK_CALL names never returns, as when the kernel's driver is wedged.
void StickIfChosen(const char* call) {
  const char* chosen = getenv("GPU_DOUBLE_STUCK_CALL");
  while (chosen && std::strcmp(chosen, call) == 0) pause();
}

// A query that meets cuda-gdb while it attaches can end the process. The mock of the debugger has
// this file for that time.
void TrapIfDebuggerAttaches() {
  const char* state = getenv("MOCK_DEBUGGER_STATE");
  if (state && access((std::string(state) + "/attaching").c_str(), F_OK) == 0) raise(SIGTRAP);
}

std::atomic<bool> locked_for_checkpoint = false;

void AwaitUnlock() {
  while (locked_for_checkpoint) usleep(1000);
}

Graph* GraphOf(void* graph) { return static_cast<Graph*>(graph); }

Work WorkOf(const KernelNodeParameters& node) {
  return KernelWork(*KernelOf(node.function), node.grid[0], current, node.arguments, nullptr);
}

// Stands for a call of a later driver, which the shim cannot know.
int FutureWorkAsync(void* stream, uint64_t nanoseconds) {
  return Enqueue(StreamOf(stream), [=] {
    return std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds)), 0;
  });
}

int AllocateNow(void** address, size_t size, MemoryType type) {
  AwaitUnlock();
  if (!current) return kInvalidContext;
  if (const int error = RefuseInCapture()) return error;
  return current->error ? current->error.load() : Allocate(address, size, type);
}

}  // namespace

extern "C" {

int cuInit(unsigned flags) {
  StickIfChosen("cuInit");
  constexpr int kNoDevice = 100;
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? kNoDevice : ListenForDumpRequest();
}
int cuDriverGetVersion(int* version) { return Give(version, 12080); }
int cuDeviceGetName(char* name, int size, int device) {
  return std::snprintf(name, size, "GPU double") < 0;
}
int cuDeviceGetPCIBusId(char* name, int size, int device) {
  return std::snprintf(name, size, "0000:%02X:00.0", 0x3b + device) < 0;
}
int cuDeviceTotalMem_v2(size_t* size, int device) { return Give(size, kDeviceMemory); }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kMultiprocessorCount = 16, kSharedOptIn = 97, kMpsEnabled = 133;
  if (attribute == kSharedOptIn) return Give(value, kMaxShared);
  if (attribute == kMpsEnabled) return Give(value, getenv("GPU_DOUBLE_MPS") != nullptr);
  return attribute == kMultiprocessorCount ? Give(value, kMultiprocessors) : kInvalidValue;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  ++ContextOf(device)->users;
  return Give(context, Activate(device));
}
int cuDevicePrimaryCtxReset_v2(int device) {
  Reset(*ContextOf(device));
  return 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) {
  return --ContextOf(device)->users == 0 ? cuDevicePrimaryCtxReset_v2(device) : 0;
}
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  return Give(active, ContextOf(device)->id != 0);
}
int cuCtxSetCurrent(void* context) { return Give(&current, static_cast<Context*>(context)); }
int cuCtxGetCurrent(void** context) { return Give(context, current); }
int cuCtxPushCurrent_v2(void* context) {
  pushed.push_back(current);
  return cuCtxSetCurrent(context);
}
int cuCtxPopCurrent_v2(void** context) {
  *context = std::exchange(current, pushed.back());
  pushed.pop_back();
  return 0;
}
int cuCtxGetDevice(int* device) {
  return current ? Give(device, current->device) : kInvalidContext;
}
int cuCtxCreate_v2(void** context, unsigned flags, int device) {
  return cuCtxPushCurrent_v2(*context = NewContext(device));
}
int cuCtxDestroy_v2(void* context) {
  Destroy(static_cast<Context*>(context));
  return context == current ? cuCtxPopCurrent_v2(&context) : 0;
}
int cuCtxWaitEvent(void* context, void* event) {
  return Await(static_cast<Context*>(context), EventOf(event));
}
// A green context and the context that stands for it are one object here.
int cuGreenCtxCreate(void** green, void* resources, int device, unsigned flags) {
  return Give(green, NewContext(device));
}
int cuCtxFromGreenCtx(void** context, void* green) { return Give(context, green); }
int cuGreenCtxDestroy(void* green) { return Destroy(static_cast<Context*>(green)), 0; }
int cuCtxGetId(Context* context, unsigned long long* id) {
  constexpr int kUnknownError = 999;
  if (context->error == kUnknownError) return kUnknownError;
  return context->id != 0 ? Give(id, context->id.load()) : kInvalidContext;
}
int cuCtxSynchronize() { return Synchronize(current); }
int cuCtxSynchronize_v2(Context* context) { return Synchronize(context ? context : current); }

int cuModuleLoad(void** module, const char* path) {
  StickIfChosen("cuModuleLoad");
  if (const int error = LoadCode(current)) return error;
  return Give(module, NewHandle(Module{}));
}
int cuModuleUnload(void* module) { return Unload(static_cast<Module*>(module)), 0; }
int cuModuleGetFunction(void** function, void* module, const char* name) {
  return GetFunction(function, static_cast<Module*>(module), FindKernel(name), false);
}
int cuLibraryLoadFromFile(void** library, const char* path, void* jit_options, void** jit_values,
                          unsigned jit_count, void* options, void** values, unsigned count) {
  return Give(library, NewHandle(Module{{}, NewHandle(Module{})}));
}
int cuLibraryUnload(void* library) { return cuModuleUnload(library); }
int cuLibraryGetModule(void** module, void* library) {
  return Give(module, static_cast<Module*>(library)->library_module);
}
int cuLibraryGetKernel(void** kernel, void* library, const char* name) {
  return GetFunction(kernel, static_cast<Module*>(library), FindKernel(name), true);
}
int cuKernelGetFunction(void** function, void* kernel) {
  Module* const module = static_cast<Function*>(kernel)->module->library_module;
  return GetFunction(function, module, KernelOf(kernel, true), false);
}
int cuFuncGetName(const char** name, void* function) {
  return NameOf(KernelOf(function, false), name);
}
int cuKernelGetName(const char** name, void* kernel) {
  return NameOf(KernelOf(kernel, true), name);
}
int cuFuncGetParamInfo(void* function, size_t index, size_t* offset, size_t* size) {
  return ParameterOf(KernelOf(function, false), index, offset, size);
}
int cuKernelGetParamInfo(void* kernel, size_t index, size_t* offset, size_t* size) {
  return ParameterOf(KernelOf(kernel, true), index, offset, size);
}
int cuFuncGetAttribute(int* value, int attribute, void* function) {
  return AttributeOf(function, false, attribute, value);
}
int cuKernelGetAttribute(int* value, int attribute, void* kernel, int device) {
  return AttributeOf(kernel, true, attribute, value);
}
int cuFuncSetAttribute(void* function, int attribute, int value) {
  if (attribute != kMaxDynamicShared || value > kMaxShared) return kInvalidValue;
  return Give(&static_cast<Function*>(function)->max_dynamic_shared, value);
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void* function, int threads,
                                                size_t shared_bytes) {
  return Give(blocks, kBlocksOnEach);
}

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
                   void** arguments, void** extra) {
  const unsigned threads = block_x * block_y * block_z;
  if (threads == 0 || threads > kMaxThreads || block_z > kMaxBlockZ) return kInvalidValue;
  if (x > kMaxGridX || y > kMaxGridYZ || z > kMaxGridYZ) return kInvalidValue;
  if (function &&
      std::cmp_greater(shared_bytes, static_cast<Function*>(function)->max_dynamic_shared))
    return kInvalidValue;
  const void* packed = nullptr;
  for (; extra && *extra; extra += 2) {
    if (*extra == reinterpret_cast<void*>(1)) packed = extra[1];
  }
  return Launch(KernelOf(function), uint64_t{x} * y * z, StreamOf(stream), arguments, packed);
}
int cuLaunchKernel_ptsz(void* function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
                        void** arguments, void** extra) {
  return cuLaunchKernel(function, x, y, z, block_x, block_y, block_z, shared_bytes,
                        stream ? stream : reinterpret_cast<void*>(2), arguments, extra);
}
int cuLaunchCooperativeKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                              unsigned block_y, unsigned block_z, unsigned shared_bytes,
                              void* stream, void** arguments) {
  return cuLaunchKernel(function, x, y, z, block_x, block_y, block_z, shared_bytes, stream,
                        arguments, nullptr);
}
int cuLaunchKernelEx(const LaunchConfig* config, void* function, void** arguments, void** extra) {
  const auto &grid = config->grid, &block = config->block;
  return cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                        config->shared_bytes, config->stream, arguments, extra);
}
int cuLaunchHostFunc(void* stream, void (*function)(void*), void* data) {
  return Enqueue(StreamOf(stream), [=] { return function(data), 0; });
}

int cuMemAlloc_v2(void** address, size_t size) {
  StickIfChosen("cuMemAlloc");
  return AllocateNow(address, size, MemoryType::kDevice);
}
int cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  return AllocateNow(address, size, MemoryType::kPinned);
}
int cuMemFree_v2(void* address) {
  const int error = Synchronize(current);
  return error != 0 ? error : Free(address);
}
int cuMemAllocAsync(void** address, size_t size, void* stream) {
  return Allocate(address, size, MemoryType::kDevice);
}
int cuMemFreeAsync(void* address, void* stream) {
  return Enqueue(StreamOf(stream), [=] { return Free(address); });
}
int cuMemHostRegister_v2(void* address, size_t size, unsigned flags) {
  if (const int error = RefuseInCapture()) return error;
  Register(address, size, MemoryType::kPinned);
  return 0;
}
int cuMemHostGetDevicePointer_v2(void** on_device, void* address, unsigned flags) {
  return TypeOf(address) == MemoryType::kPinned ? Give(on_device, address) : kInvalidValue;
}
int cuPointerGetAttribute(unsigned* type, int attribute, void* address) {
  return Give(type, static_cast<unsigned>(TypeOf(address))) + (*type == 0 ? kInvalidValue : 0);
}
int cuMemAddressReserve(void** address, size_t size, size_t alignment, void* wanted,
                        uint64_t flags) {
  return Give(address,
              mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
int cuMemCreate(void** memory, size_t size, const AllocationProperties* properties,
                uint64_t flags) {
  return Allocate(memory, size, MemoryType::kDevice);
}
int cuMemRelease(void* memory) { return Free(memory); }
int cuMemMap(void* address, size_t size, size_t offset, void* memory, uint64_t flags) { return 0; }
int cuMemSetAccess(void* address, size_t size, const AccessDescription* access, size_t count) {
  Register(address, size, MemoryType::kDevice);
  return 0;
}
int cuMemUnmap(void* address, size_t size) {
  Register(address, size, MemoryType::kPageable);
  return 0;
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t size) {
  return Copy(to, from, size, StreamOf(nullptr), true);
}
int cuMemcpyDtoH_v2(void* to, const void* from, size_t size) {
  return Copy(to, from, size, StreamOf(nullptr), true);
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return Copy(to, from, size, StreamOf(stream), false);
}
// The version of CUDA 12.8.
int cuMemcpyBatchAsync(void** targets, void** sources, size_t* sizes, size_t count,
                       CopyAttributes* attributes, size_t* indices, size_t attribute_count,
                       size_t* failed_index, void* stream) {
  for (size_t i = 0; i < count; ++i) {
    if (const int error = Copy(targets[i], sources[i], sizes[i], StreamOf(stream), false))
      return error;
  }
  return 0;
}
int cuMemsetD32Async(void* to, unsigned value, size_t count, void* stream) {
  return Enqueue(StreamOf(stream),
                 [=] { return std::fill_n(static_cast<unsigned*>(to), count, value), 0; });
}

int cuStreamCreate(void** stream, unsigned flags) {
  return current ? Give(stream, NewStream(*current, flags == 0)->handle) : kInvalidContext;
}
int cuStreamDestroy_v2(void* stream) { return Destroy(StreamOf(stream)), 0; }
int cuStreamGetCtx(void* stream, void** context) {
  return StreamOf(stream) ? Give(context, StreamOf(stream)->context) : kInvalidContext;
}
int cuStreamGetFlags(void* stream, unsigned* flags) {
  return StreamOf(stream) ? Give(flags, !StreamOf(stream)->blocking) : kInvalidContext;
}
int cuStreamSynchronize(void* stream) { return Query(StreamOf(stream), true); }
int cuStreamSynchronize_ptsz(void* stream) { return Query(StreamOf(stream, true), true); }
int cuStreamQuery(void* stream) { return Query(StreamOf(stream), false); }
int cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
  return Await(StreamOf(stream), EventOf(event));
}
int cuStreamWaitValue32_v2(void* stream, void* address, unsigned value, unsigned flags) {
  return Enqueue(StreamOf(stream), [=] {
    while (*static_cast<volatile unsigned*>(address) < value) usleep(200);
    return 0;
  });
}
int cuStreamWriteValue32_v2(void* stream, std::atomic<unsigned>* address, unsigned value,
                            unsigned flags) {
  if (TypeOf(address) == MemoryType::kPageable) return kInvalidValue;
  return Enqueue(StreamOf(stream), [=] { return Give(address, value); });
}

int cuEventCreate(void** event, unsigned flags) {
  return NewEvent(reinterpret_cast<Event**>(event), flags);
}
int cuEventRecord(void* event, void* stream) { return Record(EventOf(event), StreamOf(stream)); }
int cuEventSynchronize(void* event) { return Query(EventOf(event), true); }
int cuEventQuery(void* event) {
  AwaitUnlock();
  TrapIfDebuggerAttaches();
  const char* error = getenv("GPU_DOUBLE_QUERY_ERROR");
  return error ? atoi(error) : Query(EventOf(event), false);
}
int cuEventElapsedTime(float* time, Event* first, Event* second) {
  return Elapsed(time, first, second);
}
int cuEventDestroy_v2(void* event) { return Destroy(static_cast<Event*>(event)); }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}
int cuStreamBeginCapture_v2(void* stream, int mode) { return BeginCapture(StreamOf(stream), mode); }
int cuStreamBeginCaptureToGraph(void* stream, void* graph, void** dependencies, void* edges,
                                size_t count, int mode) {
  return BeginCapture(StreamOf(stream), mode, GraphOf(graph));
}
int cuStreamEndCapture(void* stream, void** graph) {
  return EndCapture(StreamOf(stream), reinterpret_cast<Graph**>(graph));
}
int cuStreamIsCapturing(void* stream, int* status) {
  return CaptureStatus(StreamOf(stream), status);
}
int cuStreamGetCaptureInfo_v2(void* stream, int* status, uint64_t* id, void** graph, void*** nodes,
                              size_t* node_count) {
  return CaptureStatus(StreamOf(stream), status, id, reinterpret_cast<Graph**>(graph),
                       reinterpret_cast<Node***>(nodes), node_count);
}
int cuGraphCreate(void** graph, unsigned flags) { return Give(graph, NewGraph()); }
int cuGraphClone(void** clone, void* graph) { return Give(clone, Clone(*GraphOf(graph))); }
int cuGraphDestroy(void* graph) { return Destroy(GraphOf(graph)), 0; }
int cuGraphExecDestroy(void* executable) { return cuGraphDestroy(executable); }
int cuGraphGetNodes(void* graph, void** nodes, size_t* count) {
  *count = std::min(*count, GraphOf(graph)->nodes.size());
  std::copy_n(GraphOf(graph)->nodes.begin(), *count, nodes);
  return 0;
}
int cuGraphAddKernelNode_v2(void** node, void* graph, void** dependencies, size_t count,
                            const KernelNodeParameters* parameters) {
  return Give(node, AddNode(GraphOf(graph), {WorkOf(*parameters)}));
}
int cuGraphAddChildGraphNode(void** node, void* graph, void** dependencies, size_t count,
                             void* child) {
  return Give(node, AddNode(GraphOf(graph), {nullptr, Clone(*GraphOf(child))}));
}
int cuGraphChildGraphNodeGetGraph(void* node, void** graph) {
  return Give(graph, static_cast<Node*>(node)->body);
}
int cuGraphConditionalHandleCreate(uint64_t* condition, void* graph, void* context, unsigned value,
                                   unsigned flags) {
  return Give(condition, value);
}
// Only for a conditional node whose body runs once.
int cuGraphAddNode(void** node, void* graph, void** dependencies, size_t count,
                   ConditionalNodeParameters* parameters) {
  Node* const added = AddNode(GraphOf(graph), {nullptr, NewGraph()});
  parameters->bodies = reinterpret_cast<void**>(&added->body);
  return Give(node, added);
}
int cuGraphKernelNodeSetParams_v2(void* node, const KernelNodeParameters* parameters) {
  return Give(&static_cast<Node*>(node)->work, WorkOf(*parameters));
}
int cuGraphExecKernelNodeSetParams_v2(void* executable, void* node,
                                      const KernelNodeParameters* parameters) {
  for (Node* each : GraphOf(executable)->nodes) {
    if (each->original == node) return cuGraphKernelNodeSetParams_v2(each, parameters);
  }
  return kInvalidValue;
}
int cuGraphInstantiateWithFlags(void** executable, void* graph, uint64_t flags) {
  return graph ? cuGraphClone(executable, graph) : kInvalidValue;
}
int cuGraphLaunch(void* executable, void* stream) {
  return LaunchGraph(*static_cast<Graph*>(executable), StreamOf(stream));
}

int cuCheckpointProcessLock(int pid, void* arguments) {
  Synchronize(ContextOf(0));
  return Give(&locked_for_checkpoint, true);
}
int cuCheckpointProcessUnlock(int pid, void* arguments) {
  return Give(&locked_for_checkpoint, false);
}
int cuCheckpointProcessGetState(int pid, int* state) {
  return Give(state, locked_for_checkpoint.load());
}

// The last row that fits counts.
int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags,
                        int* found) {
  constexpr uint64_t kPerThread = 2;
  const auto address = [](auto* each) { return reinterpret_cast<void*>(each); };
  const struct {
    const char* name;
    int since;
    uint64_t flags;
    void* function;
  } rows[] = {{"cuGetProcAddress", 12000, 0, address(cuGetProcAddress_v2)},
              {"cuLaunchKernel", 4000, 0, address(cuLaunchKernel)},
              {"cuLaunchKernel", 7000, kPerThread, address(cuLaunchKernel_ptsz)},
              {"cuStreamSynchronize", 2000, 0, address(cuStreamSynchronize)},
              {"cuStreamSynchronize", 7000, kPerThread, address(cuStreamSynchronize_ptsz)},
              {"cuMemcpyBatchAsync", 12080, 0, address(cuMemcpyBatchAsync)},
              {"cuFutureWorkAsync", 99000, 0, address(FutureWorkAsync)},
              {"cuCtxSynchronize", 2000, 0, address(cuCtxSynchronize)},
              {"cuCtxSynchronize", 13000, 0, address(cuCtxSynchronize_v2)}};
  *function = nullptr;
  for (const auto& row : rows) {
    if (std::strcmp(row.name, name) == 0 && row.since <= version && (row.flags & ~flags) == 0)
      *function = row.function;
  }
  if (found) *found = *function == nullptr;
  return 0;
}

}  // extern "C"
