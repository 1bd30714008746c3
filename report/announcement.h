// Puts a finding into words that can be stored, or sent to another host. analysis/findings/recall.h
// makes a finding of them again.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/job/merge.h"
#include "analysis/job/stack_table.h"
#include "report/symbolizer.h"

namespace clwatch {

// An encoded rec::Announcement for the notes of the finding's process, whose stacks it refers to.
std::string EncodeAnnouncement(const Finding& finding, uint32_t watchdog_pid);

// One that brings its own stacks.
std::string EncodeForOtherHosts(const Finding& finding, const job::NameFrames& name_frames);

// An encoded rec::JobVerdict, without what each watchdog adds.
std::string EncodeVerdict(const job::MergedJob& merged, uint64_t revision,
                          std::string_view announcer);

// The frame that the user should open, and its callers.
std::vector<NamedLine> NameFrames(const StackRef& stack, Symbolizer& symbolizer);

}  // namespace clwatch
