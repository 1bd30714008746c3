// Why a call was refused, as far as the trace shows.
#pragma once

#include <string>

#include "analysis/model/model.h"

namespace clwatch {

// A clause, or nothing. `command` is null unless the call is an enqueue.
std::string ExplainRefusal(const Process& process, const Call& call, const Command* command);

// The first parameter that needs an object and was given none; empty if there is none.
std::string_view NullOperand(const Call& call, const Command* command);

}  // namespace clwatch
