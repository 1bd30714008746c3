#include "shim/videocore/gpu_service.h"

#include <sys/prctl.h>

#include <algorithm>

#include "shim/stacks/stacks.h"
#include "shim/videocore/bus_memory.h"
#include "shim/videocore/path.h"
#include "shim/videocore/service_jobs.h"
#include "trace/schema/mailbox.h"

namespace clwatch::shim::videocore {
namespace {

// The arguments, as far as we read them.
struct ServiceArgument {
  struct {
    uint32_t code;
    uintptr_t callback, user_data;
    uint16_t version, least_version;
  } service;
  int32_t is_open, is_vchi;
  uint32_t handle;
};
struct MessagePiece {
  const char* data;
  uint32_t size;
};
struct MessageArgument {
  uint32_t handle, count;
  const MessagePiece* pieces;
};
struct ServiceEvent {
  uint32_t reason;
  const char* header;
  uintptr_t user_data, bulk_data;
};
struct AwaitArgument {
  uint32_t room;
  const ServiceEvent* events;
};
struct WireJob {
  enum : uint32_t { kVpu = 1, kQpu = 2 };
  uint32_t command;
  uint32_t words[4];  // QPUs, no-flush and time-out; or the code and its first arguments.
  char control[96];
  JobEcho echo;
  uintptr_t internal[2];
};
static_assert(sizeof(ServiceArgument) == (kCreateService >> 16 & 0xff) &&
              sizeof(MessageArgument) == (kQueueMessage >> 16 & 0xff) &&
              sizeof(WireJob) == (kWidePointers ? 152 : 132));

constexpr uint32_t kGpuServiceCode = 0x47505553;  // "GPUS"
constexpr uint32_t kMessageAvailable = 2, kMessageHeaderSize = 8, kMostJobs = 8;

// The library opens the service once for a process. Its events come with the user data.
constinit std::atomic<uint32_t> service_handle = 0;
constinit std::atomic<uintptr_t> service_data = 0;

// A program with OpenCL may queue jobs of its own, which must not pass for a launch's.
bool IsDriversJob() {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  return IsDriversCall() && std::string_view(name).starts_with("VC4CL");
}

std::vector<WireJob> JobsOf(const MessageArgument& message) {
  std::vector<WireJob> jobs;
  for (uint32_t i = 0; i < std::min(message.count, kMostJobs); ++i) {
    const auto piece = Copy<MessagePiece>(message.pieces + i);
    const auto job =
        piece && piece->size == sizeof(WireJob) ? Copy<WireJob>(piece->data) : std::nullopt;
    if (job && (job->command == WireJob::kVpu || job->command == WireJob::kQpu))
      jobs.push_back(*job);
  }
  return jobs;
}

ServiceJob OpenJob(Call& call, const WireJob& wire, uint32_t stack, bool drivers) {
  const bool qpu = wire.command == WireJob::kQpu;
  const std::string_view list(
      wire.control,
      std::min<uint64_t>(uint64_t{wire.words[0]} * kControlSize, sizeof wire.control));
  ServiceJob job{.line = qpu ? Line::kServiceQpu : Line::kServiceVpu,
                 .stack = stack,
                 .qpus = qpu ? wire.words[0] : 0,
                 .code = qpu ? mailbox::WordAt(list, 1) : wire.words[0],
                 .timeout_ms = qpu ? wire.words[2] : 0,
                 .echo = wire.echo};
  const Api api = qpu ? Api::vchiqExecuteQpu : Api::vchiqExecuteVpu;
  const Packer<rec::Value> values = job.Values();
  if (drivers) {
    call.Begin(rec::Call{api, stack, values});
    return job;
  }
  const Packer<uint64_t> work{wire.words[0], qpu ? IdentifyWork(list) : wire.words[1],
                              qpu ? wire.words[1] : wire.words[2]};
  const Handle queue = FirmwareQueue(call, job.line);
  job.command = call.session().NextId(RecordType::kEnqueue);
  call.Begin(rec::Enqueue{.api = api,
                          .stack = stack,
                          .queue = queue,
                          .kind = rec::CommandKind::kKernel,
                          .unfollowed = job.echo.callback == 0,
                          .offset = work,
                          .values = values},
             job.command);
  return job;
}

}  // namespace

int CreateService(const Request& request) {
  const int result = Send(&request);
  const auto made = result < 0 ? std::nullopt : Copy<ServiceArgument>(request.argument);
  if (made && made->service.code == kGpuServiceCode) {
    service_data = made->service.user_data;
    service_handle = made->handle;
  } else if (made && made->handle == service_handle) {
    service_handle = 0;
  }
  return result;
}

int QueueMessage(const Request& request) {
  const auto message = service_handle == 0 ? std::nullopt : Copy<MessageArgument>(request.argument);
  if (!message || message->handle != service_handle || !this_thread.Ready()) return Send(&request);
  Call call;
  NoticeServiceJob(call.session());
  const uint32_t stack = CaptureStack();
  const bool drivers = IsDriversJob();
  std::vector<ServiceJob> jobs;
  for (const WireJob& wire : JobsOf(*message)) jobs.push_back(OpenJob(call, wire, stack, drivers));

  ServiceJobs& unfinished = OfSession<ServiceJobs>();
  const uint64_t ticket = unfinished.Add(jobs);
  const int result = call.Forward(Send, &request);
  const int error = result < 0 ? *this_thread.error_number : 0;
  for (size_t i = 0; i < jobs.size(); ++i) call.End({error});
  unfinished.Queued(ticket, error == 0);
  return result;
}

int AwaitCompletion(const Request& request) {
  const int count = [&] {
    const ServiceJobs::Listening listening;
    return Send(&request);
  }();
  if (count <= 0 || service_handle == 0 || !current_session || !this_thread.Ready()) return count;
  const Call keeps_errno;
  const auto awaited = Copy<AwaitArgument>(request.argument);
  for (int i = 0; awaited && i < count; ++i) {
    const auto event = Copy<ServiceEvent>(awaited->events + i);
    if (!event || event->reason != kMessageAvailable || event->user_data != service_data) continue;
    if (const auto echo = Copy<JobEcho>(event->header + kMessageHeaderSize))
      OfSession<ServiceJobs>().Complete(*echo);
  }
  return count;
}

}  // namespace clwatch::shim::videocore
