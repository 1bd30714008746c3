#include "analysis/collective/names.h"

#include <algorithm>

#include "base/units.h"

namespace clwatch::collective {

std::string NameRanks(std::vector<int64_t> ranks, size_t total) {
  constexpr size_t kListed = 6;
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  total = std::max(total, ranks.size());
  const size_t listed = std::min(ranks.size(), kListed);
  std::string text = total == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < listed; ++i) {
    if (i != 0) text += i + 1 == total ? " and " : ", ";
    text += std::to_string(ranks[i]);
  }
  return total > listed ? text + " and " + std::to_string(total - listed) + " more" : text;
}

std::string NameProcess(const Process& process) {
  return "pid " + std::to_string(process.pid) + (process.host.empty() ? "" : " on " + process.host);
}

std::string NameClique(const Clique& clique) {
  return "communicator " + std::to_string(clique.number) + " (" + Counted(clique.size, "rank") +
         ")";
}

std::string NameCall(const Operation& operation) {
  std::string name(InfoOf(operation.api).name);
  const Line& line = operation.line;
  if (line.kind == Line::Kind::kJoin || line.kind == Line::Kind::kLeave) return name;
  name += " #" + std::to_string(operation.detail.sequence);
  if (line.kind != Line::Kind::kMessages) return name;

  const bool sends = operation.seat == Line::kSender;
  const uint32_t peer = sends ? line.to : line.from;
  const auto& members = operation.member->clique->members;
  const int64_t rank = members.contains(peer) ? members.at(peer).job_rank : peer;
  return name + (sends ? " to " : " from ") + NameRanks({rank});
}

std::string NameArguments(const Operation& operation) {
  const rec::Collective& detail = operation.detail;
  if (operation.line.kind == Line::Kind::kJoin) return Counted(detail.count, "rank");
  if (InfoOf(operation.api).role != Role::kEnqueue || detail.type == rec::Collective::kAbsent)
    return "";
  std::string text = nccl::NameOfType(detail.type);
  if (InfoOf(operation.api).IndexOf("count") >= 0)
    text = std::to_string(detail.count) + " x " + text;
  if (detail.op != rec::Collective::kAbsent) text += ", " + nccl::NameOfOp(detail.op);
  if (operation.line.kind == Line::Kind::kCollectives && detail.peer != rec::Collective::kAbsent) {
    text += ", root " + std::to_string(detail.peer);
  }
  return text;
}

}  // namespace clwatch::collective
