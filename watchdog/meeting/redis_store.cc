#include "watchdog/meeting/redis_store.h"

#include <algorithm>

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"

namespace clwatch {
namespace {

// With it no stored string is empty, which is how GETRANGE shows an absent key.
constexpr char kRedisValueFormat = '1';

// Returns the value that holds the key against a claim, or else nothing.
constexpr const char* kRedisWriteScript = R"(
local name, value, lifetime, how, last_byte = unpack(ARGV)
if how == 'claim' then
  local holder = redis.call('GETRANGE', KEYS[1], 0, last_byte)
  if holder ~= '' and holder ~= value then return holder end
end
redis.call('SET', KEYS[1], value, 'PX', lifetime)
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', now - 2)
redis.call('ZADD', KEYS[2], now + math.ceil(lifetime / 1000), name)
if redis.call('PTTL', KEYS[2]) < tonumber(lifetime) then redis.call('PEXPIRE', KEYS[2], lifetime) end
return ''
)";

// One byte more than the largest entry is read, to tell one that is too large.
std::string LastByteToRead() { return std::to_string(KeyValueStore::kMaxValueBytes + 1); }

std::optional<std::string> ValueIn(const RedisConnection::Reply& reply) {
  if (reply.error || !reply.text.starts_with(kRedisValueFormat) ||
      reply.text.size() > KeyValueStore::kMaxValueBytes + 1) {
    return std::nullopt;
  }
  return reply.text.substr(1);
}

StoreError ErrorOfServer(const std::string& text) {
  using Kind = StoreError::Kind;
  if (text.starts_with("NOAUTH") || Contains(text, "unauthenticated")) {
    return {Kind::kRefused, "it wants a password: set CLWATCH_MEET_PASSWORD"};
  }
  if (Contains(text, "OOM command")) return {Kind::kFull, "it has reached its maxmemory"};
  const bool busy = text.starts_with("BUSY") || text.starts_with("LOADING");
  return {busy ? Kind::kSlow : Kind::kRefused, Abridged(text, 120)};
}

}  // namespace

std::string RedisStore::GroupKey(const std::string& group) const {
  return "clwatch:" + address_.name + ":" + group;
}

std::string RedisStore::EntryKey(const StoreKey& key) const {
  return GroupKey(key.group) + "/" + key.name;
}

RedisStore::Command RedisStore::ReadCommand(const StoreKey& key) const {
  return {"GETRANGE", EntryKey(key), "0", LastByteToRead()};
}

std::vector<RedisStore::Reply> RedisStore::RunConnected(const std::vector<Command>& commands) {
  if (connection_) {
    try {
      return connection_->Pipeline(commands);
    } catch (const StoreError& error) {
      // Servers close idle connections. All our commands are safe to repeat.
      if (error.kind() != StoreError::Kind::kUnreachable) throw;
    }
  }
  return connection_.emplace(address_, credentials_).Pipeline(commands);
}

std::vector<RedisStore::Reply> RedisStore::Run(const std::vector<Command>& commands) {
  if (failure_ && MonotonicNow() < retry_at_) throw StoreError(*failure_);
  std::vector<Reply> replies;
  try {
    replies = RunConnected(commands);
  } catch (const StoreError& error) {
    connection_.reset();
    failure_ = error;
    retry_at_ = MonotonicNow() + kSecond;
    throw;
  }
  for (const Reply& reply : replies) {
    if (reply.error && !reply.text.starts_with("WRONGTYPE")) throw ErrorOfServer(reply.text);
  }
  return replies;
}

RedisStore::Reply RedisStore::Write(const StoreKey& key, const std::string& value, Nanos lifetime,
                                    const char* how) {
  const std::string milliseconds = std::to_string(std::max<Nanos>(lifetime / kMillisecond, 1));
  Reply reply = Run({{"EVAL", kRedisWriteScript, "2", EntryKey(key), GroupKey(key.group), key.name,
                      kRedisValueFormat + value, milliseconds, how, LastByteToRead()}})
                    .front();
  if (reply.error) throw ErrorOfServer(reply.text);
  return reply;
}

void RedisStore::Put(const StoreKey& key, const std::string& value, Nanos lifetime) {
  Write(key, value, lifetime, "put");
}

std::string RedisStore::Claim(const StoreKey& key, const std::string& value, Nanos lifetime) {
  const Reply reply = Write(key, value, lifetime, "claim");
  if (reply.text.empty()) return value;
  if (std::optional<std::string> holder = ValueIn(reply)) return std::move(*holder);
  throw StoreError(StoreError::Kind::kRefused, EntryKey(key) + " is damaged");
}

std::optional<std::string> RedisStore::Get(const StoreKey& key) {
  return ValueIn(Run({ReadCommand(key)}).front());
}

KeyValueStore::Entries RedisStore::List(const std::string& group,
                                        const std::set<std::string>& except) {
  std::vector<std::string> names =
      Run({{"ZRANGE", GroupKey(group), "0", std::to_string(kMaxListedEntries)}}).front().elements;
  Listing::CheckCount(names.size());
  std::erase_if(names,
                [&](const std::string& name) { return !IsKeyPart(name) || except.contains(name); });
  // In batches, which bounds what is in memory before Listing has counted it.
  constexpr size_t kBatch = 32;
  Listing listing;
  for (size_t first = 0; first < names.size(); first += kBatch) {
    std::vector<Command> commands;
    for (size_t i = first; i < std::min(first + kBatch, names.size()); ++i) {
      commands.push_back(ReadCommand({group, names[i]}));
    }
    const std::vector<Reply> replies = Run(commands);
    for (size_t i = 0; i < replies.size(); ++i) {
      std::optional<std::string> value = ValueIn(replies[i]);
      if (value) listing.Add(names[first + i], std::move(*value));
    }
  }
  return listing.Take();
}

// Its name stays in the group's set until it would have expired.
void RedisStore::Remove(const StoreKey& key) { Run({{"DEL", EntryKey(key)}}); }

}  // namespace clwatch
