#include "shim/opencl/contents/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include <cerrno>
#include <cstring>

#include "base/clock.h"
#include "base/doorbell.h"
#include "base/file.h"
#include "base/units.h"
#include "shim/scribe/own_descriptors.h"

namespace clwatch::shim {
namespace {

constexpr uint64_t kMaxFileSize = uint64_t{4} << 20;
constexpr size_t kMaxRemembered = size_t{1} << 18;
constexpr Nanos kIdlePeriod = 500 * kMillisecond;
constexpr Nanos kDrainPatience = 3 * kSecond;

// A write past the limit would raise SIGXFSZ in the program.
bool WithinFileLimit(uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
         size <= limit.rlim_cur;
}

}  // namespace

// A quarter of the trace is left to the records, and one file's size to the copy being packed.
Spool::Spool(ProcessFiles files, uint64_t max_trace)
    : files_(std::move(files)),
      max_trace_(max_trace),
      file_size_(std::min(kMaxFileSize, max_trace / 16)),
      budget_(max_trace / 4 * 3 - file_size_) {
  MakePrivateFolder(files_.folder);
  SurveyOthers();
  // Without it, chunks stay as they are.
  StartThreadWithOwnDescriptors("clwatch-pack", [this] { Run(); });
}

std::string Spool::Put(uint64_t hash, std::string_view chunk) {
  const auto size = static_cast<uint32_t>(chunk.size());
  const ChunkHeader header{.hash = hash, .raw_size = size, .stored_size = size};
  std::unique_lock lock(mutex_);
  if (stored_.contains(hash)) return {};
  if (!Fits(sizeof header + size)) {
    lock.unlock();
    Drain();
    lock.lock();
  }
  if (!Fits(sizeof header + size)) {
    return "it has used up its share of --max-trace " + FormatSize(max_trace_);
  }

  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  std::string problem = Append(header, chunk);
  pthread_setcancelstate(cancel_state, nullptr);
  return problem;
}

std::string Spool::Append(const ChunkHeader& header, std::string_view chunk) {
  const uint64_t size = sizeof header + chunk.size();
  if (!WithinFileLimit(open_size_ + size)) return "it has reached the limit on a file's size";
  const Descriptor file = OpenRegular(SpoolFile(files_, closed_ + 1), O_WRONLY | O_CREAT);
  int error = file ? AppendWhole(file.get(), header.bytes()) : errno;
  if (error == 0) error = AppendWhole(file.get(), chunk);
  if (error != 0) return std::string("its file cannot be written (") + std::strerror(error) + ")";

  if (stored_.size() == kMaxRemembered) stored_.clear();
  stored_.insert(header.hash);
  own_bytes_ += size;
  open_size_ += size;
  if (open_size_ >= file_size_) CloseFile();
  return {};
}

void Spool::CloseFile() {
  if (std::exchange(open_size_, 0) != 0) Ring(closed_);
}

void Spool::Drain() {
  {
    const std::lock_guard lock(mutex_);
    CloseFile();
  }
  const uint32_t goal = closed_;
  const Nanos deadline = MonotonicNow() + kDrainPatience;
  for (uint32_t packed = packed_; packed < goal && MonotonicNow() < deadline; packed = packed_) {
    AwaitRing(packed_, packed, kDrainPatience / 10);
  }
}

void Spool::SurveyOthers() {
  uint64_t total = 0;
  const std::string of_this_host = HostFiles::Beside(files_).host + "-";
  for (const std::filesystem::path& path : CaptureFiles(files_.folder)) {
    if (!path.filename().native().starts_with(of_this_host)) continue;
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(path, error);
    if (!error && !path.filename().native().starts_with(files_.stem + ".")) total += size;
  }
  others_bytes_ = total;
}

void Spool::Run() {
  Compressor compressor;
  for (bool synced = true;;) {
    if (packed_ != closed_) {
      if (Pack(packed_ + 1, compressor)) synced = false;
      SurveyOthers();
      Ring(packed_);
      continue;
    }
    AwaitRing(closed_, packed_, kIdlePeriod);
    if (packed_ != closed_) continue;
    // The program is slow or stuck, and the machine may be about to freeze.
    if (!std::exchange(synced, true)) SyncPath(DataFile(files_));
    const std::lock_guard lock(mutex_);
    CloseFile();
  }
}

// A spool file that cannot be packed stays, and serves as it is.
bool Spool::Pack(uint64_t number, Compressor& compressor) {
  const std::filesystem::path path = SpoolFile(files_, number);
  const Descriptor spool = OpenRegular(path, O_RDONLY);
  if (!spool) return false;
  std::string raw, smaller, packed;
  uint64_t offset = 0;
  while (true) {
    ReadAt(spool.get(), offset, sizeof(ChunkHeader), raw);
    std::optional<ChunkHeader> header = ChunkHeader::Parse(raw);
    if (!header) break;
    ReadAt(spool.get(), offset + sizeof *header, header->raw_size, raw);
    if (raw.size() != header->raw_size) break;
    offset += sizeof *header + raw.size();
    smaller.clear();
    const std::string& stored = compressor.Compress(raw, smaller) ? smaller : raw;
    header->stored_size = static_cast<uint32_t>(stored.size());
    packed.append(header->bytes()).append(stored);
  }

  const Descriptor data = OpenRegular(DataFile(files_), O_WRONLY | O_CREAT);
  if (!data || AppendWhole(data.get(), packed) != 0) return false;
  unlink(path.c_str());
  own_bytes_ -= offset - packed.size();
  return true;
}

}  // namespace clwatch::shim
