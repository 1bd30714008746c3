// Walks the calling thread's stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace clwatch::shim {

// Of a stack, from the intercepted call outwards.
inline constexpr size_t kMaxKeptFrames = 70;

struct Frame {
  uintptr_t address;        // Where the callee returns to.
  uintptr_t stack_pointer;  // As it is after that return.
};

// Opens libunwind privately: it exports _Unwind_* functions that would break a program's
// exceptions if they shadowed libgcc's.
void LoadUnwinder();

// Innermost first, from within the shim. Without libunwind, libgcc's unwinder does the work.
// Empty on a thread that has hardly any stack left. The caller holds ForkMutex().
std::vector<Frame> Unwind();

}  // namespace clwatch::shim
