#include "inspector/export/trace_events.h"

#include <nlohmann/json.hpp>

#include "analysis/model/times.h"
#include "base/notation.h"
#include "base/printable.h"
#include "report/json.h"
#include "report/process_summary.h"
#include "report/sentences.h"

namespace clwatch {
namespace {

// The format has only threads, so queues become threads. No real id is as large as this.
constexpr uint64_t kFirstInventedId = uint64_t{1} << 22;
constexpr size_t kRememberedCommands = 1 << 16;
constexpr size_t kMaxCached = 1 << 14;
constexpr size_t kMaxEventText = 1000;

std::string JsonString(std::string_view text) { return Dump(Abridged(text, kMaxEventText), -1); }

// The format counts in microseconds.
std::string Microseconds(Nanos time) {
  const std::string fraction = std::to_string(kMicrosecond + time % kMicrosecond);
  return std::to_string(time / kMicrosecond) + "." + fraction.substr(1);
}

std::string ArgsMember(const Json& args) { return ",\"args\":" + Dump(args, -1); }

std::string_view CategoryOf(const Span& span) {
  if (span.command == nullptr) return span.callback ? "callback" : "call";
  switch (span.command->shape->kind) {
    case rec::CommandKind::kKernel:
      return "kernel";
    case rec::CommandKind::kTransfer:
      return "transfer";
    case rec::CommandKind::kCollective:
      return "collective";
    default:
      return "marker";
  }
}

}  // namespace

TraceEventWriter::TraceEventWriter(Engine& engine, OutputFile& file)
    : engine_(engine), file_(file), timeline_(*this), ended_(kRememberedCommands) {
  engine.Attach(timeline_);
  engine.Attach(memory_);
  engine.Attach(steps_);
}

void TraceEventWriter::Event(char phase, std::string_view name, const Place& place,
                             std::string_view rest) {
  line_ = events_++ == 0 ? "{\"traceEvents\":[\n" : ",\n";
  line_.append("{\"ph\":\"").append(1, phase).append("\",\"name\":").append(name);
  line_.append(",\"pid\":").append(std::to_string(place.pid));
  line_.append(",\"tid\":").append(std::to_string(place.tid != 0 ? place.tid : place.pid));
  line_.append(",\"ts\":").append(Microseconds(Elapsed(timeline_.origin(), place.time)));
  file_.Write(line_.append(rest).append("}"));
}

// Each end binds to the slice around it; for the head, "bp" asks for that. The format has no arrow
// that runs back in time.
void TraceEventWriter::Arrow(std::string_view name, const Place& from, const Place& to) {
  if (to.time < from.time) return;
  const std::string members = R"(,"cat":"flow","id":)" + std::to_string(++arrows_);
  Event('s', name, from, members);
  Event('f', name, to, members + R"(,"bp":"e")");
}

// Its own, unless another host or an exec has used it.
uint64_t TraceEventWriter::PidOf(const Process& process) {
  const auto [entry, added] = pids_.try_emplace(process.index, process.pid);
  if (!added) return entry->second;
  uint64_t& pid = entry->second;
  if (pid == 0 || pid >= kFirstInventedId || !pids_taken_.insert(pid).second) {
    pid = kFirstInventedId + process.index;
  }
  const std::string name = Abridged(CommandLine(process.argv), 80) + ", " + Identify(process);
  Event('M', R"("process_name")", {pid}, ArgsMember({{"name", name}}));
  return pid;
}

uint64_t TraceEventWriter::TidOf(const Process& process, const Lane& lane) {
  const auto [entry, added] = lanes_.try_emplace(lane.index);
  Place& place = entry->second;
  if (!added) return place.tid;
  // The rows of a thread are calls within calls, which one track shows as such.
  const bool thread = lane.kind == Lane::Kind::kThread;
  place = {PidOf(process), thread && lane.id != 0 ? lane.id : 2 * kFirstInventedId + lane.index};
  std::string name = lane.Name();
  if (!thread && lane.row != 0) name += " (" + std::to_string(lane.row + 1) + ")";
  if (lane.kind == Lane::Kind::kQueue && !lane.device.empty()) name += " on " + lane.device;
  Event('M', R"("thread_name")", place, ArgsMember({{"name", Abridged(name, kMaxEventText)}}));
  return place.tid;
}

// The members that spans of one shape and call site share, each before a comma.
const std::string& TraceEventWriter::ArgumentsOf(const Process& process, const Span& span) {
  const Shape* shape = span.command != nullptr ? span.command->shape.get() : nullptr;
  if (arguments_.size() >= kMaxCached) arguments_.clear();
  const auto [entry, added] =
      arguments_.try_emplace({process.index, span.stack, shape != nullptr ? shape->id : 0});
  std::string& text = entry->second;
  if (!added) return text;
  const auto add = [&text](const std::string& name, const std::string& value) {
    if (!value.empty()) text += '"' + name + "\":" + JsonString(value) + ',';
  };
  add("site", symbolizer_.Site(process.StackOf(span.stack), 0, process.now));
  if (shape == nullptr) return text;
  for (const auto& [name, sizes] : NamedSizes(shape->api, shape->global, shape->local))
    add(name, sizes);
  if (shape->variant) add("build_options", shape->variant->build_options);
  if (shape->bytes != 0) text += "\"bytes\":" + std::to_string(shape->bytes) + ',';
  return text;
}

void TraceEventWriter::OnSpan(const Process& process, const Lane& lane, const Span& span) {
  const Place place{PidOf(process), TidOf(process, lane), span.begin};
  lanes_[lane.index] = place;
  const std::string state(NameOf(span.state));
  // What never ended is a whole slice too, up to the end of its process: viewers differ in what
  // they make of a beginning alone.
  std::string rest = ",\"dur\":" + Microseconds(span.duration) + ",\"cat\":\"";
  rest.append(CategoryOf(span)).append(span.ended() ? "" : ",unfinished");
  rest.append("\",\"args\":{").append(ArgumentsOf(process, span));
  if (span.command_id != 0) rest += "\"command\":" + std::to_string(span.command_id) + ',';
  if (span.error != 0) rest += "\"error\":" + std::to_string(span.error) + ',';
  if (span.command != nullptr && span.state == Span::State::kDone &&
      span.command->accuracy() != TimeAccuracy::kMeasured) {
    rest.append(R"("accuracy":")").append(NameOf(span.command->accuracy())).append("\",");
  }
  rest += "\"state\":\"" + state + "\"}";
  Event('X', JsonString(span.ended() ? span.Name() : span.Name() + " (" + state + ")"), place,
        rest);
  if (span.command != nullptr) WriteArrows(process, span, place);
}

