// The loops of a function: how often each can turn, and on which values its end depends.
#pragma once

#include "instrument/syntax.h"

namespace clwatch::instrument {

// A `for` that moves an integer by a fixed step towards a fixed bound.
struct Counting {
  const Node *counter = nullptr, *bound = nullptr;
  const Node* step = nullptr;  // Null for 1.
  bool upward = true, inclusive = false;
  CXType compared_as{};
};

// An expression whose latest value a stopped work-item reports.
struct Watched {
  const Node* node = nullptr;
  std::string name;
  std::string type;  // In OpenCL C.
  rec::LoopValue::Type reported_as{};
};

struct Loop {
  const Node* node = nullptr;  // The statement, or for a loop of gotos its label.
  Range range;
  const Node* body = nullptr;  // Null for a loop of gotos.
  const Node *start = nullptr, *condition = nullptr, *advance = nullptr;  // Each may be null.
  std::vector<const Node*> gotos;                                         // Those that jump back.

  std::optional<Counting> counting;
  std::optional<uint64_t> most_turns;  // Where the source alone bounds them.
};

// Outer ones before those in them.
std::vector<Loop> FindLoops(const Syntax& syntax, const Function& function);

struct LoopEnding {
  size_t offset = 0;  // Of the condition that the user should read.
  std::vector<Watched> values;
  bool waits = false;  // It depends on volatile or atomic memory.
};

LoopEnding EndingOf(const Syntax& syntax, const Loop& loop, const Function& function);

// Whether a `break`, `continue`, `goto` or `return` in the node can skip the rest of it.
bool JumpsOut(const Node& node);

}  // namespace clwatch::instrument
