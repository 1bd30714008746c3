// Threads of the shim that open files do so in a descriptor table of their own. In the program's
// table, a program that closes or replaces descriptors could have its files written to or closed
// by us, and would now and then not get the lowest number that it counts on.
#pragma once

#include <functional>
#include <string>

namespace clwatch::shim {

// Like StartThread. Before Linux 5.9, and under ThreadSanitizer, the table is the program's.
bool StartThreadWithOwnDescriptors(const char* name, std::function<void()> body);

// Warn, for such a thread: it has no standard error, since a copy would keep a pipe open.
void WarnFromOwnDescriptors(const std::string& problem);

// A process whose main thread has called pthread_exit ends with its last thread, which must not be
// one of ours. Call it now and then, from such a thread.
void ExitIfOnlyWeAreLeft();

}  // namespace clwatch::shim
