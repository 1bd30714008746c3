// A key-value store in a folder that the hosts share. An entry is the file GROUP/NAME: a header
// line with its lifetime and a unique id, and then the value.
//
// It relies only on what NFS gives: rename and link are atomic, the server stamps a file when it
// is written, and opening a file or a folder revalidates the client's cache of it. It takes no
// lock. An entry's age is the difference of two such stamps, so hosts' clocks play no part.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "watchdog/meeting/store.h"

namespace clwatch {

class FolderStore : public KeyValueStore {
 public:
  // `root` is made at the first write. Its parent must exist by then.
  explicit FolderStore(std::filesystem::path root) : root_(std::move(root)) {}

  std::string Address() const override { return root_; }
  void Put(const StoreKey& key, const std::string& value, Nanos lifetime) override;
  std::string Claim(const StoreKey& key, const std::string& value, Nanos lifetime) override;
  std::optional<std::string> Get(const StoreKey& key) override;
  Entries List(const std::string& group, const std::set<std::string>& except) override;
  void Remove(const StoreKey& key) override;

 private:
  struct Entry {
    std::string id, value;
    bool expired = false;
  };
  enum class Expired : bool { kKeep, kRemove };
  class Draft;

  // Empty if the file is missing, or is no entry.
  std::optional<Entry> Read(const std::filesystem::path& file, Expired expired = Expired::kKeep);
  // The time by the file system's clock.
  Nanos Now(const std::filesystem::path& folder);

  const std::filesystem::path root_;
  // The stamp of the last file that we wrote, and our own uptime just after.
  Nanos last_stamp_ = 0, last_stamp_at_ = 0;
};

}  // namespace clwatch
