#include "watchdog/probes/probes.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "trace/schema/records.h"
#include "watchdog/probes/kmsg_follower.h"
#include "watchdog/probes/memory_sources.h"

namespace clwatch {
namespace {

constexpr size_t kMaxDevices = 64;

// Shared with the threads, which may outlive the Probes. The mutex is never held across a read.
struct Board {
  using Key = std::tuple<uint32_t, std::string_view, std::string, bool>;

  std::mutex mutex;
  std::condition_variable changed;
  bool closed = false;
  WatchedDevices watched;
  std::map<Key, uint64_t> told;
  std::map<Key, MemoryFigure> fresh;

  void Post(const MemoryFigure& figure) {
    if (!watched.contains(figure.pid)) return;
    const Key key{figure.pid, figure.source, figure.device, figure.whole_device};
    const auto [last, first_time] = told.try_emplace(key, figure.used);
    const auto [low, high] = std::minmax(last->second, figure.used);
    // A desktop's use of a GPU flickers, and an idle program's trace should not grow by it.
    if (!first_time && high - low < std::max<uint64_t>(high / 100, 1 << 20)) return;
    last->second = figure.used;
    fresh[key] = figure;
  }
};

void Poll(Board& board, const MemorySource& source, std::chrono::milliseconds interval) {
  std::unique_lock lock(board.mutex);
  while (true) {
    board.changed.wait(lock, [&] { return board.closed || !board.watched.empty(); });
    if (board.closed) return;
    const WatchedDevices watched = board.watched;
    lock.unlock();
    const std::vector<MemoryFigure> figures = source(watched);
    lock.lock();
    for (const MemoryFigure& figure : figures) board.Post(figure);
    board.changed.wait_for(lock, interval, [&] { return board.closed; });
  }
}

// The thread inherits a full mask, so signals keep going to the watchdog's own.
void StartPolling(const std::shared_ptr<Board>& board, const MemorySource& source,
                  std::chrono::milliseconds interval) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([=] { Poll(*board, source, interval); }).detach();
  } catch (const std::system_error&) {
    // Out of threads: watching matters more than the driver's figures.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

struct Probes::State {
  explicit State(ProbeSources given) : sources(std::move(given)), kmsg(sources.kmsg) {}

  ProbeSources sources;
  KmsgFollower kmsg;
  std::shared_ptr<Board> board = std::make_shared<Board>();
  bool drm_started = false, nvml_started = false;
};

Probes::Probes(ProbeSources sources) : state_(std::make_unique<State>(std::move(sources))) {}

Probes::~Probes() {
  const std::lock_guard lock(state_->board->mutex);
  state_->board->closed = true;
  state_->board->changed.notify_all();
}

void Probes::Watch(uint32_t pid) {
  const std::lock_guard lock(state_->board->mutex);
  state_->board->watched.try_emplace(pid);
  state_->board->changed.notify_all();
}

void Probes::Watch(uint32_t pid, const ProbedDevice& device) {
  {
    const std::lock_guard lock(state_->board->mutex);
    std::vector<ProbedDevice>& devices = state_->board->watched[pid];
    if (devices.size() < kMaxDevices && std::ranges::count(devices, device) == 0) {
      devices.push_back(device);
    }
    state_->board->changed.notify_all();
  }
  // A thread each, so that one wedged driver leaves the other's figures alone.
  const bool nvidia = IsNvidia(device);
  if (std::exchange(nvidia ? state_->nvml_started : state_->drm_started, true)) return;
  const ProbeSources& sources = state_->sources;
  StartPolling(state_->board, nvidia ? NvmlMemorySource(sources) : DrmMemorySource(sources),
               sources.interval);
}

void Probes::Forget(uint32_t pid) {
  Board& board = *state_->board;
  const std::lock_guard lock(board.mutex);
  const auto of_process = [&](const auto& entry) { return std::get<0>(entry.first) == pid; };
  board.watched.erase(pid);
  std::erase_if(board.told, of_process);
  std::erase_if(board.fresh, of_process);
}

std::vector<ProbeItem> Probes::Take() {
  const std::vector<std::string> lines = state_->kmsg.Take();
  std::vector<ProbeItem> items;
  Board& board = *state_->board;
  const std::lock_guard lock(board.mutex);
  for (const std::string& line : lines) {
    for (const auto& process : board.watched) {
      items.push_back({process.first, RecordType::kKernelLog, Encode(rec::KernelLog{line})});
    }
  }
  for (const auto& [key, figure] : board.fresh) {
    const rec::DriverMemory record{figure.source, figure.device, figure.whole_device, figure.used,
                                   figure.total};
    items.push_back({figure.pid, RecordType::kDriverMemory, Encode(record)});
  }
  board.fresh.clear();
  return items;
}

}  // namespace clwatch
