#include "shim/videocore/transaction.h"

#include <algorithm>

#include "shim/call.h"
#include "shim/follow/done_writer.h"
#include "shim/stacks/stacks.h"
#include "shim/videocore/bus_memory.h"
#include "shim/videocore/firmware.h"
#include "shim/videocore/message.h"
#include "shim/videocore/path.h"

namespace clwatch::shim::videocore {
namespace {

using mailbox::IsJob;
using mailbox::WordAt;
using Kind = rec::Value::Kind;

// The analysis follows only so many calls inside one another.
constexpr size_t kMaxNested = 16;
constexpr size_t kMaxKeptBytes = 256;

// The kernel serves one message at a time, so a job's time is its own only if these stood still.
constinit std::atomic<uint32_t> begun = 0, ended = 0;

class Transaction {
 public:
  explicit Transaction(void* address) : address_(address), request_(address) {
    for (const Tag& tag : request_.Tags()) parts_.push_back({tag});
    if (parts_.empty()) parts_.push_back({{.api = Api::mailboxMalformed}});
  }

  int Run(const Request& request) {
    const auto jobs = std::ranges::count_if(parts_, [](auto& part) { return IsJob(part.tag.api); });
    NoticeMailbox(call_.session(), /*job=*/jobs != 0);
    stack_ = CaptureStack();
    const size_t nested = std::min(parts_.size(), kMaxNested);
    for (size_t i = 0; i < nested; ++i) Open(parts_[i]);

    const uint32_t ticket = begun++;
    const bool first_in_line = ended == ticket;
    const Nanos start = MonotonicNow();
    const int result = call_.Forward(Send, &request);
    const int error = result < 0 ? *this_thread.error_number : 0;
    if (jobs == 1 && first_in_line && begun == ticket + 1) duration_ = MonotonicNow() - start;
    ++ended;

    // A call that fails copies nothing back.
    const Message reply(error == 0 ? address_ : nullptr);
    for (Part& part : parts_) {
      const bool has_reply = error == 0 && part.tag.api != Api::mailboxMalformed;
      part.answer = has_reply ? reply.AnswerTo(part.tag) : Answer{error};
      if (part.tag.api == Api::mailboxGetVcMemory && part.answer.result == 0 && !drivers_) {
        LearnMemorySize(call_, WordAt(part.answer.words, 1));
      }
    }
    for (size_t i = nested; i-- > 0;) Close(parts_[i]);
    for (size_t i = nested; i < parts_.size(); ++i) {
      Open(parts_[i]);
      Close(parts_[i]);
    }
    return result;
  }

 private:
  struct Part {
    Tag tag;
    uint64_t command = 0;
    Answer answer;
  };

  void PackValues(const Tag& tag, Packer<rec::Value>& values) const {
    const std::string_view words = request_.ValuesOf(tag);
    if (tag.api == Api::mailboxMalformed) return values.Add({Kind::kAddress, ToHandle(address_)});
    if (tag.api == Api::mailboxUnknownTag) {
      values.Add({Kind::kAddress, tag.number});
      return values.Add({Kind::kBytes, 0, words.substr(0, kMaxKeptBytes)});
    }
    const ApiInfo& info = InfoOf(tag.api);
    for (size_t i = 0; !info.Parameter(i).empty(); ++i) {
      const std::string_view name = info.Parameter(i);
      const uint32_t word = WordAt(words, i);
      if (name == "memory") {
        values.Add({Kind::kHandle, drivers_ ? word : MemoryHandle(word)});
      } else {
        values.Add({name == "control" || name == "code" ? Kind::kAddress : Kind::kUnsigned, word});
      }
    }
  }

  // The count of QPUs and what they run, or the code and its first arguments.
  Packer<uint64_t> WorkOf(const Tag& tag) const {
    const std::string_view words = request_.ValuesOf(tag);
    const uint32_t first = WordAt(words, 0), second = WordAt(words, 1);
    if (tag.api != Api::mailboxExecuteQpu) return {first, second, WordAt(words, 2)};
    const std::string list = ReadBus(second, std::min(first, kMaxQpus) * kControlSize);
    return {first, list.empty() ? second : IdentifyWork(list), WordAt(words, 2)};
  }

  void Open(Part& part) {
    const Tag& tag = part.tag;
    Packer<rec::Value> values;
    PackValues(tag, values);
    if (!IsJob(tag.api) || drivers_) return call_.Begin(rec::Call{tag.api, stack_, values});

    const Packer<uint64_t> work = WorkOf(tag);
    const Handle queue = FirmwareQueue(call_, Line::kMailbox);
    part.command = call_.session().NextId(RecordType::kEnqueue);
    call_.Begin(rec::Enqueue{.api = tag.api,
                             .stack = stack_,
                             .queue = queue,
                             .kind = rec::CommandKind::kKernel,
                             .blocking = true,
                             .offset = work,
                             .values = values},
                part.command);
  }

  void Close(const Part& part) {
    const auto& [result, words] = part.answer;
    if (part.tag.api == Api::mailboxLock) NoticeNewMapping();
    // What a driver allocates is counted already, as the program's OpenCL memory.
    if (part.tag.api == Api::mailboxAllocate && result == 0 && !drivers_) {
      const uint32_t handle = WordAt(words, 0);
      call_.Define(rec::Memory{.handle = handle != 0 ? MemoryHandle(handle) : 0,
                               .kind = rec::Memory::Kind::kFirmware,
                               .size = WordAt(request_.ValuesOf(part.tag), 0),
                               .device = FirmwareDevice(call_)});
    }
    call_.End({.result = result, .data = words.substr(0, kMaxKeptBytes)});
    if (part.command == 0 || result != 0) return;
    DoneWriter done(FirmwareQueue(call_, Line::kMailbox));
    if (duration_ == 0) return done.Add(part.command, rec::kComplete);
    done.AddTimed(part.command, 0, duration_, [] { return 0; });
  }

  Call call_;  // First, so that it keeps errno through all the rest.
  void* const address_;
  const Message request_;
  const bool drivers_ = IsDriversCall();
  std::vector<Part> parts_;
  uint32_t stack_ = 0;
  Nanos duration_ = 0;  // Of the message's one job; 0 if it had to share the mailbox.
};

}  // namespace

int Transact(const Request& request) {
  if (!this_thread.Ready()) return Send(&request);
  return Transaction(request.argument).Run(request);
}

}  // namespace clwatch::shim::videocore
