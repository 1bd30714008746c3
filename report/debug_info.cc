#include "report/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

namespace clwatch {
namespace {

constexpr int kMaxDepth = 200;

template <typename Visit>
void ForEachChild(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

// Appends the functions whose code holds `address`, outermost first. GCC puts a lambda's code
// under the function that declares it, which does not hold the address: `everywhere` finds those.
bool FindFunctions(Dwarf_Die& parent, Dwarf_Addr address, bool everywhere, int depth,
                   std::vector<Dwarf_Die>& functions) {
  bool found = false;
  if (depth > kMaxDepth) return false;
  ForEachChild(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    const bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if ((function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1) {
      if (function) functions.push_back(child);
      FindFunctions(child, address, false, depth + 1, functions);
      found = true;
    } else if (everywhere || tag == DW_TAG_namespace) {
      found = FindFunctions(child, address, everywhere, depth + 1, functions);
    }
    return !found;
  });
  return found;
}

// The entry that stands in the function's own namespace or class.
Dwarf_Die Declaration(Dwarf_Die die) {
  for (int hops = 0; hops < 8; ++hops) {
    Dwarf_Attribute attribute;
    Dwarf_Attribute* link = dwarf_attr(&die, DW_AT_abstract_origin, &attribute);
    if (link == nullptr) link = dwarf_attr(&die, DW_AT_specification, &attribute);
    Dwarf_Die target;
    if (link == nullptr || dwarf_formref_die(link, &target) == nullptr) break;
    die = target;
  }
  return die;
}

std::string OwnName(Dwarf_Die& die) {
  const char* text = dwarf_diename(&die);
  const std::string name = text == nullptr ? "" : text;
  return name.starts_with("operator") ? name : name.substr(0, name.find('<'));
}

// Entries have no link to their parent, but lie in the file between it and its next sibling.
std::string QualifiedName(Dwarf_Die function) {
  function = Declaration(function);
  const Dwarf_Off target = dwarf_dieoffset(&function);
  std::string scopes;
  Dwarf_Die scope;
  if (dwarf_diecu(&function, &scope, nullptr, nullptr) == nullptr) return OwnName(function);
  bool in_nameless_class = false;
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    Dwarf_Die inner = function;
    ForEachChild(scope, [&](Dwarf_Die& child) {
      if (dwarf_dieoffset(&child) > target) return false;
      inner = child;
      return true;
    });
    if (dwarf_dieoffset(&inner) == target) break;
    scope = inner;
    const std::string name = OwnName(scope);
    if (!name.empty()) scopes += name + "::";
    in_nameless_class = name.empty() && dwarf_tag(&scope) != DW_TAG_namespace;
  }
  const std::string name = OwnName(function);
  if (name.empty()) return "";
  return scopes + (in_nameless_class && name.starts_with("operator()") ? "lambda" : name);
}

std::string FullPath(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  const bool rooted = folder != nullptr && folder[0] == '/';
  return (std::filesystem::path(rooted ? folder : "") / file).lexically_normal();
}

Dwarf_Word NumberAttribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

// Where an inlined function was called.
Frame CallerOf(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  const char* file =
      dwarf_filesrc(files, NumberAttribute(inlined, DW_AT_call_file), nullptr, nullptr);
  return {.file = FullPath(unit, file),
          .line = static_cast<uint32_t>(NumberAttribute(inlined, DW_AT_call_line))};
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr)) {
  Dwarf_CU* position = nullptr;
  UnitRange range{};
  uint8_t type = 0;
  while (dwarf_ != nullptr && dwarf_get_units(dwarf_, position, &position, nullptr, &type,
                                              &range.unit, &range.tree) == 0) {
    if (range.unit.addr == nullptr) continue;
    if (type != DW_UT_skeleton || range.tree.addr == nullptr) range.tree = range.unit;
    Dwarf_Addr base = 0;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&range.unit, next, &base, &range.begin, &range.end)) > 0;) {
      if (range.begin != 0) ranges_.push_back(range);  // Code that the linker dropped is at 0.
    }
  }
}

DebugInfo::~DebugInfo() { dwarf_end(dwarf_); }

Frames DebugInfo::FramesAt(uint64_t address) const {
  const auto range = std::find_if(ranges_.begin(), ranges_.end(), [&](const UnitRange& r) {
    return r.begin <= address && address < r.end;
  });
  if (range == ranges_.end()) return {};
  Dwarf_Die unit = range->unit;
  Dwarf_Die tree = range->tree;

  Frames frames(1);
  if (Dwarf_Line* row = dwarf_getsrc_die(&unit, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    frames[0] = {.file = FullPath(unit, dwarf_linesrc(row, nullptr, nullptr)),
                 .line = static_cast<uint32_t>(line)};
  }
  std::vector<Dwarf_Die> functions;
  if (!FindFunctions(tree, address, false, 0, functions)) {
    FindFunctions(tree, address, true, 0, functions);
  }
  for (; !functions.empty(); functions.pop_back()) {
    frames.back().function = QualifiedName(functions.back());
    if (dwarf_tag(&functions.back()) != DW_TAG_inlined_subroutine) break;
    frames.back().inlined = true;
    frames.push_back(CallerOf(unit, functions.back()));
  }
  return frames;
}

}  // namespace clwatch
