// A place in device code, as text and as JSON. Pass it through KernelFiles::Locate first.
#pragma once

#include "analysis/findings/inside.h"
#include "report/json.h"
#include "report/page.h"

namespace clwatch {

// "geom.h:10", or "line 10 of its source"
std::string PlaceName(const CodePlace& place);

// "1 of 4,096 work-items (id 77) spins in wrap at geom.h:10, called from advance at md.cl:188".
// `launch` may be null.
std::string DescribeInside(const Inside& inside, const CommandSnapshot* launch);

// "x = 1e13, box = 10", of its first work-item.
std::string ValuesOf(const Inside& inside);

// That sentence, and the line with its values.
void WriteInside(const Inside& inside, const CommandSnapshot* launch, Page& page);

Json PlaceJson(const CodePlace& place);
Json InsideJson(const Inside& inside);

}  // namespace clwatch
