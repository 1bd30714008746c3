// A finding in words. The terminal, JSON, the page and stored announcements all lay out this one
// result. Its texts hold names from the watched program, unescaped.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/findings/inside.h"
#include "analysis/opencl_c/kernel_source.h"
#include "report/arguments.h"
#include "report/operators.h"
#include "report/symbolizer.h"

namespace clwatch {

struct FindingView {
  // Something that happened at a place in the program.
  struct Site {
    Statement what;
    std::string text;
    StackRef stack;
    std::vector<std::string> frames;  // The user's own, and then its callers. May be empty.
  };
  struct Row {
    Statement what;
    std::string label, text;
    bool aside = false;  // It does not bear on the cause, so only JSON has it.
  };
  struct Hint {
    uint32_t line = 0;  // In the recorded source.
    std::string label, text;
    CodePlace place;
    std::string quote;  // "atomic.h:15: if (seen == old) break;"
  };
  struct Candidate {
    CommandRef command;
    std::string name;     // "#12 sgemm"
    std::string grounds;  // "has never completed"; may be empty.
    std::vector<std::string> frames;
  };
  struct Queue {
    struct Row {
      std::string_view state;  // "done", "stuck", "failed", "candidate" or "waiting"
      std::string ids, text, blocked;
    };
    std::string title;
    std::vector<Row> rows;
  };

  // The finding must outlive its view.
  FindingView(const Finding& of, Symbolizer& symbolizer);

  const Finding& finding;

  // What happened, and what to do.
  std::string_view tag;
  std::string summary, advice;
  bool unsure = false;  // It is shown with "[likely]".

  // Where: "enqueued", the user's frame and the library's that it called, and the callers.
  std::string role, site;
  std::vector<std::string> callers;
  std::string phase, options;  // Of the likeliest command. Without a phase, its step stands in.

  // Why.
  std::optional<Inside> inside;  // With its places found in the user's files.
  std::vector<Hint> hints;       // Guesses from the source, for want of `inside`.
  std::vector<Row> rows;

  // The likeliest command.
  std::string sizes;
  std::vector<ArgumentValue> arguments;

  bool candidates_are_of_graph = false;
  std::vector<Candidate> candidates;
  std::vector<Site> chain, related, threads;
  std::optional<Queue> queue;
  std::string ranks;     // "ranks 0-2, 7"
  std::string identity;  // "kernel-hang, proven"
};

// Whether the finding asks why its kernel did not end, so that the source and history matter.
bool SuspectsKernel(const Finding& finding);

// Guesses from the source of the kernel that the finding suspects.
std::vector<SourceHint> SourceHintsOf(const Finding& finding);

}  // namespace clwatch
