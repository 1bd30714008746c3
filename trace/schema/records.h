// The payload of each record type. Fields may be appended, never removed or reordered; structs
// that stand inside a Packed list cannot change at all.
#pragma once

#include <algorithm>

#include "trace/schema/api.h"
#include "trace/schema/record.h"

namespace clwatch::rec {

// ---- Calls ----

// One argument of a call.
struct Value {
  enum class Kind : uint8_t {
    kNone,        // Not recorded: an output, or a wait list that Enqueue holds.
    kUnsigned,    // `number`
    kSigned,      // `number`, two's complement
    kAddress,     // `number`, a host or SVM pointer
    kHandle,      // `number`
    kNumberList,  // `List()`
    kHandleList,  // `List()`
    kText,        // `bytes`
    kBytes,       // `bytes`
  };
  Kind kind{};
  uint64_t number = 0;
  std::string_view bytes;
  CLWATCH_FIELDS(kind, number, bytes)

  Packed<uint64_t> List() const { return {bytes}; }
};

// Entry to any call but those below. ApiInfo::role says what it means.
struct Call {
  static constexpr auto kType = RecordType::kCall;
  Api api{};
  uint32_t stack = 0;    // The id of an earlier Stack, or 0.
  Packed<Value> values;  // One for each of ApiInfo::parameters.
  CLWATCH_FIELDS(api, stack, values)
};

// Calls `visit` with each handle that a call with these values works on: see ApiInfo::object.
template <typename Visit>
void ForEachObject(const ApiInfo& call, Packed<Value> values, Visit visit) {
  const auto [condition, wanted] = call.only_if;
  if (call.object == ObjectType::kNone) return;
  if (condition >= 0 && values.At(condition).number != wanted) return;
  const Value operand = values.At(call.operand);
  if (operand.kind != Value::Kind::kHandleList) return visit(operand.number);
  for (const Handle handle : operand.List()) visit(handle);
}

// Entry to a call that sets a kernel argument. Its Return holds the value in `data`: none for
// local memory or a null buffer, a handle's bytes for an object, an address for SVM and USM.
struct SetArg {
  static constexpr auto kType = RecordType::kSetArg;
  Api api{};
  Handle kernel = 0;
  uint32_t index = 0;
  uint64_t size = 0;
  CLWATCH_FIELDS(api, kernel, index, size)
};

// A range that a transfer touches. A kernel's accesses follow from its arguments instead.
struct Access {
  enum Mode : uint8_t { kRead = 1, kWrite = 2, kPartial = 4 /* only some bytes of the range */ };
  Handle memory = 0;  // For SVM and USM, any address: within an allocation, or the host's own.
  uint64_t offset = 0;
  uint64_t size = 0;  // 0 is the whole object.
  uint8_t mode = 0;
  CLWATCH_FIELDS(memory, offset, size, mode)
};

// A kernel argument that comes with its launch. `bytes` is empty, or in older traces cut short, for
// a structure that is long or holds pointers.
struct Argument {
  uint64_t size = 0;
  std::string_view bytes;
  CLWATCH_FIELDS(size, bytes)
};

// An aligned word of a structure that may point to device memory. It may also be padding that was
// never cleared.
struct Pointer {
  uint32_t argument = 0, word = 0;
  Handle address = 0;
  CLWATCH_FIELDS(argument, word, address)
};

// Entry to a call that makes a command; the record's id is the command's, counted from 1 in each
// process. If the call's Return fails and the call is not blocking, the command never existed.
struct Enqueue {
  static constexpr auto kType = RecordType::kEnqueue;
  Api api{};
  uint32_t stack = 0;
  Handle queue = 0;
  CommandKind kind{};
  bool blocking = false;
  bool unfollowed = false;  // We hold no event: only Done::through ends it.
  Handle kernel = 0;
  uint64_t bytes = 0;  // Moved by a transfer.
  Packed<uint64_t> global, local, offset;
  Packed<Handle> waits;
  Packed<Access> accesses;
  Packed<Value> values;        // As in Call; empty for clEnqueueNDRangeKernel.
  Packed<Argument> arguments;  // Where the API does not set them beforehand.
  Packed<uint64_t> after;      // Commands of other queues that it waits for, with no event.
  Packed<Pointer> pointers;    // In `arguments`, in their order.
  CLWATCH_FIELDS(api, stack, queue, kind, blocking, unfollowed, kernel, bytes, global, local,
                 offset, waits, accesses, values, arguments, after, pointers)
};

struct Return {
  static constexpr auto kType = RecordType::kReturn;
  // The result of a call left by an exception or by thread cancellation.
  static constexpr int32_t kUnwound = INT32_MIN;
  int32_t result = 0;  // 0 is success.
  Handle handle = 0;   // The object made, or an enqueue's event if the program asked for one.
  int64_t value = 0;   // A map's address; the status that a clGetEventInfo poll saw.
  std::string_view data;
  CLWATCH_FIELDS(result, handle, value, data)
};

// ---- Progress ----

// Execution states, numbered as OpenCL's. A negative one is the error that ended the command.
inline constexpr int32_t kComplete = 0, kRunning = 1, kSubmitted = 2, kQueued = 3;

struct Completion {
  int64_t id_step = 0;  // From the previous completion's id; the first, from the record's id.
  int32_t status = 0;
  // Device time from the previous timed completion's end to this start. For the first timed one
  // of a record it runs from its own enqueue, which ties the device's clock to ours.
  Nanos gap = 0;
  uint64_t duration_plus_one = 0;  // 0: not timed.
  CLWATCH_FIELDS(id_step, status, gap, duration_plus_one)
};

// Commands seen to have ended. It follows the Return of their enqueue, and of the wait (if any)
// after which they were collected.
struct Done {
  static constexpr auto kType = RecordType::kDone;
  Handle queue = 0;
  Packed<Completion> completions;
  uint64_t through = 0;  // The queue's unfollowed commands up to this id have ended too.
  CLWATCH_FIELDS(queue, completions, through)
};

// The command with the record's id was seen unfinished. Written when its state changes and each
// second after, for the first few of an in-order queue and for all of an out-of-order one. It
// repeats enough of the Enqueue to name a command whose own record was lost.
struct Status {
  static constexpr auto kType = RecordType::kStatus;
  Handle queue = 0;
  int32_t status = 0;
  bool after_wait = false;  // Asked right after this thread's wait, which covers it, succeeded.
  Api api{};
  uint32_t stack = 0;
  Handle kernel = 0;
  uint32_t resident = 0;  // How many of its groups the device holds at once, if that was asked.
  CLWATCH_FIELDS(queue, status, after_wait, api, stack, kernel, resident)
};

// The clock of the analysis: about every 50 ms while a call or command is open or the process is
// exiting, and about every second for a while after any other activity.
struct Tick {
  static constexpr auto kType = RecordType::kTick;
  Nanos paused = 0;  // Total time for which the process was stopped, traced or suspended.
  Nanos cpu = 0;     // Total processor time of the process.
  // How long ago the observer began its last finished look at the queues: all that had ended by
  // then has its Done.
  Nanos observer_age = 0;
  bool observer_in_driver = false;  // With a large age: the driver does not answer.
  bool has_children = false;        // Some drivers compile in a child process.
  bool exit_is_writing = false;     // The exiting thread is in a write, as to a full pipe.
  CLWATCH_FIELDS(paused, cpu, observer_age, observer_in_driver, has_children, exit_is_writing)
};

// The driver runs one of the program's callbacks on this thread, until CallbackEnd.
struct CallbackBegin {
  static constexpr auto kType = RecordType::kCallbackBegin;
  Api registered_by{};
  uint32_t stack = 0;  // Where it was registered.
  Handle object = 0;   // The event, memory object, program or context.
  CLWATCH_FIELDS(registered_by, stack, object)
};

struct CallbackEnd {
  static constexpr auto kType = RecordType::kCallbackEnd;
  CLWATCH_FIELDS()
};

// What the driver told a context's error callback. Some drivers also send mere advice this way.
struct ContextError {
  static constexpr auto kType = RecordType::kContextError;
  std::string_view text;
  CLWATCH_FIELDS(text)
};

// A command has failed, and taken its context with it. It is one of `suspects`, which lists each
// queue's in order. Those before them have their Done by now.
struct DeviceFault {
  static constexpr auto kType = RecordType::kDeviceFault;
  Handle context = 0;
  int32_t error = 0;
  Packed<uint64_t> suspects;
  CLWATCH_FIELDS(context, error, suspects)
};

// ---- Objects ----
// Each is defined inside the call that made it, before the Return, and starts with one reference.
// The record's id counts from 1 for each type. Every definition begins with its handle.

// Defined before the first context that uses it.
struct Device {
  static constexpr auto kType = RecordType::kDevice;
  static constexpr uint64_t kCpu = 1 << 1;  // In `type`.
  Handle handle = 0;
  std::string_view name, vendor, version, driver_version, platform;
  uint64_t type = 0;  // Numbered as cl_device_type, for every API.
  uint64_t memory = 0, max_allocation = 0;
  std::string_view pci;         // "0000:01:00.0", if the driver tells.
  std::string_view key;         // Equal in all processes of a host for one physical device.
  std::string_view extensions;  // OpenCL's, separated by spaces.
  uint64_t local_memory = 0;    // The most that a work-group may use; 0 if unknown.
  CLWATCH_FIELDS(handle, name, vendor, version, driver_version, platform, type, memory,
                 max_allocation, pci, key, extensions, local_memory)
};

// One of CUDA or HIP is defined again, with no devices, when it has gone with all its memory.
struct Context {
  static constexpr auto kType = RecordType::kContext;
  Handle handle = 0;
  Packed<Handle> devices;
  CLWATCH_FIELDS(handle, devices)
};

// Defined again under the same id if clSetCommandQueueProperty changes it.
struct Queue {
  static constexpr auto kType = RecordType::kQueue;
  static constexpr uint64_t kProfiles = 1 << 1;  // In `properties`.
  Handle handle = 0, context = 0, device = 0;
  bool out_of_order = false;
  uint64_t properties = 0;  // As the program asked for them.
  Api api{};  // For one that is defined at its first use: a call that makes such queues.
  // The cost of the events that time its commands has been taken off their times, by estimate.
  bool times_are_net = false;
  CLWATCH_FIELDS(handle, context, device, out_of_order, properties, api, times_are_net)
};

struct ImageShape {
  uint32_t type = 0, channel_order = 0, channel_type = 0, element_size = 0;
  uint64_t width = 0, height = 0, depth = 0, array_size = 0, row_pitch = 0, slice_pitch = 0;
  CLWATCH_FIELDS(type, channel_order, channel_type, element_size, width, height, depth, array_size,
                 row_pitch, slice_pitch)
};

// Also written, with handle 0, for an allocation that failed.
struct Memory {
  static constexpr auto kType = RecordType::kMemory;
  enum class Kind : uint8_t {
    kBuffer,
    kSubBuffer,
    kImage,
    kPipe,
    kSvm,       // Also USM on the device, or shared.
    kHostUsm,   // Lives in the host's memory.
    kForeign,   // Owned by OpenGL or EGL.
    kFirmware,  // Allocated through the VideoCore mailbox.
    kDevice,    // From here on, those of CUDA and HIP.
    kManaged,   // Moves between the host and the device, so there can be more than fits.
    kPinned,
    kMapping,  // The addresses that `parent` is mapped at.
  };
  // Numbered as cl_mem_flags, for every API.
  enum Flag : uint64_t {
    kWriteOnly = 1 << 1,  // For kernels.
    kReadOnly = 1 << 2,
    kUsesHostMemory = 1 << 3,  // Its storage is the program's own.
    kInHostMemory = 1 << 4,
    kCopiesHostMemory = 1 << 5,
    kHostMayNotRead = 1 << 7 | 1 << 9,
    kHostMayNotWrite = 1 << 8 | 1 << 9,
    kFineGrained = 1 << 10,  // Several commands, and the host, may use it at once.
  };
  Handle handle = 0, context = 0;
  Kind kind{};
  uint64_t size = 0;
  uint64_t flags = 0;
  Handle parent = 0;  // Whose storage it uses: set for sub-buffers and for images over buffers.
  uint64_t offset = 0;
  Handle device = 0;  // Where the call names one.
  ImageShape image;
  CLWATCH_FIELDS(handle, context, kind, size, flags, parent, offset, device, image)
};

// What was compiled to make a program's binary.
struct Unit {
  std::string_view source, options;
  CLWATCH_FIELDS(source, options)
};

// Build options are the `options` value of the Role::kBuild calls on it.
struct Program {
  static constexpr auto kType = RecordType::kProgram;
  enum class Form : uint8_t { kSource, kBinary, kIl, kBuiltIn, kLinked };
  Handle handle = 0, context = 0;
  Form form{};
  std::string_view content;  // The source, the first device's binary, the IL, or kernel names.
  uint64_t hash = 0;         // Of the whole content, even if that was too large to keep.
  Packed<Handle> inputs;     // Of a linked program.
  // Of a binary that we saw being built, maybe in another run. Its own build options mean little.
  Packed<Unit> origin;
  bool origin_linked = false;
  std::string_view origin_link_options;
  CLWATCH_FIELDS(handle, context, form, content, hash, inputs, origin, origin_linked,
                 origin_link_options)
};

// What the driver tells of a kernel's parameter.
struct Parameter {
  enum class Space : uint8_t { kPrivate, kGlobal, kConstant, kLocal };
  std::string_view name, type;
  Space space{};
  bool read_only = false;
  CLWATCH_FIELDS(name, type, space, read_only)
};

// A launch that is part of a graph, with the place that captured or added it.
struct GraphNode {
  Handle kernel = 0;
  uint32_t stack = 0;
  Packed<uint64_t> global, local;
  CLWATCH_FIELDS(kernel, stack, global, local)
};

// Also a graph that can be launched.
struct Kernel {
  static constexpr auto kType = RecordType::kKernel;
  Handle handle = 0, program = 0;
  std::string_view name;
  uint32_t arg_count = 0;
  Handle cloned_from = 0;        // It starts with that kernel's arguments.
  Packed<Parameter> parameters;  // Asked only where the source is not known.
  bool is_graph = false;
  Packed<GraphNode> nodes;
  Packed<uint64_t> node_counts;  // For each of `nodes`, how many equal launches the graph holds.
  uint64_t local_memory = 0;     // What its source declares, without arguments; 0 if unknown.
  Packed<uint64_t> captured;     // The ids of the rec::Captured that still describe its nodes.
  CLWATCH_FIELDS(handle, program, name, arg_count, cloned_from, parameters, is_graph, nodes,
                 node_counts, local_memory, captured)
};

struct UserEvent {
  static constexpr auto kType = RecordType::kUserEvent;
  Handle handle = 0, context = 0;
  CLWATCH_FIELDS(handle, context)
};

struct Sampler {
  static constexpr auto kType = RecordType::kSampler;
  Handle handle = 0, context = 0;
  uint32_t normalized = 0, addressing = 0, filter = 0;
  CLWATCH_FIELDS(handle, context, normalized, addressing, filter)
};

// ---- The process ----

// The first record of every process.
struct Process {
  static constexpr auto kType = RecordType::kProcess;
  uint32_t pid = 0, parent_pid = 0, uid = 0;
  std::string_view user, host, executable, directory;
  Packed<std::string_view> argv;
  Packed<std::string_view> environment;  // NAME=VALUE, from the allow-list alone.
  uint32_t pointer_size = 0;
  Nanos uptime = 0;  // The monotonic clock at this record's time; the kernel log counts by it.
  bool forked_after_init = false;  // Its parent had made OpenCL objects before the fork.
  std::string_view clwatch_version;
  CLWATCH_FIELDS(pid, parent_pid, uid, user, host, executable, directory, argv, environment,
                 pointer_size, uptime, forked_after_init, clwatch_version)
};

enum class Mode : uint8_t { kFull, kUntimed, kSampled, kAuto };

// Follows Process. A later one replaces it: a monitor brings its own thresholds.
struct Settings {
  static constexpr auto kType = RecordType::kSettings;
  static constexpr Nanos kDefaultWaitLimit = 300 * kSecond;
  Nanos stall_after = 5 * kSecond;
  uint64_t memory_limit = 0;  // 0: the device's own.
  Mode mode = Mode::kAuto;
  bool capture = false, verify = false;
  uint64_t max_trace = uint64_t{1} << 30;
  bool flush_each = false, guard = false, gpu_dump = false;
  Nanos wait_limit = 0;  // 0: not given. Read it through WaitLimit.
  // Set by --wait-limit, or else by a --stall-after that was given. 0 in older traces.
  Nanos rank_wait_limit = kDefaultWaitLimit;
  CLWATCH_FIELDS(stall_after, memory_limit, mode, capture, verify, max_trace, flush_each, guard,
                 gpu_dump, wait_limit, rank_wait_limit)

