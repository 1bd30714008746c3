#include "shim/videocore/message.h"

#include <algorithm>

#include "shim/videocore/request.h"

namespace clwatch::shim::videocore {
namespace {

using mailbox::kFailed;
using mailbox::kParseError;
using mailbox::kUnanswered;
using mailbox::WordAt;

constexpr size_t kWord = sizeof(uint32_t);
constexpr size_t kHeaderSize = 2 * kWord, kTagHeaderSize = 3 * kWord;
constexpr size_t kMaxMessageSize = size_t{64} << 10;
constexpr uint32_t kSuccess = 0x80000000, kAnswered = 0x80000000;

constexpr std::pair<uint32_t, Api> kTags[] = {
    {0x00010006, Api::mailboxGetVcMemory},
    {0x00030002, Api::mailboxGetClockRate},
    {0x00030004, Api::mailboxGetMaxClockRate},
    {0x00030006, Api::mailboxGetTemperature},
    {0x0003000a, Api::mailboxGetMaxTemperature},
    {0x0003000c, Api::mailboxAllocate},
    {0x0003000d, Api::mailboxLock},
    {0x0003000e, Api::mailboxUnlock},
    {0x0003000f, Api::mailboxRelease},
    {0x00030010, Api::mailboxExecuteCode},
    {0x00030011, Api::mailboxExecuteQpu},
    {0x00030012, Api::mailboxEnableQpu},
    {0x00030046, Api::mailboxGetThrottled},
    {0x00030047, Api::mailboxGetMeasuredClockRate},
    {0x00038002, Api::mailboxSetClockRate},
};

Api ApiOf(uint32_t number) {
  for (const auto& [known, api] : kTags) {
    if (known == number) return api;
  }
  return Api::mailboxUnknownTag;
}

bool SaysFailure(Api api, uint32_t word) {
  switch (api) {
    case Api::mailboxExecuteQpu:
    case Api::mailboxUnlock:
    case Api::mailboxRelease:
      return word != 0;
    case Api::mailboxLock:
      return word == 0;
    default:
      return false;
  }
}

}  // namespace

Message::Message(const void* address) {
  const size_t size = WordAt(Copy(address, kWord), 0);
  if (size >= kHeaderSize) bytes_ = Copy(address, std::min(size, kMaxMessageSize));
}

std::vector<Tag> Message::Tags() const {
  std::vector<Tag> tags;
  for (size_t at = kHeaderSize; at + kTagHeaderSize <= bytes_.size();) {
    const uint32_t number = WordAt(bytes_, at / kWord);
    const size_t size = WordAt(bytes_, at / kWord + 1);
    const size_t start = at + kTagHeaderSize;
    if (number == 0 || size > bytes_.size() - start) break;
    tags.push_back({number, ApiOf(number), start, size});
    at = start + (size + kWord - 1) / kWord * kWord;
  }
  return tags;
}

std::string_view Message::ValuesOf(const Tag& tag) const {
  return std::string_view(bytes_).substr(std::min(tag.start, bytes_.size()), tag.size);
}

Answer Message::AnswerTo(const Tag& tag) const {
  const uint32_t status = WordAt(bytes_, 1);
  if (status != kSuccess) return {status > kSuccess ? kParseError : kUnanswered};
  const uint32_t code = WordAt(bytes_, tag.start / kWord - 1);
  std::string_view words = ValuesOf(tag);
  // Clients judge a job by its first word alone, which held the count of QPUs before.
  const bool job_succeeded = tag.api == Api::mailboxExecuteQpu && WordAt(words, 0) == 0;
  if ((code & kAnswered) == 0 && !job_succeeded) return {kUnanswered};
  if (tag.api == Api::mailboxUnknownTag) words = words.substr(0, code & ~kAnswered);
  return {SaysFailure(tag.api, WordAt(words, 0)) ? kFailed : 0, words};
}

}  // namespace clwatch::shim::videocore
