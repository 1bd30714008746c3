// Which way a process on a Raspberry Pi reaches the QPUs, judged from what it has open and mapped,
// and written as facts. We look at the few moments when that can have changed. On another machine
// nothing is written.
#pragma once

namespace clwatch::shim {
class Session;
}

namespace clwatch::shim::videocore {

// A driver has set up a device. The caller does not hold ForkMutex().
void NoticeOpenClDevice(Session& session);
bool UsesOpenCl();

// Before a message goes to the mailbox, or a job to VCHIQ.
void NoticeMailbox(Session& session, bool job);
void NoticeServiceJob(Session& session);

}  // namespace clwatch::shim::videocore
