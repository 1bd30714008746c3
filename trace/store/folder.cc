#include "trace/store/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRunMarker = "run.clwatch";
constexpr size_t kMaxProcesses = 100000;

// STEM.MIDDLE.EXTENSION
struct FileName {
  std::string_view whole, stem, middle, extension;
};

FileName ParseFileName(std::string_view name) {
  const size_t first = name.find('.');
  const size_t last = name.rfind('.');
  if (first == last || first == 0) return {};
  return {name, name.substr(0, first), name.substr(first + 1, last - first - 1),
          name.substr(last + 1)};
}

template <typename Visit>
void ForEachFile(const fs::path& folder, Visit visit) {
  struct Close {
    void operator()(DIR* dir) const { closedir(dir); }
  };
  const std::unique_ptr<DIR, Close> dir(opendir(folder.c_str()));
  if (!dir) return;
  while (const dirent64* entry = readdir64(dir.get())) visit(ParseFileName(entry->d_name));
}

// The numbers N of the files STEM.N.`extension`, ascending.
template <typename Number>
std::vector<Number> Numbered(const ProcessFiles& files, std::string_view extension) {
  std::vector<Number> numbers;
  ForEachFile(files.folder, [&](const FileName& name) {
    if (name.stem != files.stem || name.extension != extension) return;
    if (const Number number = ParseNumber<Number>(name.middle).value_or(0))
      numbers.push_back(number);
  });
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

void AddListings(const fs::path& folder, std::vector<ProcessFiles>& processes) {
  std::map<std::string, ProcessFiles::Listing, std::less<>> listings;
  for (const ProcessFiles& files : processes) listings[files.stem];
  ForEachFile(folder, [&](const FileName& name) {
    const auto found = listings.find(name.stem);
    if (found == listings.end()) return;
    auto& [parts, checkpoints, marked_total] = found->second;
    if (name.extension == "total") {
      marked_total = std::max(marked_total, ParseNumber<uint64_t>(name.middle).value_or(0));
    } else if (const uint32_t part = ParseNumber<uint32_t>(name.middle).value_or(0)) {
      if (name.extension == "clw") parts.push_back(part);
      if (name.extension == "checkpoint") checkpoints.push_back(part);
    }
  });
  for (ProcessFiles& files : processes) {
    ProcessFiles::Listing& listing = listings[files.stem];
    std::ranges::sort(listing.parts);
    std::ranges::sort(listing.checkpoints);
    files.listing = std::make_shared<const ProcessFiles::Listing>(std::move(listing));
  }
}

// The start of a tally's stem. The host follows, but in the traces of earlier releases.
std::string TallyPrefix(bool checked) { return checked ? "dropped-checked" : "dropped"; }

}  // namespace

const char* const kNoCallsExplanation =
    "no OpenCL call was seen, nor one of CUDA, HIP, NCCL or the Pi mailbox, so nothing is known "
    "about the program. Likely reasons: it made none in this run; it is statically linked or "
    "setuid; or it ran through something that drops LD_PRELOAD, such as sudo, ssh or a container";

fs::path ProcessFiles::File(const std::string& suffix) const {
  return folder / (stem + "." + suffix);
}

fs::path ProcessFiles::Part(uint32_t number) const { return File(Formatted("%06u.clw", number)); }

std::vector<uint32_t> ProcessFiles::Parts() const { return Numbered<uint32_t>(*this, "clw"); }

fs::path ProcessFiles::Checkpoint(uint32_t after_part) const {
  return File(Formatted("%06u.checkpoint", after_part));
}

std::vector<uint32_t> ProcessFiles::Checkpoints() const {
  return listing ? listing->checkpoints : Numbered<uint32_t>(*this, "checkpoint");
}

std::optional<uint32_t> ProcessFiles::PartAfter(uint32_t part, bool growing) const {
  const auto first_after = [&](const std::vector<uint32_t>& parts) {
    const auto found = std::ranges::upper_bound(parts, part);
    return found == parts.end() ? std::nullopt : std::optional(*found);
  };
  // Parts are dropped oldest first: while the last one listed exists, no later one has gone.
  const bool listed =
      listing && !growing &&
      (listing->parts.empty() || access(Part(listing->parts.back()).c_str(), F_OK) == 0);
  return listed ? first_after(listing->parts) : first_after(Parts());
}

