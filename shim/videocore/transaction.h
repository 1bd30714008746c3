// One property message on its way to the firmware and back.
#pragma once

namespace clwatch::shim::videocore {

using Ioctl = int (*)(int, unsigned long, ...);

// Records the message, passes it to `real` as it is, and records the reply.
int Transact(Ioctl real, int fd, unsigned long request, void* message);

}  // namespace clwatch::shim::videocore
