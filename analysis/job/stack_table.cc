#include "analysis/job/stack_table.h"

namespace clwatch::job {

uint32_t StackTable::Add(const StackRef& stack) {
  constexpr size_t kMaxFrames = 12, kMaxName = 300;
  if (const auto known = places_.find(stack); known != places_.end()) return known->second;
  if (!stack || !name_ || places_.size() == kMaxStacks) return 0;
  std::vector<NamedLine> lines = name_(stack);
  if (lines.size() > kMaxFrames) lines.resize(kMaxFrames);
  Packer<rec::ScriptFrame> frames;
  for (const NamedLine& line : lines)
    frames.Add({line.function.substr(0, kMaxName), line.file.substr(0, kMaxName), line.line});
  stacks_.Add({frames});
  const auto place = static_cast<uint32_t>(places_.size() + 1);
  return places_[stack] = place;
}

}  // namespace clwatch::job
