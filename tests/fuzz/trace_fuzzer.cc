// Any bytes as a trace file, through the reader, the analysis and the trimming. A fuzzing build
// ignores checksums, so that changed bytes reach all of these.
#include <fcntl.h>

#include <cstdlib>

#include "analysis/engine.h"
#include "trace/block_file.h"
#include "trace/keeper.h"
#include "trace/trace_reader.h"

namespace clwatch {
namespace {

struct ScratchTrace {
  ScratchTrace() {
    std::string pattern = std::filesystem::temp_directory_path() / "clwatch-fuzz-XXXXXX";
    files = {mkdtemp(pattern.data()), "fuzz-1-0"};
  }
  ~ScratchTrace() { std::filesystem::remove_all(files.folder); }
  ProcessFiles files;
};

void Play(const ProcessFiles& files) {
  TraceReader reader(std::vector{files});
  Engine engine;
  Keeper keeper;
  while (const Record* record = reader.Next()) {
    engine.Feed(0, *record);
    keeper.Add(*record);
  }
  engine.Finish();
  keeper.Emit([&](const Record& record) { engine.Feed(1, record); });
}

}  // namespace
}  // namespace clwatch

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const clwatch::ScratchTrace scratch;
  const std::filesystem::path path = scratch.files.Part(1);
  std::filesystem::remove(path);
  clwatch::AppendWhole(clwatch::OpenRegular(path, O_WRONLY | O_CREAT).get(),
                       {reinterpret_cast<const char*>(data), size});
  try {
    clwatch::Play(scratch.files);
  } catch (const clwatch::TraceError&) {
    return 0;
  }
  return 0;
}
