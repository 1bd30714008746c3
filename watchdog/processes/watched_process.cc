#include "watchdog/processes/watched_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"
#include "report/announcement.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

using How = rec::End::How;

// A process lets go of its segment a moment before its status can be read.
constexpr Nanos kStatusDelay = 500 * kMillisecond;
constexpr Nanos kSuspectAfter = 150 * kMillisecond;

rec::Settings Stricter(rec::Settings settings, const rec::Settings& other) {
  settings.wait_limit = std::min(settings.WaitLimit(), other.WaitLimit());
  settings.rank_wait_limit = std::min(settings.RankWaitLimit(), other.RankWaitLimit());
  settings.stall_after = std::min(settings.stall_after, other.stall_after);
  if (settings.memory_limit == 0 ||
      (other.memory_limit != 0 && other.memory_limit < settings.memory_limit)) {
    settings.memory_limit = other.memory_limit;
  }
  return settings;
}

// Anyone of this user can plant a segment under any name, and in a container pids differ.
bool MapsSegment(pid_t pid, const LiveReader& reader) {
  constexpr size_t kLongestMaps = size_t{64} << 20;
  return reader.has_segment() &&
         ReadProcFile(pid, "maps", kLongestMaps).find("/" + reader.segment_name()) !=
             std::string::npos;
}

// The process's pid in our namespace. Its files are named by its pid in its own.
pid_t Locate(const LiveReader& reader) {
  const pid_t named = ParseStem(reader.files().stem).pid;
  if (!reader.has_segment() || MapsSegment(named, reader)) return named;
  for (const pid_t pid : ListPids()) {
    if (pid != named && InnermostPid(pid) == named && MapsSegment(pid, reader)) return pid;
  }
  return named;
}

}  // namespace

WatchedProcess::WatchedProcess(Sighting sighting, Engine& engine, Sensors& sensors,
                               DiskWriter& disk, const WatchOptions& options)
    : engine_(engine),
      sensors_(sensors),
      options_(options),
      index_(engine.AddProcess()),
      peer_(sighting.peer),
      launched_by_another_(sighting.launched_by_another),
      store_(disk, sighting.files),
      reader_(std::move(sighting.files), std::move(sighting.segment),
              {[this](std::string_view block) { OnBlock(block); },
               [this](uint64_t from, uint64_t to) { OnSkip(from, to); }}),
      pid_(Locate(reader_)),
      handle_(reader_.has_segment() ? OpenVerified() : ProcessHandle::Open(pid_)) {
  if (peer_) return;
  sensors_.Watch(pid_);
  std::error_code error;
  if (!options.out.empty() && options.out != files().folder &&
      !std::filesystem::equivalent(options.out, files().folder, error)) {
    store_.StartCopy(options.out, options.Over({}).max_trace);
  }
}

void WatchedProcess::OnBlock(std::string_view block) {
  unchecked_bytes_ += block.size();
  store_.CopyBlock(block);
}

void WatchedProcess::OnSkip(uint64_t from, uint64_t to) {
  store_.CopyStored(from, to);
  if (skips_++ == 0 && !peer_) {
    Say("the watchdog is behind pid " + std::to_string(pid_) + " and skips " +
        Counted(to - from, "record") +
        ", so that a hang is still announced on time; other faults among them go unseen");
  }
  skipped_records_ += to - from;
  skipped_at_ = MonotonicNow();
}

bool WatchedProcess::IsLate() {
  return Peek() && ReadClock(CLOCK_REALTIME) - Peek()->time > MaxLag();
}

uint64_t WatchedProcess::Overdue() { return !gone() && IsLate() ? reader_.Skippable() : 0; }

bool WatchedProcess::IsNearPresent() {
  return !IsLate() || (skips_ != 0 && MonotonicNow() - skipped_at_ < MaxLag() &&
                       process().tick_time > process().dropped_until);
}

Nanos WatchedProcess::MaxLag() const {
  return std::max(kSecond, process().settings.stall_after / 4 * 3);
}

