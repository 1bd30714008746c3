#include "watchdog/meeting/redis_connection.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <new>
#include <span>
#include <system_error>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "watchdog/meeting/store.h"

namespace clwatch {
namespace {

// For connecting, for each write, and for each reply.
constexpr Nanos kRedisTimeout = 3 * kSecond;
// Room for the names of the largest group.
constexpr size_t kMaxRedisReplyBytes = size_t{10} << 20;

[[noreturn]] void ThrowRedisTimeout() {
  throw StoreError(StoreError::Kind::kSlow, "no answer for " + FormatDuration(kRedisTimeout));
}

// We open the socket ourselves, since one that hiredis opens is inherited by our children.
int ConnectSocket(const RedisAddress& address) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &wanted, &found)) {
    throw StoreError(StoreError::Kind::kUnreachable, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int error = 0;
  for (const addrinfo* each = found; each; each = each->ai_next) {
    const Descriptor opened(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval timeout{.tv_sec = kRedisTimeout / kSecond};
    const int on = 1;
    setsockopt(opened.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(opened.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const bool connected = opened && connect(opened.get(), each->ai_addr, each->ai_addrlen) == 0;
    if (const int kept = connected ? fcntl(opened.get(), F_DUPFD_CLOEXEC, 3) : -1; kept >= 0) {
      return kept;
    }
    error = errno == EINPROGRESS ? ETIMEDOUT : errno;
  }
  throw StoreError(StoreError::Kind::kUnreachable, std::generic_category().message(error));
}

// hiredis allocates an array of whatever length the server claims. These functions refuse a long or
// nested one, which hiredis then reports as a lack of memory.
redisReplyObjectFunctions* BoundedReplyFunctions(const redisReplyObjectFunctions& defaults) {
  static const redisReplyObjectFunctions unbounded = defaults;
  static redisReplyObjectFunctions bounded = [] {
    redisReplyObjectFunctions functions = unbounded;
    functions.createArray = [](const redisReadTask* task, auto length) -> void* {
      const bool too_long = static_cast<size_t>(length) > KeyValueStore::kMaxListedEntries + 1;
      return too_long || task->parent ? nullptr : unbounded.createArray(task, length);
    };
    return functions;
  }();
  return &bounded;
}

std::string TextOfReply(const redisReply& reply) {
  return reply.str ? std::string(reply.str, reply.len) : "";
}

}  // namespace

void RedisConnection::Free::operator()(redisContext* context) const { redisFree(context); }

RedisConnection::RedisConnection(const RedisAddress& address, const RedisCredentials& credentials)
    : context_(redisConnectFd(ConnectSocket(address))) {
  if (!context_) throw std::bad_alloc();
  context_->reader->fn = BoundedReplyFunctions(*context_->reader->fn);
  if (!credentials.password.empty()) Authenticate(credentials);
}

void RedisConnection::Authenticate(const RedisCredentials& credentials) {
  Command command = {"AUTH", credentials.password};
  if (!credentials.user.empty()) command.insert(command.begin() + 1, credentials.user);
  if (!Pipeline({command}).front().error) return;
  // Not in the server's words: one that does not know a command quotes its arguments.
  throw StoreError(StoreError::Kind::kRefused, "it does not accept CLWATCH_MEET_PASSWORD");
}

std::vector<RedisConnection::Reply> RedisConnection::Pipeline(
    const std::vector<Command>& commands) {
  for (const Command& command : commands) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    const int count = static_cast<int>(words.size());
    if (redisAppendCommandArgv(context_.get(), count, words.data(), sizes.data()) != REDIS_OK)
      Fail();
  }
  const Nanos deadline = MonotonicNow() + kRedisTimeout;
  for (int done = 0; done == 0;) {
    if (MonotonicNow() > deadline) ThrowRedisTimeout();
    if (redisBufferWrite(context_.get(), &done) != REDIS_OK) Fail();
  }
  std::vector<Reply> replies(commands.size());
  for (Reply& reply : replies) reply = ReadReply();
  return replies;
}

RedisConnection::Reply RedisConnection::ReadReply() {
  const Nanos deadline = MonotonicNow() + kRedisTimeout;
  void* parsed = nullptr;
  for (size_t received = 0;;) {
    if (redisGetReplyFromReader(context_.get(), &parsed) != REDIS_OK) Fail();
    if (parsed) break;
    if (MonotonicNow() > deadline) ThrowRedisTimeout();
    if (received > kMaxRedisReplyBytes) {
      throw StoreError(StoreError::Kind::kRefused, "its reply is too large");
    }
    const size_t buffered = context_->reader->len;
    if (redisBufferRead(context_.get()) != REDIS_OK) Fail();
    received += context_->reader->len - buffered;
  }
  const std::unique_ptr<redisReply, void (*)(void*)> owner(static_cast<redisReply*>(parsed),
                                                           freeReplyObject);
  Reply reply{.error = owner->type == REDIS_REPLY_ERROR, .text = TextOfReply(*owner)};
  for (const redisReply* element : std::span(owner->element, owner->elements)) {
    reply.elements.push_back(TextOfReply(*element));
  }
  return reply;
}

void RedisConnection::Fail() const {
  const int error = context_->err;
  if (error == REDIS_ERR_IO && errno == EAGAIN) ThrowRedisTimeout();
  if (error == REDIS_ERR_OOM)
    throw StoreError(StoreError::Kind::kRefused, "its reply is too large");
  if (error == REDIS_ERR_PROTOCOL) {
    throw StoreError(StoreError::Kind::kRefused, "it does not answer as Redis does");
  }
  throw StoreError(StoreError::Kind::kUnreachable, context_->errstr);
}

}  // namespace clwatch
