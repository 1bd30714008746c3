#include "inspector/replay/plan.h"

#include <algorithm>

#include "trace/capture/image.h"

namespace clwatch::replay {

Region Plan::Whole(uint64_t id) const {
  const MemoryObject& object = memory.at(id);
  Region region{.memory = id, .extent = {object.size, 1, 1}};
  if (object.is_image()) region.extent = ImageExtent(object.image);
  return region;
}

std::vector<uint64_t> Plan::StorageOf(const Step& step) const {
  std::vector<uint64_t> ids;
  const auto add = [&](uint64_t id) {
    const auto found = memory.find(id);
    if (found == memory.end()) return;
    const uint64_t storage = found->second.storage;
    if (std::ranges::find(ids, storage) == ids.end()) ids.push_back(storage);
  };
  if (const Launch* launch = step.launch()) {
    for (const Arguments::Slot& slot : launch->arguments.slots) {
      if (slot.kind == Arguments::Kind::kMemory) add(slot.object);
    }
  } else if (const Transfer* transfer = step.transfer()) {
    add(transfer->source.memory);
    add(transfer->target.memory);
  }
  return ids;
}

}  // namespace clwatch::replay
