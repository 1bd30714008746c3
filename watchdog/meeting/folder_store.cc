#include "watchdog/meeting/folder_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <random>
#include <system_error>
#include <vector>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

// The lifetime in milliseconds, and the id.
constexpr const char* kEntryHeader = "%012" PRId64 " %08x%08x\n";
constexpr size_t kLifetimeDigits = 12, kEntryIdSize = 16;
constexpr size_t kEntryHeaderSize = kLifetimeDigits + kEntryIdSize + 2;

[[noreturn]] void ThrowFileError(int error) {
  using Kind = StoreError::Kind;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  const bool refused = error == EACCES || error == EPERM || error == EROFS;
  throw StoreError(full ? Kind::kFull : (refused ? Kind::kRefused : Kind::kUnreachable),
                   std::generic_category().message(error));
}

Nanos StampOf(const struct stat& status) {
  return status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
}

// Makes an NFS client forget which names it found missing in `folder`. False if that is missing.
bool Revalidate(const fs::path& folder) {
  for (const fs::path& each : {folder.parent_path().parent_path(), folder.parent_path(), folder}) {
    if (Descriptor(open(each.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))) continue;
    if (errno == ENOENT) return false;
    ThrowFileError(errno);
  }
  return true;
}

// False if `to` exists.
bool LinkNew(const fs::path& from, const fs::path& to) {
  if (link(from.c_str(), to.c_str()) == 0) return true;
  if (errno != EEXIST) ThrowFileError(errno);
  // If NFS loses the reply, the repeated request fails although the first one made the link.
  struct stat status {};
  return lstat(from.c_str(), &status) == 0 && status.st_nlink > 1;
}

}  // namespace

// A whole entry under a name that no reader looks at, until it is renamed or linked.
class FolderStore::Draft {
 public:
  Draft(FolderStore& store, const fs::path& folder, const std::string& value, Nanos lifetime) {
    std::random_device random;
    const std::string header = Formatted(kEntryHeader, lifetime / kMillisecond, random(), random());
    path_ = folder / (".draft-" + header.substr(kLifetimeDigits + 1, kEntryIdSize));
    const auto create = [&] { return OpenRegular(path_, O_WRONLY | O_CREAT | O_EXCL); };
    Descriptor file = create();
    if (!file && errno == ENOENT) {
      for (const fs::path& each : {store.root_, folder}) {
        if (mkdir(each.c_str(), 0700) != 0 && errno != EEXIST) ThrowFileError(errno);
      }
      file = create();
    }
    // On NFS, fstat sends the data to the server, and returns the server's stamp.
    struct stat status {};
    int error = file ? AppendWhole(file.get(), header + value) : errno;
    if (error == 0 && fstat(file.get(), &status) != 0) error = errno;
    if (error != 0) {
      unlink(path_.c_str());
      ThrowFileError(error);
    }
    store.last_stamp_ = StampOf(status);
    store.last_stamp_at_ = ReadClock(CLOCK_BOOTTIME);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }

  void RenameTo(const fs::path& file) const {
    if (std::rename(path_.c_str(), file.c_str()) != 0) ThrowFileError(errno);
  }

 private:
  fs::path path_;
};

Nanos FolderStore::Now(const fs::path& folder) {
  constexpr Nanos kTrustedFor = 300 * kSecond;  // Clocks drift by milliseconds in that time.
  if (last_stamp_ == 0 || ReadClock(CLOCK_BOOTTIME) - last_stamp_at_ > kTrustedFor) {
    const Draft only_for_its_stamp(*this, folder, "", 0);
  }
  return last_stamp_ + (ReadClock(CLOCK_BOOTTIME) - last_stamp_at_);
}

