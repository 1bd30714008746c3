// One watched process: feeds its records to the engine, finds out how it ended, and writes what
// only an outsider can know into its notes, so that the inspector later sees the same.
#pragma once

#include "analysis/engine.h"
#include "trace/store/notes.h"
#include "watchdog/options.h"
#include "watchdog/probes/probes.h"
#include "watchdog/processes/guard_state.h"
#include "watchdog/processes/live_reader.h"
#include "watchdog/processes/process_handle.h"

namespace clwatch {

// A process that a watchdog has found.
struct Sighting {
  ProcessFiles files;
  std::optional<SegmentReader> segment;
  // Another's to answer for: analysed, since it shares a device or a job with ours, but we neither
  // announce its findings, nor write its notes, nor signal it.
  bool peer = false;
  // A `clwatch run` other than us started it, so our thresholds must not hide what that finds.
  bool launched_by_another = false;
  bool remote = false;  // A peer on another host, of which we have only the files.
};

class WatchedProcess {
 public:
  WatchedProcess(Sighting sighting, Engine& engine, Probes& probes, const WatchOptions& options);

  // Call at the start of each round.
  void Refresh();

  // The next record, which stays until Consume; null if there is none for now.
  const Record* Peek() { return head_ ? head_ : head_ = dry_at_ == 0 ? Next() : nullptr; }
  void Consume();

  // Whether it has gone, and all its records have been consumed.
  bool Drained() { return gone() && !Peek(); }
  // Feeds the End. False, unless `now`, while its exit status may yet become known.
  bool Conclude(bool now);

  void AddNote(RecordType type, std::string payload);
  // Takes in where another watchdog has found this peer's threads.
  void ReadPeersNotes();
  // Notes a finding that has been announced, and makes it and its evidence outlast a power cut.
  void Keep(const Finding& finding);
  void SetWaitStatus(int status) { wait_status_ = status; }
  void MarkKilled();
  // Does nothing without --guard. Otherwise the process goes no further, and must be ended.
  void StopTwins();
  void SyncTrace() const;
  // False if we keep no copy of its trace.
  bool SyncCopy() const;

  // The stack of a command that has begun to look stuck, once; otherwise null.
  StackRef TakeSuspect();

  // The process, if the pid in its name is shown to be its own.
  std::optional<ProcessHandle> OpenVerified() const;

  const Process& process() const { return engine_.process(index_); }
  const ProcessFiles& files() const { return reader_.files(); }
  pid_t pid() const { return pid_; }
  bool gone() const { return gone_since_ != 0; }
  bool peer() const { return peer_; }
  // Whether its pid is shown to be its own.
  bool verified() const { return reader_.has_segment() && handle_.has_value(); }
  bool killed() const { return killed_; }
  const GuardState& guard() const { return guard_; }

 private:
  void Write(const OwnedRecord& note) const;
  const Record* Next();
  std::optional<rec::End> EndFromOutside();

  Engine& engine_;
  Probes& probes_;
  const WatchOptions& options_;
  const size_t index_;
  const bool peer_, launched_by_another_, remote_;
  LiveReader reader_;
  const pid_t pid_;
  std::optional<ProcessHandle> handle_;
  const Record* head_ = nullptr;
  std::optional<rec::End> own_end_;
  std::optional<int> wait_status_;
  Nanos alive_at_ = 0, gone_since_ = 0;  // By our monotonic clock.
  bool killed_ = false;
  size_t findings_kept_ = 0;
  GuardState guard_;
  StackId suspect_ = 0;
  Nanos suspect_since_ = 0;
  Nanos dry_at_ = 0;  // When a remote one's files last had nothing more; 0 if they may now.
  Nanos notes_read_at_ = 0;
  size_t notes_read_ = 0;
};

}  // namespace clwatch
