#include "watchdog/threads/process_image.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>
#include <sstream>

#include "base/text.h"

namespace clwatch {
namespace {

constexpr size_t kLongestMaps = size_t{64} << 20;
constexpr uint64_t kPageSize = 4096;
constexpr size_t kMaxPages = 16384;

// libdwfl's own searches can go to the network. Unwinding needs only the file that is mapped.
int OpenModule(Dwfl_Module* /*module*/, void** root, const char* name, Dwarf_Addr /*base*/,
               char** /*file*/, Elf** /*elf*/) {
  const std::string path = static_cast<const char*>(*root) + std::string(name);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return -1;
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

constexpr Dwfl_Callbacks kDwflCallbacks = {.find_elf = OpenModule,
                                           .find_debuginfo = [](auto...) { return -1; }};

}  // namespace

ProcessImage::ProcessImage(const std::filesystem::path& proc_folder)
    : root_(proc_folder / "root"),
      memory_(open((proc_folder / "mem").c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!memory_) throw std::system_error(errno, std::system_category());
  struct Mapped {
    std::string path;
    uint64_t start, end;
    bool executable;
  };
  std::vector<Mapped> mapped;
  for (const std::string& line : Split(ReadSmallFile(proc_folder / "maps", kLongestMaps), "\n")) {
    std::istringstream fields(line);
    uint64_t start = 0, end = 0, offset = 0;
    char dash = 0;
    std::string access, device, inode, path;
    fields >> std::hex >> start >> dash >> end >> access >> offset >> device >> inode >> std::ws;
    std::getline(fields, path);
    if (path.starts_with('/') && (files_.empty() || files_.back() != path)) files_.push_back(path);
    if (!access.starts_with('r') || !access.ends_with('p') || path.starts_with("/dev/") ||
        path.starts_with("[vvar"))
      continue;
    const bool executable = Contains(access, "x");
    regions_[end] = {start, Contains(access, "w"), executable};
    if (!path.starts_with('/')) continue;
    if (mapped.empty() || mapped.back().path != path) mapped.push_back({path, start, end, false});
    mapped.back().end = end;
    mapped.back().executable |= executable;
  }
  dwfl_ = dwfl_begin(&kDwflCallbacks);
  for (const auto& [path, start, end, executable] : mapped) {
    Dwfl_Module* module =
        executable ? dwfl_report_module(dwfl_, path.c_str(), start, end) : nullptr;
    void** root = nullptr;
    if (dwfl_module_info(module, &root, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) !=
        nullptr)
      *root = const_cast<char*>(root_.c_str());
  }
  dwfl_report_end(dwfl_, nullptr, nullptr);
}

ProcessImage::~ProcessImage() { dwfl_end(dwfl_); }

const ProcessImage::Region* ProcessImage::RegionAt(uint64_t address) const {
  const auto found = regions_.upper_bound(address);
  return found != regions_.end() && found->second.start <= address ? &found->second : nullptr;
}

bool ProcessImage::IsCode(uint64_t address) const {
  return RegionAt(address) && RegionAt(address)->executable;
}

bool ProcessImage::IsData(uint64_t address) const {
  return RegionAt(address) && RegionAt(address)->writable;
}

std::string ProcessImage::Read(uint64_t address, size_t size) const {
  std::string bytes;
  if (RegionAt(address))
    ReadAt(memory_.get(), address,
           std::min<uint64_t>(size, regions_.upper_bound(address)->first - address), bytes);
  return bytes;
}

char ProcessImage::ByteAt(uint64_t address) const {
  if (pages_.size() == kMaxPages) pages_.clear();
  const uint64_t within = address % kPageSize;
  const auto [page, added] = pages_.try_emplace(address - within);
  if (added) page->second = Read(page->first, kPageSize);
  return within < page->second.size() ? page->second[within] : '\0';
}

std::shared_ptr<const Module> ProcessImage::ModuleAt(uint64_t address) const {
  Dwfl_Module* found = dwfl_addrmodule(dwfl_, address);
  if (found == nullptr) return nullptr;
  if (!modules_.contains(found)) {
    Module module;
    module.path = dwfl_module_info(found, nullptr, &module.start, &module.end, nullptr, nullptr,
                                   nullptr, nullptr);
    if (dwfl_module_getelf(found, &module.bias) == nullptr) module.bias = module.start;
    const unsigned char* id = nullptr;
    GElf_Addr unused = 0;
    const int size = dwfl_module_build_id(found, &id, &unused);
    if (size > 0) module.build_id.assign(id, id + size);
    modules_[found] = std::make_shared<Module>(std::move(module));
  }
  return address < modules_[found]->end ? modules_[found] : nullptr;
}

std::pair<std::string, uint64_t> ProcessImage::FunctionAt(uint64_t address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(dwfl_addrmodule(dwfl_, address), address, &offset,
                                          &symbol, nullptr, nullptr, nullptr);
  if (name == nullptr || offset >= symbol.st_size) return {};
  return {name, address - offset};
}

uint64_t ProcessImage::CalleeOf([[maybe_unused]] uint64_t return_address) const {
#if defined(__x86_64__)
  constexpr uint16_t kCallThrough = 0x15ff, kJumpThrough = 0x25ff, kLoadIndex = 0xbb41;
  constexpr uint8_t kCall = 0xe8, kBoundPrefix = 0xf2;
  constexpr uint32_t kEndBranch = 0xfa1e0ff3;
  const auto operand = [this](uint64_t end) { return end + Get<int32_t>(end - 4); };
  if (Get<uint16_t>(return_address - 6) == kCallThrough)
    return Get<uint64_t>(operand(return_address));
  if (Get<uint8_t>(return_address - 5) != kCall || !IsCode(operand(return_address))) return 0;
  uint64_t stub = operand(return_address);
  if (Get<uint32_t>(stub) == kEndBranch) stub += 4;
  if (Get<uint8_t>(stub) == kBoundPrefix) ++stub;
  if (Get<uint16_t>(stub) == kLoadIndex) stub += 6;  // As the linker mold does.
  return Get<uint16_t>(stub) == kJumpThrough ? Get<uint64_t>(operand(stub + 6))
                                             : operand(return_address);
#else
  return 0;
#endif
}

uint64_t ProcessImage::AddressOf(std::string_view symbol, std::string_view part) const {
  std::set<Dwfl_Module*> searched;
  for (const auto& [end, region] : regions_) {
    Dwfl_Module* module = region.executable ? dwfl_addrmodule(dwfl_, region.start) : nullptr;
    const char* path =
        dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    if (path == nullptr || !Contains(BaseName(path), part) || !searched.insert(module).second)
      continue;
    for (int i = dwfl_module_getsymtab(module); --i > 0;) {
      GElf_Sym entry{};
      GElf_Addr address = 0;
      GElf_Word section = SHN_UNDEF;
      const char* name =
          dwfl_module_getsym_info(module, i, &entry, &address, &section, nullptr, nullptr);
      if (name != nullptr && section != SHN_UNDEF && name == symbol) return address;
    }
  }
  return 0;
}

}  // namespace clwatch
