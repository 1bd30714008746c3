// Remembers which source gave which program binary, so that a run which loads its programs from a
// cache can be explained as well as the run that built them. One private file for each binary, in
// $CLWATCH_SOURCES or else $XDG_CACHE_HOME/clwatch/sources; those used longest ago make room.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clwatch {

// As in rec::CapturedHeader.
struct IncludedFile {
  std::string includer, name, path, content;
  bool operator==(const IncludedFile&) const = default;
};

// What was given to the compiler once.
struct SourceUnit {
  std::string text, options;
  std::vector<IncludedFile> headers;
  bool operator==(const SourceUnit&) const = default;
};

struct KnownSource {
  std::vector<SourceUnit> units;            // Never empty.
  std::optional<std::string> link_options;  // Set if they were compiled and then linked.

  size_t Bytes() const;
  bool operator==(const KnownSource&) const = default;
};

// A store that cannot be used remembers nothing, and says nothing of it.
class SourceStore {
 public:
  static constexpr size_t kMaxFiles = 4096;

  // The user's own; none if CLWATCH_SOURCES is "off".
  SourceStore();
  SourceStore(std::filesystem::path folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  bool enabled() const { return !folder_.empty(); }
  void Remember(std::string_view binary, const KnownSource& source) const;
  std::optional<KnownSource> Recall(std::string_view binary) const;

 private:
  bool IsPrivate() const;
  std::filesystem::path FileOf(std::string_view binary) const;
  void MakeRoom(uint64_t bytes) const;

  std::filesystem::path folder_;
  uint64_t max_bytes_ = uint64_t{256} << 20;
};

}  // namespace clwatch
