#include "instrument/edits.h"

#include <algorithm>

namespace clwatch::instrument {
namespace {

// What happens first at one offset.
enum Turn { kClose, kInsert, kOpen, kReplace };

}  // namespace

void Edits::Wrap(Range range, std::string before, std::string after) {
  const auto serial = static_cast<int64_t>(edits_.size());
  const auto [begin, end] = range;
  edits_.push_back(
      {{begin, kOpen, -static_cast<int64_t>(end), serial}, {begin, begin}, std::move(before)});
  edits_.push_back(
      {{end, kClose, -static_cast<int64_t>(begin), -serial}, {end, end}, std::move(after)});
}

void Edits::Replace(Range range, std::string text) {
  const Turn turn = range.begin == range.end ? kInsert : kReplace;
  edits_.push_back({{range.begin, turn, 0, edits_.size()}, range, std::move(text)});
}

std::string Edits::AppliedTo(std::string_view text) const {
  std::vector<Edit> edits = edits_;
  std::ranges::sort(edits, {}, &Edit::order);
  std::string result;
  size_t done = 0;
  for (const Edit& edit : edits) {
    if (edit.replaced.begin > done) result += text.substr(done, edit.replaced.begin - done);
    result += edit.text;
    done = std::max(done, edit.replaced.end);
  }
  return result.append(text.substr(done));
}

}  // namespace clwatch::instrument
