#include "report/words/phrasebook.h"

#include <string>
#include <unordered_map>

#include "analysis/apis/dialect.h"

namespace clwatch {
namespace {

constexpr Wording kWordings[] = {
#include "report/words/collectives.inc"
#include "report/words/common.inc"
#include "report/words/faults.inc"
#include "report/words/host.inc"
#include "report/words/inside.inc"
#include "report/words/kernel_source.inc"
#include "report/words/kinds.inc"
#include "report/words/leaks.inc"
#include "report/words/mailbox.inc"
#include "report/words/memory.inc"
#include "report/words/misuse.inc"
#include "report/words/refusals.inc"
#include "report/words/speed.inc"
#include "report/words/stale_data.inc"
#include "report/words/stalls.inc"
#include "report/words/stragglers.inc"
#include "report/words/tensors.inc"
#include "report/words/terms.inc"
#include "report/words/threads.inc"
#include "report/words/view.inc"
};

}  // namespace

std::span<const Wording> AllWordings() { return kWordings; }

const Wording* FindWording(std::string_view id, ApiFamily family) {
  static const auto by_id = [] {
    std::unordered_map<std::string_view, const Wording*> index;
    for (const Wording& wording : kWordings) index[wording.id] = &wording;
    return index;
  }();
  auto found = by_id.find(std::string(id).append("@").append(DialectOf(family).name));
  if (found == by_id.end()) found = by_id.find(id);
  return found == by_id.end() ? nullptr : found->second;
}

}  // namespace clwatch
