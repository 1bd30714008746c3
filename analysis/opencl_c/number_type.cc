#include <bit>
#include <cmath>
#include <limits>

#include "analysis/opencl_c/kernel_source.h"

namespace clwatch {
namespace {

double HalfValue(uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10 & 0x1f);
  const auto fraction = static_cast<double>(bits & 0x3ff);
  double size = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) size = std::ldexp(fraction, -24);
  if (exponent == 0x1f) size = fraction == 0 ? std::numeric_limits<double>::infinity() : NAN;
  return (bits & 0x8000) != 0 ? -size : size;
}

}  // namespace

NumberType NumberType::Named(std::string_view name) {
  static constexpr std::pair<std::string_view, NumberType> kScalars[] = {
      {"char", {Kind::kSigned, 1}},  {"uchar", {Kind::kUnsigned, 1}},
      {"short", {Kind::kSigned, 2}}, {"ushort", {Kind::kUnsigned, 2}},
      {"int", {Kind::kSigned, 4}},   {"uint", {Kind::kUnsigned, 4}},
      {"long", {Kind::kSigned, 8}},  {"ulong", {Kind::kUnsigned, 8}},
      {"half", {Kind::kFloat, 2}},   {"float", {Kind::kFloat, 4}},
      {"double", {Kind::kFloat, 8}}};
  static constexpr std::pair<std::string_view, uint8_t> kWidths[] = {
      {"", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}};
  for (const auto& [scalar, type] : kScalars) {
    if (!name.starts_with(scalar)) continue;
    for (const auto& [suffix, lanes] : kWidths) {
      if (name.substr(scalar.size()) == suffix) return {type.kind, type.lane_size, lanes};
    }
  }
  return {};
}

uint64_t NumberType::ReadInteger(std::string_view bytes) const {
  uint64_t bits = 0;
  for (size_t i = 0; i < lane_size && i < bytes.size() && i < sizeof bits; ++i) {
    bits |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  }
  if (kind != Kind::kSigned || lane_size == 0 || lane_size >= sizeof bits) return bits;
  const uint64_t sign = uint64_t{1} << (8 * lane_size - 1);
  return (bits ^ sign) - sign;
}

double NumberType::Read(std::string_view bytes) const {
  const uint64_t bits = ReadInteger(bytes);
  if (kind == Kind::kSigned) return static_cast<double>(static_cast<int64_t>(bits));
  if (kind != Kind::kFloat) return static_cast<double>(bits);
  if (lane_size == 2) return HalfValue(bits);
  if (lane_size == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

}  // namespace clwatch
