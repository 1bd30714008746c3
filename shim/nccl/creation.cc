// The calls that make communicators. Each rank works out the same key without asking the others.
#include <algorithm>

#include "base/hash.h"
#include "shim/nccl/invocation.h"

namespace clwatch::shim::nccl {
namespace {

constexpr int64_t kNoColor = -1;
// More than any host has; the library refuses such a call, and we must not be slow about it.
constexpr int64_t kMaxDevices = 1024;

}  // namespace

int Invocation::Create() {
  Begin();
  Batch own;
  Batch& batch = open_group ? *open_group : own;
  if (api_ == Api::ncclCommSplit) {
    Split(batch);
  } else if (api_ == Api::ncclCommShrink) {
    Shrink(batch);
  } else if (api_ == Api::ncclCommInitAll) {
    JoinAll(batch);
  } else {
    JoinById(batch);
  }
  const int result = Forward();
  void** const slot = Pointer<void*>("new_comm");
  const bool made = result == nccl::kSuccess && slot && !open_group;
  // A split that goes on in the background says "success", and leaves its result for later.
  const int outcome = made && !*slot && !own.creations.empty() ? nccl::kInProgress : result;
  End(outcome, made ? ToHandle(*slot) : 0);
  own.End(library_, outcome);
  return result;
}

void Invocation::Join(Batch& batch, void** slot, const rec::Communicator& identity) {
  const CommunicatorRef communicator = communicators_.Make(library_, identity);
  call_.Write(rec::Collective{.communicator = communicator->id,
                              .sequence = 1,
                              .count = identity.size,
                              .grouped = open_group != nullptr});
  batch.creations.emplace_back(slot, communicator);
}

void Invocation::JoinById(Batch& batch) {
  const int64_t rank = Number("rank"), size = Number("nranks");
  void** const slot = Pointer<void*>("new_comm");
  if (!slot || rank < 0 || rank >= size) return;
  auto id_hash = static_cast<uint64_t>(Number("id"));
  if (api_ == Api::ncclCommInitRankScalable) {
    const auto* ids = Pointer<const UniqueId>("ids");
    if (!ids || Number("id_count") < 1) return;
    id_hash = Hash({ids->bytes, sizeof ids->bytes});
  }
  Join(batch, slot,
       {communicators_.KeyFor(id_hash, rank), static_cast<uint32_t>(rank),
        static_cast<uint32_t>(size)});
}

void Invocation::JoinAll(Batch& batch) {
  const int64_t size = Number("nranks");
  void** const slots = Pointer<void*>("new_comms");
  if (!slots || size > kMaxDevices) return;
  const uint64_t key = communicators_.PrivateKey();
  for (uint32_t rank = 0; rank < size; ++rank) {
    Join(batch, slots + rank, {key, rank, static_cast<uint32_t>(size)});
  }
}

// Every rank of the parent takes part in each split, so they all count splits alike.
void Invocation::Split(Batch& batch) {
  const CommunicatorRef parent = communicators_.Use(library_, Pointer("comm"));
  void** const slot = Pointer<void*>("new_comm");
  if (!parent || !slot) return;
  call_.Write(rec::Collective{
      .communicator = parent->id, .sequence = ++parent->splits, .grouped = open_group != nullptr});
  // If the split goes on in the background, the answer that it is over must be recorded.
  parent->state = nccl::kInProgress;
  const int64_t color = Number("color");
  if (color == kNoColor) return;
  const uint64_t key =
      DeriveKey({parent->identity.key, parent->splits, static_cast<uint64_t>(color)});
  batch.creations.emplace_back(slot,
                               communicators_.Make(library_, {.key = key, .parent = parent->id}));
}

// The excluded ranks take no part, and the others close up. The parent may have failed, so it is
// asked nothing.
void Invocation::Shrink(Batch& batch) {
  const CommunicatorRef parent = communicators_.Find(Pointer("comm"));
  void** const slot = Pointer<void*>("new_comm");
  const int* const list = Pointer<const int>("excluded");
  const int64_t count = Number("excluded_count");
  if (!parent || !slot || !list || count < 0 || count >= parent->identity.size) return;

  std::vector<int> excluded(list, list + count);
  std::ranges::sort(excluded);
  rec::Communicator identity = parent->identity;
  for (const int rank : excluded) {
    identity.key = DeriveKey({identity.key, static_cast<uint64_t>(rank)});
    if (rank < static_cast<int>(parent->identity.rank)) --identity.rank;
    --identity.size;
  }
  identity.key = communicators_.KeyFor(identity.key, identity.rank);
  identity.parent = parent->id;
  Join(batch, slot, identity);
}

}  // namespace clwatch::shim::nccl
