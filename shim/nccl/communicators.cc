#include "shim/nccl/communicators.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "base/hash.h"
#include "shim/session.h"
#include "shim/thread_state.h"

namespace clwatch::shim::collective {
namespace {

constexpr size_t kMaxQueues = 1024;
constexpr size_t kMaxUnbound = 256;

// The program may have freed the slot since, so the kernel reads it for us.
void* ReadSlot(void** slot) {
  void* handle = nullptr;
  const iovec into{&handle, sizeof handle}, from{slot, sizeof handle};
  return process_vm_readv(getpid(), &into, 1, &from, 1, 0) == sizeof handle ? handle : nullptr;
}

int Ask(Library::Getter getter, void* handle) {
  int value = -1;
  return getter && getter(handle, &value) == nccl::kSuccess ? value : -1;
}

void Describe(Communicator& communicator) {
  if (communicator.described || communicator.identity.size == 0) return;
  communicator.described = true;
  Write(communicator.identity, communicator.id);
}

}  // namespace

uint64_t DeriveKey(std::initializer_list<uint64_t> parts) {
  return Hash(Packer<uint64_t>(parts).bytes());
}

Communicators& Communicators::Current() {
  // A forked child starts afresh, and leaves its parent's alone: their locks may be held.
  static constinit std::atomic<Communicators*> current = nullptr;
  Communicators* present = current;
  if (present && &present->session_ == this_thread.session) return *present;
  auto* fresh = new Communicators(*this_thread.session);
  if (current.compare_exchange_strong(present, fresh)) return *fresh;
  delete fresh;
  return *present;
}

CommunicatorRef Communicators::Make(const Library& library, const rec::Communicator& identity) {
  auto communicator = std::make_shared<Communicator>();
  communicator->id = session_.NextId(RecordType::kCommunicator);
  communicator->identity = identity;
  if (communicator->id == 1) WriteVersions(library);
  Describe(*communicator);
  return communicator;
}

void Communicators::Bind(void* handle, const CommunicatorRef& communicator) {
  const std::lock_guard lock(mutex_);
  by_handle_[handle] = communicator;
}

void Communicators::BindLater(void** slot, const CommunicatorRef& communicator) {
  const std::lock_guard lock(mutex_);
  std::erase_if(unbound_, [slot](const auto& entry) { return entry.first == slot; });
  if (unbound_.size() < kMaxUnbound) unbound_.emplace_back(slot, communicator);
}

void Communicators::ReadSlots() {
  std::erase_if(unbound_, [this](const auto& entry) {
    void* const handle = ReadSlot(entry.first);
    return handle && by_handle_.try_emplace(handle, entry.second).second;
  });
}

CommunicatorRef Communicators::Find(void* handle) {
  const std::lock_guard lock(mutex_);
  if (!unbound_.empty()) ReadSlots();
  const auto found = by_handle_.find(handle);
  return found == by_handle_.end() ? nullptr : found->second;
}

CommunicatorRef Communicators::Use(const Library& library, void* handle) {
  if (!handle) return nullptr;
  CommunicatorRef communicator = Find(handle);
  if (!communicator) {
    communicator = Make(library, {PrivateKey()});
    Bind(handle, communicator);
  }
  if (communicator->in_use) return communicator;
  communicator->in_use = true;

  if (!communicator->described) {
    const int rank = Ask(library.user_rank, handle), size = Ask(library.count, handle);
    if (rank >= 0 && size > rank) {
      communicator->identity.rank = rank;
      communicator->identity.size = size;
    }
    Describe(*communicator);
  }
  communicator->device = Ask(library.device, handle);
  communicator->follower.Configure(Runtime::Find(library.is_rccl), communicator->device,
                                   session_.settings().mode != rec::Mode::kUntimed);
  if (!observed_.exchange(true)) session_.observer().Add(*this);
  const std::lock_guard lock(mutex_);
  followed_.push_back(communicator);
  return communicator;
}

void Communicators::Forget(void* handle) {
  const std::lock_guard lock(mutex_);
  by_handle_.erase(handle);
}

uint64_t Communicators::KeyFor(uint64_t id_hash, uint32_t rank) {
  const std::lock_guard lock(mutex_);
  return DeriveKey({id_hash, uses_of_id_[{id_hash, rank}]++});
}

uint64_t Communicators::PrivateKey() { return KeyFor(Hash(session_.files().stem), 0); }

Handle Communicators::QueueOf(Runtime::Stream stream, int device) {
  const std::lock_guard lock(mutex_);
  if (queues_.size() >= kMaxQueues && !queues_.contains({stream, device})) stream = nullptr;
  const auto [entry, added] = queues_.try_emplace({stream, device});
  const Handle queue = ToHandle(&entry->second);
  if (added) Write(rec::Queue{queue}, session_.NextId(RecordType::kQueue));
  return queue;
}

Observed::Sight Communicators::Look(Nanos now) {
  std::vector<CommunicatorRef> followed;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(followed_, [](const auto& each) { return each->follower.released(); });
    followed = followed_;
  }
  Sight sight = Sight::kIdle;
  for (const CommunicatorRef& each : followed) sight = std::max(sight, each->follower.Look(now));
  return sight;
}

}  // namespace clwatch::shim::collective
