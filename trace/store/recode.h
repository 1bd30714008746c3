// Encodes the records of a block anew: to change some, or to take them out of their chain.
#pragma once

#include <functional>
#include <string>

#include "trace/store/block.h"

namespace clwatch {

// Returns one or more blocks, in which each record keeps its number. `decoder` has just opened
// the block with this header. `edit`, if given, may change each record.
std::string Recode(const BlockHeader& header, BlockDecoder& decoder, BlockEncoder& encoder,
                   const std::function<void(Record&)>& edit = {});

}  // namespace clwatch
