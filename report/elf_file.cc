#include "report/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace clwatch {

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& path) {
  // Merely opening a device can have effects, so look first.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return nullptr;
  std::unique_ptr<ElfFile> file(new ElfFile(descriptor));
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  if (status.st_size == 0) return nullptr;  // Files in /proc, some of which a read would drain.
  file->modified_ = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
  elf_version(EV_CURRENT);
  // Not mapped: a file that a rebuild truncates would end us with SIGBUS.
  file->elf_ = elf_begin(descriptor, ELF_C_READ, nullptr);
  if (file->elf_ == nullptr || elf_kind(file->elf_) != ELF_K_ELF) return nullptr;
  return file;
}

ElfFile::~ElfFile() {
  elf_end(elf_);
  close(descriptor_);
}

std::string ElfFile::BuildId() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size > 0 ? std::string(static_cast<const char*>(bytes), size) : std::string();
}

std::string ElfFile::DebugLink() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name == nullptr ? "" : name;
}

void ElfFile::ReadSymbols() {
  symbols_read_ = true;
  GElf_Ehdr file_header{};
  gelf_getehdr(elf_, &file_header);
  const uint64_t thumb_bit = file_header.e_machine == EM_ARM ? 1 : 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
      symbols_.push_back({symbol.st_value & ~thumb_bit, symbol.st_size, name});
    }
  }
  std::sort(symbols_.begin(), symbols_.end(),
            [](const Symbol& a, const Symbol& b) { return a.address < b.address; });
}

std::string ElfFile::FunctionAt(uint64_t address) {
  if (!symbols_read_) ReadSymbols();
  const auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                          [&](const Symbol& s) { return s.address <= address; });
  if (after == symbols_.begin()) return "";
  // In a stripped library the nearest symbol is often another function.
  const Symbol& nearest = after[-1];
  return address - nearest.address < nearest.size ? nearest.name : "";
}

}  // namespace clwatch
