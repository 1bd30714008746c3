// A key-value store in Redis or Valkey. It uses only these keys, all of which expire:
//
//   clwatch:JOB:GROUP/NAME   a string: a format byte, and then the value
//   clwatch:JOB:GROUP        a sorted set of the group's names, by their time of expiry
//
// JOB is the NAME of the URL. Thanks to the set, listing a group does not scan the whole server.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "watchdog/meeting/redis_connection.h"
#include "watchdog/meeting/store.h"

namespace clwatch {

class RedisStore : public KeyValueStore {
 public:
  // Connects at the first call, and again after a failure.
  RedisStore(RedisAddress address, RedisCredentials credentials)
      : address_(std::move(address)), credentials_(std::move(credentials)) {}

  std::string Address() const override { return address_.Url(); }
  void Put(const StoreKey& key, const std::string& value, Nanos lifetime) override;
  std::string Claim(const StoreKey& key, const std::string& value, Nanos lifetime) override;
  std::optional<std::string> Get(const StoreKey& key) override;
  Entries List(const std::string& group, const std::set<std::string>& except) override;
  void Remove(const StoreKey& key) override;

 private:
  using Command = RedisConnection::Command;
  using Reply = RedisConnection::Reply;

  std::string GroupKey(const std::string& group) const;
  std::string EntryKey(const StoreKey& key) const;
  Command ReadCommand(const StoreKey& key) const;
  Reply Write(const StoreKey& key, const std::string& value, Nanos lifetime, const char* how);

  // Throws for an error reply, unless it only says that a key is of another type.
  std::vector<Reply> Run(const std::vector<Command>& commands);
  std::vector<Reply> RunConnected(const std::vector<Command>& commands);

  const RedisAddress address_;
  const RedisCredentials credentials_;
  std::optional<RedisConnection> connection_;
  // A server in trouble is left alone for a moment, and requests that have piled up fail at once.
  std::optional<StoreError> failure_;
  Nanos retry_at_ = 0;
};

}  // namespace clwatch
