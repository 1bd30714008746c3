#include "watchdog/processes/static_collectives.h"

#include <gelf.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "report/elf_file.h"
#include "watchdog/processes/process_handle.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr Nanos kLongestBetweenLooks = 64 * kSecond;
constexpr size_t kMaxSearchedBytes = size_t{256} << 20;

bool NameBeginsWith(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](auto start) { return BaseName(path).starts_with(start); });
}

std::set<std::string> MappedCode(pid_t pid) {
  std::set<std::string> paths;
  for (const std::string& line : Split(ReadProcFile(pid, "maps", size_t{16} << 20), "\n")) {
    const size_t path = line.find('/');
    if (path != line.npos && line.find(" r-xp ") < path) paths.insert(line.substr(path));
  }
  return paths;
}

bool DefinesCollectives(Elf* elf, Elf_Scn* section, const GElf_Shdr& header) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
    if (name != nullptr && std::string_view(name) == "ncclAllReduce") return true;
  }
  return false;
}

// A stripped copy still holds the name of a variable that only the library reads.
bool ReadsLibraryVariable(Elf_Scn* section) {
  std::string marker = "NCCL_SOCKET_FAMILY.";  // Written so that we do not hold it ourselves.
  marker.back() = '\0';
  const Elf_Data* data = elf_rawdata(section, nullptr);
  return data != nullptr && data->d_buf != nullptr &&
         std::string_view(static_cast<char*>(data->d_buf), data->d_size).find(marker) !=
             marker.npos;
}

bool HoldsCollectives(const std::string& path) {
  const std::unique_ptr<ElfFile> file = ElfFile::Open(path);
  size_t names = 0;
  if (!file || elf_getshdrstrndx(file->elf(), &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file->elf(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_size > kMaxSearchedBytes) continue;
    const char* name = elf_strptr(file->elf(), names, header.sh_name);
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
      if (DefinesCollectives(file->elf(), section, header)) return true;
    } else if (name != nullptr && std::string_view(name) == ".rodata") {
      if (ReadsLibraryVariable(section)) return true;
    }
  }
  return false;
}

}  // namespace

StaticCollectives::StaticCollectives(pid_t program) : next_look_(MonotonicNow() + kSecond) {
  std::error_code ignored;
  program_file_ = std::filesystem::read_symlink(ProcFolder(program) / "exe", ignored);
}

void StaticCollectives::Poll() {
  if (said_ || MonotonicNow() < next_look_) return;
  pause_ = std::min(2 * pause_, kLongestBetweenLooks);
  next_look_ = MonotonicNow() + pause_;
  for (const ProcessHandle& process : Descendants(getpid())) {
    const std::set<std::string> paths = MappedCode(process.pid());
    const auto uses = [&](std::initializer_list<std::string_view> libraries) {
      return std::ranges::any_of(paths,
                                 [&](auto& path) { return NameBeginsWith(path, libraries); });
    };
    if (!uses({"libcuda.so", "libamdhip64.so"}) || uses({"libnccl", "librccl"})) continue;
    for (const std::string& path : paths) {
      // The vendors' own libraries are huge, and hold no copy.
      const bool spared = NameBeginsWith(path, {"libclwatch", "libcu", "libnv", "libamd", "libhip",
                                                "libhsa", "libroc", "libMIOpen", "libLLVM"});
      if (!spared) Check(path);
    }
  }
}

void StaticCollectives::Check(const std::string& path) {
  if (said_ || !checked_.insert(path).second || !HoldsCollectives(path)) return;
  said_ = true;
  Say(path + " has NCCL or RCCL linked in statically, where its collectives cannot be watched; " +
      "link to the shared library instead (PyTorch's pip wheels do)");
}

}  // namespace clwatch
