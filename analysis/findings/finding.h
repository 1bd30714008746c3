// A finding: a verdict with its evidence. It is data until report/ words it, and refers to nothing
// in the model, so it can be kept, and rendered on any thread. Its texts hold names from the
// watched program, unescaped.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/kinds.h"
#include "analysis/findings/statement.h"
#include "analysis/model/launch.h"

namespace clwatch {

struct Command;
struct Inside;
struct MemoryAtFault;
struct Process;

enum class Severity : uint8_t { kError, kWarning, kNote };
enum class Confidence : uint8_t { kProven, kLikely };

// As in JSON: "error", "proven".
std::string_view NameOf(Severity severity);
std::string_view NameOf(Confidence confidence);

// A command as it was at one moment.
struct CommandSnapshot {
  struct MemoryUse {
    int32_t argument = -1;  // The kernel parameter; -1 for a transfer.
    uint64_t id = 0;
    rec::Memory::Kind kind{};
    uint64_t size = 0;  // Of the object.
    bool writes = false;
    uint64_t last_writer = 0;  // A command's id, or 0 if none has written to it.
    std::string last_writer_name;
    StackRef last_writer_stack;
    std::string name;
  };

  uint64_t id = 0;
  Api api{};
  rec::CommandKind kind{};
  std::string name;                        // Shape::Name()
  std::shared_ptr<const Variant> variant;  // Kernel name, options and source; or null.
  std::vector<uint64_t> global, local, offset;
  uint64_t bytes = 0;
  Arguments arguments;
  std::vector<MemoryUse> memory;
  StackRef stack;
  std::string directory;  // Where its process runs.

  uint64_t queue = 0;
  std::string device;
  uint32_t thread = 0;
  Nanos enqueued = 0;
  std::string phase;
  int32_t status = rec::kQueued;
  uint32_t resident = 0;            // See rec::Status.
  bool script_is_borrowed = false;  // See SiteOf.
  // In a backward pass, the sites of the script's commands, latest first.
  std::vector<StackRef> forward_sites;
  uint32_t step = 0;  // See ScriptSites.
  NamedLine step_line;

  // The history of its shape.
  uint64_t completed = 0;
  Timing timing;
  uint64_t last_good = 0;  // 0: no such launch has completed.
  Arguments last_good_arguments;
  bool history_dropped = false;  // Earlier launches may be gone from the trace.

  Statement grounds;  // Of a candidate, what speaks against it; empty if nothing does.
};
using CommandRef = std::shared_ptr<const CommandSnapshot>;

CommandRef Snapshot(const Process& process, const Command& command);
// Where it was enqueued, with the script's frames of Command::after_script as its callers.
StackRef SiteOf(const Process& process, const Command& command);
// Each with the place that captured it. Empty unless it is the launch of a graph.
std::vector<CommandRef> KernelsOfGraph(const Process& process, const CommandSnapshot& graph);

// A line such as "Memory     1.2 of 2.0 GiB: not the cause". Its row has the label.
using Evidence = Statement;

// Replaces the line that has its phrase, or else adds it.
void SetEvidence(std::vector<Evidence>& lines, Evidence line);

// A place in the program, which the renderer names after its words: "… at file.cc:12".
struct Site {
  Statement what;  // "412 buffers (1.1 GiB) allocated", "thread 7311 waits in clFinish"
  StackRef stack;  // If null, the words stand alone.
};

// The part of a queue around a stuck command.
struct QueueExcerpt {
  enum class State : uint8_t { kDone, kStuck, kCandidate, kWaiting };
  struct Row {
    State state{};
    uint64_t first = 0, last = 0;  // Command ids; `first` is 0 if only the last is known.
    uint64_t count = 1;
    std::string text;                       // The name of the command, if it is one.
    std::vector<uint32_t> blocked_threads;  // Those that wait for this row.
  };
  uint64_t queue = 0;
  std::string device;
  bool out_of_order = false;
  std::vector<Row> rows;
};

// A line of a program's source, with what is needed to find the file that it came from.
struct BuildLine {
  std::shared_ptr<const Source> source;
  uint32_t line = 0;  // From 1.
  std::string options, directory;
};

struct Finding {
  FindingKind kind{};
  Statement statement;
  Severity severity = Severity::kError;
  Confidence confidence = Confidence::kProven;
  bool resolved = false;
  // The program cannot go on while this lasts.
  bool stall = false;

