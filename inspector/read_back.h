// Which commands bring results to the host. A capture holds a hash of most of them.
#pragma once

#include "analysis/model/command.h"

namespace clwatch {

// A read, a map for reading, or a copy from SVM into the host's own memory.
bool IsReadBack(const Command& command, const rec::Enqueue& record);

// For a headline: "; 1 of 2 read-backs could not be compared", or nothing if all were.
std::string UncheckedClause(uint64_t compared, uint64_t unchecked);

}  // namespace clwatch
