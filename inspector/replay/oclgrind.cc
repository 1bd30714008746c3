#include "inspector/replay/oclgrind.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "inspector/replay/child.h"

namespace clwatch::replay {
namespace {

namespace fs = std::filesystem;
using Error = OclgrindReport::Error;

constexpr Nanos kCompilerLimit = 120 * kSecond;

// Its status, or nothing if it had to be killed.
std::optional<int> RunProgram(std::vector<const char*> words, const fs::path& folder, Nanos limit) {
  words.push_back(nullptr);
  Child child([&] {
    if (chdir(folder.c_str()) == 0) execvp(words[0], const_cast<char**>(words.data()));
    _exit(127);
  });
  while (child.waited() < limit) {
    if (const std::optional<int> status = child.Poll()) return status;
  }
  return std::nullopt;
}

// An error is an unindented line, and then indented details, of which the first place counts.
std::vector<Error> ParseLog(const std::string& log) {
  constexpr std::string_view kKernel = "Kernel:", kPlace = "At line ";
  std::vector<Error> all;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const std::string detail(Trimmed(line));
    if (detail.empty() || line.starts_with("Oclgrind:")) continue;
    if (line.starts_with(detail)) {
      all.push_back({line.substr(0, line.find(" address 0x"))});
    } else if (!all.empty() && detail.starts_with(kKernel)) {
      all.back().kernel = Trimmed(detail.substr(kKernel.size()));
    } else if (!all.empty() && all.back().line == 0 && detail.starts_with(kPlace)) {
      all.back().line = std::strtoull(&detail[kPlace.size()], nullptr, 10);
      if (std::getline(lines, line)) all.back().code = Trimmed(line);
    }
  }

  std::vector<Error> distinct;
  for (const Error& error : all) {
    const auto same = std::ranges::find_if(distinct, [&](const Error& other) {
      return other.message == error.message && other.line == error.line;
    });
    if (same == distinct.end()) {
      distinct.push_back(error);
    } else {
      ++same->count;
    }
  }
  return distinct;
}

}  // namespace

bool HasOclgrind() {
  for (const std::string& folder : Split(Variable("PATH"), ":")) {
    if (access((fs::path(folder) / "oclgrind").c_str(), X_OK) == 0) return true;
  }
  return false;
}

OclgrindReport RunOclgrind(const fs::path& folder, Nanos limit) {
  if (RunProgram({"cc", "repro.c", "-o", "repro", "-lOpenCL"}, folder, kCompilerLimit) != 0) {
    return {.problem = "`cc repro.c -lOpenCL` failed; it needs a C compiler and OpenCL's headers"};
  }
  const std::optional<int> status = RunProgram(
      {"oclgrind", "--log", "oclgrind.log", "--max-errors", "200", "./repro"}, folder, limit);
  std::error_code ignored;
  fs::remove(folder / "repro", ignored);

  OclgrindReport report{ParseLog(ReadSmallFile(folder / "oclgrind.log"))};
  if (!status) {
    report.problem = "it was stopped after " + FormatDuration(limit);
  } else if (*status != 0) {
    report.problem = "the reproducer fails under it; run `oclgrind ./a.out` to see why";
  }
  return report;
}

}  // namespace clwatch::replay
