// Kernel arguments, and the memory that a command uses. Their state is in the model.
#pragma once

#include "analysis/tracking/references.h"

namespace clwatch {

// Drivers allow a kernel about 4 KiB of arguments in all.
inline constexpr uint32_t kMaxArguments = 1024;

void SetArgument(const Process& process, References& references, const rec::SetArg& call,
                 std::string_view value);
void UseArguments(Command& command, const Kernel& kernel);
// The same for those that come with the launch.
void UseGivenArguments(References& references, Command& command, const rec::Enqueue& record);
void UseAccesses(References& references, Command& command, const rec::Enqueue& record);

}  // namespace clwatch
