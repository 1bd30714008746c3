#include "inspector/output_file.h"

#include <unistd.h>

#include <cstring>
#include <stdexcept>
#include <utility>

#include "cli/terminal.h"

namespace clwatch {

namespace fs = std::filesystem;

OutputFile::OutputFile(const std::string& path) : name_(path) {
  if (path == "-") return;
  if (path.empty()) throw std::runtime_error("the name of the file to write is empty");
  if (path.ends_with(".clw")) Fail("that is the name of a trace file");
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    file_ = std::fopen(path.c_str(), "we");
  } else {
    target_ = path;
    temporary_ = target_.parent_path() / (".clinspect-" + std::to_string(getpid()) + ".part");
    file_ = std::fopen(temporary_.c_str(), "wxe");
  }
  if (file_ == nullptr) Fail(std::strerror(errno));
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::Write(std::string_view text) {
  if (file_ == nullptr) return cli::Print(text);
  if (std::fwrite(text.data(), 1, text.size(), file_) != text.size()) Fail(std::strerror(errno));
}

void OutputFile::Commit() {
  if (file_ == nullptr) return cli::FlushOutput();
  if (std::fclose(std::exchange(file_, nullptr)) != 0) Fail(std::strerror(errno));
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) Fail(std::strerror(errno));
  temporary_.clear();
}

void OutputFile::Fail(const std::string& cause) const {
  throw std::runtime_error("cannot write " + name_ + ": " + cause);
}

}  // namespace clwatch
