// Only this thread changes its own frames, and it is inside our call, so they can be read without
// the interpreter's lock. The public functions would allocate frame objects, which could run the
// program's finalizers; so the few fields needed are read in place.
#include "shim/stacks/script_stack.h"

#include <dlfcn.h>

#include <atomic>

#include "base/python_frames.h"
#include "shim/linking/lookup.h"
#include "shim/stacks/exceptions.h"
#include "shim/stacks/own_memory.h"
#include "shim/stacks/stack_memo.h"

namespace clwatch::shim {
namespace {

struct OwnInterpreter : python::Interpreter {
  uintptr_t (*thread_state)() = nullptr;
  int (*finalizing)() = nullptr;

  // An interpreter that shuts down frees the frames of threads that are still running.
  uintptr_t ThisThread() const { return finalizing() ? 0 : thread_state(); }
};

constinit std::atomic<const OwnInterpreter*> interpreter = nullptr;
constinit std::atomic<const std::string*> unreadable_interpreter = nullptr;

}  // namespace

void FindInterpreter() {
  if (interpreter || unreadable_interpreter) return;
  const QuietSearch quiet;
  const python::Identified found = python::Identify(OwnMemory(), [](const char* name) {
    return reinterpret_cast<uintptr_t>(RealDlsym(RTLD_DEFAULT, name));
  });
  if (!found.unreadable.empty()) unreadable_interpreter = new std::string(found.unreadable);
  if (!found.readable) return;
  OwnInterpreter own{*found.readable};
  const char* finalizing =
      own.layout.version < python::k313 ? "_Py_IsFinalizing" : "Py_IsFinalizing";
  if (!Fetch(RTLD_DEFAULT, "PyGILState_GetThisThreadState", own.thread_state) ||
      !Fetch(RTLD_DEFAULT, finalizing, own.finalizing))
    return;
  const auto* lasting = new OwnInterpreter(own);
  FindExceptionApi(lasting->layout);
  interpreter = lasting;
  if (own.ThisThread() != 0) WatchExceptions();
}

bool HasInterpreter() { return interpreter.load(std::memory_order_relaxed) != nullptr; }

std::string_view UnreadableInterpreter() {
  const std::string* name = unreadable_interpreter;
  return name ? *name : std::string_view();
}

[[gnu::hot]] uint64_t HashScriptStack() {
  const OwnInterpreter* own = interpreter.load(std::memory_order_acquire);
  uint64_t hash = 0;
  if (!own) return hash;
  const python::Interpreter python = *own;  // A copy can stay in registers.
  python::WalkFrames</*kCheckCode=*/false>(
      OwnMemory(), python, own->ThisThread(), [&](const python::RawFrame& frame) {
        // Before 3.11 the instruction is only an offset, so the code's address is needed too.
        hash = MixInto(hash, frame.instruction + (uint64_t{frame.code} << 16));
        return true;
      });
  return hash;
}

std::vector<StackMemo::Check> ChecksOfScriptStack() {
  constexpr size_t kMaxChecks = 48;  // More frames than that covers are not recorded.
  const OwnInterpreter& own = *interpreter;
  std::vector<StackMemo::Check> checks;
  python::WalkFrames(OwnMemory(), own, own.ThisThread(), [&](const python::RawFrame& frame) {
    const uintptr_t file = frame.code + own.layout.code_file;
    const uintptr_t name = frame.code + own.layout.code_name;
    const auto text = [&](uintptr_t field) {
      return python::TextOf(OwnMemory(), own.layout, OwnMemory::Get(field));
    };
    if (python::IsInPackage(text(file)) && text(name) != "<module>") return true;
    for (const uintptr_t field : {file, name}) checks.push_back({field, OwnMemory::Get(field)});
    return checks.size() < kMaxChecks;
  });
  return checks;
}

void ReadScriptStack(Packer<rec::ScriptFrame>& frames) {
  const OwnInterpreter& own = *interpreter;
  WatchExceptions();  // The session may have begun on a thread that runs no script.
  python::ReadFrames(OwnMemory(), own, own.ThisThread(),
                     [&](const std::string& function, const std::string& file, uint32_t line) {
                       frames.Add({function, file, line});
                     });
}

}  // namespace clwatch::shim
