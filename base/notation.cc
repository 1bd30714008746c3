#include "base/notation.h"

#include <algorithm>
#include <cctype>
#include <cinttypes>
#include <cstring>
#include <ctime>

#include "base/text.h"
#include "base/units.h"

namespace clwatch {

std::string Hex(uint64_t number) { return Formatted("0x%" PRIx64, number); }

std::string HexBytes(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += Formatted("%02x", byte & 0xff);
  return text;
}

std::string Uppercase(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

std::string Joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != &items.front()) text += separator;
    text += item;
  }
  return text;
}

std::string SignalName(int signal) {
  const char* name = sigabbrev_np(signal);
  return name == nullptr ? "signal " + std::to_string(signal) : std::string("SIG") + name;
}

std::string Dimensions(const std::vector<uint64_t>& sizes) {
  std::string text;
  for (const uint64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

std::string NumberRanges(std::vector<int64_t> numbers) {
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  std::vector<std::string> ranges;
  for (size_t first = 0; first < numbers.size();) {
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    ranges.push_back(std::to_string(numbers[first]));
    if (last != first) ranges.back() += "-" + std::to_string(numbers[last]);
    first = last + 1;
  }
  return Joined(ranges, ", ");
}

std::string CommandLine(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && word.find_first_of(" \t\n'\"\\$`&|;<>()[]{}*?!#~") == word.npos) {
      line += word;
    } else {
      line += "'" + Replaced(word, "'", "'\\''") + "'";
    }
  }
  return line;
}

std::string ClockTime(Nanos time) {
  const auto seconds = static_cast<std::time_t>(time / kSecond);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  char text[64];
  std::strftime(text, sizeof text, "%F %T", &parts);
  return text + Formatted(".%03d", static_cast<int>(time % kSecond / kMillisecond));
}

}  // namespace clwatch
