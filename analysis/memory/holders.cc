#include "analysis/memory/holders.h"

#include <algorithm>

#include "analysis/model/mentions.h"
#include "base/units.h"

namespace clwatch {
namespace {

constexpr size_t kHoldersShown = 4;

std::string PartOf(uint64_t part, uint64_t whole) {
  std::string first = FormatSize(part);
  if (whole == 0) return first;
  const std::string second = FormatSize(whole);
  if (second.ends_with(first.substr(first.find(' ')))) first.resize(first.find(' '));
  return first + " of " + second;
}

void AddDriverFigures(const Process& process, const MemoryAccount& account,
                      std::vector<Evidence>& evidence) {
  std::string text;
  for (const DriverFigure& figure : account.driver) {
    if (figure.pid != 0 && figure.pid != process.pid) continue;
    text += (text.empty() ? "" : "; ") + DescribeDriverFigure(figure);
  }
  if (!text.empty()) SetEvidence(evidence, {"Driver", text});
}

Evidence MemoryVerdict(const MemoryAccount& account) {
  const uint64_t live = account.live;
  const std::string use = DescribeUse(live, account.limit);
  if (account.limit.bytes == 0) return {"Memory", use + "; the device's size is unknown"};
  if (live > account.limit.bytes)
    return {"Memory", use + ": over the limit, which may be the cause"};
  if (NearLimit(live, account.limit.bytes)) {
    return {"Memory", use + ": nearly full, which may be the cause"};
  }
  for (const DriverFigure& figure : account.driver) {
    if (!NearLimit(figure.used, figure.total)) continue;
    return {"Memory",
            use + " allocated, but " + DescribeDriverFigure(figure) + ", which may be the cause"};
  }
  if (account.peak > account.limit.bytes) {
    return {"Memory", use + " now, but over the limit earlier, at " + FormatSize(account.peak)};
  }
  return {"Memory", use + ": not the cause"};
}

}  // namespace

std::string DescribeAmount(const Amount& amount, rec::Memory::Kind kind) {
  using enum rec::Memory::Kind;
  const auto noun = kind == kSvm        ? "SVM allocation"
                    : kind == kFirmware ? "firmware allocation"
                                        : NounOf(kind);
  return Counted(amount.count, noun) + " (" + FormatSize(amount.bytes) + ")";
}

std::string DescribeUse(uint64_t bytes, const MemoryLimit& limit) {
  return PartOf(bytes, limit.bytes) + (limit.given ? " (--mem-limit)" : "");
}

std::string DescribeDriverFigure(const DriverFigure& figure) {
  return figure.source + " counts " + PartOf(figure.used, figure.total) + " for " +
         (figure.pid == 0 ? "the whole device" : "process " + std::to_string(figure.pid));
}

std::vector<std::pair<const MemoryHolder*, Amount>> BiggestHolders(const MemoryAccount& account,
                                                                   HeldWhen when) {
  std::vector<std::pair<const MemoryHolder*, Amount>> holders;
  for (const auto& [key, holder] : account.holders) {
    Amount amount = holder.live;
    if (when == HeldWhen::kAtPeak) amount = account.AtPeak(holder);
    if (when == HeldWhen::kUnreleased) amount = holder.unreleased;
    if (amount.count != 0) holders.emplace_back(&holder, amount);
  }
  std::ranges::stable_sort(holders, std::greater(),
                           [](const auto& entry) { return entry.second.bytes; });
  return holders;
}

void ExplainHolders(const Process& process, const MemoryAccount& account, HeldWhen when,
                    Finding& finding) {
  const bool at_peak = when == HeldWhen::kAtPeak;
  const uint64_t live = at_peak ? account.peak : account.live;
  const uint64_t pinned = at_peak ? account.pinned_at_peak : account.pinned;
  std::string use =
      DescribeUse(live, at_peak ? account.limit_at_peak : account.limit) + " allocated";
  if (pinned != 0) use += ", of which " + FormatSize(pinned) + " released but still in use";
  SetEvidence(finding.evidence, {at_peak ? "Peak" : "Memory", use});
  AddDriverFigures(process, account, finding.evidence);

  finding.related.clear();
  bool others = false;
  for (const auto& [holder, amount] : BiggestHolders(account, when)) {
    if (amount.bytes < live / 200) break;
    const bool other = holder->process != process.index;
    others |= other;
    if (finding.related.size() == kHoldersShown) continue;
    const std::string whose = other ? " of process " + std::to_string(holder->pid) : "";
    finding.related.push_back(
        {DescribeAmount(amount, holder->kind) + whose + " allocated", holder->stack});
  }
  if (pinned > live / 2) {
    finding.advice =
        "wait for the {queue} now and then ({finish}), so that released buffers can go; clinspect "
        "memory lists every holder";
  } else if (others) {
    finding.advice =
        "run fewer processes on this device at once, or give each less to hold; clinspect memory "
        "lists every holder";
  } else {
    finding.advice =
        "release or shrink the biggest holders, or work in smaller batches; clinspect memory lists "
        "every holder";
  }
}

void AddMemoryVerdict(const Process& process, const MemoryAccount& account,
                      std::vector<Evidence>& evidence) {
  SetEvidence(evidence, MemoryVerdict(account));
  AddDriverFigures(process, account, evidence);
}

}  // namespace clwatch
