// The encoding of record payloads: the same bytes on 32- and 64-bit machines.
//
// Unsigned integers, booleans and enums are LEB128 varints, signed integers are zigzag varints,
// and strings and lists are a byte count followed by the bytes. A struct is its fields in order.
// Decoding never fails and never reads out of bounds: a field past the end of its payload is
// zero or empty, which is also how a field appended in a later release reads from an older trace.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

// Lists a struct's fields in their stored order.
#define CLWATCH_FIELDS(...)                       \
  auto Fields() { return std::tie(__VA_ARGS__); } \
  auto Fields() const { return std::tie(__VA_ARGS__); }

namespace clwatch {

inline constexpr size_t kMaxVarintSize = 10;

constexpr uint64_t ZigZag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}
constexpr int64_t UnZigZag(uint64_t value) {
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

[[gnu::always_inline]] inline char* PutVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

// Returns the value, and how many bytes it takes.
[[gnu::noinline]] inline std::pair<uint64_t, size_t> ReadLongVarint(std::string_view in) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t value = 0;
  if (in.size() >= sizeof value) {
    // An address takes 7 bytes, so up to 8 are taken at once, by closing the gaps between them.
    std::memcpy(&value, in.data(), sizeof value);
    if (const uint64_t ends = ~value & 0x8080808080808080) {
      value &= ends ^ (ends - 1);
      value = (value & 0x007f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
      value = (value & 0x00003fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
      value = (value & 0x000000000fffffff) | (value & 0x0fffffff00000000) >> 4;
      return {value, static_cast<size_t>(std::countr_zero(ends)) / 8 + 1};
    }
    value = 0;
  }
  size_t size = 0;
  for (unsigned shift = 0; size != in.size() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(in[size++]);
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return {value, size};
}

[[gnu::always_inline]] inline uint64_t TakeVarint(std::string_view& in) {
  if (!in.empty() && static_cast<uint8_t>(in.front()) < 0x80) [[likely]] {
    const auto value = static_cast<uint8_t>(in.front());
    in.remove_prefix(1);
    return value;
  }
  const auto [value, size] = ReadLongVarint(in);
  in.remove_prefix(size);
  return value;
}

// Most fields and payloads are a few bytes, for which calling memcpy costs more than the copy.
[[gnu::always_inline]] inline char* PutBytes(char* out, std::string_view bytes) {
  const size_t size = bytes.size();
  if (size > 8) {
    std::memcpy(out, bytes.data(), size);
  } else if (size >= 4) {
    std::memcpy(out, bytes.data(), 4);
    std::memcpy(out + size - 4, bytes.data() + size - 4, 4);
  } else if (size != 0) {
    out[0] = bytes[0];
    out[size / 2] = bytes[size / 2];
    out[size - 1] = bytes[size - 1];
  }
  return out + size;
}

template <typename T>
concept HasFields = requires(T value) {
  value.Fields();
};

template <typename T>
using FieldIndices =
    std::make_index_sequence<std::tuple_size_v<decltype(std::declval<T>().Fields())>>;

// Not std::apply, which is not inlined: the fields would pass through memory.
template <typename Tuple, size_t... kIndex>
[[gnu::always_inline]] inline char* PutFields(char* out, const Tuple& fields,
                                              std::index_sequence<kIndex...>);
template <typename Tuple, size_t... kIndex>
[[gnu::always_inline]] inline void TakeFields(std::string_view& in, const Tuple& fields,
                                              std::index_sequence<kIndex...>);

// An upper bound on what Put writes.
template <typename T>
[[gnu::always_inline]] inline size_t MaxSize(const T& value) {
  if constexpr (HasFields<T>) {
    return std::apply([](const auto&... f) { return (size_t{0} + ... + MaxSize(f)); },
                      value.Fields());
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return kMaxVarintSize + value.size();
  } else {
    return kMaxVarintSize;
  }
}

template <typename T>
[[gnu::always_inline]] inline char* Put(char* out, const T& value) {
  if constexpr (HasFields<T>) {
    return PutFields(out, value.Fields(), FieldIndices<T>());
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return PutBytes(PutVarint(out, value.size()), value);
  } else if constexpr (std::is_signed_v<T>) {
    return PutVarint(out, ZigZag(value));
  } else {
    return PutVarint(out, static_cast<uint64_t>(value));
  }
}

template <typename T>
[[gnu::always_inline]] inline void Take(std::string_view& in, T& value) {
  if constexpr (HasFields<T>) {
    TakeFields(in, value.Fields(), FieldIndices<T>());
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    const uint64_t claimed = TakeVarint(in);
    const auto size = static_cast<size_t>(std::min<uint64_t>(claimed, in.size()));
    value = {in.data(), size};
    in.remove_prefix(size);
  } else if constexpr (std::is_signed_v<T>) {
    value = static_cast<T>(UnZigZag(TakeVarint(in)));
  } else {
    value = static_cast<T>(TakeVarint(in));
  }
}

template <typename Tuple, size_t... kIndex>
inline char* PutFields(char* out, [[maybe_unused]] const Tuple& fields,
                       std::index_sequence<kIndex...>) {
  ((out = Put(out, std::get<kIndex>(fields))), ...);
  return out;
}

template <typename Tuple, size_t... kIndex>
inline void TakeFields([[maybe_unused]] std::string_view& in, [[maybe_unused]] const Tuple& fields,
                       std::index_sequence<kIndex...>) {
  (Take(in, std::get<kIndex>(fields)), ...);
}

// The result's strings and lists point into `bytes`.
template <typename T>
T Decode(std::string_view bytes) {
  T value{};
  Take(bytes, value);
  return value;
}

template <typename T>
std::string Encode(const T& value) {
  std::string bytes(MaxSize(value), '\0');
  bytes.resize(Put(bytes.data(), value) - bytes.data());
  return bytes;
}

// A list in its encoded form, decoded while it is walked. It does not own its bytes.
template <typename T>
struct Packed {
  std::string_view bytes;
  CLWATCH_FIELDS(bytes)

  struct End {};
  class Iterator {
   public:
    explicit Iterator(std::string_view rest) : rest_(rest) { ++*this; }
    const T& operator*() const { return value_; }
    bool operator!=(End) const { return valid_; }
    void operator++() {
      valid_ = !rest_.empty();
      if (valid_) Take(rest_, value_);
    }

   private:
    std::string_view rest_;
    T value_{};
    bool valid_ = false;
  };

  Iterator begin() const { return Iterator(bytes); }
  End end() const { return {}; }
  bool empty() const { return bytes.empty(); }

  // The element at `index`, or a zeroed one. Linear in `index`.
  T At(size_t index) const {
    for (const T& value : *this) {
      if (index-- == 0) return value;
    }
    return T{};
  }

  std::vector<T> ToVector() const {
    std::vector<T> values;
    for (const T& value : *this) values.push_back(value);
    return values;
  }
};

// Builds a Packed list, without allocating while it is short.
template <typename T>
class Packer {
 public:
  Packer() {}  // Not defaulted: that would let `Packer{}` zero the inline bytes.
  Packer(std::initializer_list<T> values) {
    for (const T& value : values) Add(value);
  }
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;

  [[gnu::always_inline]] void Add(const T& value) {
    const size_t needed = size_ + MaxSize(value);
    if (needed > capacity_) Grow(needed);
    size_ = Put(data_ + size_, value) - data_;
  }
  void Clear() { size_ = 0; }
  bool empty() const { return size_ == 0; }
  std::string_view bytes() const { return {data_, size_}; }
  operator Packed<T>() const { return {bytes()}; }

 private:
  [[gnu::noinline]] void Grow(size_t needed) {
    std::vector<char> larger(needed * 2);
    if (size_ != 0) std::memcpy(larger.data(), data_, size_);
    heap_.swap(larger);
    data_ = heap_.data();
    capacity_ = heap_.size();
  }

  char inline_[256];
  std::vector<char> heap_;
  char* data_ = inline_;
  size_t size_ = 0;
  size_t capacity_ = sizeof inline_;
};

}  // namespace clwatch
