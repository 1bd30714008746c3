// The communicators and streams of one session.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "shim/nccl/library.h"
#include "shim/streams/stream.h"
#include "trace/schema/collective.h"

namespace clwatch::shim::collective {

// The library lets one thread at a time use a communicator, though any may ask for its state or
// abort it. So only what those touch is guarded.
struct Communicator {
  uint64_t id = 0;
  rec::Communicator identity;  // Its size is 0 until that is known.
  bool described = false;      // Its record is written.
  bool in_use = false;         // The follower is configured.
  int device = -1;
  uint64_t collectives = 0, splits = 0;
  std::unordered_map<int32_t, uint64_t> sent, received;  // By peer.
  Follower follower;

  // What ncclCommGetAsyncError last said, and when we recorded that.
  std::atomic<int> state = nccl::kSuccess;
  std::atomic<Nanos> state_written = 0;
};
using CommunicatorRef = std::shared_ptr<Communicator>;

class Communicators final : public Observed {
 public:
  // Those of the calling thread's session.
  static Communicators& Current();

  // One that is being created, with a record if its size is known.
  CommunicatorRef Make(const Library& library, const rec::Communicator& identity);
  // The library puts its handle into `slot`, by now or later from a thread of its own.
  void Bind(void* handle, const CommunicatorRef& communicator);
  void BindLater(void** slot, const CommunicatorRef& communicator);

  // Null if we have not seen it made.
  CommunicatorRef Find(void* handle);
  // For a call that needs the communicator to be ready, so that it can be asked about itself.
  // Null only for a null handle.
  CommunicatorRef Use(const Library& library, void* handle);
  void Forget(void* handle);

  // The key for a communicator with this unique id. NCCL_COMM_ID makes all ids equal, so each use
  // of one gets another key.
  uint64_t KeyFor(uint64_t id_hash, uint32_t rank);
  // A key that no other process has.
  uint64_t PrivateKey();

  // The stream's queue, which is defined at its first use. Each device has its own default stream.
  Handle QueueOf(Runtime::Stream stream, int device);

  Sight Look(Nanos now) override;

 private:
  explicit Communicators(Session& session) : session_(session) {}
  void ReadSlots();

  Session& session_;
  std::atomic<bool> observed_ = false;

  std::mutex mutex_;  // Never held in a library or driver.
  std::unordered_map<void*, CommunicatorRef> by_handle_;
  std::vector<std::pair<void**, CommunicatorRef>> unbound_;
  std::vector<CommunicatorRef> followed_;
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> uses_of_id_;
  std::map<std::pair<Runtime::Stream, int>, char>
      queues_;  // A queue's handle is its entry's address.
};

// A key made of other numbers.
uint64_t DeriveKey(std::initializer_list<uint64_t> parts);

}  // namespace clwatch::shim::collective
