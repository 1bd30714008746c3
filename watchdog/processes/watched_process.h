// One watched process: feeds its records to the engine, finds out how it ended, and writes what
// only an outsider can know into its notes, so that the inspector later sees the same.
#pragma once

#include "analysis/engine.h"
#include "trace/store/notes.h"
#include "watchdog/disk/process_store.h"
#include "watchdog/options.h"
#include "watchdog/processes/guard_advice.h"
#include "watchdog/processes/live_reader.h"
#include "watchdog/processes/process_handle.h"
#include "watchdog/processes/snapshot.h"
#include "watchdog/sensors/sensors.h"

namespace clwatch {

// A process that a watchdog has found.
struct Sighting {
  ProcessFiles files;
  std::optional<SegmentReader> segment;
  // Another watchdog is responsible for it. We analyse it, since it shares a device or a job with
  // ours, but neither announce its findings, nor write its notes, nor signal it.
  bool peer = false;
  // A `clwatch run` other than us started it, so our thresholds must not hide what that finds.
  bool launched_by_another = false;
};

class WatchedProcess {
 public:
  WatchedProcess(Sighting sighting, Engine& engine, Sensors& sensors, DiskWriter& disk,
                 const WatchOptions& options);

  // Call at the start of each round.
  void Refresh();

  // The next record, which stays until Consume; null if there is none for now.
  const Record* Peek() { return head_ ? head_ : head_ = reader_.Next(); }
  void Consume();

  // For a watchdog that is behind. Reading must not take longer than MaxLag, or a hang is announced
  // late. Overdue is how many records SkipAhead would leave out, if the next is older than that.
  Nanos MaxLag() const;
  uint64_t Overdue();
  void SkipAhead();
  // Whether the next record is younger than MaxLag, or the rules have just judged a checkpoint.
  bool IsNearPresent();
  void SayWhatWasSkipped() const;

  // Whether it has gone, and all its records have been consumed.
  bool Drained() { return gone() && !Peek(); }
  // Feeds the End. False, unless `at_once`, while its exit status may yet become known.
  bool Conclude(bool at_once);

  // Each feeds the engine and, unless this is a peer, writes the notes. They follow its latest
  // record, and the time `after`.
  void AddNote(RecordType type, std::string payload, Nanos after = 0);
  void AddSnapshot(const ProcessSnapshot& snapshot, Nanos after = 0);

  // Notes a finding, so that it outlasts the records that --max-trace drops.
  void StoreFinding(const Finding& finding);
  // Notes that all its records so far were analysed, if so. Store their findings first.
  void NoteChecked();
  // The same, but only as often as a part could be dropped, or left unread by a report.
  void NoteCheckedIfDue();

  void SetWaitStatus(int status) { wait_status_ = status; }
  void MarkKilled();
  // For --guard. If it returns true, the process goes no further, and must be ended.
  bool AskToStopKernels() const { return reader_.AskToStop(); }
  // See Segment::keep_out_until. Call it each round while a debugger may be attached.
  void KeepOutOfDriver(bool wanted) const { reader_.KeepOutOfDriver(wanted); }

  // Both only queue the work: see DiskWriter::NewBarrier.
  void SyncTrace();
  // False if we keep no copy of its trace.
  bool SyncCopy();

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
  bool kernels_stopped() const { return kernels_stopped_; }
  // Unlike `gone`, it does not wait for the next round.
  bool HasDied() const { return gone() || (handle_ && !handle_->Running()); }
  // Whether it has called a collective library.
  bool IsRank() const;

 private:
  void Write(const OwnedRecord& note);
  void OnBlock(std::string_view block);
  void OnSkip(uint64_t from, uint64_t to);
  bool IsLate();
  void Apply(const Record& record);
  std::optional<rec::End> EndFromOutside();
  Nanos LastSeenAlive() const;  // By the clock of its records.

  Engine& engine_;
  Sensors& sensors_;
  const WatchOptions& options_;
  const size_t index_;
  const bool peer_, launched_by_another_;
  ProcessStore store_;
  LiveReader reader_;
  const pid_t pid_;
  std::optional<ProcessHandle> handle_;
  const Record* head_ = nullptr;
  std::optional<rec::End> own_end_;
  std::optional<int> wait_status_;
  Nanos alive_at_ = 0, gone_since_ = 0;  // By our monotonic clock.
  bool killed_ = false, kernels_stopped_ = false;
  size_t findings_stored_ = 0;
  bool lost_finding_ = false;     // One that we could not store.
  uint64_t unchecked_bytes_ = 0;  // Of blocks read since the last rec::Checked.
  uint64_t records_at_check_ = 0;
  uint64_t skips_ = 0, skipped_records_ = 0;
  Nanos skipped_at_ = 0;
  GuardAdvice guard_advice_;
  StackId suspect_ = 0;
  Nanos suspect_since_ = 0;
};

}  // namespace clwatch
