#include "watchdog/metrics/server.h"

#include <civetweb.h>
#include <netdb.h>
#include <sys/socket.h>

#include <condition_variable>
#include <csignal>
#include <cstring>
#include <memory>
#include <mutex>

#include "base/file.h"
#include "base/text.h"
#include "watchdog/signals.h"

namespace clwatch {
namespace {

// All that the server's threads share with the watchdog's.
struct ServedPage {
  std::mutex mutex;
  std::condition_variable published;
  std::string text;
  struct sigaction sigpipe {};  // As it was before the server started.
};

ServedPage& Served() {
  static auto* const page = new ServedPage;  // The threads outlive static destructors.
  return *page;
}

// Each of CivetWeb's threads sets SIGPIPE to be ignored, which our children would inherit.
void RestoreSigpipe() { sigaction(SIGPIPE, &Served().sigpipe, nullptr); }

void* AwaitFirstPage(const mg_context*, int /*thread_type*/) {
  RestoreSigpipe();
  std::unique_lock lock(Served().mutex);
  Served().published.wait(lock, [] { return !Served().text.empty(); });
  return nullptr;
}

int AnswerScrape(mg_connection* connection) {
  constexpr int kOk = 200, kNoSuchPage = 404, kWrongMethod = 405;
  const mg_request_info& request = *mg_get_request_info(connection);
  const std::string_view method = request.request_method;
  const bool found = request.local_uri && std::string_view(request.local_uri) == "/metrics";
  if (!found || (method != "GET" && method != "HEAD")) {
    const int status = found ? kWrongMethod : kNoSuchPage;
    mg_send_http_error(connection, status, "clwatch answers GET /metrics");
    return status;
  }
  std::unique_lock lock(Served().mutex);
  const std::string page = Served().text;
  lock.unlock();  // A slow client must not hold up the watchdog.
  mg_send_http_ok(connection, "text/plain; version=0.0.4; charset=utf-8",
                  static_cast<long long>(page.size()));
  if (method == "GET") mg_write(connection, page.data(), page.size());
  return kOk;
}

// CivetWeb does not say why it cannot listen. Returns an errno, or 0.
int TryListening(const addrinfo& address) {
  const Descriptor trial(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!trial) return errno;
  const int on = 1;
  setsockopt(trial.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return bind(trial.get(), address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
}

}  // namespace

std::string ReadMetricsAddress(const cli::Arguments& arguments) {
  if (!arguments.Has("--metrics")) return {};
  const std::string given = arguments.Get("--metrics");
  const size_t colon = given.rfind(':');
  const std::string port = colon == std::string::npos ? given : given.substr(colon + 1);
  std::string host = colon == std::string::npos ? "" : given.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (ParseNumber<uint16_t>(port).value_or(0) == 0 ||
      (!bracketed && host.find(':') != std::string::npos)) {
    arguments.Refuse("--metrics", "a port or ADDRESS:PORT, such as 9733 or 0.0.0.0:9733");
  }
  if (host.empty() || host == "localhost") host = "127.0.0.1";

  const std::string failure = "cannot serve metrics at " + given + ": ";
  const bool has_ipv6 = mg_check_feature(MG_FEATURES_IPV6) != 0;
  if (bracketed && !has_ipv6) {
    throw std::runtime_error(failure + "this system's CivetWeb was built without IPv6");
  }
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV,
                        .ai_family = has_ipv6 ? AF_UNSPEC : AF_INET,
                        .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found)) {
    throw std::runtime_error(failure + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
  if (const int error = TryListening(*address)) {
    throw std::runtime_error(failure + std::strerror(error));
  }
  char digits[NI_MAXHOST] = {};
  getnameinfo(address->ai_addr, address->ai_addrlen, digits, sizeof digits, nullptr, 0,
              NI_NUMERICHOST);
  const std::string numeric = digits;
  return (address->ai_family == AF_INET6 ? "[" + numeric + "]" : numeric) + ":" + port;
}

void StartMetricsServer(const std::string& address) {
  sigaction(SIGPIPE, nullptr, &Served().sigpipe);
  pthread_atfork(nullptr, nullptr, RestoreSigpipe);

  const AllSignalsBlocked blocked;
  mg_init_library(0);
  mg_callbacks callbacks{};
  callbacks.init_thread = AwaitFirstPage;
  callbacks.begin_request = AnswerScrape;  // It answers every request, so no file is ever served.
  const char* options[] = {"listening_ports",    address.c_str(), "num_threads", "4",
                           "request_timeout_ms", "3000",          nullptr};
  const mg_context* const server = mg_start(&callbacks, nullptr, options);
  RestoreSigpipe();
  if (!server) throw std::runtime_error("cannot serve metrics at " + address);
}

void PublishMetrics(std::string page) {
  const std::lock_guard lock(Served().mutex);
  Served().text.swap(page);
  Served().published.notify_all();
}

}  // namespace clwatch
