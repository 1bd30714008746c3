// clinspect prune
#include "base/clock.h"
#include "base/printable.h"
#include "base/units.h"
#include "cli/terminal.h"
#include "inspector/housekeeping/stored_traces.h"

namespace clwatch {
namespace {

int Prune(const cli::Arguments& arguments) {
  const std::optional<uint64_t> keep = arguments.Number("--keep");
  const std::optional<Nanos> age = arguments.Duration("--older-than");
  if (!keep && !age)
    throw std::runtime_error(
        "say which traces to remove: --keep N, --older-than DURATION, or both");
  const bool really = !arguments.Has("--dry-run");
  const std::string verb = really ? "removed " : "would remove ";
  uint64_t seen = 0, removed = 0, freed = 0;
  for (const StoredTrace& trace : ListStoredTraces(arguments, /*itself=*/false)) {
    if (++seen <= keep.value_or(0) || (age && ReadClock(CLOCK_REALTIME) - trace.written < *age))
      continue;
    const std::string name = Printable(trace.folder.string());
    if (trace.running || trace.has_other_files) {
      cli::Print(
          "kept " + name +
          (trace.running ? ": it is still being written\n" : ": it holds other files too\n"));
      continue;
    }
    if (really) {
      for (const std::filesystem::path& file : trace.files) std::filesystem::remove(file);
      std::filesystem::remove(trace.folder);
    }
    cli::Print(verb + name + "\n");
    ++removed;
    freed += trace.size;
  }
  cli::Print(verb + Counted(removed, "trace") + ", " + FormatSize(freed) + "\n");
  return 0;
}

const cli::Register kPrune({
    .name = "prune",
    .order = 95,
    .summary = "remove old traces; never one that is being written, or that holds other files",
    .options = {FolderOption(),
                {"--keep", "N", "spare the newest N"},
                {"--older-than", "DURATION", "spare those written since, such as 12h or 30d"},
                {"--dry-run", "", "only say what would be removed"}},
    .examples = {"clinspect prune --keep 20", "clinspect prune --older-than 30d"},
    .run = Prune,
});

}  // namespace
}  // namespace clwatch
