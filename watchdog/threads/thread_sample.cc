#include "watchdog/threads/thread_sample.h"

#include <sys/ptrace.h>
#include <sys/user.h>

#include <csignal>
#include <cstring>
#include <future>

#include "base/clock.h"
#include "base/text.h"

namespace clwatch {
namespace {

constexpr size_t kMaxStackBytes = size_t{256} << 10;

#if defined(__x86_64__)
// Call it on a thread of its own, whose end lets go of a thread that never stops.
ThreadSample Interrupt(pid_t id, const ProcessImage& image) {
  constexpr Nanos kPatience = 100 * kMillisecond;
  constexpr int64_t kRestartWithoutHandler = -514;  // ERESTARTNOHAND
  if (ptrace(PTRACE_SEIZE, id, 0, 0) != 0) return {};
  ptrace(PTRACE_INTERRUPT, id, 0, 0);
  // Without a wait, which could take the status that the watchdog waits for.
  user_regs_struct regs{};
  for (const Nanos start = MonotonicNow(); ptrace(PTRACE_GETREGS, id, 0, &regs) != 0;) {
    if (MonotonicNow() - start > kPatience) return {};
    SleepFor(kMillisecond / 10);
  }
  ThreadSample sample{regs.rip};
  for (const uint64_t value :
       {regs.rax, regs.rdx, regs.rcx, regs.rbx, regs.rsi, regs.rdi, regs.rbp, regs.rsp, regs.r8,
        regs.r9, regs.r10, regs.r11, regs.r12, regs.r13, regs.r14, regs.r15}) {
    sample.registers.emplace(static_cast<int>(sample.registers.size()), value);
  }
  sample.stack = image.Read(regs.rsp, kMaxStackBytes);

  // It may have begun to wait just now. A signal of its own still makes the call fail.
  if (static_cast<int64_t>(regs.orig_rax) >= 0 && static_cast<int64_t>(regs.rax) == -EINTR) {
    regs.rax = kRestartWithoutHandler;
    ptrace(PTRACE_SETREGS, id, 0, &regs);
  }
  siginfo_t info{};
  const bool for_signal =
      ptrace(PTRACE_GETSIGINFO, id, 0, &info) == 0 && info.si_code >> 8 != PTRACE_EVENT_STOP;
  ptrace(PTRACE_DETACH, id, 0, static_cast<intptr_t>(for_signal ? info.si_signo : 0));
  return sample;
}
#else
ThreadSample Interrupt(pid_t /*id*/, const ProcessImage& /*image*/) { return {}; }
#endif

}  // namespace

bool ThreadSample::StackWord(uint64_t address, uint64_t& word) const {
  const uint64_t offset = address - registers.at(kStackPointer);
  if (offset > stack.size() || stack.size() - offset < sizeof(uintptr_t)) return false;
  word = 0;
  std::memcpy(&word, stack.data() + offset, sizeof(uintptr_t));
  return true;
}

ThreadSample SampleThread(const ThreadFolder& thread, const ProcessImage& image) {
  constexpr int kTries = 4;
  for (int i = 0; i < kTries; ++i) {
    // "running", or the call and its arguments, then the stack pointer and the instruction.
    const std::string call = ReadSmallFile(thread.path / "syscall");
    const std::vector<std::string> words = Split(call, " \n");
    if (words.size() < 3) continue;
    const uint64_t top = std::strtoull(words[words.size() - 2].c_str(), nullptr, 16);
    ThreadSample sample{std::strtoull(words.back().c_str(), nullptr, 16),
                        {{kStackPointer, top}},
                        image.Read(top, kMaxStackBytes)};
    if (ReadSmallFile(thread.path / "syscall") == call) return sample;
  }
  return std::async(std::launch::async, Interrupt, thread.id, std::cref(image)).get();
}

}  // namespace clwatch
