#include "trace/shm/shared_segment.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <boost/interprocess/mapped_region.hpp>
#include <boost/interprocess/shared_memory_object.hpp>
#include <cstddef>
#include <ctime>
#include <tuple>

#include "trace/shm/outbox.h"

namespace clwatch {
namespace {

namespace ipc = boost::interprocess;

std::string SegmentName(const std::string& stem) { return SegmentPrefix() + stem; }

// A file size limit would raise SIGXFSZ in the program. And its data loaders and NCCL need shared
// memory too, so of a small /dev/shm, such as a container's 64 MiB, it keeps half.
int CheckRoom() {
  constexpr uint64_t kLeastLeft = 2 * sizeof(Segment), kMostLeft = uint64_t{128} << 20;
  rlimit64 limit{};
  if (getrlimit64(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Segment)) return EFBIG;
  struct statvfs64 space {};
  if (statvfs64(kSegmentFolder, &space) != 0 || space.f_blocks == 0) return 0;
  const uint64_t left =
      std::clamp<uint64_t>(space.f_blocks * space.f_frsize / 2, kLeastLeft, kMostLeft);
  return space.f_bavail * space.f_frsize < sizeof(Segment) + left ? ENOSPC : 0;
}

void* MapShared(const std::string& name, int& error) {
  if ((error = CheckRoom()) != 0) return nullptr;
  try {
    const ipc::shared_memory_object object(ipc::create_only, name.c_str(), ipc::read_write,
                                           ipc::permissions(0600));
    const int fd = object.get_mapping_handle().handle;
    // Reserved now: touching a page that a full tmpfs cannot supply would be a SIGBUS.
    do {
      error = flock(fd, LOCK_EX) == 0 ? posix_fallocate(fd, 0, sizeof(Segment)) : errno;
    } while (error == EINTR);
    // Never destroyed, since calls may come until the process's last instruction; and not on the
    // heap, where a program's leak checker would find it.
    alignas(ipc::mapped_region) char region[sizeof(ipc::mapped_region)];
    if (error == 0)
      return (new (region) ipc::mapped_region(object, ipc::read_write))->get_address();
  } catch (const ipc::interprocess_exception& failure) {
    error = failure.get_native_error() != 0 ? failure.get_native_error() : EIO;
  }
  if (error != EEXIST) ipc::shared_memory_object::remove(name.c_str());
  return nullptr;
}

void* MapPrivate(void* address) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
  void* memory = mmap(address, sizeof(Segment), PROT_READ | PROT_WRITE, flags, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

// Not the flock, which would make the process look alive. False if another holds it.
bool SetSalvageLock(int fd, short type) {
  struct flock64 lock {};
  lock.l_type = type;
  return fcntl64(fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

// Calls `visit` with the name and stem of each segment that is a file of this user.
template <typename Visit>
void ForEachSegment(Visit visit) {
  constexpr std::string_view kStart = "clwatch-";
  std::error_code error;
  for (std::filesystem::directory_iterator entry(kSegmentFolder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    const size_t dash = name.find_first_not_of("0123456789", kStart.size());
    if (!name.starts_with(kStart) || dash == name.npos || name[dash] != '-' ||
        name.find('.') != name.npos)
      continue;
    struct stat64 status {};
    if (lstat64(entry->path().c_str(), &status) == 0 && status.st_uid == geteuid()) {
      visit(name, name.substr(dash + 1));
    }
  }
}

// Sets errno on failure.
Descriptor OpenSegment(const std::string& name) {
  Descriptor file = OpenRegular(std::filesystem::path(kSegmentFolder) / name, O_RDWR);
  struct stat64 status {};
  if (!file || (fstat64(file.get(), &status) == 0 && status.st_uid == geteuid())) return file;
  errno = EACCES;
  return Descriptor();
}

template <typename T>
bool ReadObject(int fd, size_t offset, T& object) {
  return pread(fd, &object, sizeof object, static_cast<off_t>(offset)) == sizeof object;
}

}  // namespace

std::string SegmentPrefix() { return "clwatch-" + std::to_string(geteuid()) + "-"; }

std::string SegmentPath(const std::string& stem) {
  return std::string(kSegmentFolder) + "/" + SegmentName(stem);
}

Segment* CreateSegment(const ProcessFiles& files, std::string& problem) {
  int error = 0;
  void* memory = MapShared(SegmentName(files.stem), error);
  if (!memory) {
    problem = std::strerror(error);
    memory = MapPrivate(nullptr);
    if (!memory) return nullptr;
  }
  auto* segment = static_cast<Segment*>(memory);  // All zeros is its initial state.
  SegmentHeader& header = segment->header;
  header.pid = getpid();
  header.cycle_counter = CycleCounterIsSteady();
  header.epoch = ReadClock(CLOCK_REALTIME) - MonotonicNow();
  header.last_drain = ClockReading::Take(header.cycle_counter != 0);
  files.folder.native().copy(header.folder, sizeof header.folder - 1);
  std::atomic_ref(header.magic).store(SegmentHeader::kMagic);
  return segment;
}

void DisownSegment(Segment* segment) { MapPrivate(segment); }

std::vector<std::string> ListSegments() {
  std::vector<std::string> stems;
  ForEachSegment([&](const std::string&, const std::string& stem) { stems.push_back(stem); });
  return stems;
}

bool DescriptorsAreScarce(const Descriptor& latest) {
  constexpr uint64_t kReserve = 48;
  rlimit64 limit{};
  return latest && getrlimit64(RLIMIT_NOFILE, &limit) == 0 &&
         latest.get() + kReserve > limit.rlim_cur;
}

// The segment's descriptor, for the length of one operation. It is -1 if the segment has gone.
class SegmentReader::Opened {
 public:
  explicit Opened(const SegmentReader& reader)
      : own_(reader.file_ ? Descriptor() : OpenSegment(reader.name_)),
        fd(reader.file_ ? reader.file_.get() : own_.get()) {}

 private:
  Descriptor own_;

 public:
  const int fd;
};

std::optional<SegmentReader> SegmentReader::Open(const std::string& stem) {
  SegmentReader reader(stem, SegmentName(stem));
  Descriptor file = OpenSegment(reader.name_);
  if (!file) {
    ForEachSegment([&](const std::string& name, const std::string& its_stem) {
      if (its_stem == stem && !file) file = OpenSegment(reader.name_ = name);
    });
  }
  if (!file) return std::nullopt;
  reader.kept_ = !DescriptorsAreScarce(file);
  if (reader.kept_) reader.file_ = std::move(file);
  return reader;
}

std::optional<SegmentHeader> SegmentReader::Header() const {
  const Opened file(*this);
  uint64_t magic = 0;
  SegmentHeader header;
  const bool ready = ReadObject(file.fd, 0, magic) && magic == SegmentHeader::kMagic;
  if (!ready || !ReadObject(file.fd, 0, header)) return std::nullopt;
  header.folder[sizeof header.folder - 1] = '\0';
  return header;
}

std::optional<ProcessFiles> SegmentReader::Files() const {
  const std::optional<SegmentHeader> header = Header();
  if (!header || header->folder[0] != '/') return std::nullopt;
  return ProcessFiles{header->folder, stem_};
}

bool SegmentReader::ProcessAlive() const {
  const Opened file(*this);
  if (file.fd < 0) return errno != ENOENT;
  if (flock(file.fd, LOCK_SH | LOCK_NB) != 0) return true;
  flock(file.fd, LOCK_UN);
  return false;
}

bool SegmentReader::RaiseFlag(size_t offset) const {
  const uint32_t raised = 1;
  const Opened file(*this);
  return pwrite(file.fd, &raised, sizeof raised, static_cast<off_t>(offset)) == sizeof raised;
}

bool SegmentReader::AskToStop() const { return RaiseFlag(offsetof(Segment, stop)); }

bool SegmentReader::AskToTrim() const { return RaiseFlag(offsetof(Segment, trim_wanted)); }

void SegmentReader::KeepOutOfDriver(bool wanted) const {
  constexpr uint32_t kLeaseSeconds = 4;
  const uint32_t until = wanted ? static_cast<uint32_t>(std::time(nullptr)) + kLeaseSeconds : 0;
  std::ignore = pwrite(file_.get(), &until, sizeof until, offsetof(Segment, keep_out_until));
}

void SegmentReader::ReadOutbox(uint64_t& position, std::string& blocks) const {
  constexpr size_t kRange = offsetof(SegmentHeader, outbox);
  constexpr size_t kRing = sizeof(Segment) - kOutboxSize;
  const Opened file(*this);
  // If the scribe overwrote these bytes while we copied them, copy again.
  for (int attempt = 0; attempt < 3; ++attempt) {
    blocks.clear();
    OutboxRange range{};
    if (!ReadObject(file.fd, kRange, range) || range.head <= position) return;
    const uint64_t from = std::max(position, range.tail);
    const uint64_t to = range.head;
    std::string piece;
    ForEachPiece(from, to, [&](size_t at, size_t size) {
      ReadAt(file.fd, kRing + at, size, piece);
      blocks += piece;
    });
    if (ReadObject(file.fd, kRange, range) && range.tail <= from && !blocks.empty()) {
      position = to;
      return;
    }
  }
  blocks.clear();
}

bool SegmentReader::LockForSalvage() const {
  if (ProcessAlive()) return false;
  if (!file_) file_ = OpenSegment(name_);
  // Another may be salvaging at this moment, and the trace is not whole until it has finished.
  bool locked = SetSalvageLock(file_.get(), F_WRLCK);
  for (int attempt = 0; !locked && attempt < 2500; ++attempt) {
    SleepFor(2 * kMillisecond);
    locked = SetSalvageLock(file_.get(), F_WRLCK);
  }
  struct stat64 status {};
  if (locked && fstat64(file_.get(), &status) == 0 && status.st_nlink != 0) return true;
  Unlock();
  return false;
}

void SegmentReader::Unlock() const {
  SetSalvageLock(file_.get(), F_UNLCK);
  if (!kept_) file_ = Descriptor();
}

std::unique_ptr<Segment> SegmentReader::Copy() const {
  auto copy = std::make_unique<Segment>();
  if (!ReadObject(Opened(*this).fd, 0, *copy) || copy->header.magic != SegmentHeader::kMagic) {
    return nullptr;
  }
  return copy;
}

void SegmentReader::Remove() const {
  ipc::shared_memory_object::remove(name_.c_str());
  Unlock();
}

Nanos SegmentReader::Age() const {
  struct stat64 status {};
  if (fstat64(Opened(*this).fd, &status) != 0) return 0;
  return ReadClock(CLOCK_REALTIME) - status.st_mtime * kSecond;
}

}  // namespace clwatch
