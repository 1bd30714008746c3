// From a program's source to its twin: preprocess, parse, study the loops, and edit the text.
#pragma once

#include "instrument/preprocess.h"

namespace clwatch::instrument {

// An encoded twin::Reply: a twin, or a refusal.
std::string Rewrite(const twin::Request& request, const Probe& probe);

}  // namespace clwatch::instrument
