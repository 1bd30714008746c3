// How evidence names commands and queues.
#pragma once

#include <string>
#include <vector>

#include "analysis/model/model.h"

namespace clwatch {

// "buffer", "sub-buffer", "SVM"; "kernel"
std::string_view NounOf(rec::Memory::Kind kind);
std::string_view NounOf(const Object& object);

// "buffer 17"
std::string NameOf(const Object& object);

// "#4812 sgemm"
std::string Mention(const Command& command);
std::string Mention(uint64_t id, const Shape& shape);

// "queue 2"; "a queue" for one whose definition we have not seen.
std::string Mention(const Queue& queue);

// "#12 fill, #13 sgemm and 4 more"
std::string Mention(const std::vector<const Command*>& commands);

}  // namespace clwatch
