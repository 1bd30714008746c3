// The value of --meet, and the credentials that go with it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace clwatch {

struct RedisAddress {
  std::string host;  // Without brackets.
  uint16_t port = 6379;
  std::string name;  // Sets this job's keys apart.

  // Reads redis://HOST[:PORT]/NAME. Throws an error that never quotes `url`, which may hold a
  // secret.
  static RedisAddress Parse(std::string_view url);

  std::string Url() const;
};

struct RedisCredentials {
  std::string user, password;  // Either may be empty.
};

// The first call takes the password out of our environment, so that no child inherits it. Make that
// call before there is a thread or a child.
const RedisCredentials& TakeRedisCredentials();

}  // namespace clwatch
