#include "trace/schema/settings.h"

#include <algorithm>
#include <cstdlib>

#include "base/units.h"

namespace clwatch {
namespace {

template <typename T>
bool SetAtLeast(std::optional<T> parsed, T least, T& setting) {
  if (!parsed || *parsed < least) return false;
  setting = *parsed;
  return true;
}

bool SetFlag(std::string_view text, bool& setting) {
  const bool on = text == "1" || text == "true" || text == "on" || text == "yes";
  if (!on && text != "0" && text != "false" && text != "off" && text != "no") return false;
  setting = on;
  return true;
}

bool SetMode(std::string_view text, rec::Settings& settings) {
  // By rec::Mode.
  constexpr std::string_view kNames[] = {"full", "untimed", "sampled", "auto"};
  const auto* found = std::ranges::find(kNames, text);
  if (found == std::end(kNames)) return false;
  settings.mode = static_cast<rec::Mode>(found - kNames);
  return true;
}

constexpr SettingInfo kSettings[] = {
    {"--stall-after", "CLWATCH_STALL_AFTER", "DURATION",
     "no progress for this long is a stall (default 5s)", "a duration such as 500ms, 5s or 2m",
     [](std::string_view text, rec::Settings& settings) {
       if (!SetAtLeast(ParseDuration(text), kMillisecond, settings.stall_after)) return false;
       if (settings.wait_limit == 0) settings.rank_wait_limit = settings.stall_after;
       return true;
     }},
    {"--wait-limit", "CLWATCH_WAIT_LIMIT", "DURATION",
     "a wait for a rank or thread that can still come is a note until this long, and then an "
     "error (default 5m). If you give only --stall-after, ranks get that limit",
     "a duration such as 30s or 10m",
     [](std::string_view text, rec::Settings& settings) {
       if (!SetAtLeast(ParseDuration(text), kMillisecond, settings.wait_limit)) return false;
       settings.rank_wait_limit = settings.wait_limit;
       return true;
     }},
    {"--mem-limit", "CLWATCH_MEM_LIMIT", "SIZE",
     "judge allocations as if each device had this much memory (default: its real size)",
     "a size such as 512M or 2GiB",
     [](std::string_view text, rec::Settings& settings) {
       return SetAtLeast(ParseSize(text), uint64_t{1}, settings.memory_limit);
     }},
    {"--mode", "CLWATCH_MODE", "auto|full|untimed|sampled",
     "follow every command, and time as many as is cheap; time all; time none; follow some "
     "(default auto)",
     "one of auto, full, untimed and sampled", SetMode, true},
    {"--capture", "CLWATCH_CAPTURE", "", "also keep buffer contents, for replay and diff", "1 or 0",
     [](std::string_view text, rec::Settings& settings) { return SetFlag(text, settings.capture); },
     true},
    {"--verify", "CLWATCH_VERIFY", "",
     "also check for host memory that is used too early, and in OpenCL for waits that return early",
     "1 or 0",
     [](std::string_view text, rec::Settings& settings) { return SetFlag(text, settings.verify); },
     true},
    {"--flush-each", "CLWATCH_FLUSH_EACH", "",
     "OpenCL: flush after every command, for the exact launch on a driver that reports in batches",
     "1 or 0",
     [](std::string_view text, rec::Settings& settings) {
       return SetFlag(text, settings.flush_each);
     },
     true},
    {"--guard", "CLWATCH_GUARD", "",
     "OpenCL: rewrite kernels so that they can be stopped; at a stall, name the loop, free the "
     "device and end the program",
     "1 or 0",
     [](std::string_view text, rec::Settings& settings) { return SetFlag(text, settings.guard); },
     true},
    {"--guard-only", kGuardOnlyVariable, "KERNELS",
     "as --guard, but rewrite only these kernels, which saves compiling the others twice",
     "a list of kernel names such as sgemm,conv_*",
     [](std::string_view text, rec::Settings& settings) {
       settings.guard = text.find_first_not_of(", ") != text.npos;
       return settings.guard;
     },
     true},
    {"--gpu-dump", "CLWATCH_GPU_DUMP", "",
     "CUDA: before --on-hang kill ends a hang, read from a core dump where the threads are",
     "1 or 0",
     [](std::string_view text, rec::Settings& settings) {
       return SetFlag(text, settings.gpu_dump);
     },
     true},
    {"--max-trace", "CLWATCH_MAX_TRACE", "SIZE",
     "past this, the oldest history becomes totals (default 1GiB)",
     "a size of at least 32K, such as 512M or 2GiB",
     [](std::string_view text, rec::Settings& settings) {
       return SetAtLeast(ParseSize(text), uint64_t{32000}, settings.max_trace);
     }},
};

}  // namespace

std::span<const SettingInfo> SettingTable() { return kSettings; }

rec::Settings SettingsFromEnvironment(std::string& problem) {
  rec::Settings settings;
  for (const SettingInfo& setting : kSettings) {
    const char* text = std::getenv(setting.variable);
    if (text && *text && !setting.apply(text, settings)) {
      problem = std::string(setting.variable) + " is not " + setting.expected;
    }
  }
  return settings;
}

}  // namespace clwatch
