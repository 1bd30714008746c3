// How CPython lays out its frames, for reading them in place. `Memory` has Get<T>(address).
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace clwatch::python {

// Byte offsets, for our own size of pointer.
struct Layout {
  unsigned version;
  size_t thread_id;     // In PyThreadState: the kernel's.
  size_t thread_frame;  // In PyThreadState.
  bool through_cframe;  // That points to a _PyCFrame, and this is the offset within it:
  size_t cframe_frame;
  size_t frame_code, frame_previous, frame_instruction, frame_owner;
  size_t code_first_line, code_file, code_name, code_lines, code_instructions;
  size_t text_ascii, text_compact;  // The sizes of PyASCIIObject and PyCompactUnicodeObject.
};

inline constexpr Layout kLayouts[] = {
#if __SIZEOF_POINTER__ == 8
    {0x030b, 160, 56, true, 8, 32, 48, 56, 69, 72, 112, 128, 136, 184, 48, 72},
    {0x030c, 144, 56, true, 0, 0, 8, 56, 70, 68, 112, 128, 136, 192, 40, 56},
    {0x030d, 160, 72, false, 0, 0, 8, 56, 70, 68, 112, 128, 136, 200, 40, 56},
    {0x030e, 160, 72, false, 0, 0, 8, 56, 74, 68, 112, 128, 136, 208, 40, 56},
    {0x030f, 160, 72, false, 0, 0, 8, 56, 74, 68, 112, 128, 136, 208, 40, 56},
#else
    {0x030b, 92, 40, true, 4, 16, 24, 28, 37, 48, 80, 88, 92, 116, 24, 36},
    {0x030c, 84, 40, true, 0, 0, 4, 28, 38, 44, 80, 88, 92, 124, 20, 28},
    {0x030d, 96, 52, false, 0, 0, 4, 28, 38, 44, 80, 88, 92, 124, 20, 28},
    {0x030e, 96, 52, false, 0, 0, 4, 28, 38, 44, 80, 88, 92, 128, 20, 28},
#endif
};

// For a value of Py_Version; null if it is not known.
inline const Layout* LayoutOf(unsigned long version) {
  const auto* found = std::ranges::find(kLayouts, version >> 16, &Layout::version);
  return found == std::end(kLayouts) ? nullptr : found;
}

// The text of a str object, as UTF-8.
template <typename Memory>
std::string TextOf(const Memory& memory, const Layout& layout, uintptr_t object) {
  constexpr size_t kLength = 2 * sizeof(void*), kState = 4 * sizeof(void*), kLongest = 1024;
  constexpr uint8_t kCompact = 0x20, kAscii = 0x40;
  const size_t length = std::min(memory.template Get<size_t>(object + kLength), kLongest);
  const auto state = memory.template Get<uint8_t>(object + kState);
  if (!(state & kCompact)) return "?";
  const uintptr_t start = object + (state & kAscii ? layout.text_ascii : layout.text_compact);
  const int width = state >> 2 & 7;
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

// Calls `visit` with the code and instruction of each frame of a PyThreadState, innermost first,
// while it returns true.
template <typename Memory, typename Visit>
void WalkFrames(const Memory& memory, const Layout& layout, uintptr_t thread, uintptr_t code_type,
                Visit visit) {
  constexpr char kFirstNativeOwner = 3;   // Frames of this owner or a later one run no script.
  constexpr uintptr_t kReferenceTag = 3;  // From 3.14, in the low bits of a frame's code.
  constexpr size_t kMaxWalked = 256;
  const auto pointer = [&](uintptr_t address) { return memory.template Get<uintptr_t>(address); };
  uintptr_t frame = thread ? pointer(thread + layout.thread_frame) : 0;
  if (frame && layout.through_cframe) frame = pointer(frame + layout.cframe_frame);

  for (size_t i = 0; frame && i < kMaxWalked; frame = pointer(frame + layout.frame_previous), ++i) {
    if (memory.template Get<char>(frame + layout.frame_owner) >= kFirstNativeOwner) continue;
    const uintptr_t code = pointer(frame + layout.frame_code) & ~kReferenceTag;
    if (!code || pointer(code + sizeof(void*)) != code_type) return;
    if (!visit(code, pointer(frame + layout.frame_instruction))) return;
  }
}

// Of a deep stack, the outer frames of installed packages are left out, so that it reaches the
// program's own.
inline constexpr size_t kMaxFrames = 16, kMaxPackageFrames = 10;
inline bool IsWorthKeeping(const std::string& file, size_t kept) {
  return kept < kMaxPackageFrames || file.find("-packages/") == file.npos;
}

}  // namespace clwatch::python
