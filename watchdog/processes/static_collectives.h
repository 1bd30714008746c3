// Notices NCCL or RCCL linked into the program or one of its libraries. No call to such a copy
// passes through the shim, so silence would read as health.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>

#include "base/nanos.h"

namespace clwatch {

class StaticCollectives {
 public:
  explicit StaticCollectives(pid_t program);

  // Looks at our descendants, less and less often. Says what it finds, once.
  void Poll();
  // For a run in which no call was seen: the program may have ended before any look.
  void CheckProgram() { Check(program_file_); }

 private:
  void Check(const std::string& path);

  std::string program_file_;
  Nanos next_look_, pause_ = kSecond;
  std::set<std::string> checked_;
  bool said_ = false;
};

}  // namespace clwatch
