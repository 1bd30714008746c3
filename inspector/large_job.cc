#include "inspector/large_job.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "analysis/job/merge.h"
#include "analysis/job/pieces.h"
#include "report/announcement.h"
#include "trace/schema/outside.h"
#include "trace/store/notes.h"

namespace clwatch {
namespace {

constexpr size_t kLargeJob = 64, kMaxCulpritsRead = 8;

struct RankNotes {
  std::string host;
  std::string snapshot, verdict;  // The latest of each, encoded; or empty.
  bool checked = false;           // To its end, by a watchdog.
  bool has_findings = false, has_slowdown = false;

  rec::RankSnapshot Snapshot() const { return Decode<rec::RankSnapshot>(snapshot); }
  bool Succeeded() const {
    const rec::RankSnapshot last = Snapshot();
    return last.ended && last.end.how == rec::End::How::kExited && last.end.code == 0;
  }
  bool Waits() const {
    for (const std::string_view member : Snapshot().members) {
      if ((Decode<rec::RankMember>(member).flags & rec::RankMember::kWaiting) != 0) return true;
    }
    return false;
  }
};

RankNotes ReadRankNotes(const ProcessFiles& files) {
  RankNotes rank{.host = HostFiles::Beside(files).host};
  std::vector<std::string> damage;
  job::PieceJoiner snapshot, verdict;
  for (const OwnedRecord& note : ReadNotes(files, damage)) {
    const Record record = note.View();
    if (note.type == RecordType::kRankSnapshot) {
      if (auto whole = snapshot.Add(record.As<rec::NotePiece>())) rank.snapshot = std::move(*whole);
    } else if (note.type == RecordType::kJobVerdict) {
      if (auto whole = verdict.Add(record.As<rec::NotePiece>())) rank.verdict = std::move(*whole);
    } else if (note.type == RecordType::kChecked) {
      rank.checked |= record.As<rec::Checked>().to_end;
    } else if (note.type == RecordType::kAnnouncement) {
      // What one host has said of a hang among ranks, the snapshots say better.
      const auto said = record.As<rec::Announcement>();
      rank.has_findings |= said.kind != NameOf(FindingKind::kCollectiveHang);
      rank.has_slowdown |= said.kind == NameOf(FindingKind::kSlowdown);
    }
  }
  return damage.empty() ? rank : RankNotes();
}

class TraceChooser {
 public:
  explicit TraceChooser(const std::vector<ProcessFiles>& all) : all_(all) {
    ranks_.reserve(all.size());
    for (const ProcessFiles& files : all) ranks_.push_back(ReadRankNotes(files));
  }

  // Nothing if all must be read.
  std::optional<ChosenTraces> Choose() {
    // Several runs are told apart, and a slowdown is put down to a rank, only with all traces.
    std::set<int64_t> numbers;
    for (const RankNotes& rank : ranks_) {
      if (rank.has_slowdown) return std::nullopt;
      if (!rank.snapshot.empty() && !numbers.insert(rank.Snapshot().rank).second)
        return std::nullopt;
    }
    const bool is_sound = !TakeStoredVerdict() && !MergeLastSnapshots();
    if (is_sound && !calls_agree_) return std::nullopt;

    // A finding may rest on the other ranks of its host.
    std::set<std::string> hosts_with_findings;
    for (const RankNotes& rank : ranks_) {
      if (rank.has_findings) hosts_with_findings.insert(rank.host);
    }
    for (size_t i = 0; i < ranks_.size(); ++i) {
      const RankNotes& rank = ranks_[i];
      const bool is_first = needed_.empty() && !rank.snapshot.empty();
      if (is_first || rank.snapshot.empty() || hosts_with_findings.contains(rank.host) ||
          (is_sound && !(rank.checked && rank.Succeeded())))
        needed_.insert(i);
    }
    if (2 * needed_.size() > all_.size()) return std::nullopt;

    chosen_.skipped = {.count = all_.size() - needed_.size(), .sound = is_sound};
    for (const size_t index : needed_) chosen_.processes.push_back(all_[index]);
    return std::move(chosen_);
  }

