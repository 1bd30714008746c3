#include "analysis/collective/series.h"

#include <algorithm>

namespace clwatch::collective {
namespace {

bool Sends(Api api) { return api == Api::ncclSend || nccl::GivesSignal(api); }

// Digests are stored and compared between hosts, so this must never change.
constexpr uint64_t MixIn(uint64_t digest, uint64_t value) {
  digest = (digest ^ value) * 0x9e3779b97f4a7c15;
  return digest ^ (digest >> 29);
}

}  // namespace

std::optional<Series> SeriesOf(Api api, const Member& member, int32_t peer) {
  const bool signals = nccl::GivesSignal(api) || api == Api::ncclWaitSignal;
  if (api == Api::ncclSend || api == Api::ncclRecv || signals) {
    const auto other = static_cast<uint32_t>(peer);
    if (other >= member.communicator->size) return std::nullopt;
    return Series{Series::Kind::kMessages, Sends(api) ? member.rank : other,
                  Sends(api) ? other : member.rank, signals ? Api::ncclSignal : Api::kNone};
  }
  if (nccl::IsHostBarrier(api)) return Series{.kind = Series::Kind::kBarriers, .call = api};
  if (api == Api::ncclCommSplit) return Series{Series::Kind::kSplits};
  if (InfoOf(api).role == Role::kCreate) return Series{Series::Kind::kJoin};
  return Series{InfoOf(api).role == Role::kEnqueue ? Series::Kind::kCollectives
                                                   : Series::Kind::kLeave};
}

uint32_t ParticipantOf(Api api, const Member& member, const Series& series) {
  if (series.kind != Series::Kind::kMessages) return member.rank;
  return Sends(api) ? Series::kSender : Series::kReceiver;
}

Request RequestOf(const Operation& operation) {
  Api api = operation.api;
  if (api == Api::ncclBcast) api = Api::ncclBroadcast;
  if (api == Api::ncclAllToAll) api = Api::ncclAlltoAll;
  if (api == Api::ncclAllToAllv) api = Api::ncclAlltoAllv;
  // Any signal meets any wait.
  const rec::Collective detail =
      operation.series.call == Api::kNone ? operation.detail : rec::Collective{};
  // A send meets a receive, and there are several ways to join and to leave.
  const bool collective = operation.series.kind == Series::Kind::kCollectives;
  return Request(collective ? api : Api::kNone, detail.count, detail.type,
                 std::min(detail.op, nccl::kBuiltInOps), collective ? detail.peer : 0);
}

void AddToDigest(const Operation& operation, int times) {
  const Series& series = operation.series;
  const bool is_message = series.kind == Series::Kind::kMessages;
  // A rank may exit without leaving, and a signal needs no receiver.
  if (series.kind == Series::Kind::kLeave || (is_message && series.call != Api::kNone)) return;
  const auto [api, count, type, op, root] = RequestOf(operation);
  const auto pair = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
  uint64_t digest = MixIn(operation.detail.sequence, pair(series.from, series.to));
  digest = MixIn(digest, pair(static_cast<uint32_t>(series.kind), static_cast<uint32_t>(api)));
  digest = MixIn(MixIn(MixIn(digest, count), pair(type, op)), static_cast<uint32_t>(root));
  if (is_message && operation.participant == Series::kReceiver) times = -times;
  (is_message ? operation.member->balance : operation.member->digest) += digest * times;
}

}  // namespace clwatch::collective