  Statement advice;    // What to try next. It also sees the figures of `statement`.
  CommandRef command;  // The command at fault. Null if there is none, or only `candidates`.
  // One of these is at fault, and the likeliest comes first. Beside a graph's launch, its kernels.
  std::vector<CommandRef> candidates;
  StackRef stack;          // Where the user should look.
  std::string stack_role;  // What happened there: "enqueued", "created", "allocated".

  std::shared_ptr<const Inside> inside;  // Where in its code `command` is, if that is known.
  std::optional<BuildLine> build_line;   // The first error of a build that failed.
  std::shared_ptr<const MemoryAtFault> memory_at_fault;

  std::vector<Evidence> evidence;
  std::vector<Site> chain;  // Who waits for what, from a blocked thread down to the root.
  std::optional<QueueExcerpt> queue;
  std::vector<Site> related;
  std::vector<Site> threads;  // Where the others were during a stall.
  std::vector<int64_t> ranks;

  // Set if it is the verdict that the watchdogs of a job have reached together.
  struct Merged {
    std::string announcer;  // The host that prints it.
    bool announced_here = false;
    bool culprit_here = false;  // Its command, if any, is one of `process`.
  };
  std::optional<Merged> merged;

  // For Explains.
  Nanos last_seen = 0;  // When the trouble last showed, or stopped having effects; 0 if unknown.
  std::vector<size_t> speaks_for;   // Other processes whose findings it may explain, ascending.
  std::vector<StackId> refused_at;  // The calls that the driver refused because of it.
  bool is_death = false;            // It tells only how the process ended, and at what.
  bool crashed = false;             // The process then crashed of it.
  std::vector<std::shared_ptr<const Variant>> kernels;  // Those that take part in it.

  // Findings fills in the rest.
  std::optional<Statement> outcome;  // How it was resolved.
  ApiFamily family{};                // Whose words it is told in.
  uint64_t restates = 0;  // The finding whose deeper cause it gives: see Findings::Restate.
  uint64_t id = 0;        // Counted from 1 in each engine; an update keeps it.
  size_t process = 0;     // Process::index
  uint32_t pid = 0;
  std::string host;
  Nanos time = 0;     // When it was first found.
  Nanos updated = 0;  // When it was last published.
  Nanos began = 0;    // When the trouble began, if its rule says; otherwise `time`.

  bool Has(KindInfo::Trait trait) const { return (InfoOf(kind).traits & trait) != 0; }
  bool withdrawn() const { return outcome && outcome->phrase == "finding.withdrawn"_phrase; }
  // What `--on-hang kill` acts on, provided that the process has not ended.
  bool IsLiveStall() const {
    return stall && Has(KindInfo::kMayKill) && !resolved && severity == Severity::kError;
  }
  const CommandRef& likeliest() const {
    return command || candidates.empty() ? command : candidates.front();
  }
  // Where the user should look, also if there are only candidates.
  const StackRef& place() const { return stack || !likeliest() ? stack : likeliest()->stack; }
  // Whether it is the command at fault, or a candidate.
  bool Blames(const CommandRef& one) const;

  void At(StackRef site, std::string_view role) {
    stack = std::move(site);
    stack_role = role;
  }
  void Blame(CommandRef culprit) {
    At(culprit->stack, "enqueued");
    command = std::move(culprit);
  }
};

}  // namespace clwatch
