// The terminal of `clwatch top`: shows lines, and scrolls them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace clwatch {

struct TopLine {
  enum class Tone : uint8_t { kPlain, kTitle, kHeading, kError, kWarning, kPast };

  std::string text;  // Printable.
  Tone tone = Tone::kPlain;
  bool wrap = false;  // Otherwise it is cut at the screen's edge.
};
using TopLines = std::vector<TopLine>;

class TopScreen {
 public:
  enum class Request : uint8_t { kNone, kQuit, kToggleEvidence };

  // Null unless standard output is a terminal that can move its cursor.
  static std::unique_ptr<TopScreen> Open();
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen();

  void Show(TopLines lines);
  // Acts on a key, if one is waiting.
  Request TakeKey();

 private:
  TopScreen();
  TopLines Fitted() const;
  void Draw();

  TopLines lines_;
  int first_row_ = 0, first_column_ = 0;
  bool color_ = false;
};

}  // namespace clwatch
