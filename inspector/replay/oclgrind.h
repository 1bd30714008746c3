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

// One entry of its log.
struct OclgrindMessage {
  // A race has two.
  struct Place {
    std::string instruction;  // In LLVM's notation.
    uint64_t line = 0;
    std::string code;
    std::string entity;  // "Global(1,0,0) Local(1,0,0) Group(0,0,0)", or nothing.
  };
  std::string headline, kernel;
  std::vector<Place> places;
};

std::vector<OclgrindMessage> ParseOclgrindLog(const std::string& log);

bool HasOclgrind();
// The library that it preloads to stand in for OpenCL, or nothing. It writes a file in `scratch`.
std::string OclgrindLibrary(const std::filesystem::path& scratch);

// Leaves the whole log in the folder.
OclgrindReport RunOclgrind(const std::filesystem::path& folder, Nanos limit);

}  // namespace clwatch::replay
