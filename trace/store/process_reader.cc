#include "trace/store/process_reader.h"

#include "trace/schema/records.h"

namespace clwatch {

ProcessReader::ProcessReader(const ProcessFiles& files, bool running)
    : files_(files), running_(running), blocks_(files) {
  for (OwnedRecord& note : ReadNotes(files, note_damage_)) {
    if (note.type == RecordType::kSettings) {
      settings_ = std::move(note);
    } else if (note.type == RecordType::kEnd) {
      // Of several watchdogs, the one that killed the process or saw its status knows best.
      const auto how = [](const OwnedRecord& end) { return end.View().As<rec::End>().how; };
      if (!noted_end_ || how(note) > how(*noted_end_)) noted_end_ = std::move(note);
    } else {
      notes_.push_back(std::move(note));
    }
  }
}

const Record* ProcessReader::NextStored() {
  while (stream_) {
    if (const Record* record = stream_->Next()) {
      last_time_ = record->time;
      if (record->type == RecordType::kEnd) {
        own_end_ = {record->type, record->time, std::string(record->payload)};
        continue;
      }
      if (record->type != RecordType::kSettings || !settings_) return record;
      settings_->time = record->time;
      notes_.push_front(*settings_);
    } else if (const std::optional<Block> block = blocks_.Next(running_)) {
      stream_->Feed(*block);
    } else {
      QueueEnding();
      stream_.reset();
    }
  }
  return nullptr;
}

void ProcessReader::QueueEnding() {
  if (!own_end_) {
    const uint64_t total = std::max(files_.MarkedTotal(), stream_->known_records());
    if (total > stream_->next_record()) {
      notes_.push_front(OwnedRecord::Of(rec::Loss{total - stream_->next_record()}, last_time_));
    } else if (noted_end_) {
      // The file lacks its last records, so a command that seems unfinished may have ended.
      notes_.push_front(OwnedRecord::Of(rec::Loss{}, last_time_));
    }
    if (running_) return;
  }
  OwnedRecord end = noted_end_ ? *noted_end_
                    : own_end_ ? *own_end_
                               : OwnedRecord::Of(rec::End{rec::End::How::kCutOff}, last_time_);
  end.time = std::max(end.time, last_time_);
  notes_.push_back(std::move(end));
}

const Record* ProcessReader::Next() {
  if (!stored_) stored_ = NextStored();
  if (notes_.empty() || (stored_ && stored_->time < notes_.front().time)) {
    return std::exchange(stored_, nullptr);
  }
  note_ = std::move(notes_.front());
  notes_.pop_front();
  view_ = note_.View();
  return &view_;
}

std::vector<std::string> ProcessReader::Damage() const {
  std::vector<std::string> damage = blocks_.damage();
  damage.insert(damage.end(), note_damage_.begin(), note_damage_.end());
  return damage;
}

}  // namespace clwatch
