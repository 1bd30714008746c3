#include "analysis/apis/dialect.h"
#include "analysis/mailbox/replies.h"

namespace clwatch {

Dialect MailboxDialect() {
  return {
      .results = {{0, "ok"},
                  {mailbox::kNoMemory, "ENOMEM", ResultClass::kNoMemory},
                  {mailbox::kParseError, "parse error"},
                  {mailbox::kUnanswered, "not answered"},
                  {mailbox::kFailed, "failed"}},
      .other_results_are_errno = true,
      .terms =
          {{"api", "mailbox"},
           {"idle", "no mailbox call is unfinished"},
           {"nothing_in_flight",
            "nothing: no mailbox call is unfinished, so a hang would be in the host's own code"},
           {"release_memory", "mailboxRelease"}},
      .advice =
          {{FindingKind::kKernelHang,
            "check that every QPU's program ends and signals the host; another program's job may "
            "also hold the firmware up: see dmesg"},
           {FindingKind::kEarlyReturn,
            "treat its results as stale: a reply of 0 does not prove that a job ran to its end, so "
            "have each QPU write a mark last, and check the marks"},
           {FindingKind::kDeviceLost,
            "check the addresses that the job's QPUs write to: nothing confines them"}},
      .describe_reply = mailbox::DescribeReply};
}

}  // namespace clwatch
