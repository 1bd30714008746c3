// Reads CPython's frames in place. `Memory` has Get<T>(address), for our own process or another.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/python_layout.h"
#include "base/python_lines.h"

namespace clwatch::python {

// The text of a str object, as UTF-8.
template <typename Memory>
std::string TextOf(const Memory& memory, const Layout& layout, uintptr_t object) {
  constexpr size_t kLongest = 1024;
  constexpr uint32_t kCompact = 0x20, kAscii = 0x40;
  const size_t length =
      std::min(memory.template Get<size_t>(object + layout.text_length), kLongest);
  const uint32_t state =
      memory.template Get<uint32_t>(object + layout.text_state) >> layout.text_state_shift;
  if (!(state & kCompact)) return "?";
  // What PyCompactUnicodeObject adds to PyASCIIObject. Before 3.12 that includes wstr_length.
  const size_t not_ascii = (layout.version <= k311 ? 3 : 2) * kWord;
  const uintptr_t start = object + layout.text_ascii + (state & kAscii ? 0 : not_ascii);
  const uint32_t width = state >> 2 & 7;
  std::string text;
  for (size_t i = 0; i < length; ++i) {
    const uint32_t point = width == 1   ? memory.template Get<uint8_t>(start + i)
                           : width == 2 ? memory.template Get<uint16_t>(start + 2 * i)
                                        : memory.template Get<uint32_t>(start + 4 * i);
    const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    constexpr uint8_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(kLead[more] | point >> (6 * more));
    for (int k = more - 1; k >= 0; --k) text += static_cast<char>(0x80 | (point >> (6 * k) & 0x3f));
  }
  return text;
}

// From 3.14, in the low bits of the references that a frame holds.
inline constexpr uintptr_t kReferenceTag = 3;

struct RawFrame {
  uintptr_t address, code;
  uintptr_t instruction;  // Its address; before 3.11, the frame's f_lasti.
};

// Calls `visit` with each RawFrame of a PyThreadState, innermost first, while it returns true.
// Without `kCheckCode` only the first frame is checked to have a code object, and the others' are
// not touched: the shim does this for every launch, and they have left the processor's cache.
template <bool kCheckCode = true, typename Memory, typename Visit>
void WalkFrames(const Memory& memory, const Interpreter& python, uintptr_t thread, Visit visit) {
  constexpr char kFirstNativeOwner = 3;  // Frames of this owner or a later one run no script.
  constexpr size_t kMaxWalked = 256;
  const Layout& layout = python.layout;
  const bool frame_objects = layout.version < k311;
  const auto pointer = [&](uintptr_t address) { return memory.template Get<uintptr_t>(address); };
  uintptr_t frame = thread ? pointer(thread + layout.thread_frame) : 0;
  if (frame && layout.cframe_frame) frame = pointer(frame + *layout.cframe_frame);

  for (size_t i = 0; frame && i < kMaxWalked; frame = pointer(frame + layout.frame_previous), ++i) {
    uintptr_t instruction = 0;
    if (frame_objects) {
      instruction = memory.template Get<uint32_t>(frame + layout.frame_instruction);
    } else if (memory.template Get<char>(frame + layout.frame_owner) < kFirstNativeOwner) {
      instruction = pointer(frame + layout.frame_instruction);
    } else {
      continue;
    }
    const uintptr_t code = pointer(frame + layout.frame_code) & ~kReferenceTag;
    const bool check = kCheckCode || i == 0;
    if (!code || (check && pointer(code + layout.object_type) != python.code_type)) return;
    if (!visit(RawFrame{frame, code, instruction})) return;
  }
}

// How many bytes into its bytecode the frame is.
template <typename Memory>
int64_t BytecodeOffset(const Memory& memory, const Layout& layout, const RawFrame& frame) {
  if (layout.version < k311)
    return int64_t{static_cast<int32_t>(frame.instruction)} * (layout.version == k39 ? 1 : 2);
  uintptr_t start = frame.code + layout.code_instructions;
  if (layout.code_copies != 0) {
    // A _PyCodeArray: its size, then a pointer to each copy.
    const auto copies = memory.template Get<uintptr_t>(frame.code + layout.code_copies);
    const auto index = memory.template Get<uint32_t>(frame.address + layout.frame_copy_index);
    if (index != 0) start = memory.template Get<uintptr_t>(copies + kWord + index * kWord);
  }
  return static_cast<intptr_t>(frame.instruction - start);
}

// The line of the instruction at `offset` bytes into a code object's bytecode.
template <typename Memory>
uint32_t LineAt(const Memory& memory, const Layout& layout, uintptr_t code, int64_t offset) {
  constexpr size_t kLongestTable = size_t{1} << 20;
  const auto bytes = memory.template Get<uintptr_t>(code + layout.code_lines);
  const size_t size =
      std::min(memory.template Get<size_t>(bytes + layout.bytes_size), kLongestTable);
  const std::string table = memory.Read(bytes + layout.bytes_data, size);
  const auto decode = layout.version == k39    ? LineInLnotab
                      : layout.version == k310 ? LineInLineTable
                                               : LineInLocationTable;
  return decode(table, memory.template Get<uint32_t>(code + layout.code_first_line), offset);
}

template <typename Memory>
uint32_t LineOf(const Memory& memory, const Layout& layout, const RawFrame& frame) {
  return LineAt(memory, layout, frame.code, BytecodeOffset(memory, layout, frame));
}

inline bool IsInPackage(const std::string& file) { return file.find("-packages/") != file.npos; }

// Calls `add` with the function, file and line of each frame, innermost first. Of a deep stack, the
// outer frames of installed packages are left out, so that it reaches the program's own.
// Here `Memory` also has Read(address, size).
template <typename Memory, typename Add>
void ReadFrames(const Memory& memory, const Interpreter& python, uintptr_t thread, Add add) {
  constexpr size_t kMaxFrames = 16, kMaxPackageFrames = 10;
  const Layout& layout = python.layout;
  size_t kept = 0;
  WalkFrames(memory, python, thread, [&](const RawFrame& frame) {
    const auto text = [&](size_t field) {
      return TextOf(memory, layout, memory.template Get<uintptr_t>(frame.code + field));
    };
    const std::string file = text(layout.code_file);
    if (kept >= kMaxPackageFrames && IsInPackage(file)) return true;
    // From 3.13 a trampoline with no line stands between a constructor and its caller.
    const uint32_t line = LineOf(memory, layout, frame);
    if (line == 0) return true;
    add(text(layout.code_name), file, line);
    return ++kept < kMaxFrames;
  });
}

}  // namespace clwatch::python
