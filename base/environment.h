// Reads this process's environment.
#pragma once

#include <cstdlib>
#include <string>

namespace clwatch {

// A variable that is empty counts as unset.
inline std::string Variable(const char* name, const char* fallback = "") {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

}  // namespace clwatch
