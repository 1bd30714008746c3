// Makes a finding again from the words in which a watchdog has put it.
#pragma once

#include <functional>
#include <optional>

#include "analysis/findings/finding.h"
#include "trace/schema/announcement.h"

namespace clwatch {

// `stack_of` gives a stack by its id, unless the announcement brings its own. Nothing if its kind
// is unknown.
std::optional<Finding> Recall(const rec::Announcement& said,
                              const std::function<StackRef(StackId)>& stack_of = nullptr);

// The id of the phrase that the statement is, or that it was before it was recalled.
std::string_view OriginalPhraseOf(const Statement& statement);

}  // namespace clwatch
