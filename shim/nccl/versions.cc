#include "shim/streams/versions.h"

#include "shim/nccl/library.h"
#include "shim/thread_state.h"
#include "trace/schema/records.h"

namespace clwatch::shim::nccl {

void WriteVersions(const Library& library) {
  if (int code = 0; library.version && library.version(&code) == 0) {
    // The minor number got a second digit with 2.9.
    const int major = code < 10000 ? 1000 : 10000;
    Write(rec::Fact{library.is_rccl ? "library RCCL" : "library NCCL",
                    streams::Dotted(code / major, code % major / 100, code % 100)});
  }
  streams::WriteLibraryVersions();
}

}  // namespace clwatch::shim::nccl
