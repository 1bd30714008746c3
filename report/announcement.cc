#include "report/announcement.h"

#include <memory>

#include "analysis/findings/recall.h"
#include "report/sentences.h"
#include "report/words/wording.h"
#include "trace/schema/announcement.h"
#include "trace/schema/job.h"

namespace clwatch {
namespace {

template <typename T>
void PackAll(const std::vector<T>& values, Packer<T>& packer) {
  for (const T value : values) packer.Add(value);
}

// With no `table`, stacks go by their ids in the finding's process.
std::string EncodeFinding(const Finding& finding, uint32_t watchdog_pid, job::StackTable* table) {
  const auto id_of = [table](const StackRef& stack) -> uint32_t {
    if (table != nullptr) return table->Add(stack);
    return stack ? stack->id : 0;
  };
  const auto add_sites = [&](const std::vector<Site>& sites,
                             Packer<rec::Announcement::Line>& lines) {
    for (const Site& site : sites) lines.Add({{}, TextOf(finding, site.what), id_of(site.stack)});
  };
  const uint32_t place = id_of(finding.place());
  Packer<rec::Announcement::Line> evidence, related, chain, threads;
  Packer<std::string_view> phrases;
  for (const Evidence& line : finding.evidence)
    evidence.Add({LabelOf(line, finding.family), TextOf(finding, line)});
  add_sites(finding.related, related);
  if (table != nullptr) {
    add_sites(finding.chain, chain);
    add_sites(finding.threads, threads);
    phrases.Add(OriginalPhraseOf(finding.statement));
    for (const Evidence& line : finding.evidence) phrases.Add(OriginalPhraseOf(line));
  }
  Packer<int64_t> ranks;
  PackAll(finding.ranks, ranks);

  rec::Announcement::Command command;
  Packer<uint64_t> global, local;
  if (const CommandRef& blamed = finding.command) {
    PackAll(blamed->global, global);
    PackAll(blamed->local, local);
    command = {.id = blamed->id,
               .api = blamed->api,
               .kind = blamed->kind,
               .name = blamed->name,
               .device = blamed->device,
               .global = global,
               .local = local,
               .bytes = blamed->bytes,
               .queue = blamed->queue,
               .thread = blamed->thread,
               .enqueued = blamed->enqueued};
    // A note is cut at 2 KiB, and the evidence comes last.
    constexpr size_t kMaxOptions = 400;
    if (blamed->variant) {
      command.build_options =
          std::string_view(blamed->variant->build_options).substr(0, kMaxOptions);
    }
  }
  return Encode(rec::Announcement{
      .watchdog = watchdog_pid,
      .id = finding.id,
      .kind = NameOf(finding.kind),
      .severity = static_cast<uint8_t>(finding.severity),
      .proven = finding.confidence == Confidence::kProven,
      .resolved = finding.resolved,
      .began = finding.began,
      .found = finding.time,
      .summary = SummaryOf(finding),
      .advice = AdviceOf(finding),
      .stack_role = finding.stack ? std::string_view(finding.stack_role) : "enqueued",
      .stack = place,
      .command = command,
      .evidence = evidence,
      .related = related,
      .ranks = ranks,
      .stacks = table != nullptr ? table->packed() : Packed<rec::NamedStack>(),
      .chain = chain,
      .threads = threads,
      .phrases = phrases});
}

}  // namespace

std::string EncodeAnnouncement(const Finding& finding, uint32_t watchdog_pid) {
  return EncodeFinding(finding, watchdog_pid, nullptr);
}

std::string EncodeForOtherHosts(const Finding& finding, const job::NameFrames& name_frames) {
  job::StackTable table(name_frames);
  return EncodeFinding(finding, 0, &table);
}

std::string EncodeVerdict(const job::MergedJob& merged, uint64_t revision,
                          std::string_view announcer) {
  if (!merged.finding)
    return Encode(rec::JobVerdict{merged.id, revision, rec::JobVerdict::State::kOver});
  // The stacks of snapshots have been named already.
  const std::string finding =
      EncodeForOtherHosts(*merged.finding, [](const StackRef& stack) { return stack->script; });
  return Encode(rec::JobVerdict{merged.id, revision, rec::JobVerdict::State::kStands, finding,
                                announcer, merged.undecided,
                                Worded(merged.call, merged.finding->family), merged.age});
}

std::vector<NamedLine> NameFrames(const StackRef& stack, Symbolizer& symbolizer) {
  // A script's frames are enough, and need no symbols.
  const Frames frames = symbolizer.Resolve(
      stack->script.empty() ? stack : std::make_shared<Stack>(Stack{.script = stack->script}));
  const CallSite site = FindCallSite(frames);
  std::vector<NamedLine> lines;
  const auto add = [&lines](const Frame* frame) {
    if (frame != nullptr)
      lines.push_back(
          {frame->function, frame->file.empty() ? frame->module : frame->file, frame->line});
  };
  if (site.library != nullptr && site.library->script) add(site.library);
  add(site.frame);
  for (const Frame* caller : site.callers) add(caller);
  return lines;
}

}  // namespace clwatch
