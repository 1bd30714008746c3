#include "inspector/pack/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <list>
#include <map>

#include "base/file.h"
#include "base/units.h"
#include "trace/store/folder.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPieceSize = size_t{1} << 20;

class Scratch {
 public:
  Scratch() : path_(fs::temp_directory_path() / "clwatch-pack-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw TraceError("cannot make " + path_ + ": " + std::strerror(errno));
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    if (getpid() == owner_) fs::remove_all(path_, ignored);
  }
  fs::path path() const { return path_; }

 private:
  std::string path_;
  pid_t owner_ = getpid();
};

class Limits {
 public:
  void Add(uint64_t size, const std::string& what) {
    if (size > kMaxPackBytes - bytes_ || ++files_ > kMaxPackFiles) {
      throw TraceError(what + " holds more than a pack may: " + FormatSize(kMaxPackBytes) + " in " +
                       Counted(kMaxPackFiles, "file"));
    }
    bytes_ += size;
  }

 private:
  uint64_t bytes_ = 0;
  size_t files_ = 0;
};

bool IsPack(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) &&
         (path.extension() == ".clwz" || ReadSmallFile(path, 4) == "\x28\xb5\x2f\xfd");
}

std::string ErrorOf(archive* pack) {
  const char* text = archive_error_string(pack);
  return text != nullptr ? text : "it ends too soon";
}

fs::path Unpack(const fs::path& path) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                     archive_read_free);
  archive* pack = owner.get();
  const auto check = [&](bool good) {
    if (!good) throw TraceError(path.string() + " is damaged, or is no pack: " + ErrorOf(pack));
  };
  archive_read_support_filter_zstd(pack);
  archive_read_support_format_tar(pack);
  check(archive_read_open_filename(pack, path.c_str(), kPieceSize) == ARCHIVE_OK);
  fs::path folder = ScratchFolder();
  Limits limits;
  std::string piece(kPieceSize, '\0');
  archive_entry* entry = nullptr;
  for (int result = 0; (result = archive_read_next_header(pack, &entry)) != ARCHIVE_EOF;) {
    check(result == ARCHIVE_OK && archive_entry_pathname(entry) != nullptr);
    const std::string name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
        !IsTraceFileName(name)) {
      throw TraceError(path.string() + " holds '" + name + "', which is no file of a trace");
    }
    limits.Add(archive_entry_size(entry), path);
    const Descriptor file = OpenRegular(folder / name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
    int error = file ? 0 : errno;
    for (la_ssize_t size = 0;
         error == 0 && (size = archive_read_data(pack, piece.data(), piece.size())) != 0;) {
      check(size > 0);
      error = AppendWhole(file.get(), {piece.data(), static_cast<size_t>(size)});
    }
    if (error != 0)
      throw TraceError("cannot unpack " + name + " of " + path.string() + " into " +
                       folder.string() + ": " + std::strerror(error));
  }
  if (ListProcesses(folder).empty()) throw TraceError(path.string() + " holds no clwatch trace");
  return folder;
}

}  // namespace

fs::path ScratchFolder() {
  static std::list<Scratch> all;
  return all.emplace_back().path();
}

void WritePack(const fs::path& folder, const std::function<void(std::string_view)>& write) {
  // Gathered first, so that no exception passes through the library.
  std::string out;
  const auto gather = [](archive*, void* to, const void* bytes, size_t size) -> la_ssize_t {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  const std::unique_ptr<archive, decltype(&archive_write_free)> owner(archive_write_new(),
                                                                      archive_write_free);
  archive* pack = owner.get();
  const auto step = [&](bool good) {
    if (!good) throw TraceError("cannot write the pack: " + ErrorOf(pack));
    write(std::exchange(out, {}));
  };
  archive_write_add_filter_zstd(pack);
  archive_write_set_format_pax_restricted(pack);
  archive_write_set_bytes_in_last_block(pack, 1);
  step(archive_write_open(pack, &out, nullptr, gather, nullptr) == ARCHIVE_OK);
  Limits limits;
  std::string piece;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const uint64_t size = file.file_size();
    limits.Add(size, "the trace");
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), file.path().filename().c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0600);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    step(archive_write_header(pack, entry.get()) == ARCHIVE_OK);
    const Descriptor source = OpenRegular(file.path(), O_RDONLY);
    for (uint64_t at = 0; at < size; at += kPieceSize) {
      ReadAt(source.get(), at, kPieceSize, piece);
      step(archive_write_data(pack, piece.data(), piece.size()) > 0);
    }
  }
  step(archive_write_close(pack) == ARCHIVE_OK);
}

std::vector<fs::path> Unpacked(std::vector<fs::path> paths) {
  static std::map<fs::path, fs::path> folders;
  for (fs::path& path : paths) {
    if (!IsPack(path)) continue;
    if (!folders.contains(path)) folders.emplace(path, Unpack(path));
    path = folders.at(path);
  }
  return paths;
}

}  // namespace clwatch
