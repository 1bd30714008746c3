#include "watchdog/meeting/redis_address.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "base/environment.h"
#include "base/text.h"
#include "watchdog/meeting/store.h"

namespace clwatch {
namespace {

constexpr std::string_view kRedisScheme = "redis://";
constexpr const char* kRedisPasswordVariable = "CLWATCH_MEET_PASSWORD";

[[noreturn]] void RefuseRedisUrl(const std::string& why) {
  throw std::runtime_error("--meet (CLWATCH_MEET) " + why);
}

bool HoldsOnly(std::string_view text, std::string_view besides_alphanumerics) {
  return std::ranges::all_of(text, [&](char c) {
    return IsDigit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') ||
           besides_alphanumerics.find(c) != std::string_view::npos;
  });
}

}  // namespace

RedisAddress RedisAddress::Parse(std::string_view url) {
  const std::string form = ": write redis://HOST:PORT/NAME";
  if (url.find_first_of("@?") != std::string_view::npos) {
    RefuseRedisUrl(
        "takes no user, password or query, since other users can read a command line: set "
        "CLWATCH_MEET_PASSWORD, and CLWATCH_MEET_USER if the server needs one");
  }
  if (url.starts_with("rediss://")) RefuseRedisUrl("does not support TLS" + form);
  if (!url.starts_with(kRedisScheme)) RefuseRedisUrl("is not a Redis URL" + form);
  url.remove_prefix(kRedisScheme.size());

  RedisAddress address;
  const size_t slash = url.find('/');
  if (slash != std::string_view::npos) address.name = url.substr(slash + 1);
  if (!IsKeyPart(address.name)) {
    RefuseRedisUrl("needs a NAME of up to 120 letters, digits, '_', '-' and '.'" + form);
  }
  std::string_view host = url.substr(0, slash);
  if (const size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    address.port = ParseNumber<uint16_t>(host.substr(colon + 1)).value_or(0);
    if (address.port == 0) RefuseRedisUrl("needs a PORT from 1 to 65535" + form);
    host = host.substr(0, colon);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  constexpr size_t kMaxHostSize = 253;
  if (host.empty() || host.size() > kMaxHostSize || !HoldsOnly(host, bracketed ? ":.%" : "-_.")) {
    RefuseRedisUrl("needs a HOST, with brackets if it is an IPv6 address" + form);
  }
  address.host = host;
  return address;
}

std::string RedisAddress::Url() const {
  return std::string(kRedisScheme) + (Contains(host, ":") ? "[" + host + "]" : host) + ":" +
         std::to_string(port) + "/" + name;
}

const RedisCredentials& TakeRedisCredentials() {
  static const RedisCredentials credentials = [] {
    RedisCredentials taken{Variable("CLWATCH_MEET_USER"), Variable(kRedisPasswordVariable)};
    // /proc/PID/environ shows the original bytes, whatever unsetenv does.
    if (char* value = std::getenv(kRedisPasswordVariable))
      std::memset(value, 0, std::strlen(value));
    unsetenv(kRedisPasswordVariable);
    return taken;
  }();
  return credentials;
}

}  // namespace clwatch
