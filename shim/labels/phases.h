// The ranges that the calling thread has open.
#pragma once

namespace clwatch::shim {

// A range with no name only waits for its PopPhase. Both leave errno alone.
void PushPhase(const char* name);
void PopPhase();

}  // namespace clwatch::shim