void TraceEventWriter::WriteArrows(const Process& process, const Span& span, const Place& place) {
  const Command& command = *span.command;
  if (!command.placeholder) {
    Arrow(R"("enqueue")", {place.pid, command.thread, command.enqueued}, place);
  }
  // Queues report their commands in any order, so either end of a wait may be placed first.
  for (const Dependency& event : command.waits) {
    if (event.command == 0) continue;
    const Ended& awaited = ended_[event.command % ended_.size()];
    if (awaited.command == event.command && awaited.process == process.index) {
      Arrow(R"("event")", awaited.place, place);
    } else if (process.commands.Find(event.command) != nullptr &&
               waiters_.size() < kRememberedCommands) {
      waiters_.emplace(std::pair(process.index, event.command), place);
    }
  }
  if (!span.ended()) return;
  ended_[command.id % ended_.size()] = {process.index, command.id, place};
  const auto [first, last] = waiters_.equal_range({process.index, command.id});
  for (auto waiter = first; waiter != last; ++waiter) Arrow(R"("event")", place, waiter->second);
  waiters_.erase(first, last);
}

void TraceEventWriter::OnDepth(const Process& process, uint64_t commands) {
  Event('C', R"("queue depth")", {PidOf(process), 0, process.now},
        R"(,"args":{"commands":)" + std::to_string(commands) + "}");
}

// Both slices are still open when the later one begins, so the arrow can end there. Perfetto points
// an arrow away from the slice that began first, so an earlier waiter gets a mark to receive it.
void TraceEventWriter::OnWait(const Lane& waiter, const Lane& awaited) {
  const Place from = lanes_.at(awaited.index);
  Place to = lanes_.at(waiter.index);
  if (to.time <= from.time) {
    to.time = from.time + 1;
    Event('X', R"("held up")", to, R"(,"dur":0,"cat":"flow")");
  }
  Arrow(R"("holds up")", from, to);
}

void TraceEventWriter::WriteCounters() {
  size_t number = 0;
  for (const MemoryAccount& account : memory_.accounts()) {
    if (account.holders.empty()) continue;
    const uint64_t pid = PidOf(engine_.process(account.holders.begin()->second.process));
    const std::string name =
        JsonString("memory of device " + std::to_string(++number) + ", " + account.device);
    const auto write = [&](Nanos time, uint64_t bytes) {
      Json args = {{"bytes", bytes}};
      if (account.limit.bytes != 0) args["limit"] = account.limit.bytes;
      Event('C', name, {pid, 0, time}, ArgsMember(args));
    };
    for (const Series::Point& point : account.history.points()) {
      write(point.time, point.highest);
      if (point.last != point.highest) write(Sane(point.time) + 50 * kMicrosecond, point.last);
    }
  }
  for (const Process* process : engine_.processes()) {
    for (const StepRate& rate : steps_.Rates(*process)) {
      Event('C', R"("step rate")", {PidOf(*process), 0, rate.begin},
            ArgsMember({{"steps/s", rate.steps_per_second}}));
    }
  }
}

void TraceEventWriter::WriteFinding(const Finding& finding) {
  Json args = {{"summary", SummaryOf(finding)},
               {"advice", AdviceOf(finding)},
               {"severity", NameOf(finding.severity)},
               {"confidence", NameOf(finding.confidence)},
               {"resolved", finding.resolved},
               {"site", symbolizer_.Site(finding.stack, 1, finding.time)}};
  if (finding.command) args["command"] = finding.command->id;
  Event('i', JsonString(std::string(NameOf(finding.kind))),
        {PidOf(engine_.process(finding.process)), 0, finding.time},
        R"(,"cat":"finding","s":"p")" + ArgsMember(args));
}

void TraceEventWriter::Finish() {
  const std::vector<Finding> findings = engine_.AllFindings();
  for (const Process* process : engine_.processes()) PidOf(*process);
  timeline_.AddUnfinished(engine_, findings);
  WriteCounters();
  for (const Finding& finding : findings) WriteFinding(finding);
  const Json other = {{"version", "clwatch " CLWATCH_VERSION},
                      {"origin_ns", std::to_string(timeline_.origin())}};
  file_.Write("\n],\"displayTimeUnit\":\"ns\",\"otherData\":" + Dump(other, -1) + "}\n");
}

}  // namespace clwatch
