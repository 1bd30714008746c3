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

constexpr auto kLater = [](const auto& a, const auto& b) {
  return a.record->time > b.record->time;
};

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
  bool any_intact = false;
  for (const ProcessFiles& files : processes_) {
    readers_.push_back(std::make_unique<ProcessReader>(files, IsBeingWritten(files)));
    if (const Record* first = readers_.back()->Next()) {
      waiting_.push_back({first, readers_.size() - 1});
      any_intact |= first->type != RecordType::kEnd;
    }
  }
  if (!any_intact && !processes_.empty()) {
    const std::vector<std::string> damage = Damage();
    throw TraceError(processes_[0].folder.string() + " holds no intact record" +
                     (damage.empty() ? "" : " (" + damage[0] + ")"));
  }
  std::make_heap(waiting_.begin(), waiting_.end(), kLater);
  current_ = readers_.size();
}

TraceReader::~TraceReader() = default;

const Record* TraceReader::Next() {
  if (current_ < readers_.size()) {
    if (const Record* record = readers_[current_]->Next()) {
      if (waiting_.empty() || record->time <= waiting_.front().record->time) return record;
      waiting_.push_back({record, current_});
      std::push_heap(waiting_.begin(), waiting_.end(), kLater);
    }
  }
  if (waiting_.empty()) return nullptr;
  std::pop_heap(waiting_.begin(), waiting_.end(), kLater);
  const Waiting earliest = waiting_.back();
  waiting_.pop_back();
  current_ = earliest.process;
  return earliest.record;
}

std::vector<std::string> TraceReader::Damage() const {
  std::vector<std::string> damage;
  for (const auto& reader : readers_) {
    for (std::string& line : reader->Damage()) damage.push_back(std::move(line));
  }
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
  double read = 0;
  for (const auto& reader : readers_) read += static_cast<double>(reader->bytes_read());
  return total_bytes_ == 0 ? 1 : std::min(1.0, read / static_cast<double>(total_bytes_));
}

}  // namespace clwatch
