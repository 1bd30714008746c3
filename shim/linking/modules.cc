#include "shim/linking/modules.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

// The linker defines these for each module.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace clwatch::shim {
namespace {

std::string FindBuildId(const char* notes, size_t size, size_t alignment) {
  const auto padded = [&](size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note;
  for (size_t at = 0; at + sizeof note <= size;) {
    std::memcpy(&note, notes + at, sizeof note);
    const size_t value = at + padded(sizeof note + note.n_namesz);
    if (value > size || note.n_descsz > size - value) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU) {
      return {notes + value, note.n_descsz};
    }
    at = value + padded(note.n_descsz);
  }
  return {};
}

int AddModule(dl_phdr_info* info, size_t, void* modules) {
  LoadedModule module{{UINTPTR_MAX, 0}, info->dlpi_addr, info->dlpi_name};
  for (int i = 0; i < info->dlpi_phnum; ++i) {
    const ElfW(Phdr)& segment = info->dlpi_phdr[i];
    const uintptr_t address = module.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      module.start = std::min(module.start, address);
      module.end = std::max<uintptr_t>(module.end, address + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && module.build_id.empty()) {
      module.build_id = FindBuildId(reinterpret_cast<const char*>(address), segment.p_memsz,
                                    segment.p_align == 8 ? 8 : 4);
    }
  }
  static_cast<std::vector<LoadedModule>*>(modules)->push_back(std::move(module));
  return 0;
}

}  // namespace

std::string LoadedModule::Path() const {
  std::error_code error;
  const auto path = std::filesystem::canonical(name.empty() ? "/proc/self/exe" : name, error);
  return error ? name : path.native();
}

std::vector<LoadedModule> ListModules() {
  std::vector<LoadedModule> modules;
  dl_iterate_phdr(AddModule, &modules);
  return modules;
}

uint64_t CountModuleLoads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* count) {
        *static_cast<uint64_t*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

bool IsInShim(const void* address) {
  const auto number = [](const char* at) { return reinterpret_cast<uintptr_t>(at); };
  return AddressRange{number(__ehdr_start), number(__etext)}.Holds(address);
}

}  // namespace clwatch::shim
