// The names of the results that calls return.
#pragma once

#include <string>

#include "trace/schema/api.h"

namespace clwatch {

// "CL_OUT_OF_RESOURCES", "ncclSuccess"; the number itself where it has no name.
std::string ResultName(Api api, int32_t result);

}  // namespace clwatch
