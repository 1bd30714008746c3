#include "analysis/model/stack.h"

#include "base/hash.h"

namespace clwatch {

uint64_t DigestOf(const Stack& stack) {
  std::string text;
  for (const NamedLine& frame : stack.script) text += frame.file + std::to_string(frame.line);
  if (!stack.script.empty()) return Hash(text);
  for (const auto& [address, module] : stack.frames) {
    if (module) text += module->path + std::to_string(address - module->bias);
  }
  return Hash(text);
}

}  // namespace clwatch
