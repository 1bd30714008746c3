// What the watchdog knows of one process under --guard, and tells the user of it.
#pragma once

#include <set>
#include <string>

#include "trace/schema/records.h"

namespace clwatch {

class GuardState {
 public:
  // Sees each record of a process that is ours to answer for.
  void See(const Record& record, const rec::Settings& settings);

  void NoteAsked();
  bool asked() const { return asked_at_ != 0; }
  bool answered() const { return answered_; }
  // Its twins have been asked to stop, and may yet say where they were.
  bool AnswerIsDue() const;

 private:
  void AdviseOn(const rec::Device& device, Nanos stall_after);
  void SayOnce(const std::string& topic, const std::string& line);

  Nanos asked_at_ = 0;
  bool answered_ = false;
  std::set<std::string> said_;
};

}  // namespace clwatch
