// Runs a reproducer under Oclgrind, a simulator that checks every access and barrier.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/nanos.h"

namespace clwatch::replay {

struct OclgrindReport {
  struct Error {
    std::string message, kernel;
    uint64_t line = 0;  // In the reproducer's source file; 0 if unknown.
    std::string code;   // That line.
    uint64_t count = 1;
  };
  std::vector<Error> errors;  // One for each kind and line.
  std::string problem;        // Why it did not run to the end.
};

bool HasOclgrind();

// Leaves the whole log in the folder.
OclgrindReport RunOclgrind(const std::filesystem::path& folder, Nanos limit);

}  // namespace clwatch::replay
