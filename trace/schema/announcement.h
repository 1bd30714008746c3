// A finding as a watchdog announced it. It stands in the notes, and so outlives the records that
// --max-trace drops. Stacks are never dropped.
#pragma once

#include "trace/schema/records.h"

namespace clwatch::rec {

// A stack with its frames named, innermost first, so that it can be read on any host.
struct NamedStack {
  Packed<ScriptFrame> frames;
  CLWATCH_FIELDS(frames)
};

struct Announcement {
  static constexpr auto kType = RecordType::kAnnouncement;
  struct Line {
    std::string_view label, text;
    uint32_t stack = 0;
    CLWATCH_FIELDS(label, text, stack)
  };
  struct Command {
    uint64_t id = 0;  // 0: none is blamed.
    Api api{};
    CommandKind kind{};
    std::string_view name, build_options, device;
    Packed<uint64_t> global, local;
    uint64_t bytes = 0, queue = 0;
    uint32_t thread = 0;
    Nanos enqueued = 0;
    CLWATCH_FIELDS(id, api, kind, name, build_options, device, global, local, bytes, queue, thread,
                   enqueued)
  };

  uint32_t watchdog = 0;  // Its pid. With `id`, it names the finding: a later record replaces this.
  uint64_t id = 0;
  std::string_view kind;
  uint8_t severity = 0;  // 0 is an error, 1 a warning and 2 a note.
  bool proven = false, resolved = false;
  Nanos began = 0, found = 0;
  std::string_view summary, advice, stack_role;
  uint32_t stack = 0;
  Command command;
  Packed<Line> evidence, related;
  Packed<int64_t> ranks;

  // Only in one that goes to other hosts. Its stack ids are places in `stacks`, from 1.
  Packed<NamedStack> stacks;
  Packed<Line> chain, threads;
  Packed<std::string_view> phrases;  // The ids of the summary's, and then of each line of evidence.
  CLWATCH_FIELDS(watchdog, id, kind, severity, proven, resolved, began, found, summary, advice,
                 stack_role, stack, command, evidence, related, ranks, stacks, chain, threads,
                 phrases)
};

}  // namespace clwatch::rec
