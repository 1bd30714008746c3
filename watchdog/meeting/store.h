// A key-value store that the watchdogs of a job can all reach. Its calls block: use it through
// Meeting.
//
// A key is a group and a name. Every entry expires, by the store's clock and never by a host's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/nanos.h"

namespace clwatch {

struct StoreKey {
  std::string group, name;
};

// Whether `text` may be a group or a name: 1 to 120 letters, digits and "_-.", and no leading dot.
bool IsKeyPart(std::string_view text);

class StoreError : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    kSlow,
    kFull,
    kUnreachable,
    kRefused,  // For a wrong password, a missing permission, or data past a limit.
  };

  StoreError(Kind kind, const std::string& cause) : std::runtime_error(cause), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// One thread at a time may use a store. Every call may throw StoreError.
class KeyValueStore {
 public:
  using Entries = std::map<std::string, std::string>;  // By name.

  // A larger value cannot be put, and reads as absent.
  static constexpr size_t kMaxValueBytes = size_t{1} << 20;
  // A group with more cannot be listed.
  static constexpr size_t kMaxListedEntries = 65536, kMaxListedBytes = size_t{128} << 20;

  virtual ~KeyValueStore() = default;

  // For messages: a path or a URL.
  virtual std::string Address() const = 0;

  virtual void Put(const StoreKey& key, const std::string& value, Nanos lifetime) = 0;

  // Puts `value` if the key is absent, has expired, or holds `value` already. Returns what the key
  // then holds. Of several callers with different values, one wins.
  virtual std::string Claim(const StoreKey& key, const std::string& value, Nanos lifetime) = 0;

  virtual std::optional<std::string> Get(const StoreKey& key) = 0;

  // The entries of `group`, but for those named in `except`.
  virtual Entries List(const std::string& group, const std::set<std::string>& except) = 0;

  virtual void Remove(const StoreKey& key) = 0;

 protected:
  // Gathers the result of List, within its limits.
  class Listing {
   public:
    static void CheckCount(size_t entries);
    void Add(const std::string& name, std::string value);
    Entries Take() { return std::move(entries_); }

   private:
    Entries entries_;
    size_t bytes_ = 0;
  };
};

}  // namespace clwatch
