// What the watchdogs of a job put in their meeting place, and how they use it.
//
//   hosts/ID       each watchdog's latest HostMessage
//   merge/merger   the claim of the one that merges
//   merge/inquiry  its Inquiry, which all others poll
//   merge/verdicts what its last inquiry gave
//
// While the job runs, a watchdog only says which ranks it has. One that sees a stall claims
// merge/merger and asks. Every watchdog answers with a snapshot of its ranks. The merger publishes
// the verdict, and asks again for as long as the stall lasts. If it dies its keys expire, and the
// next watchdog that sees the stall takes over.
//
// All of this is untrusted when it is read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/schema/job.h"
#include "watchdog/meeting/store.h"

namespace clwatch::exchange {

inline constexpr const char* kHostsGroup = "hosts";
inline StoreKey MergerKey() { return {"merge", "merger"}; }
inline StoreKey InquiryKey() { return {"merge", "inquiry"}; }
inline StoreKey VerdictsKey() { return {"merge", "verdicts"}; }

// Of the merger's claim and inquiry, which it renews every second.
inline constexpr Nanos kLease = 3 * kSecond;
// Of what must outlast the longest stall: which ranks a silent host had, or how they ended.
inline constexpr Nanos kLongLifetime = 24 * 3600 * kSecond;

struct HostMessage {
  std::string_view host;
  uint64_t inquiry = 0;    // The one that it answers; 0 if it only says which ranks it has.
  bool finished = false;   // The watchdog has ended.
  bool unsettled = false;  // It is still reading or looking, and should be asked again.
  Nanos taken = 0;
  uint64_t raw_size = 0;   // Of `ranks` if they are compressed, or else 0.
  std::string_view ranks;  // A Packed list of encoded rec::RankSnapshot.
  CLWATCH_FIELDS(host, inquiry, finished, unsettled, taken, raw_size, ranks)
};

// Compresses `message.ranks`.
std::string EncodeHostMessage(HostMessage message);
// The bytes of its list of ranks. Nothing if they are damaged, or larger than `limit` or 8 MiB.
std::optional<std::string> RanksIn(const HostMessage& message, size_t limit);

struct Inquiry {
  uint64_t id = 0;
  uint64_t look = 0;  // When this changes, the stacks of the ranks that do not wait are wanted.
  bool for_note = false;
  Packed<std::string_view> kernels;  // See job::CaptureOptions.
  uint64_t concluded = 0;            // The inquiry that merge/verdicts is of.
  CLWATCH_FIELDS(id, look, for_note, kernels, concluded)
};

struct Verdicts {
  // See job::Recipient.
  struct Addressee {
    uint64_t watchdog = 0;  // The hash of its id.
    Packed<uint32_t> ranks, covered, culprit;
    CLWATCH_FIELDS(watchdog, ranks, covered, culprit)
  };
  struct Job {
    std::string_view verdict;  // An encoded rec::JobVerdict.
    uint64_t identity = 0;     // Equal for verdicts that differ only in their figures.
    uint64_t announcer = 0;
    Packed<Addressee> addressees;
    CLWATCH_FIELDS(verdict, identity, announcer, addressees)
  };
  uint64_t inquiry = 0;
  Packed<Job> jobs;  // Those that have more than one watchdog.
  CLWATCH_FIELDS(inquiry, jobs)
};

}  // namespace clwatch::exchange