 private:
  // Of the ranks that have the verdict, those that it names, and one that waits.
  void NeedRanksOf(const std::vector<size_t>& holders, const std::vector<int64_t>& named) {
    const std::set<int64_t> at_fault(named.begin(), named.end());
    size_t culprits = 0;
    for (const size_t index : holders) {
      if (Decode<rec::JobVerdict>(ranks_[index].verdict).culprit ||
          (at_fault.contains(ranks_[index].Snapshot().rank) && ++culprits <= kMaxCulpritsRead))
        needed_.insert(index);
    }
    const auto waiter =
        std::ranges::find_if(holders, [this](size_t each) { return ranks_[each].Waits(); });
    needed_.insert(waiter != holders.end() ? *waiter : holders.front());
  }

  // Returns whether one stands.
  bool TakeStoredVerdict() {
    rec::JobVerdict latest;
    for (const RankNotes& rank : ranks_) {
      const auto verdict = Decode<rec::JobVerdict>(rank.verdict);
      const bool ends_it =
          verdict.revision == latest.revision && verdict.state == rec::JobVerdict::State::kOver;
      if (verdict.revision > latest.revision || ends_it) latest = verdict;
    }
    if (latest.state != rec::JobVerdict::State::kStands ||
        std::ranges::all_of(ranks_, &RankNotes::Succeeded))
      return false;
    std::vector<size_t> holders;
    for (size_t i = 0; i < ranks_.size(); ++i) {
      const auto verdict = Decode<rec::JobVerdict>(ranks_[i].verdict);
      if (verdict.revision == latest.revision && verdict.state == latest.state)
        holders.push_back(i);
    }
    NeedRanksOf(holders, Decode<rec::Announcement>(latest.finding).ranks.ToVector());
    return true;
  }

  // Returns whether they give a verdict.
  bool MergeLastSnapshots() {
    // Each rank has ended at its own time, so each counts as a host.
    std::vector<std::string> lists(ranks_.size());
    std::vector<job::HostReport> reports;
    reports.reserve(ranks_.size());
    for (size_t i = 0; i < ranks_.size(); ++i) {
      const RankNotes& rank = ranks_[i];
      if (!rank.snapshot.empty()) lists[i] = Encode(std::string_view(rank.snapshot));
      const Nanos ended = rank.Snapshot().now;
      reports.push_back(
          {job::HostReport::Presence::kFinished, rank.host, ended, ended, {lists[i]}});
    }
    const std::vector<job::Roster> jobs = SortIntoJobs(reports);
    if (jobs.size() != 1) return false;
    calls_agree_ = CallsAgree(jobs[0]);
    if (calls_agree_ && std::ranges::all_of(ranks_, &RankNotes::Succeeded)) return false;
    const job::MergedJob merged = Merge(reports, jobs[0], {.stored = true});
    if (!merged.finding || merged.undecided) return false;

    const std::string encoded = EncodeVerdict(merged, /*revision=*/INT64_MAX, /*announcer=*/"");
    auto verdict = Decode<rec::JobVerdict>(encoded);
    std::vector<size_t> holders;
    for (const job::Recipient& recipient : merged.recipients) {
      RankNotes& rank = ranks_[recipient.host];
      verdict.since = rank.Snapshot().now;
      verdict.covers = !recipient.covered.empty();
      verdict.culprit = recipient.culprit.has_value();
      chosen_.verdicts[all_[recipient.host].stem] = rank.verdict = Encode(verdict);
      holders.push_back(recipient.host);
    }
    NeedRanksOf(holders, merged.finding->ranks);
    return true;
  }

  const std::vector<ProcessFiles>& all_;
  std::vector<RankNotes> ranks_;  // In the order of `all_`.
  std::set<size_t> needed_;
  bool calls_agree_ = false;
  ChosenTraces chosen_;
};

}  // namespace

ChosenTraces ChooseTraces(std::vector<ProcessFiles> all) {
  std::optional<ChosenTraces> chosen =
      all.size() > kLargeJob ? TraceChooser(all).Choose() : std::nullopt;
  return chosen ? std::move(*chosen) : ChosenTraces{std::move(all)};
}

}  // namespace clwatch
