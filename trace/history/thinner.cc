#include "trace/history/thinner.h"

#include <algorithm>
#include <set>
#include <utility>

#include "trace/schema/collective.h"
#include "trace/schema/tensors.h"

namespace clwatch {
namespace {

constexpr size_t kManyThreads = 1024, kMaxDetails = 65536;

Api ApiOf(const KeptRecord& call) { return Decode<Api>(call.payload); }

template <typename T>
void WriteOne(const Thinner::Write& write, const T& fields, Nanos time) {
  write({T::kType, 0, time, 0, Encode(fields)});
}

}  // namespace

Thinner::Thread& Thinner::ThreadOf(uint32_t id) {
  if (last_thread_ != nullptr && last_thread_id_ == id) return *last_thread_;
  if (threads_.size() % kManyThreads == kManyThreads - 1 && !threads_.contains(id))
    std::erase_if(threads_, [](const auto& entry) { return entry.second.open.empty(); });
  last_thread_id_ = id;
  return *(last_thread_ = &threads_[id]);
}

void Thinner::Add(const Record& record) {
  ++order_;
  time_ = std::max(time_, record.time);
  switch (record.type) {
    case RecordType::kCall:
    case RecordType::kSetArg:
    case RecordType::kEnqueue:
      calls_.Open(Decode<Api>(record.payload));
      [[fallthrough]];
    case RecordType::kCallbackBegin:
      return ThreadOf(record.thread).open.push_back(Keep(record));
    case RecordType::kReturn:
    case RecordType::kCallbackEnd:
      return CloseCall(record);
    case RecordType::kDone:
      return Finish(record);
    case RecordType::kStatus:
      return commands_.SetStatus(Keep(record));
    case RecordType::kName:
      return objects_.SetName(Keep(record));
    case RecordType::kTensor:
      return objects_.AddTensor(Keep(record));
    case RecordType::kTensorFreed:
      return objects_.FreeTensor(record.As<rec::TensorFreed>().address, record.time);
    case RecordType::kThinned:
    case RecordType::kCommandTotals:
    case RecordType::kTrend:
    case RecordType::kSiteChanges:
    case RecordType::kDropped:
      return Restore(record);
    case RecordType::kCollective:
      AddPosition(record);
      return AddDetail(record);
    default:
      return ProcessFacts::Keeps(record.type) ? AddFact(record) : AddDetail(record);
  }
}

void Thinner::AddFact(const Record& record) {
  if (record.type == RecordType::kProcess) {
    main_thread_ = record.As<rec::Process>().pid;
    last_progress_ = time_;
  }
  if (record.type == RecordType::kDevice && (record.As<rec::Device>().type & rec::Device::kCpu))
    commands_.ExpectCompiling();
  if (record.type == RecordType::kLoss) {
    // The ends of open calls and commands may be among the lost records.
    for (auto& [id, thread] : threads_) thread.open.clear();
    last_progress_ = last_loss_ = time_;
    site_changes_.GiveUp();
  }
  facts_.Add(Keep(record));
}

void Thinner::AddPosition(Record record) {
  if (record.thread != 0) {
    const std::vector<KeptRef>& open = ThreadOf(record.thread).open;
    if (record.As<rec::Collective>().sequence == 0 || open.empty()) return;
    record.id = static_cast<uint64_t>(ApiOf(*open.back()));
    record.thread = 0;
  }
  facts_.AddPosition(Keep(record));
  ++order_;
}

// A definition, or something else that stands in a call.
void Thinner::AddDetail(const Record& record) {
  const std::vector<KeptRef>& open = ThreadOf(record.thread).open;
  if (!DefinesObject(record.type)) {
    if (!open.empty() && open.back()->needs.size() < kMaxDetails)
      open.back()->needs.push_back(Keep(record));
    return;
  }
  // An enqueue that was kept for the sake of an object would never get its Done.
  const bool in_call = !open.empty() && open.back()->type == RecordType::kCall;
  objects_.Define(Keep(record), in_call ? &open.back() : nullptr);
  if (!in_base_ || record.type != RecordType::kKernel) return;
  if (const LiveObjects::Object* kernel = objects_.Find(Decode<Handle>(record.payload)))
    kernels_in_base_[record.id] = kernel->code;
}

void Thinner::CloseCall(const Record& record) {
  Thread& thread = ThreadOf(record.thread);
  if (thread.open.empty()) return;
  const KeptRef call = std::move(thread.open.back());
  thread.open.pop_back();
  thread.waited = 0;
  if (record.type != RecordType::kReturn || !OpensCall(call->type)) {
    last_progress_ = time_;
    return;
  }
  call->return_order = order_;
  call->return_time = record.time;
  if (call->result != record.payload) call->result = record.payload;
  const auto result = record.As<rec::Return>();
  const Api api = ApiOf(*call);
  const Nanos duration = record.time - call->time;
  calls_.Close(api, duration, result.result != 0);
  if (result.result != 0) return;

  if (call->type == RecordType::kSetArg) return objects_.SetArgument(call, result);
  if (call->type == RecordType::kEnqueue) {
    const auto enqueue = Decode<rec::Enqueue>(call->payload);
    if (enqueue.blocking) thread.waited = duration;
    if (call->thread == main_thread_) site_changes_.Enqueue(enqueue.stack);
    commands_.Add(call, enqueue, result.handle);
    if (totals_.NeedsShrinking()) Shrink();
    return;
  }
  const Role role = InfoOf(api).role;
  if (role == Role::kFinish || role == Role::kWaitEvents) thread.waited = duration;
  if (role == Role::kSetUserEvent || role == Role::kFlush) last_progress_ = time_;
  objects_.Apply(call);
}

void Thinner::Finish(const Record& done) {
  last_progress_ = time_;
  Trends::Level& completed = trends_.Of(rec::Trend::Of::kCommands);
  completed.Raise(commands_.Finish(done, std::exchange(ThreadOf(done.thread).waited, 0)));
  completed.Plot(time_);
}

void Thinner::Restore(const Record& record) {
  switch (record.type) {
    case RecordType::kThinned:
      in_base_ = true;
      return site_changes_.GiveUp();
    case RecordType::kCommandTotals: {
      const auto stored = record.As<rec::CommandTotals>();
      const auto kernel = kernels_in_base_.find(stored.kernel);
      return totals_.Add(stored, kernel == kernels_in_base_.end() ? nullptr : &kernel->second);
    }
    case RecordType::kTrend:
      return trends_.Restore(record.As<rec::Trend>());
    case RecordType::kSiteChanges:
      return site_changes_.Restore(record.As<rec::SiteChanges>());
    default: {
      const auto dropped = record.As<rec::Dropped>();
      calls_.Add(dropped);
      commands_.RestoreProgress(dropped.progress);
      last_progress_ = in_base_ ? dropped.last_progress : time_;
      if (!std::exchange(in_base_, false)) site_changes_.GiveUp();
      kernels_in_base_.clear();
    }
  }
}

void Thinner::Shrink() {
  std::set<std::pair<RecordType, uint64_t>> alive;
  for (const auto& [handle, object] : objects_.objects()) {
    if (object.type == RecordType::kKernel || object.type == RecordType::kQueue)
      alive.emplace(object.type, object.id);
  }
  totals_.Shrink([&](RecordType type, uint64_t id) { return alive.contains({type, id}); });
  commands_.ForgetQueues([&](uint64_t id) {
    return id == 0 || alive.contains({RecordType::kQueue, id});
  });
}

std::map<uint64_t, Record> Thinner::Kept(std::vector<const KeptRecord*>& all) {
  if (last_loss_ != 0) commands_.ForgetLost(last_loss_, time_);
  Shrink();
  std::map<uint64_t, Record> kept;
  const auto visit = [&](const KeptRef& record) {
    if (!record || !kept.emplace(record->order, record->View()).second) return;
    if (record->return_order != 0) kept.emplace(record->return_order, record->ViewOfReturn());
    all.push_back(record.get());
  };
  facts_.ForEach(visit);
  objects_.ForEachRecord(visit);
  commands_.ForEachRecord(visit);
  totals_.ForEachDefinition(visit);
  for (const auto& [id, thread] : threads_) std::ranges::for_each(thread.open, visit);
  // The list grows while it is walked.
  for (size_t i = 0; i < all.size(); ++i) std::ranges::for_each(all[i]->needs, visit);
  return kept;
}

void Thinner::EmitTotals(const CallTally& calls, const Write& write) const {
  const auto write_one = [&](const auto& fields) { WriteOne(write, fields, time_); };
  totals_.Emit(write_one);
  trends_.Emit(write_one);
  site_changes_.Emit(write_one);
  Packer<rec::CallCount> counts;
  Packer<rec::Dropped::CallTimes> times;
  Packer<rec::Dropped::QueueProgress> progress;
  calls.Emit(counts, times);
  commands_.EmitProgress(progress);
  write_one(rec::Dropped{counts, times, progress, last_progress_});
}

void Thinner::Emit(const Write& write) {
  std::vector<const KeptRecord*> all;
  bool marked = false;
  for (const auto& [order, record] : Kept(all)) {
    if (record.type != RecordType::kProcess && !std::exchange(marked, true))
      WriteOne(write, rec::Thinned{}, record.time);
    write(record);
  }
  if (!marked) WriteOne(write, rec::Thinned{}, time_);
  CallTally left_out = calls_;
  for (const KeptRecord* record : all) {
    if (OpensCall(record->type)) left_out.Subtract(*record);
  }
  EmitTotals(left_out, write);
}

void Thinner::EmitSkip(Nanos seen, const Write& write) {
  std::vector<const KeptRecord*> all;
  std::map<uint64_t, Record> kept = Kept(all);
  Packer<rec::Skip::Object> objects;
  Packer<uint64_t> commands;
  Packer<Handle> tensors;
  Packer<uint32_t> threads;
  for (const auto& [id, thread] : threads_) {
    if (thread.open.empty() || thread.open.front()->time > seen) continue;
    threads.Add(id);
    for (const KeptRef& call : thread.open) {
      if (call->type == RecordType::kEnqueue && call->time <= seen) commands.Add(call->id);
    }
  }
  for (const KeptRecord* record : all) {
    if (record->time > seen) continue;
    if (DefinesObject(record->type)) objects.Add({record->type, record->id});
    // The reader gives up the call that it last saw open, so this would close another.
    kept.erase(record->return_order);
    kept.erase(record->order);
  }
  commands_.ForEach([&](const KeptRecord& call) {
    if (call.time <= seen) commands.Add(call.id);
  });
  objects_.ForEachTensor([&](Handle address, const KeptRecord& made) {
    if (made.time <= seen) tensors.Add(address);
  });
  WriteOne(write, rec::Skip{objects, commands, tensors, threads}, seen);
  for (const auto& [order, record] : kept) write(record);
  EmitTotals(calls_, write);
}

}  // namespace clwatch
