// Frames of a call stack, with names and lines.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clwatch {

struct Frame {
  // Whose code it is, by its name and its paths.
  enum class Owner : uint8_t {
    kUser,
    kLibrary,   // Installed with the system or an interpreter.
    kPlumbing,  // Bindings and the language's runtime, which nobody wants to read about.
  };

  std::string function, file;  // Empty where unknown.
  uint32_t line = 0;
  std::string module;   // Its path; empty for a script's frame.
  uint64_t offset = 0;  // The return address as the module's file has it, or in memory without one.
  bool inlined = false;
  bool script = false;
  bool changed = false;  // The module's file is no longer the one that ran.
  bool missing = false;  // Or it is not there at all.
  Owner owner = Owner::kUser;
};

// Innermost first. A script's frames come before the interpreter's own.
using Frames = std::vector<Frame>;

Frame::Owner OwnerOf(const Frame& frame);

// Whether the module is the loader or the runtime, whose debug information is not worth reading.
bool IsPlumbingModule(std::string_view path);

// The frame that the user should open, and what is worth showing around it.
struct CallSite {
  const Frame* frame = nullptr;    // Null if there are no frames.
  const Frame* library = nullptr;  // The library function that it called, if any.
  std::vector<const Frame*> callers;
};
CallSite FindCallSite(const Frames& frames);

// "Conv::backward at src/conv.cpp:722", "run (libfoo.so+0x1a2b)" or "libfoo.so+0x1a2b". Paths below
// the current folder are relative to it. The text is not yet Printable.
std::string Describe(const Frame& frame);

// "ns::Conv::backward" for a mangled name: no parameters, template arguments or clone suffix.
std::string ShortFunctionName(const std::string& symbol);

}  // namespace clwatch
