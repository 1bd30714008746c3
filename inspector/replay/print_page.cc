#include "analysis/opencl_c/kernel_signature.h"
#include "base/notation.h"
#include "base/units.h"
#include "inspector/check/print_problems.h"
#include "inspector/read_back.h"
#include "inspector/replay/verdict.h"
#include "inspector/reproducer/reproducer.h"
#include "report/arguments.h"
#include "report/inside.h"
#include "report/kernel_files.h"
#include "report/page.h"
#include "report/symbolizer.h"
#include "report/words/wording.h"

namespace clwatch::replay {
namespace {

constexpr size_t kIndent = 6;

std::string Mention(const CommandSnapshot& command) {
  return "#" + std::to_string(command.id) + " " + command.name;
}

void WriteHeadline(const Verdict& verdict, Page& page) {
  const Run& run = verdict.run;
  const std::string subject = verdict.command ? Mention(*verdict.command) : "the replay";
  const std::string reason = run.reason.empty() ? "" : ": " + run.reason;
  const auto lead = [&](std::string_view tag, Page::Ink ink, const std::string& text) {
    page.Lead(0, tag, tag.size() + 2, ink, text);
  };
  switch (run.outcome) {
    case Outcome::kComplete:
      if (verdict.check && !verdict.check->problems.empty()) return;
      if (verdict.check && !verdict.check->gaps.empty()) {
        return lead("PARTIAL", Page::Ink::kYellow,
                    "no problem was found, but not all could be checked");
      }
      if (verdict.check)
        return lead("CLEAN", Page::Ink::kGreen, "the checks below found no problem");
      return lead("COMPLETE", Page::Ink::kGreen,
                  Counted(verdict.plan.steps.size(), "command") + " ran to the end" +
                      UncheckedClause(run.tally.compared, run.tally.unchecked));
    case Outcome::kHang:
      return lead("HANG", Page::Ink::kRed,
                  subject + " did not finish in " + FormatDuration(run.deadline) + reason);
    case Outcome::kError:
      return lead("ERROR", Page::Ink::kRed, subject + " failed" + reason);
    case Outcome::kUnsupported:
      return lead("UNSUPPORTED", Page::Ink::kYellow,
                  (verdict.command ? subject + " cannot be replayed" : "replay stops") + reason);
  }
}

void WriteCommand(const CommandSnapshot& command, const Inside* inside, Symbolizer& symbolizer,
                  Page& page) {
  const std::string site = symbolizer.Site(command.stack);
  if (!site.empty()) page.Line(kIndent, "enqueued by " + site);
  if (!command.variant) return;
  const std::string& options = command.variant->build_options;
  if (!options.empty()) page.Line(kIndent, "built with " + options);
  if (inside != nullptr)
    WriteInside(KernelFiles(&command, symbolizer).Locate(*inside), &command, page);
  std::vector<std::string> items = {
      "global " + Dimensions(command.global) +
      (command.local.empty() ? ";" : ", local " + Dimensions(command.local) + ";")};
  for (const ArgumentValue& value : ArgumentValues(command, ParametersOf(command))) {
    items.push_back(value.Describe());
  }
  for (const std::string& line : page.FillLines(kIndent, items)) page.Line(kIndent, line);
}

void WriteNans(const Verdict& verdict, Symbolizer& symbolizer, Page& page) {
  const NonFinite& found = verdict.non_finite;
  if (!verdict.examined || !verdict.command) return;
  if (found.untyped != 0) {
    page.Field("NaN",
               Counted(found.untyped, "argument") + " of unknown type could not be examined");
  }
  if (found.count == 0) {
    if (found.untyped == 0) page.Field("NaN", "no NaN or infinity is in its arguments");
    if (!verdict.nan_origin) return;
    page.Field("Origin", "this launch makes the NaN itself");
    return WriteNanSource(verdict.nan_source, verdict.command.get(), symbolizer, page);
  }

  const std::vector<ArgumentValue> values =
      ArgumentValues(*verdict.command, ParametersOf(*verdict.command));
  const std::string where =
      found.argument < values.size() ? ", the earliest in " + values[found.argument].Label() : "";
  page.Field("NaN",
             "NaN or infinity in " + Counted(found.count, "number") + " given to it" + where);
  if (!verdict.nan_origin) return page.Field("Origin", "the data that a buffer was created with");
  const std::string site = symbolizer.Site(verdict.nan_origin->stack);
  page.Field("Origin",
             Mention(*verdict.nan_origin) + (site.empty() ? "" : ", enqueued by " + site));
  if (found.origin_untyped) {
    page.Field("Origin",
               "or an earlier command: that one's own arguments could not all be examined");
  }
  WriteNanSource(verdict.nan_source, verdict.nan_origin.get(), symbolizer, page);
}

// The source's best guess, where no twin has shown the loop.
void WriteHint(const CommandSnapshot* launch, Symbolizer& symbolizer, Page& page) {
  if (launch == nullptr || !launch->variant) return;
  const std::vector<SourceHint> hints = HintsFor(*launch->variant, launch->arguments);
  if (hints.empty()) return;
  const Statement hint = KernelFiles(launch, symbolizer).Locate(hints.front());
  page.Field(LabelOf(hint, ApiFamily::kOpenCl), Worded(hint, ApiFamily::kOpenCl));
}

void WriteReadBacks(const Verdict& verdict, Page& page) {
  const Tally& tally = verdict.run.tally;
  if (tally.unchecked != 0) {
    page.Field("Results", Counted(tally.unchecked, "read-back") + " without a hash in the capture");
  }
  if (tally.compared == 0) return;
  const std::string all = Counted(tally.compared, "read-back");
  if (tally.differing == 0) return page.Field("Results", all + " compared, and all match");
  page.Field("Results",
             std::to_string(tally.differing) + " of " + all + " differ" +
                 (verdict.first_difference ? ", first " + Mention(*verdict.first_difference) : ""));
}

void WriteOclgrind(const Verdict& verdict, Page& page) {
  if (!verdict.oclgrind) return;
  const OclgrindReport& report = *verdict.oclgrind;
  for (const OclgrindReport::Error& error : report.errors) {
    std::string text = error.message + " in " + error.kernel;
    if (error.line != 0) text += ", line " + std::to_string(error.line) + ": " + error.code;
    page.Field("Oclgrind", text);
  }
  if (report.errors.empty()) page.Field("Oclgrind", "reported no bad access or divergent barrier");
  if (!report.problem.empty()) page.Field("Oclgrind", report.problem);
}

void WriteFindings(const Verdict& verdict, Page& page) {
  Symbolizer symbolizer;
  if (verdict.check) WriteProblems(*verdict.check, symbolizer, page);
  WriteHeadline(verdict, page);
  if (verdict.command) WriteCommand(*verdict.command, verdict.run.inside.get(), symbolizer, page);
  page.Gap();
  const Plan& plan = verdict.plan;
  if (!plan.device.empty()) {
    page.Field("Recorded", "on " + plan.device + " (" + plan.platform + " " + plan.driver + ")");
  }
  const std::string device = verdict.run.device.Text();
  if (!device.empty()) page.Field("Replayed", "on " + device);
  const Run& run = verdict.run;
  if (!run.why_no_inside.empty()) page.Field("Inside", run.why_no_inside);
  if (run.outcome == Outcome::kHang && !run.inside && !run.in_compiler)
    WriteHint(verdict.command.get(), symbolizer, page);
  if (run.inside && !run.inside->spins) {
    page.Field("Inside",
               "none of them had been there long: the launch may only need a longer --timeout");
  }
  if (run.stopped) page.Field("Inside", "the launch was stopped, and the device is free");
  if (verdict.check) WriteCoverage(*verdict.check, page);
  WriteReadBacks(verdict, page);
  WriteNans(verdict, symbolizer, page);
  WriteOclgrind(verdict, page);
  for (const std::string& note : verdict.notes) page.Field("Note", note);
}

}  // namespace

std::string Verdict::Text(bool color) const {
  Page page(color);
  WriteFindings(*this, page);
  if (!launches.empty()) {
    page.Field(
        "Repro",
        folder.string() + " holds " + std::to_string(launches.size()) + " of " +
            Counted(plan.steps.size(), "command") +
            (narrowed ? ", cut to global " + Dimensions(launches.back().launch()->global) : "") +
            (lacks_headers ? ", but does not build there yet"
             : extracted   ? ""
                           : ", checked to fail alike"));
  }
  if (!next.empty()) page.Field("Next", next);
  return page.text();
}

std::string Verdict::BugReport() const {
  Page page(false);
  WriteFindings(*this, page);
  const KernelCode& code = plan.kernels[launches.back().launch()->kernel];
  std::vector<std::string> files;
  for (size_t unit = 0; unit < plan.builds[code.build].units.size(); ++unit) {
    if (code.unit.value_or(unit) == unit)
      files.push_back(UnitFileName(plan, launches, code.build, unit));
  }
  page.Gap();
  page.Line(0, "To reproduce it, in this folder (on a GPU, this can hang the GPU):");
  page.Gap();
  page.Line(4, "cc repro.c -lOpenCL && ./a.out [PLATFORM:DEVICE]");
  page.Gap();
  const std::string subject = "kernel " + code.name + " in " + Joined(files, " or ");
  if (extracted) {
    page.Line(
        0, "It runs launch #" + std::to_string(launches.back().command) + ", of " + subject + ".");
  } else {
    page.Line(0, "Expected: each \"launching\" is followed by \"finished\".");
    page.Line(0, "Observed: the last launch, of " + subject +
                     (run.outcome == Outcome::kHang ? ", does not finish." : ", fails."));
  }
  if (narrowed) page.Line(0, "It has only the work-groups that it needs to fail.");
  page.Line(0, "The launch*.bin files hold the program's data as it was before each launch.");
  return page.text();
}

}  // namespace clwatch::replay
