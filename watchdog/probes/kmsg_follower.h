// Follows the kernel log from now on, if the user may read it.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace clwatch {

class KmsgFollower {
 public:
  explicit KmsgFollower(const std::filesystem::path& path);
  KmsgFollower(const KmsgFollower&) = delete;
  KmsgFollower& operator=(const KmsgFollower&) = delete;
  ~KmsgFollower();

  // The new lines about a GPU, without their stamps. Never blocks.
  std::vector<std::string> Take();

 private:
  bool WithinRate();

  int fd_;
  std::chrono::steady_clock::time_point period_start_;
  int lines_in_period_ = 0;
};

}  // namespace clwatch