fs::path ProcessFiles::TotalMarker(uint64_t records) const {
  return File(std::to_string(records) + ".total");
}

uint64_t ProcessFiles::MarkedTotal() const {
  if (listing) return listing->marked_total;
  const std::vector<uint64_t> totals = Numbered<uint64_t>(*this, "total");
  return totals.empty() ? 0 : totals.back();
}

HostFiles HostFiles::Beside(const ProcessFiles& files) {
  return {files.folder, files.stem.substr(0, files.stem.find('-'))};
}

std::vector<fs::path> HostFiles::List() const {
  const std::string prefix = host + "-";
  std::vector<fs::path> paths;
  ForEachFile(folder, [&](const FileName& name) {
    if (name.stem.starts_with(prefix)) paths.push_back(folder / name.whole);
  });
  return paths;
}

StemParts ParseStem(const std::string& stem) {
  const size_t first = stem.find('-');
  const size_t last = stem.rfind('-');
  if (first == last) return {};
  const std::string pid = stem.substr(first + 1, last - first - 1);
  return {ParseNumber<int>(pid).value_or(0), stem.substr(last + 1)};
}

bool IsTraceFileName(std::string_view name) {
  // Earlier releases wrote the second.
  if (name == kRunMarker || name == "threads.wanted") return true;
  if (Contains(name, "/") || (!Contains(name, "-") && !name.starts_with("dropped."))) return false;
  return std::ranges::any_of(
      std::array{".clw", ".total", ".unrecorded", ".processes", ".data", ".spool", ".removable",
                 ".checkpoint", ".draft", "-trim.lock"},
      [&](const char* end) { return name.ends_with(end); });
}

std::string HostInStems() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  std::string host(name, std::min<size_t>(std::strcspn(name, "."), 48));
  for (char& c : host) {
    const bool plain = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    if (!plain) c = '_';
  }
  return host;
}

std::vector<ProcessFiles> ListProcesses(const fs::path& folder) {
  std::set<std::string> stems;
  ForEachFile(folder, [&](const FileName& name) {
    if (name.extension == "clw" && name.middle != "notes" && stems.size() <= kMaxProcesses) {
      stems.emplace(name.stem);
    }
  });
  std::vector<ProcessFiles> processes;
  processes.reserve(stems.size());
  for (const std::string& stem : stems) processes.push_back({folder, stem});
  return processes;
}

