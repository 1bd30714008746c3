#include "shim/stacks/unwind.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include <atomic>
#include <optional>

#include "base/file.h"
#include "shim/linking/lookup.h"

// On ARM its getcontext is inline assembly and not a function, so libgcc unwinds there.
#if defined(__x86_64__) && __has_include(<libunwind.h>)
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#define CLWATCH_HAS_LIBUNWIND
#endif

namespace clwatch::shim {
namespace {

constexpr size_t kMaxNativeFrames = kMaxKeptFrames + 6;  // With those of the unwinding itself.
// What each unwinder may take of the thread's stack, with the recording of what it found.
constexpr size_t kLibunwindRoom = 32 << 10, kLibgccRoom = 5 << 10;

struct StackBounds {
  uintptr_t lowest = 0;
  size_t size = 0;  // 0 if they are not known.
};

StackBounds FindStackBounds() {
  pthread_attr_t attributes;
  // The main thread's stack grows, and finding its bounds would open a file.
  if (gettid() == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), size};
}

// Found once, since that takes system calls, and on ARM every call with a stack unwinds.
constinit thread_local std::optional<StackBounds> stack_bounds [[gnu::tls_model("initial-exec")]];

// How much of its stack the calling thread has left, if that is known.
size_t StackRoom() {
  if (!stack_bounds) stack_bounds = FindStackBounds();
  const size_t room =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack_bounds->lowest;
  return room <= stack_bounds->size ? room : SIZE_MAX;
}

#ifdef __arm__

constexpr int kStackPointer = 13;

// _Unwind_GetCFA reads a field that a backtrace leaves unset.
uintptr_t StackPointerOf(_Unwind_Context* context) { return _Unwind_GetGR(context, kStackPointer); }

// On 32-bit ARM libgcc shows no frame that lacks an unwind table, and C code has none unless it was
// built to. So that such a caller still gets its line, each frame is stepped over on trial.
Frame CallerOf(_Unwind_Context* context) {
  using Personality =
      _Unwind_Reason_Code (*)(_Unwind_State, _Unwind_Control_Block*, _Unwind_Context*);
  constexpr int kControlBlock = 12, kRegisters = 16;
  _Unwind_Word saved[kRegisters];
  for (int i = 0; i < kRegisters; ++i) saved[i] = _Unwind_GetGR(context, i);
  auto* block = reinterpret_cast<_Unwind_Control_Block*>(saved[kControlBlock]);
  const auto step = reinterpret_cast<Personality>(block->unwinder_cache.reserved2);
  const auto how = static_cast<_Unwind_State>(_US_VIRTUAL_UNWIND_FRAME | _US_FORCE_UNWIND);
  Frame caller{};
  if (step(how, block, context) == _URC_CONTINUE_UNWIND) {
    caller = {_Unwind_GetIP(context), StackPointerOf(context)};
  }
  for (int i = 0; i < kRegisters; ++i) _Unwind_SetGR(context, i, saved[i]);
  return caller;
}

#else

uintptr_t StackPointerOf(_Unwind_Context* context) { return _Unwind_GetCFA(context); }
Frame CallerOf(_Unwind_Context*) { return {}; }

#endif

[[gnu::noinline]] void UnwindWithLibgcc(std::vector<Frame>& frames) {
  struct Walk {
    std::vector<Frame>& frames;
    Frame beyond{};
  } walk{frames};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& [found, beyond] = *static_cast<Walk*>(argument);
        const uintptr_t address = _Unwind_GetIP(context);
        if (address != 0) found.push_back({address, StackPointerOf(context)});
        beyond = CallerOf(context);
        return found.size() < kMaxNativeFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  if (walk.beyond.address != 0) frames.push_back(walk.beyond);
}

#ifdef CLWATCH_HAS_LIBUNWIND

#define CLWATCH_TEXT_OF(name) #name
#define CLWATCH_UNW(member, name) \
  decltype(&name) member = reinterpret_cast<decltype(&name)>(Find(CLWATCH_TEXT_OF(name)))

class Libunwind {
 public:
  // False if it cannot be used.
  [[gnu::noinline]] bool Walk(std::vector<Frame>& frames) {
    if (!get_context_ || !init_ || !step_ || !get_register_) return false;
    if (!started_ && !PredictPipe()) return false;
    if (started_ && !PipeIntact()) return false;
    unw_context_t context;
    unw_cursor_t cursor;
    const bool ready = get_context_(&context) == 0 && init_(&cursor, &context) == 0;
    while (ready && frames.size() < kMaxNativeFrames && step_(&cursor) > 0) {
      unw_word_t address = 0, stack_pointer = 0;
      get_register_(&cursor, UNW_REG_IP, &address);
      get_register_(&cursor, UNW_REG_SP, &stack_pointer);
      if (address != 0) frames.push_back({address, stack_pointer});
    }
    if (!started_) {
      for (PipeEnd& end : pipe_) end.inode = PipeInode(end.fd);
    }
    started_ = true;
    return !frames.empty();
  }

 private:
  // libunwind keeps a pipe open to test addresses with. If the program closes those descriptors
  // and reuses their numbers, libunwind would read and write the program's files.
  struct PipeEnd {
    int fd = -1;
    ino_t inode = 0;
  };

  static ino_t PipeInode(int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
  }

  bool PredictPipe() {
    const Descriptor first(open("/", O_PATH | O_CLOEXEC));
    const Descriptor second(open("/", O_PATH | O_CLOEXEC));
    pipe_[0].fd = first.get();
    pipe_[1].fd = second.get();
    return first.get() > STDERR_FILENO && second;
  }

  // Also false if another thread took a predicted number: the pipe is then not known.
  bool PipeIntact() const {
    const ino_t inode = pipe_[0].inode;
    return inode != 0 && PipeInode(pipe_[0].fd) == inode && PipeInode(pipe_[1].fd) == inode;
  }

  void* Find(const char* name) const { return library_ ? RealDlsym(library_, name) : nullptr; }

  // The system's first, since the program may want it too; the tarball has one.
  static void* Open() {
    void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    return library ? library : dlopen("$ORIGIN/clwatch/libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  }

  void* library_ = Open();
  CLWATCH_UNW(get_context_, unw_tdep_getcontext);
  CLWATCH_UNW(init_, unw_init_local);
  CLWATCH_UNW(step_, unw_step);
  CLWATCH_UNW(get_register_, unw_get_reg);
  bool started_ = false;
  PipeEnd pipe_[2];
};

#else

struct Libunwind {
  static bool Walk(std::vector<Frame>&) { return false; }
};

#endif

constinit std::atomic<Libunwind*> libunwind = nullptr;

}  // namespace

void LoadUnwinder() {
  if (libunwind) return;
  // Our own copy of libgcc sets up its register table on first use. It needs that table when a
  // program's exception, raised by another copy, passes through our frames.
  std::vector<Frame> unused;
  UnwindWithLibgcc(unused);

  auto* loaded = new Libunwind;
  Libunwind* none = nullptr;
  if (!libunwind.compare_exchange_strong(none, loaded)) delete loaded;
  dlerror();  // A missing library is no error of the program's.
}

std::vector<Frame> Unwind() {
  std::vector<Frame> frames;
  const size_t room = StackRoom();
  if (room < kLibgccRoom) return frames;
  frames.reserve(kMaxNativeFrames);
  if (room < kLibunwindRoom || !libunwind.load()->Walk(frames)) UnwindWithLibgcc(frames);
  return frames;
}

}  // namespace clwatch::shim
