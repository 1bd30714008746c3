#include "inspector/replay/oclgrind.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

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

std::vector<Error> DistinctErrors(const std::string& log) {
  std::vector<Error> distinct;
  for (const auto& [headline, kernel, places] : ParseOclgrindLog(log)) {
    Error error{headline.substr(0, headline.find(" address 0x")), kernel};
    if (!places.empty()) {
      error.line = places.front().line;
      error.code = places.front().code;
    }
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

// An entry is an unindented line, and then indented details. A place stands between its instruction
// and its line of source.
std::vector<OclgrindMessage> ParseOclgrindLog(const std::string& log) {
  constexpr std::string_view kKernel = "Kernel:", kPlace = "At line ", kEntity = "Global(";
  const std::vector<std::string> lines = Split(log, "\n");
  std::vector<OclgrindMessage> all;
  std::string entity;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string detail(Trimmed(lines[i]));
    if (detail.empty() || lines[i].starts_with("Oclgrind:")) continue;
    if (lines[i].starts_with(detail)) {
      all.push_back({detail});
      entity.clear();
    } else if (all.empty()) {
      continue;
    } else if (detail.starts_with(kKernel)) {
      all.back().kernel = Trimmed(detail.substr(kKernel.size()));
    } else if (detail.starts_with(kPlace) && i + 1 < lines.size()) {
      all.back().places.push_back({lines[i - 1], std::strtoull(&detail[kPlace.size()], nullptr, 10),
                                   std::string(Trimmed(lines[i + 1])), std::exchange(entity, "")});
      ++i;
    } else if (Contains(detail, kEntity)) {
      entity = detail.substr(detail.find(kEntity));
    } else if (all.back().headline.starts_with("OCLGRIND FATAL") && all.back().kernel.empty()) {
      all.back().headline += ": " + detail;
    }
  }
  return all;
}

std::string OclgrindLibrary(const fs::path& scratch) {
  RunProgram({"oclgrind", "sh", "-c", "echo $LD_PRELOAD > preload"}, scratch, kCompilerLimit);
  for (const std::string& library : Split(ReadSmallFile(scratch / "preload"), ": \n")) {
    if (Contains(BaseName(library), "oclgrind")) return library;
  }
  return "";
}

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

  OclgrindReport report{DistinctErrors(ReadSmallFile(folder / "oclgrind.log"))};
  if (!status) {
    report.problem = "it was stopped after " + FormatDuration(limit);
  } else if (*status != 0) {
    report.problem = "the reproducer fails under it; run `oclgrind ./a.out` to see why";
  }
  return report;
}

}  // namespace clwatch::replay
