#include "shim/opencl/calls/commands.h"

#include "shim/opencl/calls/refusals.h"
#include "shim/opencl/contents/stack_transfers.h"
#include "shim/opencl/guard/guard.h"
#include "shim/opencl/objects/objects.h"
#include "shim/opencl/objects/queues.h"
#include "shim/stacks/stacks.h"

namespace clwatch::shim::opencl {
namespace {

// A blocking write or copy only frees the host's memory for reuse: it need not have run.
bool ReturnProvesCompletion(Api api) {
  return api == Api::clEnqueueReadBuffer || api == Api::clEnqueueReadBufferRect ||
         api == Api::clEnqueueReadImage || api == Api::clEnqueueMapBuffer ||
         api == Api::clEnqueueMapImage || api == Api::clEnqueueSVMMap;
}

// Where the arguments that most enqueues share stand in one of them; -1 if absent.
struct Places {
  int8_t blocking = -1, wait_count = -1, waits = -1, event = -1;
  int8_t source = -1, target = -1;  // Pointers that may be into the host's memory.
};

constexpr auto kPlaces = [] {
  std::array<Places, kOpenClLimit> all{};
  all.fill({});  // Without this, GCC 16.2 gives members 0 in place of their defaults.
  for (size_t id = 0; id < all.size(); ++id) {
    const ApiInfo info = MakeApiInfo(static_cast<Api>(id));
    for (int8_t i = 0; info.role == Role::kEnqueue && !info.Parameter(i).empty(); ++i) {
      const std::string_view name = info.Parameter(i);
      if (name.starts_with("blocking")) all[id].blocking = i;
      if (name == "num_events") all[id].wait_count = i;
      if (name == "wait_list" || name == "event_list") all[id].waits = i;
      if (name == "event") all[id].event = i;
      if (name == "ptr" || name == "src_ptr") all[id].source = i;
      if (name == "dst_ptr") all[id].target = i;
    }
  }
  return all;
}();
static_assert(kPlaces[static_cast<size_t>(Api::clEnqueueFillBuffer)].blocking == -1);

// A command buffer runs on the queue that it was recorded for unless the call names another.
Handle QueueOfCommandBuffer(const Arguments& arguments) {
  const auto* named = FromWord<const cl_command_queue*>(arguments["queues"]);
  if (named && arguments["num_queues"] != 0) return ToHandle(named[0]);
  return ToHandle(RecordedQueue(FromWord<void*>(arguments["command_buffer"])));
}

// A fill colour has four numbers, but only one for a depth image.
void PackCommandValues(const Driver& driver, const Arguments& arguments,
                       Packer<rec::Value>& values) {
  if (arguments.api != Api::clEnqueueFillImage || arguments["fill_color"] == 0 ||
      driver.Query<Api::clGetImageInfo, cl_image_format>(FromWord<cl_mem>(arguments["image"]),
                                                         CL_IMAGE_FORMAT)
              .image_channel_order != CL_DEPTH) {
    return PackValues(arguments, values);
  }
  cl_float color[4] = {};
  std::memcpy(color, FromWord<const void*>(arguments["fill_color"]), sizeof *color);
  std::vector words(arguments.words, arguments.words + arguments.shapes.size() + 1);
  words[InfoOf(arguments.api).IndexOf("fill_color")] = ToHandle(color);
  PackValues({arguments.api, arguments.shapes, words.data()}, values);
}

}  // namespace

Submission::Submission(Invocation& call, const Arguments& arguments) : call_(call) {
  const Places& places = kPlaces[static_cast<size_t>(arguments.api)];
  const auto word = [&](int place) { return place < 0 ? 0 : arguments.words[place]; };
  rec::Enqueue record{.api = arguments.api,
                      .queue = arguments.api == Api::clEnqueueCommandBufferKHR
                                   ? QueueOfCommandBuffer(arguments)
                                   : arguments.words[0],
                      .blocking = word(places.blocking) != 0};
  Packer<rec::Access> accesses;
  Packer<rec::Value> values;
  DescribeCommand(call.driver, arguments, record, accesses);
  PackCommandValues(call.driver, arguments, values);
  record.accesses = accesses;
  record.values = values;
  // clEnqueueMarker fails without an event, and must do so under us too.
  auto* event = FromWord<cl_event*>(word(places.event));
  record.unfollowed = places.event < 0 || (arguments.api == Api::clEnqueueMarker && !event);
  Begin(record, 0, word(places.wait_count), FromWord<void*>(word(places.waits)), event, &arguments);

  if (!record.blocking) {
    for (const auto address : {word(places.source), word(places.target)})
      WatchIfOnStack(address, command_.id);
    return;
  }
  blocking_.emplace(call.session());
  if (follower_) follower_->NoteFlush();
  if (follower_ && !follower_->out_of_order() && ReturnProvesCompletion(arguments.api)) {
    covers_ = follower_->mark();
  }
}

Submission::Submission(Invocation& call, rec::Enqueue& record, uint32_t work, cl_uint wait_count,
                       const cl_event* waits, cl_event* event)
    : call_(call) {
  Begin(record, work, wait_count, waits, event);
}

void Submission::Begin(rec::Enqueue& record, uint32_t work, uint64_t wait_count, const void* waits,
                       cl_event* event, const Arguments* arguments) {
  Session& session = call_.session();
  NoteEnqueuingThread();
  follower_ = FindFollower(session, FromWord<cl_command_queue>(record.queue));
  using Timing = Follower::Timing;
  const Timing timing = follower_ ? follower_->timing() : Timing::kNone;
  const rec::Settings& settings = session.settings();
  const bool samples = follower_ && settings.mode == rec::Mode::kSampled && !settings.flush_each;
  const bool worth =
      (samples || timing == Timing::kShare) && follower_->picker().IsWorthTiming(work);
  if (!follower_) {
    record.unfollowed = true;
  } else if (samples && work != 0 && !follower_->out_of_order()) {
    record.unfollowed = !follower_->picker().ShouldFollow(work, worth || event || wait_count != 0);
  }
  switched_profiling_ = timing == Timing::kShare && worth && !record.unfollowed;
  Packer<Handle> wait_list;
  if (wait_count != 0) PackHandles(wait_count, waits, wait_list);
  record.waits = wait_list;
  if (Contents* contents = Contents::Of(call_)) {
    ticket_ = contents->BeforeCommand(record, arguments, follower_ && !follower_->out_of_order());
  }
  record.stack = call_.stack = CaptureStack();
  command_ = {.id = session.NextId(RecordType::kEnqueue),
              .kernel = FromWord<cl_kernel>(record.kernel),
              .stack = record.stack,
              .work = work,
              .api = record.api,
              .timed = timing == Timing::kAll || switched_profiling_};
  event_ = event || record.unfollowed ? event : &command_.event;
  call_.Begin(record, command_.id);
  if (switched_profiling_) follower_->SwitchProfiling(true);
  if (Guard* guard = Guard::Of(call_); guard && follower_ && follower_->traits().enqueue_locks)
      [[unlikely]] {
    guard->brakes().BeforeEnqueue(
        call_.driver, record, !follower_->out_of_order(),
        {static_cast<const cl_event*>(waits), waits ? static_cast<size_t>(wait_count) : 0});
  }
}

void Submission::Finish(cl_int error, void* mapped) {
  if (switched_profiling_) follower_->SwitchProfiling(false);
  const bool programs_event = error == CL_SUCCESS && event_ && event_ != &command_.event;
  if (programs_event) command_.event = *event_;
  const bool flushes = blocking_ || call_.session().settings().flush_each;
  // Inside the call, since some drivers do the work in a flush.
  if (flushes && !blocking_ && follower_ && error == CL_SUCCESS) follower_->Flush();
  call_.End({error, programs_event ? ToHandle(command_.event) : 0,
             static_cast<int64_t>(ToHandle(mapped))});
  if (ticket_) [[unlikely]] {
    Contents::AfterCommand(call_.driver, *ticket_, error, command_.id, command_.event, mapped);
  }
  if (!follower_) return;
  if (error != CL_SUCCESS) {
    // Earlier commands may have failed, and their events say which.
    if (blocking_) follower_->CollectEnded();
    return;
  }
  if (!command_.event) return follower_->Skip(command_.id);
  if (programs_event) call_.driver.Call<Api::clRetainEvent>(command_.event);
  follower_->Follow(command_);
  if (flushes) follower_->NoteFlush();
  if (covers_ && follower_->traits().reads == DriverTraits::Reads::kEndEvents) {
    follower_->CollectUpTo(*covers_);
  } else if (blocking_) {
    follower_->CollectEnded();
  }
  if (blocking_ && ticket_)
    Contents::AfterBlockingCommand(
        call_.driver, *ticket_,
        covers_ && follower_->traits().reads != DriverTraits::Reads::kAwaitBuffer);
}

cl_int Launch(Invocation& call, decltype(&clEnqueueNDRangeKernel) real, cl_command_queue queue,
              cl_kernel kernel, cl_uint dimensions, const size_t* offset, const size_t* global,
              const size_t* local, cl_uint wait_count, const cl_event* waits, cl_event* event) {
  constexpr cl_uint kMaxDimensions = 3;
  char storage[3][kMaxDimensions * kMaxVarintSize];
  uint64_t work = ToHandle(kernel);
  const auto pack = [&](const size_t* sizes, char* out) -> Packed<uint64_t> {
    char* end = out;
    for (cl_uint i = 0; sizes && dimensions <= kMaxDimensions && i < dimensions; ++i) {
      end = PutVarint(end, sizes[i]);
      work = work * 31 + sizes[i];
    }
    return {{out, static_cast<size_t>(end - out)}};
  };
  rec::Enqueue record{.api = Api::clEnqueueNDRangeKernel,
                      .queue = ToHandle(queue),
                      .kind = rec::CommandKind::kKernel,
                      .kernel = ToHandle(kernel),
                      .global = pack(global, storage[0]),
                      .local = pack(local, storage[1]),
                      .offset = pack(offset, storage[2])};
  constexpr uint64_t kMix = 0x9e3779b97f4a7c15;
  Submission submission(call, record, LaunchPicker::WorkOf(work * kMix + KernelGeneration(kernel)),
                        wait_count, waits, event);
  const auto enqueue = [&](cl_kernel which) {
    return call.Forward(real, queue, which, dimensions, offset, global, local, wait_count, waits,
                        submission.event());
  };
  Guard* const guard = Guard::Of(call);
  const cl_int error =
      guard ? guard->Launch(call.driver, queue, kernel, submission.id(), enqueue) : enqueue(kernel);
  if (error != CL_SUCCESS) [[unlikely]] {
    ExplainLaunch(call, error, queue, kernel);
  }
  submission.Finish(error);
  return error;
}

}  // namespace clwatch::shim::opencl
