#include "watchdog/say.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/printable.h"

namespace clwatch {

void SayRendered(std::string_view lines) {
  static spdlog::logger logger = [] {
    spdlog::logger made("clwatch", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  logger.log(spdlog::level::info, spdlog::string_view_t(lines.data(), lines.size()));
}

void Say(std::string_view line) { SayRendered("clwatch: " + Printable(line)); }

}  // namespace clwatch
