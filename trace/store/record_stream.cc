#include "trace/store/record_stream.h"

#include <algorithm>
#include <utility>

#include "trace/schema/records.h"

namespace clwatch {
namespace {

constexpr uint64_t kMaxPartialBytes = 3 * kMaxPayload;
constexpr size_t kMaxPartials = 4096;

}  // namespace

bool RecordStream::Feed(const Block& block) {
  const bool thinned = block.header.flags & BlockHeader::kThinned;
  if (thinned ? past_base_ : block.header.first_record < next_record_) return false;
  if (!thinned) known_records_ = std::max(known_records_, block.header.end_record());
  if (!decoder_.Open(block)) return false;
  if (!thinned) {
    lost_ += block.header.first_record - next_record_;
    past_base_ = true;
  }
  next_record_ = block.header.end_record();
  return true;
}

// Takes in the fragment in record_. True if that made a payload whole, which record_ then holds.
bool RecordStream::Join() {
  const auto fragment = record_.As<Fragment>();
  Partial partial;
  if (auto known = partials_.extract(record_.thread)) {
    partial_bytes_ -= known.mapped().bytes.size();
    if (fragment.offset != 0) partial = std::move(known.mapped());
  }
  if (fragment.offset != partial.bytes.size() || fragment.total > kMaxPayload) return false;
  partial.bytes += fragment.bytes;
  record_.type = fragment.type;
  if (partial.bytes.size() >= fragment.total) {
    joined_ = std::move(partial.bytes);
    record_.payload = joined_;
    return record_.type != RecordType::kFragment;
  }
  if (partial_bytes_ + partial.bytes.size() > kMaxPartialBytes || partials_.size() > kMaxPartials) {
    ++lost_;
    return false;
  }
  partial.record = {record_.type, record_.thread, record_.time, record_.id};
  partial.total = fragment.total;
  partial_bytes_ += partial.bytes.size();
  partials_.emplace(record_.thread, std::move(partial));
  return false;
}

// What Next returns, given that record_ is a fragment or follows a loss.
const Record* RecordStream::JoinOrReportLoss() {
  while (record_.type == RecordType::kFragment && !Join()) {
    if (!decoder_.Next(record_)) return nullptr;
  }
  if (lost_ == 0) return &record_;

  loss_payload_ = Encode(rec::Loss{std::exchange(lost_, 0)});
  loss_ = {RecordType::kLoss, 0, record_.time, 0, loss_payload_};
  held_ = true;
  return &loss_;
}

}  // namespace clwatch
