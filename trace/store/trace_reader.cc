#include "trace/store/trace_reader.h"

#include <algorithm>
#include <set>

#include "trace/shm/salvage.h"
#include "trace/store/process_reader.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

uint64_t StoredSize(const std::vector<ProcessFiles>& processes) {
  std::set<fs::path> folders;
  for (const ProcessFiles& files : processes) folders.insert(files.folder);
  uint64_t total = 0;
  std::error_code error;
  for (const fs::path& folder : folders) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const uintmax_t size = entry.file_size(error);
      if (!error && entry.path().extension() == ".clw") total += size;
    }
  }
  return total;
}

constexpr auto kLater = [](const auto& a, const auto& b) { return a.time > b.time; };

}  // namespace

std::vector<ProcessFiles> FindAllProcesses(const std::vector<fs::path>& paths) {
  std::vector<ProcessFiles> all;
  std::set<std::string> stems;  // One process named twice, or mirrored by a monitor, counts once.
  for (const fs::path& path : paths) {
    SalvageInto(path);
    for (ProcessFiles& files : FindProcesses(path)) {
      if (stems.insert(files.stem).second) all.push_back(std::move(files));
    }
  }
  return all;
}

TraceReader::TraceReader(const std::vector<fs::path>& paths)
    : TraceReader(FindAllProcesses(paths)) {}

TraceReader::TraceReader(std::vector<ProcessFiles> processes)
    : processes_(std::move(processes)), total_bytes_(StoredSize(processes_)) {
  // Few processes stay open, which spares reading their notes twice.
  constexpr size_t kKeptOpen = 16;
  bool any_intact = false;
  for (size_t process = 0; process < processes_.size(); ++process) {
    const Record* const first = Open(process);
    const bool stays_open = first != nullptr && process < kKeptOpen;
    if (first != nullptr) {
      waiting_.push_back({first->time, stays_open ? first : nullptr,
                          stays_open ? readers_.at(process).get() : nullptr, process});
      any_intact |= first->type != RecordType::kEnd;
    }
    if (!stays_open) Close(process);
  }
  closed_bytes_ = 0;
  if (!any_intact && !processes_.empty()) {
    const std::vector<std::string> damage = Damage();
    throw TraceError(processes_[0].folder.string() + " holds no intact record" +
                     (damage.empty() ? "" : " (" + damage[0] + ")"));
  }
  std::make_heap(waiting_.begin(), waiting_.end(), kLater);
}

TraceReader::~TraceReader() = default;

const Record* TraceReader::Open(size_t process) {
  const ProcessFiles& files = processes_[process];
  damage_.erase(process);
  return (readers_[process] = std::make_unique<ProcessReader>(files, IsBeingWritten(files)))
      ->Next();
}

void TraceReader::Close(size_t process) {
  const std::unique_ptr<ProcessReader> reader = std::move(readers_.extract(process).mapped());
  closed_bytes_ += reader->bytes_read();
  if (std::vector<std::string> damage = reader->Damage(); !damage.empty())
    damage_[process] = std::move(damage);
}

const Record* TraceReader::Next() {
  if (reader_ != nullptr) {
    if (const Record* record = reader_->Next()) {
      if (waiting_.empty() || record->time <= waiting_.front().time) return record;
      waiting_.push_back({record->time, record, reader_, current_});
      std::push_heap(waiting_.begin(), waiting_.end(), kLater);
    } else {
      Close(current_);
    }
    reader_ = nullptr;
  }
  while (!waiting_.empty()) {
    std::pop_heap(waiting_.begin(), waiting_.end(), kLater);
    const Waiting earliest = waiting_.back();
    waiting_.pop_back();
    current_ = earliest.process;
    if (const Record* record = earliest.record ? earliest.record : Open(current_)) {
      reader_ = earliest.reader ? earliest.reader : readers_.at(current_).get();
      return record;
    }
    Close(current_);
  }
  return nullptr;
}

std::vector<std::string> TraceReader::Damage() const {
  std::map<size_t, std::vector<std::string>> by_process = damage_;
  for (const auto& [process, reader] : readers_) by_process[process] = reader->Damage();
  std::vector<std::string> damage;
  for (const auto& [process, lines] : by_process)
    damage.insert(damage.end(), lines.begin(), lines.end());
  for (const fs::path& folder : Folders()) {
    for (std::string& line : MissingProcesses(folder)) damage.push_back(std::move(line));
  }
  return damage;
}

uint64_t TraceReader::DroppedAfterCheck() const {
  uint64_t count = 0;
  for (const fs::path& folder : Folders()) count += DroppedProcesses(folder, /*checked=*/true);
  return count;
}

std::set<fs::path> TraceReader::Folders() const {
  std::set<fs::path> folders;
  for (const ProcessFiles& files : processes_) folders.insert(files.folder);
  return folders;
}

double TraceReader::Progress() const {
  auto read = static_cast<double>(closed_bytes_);
  for (const auto& [process, reader] : readers_) read += static_cast<double>(reader->bytes_read());
  return total_bytes_ == 0 ? 1 : std::min(1.0, read / static_cast<double>(total_bytes_));
}

}  // namespace clwatch
