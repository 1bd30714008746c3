// The options that `run` and `monitor` share.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "report/ignores.h"
#include "trace/schema/settings.h"
#include "watchdog/meeting/redis_address.h"
#include "watchdog/processes/process_handle.h"

namespace clwatch {

// A monitor comes too late for the settings that change what the shim records.
enum class Launching : bool { kNo, kYes };

enum class OnHang : uint8_t { kWait, kKill, kKillProcess };

struct WatchOptions {
  struct Setting {
    const SettingInfo* info;
    std::string text;  // Known to be valid.
  };

  std::filesystem::path out;  // Absolute, or empty.
  Launching launching = Launching::kNo;
  OnHang on_hang = OnHang::kWait;
  Nanos kill_after = kSecond;  // From SIGTERM to SIGKILL.
  bool inside = false;
  Ignores ignores;
  std::optional<Severity> fail_on;
  std::string on_finding;
  std::string metrics;  // A numeric ADDRESS:PORT, or empty.
  std::optional<RedisAddress> meet;
  std::vector<Setting> settings;  // Those that the user gave.

  // `base` with the settings that the user gave.
  rec::Settings Over(rec::Settings base) const;
};

std::vector<cli::Option> DeclareWatchOptions(Launching launching);

// Throws for a wrong value.
WatchOptions ReadWatchOptions(const cli::Arguments& arguments, Launching launching);

// The process whose pid is that option's value. Throws if there is none.
ProcessHandle OpenNamedProcess(const cli::Arguments& arguments, const std::string& option);

// Makes the folder. Throws if it cannot be one. If it is only full or closed to writing, returns a
// line that says so: findings need no disk.
std::string PrepareTraceFolder(const std::filesystem::path& folder);

}  // namespace clwatch