void WatchedProcess::SkipAhead() {
  if (Peek()) Consume();
  reader_.SkipAhead();
}

void WatchedProcess::SayWhatWasSkipped() const {
  if (skips_ == 0 || peer_) return;
  Say("in all, " + Counted(skipped_records_, "record") + " of pid " + std::to_string(pid_) +
      " went unchecked, in " + Counted(skips_, "skip") +
      "; clinspect report reads those that --max-trace has kept");
}

bool WatchedProcess::IsRank() const {
  return std::ranges::any_of(process().calls.List(), [](const rec::CallCount& made) {
    return InfoOf(made.api).family == ApiFamily::kNccl;
  });
}

std::optional<ProcessHandle> WatchedProcess::OpenVerified() const {
  std::optional<ProcessHandle> handle = ProcessHandle::Open(pid_);
  return handle && MapsSegment(pid_, reader_) ? std::move(handle) : std::nullopt;
}

void WatchedProcess::Refresh() {
  if (gone_since_ != 0) return;
  if ((killed_ || wait_status_) && !(handle_ && handle_->Lingering())) reader_.AwaitRelease();
  const bool gone =
      reader_.has_segment() ? reader_.NoticeDeath() : own_end_ || !handle_ || !handle_->Lingering();
  (gone ? gone_since_ : alive_at_) = MonotonicNow();
  if (gone && !peer_ && reader_.has_segment()) store_.Salvage();
}

// What stands for skipped history is fed at once: in between, the model shows no real moment.
void WatchedProcess::Consume() {
  Apply(*std::exchange(head_, nullptr));
  while (reader_.skipping()) Apply(*reader_.Next());
}

void WatchedProcess::Apply(const Record& record) {
  if (process().settings.guard && !peer_) guard_advice_.See(record, process());
  switch (record.type) {
    case RecordType::kEnd:
      own_end_ = record.As<rec::End>();
      return;
    case RecordType::kSettings: {
      const auto own = record.As<rec::Settings>();
      const rec::Settings ours = options_.Over(own);
      if (peer_ || Encode(ours) == record.payload) break;
      Write(OwnedRecord::Of(launched_by_another_ ? Stricter(own, ours) : ours, record.time));
      return engine_.Feed(index_, OwnedRecord::Of(ours, record.time).View());
    }
    case RecordType::kDevice: {
      const auto device = record.As<rec::Device>();
      if (!peer_) sensors_.Watch(pid_, {std::string(device.vendor), std::string(device.pci)});
      break;
    }
    case RecordType::kStopped:
      kernels_stopped_ = true;
      break;
    case RecordType::kDone:
      suspect_since_ = 0;
      break;
    case RecordType::kStatus:
      if (suspect_since_ != 0) break;
      suspect_ = record.As<rec::Status>().stack;
      suspect_since_ = record.time;
      break;
    default:
      break;
  }
  engine_.Feed(index_, record);
}

StackRef WatchedProcess::TakeSuspect() {
  const Nanos wait = std::max(kSuspectAfter, process().settings.stall_after / 4);
  if (suspect_ == 0 || suspect_since_ == 0 || process().now - suspect_since_ < wait) return {};
  return process().StackOf(std::exchange(suspect_, 0));
}

void WatchedProcess::Write(const OwnedRecord& note) {
  if (!peer_) store_.AddNote(note, options_.Over(process().settings).max_trace);
}

void WatchedProcess::AddNote(RecordType type, std::string payload, Nanos after) {
  const OwnedRecord note{type, std::max(process().now, after) + 1, std::move(payload)};
  Write(note);
  engine_.Feed(index_, note.View());
}

void WatchedProcess::AddSnapshot(const ProcessSnapshot& snapshot, Nanos after) {
  // A reader must meet it after the ends of other ranks, as the analysis here has.
  for (const Process* other : engine_.processes()) {
    if (after != 0 && other->end && other->host == process().host)
      after = std::max(after, other->now);
  }
  for (const ProcessSnapshot::Part& part : snapshot.parts())
    AddNote(part.type, part.payload, after);
}

