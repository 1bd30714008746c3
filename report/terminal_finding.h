// A finding as text: the verdict first, then only the evidence for it.
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/opencl_c/kernel_source.h"
#include "report/page.h"
#include "report/symbolizer.h"

namespace clwatch {

void WriteHeadline(const Finding& finding, Page& page);

// The headline and the call site alone.
void WriteBrief(const Finding& finding, Symbolizer& symbolizer, Page& page);

// `whose` names its process, or all the processes that have the same finding.
void WriteFinding(const Finding& finding, const std::string& whose, Symbolizer& symbolizer,
                  Page& page);

// Whether the finding asks why its kernel did not end, so that the source and history matter.
bool SuspectsKernel(const Finding& finding);

// How the arguments of its kernel compare with those of its last good launch; empty without one.
std::string DescribeChanges(const Finding& finding);

// Guesses from the source of the kernel that the finding suspects.
std::vector<SourceHint> SourceHintsOf(const Finding& finding);

}  // namespace clwatch
