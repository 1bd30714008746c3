// Only this thread changes its own frames, and it is inside our call, so they can be read without
// the interpreter's lock. The public functions would allocate frame objects, which could run the
// program's finalizers; so the few fields needed are read in place, for the versions known here.
#include "shim/stacks/script_stack.h"

#include <dlfcn.h>

#include <atomic>

#include "shim/linking/lookup.h"
#include "shim/stacks/stack_memo.h"

namespace clwatch::shim {
namespace {

// Byte offsets in 64-bit CPython.
struct Layout {
  unsigned version;
  size_t thread_frame;  // In PyThreadState.
  bool through_cframe;  // That points to a _PyCFrame, and this is the offset within it:
  size_t cframe_frame;
  size_t frame_code, frame_previous, frame_instruction, frame_owner;
  size_t code_file, code_name, code_instructions;
  size_t text_ascii, text_compact;  // The sizes of PyASCIIObject and PyCompactUnicodeObject.
};

constexpr Layout kLayouts[] = {
    {0x030b, 56, true, 8, 32, 48, 56, 69, 112, 128, 184, 48, 72},
    {0x030c, 56, true, 0, 0, 8, 56, 70, 112, 128, 192, 40, 56},
    {0x030d, 72, false, 0, 0, 8, 56, 70, 112, 128, 200, 40, 56},
    {0x030e, 72, false, 0, 0, 8, 56, 74, 112, 128, 208, 40, 56},
    {0x030f, 72, false, 0, 0, 8, 56, 74, 112, 128, 208, 40, 56},
};
constexpr char kFirstNativeOwner = 3;   // Frames of this owner or a later one run no script.
constexpr uintptr_t kReferenceTag = 3;  // From 3.14, in the low bits of a frame's code.
constexpr size_t kMaxScriptFrames = 16, kMaxPackageFrames = 10, kMaxWalked = 256;

struct Interpreter {
  const Layout* layout;
  const char* (*thread_state)();
  int (*finalizing)();
  int (*line_at)(const char* code, int offset);
  const void* code_type;
};

constinit std::atomic<const Interpreter*> interpreter = nullptr;

template <typename T = const char*>
T Field(const char* object, size_t offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

void AppendUtf8(uint32_t point, std::string& out) {
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr uint8_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLead[more] | point >> (6 * more));
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

// The text of a str object; `storage` holds it if it needs converting.
std::string_view TextOf(const Layout& layout, const char* object, std::string& storage) {
  constexpr size_t kLength = 16, kState = 32;
  constexpr uint8_t kCompact = 0x20, kAscii = 0x40;
  const size_t length = std::min<size_t>(Field<size_t>(object, kLength), 1024);
  const auto state = Field<uint8_t>(object, kState);
  if (!(state & kCompact)) return "?";
  if (state & kAscii) return {object + layout.text_ascii, length};
  const size_t width = std::min(state >> 2 & 7, 4);
  for (size_t i = 0; i < length; ++i) {
    uint32_t point = 0;
    std::memcpy(&point, object + layout.text_compact + i * width, width);
    AppendUtf8(point, storage);
  }
  return storage;
}

// Calls `visit` with the code and instruction of each frame, while it returns true.
template <typename Visit>
void WalkFrames(const Interpreter& python, Visit visit) {
  const Layout& layout = *python.layout;
  // An interpreter that shuts down frees the frames of threads that are still running.
  const char* thread = python.finalizing() ? nullptr : python.thread_state();
  const char* frame = thread ? Field(thread, layout.thread_frame) : nullptr;
  if (frame && layout.through_cframe) frame = Field(frame, layout.cframe_frame);

  for (size_t i = 0; frame && i < kMaxWalked; frame = Field(frame, layout.frame_previous), ++i) {
    if (Field<char>(frame, layout.frame_owner) >= kFirstNativeOwner) continue;
    const char* code = Field(frame, layout.frame_code);
    code -= reinterpret_cast<uintptr_t>(code) & kReferenceTag;
    if (!code || Field<const void*>(code, sizeof(void*)) != python.code_type) return;
    if (!visit(code, Field(frame, layout.frame_instruction))) return;
  }
}

}  // namespace

void FindInterpreter() {
  if (interpreter || sizeof(void*) != 8) return;
  const QuietSearch quiet;
  const auto find = [](const char* name) { return RealDlsym(RTLD_DEFAULT, name); };
  const auto* version = static_cast<const unsigned long*>(find("Py_Version"));
  // Free-threaded and debug builds lay their objects out differently.
  const bool ordinary = version && !find("_Py_DecRefShared") && !find("_Py_NegativeRefcount");
  for (const Layout& layout : kLayouts) {
    if (!ordinary || *version >> 16 != layout.version) continue;
    const char* finalizing = layout.version < 0x030d ? "_Py_IsFinalizing" : "Py_IsFinalizing";
    const Interpreter found{
        &layout, reinterpret_cast<const char* (*)()>(find("PyGILState_GetThisThreadState")),
        reinterpret_cast<int (*)()>(find(finalizing)),
        reinterpret_cast<int (*)(const char*, int)>(find("PyCode_Addr2Line")), find("PyCode_Type")};
    if (found.thread_state && found.finalizing && found.line_at && found.code_type)
      interpreter = new Interpreter(found);
  }
}

bool HasInterpreter() { return interpreter.load(std::memory_order_relaxed) != nullptr; }

uint64_t HashScriptStack() {
  const Interpreter* python = interpreter.load(std::memory_order_acquire);
  uint64_t hash = 0;
  if (!python) return hash;
  WalkFrames(*python, [&](const char* code, const char* instruction) {
    // The names tell code from earlier code that has been freed, and lay at the same address.
    const uint64_t names = Field<uintptr_t>(code, python->layout->code_file) * 31 +
                           Field<uintptr_t>(code, python->layout->code_name);
    hash = MixInto(hash, reinterpret_cast<uintptr_t>(instruction) + names * 0x10001);
    return true;
  });
  return hash;
}

void ReadScriptStack(Packer<rec::ScriptFrame>& frames) {
  const Interpreter& python = *interpreter;
  const Layout& layout = *python.layout;
  size_t count = 0;
  WalkFrames(python, [&](const char* code, const char* instruction) {
    std::string name, storage;
    const std::string_view file = TextOf(layout, Field(code, layout.code_file), storage);
    if (count >= kMaxPackageFrames && file.find("-packages/") != file.npos) return true;
    const int line =
        python.line_at(code, static_cast<int>(instruction - code - layout.code_instructions));
    frames.Add({TextOf(layout, Field(code, layout.code_name), name), file,
                static_cast<uint32_t>(std::max(line, 0))});
    return ++count < kMaxScriptFrames;
  });
}

}  // namespace clwatch::shim
