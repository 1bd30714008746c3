// Any bytes as a trace file, through the reader, the analysis and the trimming. A fuzzing build
// ignores checksums, so that changed bytes reach all of these.
#include <fcntl.h>

#include <cstdlib>

#include "analysis/engine.h"
#include "trace/history/thinner.h"
#include "trace/store/block_file.h"
#include "trace/store/recode.h"
#include "trace/store/trace_reader.h"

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
  Thinner thinner;
  while (const Record* record = reader.Next()) {
    engine.Feed(0, *record);
    thinner.Add(*record);
  }
  engine.Finish();
  thinner.Emit([&](const Record& record) { engine.Feed(1, record); });
  thinner.EmitSkip(engine.process(1).now - kSecond,
                   [&](const Record& record) { engine.Feed(1, record); });
}

// Changing compressed bytes would only exercise zstd.
std::string Decompressed(std::string_view file) {
  std::string plain(file.substr(0, MakeFileHeader().size()));
  file.remove_prefix(plain.size());
  BlockDecoder decoder;
  BlockEncoder encoder;  // It does not compress in a fuzzing build.
  for (std::string raw; const std::optional<Block> block = ParseBlock(file);) {
    file.remove_prefix(block->bytes.size());
    BlockHeader header = block->header;
    const bool compressed = header.flags & (BlockHeader::kCompressed | BlockHeader::kChained);
    if (!header.is_format_1() && compressed && decoder.Open(*block)) {
      plain += Recode(header, decoder, encoder);
      continue;
    }
    std::string_view body = block->bytes.substr(sizeof header);
    if ((header.flags & BlockHeader::kCompressed) && Decompress(body, header.raw_size, raw)) {
      header.flags &= ~BlockHeader::kCompressed;
      header.stored_size = header.raw_size;
      body = raw;
    }
    plain.append(reinterpret_cast<const char*>(&header), sizeof header).append(body);
  }
  return plain.append(file);
}

}  // namespace
}  // namespace clwatch

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned) {
  char* bytes = reinterpret_cast<char*>(data);
  return LLVMFuzzerMutate(data, clwatch::Decompressed({bytes, size}).copy(bytes, room), room);
}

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
