// Writes the twin's source, and the map that gives its reports their meaning.
#pragma once

#include "instrument/guards.h"

namespace clwatch::instrument {

// An encoded twin::Reply.
std::string WriteTwin(const Expanded& source, const Plans& plans, const Syntax& syntax,
                      const std::string& options);

}  // namespace clwatch::instrument
