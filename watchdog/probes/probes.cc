#include "watchdog/probes/probes.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "trace/schema/records.h"
#include "watchdog/probes/memory_sources.h"
#include "watchdog/signals.h"

namespace clwatch {

// Shared with the threads, which may outlive the Probes. The mutex is never held across a read.
struct FigureBoard {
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

namespace {

constexpr size_t kMaxDevices = 64;

void Poll(FigureBoard& board, const MemorySource& source, std::chrono::milliseconds interval) {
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

void StartPolling(const std::shared_ptr<FigureBoard>& board, const MemorySource& source,
                  std::chrono::milliseconds interval) {
  const AllSignalsBlocked blocked;
  try {
    std::thread([=] { Poll(*board, source, interval); }).detach();
  } catch (const std::system_error&) {
    // Out of threads: watching matters more than the driver's figures.
  }
}

}  // namespace

Probes::Probes(ProbeSources sources)
    : sources_(std::move(sources)), kmsg_(sources_.kmsg), board_(std::make_shared<FigureBoard>()) {}

Probes::~Probes() {
  const std::lock_guard lock(board_->mutex);
  board_->closed = true;
  board_->changed.notify_all();
}

void Probes::Watch(uint32_t pid) {
  const std::lock_guard lock(board_->mutex);
  board_->watched.try_emplace(pid);
  board_->changed.notify_all();
}

void Probes::Watch(uint32_t pid, const ProbedDevice& device) {
  {
    const std::lock_guard lock(board_->mutex);
    std::vector<ProbedDevice>& devices = board_->watched[pid];
    if (devices.size() < kMaxDevices && std::ranges::count(devices, device) == 0) {
      devices.push_back(device);
    }
    board_->changed.notify_all();
  }
  // A thread each, so that one wedged driver leaves the other's figures alone.
  const bool nvidia = IsNvidia(device);
  if (std::exchange(nvidia ? nvml_started_ : drm_started_, true)) return;
  StartPolling(board_, nvidia ? NvmlMemorySource(sources_) : DrmMemorySource(sources_),
               sources_.interval);
}

void Probes::Forget(uint32_t pid) {
  FigureBoard& board = *board_;
  const std::lock_guard lock(board.mutex);
  const auto of_process = [&](const auto& entry) { return std::get<0>(entry.first) == pid; };
  board.watched.erase(pid);
  std::erase_if(board.told, of_process);
  std::erase_if(board.fresh, of_process);
}

std::vector<ProbeItem> Probes::Take() {
  const std::vector<std::string> lines = kmsg_.Take();
  std::vector<ProbeItem> items;
  FigureBoard& board = *board_;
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
