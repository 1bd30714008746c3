#include "watchdog/threads/python_reader.h"

namespace clwatch {

PythonReader::PythonReader(const ProcessImage& image) : image_(image) {
  const uint64_t version = image.AddressOf("Py_Version", "python");
  if (version == 0) return;
  layout_ = python::LayoutOf(image.Get<unsigned long>(version));
  code_type_ = image.AddressOf("PyCode_Type", "python");
}

// The table is described in CPython's InternalDocs/code_objects.md.
uint32_t PythonReader::LineOf(uintptr_t code, uintptr_t instruction) const {
  constexpr size_t kLongestTable = size_t{1} << 20;
  constexpr uint8_t kBeginsEntry = 0x80, kContinues = 0x40;
  const auto bytes = image_.Get<uintptr_t>(code + layout_->code_lines);
  const size_t size = std::min(image_.Get<size_t>(bytes + 2 * sizeof(void*)), kLongestTable);
  const std::string table = image_.Read(bytes + 4 * sizeof(void*), size);
  auto line = image_.Get<uint32_t>(code + layout_->code_first_line);
  int64_t ahead = static_cast<intptr_t>(instruction - code - layout_->code_instructions) / 2;
  for (size_t at = 0; at < table.size() && ahead >= 0; ++at) {
    const auto first = static_cast<uint8_t>(table[at]);
    if (!(first & kBeginsEntry)) continue;
    ahead -= (first & 7) + 1;
    const uint32_t form = first >> 3 & 15;
    if (form >= 10 && form <= 12) line += form - 10;
    if (form != 13 && form != 14) continue;
    uint32_t step = 0;
    for (int shift = 0; ++at < table.size() && shift < 30; shift += 6) {
      step |= (table[at] & 63U) << shift;
      if (!(table[at] & kContinues)) break;
    }
    line += step & 1 ? -(step >> 1) : step >> 1;
  }
  return line;
}

// The interpreter keeps a pointer to the thread's state on the thread's own stack.
std::vector<NamedLine> PythonReader::FramesOf(pid_t id, const ThreadSample& sample) const {
  std::vector<NamedLine> frames;
  if (layout_ == nullptr || sample.pc == 0) return frames;
  uint64_t word = 0;
  for (uint64_t at = sample.registers.at(kStackPointer);
       frames.empty() && sample.StackWord(at, word); at += sizeof(void*)) {
    if (!image_.IsData(word) || image_.Get<intptr_t>(word + layout_->thread_id) != id) continue;
    python::WalkFrames(
        image_, *layout_, word, code_type_, [&](uintptr_t code, uintptr_t instruction) {
          const auto text = [&](size_t field) {
            return python::TextOf(image_, *layout_, image_.Get<uintptr_t>(code + field));
          };
          std::string file = text(layout_->code_file);
          if (python::IsWorthKeeping(file, frames.size()))
            frames.push_back(
                {text(layout_->code_name), std::move(file), LineOf(code, instruction)});
          return frames.size() < python::kMaxFrames;
        });
  }
  return frames;
}

}  // namespace clwatch
