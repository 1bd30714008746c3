// One property message on its way to the firmware and back.
#pragma once

#include "shim/videocore/request.h"

namespace clwatch::shim::videocore {

// Records the message, passes it on as it is, and records the reply.
int Transact(const Request& request);

}  // namespace clwatch::shim::videocore
