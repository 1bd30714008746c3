#include "shim/session.h"

#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>

#include "base/preloads.h"
#include "shim/background.h"
#include "shim/exit.h"
#include "shim/limits.h"
#include "shim/process_info.h"
#include "shim/scribe/scribe.h"
#include "shim/stacks/script_stack.h"
#include "shim/stacks/stacks.h"
#include "shim/stacks/unwind.h"
#include "trace/schema/settings.h"
#include "trace/shm/shared_segment.h"

namespace clwatch::shim {
namespace {

constinit std::atomic<bool> unavailable = false;
constinit bool forked_after_init = false;

// The pid alone would not do: exec keeps it, and the kernel reuses it.
std::string NewStem() {
  auto nonce = static_cast<uint32_t>(MonotonicNow());
  std::ignore = getrandom(&nonce, sizeof nonce, GRND_NONBLOCK);
  const char* run = std::getenv("CLWATCH_RUN");
  const size_t token = run ? std::min<size_t>(std::strspn(run, "0123456789abcdef"), 16) : 0;
  char suffix[48];
  std::snprintf(suffix, sizeof suffix, "-%d-%.*s%08" PRIx32, getpid(), static_cast<int>(token),
                run ? run : "", nonce);
  return HostInStems() + suffix;
}

void AfterForkInChild() {
  if (Session* parent = current_session.exchange(nullptr)) {
    const int saved_errno = errno;
    forked_after_init = forked_after_init || parent->NextId(RecordType::kContext) > 1;
    DisownSegment(&parent->segment());
    errno = saved_errno;
  }
  ForkMutex().AfterForkInChild();
}

// As early as can be: handlers that are registered later run before ours.
[[gnu::constructor]] void WatchForks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork([] { ForkMutex().BeforeFork(); }, [] { ForkMutex().AfterForkInParent(); },
                   AfterForkInChild);
  });
}

}  // namespace

constinit std::atomic<Session*> current_session = nullptr;

Session::Session(Segment& segment, ProcessFiles files, const rec::Settings& settings)
    : segment_(segment),
      files_(std::move(files)),
      settings_(settings),
      observer_(*this),
      scribe_(new Scribe(*this)),
      stacks_(new StackTable) {}

Session* Session::Create() {
  const ProcessFiles files{TraceFolder(), NewStem()};
  const auto give_up = [&](const std::string& reason) {
    Warn(reason + "; this process is not recorded");
    MarkAsUnrecorded(files, reason);
    return nullptr;
  };
  if (const std::string shortage = FitWithinLimits(); !shortage.empty()) return give_up(shortage);
  std::string problem;
  const rec::Settings settings = SettingsFromEnvironment(problem);
  if (!problem.empty()) Warn(problem + "; using the default");

  problem.clear();
  Segment* segment = CreateSegment(files, problem);
  if (!segment) return give_up("out of memory");
  if (!problem.empty()) {
    Warn("no room in /dev/shm (" + problem +
         "); the trace is still written, but a kill or crash loses its last moments");
  }

  auto* session = new Session(*segment, files, settings);
  Producer producer;
  producer.Attach(segment, 0);
  WriteProcess(producer, forked_after_init);
  producer.Write(settings);
  producer.Close();
  if (session->scribe_->Start()) return session;

  unlink(SegmentPath(files.stem).c_str());
  return give_up("cannot start a thread");
}

Session* Session::Start() {
  if (Session* session = current_session.load()) return session;
  if (unavailable) return nullptr;
  // Before the mutex: a library's constructor may call us while it holds the linker's lock.
  BypassPreloadedClocks();
  NoticeExitBeforeDriver();
  LoadCompression();
  LoadUnwinder();
  FindInterpreter();
  WatchForks();

  const std::lock_guard lock(ForkMutex());
  if (!current_session && !unavailable) {
    current_session = Create();
    unavailable = !current_session;
  }
  return current_session;
}

void Session::BeginExit() {
  if (pid_t none = 0; !exiting_thread_.compare_exchange_strong(none, gettid())) return;
  const int saved_errno = errno;
  BypassPreloads();
  observer_.Quiesce();
  Write(rec::Exiting{});
  errno = saved_errno;
}

void Session::Close(int exit_status) {
  if (segment_.header.pid == static_cast<uint32_t>(getpid())) scribe_->Close(exit_status & 0xff);
}

}  // namespace clwatch::shim