void WatchedProcess::StoreFinding(const Finding& finding) {
  // Stalls that come and go for weeks must not fill the notes, or crowd out a lasting finding.
  constexpr size_t kMaxForStalls = 500, kMaxStored = 1000;
  if (findings_stored_ < (finding.stall ? kMaxForStalls : kMaxStored)) {
    ++findings_stored_;
    Write({RecordType::kAnnouncement, process().now, EncodeAnnouncement(finding, getpid())});
  } else {
    // A stall either lasts, and its records are then never dropped, or ends as a note.
    lost_finding_ |= !finding.stall && finding.severity != Severity::kNote;
  }
}

void WatchedProcess::NoteChecked() {
  const Process& model = process();
  records_at_check_ = model.records;
  if (std::exchange(unchecked_bytes_, 0) == 0 && !model.end) return;
  if (model.losses != 0 || model.dropped_until != 0 || model.untracked != 0 || lost_finding_ ||
      std::ranges::any_of(engine_.CaveatsOf(index_), &Caveat::doubts)) {
    return;
  }
  Write(OwnedRecord::Of(rec::Checked{model.now, model.end.has_value()}, model.now));
}

void WatchedProcess::NoteCheckedIfDue() {
  if (unchecked_bytes_ >= PartSize(process().settings.max_trace) / 2 ||
      process().records - records_at_check_ >= kPartRecords / 4) {
    NoteChecked();
  }
}

// An idle process writes nothing, so it may have outlived its last record by far.
Nanos WatchedProcess::LastSeenAlive() const {
  const Process& model = process();
  if (alive_at_ == 0 || model.uptime == 0) return model.now;
  return std::max(model.now, model.started + (alive_at_ - model.uptime));
}

void WatchedProcess::MarkKilled() {
  killed_ = true;
  // Whatever other watchdogs have noted, the inspector must find the hang that we acted on.
  Write(OwnedRecord::Of(process().settings, process().now));
  // So the end is dated before any record that we have not read, or that is still being written.
  constexpr Nanos kMaxRecordDelay = 250 * kMillisecond;
  const Nanos silent_until = Peek() ? 0 : LastSeenAlive() - kMaxRecordDelay;
  Write(OwnedRecord::Of(rec::End{How::kKilled}, std::max(process().now, silent_until)));
  SyncTrace();
}

void WatchedProcess::SyncTrace() {
  if (!peer_) store_.Sync(reader_.outbox_position());
}

bool WatchedProcess::SyncCopy() {
  store_.SyncCopy();
  return store_.has_copy();
}

std::optional<rec::End> WatchedProcess::EndFromOutside() {
  if (!wait_status_ && handle_) {
    if (handle_->Running()) return rec::End{How::kReplaced};
    wait_status_ = handle_->WaitStatus();
  }
  if (!wait_status_) return std::nullopt;
  const int status = *wait_status_;
  return WIFSIGNALED(status) ? rec::End{How::kSignal, WTERMSIG(status)}
                             : rec::End{How::kExited, WEXITSTATUS(status)};
}

bool WatchedProcess::Conclude(bool at_once) {
  std::optional<rec::End> end = own_end_;
  Nanos time = process().now;
  if (killed_) {
    end = {How::kKilled};
  } else if (!end || end->how == How::kDied) {
    end = EndFromOutside();
    if (!end && !at_once && MonotonicNow() - gone_since_ < kStatusDelay) return false;
    if (!end) end = {How::kDied};
    time = LastSeenAlive();
    Write(OwnedRecord::Of(*end, time));
    SyncTrace();
  }
  // Records that stop short of the end count as a gap, as they do for the inspector.
  if (!own_end_) engine_.Feed(index_, OwnedRecord::Of(rec::Loss{}, process().now).View());
  engine_.Feed(index_, OwnedRecord::Of(*end, time).View());
  return true;
}

}  // namespace clwatch
