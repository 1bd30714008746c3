// A watchdog's part in a job that has ranks elsewhere: it answers inquiries with a snapshot of its
// own ranks, takes the verdict into their notes, and merges if nobody else does. See messages.h.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "watchdog/job/merger.h"
#include "watchdog/job/messages.h"
#include "watchdog/job/own_ranks.h"
#include "watchdog/probes/thread_stacks.h"

namespace clwatch::exchange {

class Exchange {
 public:
  Exchange(Meeting& meeting, const Engine& engine, ProcessSet& processes, OwnRanks& ranks,
           ThreadStacks& stacks);

  // Holds back what this host can tell of a stall, until the whole job has been heard.
  ProbeType AsProbe();

  // Call each round. It never blocks. `looking` is whether other probes are under way.
  void Step(bool looking);

  // Leaves the last word on our ranks.
  void Finish();

  // Whether the finding is a wait that ended before any verdict, which every host has seen and only
  // the merger should tell of.
  bool IsForMergerToTell(const Finding& finding) const;

 private:
  class AwaitedVerdict;
  // An inquiry that we have answered.
  struct Answered {
    uint64_t inquiry = 0;
    Nanos at = 0;                               // By our monotonic clock.
    std::map<uint32_t, std::string> snapshots;  // By Process::index.
  };
  // An inquiry that we have yet to answer.
  struct Asked {
    uint64_t inquiry = 0;
    Nanos at = 0;
    std::vector<std::string> kernels;
  };
  // The verdict that we have last put in the notes.
  struct Applied {
    uint64_t revision = 0;
    std::set<uint32_t> ranks;
  };

  void Register(Nanos now);
  void Poll(Nanos now);
  void OnInquiry(const Inquiry& inquiry, Nanos now);
  void Answer(Nanos now, bool looking);
  void Publish(HostMessage message, const std::map<uint32_t, std::string>& snapshots, Nanos now);
  void OnVerdicts(const Verdicts& verdicts);
  void Apply(rec::JobVerdict verdict, const Verdicts::Addressee& addressee,
             const Answered& answered);
  void End(uint64_t job, uint64_t revision, rec::JobVerdict::State state);
  void WatchForTrouble(Nanos now);
  // The worst verdict that stands, and is about a process that lives.
  std::optional<Severity> StandingVerdict() const;
  Suspicion Suspect(Nanos now) const;

  Meeting& meeting_;
  const Engine& engine_;
  ProcessSet& processes_;
  OwnRanks& ranks_;
  ThreadStacks& stacks_;
  const std::string id_;
  Merger merger_{meeting_, id_};

  // Times are by our monotonic clock.
  Nanos refreshed_at_ = 0, published_at_ = 0, polled_at_ = 0, inquiry_seen_at_ = 0, led_at_ = 0;
  Nanos trouble_since_ = 0;
  std::optional<uint64_t> published_membership_;  // Empty until we have told of our ranks.
  Meeting::Pending publishing_, inquiry_, verdicts_;
  bool vacant_ = false;
  uint64_t last_inquiry_ = 0, last_look_ = 0, last_concluded_ = 0;
  std::optional<Asked> asked_;
  std::deque<Answered> answered_;  // Those whose verdicts have not come, oldest first.

  std::multiset<Severity> held_;  // Of the findings that wait for a verdict.
  // Of the latest verdicts: when we answered their inquiry, and whether they found our job sound.
  Nanos concluded_answer_at_ = 0, last_answer_at_ = 0;
  bool job_is_clear_ = false;
  std::map<uint64_t, Applied> applied_;  // By job.
  std::optional<Severity> standing_;
};

}  // namespace clwatch::exchange
