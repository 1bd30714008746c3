// ioctl: the requests of the VideoCore's device files are recorded, and every other one passes
// straight on.
#include <dlfcn.h>

#include <cerrno>
#include <cstdarg>

#include "shim/linking/lookup.h"
#include "shim/thread_state.h"
#include "shim/videocore/gpu_service.h"
#include "shim/videocore/shared_memory.h"
#include "shim/videocore/transaction.h"

namespace clwatch::shim::videocore {
namespace {

using Ioctl = Request::Ioctl;

// One for each size of pointer. DRM shares the mailbox's type, so all bits count.
constexpr uint32_t kProperty32 = 0xc0046400, kProperty64 = 0xc0086400;

struct Next {
  const char* name;
  std::atomic<Ioctl> function = nullptr;
};
constinit Next next_ioctl{"ioctl"};
constinit Next next_ioctl_time64{"__ioctl_time64"};

[[gnu::noinline]] Ioctl Resolve(Next& next) {
  const int saved_errno = errno;
  auto found = reinterpret_cast<Ioctl>(RealDlsym(RTLD_NEXT, next.name));
  if (!found) found = reinterpret_cast<Ioctl>(RealDlsym(RTLD_NEXT, next_ioctl.name));
  errno = saved_errno;
  return next.function = found;
}

// Early, since a program may first call ioctl in a signal handler, where dlsym is not safe.
[[gnu::constructor]] void ResolveAtLoad() {
  Resolve(next_ioctl);
  if (sizeof(long) == 4) Resolve(next_ioctl_time64);
}

[[gnu::always_inline]] inline int Intercept(Next& next, int fd, unsigned long request,
                                            void* argument) {
  Ioctl real = next.function.load(std::memory_order_relaxed);
  if (!real) [[unlikely]] {
    real = Resolve(next);
  }
  // The kernel reads 32 bits, and a caller that passed an int has set the rest.
  switch (static_cast<uint32_t>(request)) {
    case kProperty32:
    case kProperty64:
      return Transact({real, fd, request, argument});
    case kCreateService:
      return CreateService({real, fd, request, argument});
    case kQueueMessage:
      return QueueMessage({real, fd, request, argument});
    case kAwaitCompletion:
      return AwaitCompletion({real, fd, request, argument});
    case kVcsmAllocate:
    case kCmaAllocate:
      return AllocateShared({real, fd, request, argument});
    case kVcsmBusAddress:
      return AskBusAddress({real, fd, request, argument});
    case kVcsmFree:
      return FreeShared({real, fd, request, argument});
    default:
      return real(fd, request, argument);
  }
}

}  // namespace

// By label, since <sys/ioctl.h> renames ioctl on 32-bit systems with a 64-bit time_t.
CLWATCH_EXPORT int ExportedIoctl(int fd, unsigned long request, ...) asm("ioctl");
CLWATCH_EXPORT int ExportedIoctlTime64(int fd, unsigned long request, ...) asm("__ioctl_time64");

int ExportedIoctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return Intercept(next_ioctl, fd, request, argument);
}

int ExportedIoctlTime64(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return Intercept(next_ioctl_time64, fd, request, argument);
}

}  // namespace clwatch::shim::videocore
