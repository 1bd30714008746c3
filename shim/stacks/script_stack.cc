// Only this thread changes its own frames, and it is inside our call, so they can be read without
// the interpreter's lock. The public functions would allocate frame objects, which could run the
// program's finalizers; so the few fields needed are read in place, for the versions known here.
#include "shim/stacks/script_stack.h"

#include <dlfcn.h>

#include <atomic>

#include "base/python_frames.h"
#include "shim/linking/lookup.h"
#include "shim/stacks/stack_memo.h"

namespace clwatch::shim {
namespace {

struct Interpreter {
  const python::Layout* layout;
  uintptr_t (*thread_state)();
  int (*finalizing)();
  int (*line_at)(uintptr_t code, int offset);
  const void* code_type;
};

constinit std::atomic<const Interpreter*> interpreter = nullptr;

struct OwnMemory {
  template <typename T = uintptr_t>
  static T Get(uintptr_t address) {
    T value;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }
};

template <typename Visit>
void WalkFrames(const Interpreter& python, Visit visit) {
  // An interpreter that shuts down frees the frames of threads that are still running.
  python::WalkFrames(OwnMemory(), *python.layout, python.finalizing() ? 0 : python.thread_state(),
                     reinterpret_cast<uintptr_t>(python.code_type), visit);
}

}  // namespace

void FindInterpreter() {
  if (interpreter) return;
  const QuietSearch quiet;
  const auto find = [](const char* name) { return RealDlsym(RTLD_DEFAULT, name); };
  const auto* version = static_cast<const unsigned long*>(find("Py_Version"));
  // Free-threaded and debug builds lay their objects out differently.
  const bool ordinary = version && !find("_Py_DecRefShared") && !find("_Py_NegativeRefcount");
  const python::Layout* layout = ordinary ? python::LayoutOf(*version) : nullptr;
  if (!layout) return;
  const char* finalizing = layout->version < 0x030d ? "_Py_IsFinalizing" : "Py_IsFinalizing";
  const Interpreter found{
      layout, reinterpret_cast<uintptr_t (*)()>(find("PyGILState_GetThisThreadState")),
      reinterpret_cast<int (*)()>(find(finalizing)),
      reinterpret_cast<int (*)(uintptr_t, int)>(find("PyCode_Addr2Line")), find("PyCode_Type")};
  if (found.thread_state && found.finalizing && found.line_at && found.code_type)
    interpreter = new Interpreter(found);
}

bool HasInterpreter() { return interpreter.load(std::memory_order_relaxed) != nullptr; }

uint64_t HashScriptStack() {
  const Interpreter* python = interpreter.load(std::memory_order_acquire);
  uint64_t hash = 0;
  if (!python) return hash;
  WalkFrames(*python, [&](uintptr_t code, uintptr_t instruction) {
    // The names tell code from earlier code that has been freed, and lay at the same address.
    const uint64_t names = OwnMemory::Get(code + python->layout->code_file) * 31 +
                           OwnMemory::Get(code + python->layout->code_name);
    hash = MixInto(hash, instruction + names * 0x10001);
    return true;
  });
  return hash;
}

void ReadScriptStack(Packer<rec::ScriptFrame>& frames) {
  const Interpreter& python = *interpreter;
  const python::Layout& layout = *python.layout;
  size_t count = 0;
  WalkFrames(python, [&](uintptr_t code, uintptr_t instruction) {
    const auto text = [&](size_t field) {
      return python::TextOf(OwnMemory(), layout, OwnMemory::Get(code + field));
    };
    const std::string file = text(layout.code_file);
    if (!python::IsWorthKeeping(file, count)) return true;
    const int line =
        python.line_at(code, static_cast<int>(instruction - code - layout.code_instructions));
    frames.Add({text(layout.code_name), file, static_cast<uint32_t>(std::max(line, 0))});
    return ++count < python::kMaxFrames;
  });
}

}  // namespace clwatch::shim