  // How long a thread may wait for something that can still come. Never less than `stall_after`.
  Nanos WaitLimit() const {
    return std::max(wait_limit != 0 ? wait_limit : kDefaultWaitLimit, stall_after);
  }
  // The same for a rank that waits in a collective.
  Nanos RankWaitLimit() const { return std::max(rank_wait_limit, stall_after); }
};

// A loaded executable or library, defined before any Stack that points into it. It replaces
// earlier modules at the same addresses.
struct Module {
  static constexpr auto kType = RecordType::kModule;
  uint64_t bias = 0;  // Address in memory minus address in the file's headers.
  uint64_t start = 0, end = 0;
  std::string_view path;
  std::string_view build_id;  // Raw bytes.
  CLWATCH_FIELDS(bias, start, end, path, build_id)
};

struct ScriptFrame {
  std::string_view function, file;
  uint32_t line = 0;
  CLWATCH_FIELDS(function, file, line)
};

struct Stack {
  static constexpr auto kType = RecordType::kStack;
  Packed<uint64_t> frames;     // Return addresses, innermost first, starting outside the shim.
  Packed<ScriptFrame> script;  // The interpreter's frames, innermost first, if there is one.
  CLWATCH_FIELDS(frames, script)
};

// Something learnt about the process. A later value of a name replaces the earlier one.
struct Fact {
  static constexpr auto kType = RecordType::kFact;
  std::string_view name, value;
  CLWATCH_FIELDS(name, value)
};

// exit() was called or main returned; destructors run next.
struct Exiting {
  static constexpr auto kType = RecordType::kExiting;
  CLWATCH_FIELDS()
};

// The last record, exactly once for a process that is gone, and absent while it runs.
struct End {
  static constexpr auto kType = RecordType::kEnd;
  enum class How : uint8_t {
    kCutOff,    // The trace just stops: a power cut, a frozen machine, a partial copy.
    kDied,      // It went without exiting, and nobody saw its status.
    kExited,    // `code` is its status.
    kSignal,    // `code` is the signal.
    kKilled,    // By a watchdog, after a hang.
    kReplaced,  // By exec.
  };
  How how{};
  int32_t code = 0;
  CLWATCH_FIELDS(how, code)
};

// Records are missing here. `records` is 0 where damage hides the count.
struct Loss {
  static constexpr auto kType = RecordType::kLoss;
  uint64_t records = 0;
  CLWATCH_FIELDS(records)
};

struct CallCount {
  Api api{};
  uint64_t count = 0;
  CLWATCH_FIELDS(api, count)
};

}  // namespace clwatch::rec
