// The limits that a process may run under. What we take of them, the program no longer has.
#pragma once

#include <string>

namespace clwatch::shim {

// Call before starting any thread. Says which limit leaves no room for recording, if one does.
std::string FitWithinLimits();

bool AddressesAreScarce();

}  // namespace clwatch::shim
