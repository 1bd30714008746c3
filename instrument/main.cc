// clwatch-instrument: makes the twin of one OpenCL C program. See twin/messages.h.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "instrument/rewrite.h"

int main() {
  using namespace clwatch;
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    std::fputs("clwatch-instrument is started by clwatch run --guard and by clinspect replay\n",
               stderr);
    return 2;
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it came to us ignored, there would be no status to wait for.
  const std::optional<std::string> request = twin::Receive(STDIN_FILENO);
  if (!request) return 1;
  const auto probe = [](const std::string& source, const std::string& options) {
    twin::Send(STDIN_FILENO, Encode(twin::Reply{twin::Reply::Kind::kProbe, source, options}));
    return twin::Receive(STDIN_FILENO).value_or("");
  };
  return twin::Send(STDIN_FILENO, instrument::Rewrite(Decode<twin::Request>(*request), probe)) ? 0
                                                                                               : 1;
}