std::vector<ProcessFiles> FindProcesses(const fs::path& path) {
  struct stat64 status {};
  if (stat64(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    throw TraceError("cannot open the trace " + path.string() + ": " + std::strerror(errno));
  }
  if (!S_ISDIR(status.st_mode)) {
    const std::string file = path.filename();
    const FileName name = ParseFileName(file);
    const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
    if (file == kRunMarker) return FindProcesses(folder);
    if (name.extension != "clw" && name.extension != "total") {
      throw TraceError(path.string() + " is not a clwatch trace: give the trace's folder");
    }
    return {{folder, std::string(name.stem)}};
  }
  std::vector<ProcessFiles> processes = ListProcesses(path);
  if (processes.size() > kMaxProcesses) {
    throw TraceError(path.string() + " holds more than " + std::to_string(kMaxProcesses) +
                     " processes: name the files of those you want");
  }
  AddListings(path, processes);
  if (!processes.empty()) return processes;
  if (access((path / kRunMarker).c_str(), F_OK) == 0) {
    const std::vector<std::string> missing = MissingProcesses(path);
    throw TraceError(path.string() + ": " + (missing.empty() ? kNoCallsExplanation : missing[0]));
  }
  throw TraceError(path.string() + " holds no clwatch trace; clinspect list looks in subfolders");
}

int MarkAsRun(const fs::path& folder) {
  return OpenRegular(folder / kRunMarker, O_WRONLY | O_CREAT) ? 0 : errno;
}

Descriptor HoldRun(const fs::path& folder) {
  Descriptor marker = OpenRegular(folder / kRunMarker, O_RDONLY);
  flock(marker.get(), LOCK_SH | LOCK_NB);
  return marker;
}

bool IsRunUnderWay(const fs::path& folder) {
  const Descriptor marker = OpenRegular(folder / kRunMarker, O_RDWR);
  return marker && flock(marker.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

void MarkAsUnrecorded(const ProcessFiles& files, const std::string& reason) {
  MakePrivateFolder(files.folder);
  // A link holds the text, since writing to a file could raise SIGXFSZ in the program.
  std::ignore = symlink(reason.c_str(), files.File("why.unrecorded").c_str());
}

uint64_t DroppedProcesses(const fs::path& folder, bool checked) {
  const std::string prefix = TallyPrefix(checked);
  std::map<std::string, uint64_t> by_host;  // A host has two tallies while it replaces one.
  ForEachFile(folder, [&](const FileName& name) {
    if (name.extension != "processes") return;
    if (name.stem != prefix && !name.stem.starts_with(prefix + "-on-")) return;
    uint64_t& count = by_host[std::string(name.stem)];
    count = std::max(count, ParseNumber<uint64_t>(name.middle).value_or(0));
  });
  uint64_t total = 0;
  for (const auto& [stem, count] : by_host) total += count;
  return total;
}

void CountDroppedProcess(const fs::path& file, bool checked) {
  const HostFiles host = HostFiles::Beside({file.parent_path(), file.filename()});
  const ProcessFiles tally{host.folder, TallyPrefix(checked) + "-on-" + host.host};
  const auto marker = [&](uint64_t count) {
    return tally.File(std::to_string(count) + ".processes");
  };
  const std::vector<uint64_t> old = Numbered<uint64_t>(tally, "processes");
  const fs::path next = marker(old.empty() ? 1 : old.back() + 1);
  if (std::rename(file.c_str(), next.c_str()) != 0) return;
  OpenRegular(next, O_WRONLY | O_TRUNC);
  for (const uint64_t count : old) unlink(marker(count).c_str());
}

std::vector<std::string> MissingProcesses(const fs::path& folder) {
  std::map<std::string, uint64_t> reasons;
  ForEachFile(folder, [&](const FileName& name) {
    if (name.extension != "unrecorded") return;
    std::error_code error;
    const ProcessFiles files{folder, std::string(name.stem)};
    ++reasons[fs::read_symlink(files.File("why.unrecorded"), error)];
  });
  std::vector<std::string> lines;
  lines.reserve(reasons.size() + 1);
  for (const auto& [reason, count] : reasons) {
    lines.push_back(Counted(count, "process was", "processes were") + " not recorded: " + reason);
  }
  if (const uint64_t dropped = DroppedProcesses(folder, /*checked=*/false)) {
    lines.push_back(
        Counted(dropped, "process that had exited was", "processes that had exited were") +
        " dropped, to stay within --max-trace");
  }
  return lines;
}

fs::path StateFolder() {
  const fs::path state = Variable("XDG_STATE_HOME"), home = Variable("HOME");
  if (state.is_absolute()) return state / "clwatch";
  if (!home.empty()) return home / ".local/state/clwatch";
  return "/var/tmp/clwatch-" + std::to_string(geteuid());
}

std::optional<fs::path> LatestTrace() {
  if (const std::string chosen = Variable("CLWATCH_DIR"); !chosen.empty()) return chosen;
  std::optional<std::pair<fs::file_time_type, fs::path>> latest;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(StateFolder(), error)) {
    if (!entry.is_directory(error)) continue;
    const std::pair candidate(entry.last_write_time(error), entry.path());
    if (!latest || candidate > *latest) latest = candidate;
  }
  return latest ? std::optional(latest->second) : std::nullopt;
}

int MakePrivateFolder(const fs::path& folder) {
  if (mkdir(folder.c_str(), 0700) == 0) return 0;
  if (errno == ENOENT && folder.has_parent_path() && folder.parent_path() != folder) {
    if (const int error = MakePrivateFolder(folder.parent_path())) return error;
    if (mkdir(folder.c_str(), 0700) == 0) return 0;
  }
  if (errno != EEXIST) return errno;
  struct stat64 status {};
  if (stat64(folder.c_str(), &status) != 0) return errno;
  return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

}  // namespace clwatch
