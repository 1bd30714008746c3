#include "watchdog/meeting/store.h"

#include <algorithm>
#include <cctype>

namespace clwatch {

bool IsKeyPart(std::string_view text) {
  constexpr size_t kMaxSize = 120;
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || c == '_' || c == '-' || c == '.';
  };
  return !text.empty() && text.size() <= kMaxSize && text[0] != '.' &&
         std::ranges::all_of(text, is_plain);
}

void KeyValueStore::Listing::CheckCount(size_t entries) {
  if (entries <= kMaxListedEntries) return;
  throw StoreError(StoreError::Kind::kRefused,
                   "a group has more than " + std::to_string(kMaxListedEntries) + " entries");
}

void KeyValueStore::Listing::Add(const std::string& name, std::string value) {
  bytes_ += value.size();
  if (bytes_ > kMaxListedBytes) {
    throw StoreError(StoreError::Kind::kRefused,
                     "a group holds more than " + std::to_string(kMaxListedBytes >> 20) + " MiB");
  }
  entries_[name] = std::move(value);
}

}  // namespace clwatch
