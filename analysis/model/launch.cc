#include "analysis/model/launch.h"

#include <algorithm>
#include <functional>

#include "analysis/apis/dialect.h"
#include "base/notation.h"
#include "base/units.h"

namespace clwatch {

bool Source::opaque() const {
  if (inputs.empty()) return form != rec::Program::Form::kSource;
  return std::ranges::all_of(inputs, [](const auto& input) { return input->opaque(); });
}

void Timing::Add(Nanos duration) {
  constexpr Nanos kMemory = 8;
  longest = std::max(longest, duration);
  if (count++ == 0) {
    usual = duration;
  } else if (count == 2) {
    // A first launch often pays for warming up.
    usual = std::min(usual, duration);
  } else {
    usual += (std::min(duration, 4 * usual + kMemory) - usual) / kMemory;
  }
}

std::string_view Arguments::Bytes(size_t index) const {
  if (index >= slots.size() || slots[index].kind != Kind::kValue) return {};
  const Slot& slot = slots[index];
  if (slot.size <= sizeof slot.bits) {
    return {reinterpret_cast<const char*>(&slot.bits), static_cast<size_t>(slot.size)};
  }
  return std::string_view(long_values).substr(slot.bits, slot.size);
}

bool Arguments::Same(size_t index, const Arguments& other) const {
  if (index >= slots.size() || index >= other.slots.size()) return false;
  const Slot& a = slots[index];
  const Slot& b = other.slots[index];
  if (a.kind != b.kind || a.size != b.size || a.object != b.object) return false;
  return a.kind == Kind::kValue && a.size > sizeof a.bits ? Bytes(index) == other.Bytes(index)
                                                          : a.bits == b.bits;
}

uint64_t Arguments::ValuesThatDiffer(const Arguments& other) const {
  uint64_t bits = 0;
  for (size_t i = 0; i < std::min<size_t>(slots.size(), 64); ++i) {
    if (slots[i].kind == Kind::kValue && slots[i].object == 0 && !Same(i, other))
      bits |= uint64_t{1} << i;
  }
  return bits;
}

uint64_t Arguments::Fingerprint() const {
  uint64_t hash = 0;
  const auto mix = [&hash](uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  };
  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    const bool is_long = slot.kind == Kind::kValue && slot.size > sizeof slot.bits;
    mix(uint64_t{slot.object} << 32 ^ slot.size << 8 ^ static_cast<uint64_t>(slot.kind));
    mix(is_long ? std::hash<std::string_view>{}(Bytes(i)) : slot.bits);
  }
  return hash;
}

std::vector<uint64_t> GridOf(std::vector<uint64_t> global, const std::vector<uint64_t>& local) {
  for (size_t i = 0; i < std::min(global.size(), local.size()); ++i) {
    if (local[i] != 0) global[i] = (global[i] + local[i] - 1) / local[i];
  }
  return global;
}

std::vector<std::pair<std::string, std::string>> NamedSizes(Api api,
                                                            const std::vector<uint64_t>& global,
                                                            const std::vector<uint64_t>& local) {
  if (global.empty()) return {};
  if (DialectOf(api).sizes_are_grids)
    return {{"grid", Dimensions(GridOf(global, local))}, {"block", Dimensions(local)}};
  if (local.empty()) return {{"global", Dimensions(global)}};
  return {{"global", Dimensions(global)}, {"local", Dimensions(local)}};
}

std::string DescribeSizes(Api api, const std::vector<uint64_t>& global,
                          const std::vector<uint64_t>& local, std::string_view link) {
  std::string text;
  for (const auto& [name, sizes] : NamedSizes(api, global, local))
    text.append(text.empty() ? "" : ", ").append(name).append(link).append(sizes);
  return text;
}

std::string Shape::Name() const {
  if (variant) return variant->ShortName();
  const ApiInfo& call = InfoOf(api);
  std::string name(call.verb.empty() ? call.name : call.verb);
  if (bytes != 0) name += " " + FormatSize(bytes);
  return name;
}

}  // namespace clwatch
