#include "watchdog/processes/guard_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/schema/drivers.h"
#include "trace/schema/stopped.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr Nanos kAnswerPatience = 5 * kSecond;
constexpr size_t kMaxGuardLines = 8;

}  // namespace

void GuardState::See(const Record& record, const rec::Settings& settings) {
  if (record.type == RecordType::kStopped) answered_ = true;
  if (record.type == RecordType::kDevice) AdviseOn(record.As<rec::Device>(), settings.stall_after);
  if (record.type != RecordType::kFact) return;
  const auto fact = record.As<rec::Fact>();
  if (!fact.name.starts_with(rec::kUnguardedFact)) return;
  const std::string kernel(fact.name.substr(rec::kUnguardedFact.size())), reason(fact.value);
  SayOnce(reason, "kernel " + kernel + " runs as it is, since " + reason);
}

void GuardState::AdviseOn(const rec::Device& device, Nanos stall_after) {
  if ((device.type & rec::Device::kCpu) != 0) return;
  const Nanos reset = DriverOf(device.platform, /*is_cpu=*/false).resets_after;
  if (reset == 0 || stall_after <= reset / 2) return;
  SayOnce(std::string(device.platform), "the driver may reset " + std::string(device.name) +
                                            " after " + FormatDuration(reset) +
                                            "; to come first, give --stall-after " +
                                            std::to_string(reset / 2 / kMillisecond) + "ms");
}

void GuardState::SayOnce(const std::string& topic, const std::string& line) {
  if (said_.size() < kMaxGuardLines && said_.insert(topic).second) Say("--guard: " + line);
}

void GuardState::NoteAsked() { asked_at_ = MonotonicNow(); }

bool GuardState::AnswerIsDue() const {
  return asked() && !answered_ && MonotonicNow() - asked_at_ < kAnswerPatience;
}

}  // namespace clwatch
