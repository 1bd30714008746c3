#include "inspector/pack/redact.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "analysis/model/model.h"
#include "base/secrets.h"
#include "trace/capture/records.h"
#include "trace/schema/records.h"
#include "trace/store/block_file.h"
#include "trace/store/recode.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

void AddMasked(Packed<std::string_view> words, Packer<std::string_view>& masked) {
  const std::vector<std::string_view> views = words.ToVector();
  for (const std::string& word : MaskSecrets({views.begin(), views.end()})) masked.Add(word);
}

// What takes the place of `record`, which is a rec::Process or a fragment of one. A masked payload
// is no longer than the original, and zeros after its end mean nothing to a reader.
std::string MaskedPiece(const Record& record, std::string_view masked) {
  if (record.type != RecordType::kFragment) return std::string(masked);
  auto fragment = record.As<Fragment>();
  const size_t offset = std::min<uint64_t>(fragment.offset, masked.size());
  std::string bytes(masked.substr(offset, fragment.bytes.size()));
  bytes.resize(fragment.bytes.size());
  fragment.bytes = bytes;
  return Encode(fragment);
}

void Rewrite(const fs::path& from, const fs::path& to, std::string_view masked_process,
             bool without_data) {
  const std::string left_out = Encode(rec::CaptureEnd{"the pack was made without --with-data"});
  std::vector<std::string> damage;
  BlockFile file(from, damage);
  BlockDecoder decoder;
  BlockEncoder encoder(0, kMaxChainSize);
  std::string piece;
  const auto edit = [&](Record& record) {
    const RecordType type =
        record.type == RecordType::kFragment ? record.As<Fragment>().type : record.type;
    if (type == RecordType::kCapturedData && without_data)
      record = {RecordType::kCaptureEnd, record.thread, record.time, 0, left_out};
    if (type == RecordType::kProcess) record.payload = piece = MaskedPiece(record, masked_process);
  };
  while (const std::optional<Block> block = file.Next(/*growing=*/false)) {
    if (decoder.Open(*block)) StoreBlocks(to, Recode(block->header, decoder, encoder, edit));
  }
}

}  // namespace

void StoreBlocks(const fs::path& path, std::string_view blocks) {
  if (const int error = AppendBlocks(path, blocks))
    throw std::system_error(error, std::system_category(), path);
}

void Redactor::OnRecord(const Process& process, const Record& record) {
  if (record.type != RecordType::kProcess) return;
  auto fields = record.As<rec::Process>();
  const std::string original = Encode(fields);
  Packer<std::string_view> argv, environment;
  AddMasked(fields.argv, argv);
  AddMasked(fields.environment, environment);
  fields.argv = argv;
  fields.environment = environment;
  const std::string payload = Encode(fields);
  masked_[process.index] = {payload, payload != original};
}

void Redactor::Copy(const Process& process, const fs::path& from, const fs::path& to,
                    bool without_data) const {
  const auto masked = masked_.find(process.index);
  // If its rec::Process could not be read, secrets may lie in the damaged block.
  if (masked == masked_.end()) return Rewrite(from, to, "", without_data);
  if (masked->second.changed || without_data)
    return Rewrite(from, to, masked->second.payload, without_data);
  fs::copy_file(from, to);
}

}  // namespace clwatch
