#include "inspector/export/trace_events.h"
#include "inspector/playback.h"

namespace clwatch {
namespace {

int RunExport(const cli::Arguments& arguments) {
  if (!arguments.Has("--perfetto")) {
    throw std::runtime_error("export needs --perfetto FILE, the file to write");
  }
  Playback playback(arguments);
  OutputFile file(arguments.Get("--perfetto"));
  TraceEventWriter writer(playback.engine(), file);
  playback.Run();
  writer.Finish();
  file.Commit();
  playback.WarnOfGaps();
  return 0;
}

const cli::Register kExport({
    .name = "export",
    .order = 50,
    .summary = "write the calls, commands, counters and findings for a trace viewer",
    .options = {TraceOption(),
                {"--perfetto", "FILE",
                 "write Trace Event JSON, which Perfetto opens; - is stdout"}},
    .examples = {"clinspect export --perfetto run.json",
                 "clinspect export trace/ --perfetto - | gzip > run.json.gz"},
    .run = RunExport,
});

}  // namespace
}  // namespace clwatch
