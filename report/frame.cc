#include "report/frame.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>

#include "analysis/apis/dialect.h"
#include "analysis/apis/frameworks.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/text.h"

namespace clwatch {
namespace {

using Owner = Frame::Owner;
using Patterns = const std::vector<std::string_view>&;

// The demangler recurses on its input.
constexpr size_t kMaxMangledSize = 2000;
constexpr size_t kMaxShownSize = 300;

bool StartsWithAny(std::string_view text, Patterns prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

std::string NearPath(const std::string& path) {
  static const std::string here = [] {
    std::error_code ignored;
    return std::filesystem::current_path(ignored).string() + "/";
  }();
  // An installed module is known by its place in its package: torch/nn/functional.py.
  for (const std::string_view root : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = path.rfind(root); at != path.npos) return path.substr(at + root.size());
  }
  if (const size_t at = path.rfind("/lib/python3"); at != path.npos)
    return path.substr(at + sizeof "/lib");
  return here.size() > 2 && path.starts_with(here) ? path.substr(here.size()) : path;
}

// Drops all that stands in brackets, but for the brackets that name an operator.
std::string WithoutBrackets(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (depth == 0 && plain.ends_with("operator")) {
      const bool call = name.substr(i).starts_with("()");
      const size_t end = call ? i + 2 : name.find_first_of("( ", i + 1);
      plain += name.substr(i, end - i);
      i = std::min(end, name.size()) - 1;
    } else if (std::string_view("(<[").find(name[i]) != name.npos) {
      ++depth;
    } else if (std::string_view(")>]").find(name[i]) != name.npos) {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0) {
      plain += name[i];
    }
  }
  return plain;
}

// nvcc links its runtime into the program, and writes a stub for each kernel.
bool IsOfLinkedRuntime(const Frame& frame) {
  const std::string& name = frame.function;
  const bool is_call = frame.line == 0 && name.starts_with("cuda") && name.size() > 4 &&
                       name[4] >= 'A' && name[4] <= 'Z';
  return is_call || StartsWithAny(name, {"libcudart_static_", "__cuda", "cudaLaunchKernel"}) ||
         name.find("__device_stub_") != name.npos;
}

// Of the library frames below the user's, innermost first, the one that the user meant to call. A
// Python decorator puts a nested function, such as "log.<locals>.wrapper", in front of it.
const Frame* CalledFunction(std::span<const Frame* const> frames) {
  const auto called = std::find_if(frames.rbegin(), frames.rend(), [](const Frame* frame) {
    return !Contains(frame->function, ".<locals>.");
  });
  if (called != frames.rend() && (*called)->script) return *called;
  return frames.empty() ? nullptr : frames.back();
}

}  // namespace

bool IsPlumbingModule(std::string_view path) {
  const auto is_its = [&](const Dialect& api) {
    return StartsWithAny(BaseName(path), api.libraries);
  };
  return std::ranges::any_of(AllDialects(), is_its) ||
         StartsWithAny(BaseName(path),
                       {"libclwatch.", "libc.so", "libc-2.", "ld-linux", "libpthread", "libstdc++",
                        "libc++.", "libgcc_s", "libffi"});
}

Owner OwnerOf(const Frame& frame) {
  if (frame.script) {
    if (IsPlumbingScript(frame.file, frame.function)) return Owner::kPlumbing;
    return IsInstalled(frame.file) ? Owner::kLibrary : Owner::kUser;
  }
  const auto is_its = [&](const Framework& framework) {
    return StartsWithAny(frame.function, framework.functions);
  };
  if (std::ranges::any_of(AllFrameworks(), is_its) ||
      MatchesFramework(&Framework::sources, "/" + frame.file) || frame.function == "_start" ||
      Contains(frame.file, "/include/c++/") ||
      StartsWithAny(frame.function, {"std::", "__gnu_cxx::"}) || IsPlumbingModule(frame.module) ||
      IsOfLinkedRuntime(frame)) {
    return Owner::kPlumbing;
  }
  const bool installed = IsInstalled(frame.module) || IsInstalled(frame.file);
  return installed || frame.module.empty() ? Owner::kLibrary : Owner::kUser;
}

CallSite FindCallSite(const Frames& frames) {
  std::vector<const Frame*> shown;
  for (const Frame& frame : frames) {
    // Below a script's own frames there is only the interpreter.
    if (!frame.script && !shown.empty() && shown.back()->script) break;
    if (frame.owner != Owner::kPlumbing) shown.push_back(&frame);
  }
  if (shown.empty()) return {.frame = frames.empty() ? nullptr : &frames.front()};

  auto best = std::find_if(shown.begin(), shown.end(), [](const Frame* frame) {
    return frame->owner == Owner::kUser && frame->line != 0;
  });
  if (best == shown.end()) {
    best = std::find_if(shown.begin(), shown.end(), [](const Frame* frame) {
      return frame->owner == Owner::kUser &&
             (!frame->function.empty() || frame->changed || frame->missing);
    });
  }
  if (best == shown.end()) best = shown.begin();

  CallSite site = {.frame = *best, .library = CalledFunction({shown.begin(), best})};
  site.callers.assign(best + 1, shown.end());
  // Bare addresses tell two callers apart, but crowd out the names where there are many.
  const auto nameless = [](const Frame* frame) { return frame->function.empty(); };
  if (site.callers.size() > 2) {
    site.callers.erase(std::remove_if(site.callers.begin() + 2, site.callers.end(), nameless),
                       site.callers.end());
  }
  return site;
}

std::string Describe(const Frame& frame) {
  const std::string function = Abridged(frame.function, kMaxShownSize);
  if (!frame.file.empty()) {
    std::string place = Abridged(NearPath(frame.file), kMaxShownSize);
    if (frame.line != 0) place += ":" + std::to_string(frame.line);
    return function.empty() ? place : function + " at " + place;
  }
  std::string place = Hex(frame.offset);
  if (!frame.module.empty()) place = Abridged(BaseName(frame.module), kMaxShownSize) + "+" + place;
  return function.empty() ? place : function + " (" + place + ")";
}

std::string ShortFunctionName(const std::string& symbol) {
  std::string name = symbol.substr(0, symbol.find_first_of(".@", 1));  // f.isra.0, f@@VERSION
  if (!name.starts_with("_Z") || name.size() > kMaxMangledSize) return name;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;
  name = WithoutBrackets(Replaced(demangled.get(), "(anonymous namespace)::", ""));
  for (const char* qualifier : {" const", " volatile", " &&", " &"})
    name = Replaced(name, qualifier, "");
  name.erase(name.find_last_not_of(' ') + 1);
  // A template's name begins with its return type.
  return name.substr(name.rfind(' ', name.find("operator")) + 1);
}

}  // namespace clwatch
