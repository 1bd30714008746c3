// The objects of a watched process. They are told apart by id, since drivers reuse handles.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/model/launch.h"
#include "trace/schema/drivers.h"

namespace clwatch {

struct Command;

// An object is created, then released (the program's last reference goes), then destroyed (the
// last command or sub-buffer that needs it goes too). A shared_ptr keeps only our description.
struct Object {
  ObjectType type{};
  uint64_t id = 0;  // Counted from 1 for each type; 0 if its definition was lost.
  Handle handle = 0;
  Nanos created = 0;
  Api api{};  // The call that made it, and where.
  StackId stack = 0;
  StackId release_stack = 0;  // Of its last release.
  uint32_t references = 1;    // The program's.
  uint32_t holds = 0;         // Unfinished commands, and objects that use its storage.
  bool destroyed = false;

  bool released() const { return references == 0; }

  // Null if it is of another type.
  template <typename T>
  const T* As() const {
    return type == T::kType ? static_cast<const T*>(this) : nullptr;
  }
};

// See rec::Device. Devices are never released.
struct Device : Object {
  static constexpr auto kType = ObjectType::kDevice;
  std::string name, vendor, version, driver_version, platform, pci, key;
  const DriverTraits* driver = &kPlainDriver;
  bool is_cpu = false;
  uint64_t memory = 0, max_allocation = 0, local_memory = 0;
  std::shared_ptr<const DeviceLanguage> language;  // May be null.
  bool shows_running = false;     // One of its commands has been seen in the state kRunning.
  bool starts_unflushed = false;  // One has been seen to start before any flush.

  // Its driver compiles a kernel when it is first launched with a local size, as part of that
  // command.
  bool compiles_at_launch = false;
};

struct Context : Object {
  static constexpr auto kType = ObjectType::kContext;
  std::vector<std::shared_ptr<Device>> devices;
};

// A command that has ended, as far as it is remembered.
struct PastCommand {
  uint64_t id = 0;  // 0: there is none.
  std::shared_ptr<const Shape> shape;
};

// A queue that no record defined (its definition was lost, or its API has no such object) is made
// at its first command: in order, with id 0 and a nameless device.
struct Queue : Object {
  static constexpr auto kType = ObjectType::kQueue;
  std::shared_ptr<Context> context;  // May be null.
  std::shared_ptr<Device> device;    // Never null.
  bool out_of_order = false;
  uint64_t properties = 0;
  bool times_are_net = false;  // See rec::Queue.

  const DriverTraits& driver() const { return *device->driver; }

  // The commands that have no Done yet, oldest first, linked by Command::next.
  Command* first = nullptr;
  Command* last = nullptr;
  size_t depth = 0;
  Command* first_in_flight = nullptr;  // The first of them that is not `covered`.

  uint64_t ended = 0;  // How many commands have ended.
  uint64_t first_ended = 0;
  PastCommand last_ended;
  Nanos last_progress = 0;  // When one last ended, or was covered by a wait.

  // Commands up to this position (see Command::position) have been flushed.
  uint64_t flushed_through = 0;
  // The batches up to this position have gone into Shape::batch_time.
  uint64_t timed_through = 0;
};

struct Memory : Object {
  static constexpr auto kType = ObjectType::kMemory;
  rec::Memory::Kind kind{};
  std::shared_ptr<Context> context;  // May be null.
  std::shared_ptr<Device> device;    // Null unless the call named one.
  uint64_t size = 0;
  uint64_t flags = 0;  // See rec::Memory::Flag.
  // The object that owns the storage of a sub-buffer or an image over a buffer, and where in it
  // this one begins. It has no parent itself.
  std::shared_ptr<Memory> parent;
  uint64_t offset = 0;
  rec::ImageShape image;
  std::string name;         // See rec::Name.
  PastCommand last_writer;  // The latest command to end that may have written to it.
  bool writer_guessed =
      false;  // It is a launch of which we know only that it was given this memory.

  // Whether its handle is an address, so that any pointer into it names it.
  bool addressed() const {
    return kind == rec::Memory::Kind::kSvm || kind == rec::Memory::Kind::kHostUsm ||
           kind >= rec::Memory::Kind::kDevice;
  }
};

struct Program : Object {
  static constexpr auto kType = ObjectType::kProgram;
  std::shared_ptr<Context> context;      // May be null.
  std::shared_ptr<const Source> source;  // Never null.
  std::string build_options;             // Of its latest build, from the entry to that call.
  // It was made from a binary, and `source` and `build_options` are those that gave that binary.
  bool recalled = false;
};

struct Kernel : Object {
  static constexpr auto kType = ObjectType::kKernel;
  std::shared_ptr<Program> program;        // May be null.
  std::shared_ptr<const Variant> variant;  // Never null.
  Arguments arguments;
  std::vector<std::shared_ptr<Memory>> bound;  // For each slot, its memory object or null.
  std::shared_ptr<Shape> last_shape;           // Of its latest launch, if it holds arguments.
};

struct Sampler : Object {
  static constexpr auto kType = ObjectType::kSampler;
  uint32_t normalized = 0, addressing = 0, filter = 0;
};

struct UserEvent : Object {
  static constexpr auto kType = ObjectType::kEvent;
  bool set = false;
  int32_t status = 0;  // What it was set to.
};

// What an event stands for: a command, which may have ended, or a user event. With neither, it is
// an event that we never saw made.
struct Dependency {
  uint64_t command = 0;
  std::shared_ptr<UserEvent> user;

  bool operator==(const Dependency&) const = default;
};

// An event that the program holds. There may be millions, so it is no Object.
struct Event {
  Dependency source;
  Nanos created = 0;
  StackId stack = 0;
  uint32_t references = 1;
  Api api{};
  uint32_t context = 0;  // Its id, if known.
  Handle handle = 0;
};

}  // namespace clwatch
