// Turns one process's blocks, from whatever source, into its records: repeated blocks are
// ignored, missing ones and those that need them become a kLoss, and fragments are joined.
#pragma once

#include <map>
#include <utility>

#include "trace/store/block.h"

namespace clwatch {

class RecordStream {
 public:
  // A payload of which only the start has come.
  struct Partial {
    Record record;  // Its payload is unset.
    uint64_t total = 0;
    std::string bytes;
  };

  // Call once Next has returned null. False if the block was of no use.
  bool Feed(const Block& block);

  // Null when another block is needed. The record is valid until the next call.
  const Record* Next() {
    if (std::exchange(held_, false)) return &record_;
    if (!decoder_.Next(record_)) return nullptr;
    return record_.type != RecordType::kFragment && lost_ == 0 ? &record_ : JoinOrReportLoss();
  }

  // A block that begins here continues the stream without loss.
  uint64_t next_record() const { return next_record_; }
  // Beyond next_record() while the latest blocks are of a chain that is broken.
  uint64_t known_records() const { return known_records_; }
  const std::map<uint32_t, Partial>& partials() const { return partials_; }

 private:
  bool Join();
  const Record* JoinOrReportLoss();

  BlockDecoder decoder_;
  Record record_, loss_;
  std::string loss_payload_, joined_;
  uint64_t next_record_ = 0, known_records_ = 0;
  uint64_t lost_ = 0;
  bool past_base_ = false;
  bool held_ = false;                     // record_ waits behind loss_.
  std::map<uint32_t, Partial> partials_;  // By thread.
  uint64_t partial_bytes_ = 0;
};

}  // namespace clwatch