std::optional<FolderStore::Entry> FolderStore::Read(const fs::path& file, Expired expired) {
  Descriptor opened = OpenRegular(file, O_RDONLY);
  // Another host has replaced it, and NFS now looks the name up afresh.
  if (!opened && errno == ESTALE) opened = OpenRegular(file, O_RDONLY);
  struct stat status {};
  if (!opened || fstat(opened.get(), &status) != 0) {
    if (errno == ENOENT || errno == ESTALE || errno == EINVAL || errno == ELOOP) return {};
    ThrowFileError(errno);
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size < kEntryHeaderSize || size > kEntryHeaderSize + kMaxValueBytes) return {};
  std::string bytes;
  ReadAt(opened.get(), 0, size, bytes);
  if (bytes.size() != size) return {};
  const auto lifetime = ParseNumber<uint64_t>(std::string_view(bytes).substr(0, kLifetimeDigits));
  const std::string id = bytes.substr(kLifetimeDigits + 1, kEntryIdSize);
  if (!lifetime || !IsKeyPart(id)) return {};
  const Nanos age = Now(file.parent_path()) - StampOf(status);
  const Nanos overdue = age - static_cast<Nanos>(*lifetime) * kMillisecond;
  // Long after anybody could be about to renew it or to take it over.
  constexpr Nanos kRemovedAfter = 600 * kSecond;
  if (overdue >= kRemovedAfter && expired == Expired::kRemove) unlink(file.c_str());
  return Entry{id, bytes.substr(kEntryHeaderSize), overdue >= 0};
}

void FolderStore::Put(const StoreKey& key, const std::string& value, Nanos lifetime) {
  const fs::path folder = root_ / key.group;
  Draft(*this, folder, value, lifetime).RenameTo(folder / key.name);
}

// Removing an expired entry to make room would race with whoever has just replaced it. So the right
// to replace the entry ID goes to whoever first makes the link .after-ID. If that host dies before
// it has used its right, its link expires too, and is succeeded in the same way.
std::string FolderStore::Claim(const StoreKey& key, const std::string& value, Nanos lifetime) {
  constexpr int kMaxSuccessions = 64;
  const fs::path folder = root_ / key.group, file = folder / key.name;
  const Draft draft(*this, folder, value, lifetime);
  fs::path wanted = file;
  for (int tries = 0; tries < kMaxSuccessions; ++tries) {
    if (LinkNew(draft.path(), wanted)) {
      if (wanted != file) draft.RenameTo(file);
      return value;
    }
    const std::optional<Entry> holder = Read(wanted);
    if (!holder) continue;  // It has just been removed.
    if (holder->expired) {
      wanted = folder / (".after-" + holder->id);
      continue;
    }
    if (holder->value == value) draft.RenameTo(file);
    return holder->value;
  }
  throw StoreError(StoreError::Kind::kRefused, key.group + "/" + key.name + " is damaged");
}

std::optional<std::string> FolderStore::Get(const StoreKey& key) {
  if (!Revalidate(root_ / key.group)) return {};
  std::optional<Entry> entry = Read(root_ / key.group / key.name);
  if (!entry || entry->expired) return {};
  return std::move(entry->value);
}

KeyValueStore::Entries FolderStore::List(const std::string& group,
                                         const std::set<std::string>& except) {
  const fs::path folder = root_ / group;
  if (!Revalidate(folder)) return {};
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    names.push_back(file->path().filename());
    Listing::CheckCount(names.size());
  }
  if (error) ThrowFileError(error.value());
  Listing listing;
  for (const std::string& name : names) {
    if (except.contains(name) || name.starts_with(".draft-")) continue;
    std::optional<Entry> entry = Read(folder / name, Expired::kRemove);
    if (entry && !entry->expired && IsKeyPart(name)) listing.Add(name, std::move(entry->value));
  }
  return listing.Take();
}

void FolderStore::Remove(const StoreKey& key) {
  const fs::path file = root_ / key.group / key.name;
  if (unlink(file.c_str()) != 0 && errno != ENOENT) ThrowFileError(errno);
}

}  // namespace clwatch
