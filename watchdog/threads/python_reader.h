// The Python frames of another process's threads.
#pragma once

#include "base/python_frames.h"
#include "watchdog/threads/thread_sample.h"

namespace clwatch {

class PythonReader {
 public:
  explicit PythonReader(const ProcessImage& image);

  // Innermost first; empty without a known interpreter. `id` is the thread's own idea of its id.
  std::vector<NamedLine> FramesOf(pid_t id, const ThreadSample& sample) const;

 private:
  uint32_t LineOf(uintptr_t code, uintptr_t instruction) const;

  const ProcessImage& image_;
  const python::Layout* layout_ = nullptr;
  uint64_t code_type_ = 0;
};

}  // namespace clwatch
