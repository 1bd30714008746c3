// Call stacks as recorded: addresses and the modules that held them. report/ finds the symbols.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace clwatch {

// See rec::Module.
struct Module {
  uint64_t bias = 0, start = 0, end = 0;
  std::string path;
  std::string build_id;  // Raw bytes.
};

struct Stack {
  struct Frame {
    uint64_t address = 0;                  // A return address.
    std::shared_ptr<const Module> module;  // Null if no known module held it.
  };
  struct ScriptFrame {
    std::string function, file;
    uint32_t line = 0;
  };
  uint32_t id = 0;
  std::vector<Frame> frames;  // Innermost first, as is `script`.
  std::vector<ScriptFrame> script;
};

// Null where no stack was recorded.
using StackRef = std::shared_ptr<const Stack>;

// Names a stack within its process, and so a call site; 0 is none. See Process::StackOf.
using StackId = uint32_t;

}  // namespace clwatch
