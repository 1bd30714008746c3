#include "analysis/kernel_log/evidence.h"

#include <algorithm>

#include "analysis/model/model.h"

namespace clwatch {

LogIdentity IdentityInLog(const Process& process, Nanos utc_offset) {
  LogIdentity subject{.pid = process.pid,
                      .names = {process.executable},
                      .host = process.host,
                      .start = process.started,
                      .end = process.now,
                      .uptime = process.uptime,
                      .utc_offset = utc_offset};
  // A script that is run by its "#!" line gives the process its own name.
  for (size_t i = 0; i < process.argv.size() && i < 2; ++i) {
    subject.names.push_back(process.argv[i]);
  }
  for (const auto& thread : process.threads) subject.threads.push_back(thread.first);
  return subject;
}

void AttachKernelLog(const KernelLog& log, const LogIdentity& subject,
                     std::vector<Evidence>& evidence) {
  const auto is_ours = [](const Evidence& line) { return line.label == kKernelLogLabel; };
  const std::vector<std::string> lines = DescribeKernelLog(log, subject);
  if (lines.size() == 1 && std::ranges::any_of(evidence, is_ours)) return;
  std::erase_if(evidence, is_ours);
  for (const std::string& line : lines) {
    evidence.push_back({std::string(kKernelLogLabel), line});
  }
}

}  // namespace clwatch
