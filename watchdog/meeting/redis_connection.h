// A blocking connection to Redis or Valkey, through hiredis. The server is not trusted: each reply
// is bounded in time, size and shape. Failures are thrown as StoreError, after which the connection
// is of no further use.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "watchdog/meeting/redis_address.h"

struct redisContext;

namespace clwatch {

class RedisConnection {
 public:
  using Command = std::vector<std::string>;

  struct Reply {
    bool error = false;
    std::string text;                   // Of a string, a status or an error.
    std::vector<std::string> elements;  // Of an array.
  };

  RedisConnection(const RedisAddress& address, const RedisCredentials& credentials);

  // Sends all the commands at once, and then reads their replies.
  std::vector<Reply> Pipeline(const std::vector<Command>& commands);

 private:
  struct Free {
    void operator()(redisContext* context) const;
  };

  void Authenticate(const RedisCredentials& credentials);
  Reply ReadReply();
  [[noreturn]] void Fail() const;

  std::unique_ptr<redisContext, Free> context_;
};

}  // namespace clwatch
