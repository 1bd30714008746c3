// Notices a transfer that outlives the stack frame which holds its data. Each thread watches one
// address, the one whose frame goes first.
#pragma once

#include "shim/thread_state.h"

namespace clwatch::shim::opencl {

// Call it inside the enqueue of a transfer that does not block.
void WatchIfOnStack(uint64_t address, uint64_t command);

void CheckLentStack(uintptr_t stack_pointer);

// Call it in the very function that the program calls, whose frame ends where the program's begins.
[[gnu::always_inline]] inline void NoteEntry() {
  if (this_thread.lent != 0) [[unlikely]] {
    CheckLentStack(ToHandle(__builtin_dwarf_cfa()));
  }
}

}  // namespace clwatch::shim::opencl
