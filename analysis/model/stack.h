// Call stacks as recorded: addresses and the modules that held them. report/ finds the symbols.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace clwatch {

struct NamedLine {
  std::string function, file;
  uint32_t line = 0;
};

// See rec::Symbol.
struct PackedSymbol {
  std::vector<NamedLine> frames;
  bool changed = false, missing = false;
};
// By a module's path and an offset in it. Empty unless the trace comes from a pack.
using PackedSymbols = std::map<std::pair<std::string, uint64_t>, PackedSymbol>;

// See rec::Module.
struct Module {
  uint64_t bias = 0, start = 0, end = 0;
  std::string path;
  std::string build_id;                         // Raw bytes.
  std::shared_ptr<const PackedSymbols> packed;  // May be null.
};

struct Stack {
  struct Frame {
    uint64_t address = 0;                  // A return address.
    std::shared_ptr<const Module> module;  // Null if no known module held it.
  };
  using ScriptFrame = NamedLine;
  uint32_t id = 0;
  std::vector<Frame> frames;  // Innermost first, as is `script`.
  std::vector<ScriptFrame> script;
};

// Null where no stack was recorded.
using StackRef = std::shared_ptr<const Stack>;

// Equal for stacks through the same lines, also in processes that are laid out differently.
uint64_t DigestOf(const Stack& stack);

using Modules = std::map<uint64_t, std::shared_ptr<const Module>>;  // By start address.

// See rec::Threads.
struct ThreadGroup {
  std::vector<uint32_t> ids;
  uint32_t count = 0;
  std::string place;
  StackRef stack;
};

// Names a stack within its process, and so a call site; 0 is none. See Process::StackOf.
using StackId = uint32_t;

}  // namespace clwatch
