#include "watchdog/job/conclusion.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "analysis/findings/recall.h"
#include "analysis/job/merge.h"
#include "analysis/model/times.h"
#include "base/hash.h"
#include "report/announcement.h"
#include "report/words/wording.h"
#include "watchdog/job/messages.h"

namespace clwatch::exchange {
namespace {

bool HasSeveralHosts(const job::Roster& roster) {
  const auto is_elsewhere = [&](const job::ListedRank& each) {
    return each.host != roster.ranks[0].host;
  };
  return !roster.silent.empty() || std::ranges::any_of(roster.ranks, is_elsewhere);
}

class VerdictWriter {
 public:
  explicit VerdictWriter(const ConclusionInput& input) : input_(input) {
    for (const auto& [id, answer] : input.answers) {
      ids_.push_back(id);
      hosts_.push_back(
          {answer->presence, answer->host, answer->taken, answer->placed_at, {answer->ranks}});
    }
    for (const Verdicts::Job& job : Decode<Verdicts>(input.previous).jobs)
      previous_[Decode<rec::JobVerdict>(job.verdict).job] = job;
  }

  Conclusion Write() {
    std::vector<job::Roster> rosters = SortIntoJobs(hosts_);
    std::erase_if(rosters, [this](const job::Roster& roster) {
      return std::ranges::none_of(roster.ranks, [this](const job::ListedRank& each) {
        return Answered(each.host) && !each.snapshot.ended;
      });
    });
    for (const job::Roster& roster : rosters) {
      const bool has_unknown = std::ssize(roster.ranks) + std::ssize(roster.silent) < roster.size;
      if ((input_.awaits_silent && !roster.silent.empty()) ||
          (input_.awaits_unknown && has_unknown))
        return {.incomplete = true};
    }
    Packer<Verdicts::Job> jobs;
    for (const job::Roster& roster : rosters) {
      if (!HasSeveralHosts(roster)) continue;
      for (const job::ListedRank& rank : roster.silent) conclusion_.silent.insert(ids_[rank.host]);
      const job::MergedJob merged = Merge(hosts_, roster, {.spread = input_.spread});
      conclusion_.too_large |= merged.too_large;
      conclusion_.premature |= merged.premature;
      conclusion_.kernels.insert(merged.kernels.begin(), merged.kernels.end());
      if (!merged.too_large && !merged.recipients.empty()) AddJob(merged, jobs);
    }
    conclusion_.verdicts = Encode(Verdicts{input_.inquiry, jobs});
    return conclusion_;
  }

 private:
  bool Answered(size_t host) const {
    return hosts_[host].presence == job::HostReport::Presence::kAnswered;
  }

  // The host that knows most about the fault, provided that it will also see how the stall ends.
  size_t ChooseAnnouncer(const job::MergedJob& merged, uint64_t earlier) const {
    return std::ranges::max(merged.recipients, {},
                            [&](const job::Recipient& each) {
                              return std::tuple(Answered(each.host), each.culprit.has_value(),
                                                each.waits, Hash(ids_[each.host]) == earlier,
                                                each.at_fault, ids_[each.host] == input_.own_id);
                            })
        .host;
  }

  static uint64_t IdentityOf(const job::MergedJob& merged, std::string_view addressees) {
    std::string text(addressees);
    if (!merged.finding) return Hash(text);
    const Finding& finding = *merged.finding;
    Packer<int64_t> ranks;
    for (const int64_t rank : finding.ranks) ranks.Add(rank);
    text.append(ranks.bytes()).append(NameOf(finding.kind)).append(NameOf(finding.severity));
    text.append(NameOf(finding.confidence)).append(OriginalPhraseOf(finding.statement));
    text.append(Worded(merged.call, finding.family));
    for (const Evidence& line : finding.evidence) {
      text.append(OriginalPhraseOf(line));
      if (line.phrase == "rank.activity"_phrase) text.append(Worded(line, finding.family));
    }
    return Hash(text);
  }

  void AddJob(const job::MergedJob& merged, Packer<Verdicts::Job>& jobs) {
    const Verdicts::Job earlier = previous_[merged.id];
    const auto old = Decode<rec::JobVerdict>(earlier.verdict);
    const bool stood = old.state == rec::JobVerdict::State::kStands;
    const size_t announcer = ChooseAnnouncer(merged, stood ? earlier.announcer : 0);
    Packer<Verdicts::Addressee> addressees;
    for (const job::Recipient& recipient : merged.recipients) {
      if (!Answered(recipient.host)) continue;
      Packer<uint32_t> ranks, covered, culprit;
      for (const uint32_t id : recipient.ranks) ranks.Add(id);
      for (const uint32_t id : recipient.covered) covered.Add(id);
      if (recipient.culprit) culprit.Add(*recipient.culprit);
      addressees.Add({Hash(ids_[recipient.host]), ranks, covered, culprit});
    }
    Verdicts::Job job{earlier.verdict, IdentityOf(merged, addressees.bytes()),
                      Hash(ids_[announcer]), addressees};
    const bool is_news = job.identity != earlier.identity;
    std::string verdict;
    if (is_news || job.announcer != earlier.announcer || merged.age / 2 > old.age) {
      // The wall clock keeps revisions growing where the previous one has expired.
      const uint64_t revision =
          std::max<uint64_t>(Sane(static_cast<Nanos>(old.revision)) + 1, input_.now);
      job.verdict = verdict = EncodeVerdict(merged, revision, hosts_[announcer].name);
    }
    jobs.Add(job);
    if (merged.finding) Note(*merged.finding, merged.age, is_news);
  }

  void Note(const Finding& finding, Nanos age, bool is_news) {
    const bool is_error = finding.severity == Severity::kError;
    conclusion_.any_stands = true;
    conclusion_.all_errors &= is_error;
    for (const Evidence& line : finding.evidence) {
      if (line.phrase != "stall.wait-limit"_phrase) continue;
      const Nanos limit = std::get<Statement::Time>(line.Find("limit")->value).value;
      conclusion_.until_limit = std::min(conclusion_.until_limit, Elapsed(age, limit));
    }
    if (!is_news) return;
    conclusion_.any_news = true;
    conclusion_.news_is_error |= is_error;
    conclusion_.news_age = std::min(conclusion_.news_age, age);
  }

  const ConclusionInput& input_;
  std::vector<std::string> ids_;  // In the order of `hosts_`.
  std::vector<job::HostReport> hosts_;
  std::map<uint64_t, Verdicts::Job> previous_;
  Conclusion conclusion_;
};

}  // namespace

Conclusion Conclude(const ConclusionInput& input) { return VerdictWriter(input).Write(); }

}  // namespace clwatch::exchange
