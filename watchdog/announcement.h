#pragma once

#include <string>

#include "analysis/findings/finding.h"

namespace clwatch {

// The payload of a rec::Announcement.
std::string EncodeAnnouncement(const Finding& finding);

}  // namespace clwatch
