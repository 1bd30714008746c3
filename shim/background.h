// The shim's own threads, and its one way to speak.
#pragma once

#include <functional>
#include <string>

namespace clwatch::shim {

// Runs `body` on a detached thread that takes none of the program's signals.
bool StartThread(const char* name, std::function<void()> body);

// Writes one line to standard error, for the first problem only.
void Warn(const std::string& problem);

}  // namespace clwatch::shim
