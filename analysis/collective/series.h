// Which series a call belongs to, and what it asks of the other ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "analysis/collective/job.h"

namespace clwatch::collective {

// Null for a message whose peer is no rank.
std::optional<Series> SeriesOf(Api api, const Member& member, int32_t peer);
uint32_t ParticipantOf(Api api, const Member& member, const Series& series);

// The operation, count, type, reduction and root. It is equal for the calls of a sound round.
using Request = std::tuple<Api, uint64_t, int32_t, int32_t, int32_t>;
Request RequestOf(const Operation& operation);

// Adds the call to Member::digest or Member::balance. With `times` of -1, takes it out again.
void AddToDigest(const Operation& operation, int times);

}  // namespace clwatch::collective
